"""`regraft rules test` refutes wrong rules, passes right ones, and every shipped rule is right."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import ROOT, regraft, regraft_error, regraft_json, run_ort, save

RULES = ROOT / "tests" / "rules"

# These have custom or random operators, or ones that are not evaluated. Their own tests run them in a runtime.
OPAQUE = {
    "convert_non_max_suppression",
    "convert_random",
    "spell_runtime_gelu",
    "spell_runtime_quick_gelu",
}


def names_in(path):
    return re.findall(r"^rule (\w+)", path.read_text(), re.MULTILINE)


@pytest.fixture
def rules(tmp_path):
    return lambda text: save(text, tmp_path / "my.rules")


@pytest.fixture(scope="module")
def wrong():
    return regraft_json("rules", "test", RULES / "wrong.rules", "--cases=400", status=1)


def test_every_shipped_rule_passes():
    shipped = regraft_json("rules", "list")["rules"]
    names = sorted({rule["name"] for rule in shipped})
    composites = sorted(
        set(re.findall(r"^composite ([\w.]+)", regraft("rules", "list", "--source").stdout, re.MULTILINE))
    )
    # Small enough that each call keeps its time limit under the sanitizers.
    shares = [[f"--only={name}" for name in names[i::32]] for i in range(32)]
    # The lowerings of composites work through tables of 65,536 entries.
    shares += [[f"--only={name}", "--cases=100"] for name in composites]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = list(pool.map(lambda share: regraft_json("rules", "test", *share), shares))
    tested = [rule for report in reports for rule in report["rules"]]
    assert {rule["name"] for rule in tested} == {*names, *composites}
    abstract = {rule["name"] for rule in shipped if "abstract" in rule["tags"]}
    skipped = {rule["name"] for rule in tested if rule["outcome"] == "skipped"}
    assert skipped - abstract - set(composites) == OPAQUE


def test_plausible_wrong_rules_are_refuted(wrong):
    assert wrong["refuted"] == names_in(RULES / "wrong.rules")
    assert len(wrong["refuted"]) >= 25


def test_right_rules_pass_without_examples():
    assert regraft_json("rules", "test", RULES / "right.rules", "--cases=400")["passed"] == names_in(
        RULES / "right.rules"
    )


def test_counterexamples_are_small_and_differ_in_onnx_runtime(wrong, tmp_path):
    confirmed = 0
    for rule in wrong["rules"]:
        text = rule["counterexample"]
        assert len(text) < 600, text
        # The runtime lacks kernels for many other dtypes.
        if (
            "does not run" in rule["reason"]
            or not text.startswith("dialect onnx")
            or re.search(r"\b(u\d+|i8|i16|b?f16|f64)\[", text)
        ):
            continue
        before, after = tmp_path / "before.onnx", tmp_path / "after.onnx"
        regraft("convert", save(text, tmp_path / "before.graph"), "-o", before)
        regraft("rewrite", before, "-o", after, "--rules", RULES / "wrong.rules", "--tag", rule["name"], "--once")
        was, now = ([(y.shape, y.tobytes()) for y in map(np.asarray, run_ort(m, {}).values())] for m in (before, after))
        assert was != now, rule["name"]
        confirmed += 1
    assert confirmed >= 35


def test_the_report_shows_the_graph_with_its_inputs_and_is_deterministic(rules):
    path = rules("rule wrong: Floor(Add(x, 0.5)) => Round(x)")
    text = regraft("rules", "test", path, status=1).stdout
    assert re.search(r"^refuted +wrong \(.*my.rules:1\)", text)
    assert re.search(r"graph\(x: f32\[\] = f32\[\] -?\d\.5\)", text)
    assert "help:" not in text
    assert regraft("rules", "test", path, status=1).stdout == text


@pytest.mark.parametrize(
    ("tag", "rule"),
    [
        ("ignores_zero_sign", "Add(x, 0) => x"),
        ("assumes_finite", "Not(Less(a, b)) => GreaterOrEqual(a, b)"),
        ("reorders_rounding", "Mul(Mul(a, b), c) => Mul(a, Mul(b, c))"),
    ],
)
def test_each_tag_excuses_its_own_assumption_alone(rules, tag, rule):
    others = {"ignores_zero_sign": "assumes_finite", "assumes_finite": "reorders_rounding"}.get(tag, "assumes_finite")
    path = rules(f"rule bare: {rule}\nrule tagged [{tag}]: {rule}\nrule other [{others}]: {rule}")
    report = regraft_json("rules", "test", path, status=1)
    assert (report["passed"], report["refuted"]) == (["tagged"], ["bare", "other"])
    assert report["rules"][0]["missing_tags"] == [tag]


def test_a_rule_that_never_fires_is_untested(rules):
    path = rules("rule never: Neg(x) where rank(x) == 9 => x")
    assert regraft_json("rules", "test", path, status=1)["untested"] == ["never"]
    assert "'rank(x) == 9' is false" in regraft("rules", "test", path, status=1).stdout


def test_what_cannot_be_evaluated_is_untested_unless_it_says_so(rules):
    path = rules(
        """rule custom: Relu(x) => my.Relu(x)
        rule accepted [opaque]: Relu(x) => my.Relu(x)
        rule not_hidden [opaque]: Relu(x) => x
        rule access [abstract]: Relu(x) => x"""
    )
    report = regraft_json("rules", "test", path, status=1)
    assert [rule["outcome"] for rule in report["rules"]] == ["untested", "skipped", "refuted", "skipped"]


def test_a_rule_that_stops_with_an_error_is_refuted(rules):
    path = rules("rule stops: Abs(x) where rank(x)[0] == 1 => x")
    assert "expected a list" in regraft_json("rules", "test", path, status=1)["rules"][0]["reason"]


WIDE = "rule wide: Relu(Mul(x, c @ const)) where size(x) == 1003 {} => Mul(Relu(x), c)\n"
EXAMPLE = "example graph(x: f32[17, 59]) { return Relu(Mul(x, 2)) }"


def test_an_example_is_mutated(rules):
    assert regraft_json("rules", "test", rules(WIDE.format("")), status=1)["untested"] == ["wide"]
    assert regraft_json("rules", "test", rules(WIDE.format("") + EXAMPLE), status=1)["refuted"] == ["wide"]
    right = WIDE.format("and 0 < c and c < inf and is_float(x)") + EXAMPLE
    assert regraft_json("rules", "test", rules(right), "--cases", 20)["rules"][0]["cases"] == 20


def test_examples_have_dialects_opsets_and_bodies(rules):
    path = rules(
        """rule twice: tfl.RELU(r @ tfl.RELU(x)) where scales(x) == none => r
          example dialect tfl graph(x: f32[n]) { return RELU(RELU(x)) }
        rule in_a_body: Neg(Neg(x)) => x
          example opset onnx 13 graph(x: f32[2], c: bool[]) {
            return If(c, then_branch = graph() { return Abs(Neg(Neg(x))) }, else_branch = graph() { return Exp(x) })
          }
          example graph(x: i8[2]) { return Neg(Neg(x)) }"""
    )
    assert regraft_json("rules", "test", path)["passed"] == ["twice", "in_a_body"]


def test_bad_examples_are_reported_where_they_stand(rules):
    rule = "rule r: Neg(Neg(x)) => x\n"
    misspelled = rules(rule + "example graph(x: f32[2]) {\n return Nge(x) }")
    assert "my.rules:3:9" in regraft_error("rules", "test", misspelled)
    regraft("search", misspelled, ROOT / "examples" / "demo.onnx", status=1)
    assert "my.rules:2:1" in regraft_error("rules", "test", rules(rule + "example graph(x: f32[2]) {\nrule s: x => x"))
    assert "known rank" in regraft_error("rules", "test", rules(rule + "example graph(x: f32) { return Neg(Neg(x)) }"))
    idle = regraft_json("rules", "test", rules(rule + "example graph(x: f32[2]) { return Neg(x) }"), status=1)
    assert "does not fire on its example" in idle["rules"][0]["reason"]


def test_example_is_still_a_name(rules):
    path = rules(
        """def example(example): => example
        rule example [example]: Neg(Neg(x)) => example(x)
        rule graph: Not(Not(x)) => example(x) example graph(example: bool[2]) { return Not(Not(example)) }"""
    )
    assert regraft_json("rules", "test", path)["passed"] == ["example", "graph"]
    assert regraft_json("rules", "test", rules("rule r: Neg(Neg(example)) => example"))["passed"] == ["r"]


def test_a_file_without_a_dialect_and_imports(rules):
    assert regraft_json("rules", "test", rules("rule r: NEG(NEG(x: f32)) => x"))["passed"] == ["r"]
    assert regraft_json("rules", "test", rules('import "casts" rule r: Neg(Neg(x)) => x'))["passed"] == ["r"]


def test_bad_usage():
    assert "did you mean 'transposes'" in regraft_error("rules", "test", "transpose")
    assert "no rule has the name" in regraft_error("rules", "test", "transposes", "--only", "nothing")
    assert "--cases" in regraft_error("rules", "test", "transposes", "--cases", "0")
