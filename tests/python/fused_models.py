"""Fuses a model, and runs the result in ONNX Runtime."""

import onnxruntime as ort

from helpers import PROGRAM, regraft, regraft_json, save

LIBRARY = PROGRAM.with_name("libregraft_ort.so")


def fuse(folder, graph, *flags):
    """Returns the paths of the model in this text form and of its fused form, and the report."""
    original, fused = folder / "original.onnx", folder / "fused.onnx"
    regraft("convert", save(graph, folder / "original.graph"), "-o", original)
    return original, fused, regraft_json("fuse", original, "-o", fused, *flags)


def session(model, threads=1):
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.register_custom_ops_library(str(LIBRARY))
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_fused(model, inputs, threads=1):
    runtime = session(model, threads)
    return dict(zip((output.name for output in runtime.get_outputs()), runtime.run(None, inputs), strict=True))
