"""The optimize command: what it writes beside the graph, its options and its report."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import ROOT, assert_same_results, noise, parse_onnx, regraft, regraft_error, regraft_json, save
from rule_runs import RuleRuns


def optimized(model, folder, *flags):
    source = model if not isinstance(model, onnx.ModelProto) else save(model, folder / "in.onnx")
    report = regraft_json("optimize", source, "-o", folder / "out.onnx", *flags)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return onnx.load(folder / "out.onnx"), report


def operators(model):
    return [node.op_type for node in model.graph.node]


def shapes(values):
    return {v.name: [dim.dim_param or dim.dim_value for dim in v.type.tensor_type.shape.dim] for v in values}


def test_inferred_shapes_replace_stale_ones(tmp_path):
    model = parse_onnx("(float[n,2] x) => (float[?,2] y) { twice = Concat<axis = 0>(x, x)  y = Neg(twice) }")
    model.graph.value_info.append(helper.make_tensor_value_info("twice", 1, [7, 2]))
    model.graph.value_info.append(helper.make_tensor_value_info("gone", 1, [1]))
    assert shapes(optimized(model, tmp_path)[0].graph.value_info) == {"twice": ["2*n", 2]}


def test_a_new_node_has_its_root_s_name_and_metadata(tmp_path):
    model = parse_onnx(
        "(float[2,2] x, float[2,2] w, float[2] b) => (float[2,2] y) { m = MatMul(x, w)  y = Add(m, b) }", ir_version=10
    )
    root = model.graph.node[1]
    root.name, root.doc_string = "head/add", "the head"
    root.metadata_props.add(key="origin", value="model.py:12")
    (gemm,) = optimized(model, tmp_path)[0].graph.node
    assert (gemm.op_type, gemm.name, gemm.doc_string) == ("Gemm", root.name, root.doc_string)
    assert gemm.metadata_props == root.metadata_props


def test_the_same_input_gives_the_same_bytes_and_a_second_run_finds_nothing(tmp_path):
    first, report = optimized(ROOT / "examples" / "demo.onnx", tmp_path)
    assert report["nodes_after"] < report["nodes_before"]
    assert first == optimized(ROOT / "examples" / "demo.onnx", tmp_path)[0]
    assert optimized(first, tmp_path)[1]["applied"] == {}


def test_fixed_sizes_fold_shapes(tmp_path):
    model = parse_onnx(
        "(float[batch,3] x) => (float[batch,6] y) { s = Shape(x)  z = ConstantOfShape(s)  y = Concat<axis=1>(x, z) }"
    )
    assert operators(optimized(model, tmp_path)[0]) == ["Shape", "ConstantOfShape", "Concat"]
    fixed = optimized(model, tmp_path, "--dim", "batch=2")[0]
    assert (operators(fixed), shapes(fixed.graph.output)) == (["Concat"], {"y": [2, 6]})


def test_distinct_dims_drops_the_assumption_that_one_name_is_one_size(tmp_path):
    model = parse_onnx("(float[n] a, float[n] b) => (int64[1] y) { p = Shape(a)  q = Shape(b)  y = Sub(p, q) }")
    assert "Sub" not in operators(optimized(model, tmp_path)[0])
    careful = optimized(model, tmp_path, "--distinct-dims")[0]
    assert_same_results(model, careful, [{"a": noise(5), "b": noise(2)}])


def test_freezing_is_suggested_where_it_would_help(tmp_path):
    model = parse_onnx("(float[2] x, float k) => (float[2] y) <float k = {3}> { n = Neg(k)  y = Mul(x, n) }")
    assert (
        "--freeze-initializers"
        in regraft("optimize", save(model, tmp_path / "in.onnx"), "-o", tmp_path / "o.onnx").stdout
    )
    frozen, report = optimized(model, tmp_path, "--freeze-initializers")
    assert (operators(frozen), report["overridable_initializers"]) == (["Mul"], 0)


@pytest.mark.parametrize(("flags", "left"), [((), {"ConstantOfShape": 1}), (("--fold-limit", "5MB"), {})])
def test_the_fold_limit(tmp_path, flags, left):
    model = parse_onnx(
        "(float[1] x) => (float[1000,1000] y) <int64[2] s = {1000,1000}> { z = ConstantOfShape(s)  y = Max(x, z) }"
    )
    assert optimized(model, tmp_path, *flags)[1]["too_large_to_fold"] == left


def test_many_folds_together_do_not_balloon_a_file(tmp_path):
    fills = " ".join(
        f"z{i} = ConstantOfShape<value = float[1] {{{i + 2}}}>(s)  v{i + 1} = Max(v{i}, z{i})" for i in range(20)
    )
    optimized(parse_onnx(f"(float[1] v0) => (float[400,400] v20) <int64[2] s = {{400,400}}> {{ {fills} }}"), tmp_path)
    assert (tmp_path / "out.onnx").stat().st_size < 1.1 * 2**20


def test_a_large_shared_weight_is_not_copied(tmp_path):
    model = parse_onnx(
        """(float[1,600] x) => (float[1,600] y) <float two = {2}, float three = {3}> {
            a = MatMul(x, w)  b = Mul(a, two)  c = Tanh(b)  d = MatMul(c, w)  y = Mul(d, three) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(noise(600, 600), "w"))
    assert optimized(model, tmp_path)[1]["bytes_after"] < 1.1 * model.ByteSize()


