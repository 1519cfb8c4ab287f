"""NumPy arrays and Python numbers, to and from the engine's tensors."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core

Array = NDArray[Any]

_NUMPY_NAMES = {
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "c64": "complex64",
    "c128": "complex128",
    "bool": "bool",
    "string": "str",
}
_ML_DTYPES_NAMES = {
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2": "float8_e5m2",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
    "f6e2m3": "float6_e2m3fn",
    "f6e3m2": "float6_e3m2fn",
    "f4e2m1": "float4_e2m1fn",
    **{f"i{bits}": f"int{bits}" for bits in (2, 4)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4)},
}
#: From the engine's name of a dtype to NumPy's.
LONG_NAMES = _NUMPY_NAMES | _ML_DTYPES_NAMES


def dtype_name(dtype: DTypeLike) -> str:
    """NumPy's name for a dtype, which may be given by the rule language's name."""
    if not isinstance(dtype, str):
        dtype = "str" if np.dtype(dtype).kind in "OSUT" else np.dtype(dtype).name
    return LONG_NAMES[_core.short_dtype(dtype)]


def numpy_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    name = dtype_name(dtype)
    if name in _NUMPY_NAMES.values():
        return np.dtype(object if name == "str" else name)
    import ml_dtypes

    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def exactly(data: object, dtype: DTypeLike) -> Array:
    """`data` in this dtype. Floats may round, but an integer or a boolean must keep its value."""
    given, wanted = np.asarray(data), numpy_dtype(dtype)
    if wanted.kind not in "iub" or given.dtype.kind not in "iubf":
        return np.asarray(data, wanted)
    with np.errstate(invalid="ignore"):
        array = given.astype(wanted)
    if not np.array_equal(array, given):
        raise _core.Error(f"{wanted} cannot hold {given[array != given].flat[0]}")
    return array


def to_array(tensor: _core.Tensor) -> Array:
    """A read-only view that keeps its storage alive."""
    shape = tensor.shape()
    if tensor.dtype() == "string":
        strings = np.array(tensor.strings(), object).reshape(shape)
        strings.flags.writeable = False
        return strings
    flat = np.frombuffer(tensor.buffer(), numpy_dtype(tensor.dtype()))
    return np.broadcast_to(flat[0:1].reshape(()), shape) if flat.size == 1 else flat.reshape(shape)


def to_tensor(array: Array | np.generic) -> _core.Tensor:
    """A copy, so that later changes to the array do not reach the model."""
    array = np.asarray(array)
    name = dtype_name(array.dtype)
    if name == "str":
        return _core.make_tensor(name, array.shape, array.ravel().tolist())
    return _core.make_tensor(name, array.shape, array.astype(numpy_dtype(name), copy=False).tobytes())


def same_array(a: Array, b: Array) -> bool:
    """The same dtype, shape and bits."""
    if dtype_name(a.dtype) != dtype_name(b.dtype) or a.shape != b.shape:
        return False
    return bool(np.all(a == b)) if dtype_name(a.dtype) == "str" else a.tobytes() == b.tobytes()
