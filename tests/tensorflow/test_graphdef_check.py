"""--check on what a frozen graph may hold beside plain operators."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from helpers import regraft, save
from tflite_conversions import freeze


def with_a_call(x):
    return tf.nn.relu(tf.function(lambda v: tf.tanh(v) * 2, autograph=False)(x))


def with_a_stray_constant(x):
    tf.constant(np.array([(1,)], tf.qint8.as_numpy_dtype), tf.qint8)
    return tf.nn.relu(x)


@pytest.mark.parametrize("body", [with_a_call, with_a_stray_constant])
@pytest.mark.parametrize(("command", "output"), [("optimize", "out.pb"), ("convert", "out.onnx")])
def test_the_whole_model_is_covered(body, command, output, tmp_path):
    freeze(tmp_path / "in.pb", body, [(2, 3)])
    report = regraft(command, tmp_path / "in.pb", "-o", tmp_path / output, "--check").stdout
    assert "Covered: the whole model" in report and "Not covered" not in report


@pytest.mark.parametrize(("command", "output"), [("rewrite", "out.pb"), ("convert", "out.onnx")])
def test_a_wrong_rule_behind_a_call_is_named(command, output, tmp_path):
    freeze(tmp_path / "in.pb", with_a_call, [(2, 3)])
    rules = save("rule wrong_relu [keeps_type]: Relu(x) => Abs(x)", tmp_path / "my.rules")
    done = regraft(command, tmp_path / "in.pb", "-o", tmp_path / output, "--rules", rules, "--check", status=1)
    assert "wrong_relu" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("body", "output"),
    [
        (
            "a = RandomUniform(Shape(x), dtype = type f32) return y = Add(a, RandomUniform([1], dtype = type f32))",
            "tflite",
        ),
        ('return y = Conv2D(x, f32[1, 1, 1, 7] 1, strides = [1, 1, 1, 1], padding = "SAME")', "onnx"),
    ],
)
def test_made_up_values_blame_no_right_rule(body, output, tmp_path):
    source = save(f"dialect tf graph(x: f32) {{ {body} }}", tmp_path / "in.graph")
    assert "Check passed in part" in regraft("convert", source, "-o", tmp_path / f"out.{output}", "--check").stdout
