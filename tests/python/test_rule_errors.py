"""A mistake in a rule file is shown at its place, with a likely fix."""

import pytest

from helpers import regraft, regraft_error
from rule_runs import RuleRuns


@pytest.fixture
def run(tmp_path):
    return RuleRuns(tmp_path)


def test_an_error_has_line_column_caret_and_help(run):
    message = run.error("rule merge:\n  Transpose(x, perm = outer)\n  => Transpose(x, perm = outter)")
    assert message.endswith(
        "my.rules:3:26: error: 'outter' is not bound\n"
        "    3 |   => Transpose(x, perm = outter)\n"
        "      |                          ^~~~~~\n"
        "help: the names here are 'x', 'outer'; did you mean 'outer'?\n"
    )


@pytest.mark.parametrize(
    ("rules", "place", "words"),
    [
        ("rule r: Rleu(x) => x", "1:9", "did you mean 'Relu'"),
        ("rule r: relu(x) => x", "1:9", "did you mean 'Relu'"),
        ("rule r: onnx.Frobnicate(x) => x", "1:9", "no operator 'Frobnicate'"),
        ("rule r: Relu(x) => Neg(X)", "1:24", "no operator 'X'"),
        ("rule r: Softmax(x, axes = 1) => x", "1:20", "did you mean 'axis'"),
        ("rule r: Relu(x) => Clip(x, min = 0)", "1:28", "is an operand in a rule"),
        ("rule r: Relu(x, y) => x", "1:9", "Relu takes 1 operand, not 2"),
        ("rule r: Reshape(x) => x", "1:9", "Reshape takes 2 operands, not 1"),
        ("rule r: Pad(x, p, mode = REFLECT) => x", "1:26", 'quote it: "REFLECT"'),
        ("rule r: Relu(x) where rnak(x) == 1 => x", "1:23", "did you mean 'rank'"),
        ("rule r: Relu(x) where rank(x, 1) => x", "1:23", "takes 1 argument, not 2"),
        ("rule r: Relu(x) where dtype(x) == f32 => x", "1:35", 'quoted here: "f32"'),
        ("rule r: Relu(x) where rank(x) = 1 => x", "1:31", "write '=='"),
        ("rule r: Relu(x) where 0 < rank(x) < 3 => x", "1:35", "do not chain"),
        ("rule r: Relu(x) -> x", "1:17", "write '=>'"),
        ("rule r: Relu(x => x", "1:16", "expected ',' or ')'"),
        ("rule r Relu(x) => x", "1:8", "expected ':'"),
        ("rule my-rule: Relu(x) => x", "1:8", "write '_'"),
        ("rul r: Relu(x) => x", "1:1", "did you mean 'rule'"),
        ("rule r: Relu(x) =>", "1:19", "found the end"),
        ("rule r: Pad(x, p, mode = “edge”) => x", "1:26", "straight double quotes"),
        ('rule r: Pad(x, p, mode = "edge) => x', "1:26", "no closing quote"),
        ("rule r: Relu(x) let x = 1 => x", "1:21", "already bound"),
        ("rule r: Relu(x: f33) => x", "1:14", "no dtype 'f33'"),
        ("rule r: Relu(x), Abs(y) => x, y", "1:18", "shares no value"),
        ("rule r: Relu(x), Abs(x) => x", "1:28", "as many results"),
        ("rule r: Relu(x) => x\nrule r: Abs(x) => x", "2:6", "already defined, on line 1"),
        ("pattern p = Relu(p)", "1:18", "uses itself"),
        ("def f(x): => f(x)", "1:14", "uses itself"),
        ("dialect onxx", "1:9", "the dialects are: onnx"),
        ('import "missing.rules"', "1:8", "No such file"),
        ('import "my.rules"', "1:8", "imports itself"),
        ("rule r: Relu(x) => Mul(x, 99999999999999999999)", "1:27", "out of range"),
        ("rule r: Relu(x) where rank(x) => x", "1:23", "expected a condition, found 1"),
        ('rule r: Relu(x) where dtype(x) == "f33" => x', "1:23", "expected a dtype"),
        ('rule r: Relu(x) => "x"', "1:20", "expected a number"),
    ],
)
def test_mistakes(run, rules, place, words):
    message = run.error(rules)
    assert f"my.rules:{place}: error" in message
    assert words in message


