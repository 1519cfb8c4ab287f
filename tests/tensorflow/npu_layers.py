"""Random quantized layers within the limits of an Ethos-U55, and a comparison of their lowering with TensorFlow."""

import numpy as np

from helpers import assert_same, regraft_json, run_regraft
from quantized_layers import Layers
from tensorflow_oracle import run_tflite, tflite_ops
from tflite_models import random_array, random_inputs

PRIMITIVES = ["conv2d", "depthwise_conv2d", "pooling", "binary_elementwise", "unary_elementwise", "identity"]
ON_THE_NPU = {"RESHAPE", "STRIDED_SLICE", "CONCATENATION", *(f"ethosu.{name}" for name in PRIMITIVES)}


def legalized(model, folder, whole=True):
    """The report and the result's path, once the result has given TensorFlow's bits."""
    source, result = folder / "source.tflite", folder / "result.tflite"
    source.write_bytes(model)
    report = regraft_json("legalize", source, "--target", "ethos-u55", "-o", result)
    if whole:
        assert report["unsupported"] == []
        assert set(tflite_ops(result)) <= ON_THE_NPU
    inputs = random_inputs(model)
    want, got = run_tflite(model, inputs), run_regraft(result, inputs)
    assert_same(want, {name: got[name] for name in want})
    return report, result


