"""Damaged models, full disks and kills, in every format. For a longer run, set DAMAGES to a count such as 5000."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import PROGRAM, assert_same, noise, regraft, regraft_json, run_ort, save

DAMAGES = int(os.environ.get("DAMAGES", 150))

GRAPHS = {
    ".onnx": """graph(x: f32[n, 1, 4, 4]) {
      y = Relu(Mul(Conv(x, f32[2, 1, 2, 1] [1, 2, 3, 4], [5, 6], strides = [1, 2], pads = [1, 0, 0, 0]), 2))
      z = Reshape(Transpose(y, perm = [0, 2, 3, 1]), Concat(Shape(y, end = 1), [-1], axis = 0))
      return out = MatMul(Slice(z, [0], [2], [1]), Add(Expand(f32[2, 1] [1, 2], [2, 3]), Tile(f32[1] 3, [3])))
    }""",
    ".tflite": """dialect tfl
    graph(x: f32[1, 4, 4, 1]) {
      padded = PAD(x, i32[4, 2] [0, 0, 1, 0, 0, 0, 0, 0])
      y = RELU(CONV_2D(padded, f32[2, 2, 1, 1] [1, 2, 3, 4], f32[2] [5, 6], stride_w = 2, padding = "VALID"))
      z = SLICE(RESHAPE(TRANSPOSE(y, i32[4] [0, 3, 1, 2]), i32[2] [1, -1]), i32[2] [0, 0], i32[2] [1, 2])
      return out = FULLY_CONNECTED(z, TILE(f32[1, 2] [1, 2], i32[2] [3, 1]), f32[3] 1)
    }""",
    ".pb": """dialect tf
    graph(x: f32[n, 4, 4, 1]) {
      y = BiasAdd(Conv2D(x, f32[2, 1, 1, 2] [1, 2, 3, 4], strides = [1, 1, 2, 1], padding = "SAME"), f32[2] [5, 6])
      z = Slice(Reshape(Identity(Relu(y)), i32[2] [-1, 16]), i32[2] [0, 0], i32[2] [-1, 2])
      return out = MatMul(z, AddV2(Fill(i32[2] [2, 3], f32[] 2), f32[2, 3] 1))
    }""",
}
FORMATS = list(GRAPHS)
ROUTES = [
    *(("optimize", each, each) for each in FORMATS),
    ("convert", ".pb", ".onnx"),
    ("convert", ".pb", ".tflite"),
    ("legalize", ".tflite", ".tflite"),
]
HUGE = [b"\xff\xff\xff\x7f", b"\x00\x00\x00\x80", b"\x00\x00\x00\x20", b"\xff\xff\xff\xff\x07", b"\xff" * 8 + b"\x7f"]


def model(folder, extension, graph=None):
    path = folder / f"model{extension}"
    text = save(graph or GRAPHS[extension], folder / "model.graph")
    regraft("convert", text, "-o", path)
    text.unlink()
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def damaged(data, seed):
    rng = random.Random(seed)
    if seed % 5 == 0:
        return data[: rng.randrange(len(data))]
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 6])):
        at = rng.randrange(len(data))
        patch = rng.choice([bytes([data[at] ^ 1 << rng.randrange(8)]), rng.randbytes(1), b"\0", rng.choice(HUGE)])
        data[at : at + len(patch)] = patch
    return bytes(data)


def fault_under_cap(command, source, output):
    """What is wrong with how the program ends, if anything."""
    output.write_bytes(b"old")
    # AddressSanitizer reserves terabytes.
    cap = [] if "sanitize" in PROGRAM.parts else ["prlimit", f"--as={4 << 30}"]
    target = ["--target", "ethos-u55"] if command == "legalize" else []
    words = [*cap, PROGRAM, command, source, "-o", output, *target]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=10)
    if done.returncode == 0:
        return None
    is_refusal = done.returncode == 2 and source.name in done.stderr and "internal error" not in done.stderr
    return None if is_refusal and output.read_bytes() == b"old" else f"status {done.returncode}: {done.stderr}"


@pytest.mark.parametrize(("command", "source", "result"), ROUTES)
def test_a_damaged_model_works_or_is_refused_by_name(command, source, result, tmp_path):
    path = model(tmp_path, source)
    whole, faults = path.read_bytes(), {}
    assert fault_under_cap(command, path, tmp_path / f"out{result}") is None
    assert (tmp_path / f"out{result}").read_bytes() != b"old"
    for seed in range(DAMAGES):
        path.write_bytes(damaged(whole, seed))
        if fault := fault_under_cap(command, path, tmp_path / f"out{result}"):
            faults[seed] = fault
    assert faults == {}
    assert len(contents(tmp_path)) == 2


def test_a_splat_of_gigabytes_is_not_spelled_out(tmp_path):
    graph = "dialect tf\ngraph() { return y = Sum(f32[500000000] 1, i32[] 0) }"
    report = regraft_json("optimize", model(tmp_path, ".pb", graph), "-o", tmp_path / "out.pb")
    assert report["too_large_to_fold"] == {"Sum": 1}


def test_running_out_of_memory_names_the_model(tmp_path):
    path = save("graph() { return y = Neg(Expand(f32[] 1, [65536, 65536])) }", tmp_path / "large.graph")
    if "sanitize" in PROGRAM.parts:
        pytest.skip("AddressSanitizer ends the program itself")
    cap = (4 << 30, 4 << 30)
    words = ["optimize", path, "-o", tmp_path / "out.onnx", "--fold-limit", "100GB"]
    done = regraft(*words, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap))
    assert "large.graph: out of memory" in done.stderr
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("flags", [[], ["--check"]], ids=["plain", "check"])
@pytest.mark.parametrize(("command", "source", "result"), [*ROUTES[:5], ("convert", ".onnx", ".graph")])
def test_a_full_disk_leaves_the_folder_as_it_was(command, source, result, flags, tmp_path):
    path, output = model(tmp_path, source), save("old", tmp_path / f"out{result}")
    before = contents(tmp_path)
    words = [command, path, "-o", output, *flags]
    done = regraft(*words, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert f"{output.name}: cannot write: File too large" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("extension", FORMATS)
def test_the_output_may_be_the_input(extension, tmp_path):
    path, apart = model(tmp_path, extension), tmp_path / f"apart{extension}"
    before = path.read_bytes()
    regraft("optimize", path, "-o", apart)
    regraft("optimize", path, "-o", path, "--check")
    assert before != path.read_bytes() == apart.read_bytes()
    assert len(contents(tmp_path)) == 2


def heavy_model(folder, extension):
    """32 MB of weights, which take a while to write."""
    dialect, add = {".onnx": ("onnx", "Add"), ".tflite": ("tfl", "ADD"), ".pb": ("tf", "AddV2")}[extension]
    path = model(
        folder, extension, f"dialect {dialect}\ngraph(x: f32[1], w: f32[8000000]) {{ return y = {add}(x, w) }}"
    )
    np.save(folder / "w.npy", np.arange(8_000_000, dtype=np.float32))
    regraft("convert", path, "-o", path, "--fix-input", f"w={folder / 'w.npy'}")
    (folder / "w.npy").unlink()
    return path


def is_halfway(process, folder, names):
    """Whether the process has begun a new file in the folder, and has most of the weights still to write."""
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        file = descriptor.readlink()
        if file.parent == folder and file.name not in names and 0 < descriptor.stat().st_size < 30_000_000:
            return True
    return False


def ends_halfway(path, how):
    """Lets an edit in place run in short steps, and sends it a signal if it is caught writing."""
    names = os.listdir(path.parent)
    words = [PROGRAM, "convert", path, "-o", path, "--rename", "x=renamed"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while True:
            os.kill(process.pid, signal.SIGSTOP)
            if os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
                return process.wait() == -how
            if is_halfway(process, path.parent, names):
                os.kill(process.pid, how)
            os.kill(process.pid, signal.SIGCONT)
            time.sleep(0.0005)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
@pytest.mark.parametrize("extension", [*FORMATS, "external"])
def test_a_kill_during_the_write_leaves_the_folder_as_it_was(extension, how, tmp_path):
    path = heavy_model(tmp_path, extension.replace("external", ".onnx"))
    if extension == "external":
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    before = contents(tmp_path)
    for _ in range(30):
        if ends_halfway(path, how):
            assert contents(tmp_path).keys() == before.keys()
            assert all(data == before[name] for name, data in contents(tmp_path).items())
            return
        for name in os.listdir(tmp_path):
            (tmp_path / name).unlink()
        for name, data in before.items():
            (tmp_path / name).write_bytes(data)
    pytest.fail("the program was never caught writing")


def test_weights_in_external_data_are_rewritten_in_place(tmp_path):
    path, inputs = model(tmp_path, ".onnx"), {"x": noise(2, 1, 4, 4)}
    want = run_ort(path, inputs)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    assert "Mul" not in regraft_json("optimize", path, "-o", path, "--check")["operators_after"]
    assert_same(want, run_ort(path, inputs))
