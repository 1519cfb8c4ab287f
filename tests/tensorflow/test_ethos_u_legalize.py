"""What `legalize` and `partition` make of whole models, and what they say of the rest."""

import copy
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from helpers import PROGRAM, ROOT, assert_same, regraft, regraft_error, regraft_json, save
from npu_layers import NpuLayers, legalized
from tensorflow_oracle import run_tflite, tflite_ops
from tflite_models import converted, random_inputs

IMAGE = (1, 9, 10, 4)
RNG = np.random.default_rng(0)
X, Y = (np.int8, 0.05, -3), (np.int8, 0.031, -90)


def steps(path):
    """Each operator's name without its dialect, and the attributes of the primitives."""
    operators = flatbuffer_utils.read_model(str(path)).subgraphs[0].operators
    options = [{} if each.customOptions is None else flexbuffers.Loads(bytes(each.customOptions)) for each in operators]
    return [name.removeprefix("ethosu.") for name in tflite_ops(path)], options


def lowered(build, folder, shape=IMAGE):
    net = NpuLayers(np.int8, 0)
    result = build(net, net.input(shape, *X))
    return steps(legalized(net.build(*(result if isinstance(result, list) else [result])), folder)[1])


def layer(net, x, channels=4, **options):
    w, b, y = net.weighted(x, [channels, 3, 3, 4], 0)
    return net.op("CONV_2D", x, w, b, out=y, **{"stride_h": 1, "stride_w": 1} | options)


@pytest.mark.parametrize("shape", [IMAGE, (300,)])
def test_a_clip_after_abs_is_its_activation_unless_it_rescales(shape, tmp_path):
    def clipped(encoding):
        return lambda net, x: net.op("RELU6", net.op("ABS", x, out=net.value(None, *Y)), out=net.value(None, *encoding))

    names, options = lowered(clipped(Y), tmp_path, shape)
    assert [name for name in names if name != "RESHAPE"] == ["unary_elementwise"]
    clip = options[names.index("unary_elementwise")]
    assert (clip["activation"], clip["clip_min"], clip["clip_max"], clip["rounding_mode"]) == ("CLIP", -90, 104, "TFL")

    names, options = lowered(clipped(X), tmp_path, shape)
    assert [name for name in names if name != "RESHAPE"] == ["unary_elementwise", "identity"]
    assert [each["activation"] for each in options if each] == ["NONE", "CLIP"]


@pytest.mark.parametrize(
    ("scales", "name", "mode", "activation"),
    [((0.05, 0.231), "unary_elementwise", "NATURAL", "NONE"), ((0.01, 0.1), "identity", "TFL", "LUT")],
)
def test_abs_in_float_rounds_naturally_or_else_is_a_table(scales, name, mode, activation, tmp_path):
    net = NpuLayers(np.int8, 0)
    net.in_float = True
    y = net.spelled("ABS", net.input((1, 8, 16, 32), np.int8, scales[0]), out=net.value(None, np.int8, scales[1]))
    names, (options,) = steps(legalized(net.build(y), tmp_path)[1])
    assert (names, options["rounding_mode"], options["activation"]) == ([name], mode, activation)


def halves(net, x):
    return net.op("SPLIT", 3, x, out=[net.like(x), net.like(x)], num_splits=2)


def dense(net, x):
    w, b, y = net.weighted(x, [5, 360], 0)
    return net.op("FULLY_CONNECTED", x, w, b, out=y)


def chain(net, x):
    return net.op(
        "QUANTIZE", net.real("SIN", net.real("EXP", net.real("NEG", net.real("DEQUANTIZE", x)))), out=net.like(x)
    )


