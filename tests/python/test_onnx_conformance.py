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
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import oracle
from helpers import PROGRAM, regraft, save

RUNTIME_REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)

# The cases that are refused although their operator is evaluated.
REFUSED = [
    "training_dropout",
    "averagepool_1d_dilations_same",  # ONNX Runtime pads them in another way.
    "scan_sum",  # Opset 8.
    "scatter.*_mean",
]

# No evaluation of these graphs in their own dtype gives the stored results. They do not count as passed, and must
# lie within one rounding step of the stored results' largest magnitude.
BEYOND_ROUNDING = [
    "dft_inverse",  # Stored with NumPy's rounding noise in place of zeros.
    "logsoftmax_small_log_probability.*_expanded",  # Stored from log1p, where the graph has Log of a sum.
    "attention_4d_causal_fp16_expanded",  # Stored from the operator, where the graph rounds to f16 at each step.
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


def is_numeric(case):
    values = [*np.load(io.BytesIO(case["inputs"])).values(), *case["outputs"].values()]
    return all(value.dtype.kind != "U" for value in values)


def within_a_step(case):
    [want] = case["outputs"].values()
    return case | {"tolerance": {"rtol": 0, "atol": np.finfo(want.dtype).eps * np.abs(want).max()}}


@pytest.fixture(scope="module")
def cases(pytestconfig):
    # Generating the cases takes longer than running them.
    cache = pytestconfig.cache.mkdir("onnx_cases") / f"{onnx.__version__}.pickle"
    if not cache.exists():
        cache.write_bytes(pickle.dumps(collect()))
    return pickle.loads(cache.read_bytes())


@pytest.fixture(scope="module")
def outcomes(cases, tmp_path_factory):
    """Lists of (case, message) under "passed", "rounded", "refused" and "wrong"."""
    folder = tmp_path_factory.mktemp("case")
    model, inputs, outputs = (folder / name for name in ("m.onnx", "in.npz", "out.npz"))
    found = defaultdict(list)
    for case in cases:
        model.write_bytes(case["model"])
        inputs.write_bytes(case["inputs"])
        command = [PROGRAM, "run", model, "--inputs", inputs, "-o", outputs]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        if done.returncode == 0:
            with np.load(outputs) as results:
                fault = difference(case, results)
                is_rounded = is_among(case, BEYOND_ROUNDING) and not difference(within_a_step(case), results)
            found["passed" if not fault else "rounded" if is_rounded else "wrong"].append((case, fault))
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


def test_most_numeric_cases_pass(cases, outcomes):
    counts = {kind: sum(is_numeric(case) for case, _ in entries) for kind, entries in outcomes.items()}
    print(counts)
    assert sum(counts.values()) > 1500
    assert counts["passed"] >= 0.8 * sum(counts.values())


def test_a_refusal_names_the_operator(outcomes):
    def names_one(case, message):
        return any(
            re.search(rf"\b{node.op_type}\b", message) for node in onnx.load_from_string(case["model"]).graph.node
        )

    nameless = [entry for entry in outcomes["refused"] if not names_one(*entry)]
    assert not nameless, listing(nameless)


def test_what_the_runtime_disputes_is_not_folded(cases, tmp_path):
    """A graph of several nodes may fold as far as the runtime's results stay."""
    disputed = 0
    for case in cases:
        inputs = dict(np.load(io.BytesIO(case["inputs"])))
        try:
            theirs = oracle.run(case["model"], inputs)
        except RUNTIME_REFUSALS:
            continue
        if not is_numeric(case) or not difference(case, theirs):
            continue
        disputed += 1
        model = onnx.load_from_string(case["model"])
        model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in inputs.items())
        del model.graph.input[:]
        result = tmp_path / "result.onnx"
        regraft("optimize", save(model, tmp_path / "model.onnx"), "-o", result)
        if case["op"]:
            assert case["op"] in oracle.onnx_ops(result), case["name"]
        else:
            assert oracle.difference(theirs, oracle.run(result, {})) is None, case["name"]
    assert disputed > 0
