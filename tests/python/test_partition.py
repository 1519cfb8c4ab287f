"""Composites and regions, against ONNX Runtime and the onnx package's checker."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import ROOT, assert_same_results, noise, parse_onnx, regraft, regraft_error, regraft_json, save

A = {"a": noise(4)}
AB = {"a": noise(4), "b": noise(4, seed=1)}
IMAGE = {"a": noise(1, 2, 8, 8)}
NPU = ROOT / "examples" / "npu.rules"


def with_weights(model, **arrays):
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


@pytest.fixture
def partition(tmp_path):
    """Partitions into tmp_path/out.onnx, checks that file, and returns the report."""

    def run(model, target, *inputs, flags=()):
        model = parse_onnx(model) if isinstance(model, str) else model
        source = save(model, tmp_path / "in.onnx") if isinstance(model, onnx.ModelProto) else model
        target = save(target, tmp_path / "target.rules") if isinstance(target, str) else target
        report = regraft_json("partition", source, "--target", target, "-o", tmp_path / "out.onnx", *flags)
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        assert_same_results(source, tmp_path / "out.onnx", inputs)
        return report

    return run


def regions(report):
    return [region["nodes"] for region in report["regions"]]


def composites(report):
    return [(each["name"], each["nodes"]) for region in report["regions"] for each in region["composites"]]


def reasons(report):
    return {entry["node"]: entry["reason"] for entry in report["unsupported"]}


def functions(tmp_path):
    return {function.name: function for function in onnx.load(tmp_path / "out.onnx").functions}


def test_17_an_optional_chain_takes_the_longer_match(partition):
    model = parse_onnx("(float[1,2,8,8] a) => (float[1,2,8,8] r) { c = Conv(a, w) t = Tanh(c) r = Relu(t) }")
    report = partition(with_weights(model, w=noise(2, 2, 1, 1)), "composite npu.c: Tanh?(Relu?(Conv(_, _)))", IMAGE)
    assert composites(report) == [("npu.c", ["c", "t"])]
    assert list(reasons(report)) == ["r"]


@pytest.mark.parametrize(
    ("pattern", "operands", "body"),
    [
        ("Add(Mul(_, const), _)", ["a"], ["Constant", "Mul", "Add"]),
        ("Add(Mul(_, _), _)", ["a", "k"], ["Mul", "Add"]),
        ("Add(Mul((k where is_const(k)), _), _)", ["k", "a"], ["Mul", "Add"]),
        ("Add(Mul(_, 7.0) | Mul(_, _), _)", ["a", "k"], ["Mul", "Add"]),
        ("Add(Mul(_, 2.0) | Mul(_, _), _)", ["a"], ["Constant", "Mul", "Add"]),
    ],
)
def test_30_wildcards_become_parameters_and_constants_are_embedded(partition, tmp_path, pattern, operands, body):
    model = "(float[4] a) => (float[4] y) <float k = {2}> { m = Mul(a, k) y = Add(m, a) }"
    partition(model, f"composite npu.f: {pattern}", A)
    written = functions(tmp_path)
    (call,) = written["region_0"].node
    assert (call.domain, call.op_type, call.input) == ("npu", "f", operands)
    assert {each.name: each.s for each in call.attribute} == {
        "Composite": b"npu.f",
        "PartitionedFromPattern": b"Mul_Add_",
    }
    assert [node.op_type for node in written["f"].node] == body
    assert len(onnx.load(tmp_path / "out.onnx").graph.initializer) == operands.count("k")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("true", [("npu.long", ["c", "s", "r"])]),
        ("false", [("npu.short", ["c", "s"]), ("npu.relu", ["r"])]),
    ],
)
def test_31_the_first_composite_wins_and_a_vetoed_one_claims_nothing(partition, condition, expected):
    model = parse_onnx("(float[1,2,8,8] a) => (float[1,2,8,8] r) { c = Conv(a, w) s = Add(c, k) r = Relu(s) }")
    target = f"""composite npu.long: Relu(Add(Conv(_, _), _)) where {condition}
                 composite npu.short: Add(Conv(_, _), _)
                 composite npu.relu: Relu(_)"""
    assert composites(partition(with_weights(model, w=noise(2, 2, 1, 1), k=noise(8)), target, IMAGE)) == expected


def test_31_a_vetoed_match_does_not_block_one_that_overlaps_it(partition):
    model = "(float[4] a) => (float[4] y) { t = Neg(a) u = Neg(t) y = Neg(u) }"
    report = partition(model, 'composite npu.twice: r @ Neg(Neg(_)) where not is_output(r) else "too late"', A)
    assert (regions(report), reasons(report)) == ([["t", "u"]], {"y": "too late"})


def test_32_a_leak_that_returns_is_refused(partition):
    model = "(float[4] a, float[4] b) => (float[4] y) { t = Add(a, b) s = Sigmoid(t) y = Mul(t, s) }"
    report = partition(model, "composite npu.f: Mul(Add(_, _), _)", AB)
    leak = "npu.f matches, but the inner value 't' is also used by Sigmoid 's'"
    assert (regions(report), reasons(report)) == ([], {"t": leak, "s": "no composite covers Sigmoid", "y": leak})


@pytest.mark.parametrize(
    "detour",
    [
        "u = Tanh(t)",
        """u = If(c) <then_branch = g () => (float[4] p) { p = Tanh(t) },
                      else_branch = h () => (float[4] n) { n = Tanh(a) }>""",
    ],
)
def test_33_regions_stay_acyclic(partition, detour):
    model = f"(float[4] a, bool c) => (float[4] r) {{ t = Abs(a) q = Relu(t) {detour} r = Add(q, u) }}"
    report = partition(model, "composite npu.op: (Abs | Relu | Add)(_...)", A | {"c": np.array(True)})
    assert regions(report) == [["t", "q"], ["r"]]
    assert (report["regions"][0]["inputs"], report["regions"][0]["outputs"]) == (["a"], ["t", "q"])


def test_34_each_merge_is_tested_on_the_merged_graph(partition):
    model = "(float[4] a) => (float[4] u, float[4] v) { s = Relu(a) t = Tanh(a) u = Add(s, t) v = Mul(t, s) }"
    report = partition(model, "composite one.op: Relu | Add\ncomposite two.op: Tanh | Mul", A)
    assert regions(report) == [["s", "u"], ["t"], ["v"]]
    assert [region["target"] for region in report["regions"]] == ["one", "two", "two"]


@pytest.mark.parametrize(("source", "expected"), [("b", [["t", "v"]]), ("u", [])])
def test_a_composite_with_several_roots_makes_no_cycle(partition, source, expected):
    model = f"""(float[4] a, float[4] b) => (float[4] u, float[4] v) {{
        t = Relu(a) u = Sqrt(t) m = Neg({source}) v = Add(t, m) }}"""
    report = partition(model, "composite npu.f: t @ Relu(_), Add(t, _)", AB)
    assert regions(report) == expected
    assert expected or "cycle" in reasons(report)["v"]


def test_two_composites_with_several_roots_do_not_wait_on_each_other(partition):
    model = "(float[4] a) => (float[4] u, float[4] v) { s = Relu(a) t = Tanh(a) u = Add(s, t) v = Mul(t, s) }"
    report = partition(model, "composite p.f: s @ Relu(_), Add(s, _)\ncomposite q.f: t @ Tanh(_), Mul(t, _)", A)
    assert regions(report) == [["s", "u"]]
    assert "cycle" in reasons(report)["v"]


def test_all_results_of_the_root_are_results_of_the_call(partition):
    model = "(float[4] a) => (float[2] y) { r = Relu(a) u, v = Split <num_outputs = 2> (r) y = Sub(v, u) }"
    assert partition(model, "composite npu.f: Split(Relu(_)).1", A)["regions"][0]["outputs"] == ["u", "v"]


def test_equal_bodies_share_a_function_and_all_go_by_one_name(partition, tmp_path):
    model = """(float[4] a) => (float[4] y) <float k = {2}, float l = {3}, float m = {2}> {
        t = Mul(a, k) u = Mul(t, l) v = Mul(u, m) w = LeakyRelu <alpha = 0.5> (v) y = LeakyRelu <alpha = 0.25> (w) }"""
    partition(model, "composite npu.f: Mul(_, const) | LeakyRelu(_)", A)
    calls = [node.op_type for node in functions(tmp_path)["region_0"].node]
    assert calls == ["f", "f__1", "f", "f__2", "f__3"]
    for extension in ("onnx", "graph"):
        copy = tmp_path / f"copy.{extension}"
        regraft("convert", tmp_path / "out.onnx", "-o", copy)
        assert len(regraft_json("search", "npu.f(_)", copy)["matches"]) == 5
        assert len(regraft_json("search", "npu.f(x) { Mul(x, 3.0) }", copy)["matches"]) == 1
        regraft("optimize", copy, "-o", tmp_path / "again.onnx")
        assert_same_results(tmp_path / "in.onnx", tmp_path / "again.onnx", [A])
    assert onnx.load(tmp_path / "copy.onnx") == onnx.load(tmp_path / "out.onnx")


def test_rules_match_composites_but_do_not_guess_their_bodies(partition, tmp_path):
    graph = "(float[4] a) => (float[4] y) { t = Relu(a) u = Relu(t) v = Neg(u) y = Relu(v) }"
    partition(graph, "composite npu.f: Relu(_) | Neg(_)", A)
    rules = """rule rebuild [once]: npu.f(x, **attrs) { Neg(_) } => npu.f(x, **attrs)
               rule twice [keeps_type]: npu.f(y @ npu.f(_) { Relu(_) }) { Relu(_) } => y"""
    rules = save(rules, tmp_path / "later.rules")
    report = regraft_json("rewrite", tmp_path / "out.onnx", "--rules", rules, "-o", tmp_path / "later.onnx")
    assert report["applied"] == {"twice": 1}
    assert "several different composites" in report["declined"][0]["reason"]
    assert_same_results(tmp_path / "in.onnx", tmp_path / "later.onnx", [A])


def test_a_partitioned_model_takes_a_second_target(partition, tmp_path):
    partition("(float[4] a) => (float[4] y) { t = Relu(a) u = Neg(t) y = Abs(u) }", "composite npu.f: Relu", A)
    first = (tmp_path / "out.onnx").rename(tmp_path / "first.onnx")
    report = partition(first, "composite npu.f: Relu | Neg | Abs", A)
    assert (regions(report), reasons(report)) == ([["u", "y"]], {"region_0": "it is a region already"})


def test_a_name_without_a_target(partition):
    report = partition("(float[4] a) => (float[4] y) { y = Relu(a) }", "composite plain: Relu(_)", A)
    assert composites(report) == [("composite.plain", ["y"])]


def test_a_large_shared_constant_is_passed_and_not_copied(partition, tmp_path):
    model = parse_onnx("(float[64] a) => (float[64] y) { t = MatMul(a, w) u = MatMul(t, w) y = MatMul(u, v) }")
    model = with_weights(model, w=noise(64, 64), v=noise(64, 64, seed=1))
    report = partition(model, "composite npu.dense: MatMul(_, const)", {"a": noise(64)})
    assert report["regions"][0]["inputs"] == ["a", "w"]
    assert report["bytes_after"] < report["bytes_before"] + 1000


def test_external_weights_stay_external(partition, tmp_path):
    model = with_weights(parse_onnx("(float[64] a) => (float[64] y) { y = MatMul(a, w) }"), w=noise(64, 64))
    onnx.save(model, tmp_path / "apart.onnx", save_as_external_data=True, location="weights")
    partition(tmp_path / "apart.onnx", "composite npu.dense: MatMul(_, const)", {"a": noise(64)})
    assert (tmp_path / "out.onnx").stat().st_size < 1000


@pytest.mark.parametrize("opset", [7, 10])
@pytest.mark.parametrize("operand", ["_", "const"])
def test_what_an_old_opset_keeps_in_attributes_stays_there(partition, opset, operand):
    graph = """(float[4] a, int64[2] s) => (float[1,2,2] y) <int64[2] s = {2, 2}> {
        c = Clip <min = 0.1, max = 0.5> (a) r = Reshape(c, s) y = Unsqueeze <axes = [0]> (r) }"""
    target = f"composite npu.f: (Clip | Reshape | Unsqueeze)(_, {operand}...)"
    assert regions(partition(parse_onnx(graph, opset, ir_version=3), target, A)) == [["c", "r", "y"]]


LOOP = """(float[4] a) => (float[4] y) <int64 n = {3}, float k = {0.5}> {
    t = Relu(a)
    y = Loop(n, , a) <body = g (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
        d = Identity(c) m = Mul(v, k) w = Add(m, t) }> }"""


def test_bodies_are_partitioned(partition):
    report = partition(LOOP, "composite npu.f: Relu(_) | Mul(_, const) | Add(_, _)", A, flags=["--check"])
    assert (regions(report), list(reasons(report))) == ([["t"], ["m", "w"]], ["y", "d"])
    assert report["check"]["passed"]


def test_a_composite_takes_a_body_whole(partition):
    report = partition(LOOP, "composite npu.add: Add(_, _)\ncomposite npu.loop: Loop(const, none, _)", A)
    assert (regions(report), list(reasons(report))) == ([["y"]], ["t"])
    assert report["regions"][0]["inputs"] == ["a", "t"]


def test_the_models_own_functions_are_partitioned(partition):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18, "my": 1]>
        test (float[4] a) => (float[4] y) { y = my.f <slope = 0.5> (a) }
        <domain: "my", opset_import: ["": 18]>
        f <slope> (x) => (z) { n = Neg(x) z = LeakyRelu <alpha: float = @slope> (n) }""")
    assert regions(partition(model, "composite npu.f: Neg | LeakyRelu", A)) == [["n"]]


