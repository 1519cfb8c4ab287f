"""Reading and writing TFLite files. TensorFlow's schema module and interpreter judge what is written."""

import io
import runpy
import struct
import subprocess
import zipfile

import flatbuffers.flexbuffers
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema

from helpers import PROGRAM, ROOT, assert_same, regraft, regraft_error, regraft_json, save
from tensorflow_oracle import interpreter, run_tflite, tflite_ops
from tflite_models import Net, converted, random_inputs

RNG = np.random.default_rng(0)


def unpacked(model):
    return schema.ModelT.InitFromPackedBuf(model, 0)


def packed(content):
    builder = flatbuffers.Builder()
    builder.Finish(content.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def plain(item):
    """A table as nested dicts, without what is absent or empty."""
    if isinstance(item, np.ndarray | list):
        return [plain(each) for each in item]
    if hasattr(item, "Pack"):
        return {key: value for key, each in vars(item).items() if (value := plain(each)) not in (None, [])}
    return item.item() if isinstance(item, np.generic) else item


def meaning(model):
    """All that a file says, with what each index refers to in its place."""
    content = plain(unpacked(model))
    buffers = [
        model[each["offset"] : each["offset"] + each["size"]] if each["offset"] > 1 else bytes(each.get("data", []))
        for each in content.pop("buffers")
    ]
    codes = content.pop("operatorCodes")
    for entry in content.get("metadata", []):
        entry["buffer"] = buffers[entry["buffer"]]
    for number, graph in enumerate(content["subgraphs"]):
        tensors = [{**each, "buffer": buffers[each["buffer"]]} for each in graph.pop("tensors", [])] + [None]
        for owner in [graph, *graph.get("operators", [])]:
            for key in {"inputs", "outputs", "intermediates"} & set(owner):
                owner[key] = [tensors[index] for index in owner[key]]
        for operator in graph.get("operators", []):
            operator["opcodeIndex"] = codes[operator["opcodeIndex"]]
        for signature in content.get("signatureDefs", []):
            for entry in (
                signature.get("inputs", []) + signature["outputs"] if signature["subgraphIndex"] == number else []
            ):
                entry["tensorIndex"] = tensors[entry["tensorIndex"]]
    return content


@pytest.fixture
def through(tmp_path):
    """Runs a command on a model's bytes, and gives those that it writes."""

    def run(model, *flags, command="convert", suffix=".tflite"):
        (tmp_path / "in.tflite").write_bytes(model)
        run.report = regraft_json(command, tmp_path / "in.tflite", "-o", tmp_path / f"out{suffix}", *flags)
        if suffix != ".tflite":
            regraft("convert", tmp_path / f"out{suffix}", "-o", tmp_path / "out.tflite")
        return (tmp_path / "out.tflite").read_bytes()

    return run


@pytest.fixture
def rebuilt(through):
    """The model after two changes that cancel."""

    def run(model):
        graph = unpacked(model).subgraphs[0]
        name = graph.tensors[graph.inputs[0]].name.decode()
        return through(through(model, "--rename", f"{name}=other"), "--rename", f"other={name}")

    return run


def layers(x):
    y = tf.nn.relu(tf.nn.conv2d(x, RNG.normal(size=(3, 3, 4, 8)).astype(np.float32), 2, "SAME") + 1.0)
    return tf.reshape(y, (-1, 72)) @ RNG.normal(size=(72, 5)).astype(np.float32)


class Counter(tf.Module):
    """Two signatures, a variable, a loop, a branch and strings."""

    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([2])], autograph=False)
    def add(self, x):
        before = self.total.read_value()
        self.total.assign_add(tf.reshape(tf.reshape(x, (2, 1)), (2,)))
        return {"before": before, "after": self.total.read_value()}

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)], autograph=False)
    def name(self, n):
        grown = tf.while_loop(lambda i: i < 20, lambda i: [i * 2 + 1], [n])[0]
        return {"word": tf.gather(["even", "", "odd"], tf.cond(n > 1, lambda: grown % 3, lambda: n))}


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    module, folder = Counter(), str(tmp_path_factory.mktemp("counter"))
    tf.saved_model.save(module, folder, signatures={"add": module.add, "name": module.name})
    return tf.lite.TFLiteConverter.from_saved_model(folder).convert()


def converter_of(body, *specs):
    function = tf.function(body, autograph=False).get_concrete_function(*specs)
    return tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())


