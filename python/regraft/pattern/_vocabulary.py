"""The classes and constructors of Relay's dataflow patterns. They only describe; `_compiler` gives them meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from .. import _arrays, _relay
from .._core import Error
from .._graph import Node, Size, TensorType, Value

if TYPE_CHECKING:
    from .._model import Model, Source

#: Beyond this depth a pattern's text says "...", since one with shared parts can grow exponentially.
_DEEPEST_TEXT = 12


class DFPattern:
    """A pattern's identity is its object: using one object twice demands one value."""

    @property
    def _parts(self) -> Sequence[DFPattern | None]:
        return ()

    def _format(self, parts: list[str]) -> str:
        raise NotImplementedError

    def _text(self, depth: int) -> str:
        if depth == 0 and self._parts:
            return "..."
        return self._format(["none" if part is None else part._text(depth - 1) for part in self._parts])

    def astext(self, show_meta_data: bool = True, annotate: object = None) -> str:
        return self._text(_DEEPEST_TEXT)

    def __repr__(self) -> str:
        return self.astext()

    def __call__(self, *args: Any) -> CallPattern:
        """A call with these operands, or with any if the only argument is None."""
        return CallPattern(self, None if len(args) == 1 and args[0] is None else args)

    def __or__(self, other: DFPattern) -> AltPattern:
        return AltPattern(self, other)

    def __add__(self, other: Any) -> CallPattern:
        return is_op("add")(self, other)

    def __sub__(self, other: Any) -> CallPattern:
        return is_op("subtract")(self, other)

    def __mul__(self, other: Any) -> CallPattern:
        return is_op("multiply")(self, other)

    def __truediv__(self, other: Any) -> CallPattern:
        return is_op("divide")(self, other)

    def has_attr(self, attrs: Mapping[str, Any]) -> AttrPattern:
        return AttrPattern(self, attrs)

    def has_type(self, ttype: TensorType) -> TypePattern:
        return TypePattern(self, ttype)

    def has_dtype(self, dtype: DTypeLike) -> DataTypePattern:
        return DataTypePattern(self, dtype)

    def has_shape(self, shape: Sequence[Size]) -> ShapePattern:
        return ShapePattern(self, shape)

    def optional(self, option_constructor: Callable[[DFPattern], DFPattern]) -> AltPattern:
        return self | option_constructor(self)

    def dominates(self, parent: DFPattern, path: DFPattern | None = None) -> DominatorPattern:
        return DominatorPattern(parent, wildcard() if path is None else path, self)

    def match(self, expr: Value | Node | Source) -> bool:
        """Tests the root only: the value, an output of the node, or an output of the model."""
        from ._matching import match

        return match(self, expr)

    def partition(
        self, expr: Source, attrs: Mapping[str, Any] | None = None, check: Callable[[Value], object] | None = None
    ) -> Model:
        from ._partitioning import partition

        return partition(self, expr, attrs, check)


def _require(pattern: object) -> DFPattern:
    if not isinstance(pattern, DFPattern):
        raise TypeError(f"expected a pattern, not {type(pattern).__name__}")
    return pattern


def _operand(item: Any) -> DFPattern | None:
    """None stands for an omitted operand, and a number or an array for that constant."""
    return item if item is None or isinstance(item, DFPattern) else ExprPattern(item)


class WildcardPattern(DFPattern):
    def __init__(self) -> None:
        self.pattern: DFPattern | None = None

    def redirect_to(self, pat: DFPattern) -> None:
        """Makes this stand for `pat`, which may contain it."""
        self.pattern = _require(pat)

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return () if self.pattern is None else (self.pattern,)

    def _text(self, depth: int) -> str:
        return "_" if self.pattern is None else "..." if depth < 2 else f"({self.pattern._text(depth // 2)})"


class VarPattern(DFPattern):
    def __init__(self, name_hint: str = "") -> None:
        self.name = name_hint

    def _format(self, parts: list[str]) -> str:
        return f"is_var({self.name!r})" if self.name else "is_var()"


class ConstantPattern(DFPattern):
    def _format(self, parts: list[str]) -> str:
        return "const"