def joined(net, x):
    return net.op("CONCATENATION", net.op("TANH", x, out=net.like(x)), x, axis=3)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda net, x: net.op("RESHAPE", x, [1, -1]), "RESHAPE identity"),
        (lambda net, x: net.op("SLICE", x, [0, 1, 1, 0], [1, 4, 4, 4]), "STRIDED_SLICE identity"),
        (lambda net, x: layer(net, net.op("SLICE", x, [0, 1, 1, 0], [1, 4, 4, 4])), "STRIDED_SLICE conv2d"),
        (halves, "STRIDED_SLICE identity STRIDED_SLICE identity"),
        (lambda net, x: net.op("TRANSPOSE", x, [0, 3, 1, 2]), "identity"),
        (lambda net, x: dense(net, net.op("RESHAPE", x, [1, -1])), "RESHAPE conv2d RESHAPE"),
        (lambda net, x: layer(net, net.op("PAD", x, [[0, 0], [1, 2], [3, 0], [0, 0]])), "conv2d"),
        (lambda net, x: net.op("MINIMUM", layer(net, x), net.constant(np.int8(9), 1.0)), "conv2d"),
        (chain, "identity"),
        (joined, "identity identity CONCATENATION"),
    ],
)
def test_views_get_a_copy_only_where_no_primitive_stores_them(build, expected, tmp_path):
    assert lowered(build, tmp_path)[0] == expected.split()


def test_a_transpose_permutes_the_strides_of_its_result(tmp_path):
    _, (options,) = lowered(lambda net, x: net.op("TRANSPOSE", x, [0, 3, 1, 2]), tmp_path)
    assert options["ofm_strides"] == [360, 10, 1, 90]


def weights(*shape):
    return (RNG.standard_normal(shape) / np.prod(shape[:-1]) ** 0.5).astype(np.float32)


def classifier(x):
    x = tf.nn.relu6(tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights(3, 3, 4, 8), 2, "VALID"))
    x += tf.nn.leaky_relu(tf.nn.depthwise_conv2d(x, weights(3, 3, 8, 1), [1] * 4, "SAME"))
    x = tf.concat([tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.tanh(x[:, 1:4, 2:, :3])], 3)
    logits = tf.reduce_mean(x, [1, 2]) @ weights(11, 10) + weights(10)
    return x, logits, tf.nn.softmax(logits)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_a_converted_model_with_an_open_batch_is_one_region(dtype, tmp_path):
    content = flatbuffer_utils.read_model_from_bytearray(converted(classifier, IMAGE, dtype=dtype))
    content.subgraphs[0].tensors[content.subgraphs[0].inputs[0]].shapeSignature = [-1, *IMAGE[1:]]
    report, result = legalized(bytes(flatbuffer_utils.convert_object_to_bytearray(content)), tmp_path)
    (region,) = report["regions"]
    assert (region["target"], region["inputs"], len(region["outputs"])) == ("ethos_u55", ["x0"], 3)
    assert len(region["nodes"]) == report["nodes_before"]
    source = tmp_path / "source.tflite"
    assert regraft_json("partition", source, "--target", "ethos-u55")["regions"] == report["regions"]
    text = tmp_path / "result.graph"
    assert regraft_json("legalize", source, "--target", "ethos-u55", "-o", text, "--check")["check"]["passed"]
    again = regraft_json("legalize", result, "--target", "ethos-u55", "-o", tmp_path / "again.tflite")
    assert again["unsupported"] == []


def test_each_subgraph_is_lowered(tmp_path):
    net = NpuLayers(np.int8, 0)
    first = flatbuffer_utils.read_model_from_bytearray(net.build(net.op("ABS", net.input(IMAGE, *X))))
    second = copy.deepcopy(first.subgraphs[0])
    second.operators.append(copy.deepcopy(second.operators[0]))
    second.tensors += [copy.deepcopy(second.tensors[0]) for _ in range(2)]
    second.tensors[2].name, second.tensors[3].name = "many", "more"
    second.tensors[2].shape = second.tensors[3].shape = [70000]
    second.operators[1].inputs, second.operators[1].outputs, second.inputs, second.outputs = [2], [3], [0, 2], [1, 3]
    first.subgraphs.append(second)
    signature = schema.SignatureDefT()
    signature.signatureKey, signature.subgraphIndex, signature.inputs, signature.outputs = "second", 1, [], []
    first.signatureDefs = [signature]
    report, result = legalized(bytes(flatbuffer_utils.convert_object_to_bytearray(first)), tmp_path, whole=False)
    assert (len(report["regions"]), [each["node"] for each in report["unsupported"]]) == (2, ["more"])
    graphs = flatbuffer_utils.read_model(str(result)).subgraphs
    assert [[each.customOptions is not None for each in graph.operators] for graph in graphs] == [[True], [True, False]]