def test_reasons(partition, tmp_path):
    model = parse_onnx("""(float[1,2,8,8] a, float[2,2,1,1] v)
        => (float[1,2,2,2] r, float[1,2,8,8] y, float[1,2,8,8] z) {
        k = Constant <value_float = 2.0> ()
        c = Conv <strides = [4, 4]> (a, w) r = Relu(c)
        d = Conv(a, v) e = Erf(d) y = Mul(e, k)
        f = Erf(a) z = Softmax <axis = 1> (f) }""")
    target = """composite npu.conv: Relu(Conv(_, const, strides = s))
                  let stride = s[0]
                  where stride <= 3 else "stride {stride}; the limit is 3"
                composite npu.relu: Relu(Relu(_))
                composite npu.softmax: Softmax(_, axis = -1)"""
    report = partition(with_weights(model, w=noise(2, 2, 1, 1)), target, IMAGE | {"v": noise(2, 2, 1, 1)})
    assert reasons(report) == {
        "c": "stride 4; the limit is 3",
        "r": "stride 4; the limit is 3",
        "d": "Conv is covered only as part of npu.conv, which is Relu(Conv(_, const, strides = s))",
        "e": "no composite covers Erf",
        "y": "no composite covers Mul",
        "f": "no composite covers Erf",
        "z": "npu.softmax: wanted axis = -1, saw 1",
    }
    assert report["unsupported"][0] == {"node": "c", "op": "Conv", "reason": "stride 4; the limit is 3"}
    (tmp_path / "out.onnx").unlink()
    text = regraft("partition", tmp_path / "in.onnx", "--target", tmp_path / "target.rules").stdout
    assert text.startswith("0 regions with 0 of 7 nodes\n7 nodes left out\n  2 Erf ('e', 'f')\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.onnx", "target.rules"]


