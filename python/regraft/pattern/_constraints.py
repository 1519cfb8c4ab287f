"""The tests that patterns leave to Python: attributes, types and equality of expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _arrays, _building, _relay
from .._core import Error
from .._graph import Graph, Node, Value
from ._vocabulary import AttrPattern, Constraint, DataTypePattern, ExprPattern, ShapePattern, TypePattern

Test = Callable[[Value], bool]


def _equal(found: Any, wanted: Any) -> bool:
    """Floats are compared as attributes store them."""
    a, b = np.asarray(found), np.asarray(wanted)
    if a.shape != b.shape or (a.dtype.kind == "U") != (b.dtype.kind == "U"):
        return False
    if "f" in (a.dtype.kind, b.dtype.kind):
        with np.errstate(over="ignore"):
            a, b = a.astype(np.float32), b.astype(np.float32)
    return bool(np.all(a == b))


def _has_attribute(node: Node, name: str, wanted: Any) -> bool:
    model = node._model
    own_name = _relay.own_attribute_name(model.dialect, str(node.op), name)
    if name == "PartitionedFromPattern" and isinstance(wanted, str):
        wanted = _relay.own_pattern_name(model.dialect, wanted)
    if node._raw.attribute_equals(
        own_name, _building.to_attributes(model, node._raw.op(), {own_name: wanted})[own_name]
    ):
        return wanted is not None or own_name in node._raw.op().attribute_names()
    try:
        found = _relay.attribute(node, name)
    except KeyError:
        return False
    if name == "padding" and np.ndim(wanted) == 1 and 2 * len(wanted) == len(found):
        wanted = [*wanted, *wanted]
    return _equal(found, wanted)


def call_has(attrs: Mapping[str, Any]) -> Test:
    def test(value: Value) -> bool:
        node = value.producer
        return node is not None and all(_has_attribute(node, *each) for each in attrs.items())

    return test


def callee_has(attrs: Mapping[str, Any]) -> Test:
    """Tests the operator or the function that a value's producer calls."""
    of_call = call_has(attrs)

    def test(value: Value) -> bool:
        if (node := value.producer) is None:
            return False
        if node.op.is_function:
            return of_call(value)
        return all(name in node.op.attrs and node.op.attrs[name] == wanted for name, wanted in attrs.items())

    return test


def constraint_test(pattern: Constraint) -> Test:
    if isinstance(pattern, AttrPattern):
        return call_has(pattern.attrs)
    if isinstance(pattern, DataTypePattern):
        return lambda value: value.dtype == pattern.dtype
    assert isinstance(pattern, ShapePattern | TypePattern)
    shape = pattern.shape if isinstance(pattern, ShapePattern) else pattern.type.shape
    dtype = None if isinstance(pattern, ShapePattern) else pattern.type.dtype
    is_known = shape is not None and None not in shape  # What is not known equals nothing.
    return lambda value: is_known and value.shape == shape and dtype in (None, value.dtype)


def _is_literal(value: Value, literal: Any) -> bool:
    """Python's numbers equal a constant of any width, but an integer never equals a float."""
    wanted, dtype = np.asarray(literal), value.dtype or ""
    if not value.is_constant or dtype == "str" or ("float" in dtype) != (wanted.dtype.kind == "f"):
        return False
    if value.shape != wanted.shape and not (wanted.ndim == 0 and set(value.shape or ()) == {1}):
        return False
    with np.errstate(over="ignore"):
        rounded = wanted.astype(value.numpy().dtype) if "float" in dtype else wanted
    return bool(np.all(value.numpy() == rounded))


def same_constant(a: Value, b: Value) -> bool:
    return a.is_constant and b.is_constant and a.shape == b.shape and _arrays.same_array(a.numpy(), b.numpy())


def _same_attributes(a: Node, b: Node) -> bool:
    for name in {*a.attrs, *b.attrs}:
        left, right = a.attrs.get(name), b.attrs.get(name)
        if isinstance(left, Graph):
            raise Error("is_expr cannot compare the bodies of two nodes")
        if left is None or right is None or not _arrays.same_array(np.asarray(left), np.asarray(right)):
            return False
    return True


def _same_structure(first: Value, second: Value) -> bool:
    """Inputs of different models are the same if their names and types are."""
    pending: list[tuple[Value | None, Value | None]] = [(first, second)]
    seen = set(pending)
    while pending:
        a, b = pending.pop()
        if a == b:
            continue
        if a is None or b is None:
            return False
        left, right = a.producer, b.producer
        if left is None or right is None:
            same_input = a.is_input and b.is_input and a._model is not b._model and a.name == b.name
            if not (a.checked_type == b.checked_type if same_input else same_constant(a, b)):
                return False
            continue
        same_call = left.op == right.op and a.index == b.index and len(left.inputs) == len(right.inputs)
        if not same_call or len(left.outputs) != len(right.outputs) or not _same_attributes(left, right):
            return False
        fresh = set(zip(left.inputs, right.inputs, strict=True)) - seen
        seen |= fresh
        pending += fresh
    return True


def expression_test(pattern: ExprPattern) -> Test:
    expr = pattern.expr
    if isinstance(expr, Value):
        return lambda value: _same_structure(value, expr)
    if isinstance(expr, np.ndarray | np.generic):
        array = np.asarray(expr)
        return lambda value: (
            value.is_constant and value.shape == array.shape and _arrays.same_array(value.numpy(), array)
        )
    return lambda value: _is_literal(value, expr)
