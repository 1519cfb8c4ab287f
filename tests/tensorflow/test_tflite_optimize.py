"""`optimize` keeps what TensorFlow's reference kernels compute, bit for bit."""

import re

import numpy as np
import pytest

from helpers import ROOT, regraft, regraft_json, save
from quantized_layers import Layers
from tensorflow_oracle import interpreter, run_tflite, tflite_ops
from tflite_models import random_array, random_inputs

CASE = re.compile(r"^case (.*)\n((?:  .*\n)+)expect\n((?:  .*\n)+)", re.MULTILINE)
CASES = [
    pytest.param(before, after, id=f"{path.stem}: {title}")
    for path in sorted((ROOT / "tests" / "golden" / "tflite").glob("*.cases"))
    for title, before, after in CASE.findall(path.read_text())
]


def assert_identical(before, after, inputs):
    want, got = run_tflite(before, inputs), run_tflite(after, inputs)
    assert list(want) == list(got)
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], name, strict=True)


@pytest.mark.parametrize(("before", "after"), CASES)
def test_both_sides_of_a_golden_case_agree(before, after, tmp_path):
    paths = [tmp_path / "before.tflite", tmp_path / "after.tflite"]
    for text, path in zip((before, after), paths, strict=True):
        regraft("convert", save(f"dialect tfl\n{text}", tmp_path / "case.graph"), "-o", path)
    rng = np.random.default_rng(0)
    for size in (1, 5):
        shapes = {
            x["name"]: (np.where(x["shape_signature"] < 0, size, x["shape"]), x["dtype"])
            for x in interpreter(paths[0]).get_input_details()
        }
        assert_identical(*paths, {name: random_array(rng, *spec) for name, spec in shapes.items()})


@pytest.fixture
def optimized(tmp_path):
    def run(model):
        (tmp_path / "in.tflite").write_bytes(model)
        regraft_json("optimize", tmp_path / "in.tflite", "-o", tmp_path / "out.tflite", "--check")
        assert_identical(model, tmp_path / "out.tflite", random_inputs(model))
        return tflite_ops(tmp_path / "out.tflite")

    return run


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_activations_join_random_layers(dtype, optimized):
    net = Layers(dtype, seed=1)
    layers = [
        (getattr(net, op.lower()), op) for op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
    ]
    layers += [(net.arithmetic, op) for op in ("ADD", "SUB", "MUL")]
    layers += [(net.pool, op) for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D")]
    clamps = ["RELU", "RELU6"] + (["RELU_N1_TO_1"] if dtype != np.int16 else [])
    outputs = [net.op(net.choice(*clamps), make(op)) for make, op in layers * 12]
    left = optimized(net.build(*outputs))
    assert sum(op.startswith("RELU") for op in left) < len(outputs) / 3


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_random_pads_join_their_convolution_where_they_are_same(dtype, optimized):
    net, outputs = Layers(dtype, seed=2), []
    for _ in range(150):
        x, kernel = net.data(net.image(2)), [net.between(1, 3), net.between(1, 3)]
        pads = [[net.between(0, size // 2), net.between(size // 2, size - 1)] for size in kernel]
        name, count = net.choice(("CONV_2D", 3), ("DEPTHWISE_CONV_2D", 1))
        weights, bias, result = net.weighted(x, [count, *kernel, 2], 0 if count > 1 else 3)
        options = (
            net.window(dilates=net.choice(True, False))
            | {"padding": "VALID"}
            | ({} if count > 1 else {"depth_multiplier": 1})
        )
        outputs.append(net.op(name, net.op("PAD", x, [[0, 0], *pads, [0, 0]]), weights, bias, out=result, **options))
    assert 15 < optimized(net.build(*outputs)).count("PAD") < 135


def test_random_chains_of_moves_shrink(optimized):
    net, outputs = Layers(np.int8, seed=3), []
    for _ in range(60):
        shape = net.shape(4)
        x = net.data(shape)
        for _ in range(4):
            order = net.rng.permutation(4)
            shape = [shape[axis] for axis in order]
            x = net.op("TRANSPOSE", x, order.tolist()) if net.choice(0, 1) else net.op("RESHAPE", x, shape)
        outputs.append(x)
    assert len(optimized(net.build(*outputs))) < 180
