"""The package on TensorFlow's graphs."""

import numpy as np
import pytest

import regraft
from helpers import assert_same, noise, run_ort, run_regraft
from regraft import _core, _relay, ops
from regraft.pattern import DFPatternCallback, is_constant, is_op, is_tuple, rewrite, wildcard

LAYER = """w = f32[3, 3, 2, 4] 0.5
    conv = Conv2D(x, w, strides = [1, 2, 1, 1], padding = "SAME")
    return y = Relu6(Add(BiasAdd(conv, [1, 2, 3, 4]), -2))"""


def model_of(body, signature="x: f32[1, 6, 7, 2]"):
    return regraft.Model.from_text(f"dialect tf\ngraph({signature}) {{\n{body}\n}}")


def test_each_alias_names_an_operator():
    table = _relay.aliases("tf")
    named = {each.op for form in table.forms.values() for each in (form, *form.others)}
    assert named | set(table.attributes) | set(table.op_patterns) <= set(_core.op_names("tf"))


def test_relays_names_and_attributes_match():
    attrs = {"kernel_size": [3, 3], "dilation": [1, 1], "channels": 4, "groups": 1, "data_layout": "NHWC"}
    conv = is_op("nn.conv2d")(wildcard(), is_constant())
    layer = is_op("clip")(is_op("nn.bias_add")(conv.has_attr(attrs), is_constant()) + is_constant())
    model = model_of(LAYER)
    assert len(model.search(layer.has_attr({"a_max": 6.0}))) == 1
    assert len(model.search(conv.has_attr({"strides": [2, 1], "padding": [0, 1, 1, 1]}))) == 1
    assert len(model.search(conv.has_attr({"strides": [1, 2, 1, 1], "padding": "SAME"}))) == 1
    assert model.search(conv.has_attr({"strides": [1, 2]})) == []


def test_the_axis_of_a_concatenation_is_no_part_of_its_tuple():
    model = model_of("return ConcatV2(x, Neg(x), 3)")
    assert len(model.search(is_op("concatenate")(is_tuple([wildcard(), wildcard()])).has_attr({"axis": 3}))) == 1
    (match,) = model.search(is_op("concatenate")(parts := wildcard()))
    assert len(match[parts]) == 2


def test_a_callback_builds_nodes_that_reach_the_file(tmp_path):
    class Unclip(DFPatternCallback):
        def __init__(self):
            super().__init__()
            self.x = wildcard()
            self.pattern = is_op("Relu6")(self.x)

        def callback(self, pre, post, node_map):
            x = node_map[self.x][0]
            doubled = ops.call("concatenate", [ops.Minimum(ops.call("nn.relu", x), 6) * 2, x], axis=-1)
            return ops.Split(3, doubled, num_split=2)[0] / 2

    model, inputs = model_of(LAYER), {"x": noise(1, 6, 7, 2)}
    model.save(tmp_path / "a.pb")
    rewrite(Unclip(), regraft.load(tmp_path / "a.pb")).save(tmp_path / "b.pb")
    assert "Relu6" not in str(regraft.load(tmp_path / "b.pb"))
    assert_same(run_regraft(tmp_path / "a.pb", inputs), run_regraft(tmp_path / "b.pb", inputs))


def test_type_attributes_are_dtypes():
    model = model_of("return Neg(x)")
    cast = ops.Cast(model.outputs[0], DstT=np.int32).producer
    assert dict(cast.attrs) == {"SrcT": "f32", "DstT": "i32"}


def test_convert(tmp_path):
    model, inputs = model_of(LAYER), {"x": noise(1, 6, 7, 2)}
    model.save(tmp_path / "a.pb")
    converted = regraft.convert(tmp_path / "a.pb", "onnx")
    assert converted.applied["convert_conv"] == 1
    assert [str(node.op) for node in converted.nodes] == ["Transpose", "Conv", "Clip", "Transpose"]
    assert_same(run_regraft(tmp_path / "a.pb", inputs), run_ort(converted.to_bytes(), inputs))
    assert [str(node.op) for node in regraft.convert(model, "tfl").nodes] == ["CONV_2D"]
    assert model.dialect == "tf"
    with pytest.raises(regraft.Error, match="regraft convert"):
        model.save(tmp_path / "a.onnx")
    with pytest.raises(regraft.Error, match="Lgamma 'y': no rule converts"):
        regraft.convert(model_of("return y = Lgamma(x)"), "onnx")
