"""Walking and editing a model by hand, and constants as NumPy views."""

import gc

import ml_dtypes
import numpy as np
import onnx
import pytest
from package_helpers import assert_equivalent, inputs_for, model_of, operators, proto_of, run

import regraft
from helpers import parse_onnx
from regraft import ops


def loaded(body, **options):
    """From a file's records, which an edit must not leave in force."""
    return regraft.load(proto_of(model_of(body, **options)))


def test_a_graph_from_nothing():
    model = regraft.Model(opset=13)
    x = model.add_input("x", [2, 4])
    weights = np.arange(12, dtype=np.float32).reshape(4, 3)
    first, rest = ops.Split(ops.Relu(ops.MatMul(x, weights) + 1), [1, 2], axis=1)
    model.outputs = [y := ops.concatenate([rest, first], axis=1)]
    y.name = "y"
    assert (y.shape, y.dtype) == ((2, 3), "float32")
    want = np.roll(np.maximum(inputs_for(model)["x"] @ weights + 1, 0), -1, 1)
    np.testing.assert_allclose(run(model)["y"], want, rtol=1e-5)


def test_walking():
    model = loaded(
        "t = Softmax(a) as first  u = Add(t, t) return y = Squeeze(u, [0])", signature="a: f32[1, n]", opset=11
    )
    t = model.value("t")
    assert (t.producer.name, t.shape, t.users, t.attrs["axis"]) == ("first", (1, "n"), [model.node("u")], 1)
    assert model.outputs[0].args[1].numpy().tolist() == [0]
    with pytest.raises(KeyError):
        model.value("missing")


def test_edits_reach_the_file():
    model = loaded("w = f32[4] 2  t = Softmax(Mul(a, w)) return y = Squeeze(Unsqueeze(t, [0]), [0])", opset=11)
    model.value("w").set_data([1, 2, 3, 4])
    model.node("t").attrs["axis"] = 0
    model.value("a").name = "x"
    model.node("y").set_input(1, None)
    model.remove_input(model.value("b"))
    want = "return y = Softmax(Mul(x, [1, 2, 3, 4]), axis = 0)"
    assert_equivalent(model_of(want, "x: f32[2, 4]", 11), model)


def test_inserting_after_a_value_keeps_the_output_names():
    model = loaded("t = Neg(a) return t, y = Abs(t)")
    t = model.value("t")
    t.replace_uses_with(ops.Relu(t + 1))
    assert operators(model) == ["Neg", "Add", "Relu", "Abs"]
    assert_equivalent(model_of("t = Relu(Add(Neg(a), 1)) return t, y = Abs(t)"), model)
    model.value("y").replace_uses_with(model.inputs[1])
    model.remove_dead()
    assert_equivalent(model_of("return t = Relu(Add(Neg(a), 1)), y = Identity(b)"), model)


def test_an_edit_changes_the_types_downstream():
    model = loaded("t = ReduceSum(a, [0]) return y = Abs(t)")
    model.node("t").attrs["keepdims"] = 0
    assert model.outputs[0].shape == run(model)["y"].shape == (4,)
    model.set_input_shapes({"a": [5, 3]})
    assert model.outputs[0].shape == run(model)["y"].shape == (3,)


def test_editing_a_body():
    branches = "then_branch = graph() { return t = Neg(a) }, else_branch = graph() { return Abs(a) }"
    model = loaded(f"return y = If(c, {branches})", signature="a: f32[2], c: bool[]")
    (inner,) = model.node("y").attrs["then_branch"].outputs
    inner.replace_uses_with(inner + model.inputs[0])
    assert run(model)["y"].tolist() == [0, 0]
    with pytest.raises(regraft.Error, match="only inside"):
        model.outputs = [inner]


def test_invalid_edits_raise(tmp_path):
    model = loaded("t = Neg(a) u = Add(t, b) return y = Abs(u)")
    for edit, message in [
        (lambda: model.node("t").set_input(0, model.value("y")), "cycle"),
        (lambda: ops.Split(model.value("t"), outputs=10**10), "65536 outputs"),
        (lambda: model.node("t").erase(), "is used"),
        (lambda: model.value("t").set_data(np.ones(1)), "no constant"),
        (lambda: model.value("t") + np.ones(3, np.float32), "cannot run"),
        (lambda: model.value("t") + loaded("return Neg(a)").inputs[0], "another model"),
        (lambda: model.node("t").attrs.update(axis=1), "no attribute"),
    ]:
        with pytest.raises(regraft.Error, match=message):
            edit()
    for operand, message in [
        (np.ones(3, np.float32), "Add 'u' cannot run"),
        (np.ones(4, np.int8), "i8"),
        (None, "'u'"),
    ]:
        model.node("u").set_input(1, operand)
        with pytest.raises(regraft.Error, match=message):
            model.save(tmp_path / "out.onnx")
    assert not (tmp_path / "out.onnx").exists()
    model.node("u").set_input(1, model.value("b"))
    assert_equivalent(model_of("return y = Abs(Sub(b, a))"), model)


def test_a_protected_value_survives_optimize():
    model = loaded("t = Transpose(a) return Transpose(t)")
    model.value("t").protected = True
    assert regraft.optimize(model).value("t").shape == (4, 2)