def test_the_open_batch_of_each_signature_is_fixed(tmp_path):
    content = flatbuffer_utils.read_model_from_bytearray(converted(classifier, (None, 9, 10, 4)))
    content.subgraphs.append(copy.deepcopy(content.subgraphs[0]))
    content.signatureDefs = [schema.SignatureDefT()]
    signature = content.signatureDefs[0]
    signature.signatureKey, signature.subgraphIndex, signature.inputs, signature.outputs = "second", 1, [], []
    report, result = legalized(bytes(flatbuffer_utils.convert_object_to_bytearray(content)), tmp_path)
    assert len(report["regions"]) == 2
    second = flatbuffer_utils.read_model(str(result)).subgraphs[1]
    assert all(each.shapeSignature is None or -1 not in each.shapeSignature for each in second.tensors)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_a_stride_does_not_count_along_an_axis_with_one_result(dtype, tmp_path):
    net = NpuLayers(dtype, 0)
    results = [
        net.op(op, net.data((1, 13, 5, 4)), padding=padding, filter_height=12, filter_width=3, stride_h=h, stride_w=2)
        for op, padding, h in [("AVERAGE_POOL_2D", "VALID", 12), ("MAX_POOL_2D", "SAME", 13)]
    ]
    for shape, kernel, sizes, strides in [((1, 9), (1, 3), (1, 18), (1, 2)), ((9, 1), (4, 1), (17, 1), (2, 1))]:
        x = net.data((1, *shape, 4))
        w, b, y = net.weighted(x, [3, *kernel, 4], 0)
        options = {"stride_h": strides[0], "stride_w": strides[1]}
        results.append(net.op("TRANSPOSE_CONV", [1, *sizes, 3], w, x, b, out=y, **options))
    legalized(net.build(*results), tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_float_operators_that_move_or_pick_are_taken(seed, tmp_path):
    net = NpuLayers(np.int8, seed)
    real, borders = net.real, [[0, 0], [1, 2], [0, 1], [0, 0]]

    def operand(shape=IMAGE):
        return real("DEQUANTIZE", net.data(shape))

    shared, parts = operand(), [net.value(None, np.float32) for _ in range(2)]
    pool = {"filter_height": 2, "filter_width": 3, "stride_h": 1, "stride_w": 2}
    reals = [
        *net.op("UNPACK", operand((3, 2, 5)), out=parts, num=2, axis=1),
        real("PACK", operand((3, 5)), operand((3, 5)), values_count=2, axis=1),
        real("PADV2", operand(), borders, 0.37),
        real("TILE", operand(), [1, 2, 1, 2]),
        real("MAX_POOL_2D", operand(), fused_activation_function="RELU6", **pool),
        real("MAXIMUM", operand(), [0.3, -1.0, 0.0, 2.5]),
        real("MINIMUM", [0.3, -1.0, 0.0, 2.5], operand()),
        real("RELU6", real("MINIMUM", operand(), operand())),
        real("CONCATENATION", real("SIN", operand()), weights(1, 9, 10, 2), operand(), axis=3),
        real("RESHAPE", real("COS", operand()), [9, 40]),
        real("PAD", real("COS", operand()), borders),
        real("SIN", real("ADD", operand(), real("DEQUANTIZE", net.constant(np.int8(7), 0.02, 1)))),
        *(real("POW", shared, exponent) for exponent in (2.0, 3.0)),
    ]
    legalized(net.build(*[net.op("QUANTIZE", each, out=net.result()) for each in reals]), tmp_path)


def split_by_the_cpu():
    net = NpuLayers(np.int8, 0)
    middle = layer(net, layer(net, net.input(IMAGE, *X)), stride_h=4, stride_w=4)
    return net.build(net.op("ADD", layer(net, middle), middle))


def test_a_partitioned_model_runs_in_tflite(tmp_path):
    source, result = tmp_path / "source.tflite", tmp_path / "result.tflite"
    source.write_bytes(split_by_the_cpu())
    report = regraft_json("partition", source, "--target", "ethos-u55", "-o", result, "--check")
    assert [len(region["nodes"]) for region in report["regions"]] == [1, 2]
    inputs = random_inputs(source)
    assert tflite_ops(result) == ["STABLEHLO_COMPOSITE", "CONV_2D", "STABLEHLO_COMPOSITE"]
    assert_same(run_tflite(source, inputs), run_tflite(result, inputs))


def test_a_copy_of_the_target_can_change_a_limit(tmp_path):
    text = (ROOT / "rules" / "ethos-u" / "ethos-u55.rules").read_text()
    source = tmp_path / "source.tflite"
    source.write_bytes(split_by_the_cpu())

    def reasons(limit):
        target = save(text.replace("stride <= 3", f"stride <= {limit}"), tmp_path / "mine.rules")
        return [each["reason"] for each in regraft_json("partition", source, "--target", target)["unsupported"]]

    assert reasons(3) == ["stride 4; the limit is 3"]
    assert len(reasons(0)) == 3
    # The primitives keep their own limits.
    assert "strides is [4, 4]" in reasons(4)[0]


def heavy(net, x):
    x = net.input((1, 70000), *X)
    return net.op("FULLY_CONNECTED", x, net.constant(np.ones((2, 70000), np.int8), 1.0), None)


def overflowing(net, x):
    x = net.input((1, 2, 2, 20000), *X)
    w = net.constant(np.full((1, 2, 2, 20000), 127, np.int8), 1.0)
    return net.op("CONV_2D", x, w, net.constant(np.int32([0]), X[1]), stride_h=1, stride_w=1)


def sine_of_int16(net, x):
    net.in_float = True
    return net.spelled("SIN", net.input((9,), np.int16, 0.001), out=net.value(None, np.int16, 2.0**-15))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda net, x: layer(net, net.input((2, 5, 5, 4), *X)), "batch 2; the limit is 1"),
        (lambda net, x: layer(net, x, dilation_h_factor=3), "dilation 3; the limit is 2"),
        (lambda net, x: net.op("ABS", net.input((4,))), "its input is f32"),
        (lambda net, x: net.real("DEQUANTIZE", x), "its result is f32"),
        (lambda net, x: net.op("RESHAPE", net.input((4,), np.int8), [2, 2]), "its input is not quantized"),
        (lambda net, x: net.op("STRIDED_SLICE", x, [0] * 4, IMAGE, [1, 1, 1, 2]), r"strides \[1, 1, 1, 2\]"),
        (lambda net, x: net.op("TRANSPOSE", net.input((2, 3, 4, 5), *X), [3, 2, 1, 0]), "4 axes are longer"),
        (
            lambda net, x: net.op("AVERAGE_POOL_2D", x, filter_height=9, filter_width=2, stride_h=1, stride_w=1),
            "8 by 8",
        ),
        (lambda net, x: net.op("GATHER", x, [0], axis=1), "no composite covers GATHER"),
        (lambda net, x: net.op("SQUARED_DIFFERENCE", x, x), "no composite covers it on integers"),
        (lambda net, x: net.op("SIN", net.input((4,))), "it is in float, and in no function of one value"),
        (heavy, "1 to 65536"),
        (overflowing, "add up to more than 127"),
        (sine_of_int16, "512 line segments"),
    ],
)
def test_each_operator_that_is_left_out_has_its_reason(build, reason, tmp_path):
    net = NpuLayers(np.int8, 0)
    report, _ = legalized(net.build(build(net, net.input(IMAGE, *X))), tmp_path, whole=False)
    assert report["regions"] == []
    assert all(re.search(reason, each["reason"]) for each in report["unsupported"]), report["unsupported"]


