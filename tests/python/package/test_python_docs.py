"""The examples in docs/python.md, in order, as one program."""

import re

from package_helpers import assert_equivalent, model_of, operators

import regraft
from helpers import ROOT


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = model_of("return Relu(Div(a, [1, 2, 4, 8]))")
    before.save("in.onnx")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    names = {}
    for example in examples:
        exec(example, names)
    assert len(names["matches"]) == 1
    assert operators(regraft.load("out.onnx")) == ["Mul", "Relu"]
    assert_equivalent(before, regraft.load("out.onnx"))


def test_the_example_for_the_ethos_u_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "ethos-u.md").read_text(), re.DOTALL)
    exec(example, {})
