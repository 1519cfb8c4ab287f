"""Run a TFLite model or a frozen graph on TensorFlow 2.19. Nothing here uses regraft."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.lite.python.schema_py_generated import BuiltinOperator
from tensorflow.lite.tools import flatbuffer_utils

from oracle import Arrays

# The reference kernel of the last is there, but leaves a channel out of each window.
WITHOUT_REFERENCE = [
    getattr(BuiltinOperator, name)
    for name in ("CEIL", "CUMSUM", "ELU", "RFFT2D", "ROUND", "SEGMENT_SUM", "LOCAL_RESPONSE_NORMALIZATION")
]
# Their reference kernels handle int8, but are not registered for the version that says so.
MOVES_ANY_DTYPE = [
    getattr(BuiltinOperator, name) for name in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "REVERSE_V2", "TILE")
]


def interpreter(model: Path | bytes, reference: bool = True, **options: Any) -> Any:
    """With the reference kernels, unless the model has an operator that they lack."""
    content = flatbuffer_utils.read_model_from_bytearray(model if isinstance(model, bytes) else model.read_bytes())
    for code in content.operatorCodes:
        if code.builtinCode in MOVES_ANY_DTYPE:
            code.version = 1
        if code.customCode or code.builtinCode in WITHOUT_REFERENCE:
            reference = False
        if code.builtinCode == BuiltinOperator.CAST and code.version > 1:
            reference = False
    kernels = tf.lite.experimental.OpResolverType
    return tf.lite.Interpreter(
        model_content=flatbuffer_utils.convert_object_to_bytearray(content),
        experimental_op_resolver_type=kernels.BUILTIN_REF if reference else kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        **options,
    )


def run_tflite(model: Path | bytes, inputs: Arrays, reference: bool = True) -> Arrays:
    runner = interpreter(model, reference)
    for detail in runner.get_input_details():
        if tuple(detail["shape"]) != inputs[detail["name"]].shape:
            runner.resize_tensor_input(detail["index"], inputs[detail["name"]].shape, strict=True)
    runner.allocate_tensors()
    for detail in runner.get_input_details():
        runner.set_tensor(detail["index"], inputs[detail["name"]])
    runner.invoke()
    return {detail["name"]: runner.get_tensor(detail["index"]) for detail in runner.get_output_details()}


def tflite_ops(model: Path | bytes) -> list[str]:
    details = interpreter(model, reference=False)._get_ops_details()
    return [op["op_name"] for op in details if "delegate" not in op["op_name"].lower()]


def run_graphdef(model: Path | bytes, inputs: Arrays, outputs: Sequence[str]) -> Arrays:
    def tensor(name: str) -> str:
        return name if ":" in name else f"{name}:0"

    graph = tf.compat.v1.GraphDef.FromString(model if isinstance(model, bytes) else model.read_bytes())
    # Its own rewrites are no oracle: they drop the axis that a bias of higher rank adds to a product.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(graph, name="")
        feeds = {tensor(name): value for name, value in inputs.items()}
        results: Arrays = session.run({name: tensor(name) for name in outputs}, feeds)
        return results
