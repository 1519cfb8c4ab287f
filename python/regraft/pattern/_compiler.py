"""From Relay's patterns to those of the engine, which the rule language compiles to as well."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arrays, _core, _relay
from .._aliases import Form
from .._core import Error
from .._graph import Node, Tuple, Value
from . import _constraints
from ._implied import Implied, split_implied
from ._vocabulary import (
    AltPattern,
    AttrPattern,
    CallPattern,
    ConstantPattern,
    Constraint,
    DFPattern,
    DominatorPattern,
    ExprPattern,
    FunctionPattern,
    IfPattern,
    OpPattern,
    TupleGetItemPattern,
    TuplePattern,
    VarPattern,
    WildcardPattern,
)

if TYPE_CHECKING:
    from .._model import Model

#: The levels of a pattern that an explanation shows.
_LABEL_DEPTH = 3


@dataclass
class Site:
    """A slot for the result of one way to match a call, and what follows once it is bound."""

    slot: int

    #: Patterns that stand for something other than an operand of the node.
    derived: list[tuple[DFPattern, Callable[[Node], Any]]] = field(default_factory=list)

    #: Patterns for the graphs that the node holds or calls.
    nested: list[IfPattern | FunctionPattern] = field(default_factory=list)

    #: The node has a bias that the pattern adds in a further call.
    absorbs_bias: bool = False

    #: The node has an activation that the pattern applies in a further call.
    absorbs_activation: bool = False


@dataclass(frozen=True)
class _Mode:
    #: Off along a dominator's path, where each pattern meets many values.
    binds: bool = True

    #: Relay's operator that adds a bias to this pattern, and the bias, when one node is to match both.
    bias: tuple[str, DFPattern | None] | None = None

    #: One node is to match this pattern and the call around it: an activation, a `qnn.requantize`, a `qnn.quantize`.
    activated: bool = False
    requantized: bool = False
    quantized: bool = False

    @property
    def shares_node(self) -> bool:
        return self.activated or self.requantized or self.quantized


def _reachable(start: DFPattern) -> dict[DFPattern, None]:
    """The patterns within `start`, which is among them only if it is recursive."""
    found: dict[DFPattern, None] = {}
    pending = [start]
    while pending:
        for part in pending.pop()._parts:
            if part is not None and part not in found:
                found[part] = None
                pending.append(part)
    return found


def _wrapped(pattern: DFPattern) -> Sequence[DFPattern]:
    """The parts that match the same value as the pattern."""
    if isinstance(pattern, AltPattern | Constraint | WildcardPattern):
        return pattern._parts
    if isinstance(pattern, DominatorPattern):
        return (pattern.child,)
    return (pattern.tuple,) if isinstance(pattern, TupleGetItemPattern) else ()


def _recursive_parts(roots: Sequence[DFPattern]) -> list[DFPattern]:
    """Raises an `Error` for a pattern that would lead back to itself at the same node."""
    everything = {each: None for root in roots for each in (root, *_reachable(root))}
    if not any(isinstance(each, WildcardPattern) and each.pattern is not None for each in everything):
        return []
    recursive = [each for each in everything if each in _reachable(each)]
    for start in recursive:
        pending, seen = [*_wrapped(start)], set()
        while pending:
            if (part := pending.pop()) is start:
                raise Error("a redirected wildcard must lead back to itself through the operand of a call")
            if part not in seen:
                seen.add(part)
                pending += _wrapped(part)
    return recursive


def _callees(pattern: DFPattern) -> Iterator[list[DFPattern]]:
    """Each alternative of a callee, as the patterns from the outermost to the one that names the operator."""
    if isinstance(pattern, Constraint) and not isinstance(pattern, AttrPattern):
        raise Error(f"{pattern} is called, but an operator has no tensor type; constrain the call instead")
    if isinstance(pattern, AltPattern | AttrPattern | WildcardPattern) and pattern._parts:
        for part in pattern._parts:
            yield from ([pattern, *chain] for chain in _callees(part))
    elif isinstance(pattern, OpPattern | WildcardPattern | FunctionPattern):
        yield [pattern]
    else:
        raise Error(f"{pattern} is called, but only an operator, a wildcard or a function can be")


def _operand_or_zero(position: int, like: Callable[[Node], Value | None]) -> Callable[[Node], Value | None]:
    def derive(node: Node) -> Value | None:
        if position < len(node.inputs) and node.inputs[position] is not None:
            return node.inputs[position]
        sibling = like(node)
        if sibling is None or sibling.dtype is None:
            return None
        zero = _arrays.to_tensor(np.zeros((), _arrays.numpy_dtype(sibling.dtype)))
        return Value(node._model, _core.add_constant(node._raw.graph(), zero))

    return derive


class Compiled:
    """An engine rule for one model, and how to read its matches.

    With a list of patterns, the rule is for `match_tuple`. `nested_test` tells whether an `IfPattern` or a
    `FunctionPattern` fits a value's producer. `guards_attributes` has the engine refuse a replacement that
    rebuilds an operator without its attributes. With `replaces`, Relay's names do not match a node whose fused
    activation the pattern leaves out, since a replacement would lose it.
    """

    def __init__(
        self,
        model: Model,
        root: DFPattern | Sequence[DFPattern],
        nested_test: Callable[[IfPattern | FunctionPattern], _constraints.Test],
        name: str = "",
        tags: Sequence[str] = (),
        guards_attributes: bool = False,
        replaces: bool = False,
    ) -> None:
        self.model = model
        self.rule = _core.Rule(name, list(tags), "<python>")
        self.slots: dict[DFPattern, int] = {}
        self.sites: list[Site] = []
        self.paths: list[DFPattern] = []

        #: The patterns that may be bound to a node with a bias, and that do not stand for that bias.
        self.before_bias: set[DFPattern] = set()
        self.before_activation: set[DFPattern] = set()

        #: The patterns that may be bound to a quantized value, and stand for its real numbers.
        self.dequantized: set[DFPattern] = set()
        self.recursive = _recursive_parts([root] if isinstance(root, DFPattern) else root)
        self._nested_test, self._guards_attributes = nested_test, guards_attributes
        self._activation = _relay.aliases(model.dialect).activation
        self._replaces = replaces
        self._operator_slots: dict[DFPattern, int] = {}
        self._slot_count = 0
        self._parts: dict[tuple[DFPattern, _Mode], int] = {}
        self._label = name
        if isinstance(root, DFPattern):
            top = self._value(root, _Mode())
        else:
            top = self._add("call", [self._add("operator"), *(self._value(each, _Mode()) for each in root)])
        self.rule.finish(top, self._slot_count)

    def _add(self, kind: str, children: Sequence[int] = (), detail: object = None, label: str | None = None) -> int:
        part = self.rule.add(kind, label or self._label, detail)
        self.rule.link(part, list(children))
        return part

    def _new_slot(self) -> int:
        self._slot_count += 1
        return self._slot_count - 1

    def _slot(self, table: dict[DFPattern, int], pattern: DFPattern) -> int:
        if pattern not in table:
            table[pattern] = self._new_slot()
        return table[pattern]

    def _tested(self, part: int, test: _constraints.Test) -> int:
        model = self.model  # The rule holds the test, which therefore must not hold the rule.
        return self._add("test", [part], lambda value: bool(test(Value(model, value))))

    def _any_of(self, parts: Sequence[int]) -> int:
        if not parts:
            return self._tested(self._add("any"), lambda _: False)
        return parts[0] if len(parts) == 1 else self._add("alternatives", parts)

    def _binds(self, pattern: DFPattern, mode: _Mode) -> bool:
        return mode.binds and pattern not in self.recursive

    def _value(self, pattern: DFPattern | None, mode: _Mode) -> int:
        if pattern is None:
            return self._add("absent", label="none")
        if (pattern, mode) not in self._parts:
            if mode.bias is not None:
                self.before_bias.add(pattern)
            if mode.activated:
                self.before_activation.add(pattern)
            outer, self._label = self._label, pattern._text(_LABEL_DEPTH)
            slot = self._slot(self.slots, pattern) if self._binds(pattern, mode) else None
            part = self._parts[pattern, mode] = self._add("bind", detail=slot)
            self.rule.link(part, [self._unbound(pattern, mode)])
            self._label = outer
        return self._parts[pattern, mode]

    def _unbound(self, pattern: DFPattern, mode: _Mode) -> int:
        match pattern:
            case WildcardPattern(pattern=DFPattern() as target):
                return self._value(target, mode)
            case AltPattern():
                sides = [each for each in pattern._parts if not mode.bias or self._absorbs(each, mode.bias[0])]
                return self._any_of([self._value(each, mode) for each in sides])
            case Constraint():
                return self._tested(self._value(pattern.pattern, mode), _constraints.constraint_test(pattern))
            case CallPattern():
                return self._any_of([*self._calls(pattern, mode)])
            case _ if mode.shares_node:
                return self._any_of([])
            case WildcardPattern():
                return self._add("any")
            case ConstantPattern():
                return self._add("constant")
            case VarPattern(name=name):
                return self._tested(self._add("any"), lambda value: value.is_input and name in ("", value.name))
            case ExprPattern(expr=expr):
                kind = "any" if isinstance(expr, Value) and not expr.is_constant else "constant"
                return self._tested(self._add(kind), _constraints.expression_test(pattern))
            case TupleGetItemPattern():
                return self._add("result", [self._value(pattern.tuple, mode)], pattern.index)
            case DominatorPattern():
                self.paths.append(pattern.path)
                parent, path = self._value(pattern.parent, mode), self._value(pattern.path, _Mode(binds=False))
                return self._add("dominates", [parent, path, self._value(pattern.child, mode)])
            case IfPattern():
                callee = self._add("operator", detail=_relay.find_op(self.model.dialect, "If"))
                call = self._add("call", [callee, self._value(pattern.cond, mode)], True)
                part, site = self._site(self._tested(call, self._nested_test(pattern)), self._binds(pattern, mode))
                site.nested.append(pattern)
                return part
            case OpPattern() | FunctionPattern():
                return self._any_of([])  # These match a node only once they are called.
            case TuplePattern():
                raise Error(f"{pattern}: in a model, only the operands of a call or the outputs can be a tuple")
        raise TypeError(f"expected a pattern, not {type(pattern).__name__}")

    def _site(self, part: int, binds: bool) -> tuple[int, Site]:
        site = Site(self._new_slot())
        if binds:
            self.sites.append(site)
        return self._add("bind", [part], site.slot if binds else None), site

    def _form(self, callee: DFPattern) -> Form:
        return _relay.form_of(self.model.dialect, callee.name) if isinstance(callee, OpPattern) else Form(None)

    def _absorbs(self, pattern: DFPattern | None, adder: str) -> bool:
        """Whether one node can stand for the pattern with `adder` on it."""
        if isinstance(pattern, CallPattern):
            return any(adder in self._form(chain[-1]).absorbs for chain in _callees(pattern.op))
        return isinstance(pattern, AltPattern | Constraint) and any(self._absorbs(x, adder) for x in pattern._parts)

    def _calls(self, pattern: CallPattern, mode: _Mode) -> Iterator[int]:
        args, binds = pattern.args, self._binds(pattern, mode)
        for chain in _callees(pattern.op):
            callee, first = chain[-1], self._form(chain[-1])
            for form in (first, *first.others):
                if (mode.bias is None or mode.bias[0] in form.absorbs) and (form.requantizes or not mode.requantized):
                    yield self._call(chain, form, args, mode, binds)
            if mode.bias is not None or not args or args[0] is None:
                continue
            if isinstance(callee, WildcardPattern) and len(args) == 1 and not mode.shares_node:
                yield self._call(chain, _relay.any_unary_form(self.model.dialect), args, mode, binds)
            if isinstance(callee, OpPattern) and len(args) == 2 and self._absorbs(args[0], callee.name):
                yield self._value(args[0], replace(mode, bias=(callee.name, args[1])))
            if isinstance(callee, OpPattern) and self._activation is not None:
                yield from self._within_operand(callee.name, first, args, mode, binds)

    def _within_operand(
        self, name: str, form: Form, args: list[DFPattern | None], mode: _Mode, binds: bool
    ) -> Iterator[int]:
        """The call as the last step of the node that its first operand matches."""
        if len(args) != 1 + len(form.implied):
            return
        if form.fused_as and not mode.shares_node:
            inner = self._value(args[0], replace(mode, activated=True))
            activation = self._activation or ""
            inner = self._node_tested(inner, lambda node: node.attrs.get(activation) in form.fused_as)
        elif name == "qnn.requantize" and not (mode.requantized or mode.quantized):
            inner = self._value(args[0], replace(mode, requantized=True))
        elif name == "qnn.quantize" and not (mode.requantized or mode.quantized):
            inner = self._value(args[0], replace(mode, quantized=True))
            inner = self._tested(inner, lambda value: value.quantization is not None)
        else:
            return
        implied = Implied(list(zip(args[1:], form.implied, strict=True)))
        part, site = self._site(self._node_tested(inner, implied.fits) if implied else inner, binds)
        site.derived = implied.bindings()
        yield part

    def _node_tested(self, part: int, test: Callable[[Node], bool]) -> int:
        return self._tested(part, lambda value: value.producer is not None and test(value.producer))

    def _call(
        self, chain: list[DFPattern], form: Form, args: list[DFPattern | None] | None, mode: _Mode, binds: bool
    ) -> int:
        derived: list[tuple[DFPattern, Callable[[Node], Any]]] = []
        plain = _Mode(mode.binds)
        callee = self._callee(chain, form, binds)
        args, implied = split_implied(form, args, mode.quantized)
        if implied is None:
            return self._any_of([])
        self.dequantized.update(pattern for pattern, _ in implied.dequantized)
        if mode.bias is not None:
            given = self._operands(form, args or [WildcardPattern(), WildcardPattern()], plain, derived)
            operands = [*given, self._value(mode.bias[1], plain)]
        else:
            operands = self._operands(form, args, plain, derived)
            # Relay's quantized operators never have the bias, and such a node is not whole without it.
            if form.absorbs and (form.requantizes or args is None) and (args is not None or form.layout):
                operands += [] if self._replaces else [self._any_of([self._add("any"), self._add("absent")])]
        call = self._add("call", [callee, *operands], not self._guards_attributes)
        if isinstance(chain[-1], FunctionPattern):
            call = self._tested(call, self._nested_test(chain[-1]))
        if implied:
            call = self._node_tested(call, implied.fits)
        is_relays = isinstance(chain[-1], OpPattern) and chain[-1].name != form.op
        if (activation := self._activation) and is_relays and self._replaces and not mode.activated:
            call = self._node_tested(call, lambda node: node.attrs.get(activation, "NONE") == "NONE")
        part, site = self._site(call, binds)
        site.derived = [*derived, *implied.bindings(), *((each, lambda node: node.op) for each in chain)]
        site.nested += [each for each in chain if isinstance(each, FunctionPattern)]
        site.absorbs_bias, site.absorbs_activation = mode.bias is not None, mode.activated
        return part

    def _callee(self, chain: list[DFPattern], form: Form, binds: bool) -> int:
        op = None if form.op is None else _relay.find_op(self.model.dialect, form.op)
        part = self._add("operator", detail=op, label=chain[-1]._text(1))
        if (when := form.when) is not None:
            part = self._node_tested(part, when)
        for each in reversed(chain):
            if isinstance(each, AttrPattern):
                part = self._tested(part, _constraints.callee_has(each.attrs))
            if binds and not isinstance(each, OpPattern):
                part = self._add("bind_operator", [part], self._slot(self._operator_slots, each))
        return part

    def _operands(
        self,
        form: Form,
        args: list[DFPattern | None] | None,
        mode: _Mode,
        derived: list[tuple[DFPattern, Callable[[Node], Any]]],
    ) -> list[int]:
        if args is not None and len(args) == 1:
            only = args[0]
            is_any = isinstance(only, WildcardPattern) and only.pattern is None
            if only is not None and (isinstance(only, TuplePattern) or (form.takes_tuple and is_any)):
                end = -form.after_tuple or None
                derived.append((only, lambda node: Tuple(each for each in node.inputs[:end] if each is not None)))
                tail = [ConstantPattern() for _ in range(form.after_tuple)]
                args = [*only.fields, *tail] if isinstance(only, TuplePattern) and only.fields is not None else None
        visible = sum(isinstance(each, int) for each in form.layout)
        if args is None and not form.layout:
            return [self._add("variadic", [self._add("any")])]
        if args is None:
            args = [WildcardPattern() for _ in range(visible)]
            mode = _Mode(binds=False)
        if not form.layout or len(args) > visible:
            parts = [self._value(each, mode) for each in args]
            return [*parts[:-1], self._tested(parts[-1], form.last_operand)] if form.last_operand and parts else parts
        parts = []
        for position, source in enumerate(form.layout):
            is_zero = form.zero is not None and form.zero[0] == source
            if isinstance(source, str) or (is_zero and source >= len(args)):
                label = f"a constant for {source}"
                parts.append(self._any_of([self._add("constant", label=label), self._add("absent", label=label)]))
                continue
            arg = args[source] if source < len(args) else None
            parts.append(self._value(arg, mode))
            if form.zero and is_zero and isinstance(arg, ConstantPattern | WildcardPattern) and not arg._parts:
                parts[-1] = self._any_of([parts[-1], self._value(None, mode)])
                derived.append((arg, _operand_or_zero(position, form.zero[1])))
        return parts
