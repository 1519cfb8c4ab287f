"""Large weights are folded, compared and written in blocks."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import oracle
from helpers import PROGRAM, assert_same, noise, parse_onnx, regraft, run_ort, save


def optimized(tmp_path, signature, body, **weights):
    model = parse_onnx(f"{signature} {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    source, out = save(model, tmp_path / "in.onnx"), tmp_path / "out.onnx"
    regraft("optimize", source, "-o", out)
    return source, out


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ((2053, 2203), "t = Transpose(w)"),
        ((70001, 67), "t = Transpose(w)"),
        ((5, 1, 907, 1009), "t = Transpose<perm = [1, 2, 0, 3]>(w)"),
        ((2053, 2203), "u = Mul(w, row) t = Sub(column, u)"),
        ((2053, 2203), "r = Neg(row) u = Div(w, r) v = Add(u, column) t = Transpose(v)"),
        ((2053, 2203), "u = Neg(w) s = Constant<value_ints = [2203, 2053]>() v = Reshape(u, s) t = Transpose(v)"),
    ],
)
def test_folded_blocks_have_the_bits_of_the_whole(tmp_path, shape, body):
    weights = {"w": noise(*shape), "row": noise(shape[-1]), "column": noise(shape[-2], 1)}
    result = "float[a, b]" if len(shape) == 2 else "float[a, b, c, d]"
    source, out = optimized(tmp_path, f"(float[1] x) => ({result} y)", f"{body} y = Mul(x, t)", **weights)
    assert oracle.onnx_ops(out) == ["Mul"]
    assert_same(run_ort(source, {"x": noise(1)}), run_ort(out, {"x": noise(1)}), tolerance=0)


def test_a_scale_folds_into_halves_through_floats(tmp_path):
    w, k = noise(3001, 3011, dtype=np.float16), np.float16(0.3)
    signature, body = "(float16[1, 3001] x) => (float16[1, 3011] y)", "m = MatMul(x, w) y = Mul(m, k)"
    (folded,) = onnx.load(optimized(tmp_path, signature, body, w=w, k=k)[1]).graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(folded), (w.astype(np.float32) * k).astype(np.float16))


@pytest.mark.parametrize(("last", "operators"), [(1, ["MatMul"]), (1e38, ["MatMul", "Mul"])])
def test_an_overflow_in_the_last_block_stops_a_fold(tmp_path, last, operators):
    w = noise(2053, 2203)
    w[-1, -1] = last
    signature, body = "(float[1, 2053] x) => (float[1, 2203] y)", "m = MatMul(x, w) y = Mul(m, k)"
    assert oracle.onnx_ops(optimized(tmp_path, signature, body, w=w, k=np.float32(100))[1]) == operators


@pytest.mark.parametrize(
    ("size", "factor", "operators"),
    [(1, 0.125, ["MatMul"]), (1e-30, 1e-20, ["MatMul", "Mul"]), (1e-30, 0.5, ["MatMul"])],
)
def test_a_shrinking_scale_folds_unless_all_weights_would_vanish(tmp_path, size, factor, operators):
    w = noise(300, 300) * np.float32(size)
    signature, body = "(float[1, 300] x) => (float[1, 300] y)", "m = MatMul(x, w) y = Mul(m, k)"
    assert oracle.onnx_ops(optimized(tmp_path, signature, body, w=w, k=np.float32(factor))[1]) == operators


@pytest.mark.parametrize(("change", "weights_left"), [(0, 1), (1, 2)])
def test_twins_must_agree_to_the_last_block(tmp_path, change, weights_left):
    v, w = noise(2053, 2203), noise(2053, 2203)
    w[-1, -1] += change
    _, out = optimized(tmp_path, "(float[1] x) => (float[a, b] y)", "m = Mul(x, v) y = Max(m, w)", v=v, w=w)
    assert len(onnx.load(out).graph.initializer) == weights_left


def test_memory_does_not_follow_a_folded_weight(tmp_path):
    model = parse_onnx("""(float[1, 8192] x) => (float[1, 8192] y) <float k = {3}> {
      t = Transpose(w)  m = MatMul(x, t)  y = Mul(m, k)
    }""")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[8192, 8192])
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="w.bin")
    with (tmp_path / "w.bin").open("wb") as data:
        data.truncate(256 << 20)
    source, out = save(model, tmp_path / "in.onnx"), tmp_path / "out.onnx"
    done = subprocess.run(["time", "-f%M", PROGRAM, "optimize", source, "-o", out], capture_output=True, check=True)
    assert oracle.onnx_ops(out) == ["MatMul"]
    if "sanitize" not in PROGRAM.parts:
        assert int(done.stderr) < 128 << 10