def test_weights_that_are_folded_as_they_are_written(tmp_path):
    model = parse_onnx(
        """(float[2,300] x) => (float[2,200] y) {
            t = Transpose(w)  f = Cast<to = 1>(t)  m = MatMul(x, f)  y = Mul(m, k) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(noise(200, 300, dtype=np.float64), "w"))
    model.graph.initializer.append(numpy_helper.from_array(noise(200), "k"))
    result = optimized(model, tmp_path)[0]
    assert operators(result) == ["MatMul"]
    assert_same_results(model, result, [{"x": noise(2, 300)}])


@pytest.mark.parametrize(
    ("dtype", "live", "dead", "folds"),
    [
        (np.float32, 1, 1e-30, True),
        (np.float32, 1e-30, 1e-30, False),
        (np.float16, 1, 1, True),
        (np.float16, 1, 1e-4, False),
    ],
)
def test_a_scale_folds_unless_it_flushes_weights_that_matter(tmp_path, dtype, live, dead, folds):
    name = "float" if dtype == np.float32 else "float16"
    model = parse_onnx(f"({name}[1,600,1] x) => ({name}[1,1200,1] y) {{ c = Conv(x, w)  y = Mul(c, k) }}")
    scale = np.array([dead] + [live] * 1199, dtype).reshape(-1, 1)
    weights = np.broadcast_to(scale[..., None], (1200, 600, 1))
    model.graph.initializer.extend(
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(scale * dtype(1.5), "k")]
    )
    assert operators(optimized(model, tmp_path)[0]) == (["Conv"] if folds else ["Conv", "Mul"])


def test_the_report_has_a_table_and_names_what_stopped_it(tmp_path):
    graph = RuleRuns(tmp_path).graph("return y = Identity(my.Mystery(Identity(a))), z = Add(a, Gather([1.0], [5]))")
    text = regraft("optimize", graph, "-o", tmp_path / "out.graph").stdout
    assert ["Identity", "2", "0"] in [line.split() for line in text.splitlines()]
    assert "shape inference stops at: my.Mystery (1)" in text
    assert "Gather" in text


def test_skip_takes_a_rule_a_tag_a_pack_or_a_built_in(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) <float z = {0}> { n = Neg(z)  a = Sub(x, n)  y = Abs(a) }")
    assert operators(optimized(model, tmp_path)[0]) == ["Abs"]
    for name in ("drop_add_zero", "ignores_zero_sign", "no-ops", "fold_constants"):
        assert "Sub" in operators(optimized(model, tmp_path, "--skip", name)[0])
    assert "did you mean 'no-ops'" in regraft_error(
        "optimize", tmp_path / "in.onnx", "-o", tmp_path / "o.onnx", "--skip", "noops"
    )


def test_given_rules_see_the_model_first_and_again_once_it_is_clean(tmp_path):
    rules = "rule raw: Abs(Identity(x)) => Max(x, Neg(x))\nrule clean: Exp(Log(x)) => Relu(x)"
    result = RuleRuns(tmp_path).rewrite(
        rules, "return y = Abs(Identity(a)), z = Exp(Identity(Log(b)))", command="optimize"
    )
    assert result.outputs == ["Max(a, Neg(a))", "Relu(b)"]


def test_rules_that_assume_finite_values_are_opt_in(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) <float z = {0}> { n = IsNaN(x)  w = Where(n, z, x)  y = Abs(w) }")
    assert operators(optimized(model, tmp_path)[0]) == ["IsNaN", "Where", "Abs"]
    assert operators(optimized(model, tmp_path, "--rules", "finite-math")[0]) == ["Abs"]
    listed = regraft_json("rules", "list")["rules"]
    assert {rule["default"] for rule in listed if "assumes_finite" in rule["tags"]} == {False}
    assert len({rule["name"] for rule in listed}) == len(listed)