def test_float_islands_that_round_differently_are_taken_only_on_request(tmp_path):
    net = NpuLayers(np.int8, 0)
    x, y = net.input(IMAGE, *X), lambda: net.value(None, *Y)
    net.in_float = True
    filters = net.real("DEQUANTIZE", net.constant(RNG.integers(-127, 127, (3, 2, 2, 4), np.int8), 0.001))
    window = {"stride_h": 1, "stride_w": 1}
    model = net.build(
        net.spelled("SOFTMAX", x, out=net.value(None, np.int8, 1 / 256, -128), beta=1.0),
        net.spelled("MEAN", x, [1, 2], out=y()),
        net.spelled(
            "AVERAGE_POOL_2D", x, out=net.value(None, np.int8, 0.07137), filter_height=2, filter_width=2, **window
        ),
        net.spelled("CONV_2D", x, filters, [0.5, -0.25, 1.0], out=y(), **window),
        net.spelled(
            "MUL", x, net.real("DEQUANTIZE", net.input(IMAGE, np.int8, 0.1)), out=net.value(None, np.int8, 0.5)
        ),
    )
    report, _ = legalized(model, tmp_path, whole=False)
    assert all("ethos-u-inexact" in each["reason"] for each in report["unsupported"] if each["op"] != "DEQUANTIZE")

    quantized = tmp_path / "quantized.tflite"
    applied = regraft_json("rewrite", tmp_path / "source.tflite", "-o", quantized, "--rules", "ethos-u-inexact")[
        "applied"
    ]
    assert applied == {"quantize_binary": 1, "quantize_mean": 1, "quantize_with_dictated_scale": 2, "quantize_layer": 1}
    legalized(quantized.read_bytes(), tmp_path)
    inputs = random_inputs(model)
    for before, after in zip(run_tflite(model, inputs).values(), run_tflite(quantized, inputs).values(), strict=True):
        assert np.abs(before.astype(int) - after).max() <= 1


