"""Whether two models compute the same."""

import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _core
from ._model import Source, working_copy


def difference(
    a: Source, b: Source, inputs: Mapping[str, ArrayLike] | None = None, tolerance: float = 1e-4
) -> str | None:
    """How the results of two models differ, as the `diff` command finds it; None if they agree.

    Without `inputs` it generates some. Raises an `Error` if a model cannot be evaluated, and warns of outputs that
    told nothing.
    """
    if not 0 <= tolerance < float("inf"):
        raise ValueError("the tolerance must be a number from 0 up")
    tensors = None if inputs is None else {name: _arrays.to_tensor(np.asarray(each)) for name, each in inputs.items()}
    first, second = working_copy(a), working_copy(b)
    found, gaps = _core.compare(first._raw, second._raw, tensors, tolerance)
    for gap in gaps:
        warnings.warn(f"not covered: {gap}", stacklevel=2)
    return found
