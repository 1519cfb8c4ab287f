"""--check: how it finds inputs, whom it blames, and what it does where the whole model cannot run."""

import os
import pty
import subprocess

import numpy as np
import pytest

from helpers import PROGRAM, regraft, regraft_error, regraft_json, save

RELU_TO_ABS = "# A comment.\nrule wrong: Relu(x) => Abs(x)"


def command(folder, text):
    return "convert", save(text, folder / "model.graph"), "-o", folder / "result.onnx", "--check"


def with_rules(folder, text, rules, verb="optimize", option="--rules"):
    model = save(text, folder / "model.graph")
    return verb, model, "-o", folder / "result.graph", option, save(rules, folder / "my.rules"), "--check"


def passes(*words):
    report = regraft_json(*words)
    assert (report["check"]["passed"], report["written"]) == (True, True)
    return report["check"]


def fault_of(*words):
    report = regraft_json(*words, status=1)
    assert (report["check"]["passed"], report["written"]) == (False, False)
    assert not words[3].exists()
    return report["check"]["fault"]


def nodes_of(fault):
    return [(node["op"], node["node"]) for node in fault["nodes"]]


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
def test_it_finds_inputs_of_two_sizes(tmp_path, text):
    check = passes(*command(tmp_path, text))
    assert check["runs"] == len(check["inputs"]) == 2
    assert not any("size" in gap for gap in check["not_covered"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.graph", "result.onnx"]


def test_indices_span_their_table_and_masks_are_binary(tmp_path):
    text = """graph(ids: i32[200], kinds: i64[200], Mask: i64[200]) {
      return Gather(f32[1000] 1, Unsqueeze(Cast(ids, to = i64), [0])), Gather(f32[2] 1, kinds), Neg(ids), Abs(Mask)
    }"""
    passes(
        *with_rules(tmp_path, text, "rule a [once]: Neg(x) => Neg(Abs(x)) rule b: Abs(x: i64) => Mul(x, x)"),
        "--tolerance",
        0,
    )
    (tmp_path / "result.graph").unlink()
    assert fault_of(*with_rules(tmp_path, text, "rule small [once]: Neg(x) => Neg(Min(x, 500))"))["rule"] == "small"


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("graph(x: f32[n]) { return Reshape(x, [1]) }", "a second size of: axis 0 of 'x' (1)"),
        ("graph(x: f32[2]) { return Neg(x), y = Add(x, nan) }", "outputs that were empty or NaN throughout: 'y'"),
        (
            "graph(x: f32[2]) { return y: f32[2] = my.Op(x) }",
            "the whole model: the model has operators that cannot be evaluated: my.Op",
        ),
    ],
)
def test_it_says_what_it_did_not_cover(tmp_path, text, gap):
    assert passes(*command(tmp_path, text))["not_covered"] == [gap]
    assert f"Not covered: {gap}" in regraft(*command(tmp_path, text)).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph(x: f32) { return Neg(x) }", "cannot make up the input 'x'"),
        ("graph(x: f32[n]) { return Reshape(x, [1234]) }", "fails on all generated inputs"),
        ("graph(x: f32[2]) { return Add(x, nan) }", "only NaN"),
        ("graph(x: f32[100000, 100000]) { return Neg(x) }", "more than"),
    ],
)
def test_what_needs_real_inputs_is_not_written(tmp_path, text, message):
    error = regraft_error(*command(tmp_path, text))
    assert "cannot check" in error
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["model.graph"]


def test_given_inputs(tmp_path):
    words = *command(tmp_path, "graph(x: f32[n]) { return Reshape(x, [1234]) }"), "--inputs", tmp_path / "in.npz"
    np.savez(tmp_path / "in.npz", x=np.ones(1234, np.float32))
    assert passes(*words) == {
        "passed": True,
        "runs": 1,
        "inputs": ["x: f32[1234]"],
        "rewrites": 0,
        "rewrites_checked_alone": 0,
        "not_covered": [],
        "tolerance": 1e-4,
        "largest_error": 0,
    }
    np.savez(tmp_path / "in.npz", x=np.ones(1234, np.float64))
    assert "'x'" in regraft_error(*words)
    np.savez(tmp_path / "in.npz", x=np.ones(12, np.float32))
    assert "Reshape" in regraft_error(*words)


