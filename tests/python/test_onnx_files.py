"""What survives reading and writing an ONNX file, and how a bad one is refused."""

import io
import os
import pickle
import stat
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import (
    ROOT,
    assert_same,
    assert_same_results,
    inferred_values,
    noise,
    parse_onnx,
    regraft,
    regraft_error,
    run_ort,
    run_regraft,
    save,
)

UNKNOWN_FIELD = b"\xc2\x3e\x05later"  # Field 1000, with five bytes.
RELU = "(float[2] x) => (float[2] y) { y = Relu(x) }"


def converted(model, folder, *flags):
    source = save(model, folder / ("in.graph" if isinstance(model, str) else "in.onnx"))
    regraft("convert", source, "-o", folder / "out.onnx", *flags)
    return onnx.load(folder / "out.onnx")


def edited(model, folder):
    """Naming the outputs infers the model, so that the writer works from the IR and not from the file's lists."""
    return converted(model, folder, "--outputs", ",".join(output.name for output in model.graph.output))


def refusal(contents, folder):
    path = folder / "bad.onnx"
    path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
    message = regraft_error("info", path)
    assert str(path) in message
    return message


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in value if field.is_repeated else [value]:
                yield from messages_in(inner)


def decorated_model():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 18, "local": 1, "vendor": 3], producer_name: "p", model_version: 7>
        main (float[n, 2] x, bool c, float[2] gain = {1, 2}) => (float[n, 2] y)
        <float[2] w = {3, 4}, float[n, 2] a> {
            [scale] a = Mul(x, gain)
            b = local.Leaky<slope = 0.5>(a)
            d = Clip(b, "", "")
            e = If(c) <then_branch = t () => (float[n, 2] r) { r = Add(d, w) },
                       else_branch = f () => (float[n, 2] r) { r = Constant<value = float[1, 2] {0, 1}>() }>
            y = vendor.Thing<names = ["a", "b"], sizes = [0.5, 1.5]>(e)
        }
        <domain: "local", opset_import: ["": 18]>
        Leaky<slope: float = 0.1>(p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }
    """)
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    for number, message in enumerate(list(messages_in(model))):
        if hasattr(message, "doc_string"):
            message.doc_string = f"note {number}"
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="number", value=str(number))
        message.MergeFromString(UNKNOWN_FIELD)
    return model


def test_operator_table_is_up_to_date():
    script = [sys.executable, ROOT / "tools" / "generate_onnx_table.py"]
    table = subprocess.run(script, capture_output=True, check=True, text=True).stdout
    assert table == (ROOT / "src" / "dialects" / "onnx" / "schema_table.inc").read_text()


def test_hazards_copy_equal(hazard, tmp_path):
    model = onnx.load(hazard)
    assert converted(model, tmp_path) == model


def test_copy_keeps_notes_and_unknown_fields_at_every_level(tmp_path):
    model = decorated_model()
    assert converted(model, tmp_path) == model


def test_edit_keeps_notes_and_unknown_fields(tmp_path):
    model = decorated_model()
    result = converted(model, tmp_path, "--outputs", "y,a")
    assert result.graph.input == model.graph.input
    assert result.graph.initializer == model.graph.initializer
    assert result.graph.output[1] == model.graph.value_info[-1]
    for each in (model, result):
        each.graph.ClearField("output")
        each.graph.ClearField("value_info")
    assert result == model


def test_copy_keeps_oddities(tmp_path):
    model = parse_onnx("""(float[2] x, bool c) => (float[2] y, float[2] y, float[2] x, float[2] w)
        <float[2] w = {1, 2}, float[1] unused = {0}, float[5] nothing, float[2] a, float[2] a, float[2] y> {
            [twin] y = If(c) <then_branch = t () => (float[2] y) { y = Neg(a) },
                              else_branch = e () => (float[2] a) {}>
            [twin] a = Relu(x)
        }""")
    model.graph.node[1].domain = "ai.onnx"
    model.graph.node.add(op_type="Log", domain="onnx", input=["a", ""], output=["", "z"], name="")
    assert converted(model, tmp_path) == model


def test_unsorted_nodes_run(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) { y = Neg(a) a = Relu(x) }")
    inputs = {"x": noise(2)}
    assert_same(run_ort(model, inputs), run_regraft(model, inputs))


def test_graphs_in_a_list_keep_what_they_capture(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) { a = Relu(x) b = Abs(x) unused = Neg(x) y = vendor.Switch(x) }")
    branches = [onnx.parser.parse_graph(f"g () => (float[2] r) {{ r = Neg({name}) }}") for name in "ab"]
    model.graph.node[3].attribute.append(helper.make_attribute("branches", branches))
    assert converted(model, tmp_path) == model
    assert list(edited(model, tmp_path).graph.node) == [model.graph.node[i] for i in (0, 1, 3)]


@pytest.mark.parametrize("count", [5, 3001])
def test_every_dtype_in_its_typed_field(count, tmp_path):
    """The text form holds the elements as they were decoded, and comes back as raw data."""
    model = parse_onnx(RELU, opset=25, ir_version=13)
    for name, dtype in TensorProto.DataType.items():
        if dtype != TensorProto.UNDEFINED:
            numbers = np.resize([1, 1, 0, 1, -1] if name.startswith(("INT", "DOUBLE")) else [1, 1, 0, 1, 0], count)
            numbers = np.resize([1, 2, 4], count) if name == "FLOAT8E8M0" else numbers
            array = numbers.astype(str if name == "STRING" else helper.tensor_dtype_to_np_dtype(dtype))
            model.graph.initializer.append(helper.make_tensor(name, dtype, [count], array))
            model.graph.node.append(helper.make_node("Identity", [name], [f"{name}_out"]))
            model.graph.output.append(helper.make_tensor_value_info(f"{name}_out", dtype, [count]))
    assert converted(model, tmp_path) == model
    regraft("convert", tmp_path / "in.onnx", "-o", tmp_path / "text.graph")
    result = converted((tmp_path / "text.graph").read_text(), tmp_path)
    by_name = {tensor.name: tensor for tensor in result.graph.initializer}
    for node, tensor in zip(result.graph.node[1:], model.graph.initializer, strict=True):
        got = by_name[node.input[0]]
        assert got.data_type == tensor.data_type
        assert numpy_helper.to_array(got).tolist() == numpy_helper.to_array(tensor).tolist(), tensor.name


def test_tensor_of_a_future_dtype_survives(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) { y = vendor.Use(x, w) }")
    model.graph.initializer.add(name="w", data_type=99, dims=[3], raw_data=b"abcde")
    assert edited(model, tmp_path).graph.initializer == model.graph.initializer


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer_stays_sparse(indices, tmp_path):
    model = parse_onnx("(float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert converted(model, tmp_path) == model
    result = converted(model, tmp_path, "--input-shape", "x:2,3")
    assert (list(result.graph.sparse_initializer), list(result.graph.initializer)) == ([sparse], [])
    inputs = {"x": noise(2, 3)}
    assert_same(run_ort(model, inputs), run_regraft(model, inputs))


def test_training_and_annotations_keep_what_they_cite(tmp_path):
    model = parse_onnx("""(float[2] x) => (float[2] y) <float[2] w = {1, 2}, float scale = {3}, float idle = {4}> {
        y = Mul(x, w) loss = Abs(y) dead = Neg(y) }""")
    training = model.training_info.add(algorithm=onnx.parser.parse_graph("g () => (float[2] v) { v = Sub(w, loss) }"))
    training.update_binding.add(key="w", value="v")
    annotation = model.graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    assert converted(model, tmp_path) == model
    assert not inferred_values(model)["w"]["constant"]
    result = edited(model, tmp_path)
    assert [node.output[0] for node in result.graph.node] == ["y", "loss"]
    assert [tensor.name for tensor in result.graph.initializer] == ["w", "scale"]
    assert result.training_info == model.training_info


@pytest.mark.parametrize(("ir_version", "is_constant"), [(3, True), (4, False)])
def test_initializer_that_is_an_input(ir_version, is_constant, tmp_path):
    graph = "(float[2] w = {1, 2}, float[n] x) => (float[2] y) { y = Add(x, w) }"
    model = parse_onnx(graph, opset=8, ir_version=ir_version)
    assert inferred_values(model)["w"]["constant"] == is_constant
    assert converted(model, tmp_path) == model
    result = converted(model, tmp_path, "--dim", "n=2")
    onnx.checker.check_model(result, full_check=True)
    assert result.ir_version == ir_version
    assert_same_results(model, result, [{"x": noise(2)}])


@pytest.mark.parametrize(("dtype", "ir_version"), [("float", 3), ("int64", 4)])
def test_old_body_with_an_initializer(dtype, ir_version, tmp_path):
    """The first Constant holds floats alone, so other initializers of a body need a newer IR version."""
    branch = f"g () => ({dtype}[2] r) <{dtype}[2] w = {{1, 2}}> {{ r = Add(x, w) }}"
    graph = f"({dtype}[n] x, bool c) => ({dtype}[2] y) {{ y = If(c) <then_branch = {branch}, else_branch = {branch}> }}"
    result = converted(parse_onnx(graph, opset=8, ir_version=3), tmp_path, "--dim", "n=2")
    onnx.checker.check_model(result, full_check=True)
    assert result.ir_version == ir_version


OLD_SPELLINGS = [
    (9, "Slice<starts = [1], ends = [3], axes = [1]>(x)", [2, 2, 1, 4]),
    (9, 'Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 0.3, mode = "constant">(x)', [2, 3, 2, 6]),
    (9, "Clip<max = 0.1>(x)", [2, 3, 1, 4]),
    (9, "TopK<k = 2>(x)", [2, 3, 1, 2]),
    (11, "Dropout<ratio = 0.2>(x)", [2, 3, 1, 4]),
    (11, "Squeeze<axes = [2]>(x)", [2, 3, 4]),
    (11, "Unsqueeze<axes = [-1]>(x)", [2, 3, 1, 4, 1]),
    (11, "Split<split = [1, 2], axis = 1>(x)", [2, 1, 1, 4]),
    (11, "ReduceSum<axes = [1], keepdims = 0>(x)", [2, 1, 4]),
    (17, "ReduceMean<keepdims = 0, axes = [0, -1]>(x)", [3, 1]),
    (8, "Upsample<scales = [1.0, 1.0, 2.0, 2.0]>(x)", None),
]


@pytest.mark.parametrize(("opset", "call", "shape"), OLD_SPELLINGS)
def test_old_spelling_is_understood_and_written_back(opset, call, shape, tmp_path):
    results = "y, z" if call.startswith(("TopK", "Split")) else "y"
    model = parse_onnx(f"(float[n, 3, 1, 4] x) => (float y) {{ {results} = {call} }}", opset=opset)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    result = converted(model, tmp_path, "--dim", "n=2")
    assert result.graph.node == model.graph.node
    assert not result.graph.initializer
    if shape is not None:
        assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == shape
    regraft("convert", tmp_path / "in.onnx", "-o", tmp_path / "text.graph")
    rebuilt = converted((tmp_path / "text.graph").read_text(), tmp_path)
    assert_same_results(model, rebuilt, [{"x": noise(2, 3, 1, 4)}])


def test_inferred_types_replace_stale_declarations(tmp_path):
    model = parse_onnx("""(float[n, k] x, float["None"] p) => (float[a, b] y)
        <float[9, 9] c, float[7] v, float[1] gone> {
        c = Concat<axis = 0>(x, x) q = Neg(p) v = vendor.Thing(c, q) y = Add(v, v) }""")
    result = converted(model, tmp_path, "--dim", "k=3")
    shapes = {
        value.name: [dim.dim_param or dim.dim_value or None for dim in value.type.tensor_type.shape.dim]
        for value in result.graph.value_info
    }
    assert shapes == {"c": ["2*n", 3], "q": [None], "v": [7]}


def test_expression_is_not_written_under_a_declared_name(tmp_path):
    graph = '(float[n, k] x, float["2*n"] z) => (float[?, ?] y) { c = Concat<axis = 0>(x, x) y = Neg(c) }'
    (declaration,) = converted(parse_onnx(graph), tmp_path, "--dim", "k=3").graph.value_info
    assert declaration.type.tensor_type.shape.dim[0].WhichOneof("value") is None


@pytest.mark.parametrize("opset", [8, 11, 21])
def test_model_from_text_is_valid(opset, tmp_path):
    text = f"""opset onnx {opset}
        function local.Shift(a, @slope = 0.5) {{
          return Reshape(LeakyRelu(Add(a, f32[] 1), alpha = @slope), [1, 2])
        }}
        graph(x: f32[2], c: bool[]) {{
          n = Neg(x)
          k = i64[2] [5, 6]
          return y = local.Shift(x), k, z = If(c, then_branch = graph() {{ return n }},
                                                  else_branch = graph() {{ return f32[2] [8, 9] }})
        }}"""
    result = converted(text, tmp_path)
    onnx.checker.check_model(result, full_check=True)
    for flag, z in [(True, [-1, 3]), (False, [8, 9])]:
        want = {"y": np.float32([[2, -1]]), "k": np.int64([5, 6]), "z": np.float32(z)}
        assert_same(want, run_ort(result, {"x": np.float32([1, -3]), "c": np.array(flag)}))


def test_edit_resolves_clashing_names(tmp_path):
    model = parse_onnx("""(float[n] x, bool c) => (float[n] y) {
        [twin] a = Relu(x)
        [twin] y = If(c) <then_branch = t () => (float[n] y) { y = Neg(a) },
                          else_branch = e () => (float[n] r) { a = Abs(x) r = Neg(a) }>
    }""")
    result = converted(model, tmp_path, "--dim", "n=2")
    onnx.checker.check_model(result, full_check=True)
    for flag, y in [(True, [-1, 0]), (False, [-1, -3])]:
        assert_same({"y": np.float32(y)}, run_ort(result, {"x": np.float32([1, -3]), "c": np.array(flag)}))


def test_output_keeps_the_permissions_of_what_it_replaces(tmp_path):
    path = save(parse_onnx(RELU), tmp_path / "model.onnx")
    path.chmod(0o640)
    regraft("convert", path, "-o", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert list(tmp_path.iterdir()) == [path]


def test_output_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.onnx")
    path = save(parse_onnx(RELU), tmp_path / "model.onnx")
    assert "not a regular file" in regraft_error("convert", path, "-o", tmp_path / "pipe.onnx")


def zip_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.pkl", "x")
    return buffer.getvalue()


FOREIGN = {
    "empty": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "TFLite": b"\x1c\0\0\0TFL3" + bytes(40),
    "zip": zip_archive(),
    "pickle": pickle.dumps({"a": 1}, protocol=2),
    "HTML": b"\n<!DOCTYPE html><html></html>",
    "GraphDef": b"\x0a\x10\x0a\x01x\x12\x0bPlaceholder",
    "safetensors": b"\x08\0\0\0\0\0\0\0{}      ",
    "not an ONNX model": bytes(range(255, 0, -1)),
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_foreign_file_is_named(cause, tmp_path):
    assert cause in refusal(FOREIGN[cause], tmp_path).split("bad.onnx")[1]


def test_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = parse_onnx(RELU).SerializeToString()
    for size in range(3, len(whole)):
        assert "cut short" in refusal(whole[:size], tmp_path)
    assert "the field at byte 2 of 5 cannot be read" in refusal(b"\x08\x09\x3a\x64\x0a", tmp_path)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Relu(missing)", "Relu 'y' reads 'missing', which is not defined"),
        ("z = Relu(x)", "the output 'y' is not defined"),
        ("y = Relu(x) y = Neg(x)", "'y' is defined twice"),
        ("x = Relu(x) y = Neg(x)", "'x' is defined twice"),
        ("y = Relu(a) a = Neg(y)", "cycle"),
        ("y = If(x) <then_branch = t () => (float[2] r) { r = Neg(y) }>", "cycle"),
    ],
)
def test_broken_graph_is_refused(nodes, cause, tmp_path):
    assert cause in refusal(parse_onnx(f"(float[2] x) => (float[2] y) {{ {nodes} }}"), tmp_path)


@pytest.mark.parametrize(
    "fields",
    [
        {"dims": [3], "raw_data": bytes(8)},
        {"dims": [-1]},
        {"dims": [2**40, 2**40]},
        {"dims": [2**40]},
        {"dims": [3], "float_data": [1, 2]},
    ],
)
def test_tensor_of_the_wrong_size_is_refused(fields, tmp_path):
    model = parse_onnx(RELU)
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, **fields)
    assert "tensor 'w'" in refusal(model, tmp_path)


def test_recursion_is_refused(tmp_path):
    model = parse_onnx("(float[2] x) => (float[2] y) { y = local.A(x) }")
    for name, callee in ["AB", "BA"]:
        text = f'<domain: "local", opset_import: ["local": 1]> {name}(p) => (q) {{ q = local.{callee}(p) }}'
        model.functions.append(onnx.parser.parse_function(text))
    assert "calls itself" in refusal(model, tmp_path)


def test_deep_nesting_is_refused(tmp_path):
    def field(key, contents):
        length = len(contents)
        return bytes([key, length & 127 | 128, length >> 7 & 127 | 128, length >> 14]) + contents

    graph = b""
    for _ in range(5000):
        graph = field(0x0A, field(0x22, b"If") + field(0x2A, field(0x32, graph)))
    assert "nested more than 100 deep" in refusal(b"\x08\x08\x42\x02\x10\x12" + field(0x3A, graph), tmp_path)
