"""Rewriting and partitioning from Python."""

import gc

import numpy as np
import onnx
import pytest
from package_helpers import assert_equivalent, inputs_for, model_of, operators, proto_of, run

import regraft
from regraft import ops
from regraft.pattern import (
    AnnotateTarget,
    DFPatternCallback,
    MergeCompilerRegions,
    MergeComposite,
    PartitionGraph,
    is_constant,
    is_op,
    is_tuple_get_item,
    register_pattern_table,
    rewrite,
    wildcard,
)

pytestmark = pytest.mark.filterwarnings("error::regraft.Declined")
_ = wildcard


class Callback(DFPatternCallback):
    def __init__(self, pattern, replace, **options):
        super().__init__(**options)
        self.pattern, self.replace = pattern, replace

    def callback(self, pre, post, node_map):
        return self.replace(post, node_map)


def test_the_argument_stays_and_the_result_outlives_it():
    x, c = _(), is_constant()
    rule = Callback(x / c, lambda post, m: ops.Mul(m[x][0], 1 / m[c][0].numpy()))
    before = model_of("return Div(Div(a, 2), [1, 2, 4, 8])")
    after = rule.rewrite(before)
    assert (operators(before), operators(after), after.applied) == (["Div", "Div"], ["Mul", "Mul"], {"Callback": 2})
    want = run(before)
    del before
    gc.collect()
    assert np.array_equal(run(after)["output0"], want["output0"])


def test_the_longest_match_wins_and_sees_rewritten_operands():
    seen = []

    def fuse(post, m):
        seen.append((post.op.name, [str(each.op) for each in m[add][0].args if each.producer]))
        return ops.call("my.F", *m[add][0].args)

    add = _() + _()
    after = rewrite(Callback(add.optional(is_op("Relu")), fuse), model_of("return Relu(Add(Relu(Add(a, b)), b))"))
    assert (operators(after), seen) == (["my.F", "my.F"], [("Relu", []), ("Relu", ["my.F"])])


def test_a_declined_match_claims_nothing():
    pattern = is_op("Neg")(_()).optional(is_op("Relu"))
    rule = Callback(pattern, lambda post, m: post if post.op.name == "Relu" else post.args[0] * -1, rewrite_once=True)
    assert operators(rule.rewrite(model_of("return Relu(Neg(a))"))) == ["Mul", "Relu"]


def test_once_wraps_each_root_and_each_output():
    def wrap(pattern):
        return Callback(pattern, lambda post, m: ops.nn.relu(post), rewrite_once=True)

    after = wrap(is_op("Softmax")(_())).rewrite(model_of("return y = Softmax(Softmax(a))"))
    assert (operators(after), after.outputs[0].name) == (["Softmax", "Relu"] * 2, "y")
    split = model_of("t, u = Split(a, [1, 1]) return Sub(t, u)")
    assert operators(wrap(is_tuple_get_item(is_op("split")(_()))).rewrite(split)) == ["Split", "Relu", "Relu", "Sub"]


def test_a_rule_that_runs_once_waits_for_its_first_change():
    wrap = Callback(is_op("Abs")(_()), lambda post, m: ops.Relu(post), rewrite_once=True)
    make = Callback(is_op("Neg")(_()), lambda post, m: ops.Abs(*post.args))
    assert operators(rewrite([wrap, make], model_of("return Neg(a)"))) == ["Abs", "Relu"]


def test_all_outputs_of_a_split_are_replaced_at_once():
    def slices(post, m):
        bounds = [0, *post.attrs.indices_or_sections, 4]
        return [ops.strided_slice(post.args[0], begin=[bounds[i]], end=[bounds[i + 1]], axes=[1]) for i in range(2)]

    before = model_of("t, u = Split(a, [1, 3], axis = 1) return t, u", opset=11)
    after = Callback(is_op("split")(_()), slices).rewrite(before)
    assert operators(after) == ["Slice", "Slice"]
    assert_equivalent(before, after)


def test_a_bias_within_the_convolution_is_not_added_twice():
    conv, bias = is_op("nn.conv2d")(_(), _()), _()
    rule = Callback(
        is_op("nn.bias_add")(conv, bias),
        lambda post, m: m[conv][0] + ops.Reshape(m[bias][0], [2, 1, 1]),
        rewrite_once=True,
    )
    before = model_of("return Conv(x, f32[2, 2, 1, 1] [1, 2, 3, 4], [5, 6], strides = [2, 2])", "x: f32[1, 2, 3, 3]")
    assert operators(rule.rewrite(before)) == ["Conv", "Add"]
    assert_equivalent(before, rule.rewrite(before))


