"""What becomes a Flex operator, how a file holds one, and mistakes that other converters have made."""

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.lite.tools import flatbuffer_utils

from helpers import assert_same, noise, regraft, regraft_error, regraft_json, run_regraft, save
from tensorflow_oracle import interpreter, run_graphdef, run_tflite, tflite_ops
from tflite_conversions import const, convert, freeze, positive

op = tf.raw_ops
IMAGE = (1, 4, 4, 4)


def conv(x):
    return tf.nn.conv2d(x, const(3, 3, 4, 4), [1, 1, 1, 1], "SAME")


def deconv(x):
    return tf.nn.conv2d_transpose(x, const(3, 3, 2, 4), [1, 8, 8, 2], [1, 2, 2, 1])


def conv3d(x):
    return tf.nn.conv3d(tf.expand_dims(x, 0), const(1, 2, 2, 4, 3), [1] * 5, "SAME")


def batch_norm(kind):
    return lambda x: kind(x=x, scale=const(4), offset=const(4), mean=const(4), variance=positive(4), is_training=False)[
        0
    ]


def erf(x):
    return tf.nn.relu(tf.erf(tf.tanh(x)))


# The Flex operators with --flex quantizable, and with legacy-integer.
MODES = {
    "add": (lambda x: op.Add(x=conv(x), y=const(4)), "Add", ""),
    "softmax": (lambda x: op.Softmax(logits=x), "Softmax", ""),
    "scalar addend": (lambda x: tf.identity(x) + 1.0, "AddV2", ""),
    "in neither list": (lambda x: tf.depth_to_space(x, 2) % 3, "DepthToSpace FloorMod", "DepthToSpace FloorMod"),
    "bias": (lambda x: conv(x) + tf.identity(const(4)), "", ""),
    "bias of one element": (lambda x: [deconv(x) + const(1), deconv(x * x) - const(1)], "Mul", ""),
    "bias on the left": (lambda x: const(4) + conv(x), "AddV2", ""),
    "bias of rank 2": (lambda x: conv(x) - const(1, 4), "Sub", ""),
    "bias behind an identity": (lambda x: tf.identity(conv(x)) + const(4), "AddV2", ""),
    "bias of an input": (lambda x: x - const(4), "Sub", ""),
    "bias of a flex operator": (lambda x: conv3d(x) + const(3), "Conv3D ExpandDims", "Conv3D ExpandDims"),
    "relu1": (lambda x: tf.minimum(tf.maximum(x, -1.0), 1.0), "", ""),
    "relu1 the other way": (lambda x: tf.maximum(tf.identity(-1.0), tf.minimum(1.0, x)), "", ""),
    "other bounds": (lambda x: tf.minimum(tf.maximum(x, [-1.0, -3, -1, -1]), 1.0), "Maximum Minimum", ""),
    "integer bounds": (lambda x: tf.minimum(tf.maximum(tf.cast(x, tf.int32), -1), 1), "Cast Maximum Minimum", "Cast"),
    "constants fold": (lambda x: tf.nn.bias_add(x, tf.maximum(tf.identity(const(4)) + const(4), 0.0)), "", ""),
    "batch norm": (lambda x: batch_norm(op.FusedBatchNormV3)(conv(x)), "", ""),
    "old batch norm": (lambda x: batch_norm(op.FusedBatchNorm)(conv(x)), "FusedBatchNorm", "FusedBatchNorm"),
    "fake_quant": (lambda x: tf.fake_quant_with_min_max_vars(x, -2.0, 1.0), "", ""),
    "several results": (lambda x: tf.concat(tf.split(x, 4, 1)[::2], 2), "ConcatV2 Split", "Split"),
}


@pytest.mark.parametrize("name", MODES)
@pytest.mark.parametrize("mode", ["quantizable", "legacy-integer"])
def test_allow_lists(name, mode, tmp_path):
    body, quantizable, legacy_integer = MODES[name]
    done = convert(tmp_path, body, IMAGE, flags=["--flex", mode, "--check"])
    assert done.flex == (quantizable if mode == "quantizable" else legacy_integer).split()
    assert sorted(entry["op"] for entry in done.report["flex"]) == done.flex
    assert all("allow-list" in entry["reason"] for entry in done.report["flex"])
    assert b"no_fallback" not in done.path.read_bytes()


def test_calls_and_defaults_are_allowed(tmp_path):
    def body(x):
        return tf.nn.bias_add(tf.function(conv, autograph=False)(x), tf.placeholder_with_default(const(4), [4]))

    assert convert(tmp_path, body, IMAGE, flags=["--flex", "quantizable"]).ops == ["CONV_2D"]


