"""The transforming commands as functions, and rules that are written as two patterns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar, overload

from . import _building, _core
from ._core import Error
from ._graph import Value
from ._model import Model, ModelProto, Path, Source, is_proto, working_copy
from .pattern import _partitioning
from .pattern._matching import NodeMap
from .pattern._rewriting import DFPatternCallback, HostRule, Runner
from .pattern._vocabulary import (
    AttrPattern,
    CallPattern,
    DFPattern,
    ExprPattern,
    OpPattern,
    TupleGetItemPattern,
    TuplePattern,
)

Proto = TypeVar("Proto", bound=ModelProto)
Result: TypeAlias = DFPattern | Callable[[NodeMap], Any]
Parts: TypeAlias = tuple[DFPattern, Result] | tuple[DFPattern, Result, Callable[[NodeMap], object]]

_registered: dict[str, Rule] = {}


def _instantiate(result: DFPattern, node_map: NodeMap, built: dict[DFPattern, Any], **attrs: Any) -> Any:
    """A pattern of the source stands for what it matched, and a call for a new node."""

    def part(pattern: DFPattern | None) -> Any:
        if pattern is not None and pattern not in built:
            built[pattern] = _instantiate(pattern, node_map, built)
        return None if pattern is None else built[pattern]

    if not attrs and result in node_map:
        return node_map[result][0]
    match result:
        case ExprPattern():
            return result.expr
        case AttrPattern():
            return _instantiate(result.pattern, node_map, built, **{**result.attrs, **attrs})
        case TuplePattern(fields=list(fields)):
            return tuple(map(part, fields))
        case TupleGetItemPattern() if result.index >= 0:
            first = part(result.tuple)
            return (first._call.outputs if isinstance(first, Value) else first)[result.index]
        case CallPattern(args=list(args)):
            callee = result.op.name if isinstance(result.op, OpPattern) else part(result.op)
            operands = [part(each) for each in args]
            if len(operands) == 1 and isinstance(operands[0], tuple):
                operands = list(operands[0])
            return _building.call(callee, *operands, **attrs)
    raise Error(f"the result has {result}, which the source did not match and which cannot be built")


class Rule:
    """What `rule` makes of a function. `optimize` runs it for as long as it is registered."""

    def __init__(self, name: str, tags: Sequence[str], parts: Parts) -> None:
        if not (isinstance(parts, tuple) and 2 <= len(parts) <= 3 and isinstance(parts[0], DFPattern)):
            raise TypeError(f"the rule {name} must return (source, result) or (source, result, condition)")
        self.name, self.tags, self._parts = name, tuple(tags), parts

    def unregister(self) -> None:
        if _registered.get(self.name) is self:
            del _registered[self.name]

    def _replace(self, root: Value, node_map: NodeMap) -> Any:
        parts = self._parts
        if len(parts) == 3 and not parts[2](node_map):
            return None
        return _instantiate(parts[1], node_map, {}) if isinstance(parts[1], DFPattern) else parts[1](node_map)

    def _as_rule(self) -> HostRule:
        is_pattern = isinstance(self._parts[1], DFPattern)
        return HostRule(self.name, self.tags, self._parts[0], self._replace, is_pattern, declines_unbuildable=True)

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"


def rule(name: str | None = None, tag: str | Sequence[str] = ()) -> Callable[[Callable[[], Parts]], Rule]:
    """Registers a function that returns `(source, result)` or `(source, result, condition)` as a rule.

    `result` is a pattern over the source's patterns, or a function of the `node_map`, as `condition` is.
    A rule of the same name is replaced.
    """
    if not (name is None or isinstance(name, str)):
        raise TypeError("write @rule(), with parentheses")

    def register(make: Callable[[], Parts]) -> Rule:
        made = Rule(name or make.__name__, [tag] if isinstance(tag, str) else tag, make())
        _registered[made.name] = made
        return made

    return register


#: A rule, the path of a rule file, or the name of a shipped pack.
Rules: TypeAlias = Rule | DFPatternCallback | Path


def _run(
    pipeline: str, source: Source, rules: Rules | Iterable[Rules], skip: str | Iterable[str], target: Path = ""
) -> Runner:
    given = [rules] if isinstance(rules, Rule | DFPatternCallback | str | os.PathLike) else [*rules]
    given += [each for each in _registered.values() if pipeline == "optimize" and each not in given]
    own = [each._as_rule() for each in given if isinstance(each, Rule | DFPatternCallback)]
    files = [os.fsencode(each) for each in given if not isinstance(each, Rule | DFPatternCallback)]
    runner = Runner(working_copy(source), own)
    runner.run(
        pipeline, range(len(own)), files, [skip] if isinstance(skip, str) else [*skip], target=os.fsencode(target)
    )
    return runner


def _like(source: Any, model: Model) -> Any:
    return type(source).FromString(model.to_bytes()) if is_proto(source) else model


@overload
def optimize(
    source: Model | Path, rules: Rules | Iterable[Rules] = (), skip: str | Iterable[str] = (), target: Path = ""
) -> Model: ...
@overload
def optimize(
    source: Proto, rules: Rules | Iterable[Rules] = (), skip: str | Iterable[str] = (), target: Path = ""
) -> Proto: ...
def optimize(
    source: Source, rules: Rules | Iterable[Rules] = (), skip: str | Iterable[str] = (), target: Path = ""
) -> Any:
    """The default pipeline, after `rules` and the registered ones. `skip` leaves out rules by name or tag.

    `target` adds the rescues of a shipped target or a rule file. Returns a new model, or a `ModelProto` for one.
    """
    return _like(source, _run("optimize", source, rules, skip, target).finish())


def apply_rules(source: Source, rules: Rules | Iterable[Rules], skip: str | Iterable[str] = ()) -> Model:
    """Only these rules, to a fixed point, as the `rewrite` command does. Returns a new model."""
    return _run("rewrite", source, rules, skip).finish()


def convert(source: Source, dialect: str, rules: Path | Iterable[Path] = (), flex: str = "builtin") -> Model:
    """The model in the dialect "onnx" or "tfl", as the `convert` command makes it. `rules` are files or packs."""
    model = working_copy(source)
    files = [os.fsencode(each) for each in ([rules] if isinstance(rules, str | os.PathLike) else rules)]
    applied = _core.convert(model._raw, dialect, files, flex)[0]
    result = Model._of(model._raw, model)
    result.applied = applied
    return result


def partition(source: Source, target: Path | _partitioning.PatternTable) -> Model:
    """Groups what `target` can run into regions. It is a pattern table, its name, a shipped target or a file."""
    model = working_copy(source)
    table = _partitioning.get_pattern_table(target) if isinstance(target, str) else None
    if not isinstance(target, str | os.PathLike):
        _partitioning.outline(model, target, {}, explains=True)
    elif table is not None:
        _partitioning.outline(model, table, {}, explains=True)
    else:
        return _partitioning.record(model, _core.partition(model._raw, os.fsencode(target)))
    return _partitioning.outline_regions(model)


def legalize(source: Source, target: Path) -> Model:
    """Replaces what `target`, a shipped one or a rule file, can run by its primitives. Returns a new model."""
    model = working_copy(source)
    return _partitioning.record(model, _core.legalize(model._raw, os.fsencode(target)))