@pytest.mark.parametrize("reload", [False, True])
def test_a_callback_lowers_a_composite(reload):
    def lower(post, m):
        body = post.op.body
        assert (post.op.attrs["Composite"], body.op.name, len(post.op.params)) == ("npu.scale", "Relu", 1)
        assert body.checked_type == post.checked_type == post.op.params[0].checked_type
        return ops.Max(post.args[0] * body.args[0].args[1], 0)

    before = model_of(
        "return Relu(Mul(Relu(Mul(a, 2)), -3)), Relu(Mul(v, 2)), Abs(b)", "a: f32[4], b: f32[4], v: f32[2]"
    )
    table = [("npu.scale", is_op("nn.relu")(_() * is_constant())), ("npu.abs", is_op("abs")(_()))]
    merged = MergeComposite(table)(before)
    pattern = _().has_attr({"Composite": "npu.scale"})(_())
    rule = Callback(pattern, lower, require_type=True, rewrite_once=True)
    after = rule.rewrite(proto_of(merged) if reload else merged)
    assert sorted(operators(after)) == ["Max"] * 3 + ["Mul"] * 3 + ["npu.abs"]
    assert_equivalent(before, after)


def test_a_composite_is_called_again_with_its_own_body():
    before = model_of("return Mul(a, 2), Mul(b, 3)")
    merged = (_() * is_constant()).partition(before, {"Composite": "scale"})
    again = Callback(
        _().has_attr({"Composite": "scale"})(_()), lambda post, m: -post.op(-post.args[0]), rewrite_once=True
    ).rewrite(merged)
    assert operators(again).count("Neg") == 4
    assert_equivalent(before, again)


def test_partition_lifts_wildcards_embeds_constants_and_obeys_checks():
    before = model_of("return Add(Mul(a, 2), a)")
    assert len((_() * is_constant() + _()).partition(before).outputs[0].args) == 1
    lifted = (_() * _() + _()).partition(before, {"Note": 3})
    assert lifted.outputs[0].op.attrs == {"Note": 3, "PartitionedFromPattern": "Mul_Add_"}
    assert [each.is_constant for each in lifted.outputs[0].args] == [False, True]
    assert_equivalent(before, lifted)
    assert operators((_() + _()).partition(before, check=lambda root: root.shape != (2, 4))) == ["Mul", "Add"]


def test_a_registered_table_makes_regions():
    @register_pattern_table("chip")
    def table():
        return [(f"chip.{name}", is_op(name)(None)) for name in ("abs", "add")]

    before = model_of("t = Abs(a) u = Tanh(t) return Abs(Add(t, u))")
    after = regraft.partition(before, "chip")
    assert operators(after) == ["chip.region_0", "Tanh", "chip.region_1"]
    assert [name for name, reason in after.unsupported] == ["u"]
    assert_equivalent(before, after)
    assert str(PartitionGraph()(MergeCompilerRegions()(AnnotateTarget("chip")(before)))) == str(after)


def test_an_exception_reaches_the_caller_with_the_model_whole():
    def fail_second(post, m):
        if post.name == "y":
            raise ZeroDivisionError
        return ops.Abs(*post.args)

    model = model_of("return y = Neg(Neg(a))")
    text = str(model)
    with pytest.raises(ZeroDivisionError):
        Callback(is_op("Neg")(_()), fail_second).rewrite(model)
    with pytest.raises(ZeroDivisionError):
        is_op("Neg")(_()).partition(model, check=lambda root: 1 / 0)
    assert str(model) == text


def test_stale_handles_raise():
    kept = []

    def keep(post, m):
        kept.extend([post, post.producer, post.attrs, ops.Tanh(post)])
        return ops.Abs(*post.args)

    Callback(is_op("Neg")(_()), keep).rewrite(model_of("return Neg(a)"))
    gc.collect()
    value, node, attrs, unused = kept
    for use in (lambda: value.shape, lambda: node.inputs, lambda: dict(attrs), lambda: -unused, node.erase):
        with pytest.raises(regraft.Error, match="no longer"):
            use()


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (lambda post, m: post.replace_uses_with(post.args[0]), "cannot be edited"),
        (lambda post, m: post.producer.attrs.update(axis=0), "cannot be edited"),
        (lambda post, m: model_of("return a").inputs[0], "another model"),
        (lambda post, m: post + model_of("return a").inputs[0], "another model"),
        (lambda post, m: post.users[0].outputs[0], "cycle"),
        (lambda post, m: ops.Neg(post.graph.outputs[0]), "cycle"),
        (lambda post, m: post + np.ones(4, np.int64), "does not mix"),
        (lambda post, m: ops.Softmax(post, axes=0), "did you mean 'axis'"),
        (lambda post, m: ops.Relu(post), "does not end.*Callback"),
    ],
)
def test_a_callback_cannot_break_the_model(replace, message):
    with pytest.raises(regraft.Error, match=message):
        Callback(is_op("Softmax")(_()), replace).rewrite(model_of("return Abs(Tanh(Softmax(a)))"))


