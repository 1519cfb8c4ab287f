"""Each hazard is a small valid model that a plausible but wrong rewrite would break."""

import onnx

from helpers import assert_same_results, regraft_json


def test_optimize_keeps_the_results(hazard, tmp_path):
    result = tmp_path / hazard.name
    regraft_json("optimize", hazard, "-o", result)
    assert_same_results(hazard, result)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2 * hazard.stat().st_size + 2**21
    onnx.checker.check_model(result, full_check=True)


def test_a_copy_keeps_everything(hazard, tmp_path):
    result = tmp_path / hazard.name
    regraft_json("convert", hazard, "-o", result)
    assert onnx.load(result) == onnx.load(hazard)
