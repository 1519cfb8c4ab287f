"""How --check finds inputs, and what it does when it cannot."""

import numpy as np
import pytest

from helpers import regraft_error, regraft_json, save


def command(folder, text):
    return "convert", save(text, folder / "model.graph"), "-o", folder / "result.onnx", "--check"


@pytest.mark.parametrize(
    "text",
    [
        "graph() { return Neg(f32[] 1) }",
        "graph(x: f32[?, 3], y: f32[?, 3]) { return Add(x, y) }",
        "graph(ids: i64[batch, length]) { return Gather(f32[2] [5, 6], ids) }",
        "graph(x: f32[n]) { return Log(Neg(Abs(Log(x)))), Log(x) }",
        "graph(x: f32[b, 1, h, w]) { return Conv(x, f32[1, 1, 20, 20] 1) }",
        """graph(new: f32[batch, length], mask: f32[batch, all], cache: f32[batch, past]) {
          return MatMul(Concat(cache, new, axis = 1), Transpose(mask))
        }""",
    ],
)
def test_it_finds_inputs(tmp_path, text):
    report = regraft_json(*command(tmp_path, text))
    assert (report["check"]["passed"], report["check"]["runs"], report["written"]) == (True, 2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.graph", "result.onnx"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph(x: f32[2]) { return y: f32[2] = my.Op(x) }", "cannot be evaluated: my.Op"),
        ("graph(x: f32) { return Neg(x) }", "cannot make up the input 'x'"),
        ("graph(x: f32[n]) { return Reshape(x, [1234]) }", "fails on all generated inputs"),
        ("graph(x: f32[2]) { return Add(x, nan) }", "only NaN"),
        ("graph(x: f32[100000, 100000]) { return Neg(x) }", "more than"),
    ],
)
def test_what_cannot_be_evaluated_is_not_written(tmp_path, text, message):
    error = regraft_error(*command(tmp_path, text))
    assert "cannot check" in error
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["model.graph"]


def test_given_inputs(tmp_path):
    words = *command(tmp_path, "graph(x: f32[n]) { return Reshape(x, [1234]) }"), "--inputs", tmp_path / "in.npz"
    np.savez(tmp_path / "in.npz", x=np.ones(1234, np.float32))
    assert regraft_json(*words)["check"] == {"passed": True, "runs": 1, "tolerance": 1e-4, "largest_error": 0}
    np.savez(tmp_path / "in.npz", x=np.ones(1234, np.float64))
    assert "'x'" in regraft_error(*words)


def test_distinct_dims_are_checked_at_different_sizes(tmp_path):
    words = *command(tmp_path, "graph(x: f32[n], y: f32[n]) { return Concat(x, y, axis = 0) }"), "--distinct-dims"
    assert regraft_json(*words)["check"]["passed"]


def test_a_difference_writes_nothing(tmp_path):
    model = save("graph(x: f32[8]) { return y = Relu(x) }", tmp_path / "model.graph")
    rules = save("rule wrong: Relu(x) => Abs(x)", tmp_path / "wrong.rules")
    result = save("the old contents", tmp_path / "result.onnx")
    report = regraft_json("rewrite", model, "-o", result, "--rules", rules, "--check", status=1)
    assert (report["check"]["passed"], report["written"]) == (False, False)
    assert "the output 'y' differs" in report["check"]["difference"]
    assert result.read_text() == "the old contents"
    assert sorted(tmp_path.iterdir()) == [model, result, rules]
