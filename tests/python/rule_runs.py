"""Search and rewrite small graphs, given as text, and show the results as nested expressions."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from helpers import assert_same, noise, regraft, regraft_error, regraft_json, run_ort, save

VECTORS = "a: f32[4], b: f32[4], d: f32[4]"


@dataclass
class Rewritten:
    before: onnx.ModelProto
    model: onnx.ModelProto
    report: dict

    @property
    def outputs(self):
        return expressions(self.model)

    @property
    def reason(self):
        (declined,) = self.report["declined"]
        return declined["reason"]

    def keeps_results(self, **inputs):
        for index, value in enumerate(self.before.graph.input):
            shape = [dim.dim_value or 3 for dim in value.type.tensor_type.shape.dim]
            inputs.setdefault(value.name, noise(*shape, seed=index))
        onnx.checker.check_model(self.model, full_check=True)
        assert_same(run_ort(self.before, inputs), run_ort(self.model, inputs))
        return self


def expressions(model):
    """Each output as a nested call, with small constants by value."""
    makers = {name: node for node in model.graph.node for name in node.output}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def show(name):
        if name in constants:
            return str(np.round(constants[name], 4).tolist()) if constants[name].size <= 4 else "const"
        if name not in makers:
            return name or "none"
        node = makers[name]
        place = f".{list(node.output).index(name)}" if len(node.output) > 1 else ""
        return f"{node.op_type}({', '.join(map(show, node.input))}){place}"

    return [show(value.name) for value in model.graph.output]


class RuleRuns:
    """`body` is the statements of a graph; one that has a `graph(...)` of its own is taken whole."""

    def __init__(self, folder):
        self.folder = folder

    def graph(self, body, inputs=VECTORS, opset=18):
        whole = body.lstrip().startswith(("graph", "opset"))
        return save(body if whole else f"opset onnx {opset}\ngraph({inputs}) {{\n{body}\n}}", self.folder / "in.graph")

    def rules(self, text):
        return save(text, self.folder / "my.rules")

    def search(self, pattern, body, *flags, found=True, **graph):
        return regraft_json("search", pattern, self.graph(body, **graph), *flags, status=0 if found else 1)["matches"]

    def bindings(self, pattern, body, **graph):
        (match,) = self.search(pattern, body, **graph)
        return match["bindings"]

    def misses(self, pattern, body, **graph):
        return self.search(pattern, body, found=False, **graph) == []

    def rewrite(self, rules, body, *flags, command="rewrite", **graph):
        before, after = self.folder / "in.onnx", self.folder / "out.onnx"
        regraft("convert", self.graph(body, **graph), "-o", before)
        report = regraft_json(command, before, "-o", after, "--rules", self.rules(rules), *flags)
        return Rewritten(onnx.load(before), onnx.load(after), report)

    def error(self, rules, body="return y = Relu(a)", *flags, **graph):
        out = self.folder / "never.onnx"
        message = regraft_error("rewrite", self.graph(body, **graph), "-o", out, "--rules", self.rules(rules), *flags)
        assert not out.exists()
        return message
