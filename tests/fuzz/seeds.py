"""Write the first inputs of each fuzz target, from the golden cases, the rule packs and the tests' generators.

Usage: seeds.py FOLDER        (`make fuzz` runs it)
"""

import hashlib
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import tensorflow.compat.v1 as tf

import make_hazards
import operator_cases
from helpers import PROGRAM, ROOT
from quantized_layers import Layers
from random_graphs import random_graph
from test_quantized_kernels import KINDS

LARGEST = 8192
EXTENSIONS = {"onnx": ".onnx", "tflite": ".tflite", "graphdef": ".pb", "text": ".graph"}
TARGETS = {"onnx": "onnx", "tfl": "tflite", "tf": "graphdef"}


def converted(data, source, target):
    """Nothing if regraft refuses."""
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "a" + EXTENSIONS[source]), Path(folder, "b" + EXTENSIONS[target])
        before.write_bytes(data)
        subprocess.run([PROGRAM, "convert", before, "-o", after], capture_output=True)
        return after.read_bytes() if after.exists() else b""


def in_formats(data, source, *others):
    yield source, data
    yield from ((target, converted(data, source, target)) for target in others if len(data) <= LARGEST)


def dialect_of(text):
    return next(iter(re.findall(r"^dialect (\w+)", text, re.MULTILINE)), "onnx")


def golden_graphs(path):
    text = path.read_text()
    return [
        f"dialect {dialect_of(text)}\n{graph}" for graph in re.findall(r"^case .*\n((?:  .*\n)+)", text, re.MULTILINE)
    ]


def golden_seeds():
    for path in sorted(ROOT.glob("tests/golden/**/*.cases")):
        for graph in golden_graphs(path):
            yield from in_formats(graph.encode(), "text", TARGETS[dialect_of(graph)])


def rule_seeds():
    """Each declaration with those that it uses, and a golden graph that holds its operators."""
    graphs = [graph for path in sorted(ROOT.glob("tests/golden/**/*.cases")) for graph in golden_graphs(path)]
    packs = [path.read_text() for path in sorted([*ROOT.glob("rules/**/*.rules"), *ROOT.glob("examples/*.rules")])]
    declaration = re.compile(r"^(rule|composite|def|pattern) (\S+?\b)(.*\n(?:[ )].*\n)*)", re.MULTILINE)
    for pack in packs:
        named = {
            m[2]: m[0] for text in [*packs, pack] for m in declaration.finditer(text) if m[1] in ("def", "pattern")
        }
        for match in declaration.finditer(pack):
            parts = [match[0]]
            for part in parts:
                parts += [
                    named[w] for w in dict.fromkeys(re.findall(r"\w+", part)) if w in named and named[w] not in parts
                ]
            operators = set(re.findall(r"\b[A-Z]\w+", "".join(parts).split("=>")[0]))
            graph = max(graphs, key=lambda graph: (sum(f"{op}(" in graph for op in operators), -len(graph)))
            yield "rules", f"dialect {dialect_of(pack)}\n{''.join(parts)}\0{graph}".encode()


def onnx_seeds():
    from onnx.backend.test.case.node import collect_testcases

    with tempfile.TemporaryDirectory() as folder:
        make_hazards.write(make_hazards.CASES, Path(folder))
        models = [path.read_bytes() for path in sorted(Path(folder).glob("*.onnx"))]
    models += [random_graph(seed)[0].SerializeToString() for seed in range(60)]
    for case in collect_testcases():
        # With constants for inputs, folding runs the operator.
        graph, arrays = case.model.graph, case.data_sets[0][0]
        if len(graph.node) > 1:
            continue
        if all(isinstance(array, np.ndarray | np.generic) for array in arrays):
            names = [value.name for value in graph.input]
            graph.initializer.extend(map(onnx.numpy_helper.from_array, map(np.asarray, arrays), names))
            del graph.input[:]
        models.append(case.model.SerializeToString())
    for index, model in enumerate(models):
        yield from in_formats(model, "onnx", *["text"][: index % 3 == 0])


def tensorflow_seeds():
    """Each use of an operator alone. Every other one has constants for inputs."""
    for family in operator_cases.FAMILIES:
        graph, new, results = operator_cases.build(family, open_sizes=True)
        whole = graph.as_graph_def()
        for index, result in enumerate(results):
            part = tf.graph_util.extract_sub_graph(whole, [result.op.name])
            others = ["tflite", "text"] if index % 3 == 0 else ["tflite"]
            if index % 2 == 0:
                yield from in_formats(part.SerializeToString(), "graphdef", *others)
                continue
            for node in (node for node in part.node if node.op == "Placeholder"):
                node.op = "Const"
                del node.attr["shape"]
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(new.arrays[node.name]))
            yield from in_formats(part.SerializeToString(), "graphdef", *others[1:])
    for add, operators, dtypes in KINDS:
        for operator in operators.split():
            for dtype in dtypes:
                net = Layers(dtype, list(operator.encode()))
                yield from in_formats(net.build(add(net, operator)), "tflite", "text")


def array_seeds():
    for dtype in ["f2", "<f4", ">f8", "i1", ">i8", "u2", "?", "c8", "U3", "S2"]:
        array = np.arange(6).reshape(2, 3).astype(dtype)
        for write in [np.savez, np.savez_compressed, lambda file, x, **others: np.save(file, x)]:
            write(file := io.BytesIO(), x=array.T, y=array[0, :2], z=array[:0])
            yield "npz", file.getvalue()


def main(folder):
    for seeds in (array_seeds, rule_seeds, golden_seeds, onnx_seeds, tensorflow_seeds):
        for target, data in seeds():
            if 0 < len(data) <= LARGEST:
                (folder / target).mkdir(parents=True, exist_ok=True)
                (folder / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
