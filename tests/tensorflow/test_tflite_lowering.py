"""Each rule that converts a frozen graph to TFLite, against TensorFlow and its interpreter."""

import functools
import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from helpers import ROOT, assert_same, noise, regraft_json
from tensorflow_oracle import run_tflite
from tflite_conversions import const, convert, freeze, positive

op = tf.raw_ops
IMAGE = (2, 7, 8, 3)
SEQUENCE = (2, 9, 3)
MATRIX = (4, 5)
MASK = noise(*MATRIX) > 0
UNIT = [1, 1, 1, 1]


def case(body, *inputs, ops=None, **options):
    """`ops` lists the operators of the result, where they matter."""
    return body, inputs or [MATRIX], ops, options


def once_each(cases, converter, tmp_path_factory):
    """A function that converts and compares the case of a name, once."""

    @functools.cache
    def by_name(name):
        body, inputs, _, options = cases[name]
        return converter(tmp_path_factory.mktemp("case"), body, *inputs, **options)

    return by_name


def conv(x, stride=1, padding="SAME", **options):
    return tf.nn.conv2d(x, const(3, 2, x.shape[-1], 4), [1, stride, stride, 1], padding, **options)


def depthwise(x, padding="SAME", strides=UNIT, **options):
    return op.DepthwiseConv2dNative(input=x, filter=const(3, 2, 3, 2), strides=strides, padding=padding, **options)


def deconv(x, size, stride, padding):
    return tf.nn.conv2d_transpose(x, const(3, 3, 5, 3), [2, *size, 5], [1, stride, stride, 1], padding)


def dense(x, units=6):
    return tf.matmul(x, const(x.shape[-1], units))


def batch_norm(x, kind=op.FusedBatchNormV3, training=False, data_format="NHWC"):
    n = x.shape[1 if data_format == "NCHW" else -1]
    statistics = {"mean": [], "variance": []} if training else {"mean": const(n, seed=3), "variance": positive(n)}
    options = {"epsilon": 0.01, "is_training": training, "data_format": data_format}
    return kind(x=x, scale=const(n), offset=const(n, seed=4), **statistics, **options)[0]


def lstm_cell(x):
    i, j, f, o = tf.split(tf.nn.bias_add(dense(x, 12), const(12)), 4, 1)
    return tf.sigmoid(i) * tf.tanh(j) + tf.sigmoid(f + 1.0) * o


def gelu_by_erf(x):
    return 0.5 * x * (1 + tf.erf(x / 2**0.5))


def clamp(x, low, high):
    return tf.minimum(tf.maximum(x, low), high)


UNARY = "Abs Neg Sign Ceil Floor Round Rint Exp Sin Cos Tan Reciprocal Inv Square Sigmoid Tanh ZerosLike OnesLike"
ACTIVATIONS = "Relu Relu6 LeakyRelu Elu Selu Softplus Softsign"
BINARY = """Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Maximum Minimum SquaredDifference DivNoNan MulNoNan
            Less LessEqual Greater GreaterEqual Equal NotEqual"""
SPECIAL = np.array([0, 1, np.inf, -np.inf, np.nan], np.float32)

