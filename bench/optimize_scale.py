#!/usr/bin/env python3
"""Measure how `regraft optimize` grows with the nodes, the rules and the weights, as whole processes.

Usage: optimize_scale.py CORPUS        (from the project's root; needs GNU time and 7 GB of temporary space)

The last line is JSON: the time of 1,000,000 nodes over that of 100,000; the time with 1,000 rules that never fire over
that with 10, on llama_kv; and the peak MB on 3 GB of external weights, half of which are folded.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

REGRAFT = os.environ.get("REGRAFT", "build/regraft")


def optimize(model: Path, scratch: Path, *flags: str | Path) -> tuple[float, float, Any]:
    """Seconds, peak MB and the report."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        usage, out = Path(folder, "usage"), Path(folder, model.name)
        command: list[str | Path] = ["time", "-f%M", "-o", usage, REGRAFT, "optimize", model, "-o", out, "--json"]
        start = time.perf_counter()
        report = subprocess.check_output([*command, *flags])
        return time.perf_counter() - start, int(usage.read_text()) / 1024, json.loads(report)


def time_ratio(label: str, small: list[Any], large: list[Any], runs: int) -> float:
    """Of the best times; the runs alternate."""
    pairs = [(optimize(*small)[0], optimize(*large)[0]) for _ in range(runs)]
    first, second = map(min, zip(*pairs, strict=True))
    print(f"{label}: {first:.3f} s and {second:.3f} s", flush=True)
    return float(second / first)


def save(graph: onnx.GraphProto, shape: list[int | str], last: str, path: Path) -> Path:
    graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    graph.output.append(helper.make_tensor_value_info(last, TensorProto.FLOAT, shape))
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString())
    return path


def many_nodes(count: int, scratch: Path) -> Path:
    """Blocks of ten nodes, each with a chain of transposes, a no-op, a duplicate and shape arithmetic to remove."""
    graph, x = onnx.GraphProto(name="blocks"), "x"
    for block in range(count // 10):
        a, b, c, d, e, f, g, h, i, y = (f"{letter}{block}" for letter in "abcdefghiy")
        graph.initializer.add(name=f"k{block}", data_type=TensorProto.FLOAT, float_data=[2 + block / count])
        steps = [("Transpose", [x], a), ("Transpose", [a], b), ("Mul", [b, f"k{block}"], c), ("Identity", [c], d)]
        steps += [("Tanh", [d], e), ("Tanh", [d], f), ("Add", [e, f], g), ("Shape", [x], h), ("Reshape", [g, h], i)]
        for op, operands, result in [*steps, ("Add", [i, x], y)]:
            graph.node.add(op_type=op, input=operands, output=[result])
        x = y
    return save(graph, ["batch", 8], x, scratch / f"{count}.onnx")


def idle_rules(count: int, scratch: Path) -> Path:
    """Their roots and inner nodes are the model's commonest operators, and a rare one or a constant does not match."""
    roots = ["Add({}, y)", "Mul({}, y)", "MatMul({}, y)", "Reshape({}, y)", "Concat({}, y)"]
    inner = ["Mul({}, z)", "Add({}, z)", "Transpose({})", "MatMul({}, z)", "Unsqueeze({}, z)"]
    inner += ["Reshape({}, z)", "Slice({}, _...)", "Gather({}, z)", "Div({}, z)", "Sqrt({})"]
    rare = "Acos Acosh Asin Asinh Atan Atanh Ceil Cosh Elu Floor Log Round Selu Sign Sinh Softplus Softsign Tan".split()
    leaves = [*(f"{op}(x)" for op in rare), "Mul(x, 12345)", "Add(x, 54321)"]
    patterns = [root.format(middle.format(leaf)) for leaf, middle, root in itertools.product(leaves, inner, roots)]
    path = scratch / f"{count}.rules"
    path.write_text("".join(f"rule idle_{i}: {each} => x\n" for i, each in enumerate(patterns[:: 1000 // count])))
    return path


def large_weights(scratch: Path) -> Path:
    """48 layers of 64 MB. Every other one is transposed and scaled, which folds into its weight."""
    width, graph, x = 4096, onnx.GraphProto(name="layers"), "x"
    weight = np.random.default_rng(0).standard_normal((width, width), np.float32)
    graph.initializer.add(name="scale", data_type=TensorProto.FLOAT, float_data=[0.01])
    with (scratch / "weights.bin").open("wb") as data:
        for i in range(48):
            tensor = graph.initializer.add(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "weights.bin", "offset": data.tell(), "length": weight.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            data.write((weight + i).tobytes())
            steps = [("MatMul", [x, f"w{i}"], f"p{i}")]
            if i % 2:
                steps = [("Transpose", [f"w{i}"], f"t{i}"), ("MatMul", [x, f"t{i}"], f"m{i}")]
                steps.append(("Mul", [f"m{i}", "scale"], f"p{i}"))
            for op, operands, result in [*steps, ("Tanh", [f"p{i}"], x := f"y{i}")]:
                graph.node.add(op_type=op, input=operands, output=[result])
    return save(graph, ["batch", "sequence", width], x, scratch / "large.onnx")


def main(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small, large = ([many_nodes(count, scratch), scratch] for count in (100_000, 1_000_000))
        nodes = time_ratio("100,000 and 1,000,000 nodes", small, large, runs=5)

        llama, few, many = corpus / "llama_kv.onnx", idle_rules(10, scratch), idle_rules(1000, scratch)
        if any(rule.startswith("idle_") for rule in optimize(llama, scratch, "--rules", many)[2]["applied"]):
            raise SystemExit("an idle rule fired")
        flags = [llama, scratch, "--rules"]
        rules = time_ratio("10 and 1,000 idle rules", [*flags, few], [*flags, many], runs=30)

        seconds, megabytes, report = optimize(large_weights(scratch), scratch)
        sizes = f"{report['bytes_before'] / 1e9:.1f} GB, {report['nodes_before']} -> {report['nodes_after']} nodes"
        print(f"{sizes}: {seconds:.1f} s, {megabytes:.0f} MB")
    print(json.dumps({"nodes_ratio": round(nodes, 1), "rules_ratio": round(rules, 2), "megabytes": round(megabytes)}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
