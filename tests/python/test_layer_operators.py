import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from helpers import noise
from node_batch import Batch

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def run_reference(model, inputs):
    """For what ONNX Runtime does not implement."""
    return dict(
        zip([output.name for output in model.graph.output], ReferenceEvaluator(model).run(None, inputs), strict=True)
    )


def bytes_of(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 128, shape).astype(dtype) - dtype(64 if dtype == np.int8 else 0)


@pytest.mark.parametrize("opset", [11, 18])
def test_reductions(opset):
    batch = Batch(opset)
    for name, axes, keepdims in itertools.product(REDUCTIONS, [None, [-1], [0, 2], [1]], [0, 1]):
        arrays = (
            [np.abs(noise(3, 5, 7))] if "Log" in name else [noise(3, 5, 7), bytes_of(np.int8, 2, 1, 2).astype(np.int32)]
        )
        for x in arrays:
            if opset == 18:
                batch.add(f"Reduce{name}", x, axes, keepdims=keepdims)
            else:
                batch.add(f"Reduce{name}", x, keepdims=keepdims, **({"axes": axes} if axes else {}))
    if opset == 18:
        for name in "Sum", "Prod", "Max", "Min", "L2":
            batch.add(f"Reduce{name}", noise(2, 0, 3), [1])
            batch.add(f"Reduce{name}", noise(2, 3), noop_with_empty_axes=1)
        batch.add("ReduceMax", np.array([2**60 + 1, 2**60]))
    batch.check()


@pytest.mark.parametrize("opset", [11, 14])
def test_operators_along_an_axis(opset):
    batch = Batch(opset)
    x = np.round(noise(3, 5, 7) * 2)
    for op in "Softmax", "LogSoftmax", "Hardmax":
        batch.add(op, x)
    batch.add("Softmax", np.array([[0, -np.inf, 1e4], [-np.inf, 1, 2]], np.float32))
    for axis in 0, 1, -1:
        for op in "Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "ArgMax", "ArgMin":
            batch.add(op, x, axis=axis)
        batch.add("LpNormalization", x, axis=axis, p=1)
        for reverse, exclusive, dtype in itertools.product([0, 1], [0, 1], [np.float32, np.int64]):
            batch.add("CumSum", x.astype(dtype), axis, reverse=reverse, exclusive=exclusive)
        if opset == 14:
            batch.add("ArgMax", x, axis=axis, keepdims=0, select_last_index=1)
    batch.check()


