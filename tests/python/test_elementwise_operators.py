import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper

from helpers import noise, run_ort
from node_batch import Batch

UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN
    LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
    ThresholdedRelu
"""
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 30, -30], np.float32)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
SHAPE_PAIRS = [
    ((), ()),
    ((37,), ()),
    ((), (37,)),
    ((5, 19, 1, 1), (5, 1, 1, 1)),
    ((7, 35), (35,)),
    ((3, 1, 17), (2, 1, 4, 1)),
    ((2, 0, 3), (1, 3)),
]


def any_integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def test_unary_functions():
    batch = Batch()
    x = np.concatenate([SPECIAL, noise(37) * 3])
    for op in UNARY.split():
        batch.add(op, x)
    for op in "Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu":
        batch.add(op, x, alpha=1.5)
    batch.add("Gelu", x, approximate="tanh")
    batch.add("IsInf", x, detect_negative=0)
    batch.add("Shrink", x, bias=0.25, lambd=1.0)
    for op, dtype in itertools.product(["Abs", "Exp", "Neg", "Sqrt", "Tanh"], [np.float16, np.float64]):
        batch.add(op, x.astype(dtype))
    for op, dtype in itertools.product(["Abs", "Neg", "Sign"], [np.int8, np.int32, np.int64]):
        batch.add(op, any_integers(dtype, 21))
    batch.add("Relu", any_integers(np.int32, 21))
    batch.check()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_arithmetic_is_exact(dtype):
    batch = Batch()
    special = SPECIAL.astype(dtype)
    for op in "Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual":
        batch.add(op, special[:, None], special)
        for a, b in SHAPE_PAIRS:
            batch.add(op, noise(*a, dtype=dtype), noise(*b, dtype=dtype, seed=1))
    batch.add("Mod", special[:, None], special, fmod=1)
    batch.add("Sqrt", np.abs(noise(35, dtype=dtype)))
    bounds = [None, dtype(-1), dtype(0.5)]
    for low, high in itertools.product(bounds, bounds):
        batch.add("Clip", special[3:] if dtype == np.float16 else special, low, high)
    batch.check(exact=True)


def test_variadic_and_mixed_operands():
    batch = Batch()
    for op in "Sum", "Mean", "Max", "Min":
        batch.add(op, noise(3, 5))
        batch.add(op, noise(3, 1), noise(5), noise(2, 1, 1))
    batch.add("PRelu", noise(2, 3, 5), noise(3, 1))
    batch.add("Pow", SPECIAL[:, None], SPECIAL[3:-2])
    batch.add("Pow", noise(9), np.arange(-4, 5))
    batch.add("Pow", np.arange(1, 10)[:, None], np.arange(-2, 9, dtype=np.int32))
    batch.add("Pow", np.arange(10, dtype=np.int32), np.float32(0.5))
    for dtype in np.float32, np.float16, np.int64, np.uint8:
        batch.add("Where", noise(3, 1, 5) > 0, np.abs(noise(4, 1) * 9).astype(dtype), np.arange(5).astype(dtype))
    for op in "And", "Or", "Xor", "Equal":
        batch.add(op, noise(7, 1) > 0, noise(9) > 0)
    batch.add("Not", noise(9) > 0)
    batch.check()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_truncate(dtype):
    batch = Batch()
    a = any_integers(dtype, 19, 1)
    b = np.concatenate([any_integers(dtype, 9, seed=1) | 1, np.array([1, 2, 7, -2, -7]).astype(dtype)])
    for op in "Add", "Sub", "Mul", "Div", "Mod", "Equal", "Less", "Greater", "BitwiseAnd", "BitwiseOr", "BitwiseXor":
        batch.add(op, a, b)
    batch.add("Mod", a, b, fmod=1)
    batch.add("BitwiseNot", a)
    if a.itemsize != 2:
        batch.add("Max", a, b)
        batch.add("Min", a, b)
        batch.add("Clip", a, dtype(3), dtype(100))
    if dtype in (np.uint8, np.uint32, np.uint64):
        for direction in "LEFT", "RIGHT":
            batch.add("BitShift", a, np.arange(8 * a.itemsize, dtype=dtype), direction=direction)
    batch.check()


def test_clip_with_bounds_in_attributes():
    batch = Batch(opset=9)
    for bounds in {}, {"min": -1.0}, {"max": 0.5}, {"min": -1.0, "max": 2.0}:
        batch.add("Clip", SPECIAL, **bounds)
    batch.check(exact=True)


def test_casts_between_plain_types():
    batch = Batch()
    floats = [np.float16, np.float32, np.float64]
    for source, target in itertools.product([*floats, *INTEGERS, bool], repeat=2):
        if source in INTEGERS:
            x = any_integers(source, 35)
        elif target in INTEGERS:
            x = np.linspace(0 if np.iinfo(target).min == 0 else -127.5, 127.5, 35).astype(source)
        else:
            x = np.concatenate([SPECIAL, noise(99, dtype=np.float64) * np.logspace(-9, 4, 99)]).astype(source)
        batch.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    batch.add("CastLike", noise(3, 5), np.zeros(2, np.float16))
    batch.check(exact=True)


def test_casts_through_narrow_types():
    batch = Batch()
    magnitudes = np.concatenate([np.arange(1, 64) / 16 * 2.0**exponent for exponent in range(-18, 17, 2)])
    x = np.concatenate([magnitudes, -magnitudes, [0, np.nan]]).astype(np.float32)
    for name in "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ":
        narrow = batch.add("Cast", x, to=getattr(TensorProto, name), checked=False)
        batch.add("Cast", narrow, to=TensorProto.FLOAT)
    for to in TensorProto.INT4, TensorProto.UINT4:
        batch.add("Cast", batch.add("Cast", np.arange(-9, 18), to=to, checked=False), to=TensorProto.INT32)
    batch.check(exact=True)


@pytest.mark.parametrize("seed", range(4))
def test_inferred_elements_are_true(seed):
    rng = np.random.default_rng(seed)
    batch = Batch()
    sizes = batch.add("Shape", np.zeros(rng.permutation([0, 1, 5]), np.float32))
    numbers = [sizes, batch.add("Shape", np.zeros(rng.integers(0, 9, 3), np.float32))]
    divisors = [[2], [-3], [1, 7, -1], batch.add("Add", sizes, [1])]

    def pick(values):
        return values[rng.integers(len(values))]

    for _ in range(60):
        a, b = pick(numbers), pick([*numbers, rng.integers(-4, 5, 3).tolist()])
        test = batch.add(pick(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]), a, b)
        logic = batch.add(pick(["And", "Or", "Xor"]), batch.add("Not", test), batch.add("Cast", b, to=TensorProto.BOOL))
        results = [
            batch.add(pick(["Add", "Sub", "Min", "Max"]), a, b),
            batch.add("Mul", a, pick([sizes, [-2]])),
            batch.add("Div", a, pick(divisors)),
            batch.add("Mod", a, pick(divisors), fmod=int(rng.integers(2))),
            batch.add(pick(["Neg", "Abs"]), a),
            batch.add("Clip", a, pick([None, -1, 4]), 3),
            batch.add("Where", logic, a, b),
        ]
        batch.add(pick(["ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"]), a)
        batch.add("Cast", a, to=pick([TensorProto.INT32, TensorProto.UINT8]))
        numbers.append(pick(results))
    want = run_ort(batch.model(), batch.inputs)
    known = batch.check_inference(want, symbolic=False, infers_all=True)
    assert all(None not in known[name] for name in numbers)
    batch.check_inference(want, symbolic=True, infers_all=True)


def test_the_target_of_an_exported_expand_is_known():
    batch = Batch()
    target = batch.add("Concat", batch.add("Shape", noise(2, 5)), [-1], axis=0)
    is_kept = batch.add("Equal", target, batch.add("Mul", [1, 1, 1], -1))
    sizes = batch.add("Where", is_kept, [1, 1, 1], target)
    two = batch.add("CastLike", batch.add("Constant", value_float=2.0), sizes)
    half = batch.add("Div", batch.add("ReduceProd", sizes), two)
    known = batch.check_inference(run_ort(batch.model(), batch.inputs), symbolic=True, infers_all=True)
    assert (known[sizes], known[half]) == ([2, 5, 1], [5])
