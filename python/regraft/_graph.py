"""Handles to the parts of a model. Each keeps its model alive, and raises once its part is gone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _building, _core, _relay
from ._arrays import Array
from ._core import Error
from ._quantization import Quantization

if TYPE_CHECKING:
    from ._model import Model

#: A number, a name or an expression of names, or None if it is not known.
Size: TypeAlias = int | str | None

#: A number or a list of them takes the dtype that its place requires. None omits the operand.
Operand: TypeAlias = "Value | Array | np.generic | float | Sequence[Any] | None"


@dataclass(frozen=True, init=False)
class TensorType:
    """A shape, which is None if the rank is not known, and NumPy's name of a dtype."""

    shape: tuple[Size, ...] | None
    dtype: str | None

    def __init__(self, shape: Sequence[Size] | None, dtype: DTypeLike | None = "float32") -> None:
        object.__setattr__(self, "shape", None if shape is None else tuple(shape))
        object.__setattr__(self, "dtype", None if dtype is None else _arrays.dtype_name(dtype))


class Value:
    """A tensor in a graph: an input, a constant or the result of a node. It stands where Relay has an expression."""

    __slots__ = ("_model", "_pointer")
    __array_ufunc__ = None  # Makes `array * value` come to `__rmul__`.

    def __init__(self, model: Model, pointer: _core.Value) -> None:
        self._model, self._pointer = model, pointer

    def _is_alive(self) -> bool:
        if (producer := self._pointer.producer()) is not None:
            return self._model._holds(producer)
        return not self._pointer.is_erased() or self._pointer.is_constant()

    @property
    def _raw(self) -> _core.Value:
        if not self._is_alive():
            raise Error(f"the value {self._pointer.name()!r} is no longer part of its model")
        return self._pointer

    @property
    def _typed(self) -> _core.Value:
        self._model._infer()
        return self._raw

    @property
    def name(self) -> str:
        """Empty for a new value, which gets a name when it is saved."""
        return self._raw.name()

    @name.setter
    def name(self, name: str) -> None:
        self._model._begin_edit()
        _core.rename_value(self._raw, name)

    @property
    def dtype(self) -> str | None:
        return _arrays.LONG_NAMES.get(self._typed.dtype())

    @property
    def shape(self) -> tuple[Size, ...] | None:
        sizes = self._typed.shape()
        return None if sizes is None else tuple(sizes)

    @property
    def quantization(self) -> Quantization | None:
        """What its stored numbers stand for, in a format whose types say so."""
        found = self._typed.quantization()
        return None if found is None else Quantization(self._raw.dtype(), *found)

    @property
    def is_constant(self) -> bool:
        return self._typed.is_constant()

    @property
    def is_input(self) -> bool:
        return self._raw.is_input()

    @property
    def is_output(self) -> bool:
        return self._raw.is_output()

    @property
    def protected(self) -> bool:
        """Whether rewrites must keep this value."""
        return self._raw.is_protected()

    @protected.setter
    def protected(self, protected: bool) -> None:
        self._model._begin_edit()
        _core.set_protected(self._raw, protected)

    @property
    def graph(self) -> Graph:
        return Graph(self._model, self._raw.graph())

    @property
    def producer(self) -> Node | None:
        """None for an input, and for a constant, however the file stores it."""
        node = self._typed.producer()
        return None if node is None or node.is_literal() else Node(self._model, node)

    @property
    def index(self) -> int:
        """Its position among the outputs of its producer."""
        return self._raw.index()

    @property
    def users(self) -> list[Node]:
        """The nodes that read it, each once, those in nested graphs among them."""
        nodes = {node.id(): node for node in self._typed.users() if not node.is_sink()}
        return [Node(self._model, nodes[key]) for key in sorted(nodes)]

    def numpy(self) -> Array:
        """A read-only view of a constant, or of the default of an input."""
        tensor = self._typed.tensor()
        if tensor is None:
            raise Error(f"{self.name!r} is no constant")
        return _arrays.to_array(tensor)

    def set_data(self, data: ArrayLike) -> None:
        """Gives a constant, or an input with a default, new contents. Plain numbers keep the dtype."""
        self._model._begin_edit()
        array = data if isinstance(data, np.ndarray) else _arrays.exactly(data, self.numpy().dtype)
        _core.set_tensor(self._typed, _arrays.to_tensor(array))
        self._model._changed(self._raw.users())

    def replace_uses_with(self, other: Operand) -> None:
        """Makes all users read `other`, except those that `other` depends on. An output keeps its name."""
        self._model._begin_edit()
        if not isinstance(other, Value):
            like = None if isinstance(other, np.ndarray) else self.dtype
            other = self.graph.add_constant(_arrays.exactly(other, like) if like else np.asarray(other))
        users = self._raw.users()
        _core.replace_uses(self._raw, _building.own(self._model, other))
        self._model._changed(users)

    # Relay's spelling.

    @property
    def _call(self) -> Node:
        if (node := self.producer) is None:
            raise AttributeError(f"{self.name!r} is an input or a constant, and not the result of a call")
        return node

    @property
    def op(self) -> Op:
        return self._call.op

    @property
    def args(self) -> tuple[Value | None, ...]:
        return self._call.inputs

    @property
    def attrs(self) -> Attributes:
        return self._call.attrs

    @property
    def tuple_value(self) -> Value | None:
        """The first output of the producer, which is what the pattern of a call with several outputs binds."""
        return self._call.outputs[0]

    @property
    def checked_type(self) -> TensorType:
        return TensorType(self.shape, self.dtype)

    @property
    def name_hint(self) -> str:
        return self.name

    @property
    def data(self) -> Value:
        """The value itself, for `constant.data.numpy()`."""
        return self

    def __add__(self, other: Operand) -> Value:
        return _building.call_one("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return _building.call_one("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return _building.call_one("subtract", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return _building.call_one("subtract", other, self)

    def __mul__(self, other: Operand) -> Value:
        return _building.call_one("multiply", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return _building.call_one("multiply", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return _building.call_one("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return _building.call_one("divide", other, self)

    def __pow__(self, other: Operand) -> Value:
        return _building.call_one("power", self, other)

    def __neg__(self) -> Value:
        return _building.call_one("negative", self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._pointer is other._pointer

    def __hash__(self) -> int:
        return id(self._pointer)

    def __repr__(self) -> str:
        state = self._pointer.type_text() if self._is_alive() else "gone"
        return f"<Value {self._pointer.name()!r}: {state}>"


class Tuple(tuple[Value, ...]):
    """What `is_tuple` binds: the operands of a call such as Concat, or the outputs of a model."""

    @property
    def fields(self) -> Tuple:
        return self


class Node:
    """A call of an operator, spelled as in the newest version of its dialect whatever the model's opset."""

    __slots__ = ("_model", "_pointer")

    def __init__(self, model: Model, pointer: _core.Node) -> None:
        self._model, self._pointer = model, pointer

    @property
    def _raw(self) -> _core.Node:
        if not self._model._holds(self._pointer):
            raise Error(f"{self._pointer.describe()} is no longer part of its model")
        self._model._present()
        return self._pointer

    @property
    def name(self) -> str:
        """Its name or, if it has none, that of its first output."""
        return self._raw.label()

    @name.setter
    def name(self, name: str) -> None:
        self._model._begin_edit()
        _core.rename_node(self._raw, name)

    @property
    def op(self) -> Op:
        return Op(self._model, self._raw.op(), self._raw.callee(), self._raw)

    @property
    def graph(self) -> Graph:
        return Graph(self._model, self._raw.graph())

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """None stands for an omitted one."""
        return tuple(Value(self._model, each) if each else None for each in self._raw.operands())

    @inputs.setter
    def inputs(self, operands: Sequence[Operand]) -> None:
        self._model._begin_edit()
        _core.set_operands(self._raw, [_building.to_operand(self._model, each) for each in operands])
        self._model._changed([self._raw])

    def set_input(self, index: int, operand: Operand) -> None:
        operands: list[Operand] = [*self.inputs]
        operands += [None] * (index + 1 - len(operands))
        operands[index] = operand
        self.inputs = operands

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        return tuple(Value(self._model, each) if each else None for each in self._raw.results())

    @property
    def attrs(self) -> Attributes:
        return Attributes(self)

    def erase(self) -> None:
        """Removes the node, whose outputs must be unused."""
        self._model._begin_edit()
        for result in self._raw.results():
            if result is not None and result.users():
                raise Error(f"{self._raw.describe()} cannot be erased while {result.name()!r} is used")
        _core.erase_node(self._raw)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._pointer is other._pointer

    def __hash__(self) -> int:
        return id(self._pointer)

    def __repr__(self) -> str:
        return f"<Node {self._pointer.describe()}{'' if self._model._holds(self._pointer) else ': gone'}>"


class Attributes(MutableMapping[str, Any]):
    """Iteration gives the attributes that are written; a look-up also finds defaults, and Relay's names."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        node, model = self._node, self._node._model
        model._infer()
        value = node._raw.attribute(name)
        if isinstance(value, _core.Tensor):
            return _arrays.to_array(value)
        if isinstance(value, _core.Graph):
            return Graph(model, value)
        return _relay.attribute(node, name) if value is None else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"the node has no attribute {name!r}")
        return self[name]

    def __setitem__(self, name: str, value: Any) -> None:
        node, model = self._node, self._node._model
        model._begin_edit()
        _core.set_attributes(node._raw, _building.to_attributes(model, node._raw.op(), {name: value}))
        model._changed([node._raw])

    def __delitem__(self, name: str) -> None:
        node = self._node
        node._model._begin_edit()
        if name not in node._raw.attribute_names():
            raise KeyError(name)
        if isinstance(self[name], Graph):
            raise Error(f"{node._raw.describe()} cannot lose its body; erase the node")
        _core.remove_attribute(node._raw, name)
        node._model._changed([node._raw])

    def pop(self, name: str, *default: Any) -> Any:
        """An attribute that has only its default is not there to remove."""
        if default and name not in self._node._raw.attribute_names():
            return default[0]
        return super().pop(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._node._raw.attribute_names())

    def __len__(self) -> int:
        return len(self._node._raw.attribute_names())

    def __repr__(self) -> str:
        return repr(dict(self))


class Op:
    """What a node calls: an operator, or a function of the model, such as a composite. Calling it builds a node."""

    __slots__ = ("_call", "_function", "_model", "_raw")

    def __init__(self, model: Model, raw: _core.Op, function: _core.Function | None, call: _core.Node | None) -> None:
        self._model, self._raw, self._function, self._call = model, raw, function, call

    @property
    def name(self) -> str:
        return self._raw.name()

    @property
    def domain(self) -> str:
        """The name of a dialect, such as "onnx", or a custom domain."""
        return self._raw.domain()

    @property
    def is_function(self) -> bool:
        return self._function is not None

    @property
    def attrs(self) -> Mapping[str, Any]:
        """`TOpPattern` of an operator; of a function, what partitioning recorded, such as `Composite`."""
        if self._function is None:
            return {"TOpPattern": _relay.op_pattern(self._model.dialect, self._raw)}
        # A file has them on each call.
        call = self._call if self._function.is_partition() else None
        return {name: call.attribute(name) for name in call.attribute_names()} if call else {}

    @property
    def graph(self) -> Graph:
        """The graph of a function."""
        if self._function is None:
            raise AttributeError(f"{self.name} is an operator, and not a function")
        return Graph(self._model, self._function.body())

    @property
    def _typed_graph(self) -> Graph:
        """Calls of one function may differ in their types, so each sees a copy."""
        graph = self.graph
        return graph if self._call is None else self._model._instance(Node(self._model, self._call)._raw).graph

    @property
    def params(self) -> tuple[Value, ...]:
        return self._typed_graph.inputs

    @property
    def body(self) -> Value | Tuple:
        """What a function returns, with the types of the call that this came from."""
        outputs = self._typed_graph.outputs
        return outputs[0] if len(outputs) == 1 else Tuple(outputs)

    def __call__(self, *operands: Operand, outputs: int | None = None, **attrs: Any) -> Any:
        return _building.call(self, *operands, outputs=outputs, **attrs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and self._raw is other._raw and self._function is other._function

    def __hash__(self) -> int:
        return id(self._raw)

    def __str__(self) -> str:
        return self.name if self.domain == self._model.dialect else f"{self.domain}.{self.name}"

    def __repr__(self) -> str:
        return f"<Op {self}>"


class Graph:
    """A model's main graph, the graph of a function, or a body in an attribute."""

    __slots__ = ("_model", "_pointer")

    def __init__(self, model: Model, pointer: _core.Graph) -> None:
        self._model, self._pointer = model, pointer

    @property
    def _raw(self) -> _core.Graph:
        if (owner := self._pointer.owner()) is not None and not owner.is_attached():
            raise Error(f"{owner.describe()} and its bodies are no longer part of their model")
        return self._pointer

    def _values(self, pointers: list[_core.Value]) -> tuple[Value, ...]:
        return tuple(Value(self._model, each) for each in pointers)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Each after those that it reads. Nodes that only store a constant are left out."""
        self._model._sort()
        return tuple(Node(self._model, each) for each in self._raw.nodes() if not each.is_literal())

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._values(self._raw.inputs())

    @property
    def constants(self) -> tuple[Value, ...]:
        self._model._present()
        stored = [result for node in self._raw.nodes() if node.is_literal() for result in node.results() if result]
        return self._values(self._raw.constants() + stored)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._values(self._raw.outputs())

    @outputs.setter
    def outputs(self, values: Sequence[Value]) -> None:
        self._model._begin_edit()
        is_main = self == self._model.graph
        if not is_main and len(values) != len(self.outputs):
            raise Error("the number of outputs of a body or a function cannot change")
        _core.set_outputs(self._raw, [_building.own(self._model, each) for each in values])
        self._model._changed([self._raw.sink()])

    def add_constant(self, data: ArrayLike, name: str = "") -> Value:
        """A copy of the array. The graph lists it once a node uses it."""
        self._model._begin_edit()
        constant = _core.add_constant(self._raw, _arrays.to_tensor(np.asarray(data)))
        _core.rename_value(constant, name)
        return Value(self._model, constant)

    def add_node(self, op: str | Op, *operands: Operand, outputs: int | None = None, **attrs: Any) -> Any:
        """As `ops.call`, for a node whose operands do not tell which graph it belongs to."""
        return _building.build(self._model, self, op, operands, outputs, attrs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._pointer is other._pointer

    def __hash__(self) -> int:
        return id(self._pointer)
