"""The examples of the tutorial and of the language reference run as they are written."""

import re
import shlex
import shutil

import numpy as np
import pytest

from helpers import ROOT, regraft
from rule_runs import RuleRuns


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(("page", "least_commands"), [("tutorial.md", 9), ("diff.md", 2)])
def test_the_commands_of_a_page(tmp_path, page, least_commands):
    shutil.copy(ROOT / "examples" / "demo.onnx", tmp_path)
    commands = 0
    for language, name, text in blocks(page):
        if language == "rules":
            (tmp_path / name).write_text(text)
            continue
        for step in text.split("$ regraft ")[1:]:
            command, *shown = step.splitlines()
            status = 1 if command.endswith("# exit status 1") else 0
            output = regraft(*shlex.split(command, comments=True), status=status, cwd=tmp_path).stdout
            assert [line for line in shown if line not in output] == [], output
            commands += 1
    assert commands >= least_commands


QUANTIZED = (
    "s = f32[] 0.03 z = u8[] 128 return y = QuantizeLinear(Abs(Tanh(DequantizeLinear(a, s, z))), f32[] 0.004, u8[] 0)"
)


@pytest.mark.parametrize(
    ("rule", "inputs", "graph", "values"),
    [
        ("merge_transposes", "a: f32[2, 3, 4]", "return y = Transpose(Transpose(a, perm = [1, 0, 2]))", {}),
        ("fold_scale", "a: f32[1, 1, 4]", "return y = Mul(Conv(a, f32[1, 1, 2] [1, 2], [3], pads = [1, 0]), 5)", {}),
        ("split_to_slices", "a: f32[2, 5]", "u, v = Split(a, [2, 3], axis = -1) return u, v", {}),
        ("lookup_table", "a: u8[256]", QUANTIZED, {"a": np.arange(256, dtype=np.uint8)}),
        (
            "merge_projections",
            "a: f32[2, 3]",
            "return y = MatMul(a, f32[3, 1] [1, 2, 3]), z = MatMul(a, f32[3, 2] 4)",
            {},
        ),
    ],
)
def test_the_rules_of_the_reference(tmp_path, rule, inputs, graph, values):
    rules = "\n".join(text for language, _, text in blocks("rules.md") if language == "rules")
    assert len(re.findall(r"^rule ", rules, re.MULTILINE)) == 5
    result = RuleRuns(tmp_path).rewrite(rules, graph, "--tag", rule, inputs=inputs)
    assert result.keeps_results(**values).report["applied"] == {rule: 1}
