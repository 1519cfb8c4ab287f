"""What TensorFlow's converter does not make of `operator_cases`: options of builtins, states, and moved integers."""

import itertools

import numpy as np
import pytest

from helpers import assert_same, inferred_values, regraft, regraft_error, regraft_json, run_regraft, save
from tensorflow_oracle import run_tflite
from tflite_models import Net, random_array, random_inputs

RNG = np.random.default_rng(0)


def weights(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def assert_agrees(net, results, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(net.build(*results))
    inputs = random_inputs(path)
    want, got = run_tflite(path, inputs), run_regraft(path, inputs)
    assert_same(want, {name: got[name] for name in want}, 2e-5)
    inferred = inferred_values(path)
    assert {name: inferred[name]["shape"] for name in want} == {name: list(y.shape) for name, y in want.items()}


def state(net, *shape, dtype=np.float32, **quantization):
    value = net.value(shape, dtype, **quantization)
    net.graph.tensors[value.index].isVariable = True
    return value


def test_fused_activations(tmp_path):
    net, results = Net(), []
    x = net.input((2, 7, 6, 3))
    whole = net.op("CAST", net.op("MUL", x, 5.0), out=net.value(None, np.int32))
    for activation, padding in itertools.product(["NONE", "RELU", "RELU6", "RELU_N1_TO_1"], ["SAME", "VALID"]):
        fused = {"fused_activation_function": activation}
        window = {"padding": padding, "stride_h": 2, "stride_w": 1, **fused}
        dilation = {"dilation_h_factor": 2, "dilation_w_factor": 2}
        sizes = [2, 9, 5, 4]
        results += [
            net.op("CONV_2D", x, 3 * weights(4, 2, 3, 3), weights(4), **window, **dilation),
            net.op(
                "DEPTHWISE_CONV_2D", x, 3 * weights(1, 3, 2, 6), weights(6), **window, **dilation, depth_multiplier=2
            ),
            net.op("TRANSPOSE_CONV", sizes, weights(4, 3, 2, 3), x, weights(4), out=net.like(x, sizes), **window),
            net.op("FULLY_CONNECTED", x, 3 * weights(5, 18), weights(5), **fused),
            net.op("FULLY_CONNECTED", x, 3 * weights(5, 3), None, keep_num_dims=True, **fused),
            *(net.op(name, x, 4 * weights(6, 1), **fused) for name in ["ADD", "SUB", "MUL", "DIV"]),
            *(net.op(name, whole, [2, -3, 4], **fused) for name in ["ADD", "SUB", "MUL", "DIV"]),
        ]
        for name in ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"]:
            results.append(net.op(name, x, filter_height=3, filter_width=2, **window))
    assert_agrees(net, results, tmp_path)


def test_options(tmp_path):
    net = Net()
    x = net.input((3, 4, 5))
    results = [
        net.op("SOFTMAX", x, beta=0.3),
        net.op("RESHAPE", x, new_shape=[-1, 6]),
        net.op("TRANSPOSE", x, [-1, 0, 1]),
        net.op("MEAN", x, [1, -2, 1]),
        net.op("STRIDED_SLICE", x, [1, 1, 2], [2, 2, 2], [1, 1, 1], offset=True),
        net.op("STRIDED_SLICE", x, [1, 2], [2, 3], [1, 1], begin_mask=2, shrink_axis_mask=3),
        net.op("EMBEDDING_LOOKUP", [2, 0], x, out=net.like(x)),
        net.op("FAKE_QUANT", x, min=-1.0, max=1.5, num_bits=3),
        net.op("ADD", x, net.op("DEQUANTIZE", weights(5).astype(np.float16), out=net.like(x))),
        *(net.op(name, x) for name in ["RELU_0_TO_1", "RELU_N1_TO_1", "ZEROS_LIKE"]),
        net.op("RANK", x, out=net.value(None, np.int32)),
    ]
    assert_agrees(net, results, tmp_path)


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, -7), (np.uint8, 130), (np.int16, 0)])
def test_quantized_tensors_move_as_they_are(dtype, zero_point, tmp_path):
    net = Net()
    x, y = (net.input((2, 4, 6, 4), dtype, 0.05, zero_point) for _ in range(2))
    pads = [[0, 0], [1, 2], [3, 0], [0, 1]]
    results = [
        net.op("PAD", x, pads),
        net.op("PADV2", x, pads, net.constant(dtype(3), 0.05, zero_point)),
        net.op("MIRROR_PAD", x, pads, mode="SYMMETRIC"),
        net.op("SPACE_TO_BATCH_ND", x, [2, 2], [[1, 1], [2, 0]]),
        net.op("BATCH_TO_SPACE_ND", x, [2, 1], [[1, 1], [2, 0]]),
        net.op("TRANSPOSE", x, [0, 3, 1, 2]),
        net.op("SLICE", x, [1, 0, 2, 1], [1, -1, 3, 2]),
        net.op("STRIDED_SLICE", x, [0, 3, 0, 0], [2, 0, 6, 4], [1, -1, 2, 1]),
        net.op("GATHER", x, [3, 0], axis=2),
        net.op("PACK", x, y, values_count=2, axis=1),
        net.op("REVERSE_V2", x, [2]),
        net.op("RESIZE_NEAREST_NEIGHBOR", x, [9, 5], half_pixel_centers=True),
        *net.op("SPLIT", 2, x, out=[net.like(x), net.like(x)], num_splits=2),
        *net.op("UNPACK", x, out=[net.like(x), net.like(x)], num=2),
        *(net.op(name, x, y) for name in ["MAXIMUM", "MINIMUM"]),
        *(net.op(name, x, [1, 2]) for name in ["REDUCE_MAX", "REDUCE_MIN"]),
    ]
    if dtype != np.int16:
        results += [net.op(name, x, block_size=2) for name in ["DEPTH_TO_SPACE", "SPACE_TO_DEPTH"]]
        results.append(net.op("ARG_MAX", x, [3], out=net.value(None, np.int32), output_type="INT32"))
    assert_agrees(net, results, tmp_path)