def test_matrix_products():
    batch = Batch()
    shapes = [((7,), (7,)), ((7,), (2, 7, 3)), ((2, 3, 7), (7,)), ((2, 1, 13, 5), (3, 5, 33)), ((3, 0), (0, 2))]
    for (a, b), dtype in itertools.product(shapes, [np.float32, np.float64, np.int32]):
        batch.add("MatMul", (noise(*a) * 3).astype(dtype), (noise(*b, seed=1) * 3).astype(dtype))
    batch.add("MatMul", noise(13, 300) / 9, noise(300, 401))
    for trans_a, trans_b, bias in itertools.product([0, 1], [0, 1], [None, noise(), noise(35), noise(7, 1)]):
        a, b = noise(9, 7) if trans_a else noise(7, 9), noise(35, 9) if trans_b else noise(9, 35)
        batch.add("Gemm", a, b, bias, transA=trans_a, transB=trans_b, alpha=0.5, beta=-2.0)
    batch.add("Det", noise(2, 3, 4, 4))
    for equation, *operands in [
        ("bhid,bhjd->bhij", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("...ij, ...jk", (2, 1, 3, 4), (1, 5, 4, 2)),
        ("ba", (2, 3)),
        ("...ii->...i", (2, 3, 3)),
        ("ij->", (2, 3)),
        ("i,j->ji", (2,), (3,)),
        ("ab,bc,cd,e->da", (2, 3), (3, 4), (4, 5), (2,)),
        ("ij,ij->i", (2, 3), (2, 1)),
    ]:
        batch.add("Einsum", *[noise(*shape) for shape in operands], equation=equation)
    batch.check()


def random_window(rng, strides_past_kernel=False):
    rank = int(rng.integers(1, 4))
    kernel = rng.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 4, rank).tolist()}
    padding = str(rng.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if padding == "NOTSET":
        attributes["pads"] = rng.integers(0, np.tile(kernel, 2)).tolist()
    else:
        attributes["auto_pad"] = padding
    if "SAME" not in padding:
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
    elif not strides_past_kernel:
        attributes["strides"] = np.minimum(attributes["strides"], kernel).tolist()
    return rng.integers(5, 10, rank).tolist(), attributes


def test_convolutions():
    rng = np.random.default_rng(0)
    batch = Batch()
    for _ in range(60):
        groups, inputs, outputs = rng.integers(1, 4, 3).tolist()
        bias = noise(groups * outputs) if rng.random() < 0.5 else None
        sizes, window = random_window(rng, strides_past_kernel=True)
        weights = noise(groups * outputs, inputs, *window["kernel_shape"])
        batch.add("Conv", noise(2, groups * inputs, *sizes), weights, bias, group=groups, **window)
        sizes, window = random_window(rng)
        window["output_padding"] = rng.integers(0, window["strides"]).tolist()
        weights = noise(groups * inputs, outputs, *window["kernel_shape"])
        batch.add("ConvTranspose", noise(2, groups * inputs, *sizes), weights, bias, group=groups, **window)
    batch.add("Conv", noise(1, 2, 83, 45), noise(7, 2, 3, 3), pads=[1, 1, 1, 1], strides=[2, 1])
    batch.add("ConvTranspose", noise(1, 2, 1700), noise(2, 3, 4), strides=[2])
    for size in 8, 9, 10:
        batch.add("ConvTranspose", noise(1, 2, 4), noise(2, 1, 3), strides=[2], output_shape=[size])
    batch.check()


def test_pools():
    rng = np.random.default_rng(0)
    batch = Batch(opset=22)
    for _ in range(80):
        sizes, window = random_window(rng)
        x = noise(2, 2, *sizes)
        window["ceil_mode"] = int(rng.integers(2)) if window.get("auto_pad") != "VALID" else 0
        batch.add("MaxPool", x, **window)
        batch.add("MaxPool", np.round(x), results=2, storage_order=int(rng.integers(2)), **window)
        batch.add("AveragePool", x, count_include_pad=int(rng.integers(2)), **window)
        batch.add("LpPool", x, p=int(rng.integers(1, 4)), **window)
    batch.add("GlobalAveragePool", noise(2, 3, 5, 7))
    batch.add("GlobalMaxPool", noise(2, 3, 5))
    batch.check()


def test_normalizations():
    batch = Batch(opset=23)
    x = noise(2, 6, 5, 3) + 4
    scale, bias, mean, variance = (np.abs(noise(6, seed=seed)) for seed in range(4))
    batch.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.1)
    batch.add("BatchNormalization", x, scale, bias, mean, variance, training_mode=1, momentum=0.75, results=3)
    batch.add("InstanceNormalization", x, scale, bias)
    batch.add("GroupNormalization", x - 4, scale, bias, num_groups=2)
    batch.add("MeanVarianceNormalization", x - 4)
    batch.add("LRN", x, size=3, alpha=0.5)
    for axis in 0, 2, -1:
        batch.add("LayerNormalization", x, noise(*x.shape[axis:]), noise(*x.shape[axis:], seed=1), axis=axis, results=3)
        batch.add("LayerNormalization", x, noise(3), axis=axis)
        batch.add("RMSNormalization", x, noise(*x.shape[axis:]), axis=axis)
    batch.check()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantization(dtype):
    batch = Batch()
    x = np.round(noise(3, 5, 7) * 200) / 4
    for shape, attributes in ((), {}), ((5,), {}), ((7,), {"axis": -1}), ((3, 3, 7), {"block_size": 2}):
        scale, zero = np.asarray(np.ceil(np.abs(noise(*shape)) * 4) / 4), bytes_of(dtype, *shape)
        batch.add(
            "DequantizeLinear", batch.add("QuantizeLinear", x, scale, zero, **attributes), scale, zero, **attributes
        )
    batch.add("QuantizeLinear", x, np.float32(0.3))
    for values in x, np.abs(x), 0 * x:
        batch.add("DynamicQuantizeLinear", values, results=3)
    step, zero = np.float32(0.02), dtype(5)
    a, b = bytes_of(dtype, 2, 5, 9), bytes_of(dtype, 9, 7)
    batch.add("MatMulInteger", a, b)
    batch.add("MatMulInteger", a, b, zero, bytes_of(dtype, 7))
    batch.add("QLinearMatMul", a, step, zero, b, step, zero, np.float32(0.17), zero)
    image, weights = bytes_of(dtype, 2, 4, 6, 5), bytes_of(dtype, 6, 2, 3, 3)
    window = {"group": 2, "pads": [1, 0, 1, 2]}
    batch.add("ConvInteger", image, weights, zero, dtype(2), **window)
    steps, bias = np.abs(noise(6)) / 50, np.arange(6, dtype=np.int32) * 999
    batch.add(
        "QLinearConv", image, step, zero, weights, steps, np.zeros(6, dtype), np.float32(0.3), zero, bias, **window
    )
    batch.check(exact=True)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(op, gates):
    batch = Batch()
    variants = {"RNN": [], "GRU": [{"linear_before_reset": 1}], "LSTM": [{"input_forget": 1}]}[op]
    results = 3 if op == "LSTM" else 2
    for direction, count in ("forward", 1), ("reverse", 1), ("bidirectional", 2):
        operands = [noise(4, 3, 2), noise(count, gates * 5, 2), noise(count, gates * 5, 5) / 3]
        optional = [noise(count, gates * 10), np.array([4, 2, 0], np.int32), noise(count, 3, 5)]
        if op == "LSTM":
            optional += [noise(count, 3, 5, seed=1), noise(count, 15)]
        names = ["HardSigmoid", "Softsign", "Tanh"][: max(gates - 1, 1)] * count
        custom = {"activations": names, "activation_alpha": [0.3] * count, "activation_beta": [0.4] * count}
        batch.add(op, *operands, results=results, hidden_size=5, direction=direction)
        for attributes in {}, {"clip": 0.7}, custom, *variants:
            batch.add(op, *operands, *optional, results=results, hidden_size=5, direction=direction, **attributes)
    batch.check()


