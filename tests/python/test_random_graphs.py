"""`optimize` on random graphs, against ONNX Runtime. For a longer run, set SEEDS to a range such as 1000:21000."""

import os
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, NotImplemented, RuntimeException

import oracle
from helpers import ROOT, assert_same, regraft_json, save
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:200").split(":")))
# Rules with several roots run after all others, so a second run may find more behind them.
RUN_LAST = {"fold_scale_of_gathered_third", "fold_scale_of_split_third"}
REFUSALS = (Fail, InvalidArgument, NotImplemented, RuntimeException)


def runner(path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def known_results(path, input_sets):
    """The inputs that the runtime accepts, each with its results. It lacks some dtypes, and some empty cases."""
    try:
        run = runner(path)
    except NotImplemented:
        return
    for inputs in input_sets:
        try:
            yield inputs, run(inputs)
        except REFUSALS:
            continue


def rounded_at_each_node(model, inputs):
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


def with_specials(array):
    array = array.copy()
    if array.dtype in (np.float32, np.float64) and array.size >= 3:
        array.flat[:3] = [np.nan, np.inf, -np.inf]
    return array


def is_ill_conditioned(source, inputs, tolerance):
    """Whether the original's own results move by more than the tolerance when its inputs move by a few last bits."""
    run, random = runner(source), np.random.default_rng(0)

    def nudged(x):
        return (x * (1 + random.integers(-2, 3, x.shape) * np.finfo(x.dtype).eps)).astype(x.dtype)

    want = run(inputs)
    trials = ({name: nudged(x) for name, x in inputs.items()} for _ in range(16))
    return any(oracle.difference(want, run(trial), tolerance) for trial in trials)


@dataclass
class Tally:
    fired: Counter = field(default_factory=Counter)
    # By seed, the rules that a second run still applied.
    unsettled: dict = field(default_factory=dict)


def check(seed, folder, tally, keeps_rounding):
    """Whether the runtime could run the graph. With `keeps_rounding` the results must be exact, NaN included."""
    model, input_sets = random_graph(seed)
    onnx.checker.check_model(model, full_check=True)
    source, result = save(model, folder / "in.onnx"), folder / "out.onnx"
    if keeps_rounding and input_sets:
        input_sets.append({name: with_specials(array) for name, array in input_sets[0].items()})
    cases = list(known_results(source, input_sets))
    if not cases:
        return False
    flags = ["--skip", "reorders_rounding"] * keeps_rounding
    applied = set(regraft_json("optimize", source, "-o", result, *flags)["applied"])
    tally.fired.update(applied)
    optimized = onnx.load(result)
    onnx.checker.check_model(optimized, full_check=True)
    assert (optimized.graph.input, optimized.graph.output) == (model.graph.input, model.graph.output)
    run = runner(result)
    is_half = model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    tolerance = 1e-2 if is_half else 1e-4
    for inputs, want in cases:
        got = run(inputs)
        # The runtime computes f16 in f32, and rounds only where it happens to leave f32: even x - x may not be 0.
        if is_half and oracle.difference(want, got, tolerance):
            want, got = (rounded_at_each_node(each, inputs) for each in (model, optimized))
        # Where large values cancel, any other order of rounding shows, so the graph is held to the exact test instead.
        if not flags and oracle.difference(want, got, tolerance) and is_ill_conditioned(source, inputs, tolerance):
            return check(seed, folder, tally, keeps_rounding=True)
        assert_same(want, got, tolerance)
        if flags and not is_half:
            np.testing.assert_equal(got, want)
    if applied & RUN_LAST:
        return True
    applied = regraft_json("optimize", result, "-o", folder / "again.onnx", *flags)["applied"]
    # Before opset 9 no Constant holds integers, so such an output is written as an Identity, which folds again.
    if set(applied) - ({"fold_constants"} if model.opset_import[0].version < 9 else set()):
        tally.unsettled[seed] = applied
    return True


def test_results_survive_and_a_second_run_finds_nothing(tmp_path):
    faults, ran, tally = [], 0, Tally()
    for seed in SEEDS:
        try:
            ran += check(seed, tmp_path, tally, keeps_rounding=seed % 2 == 1)
        except Exception as error:
            faults.append(f"seed {seed}: {error!r:.300}")
    assert not faults, "\n".join(faults)
    assert ran >= 0.8 * len(SEEDS)
    # Inference on the saved result may relate two unknown sizes that the first run kept apart.
    assert len(tally.unsettled) <= len(SEEDS) // 5000, tally.unsettled
    # A rule for which the generator has no motif is not tested here at all.
    packs = {path.stem for path in (ROOT / "rules" / "onnx").glob("*.rules")}
    listed = regraft_json("rules", "list")["rules"]
    rules = {rule["name"] for rule in listed if rule["default"] and rule["pack"] in packs}
    assert len(rules & set(tally.fired)) >= (1 if len(SEEDS) >= 10000 else 0.6) * len(rules), rules - set(tally.fired)


def behind_random_inputs(model):
    """The same graph on random data, so that --check must take its rewrites one by one."""
    for value in model.graph.input:
        node = onnx.helper.make_node("RandomNormalLike", [f"like_{value.name}"], [value.name])
        model.graph.node.insert(0, node)
        value.name = node.input[0]
    return model


def test_the_check_raises_no_alarm(tmp_path):
    rewrites = checked = 0
    for seed in SEEDS[::4]:
        model, input_sets = random_graph(seed)
        if input_sets and input_sets[0]["v1"].dtype == np.float32:
            source = save(behind_random_inputs(model), tmp_path / f"{seed}.onnx")
            check = regraft_json("optimize", source, "-o", tmp_path / "out.onnx", "--check")["check"]
            rewrites += check["rewrites"]
            checked += check["rewrites_checked_alone"]
    assert checked >= 0.95 * rewrites > 0


@pytest.mark.parametrize(("dtype", "flags"), [("f32", []), ("f16", ["--opset", 11])])
def test_a_slice_of_a_named_axis_at_opset_10(tmp_path, dtype, flags):
    """ONNX infers that it keeps the size, and the runtime then shares buffers unless the file says better."""
    text = f"""opset onnx 10
      graph(x: {dtype}[m, 2]) {{
        v = Tanh(Reshape(x, Shape(x)))
        return Neg(Tanh(Abs(Add(v, ReduceSum(Neg(Tanh(Abs(Slice(v, [2], [3], [0])))))))))
      }}"""
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    regraft_json("convert", save(text, tmp_path / "in.graph"), "-o", source)
    regraft_json("optimize", source, "-o", result, *flags)
    inputs = {"x": np.ones((5, 2), dtype.replace("f", "float"))}
    assert_same(runner(source)(inputs), runner(result)(inputs), 1e-2)


def test_a_reshape_whose_sizes_are_0_together(tmp_path):
    """At m = 0 the target is all zeros, which copy the operand's sizes."""
    text = """graph(x: f32[2, 1, m, m]) {
      rolled = Concat(Slice(x, [1], [9223372036854775807], [2]), Slice(x, [0], [1], [2]), axis = 2)
      return y = Reshape(rolled, Concat([0], Shape(rolled, start = 2), axis = 0))
    }"""
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    regraft_json("convert", save(text, tmp_path / "in.graph"), "-o", source)
    regraft_json("optimize", source, "-o", result)
    for m in (0, 3):
        inputs = {"x": np.ones((2, 1, m, m), np.float32)}
        assert_same(oracle.run(source, inputs), oracle.run(result, inputs))