def test_a_file_with_a_primitive_past_the_limits_does_not_run(tmp_path):
    source, text = tmp_path / "source.tflite", tmp_path / "result.graph"
    source.write_bytes(split_by_the_cpu())
    regraft("legalize", source, "--target", "ethos-u55", "-o", text)
    save(text.read_text().replace("strides = [1, 1]", "strides = [5, 1]", 1), text)
    np.savez(tmp_path / "in.npz", **random_inputs(source))
    assert "strides is [5, 1]" in regraft_error(
        "run", text, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    )


def test_the_steps_of_the_manual(tmp_path):
    def body(x):
        return tf.gather(tf.nn.conv2d(x, weights(3, 3, 4, 8), 1, "SAME"), [5, 0, 1, 7], axis=3)

    (tmp_path / "model.tflite").write_bytes(converted(body, IMAGE))
    (session,) = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / "ethos-u.md").read_text(), re.DOTALL)
    programs = {"regraft": PROGRAM, "vela": Path(sys.executable).with_name("vela")}
    for step in session.split("$ ")[1:]:
        command, *shown = step.splitlines()
        program, *arguments = command.split()
        output = subprocess.check_output([programs[program], *arguments], cwd=tmp_path, text=True)
        assert [line for line in shown if line not in output] == [], output
    assert (tmp_path / "output" / "rescued_vela.tflite").exists()