class OpPattern(DFPattern):
    """What `is_op` gives. It matches a node only once it is called."""

    def __init__(self, name: str) -> None:
        if problem := _relay.why_unknown(name):
            raise Error(problem)
        self.name = name

    def _format(self, parts: list[str]) -> str:
        return self.name


class ExprPattern(DFPattern):
    """Equal to an array, to a number, or in structure to what computes a value of any model."""

    def __init__(self, expr: Value | _arrays.Array | np.generic | float | Sequence[Any]) -> None:
        if not isinstance(expr, Value | np.ndarray | np.generic | int | float | list | tuple):
            raise TypeError(f"expected a pattern, a Value, an array or a number, not {type(expr).__name__}")
        self.expr = expr

    def _format(self, parts: list[str]) -> str:
        return repr(self.expr) if isinstance(self.expr, Value) else np.array2string(np.asarray(self.expr), threshold=8)


class CallPattern(DFPattern):
    def __init__(self, op: DFPattern, args: Sequence[Any] | None) -> None:
        self.op = _require(op)
        self.args = None if args is None else [_operand(each) for each in args]

    @property
    def _parts(self) -> Sequence[DFPattern | None]:
        return (self.op, *(self.args or ()))

    def _text(self, depth: int) -> str:
        if depth == 0:
            return "..."
        operands = ["..."] if self.args is None else [each._text(depth - 1) if each else "none" for each in self.args]
        return f"{self.op._text(depth)}({', '.join(operands)})"


class TuplePattern(DFPattern):
    """The operands of a call such as `concatenate`, or the outputs of a model."""

    def __init__(self, fields: Sequence[DFPattern] | None) -> None:
        self.fields = None if fields is None else [_require(each) for each in fields]

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return self.fields or ()

    def _format(self, parts: list[str]) -> str:
        return f"[{'...' if self.fields is None else ', '.join(parts)}]"

    def __getitem__(self, index: int) -> DFPattern:
        return self._parts[index]

    def __iter__(self) -> Iterator[DFPattern]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __bool__(self) -> bool:
        return True

    def astype(self, _: object) -> NoReturn:
        raise TypeError("a tuple pattern has no dtype to convert")


class TupleGetItemPattern(DFPattern):
    def __init__(self, tuple_value: DFPattern, index: int | None = None) -> None:
        if index is not None and index < -1:
            raise Error(f"no node has an output {index}")
        self.tuple = _require(tuple_value)
        self.index = -1 if index is None else int(index)

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (self.tuple,)

    def _format(self, parts: list[str]) -> str:
        return f"{parts[0]}.{self.index if self.index >= 0 else '_'}"


class AltPattern(DFPattern):
    def __init__(self, left: DFPattern, right: DFPattern) -> None:
        self.left, self.right = _require(left), _require(right)

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (self.left, self.right)

    def _format(self, parts: list[str]) -> str:
        return f"({parts[0]} | {parts[1]})"


class Constraint(DFPattern):
    """`pattern`, where a test holds."""

    def __init__(self, pattern: DFPattern, text: str) -> None:
        self.pattern, self._suffix = _require(pattern), text

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (self.pattern,)

    def _text(self, depth: int) -> str:
        return f"{self.pattern._text(depth)}.{self._suffix}" if depth > 0 else "..."


class AttrPattern(Constraint):
    def __init__(self, pattern: DFPattern, attrs: Mapping[str, Any]) -> None:
        self.attrs = dict(attrs)
        super().__init__(pattern, f"has_attr({self.attrs})")


class TypePattern(Constraint):
    def __init__(self, pattern: DFPattern, ttype: TensorType) -> None:
        if not isinstance(ttype, TensorType):
            raise TypeError(f"expected a TensorType, not {type(ttype).__name__}")
        self.type = ttype
        super().__init__(pattern, f"has_type({ttype})")


class DataTypePattern(Constraint):
    def __init__(self, pattern: DFPattern, dtype: DTypeLike) -> None:
        self.dtype = _arrays.dtype_name(dtype)
        super().__init__(pattern, f"has_dtype({self.dtype!r})")