OPERATORS = {
    **{name: case(lambda x, name=name: getattr(op, name)(x=x)) for name in UNARY.split()},
    **{name: case(lambda x, name=name: getattr(op, name)(features=x * 30)) for name in ACTIVATIONS.split()},
    **{name: case(lambda x, y, name=name: getattr(op, name)(x=x, y=y), (2, 1, 4), (3, 1)) for name in BINARY.split()},
    "roots": case(lambda x: [tf.log(x), tf.sqrt(x), tf.rsqrt(x), x ** const(5)], positive(*MATRIX)),
    "near zero": case(lambda x: [tf.log1p(x) / x, tf.expm1(x) / x], np.geomspace(1e-9, 2, 200, dtype=np.float32)),
    "complex": case(lambda x: [tf.real(x), tf.imag(x), abs(x)], noise(3) + 1j * positive(3)),
    "truncating division": case(lambda x: op.TruncateDiv(x=x, y=-3), np.arange(-4, 4, dtype=np.int32)),
    "xor": case(lambda x: tf.bitwise.bitwise_xor(x, 5), np.arange(-4, 4, dtype=np.int32)),
    "unique": case(lambda x: list(tf.unique(tf.floor(x))), (9,)),
    "segments": case(
        lambda x: [getattr(tf, f"unsorted_segment_{f}")(x, [2, 0, -1, 2], 4) for f in ("sum", "prod", "max", "min")]
    ),
    "sparse_to_dense of one value": case(
        lambda x: [
            op.SparseToDense(sparse_indices=places, output_shape=[6], sparse_values=x[0, 0], default_value=2.0)
            for places in ([1, 4], 3)
        ]
    ),
    "sparse_to_dense": case(
        lambda x: op.SparseToDense(
            sparse_indices=[[0, 2], [1, 1]], output_shape=[2, 3], sparse_values=x, default_value=7
        ),
        (2,),
    ),
    "deconv3d": case(
        lambda x: tf.nn.conv3d_transpose(x, const(2, 3, 2, 4, 3), [1, 4, 3, 7, 4], [1, 2, 1, 2, 1]), (1, 2, 3, 4, 3)
    ),
    "default": case(lambda x: x * tf.placeholder_with_default(2.0, [])),
    "truncation": case(lambda x, y: op.TruncateDiv(x=x, y=y), MATRIX, (5,)),
    "shift": case(lambda x: tf.bitwise.right_shift(x, [[0], [2], [31]]), np.arange(-9, 9, dtype=np.int32)),
    "bitcast": case(lambda x: [tf.bitcast(x, tf.int32), tf.bitcast(x, tf.uint8), tf.bitcast(x, tf.int64)], (3, 2)),
    "sorted segments": case(lambda x: tf.segment_sum(x, [1, 1, 3, 4])),
    "diagonals": case(lambda x: [op.MatrixDiag(diagonal=x), tf.linalg.diag(x), tf.linalg.set_diag(x, const(4))]),
    "spectra": case(lambda x: [abs(tf.signal.rfft(x, [n])) for n in (4, 8)] + [abs(tf.signal.rfft2d(x, [4, 8]))]),
    "halves": case(tf.round, np.arange(-3, 3, 0.5, dtype=np.float32)),
    "special values": case(lambda x: [tf.is_nan(x), tf.is_inf(x), tf.is_finite(x), tf.div_no_nan(1.0, x)], SPECIAL),
    "logic": case(lambda a, b: [a & b, a | b, ~a, tf.reduce_any(a, 0), tf.reduce_all(a, 1)], MASK, MASK[0]),
    "softmax": case(lambda x: [op.Softmax(logits=x), op.LogSoftmax(logits=x)], IMAGE),
    "atan2": case(tf.atan2, MATRIX, MATRIX),
    "clip": case(lambda x: op.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=2.0)),
    "add_n": case(lambda *xs: tf.add_n(xs), MATRIX, MATRIX, MATRIX),
    "select": case(lambda c, x, y: [tf.where(c, x, y), tf.where(c[:, 0], x, y)], MASK, MATRIX, MATRIX),
    "select_v2": case(lambda c, x: tf.where_v2(c, x, 1.0), MASK, (2, 1, 5)),
    "reductions": case(
        lambda x: [
            reduce(x, axes, keep)
            for reduce in (tf.reduce_mean, tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min)
            for axes, keep in (([1, 2], True), (-1, False), (None, False), ([], False), (np.int64(0), True))
        ],
        (2, 3, 2, 3),
    ),
    "l2_loss": case(tf.nn.l2_loss),
    "arg_max": case(lambda x: [tf.argmax(x, 1), tf.argmin(x, -2, output_type=tf.int32)]),
    "cumsum": case(lambda x: [tf.cumsum(x), tf.cumsum(x, -1, exclusive=True, reverse=True)]),
    "top_k": case(lambda x: list(tf.nn.top_k(x, 3))),
    "bucketize": case(lambda x: op.Bucketize(input=x, boundaries=[-1, 0, 2])),
    "random": case(lambda x: x + tf.floor(tf.random.uniform([5])) + tf.floor(tf.sigmoid(tf.random.normal([5])))),
    "fake_quant": case(
        lambda x: [
            tf.fake_quant_with_min_max_args(x, -1.3, 2.1),
            tf.fake_quant_with_min_max_vars(x, 0.2, 3.0, num_bits=4, narrow_range=True),
            tf.fake_quant_with_min_max_vars_per_channel(x, -positive(5), positive(5, seed=5)),
        ]
    ),
    "conv": case(lambda x: [conv(x), conv(x, 2), conv(x, 3, "VALID"), conv(x, dilations=[1, 2, 3, 1])], IMAGE),
    "conv explicit": case(lambda x: conv(x, 2, [[0, 0], [2, 0], [1, 3], [0, 0]]), IMAGE),
    "conv groups": case(lambda x: tf.nn.conv2d(x, const(3, 3, 2, 6), UNIT, "SAME"), (1, 5, 5, 4)),
    "conv of an input": case(lambda x, w: tf.nn.conv2d(x, w, UNIT, "SAME"), IMAGE, (2, 3, 3, 5)),
    "depthwise": case(lambda x: [depthwise(x), depthwise(x, "VALID", [1, 2, 2, 1])], IMAGE),
    "deconv": case(
        lambda x: [deconv(x, [14, 15], 2, "SAME"), deconv(x, [15, 18], 2, "VALID"), deconv(x, [7, 8], 1, "SAME")], IMAGE
    ),
    "conv3d": case(lambda x: tf.nn.conv3d(x, const(2, 3, 2, 3, 4), [1, 2, 1, 2, 1], "SAME"), (1, 4, 5, 6, 3)),
    "matmul": case(lambda x: [tf.matmul(x, const(4, 3), True), tf.matmul(x, const(3, 5), False, True)]),
    "matmul of inputs": case(lambda x, y: [tf.matmul(x, y, True), tf.matmul(x, y, False, True)], MATRIX, MATRIX),
    "batch_matmul": case(lambda x, y: [tf.matmul(x, y, adjoint_b=True), dense(x)], IMAGE, (7, 2, 3)),
    "pools": case(
        lambda x: [
            pool(x, [3, 2], [2, 3], p) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool) for p in ("SAME", "VALID")
        ],
        IMAGE,
    ),
    "max_pool_v2": case(lambda x: op.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=UNIT, padding="SAME"), IMAGE),
    "bias_add": case(lambda x: [tf.nn.bias_add(x, const(3)), tf.nn.bias_add(x, const(9), "NCHW")], SEQUENCE),
    "batch_norm": case(lambda x: [batch_norm(x, kind) for kind in (op.FusedBatchNorm, op.FusedBatchNormV2)], IMAGE),
    "batch_norm in training": case(lambda x: batch_norm(conv(x), training=True), IMAGE),
    "lrn": case(lambda x: tf.nn.lrn(x, 1, 2.0, 0.3, 0.75), IMAGE),
    "resize": case(
        lambda x: [
            resize(x, size, **options)
            for resize in (tf.image.resize_bilinear, tf.image.resize_nearest_neighbor)
            for size in ([14, 16], [4, 13])
            for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})
        ],
        IMAGE,
    ),
    "depth and space": case(lambda x: [tf.depth_to_space(x, 2), tf.space_to_depth(x, 2)], (1, 4, 6, 8)),
    "batch and space": case(
        lambda x: [
            tf.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 1]]),
            tf.batch_to_space_nd(x, [2, 1], [[1, 2], [0, 1]]),
        ],
        IMAGE,
    ),
    "input as output": case(lambda x: [x, x]),
    "constant as output": case(lambda x: [-x, const(3)]),
    "pass through": case(lambda x: tf.identity_n([tf.stop_gradient(-x), tf.check_numerics(x * x, "")])),
    "reshapes": case(lambda x: [tf.reshape(x, [-1, 2]), tf.expand_dims(x, -1), tf.squeeze(x)], (4, 1, 5)),
    "reshapes of open sizes": case(
        lambda x: [tf.reshape(x, tf.reverse(tf.shape(x), [0])), tf.expand_dims(x, 1), tf.squeeze(x, [2])],
        (4, 5, 1),
        open_axes=[0, 1],
    ),
    "shapes": case(
        lambda x: (
            [tf.shape(x, out_type=tf.int64), op.ShapeN(input=[x, x[0]]), tf.size(x), tf.zeros_like(x)]
            + [tf.ones_like(x), tf.range(tf.shape(x)[0]), tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1])]
        ),
        open_axes=[0],
    ),
    "rank": case(lambda x: tf.rank(tf.squeeze(x)), (4, 1), open_axes=[0, 1]),
    "transpose": case(lambda x: tf.transpose(x, np.array([2, 0, 3, 1], np.int64)), IMAGE),
    "concat": case(lambda x, y: [tf.concat([x, y], -1), op.Concat(concat_dim=0, values=[x, y, x])], MATRIX, MATRIX),
    "pack": case(lambda x, y: [tf.stack([x, y], -1), tf.stack([x], 1), tf.unstack(x, axis=-2)], MATRIX, MATRIX),
    "unpack of i64": case(tf.unstack, np.arange(6).reshape(3, 2)),
    "split": case(lambda x: [tf.split(x, 2), tf.split(x, [1, -1, 2], -1), op.Split(axis=0, value=x, num_split=1)]),
    "slice": case(lambda x: tf.slice(x, [1, 2], [-1, 2])),
    "strided_slice": case(lambda x: [x[1, ::-2], x[..., None, -1], x[None, :, 2:5, None], x[..., :]], SEQUENCE),
    "pad": case(
        lambda x: [tf.pad(x, [[1, 0], [2, 3]], **o) for o in ({}, {"constant_values": 2}, {"mode": "REFLECT"})]
    ),
    "tile": case(lambda x: tf.tile(x, [2, 3])),
    "reverse": case(lambda x: [tf.reverse(x, [-1]), tf.reverse(x, [0, 2, 3])], IMAGE),
    "reverse_sequence": case(lambda x: tf.reverse_sequence(x, [2, 5, 1, 3], 1, 0)),
    "gather": case(
        lambda x, i: [tf.gather(x, i, axis=-1), op.Gather(params=x, indices=i), tf.gather(x, i, axis=1, batch_dims=1)],
        MATRIX,
        np.array([[0, 3], [1, 1], [2, 0], [3, 2]]),
    ),
    "gather_nd": case(lambda x: [tf.gather_nd(x, [[1, 2], [3, 0]]), tf.scatter_nd([[4], [0], [4], [2]], x, [6, 5])]),
    "where": case(tf.where, MASK),
    "one_hot": case(lambda i: [tf.one_hot(i, 4), tf.one_hot(i, 3, 5, -1, axis=0)], np.array([2, 0, -1, 7])),
    "broadcast_to": case(lambda x: tf.broadcast_to(x, [3, 4, 5]), (4, 1)),
    "cast": case(lambda x: [tf.cast(x, to) for to in (tf.int32, tf.int64, tf.bool, tf.float64, tf.float16)]),
}

