import onnxruntime as ort

import regraft
from fused_models import fuse
from helpers import assert_same, noise, run_ort


def test_one_call_lets_a_session_run_a_fused_model(tmp_path):
    original, fused, report = fuse(tmp_path, "graph(x: f32[3, 3]) { return y = Tanh(MatMul(x, x)) }", "--all")
    assert len(report["fused"]) == 1
    options = ort.SessionOptions()
    regraft.register_ort_library(options)
    inputs = {"x": noise(3, 3)}
    assert_same(run_ort(original, inputs), {"y": ort.InferenceSession(fused, options).run(None, inputs)[0]})
