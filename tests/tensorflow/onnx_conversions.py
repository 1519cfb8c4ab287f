"""Freeze a function of tensors, convert it to ONNX, and compare ONNX Runtime with TensorFlow."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import onnx

from helpers import assert_same, regraft_json, run_ort
from tensorflow_oracle import run_graphdef
from tflite_conversions import freeze


@dataclass
class Conversion:
    path: Path
    report: dict
    ops: Counter


def convert(folder, body, *inputs, flags=(), open_axes=(), same_as=None):
    """Asserts that the results agree. `same_as` stands in for a body that TensorFlow cannot run on a CPU."""
    source, result = folder / "model.pb", folder / "model.onnx"
    arrays, outputs = freeze(source, same_as or body, inputs, open_axes)
    want = run_graphdef(source, arrays, outputs)
    if same_as:
        freeze(source, body, inputs, open_axes)
    report = regraft_json("convert", source, "-o", result, "--outputs", ",".join(outputs), *flags)
    model = onnx.load(result)
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert_same(want, run_ort(result, {value.name: arrays[value.name] for value in model.graph.input}), 1e-5)
    return Conversion(result, report, Counter(node.op_type for node in model.graph.node))
