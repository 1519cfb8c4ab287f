#!/usr/bin/env python3
"""Write the models of a MatMul and an epilogue that fuse_race.py times.

Usage: make_epilogues.py FOLDER

Each NAME.onnx has NAME.inputs0.npz beside it. The `bare` ones hold the MatMul alone.
"""

import re
import sys
from pathlib import Path

import numpy as np
import onnx

#: Rows, depth and columns.
SIZES = {"thin": (4096, 64, 512), "mlp": (512, 384, 1536)}

#: `acc` is the product, `bias` a constant per column, `row` an input per row, and `other` a full input.
EPILOGUES = {
    "bare": "y = Identity(acc)",
    "gelu_residual": """
        a = Add(acc, bias)  b = Div(a, root2)  c = Erf(b)  d = Add(c, one)
        e = Mul(a, d)  f = Mul(e, half)  y = Add(f, other)""",
    "swiglu": "a = Add(acc, bias)  b = Sigmoid(a)  c = Mul(a, b)  y = Mul(c, other)",
    "softcap": "a = Mul(acc, row)  b = Div(a, cap)  c = Tanh(b)  d = Mul(c, cap)  y = Add(d, other)",
    "snake": "a = Add(acc, bias)  b = Sin(a)  c = Pow(b, two)  d = Mul(c, half)  y = Add(a, d)",
    "gated_mix": """
        a = Add(acc, bias)  g = Sigmoid(a)  b = Sub(one, g)  c = Mul(g, other)
        d = Mul(b, row)  e = Add(c, d)  y = Max(e, half)""",
    "fake_quant": """
        a = Add(acc, bias)  b = Mul(a, cap)  c = Floor(b)  d = Max(c, half)
        e = Min(d, cap)  f = Div(e, cap)  y = Sub(f, other)""",
}
SCALARS = {"one": 1.0, "two": 2.0, "half": 0.5, "cap": 30.0, "root2": 2.0**0.5}


def write(path: Path, body: str, m: int, k: int, n: int) -> None:
    random = np.random.default_rng(0)
    used = {"x", "w", *re.findall(r"\w+", body)}
    shapes = {"x": (m, k), "other": (m, n), "row": (m, 1)}
    inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items() if name in used}
    constants = {"w": random.standard_normal((k, n)) / k**0.5, "bias": random.standard_normal(n), **SCALARS}
    signature = ", ".join(f"float{list(value.shape)} {name}" for name, value in inputs.items())
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        {path.stem} ({signature}) => (float[{m}, {n}] y) {{ acc = MatMul(x, w) {body} }}""")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in constants.items()
        if name in used
    )
    onnx.save(model, path)
    np.savez(path.with_suffix(".inputs0.npz"), allow_pickle=False, **inputs)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for size, extents in SIZES.items():
        for name, text in EPILOGUES.items():
            write(folder / f"{name}_{size}.onnx", text, *extents)
