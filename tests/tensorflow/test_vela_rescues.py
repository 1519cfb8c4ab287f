"""`optimize --target ethos-u55` and what `partition` says of Vela, against TensorFlow and Vela itself."""

import re
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from helpers import ROOT, regraft, regraft_error, regraft_json
from tensorflow_oracle import interpreter, run_tflite, tflite_ops
from tflite_models import converted, random_inputs
from vela_cases import FATAL, IMAGE, LOST, RESCUED, TAKEN, WIDE, Cases, left_by_vela

# TensorFlow has no kernel for these, or their rule is for int8 alone.
MISSING = {
    "int8": [],
    "uint8": ["rescue_float_function"],
    "int16": ["rescue_float_function", "rescue_space_to_depth", "rescue_depth_to_space"],
}


def model_of(cases, path, dtype="int8", seed=0):
    net = Cases(dtype, seed)
    path.write_bytes(net.build(*[case(net) for case in cases]))
    return path


def rescue(path):
    """Asserts that the results stay, and gives the report and the new model."""
    result = path.with_name("rescued.tflite")
    report = regraft_json("optimize", path, "--target", "ethos-u55", "-o", result, "--check")
    inputs = random_inputs(path)
    want, got = run_tflite(path, inputs), run_tflite(result, inputs)
    assert list(got) == list(want)
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], err_msg=name, strict=True)
    return report, result.read_bytes()


def test_each_rescue_has_a_case():
    rules = re.findall(r"^rule (\w+)", (ROOT / "rules/ethos-u/vela-rescues.rules").read_text(), re.MULTILINE)
    assert set(rules) == {*RESCUED, *FATAL}


@pytest.mark.parametrize("dtype", MISSING)
def test_rescues_keep_every_bit_and_satisfy_vela(dtype, tmp_path):
    cases = [(rule, case) for rule, some in [*RESCUED.items(), *FATAL.items()] for case in some]
    cases = [(rule, case) for rule, case in cases if rule not in MISSING[dtype]]
    report, result = rescue(model_of([case for _, case in cases], tmp_path / "m.tflite", dtype))
    assert Counter(each["rule"] for each in report["rescued"]) == Counter(rule for rule, _ in cases)
    assert left_by_vela(result) == {}


@pytest.mark.parametrize("dtype", MISSING)
def test_random_layers_keep_every_bit(dtype, tmp_path):
    kinds = {
        "CONV_2D": Cases.conv_2d,
        "DEPTHWISE_CONV_2D": Cases.depthwise_conv_2d,
        "TRANSPOSE_CONV": Cases.transpose_conv,
        "MAX_POOL_2D": Cases.pool,
        "AVERAGE_POOL_2D": Cases.pool,
        "MEAN": Cases.reduction,
        "RESIZE_NEAREST_NEIGHBOR": Cases.resize,
    }
    cases = [lambda net, op=op: kinds[op](net, op) for op in kinds] * 15
    report, result = rescue(model_of(cases, tmp_path / "m.tflite", dtype))
    assert len(report["rescued"]) > 30
    scalars = {each["name"] for each in interpreter(result).get_output_details() if len(each["shape"]) == 0}
    assert left_by_vela(result).keys() == scalars


def test_what_needs_no_rescue_or_has_none_stays(tmp_path):
    path = model_of(TAKEN + LOST, tmp_path / "m.tflite")
    assert regraft_json("optimize", path, "--target", "ethos-u55", "-o", tmp_path / "out.tflite")["rescued"] == []


def test_the_target_vela_predicts_vela(tmp_path):
    path = model_of(sum(RESCUED.values(), TAKEN + LOST), tmp_path / "m.tflite")
    left = left_by_vela(path.read_bytes())
    assert len(left) >= len(LOST) + len(RESCUED)
    assert {
        each["node"]: each["op"] for each in regraft_json("partition", path, "--target", "vela")["unsupported"]
    } == left


def test_partition_gives_velas_verdict_and_points_to_the_rescue(tmp_path):
    cases = [
        lambda n: n.depthwise(WIDE, 4, 4, "VALID"),
        lambda n: n.conv(WIDE, 3, 1, dilation=5),
        lambda n: n.moved("REVERSE_V2", IMAGE, [1]),
        lambda n: n.in_float(IMAGE, "SIN"),
    ]
    path = model_of(cases, tmp_path / "m.tflite")
    reasons = {
        each["op"]: each["reason"] for each in regraft_json("partition", path, "--target", "ethos-u55")["unsupported"]
    }
    assert reasons["DEPTHWISE_CONV_2D"].endswith(
        "Vela rejects it as well (stride 4), but 'optimize --target ethos-u55' rewrites it"
    )
    assert reasons["CONV_2D"].endswith("Vela accepts it")
    assert reasons["REVERSE_V2"].endswith("Vela rejects it as well (it cannot reverse an axis)")
    text = regraft("partition", path, "--target", "ethos-u55").stdout
    assert "Vela rejects what regraft places: DEQUANTIZE (1), QUANTIZE (1), SIN (1)" in text
    assert "so that Vela accepts them: DEPTHWISE_CONV_2D (1)" in text


def test_added_work_is_reported(tmp_path):
    path = model_of([lambda n: n.depthwise((1, 20, 20, 4), 4, 4, "VALID")], tmp_path / "m.tflite")
    (entry,) = rescue(path)[0]["rescued"]
    # 9 by 9 places instead of 5 by 5, which a slice then copies.
    assert (entry["added_macs"], entry["added_bytes"]) == ((81 - 25) * 4 * 16, 81 * 4)


def test_an_open_batch_size_is_fixed_first(tmp_path):
    def body(x):
        return tf.nn.conv2d_transpose(x, np.ones((3, 3, 2, 4), np.float32), [tf.shape(x)[0], 27, 30, 2], 3)

    path = tmp_path / "m.tflite"
    path.write_bytes(converted(body, (None, 9, 10, 4)))
    assert "SHAPE" in tflite_ops(path)
    report, result = rescue(path)
    assert report["warnings"] == ["the target needs static shapes, so the input 'x0' is now [1, 9, 10, 4]"]
    assert left_by_vela(result) == {}


def test_weights_of_megabytes_stay_constant(tmp_path):
    def large(net):
        x = net.data((1, 2, 2, 512))
        w, b, y = net.weighted(x, [512, 3, 3, 512], 0)
        return net.op("TRANSPOSE_CONV", [1, 6, 6, 512], w, x, b, out=y, **net.sliding(3, "SAME"))

    assert set(tflite_ops(rescue(model_of([large], tmp_path / "m.tflite"))[1])) <= {
        "CONV_2D",
        "SLICE",
        "CONCATENATION",
        "RESHAPE",
    }


def test_a_rule_file_as_target_gives_its_rescues(tmp_path):
    path = model_of([lambda n: n.moved("DEPTH_TO_SPACE", IMAGE, block_size=2)], tmp_path / "m.tflite")
    flags = ["optimize", path, "-o", tmp_path / "out.tflite", "--target", tmp_path / "chip.rules"]
    (tmp_path / "chip.rules").write_text('dialect tfl import "ethos-u55"')
    assert "the target has no rules for optimize" in regraft_error(*flags)
    (tmp_path / "chip.rules").write_text('dialect tfl import "ethos-u55" import "vela-rescues"')
    assert regraft_json(*flags)["applied"]["rescue_depth_to_space"] == 1
    assert regraft_json(*flags, "--skip", "rescue_depth_to_space")["rescued"] == []