FUSIONS = {
    "conv bias batch_norm relu6": case(
        lambda x: tf.nn.relu6(batch_norm(tf.nn.bias_add(conv(x), const(4)))), IMAGE, ops="CONV_2D"
    ),
    "depthwise scales": case(lambda x: const(6) * depthwise(x) / 3 - const(1, 6), IMAGE, ops="DEPTHWISE_CONV_2D"),
    "deconv batch_norm": case(lambda x: batch_norm(deconv(x, [14, 16], 2, "SAME")), IMAGE, ops="TRANSPOSE_CONV"),
    "conv3d bias": case(
        lambda x: tf.nn.relu(tf.nn.conv3d(x, const(2, 2, 2, 3, 4), [1] * 5, "VALID") * const(4) + const(4)),
        (1, 3, 4, 5, 3),
        ops="CONV_3D",
    ),
    "dense": case(lambda x: clamp(dense(x) * const(6) + const(6), -1, 1), ops="FULLY_CONNECTED"),
    "scaled input": case(lambda x: conv(x / 255), IMAGE, ops="CONV_2D"),
    "transposed factors": case(
        lambda x, y: tf.matmul(tf.transpose(x, [0, 2, 1]), tf.transpose(y, [0, 2, 1])),
        SEQUENCE,
        (2, 4, 9),
        ops="BATCH_MATMUL",
    ),
    "quantized weights": case(
        lambda x: tf.matmul(x, tf.fake_quant_with_min_max_args(const(5, 3))), ops="FULLY_CONNECTED"
    ),
    "shared weights": case(lambda x: [conv(x) * 2, conv(-x) * 3], IMAGE),
    "conv used twice": case(lambda x: [y := conv(x), y + const(4)], IMAGE, ops="CONV_2D ADD"),
    "scale after activation": case(lambda x: tf.nn.relu(conv(x)) * const(4), IMAGE, ops="CONV_2D MUL"),
    "scale along the width": case(lambda x: conv(x) * const(4, 1), (1, 4, 4, 3), ops="CONV_2D MUL"),
    "bias that adds an axis": case(lambda x: dense(x) + const(1, 1, 6), ops="FULLY_CONNECTED ADD"),
    "bias that adds channels": case(lambda x: dense(x, 1) + const(6), ops="FULLY_CONNECTED ADD"),
    "subtracted from a bias": case(lambda x: const(6) - dense(x), ops="FULLY_CONNECTED SUB"),
    "conv1d": case(
        lambda x: tf.nn.relu(tf.nn.conv1d(x, const(3, 3, 4), 1, "SAME") + const(4)),
        SEQUENCE,
        ops="RESHAPE CONV_2D RESHAPE",
    ),
    "dense on a sequence": case(
        lambda x: tf.nn.relu(tf.tensordot(x, const(3, 4), 1) + const(4)), SEQUENCE, ops="FULLY_CONNECTED"
    ),
    "dense with an open batch": case(
        lambda x: tf.nn.relu(dense(tf.reshape(conv(x), [tf.shape(x)[0], 7 * 8 * 4])) + const(6)),
        IMAGE,
        open_axes=[0],
        ops="CONV_2D RESHAPE FULLY_CONNECTED",
    ),
    "lstm": case(lstm_cell, ops="FULLY_CONNECTED SPLIT LOGISTIC TANH MUL LOGISTIC MUL ADD"),
    "pad into conv": case(
        lambda x: conv(tf.pad(x, [[0, 0], [1, 1], [0, 1], [0, 0]]), 1, "VALID"), IMAGE, ops="CONV_2D"
    ),
    "dilated": case(lambda x: tf.nn.atrous_conv2d(x, const(3, 3, 3, 4), 3, "SAME") + const(4), IMAGE, ops="CONV_2D"),
    "dilated valid": case(lambda x: tf.nn.atrous_conv2d(x, const(2, 3, 3, 4), 2, "VALID"), IMAGE, ops="CONV_2D"),
    "dilated depthwise": case(
        lambda x: tf.nn.depthwise_conv2d(x, const(3, 3, 3, 2), UNIT, "SAME", [2, 3]), IMAGE, ops="DEPTHWISE_CONV_2D"
    ),
    "dilated 1d": case(
        lambda x: tf.nn.convolution(x, const(3, 3, 4), "VALID", dilation_rate=[2]),
        SEQUENCE,
        ops="RESHAPE CONV_2D RESHAPE",
    ),
    "relu1": case(lambda x: clamp(x, -1, 1), ops="RELU_N1_TO_1"),
    "relu1 the other way": case(lambda x: tf.maximum(-1.0, tf.minimum(1.0, x)), ops="RELU_N1_TO_1"),
    "relu1 that enlarges": case(lambda x: clamp(x, -np.ones((2, 3), np.float32), 1), (1, 3), ops="MAXIMUM MINIMUM"),
    "relu6": case(lambda x: clamp(x * x, 0, 6), ops="MUL"),
    "relu": case(lambda x: tf.maximum(x, 0), ops="RELU"),
    "leaky_relu": case(lambda x: tf.maximum(0.1 * x, x), ops="LEAKY_RELU"),
    "prelu": case(lambda x: tf.nn.relu(x) + const(3) * (x - abs(x)) * 0.5, IMAGE, ops="PRELU"),
    "prelu of keras": case(lambda x: tf.nn.relu(x) + -const(1, 1, 3) * tf.nn.relu(-x), IMAGE, ops="PRELU"),
    "gelu": case(gelu_by_erf, ops="GELU"),
    "gelu of tensorflow": case(lambda x: tf.compat.v2.nn.gelu(x), ops="GELU"),
    "gelu by tanh": case(lambda x: tf.compat.v2.nn.gelu(x, approximate=True), ops="GELU"),
    "hard_swish": case(lambda x: x * tf.nn.relu6(x + 3) / 6, ops="HARD_SWISH"),
}


