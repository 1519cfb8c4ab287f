"""Relay's vocabulary: what matches, and the near misses that do not."""

import numpy as np
import pytest
from package_helpers import assert_equivalent, model_of, operators

import regraft
from regraft import ops
from regraft.pattern import (
    FunctionPattern,
    MergeComposite,
    TensorType,
    dominates,
    has_dtype,
    has_shape,
    has_type,
    is_constant,
    is_expr,
    is_if,
    is_let,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    wildcard,
)

SIGNATURE = "a: f32[2, 4], b: f32[2, 4], x: f32[1, 2, 3, 3], q: i8[4], v: f32[2], s: i64[1], c: bool[]"
CONSTANTS = "w = f32[2, 2, 1, 1] [1, 2, 3, 4]\n k = f32[2] [1, 2]\n z = i8[] 3\n h = f32[] 0.5\n"
_, const = wildcard, is_constant


def model(expression, opset=18):
    return model_of(CONSTANTS + (expression if "return" in expression else f"return {expression}"), SIGNATURE, opset)


def lookup():
    inner = is_op("qnn.dequantize")(_(), const(), const())
    return is_op("qnn.quantize")((is_op("abs") | is_op("tanh") | is_op("sigmoid"))(inner), const(), const())


def gated():
    relu = is_op("nn.relu")(is_op("nn.bias_add")(is_op("nn.conv2d")(_(), _()), _()))
    return relu * is_op("clip")(relu)


def diamond():
    conv = is_op("nn.conv2d")(_(), _())
    return is_op("nn.relu")(conv) + is_op("tanh")(conv)


def chain():
    link = _()
    link.redirect_to(is_op("Relu")(link) | is_op("Neg")(link) | is_op("Abs")(_()))
    return is_op("Tanh")(link)


def dominator():
    return dominates(is_op("Conv")(_(), _()), _().has_attr({"TOpPattern": 0})(_()), _() + _())


def branches():
    x, y = is_var("a"), _()
    return is_if(_(), is_op("Relu")(x), y - x)


def twice(make):
    return lambda: make(_())


def if_of(then, otherwise):
    return f"return If(c, then_branch = graph() {{ return {then} }}, else_branch = graph() {{ return {otherwise} }})"


