"""--expose, --fix-input, --rename and --protect."""

import numpy as np
import onnx
import pytest

from helpers import assert_same, noise, parse_onnx, regraft, regraft_error, run_ort, save

MODEL = """(float[n,2] x, float[n,2] s, int8 i, bool[2] flags) => (float[n,2] y) <float k = {3}> {
    t = Mul(x, s) u = Neg(t) v = Neg(u) c = Cast <to = 1> (i) w = Where(flags, v, c) y = Add(w, k) }"""
INPUTS = {"x": noise(3, 2), "s": noise(3, 2, seed=1), "i": np.array(5, np.int8), "flags": np.array([True, False])}


@pytest.fixture
def source(tmp_path):
    return save(parse_onnx(MODEL), tmp_path / "in.onnx")


@pytest.fixture
def edit(source, tmp_path):
    def run(*flags, command="convert"):
        regraft(command, source, "-o", tmp_path / "out.onnx", "--check", *flags)
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        return onnx.load(tmp_path / "out.onnx")

    return run


def results(model):
    return [name for node in model.graph.node for name in node.output]


@pytest.mark.parametrize("command", ["convert", "optimize"])
def test_expose_adds_outputs(source, edit, command):
    product = INPUTS["x"] * INPUTS["s"]
    got = run_ort(edit("--expose", "u,y", "--expose", "t", command=command), INPUTS)
    assert_same(run_ort(source, INPUTS) | {"u": -product, "t": product}, got)


@pytest.mark.parametrize(
    ("name", "text", "value", "flags"),
    [
        ("i", "-7", -7, []),
        ("flags", "false,true", [False, True], []),
        ("flags", "[1, 1]", [True, True], []),
        ("s", "0.5", np.full((3, 2), 0.5), ["--dim", "n=3"]),
        ("s", "1,2,3,4,5,6e-1", [[1, 2], [3, 4], [5, 0.6]], ["--input-shape", "x:3,2"]),
        ("s", "a=b.npy", np.arange(6.0).reshape(3, 2), []),
        ("s", "all.npz", np.arange(6).reshape(3, 2), []),
    ],
)
def test_fix_input(source, edit, tmp_path, name, text, value, flags):
    np.save(tmp_path / "a=b.npy", np.asfortranarray(value))
    np.savez(tmp_path / "all.npz", x=noise(1), s=value)
    model = edit("--fix-input", f"{name}={tmp_path / text if '.np' in text else text}", *flags)
    others = {key: array for key, array in INPUTS.items() if key != name}
    assert [each.name for each in model.graph.input] == list(others)
    assert_same(run_ort(source, others | {name: np.array(value, INPUTS[name].dtype)}), run_ort(model, others))
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == (3 if name == "s" else 0)


def test_a_fixed_input_loses_its_default_and_keeps_large_integers(tmp_path):
    source = save(parse_onnx("(int64 a) => (int64 y) <int64 a = {1}> { y = Neg(a) }"), tmp_path / "in.onnx")
    regraft("convert", source, "-o", source, "--fix-input", f"a={2**63 - 1}")
    assert run_ort(source, {})["y"] == 1 - 2**63


def test_rename_swaps_and_takes_arrays_by_their_old_names(source, edit, tmp_path):
    np.savez(tmp_path / "in.npz", **INPUTS)
    renames = [word for pair in ("x=i", "i=x", "y=out", "k=bias", "t=product") for word in ("--rename", pair)]
    model = edit(*renames, "--inputs", tmp_path / "in.npz")
    assert (results(model)[0], model.graph.initializer[0].name) == ("product", "bias")
    got = run_ort(model, INPUTS | {"x": INPUTS["i"], "i": INPUTS["x"]})
    assert_same({"out": run_ort(source, INPUTS)["y"]}, got)


def test_a_protected_value_survives_with_its_name(edit, tmp_path):
    rules = ["--rules", save("rule twice: Neg(Neg(x)) => x", tmp_path / "twice.rules")]
    for command in ("optimize", "rewrite"):
        assert not {"u", "v"} & set(results(edit(*rules, command=command)))
        assert "u" in results(edit(*rules, "--protect", "u", command=command))
        assert "kept" in results(edit(*rules, "--protect", "v", "--rename", "v=kept", command=command))
    assert "c" in results(edit("--fix-input", "i=1", "--protect", "c", command="optimize"))


def test_a_protected_value_stays_outside_composites_and_regions(edit, tmp_path):
    target = ["--target", save("composite npu.f: Neg(Neg?(_))", tmp_path / "npu.rules")]
    assert "u" not in results(edit(*target, command="partition"))
    assert "u" in results(edit(*target, "--protect", "u", command="partition"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--expose", "flag"], "did you mean 'flags'?"),
        (["--protect", "flag"], "did you mean 'flags'?"),
        (["--rename", "flag=f"], "did you mean 'flags'?"),
        (["--fix-input", "flag=1"], "did you mean 'flags'?"),
        (["--rename", "x=y"], "the name 'y' is taken"),
        (["--rename", "x=p", "--rename", "s=p"], "the name 'p' is taken"),
        (["--rename", "x=p", "--rename", "x=q"], "renamed twice"),
        (["--rename", "x="], "OLD=NEW"),
        (["--fix-input", "t=1"], "'t' is no input"),
        (["--fix-input", "i=200"], "i8 cannot hold 200"),
        (["--fix-input", "i=1.5"], "i8 cannot hold 1.5"),
        (["--fix-input", "i=five"], "'five' is no number"),
        (["--fix-input", "flags=2"], "bool cannot hold 2"),
        (["--fix-input", "flags=1,0,1"], "it is bool[2], and the value bool[3]"),
        (["--fix-input", "s=1"], "--input-shape"),
        (["--fix-input", "s=1e60", "--dim", "n=1"], "f32 cannot hold"),
        (["--fix-input", "s=missing.npy"], "missing.npy"),
    ],
)
def test_bad_edits(source, tmp_path, flags, message):
    assert message in regraft_error("convert", source, "-o", tmp_path / "out.onnx", *flags)