@pytest.fixture(scope="module")
def classifier():
    """Quantized per channel, with an open batch size and a signature."""
    converter = converter_of(lambda x: {"scores": tf.nn.softmax(layers(x))}, tf.TensorSpec([None, 6, 6, 4], name="x"))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([RNG.normal(size=(1, 6, 6, 4)).astype(np.float32)] for _ in range(4))
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def sparse(block=1):
    weights = np.float32(RNG.normal(size=(32, 16)) * np.repeat(RNG.random((32 // block, 16)) < 0.1, block, 0))
    converter = converter_of(lambda x: x @ weights, tf.TensorSpec([1, 32], name="x"))
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    model = converter.convert()
    assert any(tensor.sparsity for tensor in unpacked(model).subgraphs[0].tensors)
    return model


def recurrent():
    """An LSTM with its state and intermediates, and custom operators whose options are a map and are not."""
    net = Net()
    x = net.input((1, 3, 2))
    states = [net.value((1, 2), np.float32) for _ in range(2)]
    for state in states:
        net.graph.tensors[state.index].isVariable = True
    gates = [np.float32(RNG.normal(size=shape)) for shape in [(2, 2)] * 8 + [(2,)] * 4]
    operands = [x, *gates[:8], *[None] * 3, *gates[8:], None, None, *states, *[None] * 4]
    y = net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, out=net.like(x, (1, 3, 2)), fused_activation_function="TANH")
    net.graph.operators[-1].intermediates = [net.value((0,), np.int16, 0.5 + i, i).index for i in range(5)]
    for version, options in enumerate([flatbuffers.flexbuffers.Dumps({"on": True, "gain": 0.5}), b"\0\1raw"], 1):
        y = net.op("CUSTOM", y, out=net.like(x, (1, 3, 2)), version=version)
        net.model.operatorCodes[-1].customCode = f"Mine{version}"
        net.graph.operators[-1].customOptions = list(options)
    return net.build(y)


def with_metadata(model, name, data):
    content = unpacked(model)
    content.metadata = [*(content.metadata or []), schema.MetadataT()]
    content.metadata[-1].name, content.metadata[-1].buffer = name, len(content.buffers)
    content.buffers.append(schema.BufferT())
    content.buffers[-1].data = list(data)
    return packed(content)


def with_buffers_outside(model):
    content, start, tail = unpacked(model), 1 << 14, b""
    for tensor in content.subgraphs[0].tensors:
        if (buffer := content.buffers[tensor.buffer]).data is not None:
            buffer.offset, buffer.size = start + len(tail), len(buffer.data)
            tail, buffer.data = tail + buffer.data.tobytes() + bytes(-len(buffer.data) % 16), None
    return packed(content).ljust(start, b"\0") + tail


def test_the_operator_table_is_up_to_date():
    table = runpy.run_path(ROOT / "tools" / "generate_tflite_table.py")["table"]()
    assert table == (ROOT / "src" / "dialects" / "tflite" / "schema_table.inc").read_text()


def test_a_copy_has_the_same_bytes_and_a_change_keeps_the_rest(classifier, counter, through, rebuilt):
    for model in (classifier, counter, sparse(), recurrent(), with_buffers_outside(classifier)):
        assert through(model) == model
        again = rebuilt(model)
        assert again != model and meaning(again) == meaning(model)
        for index in range(schema.Model.GetRootAs(again).BuffersLength()):
            buffer = schema.Model.GetRootAs(again).Buffers(index)
            start = buffer._tab.Vector(buffer._tab.Offset(4)) if buffer.DataLength() else buffer.Offset()
            assert start % 16 == 0
    assert any(buffer.offset > 1 for buffer in unpacked(again).buffers)
    tf.lite.Interpreter(model_content=again).allocate_tensors()


@pytest.mark.parametrize(
    ("claim", "new", "expected"),
    [(b"1.5.0", "GELU", b"2.19.0"), (b"1.5.0", "ABS", b"1.5.0"), (b"2.21.0", "GELU", b"2.21.0")],
)
def test_a_new_kind_of_operator_raises_the_runtime_version(claim, new, expected, through, tmp_path):
    net = Net()
    model = with_metadata(net.build(net.op("SIN", net.op("ABS", net.input((4,))))), "min_runtime_version", claim)
    (tmp_path / "new.rules").write_text(f"dialect tfl rule swap: SIN(x) => {new}(x)")
    (entry,) = meaning(through(model, "--rules", tmp_path / "new.rules", command="rewrite"))["metadata"]
    assert entry["buffer"].rstrip(b"\0") == expected


def every_builtin():
    """Each operator that has options, with every field away from its default."""
    table = (ROOT / "src" / "dialects" / "tflite" / "schema_table.inc").read_text()
    tables = [line.split('"')[1] for line in table.split("kTables[]")[1].split(";")[0].splitlines()[1:-1]]
    net = Net()
    x = net.input((2,), name="x")
    for line in table.split("kBuiltins[]")[1].splitlines()[1:-1]:
        name, index = line.split('"')[1], int(line.split(",")[1])
        if index < 0 or name in ("RESHAPE", "CAST"):
            continue
        net.op(name, x, x, x, out=net.like(x, (2,)))
        operator, options = net.graph.operators[-1], getattr(schema, f"{tables[index]}T")()
        for field, default in vars(options).items():
            is_text = default is None and not hasattr(
                getattr(schema, tables[index]), f"{field[0].upper()}{field[1:]}Length"
            )
            other = "text" if is_text else [1, 1] if default is None else 0.75 if isinstance(default, float) else 1
            setattr(options, field, 0 if default == 1 or field == "compositeAttributesFormat" else other)
        operator.builtinOptionsType, operator.builtinOptions = 0, None
        for union, field in ((schema.BuiltinOptions, "builtinOptions"), (schema.BuiltinOptions2, "builtinOptions2")):
            if hasattr(union, tables[index]):
                setattr(operator, f"{field}Type", getattr(union, tables[index]))
                setattr(operator, field, options)
    net.model.subgraphs.append(schema.SubGraphT())
    return net.build(x)


def options_of(model):
    return [
        (op["opcodeIndex"]["builtinCode"], op.get("builtinOptions"), op.get("builtinOptions2"))
        for op in meaning(model)["subgraphs"][0]["operators"]
    ]


def test_every_builtin_keeps_its_options_also_through_text(through, rebuilt):
    model = every_builtin()
    assert len(options_of(model)) > 150
    assert options_of(rebuilt(model)) == options_of(model)
    assert options_of(through(model, suffix=".graph")) == options_of(model)


def test_text_keeps_state_intermediates_and_custom_options(through):
    before, after = (
        meaning(each)["subgraphs"][0]["operators"] for each in (recurrent(), through(recurrent(), suffix=".graph"))
    )
    assert [each["isVariable"] for each in after[0]["inputs"][18:20]] == [True, True]
    for old, new in zip(before[0]["intermediates"], after[0]["intermediates"], strict=True):
        assert (old["type"], old["quantization"]) == (new["type"], new["quantization"])
    assert flatbuffers.flexbuffers.Loads(bytes(after[1]["customOptions"])) == {"on": 1, "gain": 0.5}
    assert (after[2]["opcodeIndex"]["customCode"], bytes(after[2]["customOptions"])) == (b"Mine2", b"\0\1raw")


def many_operators(x, dtype):
    kernel = np.float32(RNG.normal(size=(3, 3, 4, 4)))
    y = tf.nn.depthwise_conv2d(x, kernel[..., :1], [1] * 4, "SAME", dilations=[2, 2])
    flat = tf.reshape(x, (12, 12))
    return [
        *(
            f(x)
            for f in (tf.abs, tf.exp, tf.tanh, tf.sigmoid, tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.softmax)
        ),
        *(f(x, y) for f in (tf.add, tf.subtract, tf.multiply, tf.maximum, tf.math.squared_difference)),
        *(f(x, 1) for f in (tf.reduce_mean, tf.reduce_max, tf.reduce_sum)),
        *(f(x, 2, 2, "VALID") for f in (tf.nn.max_pool2d, tf.nn.avg_pool2d)),
        *(tf.image.resize(x, (12, 12), method) for method in ("nearest", "bilinear")),
        *(tf.pad(x, [[0, 0], [1, 1], [0, 2], [0, 0]], mode) for mode in ("CONSTANT", "REFLECT")),
        *tf.split(x, 2, 1),
        *tf.split(x, [1, 3], 3),
        *tf.unstack(x, axis=3),
        layers(x),
        tf.nn.conv2d_transpose(x, kernel, (1, 12, 12, 4), 2) + kernel[0, 0, 0],
        tf.matmul(x, y, transpose_b=True),
        tf.transpose(tf.stack([x, y]), [4, 1, 0, 3, 2]),
        tf.concat([x, y], 2),
        tf.gather(flat, [3, 1]),
        *([tf.argmax(x, 1), x < y, tf.nn.space_to_depth(x, 2), tf.tile(flat, [2, 1])] if dtype != np.int16 else []),
        tf.broadcast_to(x, (3, 6, 6, 4)),
        x[:, 1:5:2],
        tf.slice(flat, [1, 1], [3, 3]),
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16])
def test_new_operators_have_the_versions_that_the_converter_gives(dtype, through):
    def versions(model):
        found = {}
        for code in unpacked(model).operatorCodes:
            found[code.builtinCode] = max(found.get(code.builtinCode, 0), code.version)
        return {name: found[code] for name, code in vars(schema.BuiltinOperator).items() if code in found}

    model = converted(lambda x: many_operators(x, dtype), (1, 6, 6, 4), dtype=dtype)
    written = through(model, suffix=".graph")
    if dtype == np.int16:  # The converter leaves these at their versions for int8.
        wanted = {"DEPTHWISE_CONV_2D": 5, "MUL": 4, "PAD": 3, "SOFTMAX": 3, "SPLIT": 4, "TANH": 3, "TRANSPOSE": 5}
        assert versions(written).items() >= wanted.items()
    else:
        assert versions(written) == versions(model)
    interpreter(written, reference=False).allocate_tensors()


def test_signatures_and_state_survive_optimize(counter, through):
    def story(model):
        runner = tf.lite.Interpreter(model_content=model)
        steps = [runner.get_signature_runner("add")(x=np.float32([i, 5])) for i in range(2)]
        words = [runner.get_signature_runner("name")(n=np.array(n, np.int32)) for n in range(5)]
        return [{key: np.asarray(value).tolist() for key, value in each.items()} for each in steps + words]

    assert story(through(counter, command="optimize")) == story(counter)


def test_loops_and_branches_run(through, tmp_path):
    def body(x):
        grown = tf.while_loop(lambda y: tf.reduce_sum(y) < 100, lambda y: [tf.abs(y) * 2 + 1], [x])[0]
        return tf.cond(x[0] > 0, lambda: tf.sqrt(grown), lambda: tf.tanh(x))

    model = converted(body, (3,), dtype=np.float32)
    assert {"WHILE", "IF"} <= set(tflite_ops(model))
    through(through(model, suffix=".graph"), "--check", command="optimize")
    for x in ([1, -2, 3], [-1, 2, 3]):
        np.savez(tmp_path / "in.npz", x0=np.float32(x))
        regraft("run", tmp_path / "out.tflite", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
        assert_same(run_tflite(model, {"x0": np.float32(x)}), dict(np.load(tmp_path / "out.npz")))


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights_run(block, through, tmp_path):
    model = through(sparse(block), "--check", command="optimize")
    np.savez(tmp_path / "in.npz", **random_inputs(model))
    regraft("run", tmp_path / "out.tflite", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert_same(run_tflite(model, random_inputs(model)), dict(np.load(tmp_path / "out.npz")))


def test_a_partitioned_model_runs_in_tensorflow_also_through_text(classifier, through):
    partitioned = through(classifier, "--target", "ethos-u55", "--check", command="partition")
    assert tflite_ops(partitioned) == ["STABLEHLO_COMPOSITE"]
    inputs = random_inputs(classifier)

    def results(model):
        runner = interpreter(model, reference=False)
        runner.allocate_tensors()
        runner.set_tensor(runner.get_input_details()[0]["index"], *inputs.values())
        runner.invoke()
        return runner.get_tensor(runner.get_output_details()[0]["index"]).tolist()

    assert results(partitioned) == results(through(partitioned, suffix=".graph")) == results(classifier)


def test_a_cut_model_has_its_signature_remapped(classifier, through):
    details = interpreter(classifier)._get_ops_details()
    logits = interpreter(classifier)._get_tensor_details(details[-1]["inputs"][0], 0)["name"]
    name = interpreter(classifier).get_input_details()[0]["name"]
    cut = through(
        classifier, "--outputs", logits, "--input-shape", f"{name}:3,6,6,4", "--rename", f"{name}=in", "--check"
    )
    assert interpreter(cut).get_signature_list() == {"serving_default": {"inputs": ["x"], "outputs": [logits]}}
    for tensor in unpacked(cut).subgraphs[0].tensors:
        assert tensor.shapeSignature is None or list(tensor.shapeSignature) == list(tensor.shape)
    assert interpreter(cut).get_output_details()[0]["shape"].tolist() == [3, 5]
    assert interpreter(cut).get_signature_runner()(x=np.ones((3, 6, 6, 4), np.int8))[logits].shape == (3, 5)


def test_new_tensors_have_the_sizes_of_the_stored_batch(classifier, through, tmp_path):
    rule = """rule detour [once, keeps_type]:
      r @ SOFTMAX(x, **attrs) => SOFTMAX(SPLIT(1, PAD(x, [[0, 0], [0, 0]])), **attrs): like r"""
    changed = through(classifier, "--rules", save(rule, tmp_path / "a.rules"), "--check", command="rewrite")
    (pad,) = (op for op in meaning(changed)["subgraphs"][0]["operators"] if op["opcodeIndex"]["builtinCode"] == 34)
    assert (pad["outputs"][0]["shape"], pad["outputs"][0]["shapeSignature"]) == ([1, 5], [-1, 5])
    inputs = {name: np.concatenate([x, -x]) for name, x in random_inputs(classifier).items()}
    assert_same(run_tflite(classifier, inputs), run_tflite(changed, inputs))


def test_a_stale_memory_plan_goes_with_a_warning_and_attached_files_stay(classifier, through):
    archive = io.BytesIO(with_metadata(classifier, "OfflineMemoryAllocation", bytes(12)))
    with zipfile.ZipFile(archive, "a") as files:
        files.writestr("labels.txt", "cat\ndog\n")
    model = archive.getvalue()
    assert through(model, "--check") == model and not through.report["warnings"]
    changed = through(model, "--rename", f"{interpreter(classifier).get_input_details()[0]['name']}=in", "--check")
    assert ["offline memory plan" in each for each in through.report["warnings"]] == [True]
    assert meaning(changed)["metadata"] == meaning(classifier)["metadata"]
    assert zipfile.ZipFile(io.BytesIO(changed)).read("labels.txt") == b"cat\ndog\n"


def test_a_change_that_would_lose_a_field_is_refused_by_name(through, tmp_path):
    class NewerOptions:
        def Pack(self, builder):  # noqa: N802
            builder.StartObject(3)
            builder.PrependInt32Slot(2, 7, 0)
            return builder.EndObject()

    net = Net()
    y = net.op("SOFTMAX", net.input((2,), name="x"), out=net.value((2,), np.float32))
    net.graph.operators[0].builtinOptions = NewerOptions()
    model = net.build(y)
    assert through(model, command="optimize") == model
    message = regraft_error("convert", tmp_path / "in.tflite", "-o", tmp_path / "no.tflite", "--rename", "x=y")
    assert "SOFTMAX" in message and "would lose field 2 of SoftmaxOptions" in message
    assert not (tmp_path / "no.tflite").exists()


def test_a_model_of_another_dialect_is_refused(tmp_path):
    source = save("dialect tfl\ngraph(x: f32[2]) { return y = onnx.Relu(x) }", tmp_path / "a.graph")
    assert "onnx.Relu 'y': TFLite has no such operator" in regraft_error("convert", source, "-o", tmp_path / "a.tflite")


def test_bad_files_are_named_with_their_fault(classifier, tmp_path):
    def edited(change):
        content = unpacked(classifier)
        change(content.subgraphs[0])
        return packed(content)

    for model, fault in [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not a TFLite model but a Git LFS pointer"),
        (classifier[:2000], "cut short or damaged"),
        (edited(lambda graph: setattr(graph.operators[1], "inputs", [999])), "operator 1: there is no tensor 999"),
        (edited(lambda graph: graph.operators.reverse()), "is written twice, or after it is read"),
        (edited(lambda graph: setattr(graph.tensors[1], "shape", [2**31 - 1] * 3)), "tensor 1 '"),
    ]:
        (tmp_path / "bad.tflite").write_bytes(model)
        message = regraft_error("info", tmp_path / "bad.tflite")
        assert "bad.tflite: " in message and fault in message


def test_damaged_files_never_crash(classifier, counter, tmp_path):
    rng = np.random.default_rng(1)
    for model in (classifier, counter, recurrent(), sparse(4)) * 40:
        damaged = bytearray(model)
        for place in rng.integers(2, len(model) // 4, 2):
            struct.pack_into("<I", damaged, 4 * place, rng.choice([0, 1, 2, 5, 40, 2**16, 2**31 - 1, 2**32 - 1]))
        (tmp_path / "bad.tflite").write_bytes(damaged)
        command = [PROGRAM, "optimize", tmp_path / "bad.tflite", "-o", tmp_path / "out.tflite"]
        done = subprocess.run(command, capture_output=True, timeout=20)
        assert done.returncode in (0, 2) and b"internal error" not in done.stderr