# A pattern, graphs whose output it matches, and graphs whose output it does not.
CASES = {
    "lookup": (
        lookup,
        ["QuantizeLinear(Tanh(DequantizeLinear(q, h, z)), h, z)", "QuantizeLinear(Abs(DequantizeLinear(q, h)), h)"],
        [
            "QuantizeLinear(Relu(DequantizeLinear(q, h, z)), h, z)",
            "QuantizeLinear(Abs(DequantizeLinear(q, Neg(h))), h)",
        ],
    ),
    "reshape or slice": (
        lambda: (is_op("reshape") | is_op("strided_slice"))(_()),
        ["Reshape(a, [8])", "Slice(a, [0], [1])", "Slice(a, [0], [2], none, [2])"],
        ["Reshape(a, s)", "Slice(a, s, [1])", "Transpose(a)"],
    ),
    "split": (
        lambda: is_tuple_get_item(is_op("split")(_()), 1),
        ["t, u = Split(a, [1, 3], axis = 1) return u", "t, u = Split(a, num_outputs = 2) return u"],
        ["t, u = Split(a, [1, 3], axis = 1) return t"],
    ),
    "any output": (lambda: is_tuple_get_item(is_op("split")(_())), ["t, u = Split(a, [1, 1]) return u"], ["Neg(a)"]),
    "constant right side": (lambda: _() - const(), ["Sub(a, 1)"], ["Sub(1, a)", "Sub(a, b)", "Sub(a, Neg(h))"]),
    "any right side": (lambda: _() * _(), ["Mul(a, b)", "Mul(a, 2)"], ["Div(a, b)"]),
    "batch norm": (
        lambda: is_tuple_get_item(is_op("nn.batch_norm")(_(), const(), const(), const(), const()), 0),
        ["BatchNormalization(x, k, k, k, k)"],
        ["BatchNormalization(x, k, k, v, k)"],
    ),
    "add, relu": (lambda: is_op("nn.relu")(_() + _()), ["Relu(Add(a, b))"], ["Relu(Sub(a, b))", "Add(Relu(a), b)"]),
    "add, abs": (lambda: is_op("abs")(is_op("add")(_(), _())), ["Abs(Add(a, b))"], ["Abs(Neg(Add(a, b)))"]),
    "abs, relu": (lambda: is_op("nn.relu")(is_op("abs")(_())), ["Relu(Abs(a))"], ["Abs(Relu(a))"]),
    "gated": (
        gated,
        [
            "r = Relu(Conv(x, w, k)) return Mul(r, Clip(r, 0, 6))",
            "r = Relu(Add(Conv(x, w), f32[2, 1, 1] 1)) return Mul(Clip(r, none, 6), r)",
        ],
        [
            "t = Conv(x, w, k) return Mul(Relu(t), Clip(Relu(t), 0, 6))",
            "r = Relu(Conv(x, w)) return Mul(r, Clip(r, 0, 6))",
            "r = Relu(Add(Conv(x, w), x)) return Mul(r, Clip(r, 0, 6))",
        ],
    ),
    "no hidden bias": (lambda: is_op("nn.conv2d")(_(), _()), ["Conv(x, w)"], ["Conv(x, w, k)"]),
    "diamond": (diamond, ["t = Conv(x, w) return Add(Tanh(t), Relu(t))"], ["Add(Relu(Conv(x, w)), Tanh(Conv(x, w)))"]),
    "one object": (twice(lambda x: x * x), ["Mul(a, a)"], ["Mul(a, b)"]),
    "reopened swap": (twice(lambda x: (x + _()) - x), ["Sub(Add(a, b), b)"], ["Sub(Add(a, a), b)"]),
    "reopened branch": (twice(lambda x: (x | is_op("Relu")(x)) - x), ["Sub(Relu(a), a)"], ["Sub(Relu(a), b)"]),
    "one operator": (twice(lambda op: op(op(_()))), ["Neg(Neg(a))"], ["Neg(Abs(a))"]),
    "any operands": (lambda: is_op("Max")(None), ["Max(a)", "Max(a, b, a)"], ["Min(a)"]),
    "omitted operand": (lambda: is_op("Clip")(_(), None, _()), ["Clip(a, none, 1)"], ["Clip(a, 0, 1)"]),
    "uncalled": (lambda: is_op("Relu") | is_op("Abs")(_()), ["Abs(a)"], ["Relu(a)"]),
    "optional": (
        lambda: is_op("Abs")(_()).optional(is_op("Relu")).optional(lambda x: is_op("Tanh")(x)),
        ["Abs(a)", "Tanh(Abs(a))", "Tanh(Relu(Abs(a)))"],
        ["Relu(Tanh(Abs(a)))"],
    ),
    "recursion": (chain, ["Tanh(Abs(a))", "Tanh(Relu(Neg(Relu(Abs(a)))))"], ["Tanh(Relu(Neg(a)))"]),
    "input": (lambda: is_op("Neg")(is_var("a")), ["Neg(a)"], ["Neg(b)", "Neg(h)", "Neg(Abs(a))"]),
    "number": (lambda: _() + is_expr(0.5), ["Add(h, a)"], ["Add(a, 0.25)"]),
    "integer": (lambda: _() + is_expr(0), ["Add(s, 0)"], ["Add(a, 0)"]),
    "array": (lambda: _() + is_expr(ops.const([1.0, 2.0])), ["Add(v, k)"], ["Add(v, [1, 3])"]),
    "expression": (lambda: is_expr(model("Softmax(Neg(a))").outputs[0]), ["Softmax(Neg(a))"], ["Softmax(Neg(b))"]),
    "tuple": (
        lambda: is_op("concatenate")(is_tuple([is_var("a"), _()])),
        ["Concat(a, b, axis = 0)"],
        ["Concat(b, a, axis = 0)", "Concat(a, b, b, axis = 0)"],
    ),
    "any tuple": (lambda: is_op("concatenate")(_()), ["Concat(a, b, b, axis = 0)"], ["Max(a)"]),
    "outputs": (lambda: is_tuple([_() + _(), is_var()]), ["Add(a, b), a"], ["a, Add(a, b)", "Add(a, b)"]),
    "if": (branches, [if_of("Relu(a)", "Sub(b, a)")], [if_of("Relu(a)", "Sub(a, b)"), if_of("Abs(a)", "Sub(b, a)")]),
    "shared with if": (
        twice(lambda x: is_if(_(), x, _()) - x),
        [if_of("Identity(a)", "Neg(b)").replace("return If", "t = If") + " return Sub(t, a)"],
        [if_of("Identity(a)", "Neg(b)").replace("return If", "t = If") + " return Sub(t, b)"],
    ),
    "dominator": (
        dominator,
        ["t = Conv(x, w) return Add(Relu(Clip(t, 0, 6)), Tanh(t))"],
        ["t = Conv(x, w) return Add(Softmax(t), Tanh(t))", "t = Conv(x, w) return Add(Relu(x), Tanh(t))"],
    ),
    "broadcasts": (lambda: _().has_attr({"TOpPattern": 1})(None), ["Add(a, b)"], ["Relu(a)", "Transpose(a)"]),
    "default attribute": (
        lambda: is_op("nn.softmax")(_()).has_attr({"axis": 1}),
        ["Softmax(a)", "Softmax(a, axis = 1)"],
        ["Softmax(a, axis = 0)"],
    ),
    "unknown attribute": (lambda: is_op("Relu")(_()).has_attr({"axis": 1}) | const(), ["h"], ["Relu(a)"]),
    "Relay's attributes": (
        lambda: is_op("nn.conv2d")(None).has_attr({"data_layout": "NCHW", "kernel_size": [1, 1], "padding": (1, 1)}),
        ["Conv(x, w, pads = [1, 1, 1, 1])"],
        ["Conv(x, w)"],
    ),
    "operands as attributes": (
        lambda: is_op("clip")(_()).has_attr({"a_min": 0, "a_max": 0.1}),
        ["Clip(a, 0, 0.1)"],
        ["Clip(a, 0, 6)", "Clip(a, none, 0.1)"],
    ),
    "dtype": (lambda: has_dtype("int8"), ["Abs(q)", "q"], ["Abs(a)"]),
    "shape": (lambda: has_shape([2, 4]), ["Abs(a)"], ["Abs(v)", "Reshape(a, s)"]),
    "type": (lambda: has_type(TensorType((4,), "int8")), ["Abs(q)"], ["Cast(q, to = 1)", "z"]),
    "custom operator": (lambda: is_op("my.domain.Op")(_()), ["my.domain.Op(a)"], ["your.Op(a)"]),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_and_near_misses(name):
    make, hits, misses = CASES[name]
    pattern = make()
    assert [each for each in hits if not pattern.match(model(each))] == []
    assert [each for each in misses if pattern.match(model(each))] == []
    for each in hits:
        subject = model(each)
        if name != "outputs" and subject.outputs[0].producer is not None:
            assert subject.outputs[0].producer in [match.root.producer for match in subject.search(pattern)]
    for each in misses if name != "outputs" else ():
        subject = model(each)
        assert subject.outputs[0] not in [match.root for match in subject.search(pattern)]


@pytest.mark.parametrize("name", ["lookup", "reshape or slice", "batch norm", "gated", "dominator", "recursion"])
@pytest.mark.parametrize("opset", [10, 18])
def test_a_partitioned_model_gives_the_same_results(name, opset):
    make, hits, _misses = CASES[name]
    for each in hits:
        before = model(each, opset)
        after = MergeComposite([("npu.unit", make())])(before)
        assert operators(after) == ["npu.unit"]
        assert_equivalent(before, after)


def test_a_match_has_nodes_and_bindings():
    subject = model("t = Add(h, a) return y = Relu(t)")
    x, c, op, unused = _(), const(), _(), _()
    (match,) = subject.search(op(x + c) | is_op("Abs")(unused))
    assert [node.name for node in match.nodes] == ["t", "y"]
    assert (match.root.name, match[x].name, match[c].numpy(), match[op].name) == ("y", "a", 0.5, "Relu")
    assert unused not in match


def test_a_text_binds_names():
    subject = model("Softmax(Concat(a, b, axis = 0), axis = 0)")
    (match,) = subject.search("Softmax(Concat(xs...), axis = n) where n == 0")
    assert ([each.name for each in match["xs"]], match["n"]) == (["a", "b"], 0)
    with pytest.raises(regraft.Error, match="did you mean 'Relu'"):
        subject.search("Reluu(_)")


def test_a_path_and_a_recursive_pattern_bind_many_values():
    path = (is_op("Relu") | is_op("Tanh"))(_())
    subject = model("t = Abs(a) u = Relu(t) r = Relu(u) p = Tanh(t) return Add(r, p)")
    (match,) = subject.search(dominates(is_op("Abs")(_()), path, _() + _()))
    assert sorted(each.name for each in match.node_map[path]) == ["p", "r", "u"]
    link = _()
    link.redirect_to(is_op("Relu")(link) | is_op("Abs")(_()))
    assert [each.name for each in subject.search(link)[-1].node_map[link]] == ["t", "u", "r"]


def test_an_omitted_zero_point_is_zero():
    zero = const()
    (match,) = model("DequantizeLinear(q, h)").search(is_op("qnn.dequantize")(_(), const(), zero))
    assert match[zero].numpy() == 0 and match[zero].numpy().dtype == np.int8


def test_a_function_pattern_looks_at_parameters_and_body():
    subject = (_() - _()).partition(model("Sub(Neg(a), b)"))
    x, y = is_var(), is_var()
    assert FunctionPattern([x, y], x - y)(is_op("Neg")(_()), _()).match(subject)
    assert FunctionPattern(None, _() - _())(None).match(subject)
    assert FunctionPattern([x, y], x - y).match(subject.outputs[0].op)
    assert not FunctionPattern([x, y], y - x)(None).match(subject)
    assert _().has_attr({"PartitionedFromPattern": "subtract_"})(None).match(subject)


def test_explain_names_the_failed_test():
    subject = model("t = Sub(a, b) return y = Relu(t)")
    assert subject.explain(is_op("nn.relu")(_() + _()), "y") == "wanted add, saw Sub 't'"
    assert subject.explain(is_op("nn.relu")(_()), "y") is None


def test_what_has_no_counterpart_raises():
    loop = _()
    loop.redirect_to(loop | const())
    for attempt, message in [
        (lambda: is_let(_(), _(), _()), "no counterpart"),
        (lambda: is_op("nn.rellu"), "did you mean 'nn.relu'"),
        (lambda: is_op("nn.sparse_dense"), "counterpart"),
        (lambda: model("a").search(loop), "through the operand of a call"),
        (lambda: model("a").search(const()(_())), "only an operator"),
        (lambda: model("a").search(_() + is_tuple(None)), "tuple"),
    ]:
        with pytest.raises(regraft.Error, match=message):
            attempt()
