"""What `cmake --install` and `pip install` give works outside the checkout."""

import subprocess
import sys

import oracle
from helpers import PROGRAM, ROOT, assert_same, noise, parse_onnx, run_ort, save


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_builds_against_an_installation(tmp_path):
    prefix, build = tmp_path / "my prefix", tmp_path / "build"
    output_of("cmake", "--install", PROGRAM.parent, "--prefix", prefix)
    assert output_of(prefix / "bin" / "regraft", "--version") == output_of(PROGRAM, "--version")
    output_of("cmake", "-G", "Ninja", "-S", ROOT / "examples" / "cpp", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)

    graph = """(float[2] x) => (float[2] y) <float[2] exact = {4, -0.5}, float[2] inexact = {4, 3}> {
      t = Div(x, exact)
      y = Div(t, inexact)
    }"""
    model, out = save(parse_onnx(graph), tmp_path / "in.onnx"), tmp_path / "out.onnx"
    assert output_of(build / "exact_division", model, out) == "1 divisions became multiplications\n"
    assert oracle.onnx_ops(out) == ["Mul", "Div"]
    assert_same(run_ort(model, {"x": noise(2)}), run_ort(out, {"x": noise(2)}), tolerance=0)


def test_the_wheel_holds_the_package_the_program_and_the_runtime_library(tmp_path):
    site = tmp_path / "site"
    # Under the name that `make` uses, the compiler's results are in ccache.
    options = ["--no-build-isolation", "--no-deps", "--no-cache-dir", "--target", site]
    output_of("env", "CXX=c++", sys.executable, "-m", "pip", "install", *options, ROOT)
    script = """import onnxruntime, regraft, sys
regraft.register_ort_library(onnxruntime.SessionOptions())
regraft.optimize(sys.argv[1]).save(sys.argv[2])
print(regraft.__file__)"""
    model, out = ROOT / "examples" / "demo.onnx", tmp_path / "out.onnx"
    assert output_of("env", f"PYTHONPATH={site}", sys.executable, "-c", script, model, out).startswith(str(site))
    assert len(oracle.onnx_ops(out)) < len(oracle.onnx_ops(model))
    output_of(site / "bin" / "regraft", "diff", model, out)