def test_a_protected_relu1_is_fused(tmp_path):
    done = convert(tmp_path, lambda x: tf.maximum(-1.0, tf.minimum(conv(x), 1.0)), IMAGE, flags=["--flex=quantizable"])
    assert done.ops == ["CONV_2D"]
    assert (done.results["y0"].min(), done.results["y0"].max()) == (-1, 1)


REASONS = {
    "TFLite has no builtin for it": (erf, IMAGE),
    "the builtin does not take f64": (lambda x: tf.minimum(x, 1), noise(3, dtype=np.float64)),
    "the builtin does not take i32": (lambda x: op.Round(x=x), np.arange(-2, 3, dtype=np.int32)),
    "the builtin broadcasts up to rank 4": (lambda x: x < const(2), (1, 2, 1, 2, 2)),
    "the builtin takes rank 5 at most, not 6": (lambda x: x[:, ::-1], (1, 2, 1, 2, 2, 3)),
    "the builtin's window moves along height and width alone": (
        lambda x: op.MaxPool(input=x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
        IMAGE,
    ),
    "the builtin picks other boxes where there are ties": (
        lambda x: tf.image.non_max_suppression(x, x[:, 0], 3),
        (6, 4),
    ),
    "the builtin takes lengths that are powers of 2": (lambda x: abs(tf.signal.rfft(x)), (2, 6)),
    "no builtin gives the statistics, which are used": (
        lambda x: list(tf.nn.fused_batch_norm(x, const(4), const(4))),
        IMAGE,
    ),
}


@pytest.mark.parametrize("reason", REASONS)
def test_each_flex_operator_has_a_reason(reason, tmp_path):
    done = convert(tmp_path, *REASONS[reason])
    assert [(entry["op"], entry["reason"]) for entry in done.report["flex"]] == [(*done.flex, reason)]
    assert "Flex delegate" in done.report["warnings"][0]


def test_builtins_work_on_the_results_of_operators_without_a_lowering(tmp_path):
    def body(x):
        patches = tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
        return [conv(tf.image.resize_bicubic(x, [5, 5])), tf.roll(x, 1, 1) + 1, tf.nn.relu(patches), -tf.cumprod(x, 1)]

    assert convert(tmp_path, body, IMAGE).flex == ["Cumprod", "ExtractImagePatches", "ResizeBicubic", "Roll"]


def test_the_report_as_text(tmp_path):
    freeze(tmp_path / "in.pb", erf, [IMAGE])
    done = regraft("convert", tmp_path / "in.pb", "-o", tmp_path / "out.tflite")
    assert "Erf 'Erf': TFLite has no builtin for it" in done.stdout
    assert "needs a runtime with the Flex delegate" in done.stderr


def test_never_lists_all_that_would_be_flex(tmp_path):
    freeze(tmp_path / "in.pb", lambda x: tf.exp(tf.cast(erf(x), tf.float64)), [IMAGE])
    message = regraft_error("convert", tmp_path / "in.pb", "-o", tmp_path / "out.tflite", "--flex", "never")
    assert "Erf 'Erf'" in message and "Exp 'Exp': the builtin does not take f64" in message
    assert not (tmp_path / "out.tflite").exists()
    assert convert(tmp_path, conv, IMAGE, flags=["--flex", "never"]).report["flex"] == []


@pytest.mark.parametrize(("mode", "output"), [("sometimes", "out.tflite"), ("", "out.tflite"), ("never", "out.onnx")])
def test_a_wrong_use_of_the_flag(mode, output, tmp_path):
    freeze(tmp_path / "in.pb", conv, [IMAGE])
    assert "--flex" in regraft_error("convert", tmp_path / "in.pb", "-o", tmp_path / output, "--flex", mode)


def test_a_rule_of_ones_own_spares_a_flex_operator(tmp_path):
    rules = save("rule sinh_by_exp [keeps_type]: Sinh(x) => Mul(Sub(Exp(x), Exp(Neg(x))), 0.5)", tmp_path / "my.rules")
    assert convert(tmp_path, tf.sinh, IMAGE).flex == ["Sinh"]
    assert convert(tmp_path, tf.sinh, IMAGE, flags=["--rules", rules]).flex == []


def test_state_and_control_flow_are_no_flex_operators(tmp_path):
    def body(x):
        off, on = op.Switch(data=x, pred=x[0] > 0)
        return op.Merge(inputs=[-off, on])[0] + op.VariableV2(shape=[2], dtype=tf.float32)

    freeze(tmp_path / "in.pb", body, [(2,)])
    message = regraft_error("convert", tmp_path / "in.pb", "-o", tmp_path / "out.tflite")
    assert all(name in message for name in ("Switch", "Merge", "VariableV2"))


def test_names_order_and_open_sizes_are_kept(tmp_path):
    arrays, _ = freeze(tmp_path / "in.pb", lambda a, b: [erf(b), tf.split(a, 2, 1, name="s")], [(3, 4), (3, 2)], [0])
    outputs = ["y0", "s:1", "x1", "s"]
    regraft("convert", tmp_path / "in.pb", "-o", tmp_path / "out.tflite", "--outputs", ",".join(outputs))
    inputs = interpreter(tmp_path / "out.tflite").get_input_details()
    assert [(each["name"], list(each["shape_signature"])) for each in inputs] == [("x0", [-1, 4]), ("x1", [-1, 2])]
    assert_same(run_graphdef(tmp_path / "in.pb", arrays, outputs), run_tflite(tmp_path / "out.tflite", arrays))


def test_the_flex_operators_of_tensorflows_converter_are_read(tmp_path):
    def body(x):
        return tf.concat(tf.split(tf.erf(x), 2, 1)[::-1], 0)[::-1]

    function = tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec([3, 4]))
    converter = tf2.lite.TFLiteConverter.from_concrete_functions([function])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.SELECT_TF_OPS]
    theirs, text, ours = tmp_path / "theirs.tflite", tmp_path / "model.graph", tmp_path / "ours.tflite"
    theirs.write_bytes(converter.convert())
    inputs = {"x": noise(3, 4)}
    assert_same(run_tflite(theirs, inputs), run_regraft(theirs, inputs))
    assert len(regraft_json("search", "tf.Split(_, tf.Erf(_), num_split = 2)", theirs)["matches"]) == 1
    regraft("convert", theirs, "-o", text)
    regraft("convert", text, "-o", ours)
    assert tflite_ops(ours) == tflite_ops(theirs)
    assert_same(run_tflite(theirs, inputs), run_tflite(ours, inputs))


