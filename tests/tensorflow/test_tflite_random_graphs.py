"""Seeded random networks keep their results as TFLite models.

SEEDS=100:900 makes a long run. Add TF_ENABLE_ONEDNN_OPTS=0 to that, since those kernels crash on a few graphs.
"""

import os
import random

import pytest
import tensorflow.compat.v1 as tf

from tflite_conversions import const, convert, positive

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:30").split(":")))


class Network:
    """Each step takes an image and gives one. It goes by the sizes of the input, which the graph may leave open."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def weights(self, *shape):
        return const(*shape, seed=self.random.randrange(1000)) / 3

    def convolve(self, x):
        stride, dilation = self.pick([(1, 1), (1, 1), (2, 1), (3, 1), (1, 2)])
        kernel = self.pick([1, 2, 3]), self.pick([1, 2, 3])
        padding = self.pick(["SAME", "VALID"])
        if padding == "VALID":
            amounts = [[self.pick([k - 1, k]), self.pick([k - 1, k])] for k in kernel]
            x = tf.pad(x, [[0, 0], *amounts, [0, 0]])
        layer = self.pick([tf.compat.v2.nn.conv2d, tf.compat.v2.nn.depthwise_conv2d])
        w = self.weights(*kernel, x.shape[3], self.pick([1, 2]) if x.shape[3] < 5 else 1)
        return layer(x, w, [1, stride, stride, 1], padding, dilations=[dilation] * 2)

    def dense(self, x):
        w = self.weights(x.shape[3], self.pick([1, 3, 4]))
        return self.pick([tf.matmul, lambda x, w: tf.tensordot(x, w, 1)])(x, w)

    def arithmetic(self, x):
        channels = x.shape[3] if x.shape[3] > 1 else self.pick([1, 3])
        shape = self.pick([(), (1,), (channels,), (1, 1, 1, channels), (1, 1, 1), (2, 1, 1, 1)])
        c = tf.constant(positive(*shape, seed=self.random.randrange(1000)))
        return self.pick([lambda: x + c, lambda: c - x, lambda: x - c, lambda: -c * x, lambda: x / c])()

    def activate(self, x):
        low, high = self.pick([(-1, 1), (0, 6), (0, 1), (-1, 6)])
        clamps = [lambda x: tf.minimum(tf.maximum(x, low), high), lambda x: tf.clip_by_value(x, low, high)]
        return self.pick([tf.nn.relu, tf.nn.relu6, tf.tanh, tf.erf, tf.identity, *clamps])(x)

    def normalize(self, x):
        n = x.shape[3]
        return tf.nn.fused_batch_norm(x, *(self.weights(n) for _ in range(3)), positive(n), is_training=False)[0]

    def pool(self, x):
        return self.pick([tf.nn.max_pool2d, tf.nn.avg_pool2d])(x, self.pick([2, 3]), self.pick([1, 2]), "SAME")

    def join(self, x):
        y = self.activate(self.arithmetic(x)) + x
        return self.pick([lambda: x * y, lambda: y - tf.reduce_mean(x, [1, 2], True), lambda: tf.concat([y, y], 3)])()

    def channels_first(self, x):
        y = tf.transpose(x, [0, 3, 1, 2])
        y = self.activate(y * self.weights(x.shape[3], 1, 1)) - self.pick([y, tf.reduce_max(y, 1, True), 1.0])
        return tf.transpose(tf.pad(y, [[0, 0], [0, 1], [1, 0], [0, 2]]), [0, 2, 3, 1])

    def __call__(self, x):
        steps = [self.convolve, self.dense, self.arithmetic, self.activate] * 2
        steps += [self.normalize, self.pool, self.join, self.channels_first]
        values = [x := self.pick(steps)(x) for _ in range(12)]
        return [x, *self.random.sample(values, self.pick([0, 1, 2]))]


@pytest.mark.parametrize("seed", SEEDS)
def test_results_stay(seed, tmp_path):
    network = Network(seed)
    mode = network.pick(["builtin", "builtin", "quantizable", "legacy-integer"])
    open_axes = network.pick([[], [0], [0, 1, 2]])
    done = convert(tmp_path, network, (2, 7, 6, 3), flags=["--flex", mode], open_axes=open_axes)
    assert mode != "builtin" or set(done.flex) <= {"Erf"}
