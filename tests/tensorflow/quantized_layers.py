"""Quantized operators with random shapes, strides and quantization."""

import numpy as np

from tflite_models import Net, random_array

ACTIVATIONS = ["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


class Layers(Net):
    """Each method that is named after an operator adds one of it, on inputs of its own, and gives its result."""

    def __init__(self, dtype, seed):
        super().__init__()
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(seed)
        self.is_wide = self.dtype == np.int16

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def choice(self, *options):
        return options[self.between(0, len(options) - 1)]

    def shape(self, rank=None):
        return [self.between(1, 7) for _ in range(rank or self.between(1, 4))]

    def image(self, channels=None):
        return [self.choice(1, 1, 2), self.between(7, 12), self.between(7, 12), channels or self.between(1, 9)]

    def encoding(self, span=None, dtype=None):
        """A dtype, scale and zero point whose numbers cover about `span`."""
        dtype = np.dtype(dtype or self.dtype)
        span = (span or 8) * 2 ** self.rng.uniform(-2, 2)
        limits = np.iinfo(dtype)
        zero_point = 0 if dtype == np.int16 else self.between(limits.min, limits.max)
        return dtype, np.float32(span / 2**limits.bits), zero_point

    def data(self, shape, span=None):
        return self.input(shape, *self.encoding(span))

    def result(self, span=None):
        return self.value(None, *self.encoding(span))

    def weighted(self, x, shape, axis, bias=True, bias_dtype=None):
        """Weights, a bias and a result that suit `x`."""
        channels = shape[axis]
        unsigned = self.dtype == np.uint8
        count = 1 if unsigned else self.choice(1, channels, channels)
        scale = np.float32(2 ** self.rng.uniform(-1, 1, count) / 64 / (np.prod(shape) / channels) ** 0.5)
        stored = random_array(self.rng, shape, np.uint8 if unsigned else np.int8).clip(0 if unsigned else -127)
        weights = self.constant(stored, scale, self.between(100, 150) if unsigned else 0, axis if count > 1 else 0)
        offsets = self.rng.normal(size=channels) / (x.scale * scale)
        offsets = offsets.astype(bias_dtype or (np.int64 if self.is_wide else np.int32))
        return weights, self.constant(offsets, x.scale * scale) if bias else None, self.result(16)

    def window(self, dilates=False):
        options = {"stride_h": self.between(1, 4), "stride_w": self.between(1, 4)}
        if dilates:
            options |= {"dilation_h_factor": self.between(1, 2), "dilation_w_factor": self.between(1, 2)}
        return options | {"padding": self.choice("SAME", "VALID")} | self.activation()

    def activation(self):
        return {"fused_activation_function": self.choice(*ACTIVATIONS)}

    def kernel(self):
        return self.between(1, 4), self.between(1, 4)

    def bias_type(self):
        """int16 has two kinds of kernel, by the width of the bias."""
        if self.is_wide and self.choice(False, True):
            return np.int32, {"quantized_bias_type": "INT32"}
        return None, {}

    def conv_2d(self, op):
        groups, depth = self.choice(1, 1, 2), self.choice(1, 3, 5, 40)
        x = self.data(self.image(groups * depth))
        dtype, options = self.bias_type()
        w, b, y = self.weighted(x, [groups * self.between(1, 5), *self.kernel(), depth], 0, bias_dtype=dtype)
        return self.op(op, x, w, b, out=y, **self.window(dilates=True), **options)

    def depthwise_conv_2d(self, op):
        channels, multiplier = self.between(1, 6), self.choice(1, 1, 2, 3)
        x = self.data(self.image(channels))
        w, b, y = self.weighted(x, [1, *self.kernel(), channels * multiplier], 3)
        return self.op(op, x, w, b, out=y, depth_multiplier=multiplier, **self.window(dilates=True))

    def transpose_conv(self, op):
        shape, kernel, window, channels = self.image(), self.kernel(), self.window(), self.between(1, 5)
        x = self.data(shape)
        dtype, options = self.bias_type()
        w, b, y = self.weighted(x, [channels, *kernel, shape[3]], 0, self.choice(True, True, False), dtype)
        sizes = [
            (size - 1) * stride + (1 if window["padding"] == "SAME" else taps) + self.between(0, stride - 1)
            for size, taps, stride in zip(shape[1:3], kernel, (window["stride_h"], window["stride_w"]), strict=True)
        ]
        return self.op(op, [shape[0], *sizes, channels], w, x, *([b] if b else []), out=y, **window, **options)

    def fully_connected(self, op):
        shape = [*self.shape(self.between(1, 3)), self.choice(1, 7, 32, 300)]
        x = self.data(shape)
        dtype, options = self.bias_type()
        w, b, y = self.weighted(x, [self.between(1, 20), shape[-1]], 0, self.choice(True, True, False), dtype)
        return self.op(op, x, w, b, out=y, keep_num_dims=self.choice(False, True), **self.activation(), **options)

    def batch_matmul(self, op):
        rows, depth, columns = self.shape(3)
        adj_x, adj_y = self.choice(False, True), self.choice(False, True)
        a, b = self.broadcasting(self.shape(2))
        adj_x = adj_x and b[-1] > 1  # else the reference kernel folds the batch into the wrong axis
        x = self.data([*a, *([depth, rows] if adj_x else [rows, depth])])
        y = self.data([*b, *([columns, depth] if adj_y else [depth, columns])])
        return self.op(op, x, y, out=self.result(128), adj_x=adj_x, adj_y=adj_y)

    def pool(self, op):
        height, width = self.kernel()
        return self.op(op, self.data(self.image()), filter_height=height, filter_width=width, **self.window())

    def broadcasting(self, shape):
        def part():
            return [self.choice(size, size, 1) for size in shape[self.between(0, len(shape) - 1) :]]

        return self.choice((shape, shape), (shape, part()), (part(), shape), (part(), part()))

    def arithmetic(self, op):
        a, b = self.broadcasting(self.shape(4))
        options = {} if op == "SQUARED_DIFFERENCE" else self.activation()
        return self.op(op, self.data(a), self.data(b), out=self.result(32), **options)

    def power_of_two_sum(self, op):
        scales = self.rng.permutation([2.0**-12, 2.0 ** -self.between(12, 15)])
        a, b = (self.input([5, 40], np.int16, scale) for scale in scales)
        return self.op(op, a, b, out=self.value(None, np.int16, 2.0**-12), **self.activation())

    def extreme(self, op):
        a, b = self.broadcasting(self.shape(4))
        encoding = self.encoding()
        return self.op(op, self.input(a, *encoding), self.input(b, *encoding))

    def comparison(self, op):
        a, b = self.broadcasting(self.shape(4))
        return self.op(op, self.data(a), self.data(b), out=self.value(None, np.bool_))

    def prelu(self, op):
        shape = self.image()
        alpha = self.constant(random_array(self.rng, shape[3:], self.dtype), *self.encoding(1)[1:])
        return self.op(op, self.data(shape), alpha, out=self.result())

    def unary(self, op):
        options = {
            "LEAKY_RELU": {"alpha": self.rng.uniform(-0.5, 1.5)},
            "GELU": {"approximate": self.choice(False, True)},
        }.get(op, {})
        span = 3 if op == "EXP" else 8  # the reference kernel is undefined where a result needs more than 32 bits
        return self.op(op, self.data([4, 500], span), out=self.result(), **options)

    def rsqrt(self, op):
        x = self.data([4, 500])
        return self.op(op, self.op("RELU", x), out=self.result(4))

    def sigmoid(self, op):
        lowest = np.iinfo(self.dtype).min
        if self.is_wide:
            x = self.input([4, 500], np.int16, self.choice(2.0**-12, 2.0**-11, *[self.encoding(16)[1]] * 3))
            return self.op(op, x, out=self.value(None, np.int16, 2.0**-15))
        scale, zero_point = (1 / 256, lowest) if op == "LOGISTIC" else (1 / 128, lowest + 128)
        return self.op(op, self.data([4, 500]), out=self.value(None, self.dtype, scale, zero_point))

    def softmax(self, op):
        dtype = self.choice(self.dtype, self.dtype, np.int16)
        zero_point = 0 if self.is_wide else np.iinfo(dtype).min
        y = self.value(None, dtype, 2.0**-15 if self.is_wide else 2.0 ** -np.iinfo(dtype).bits, zero_point)
        x = self.data([*self.shape(2), self.choice(1, 2, 10, 200)], 16)
        return self.op(op, x, out=y, beta=self.choice(1.0, self.rng.uniform(0.2, 4)))

    def reduction(self, op):
        shape = self.choice(self.shape(), self.image())
        axes = self.rng.permutation(len(shape))[: self.between(1, len(shape))] - self.choice(0, len(shape))
        x = self.data(shape)
        y = self.choice(self.like(x), self.result(4)) if op == "MEAN" else self.like(x)
        return self.op(op, x, axes.tolist(), out=y, keep_dims=self.choice(False, True))

    def resize(self, op):
        options = self.choice({}, {"align_corners": True}, {"half_pixel_centers": True})
        return self.op(op, self.data(self.image()), [self.between(1, 30), self.between(1, 30)], **options)

    def concatenation(self, op):
        shape, encoding = self.shape(), self.encoding()
        axis = self.between(-len(shape), len(shape) - 1)
        parts = []
        for _ in range(self.between(1, 3)):
            shape[axis] = self.between(1, 6)
            parts.append(self.input(shape, *(self.encoding() if self.dtype == np.uint8 else encoding)))
        return self.op(op, *parts, out=self.value(None, *encoding), axis=axis)

    def quantize(self, op):
        return self.op(op, self.input([4, 500]), out=self.result())

    def requantize(self, op):
        dtype = self.choice(np.int8, np.int16, np.int32) if self.is_wide else self.choice(np.int8, np.uint8)
        encoding = (dtype, self.encoding()[1], 0) if dtype == np.int32 else self.encoding(dtype=dtype)
        return self.op(op, self.data([4, 500]), out=self.value(None, *encoding))

    def dequantize(self, op):
        return self.op(op, self.data([4, 500]), out=self.value(None, np.float32))