class NpuLayers(Layers):
    """With `in_float`, operators of one input stand between DEQUANTIZE and QUANTIZE."""

    in_float = False

    def real(self, name, *operands, **options):
        return self.op(name, *operands, out=self.value(None, np.float32), **options)

    def spelled(self, name, x, *rest, out=None, **options):
        if not self.in_float:
            return self.op(name, x, *rest, out=out, **options)
        return self.op(
            "QUANTIZE", self.real(name, self.real("DEQUANTIZE", x), *rest, **options), out=out or self.result()
        )

    def image(self, channels=None):
        return [1, *super().image(channels)[1:]]

    def window(self, dilates=False):
        return super().window(dilates) | {"stride_h": self.between(1, 3), "stride_w": self.between(1, 3)}

    def broadcasting(self, shape):
        shape = [1, *shape[1:]] if len(shape) == 4 else shape
        part = [self.choice(size, 1) for size in shape[self.between(0, len(shape)) :]]
        return self.choice((shape, shape), (shape, part), (part, shape))

    def padded_image(self, channels):
        x = self.data(self.image(channels))
        borders = [[0, 0], *self.rng.integers(0, 4, (2, 2)).tolist(), [0, 0]]
        return self.op("PAD", x, borders) if self.choice(False, True) else x

    def conv_2d(self, op):
        depth = self.choice(1, 3, 5, 40)
        x = self.padded_image(depth)
        dtype, options = self.bias_type()
        w, b, y = self.weighted(x, [self.between(1, 9), *self.kernel(), depth], 0, bias_dtype=dtype)
        return self.op(op, x, w, b, out=y, **self.window(dilates=True), **options)

    def depthwise_conv_2d(self, op):
        channels = self.choice(1, 2, 7)
        multiplier = self.between(1, 4) if channels == 1 else 1
        x = self.padded_image(channels)
        w, b, y = self.weighted(x, [1, *self.kernel(), channels * multiplier], 3)
        return self.op(op, x, w, b, out=y, depth_multiplier=multiplier, **self.window(dilates=True))

    def transpose_conv(self, op):
        stride = self.choice(1, 2, 2)
        self.window = lambda: Layers.window(self) | {"stride_h": stride, "stride_w": stride}
        return super().transpose_conv(op)

    def global_pool(self, op):
        shape = self.image()
        size = {"filter_height": shape[1], "filter_width": shape[2], "stride_h": shape[1], "stride_w": shape[2]}
        return self.op(op, self.data(shape), padding="VALID", **size)

    def max_pool(self, op):
        height, width = self.kernel()
        window = self.window() | {"fused_activation_function": "NONE"}
        return self.spelled(op, self.data(self.image()), filter_height=height, filter_width=width, **window)

    def reduction(self, op):
        shape = self.choice(self.shape(), self.image())
        first = self.between(0, len(shape) - 1)
        axes = self.rng.permutation(range(first, self.between(first + 1, len(shape)))) - self.choice(0, len(shape))
        x = self.data(shape)
        y = self.choice(self.like(x), self.result(4)) if op == "MEAN" else self.like(x)
        return self.op(op, x, axes.tolist(), out=y, keep_dims=self.choice(False, True))

    def mapping(self, op):
        options = {"alpha": self.rng.uniform(-0.5, 1.5)} if op == "LEAKY_RELU" else {}
        shape = [*self.shape(3)[: self.between(0, 3)], 300]
        return self.spelled(op, self.data(shape, 2 if op == "EXP" else 8), out=self.result(), **options)

    def clip(self, op):
        x = self.data(self.shape())
        return self.op(op, x, self.constant(random_array(self.rng, (), self.dtype), x.scale, x.zero_point))

    def requantize(self, op):
        dtype = self.choice(np.int8, np.int16 if self.is_wide else np.uint8)
        return self.op(op, self.data([4, 500]), out=self.value(None, *self.encoding(dtype=dtype)))

    def reshape(self, op):
        shape = self.shape()
        if op == "SQUEEZE":
            return self.spelled(op, self.data([*shape[:3], 1]), squeeze_dims=[-1])
        if op == "EXPAND_DIMS":
            return self.spelled(op, self.data(shape), self.between(-len(shape) - 1, len(shape)))
        return self.spelled(op, self.data(shape), [-1, *self.rng.permutation(shape)[1:].tolist()])

    def slice(self, op):
        shape = self.shape()
        begin = [self.between(0, size - 1) for size in shape]
        end = [self.between(first + 1, size) for first, size in zip(begin, shape, strict=True)]
        if op == "SLICE":
            return self.spelled(op, self.data(shape), begin, np.int32(end) - np.int32(begin))
        masks = {name: self.between(0, 2 ** len(shape) - 1) for name in ("begin_mask", "end_mask", "shrink_axis_mask")}
        steps = [*(self.between(1, 3) for _ in shape[1:]), 1]
        return self.spelled(op, self.data(shape), begin, end, steps, **masks)

    def split(self, op):
        shape, count = self.shape(), self.between(1, 3)
        axis = self.between(-len(shape), len(shape) - 1)
        sizes = {"SPLIT": [2] * count, "SPLIT_V": self.shape(count), "UNPACK": [1] * count}[op]
        shape[axis] = sum(sizes)
        x = self.data(shape)
        if op == "UNPACK":
            return self.op(op, x, out=[self.like(x) for _ in sizes], axis=axis, num=count)
        source = self.real("DEQUANTIZE", x) if self.in_float else x
        operands = (axis, source) if op == "SPLIT" else (source, sizes, axis)
        parts = self.op(op, *operands, out=[self.like(source) for _ in sizes], num_splits=count)
        return [self.op("QUANTIZE", part, out=self.result()) for part in parts] if self.in_float else parts

    def join(self, op):
        shape, encoding = self.shape(self.between(1, 3 if op == "PACK" else 4)), self.encoding()
        rank = len(shape) + (op == "PACK")
        options, parts = {"axis": self.between(-rank, rank - 1)}, []
        for _ in range(self.between(1, 3)):
            if op != "PACK":
                shape[options["axis"]] = self.between(1, 6)
            parts.append(self.input(shape, *encoding))
        return self.op(op, *parts, **options, **({"values_count": len(parts)} if op == "PACK" else {}))

    def float_pair(self, op):
        parts = [self.real("DEQUANTIZE", self.data([3, 100])) for _ in range(2)]
        return self.op("QUANTIZE", self.real(op, *parts), out=self.result())

    def pad(self, op):
        shape = self.choice(self.shape(), self.image())
        x = self.data(shape)
        borders = [[self.choice(0, 0, 1, 2), self.choice(0, 0, 3, 40 if i == 1 else 1)] for i in range(len(shape))]
        fill = [self.constant(random_array(self.rng, [1], self.dtype), x.scale, x.zero_point)] * (op == "PADV2")
        return self.spelled(op, x, borders, *fill)

    def tile(self, op):
        shape = [*self.shape(), 2][: self.between(1, 5)]
        return self.op(op, self.data(shape), [self.choice(1, 1, 2, 3) for _ in shape])

    def transpose(self, op):
        shape = self.shape()
        if len(shape) == 4:
            shape[self.between(0, 3)] = 1
        return self.spelled(op, self.data(shape), self.rng.permutation(len(shape)).tolist())

    def resize(self, op):
        options, factor = (
            self.choice({}, {"align_corners": True}, {"half_pixel_centers": True}),
            self.choice(1, 2, 4, 8),
        )
        shape = [1, *self.choice(self.shape(3), self.shape(3), [1, 1, 5])]
        sizes = [factor * (size - 1) + 1 if "align_corners" in options else factor * size for size in shape[1:3]]
        return self.spelled(op, self.data(shape), [5, 3] if shape[1:3] == [1, 1] else sizes, **options)

    def float_chain(self, op):
        """Two chains on one DEQUANTIZE, and a hard-swish that is spelled out."""
        x = self.real("DEQUANTIZE", self.data([2, 300]))
        first = self.real(op, x)
        second = self.real(self.choice("NEG", "SQUARE", "ABS"), self.real(self.choice("COS", "TANH"), first))
        x = self.real("DEQUANTIZE", self.data([2, 300]))
        gated = self.real("MUL", x, self.real("ADD", x, 3.0, fused_activation_function="RELU6"))
        return [self.op("QUANTIZE", y, out=self.result()) for y in (first, second, self.real("DIV", gated, 6.0))]
