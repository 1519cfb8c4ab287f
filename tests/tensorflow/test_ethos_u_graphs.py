"""Random graphs with shared values, in which views, copies and clips meet. SEEDS=1:500 makes a long run."""

import os

import numpy as np
import pytest

from npu_layers import NpuLayers, legalized
from tflite_models import random_array

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:12").split(":")))


class Graph(NpuLayers):
    """Each step takes a value and its shape, and gives the next of both."""

    def clipped(self, x, shape):
        bound = self.constant(random_array(self.rng, (), self.dtype), x.scale, x.zero_point)
        return self.op(self.choice("MINIMUM", "MAXIMUM"), x, bound), shape

    def mapped(self, x, shape):
        name = self.choice("RELU", "RELU6", "ABS", "LEAKY_RELU", "QUANTIZE")
        return self.op(name, x, out=self.choice(self.like(x), self.result())), shape

    def reshaped(self, x, shape):
        sizes = self.rng.permutation(shape).tolist()
        sizes = self.choice(sizes, [1, *sizes][-4:] if len(sizes) < 4 else [sizes[0] * sizes[1], *sizes[2:]])
        return self.op("RESHAPE", x, sizes), sizes

    def sliced(self, x, shape):
        begin = [self.between(0, size // 3) for size in shape]
        sizes = [size - first for size, first in zip(shape, begin, strict=True)]
        return self.op("SLICE", x, begin, sizes), sizes

    def joined(self, x, shape):
        axis, other = self.between(0, len(shape) - 1), self.choice(x, self.clipped(x, shape)[0])
        return self.op("CONCATENATION", x, other, axis=axis), [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]

    def padded(self, x, shape):
        borders = self.rng.integers(0, 2, (len(shape), 2)) * self.rng.integers(0, 2, (len(shape), 1))
        return self.op("PAD", x, borders.tolist()), (shape + borders.sum(1)).tolist()

    def swapped(self, x, shape):
        if sum(size > 1 for size in shape) > 3:
            return self.reshaped(x, shape)
        order = self.rng.permutation(len(shape)).tolist()
        return self.op("TRANSPOSE", x, order), [shape[axis] for axis in order]

    def added(self, x, shape):
        return self.op("ADD", x, self.mapped(x, shape)[0], out=self.result(), **self.activation()), shape

    def layered(self, x, shape):
        if len(shape) == 4 and shape[0] == 1:
            w, b, y = self.weighted(x, [3, 2, 2, shape[3]], 0)
            return self.op("CONV_2D", x, w, b, out=y, stride_h=1, stride_w=1, **self.activation()), [*shape[:3], 3]
        w, b, y = self.weighted(x, [3, shape[-1]], 0)
        return self.op("FULLY_CONNECTED", x, w, b, out=y, keep_num_dims=True), [*shape[:-1], 3]

    def grown(self, steps):
        shape = self.image()
        values = [(self.data(shape), shape)]
        kinds = [self.clipped, self.mapped, self.reshaped] * 2
        kinds += [self.sliced, self.joined, self.padded, self.swapped, self.added, self.layered]
        for _ in range(steps):
            values.append(self.choice(*kinds)(*self.choice(values[-1], values[-1], self.choice(*values))))
        read = {index for operator in self.graph.operators for index in operator.inputs}
        return self.build(*[x for x, _ in values[1:] if x.index not in read or self.between(0, 9) == 0])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_is_lowered_whole_and_exactly(seed, tmp_path):
    legalized(Graph(np.int16 if seed % 4 == 3 else np.int8, seed).grown(30), tmp_path)
