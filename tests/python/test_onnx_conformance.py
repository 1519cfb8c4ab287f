"""The operator tests that the onnx package generates: each passes or is refused, and none is wrong."""

import io
import pickle
import re
import subprocess
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest

import oracle
from helpers import PROGRAM

# The cases that are refused although their operator is evaluated.
REFUSED = [
    "training_dropout",
    "averagepool_1d_dilations_same",  # ONNX Runtime pads them in another way.
    "scan_sum",  # Opset 8.
    "scatter.*_mean",
]

# These may miss the stored results, and are then held to ONNX Runtime's, relative to their largest magnitude.
DISPUTED = [
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",  # Stored with another divisor.
    "dft_inverse",  # Stored with rounding noise in place of zeros.
    "(logsoftmax_small_log_probability|sce_small_loss)_(float64|.*_expanded)",  # log(1 + x) rounds to 0.
    "attention_4d_causal_fp16_expanded",  # Each step rounds to f16.
]


def is_among(case, patterns):
    return any(re.match(f"test_{pattern}", case["name"]) for pattern in patterns)


def as_plain_array(value):
    """None for what a .npz file cannot hold."""
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.isbuiltin == 2:
        return None
    return np.asarray(value, str if value.dtype.kind in "OS" else None)


def collect():
    from onnx.backend.test.case.node import collect_testcases

    cases = []
    with warnings.catch_warnings(action="ignore"):
        generated = collect_testcases()
    for case in generated:
        graph = case.model.graph
        inputs, outputs = ([as_plain_array(value) for value in values] for values in case.data_sets[0])
        if any(array is None for array in inputs + outputs):
            continue
        if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
            continue
        archive = io.BytesIO()
        np.savez(archive, **{value.name: array for value, array in zip(graph.input, inputs, strict=True)})
        cases.append(
            {
                "name": case.name,
                "op": graph.node[0].op_type if len(graph.node) == 1 else None,
                "model": case.model.SerializeToString(),
                "inputs": archive.getvalue(),
                "outputs": {value.name: array for value, array in zip(graph.output, outputs, strict=True)},
                "tolerance": {"rtol": case.rtol, "atol": case.atol},
            }
        )
    return cases


def difference(case, results):
    for name, want in case["outputs"].items():
        got = results[name]
        if got.shape != want.shape or (got.dtype != want.dtype and want.dtype.kind != "U"):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        inexact = want.dtype.kind in "fc"
        if not (np.allclose(got, want, equal_nan=True, **case["tolerance"]) if inexact else np.array_equal(got, want)):
            return f"{name} has other elements"
    return None


@pytest.fixture(scope="module")
def outcomes(pytestconfig, tmp_path_factory):
    """Lists of (case, message) under "passed", "refused" and "wrong"."""
    # Generating the cases takes longer than running them.
    cache = pytestconfig.cache.mkdir("onnx_cases") / f"{onnx.__version__}.pickle"
    if not cache.exists():
        cache.write_bytes(pickle.dumps(collect()))
    folder = tmp_path_factory.mktemp("case")
    model, inputs, outputs = (folder / name for name in ("m.onnx", "in.npz", "out.npz"))
    found = defaultdict(list)
    for case in pickle.loads(cache.read_bytes()):
        model.write_bytes(case["model"])
        inputs.write_bytes(case["inputs"])
        command = [PROGRAM, "run", model, "--inputs", inputs, "-o", outputs]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        if done.returncode == 0:
            with np.load(outputs) as results:
                fault = difference(case, results)
                if fault and is_among(case, DISPUTED):
                    fault = oracle.difference(oracle.run(case["model"], dict(np.load(inputs))), dict(results))
            found["wrong" if fault else "passed"].append((case, fault))
        else:
            refused = done.returncode == 2 and "internal error" not in done.stderr
            found["refused" if refused else "wrong"].append((case, done.stderr or f"exit status {done.returncode}"))
    return found


def listing(entries):
    return "\n".join(f"{case['name']}: {message.strip()}" for case, message in entries)


def test_no_result_is_wrong(outcomes):
    assert not outcomes["wrong"], listing(outcomes["wrong"])


def test_an_evaluated_operator_passes_all_its_cases(outcomes):
    evaluated = {case["op"] for case, _ in outcomes["passed"]} - {None}
    assert len(evaluated) >= 120
    unexpected = [
        (case, message)
        for case, message in outcomes["refused"]
        if case["op"] in evaluated and not is_among(case, REFUSED)
    ]
    assert not unexpected, listing(unexpected)
