"""A model: loading, saving, searching, and the bookkeeping of edits."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _building, _core
from ._core import Error
from ._graph import Graph, Node, Op, Operand, Size, Value

if TYPE_CHECKING:
    from .pattern import DFPattern
    from .pattern._matching import Match


class ModelProto(Protocol):
    """An `onnx.ModelProto`. The package does not depend on `onnx`."""

    def SerializeToString(self) -> bytes: ...

    @classmethod
    def FromString(cls, serialized: bytes, /) -> Self: ...


Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Model | Path | ModelProto"

_SUFFIXES = {"tfl": ".tflite", "tf": ".pb"}


class Model:
    """A main graph and its functions. `Model()` is an empty one; `load` reads one."""

    def __init__(self, dialect: str = "onnx", opset: int | None = None) -> None:
        self._start(_core.new_model(dialect, opset or 0), None)

    def _start(self, raw: _core.Model, origin: Model | None) -> None:
        self._raw = raw
        self._origin = origin  # A copy points into the model that it was made from.
        self._is_presented = self._is_sorted = self._is_typed = False
        self._is_valid = True
        self._readers = 0  # Runs of the engine that are under way.

        #: By the id of a call: its function, typed for it. An instance is itself a model, which cannot be edited.
        self._instances: dict[int, Model] = {}
        self._is_instance = False

        #: The nodes that could not run before the first edit. They are not the editor's fault.
        self._old_problems: frozenset[int] | None = None

        #: How often each rule was applied by the call that returned this model.
        self.applied: dict[str, int] = {}

        #: After `partition`: the name of each node that was left out, and the reason.
        self.unsupported: list[tuple[str, str]] = []

    @classmethod
    def _of(cls, raw: _core.Model, origin: Model | None = None) -> Model:
        model = cls.__new__(cls)
        model._start(raw, origin)
        return model

    @classmethod
    def from_text(cls, text: str) -> Model:
        """Reads the text form, which `str(model)` writes."""
        return cls._of(_core.from_text(text))

    # State. Each of these is cheap unless there is something to do.

    def _infer(self) -> None:
        if not self._is_typed:
            self._raw.prepare()
            self._is_presented = self._is_sorted = self._is_typed = True

    def _present(self) -> None:
        """The first inference also gives nodes their newest spelling."""
        if not self._is_presented:
            self._infer()

    def _sort(self) -> None:
        self._present()
        if not self._is_sorted:
            self._raw.sort()
            self._is_sorted = True

    def _holds(self, node: _core.Node) -> bool:
        if node.is_attached():
            return True
        attempt = _building.attempt_on(self)
        return attempt is not None and node.id() >= attempt.first_node

    def _instance(self, call: _core.Node) -> Model:
        self._infer()
        if call.id() not in self._instances:
            instance = self._instances[call.id()] = Model._of(_core.instance_for(call), self)
            instance._is_instance = instance._is_presented = instance._is_sorted = instance._is_typed = True
        return self._instances[call.id()]

    @contextmanager
    def _frozen(self, infer: bool = True) -> Iterator[None]:
        """The engine may walk the model, and call back into Python."""
        if infer:
            self._infer()
            self._sort()
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1

    def _begin_edit(self) -> None:
        if self._readers:
            raise Error("the model cannot be edited while it is matched or rewritten; return a replacement instead")
        if self._is_instance:
            raise Error("a function's `body` and `params` are for reading; edit its `graph`")
        self._instances.clear()
        if self._old_problems is None:
            self._infer()
            self._old_problems = frozenset(_core.find_problems(self._raw))
        self._is_valid = False

    def _changed(self, nodes: Iterable[_core.Node]) -> None:
        self._is_sorted = False
        self._is_typed = self._is_typed and not any(map(_core.infer_again, nodes))

    def validate(self) -> None:
        """Raises an `Error` if edits have left the model unable to run. Saving and rewriting call it."""
        if self._is_valid:
            return
        self._infer()
        self._sort()
        old = self._old_problems or ()
        problems = [text for node, text in _core.find_problems(self._raw).items() if node not in old]
        names = Counter(value.name for value in {*self.inputs, *self.outputs} if value.name)
        problems += [f"{count} inputs or outputs are called {name!r}" for name, count in names.items() if count > 1]
        if problems:
            raise Error("\n".join(problems))
        _core.drop_stale_declarations(self._raw)
        self._is_valid = True

    def _to_write(self) -> _core.Model:
        self.validate()
        if self._old_problems is not None and not self.outputs:
            raise Error("the model has no outputs")
        return self._raw

    def save(self, path: Path) -> None:
        """The extension picks the format. A failure leaves what was at `path` whole."""
        for warning in self._to_write().save(os.fsencode(path)):
            warnings.warn(warning, stacklevel=2)

    def to_bytes(self) -> bytes:
        """A serialized `onnx.ModelProto` that holds all of its data, or the contents of another format's file."""
        if self.dialect not in _SUFFIXES:
            return self._to_write().to_onnx()
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            self.save(path := os.path.join(folder, f"model{_SUFFIXES[self.dialect]}"))
            with open(path, "rb") as file:
                return file.read()

    def copy(self) -> Model:
        """A model that can be edited without touching this one. The two share their weights."""
        self.validate()
        return Model._of(self._raw.clone(), self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Model:
        return self.copy()

    def __str__(self) -> str:
        return self._raw.to_text()

    def __repr__(self) -> str:
        return f"<Model of {self._raw.node_count()} {self.dialect} nodes>"

    @property
    def dialect(self) -> str:
        return self._raw.dialect()

    @property
    def opset(self) -> int:
        return self._raw.opset()

    @property
    def graph(self) -> Graph:
        return Graph(self, self._raw.graph())

    @property
    def functions(self) -> tuple[Op, ...]:
        return tuple(Op(self, each.op(), each, None) for each in self._raw.functions())

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Those of the main graph, each after those that it reads."""
        return self.graph.nodes

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.graph.inputs

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.graph.outputs

    @outputs.setter
    def outputs(self, values: Sequence[Value]) -> None:
        self.graph.outputs = values

    def value(self, name: str) -> Value:
        """The value of the main graph that has this name. Raises KeyError."""
        self._present()
        if (found := self._raw.graph().find_value(name)) is None:
            raise KeyError(name)
        return Value(self, found)

    def node(self, name: str) -> Node:
        """The first node of the main graph that has this name. Raises KeyError."""
        if (found := self._raw.graph().find_node(name)) is None:
            raise KeyError(name)
        return Node(self, found)

    def search(self, pattern: DFPattern | str) -> list[Match]:
        """One match for each node that has any, in all graphs, in order. A text is in the rule language."""
        from .pattern._matching import search

        return search(self, pattern)

    def explain(self, pattern: DFPattern | str, node: Node | str) -> str | None:
        """Why the pattern does not match at the node; None if it does."""
        from .pattern._matching import explain

        return explain(self, pattern, self.node(node) if isinstance(node, str) else node)

    def add_input(self, name: str, shape: Sequence[Size], dtype: DTypeLike = "float32") -> Value:
        """A size is a number, a name or None."""
        self._begin_edit()
        sizes = [size if size is None or isinstance(size, str) else int(size) for size in shape]
        if any(isinstance(size, int) and size < 0 for size in sizes):
            raise Error(f"the input {name!r} has a negative size; write None for one that is not known")
        return Value(self, _core.add_input(self._raw.graph(), name, _arrays.dtype_name(dtype), sizes))

    def remove_input(self, value: Value) -> None:
        self._begin_edit()
        raw = _building.own(self, value)
        if value not in self.inputs or raw.users():
            raise Error(f"{value.name!r} is no unused input of the model")
        _core.remove_input(raw)

    def add_constant(self, data: ArrayLike, name: str = "") -> Value:
        return self.graph.add_constant(data, name)

    def add_node(self, op: str | Op, *operands: Operand, outputs: int | None = None, **attrs: Any) -> Any:
        return self.graph.add_node(op, *operands, outputs=outputs, **attrs)

    def remove_dead(self) -> None:
        """Erases the nodes and constants that no output needs."""
        self._begin_edit()
        self._infer()
        _core.remove_dead(self._raw)

    def set_input_shapes(self, shapes: Mapping[str, Sequence[Size]]) -> None:
        """As `--input-shape`: an inner value that is named becomes an input."""
        texts = [f"{name}:{','.join('?' if n is None else str(n) for n in shape)}" for name, shape in shapes.items()]
        self._begin_edit()
        self._raw.clone().set_input_shapes(texts)  # A mistake in one entry must not leave the others applied.
        self._is_typed = False
        self._raw.set_input_shapes(texts)


def is_proto(source: object) -> bool:
    return hasattr(source, "SerializeToString") and hasattr(source, "opset_import")


def load(source: Path | ModelProto) -> Model:
    """Reads a file, whose extension picks the format, or an `onnx.ModelProto`. Weights stay in the file."""
    if isinstance(source, str | os.PathLike):
        return Model._of(_core.load(os.fsencode(source)))
    if not is_proto(source):
        raise TypeError(f"expected a model, a path or an onnx.ModelProto, not {type(source).__name__}")
    return Model._of(_core.from_onnx(source.SerializeToString()))


def working_copy(source: Source) -> Model:
    """A model that a transformation may change."""
    return source.copy() if isinstance(source, Model) else load(source)