@pytest.mark.parametrize(("stride", "expected"), [(2, {}), (4, {"c": "stride 4; the limit is 3"})])
def test_the_example_target(partition, stride, expected):
    model = parse_onnx(f"""(float[1,2,8,8] a) => (float[1,2,?,?] y) {{
        c = Conv <strides = [{stride}, {stride}]> (a, w) r = Relu(c) y = MaxPool <kernel_shape = [2, 2]> (r) }}""")
    assert reasons(partition(with_weights(model, w=noise(2, 2, 1, 1)), NPU, IMAGE)) == expected


def test_hazards_keep_their_results(hazard, tmp_path):
    target = save("composite npu.pair: _(_(_...), const...)\ncomposite npu.any: _(_...)", tmp_path / "all.rules")
    regraft("partition", hazard, "--target", target, "-o", tmp_path / "out.onnx")
    assert_same_results(hazard, tmp_path / "out.onnx")


@pytest.mark.parametrize(
    ("target", "flags", "message"),
    [
        (None, [], "target.rules"),
        ("rule r: Neg(Neg(x)) => x", [], "the target has no composites"),
        ("composite onnx.Relu: Relu(_)", [], "a composite cannot be called 'onnx.Relu'"),
        ("composite npu.f__1: Relu(_)", [], "a composite cannot be called 'npu.f__1'"),
        ("composite npu.f: Relu(_)", ["--check"], "without -o"),
    ],
)
def test_bad_usage(tmp_path, target, flags, message):
    model = save(parse_onnx("(float[4] a) => (float[4] y) { y = Relu(a) }"), tmp_path / "in.onnx")
    if target:
        save(target, tmp_path / "target.rules")
    assert message in regraft_error("partition", model, "--target", tmp_path / "target.rules", *flags)
