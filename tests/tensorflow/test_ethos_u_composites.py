"""Each composite of ethos-u55 on random shapes, strides and quantization, against TensorFlow's reference kernels.

For a long run, name the seeds: SEEDS=1:50.
"""

import os

import numpy as np
import pytest

from npu_layers import NpuLayers, legalized
from quantized_layers import Layers

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:1").split(":")))
COPIES = 8
ALL, SIGNED, NARROW, I8 = ("int8", "uint8", "int16"), ("int8", "int16"), ("int8", "uint8"), ("int8",)

# The composite, the method that makes a layer, its operators, and the dtypes that have a reference kernel.
QUANTIZED = [
    ("conv2d", "conv_2d", "CONV_2D", ALL),
    ("depthwise_conv2d", "depthwise_conv_2d", "DEPTHWISE_CONV_2D", ALL),
    ("transpose_conv2d", "transpose_conv", "TRANSPOSE_CONV", ALL),
    ("fully_connected", "fully_connected", "FULLY_CONNECTED", ALL),
    ("max_pool2d", "pool", "MAX_POOL_2D", ALL),
    ("max_pool2d", "global_pool", "MAX_POOL_2D", I8),
    ("average_pool2d", "pool", "AVERAGE_POOL_2D", ALL),
    ("average_pool2d", "global_pool", "AVERAGE_POOL_2D", ALL),
    ("mean", "reduction", "MEAN", ALL),
    ("reduce_max", "reduction", "REDUCE_MAX", ALL),
    ("softmax", "softmax", "SOFTMAX", ALL),
    ("abs", "mapping", "ABS", SIGNED),
    ("clip", "mapping", "RELU RELU6", ALL),
    ("clip", "mapping", "RELU_N1_TO_1", NARROW),
    ("clip", "clip", "MINIMUM MAXIMUM", ALL),
    ("requantize", "requantize", "QUANTIZE", ALL),
    ("tanh", "sigmoid", "TANH", ALL),
    ("sigmoid", "sigmoid", "LOGISTIC", ALL),
    ("hard_swish", "mapping", "HARD_SWISH", NARROW),
    ("leaky_relu", "mapping", "LEAKY_RELU", ALL),
    ("lookup", "mapping", "EXP", SIGNED),
    ("lookup", "mapping", "GELU", I8),
    ("lookup", "rsqrt", "RSQRT", I8),
    ("add", "arithmetic", "ADD", ALL),
    ("add", "power_of_two_sum", "ADD", ("int16",)),
    ("sub", "arithmetic", "SUB", ALL),
    ("sub", "power_of_two_sum", "SUB", ("int16",)),
    ("mul", "arithmetic", "MUL", ALL),
    ("min", "extreme", "MINIMUM", ALL),
    ("max", "extreme", "MAXIMUM", ALL),
    ("reshape", "reshape", "RESHAPE", ALL),
    ("squeeze", "reshape", "SQUEEZE", ALL),
    ("expand_dims", "reshape", "EXPAND_DIMS", ALL),
    ("strided_slice", "slice", "STRIDED_SLICE SLICE", ALL),
    ("split", "split", "SPLIT SPLIT_V UNPACK", ALL),
    ("concat", "join", "CONCATENATION PACK", ALL),
    ("tile", "tile", "TILE", NARROW),
    ("pad", "pad", "PAD PADV2", ALL),
    ("transpose", "transpose", "TRANSPOSE", ALL),
    ("resize", "resize", "RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR", ALL),
]
IN_FLOAT = [
    ("abs", "mapping", "ABS", NARROW),
    ("clip", "mapping", "RELU RELU6 RELU_N1_TO_1", I8),
    ("tanh", "mapping", "TANH", I8),
    ("sigmoid", "mapping", "LOGISTIC", I8),
    ("hard_swish", "mapping", "HARD_SWISH", I8),
    ("leaky_relu", "mapping", "LEAKY_RELU", I8),
    ("lookup", "float_chain", "SIN FLOOR", NARROW),
    ("max_pool2d", "max_pool", "MAX_POOL_2D", I8),
    ("reshape", "reshape", "RESHAPE SQUEEZE EXPAND_DIMS", I8),
    ("strided_slice", "slice", "STRIDED_SLICE SLICE", I8),
    ("split", "split", "SPLIT SPLIT_V", I8),
    ("concat", "float_pair", "CONCATENATION MINIMUM MAXIMUM", I8),
    ("pad", "pad", "PAD", I8),
    ("transpose", "transpose", "TRANSPOSE", I8),
    ("resize", "resize", "RESIZE_NEAREST_NEIGHBOR", I8),
]
CASES = [
    pytest.param(composite, method, operators, dtype, in_float, id=f"{composite}-{method}-{dtype}{'-float' * in_float}")
    for in_float, table in enumerate([QUANTIZED, IN_FLOAT])
    for composite, method, operators, dtypes in table
    for dtype in dtypes
]


def model_of(layers, method, operators, copies=COPIES):
    made = [getattr(layers, method)(operator) for operator in operators.split() * copies]
    return layers.build(*[value for each in made for value in (each if isinstance(each, list) else [each])])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("composite", "method", "operators", "dtype", "in_float"), CASES)
def test_a_composite_is_lowered_exactly(composite, method, operators, dtype, in_float, seed, tmp_path):
    layers = NpuLayers(dtype, seed)
    layers.in_float = in_float
    report, _ = legalized(model_of(layers, method, operators), tmp_path)
    assert report["applied"][f"ethos_u55.{composite}"] > 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
def test_float_arithmetic_is_taken_where_it_is_exact(operator, seed, tmp_path):
    report, _ = legalized(model_of(NpuLayers(np.int8, seed), "float_pair", operator), tmp_path, whole=False)
    assert report["applied"][f"ethos_u55.{operator.lower()}"] > 0
    assert all("ethos-u-inexact" in each["reason"] for each in report["unsupported"])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize(
    ("method", "operators", "limit"),
    [
        ("conv_2d", "CONV_2D", "groups"),
        ("depthwise_conv_2d", "DEPTHWISE_CONV_2D", "multiplier"),
        ("transpose_conv", "TRANSPOSE_CONV", "strides"),
        ("pool", "MAX_POOL_2D AVERAGE_POOL_2D", "stride 4"),
        ("arithmetic", "ADD MUL", "broadcast"),
        ("reduction", "MEAN", "next to each other"),
        ("resize", "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "the factor must be"),
    ],
)
def test_layers_past_the_limits_stay_among_those_that_are_lowered(method, operators, limit, dtype, seed, tmp_path):
    report, _ = legalized(model_of(Layers(dtype, seed), method, operators, 40), tmp_path, whole=False)
    assert any(limit in each["reason"] for each in report["unsupported"])