def test_an_untouched_model_keeps_its_bytes():
    proto = parse_onnx("(float[2] a) => (float[2] y) { k = Constant<value_float = 2.0>() y = Mul(a, k) }")
    model = regraft.load(proto)
    assert operators(model) == ["Mul"] and model.value("k").numpy() == 2
    assert model.to_bytes() == proto.SerializeToString()


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float16, np.int64, np.bool_, np.complex64, ml_dtypes.bfloat16, ml_dtypes.int4, object]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_constants_make_the_round_trip(dtype, shape, tmp_path):
    numbers = np.arange(-7, np.prod(shape) - 7, dtype=int).reshape(shape)
    array = np.asarray(numbers.astype(str if dtype is object else dtype), dtype)
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(array, "w")])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "in.onnx")
    view = regraft.load(tmp_path / "in.onnx").value("w").numpy()
    gc.collect()
    assert (view.dtype, view.shape, view.tolist(), view.flags.writeable) == (dtype, shape, array.tolist(), False)
    model = regraft.Model()
    model.outputs = [model.add_node("my.Op", view)]
    (written,) = onnx.ModelProto.FromString(model.to_bytes()).graph.initializer
    assert onnx.numpy_helper.to_array(written).tolist() == array.tolist()


def test_weights_are_views_that_outlive_their_model(tmp_path):
    weights = np.arange(40_000, dtype=np.float32).reshape(200, 200)
    model = regraft.Model()
    model.outputs = [model.add_input("x", [200, 200]) + ops.Neg(model.add_constant(weights, "w"))]
    model.save(tmp_path / "in.onnx")
    model = regraft.load(tmp_path / "in.onnx")
    view = model.value("w").numpy()
    assert np.shares_memory(view, model.copy().value("w").numpy())
    with pytest.raises(ValueError):
        view.flags.writeable = True
    folded = regraft.optimize(model).copy().outputs[0].args[1]
    del model
    (tmp_path / "in.onnx").unlink()
    gc.collect()
    assert np.array_equal(view, weights) and np.array_equal(folded.numpy(), -weights)


def test_optimize_takes_a_target():
    model = regraft.Model.from_text(
        "dialect tfl graph(x: i8[n, 4, 4, 8]{scale = 0.5, zero_point = 3}) { return DEPTH_TO_SPACE(x, block_size = 2) }"
    )
    assert "rescue_depth_to_space" not in regraft.optimize(model).applied
    assert regraft.optimize(model, target="ethos-u55").applied["rescue_depth_to_space"] == 1


@pytest.mark.parametrize("change", [lambda x: ops.Cast(x, to=np.int32), lambda x: ops.Concat(x, x, axis=0)])
def test_the_outputs_of_bodies_follow_an_edit(change):
    text = """graph(x: f32[2], c: bool[]) {
      return y = If(c, then_branch = graph() { return Neg(x) }, else_branch = graph() { return Abs(x) }) }"""
    model = regraft.load(proto_of(regraft.Model.from_text(text)))
    branches = model.nodes[0].attrs
    for name in ("then_branch", "else_branch"):
        branches[name].nodes[0].set_input(0, change(model.inputs[0]))
    onnx.checker.check_model(proto_of(model), full_check=True)


def test_an_output_loses_the_name_of_a_size_that_it_no_longer_has():
    model = regraft.load(proto_of(regraft.Model.from_text("graph(x: f32[n, 4]) { return y = Abs(x) }")))
    model.nodes[0].set_input(0, ops.Concat(model.inputs[0], model.inputs[0], axis=0))
    assert proto_of(model).graph.output[0].type.tensor_type.shape.dim[0].dim_param != "n"


def test_types_follow_an_edit_within_a_function():
    text = "function local.F(a) { return Concat(a, a, axis = 0) } graph(x: f32[2, 3]) { return y = local.F(x) }"
    model = regraft.Model.from_text(text)
    assert model.outputs[0].shape == (4, 3)
    model.functions[0].graph.nodes[0].attrs["axis"] = 1
    assert model.outputs[0].shape == (2, 6)


def test_a_refused_edit_changes_nothing():
    model = regraft.Model.from_text("graph(x: i32[n]) { w = i32[1] [1] t = Abs(x) return y = Add(t, w) }")
    before = str(model)
    with pytest.raises(regraft.Error, match=r"cannot hold 0\.5"):
        model.value("w").set_data([0.5])
    with pytest.raises(regraft.Error, match=r"cannot hold 0\.5"):
        model.value("t").replace_uses_with([0.5])
    with pytest.raises(regraft.Error, match="nope"):
        model.set_input_shapes({"x": [3], "nope": [1]})
    assert str(model) == before


def test_an_attribute_pops_once():
    attrs = regraft.Model.from_text("graph(x: f32[2]) { return LeakyRelu(x, alpha = 0.5) }").nodes[0].attrs
    assert [attrs.pop("alpha", None), attrs.pop("alpha", None)] == [0.5, None]


def test_no_import_hides_an_operator():
    model = regraft.Model("tf")
    assert ops.Any(model.add_input("x", [2], "bool"), [0]).op.name == "Any"


def test_difference_tells_a_right_edit_from_a_wrong_one():
    original = regraft.Model.from_text("graph(x: f32[n, 8]) { return y = Mul(x, x) }")
    edited = original.copy()
    edited.outputs[0].replace_uses_with(edited.inputs[0] ** 2)
    assert regraft.difference(original, edited) is None
    edited.outputs[0].replace_uses_with(edited.inputs[0] * 2)
    assert "the output 'y' differs" in regraft.difference(original, edited)
    assert regraft.difference(original, edited, {"x": np.full((1, 8), 2, np.float32)}) is None
    with pytest.raises(regraft.Error, match="cannot be evaluated"):
        regraft.difference(original, regraft.Model.from_text("graph(x: f32[n, 8]) { return y = my.F(x) }"))
