"""What the golden cases expect is right: ONNX Runtime gives both of a case's graphs the same results.

tests/unit/golden_test.cpp checks that `optimize` turns the one into the other.
"""

import re

import numpy as np
import onnx
import pytest

from helpers import ROOT, assert_same, noise, regraft, run_ort, save

CASE = re.compile(r"^case (.*)\n((?:  .*\n)+)expect\n((?:  .*\n)+)", re.MULTILINE)
CASES = [
    pytest.param(before, after, id=f"{path.stem}: {title}")
    for path in sorted((ROOT / "tests" / "golden").glob("*.cases"))
    for title, before, after in CASE.findall(path.read_text())
]


def checked_model(text, path):
    regraft("convert", save(text, path.with_suffix(".graph")), "-o", path)
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    return model


def sample(value, sizes, seed):
    tensor = value.type.tensor_type
    shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    numbers = 3 * noise(*shape, seed=seed)
    return np.asarray(numbers > 0 if dtype.kind == "b" else numbers, dtype)


@pytest.mark.parametrize(("before", "after"), CASES)
def test_both_sides_agree(before, after, tmp_path):
    original, expected = checked_model(before, tmp_path / "a.onnx"), checked_model(after, tmp_path / "b.onnx")
    for sizes in ({"n": 7, "m": 5, "k": 3}, {"n": 1, "m": 2, "k": 1}):
        inputs = {value.name: sample(value, sizes, seed) for seed, value in enumerate(original.graph.input)}
        assert_same(run_ort(original, inputs), run_ort(expected, inputs))
