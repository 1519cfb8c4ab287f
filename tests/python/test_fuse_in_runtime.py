"""Fused models give the unfused results in ONNX Runtime, on each SIMD target.

The library picks its target once, so each target runs this file as a program.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from fused_models import fuse, run_fused, session
from helpers import ROOT, assert_same, noise, regraft, run_ort, run_regraft, save

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Gelu HardSwish Identity Log
Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh""".split()
PAIRED = "Add Sub Mul Div Max Min".split()
SPECIAL = [
    *(f"{op}(m)" for op in UNARY),
    *(f"{op}(m, z)" for op in "Add Sub Mul Div Max Min Pow PRelu".split()),
    *(f"Cast({op}(m, z), to = 1)" for op in "Equal Less LessOrEqual Greater GreaterOrEqual".split()),
    *(f"Where({op}(Cast(m, to = 9), Not(Less(z, m))), m, z)" for op in ("And", "Or", "Xor")),
    *(f"Cast(Cast(m, to = {to}), to = 1)" for to in (10, 11, 16)),
    *(
        f"Cast(Cast(Clip(Where(IsNaN(m), z, m), -1e9, 1e9), to = {to}), to = 1)".replace("z", "f32[] 1")
        for to in (6, 7)
    ),
    *(f"Pow(m, f32[] {exponent})" for exponent in (2, 3, -1, 0.5, 0)),
    *(f"{second}({first}(m, z), f32[] 1.5)" for first in PAIRED for second in PAIRED),
    *(f"{second}(z, {first}(m, f32[] 1.5))" for first in PAIRED for second in PAIRED),
    "Pow(m, i64[] 3)",
    "Div(m, 8)",
    'Gelu(m, approximate = "tanh")',
    "Elu(m, alpha = 0.5)",
    "LeakyRelu(m, alpha = 0.1)",
    "HardSigmoid(m, alpha = 0.3, beta = 0.4)",
]


def hard_numbers():
    edges = [
        0,
        1e-40,
        1e-20,
        6e-8,
        1e-5,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        4,
        9,
        20,
        87,
        88.5,
        89,
        200,
        2049,
        39001,
        65519,
        65520,
        1e9,
        1e20,
        3e38,
        np.inf,
    ]
    return np.float32([np.nan, *edges, *np.negative(edges), *np.linspace(-10, 10, 161), *noise(50)])


def check_functions(folder):
    """Against the evaluator, which computes in doubles, element by element. ONNX Runtime's own approximations are
    coarser, so it is the oracle for the size of the results, and for NaN and infinities of the basic operators."""
    numbers = hard_numbers()
    count = len(numbers)
    signature = f"x: f32[{count}, 1], z: f32[{count}]"
    for first in range(0, len(SPECIAL), 20):
        outputs = ", ".join(f"y{first + i} = {text}" for i, text in enumerate(SPECIAL[first : first + 20]))
        original, fused, report = fuse(
            folder, f"graph({signature}) {{ m = MatMul(x, f32[1, {count}] 1) return {outputs} }}", "--all"
        )
        assert report["nodes_after"] == 1, report
        inputs = {"x": numbers[:, None], "z": numbers}
        got = run_fused(fused, inputs)
        for name, want in run_regraft(original, inputs).items():
            text = SPECIAL[int(name[1:])]
            floor = 1e-6 if any(op in text for op in ("Gelu", "Hard", "Sin(", "Cos(", "Acos(")) else 1e-37
            np.testing.assert_allclose(got[name], want, rtol=3e-6, atol=floor, err_msg=text)
        tame = {"x": noise(count, 1), "z": noise(count)}
        assert_same(run_ort(original, tame), run_fused(fused, tame))