def test_damaged_flex_options_are_kept_or_refused(tmp_path):
    model = flatbuffer_utils.read_model(str(convert(tmp_path, tf.erf, (2,)).path))
    (operator,) = model.subgraphs[0].operators
    whole = bytes(operator.customOptions)
    np.savez(tmp_path / "in.npz", x0=noise(2))
    damaged = [whole[:cut] for cut in range(0, len(whole), 5)]
    damaged += [whole[:i] + b"\xff" + whole[i + 1 :] for i in range(len(whole))]
    for options in damaged:
        operator.customOptions = list(options)
        flatbuffer_utils.write_model(model, str(tmp_path / "damaged.tflite"))
        assert regraft_json("optimize", tmp_path / "damaged.tflite", "-o", tmp_path / "out.tflite")["nodes_after"] == 1
    assert "FlexErf" in regraft_error(
        "run", tmp_path / "damaged.tflite", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    )


def values(tmp_path, body, x):
    done = convert(tmp_path, body, np.array(x, np.float32), flags=["--flex", "never", "--check"])
    return done.results["y0"].tolist(), done.ops


def test_a_bias_of_one_element_is_expanded(tmp_path):
    """tensorflow/tensorflow#60929"""
    result = values(tmp_path, lambda x: tf.matmul(x, [[1.0, 2], [3, 4]]) + [10.0], [[1, 1]])
    assert result == ([[14, 16]], ["FULLY_CONNECTED"])


def test_an_addend_of_one_element_before_a_product(tmp_path):
    """tensorflow/tensorflow#61150"""
    result, _ = values(tmp_path, lambda x: tf.matmul(x + [1.0], [[1.0, 0], [1, 3]]) + [[0.0, 5]], [[0, 0]])
    assert result == [[2, 8]]


def test_an_addend_for_each_row_is_no_bias(tmp_path):
    """tensorflow/tensorflow#30232"""
    rows = np.arange(32, dtype=np.float32).reshape(32, 1)
    result = values(tmp_path, lambda x: tf.matmul(x, [[1.0], [2]]) + rows, np.ones((32, 2)))
    assert result == ((rows + 3).tolist(), ["FULLY_CONNECTED", "ADD"])


def test_a_factor_that_enlarges_stays_before_a_product(tmp_path):
    """tensorflow/tensorflow#124103"""
    result = values(tmp_path, lambda x: tf.matmul(x * [1.0, 2, 3], [[1.0], [10], [100]]), [[1], [2]])
    assert result == ([[321], [642]], ["MUL", "FULLY_CONNECTED"])
