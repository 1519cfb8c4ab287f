"""What has no certain result is refused, so that it is never folded."""

import numpy as np
import pytest
from onnx import TensorProto

from helpers import assert_same, inferred_values, noise, parse_onnx, regraft_error, run_ort, run_regraft, save
from node_batch import Batch

NAN = np.array([1, np.nan], np.float32)
CASES = [
    ("Div", [np.array([1, 2]), np.array([1, 0])], {}, "divided by zero"),
    ("Div", [np.int32(-(2**31)), np.int32(-1)], {}, "overflows"),
    ("Mod", [np.int64(-(2**63)), np.int64(-1)], {}, "overflows"),
    ("Pow", [np.int64(3), np.int64(39)], {}, "too large"),
    ("Cast", [NAN], {"to": TensorProto.INT32}, "undefined"),
    ("Cast", [np.float32(256)], {"to": TensorProto.UINT8}, "undefined"),
    ("Cast", [np.float32(2**63)], {"to": TensorProto.INT64}, "undefined"),
    ("Cast", [noise(2)], {"to": 999}, "no dtype"),
    ("BitShift", [np.uint8(1), np.uint8(8)], {"direction": "LEFT"}, "undefined"),
    ("ReduceMax", [NAN], {}, "NaN"),
    ("ReduceSum", [np.array([2**31 - 1, 5], np.int32)], {}, "undefined"),
    ("ReduceSum", [np.array([2**60 + 1, 5])], {}, "too large"),
    ("ReduceMean", [noise(0)], {}, "no elements"),
    ("ArgMax", [noise(0, 2)], {}, "no element"),
    ("Add", [noise(2), noise(3)], {}, "do not broadcast"),
    ("Add", [noise(2), np.arange(2)], {}, "is i64 and not f32"),
    ("Softmax", [noise(2)], {"axis": 1}, "out of range"),
    ("MatMul", [noise(2, 3), noise(2, 3)], {}, "must be equal"),
    ("Gemm", [noise(1, 3), noise(3, 2), noise(4, 2)], {}, "does not broadcast"),
    ("Einsum", [noise(2, 3)], {"equation": "ij->k"}, "label 'k'"),
    ("Einsum", [noise(2, 3)], {"equation": "ii"}, "must be equal"),
    ("Conv", [noise(1, 4, 5), noise(3, 2, 1)], {"group": 2}, "do not make 2 groups"),
    ("Conv", [noise(1, 1, 5), noise(1, 1, 1)], {"strides": [0]}, "'strides' must be from 1"),
    ("Conv", [noise(1, 1, 5), noise(1, 1, 2)], {"kernel_shape": [3]}, "must be equal"),
    ("Conv", [noise(1, 1, 8), noise(1, 1, 1)], {"strides": [4], "auto_pad": "SAME_UPPER"}, "runtimes differ"),
    ("Sign", [NAN.astype(np.float16)], {}, "runtimes differ"),
    ("ConvTranspose", [noise(1, 1, 2), noise(1, 1, 1)], {"pads": [2, 2]}, "negative size"),
    ("MaxPool", [noise(1, 1, 5)], {"kernel_shape": [2**40]}, "kernel's size"),
    ("LayerNormalization", [noise(2, 3), noise(2)], {}, "do not broadcast"),
    ("LSTM", [noise(1, 1, 2), noise(1, 8, 2), noise(1, 8, 3)], {"hidden_size": 2}, "must be equal"),
    ("RNN", [noise(1, 1, 2), noise(1, 2, 2), noise(1, 2, 2), None, np.array([2], np.int32)], {}, "length 2"),
    ("DequantizeLinear", [np.zeros((2, 3), np.uint8), noise(2)], {}, "has the shape [2] and not [3]"),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "message"), CASES, ids=[case[0] for case in CASES])
def test_is_refused(tmp_path, op, operands, attributes, message):
    batch = Batch()
    batch.add(op, *operands, **attributes)
    np.savez(tmp_path / "in.npz", **batch.inputs)
    model = save(batch.model(), tmp_path / "model.onnx")
    assert message in regraft_error("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")


@pytest.mark.parametrize(("name", "to"), [("int32", TensorProto.INT32), ("int64", TensorProto.INT64)])
def test_an_undefined_conversion_that_is_discarded_does_no_harm(name, to):
    model = parse_onnx(f"""(float[3] x) => ({name}[3] y) <float one = {{1}}, {name} eight = {{8}}> {{
      l = Log(x)  n = Cast<to = {to}>(l)  large = Add(n, eight)  small = Less(x, one)  y = Where(small, eight, large)
    }}""")
    inputs = {"x": np.float32([0, -1, 100])}
    assert_same(run_ort(model, inputs), run_regraft(model, inputs))


def test_a_size_that_runtimes_dispute_stays_unknown():
    batch = Batch()
    x = noise(1, 1, 7)
    results = [
        batch.add("MaxPool", x, kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER"),
        batch.add("MaxPool", x, kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1),
        batch.add("MaxPool", x, kernel_shape=[8], strides=[2]),
        batch.add("ConvTranspose", x, noise(1, 1, 1), strides=[3], auto_pad="SAME_UPPER"),
    ]
    values = inferred_values(batch.model())
    assert [values[name]["type"] for name in results] == ["f32[1, 1, ?]"] * len(results)