class ShapePattern(Constraint):
    def __init__(self, pattern: DFPattern, shape: Sequence[Size]) -> None:
        self.shape = tuple(shape)
        super().__init__(pattern, f"has_shape({list(shape)})")


class DominatorPattern(DFPattern):
    def __init__(self, parent: DFPattern, path: DFPattern, child: DFPattern) -> None:
        self.parent, self.path, self.child = _require(parent), _require(path), _require(child)

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (self.parent, self.path, self.child)

    def _format(self, parts: list[str]) -> str:
        return f"dominates({', '.join(parts)})"


class IfPattern(DFPattern):
    def __init__(self, cond: DFPattern, true_branch: DFPattern, false_branch: DFPattern) -> None:
        self.cond, self.true_branch, self.false_branch = map(_require, (cond, true_branch, false_branch))

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (self.cond, self.true_branch, self.false_branch)

    def _format(self, parts: list[str]) -> str:
        return f"is_if({', '.join(parts)})"


class FunctionPattern(DFPattern):
    """A function of the model, such as a composite. Call the pattern to match a call of it."""

    def __init__(self, params: Sequence[DFPattern] | None, body: DFPattern) -> None:
        self.params = None if params is None else [_require(each) for each in params]
        self.body = _require(body)

    @property
    def _parts(self) -> Sequence[DFPattern]:
        return (*(self.params or ()), self.body)

    def _format(self, parts: list[str]) -> str:
        return f"fn({'...' if self.params is None else ', '.join(parts[:-1])}) {{ {parts[-1]} }}"


class LetPattern(DFPattern):
    def __init__(self, var: DFPattern, value: DFPattern, body: DFPattern) -> None:
        raise Error("a let binding has no counterpart in a model; use the value's pattern wherever the variable is")


def wildcard() -> WildcardPattern:
    """Any value or, when it is called, any operator or function."""
    return WildcardPattern()


def is_var(name: str = "") -> VarPattern:
    """An input of a graph, with this name if one is given."""
    return VarPattern(name)


def is_constant() -> ConstantPattern:
    return ConstantPattern()


def is_expr(expr: Value | _arrays.Array | np.generic | float | Sequence[Any]) -> ExprPattern:
    return ExprPattern(expr)


def is_op(op_name: str) -> OpPattern:
    """By the dialect's name ("Relu"), by Relay's ("nn.relu"), or with a domain ("com.microsoft.Gelu")."""
    return OpPattern(op_name)


def is_tuple(fields: Sequence[DFPattern] | None) -> TuplePattern:
    return TuplePattern(fields)


def is_tuple_get_item(tuple_value: DFPattern, index: int | None = None) -> TupleGetItemPattern:
    return TupleGetItemPattern(tuple_value, index)


def is_if(cond: DFPattern, true_branch: DFPattern, false_branch: DFPattern) -> IfPattern:
    return IfPattern(cond, true_branch, false_branch)


def is_let(var: DFPattern, value: DFPattern, body: DFPattern) -> LetPattern:
    return LetPattern(var, value, body)


def _or_wildcard(pattern: DFPattern | None) -> DFPattern:
    return wildcard() if pattern is None else pattern


def has_attr(attrs: Mapping[str, Any], pattern: DFPattern | None = None) -> AttrPattern:
    return AttrPattern(_or_wildcard(pattern), attrs)


def has_type(ttype: TensorType, pattern: DFPattern | None = None) -> TypePattern:
    return TypePattern(_or_wildcard(pattern), ttype)


def has_dtype(dtype: DTypeLike, pattern: DFPattern | None = None) -> DataTypePattern:
    return DataTypePattern(_or_wildcard(pattern), dtype)


def has_shape(shape: Sequence[Size], pattern: DFPattern | None = None) -> ShapePattern:
    return ShapePattern(_or_wildcard(pattern), shape)


def dominates(parent: DFPattern, path: DFPattern, child: DFPattern) -> DominatorPattern:
    """All flow from one `parent` ends in `child`, through nodes that each match `path`."""
    return DominatorPattern(parent, path, child)
