import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import ROOT, assert_same, assert_same_results, noise, regraft, regraft_error, run_ort, save


def convert(source, name):
    regraft("convert", source, "-o", source.with_name(name))
    return source.with_name(name)


def through_text(model, folder):
    return onnx.load(convert(convert(save(model, folder / "in.onnx"), "text.graph"), "out.onnx"))


def test_a_hazard_survives_the_text_form(hazard, tmp_path):
    text = tmp_path / "text.graph"
    regraft("convert", hazard, "-o", text)
    result = convert(text, "result.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert_same_results(hazard, result)
    before, after = onnx.load(hazard).graph, onnx.load(result).graph
    assert (list(after.input), list(after.output)) == (list(before.input), list(before.output))
    assert convert(text, "again.graph").read_text() == text.read_text()


def test_a_real_export_survives_the_text_form(tmp_path):
    model = onnx.load(ROOT / "examples/demo.onnx")
    inputs = {"image": noise(2, 3, 32, 32)}
    assert_same(run_ort(model, inputs), run_ort(through_text(model, tmp_path), inputs), tolerance=0)


def test_the_manual_s_examples_are_valid_models(tmp_path):
    examples = re.findall(r"```graph\n(.*?)```", (ROOT / "docs/text-form.md").read_text(), re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        onnx.checker.check_model(convert(save(example, tmp_path / "example.graph"), "example.onnx"), full_check=True)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_nested_calls_and_literals(tmp_path, mark, newline):
    text = """opset onnx 13  # café
    graph(x: f64[batch, 3], gain: f64[] = 2) {
      y = Transpose(Clip(Mul(a, gain), none, 0.5), perm = [1, 0])
      a, b = Split(x, [1, 2], axis = 1)
      return y, "b + 1" = Add(b, [[1, 2]]), Cast(b, to = i32)
    }"""
    model = convert(save(mark + text.replace("\n", newline), tmp_path / "à la main.graph"), "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    x = 3 * noise(4, 3, dtype=np.float64)
    want = {"y": np.minimum(2 * x[:, :1], 0.5).T, "b + 1": x[:, 1:] + [1, 2], "output2": x[:, 1:].astype(np.int32)}
    assert_same(want, run_ort(model, {"x": x}))


def test_every_bit_of_a_constant_survives(tmp_path):
    rng = np.random.default_rng(0)
    dtypes = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "c8", "c16", ml_dtypes.bfloat16]
    dtypes += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e8m0fnu]
    with np.errstate(invalid="ignore"):
        arrays = [np.frombuffer(rng.bytes(16 * 500), dtype) for dtype in dtypes]
        arrays = [array[array == array] for array in arrays]
    arrays += [np.float32([np.inf, -np.inf, np.nan, -0.0, 0.0, 1e-45]), np.int64([-(2**63), 2**63 - 1])]
    arrays += [np.array([-8, 7, 1], ml_dtypes.int4), np.array([True, False]), np.zeros((2, 0), np.float32)]
    arrays += [np.full((2, 9), -0.0, np.float16), np.array(["", 'a"\\\n', "é"], object), np.uint64(2**64 - 1)]
    tensors = [numpy_helper.from_array(np.asarray(array), f"c{index}") for index, array in enumerate(arrays)]
    outputs = [helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in tensors]
    result = through_text(helper.make_model(helper.make_graph([], "constants", [], outputs, tensors)), tmp_path)
    stored = {tensor.name: tensor for tensor in result.graph.initializer}
    stored |= {node.output[0]: node.attribute[0].t for node in result.graph.node}
    assert [numpy_helper.from_array(numpy_helper.to_array(stored[t.name]), t.name) for t in tensors] == tensors


def test_odd_names_types_and_attributes_survive(tmp_path):
    tensor = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, ["a + b", None, 3])
    types = {
        "return": helper.make_sequence_type_proto(tensor),
        "1st/x:0": helper.make_optional_type_proto(helper.make_sequence_type_proto(tensor)),
        'é "\n': helper.make_map_type_proto(onnx.TensorProto.STRING, tensor),
        "f32": helper.make_sparse_tensor_type_proto(onnx.TensorProto.INT8, [2]),
    }
    attributes = {"i": -1, "f": 0.1, "s": b"\xff", "is": [1], "fs": [1.0], "ss": ["a"], "graph": tensor}
    attributes["t"] = numpy_helper.from_array(np.int8([[1, 2]]))
    node = helper.make_node("Odd.Op", [*types, "", "f32"], ["", "_"], "a node", domain="my domain", **attributes)
    node.attribute.append(helper.make_attribute("none", [], attr_type=onnx.AttributeProto.FLOATS))
    inputs = [helper.make_value_info(name, type_) for name, type_ in types.items()]
    graph = helper.make_graph([node], "a graph", inputs, [helper.make_value_info("_", tensor)])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("my domain", 3)]
    result = through_text(helper.make_model(graph, opset_imports=opsets), tmp_path)
    assert list(result.opset_import) == opsets
    assert result.graph == graph


