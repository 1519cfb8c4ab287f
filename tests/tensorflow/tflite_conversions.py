"""Freeze a function of tensors, convert it to TFLite, and compare the two in TensorFlow."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from helpers import assert_same, noise, regraft_json
from tensorflow_oracle import run_graphdef, run_tflite, tflite_ops


@dataclass
class Conversion:
    path: Path
    report: dict
    ops: list[str]
    results: dict

    @property
    def flex(self):
        return sorted(name.removeprefix("Flex") for name in self.ops if name.startswith("Flex"))


def const(*shape, seed=1):
    return tf.constant(noise(*shape, seed=seed))


def positive(*shape, seed=2):
    return np.abs(noise(*shape, seed=seed)) + np.float32(0.5)


def freeze(path, body, inputs, open_axes=()):
    """Writes the graph, whose inputs are x0, x1 ... and whose outputs y0, y1 ... An input is an array, or a shape."""
    arrays = {f"x{i}": 2 * noise(*x, seed=i) if isinstance(x, tuple) else x for i, x in enumerate(inputs)}
    arrays = {name: np.asarray(x) for name, x in arrays.items()}
    with tf.Graph().as_default() as graph:
        shapes = {name: [None if i in open_axes else n for i, n in enumerate(x.shape)] for name, x in arrays.items()}
        results = body(*(tf.placeholder(x.dtype, shapes[name], name) for name, x in arrays.items()))
        outputs = [tf.identity(y, f"y{i}").op.name for i, y in enumerate(tf.nest.flatten(results))]
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return arrays, outputs


def convert(folder, body, *inputs, flags=(), open_axes=(), same_as=None):
    """Asserts that the results agree. `same_as` stands in for a body that TensorFlow cannot run on a CPU."""
    source, result = folder / "model.pb", folder / "model.tflite"
    arrays, outputs = freeze(source, same_as or body, inputs, open_axes)
    want = run_graphdef(source, arrays, outputs)
    if same_as:
        freeze(source, body, inputs, open_axes)
    report = regraft_json("convert", source, "-o", result, "--outputs", ",".join(outputs), *flags)
    got = run_tflite(result, arrays)
    assert_same(want, got, 1e-5)
    assert_same(want, run_tflite(result, arrays, reference=False), 1e-5)
    return Conversion(result, report, tflite_ops(result), got)
