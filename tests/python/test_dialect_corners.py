"""Graphs of TensorFlow and TFLite that are rare, or contradict themselves."""

import numpy as np
import onnx

from helpers import regraft, regraft_error, regraft_json, run_ort, save


def optimized(folder, text):
    regraft("optimize", save(text, folder / "in.graph"), "-o", folder / "out.graph")
    return (folder / "out.graph").read_text()


def test_sums_that_may_be_strings_do_not_commute(tmp_path):
    text = """dialect tf graph(x: string[2]) { a = tf."Tokenize"(x) b = tf."Normalize"(x)
      return y = Pack(Add(a, b, T = type string), Add(b, a, T = type string), T = type string) }"""
    assert optimized(tmp_path, text).count("Add(") == 2


def test_a_large_fold_that_cannot_be_evaluated_stays(tmp_path):
    text = """dialect tfl graph(x: f32[100000]) { w = f32[100000] 0.5
      return y = MUL(x, ADD(w, w, fused_activation_function = "TANH")) }"""
    report = regraft_json("optimize", save(text, tmp_path / "in.graph"), "-o", tmp_path / "out.tflite")
    assert report["stops_folding"] == {"ADD": 1}


def test_a_declaration_does_not_overrule_an_attribute(tmp_path):
    text = "dialect tf graph(x: f32[2]) { c: f32[2] = Cast(f32[2] [1.5, 2.5], DstT = type i32) return Add(x, c) }"
    assert "Cast(" in optimized(tmp_path, text)


def test_unique_is_written_with_the_dtype_of_its_indices(tmp_path):
    source = save(
        "dialect tfl graph(x: f32[3]) { v: f32[?], i: i64[?] = UNIQUE(x) return v, i }", tmp_path / "in.graph"
    )
    regraft("convert", source, "-o", tmp_path / "out.tflite")
    regraft("search", 'UNIQUE(_, idx_out_type = "INT64")', tmp_path / "out.tflite")


def test_a_size_past_32_bits_is_not_cut(tmp_path):
    text = "dialect tfl graph(x: f32[2, 3]) { return y = RESHAPE(x, new_shape = [4294967302]) }"
    assert "32 bits" in regraft_error("convert", save(text, tmp_path / "in.graph"), "-o", tmp_path / "out.tflite")


def test_a_rule_for_a_conversion_builds_onnx_or_says_why_not(tmp_path):
    source = save("dialect tf graph(x: f32[3]) { return y = Digamma(x) }", tmp_path / "in.graph")
    words = "convert", source, "-o", tmp_path / "out.onnx", "--rules"
    regraft(*words, save("rule rough [keeps_type]: Digamma(x) => onnx.Log(x)", tmp_path / "right.rules"))
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert not run_ort(tmp_path / "out.onnx", {"x": np.ones(3, np.float32)})["y"].any()
    message = regraft_error(*words, save("rule rough: Digamma(x) => onnx.Shape(x)", tmp_path / "wrong.rules"))
    assert "note: rough matched Digamma 'y', but the types are not known to be equal" in message