def random_model(random):
    """A product at sizes that are no multiple of a tile, and a random DAG of continuous operators."""
    m, k, n = (
        int(random.choice(sizes)) for sizes in ([1, 2, 5, 13, 200], [1, 7, 33, 530], [1, 15, 37, 64, 96, 150, 333])
    )
    batch = [int(size) for size in random.choice([1, 2, 3], random.integers(3))]
    shape = [*batch, m, n]

    def part_of(sizes):
        return [size if random.random() < 0.6 else 1 for size in sizes][random.integers(len(sizes) + 1) :]

    arrays = {"x": [*batch, m, k], "w": [*(part_of(batch) if random.random() < 0.4 else []), k, n]}
    product = "MatMul(x, w)"
    if not batch and random.random() < 0.5:
        flips = random.integers(2, size=2)
        arrays = {
            name: sizes[::-1] if flip else sizes for (name, sizes), flip in zip(arrays.items(), flips, strict=True)
        }
        arrays["c"] = part_of(shape)
        product = f"Gemm(x, w, c, transA = {flips[0]}, transB = {flips[1]}, alpha = 0.5, beta = 2.0)"
    operands = [f"e{i}" for i in range(3)]
    arrays |= {name: part_of(shape) for name in operands}
    values, lines = ["v0"], [f"v0 = {product}"]
    for index in range(1, random.integers(2, 12)):
        a, b = random.choice(values[-3:]), random.choice([*values, *operands, *operands, "f32[] 0.75"])
        if random.random() < 0.35:
            call = f"{random.choice(['Tanh', 'Sigmoid', 'Relu', 'Erf', 'Abs', 'Gelu', 'Softplus', 'Neg'])}({a})"
        else:
            call = f"{random.choice(['Add', 'Sub', 'Mul', 'Max', 'Min'])}({', '.join(random.permutation([a, b]))})"
        values.append(f"v{index}")
        lines.append(f"v{index} = {call}")
    outputs = dict.fromkeys([values[-1], *random.choice(values, random.integers(3))])
    inputs = {name: random.standard_normal(sizes, np.float32) for name, sizes in arrays.items()}
    inputs["w"] /= np.float32(k**0.5)
    signature = ", ".join(f"{name}: f32{sizes}" for name, sizes in arrays.items())
    return f"graph({signature}) {{ {' '.join(lines)} return {', '.join(outputs)} }}", inputs


def check_random_epilogues(folder, seeds):
    for seed in seeds:
        random = np.random.default_rng(seed)
        text, inputs = random_model(random)
        original, fused, report = fuse(folder, text, "--all")
        assert len(report["fused"]) == 1, text
        want = run_ort(original, inputs)
        model = onnx.load(fused)
        if seed % 2:
            model.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop("w"), "w"))
            del model.graph.input[1]
        assert_same(want, run_fused(model.SerializeToString(), inputs, threads=1 + seed // 2 % 2))


@pytest.mark.parametrize(("target", "seeds"), [("best", "0:80"), ("avx2", "80:140"), ("baseline", "140:170")])
def test_each_target(tmp_path, target, seeds):
    environment = {**os.environ, "REGRAFT_SIMD": target, "PYTHONPATH": str(ROOT / "bench")}
    done = subprocess.run(
        [sys.executable, __file__, tmp_path, os.environ.get("SEEDS", seeds)],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


DYNAMIC = "graph(x: f32[b, s, k], w: f32[k, 70], z: f32[b, 1, 70]) { return y = Mul(Sigmoid(MatMul(x, w)), z) }"


@pytest.mark.parametrize(("b", "s", "k"), [(1, 1, 4), (9, 1, 4), (5, 4, 4), (0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_dynamic_sizes(tmp_path, b, s, k):
    _, fused, report = fuse(tmp_path, DYNAMIC, "--all")
    assert report["nodes_after"] == 1
    x, w, z = noise(b, s, k), noise(k, 70), noise(b, 1, 70)
    assert_same({"y": z / (1 + np.exp(-x @ w))}, run_fused(fused, {"x": x, "w": w, "z": z}))


def test_weights_that_a_caller_may_replace_are_not_kept(tmp_path):
    fused = fuse(tmp_path, "graph(x: f32[2, 3], w: f32[3, 4] = 1.0) { return y = Abs(MatMul(x, w)) }", "--all")[1]
    x, w = noise(2, 3), noise(3, 4)
    assert_same({"y": abs(x @ w)}, run_fused(fused, {"x": x, "w": w}))


def test_a_product_in_a_branch(tmp_path):
    branches = "then_branch = graph() { return Tanh(MatMul(x, w)) }, else_branch = graph() { return x }"
    original, fused, report = fuse(
        tmp_path, f"graph(x: f32[3, 3], c: bool[]) {{ w = f32[3, 3] 0.5 return If(c, {branches}) }}", "--all"
    )
    assert len(report["fused"]) == 1
    inputs = {"x": noise(3, 3), "c": np.array(True)}
    assert_same(run_ort(original, inputs), run_fused(fused, inputs))


def test_shapes_that_do_not_fit_are_an_error(tmp_path):
    fused = fuse(tmp_path, DYNAMIC, "--all")[1]
    with pytest.raises(Exception, match="operand 2 has the size 3 where the product has 2"):
        run_fused(fused, {"x": noise(2, 1, 4), "w": noise(4, 70), "z": noise(3, 1, 70)})


def test_a_later_program_is_refused_by_its_version(tmp_path):
    text = (
        'graph(x: f32[2, 2]) { y: f32[2, 2] = regraft.FusedMatMul(x, x, program = "?", program_version = 2) return y }'
    )
    regraft("convert", save(text, tmp_path / "a.graph"), "-o", tmp_path / "a.onnx")
    with pytest.raises(Exception, match="version 2"):
        session(tmp_path / "a.onnx")


if __name__ == "__main__":
    check_functions(Path(sys.argv[1]))
    check_random_epilogues(Path(sys.argv[1]), range(*map(int, sys.argv[2].split(":"))))
