"""Resolves the names of operators and attributes, Relay's among them, in a model's dialect."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from . import _core
from ._aliases import Aliases, Form
from ._core import Error

if TYPE_CHECKING:
    from ._graph import Node

DIALECTS = ("onnx", "tfl", "tf")

#: What comes before a dot in one of these is part of Relay's name, and is no custom domain.
NAMESPACES = frozenset({"annotation", "contrib", "dyn", "image", "nn", "qnn", "random", "vision"})

_ELEMENTWISE, _BROADCAST, _OPAQUE = 0, 1, 8


@cache
def aliases(dialect: str) -> Aliases:
    """The tables build nodes, so they are imported once the rest of the package is."""
    from ._aliases_onnx import ONNX
    from ._aliases_tf import TENSORFLOW
    from ._aliases_tflite import TFLITE

    return {"onnx": ONNX, "tfl": TFLITE, "tf": TENSORFLOW}.get(dialect) or Aliases({}, {}, {}, lambda *_: None)


@cache
def known_names() -> frozenset[str]:
    return frozenset(name for dialect in DIALECTS for name in (*aliases(dialect).forms, *_core.op_names(dialect)))


def why_unknown(name: str) -> str | None:
    """None if the name means something in some dialect."""
    domain, _, last = name.rpartition(".")
    is_qualified = bool(domain) and domain.partition(".")[0] not in NAMESPACES
    if name in known_names() or (is_qualified and _core.find_op(domain, last) is not None):
        return None
    from difflib import get_close_matches

    guesses = get_close_matches(last if is_qualified else name, known_names(), 1, 0.8)
    advice = f"did you mean {guesses[0]!r}?" if guesses else "a custom operator is written as 'my.domain.Op'"
    return f"{name!r} is no operator of a model format, nor one of Relay's that has a counterpart there; {advice}"


def form_of(dialect: str, name: str) -> Form:
    return aliases(dialect).forms.get(name) or Form(name, builds_with={})


def find_op(dialect: str, name: str) -> _core.Op:
    """The dialect's own operator, or one with its domain in front."""
    domain, _, last = name.rpartition(".")
    problem = why_unknown(name)
    op = None if problem or domain.partition(".")[0] in NAMESPACES else _core.find_op(domain or dialect, last)
    if op is None:
        raise Error(problem or f"{dialect} has no operator {name!r}")
    return op


@cache
def unary_with_constants(dialect: str) -> Mapping[str | None, Form]:
    """The operators that have one operand in Relay, and constants after it in the dialect."""
    forms = [each for form in aliases(dialect).forms.values() for each in (form, *form.others)]
    return {form.op: form for form in forms if form.layout and all(isinstance(each, str) for each in form.layout[1:])}


def any_unary_form(dialect: str) -> Form:
    """For a wildcard that is called with one operand: those operators, where they have constants."""
    forms = unary_with_constants(dialect)
    longest = max((len(form.layout) for form in forms.values()), default=1)
    return Form(
        None, (0, *["an attribute"] * (longest - 1)), when=lambda node: len(node.inputs) > 1 and str(node.op) in forms
    )


def own_pattern_name(dialect: str, text: str) -> str:
    """From "nn.conv2d_nn.relu_" to "Conv_Relu_"."""
    forms = aliases(dialect).forms
    names = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return re.sub(f"(?<![^_])({names})_", lambda found: f"{forms[found[1]].op}_", text) if forms else text


def attribute(node: Node, name: str) -> Any:
    """The attribute that Relay would have under this name. Raises KeyError if there is none, or it is not known."""
    dialect, op = node._model.dialect, node.op
    getter = aliases(dialect).attributes.get(str(op), {}).get(name)
    form = unary_with_constants(dialect).get(str(op))
    value = None
    if isinstance(getter, str):
        value = node.attrs[getter]
    elif getter is not None:
        value = getter(node)
    elif form is not None and name in form.layout[: len(node.inputs)]:
        operand = node.inputs[form.layout.index(name)]
        value = operand.numpy().tolist() if operand is not None and operand.is_constant else None
    if value is None:
        raise KeyError(name)
    return value


def own_attribute_name(dialect: str, op: str, name: str) -> str:
    renamed = aliases(dialect).attributes.get(op, {}).get(name)
    return renamed if isinstance(renamed, str) else name


def op_pattern(dialect: str, op: _core.Op) -> int:
    if op.domain() == dialect and op.name() in aliases(dialect).op_patterns:
        return aliases(dialect).op_patterns[op.name()]
    if not op.is_elementwise():
        return _OPAQUE
    return _ELEMENTWISE if op.max_operands() == 1 else _BROADCAST


def spell(
    dialect: str, name: str, operands: Sequence[Any], attrs: Mapping[str, Any]
) -> tuple[_core.Op, Sequence[Any], Mapping[str, Any]]:
    """The operator, operands and attributes of a new node."""
    form = aliases(dialect).forms.get(name)
    if form is None or form.op is None:
        return find_op(dialect, name), operands, attrs
    if form.builds_with is None:
        raise Error(f"{name!r} can be matched and not built, since its conventions differ; build {form.op!r}")
    rest = dict(attrs)
    if form.takes_tuple and len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = operands[0]
    elif form.layout:
        operands = [*operands, *(rest.pop(str(each), None) for each in form.layout[len(operands) :])]
        # One axis, or one size, may be written without its list.
        operands[1:] = [
            [operand] if isinstance(operand, int) and each in ("axis", "newshape") else operand
            for operand, each in zip(operands[1:], (*form.layout[1:], *[0] * len(operands)), strict=False)
        ]
    renamed = {own_attribute_name(dialect, form.op, key): value for key, value in rest.items()}
    return find_op(dialect, form.op), operands, {**form.builds_with, **renamed}
