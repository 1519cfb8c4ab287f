"""Operators on either side of Vela's limits, and a way to ask Vela about them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from quantized_layers import Layers
from tflite_models import random_array

IMAGE = (1, 9, 10, 4)
NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def left_by_vela(model):
    """The operators that Vela leaves on the CPU, by the name of their first result."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.tflite").write_bytes(model)
        vela = [Path(sys.executable).with_name("vela"), "--accelerator-config", "ethos-u55-128", "--output-dir", folder]
        vela += ["--tensor-allocator", "LinearAlloc"]  # the default takes minutes for hundreds of outputs
        done = subprocess.run([*vela, Path(folder, "m.tflite")], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        result = flatbuffer_utils.read_model(str(Path(folder, "m_vela.tflite")))
    graph, left = result.subgraphs[0], {}
    for op in graph.operators or []:
        code = result.operatorCodes[op.opcodeIndex]
        if code.customCode != b"ethos-u":
            left[graph.tensors[op.outputs[0]].name.decode()] = NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
    return left


def pair(value):
    return value if isinstance(value, tuple) else (value, value)


class Cases(Layers):
    """Operators of given shapes, with random weights and quantization. `x` is a shape or a value."""

    def of(self, x):
        return self.data(x) if isinstance(x, tuple) else x

    def depth(self, x):
        return self.graph.tensors[x.index].shape[-1]

    def sliding(self, stride, padding, dilation=None):
        options = dict(zip(("stride_h", "stride_w"), pair(stride), strict=True))
        if dilation:
            options |= dict(zip(("dilation_h_factor", "dilation_w_factor"), pair(dilation), strict=True))
        return options | {"padding": padding} | self.activation()

    def conv(self, x, kernel=3, stride=1, padding="SAME", dilation=1, groups=1, depth=None):
        x = self.of(x)
        w, b, y = self.weighted(x, [6, *pair(kernel), (depth or self.depth(x)) // groups], 0)
        return self.op("CONV_2D", x, w, b, out=y, **self.sliding(stride, padding, dilation))

    def depthwise(self, x, kernel=3, stride=1, padding="SAME", dilation=1, multiplier=1, depth=None):
        x = self.of(x)
        w, b, y = self.weighted(x, [1, *pair(kernel), (depth or self.depth(x)) * multiplier], 3)
        options = self.sliding(stride, padding, dilation)
        return self.op("DEPTHWISE_CONV_2D", x, w, b, out=y, depth_multiplier=multiplier, **options)

    def transposed(self, shape, size, kernel=3, stride=2, padding="SAME", bias=True):
        x = self.data(shape)
        w, b, y = self.weighted(x, [6, *pair(kernel), shape[3]], 0, bias)
        operands = [[shape[0], *size, 6], w, x, *([b] if b else [])]
        return self.op("TRANSPOSE_CONV", *operands, out=y, **self.sliding(stride, padding))

    def dense(self, shape):
        x = self.data(shape)
        w, b, y = self.weighted(x, [6, shape[-1]], 0)
        return self.op("FULLY_CONNECTED", x, w, b, out=y)

    def pooled(self, kind, x, kernel, stride, padding):
        sizes = dict(zip(("filter_height", "filter_width"), pair(kernel), strict=True))
        return self.op(f"{kind}_POOL_2D", self.of(x), **sizes, **self.sliding(stride, padding))

    def moved(self, op, x, *operands, **options):
        """An operator that keeps the quantization."""
        return self.op(op, self.of(x), *operands, **options)

    def rescaled(self, op, x, *operands, **options):
        operands = [self.data(other) if isinstance(other, tuple) else other for other in operands]
        return self.op(op, self.of(x), *operands, out=self.result(), **options)

    def weights_like(self, shape):
        return self.constant(random_array(self.rng, shape, self.dtype), *self.encoding()[1:])

    def padded_with(self, shape, amounts, fill=None):
        x = self.data(shape)
        fill = np.array(x.zero_point if fill is None else fill, self.dtype)
        return self.op("PADV2", x, amounts, self.constant(fill, x.scale, x.zero_point))

    def probabilities(self, shape):
        encoding = (2.0**-15, 0) if self.is_wide else (2.0**-8, np.iinfo(self.dtype).min)
        return self.op("SOFTMAX", self.data(shape), out=self.value(None, self.dtype, *encoding), beta=0.7)

    def in_float(self, shape, *ops):
        x = self.op("DEQUANTIZE", self.data(shape, 3), out=self.value(None, np.float32))
        for op in ops:
            x = self.op(op, x)
        return self.op("QUANTIZE", x, out=self.result())

    def moved_in_float(self, op, shape, *operands):
        x = self.data(shape)
        floats = self.op("DEQUANTIZE", x, out=self.value(None, np.float32))
        return self.op("QUANTIZE", self.op(op, floats, *operands), out=self.like(x))

    def dilated_through_batches(self, layer, shape, block, paddings, crops, **options):
        x = self.moved("SPACE_TO_BATCH_ND", shape, block, paddings)
        return self.moved("BATCH_TO_SPACE_ND", layer(x, padding="VALID", depth=shape[3], **options), block, crops)

    def dilated_sequence(self):
        x = self.moved("EXPAND_DIMS", self.moved("SPACE_TO_BATCH_ND", (1, 36, 4), [2], [[0, 0]]), 1)
        w, b, y = self.weighted(x, [6, 1, 3, 4], 0)
        y = self.op("CONV_2D", x, w, b, out=y, **self.sliding(1, "VALID"))
        return self.moved("BATCH_TO_SPACE_ND", self.moved("RESHAPE", y, [2, 16, 6]), [2], [[0, 0]])


WIDE = (1, 20, 22, 4)
NEAREST = "RESIZE_NEAREST_NEIGHBOR"

# What Vela leaves on the CPU, by the rule that rescues it.
RESCUED = {
    "rescue_padded_convolution": [
        lambda n: n.conv(WIDE, 5, 4),
        lambda n: n.conv(WIDE, (3, 1), (1, 5)),
        lambda n: n.conv((2, 1, 40, 4), (1, 9), (1, 4)),
        lambda n: n.conv(WIDE, (11, 7), (4, 3)),
    ],
    "rescue_long_stride": [
        lambda n: n.conv(WIDE, 7, 4, groups=2),
        lambda n: n.conv(WIDE, 3, 4, "VALID", dilation=2),
        lambda n: n.conv(WIDE, 3, (6, 1), dilation=(1, 2)),
        lambda n: n.depthwise(WIDE, 4, 4, "VALID"),
        lambda n: n.depthwise(WIDE, 7, (5, 6), multiplier=2),
        lambda n: n.depthwise(WIDE, (20, 22), (20, 22), "VALID"),
        lambda n: n.depthwise(WIDE, 3, (19, 2), "VALID"),
    ],
    "rescue_padded_max_pool": [lambda n: n.pooled("MAX", WIDE, 5, 4, "SAME")],
    "rescue_padded_average_pool": [
        lambda n: n.pooled("AVERAGE", WIDE, 5, 4, "SAME"),
        lambda n: n.pooled("AVERAGE", WIDE, (8, 2), (6, 3), "SAME"),
    ],
    "rescue_mean": [
        lambda n: n.rescaled("MEAN", IMAGE, [3], keep_dims=True),
        lambda n: n.moved("MEAN", IMAGE, [-1, 2]),
        lambda n: n.rescaled("MEAN", IMAGE, [1, 3]),
        lambda n: n.rescaled("MEAN", (9, 10, 4), [-1]),
        lambda n: n.rescaled("MEAN", (2, 9, 10, 4), [1, 2]),
        lambda n: n.rescaled("MEAN", (2, 70, 70, 2), [1, 2]),
        lambda n: n.rescaled("MEAN", (1, 5000, 3), [1]),
    ],
    "rescue_space_to_depth": [
        lambda n: n.moved("SPACE_TO_DEPTH", WIDE, block_size=2),
        lambda n: n.moved("SPACE_TO_DEPTH", (2, 9, 6, 1), block_size=3),
    ],
    "rescue_depth_to_space": [
        lambda n: n.moved("DEPTH_TO_SPACE", IMAGE, block_size=2),
        lambda n: n.moved("DEPTH_TO_SPACE", (2, 3, 4, 18), block_size=3),
    ],
    "rescue_gather": [
        lambda n: n.moved("GATHER", IMAGE, [3, 0, 1, 1], axis=3),
        lambda n: n.moved("GATHER", IMAGE, [[8, 2], [3, 4]], axis=-3),
        lambda n: n.moved("GATHER", (5, 7), 3, axis=0),
    ],
    "rescue_nearest_neighbor": [
        lambda n: n.moved(NEAREST, IMAGE, [27, 30]),
        lambda n: n.moved(NEAREST, IMAGE, [9, 50], half_pixel_centers=True),
        lambda n: n.moved(NEAREST, IMAGE, [18, 20], align_corners=True),
        lambda n: n.moved(NEAREST, IMAGE, [4, 15]),
        lambda n: n.moved(NEAREST, (1, 2, 2, 3), [82, 94]),
    ],
    "rescue_batched_transpose": [lambda n: n.moved("TRANSPOSE", (2, 260, 260, 2), [0, 3, 2, 1])],
    "rescue_transpose_conv": [
        lambda n: n.transposed(IMAGE, (27, 30), 3, 3),
        lambda n: n.transposed(IMAGE, (34, 40), (7, 5), 4, bias=False),
        lambda n: n.transposed(IMAGE, (17, 19), 3, 2),
        lambda n: n.transposed(IMAGE, (20, 22), 3, 2, "VALID"),
        lambda n: n.transposed((2, 9, 10, 4), (27, 12), (2, 3), (3, 1), "VALID"),
        lambda n: n.transposed(IMAGE, (9, 20), 4, (1, 2)),
    ],
    "rescue_dilation": [
        lambda n: n.dilated_through_batches(n.conv, WIDE, [2, 2], [[2, 2], [2, 2]], [[0, 0], [0, 0]]),
        lambda n: n.dilated_through_batches(n.conv, WIDE, [3, 2], [[3, 4], [0, 0]], [[0, 1], [0, 0]]),
        lambda n: n.dilated_through_batches(n.depthwise, WIDE, [4, 1], [[8, 0], [1, 1]], [[1, 2], [2, 0]]),
    ],
    "rescue_softmax": [lambda n: n.probabilities((1, 257, 256, 2))],
    "rescue_float_function": [
        lambda n, op=op: n.in_float(IMAGE, op) for op in ("EXP", "GELU", "TANH", "NEG", "SQUARE")
    ],
    "rescue_float_movement": [
        lambda n: n.moved_in_float("SLICE", IMAGE, [0, 1, 2, 0], [1, 4, 3, 4]),
        lambda n: n.moved_in_float("TRANSPOSE", IMAGE, [0, 2, 1, 3]),
        lambda n: n.moved_in_float("PAD", IMAGE, [[0, 0], [1, 2], [0, 1], [0, 0]]),
    ],
}

# Vela fails on these, instead of leaving them on the CPU.
FATAL = {
    "rescue_padded_convolution": [
        lambda n: n.conv(n.moved("PAD", WIDE, [[0, 0], [2, 2], [2, 1], [0, 0]]), 5, 4, "VALID", depth=4),
        lambda n: n.conv(n.padded_with(WIDE, [[0, 0], [0, 0], [1, 0], [0, 0]]), 3, 4, "VALID", depth=4),
    ],
    "rescue_nearest_neighbor": [lambda n: n.moved(NEAREST, (2, 9, 10, 4), [18, 20])],
    "rescue_batched_bilinear": [
        lambda n: n.moved("RESIZE_BILINEAR", (2, 9, 10, 4), [18, 20]),
        lambda n: n.moved("RESIZE_BILINEAR", (3, 6, 6, 4), [12, 12], half_pixel_centers=True),
    ],
}

# Close to those, and on the NPU as they are.
TAKEN = [
    lambda n: n.conv(WIDE, 3, 5, "VALID"),
    lambda n: n.conv(WIDE, 2, 4),
    lambda n: n.conv(n.moved("PAD", WIDE, [[0, 0], [3, 2], [2, 1], [0, 0]]), 3, 4, "VALID", depth=4),
    lambda n: n.conv((1, 1, 40, 4), (1, 7), (4, 1)),
    lambda n: n.conv(WIDE, 3, 1, dilation=5),
    lambda n: n.conv((2, 9, 9, 4), groups=2),
    lambda n: n.depthwise(WIDE, 3, 3, multiplier=2),
    lambda n: n.pooled("MAX", WIDE, 3, 4, "VALID"),
    lambda n: n.pooled("AVERAGE", (1, 20, 20, 4), 10, 10, "SAME"),
    lambda n: n.transposed(IMAGE, (18, 20), 3, 2),
    lambda n: n.transposed(IMAGE, (19, 21), 3, 2, "VALID"),
    lambda n: n.transposed((1, 1, 10, 4), (1, 20), (1, 3), (1, 2)),
    lambda n: n.dilated_sequence(),
    lambda n: n.dense((3, 20)),
    lambda n: n.rescaled("MEAN", IMAGE, [1, 2]),
    lambda n: n.rescaled("MEAN", (1, 90, 1, 4), [3]),
    lambda n: n.rescaled("MEAN", (9, 10), [0]),
    lambda n: n.rescaled("SUM", IMAGE, [1, 2]),
    lambda n: n.moved("REDUCE_MAX", IMAGE, [1, 2]),
    lambda n: n.moved(NEAREST, IMAGE, [36, 40]),
    lambda n: n.moved(NEAREST, IMAGE, [17, 19], align_corners=True),
    lambda n: n.moved(NEAREST, (1, 1, 10, 4), [1, 20]),
    lambda n: n.moved("TRANSPOSE", (1, 3, 260, 260), [0, 2, 3, 1]),
    lambda n: n.moved("TRANSPOSE", (2, 9, 10, 4), [0, 1, 3, 2]),
    lambda n: n.moved("PAD", IMAGE, [[0, 0], [1, 1], [0, 0], [2, 1]]),
    lambda n: n.padded_with(IMAGE, [[0, 0], [1, 1], [0, 0], [2, 1]], fill=3),
    lambda n: n.moved("MIRROR_PAD", IMAGE, [[0, 0], [1, 2], [2, 1], [0, 0]], mode="REFLECT"),
    lambda n: n.moved("STRIDED_SLICE", IMAGE, [0, 1, 1, 0], [1, 9, 9, 4], [1, 2, 5, 1]),
    lambda n: n.rescaled("BATCH_MATMUL", (2, 3, 20), n.weights_like((20, 5))),
    lambda n: n.rescaled("ADD", (2, 9, 1, 4), (1, 1, 10, 4)),
    lambda n: n.rescaled("MUL", IMAGE, n.weights_like(())),
    lambda n: n.op("ADD", n.input(IMAGE, np.int32), n.input(IMAGE, np.int32)),
    lambda n: n.op("ARG_MAX", n.data(IMAGE), 3, out=n.value(None, np.int32), output_type="INT32"),
    lambda n: n.probabilities((3, 5, 2)),
]

# On the CPU, with no rescue.
LOST = [
    lambda n: n.pooled("AVERAGE", WIDE, 9, 1, "SAME"),
    lambda n: n.pooled("MAX", (1, 300, 2, 4), (300, 1), 1, "VALID"),
    lambda n: n.moved("RESIZE_BILINEAR", IMAGE, [36, 40], half_pixel_centers=True),
    lambda n: n.moved("STRIDED_SLICE", IMAGE, [0, 1, 1, 0], [1, 9, 9, 4], [1, 1, 1, 2]),
    lambda n: n.moved("TRANSPOSE", (1, 260, 260, 2), [3, 0, 2, 1]),
    lambda n: n.op("TRANSPOSE", n.input(IMAGE, np.int32), [0, 3, 2, 1]),
    lambda n: n.moved("REVERSE_V2", IMAGE, [1]),
    lambda n: n.moved(
        "GATHER", IMAGE, n.op("ARG_MAX", n.data((3, 4)), 1, out=n.value(None, np.int32), output_type="INT32"), axis=3
    ),
    lambda n: n.op("ARG_MAX", n.data(IMAGE), 1, out=n.value(None, np.int32), output_type="INT32"),
    lambda n: n.op("RESHAPE", n.input(IMAGE, np.int8), [360]),
    lambda n: n.op("QUANTIZE", n.input(IMAGE), out=n.result()),
    lambda n: n.rescaled("ADD", IMAGE, ()),
    lambda n: n.in_float(IMAGE, "SIN"),
]
