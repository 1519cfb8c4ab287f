"""Operands of Relay's operators that are no operands in a model, such as scales and zero points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from .. import _arrays, _core
from .._aliases import Form
from .._graph import Node, Tuple, Value
from .._quantization import parameters
from . import _constraints
from ._vocabulary import (
    AltPattern,
    CallPattern,
    ConstantPattern,
    Constraint,
    DFPattern,
    ExprPattern,
    OpPattern,
    TuplePattern,
    WildcardPattern,
)

Getter = Callable[[Node], Any]


def _constant(getter: Getter, node: Node) -> Value | Tuple:
    """A constant that the graph does not list unless a replacement uses it."""

    def value_of(array: Any) -> Value:
        return Value(node._model, _core.add_constant(node._raw.graph(), _arrays.to_tensor(array)))

    data = getter(node)
    return Tuple(map(value_of, data)) if isinstance(data, tuple) else value_of(data)


def _fits(pattern: DFPattern | None, item: Value | Tuple) -> bool:
    if isinstance(pattern, AltPattern | WildcardPattern):
        return not pattern._parts or any(_fits(part, item) for part in pattern._parts)
    if isinstance(item, Tuple):
        if not isinstance(pattern, TuplePattern) or pattern.fields is None:
            return isinstance(pattern, TuplePattern)
        return len(pattern.fields) == len(item) and all(map(_fits, pattern.fields, item))
    if isinstance(pattern, Constraint):
        return _fits(pattern.pattern, item) and _constraints.constraint_test(pattern)(item)
    if isinstance(pattern, ExprPattern):
        return _constraints.expression_test(pattern)(item)
    return isinstance(pattern, ConstantPattern)


def _wrapped(pattern: DFPattern | None) -> Iterator[DFPattern]:
    while pattern is not None:
        yield pattern
        pattern = pattern.pattern if isinstance(pattern, Constraint) else None


class Implied(list[tuple[DFPattern | None, Getter]]):
    """Patterns, and how each one's data follows from a node."""

    def __init__(self, items: Iterable[tuple[DFPattern | None, Getter]] = ()) -> None:
        super().__init__(items)

        #: The `qnn.dequantize` patterns that a quantized node stands for, and the places of their operands.
        self.dequantized: list[tuple[DFPattern, int]] = []

    def fits(self, node: Node) -> bool:
        return all(_fits(pattern, _constant(getter, node)) for pattern, getter in self)

    def bindings(self) -> list[tuple[DFPattern, Getter]]:
        constants = [(each, partial(_constant, getter)) for pattern, getter in self for each in _wrapped(pattern)]
        return [*constants, *((pattern, partial(_operand, place)) for pattern, place in self.dequantized)]


def _operand(place: int, node: Node) -> Value | None:
    return node.inputs[place]


def _parameter(place: int, which: int, node: Node) -> Any:
    return parameters(node.inputs[place])[which]


def split_implied(
    form: Form, args: list[DFPattern | None] | None, is_quantized: bool
) -> tuple[list[DFPattern | None] | None, Implied | None]:
    """The patterns for a node's own operands, and those for the implied ones, or None if no node can match.

    A node that `is_quantized` stands for Relay's operator with the `qnn.dequantize` of its operands.
    """
    implied = Implied()
    if args is None:
        return args, implied
    if form.implied and len(args) > len(form.implied):
        implied += zip(args[-len(form.implied) :], form.implied, strict=True)
        args = args[: -len(form.implied)]
    if not is_quantized:
        return args, implied
    own = list(args)
    for index, arg in enumerate(args):
        if not (isinstance(arg, CallPattern) and isinstance(arg.op, OpPattern) and arg.op.name == "qnn.dequantize"):
            continue
        own[index], *rest = arg.args or [WildcardPattern()]
        place = form.layout.index(index) if index in form.layout else index
        implied.dequantized.append((arg, place))
        implied += [(each, partial(_parameter, place, which)) for which, each in enumerate(rest[:2])]
    return own, None if all(a is b for a, b in zip(own, args, strict=True)) else implied