def test_distinct_dims_are_checked_at_different_sizes(tmp_path):
    passes(*command(tmp_path, "graph(x: f32[n], y: f32[n]) { return Concat(x, y, axis = 0) }"), "--distinct-dims")


def test_a_difference_writes_nothing(tmp_path):
    words = with_rules(tmp_path, "graph(x: f32[8]) { return y = Relu(x) }", RELU_TO_ABS, "rewrite")
    result = save("the old contents", words[3])
    report = regraft_json(*words, status=1)
    assert "the output 'y' differs" in report["check"]["difference"]
    assert report["applied"] == {"wrong": 1}
    text = regraft(*words, status=1).stdout
    assert f"At fault: wrong ({tmp_path / 'my.rules'}:2)" in text
    assert "Nodes: Relu 'y'" in text
    assert result.read_text() == "the old contents"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("verb", ["optimize", "rewrite", "convert"])
def test_it_names_the_first_rewrite_that_is_wrong(tmp_path, verb):
    text = "graph(x: f32[n, 4]) { a = Relu(Exp(Neg(Neg(x)))) b = Relu(Sub(a, 1)) return c = Relu(Sub(b, 1)) }"
    fault = fault_of(*with_rules(tmp_path, text, RELU_TO_ABS + "\nrule right: Neg(Neg(x)) => x", verb))
    assert (fault["rule"], fault["file"], fault["line"]) == ("wrong", str(tmp_path / "my.rules"), 2)
    assert (fault["rewrite"], nodes_of(fault)) == (3, [("Relu", "b")])


def test_a_small_error_that_the_model_magnifies(tmp_path):
    text = "graph(x: f32[64]) { a = Neg(Neg(x)) b = Relu(a) return Sin(Mul(Neg(Neg(b)), 1e6)) }"
    rules = "rule right: Neg(Neg(x)) => x rule slightly: Relu(x) => Mul(Max(x, 0), 1.000001)"
    fault = fault_of(*with_rules(tmp_path, text, rules, "rewrite"))
    assert (fault["rule"], nodes_of(fault)) == ("slightly", [("Relu", "b")])
    assert "magnifies" in fault["difference"]


LOOP = """graph(x: f32[4]) {{
  return Loop(i64[] {trips}, bool[] true, Neg(Neg(x)), body = graph(i: i64[], go: bool[], v: f32[4]) {{
    return Identity(go), inner = Relu(Sub(v, 0.5))
  }})
}}"""


@pytest.mark.parametrize("trips", [0, 3])
def test_a_fault_in_a_body_whether_or_not_it_runs(tmp_path, trips):
    rules = RELU_TO_ABS + "\nrule right: Neg(Neg(x)) => x"
    fault = fault_of(*with_rules(tmp_path, LOOP.format(trips=trips), rules, "rewrite"))
    assert (fault["rule"], nodes_of(fault)) == ("wrong", [("Relu", "inner")])


@pytest.mark.parametrize(
    ("dialect", "op", "wrong"),
    [("tfl", "RELU", "ABS(x)"), ("tf", "Relu", "Abs(x)"), ("tf", "Relu", "Relu6(Mul(x, x))")],
)
def test_other_dialects(tmp_path, dialect, op, wrong):
    text = f"dialect {dialect}\ngraph(x: f32[2, 4]) {{ return y = {op}(x) }}"
    fault = fault_of(*with_rules(tmp_path, text, f"dialect {dialect}\nrule wrong: {op}(x) => {wrong}", "rewrite"))
    assert (fault["rule"], fault["line"], nodes_of(fault)) == ("wrong", 2, [(op, "y")])


def test_a_conversion_blames_a_rule_of_either_side(tmp_path):
    model = save("dialect tf\ngraph(x: f32[2, 4]) { return y = Tanh(Neg(x)) }", tmp_path / "model.graph")
    for rule in ["dialect tf rule wrong: Neg(x) => Abs(x)", "dialect tfl rule wrong: NEG(x) => ABS(x)"]:
        rules = save(rule, tmp_path / "my.rules")
        assert fault_of("convert", model, "-o", tmp_path / "out.tflite", "--rules", rules, "--check")["rule"] == "wrong"


