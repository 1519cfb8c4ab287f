"""`optimize --opset` keeps the results that ONNX Runtime gives."""

import onnx
import pytest

from helpers import assert_same_results, noise, regraft, regraft_error, regraft_json, save

X = "x: f32[2, 3, 4, 5]"
CASES = [
    (7, "Upsample(x, f32[4] [1, 1, 2, 1.5])"),
    (9, 'Upsample(x, f32[4] [1, 1, 3, 2], mode = "linear")'),
    (10, "Resize(x, f32[4] [1, 1, 1.5, 2])"),
    (10, 'Resize(x, f32[4] [1, 1, 0.5, 0.6], mode = "linear")'),
    (11, "Resize(x, f32[0] [], f32[0] [], i64[4] [2, 3, 7, 2])"),
    (9, "Softmax(x)"),
    (11, "LogSoftmax(x, axis = 2), Hardmax(x, axis = -3), Softmax(Flatten(x))"),
    (9, "Scatter(x, i64[1, 1, 1, 2] [2, 0], f32[1, 1, 1, 2] [7, 8], axis = 1)"),
    (7, "BatchNormalization(x, f32[3] 2, f32[3] 1, f32[3] 0.5, f32[3] 4)"),
    (9, "Pad(Clip(x, -0.5), [0, 0, 1, 0, 0, 0, 0, 2], 3.0)"),
    (9, "Unsqueeze(Slice(x, [1], [3], [2]), [0]), Dropout(x, 0.25)"),
    (11, "ReduceMean(x, [1]), ReduceSum(x), Squeeze(ReduceMax(x, [0]), [0])"),
    (16, 'GridSample(x, Slice(x, [0], [2], [3])), GridSample(x, Slice(x, [0], [2], [3]), mode = "bicubic")'),
    (10, "RoiAlign(x, f32[1, 4] [0, 0, 3, 2], i64[1] [1], output_height = 2, output_width = 2)"),
    (
        11,
        "If(Less(ReduceSum(x, keepdims = 0), 0), then_branch = graph() { return Softmax(x) }, "
        "else_branch = graph() { return Softmax(x, axis = 2) })",
    ),
]


def model_at(folder, opset, body):
    regraft("convert", save(f"opset onnx {opset} graph({X}) {{ {body} }}", folder / "a.graph"), "-o", folder / "a.onnx")
    return folder / "a.onnx"


def raised(model, opset, out):
    report = regraft_json("optimize", model, "-o", out, "--opset", opset)
    result = onnx.load(out)
    assert [each.version for each in result.opset_import if not each.domain] == [opset]
    assert result.ir_version >= onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    return report


@pytest.mark.parametrize(
    ("opset", "body"),
    [(opset, f"return {results}") for opset, results in CASES]
    + [(9, "a, b = Split(x, axis = 2) c, d = TopK(x, [2]) e, f = Split(x, [1, 1]) return a, b, c, d, f")],
)
def test_an_old_form_follows(tmp_path, opset, body):
    model = model_at(tmp_path, opset, body)
    for later in (10, 11, 13, 18, 21):
        if later > opset:
            raised(model, later, tmp_path / "b.onnx")
            onnx.checker.check_model(tmp_path / "b.onnx", full_check=True)
            assert_same_results(model, tmp_path / "b.onnx", [{"x": noise(2, 3, 4, 5)}])


def test_a_hazard_keeps_its_results(hazard, tmp_path):
    raised(hazard, 21, tmp_path / "b.onnx")
    assert_same_results(hazard, tmp_path / "b.onnx")


def test_a_newer_operator_forms(tmp_path):
    model = model_at(tmp_path, 11, "return Div(x, Sqrt(Add(ReduceMean(Pow(x, 2), [-1]), 1e-5)))")
    assert raised(model, 23, tmp_path / "b.onnx")["operators_after"] == {"RMSNormalization": 1}
    assert_same_results(model, tmp_path / "b.onnx", [{"x": noise(2, 3, 4, 5)}])


@pytest.mark.parametrize(
    ("opset", "result", "later", "message"),
    [
        (13, "Relu(x)", 12, "only raise"),
        (13, "Relu(x)", 99, "--opset takes"),
        (10, "Resize(x, f32[4] [1, 1, 0.5, 1]) as small", 13, "Resize 'small' cannot move"),
        (18, "GroupNormalization(x, f32[1] 1, f32[1] 0, num_groups = 1)", 21, "its meaning changes"),
    ],
)
def test_what_cannot_follow_is_refused(tmp_path, opset, result, later, message):
    model = model_at(tmp_path, opset, f"y = {result} return y")
    assert message in regraft_error("optimize", model, "-o", tmp_path / "b.onnx", "--opset", later)
    assert not (tmp_path / "b.onnx").exists()
