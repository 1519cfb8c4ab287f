"""Compare what inference claims of a value with the value that a run gave."""

import re

import numpy as np

FUNCTIONS = {"floordiv": lambda a, b: a // b, "broadcast": lambda a, b: b if a == 1 else a, "min": min, "max": max}


def holds(claim, number, symbols):
    """Whether a size or an element is as claimed. A nameless symbol is added to `symbols` where it first appears."""
    if claim is None:
        return True
    expression = str(claim).replace("?", "_")
    if re.fullmatch(r"_\d+", expression):
        symbols.setdefault(expression, number)
    if any(name not in symbols for name in re.findall(r"\b_\d+", expression)):
        return True
    return eval(expression, dict(FUNCTIONS), symbols) == number


def false_claims(inferred, arrays, sizes):
    """`inferred` is what `helpers.inferred_values` gives, and `sizes` has the value of each named symbol."""
    symbols = dict(sizes)
    faults = []
    for name, array in arrays.items():
        shape, elements = inferred[name]["shape"], inferred[name].get("elements")
        if shape is not None and not (
            len(shape) == array.ndim and all(holds(*pair, symbols) for pair in zip(shape, array.shape, strict=True))
        ):
            faults.append(f"{name} has the shape {array.shape}, not {shape}")
        elif elements and not all(
            holds(*pair, symbols) for pair in zip(elements, np.ravel(array).tolist(), strict=True)
        ):
            faults.append(f"{name} holds {array.tolist()}, not {elements}")
    return faults
