"""Relay's names on TFLite models, where one node may be several of Relay's operators."""

import re

import numpy as np
import pytest
from package_helpers import operators

import regraft
from helpers import ROOT
from helpers import regraft as program
from regraft import Quantization, ops
from regraft.pattern import DFPatternCallback, MergeComposite, is_constant, is_expr, is_op, is_tuple, rewrite, wildcard

IMAGE = "x: i8[1, 6, 7, 1]{scale = 0.5, zero_point = 3}"
OUT = "i8{scale = 0.25, zero_point = -8}"
WEIGHTS = """w = i8[2, 3, 3, 1]{scale = [0.125, 0.25], zero_point = [0, 0], axis = 0} 1
    b = i32[2]{scale = [0.0625, 0.125], zero_point = [0, 0], axis = 0} [5, -9]"""


def model_of(body, signature="x: f32[2, 4]"):
    return regraft.Model.from_text(f"dialect tfl\ngraph({signature}) {{\n{body}\n}}")


def convolution(activation="NONE"):
    options = f'stride_h = 2, stride_w = 2, fused_activation_function = "{activation}"'
    return model_of(f"{WEIGHTS}\ny: {OUT} = CONV_2D(x, w, b, {options})\nreturn y", IMAGE)


def constants(count):
    return [is_constant() for _ in range(count)]


def callback(pattern, replace):
    class Callback(DFPatternCallback):
        def callback(self, pre, post, node_map):
            return replace(post, node_map)

    made = Callback(rewrite_once=True)
    made.pattern = pattern
    return made