def test_a_sparse_initializer_becomes_dense(tmp_path):
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([1]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3]) for name in "xy")
    sparse = [helper.make_sparse_tensor(values, indices, [3])]
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y], sparse_initializer=sparse)
    result = through_text(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), tmp_path)
    assert_same({"y": np.float32([1, 6, 1])}, run_ort(result, {"x": np.ones(3, np.float32)}))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return Rleu(x)", "did you mean 'Relu'?"),
        ("return Transpose(x, prem = [0])", "did you mean 'perm'?"),
        ("return Transpose(x, perm = 0)", "this attribute is a list of integers"),
        ("return Softmax(x, axis = 0, axis = 1)", "already set"),
        ("value = Neg(x) return vaule", "did you mean 'value'?"),
        ("x = Neg(x) return x", "'x' is already defined"),
        ("a = Neg(b) b = Neg(a) return a", "cycle"),
        ("return Add(my.Op(x), 1)", "nothing tells the dtype"),
        ("return Add(Cast(x, to = u8), 256)", "u8 cannot hold"),
        ("return Add(Cast(x, to = i32), 0.5)", "i32 cannot hold"),
        ("return f16[] 70000", "f16 cannot hold"),
        ("return f32[3] [1, 2]", "do not fit f32[3]"),
        ("return f32[1000000000000] [1]", "do not fit"),
        ("return f32[4294967296, 4294967296] 0", "no tensor can have the shape"),
        ("return f32[n] 0", "fixed sizes"),
        ("return [[1, 2], [3]]", "differ in shape"),
        ("return [1, [2]]", "differ in shape"),
        ("none = Neg(x)", "reserved word"),
        ("return Neg(x) after(nobody)", "exactly one node"),
        ("return Neg(x", "expected ',' or ')'"),
        ("return " + "Neg(" * 10_000, "nested more than"),
        ("return " + "[" * 10_000, "nested more than"),
        ("y: " + "sequence<" * 10_000, "nested more than"),
        ("my.Op(body = graph() { " * 200, "nested more than 100"),
        ("return my.F(x) } function my.F(a) { return my.G(a) } function my.G(a) { return my.F(a)", "calls itself"),
    ],
    ids=lambda value: value[:30],
)
def test_errors(tmp_path, body, message):
    error = regraft_error("info", save(f"graph(x: f32[2]) {{\n{body} }}", tmp_path / "bad.graph"))
    assert message in error
    assert "bad.graph:2:" in error or message == "cycle"


def test_an_empty_file_and_utf16(tmp_path):
    assert "empty" in regraft_error("info", save("", tmp_path / "a.graph"))
    (tmp_path / "a.graph").write_text("graph() {}", encoding="utf-16")
    assert "save it as UTF-8" in regraft_error("info", tmp_path / "a.graph")
