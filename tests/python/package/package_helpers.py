"""Small models, and ONNX Runtime as the judge of what the package makes of them."""

import numpy as np
import onnx

import regraft
from helpers import assert_same, noise, run_ort

SIGNATURE = "a: f32[2, 4], b: f32[2, 4]"


def model_of(body, signature=SIGNATURE, opset=18):
    return regraft.Model.from_text(f"opset onnx {opset}\ngraph({signature}) {{\n{body}\n}}")


def operators(model):
    return [str(node.op) for node in model.nodes]


def proto_of(model):
    proto = onnx.ModelProto.FromString(model.to_bytes())
    onnx.checker.check_model(proto, full_check=True)
    return proto


def inputs_for(model):
    arrays = {value.name: 3 * noise(*value.shape, seed=i) for i, value in enumerate(model.inputs)}
    return {value.name: np.asarray(arrays[value.name]).astype(value.dtype) for value in model.inputs}


def run(model):
    return run_ort(proto_of(model), inputs_for(model))


def assert_equivalent(before, after):
    assert_same(run(before), run(after))