def results(model, folder, **inputs):
    model.save(folder / "model.tflite")
    np.savez(folder / "in.npz", **inputs)
    program("run", folder / "model.tflite", "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    return list(np.load(folder / "out.npz").values())


@pytest.mark.parametrize("activation", ["NONE", "RELU6"])
def test_one_convolution_is_relays_whole_chain(activation):
    before, bias, after = constants(4), is_constant(), constants(4)
    conv = is_op("qnn.conv2d")(wildcard(), is_constant(), *before).has_attr({"strides": [2, 2], "groups": 1})
    requantized = is_op("qnn.requantize")(is_op("nn.bias_add")(conv, bias), *after)
    model = convolution(activation)
    (match,) = model.search(requantized.optional(is_op("clip")))
    assert [match[each].numpy().tolist() for each in before] == [3, 0, 0.5, [0.125, 0.25]]
    assert [match[each].numpy().tolist() for each in after] == [[0.0625, 0.125], 0, 0.25, -8]
    assert match[bias].numpy().tolist() == [5, -9]
    assert match[conv].attrs["kernel_size"] == (3, 3)
    assert is_op("nn.conv2d")(None).has_attr({"padding": [0, 1, 1, 1]}).match(model)
    assert is_op("clip")(requantized).has_attr({"a_min": -8, "a_max": 16}).match(model) == (activation == "RELU6")
    assert not is_op("nn.relu")(requantized).match(model)
    assert not is_op("qnn.requantize")(wildcard(), *constants(4)).match(model)


@pytest.mark.parametrize("body", ["ABS(x)", "QUANTIZE(ABS(DEQUANTIZE(x)))"])
def test_both_spellings_of_a_quantized_operator_match(body):
    model = model_of(f"y: {OUT} = {body}\nreturn y", IMAGE)
    x, (scale, out_scale) = wildcard(), constants(2)

    def pattern(op, zero_point=3):
        dequantized = is_op("qnn.dequantize")(x, scale, is_expr(zero_point))
        return is_op("qnn.quantize")(is_op(op)(dequantized), out_scale, is_constant())

    (match,) = model.search(pattern("abs"))
    assert (match[x].name, match[scale].numpy(), match[out_scale].numpy()) == ("x", 0.5, 0.25)
    assert not model.search(pattern("tanh")) and not model.search(pattern("abs", zero_point=4))
    assert operators(MergeComposite([("npu.abs", pattern("abs"))])(model)) == ["npu.abs"]
    assert not pattern("abs").match(model_of("return ABS(x)"))


@pytest.mark.parametrize("body", ["ABS(x)", "QUANTIZE(ABS(DEQUANTIZE(x)))"])
def test_a_callback_gets_the_dequantized_operand_in_both_spellings(body, tmp_path):
    model = model_of(f"y: {OUT} = {body}\nreturn y", IMAGE)
    real = is_op("qnn.dequantize")(wildcard(), *constants(2))
    pattern = is_op("qnn.quantize")(is_op("abs")(real), *constants(2))
    (match,) = model.search(pattern)
    assert match[real] == (model.nodes[0].outputs[0] if "QUANTIZE" in body else model.inputs[0])
    changed = rewrite(callback(pattern, lambda _, found: ops.qnn.quantize(-found[real][0], 0.25, -8)), model)
    assert operators(changed) == ["DEQUANTIZE", "NEG", "QUANTIZE"]
    x = np.arange(-21, 21, dtype=np.int8).reshape(1, 6, 7, 1)
    np.testing.assert_array_equal(results(changed, tmp_path, x=x)[0], -2 * (x - 3) - 8)


def test_qnn_operators_take_their_scales_from_the_values():
    model = model_of(f"s: {OUT} = ADD(x, x)\ny: {OUT} = CONCATENATION(s, s, axis = 3)\nreturn y", IMAGE)
    parameters = constants(6)
    added = is_op("qnn.add")(wildcard(), wildcard(), *parameters)
    joined = is_op("qnn.concatenate")(is_tuple([added, added]), is_tuple(None), is_tuple(None), *constants(2))
    (match,) = model.search(joined)
    assert [match[each].numpy() for each in parameters] == [0.5, 3, 0.5, 3, 0.25, -8]
    assert not added.match(model_of("return ADD(x, x)"))


def test_further_operands_read_as_attributes():
    model = model_of("a, b = SPLIT(1, TRANSPOSE(PAD(x, [[0, 2], [0, 0]]), [1, 0]))\nreturn MEAN(b, [0])")
    padded = is_op("nn.pad")(wildcard(), is_expr(0.0)).has_attr({"pad_width": [[0, 2], [0, 0]]})
    moved = is_op("transpose")(padded).has_attr({"axes": [1, 0]})
    assert model.search(is_op("split")(moved).has_attr({"indices_or_sections": 2, "axis": 1}))
    assert model.search(is_op("mean")(wildcard()).has_attr({"axis": [0], "keepdims": False}))


def test_a_rewrite_never_loses_a_fused_activation(tmp_path):
    model = model_of('return ADD(x, 1, fused_activation_function = "RELU")')
    added = wildcard() + is_constant()
    assert len(model.search(added)) == 1
    assert not rewrite(callback(added, lambda post, _: post.args[0] - -1.0), model).applied
    changed = rewrite(callback(is_op("nn.relu")(added), lambda _, found: ops.abs(found[added][0])), model)
    x = np.arange(-4, 4, dtype=np.float32).reshape(2, 4)
    np.testing.assert_array_equal(results(changed, tmp_path, x=x)[0], np.abs(x + 1))


def test_a_callback_gives_its_nodes_their_quantization(tmp_path):
    model = model_of(f"y: {OUT} = ABS(x)\nreturn y", IMAGE)

    def through_floats(post, _):
        return ops.qnn.quantize(ops.abs(ops.qnn.dequantize(post.args[0], 0.5, 3)), 0.25, -8, out_dtype="int8")

    changed = rewrite(callback(is_op("abs")(wildcard()), through_floats), model)
    assert operators(changed) == ["DEQUANTIZE", "ABS", "QUANTIZE"]
    x = np.arange(-21, 21, dtype=np.int8).reshape(1, 6, 7, 1)
    np.testing.assert_array_equal(results(changed, tmp_path, x=x)[0], 2 * np.abs(x - 3) - 8)
    with pytest.raises(regraft.Error, match="cannot edit"):
        rewrite(callback(is_op("ABS")(None), lambda post, _: ops.quantized(post.args[0], post.quantization)), model)


def test_a_quantized_model_is_built_and_edited_by_hand(tmp_path):
    model = regraft.Model("tfl")
    x = ops.quantized(model.add_input("x", [1, 2], "int8"), Quantization("int8", 0.5, 1))
    weights = ops.quantized(model.add_constant(np.int8([[1, 2], [3, 4]]), "w"), Quantization("int8", 1.0))
    model.outputs = [ops.clip(ops.quantized(ops.nn.dense(x, weights), Quantization("int8", 0.5, -2)), -5, 9)]
    assert results(model, tmp_path, x=np.int8([[2, 4]]))[0].tolist() == [[5, 9]]
    loaded = regraft.load(tmp_path / "model.tflite")
    assert loaded.to_bytes() == (tmp_path / "model.tflite").read_bytes()
    loaded.value("w").set_data([[0, 1], [-3, 0]])
    assert loaded.value("w").quantization == Quantization("int8", 1.0)
    assert results(loaded, tmp_path, x=np.int8([[2, 4]]))[0].tolist() == [[1, -5]]
    with pytest.raises(regraft.Error, match="cannot have 3 scales"):
        ops.quantized(weights, Quantization("int8", [1, 2, 3]))


def test_a_changed_attribute_reaches_the_file(tmp_path):
    model_of("return LEAKY_RELU(x, alpha = 0.5)", "x: f32[1]").save(tmp_path / "old.tflite")
    model = regraft.load(tmp_path / "old.tflite")
    model.nodes[0].attrs["alpha"] = 0.25
    assert results(model, tmp_path, x=np.float32([-8]))[0] == -2


def test_a_name_that_only_tflite_has_is_refused_for_onnx():
    with pytest.raises(regraft.Error, match=r"onnx has no operator 'qnn\.conv2d'"):
        regraft.Model.from_text("graph(x: f32[1]) { return Relu(x) }").search(is_op("qnn.conv2d")(None))


def test_the_examples_of_the_manual_run():
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tflite.md").read_text(), re.DOTALL))
    assert regraft.Model.from_text(examples["graph"]).outputs[0].shape == (1, 4, 8, 2)
    exec(examples["python"], {})