def network(x, data_format):
    """It starts and ends as NCHW, whatever its layers are."""
    first = data_format == "NCHW"

    def ordered(n, h, w, c):
        return [n, c, h, w] if first else [n, h, w, c]

    def channels(values):
        return tf.reshape(values, [-1, 1, 1]) if first else values

    x = x if first else tf.transpose(x, [0, 2, 3, 1])
    x = tf.nn.conv2d(x, const(3, 2, 3, 4), ordered(1, 2, 1, 1), "SAME", data_format=data_format)
    x = tf.nn.relu(batch_norm(tf.nn.bias_add(x, const(4), data_format), data_format=data_format))
    y = tf.nn.depthwise_conv2d_native(x, const(3, 3, 4, 1), UNIT, "SAME", data_format=data_format)
    y = tf.nn.relu(y) + channels(-const(4)) * tf.nn.relu(-y)
    x = tf.concat([x + y, *tf.split(y * tf.sigmoid(y), 2, ordered(*"nhwc").index("c"))], ordered(*"nhwc").index("c"))
    x = tf.pad(x, ordered([0, 0], [1, 2], [0, 1], [0, 0]), "SYMMETRIC")
    x = tf.nn.max_pool(x, ordered(1, 3, 2, 1), ordered(1, 2, 1, 1), "VALID", data_format)
    x = tf.depth_to_space(batch_norm(x, training=True, data_format=data_format), 2, data_format=data_format)
    x = tf.nn.conv2d_transpose(x, const(2, 2, 3, 2), ordered(2, 12, 16, 3), ordered(1, 2, 1, 1), "SAME", data_format)
    return [tf.reduce_mean(x, [2, 3] if first else [1, 2]), x if first else tf.transpose(x, [0, 3, 1, 2])]