def test_a_wrong_lowering_of_a_target(tmp_path):
    target = "composite chip.neg: Neg(x) => Mul(x, -1)\ncomposite chip.relu: Relu(x) => Abs(x)"
    words = with_rules(tmp_path, "graph(x: f32[8]) { y = Relu(Neg(x)) return Neg(y) }", target, "legalize", "--target")
    fault = fault_of(*words)
    assert (fault["rule"], fault["line"], nodes_of(fault)) == ("chip.relu", 2, [("Relu", "y")])


def test_a_wrong_rule_in_a_fusion(tmp_path):
    text = "graph(x: f32[4, 4]) { return y = Relu(MatMul(x, x)) }"
    fault = fault_of(*with_rules(tmp_path, text, RELU_TO_ABS, "fuse"), "--all")
    assert (fault["rule"], fault["line"]) == ("wrong", 2)
    assert ("Relu", "y") in nodes_of(fault)


# Sources of a value `u` that cannot be evaluated.
OPAQUE = [
    "u: f32[n, 4] = my.Op(x)",
    "u = my.Op(x)",
    "u = RandomNormalLike(x)",
    "u = Dropout(x, f32[] 0.5, bool[] true)",
    "u = Gather(x, Cast(RandomUniform(shape = [3], low = 50.0, high = 60.0), to = i64))",
]


@pytest.mark.parametrize("source", OPAQUE)
def test_each_rewrite_alone_where_the_model_cannot_run(tmp_path, source):
    text = f"graph(x: f32[n, 4]) {{ {source} return y = Relu(Neg(Neg(MatMul(u, f32[4, 2] 3)))), Neg(Neg(x)) }}"
    rules = """rule twice [keeps_type]: Neg(Neg(x)) => x
      rule doubled [keeps_type, once]: MatMul(x, w) => Add(MatMul(x, Mul(w, 0.5)), MatMul(x, Mul(w, 0.5)))"""
    check = passes(*with_rules(tmp_path, text, rules, "rewrite"))
    assert (check["runs"], check["rewrites"], check["rewrites_checked_alone"]) == (0, 3, 3)
    assert [gap.split(":")[0] for gap in check["not_covered"]] == ["the whole model"]
    (tmp_path / "result.graph").unlink()
    fault = fault_of(*with_rules(tmp_path, text, rules + "\nrule wrong [keeps_type]: Relu(x) => Abs(x)", "rewrite"))
    assert (fault["rule"], fault["line"], nodes_of(fault)) == ("wrong", 3, [("Relu", "y")])


def test_made_up_data_has_the_sizes_that_rewrites_rely_on(tmp_path):
    text = """graph(x: f32[n, m]) {
      u = RandomUniformLike(Concat(x, x, axis = 0))
      rows = Mul(Shape(x, end = 1), 2)
      return Reshape(Relu(u), Concat(rows, Shape(u, start = 1), axis = 0)), Shape(u, end = 1), rows
    }"""
    check = passes("optimize", save(text, tmp_path / "model.graph"), "-o", tmp_path / "out.onnx", "--check")
    assert check["rewrites_checked_alone"] == check["rewrites"] > 0


def test_a_rule_that_makes_a_custom_operator(tmp_path):
    text = "graph(x: f32[8]) { return Relu(Tanh(Neg(Neg(x)))) }"
    custom = "rule custom: Tanh(x) => my.Tanh(x)\n"
    assert "cannot be evaluated: my.Tanh" in regraft_error(*with_rules(tmp_path, text, custom, "rewrite"))
    assert fault_of(*with_rules(tmp_path, text, custom + RELU_TO_ABS, "rewrite"))["rule"] == "wrong"
    check = passes(*with_rules(tmp_path, text, custom))
    assert (check["runs"], check["rewrites"], check["rewrites_checked_alone"]) == (0, 2, 1)
    assert check["not_covered"][1] == "1 rewrite by custom: my.Tanh cannot be evaluated"


