"""What all commands share, and `info`."""

import os
import re
import resource
import subprocess

import onnx
import pytest

from helpers import PROGRAM, ROOT, inferred_values, parse_onnx, regraft, regraft_error, regraft_json, save

RELU = "(float[batch, 3] x) => (float[batch, 3] y) { y = Relu(x) }"


@pytest.fixture
def model(tmp_path):
    return save(parse_onnx(RELU), tmp_path / "model.onnx")


def test_version():
    assert re.fullmatch(r"regraft \d+\.\d+\.\d+\n", regraft("--version").stdout)


def test_every_command_has_help_with_examples():
    commands = re.findall(r"^  (\S+(?: \S+)?)  ", regraft("--help").stdout, re.MULTILINE)
    assert {"convert", "run", "info"} <= set(commands)
    for command in commands:
        text = regraft(*command.split(), "--help").stdout
        assert "--json" in text
        assert f"Examples:\n  regraft {command}" in text
        assert regraft("help", *command.split()).stdout == text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "a command is missing"),
        ("covnert a.onnx", "did you mean 'convert'?"),
        ("convert a.onnx -o b.onnx --chek", "did you mean '--check'?"),
        ("convert a.onnx --ouptut=b.onnx", "did you mean '--output'?"),
        ("convert a.onnx", "--output is required"),
        ("convert a.onnx b.onnx", "unexpected argument 'b.onnx'"),
        ("convert a.onnx -o b.onnx --tolerance wide", "--tolerance"),
        ("convert a.onnx -o b.onnx --tolerance -1", "--tolerance"),
        ("convert missing.onnx -o b.txt --json", "b.txt: unknown format"),
        ("convert missing.onnx -o no/such/folder.onnx", "folder.onnx: cannot write: No such file"),
        ("info model.pt", "the extension must be .onnx, .tflite, .pb or .graph"),
        ("info missing.onnx", "missing.onnx: cannot read: No such file"),
        ("run a.onnx -o out.onnx", "the extension must be .npz"),
    ],
)
def test_bad_usage(words, message):
    assert message in regraft_error(*words.split())


def test_paths_with_spaces_and_accents_and_output_over_input(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    path = save(parse_onnx(RELU), folder / "réseau 1.ONNX")
    before = path.read_bytes()
    assert "réseau 1.ONNX" in regraft("convert", path, "-o", path, "--check").stdout
    assert path.read_bytes() == before
    assert list(folder.iterdir()) == [path]


def test_a_closed_pipe_is_no_failure(model):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PROGRAM, "info", model], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_full_disk_leaves_the_old_file(model, tmp_path):
    before = model.read_bytes()
    done = regraft(
        *("convert", ROOT / "examples/demo.onnx", "-o", model),
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert "File too large" in done.stderr
    assert model.read_bytes() == before
    assert list(tmp_path.iterdir()) == [model]


def test_hostile_names_reach_neither_the_terminal_nor_the_json(tmp_path):
    path = tmp_path / "model.onnx"
    content = parse_onnx(RELU.replace("x", "abcdef")).SerializeToString()
    path.write_bytes(content.replace(b"abcdef", b"\xff\x1b[2J\n"))
    assert "\x1b" not in regraft("info", path, "--values").stdout
    assert regraft_json("info", path)["inputs"][0]["name"] == "\ufffd\x1b[2J\n"


def test_info_agrees_with_the_onnx_package():
    path = ROOT / "examples/demo.onnx"
    operators = [node.op_type for node in onnx.load(path).graph.node if node.op_type != "Constant"]
    info = regraft_json("info", path)
    assert info["operators"] == {name: operators.count(name) for name in operators}
    assert (info["nodes"], info["bytes"], info["opsets"]) == (len(operators), path.stat().st_size, {"onnx": 20})
    assert [(value["name"], value["shape"]) for value in info["outputs"]] == [("logits", ["batch", 10])]
    assert "image: f32[batch, 3, 32, 32]" in regraft("info", path).stdout


def test_info_lists_values_and_their_elements():
    values = inferred_values(
        parse_onnx("(float[n, 3] x) => (int64[2] s) { twice = Concat<axis = 0>(x, x)  s = Shape(twice) }")
    )
    assert values["twice"]["shape"] == ["2*n", 3]
    assert (values["s"]["dtype"], values["s"]["elements"]) == ("i64", ["2*n", 3])


def test_info_names_what_stops_inference(tmp_path):
    text = "graph(x: f32[2], y: f32[3]) { return my.Op(x), sum = Add(x, y) }"
    info = regraft_json("info", save(text, tmp_path / "model.graph"))
    assert info["stops_inference"]["my.Op"] == 1
    assert [problem["node"] for problem in info["problems"]] == ["sum"]
