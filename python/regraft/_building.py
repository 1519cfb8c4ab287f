"""New nodes: detached ones while a rule computes its replacement, and otherwise nodes of the graph."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _arrays, _core, _graph, _relay
from ._core import Error

if TYPE_CHECKING:
    from ._graph import Graph, Op, Operand, Value
    from ._model import Model
    from ._quantization import Quantization

_MOST_OUTPUTS = 65536


class Unbuildable(Error):
    """The model cannot have this node, at its opset or with these operands. A rule then declines."""


@dataclass(frozen=True)
class Attempt:
    """One call of a rule's replacement. The nodes that it makes have ids from `first_node` on."""

    model: Model
    builder: _core.Builder
    first_node: int


class _Running(threading.local):
    attempt: Attempt | None = None


_running = _Running()


def attempt_on(model: Model) -> Attempt | None:
    attempt = _running.attempt
    return attempt if attempt is not None and attempt.model is model else None


@contextmanager
def attempting(model: Model, builder: _core.Builder) -> Iterator[None]:
    outer, _running.attempt = _running.attempt, Attempt(model, builder, model._raw.node_id_limit())
    try:
        yield
    finally:
        _running.attempt = outer


def own(model: Model, value: Value) -> _core.Value:
    if not isinstance(value, _graph.Value):
        raise TypeError(f"expected a Value, not {type(value).__name__}")
    if value._model is not model and value._model._is_instance:
        raise Error(f"{value!r} exists only inside its function; take the operands from the call")
    if value._model is not model:
        raise Error(f"{value!r} belongs to another model; a rewrite works on a copy of its argument")
    return value._raw


def to_plain(model: Model, item: Any) -> Any:
    """Numbers, texts and nested lists of them, as the engine takes them."""
    if isinstance(item, _graph.Value):
        is_embedded = item._model._is_instance and item.is_constant
        return _arrays.to_tensor(item.numpy()) if is_embedded else own(model, item)
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    if isinstance(item, list | tuple | range):
        return [to_plain(model, each) for each in item]
    if isinstance(item, np.dtype | type):
        return _arrays.dtype_name(item)
    return item


def to_operand(model: Model, operand: Operand) -> Any:
    # NumPy's float64 is a Python float too, and is treated as one.
    if isinstance(operand, np.ndarray | np.generic) and not isinstance(operand, float):
        return _arrays.to_tensor(operand)
    if operand is None or isinstance(operand, _graph.Value | int | float | list | tuple | range):
        return to_plain(model, operand)
    raise TypeError(f"an operand is a Value, an array, a number, a list or None, not {type(operand).__name__}")


def to_attributes(model: Model, op: _core.Op, attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _arrays.to_tensor(value)
        if isinstance(value, np.ndarray | np.generic) and op.takes_tensor(name, isinstance(value, np.ndarray))
        else to_plain(model, value)
        for name, value in attrs.items()
    }


def _depth(graph: _core.Graph) -> int:
    owner = graph.owner()
    return 0 if owner is None else 1 + _depth(owner.graph())


def _function_for(model: Model, op: _core.Op) -> _core.Function | None:
    functions = [] if op.domain() == model.dialect else [each for each in model._raw.functions() if each.op() is op]
    if len(functions) > 1:
        raise Error(f"the model has several functions called {op.name()}; call the `op` of a node instead")
    return functions[0] if functions else None


def _result_count(model: Model, op: _core.Op, operands: Sequence[Operand], attrs: Mapping[str, Any]) -> int:
    return _relay.aliases(model.dialect).result_count(op.name(), operands, attrs) or max(op.min_results(), 1)