NCHW = case(lambda x: network(x, "NCHW"), (2, 3, 7, 8), same_as=lambda x: network(x, "NHWC"))
CASES = OPERATORS | FUSIONS | {"nchw": NCHW}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    return once_each(CASES, convert, tmp_path_factory)


@pytest.mark.parametrize("name", CASES)
def test_it_becomes_builtins(name, converted):
    done, ops = converted(name), CASES[name][2]
    assert done.flex == []
    assert ops is None or sorted(done.ops) == sorted(ops.split())


def test_an_nchw_network_keeps_transposes_at_its_edges(converted):
    done = converted("nchw")
    assert done.ops.count("TRANSPOSE") == 2
    assert done.ops[:3] == ["TRANSPOSE", "CONV_2D", "DEPTHWISE_CONV_2D"]


@pytest.fixture(scope="module")
def einsum(tmp_path_factory):
    """Against NumPy: with oneDNN, TensorFlow's own kernel gets the third wrong."""
    x = noise(2, 3, 4, 5)
    others = {"aecd,abcd->acbe": (2, 6, 4, 5), "abcd,cde->abe": (4, 5, 2), "...d,def->...ef": (5, 2, 3)}
    others |= {"...ij,...kj->...ik": (1, 6, 5), "abcd,abcd->": x.shape, "abcd,e->ebacd": (2,)}
    folder = tmp_path_factory.mktemp("einsum")
    source, result = folder / "model.pb", folder / "model.tflite"
    freeze(source, lambda x: [tf.einsum(text, x, const(*shape)) for text, shape in others.items()], [x])
    applied = set(regraft_json("convert", source, "-o", result, "--flex", "never")["applied"])
    want = {f"y{i}": np.einsum(text, x, noise(*others[text], seed=1)) for i, text in enumerate(others)}
    return SimpleNamespace(applied=applied, want=want, got=run_tflite(result, {"x0": x}))


