"""The packs `layout` and `explicit-broadcast` on ONNX models, against ONNX Runtime."""

from collections import Counter

import numpy as np
import onnx
import pytest

from helpers import assert_same_results, noise, regraft, regraft_json, save

LAST, FIRST = "perm = [0, 2, 3, 1]", "perm = [0, 3, 1, 2]"
# Each keeps the shape [2, 2, 2, 2], or else broadcasts to it again, so that any can follow any.
STEPS = [
    *[f"Transpose({{0}}, {LAST})", f"Transpose({{0}}, {FIRST})"] * 3,
    f"Transpose(Conv(Transpose({{0}}, {FIRST}), f32[2, 2, 1, 1] [0.5, -0.25, 0.125, 0.75]), {LAST})",
    "Relu({0})",
    "Sigmoid({0})",
    "Clip({0}, none, 1)",
    "Softmax({0}, axis = {axis})",
    "Add({0}, {1})",
    "Sub({0}, {1})",
    "Mul({0}, [0.5, -1])",
    "Sub(f32[2, 1] [1, 2], {0})",
    "PRelu({0}, [0.5, 0.25])",
    "Where(Less({0}, 0.3), {1}, {0})",
    "Add({0}, ReduceMean({1}, [{axis}]))",
    "Add({0}, ReduceMax({1}, [1, 2], keepdims = 0))",
    "Slice(Concat({0}, {1}, axis = {axis}), [1], [3], [{axis}])",
    "Slice(Pad({0}, [0, 1, 0, 1, 0, 0, 1, 0]), [0, 1, 0], [2, 3, 2], [1, 2, -1])",
]


def onnx_file(text, folder):
    regraft("convert", save(text, folder / "in.graph"), "-o", folder / "in.onnx")
    return folder / "in.onnx"


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


@pytest.mark.parametrize("seed", range(60))
def test_layout_keeps_results_and_adds_no_node(seed, tmp_path):
    rng, names, lines = np.random.default_rng(seed), ["a", "b"], []
    for i in range(rng.integers(4, 20)):
        operands = names[-rng.integers(1, 3)], rng.choice(names)
        lines.append(f"v{i} = " + rng.choice(STEPS).format(*operands, axis=rng.integers(-3, 4)))
        names.append(f"v{i}")
    outputs = ", ".join(sorted({names[-1], names[-2], rng.choice(names[2:])}))
    source = onnx_file(
        f"graph(a: f32[2, 2, 2, 2], b: f32[2, 2, 2, 2]) {{ {' '.join(lines)} return {outputs} }}", tmp_path
    )
    without = regraft_json("optimize", source, "-o", tmp_path / "without.onnx", "--skip", "layout")
    assert regraft_json("optimize", source, "-o", tmp_path / "out.onnx")["nodes_after"] <= without["nodes_after"]
    assert_same_results(source, tmp_path / "out.onnx", [{"a": noise(2, 2, 2, 2), "b": noise(2, 2, 2, 2, seed=1)}])


def broadcast(text, folder):
    source = onnx_file(text, folder)
    regraft("rewrite", source, "-o", folder / "out.onnx", "--rules", "explicit-broadcast")
    return source, folder / "out.onnx"


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Less"])
@pytest.mark.parametrize(
    ("a", "b", "reshapes", "expands"),
    [
        ([2, 3], [2, 3], 0, 0),
        ([2, 3], [2, 1], 0, 1),
        ([3], [2, 3], 1, 1),
        ([1, 3], [3], 1, 0),
        ([2, 1], [3], 1, 2),
        ([], [2, 3], 1, 1),
    ],
)
def test_each_operand_gets_what_it_needs(op, a, b, reshapes, expands, tmp_path):
    source, result = broadcast(f"graph(a: f32{a}, b: f32{b}) {{ return {op}(a, b) }}", tmp_path)
    assert operators(result) == Counter({op: 1, "Reshape": reshapes, "Expand": expands})
    assert_same_results(source, result, [{"a": noise(*a), "b": noise(*b, seed=1)}])


@pytest.mark.parametrize("shape", ["[n, 3]", "[?, 3]", ""])
def test_an_unknown_shape_declines(shape, tmp_path):
    assert operators(broadcast(f"graph(a: f32{shape}, b: f32[3]) {{ return Add(a, b) }}", tmp_path)[1]) == {"Add": 1}


def test_a_constant_is_expanded_by_a_node(tmp_path):
    result = broadcast("graph(a: f32[1000, 1000, 3]) { return Mod(Add(a, [1, 2, 3]), 2, fmod = 1) }", tmp_path)[1]
    assert operators(result) == {"Add": 1, "Mod": 1, "Expand": 2}
    assert result.stat().st_size < 1000
