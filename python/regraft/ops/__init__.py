"""Builds nodes: `ops.Mul(x, 2.0)`, `ops.Transpose(x, perm=[1, 0])`, `ops.call("com.microsoft.Gelu", x)`.

In a callback the node is part of the replacement. Elsewhere it joins the graph of its operands at once.
"""

# A name that this module imports hides the operator of that name, such as TensorFlow's Any.
import typing
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _arrays, _relay
from .._building import call, quantized
from . import ethosu

__all__ = ["call", "const", "ethosu", "quantized"]


def const(value: ArrayLike, dtype: DTypeLike | None = None) -> _arrays.Array:
    """An array for use as an operand. As in Relay, Python's numbers are float32 or int32 unless `dtype` is given."""
    if dtype is not None:
        return np.asarray(value, _arrays.numpy_dtype(dtype))
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) or array.dtype.kind not in "fi":
        return array
    return np.asarray(value, np.float32 if array.dtype.kind == "f" else np.int32)


class _Namespace:
    """As `ops.nn`, in `ops.nn.relu(x)`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Callable[..., typing.Any]:
        return _builder(f"{self._prefix}.{name}")


def _builder(name: str) -> Callable[..., typing.Any]:
    if problem := _relay.why_unknown(name):
        raise AttributeError(problem)
    return partial(call, name)


def __getattr__(name: str) -> typing.Any:
    return _Namespace(name) if name in _relay.NAMESPACES else _builder(name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in _relay.known_names() if "." not in name)]
