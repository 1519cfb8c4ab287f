"""Reading, writing and editing GraphDefs, with TensorFlow as the judge of each file."""

import subprocess

import numpy as np
import onnx
import pytest
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from helpers import PROGRAM, assert_same, noise, regraft, regraft_error, regraft_json, run_ort, run_regraft, save
from tensorflow_oracle import run_graphdef, run_tflite
from test_tflite_lowering import IMAGE, batch_norm, conv, depthwise
from tflite_conversions import const, freeze

op = tf.raw_ops
X = {"x": noise(2, 4)}
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
INPUT = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
                  attr { key: "shape" value { shape { dim { size: -1 } dim { size: 4 } } } } }"""


def constant(name, dtype, sizes, contents, more=""):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f"""node {{ name: "{name}" op: "Const" {more} attr {{ key: "dtype" value {{ type: {dtype} }} }}
        attr {{ key: "value" value {{ tensor {{ dtype: {dtype} tensor_shape {{ {shape} }} {contents} }} }} }} }}"""


# Unsorted, with ports in both spellings, control edges at every kind of node, hints and a device.
ODD = f"""
    node {{ name: "y" op: "Mul" input: "parts:1" input: "copy:0" input: "^ready" device: "/cpu:0" {FLOAT} }}
    node {{ name: "copy" op: "Identity" input: "short" input: "^x" {FLOAT}
            attr {{ key: "_class" value {{ list {{ s: "loc:@short" }} }} }} }}
    node {{ name: "parts" op: "Split" input: "axis" input: "x:0" {FLOAT} attr {{ key: "num_split" value {{ i: 2 }} }}
            attr {{ key: "_class" value {{ list {{ s: "loc:@copy" }} }} }}
            attr {{ key: "_output_shapes"
                    value {{ list {{ shape {{ unknown_rank: true }} shape {{ unknown_rank: true }} }} }} }} }}
    node {{ name: "ready" op: "NoOp" input: "^axis" }}
    {constant("short", "DT_FLOAT", [4], "float_val: 1 float_val: 2")}
    {constant("axis", "DT_INT32", [], "")}
    {constant("unused", "DT_QINT8", [1], "int_val: 3")}
    {INPUT}
    versions {{ producer: 27 }}"""


def written(path, text):
    return save(text_format.Parse(text, tf.GraphDef()), path)


def built(path, body):
    with tf.Graph().as_default() as graph:
        tf.identity(body(tf.placeholder(tf.float32, [None, 4], "x")), "y")
    return save(graph.as_graph_def(add_shapes=True), path)


def nodes_of(path):
    return {node.name: node for node in tf.GraphDef.FromString(path.read_bytes()).node}


def with_loop_and_branch(x):
    tf.disable_control_flow_v2()
    try:
        grown = tf.while_loop(lambda i, _: i < 3, lambda i, v: (i + 1, tf.square(tf.tanh(v)) + 1), (0, tf.abs(x)))[1]
        return tf.cond(x[0, 0] > 9, lambda: tf.constant(1.0) + 2, lambda: -tf.identity(grown)) * const(4)
    finally:
        tf.enable_control_flow_v2()


def with_functions(x):
    @tf.function(autograph=False)
    def checked(v):
        tf.debugging.Assert(tf.size(v) > 0, [v])
        return tf.tanh(v)

    return tf.while_loop(lambda v: v[0, 0] > 5, lambda v: v - 1, [checked(x)])


@pytest.fixture(params=["odd", with_loop_and_branch, with_functions])
def source(request, tmp_path):
    path = tmp_path / "in.pb"
    return written(path, ODD) if request.param == "odd" else built(path, request.param)


def test_a_copy_keeps_every_byte(source, tmp_path):
    source.write_bytes(source.read_bytes() + b"\xf8\x07\x2a")  # A field that TensorFlow does not know.
    regraft("convert", source, "-o", tmp_path / "out.pb")
    assert (tmp_path / "out.pb").read_bytes() == source.read_bytes()


def test_optimize_keeps_the_results(source, tmp_path):
    regraft("optimize", source, "-o", tmp_path / "out.pb")
    assert_same(run_graphdef(source, X, ["y"]), run_graphdef(tmp_path / "out.pb", X, ["y"]))


def test_optimize_drops_idle_nodes_and_what_cites_them(tmp_path):
    report = regraft_json("optimize", written(tmp_path / "in.pb", ODD), "-o", tmp_path / "out.pb")
    nodes = nodes_of(tmp_path / "out.pb")
    assert (report["nodes_before"], report["nodes_after"]) == (4, 2)
    assert nodes["y"].device == "/cpu:0"
    assert not any(name.startswith("^") for node in nodes.values() for name in node.input)


def test_optimize_folds_batch_norms(tmp_path):
    arrays, outputs = freeze(tmp_path / "in.pb", lambda x: [batch_norm(conv(x)), batch_norm(depthwise(x))], [IMAGE])
    assert regraft_json("optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb")["applied"]["fold_tf_batch_norm"] == 2
    assert_same(run_graphdef(tmp_path / "in.pb", arrays, outputs), run_graphdef(tmp_path / "out.pb", arrays, outputs))


def test_a_rule_may_add_a_constant_within_a_loop(tmp_path):
    source, rules = built(tmp_path / "in.pb", with_loop_and_branch), tmp_path / "a.rules"
    save("rule power [keeps_type]: Square(x) => Pow(x, 2)", rules)
    assert regraft_json("rewrite", source, "-o", tmp_path / "out.pb", "--rules", rules)["applied"] == {"power": 1}
    assert_same(run_graphdef(source, X, ["y"]), run_graphdef(tmp_path / "out.pb", X, ["y"]))


@pytest.mark.parametrize("body", [with_loop_and_branch, lambda x: tf.cast(tf.nn.top_k(x, 2)[1], tf.float16)])
def test_the_text_form_keeps_the_results(body, tmp_path):
    source = built(tmp_path / "in.pb", body)
    regraft("convert", source, "-o", tmp_path / "model.graph")
    regraft("convert", tmp_path / "model.graph", "-o", tmp_path / "out.pb")
    assert_same(run_graphdef(source, X, ["y"]), run_graphdef(tmp_path / "out.pb", X, ["y"]))


def test_lists_of_elements(tmp_path):
    lists = {
        "DT_FLOAT": "float_val: 1 float_val: 2.5",
        "DT_DOUBLE": "double_val: 0.1",
        "DT_HALF": "half_val: 15360 half_val: 49152",
        "DT_UINT8": "int_val: 255 int_val: 7",
        "DT_INT8": "int_val: -128 int_val: -1 int_val: 3 int_val: 4",
        "DT_INT64": "int64_val: -5000000000",
        "DT_UINT32": "uint32_val: 4000000000",
        "DT_BOOL": "bool_val: false bool_val: true",
        "DT_INT32": "",
        "DT_COMPLEX64": "scomplex_val: 1 scomplex_val: 2 scomplex_val: 3 scomplex_val: 4",
    }
    source = written(tmp_path / "in.pb", "\n".join(constant(name, name, [2, 2], each) for name, each in lists.items()))
    want = run_graphdef(source, {}, list(lists))
    assert_same(want, run_regraft(source, {}, "--outputs", ",".join(lists)))
    regraft("convert", source, "-o", tmp_path / "model.graph", "--outputs", ",".join(lists))
    regraft("convert", tmp_path / "model.graph", "-o", tmp_path / "out.pb")
    assert_same(want, run_graphdef(tmp_path / "out.pb", {}, list(lists)))


def test_the_outputs_are_the_sinks(tmp_path):
    def body(x):
        tf.split(x, 2, name="parts"), tf.constant(1.0), tf.no_op(), batch_norm(tf.reshape(x, [1, 1, -1, 4]))
        return tf.unstack(x, axis=1)[2]

    outputs = regraft_json("info", built(tmp_path / "in.pb", body))["outputs"]
    assert [each["name"] for each in outputs] == ["parts", "parts:1", "FusedBatchNormV3", "y"]


@pytest.mark.parametrize("suffix", [".pb", ".onnx", ".tflite"])
def test_a_cut_keeps_names_and_order(suffix, tmp_path):
    def body(x):
        inner = tf.math.lgamma(x, name="inner")
        return tf.split(inner + tf.placeholder(tf.float32, [4], "z"), 2, 1, name="parts")[0] * 2

    source, result = built(tmp_path / "in.pb", body), tmp_path / f"out{suffix}"
    regraft("convert", source, "-o", result, "--input-shape", "inner:0:3,4", "--outputs", "y:0,parts:1,add", "--check")
    inputs, outputs = {"z": noise(4), "inner": noise(3, 4)}, ["y", "parts:1", "add"]
    run = {".pb": lambda *given: run_graphdef(*given, outputs), ".onnx": run_ort, ".tflite": run_tflite}[suffix]
    assert_same(run_graphdef(source, inputs, outputs), run(result, inputs))
    assert [each["name"] for each in regraft_json("info", result)["inputs"]] == list(inputs)


def test_a_port_gets_a_name_through_an_identity(tmp_path):
    source = built(tmp_path / "in.pb", lambda x: tf.split(x, 2, 1)[1])
    regraft("optimize", source, "-o", tmp_path / "out.pb", "--rename", "x=image")
    assert_same(run_graphdef(source, X, ["y"]), run_graphdef(tmp_path / "out.pb", {"image": X["x"]}, ["y"]))


def test_a_cut_leaves_a_loop_and_an_input_pipeline_behind(tmp_path):
    def body(_):
        return with_loop_and_branch(tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(X["x"])).get_next())

    source = built(tmp_path / "in.pb", body)
    regraft("convert", source, "-o", tmp_path / "out.onnx", "--input-shape", "cond/Merge:2,4", "--outputs", "y")
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Mul"]


def test_assertions_are_left_out_of_a_conversion(tmp_path):
    def body(x):
        with tf.control_dependencies([op.Assert(condition=tf.size(x) > 0, data=[x])]):
            return tf.tanh(x)

    report = regraft_json("convert", built(tmp_path / "in.pb", body), "-o", tmp_path / "out.onnx")
    assert (report["nodes_after"], report["warnings"]) == (1, ["1 Assert node is left out"])


def test_a_refusal_lists_everything_and_its_cuts_work(tmp_path):
    def body(x):
        return tf.tanh(with_loop_and_branch(tf.math.lgamma(tf.nn.relu(x, "start"))))

    source, result = built(tmp_path / "in.pb", body), tmp_path / "out.onnx"
    message = regraft_error("convert", source, "-o", result)
    assert not result.exists()
    for name in ("Enter", "Merge", "LoopCond", "Switch", "NextIteration", "Exit"):
        assert any(line.startswith(f"  {name} '") and "control flow" in line for line in message.splitlines())
    assert "Lgamma 'Lgamma': no rule converts this operator" in message
    assert "Tanh" not in message and "Const" not in message
    assert message.endswith(
        "add --input-shape cond/Merge:SIZES --outputs y\nhelp: to convert what precedes them, add --outputs start\n"
    )
    regraft("convert", source, "-o", result, "--input-shape", "cond/Merge:2,4", "--outputs", "y")
    regraft("convert", source, "-o", result, "--outputs", "start")


def test_a_refusal_names_the_end_of_the_audio_front_end(tmp_path):
    def body(_):
        audio, rate = tf.audio.decode_wav(tf.placeholder(tf.string, [], "wav"), 1, 16000)
        return -op.Mfcc(spectrogram=op.AudioSpectrogram(input=audio, window_size=640, stride=320), sample_rate=rate)

    message = regraft_error("convert", built(tmp_path / "in.pb", body), "-o", tmp_path / "out.onnx")
    assert message.count("audio decoding") == 3
    assert message.endswith("add --input-shape Mfcc:1,49,13\n")


def test_a_refusal_says_what_is_wrong_with_a_known_operator(tmp_path):
    def body(x):
        image = tf.placeholder(tf.float32, [1, None, None, 3], "image")
        return tf.reduce_sum(tf.nn.conv2d(image, const(2, 2, 3, 1), 3, "SAME")) + tf.transpose(x, tf.argsort(x[0, :2]))

    message = regraft_error("convert", built(tmp_path / "in.pb", body), "-o", tmp_path / "out.onnx")
    assert "Conv2D 'Conv2D': its SAME padding depends on sizes that are not known" in message
    assert "Transpose 'transpose': its order of axes must be constant" in message


def test_given_rules_run_before_or_after_the_conversion(tmp_path):
    rules = """rule lower [keeps_type]: Xlogy(a, b) => Mul(a, Log(b))
               rule respell: onnx.Relu(x) => onnx.Max(x, 0)"""
    source = built(tmp_path / "in.pb", lambda x: tf.nn.relu(tf.math.xlogy(x, abs(x))))
    regraft("convert", source, "-o", tmp_path / "out.onnx", "--rules", save(rules, tmp_path / "a.rules"))
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Abs", "Log", "Mul", "Max"]
    assert_same(run_graphdef(source, X, ["y"]), run_ort(tmp_path / "out.onnx", X))


@pytest.mark.parametrize(
    ("suffix", "expand"), [(".pb", "BroadcastTo"), (".onnx", "Expand"), (".tflite", "BROADCAST_TO")]
)
def test_explicit_broadcast_in_each_format(suffix, expand, tmp_path):
    source, result = tmp_path / "in.pb", tmp_path / f"out{suffix}"
    arrays, outputs = freeze(source, lambda a, b: [a - b, tf.maximum(a, b) > const(50, 1, 1, 1)], [(2, 1, 4), (3, 1)])
    regraft("convert", source, "-o", result, "--rules", "explicit-broadcast")
    run = {".pb": lambda *given: run_graphdef(*given, outputs), ".onnx": run_ort, ".tflite": run_tflite}[suffix]
    assert_same(run_graphdef(source, arrays, outputs), run(result, arrays))
    assert regraft_json("info", result)["operators"][expand] == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'node {{ name: "y" op: "Neg" input: "z" }} {INPUT}', "the node 'y' reads 'z', which is missing"),
        (f'node {{ name: "y" op: "Neg" input: "x:1" }} {INPUT}', "the node 'x' has no output 1"),
        (INPUT * 2, "two nodes are called 'x'"),
        ('node { name: "a" op: "Mine" } node { name: "y" op: "Neg" input: "a:4000000000" }', "too many outputs"),
        (constant("c", "DT_FLOAT", [3], 'tensor_content: "four"'), "the node 'c': f32[3] takes 12 bytes, not 4"),
        (constant("c", "DT_FLOAT", [1], "float_val: 1 float_val: 2"), "lists 2 elements"),
        (constant("c", "DT_FLOAT", [2**20, 2**20], "float_val: 1"), "would take more than 2 GB"),
        (constant("c", "DT_FLOAT", [-1], ""), "no definite shape"),
        ('node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "Neg" input: "a" }', "cycle"),
        ("versions { producer: 27 }", "it holds no node"),
    ],
)
def test_a_broken_graph_is_refused(text, cause, tmp_path):
    assert cause in regraft_error("optimize", written(tmp_path / "in.pb", text), "-o", tmp_path / "out.pb")


def test_a_foreign_file_is_named(tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = text_format.Parse(ODD, tf.GraphDef())
    saved = SavedModel(saved_model_schema_version=1, meta_graphs=[{"graph_def": graph}])
    causes = {
        str(graph).encode(): "one in text form",
        saved.SerializeToString(): "a SavedModel",
        onnx.helper.make_model(onnx.GraphProto(name="g")).SerializeToString(): "an ONNX model",
        b"version https://git-lfs.github.com/spec/v1\n": "a Git LFS pointer",
        graph.SerializeToString()[:100]: "the field at byte",
        b"": "it is empty",
    }
    for contents, cause in causes.items():
        (tmp_path / "in.pb").write_bytes(contents)
        assert cause in regraft_error("info", tmp_path / "in.pb")


def test_a_function_that_calls_itself_is_refused(tmp_path):
    graph = tf.GraphDef.FromString(built(tmp_path / "in.pb", tf.function(tf.tanh, autograph=False)).read_bytes())
    (call,) = (node for node in graph.node if node.op == "PartitionedCall")
    (function,) = graph.library.function
    for name in ("again", "and_again"):
        function.node_def.add(name=name, op=call.op, input=[function.signature.input_arg[0].name], attr=call.attr)
    assert "nested more than 100 deep" in regraft_error(
        "convert", save(graph, tmp_path / "in.pb"), "-o", tmp_path / "a.onnx"
    )


def test_a_damaged_file_never_crashes(source, tmp_path):
    rng, original = np.random.default_rng(0), source.read_bytes()
    for i in range(40):
        damaged = bytearray(original)
        damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        source.write_bytes(damaged)
        command = (
            [PROGRAM, "convert", source, "-o", tmp_path / "out.onnx"]
            if i % 2
            else [PROGRAM, "optimize", source, "-o", tmp_path / "out.pb"]
        )
        done = subprocess.run(command, capture_output=True, timeout=20)
        assert done.returncode in (0, 2) and b"internal error" not in done.stderr, done.stderr
