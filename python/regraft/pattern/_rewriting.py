"""Rules whose replacements come from Python, and Relay's order of applying them."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _building, _core
from .._core import Error
from .._graph import Value
from .._model import Model, Source, working_copy
from ._matching import Matcher, NodeMap, node_maps
from ._vocabulary import DFPattern

_MOST_ROUNDS = 1000
_REWRITES_PER_NODE = 20
_SPARE_REWRITES = 5000


class Declined(UserWarning):
    """A rule gave a replacement, and the engine did not apply it."""


@dataclass(frozen=True)
class HostRule:
    name: str
    tags: tuple[str, ...]
    pattern: DFPattern

    #: From the root and the bindings to the replacement; None or the root declines.
    replace: Callable[[Value, NodeMap], Any]
    guards_attributes: bool = False

    #: Otherwise a node that the model cannot have is an error.
    declines_unbuildable: bool = False


class DFPatternCallback:
    """The base class of a rule. A subclass sets `self.pattern` and defines `callback`."""

    pattern: DFPattern
    require_type = False
    rewrite_once = False

    #: As in a rule file. With `keeps_type`, the callback's word is taken where the types cannot be compared.
    tags: Sequence[str] = ("keeps_type",)

    def __init__(self, require_type: bool = False, rewrite_once: bool = False) -> None:
        self.require_type, self.rewrite_once = require_type, rewrite_once

    def callback(self, pre: Value, post: Value, node_map: NodeMap) -> Any:
        """Returns the replacement of `post`, or `post` to decline."""
        raise NotImplementedError(f"{type(self).__name__} must define callback")

    def rewrite(self, expr: Source) -> Model:
        return rewrite(self, expr)

    def _as_rule(self) -> HostRule:
        name = type(self).__name__
        if not isinstance(getattr(self, "pattern", None), DFPattern):
            raise TypeError(f"{name} must set self.pattern to a pattern")
        tags = (*self.tags, "once") if self.rewrite_once else tuple(self.tags)
        return HostRule(name, tags, self.pattern, lambda root, node_map: self.callback(root, root, node_map))


def _to_results(model: Model, root: Value, given: Any) -> list[Any]:
    if given is None or (isinstance(given, Value) and given == root):
        return []
    is_several = isinstance(given, list | tuple) and any(isinstance(each, Value | np.ndarray) for each in given)
    return [_building.to_operand(model, each) for each in (given if is_several else [given])]


class Runner:
    """Applies Python's rules to a model that it may change."""

    def __init__(self, model: Model, rules: Sequence[HostRule]) -> None:
        self.model, self.rules, self.matcher = model, rules, Matcher(model)
        self.compiled = [
            self.matcher.compile(
                each.pattern, name=each.name, tags=each.tags, guards_attributes=each.guards_attributes, replaces=True
            )
            for each in rules
        ]
        self.applied: Counter[str] = Counter()
        self._declines: dict[str, str] = {}

    def run(
        self,
        pipeline: str,
        chosen: Sequence[int],
        files: Sequence[bytes] = (),
        skip: Sequence[str] = (),
        roots: set[Value] | None = None,
        target: bytes = b"",
    ) -> set[int]:
        """Runs the engine with the rules at these positions, and returns the ids of the nodes that it rewrote."""
        model = self.model

        def replace(position: int, raw: _core.Match, builder: _core.Builder) -> list[Any]:
            root, index = Value(model, raw.root()), chosen[position]
            is_wanted = (roots is None or root in roots) and root._raw.users()
            if not is_wanted or (node_map := self.matcher.read(self.compiled[index], raw)) is None:
                return []
            rule = self.rules[index]
            try:
                with _building.attempting(model, builder):
                    return _to_results(model, root, rule.replace(root, node_map))
            except _building.Unbuildable as error:
                if not rule.declines_unbuildable:
                    raise
                self._declines.setdefault(rule.name, f"{rule.name} matched at {root.name!r}, but {error}")
                return []

        with model._frozen(infer=bool(chosen)):
            engine_rules = [self.compiled[index].rule for index in chosen]
            counts, rewritten, declines = _core.run_rules(
                model._raw, pipeline, [*files], engine_rules, [*skip], target, replace
            )
        model._instances.clear()
        self.applied.update(counts)
        own = {self.rules[index].name for index in chosen}
        for name, node, reason, is_mistake in declines:
            if is_mistake or name in own:
                self._declines[name] = f"{name} matched {node}, but {reason}"
        return set(rewritten)

    def sweep(self, index: int) -> int:
        """Picks matches that do not overlap from the outputs up, and replaces them from the inputs down."""
        raw_model, pattern = self.model._raw, self.rules[index].pattern
        first_new = raw_model.node_id_limit()
        partitions = {each.body() for each in raw_model.functions() if each.is_partition()}
        settled: set[Value | None] = set()
        total = 0
        while True:
            with self.model._frozen():
                found = [*self._at_every_output(node_maps(self.matcher, self.compiled[index], pattern), pattern)]
            picked: dict[Value, set[int]] = {}
            claimed: set[int] = set()
            shadows = False
            for node_map in reversed(found):
                root = node_map._root._raw
                if node_map._root in settled or not root.users():
                    continue
                if (node := root.producer()) is None or node.id() >= first_new:
                    continue
                # Within a partition, only the composites of a region may be replaced.
                if root.graph().outermost() in partitions and not ((callee := node.callee()) and callee.is_partition()):
                    continue
                ids = {node.id(), *(each._pointer.id() for each in node_map._nodes)}
                if claimed.isdisjoint(ids):
                    claimed |= ids
                    picked[node_map._root] = ids
                else:
                    shadows = True
            rewritten = self.run("sweep", [index], roots=set(picked)) if picked else set()
            total += len(rewritten)
            if not shadows:
                return total
            # A match that was declined claims nothing, so those that it shadowed get their turn.
            gone = {each for ids in picked.values() if ids & rewritten for each in ids} - rewritten
            settled |= {*picked, *(m._root for m in found if (at := m._root._pointer.producer()) and at.id() in gone)}

    def _at_every_output(self, firsts: Iterable[NodeMap], pattern: DFPattern) -> Iterable[NodeMap]:
        for first in firsts:
            yield first
            node = first._root._raw.producer()
            for later in node.results()[first._root.index + 1 :] if node else ():
                if later and (found := self.matcher.first([pattern], [Value(self.model, later)], {})) is not None:
                    yield found

    def finish(self) -> Model:
        self.model.applied = dict(self.applied)
        for text in self._declines.values():
            warnings.warn(text, Declined, stacklevel=3)
        return self.model


def rewrite(callbacks: DFPatternCallback | Sequence[DFPatternCallback], expr: Source, mod: object = None) -> Model:
    """Sweeps each rule in order, and repeats until a round changes nothing. Returns a new model."""
    given = list(callbacks) if isinstance(callbacks, Sequence) else [callbacks]
    for each in given:
        if not isinstance(each, DFPatternCallback):
            raise TypeError(f"expected an instance of DFPatternCallback, not {each!r}")
    runner = Runner(working_copy(expr), [each._as_rule() for each in given])
    budget = _REWRITES_PER_NODE * runner.model._raw.node_count() + _SPARE_REWRITES
    active = list(range(len(given)))
    for _ in range(_MOST_ROUNDS):
        busy = [index for index in active if runner.sweep(index)]
        if not busy:
            return runner.finish()
        active = [index for index in active if not (index in busy and "once" in runner.rules[index].tags)]
        if runner.applied.total() > budget:
            break
    names = ", ".join(runner.rules[index].name for index in busy)
    raise Error(
        f"rewriting does not end; after {runner.applied.total()} rewrites, these rules still match: {names}\n"
        "help: return `post` where the result matches again, or pass rewrite_once=True"
    )
