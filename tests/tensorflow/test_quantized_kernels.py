"""The quantized TFLite kernels equal TensorFlow's reference kernels, bit for bit."""

import os

import numpy as np
import pytest

from helpers import regraft_error, run_regraft
from quantized_layers import Layers
from tensorflow_oracle import run_tflite
from tflite_models import Net, random_inputs

LAYERS = int(os.environ.get("LAYERS", 25))
ALL = ("int8", "uint8", "int16")
SIGNED = ("int8", "int16")
BYTES = ("int8", "uint8")

KINDS = [
    (Layers.conv_2d, "CONV_2D", ALL),
    (Layers.depthwise_conv_2d, "DEPTHWISE_CONV_2D", ALL),
    (Layers.transpose_conv, "TRANSPOSE_CONV", ALL),
    (Layers.fully_connected, "FULLY_CONNECTED", ALL),
    (Layers.batch_matmul, "BATCH_MATMUL", SIGNED),
    (Layers.pool, "AVERAGE_POOL_2D MAX_POOL_2D", ALL),
    (Layers.arithmetic, "ADD SUB MUL", ALL),
    (Layers.arithmetic, "SQUARED_DIFFERENCE", ["int8"]),
    (Layers.power_of_two_sum, "ADD SUB", ["int16"]),
    (Layers.extreme, "MAXIMUM MINIMUM", ALL),
    (Layers.comparison, "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", BYTES),
    (Layers.prelu, "PRELU", BYTES),
    (Layers.unary, "RELU RELU6 LEAKY_RELU", ALL),
    (Layers.unary, "RELU_0_TO_1 RELU_N1_TO_1 HARD_SWISH GELU", BYTES),
    (Layers.unary, "ABS EXP", SIGNED),
    (Layers.unary, "ELU LOG", ["int8"]),
    (Layers.rsqrt, "RSQRT", SIGNED),
    (Layers.sigmoid, "LOGISTIC TANH", ALL),
    (Layers.softmax, "SOFTMAX", ALL),
    (Layers.reduction, "MEAN REDUCE_MAX REDUCE_MIN", ALL),
    (Layers.resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ALL),
    (Layers.concatenation, "CONCATENATION", ALL),
    (Layers.quantize, "QUANTIZE", ALL),
    (Layers.requantize, "QUANTIZE", ALL),
    (Layers.dequantize, "DEQUANTIZE", ALL),
]


def run_both(model, path):
    path.write_bytes(model)
    inputs = random_inputs(model)
    return run_tflite(model, inputs), run_regraft(path, inputs)


@pytest.mark.parametrize(
    ("add", "op", "dtype"),
    [
        pytest.param(add, op, dtype, id=f"{add.__name__}-{op}-{dtype}")
        for add, ops, dtypes in KINDS
        for op in ops.split()
        for dtype in dtypes
    ],
)
def test_random_layers_equal_the_reference(add, op, dtype, tmp_path):
    net = Layers(dtype, list(op.encode()))
    want, got = run_both(net.build(*[add(net, op) for _ in range(LAYERS)]), tmp_path / "model.tflite")
    assert len(np.unique(np.concatenate([array.ravel() for array in want.values()]))) > 1
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], err_msg=name, strict=True)


def test_a_sum_is_within_one_step_of_the_real_one(tmp_path):
    """The reference kernel of TensorFlow 2.19 is wrong here."""
    net = Net()
    x = net.input([30, 4, 5], np.int8, 0.1, 7)
    y = net.op("SUM", x, [1, 2], out=net.value(None, np.int8, 0.9, -20))
    model = net.build(y)
    _, got = run_both(model, tmp_path / "model.tflite")
    real = (random_inputs(model)[x.name] - 7.0).sum(axis=(1, 2)) * 0.1 / 0.9 - 20
    np.testing.assert_allclose(got[y.name], real.clip(-128, 127), atol=0.6)


def test_a_long_flat_softmax_rounds_to_zero(tmp_path):
    """The reference kernel is undefined here."""
    net = Net()
    x = net.input([1, 1001], np.int8, 0.1)
    y = net.op("SOFTMAX", x, out=net.value(None, np.int8, 1 / 256, -128), beta=1.0)
    (tmp_path / "model.tflite").write_bytes(net.build(y))
    assert np.all(run_regraft(tmp_path / "model.tflite", {x.name: np.zeros([1, 1001], np.int8)})[y.name] == -128)


@pytest.mark.parametrize(
    ("op", "encoding", "message"),
    [
        ("RELU", (np.int8, 0.0, 0), "has the scale 0"),
        ("RELU", (np.int8, 0.5, 300), "has the zero point 300"),
        ("RELU", (np.int8, [0.5, 0.25], 0), "must have one scale"),
        ("TANH", (np.int16, 0.5, 0), "must have the scale 1/32768"),
        ("HARD_SWISH", (np.int16, 0.5, 0), "not implemented"),
    ],
)
def test_what_the_reference_cannot_run_is_refused(op, encoding, message, tmp_path):
    net = Net()
    x = net.input([2], *encoding)
    (tmp_path / "model.tflite").write_bytes(net.build(net.op(op, x, out=net.like(x, [2]))))
    np.savez(tmp_path / "in.npz", **{x.name: np.zeros(2, x.dtype)})
    flags = ["--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    assert message in regraft_error("run", tmp_path / "model.tflite", *flags)