def build(
    model: Model,
    graph: Graph | None,
    op: str | Op,
    operands: Sequence[Operand],
    outputs: int | None,
    attrs: Mapping[str, Any],
) -> Any:
    """`graph` is None for the innermost one among those of the operands."""
    attrs = {name: value for name, value in attrs.items() if value is not None}
    if isinstance(op, _graph.Op):
        if op._function is not None and op._model is not model:
            raise Error(f"{op!r} is a function of another model")
        raw_op, function = op._raw, op._function
        attrs = {**op.attrs, **attrs} if function is not None else attrs
    elif (builds := _relay.form_of(model.dialect, op).builds) is not None:
        return builds(*operands, **attrs)
    else:
        raw_op, operands, attrs = _relay.spell(model.dialect, op, operands, attrs)
        function = _function_for(model, raw_op)
    implied = len(function.body().outputs()) if function else _result_count(model, raw_op, operands, attrs)
    count = implied if outputs is None else outputs
    if function is not None and (len(operands) > len(function.body().inputs()) or count > implied):
        raise Error(f"{raw_op.name()} has only {len(function.body().inputs())} parameters and {implied} outputs")
    if not 1 <= count <= _MOST_OUTPUTS:
        raise Error(f"a new {raw_op.name()} can have from 1 to {_MOST_OUTPUTS} outputs, and not {count}")
    given = [to_operand(model, each) for each in operands]
    if (attempt := attempt_on(model)) is not None:
        results = attempt.builder.build(raw_op, function, given, to_attributes(model, raw_op, attrs), count)
        if not results:
            raise Unbuildable(attempt.builder.failure())
    else:
        model._begin_edit()
        model._infer()
        scopes = [each.graph() for each in given if isinstance(each, _core.Value)]
        scope = graph._raw if graph is not None else max(scopes, key=_depth, default=model._raw.graph())
        results = _core.add_node(scope, raw_op, function, given, to_attributes(model, raw_op, attrs), count)
    values = _graph.Tuple(_graph.Value(model, each) for each in results)
    return values[0] if count == 1 and outputs is None else values


def _values_in(operands: Sequence[Any]) -> Iterator[Value]:
    for operand in operands:
        if isinstance(operand, _graph.Value):
            yield operand
        elif isinstance(operand, list | tuple):
            yield from _values_in(operand)


def call(op: str | Op, /, *operands: Operand, outputs: int | None = None, **attrs: Any) -> Any:
    """Builds a node, and returns its output, or a tuple if there are several or `outputs` counts them.

    `op` is an operator of the model's dialect, one with its domain in front, or Relay's name for one.
    """
    attempt = _running.attempt
    model = attempt.model if attempt is not None else next((each._model for each in _values_in(operands)), None)
    if model is None:
        raise Error(f"no operand of {op} tells which model it is for; use Model.add_node or Model.add_constant")
    return build(model, None, op, operands, outputs, attrs)


def call_one(op: str, *operands: Operand) -> Value:
    return cast("Value", call(op, *operands))


def quantized(x: Operand, quantization: Quantization | None, model: Model | None = None) -> Value:
    """`x` with this quantization. Its stored numbers stay, and None leaves a value as it is.

    `x` is the result of a new node, a constant or numbers; outside a callback, it may be any value.
    """
    attempt = _running.attempt
    model = x._model if isinstance(x, _graph.Value) else attempt.model if attempt is not None else model
    if model is None:
        raise Error("nothing tells which model these numbers are for; use Model.add_constant")
    attempt = attempt_on(model)
    if attempt is None:
        model._begin_edit()
    elif isinstance(x, _graph.Value) and x.is_constant:
        x = x.numpy()
    if not isinstance(x, _graph.Value):
        array = np.asarray(x) if quantization is None else _arrays.exactly(x, quantization.dtype)
        graph = model._raw.graph() if attempt is None else attempt.builder.graph()
        x = _graph.Value(model, _core.add_constant(graph, _arrays.to_tensor(array)))
    if quantization is None or quantization == x.quantization:
        return x
    if attempt is not None and not x.is_constant and (x.producer is None or x.producer._raw.is_attached()):
        raise Error(f"{x!r} is part of the model, which a callback cannot edit")
    _core.set_quantization(x._typed, *astuple(quantization))
    if attempt is None:
        model._changed(x._raw.users())
    return x
