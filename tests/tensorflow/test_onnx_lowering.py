"""Each rule that converts a frozen graph to ONNX, against TensorFlow and ONNX Runtime."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from helpers import ROOT, assert_same, noise, regraft_json, run_ort
from onnx_conversions import convert
from test_tflite_lowering import (
    FUSIONS,
    IMAGE,
    MATRIX,
    NCHW,
    OPERATORS,
    SEQUENCE,
    UNIT,
    batch_norm,
    case,
    conv,
    dense,
    depthwise,
    once_each,
)
from tflite_conversions import const, freeze, positive

op = tf.raw_ops
INTEGERS = np.array([[-7, 7, -6, 0, 5], [3, -2, 9, -9, 1]], np.int32)
DIVISORS = np.array([2, -2, 3, -4, 5], np.int32)
CORNERS = np.array([0, -0.0, 1, -2, np.inf, -np.inf], np.float32)
OPEN = {"open_axes": [0, 1, 2]}

# No rule converts these to ONNX.
TFLITE_ONLY = {"bitcast", "complex", "diagonals", "segments", "shift", "sorted segments", "spectra"}
TFLITE_ONLY |= {"sparse_to_dense", "sparse_to_dense of one value"}


def pools(x):
    return [
        pool(x, [3, 2], strides, padding)
        for pool in (tf.nn.max_pool2d, tf.nn.avg_pool)
        for strides in (1, [3, 2])
        for padding in ("SAME", "VALID")
    ]


def deconv_to_twice(x, padding, extra):
    batch, height, width, _ = tf.unstack(tf.shape(x))
    sizes = [batch, 2 * height + extra, 2 * width + extra, 5]
    return tf.nn.conv2d_transpose(x, const(3, 3, 5, 3), sizes, [1, 2, 2, 1], padding)


def suppress(corners, scores):
    boxes = tf.concat([corners, corners + 3], 1)
    return [
        op.NonMaxSuppressionV2(boxes=boxes, scores=scores, max_output_size=6, iou_threshold=0.2),
        tf.image.non_max_suppression(boxes, scores, 20, 0.3, 0.5),
    ]


def in_a_function(x):
    inner = tf.function(lambda x: tf.nn.top_k(x * const(5), 2), autograph=False)
    outer = tf.function(lambda x: [inner(x)[1], inner(tf.split(x, 2)[1])[0], x], autograph=False)
    return outer(x)


CASES = {name: each for name, each in (OPERATORS | FUSIONS).items() if name not in TFLITE_ONLY} | {
    "inverses": case(lambda x: [f(tf.tanh(x / 2)) for f in (tf.asin, tf.acos, tf.atan, tf.atanh, tf.asinh)]),
    "hyperbolic": case(lambda x: [tf.sinh(x), tf.cosh(x), tf.acosh(1 + x * x), tf.erf(x), tf.erfc(x)]),
    "atan2 of corners": case(tf.atan2, CORNERS, CORNERS[:, None]),
    "division of integers": case(
        lambda a, b: [f(x=a, y=b) for f in (op.Div, op.TruncateDiv, op.FloorDiv, op.FloorMod, op.Mod, op.TruncateMod)],
        INTEGERS,
        DIVISORS,
    ),
    "floor division at the ends": case(
        lambda a, b: op.FloorDiv(x=a, y=b), np.int32([-(2**31), 1 - 2**31, 1, -7]), np.int32([3, 5, -(2**31), 2])
    ),
    "convolution of unknown depth": case(
        lambda x: tf.nn.conv2d(x, const(3, 3, 3, 4), UNIT, "SAME"), IMAGE, open_axes=[3]
    ),
    "bits": case(
        lambda a, b: [op.BitwiseAnd(x=a, y=b), op.BitwiseOr(x=a, y=b), op.Invert(x=a), tf.add_n([a, a * b, a])],
        INTEGERS,
        DIVISORS,
    ),
    "select of booleans": case(lambda x: tf.where(x > 0, x > 1, x < -1)),
    "any of nothing": case(lambda x: [tf.reduce_any(x > 0, 0), tf.reduce_all(x > 0, 0)], (0, 3)),
    "reshape to nothing": case(lambda x: tf.reshape(x, [3, 0]), (0, 2)),
    "windows of open sizes": case(
        lambda x: [conv(x), conv(x, 2), conv(x, 3, "VALID"), depthwise(x), pools(x)], IMAGE, **OPEN
    ),
    "atrous of open sizes": case(
        lambda x: [tf.nn.atrous_conv2d(x, const(3, 3, 3, 4), 3, padding) for padding in ("SAME", "VALID")],
        IMAGE,
        **OPEN,
    ),
    "batch and space of open sizes": case(
        lambda x: [tf.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 1]]), tf.batch_to_space_nd(x, [2], [[1, 2]])],
        IMAGE,
        **OPEN,
    ),
    "max_pool explicit": case(lambda x: tf.nn.max_pool2d(x, 3, 2, [[0, 0], [2, 0], [1, 2], [0, 0]]), IMAGE),
    "pools in 3d": case(
        lambda x: [f(x, [1, 2, 3, 2, 1], [1, 2, 1, 2, 1], "SAME") for f in (tf.nn.max_pool3d, tf.nn.avg_pool3d)],
        (1, 4, 5, 3, 2),
    ),
    "deconv of open sizes": case(
        lambda x: [deconv_to_twice(x, *form) for form in (("SAME", 0), ("SAME", -1), ("VALID", 1), ("VALID", 2))],
        IMAGE,
        **OPEN,
    ),
    "deconv with gaps": case(
        lambda x: tf.nn.conv2d_transpose(x, const(1, 2, 5, 3), [2, 21, 23, 5], [1, 3, 3, 1], "SAME"), IMAGE
    ),
    "depthwise dilated": case(
        lambda x: depthwise(x, dilations=[1, 2, 3, 1]),
        IMAGE,
        same_as=lambda x: tf.nn.depthwise_conv2d(x, const(3, 2, 3, 2), UNIT, "SAME", [2, 3]),
    ),
    "batch_norm of one instance": case(lambda x: batch_norm(x + 50, training=True), (1, 7, 8, 3)),
    "resize of open sizes": case(
        lambda x: [
            resize(x, tf.shape(x)[1:3] * 3 - 4, **options)
            for resize in (tf.image.resize_bilinear, tf.image.resize_nearest_neighbor)
            for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})
        ],
        IMAGE,
        **OPEN,
    ),
    "symmetric pad": case(lambda x: [tf.pad(x, p, "SYMMETRIC") for p in ([[1, 0], [1, 1]], [[2, 0], [1, 4]])]),
    "computed bounds": case(
        lambda x, i: [x[i], x[i - 2, 1 : i + 2], x[..., None, i::-1], tf.slice(x, [i, 0, i], [1, i - 2, 2])],
        SEQUENCE,
        np.int32(1),
    ),
    "scatter": case(
        lambda x: [f(x, [[3], [0]], const(2, 5)) for f in (tf.tensor_scatter_update, tf.tensor_scatter_add)]
    ),
    "suppression": case(suppress, (20, 2), (20,)),
    "functions": case(in_a_function, flags=["--check"]),
}


def mobile_block(x):
    x = tf.nn.relu6(batch_norm(conv(tf.pad(x * 0.5 - 1, [[0, 0], [0, 1], [0, 1], [0, 0]]), 2, "VALID")))
    y = tf.nn.swish(conv(x) + const(4))
    gate = tf.sigmoid(conv(tf.reduce_mean(y, [1, 2], keepdims=True)))
    y = conv(y * gate) + x
    y = tf.nn.relu(y) + const(4) * (y - abs(y))
    a, b = tf.split(tf.concat([x, y], 3), 2, 3)
    return conv(tf.image.resize_bilinear(tf.concat([conv(b), a[..., 1:]], -1), [6, 8]))


def sequence_layer(x):
    return tf.nn.relu(tf.nn.conv1d(x, const(3, 3, 3), 1, "SAME") + const(3))


# With the Transposes that are left of each.
NETWORKS = {
    "mobile block": (case(mobile_block, IMAGE), 2),
    "mobile block of any batch": (case(mobile_block, IMAGE, open_axes=[0]), 2),
    "classifier": (case(lambda x: dense(tf.reduce_mean(tf.nn.relu(batch_norm(conv(x) + const(4))), [1, 2])), IMAGE), 1),
    "sequence layers": (case(lambda x: sequence_layer(sequence_layer(sequence_layer(x))), SEQUENCE), 2),
    "sequence mean": (case(lambda x: tf.reduce_mean(sequence_layer(sequence_layer(x) * const(3)), 1), SEQUENCE), 1),
    "nchw network": (NCHW, 0),
    "one dilated layer": (case(lambda x: tf.nn.atrous_conv2d(x, const(3, 3, 3, 4), 3, "SAME"), IMAGE), 2),
}
CASES |= {name: each for name, (each, _) in NETWORKS.items()}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    return once_each(CASES, convert, tmp_path_factory)


@pytest.mark.parametrize("name", CASES)
def test_it_becomes_standard_onnx(name, converted):
    converted(name)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_keeps_transposes_at_its_edges_alone(name, converted):
    assert converted(name).ops["Transpose"] == NETWORKS[name][1]


def test_a_classifier_folds_its_bias_and_batch_norm(converted):
    assert list(converted("classifier").ops) == ["Transpose", "Conv", "Relu", "ReduceMean", "MatMul"]


def test_a_dilated_convolution_is_one_node(converted):
    assert converted("one dilated layer").ops == {"Transpose": 2, "Conv": 1}


@pytest.fixture(scope="module")
def einsum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("einsum")
    source, result = folder / "model.pb", folder / "model.onnx"
    x = noise(2, 3, 4)
    freeze(source, lambda x: tf.einsum("...bc,cd->...db", x, const(4, 5)), [x])
    applied = set(regraft_json("convert", source, "-o", result)["applied"])
    want = {"y0": np.einsum("...bc,cd->...db", x, noise(4, 5, seed=1))}
    return SimpleNamespace(applied=applied, want=want, got=run_ort(result, {"x0": x}))


def test_einsum(einsum):
    assert_same(einsum.want, einsum.got)


def test_each_rule_was_applied(converted, einsum):
    applied = {rule for name in CASES for rule in converted(name).report["applied"]} | einsum.applied
    packs = [*(ROOT / "rules" / "tf-to-onnx").iterdir(), ROOT / "rules" / "tf" / "tf-dilations.rules"]
    rules = {name for pack in packs for name in re.findall(r"^rule (\w+)", pack.read_text(), re.MULTILINE)}
    assert rules - applied == set()


@pytest.mark.parametrize("open_axes", [[], [1, 2]])
def test_same_padding(open_axes, tmp_path):
    def body(x):
        forms = [(k, s) for k, s in itertools.product([1, 2, 3, 5], [1, 2, 3, 4]) if k == 1 or k >= s or not open_axes]
        convs = [tf.nn.conv2d(x, const(k, k, 2, 1), [1, s, s, 1], "SAME") for k, s in forms]
        return convs + [pool(x, k, s, "SAME") for k, s in forms for pool in (tf.nn.max_pool2d, tf.nn.avg_pool)]

    for size in (5, 6, 8):
        convert(tmp_path, body, (1, size, size + 7, 2), open_axes=open_axes)


def test_nearest_pixels_by_any_ratio(tmp_path):
    def body(x):
        modes = ({}, {"align_corners": True}, {"half_pixel_centers": True})
        return [tf.image.resize_nearest_neighbor(x, [n, 2 * n], **mode) for n in range(1, 45) for mode in modes]

    convert(tmp_path, body, (1, 6, 14, 1))


def test_random_slices(tmp_path):
    rng = np.random.default_rng(0)

    def index():
        bounds = [[None, int(rng.integers(-7, 8))][rng.integers(2)] for _ in range(6)]
        choices = [(slice(*bounds[i : i + 2], [None, 2, -1, -3][rng.integers(4)]), i // 2 - 1) for i in (0, 2, 4)]
        entries = [choice[rng.integers(2)] for choice in choices][: rng.integers(1, 4)]
        for extra in (None, None, ...):
            if rng.integers(3) == 0:
                entries.insert(rng.integers(len(entries) + 1), extra)
        return tuple(entries)

    indices = [index() for _ in range(200)]
    for open_axes in ([], [0, 1, 2]):
        convert(tmp_path, lambda x: [x[i] for i in indices], (4, 5, 3), open_axes=open_axes)


def test_layers_go_on_sharing_large_weights(tmp_path):
    def body(x):
        weights = const(1, 1, 600, 600) / 30
        return [x := tf.tanh(tf.nn.conv2d(x, weights, UNIT, "SAME")) for _ in range(4)]

    assert convert(tmp_path, body, (1, 2, 2, 600)).path.stat().st_size < 1.1 * 600 * 600 * 4


def test_a_large_fill_stays_small(tmp_path):
    done = convert(tmp_path, lambda x: tf.fill([1000, 1000], 2.0) * tf.tile(positive(1, 1000), [1000, 1]) + x, ())
    assert done.path.stat().st_size < 10_000


def test_the_check_passes(tmp_path):
    assert convert(tmp_path, mobile_block, IMAGE, flags=["--check"]).report["check"]["passed"]
    assert convert(tmp_path, dense, MATRIX, flags=["--check"], open_axes=[0]).report["check"]["passed"]