def test_all_mistakes_are_reported_in_one_run(run):
    assert run.error("rule a: Rleu(x) => x\nrule b: Relu(x) => x\nrule c: Abs(x) => y").count("error:") == 2
    assert run.error("rule a: Relu(x => x\nrule b: Relu(x) => x\nrule c: Abs(x) x").count("error:") == 2


def chain_of_lets(step, count):
    lets = "".join(f"let a{i + 1} = {step.format(f'a{i}')}\n" for i in range(count))
    return f"rule r: Relu(x) let a0 = 1\n{lets}where a{count} == a{count} => x"


@pytest.mark.parametrize(
    "rules",
    [
        "rule r: " + "Neg(" * 100_000 + "x" + ")" * 100_000 + " => x",
        "rule r: Relu(x) => " + "[" * 100_000,
        "rule r: Relu(x) where " + "1 + " * 100_000 + "1 == 0 => x",
        "pattern p0 = Neg(_)\n" + "".join(f"pattern p{i + 1} = Add(p{i}, p{i})\n" for i in range(30)),
        "rule r: Relu(x) where len([0 for i in range(999999) if len([0 for j in range(999999)]) == 0]) == 1 => x",
        chain_of_lets("[{0}]", 5000),
        chain_of_lets("repeat({0}, 1)", 5000),
        "rule r: Relu(x) let a = range(999999) where len([a... for i in a]) == 0 => x",
        "rule r: Relu(x) where all([len(zeros(999999)) > i for i in range(999999)]) => x",
    ],
    ids=["calls", "lists", "sums", "expansion", "steps", "lets", "repeats", "spreads", "long lists"],
)
def test_limits(run, rules):
    message = run.error(rules)
    assert "the limit" in message or "at most" in message


def test_a_list_that_doubles_becomes_unknown(run):
    assert run.rewrite(chain_of_lets("[{0}, {0}]", 60), "return y = Relu(a)").outputs == ["Relu(a)"]


def test_deep_imports(run, tmp_path):
    for depth in range(3000):
        (tmp_path / f"{depth}.rules").write_text(f'import "{depth + 1}.rules"')
    assert "imports nest deeper than the limit of 100" in run.error('import "0.rules"')


@pytest.mark.parametrize(
    ("earlier", "hidden"),
    [("Add(x, y)", True), ("(Add | Sub)(x, _)", True), ("Add(x, x)", False), ("Add(x, y) where rank(x) == 0", False)],
)
def test_a_rule_that_an_earlier_one_hides(run, tmp_path, earlier, hidden):
    rules = run.rules(f"rule general: {earlier} => x\nrule special: Add(Neg(x), const) => x")
    done = regraft("rewrite", run.graph("return y = Relu(a)"), "-o", tmp_path / "o.onnx", "--rules", rules)
    assert ("my.rules:2:6: warning: 'special' is hidden by 'general'" in done.stderr) == hidden


def test_rule_files_that_cannot_be_read(run, tmp_path):
    command = ("rewrite", run.graph("return y = Relu(a)"), "-o", tmp_path / "o.onnx", "--rules")
    wide = tmp_path / "wide.rules"
    wide.write_text("rule r: Relu(x) => x", encoding="utf-16")
    assert "save it as UTF-8" in regraft_error(*command, wide)
    assert "my.rules: the file holds no rule" in regraft_error(*command, run.rules("# nothing yet"))
    assert "absent.rules: cannot read" in regraft_error(*command, tmp_path / "absent.rules")
    assert "did you mean 'no-ops'" in regraft_error(*command, "noops")