def test_einsum(einsum):
    assert_same(einsum.want, einsum.got)


@pytest.mark.parametrize("rank", [5, 6, 7])
def test_a_rank_that_a_kernel_lacks_falls_back(rank, tmp_path):
    def body(x, y):
        results = [getattr(op, name)(x=x, y=other) for name in BINARY.split() for other in (x * x, y) if rank < 6]
        results += [x + 1, x - 1, x * 2, x / 3, tf.maximum(x, 1), x < 0, tf.where_v2(x > 0, x, 1.0), tf.transpose(x)]
        results += [tf.reduce_mean(x, [1, 3]), tf.tile(x, [2] * rank), tf.gather(x, [1], axis=2)]
        return [
            *results,
            x[:, ::-1],
            tf.matmul(x, x),
            tf.concat([x, x], 2),
            *([tf.pad(x, [[1, 0]] * rank)] * (rank < 7)),
        ]

    convert(tmp_path, body, (2,) * rank, (2, 1, 2, 1, 1))


def test_each_window_of_a_transposed_convolution(tmp_path):
    def body(x):
        for kernel, stride, spare in itertools.product([1, 2, 3, 4], [1, 2, 3], [0, 1, 2]):
            for padding, size in (("SAME", 3 * stride - spare), ("VALID", 2 * stride + kernel + spare)):
                if spare < stride:
                    yield tf.nn.conv2d_transpose(x, const(kernel, kernel, 2, 3), [2, size, size, 2], stride, padding)

    assert convert(tmp_path, lambda x: list(body(x)), (2, 3, 3, 3)).flex == []


