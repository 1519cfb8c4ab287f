"""Arrays pass through `run` on a model that returns its input."""

import io
import subprocess
import zipfile

import numpy as np
import pytest

from helpers import PROGRAM, assert_same, regraft, regraft_error, save

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]


def sample(dtype, shape=(2, 3, 4)):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 5 * 3
    return np.asarray(values + 1j * (values + 1) if "complex" in dtype else values).astype(dtype)


def command(folder, inputs):
    names = ", ".join(f'"{name}"' for name in inputs)
    declarations = ", ".join(f'"{name}": {dtype}' for name, dtype in inputs.items())
    model = save(f"graph({declarations}) {{ return {names} }}", folder / "echo.graph")
    return "run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz"


def echo(folder, inputs):
    regraft(*command(folder, inputs))
    return dict(np.load(folder / "out.npz"))


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_every_dtype_and_layout(tmp_path, write, order, byte_order):
    want = {dtype: sample(dtype) for dtype in DTYPES}
    stored = {name: a.astype(a.dtype.newbyteorder(byte_order), order=order) for name, a in want.items()}
    write(tmp_path / "in.npz", **stored)
    assert_same(want, echo(tmp_path, {dtype: dtype for dtype in DTYPES}), tolerance=0)


def test_shapes_and_names(tmp_path):
    shapes = {"scalar": (), "empty": (2, 0), "/stem/conv:0": (1,), "entrée 1": (700_000,)}
    want = {name: sample("float32", shape) for name, shape in shapes.items()}
    np.savez_compressed(tmp_path / "in.npz", **want)
    assert_same(want, echo(tmp_path, dict.fromkeys(want, "f32")), tolerance=0)


def test_strings(tmp_path):
    words = np.array([["", "naïve"], ["日本語", "🙂 x"]])
    np.savez(tmp_path / "in.npz", wide=words, swapped=words.astype(">U5"), narrow=np.char.encode(words))
    got = echo(tmp_path, dict.fromkeys(["wide", "swapped", "narrow"], "string"))
    assert_same(dict.fromkeys(["wide", "swapped", "narrow"], words), got)


def test_dtypes_that_numpy_lacks_travel_widened(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.float32([1.5, 1.001]), q=np.int8([-8, 7]))
    assert_same({"x": np.float32([1.5, 1]), "q": np.int8([-8, 7])}, echo(tmp_path, {"x": "bf16", "q": "i4"}), 0)
    np.savez(tmp_path / "in.npz", q=np.int8([8]))
    assert "i4 cannot hold" in regraft_error(*command(tmp_path, {"q": "i4"}))


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    want = {"a": sample("int32"), "b": sample("float64")}
    np.savez(tmp_path / "in.npz", **want)
    assert b"PK\x06\x06" in (tmp_path / "in.npz").read_bytes()
    assert_same(want, echo(tmp_path, {"a": "i32", "b": "f64"}))


def test_the_output_has_no_date(tmp_path):
    np.savez(tmp_path / "in.npz", x=sample("int8"))
    echo(tmp_path, {"x": "i8"})
    assert [entry.date_time for entry in zipfile.ZipFile(tmp_path / "out.npz").infolist()] == [(1980, 1, 1, 0, 0, 0)]


def test_no_arrays_at_all(tmp_path):
    np.savez(tmp_path / "in.npz")
    assert echo(tmp_path, {}) == {}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("x.npy", content)
    return buffer.getvalue()


GOOD = npy(np.float32([1, 2, 3]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a zip archive"),
        (GOOD, "save it with numpy.savez"),
        (zipped(GOOD)[:-30], "cut short"),
        (zipped(GOOD).replace(GOOD[-4:], b"1234"), "'x.npy' is damaged"),
        (zipped(b"some text, long enough"), "not in NumPy's format"),
        (zipped(GOOD[:-1]), "shape does not fit"),
        (zipped(GOOD.replace(b"(3,), }" + b" " * 30, b"(4611686018427387904,4,), }".ljust(37))), "shape does not fit"),
        (zipped(GOOD.replace(b"(3,)", b"(-3)")), "shape is damaged"),
        (zipped(npy(np.array(["a", None]))), "Python objects"),
        (zipped(npy(np.zeros(2, [("a", "f4")]))), "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "in.npz").write_bytes(content)
    error = regraft_error(*command(tmp_path, {"x": "f32"}))
    assert "in.npz" in error
    assert message in error
    assert not (tmp_path / "out.npz").exists()


def test_no_damaged_byte_crashes_or_changes_an_array(tmp_path):
    want = {"x": sample("int8", (5,))}
    np.savez_compressed(tmp_path / "in.npz", **want)
    whole = (tmp_path / "in.npz").read_bytes()
    words = command(tmp_path, {"x": "i8"})
    for index, byte in enumerate(whole):
        (tmp_path / "in.npz").write_bytes(whole[:index] + bytes([byte ^ 0xFF]) + whole[index + 1 :])
        status = subprocess.run([PROGRAM, *words], capture_output=True, timeout=60).returncode
        assert status in (0, 2)
        if status == 0:
            assert_same(want, dict(np.load(tmp_path / "out.npz")))