def test_recurrent_layers(tmp_path):
    net, results = Net(), []
    x, row = net.input((3, 3, 4)), net.input((3, 4))
    for coupled, peeps, projects, normalizes in itertools.product([False, True], repeat=4):
        width = 2 if projects else 5

        def gates(*shape, count=4, present=True, coupled=coupled):
            return [weights(*shape) if present and (i > 0 or not coupled) else None for i in range(count)]

        operands = [*gates(5, 4), *gates(5, width), *gates(5, count=3, present=peeps), *gates(5)]
        operands += [weights(width, 5), weights(width)] if projects else [None, None]
        options = {"fused_activation_function": "RELU" if peeps else "TANH", "cell_clip": 0.9, "proj_clip": 0.7}
        for name, data, more in [("UNIDIRECTIONAL_SEQUENCE_LSTM", x, {"time_major": coupled}), ("LSTM", row, {})]:
            rest = [state(net, 3, width), state(net, 3, 5), *gates(5, present=normalizes)]
            results.append(net.op(name, data, *operands, *rest, **options, **more))
    for name, data, more in [("RNN", row, {}), ("UNIDIRECTIONAL_SEQUENCE_RNN", x, {"time_major": False})]:
        operands = [weights(5, 4), weights(5, 5), weights(5), state(net, 3, 5)]
        results.append(net.op(name, data, *operands, fused_activation_function="TANH", **more))
    operands = [weights(6, 4), weights(6, 5), weights(3), state(net, 3, 30)]
    results.append(net.op("SVDF", row, *operands, rank=2, fused_activation_function="RELU"))
    assert_agrees(net, results, tmp_path)


def test_int8_lstm(tmp_path):
    net, results = Net(), []
    x = net.input((6, 6, 7), np.int8, 0.03, 11)
    for coupled, time_major, exponent in itertools.product([False, True], [False, True], range(-15, -8)):

        def gates(make, coupled=coupled):
            return [None if coupled and i == 0 else make() for i in range(4)]

        def matrices(depth):
            return gates(lambda: net.constant(random_array(RNG, (9, depth), np.int8), RNG.uniform(0.001, 0.02)))

        stored = {"scale": RNG.uniform(0.003, 0.009), "zero_point": int(RNG.integers(-30, 30))}
        biases = gates(lambda: net.constant(RNG.integers(-9000, 9000, 9, np.int32), 1e-4))
        states = [state(net, 6, 9, dtype=np.int8, **stored), state(net, 6, 9, dtype=np.int16, scale=2.0**exponent)]
        operands = [x, *matrices(7), *matrices(9), *[None] * 3, *biases, None, None, *states, *[None] * 4]
        options = {"fused_activation_function": "TANH", "time_major": time_major, "cell_clip": exponent % 3 * 0.8}
        out = net.value(None, np.int8, **stored)
        results.append(net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, out=out, **options))
        inner = [*(net.value([0], np.float32) for _ in range(4)), net.value([0], np.int8, **stored)]
        net.graph.operators[-1].intermediates = [value.index for value in inner]
    assert_agrees(net, results, tmp_path)


def test_a_target_goes_by_the_stored_shape_after_a_custom_operator(tmp_path):
    codes = "{scale = 0.5, zero_point = 0}"
    text = f"""dialect tfl graph(x: i8[1, 4]{codes}) {{
      ring: i8[1, 8]{codes} = custom.Ring(x)
      y: i8[1, 8]{codes} = ABS(ring)
      return y
    }}"""
    path = tmp_path / "model.tflite"
    regraft("convert", save(text, tmp_path / "model.graph"), "-o", path)
    assert inferred_values(path)["y"]["shape"] is None
    for flags, left in [([], ["ring"]), (["--input-shape", "x:1,5"], ["ring", "y"])]:
        report = regraft_json("partition", path, "--target", "ethos-u55", *flags)
        assert [entry["node"] for entry in report["unsupported"]] == left


@pytest.mark.parametrize(
    ("dtype", "node", "message"),
    [
        ("f32[1, 2]", "FULLY_CONNECTED(x, i8[1, 2]{scale = 0.5, zero_point = 0} [1, 2])", "mixing quantized"),
        ("i8[1, 2]{scale = 0.5, zero_point = 0}", "SQUARE(x)", "quantized form"),
        ("i8[1, 2]{scale = 0.5, zero_point = 0}", "CUMSUM(x, 1)", "quantized form"),
    ],
)
def test_quantized_tensors_are_never_taken_for_plain_integers(dtype, node, message, tmp_path):
    path = save(f"dialect tfl graph(x: {dtype}) {{ y: {dtype} = {node} return y }}", tmp_path / "model.graph")
    np.savez(tmp_path / "in.npz", x=np.ones((1, 2), np.int8 if "i8" in dtype else np.float32))
    assert message in regraft_error("run", path, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