def test_layers_go_on_sharing_large_weights(tmp_path):
    def body(x):
        weights = const(600, 600) / 30
        return [x := tf.tanh(tf.matmul(x, weights)) for _ in range(8)]

    done = convert(tmp_path, body, (1, 600), flags=["--flex", "never"])
    assert done.path.stat().st_size < 1.1 * 600 * 600 * 4


def test_each_rule_was_applied(converted, einsum):
    applied = {rule for name in CASES for rule in converted(name).report["applied"]} | einsum.applied
    packs = set((ROOT / "rules" / "tf-to-tflite").iterdir())
    # Those two are tested with the Flex modes.
    packs = [pack for pack in packs if pack.stem not in ("tflite-prepare", "tflite-allow-lists")]
    rules = {name for pack in packs for name in re.findall(r"^rule (\w+)", pack.read_text(), re.MULTILINE)}
    assert rules - applied == set()


def test_random_slices(tmp_path):
    rng = np.random.default_rng(0)

    def bound():
        return [None, int(rng.integers(-7, 8))][rng.integers(2)]

    def entry():
        return [slice(bound(), bound(), [None, 2, -1, -3][rng.integers(4)]), int(rng.integers(-2, 2))][rng.integers(2)]

    def index():
        entries = [entry() for _ in range(rng.integers(1, 4))]
        for extra in (None, None, ...):
            if rng.integers(3) == 0:
                entries.insert(rng.integers(len(entries) + 1), extra)
        return tuple(entries)

    indices = [index() for _ in range(200)]
    assert convert(tmp_path, lambda x: [x[i] for i in indices], (4, 5, 3)).flex == []
