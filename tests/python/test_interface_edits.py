import numpy as np
import onnx
import pytest

from helpers import assert_same, inferred_values, noise, parse_onnx, regraft, regraft_error, run_ort, run_regraft, save

MODEL = """
(float[batch, 3] x, float[batch, 3] "y:0", float gain, float[1] unused) => (float[batch, 6] out, float[batch, 3] rest)
<float gain = {2}, float[3] bias = {1, 2, 3}, float[batch, 3] hidden> {
    hidden = Add(x, bias)  scaled = Mul(hidden, gain)  rest = Neg("y:0")  out = Concat<axis = 1>(scaled, rest)
}"""
INPUTS = {"x": noise(2, 3), "y:0": noise(2, 3, seed=1), "unused": noise(1)}


@pytest.fixture
def model(tmp_path):
    return save(parse_onnx(MODEL), tmp_path / "model.onnx")


def edited(model, *flags):
    result = model.with_name("result.onnx")
    regraft("convert", model, "-o", result, "--check", *flags)
    onnx.checker.check_model(result, full_check=True)
    return onnx.load(result)


def shapes(values):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


@pytest.mark.parametrize(
    ("flags", "size"),
    [("--input-shape x:2,3", 2), ("--input-shape=y:0:2,3", 2), ("--dim batch=2", 2), ("--input-shape x:n,3", "n")],
)
def test_a_named_dimension_changes_everywhere(model, flags, size):
    result = edited(model, *flags.split())
    assert shapes(result.graph.input) == {"x": [size, 3], "y:0": [size, 3], "gain": [], "unused": [1]}
    assert shapes(result.graph.output) == {"out": [size, 6], "rest": [size, 3]}
    assert shapes(result.graph.value_info)["hidden"] == [size, 3]
    assert_same(run_ort(model, INPUTS), run_ort(result, INPUTS))


def test_a_fixed_size_can_be_replaced(tmp_path):
    text = "(float[1, 3] x) => (float[1, 3] y) <float[1, 3] a> { a = Relu(x)  y = Neg(a) }"
    result = edited(save(parse_onnx(text), tmp_path / "model.onnx"), "--input-shape", "x:5,3")
    assert shapes([*result.graph.value_info, *result.graph.output]) == {"a": [5, 3], "y": [5, 3]}


def test_a_scalar(tmp_path):
    model = save("graph(x: f32) { return y = Neg(x) }", tmp_path / "model.graph")
    assert shapes(edited(model, "--input-shape", "x:").graph.output) == {"y": []}


def test_outputs_keep_only_what_they_need(model):
    result = edited(model, "--outputs", "hidden")
    assert shapes(result.graph.input) == {"x": ["batch", 3]}
    assert [node.op_type for node in result.graph.node] == ["Add"]
    assert [tensor.name for tensor in result.graph.initializer] == ["bias"]
    want = {"hidden": INPUTS["x"] + np.float32([1, 2, 3])}
    assert_same(want, run_ort(result, {"x": INPUTS["x"]}))
    assert_same(want, run_regraft(model, INPUTS, "--outputs", "hidden"))


def test_outputs_come_in_the_order_given(model):
    assert list(shapes(edited(model, "--outputs", "rest,bias", "--outputs", "x").graph.output)) == ["rest", "bias", "x"]


def test_an_inner_value_becomes_an_input(model):
    result = edited(model, "--input-shape", "scaled:2,3")
    assert shapes(result.graph.input) == {"y:0": [2, 3], "unused": [1], "scaled": [2, 3]}
    x, y = INPUTS["x"], INPUTS["y:0"]
    got = run_ort(result, {"scaled": x, "y:0": y, "unused": noise(1)})
    assert_same({"out": np.hstack([x, -y]), "rest": -y}, got)


def test_a_cut_at_one_of_several_results(tmp_path):
    model = save("graph(x: f32[4]) { a, b = Split(x, [2, 2]) return y = Sub(a, b) }", tmp_path / "model.graph")
    got = run_ort(edited(model, "--input-shape", "a:2"), {"x": np.float32([1, 2, 3, 4]), "a": np.float32([0, 0])})
    assert_same({"y": np.float32([-3, -4])}, got)


def test_freeze_initializers(model):
    result = edited(model, "--freeze-initializers")
    assert list(shapes(result.graph.input)) == list(INPUTS)
    assert_same(run_ort(model, INPUTS), run_ort(result, INPUTS))


def test_distinct_dims_keeps_the_names_and_spreads_no_size(model):
    assert edited(model, "--distinct-dims").graph.input == onnx.load(model).graph.input
    inputs = shapes(edited(model, "--distinct-dims", "--input-shape", "x:2,3").graph.input)
    assert (inputs["x"], inputs["y:0"]) == ([2, 3], ["batch", 3])


def test_info_takes_edits(model):
    assert inferred_values(model, "--input-shape", "x:7,3")["out"]["shape"] == [7, 6]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--outputs hiden", "did you mean 'hidden'?"),
        ("--outputs out,,rest", "no value ''"),
        ("--input-shape scald:1,3", "did you mean 'scaled'?"),
        ("--dim bacth=1", "did you mean 'batch'?"),
        ("--dim batch", "NAME=SIZE"),
        ("--dim batch=-2", "is no size"),
        ("--input-shape x", "NAME:SIZES"),
        ("--input-shape x:1x3", "is no size"),
        ("--input-shape x:1,99999999999999999999", "is no size"),
        ("--input-shape x:1,3,1", "cannot have the shape"),
        ("--input-shape x:1,4", "Add 'hidden' cannot run"),
        ("--input-shape x:1,3 --input-shape x:1,3", "two shapes"),
        ("--input-shape x:1,3 --input-shape y:0:2,3", "--distinct-dims"),
    ],
)
def test_bad_edits(model, flags, message):
    assert message in regraft_error("convert", model, "-o", model.with_name("result.onnx"), *flags.split())
    assert not model.with_name("result.onnx").exists()