def test_recurrent_layers_with_the_batch_first():
    batch = Batch()
    for op, gates in ("GRU", 3), ("LSTM", 4):
        batch.add(
            op, noise(3, 4, 2), noise(1, gates * 5, 2), noise(1, gates * 5, 5), results=2, hidden_size=5, layout=1
        )
    batch.check(oracle=run_reference)


@pytest.mark.parametrize("opset", [17, 20])
def test_signal_processing(opset):
    batch = Batch(opset)
    for length, parts, inverse in itertools.product([1, 8, 11], [1, 2], [0, 1]):
        x = noise(2, length, 3, parts, dtype=np.float64)
        batch.add("DFT", x, inverse=inverse)
        batch.add("DFT", x, *([6, 1] if opset == 20 else [6]), inverse=inverse)
    batch.add("DFT", noise(2, 10, 1, dtype=np.float64), onesided=1)
    batch.add("STFT", noise(2, 50, 1) / 9, 7, noise(12))
    batch.add("STFT", noise(1, 50, 2) / 9, 5, None, 16, onesided=0)
    for op, periodic in itertools.product(["HannWindow", "HammingWindow", "BlackmanWindow"], [0, 1]):
        batch.add(op, 13, periodic=periodic)
    batch.check(infers_all=False)


def test_attention():
    batch = Batch(opset=23)
    q, k, v = noise(2, 4, 3, 8), noise(2, 2, 5, 8), noise(2, 2, 5, 6)
    past = noise(2, 2, 2, 8), noise(2, 2, 2, 6)
    batch.add("Attention", q, k, v, is_causal=1)
    batch.add("Attention", q, k, v, np.tri(3, 5, 1, dtype=bool), scale=0.2)
    batch.add("Attention", q, k, v, softcap=1.5)
    for mode in 0, 3:
        batch.add("Attention", q, k, v, noise(2, 1, 3, 7), *past, results=4, qk_matmul_output_mode=mode)
    batch.add("Attention", noise(2, 3, 32), noise(2, 5, 16), noise(2, 5, 12), q_num_heads=4, kv_num_heads=2)
    positions = np.array([[0, 5, 2], [8, 8, 1]])
    for interleaved in 0, 1:
        batch.add("RotaryEmbedding", q, noise(9, 4), noise(9, 4, seed=1), positions, interleaved=interleaved)
        caches = noise(2, 3, 2), noise(2, 3, 2, seed=1)
        batch.add(
            "RotaryEmbedding", noise(2, 3, 16), *caches, num_heads=2, rotary_embedding_dim=4, interleaved=interleaved
        )
    batch.check()


def test_losses():
    batch = Batch()
    labels = np.array([[0, 3, 1], [2, 2, 1]])
    for reduction, weights in itertools.product(["none", "sum", "mean"], [None, np.abs(noise(4))]):
        operands = [noise(2, 4, 3), labels] + ([] if weights is None else [weights])
        batch.add("NegativeLogLikelihoodLoss", *operands, reduction=reduction, ignore_index=1)
        batch.add("SoftmaxCrossEntropyLoss", *operands, reduction=reduction, results=2)
    batch.check()
