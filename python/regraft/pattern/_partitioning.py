"""Composites and regions, under the names of Relay's passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, overload

from .. import _building, _core
from .._core import Error
from .._graph import Value
from .._model import Model, Source, working_copy
from ._matching import Matcher
from ._vocabulary import DFPattern

Check: TypeAlias = Callable[[Value], object]
PatternTable: TypeAlias = Sequence[tuple[str, DFPattern] | tuple[str, DFPattern, Check | None]]
Maker = TypeVar("Maker", bound=Callable[[], PatternTable])

_tables: dict[str, PatternTable] = {}


def _restructured(model: Model) -> Model:
    model._is_typed = model._is_sorted = False
    model._instances.clear()
    return model


def record(model: Model, outcome: tuple[list[str], list[tuple[str, str]]]) -> Model:
    model.applied, model.unsupported = dict(Counter(outcome[0])), outcome[1]
    return _restructured(model)


def outline(model: Model, table: PatternTable, attrs: Mapping[str, Any], explains: bool = False) -> Model:
    for entry in table:
        if not (2 <= len(entry) <= 3 and isinstance(entry[0], str) and isinstance(entry[1], DFPattern)):
            raise TypeError(f"an entry of a pattern table is (name, pattern) or (name, pattern, check), not {entry!r}")
    matcher = Matcher(model)
    compiled = [matcher.compile(entry[1], name=entry[0]) for entry in table]

    def accept(position: int, raw: _core.Match) -> bool:
        entry = table[position]
        if matcher.read(compiled[position], raw) is None:
            return False
        return len(entry) == 2 or entry[2] is None or bool(entry[2](Value(model, raw.root())))

    plain = {name: _building.to_plain(model, value) for name, value in attrs.items()}
    with model._frozen():
        outcome = _core.outline_matches(model._raw, [each.rule for each in compiled], plain, explains, accept)
    return record(model, outcome)


def outline_regions(model: Model) -> Model:
    with model._frozen():
        _core.outline_regions(model._raw)
    return _restructured(model)


def partition(
    pattern: DFPattern, expr: Source, attrs: Mapping[str, Any] | None = None, check: Check | None = None
) -> Model:
    """Turns each match that `check` accepts into a call of a new function, which carries `attrs`."""
    name = (attrs or {}).get("Composite")
    return outline(working_copy(expr), [(name if isinstance(name, str) else "", pattern, check)], attrs or {})


@overload
def register_pattern_table(compiler: str) -> Callable[[Maker], Maker]: ...
@overload
def register_pattern_table(compiler: str, table: PatternTable | Callable[[], PatternTable]) -> None: ...
def register_pattern_table(
    compiler: str, table: PatternTable | Callable[[], PatternTable] | None = None
) -> Callable[[Maker], Maker] | None:
    """Stores a table under a target's name. Without one, it decorates a function that returns the table."""

    def register(make: Maker) -> Maker:
        _tables[compiler] = make()
        return make

    if table is None:
        return register
    _tables[compiler] = table() if callable(table) else table
    return None


def get_pattern_table(compiler: str) -> PatternTable | None:
    return _tables.get(compiler)


class MergeComposite:
    """Partitions by the entries of a table, in order, and sets `Composite` to their names."""

    def __init__(self, pattern_table: PatternTable) -> None:
        self._table = list(pattern_table)

    def __call__(self, model: Source) -> Model:
        return outline(working_copy(model), self._table, {})


class AnnotateTarget(MergeComposite):
    """Marks what the targets support, by making composites from their registered tables."""

    def __init__(self, targets: str | Sequence[str], include_non_call_ops: bool = True) -> None:
        names = [targets] if isinstance(targets, str) else targets
        if missing := [name for name in names if name not in _tables]:
            raise Error(f"no pattern table is registered for {missing[0]!r}")
        super().__init__([entry for name in names for entry in _tables[name]])


class MergeCompilerRegions:
    """Joins neighbouring composites of one target, which is the part of their name before the last dot."""

    def __call__(self, model: Source) -> Model:
        return outline_regions(working_copy(model))


class PartitionGraph(MergeCompilerRegions):
    """Makes each region a function. Merging has done so already, and this merges too."""