@pytest.mark.parametrize("verb", ["partition", "legalize", "fuse"])
def test_regions_and_fusions_are_checked_alone(tmp_path, verb):
    text = "graph(x: f32[4, 4]) { return LeakyRelu(MatMul(RandomNormalLike(x), x), alpha = 0.5) }"
    target = "composite chip.leaky: LeakyRelu(x, alpha = a) => PRelu(x, a)"
    words = with_rules(tmp_path, text, target, verb, "--target")
    check = passes(*((*words[:4], "--all", "--check") if verb == "fuse" else words))
    assert check["rewrites_checked_alone"] == check["rewrites"] > 0


def test_a_hazard_raises_no_alarm_and_is_written_as_without_the_check(hazard, tmp_path):
    checked, plain = (tmp_path / name / hazard.name for name in ("checked", "plain"))
    for path in checked, plain:
        path.parent.mkdir()
    passes("optimize", hazard, "-o", checked, "--check")
    regraft("optimize", hazard, "-o", plain)
    assert checked.read_bytes() == plain.read_bytes()


def test_progress_shows_on_a_terminal_alone(tmp_path):
    """The loop takes far longer than the second after which progress shows."""
    text = """graph(x: f32[300, 300]) {
      return Loop(i64[] 1000000, bool[] true, x, body = graph(i: i64[], go: bool[], v: f32[300, 300]) {
        return Identity(go), Sin(v)
      })
    }"""
    words = [PROGRAM, *command(tmp_path, text)]
    ours, theirs = pty.openpty()
    with (
        subprocess.Popen(words, stderr=subprocess.PIPE) as silent,
        subprocess.Popen(words, stderr=theirs) as shown,
    ):
        os.close(theirs)
        try:
            assert b"Running the original: node 1 of 1" in os.read(ours, 1000)
        finally:
            silent.kill()
            shown.kill()
            os.close(ours)
        assert silent.stderr.read() == b""


def test_the_fill_of_a_mask_hides_no_error(tmp_path):
    text = "graph(x: f32[8, 8], mask: bool[8, 8]) { return y = Where(mask, Relu(x), -1e9) }"
    assert fault_of(*with_rules(tmp_path, text, RELU_TO_ABS))["rule"] == "wrong"


def test_a_lost_clamp_is_noticed(tmp_path):
    words = with_rules(
        tmp_path, "graph(x: f32[n, 64]) { return y = Clip(x, 0, 6) }", "rule r: Clip(x, 0, 6) => Relu(x)"
    )
    assert fault_of(*words)["rule"] == "r"


GELU_FAR_BELOW_ZERO = """opset onnx 20
graph(x: f32[16]) {
  t = Sub(Mul(Tanh(RandomNormalLike(x)), 0.1), 4.5)
  return y = Mul(Mul(t, Add(Erf(Div(t, 1.4142135)), 1)), 0.5)
}"""


def test_values_that_cancel_refute_no_rule_that_reorders_rounding(tmp_path):
    source = save(GELU_FAR_BELOW_ZERO, tmp_path / "model.graph")
    check = passes("optimize", source, "-o", tmp_path / "out.graph", "--check")
    assert "Gelu" in (tmp_path / "out.graph").read_text()
    assert check["rewrites_checked_alone"] == check["rewrites"]


@pytest.mark.parametrize(
    ("result", "rule"),
    [
        ("Mul(Mul(t, Add(Erf(Div(t, 1.4142135)), 1)), 0.5)", "Mul(Mul(x, Add(Erf(Div(x, _)), 1)), 0.5) => Mul(x, 0)"),
        ("Mul(t, 1e-9)", "Mul(x, ~1e-9) => Mul(x, 2e-9)"),
        ("Floor(Round(t))", "Floor(Round(x)) => Floor(x)"),
    ],
    ids=["where values cancel", "with small results", "at a step"],
)
def test_rounding_excuses_no_wrong_rule(tmp_path, result, rule):
    text = f"graph(x: f32[16]) {{ t = Sub(Mul(Tanh(RandomNormalLike(x)), 0.1), 4.5) return y = {result} }}"
    assert (
        fault_of(*with_rules(tmp_path, text, f"rule wrong [reorders_rounding]: {rule}", "rewrite"))["rule"] == "wrong"
    )
