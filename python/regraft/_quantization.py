"""What the stored integers of a value stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays
from ._core import Error

if TYPE_CHECKING:
    from ._graph import Value


@dataclass(frozen=True, init=False)
class Quantization:
    """real = scale * (stored - zero point), with one pair for the tensor or one for each slice along `axis`."""

    dtype: str
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def __init__(self, dtype: DTypeLike, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int = 0) -> None:
        steps, zeros = np.ravel(scales).astype(np.float32), np.ravel(zero_points).astype(np.int64)
        if steps.size == 0 or zeros.size not in (1, steps.size):
            raise Error(f"a quantization cannot have {steps.size} scales and {zeros.size} zero points")
        object.__setattr__(self, "dtype", _arrays.dtype_name(dtype))
        object.__setattr__(self, "scales", tuple(steps.tolist()))
        object.__setattr__(self, "zero_points", tuple(np.broadcast_to(zeros, steps.shape).tolist()))
        object.__setattr__(self, "axis", axis if steps.size > 1 else 0)


def parameters(value: Value | None) -> tuple[_arrays.Array, _arrays.Array]:
    """The scale and the zero point as Relay's operands: scalars, unless they differ along an axis."""
    if value is None or (own := value.quantization) is None:
        return np.ones((), np.float32), np.zeros((), np.int32)
    zeros = own.zero_points if len(set(own.zero_points)) > 1 else own.zero_points[0]
    return np.squeeze(np.array(own.scales, np.float32)), np.array(zeros, np.int32)
