"""Run the program, run ONNX Runtime, and compare. A model is a path or an onnx.ModelProto."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

import oracle

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("REGRAFT", ROOT / "build" / "regraft")).resolve()


def regraft(*args, status=0, **options):
    """Runs the program, asserts its exit status, and returns the completed process with its output as text."""
    done = subprocess.run([PROGRAM, *map(str, args)], capture_output=True, encoding="utf-8", timeout=120, **options)
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stderr}{done.stdout}"
    return done


def regraft_json(*args, status=0):
    return json.loads(regraft(*args, "--json", status=status).stdout)


def regraft_error(*args):
    """The message with which the program refuses its input."""
    done = regraft(*args, status=2)
    assert done.stdout == ""
    assert "internal error" not in done.stderr
    return done.stderr


def parse_onnx(graph, opset=18, ir_version=9):
    """A model from a graph in ONNX's own text syntax, from its signature on."""
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}]> test {graph}')


def save(model, path):
    """Writes a ModelProto, or a text such as a .graph or .rules file, and returns the path."""
    path.write_bytes(model.encode() if isinstance(model, str) else model.SerializeToString())
    return path


def run_ort(model, inputs):
    return oracle.run(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, inputs)


def run_regraft(model, inputs, *flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = save(model, folder / "model.onnx") if isinstance(model, onnx.ModelProto) else model
        np.savez(folder / "in.npz", **inputs)
        regraft("run", path, "--inputs", folder / "in.npz", "-o", folder / "out.npz", *flags)
        return dict(np.load(folder / "out.npz"))


def inferred_values(model, *flags):
    """What `info --values` says of each value, by name: type, dtype, shape, constant and, if known, elements."""
    with tempfile.TemporaryDirectory() as name:
        path = save(model, Path(name, "model.onnx")) if isinstance(model, onnx.ModelProto) else model
        return {value["name"]: value for value in regraft_json("info", path, "--values", *flags)["values"]}


def assert_same(want, got, tolerance=1e-4):
    """Names, order, dtypes, shapes and integers agree; floats do within `tolerance` of the largest magnitude."""
    fault = oracle.difference(want, got, tolerance)
    assert fault is None, fault


def assert_same_results(original, result, input_sets=None):
    """Under ONNX Runtime, on the given inputs or else on those stored beside the original."""
    for inputs in input_sets or oracle.input_sets(original):
        assert_same(run_ort(original, inputs), run_ort(result, inputs))


def noise(*shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)
