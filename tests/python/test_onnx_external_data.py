"""External data: where it may come from, and where it goes."""

import resource
import signal

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import assert_same, noise, parse_onnx, regraft, regraft_error, run_ort, run_regraft, save

INPUTS = {"x": noise(2, 40)}


def network():
    model = parse_onnx("(float[n, 40] x) => (float[n, 40] y) { a = MatMul(x, v) b = Add(a, bias) y = MatMul(b, w) }")
    for seed, (name, shape) in enumerate([("v", (40, 40)), ("bias", (40,)), ("w", (40, 40))]):
        model.graph.initializer.append(numpy_helper.from_array(noise(*shape, seed=seed), name))
    return model


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    path = tmp_path / "in" / "model.onnx"
    onnx.save(network(), path, save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    return path


def bare(path):
    return onnx.load(path, load_external_data=False)


def entries(path):
    return [{entry.key: entry.value for entry in tensor.external_data} for tensor in bare(path).graph.initializer]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_whole(path):
    onnx.checker.check_model(path)
    assert_same(run_ort(network(), INPUTS), run_ort(path, INPUTS))


def with_entry(path, key, value):
    model = bare(path)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == key).value = value
    return save(model, path)


def test_external_data_is_read(source):
    assert_same(run_ort(network(), INPUTS), run_regraft(source, INPUTS))


def test_copy_into_another_folder_is_equal_each_time(source, tmp_path):
    for _ in range(2):
        regraft("convert", source, "-o", tmp_path / "out" / "model.onnx")
        assert contents(tmp_path / "out") == contents(source.parent)


def test_copy_keeps_a_file_for_each_tensor(tmp_path):
    (tmp_path / "out").mkdir()
    model = network()
    model.graph.initializer.extend(numpy_helper.from_array(noise(2), f"extra{i}") for i in range(300))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)

    def few_open_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))

    regraft("convert", tmp_path / "m.onnx", "-o", tmp_path / "out" / "m.onnx", preexec_fn=few_open_files)
    assert bare(tmp_path / "out" / "m.onnx") == bare(tmp_path / "m.onnx")
    assert_whole(tmp_path / "out" / "m.onnx")


def test_copy_beside_the_source_has_data_of_its_own(source):
    copy = source.with_name("copy.onnx")
    regraft("convert", source, "-o", copy)
    source.with_name("model.onnx.data").unlink()
    assert_whole(copy)
    v, bias, w = entries(copy)
    assert (v["offset"], bias, w["offset"], w["location"]) == ("0", {}, "8192", "copy.onnx.data")


def test_file_of_another_model_is_not_replaced(source, tmp_path):
    other = save("someone else's", tmp_path / "out" / "model.onnx.data")
    regraft("convert", source, "-o", tmp_path / "out" / "model.onnx")
    assert other.read_text() == "someone else's"
    assert_whole(tmp_path / "out" / "model.onnx")


def test_data_of_the_source_outlives_the_model_that_it_is_named_after(source):
    backup = source.with_name("backup.onnx")
    backup.write_bytes(source.read_bytes())
    regraft("convert", backup, "-o", source, "--dim", "n=2")
    assert_whole(backup)
    assert_whole(source)


def test_runs_in_place_leave_one_data_file(source):
    for flags in [[], ["--dim", "n=2"], [], ["--outputs", "y,a"], ["--outputs", "y"]]:
        regraft("convert", source, "-o", source, *flags)
        assert len(contents(source.parent)) == 2
    assert_whole(source)


def test_the_same_edit_gives_the_same_bytes(source, tmp_path):
    seen = []
    for _ in range(2):
        regraft("convert", source, "-o", tmp_path / "out" / "edited.onnx", "--dim", "n=2")
        seen.append(contents(tmp_path / "out"))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("largest_file", [100, 50_000], ids=["in the data", "in the model"])
def test_failure_leaves_the_old_pair_whole(largest_file, source):
    model = bare(source)
    model.doc_string = "long " * 20_000
    save(model, source)
    before = contents(source.parent)

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    done = regraft("convert", source, "-o", source, "--dim", "n=2", status=2, preexec_fn=limit_file_size)
    assert "cannot write" in done.stderr
    assert contents(source.parent) == before


def test_attributes_and_bodies_move_with_the_rest(tmp_path):
    (tmp_path / "out").mkdir()
    model = parse_onnx("""(float[n, 300] x, bool c) => (float[n, 300] y) { y = If(c) <
        then_branch = t () => (float[n, 300] r) { r = Add(x, w) },
        else_branch = e () => (float[n, 300] s) { k = Constant<value = float {0}>() s = Mul(x, k) }> }""")
    first, second = (attribute.g for attribute in model.graph.node[0].attribute)
    first.initializer.append(numpy_helper.from_array(noise(300), "w"))
    second.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(noise(1, 300)))
    inside = model.SerializeToString()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", convert_attribute=True)
    regraft("convert", tmp_path / "m.onnx", "-o", tmp_path / "out" / "m.onnx", "--dim", "n=2")
    assert sorted(contents(tmp_path / "out")) == ["m.onnx", "m.onnx.data"]
    for flag in (True, False):
        inputs = {"x": noise(2, 300), "c": np.array(flag)}
        want = run_ort(onnx.load_from_string(inside), inputs)
        assert_same(want, run_ort(onnx.load(tmp_path / "out" / "m.onnx"), inputs))


def test_snapshot_of_a_model_cache_loads(source, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for blob, name in enumerate(["model.onnx", "model.onnx.data"]):
        source.with_name(name).rename(tmp_path / "blobs" / str(blob))
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    blobs = contents(tmp_path / "blobs")
    assert_same(run_ort(network(), INPUTS), run_regraft(snapshot / "model.onnx", INPUTS))
    regraft("convert", snapshot / "model.onnx", "-o", snapshot / "model.onnx")
    assert_whole(snapshot / "model.onnx")
    assert contents(tmp_path / "blobs") == blobs


@pytest.mark.parametrize("way", ["absolute", "parent", "link", "linked folder"])
def test_data_outside_the_folder_is_refused(way, source, tmp_path):
    outside = source.with_name("model.onnx.data").rename(tmp_path / "out" / "data")
    source.with_name("link").symlink_to(outside)
    source.with_name("folder").symlink_to(outside.parent)
    location = {"absolute": str(outside), "parent": "../out/data", "link": "link", "linked folder": "folder/data"}[way]
    assert "outside the model's folder" in regraft_error("info", with_entry(source, "location", location))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("location", "missing.bin", "missing.bin: cannot read"),
        ("offset", "100000", "has only"),
        ("offset", str(2**64 - 1), "has only"),
        ("offset", "-4", "the offset '-4'"),
        ("length", "8", "takes 6400 bytes, not 8"),
    ],
)
def test_bad_reference_is_refused(key, value, cause, source):
    message = regraft_error("info", with_entry(source, key, value))
    assert "tensor 'v'" in message
    assert cause in message
