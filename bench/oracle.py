"""Run a model on ONNX Runtime, and compare results. Nothing here uses regraft."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

Arrays = dict[str, np.ndarray]


def models(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.onnx"))
    if not found:
        raise SystemExit(f"no models in {folder}")
    return found


def input_sets(model: Path) -> list[Arrays]:
    """The contents of NAME.inputs0.npz and so on, which lie beside NAME.onnx."""
    stored = sorted(model.parent.glob(f"{model.stem}.inputs*.npz"))
    if not stored:
        raise FileNotFoundError(f"no inputs beside {model}")
    return [dict(np.load(path)) for path in stored]


def run(model: Path | bytes, inputs: Arrays) -> Arrays:
    """The model's outputs, in its own order, with the runtime's own rewrites off."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    runtime = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in runtime.get_outputs()), runtime.run(None, inputs), strict=True))


def difference(want: Arrays, got: Arrays, tolerance: float = 1e-4) -> str | None:
    """None where they agree: integers exactly, floats within `tolerance` of the largest magnitude."""
    if list(want) != list(got):
        return f"outputs {list(want)} became {list(got)}"
    for name in want:
        a, b = np.asarray(want[name]), np.asarray(got[name])
        if a.dtype.kind in "OU" and b.dtype.kind in "OU":
            a, b = a.astype(object), b.astype(object)
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"{name}: {a.dtype}{list(a.shape)} became {b.dtype}{list(b.shape)}"
        if a.dtype.kind == "f":
            scale = float(np.abs(a[np.isfinite(a)]).max(initial=0))
            slack = max(tolerance, 4 * float(np.finfo(a.dtype).eps)) * scale
            wrong = ~np.isclose(a, b, rtol=0, atol=slack, equal_nan=True)
        else:
            wrong = a != b
        if wrong.any():
            return f"{name}: {wrong.sum()} of {wrong.size} differ, first {a[wrong].flat[0]} became {b[wrong].flat[0]}"
    return None


def onnx_ops(model: Path) -> list[str]:
    """Every operator, in subgraphs and local functions too. A Constant is data, and not counted."""

    def walk(nodes: Iterable[onnx.NodeProto]) -> list[str]:
        ops = [f"{n.domain}.{n.op_type}".lstrip(".") for n in nodes if n.op_type != "Constant"]
        return ops + [op for n in nodes for a in n.attribute if a.HasField("g") for op in walk(a.g.node)]

    proto = onnx.load(model, load_external_data=False)
    return walk(proto.graph.node) + [op for function in proto.functions for op in walk(function.node)]
