#!/usr/bin/env python3
"""Time `regraft partition` on 10,000 and on 100,000 nodes, file to file, as whole processes.

Usage: partition_scale.py [SHAPE...]        (from the project's root)

Per shape of graph it prints both times, each the best of several runs, and their ratio; then the same ratio for
processor time, which a busy machine disturbs less. The last line is JSON: the worst of each. Linear growth gives 10.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import TensorProto, helper

REGRAFT = os.environ.get("REGRAFT", "build/regraft")
SIZES = (10_000, 100_000)
RUNS = 5
TARGET = """
composite npu.scale: Relu?(Mul(_, const))
composite npu.sum: Relu?((Add | Sum)(_...))
composite npu.relu: Relu(_)
"""

# A shape gives node number `i` of `n` its operator and the numbers of the nodes that it reads. The target lacks Tanh.
# A negative number is the model's input, and a Mul gets a constant of its own.
Node = tuple[str, list[int]]


def chain(i: int, n: int) -> Node:
    """One region."""
    return ["Mul", "Relu"][i % 2], [i - 1]


def residual(i: int, n: int) -> Node:
    """A region for each block."""
    return ("Add", [i - 1, i - 5]) if i % 5 == 4 else (["Mul", "Relu", "Tanh", "Mul"][i % 5], [i - 1])


def dense(i: int, n: int) -> Node:
    """As in DenseNet, each layer reads all earlier ones of its block."""
    if i % 4 == 0:
        return "Sum", list(range(i - 1, i - i % 128 - 2, -4))
    return ["Tanh", "Mul", "Relu"][i % 4 - 1], [i - 1]


def wide(i: int, n: int) -> Node:
    """Short branches from one node, which one node joins."""
    if i == n - 1:
        return "Sum", list(range(3, i, 3))
    return (["Tanh", "Relu"][i % 2], [i - 1]) if i % 3 != 1 else ("Mul", [0])


def nested_skips(i: int, n: int) -> Node:
    """As in a U-Net."""
    return ("Tanh", [i - 1]) if i % 2 else ("Add", [i - 1, min(i - 1, n - i)])


def long_skips(i: int, n: int) -> Node:
    return ("Tanh", [i - 1]) if i % 2 else ("Add", [i - 1, i - n // 2])


def lanes(i: int, n: int) -> Node:
    """Sixteen chains that read each other, at times from far back."""
    rng = random.Random(i)
    if rng.random() < 0.3:
        return "Tanh", [i - 16]
    return "Add", [i - 16, i - rng.randint(1, 32 if rng.random() < 0.95 else i + 1)]


SHAPES = {shape.__name__: shape for shape in (chain, residual, dense, wide, nested_skips, long_skips, lanes)}


def make_model(shape: Callable[[int, int], Node], size: int) -> onnx.ModelProto:
    def declared(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [4])

    graph = helper.make_graph([], shape.__name__, [declared("x")], [declared(f"v{size - 1}")])
    for i in range(size):
        op, sources = shape(i, size)
        operands = [f"v{source}" if source >= 0 else "x" for source in sources]
        if op == "Mul":
            operands.append(f"k{i}")
            graph.initializer.add(name=f"k{i}", data_type=TensorProto.FLOAT, float_data=[1 + i / size])
        graph.node.add(op_type=op, input=operands, output=[f"v{i}"])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def measure(model: Path, target: Path) -> tuple[float, float]:
    """Seconds on the clock and of the processor."""

    def processor_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command = [REGRAFT, "partition", str(model), "--target", str(target), "-o", str(model.with_suffix(".out.onnx"))]
    start, used = time.perf_counter(), processor_seconds()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, processor_seconds() - used


def main() -> None:
    worst = {"worst_ratio": 0.0, "worst_cpu_ratio": 0.0}
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "target.rules")
        target.write_text(TARGET)
        for name in sys.argv[1:] or SHAPES:
            models = [Path(scratch, f"{size}.onnx") for size in SIZES]
            for size, model in zip(SIZES, models, strict=True):
                onnx.save(make_model(SHAPES[name], size), model)
            runs = [[measure(model, target) for model in models] for _ in range(RUNS)]
            (small, small_cpu), (large, large_cpu) = (
                map(min, zip(*times, strict=True)) for times in zip(*runs, strict=True)
            )
            ratio, cpu_ratio = large / small, large_cpu / small_cpu
            print(f"{name:14} {small:.3f} s  {large:.3f} s  ratio {ratio:.1f}  processor {cpu_ratio:.1f}", flush=True)
            worst = {key: max(worst[key], value) for key, value in zip(worst, (ratio, cpu_ratio), strict=True)}
    print(json.dumps({key: round(value, 1) for key, value in worst.items()}))


if __name__ == "__main__":
    main()