def test_a_replacement_may_read_a_later_value():
    before = model_of("t = Neg(a) u = Abs(a) v = Mul(u, 2) return t, v")
    rule = Callback(is_op("Neg")(_()), lambda post, m: post.graph.outputs[1] * -0.5 * ops.Sign(*post.args))
    assert_equivalent(before, rule.rewrite(before))


def test_the_engine_declines_what_is_unsafe_and_says_so():
    x = _()
    for body, rule, reason in [
        ("return Mul(a, f32[3, 2, 4] 1)", Callback(x * is_constant(), lambda post, m: m[x][0]), "would put"),
        ("t = Neg(a) return Relu(t), t", Callback(is_op("Relu")(is_op("Neg")(x)), lambda p, m: -m[x][0]), "outside"),
    ]:
        with pytest.warns(regraft.Declined, match=reason):
            assert operators(rule.rewrite(model_of(body))) == operators(model_of(body))


@pytest.fixture
def registered():
    made = []
    yield lambda *args, **options: lambda make: made.append(regraft.rule(*args, **options)(make)) or made[-1]
    for each in made:
        each.unregister()


def test_a_decorated_rule_runs_in_optimize_and_can_be_skipped(registered):
    @registered("negated_sum", tag="signs")
    def negated_sum():
        x, y = _(), _()
        return x + is_op("negative")(y), is_op("nn.leaky_relu")(x - y * 1.0).has_attr({"alpha": 1.0})

    before = model_of("return Add(Neg(b), a)")
    after = regraft.optimize(before)
    assert after.applied["negated_sum"] == 1 and "Sub" in operators(after)
    assert_equivalent(before, after)
    for word in ("negated_sum", ["signs"]):
        assert "negated_sum" not in regraft.optimize(before, skip=word).applied
    with pytest.raises(regraft.Error, match="did you mean 'signs'"):
        regraft.optimize(before, skip="sign")


def test_a_decorated_rule_declines_what_the_opset_lacks_and_keeps_attributes(registered):
    x = _()
    mish = registered("mish")(lambda: (x * is_op("Tanh")(is_op("Softplus")(x)), is_op("Mish")(x)))
    assert operators(regraft.apply_rules(model_of("return Mul(a, Tanh(Softplus(a)))"), mish)) == ["Mish"]
    with pytest.warns(regraft.Declined, match="opset 13 has no Mish"):
        regraft.apply_rules(model_of("return Mul(a, Tanh(Softplus(a)))", opset=13), mish)
    lossy = registered("lossy")(lambda: (is_op("Elu")(is_op("Identity")(x)), is_op("Elu")(x)))
    with pytest.warns(regraft.Declined, match="lose the attribute 'alpha'"):
        regraft.apply_rules(model_of("return Elu(Identity(a), alpha = 2.0)"), lossy)


def test_optimize_takes_a_path_a_model_or_a_proto(tmp_path):
    before = model_of("return Transpose(Transpose(Relu(a)))")
    before.save(tmp_path / "in.onnx")
    (tmp_path / "my.rules").write_text("rule r: Relu(x) => Max(x, 0)")
    assert operators(regraft.optimize(tmp_path / "in.onnx")) == operators(regraft.optimize(before)) == ["Relu"]
    assert operators(regraft.apply_rules(before, tmp_path / "my.rules"))[0] == "Max"
    proto = regraft.optimize(proto_of(before))
    assert isinstance(proto, onnx.ModelProto) and [node.op_type for node in proto.graph.node] == ["Relu"]
    assert np.array_equal(run(regraft.load(proto))["output0"], np.maximum(inputs_for(before)["a"], 0))
    with pytest.raises(regraft.Error, match="missing.onnx"):
        regraft.load(tmp_path / "missing.onnx")
