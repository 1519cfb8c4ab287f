"""Runs compiled patterns, and reads their matches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from .. import _arrays, _building, _core, _relay
from .._core import Error
from .._graph import Graph, Node, Op, Value
from .._model import Model, Source, load
from . import _constraints
from ._compiler import Compiled
from ._vocabulary import CallPattern, DFPattern, FunctionPattern, IfPattern, TuplePattern

Bindings = dict[DFPattern, Any]
Next = Callable[[Bindings], bool]


def _agree(a: object, b: object) -> bool:
    if isinstance(a, Op) and isinstance(b, Op):
        return a._raw is b._raw
    return a == b or (isinstance(a, Value) and isinstance(b, Value) and _constraints.same_constant(a, b))


class Matcher:
    """Matches patterns on given values of one model, which must be frozen."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._compiled: dict[tuple[DFPattern, ...], Compiled] = {}

    def compile(self, root: DFPattern | Sequence[DFPattern], **options: Any) -> Compiled:
        model = self.model

        def nested_test(pattern: IfPattern | FunctionPattern) -> _constraints.Test:
            # A matcher of its own, since a cycle through the engine's rule would never be collected.
            inner = Matcher(model)
            return lambda value: (
                value.producer is not None and inner._inside(pattern, value.producer, {}, lambda _: True)
            )

        return Compiled(model, root, nested_test, **options)

    def first(self, patterns: Sequence[DFPattern], values: Sequence[Value], known: Bindings) -> NodeMap | None:
        found: list[NodeMap] = []

        def keep(node_map: NodeMap) -> bool:
            found.append(node_map)
            return True

        return found[0] if self._each(patterns, values, known, keep) else None

    def _each(
        self, patterns: Sequence[DFPattern], values: Sequence[Value], known: Bindings, accept: Callable[[NodeMap], bool]
    ) -> bool:
        if len(patterns) != len(values) or not values:
            return not patterns and not values
        key = tuple(patterns)
        compiled = self._compiled.get(key) or self._compiled.setdefault(key, self.compile(key))

        def on_match(raw: _core.Match) -> bool:
            return self._solve(compiled, raw, known, lambda found: accept(NodeMap(self, compiled, raw, found)))

        return compiled.rule.match_tuple(values[-1]._raw.graph(), [each._raw for each in values], on_match)

    def read(self, compiled: Compiled, raw: _core.Match) -> NodeMap | None:
        """None if what the engine cannot test does not hold: that nested graphs bind patterns as the rest does."""
        found: list[Bindings] = []

        def keep(bindings: Bindings) -> bool:
            found.append(bindings)
            return True

        return NodeMap(self, compiled, raw, found[0]) if self._solve(compiled, raw, {}, keep) else None

    def _solve(self, compiled: Compiled, raw: _core.Match, known: Bindings, then: Next) -> bool:
        frame = raw.frame()
        items = [(pattern, Value(self.model, frame[slot])) for pattern, slot in compiled.slots.items() if frame[slot]]
        nested: list[tuple[IfPattern | FunctionPattern, Node]] = []
        for site in compiled.sites:
            if frame[site.slot] is not None:
                node = Node(self.model, frame[site.slot].producer())
                items += [(pattern, item) for pattern, derive in site.derived if (item := derive(node)) is not None]
                nested += [(pattern, node) for pattern in site.nested]
        found = dict(known)
        if not all(_agree(found.setdefault(pattern, item), item) for pattern, item in items):
            return False

        def descend(index: int, bindings: Bindings) -> bool:
            if index == len(nested):
                return then(bindings)
            return self._inside(*nested[index], bindings, lambda more: descend(index + 1, more))

        return descend(0, found)

    def _inside(self, pattern: IfPattern | FunctionPattern, node: Node, known: Bindings, then: Next) -> bool:
        if isinstance(pattern, FunctionPattern):
            return node.op.is_function and match_function(pattern, node.op, known, then)

        def otherwise(bindings: Bindings) -> bool:
            return self._branch(pattern.false_branch, node.attrs["else_branch"], bindings, then)

        return self._branch(pattern.true_branch, node.attrs["then_branch"], known, otherwise)

    def _branch(self, pattern: DFPattern, graph: Graph, known: Bindings, then: Next) -> bool:
        if isinstance(pattern, TuplePattern):
            return self.function(FunctionPattern(None, pattern), graph, known, then)
        if len(graph.outputs) != 1:
            return False
        # A body cannot return a value of the graph around it, but only a copy.
        output, node = graph.outputs[0], graph.outputs[0].producer
        is_copy = node is not None and str(node.op) == _relay.aliases(self.model.dialect).identity
        candidates = [node.inputs[0], output] if node is not None and is_copy else [output]
        return any(self._each([pattern], [each], known, lambda m: then(m._bound)) for each in candidates if each)

    def function(self, pattern: FunctionPattern, graph: Graph, known: Bindings, then: Next) -> bool:
        params, inputs = ([], ()) if pattern.params is None else (pattern.params, graph.inputs)
        results = pattern.body.fields if isinstance(pattern.body, TuplePattern) else [pattern.body]
        results, outputs = ([], ()) if results is None else (results, graph.outputs)
        if len(params) != len(inputs):
            return False
        if not params and not results:
            return then(known)
        return self._each([*params, *results], [*inputs, *outputs], known, lambda found: then(found._bound))


def match_function(pattern: FunctionPattern, function: Op, known: Bindings, then: Next) -> bool:
    graph = function._typed_graph
    return Matcher(graph._model).function(pattern, graph, known, then)


class NodeMap(Mapping[DFPattern, list[Any]]):
    """From each pattern that took part in a match to a list of what it matched."""

    def __init__(self, matcher: Matcher, compiled: Compiled, raw: _core.Match, bound: Bindings) -> None:
        self._matcher, self._compiled, self._raw, self._bound = matcher, compiled, raw, bound
        self._nodes = [Node(matcher.model, each) for each in raw.nodes()]
        self._root = Value(matcher.model, raw.root())

    @cached_property
    def _repeated(self) -> dict[DFPattern, list[Any]]:
        """What the patterns matched that meet many values: those of a dominator's path, and recursive ones."""
        matcher, compiled = self._matcher, self._compiled
        found: dict[DFPattern, list[Any]] = {}
        if not compiled.paths and not compiled.recursive:
            return found
        with matcher.model._frozen():
            named = {item for pattern, item in self._bound.items() if isinstance(pattern, CallPattern)}
            between = [each for node in self._nodes for each in node.outputs if each and each not in named]
            for path in dict.fromkeys(compiled.paths):
                for node_map in filter(None, (matcher.first([path], [each], {}) for each in between)):
                    for pattern, item in node_map._bound.items():
                        found.setdefault(pattern, []).append(item)
            touched = dict.fromkeys(each for node in self._nodes for each in (*node.inputs, *node.outputs) if each)
            for pattern in compiled.recursive:
                values = [each for each in touched if matcher.first([pattern], [each], self._bound) is not None]
                if values:
                    found[pattern] = values
        return found

    def _apart(self, pattern: DFPattern, item: Any) -> Any:
        """Where one node matched an operator and its bias, activation or operand in float, a callback sees each."""
        compiled, model = self._compiled, self._matcher.model
        if pattern in compiled.dequantized and item.quantization and _building.attempt_on(model) is not None:
            return _building.call_one("DEQUANTIZE", item)
        sites = [site for site in compiled.sites if site.absorbs_bias or site.absorbs_activation]
        if not sites or not isinstance(item, Value) or _building.attempt_on(model) is None:
            return item
        frame = self._raw.frame()
        sites = [site for site in sites if frame[site.slot] is item._pointer]
        drops_bias = pattern in compiled.before_bias and any(site.absorbs_bias for site in sites)
        drops_activation = pattern in compiled.before_activation and any(site.absorbs_activation for site in sites)
        if not drops_bias and not drops_activation:
            return item
        attrs = {name: item.attrs[name] for name in item.attrs if name != _relay.aliases(model.dialect).activation}
        return _building.quantized(item.op(*item.args[: -1 if drops_bias else None], **attrs), item.quantization)

    def __getitem__(self, pattern: DFPattern) -> list[Any]:
        if pattern in self._bound:
            return [self._apart(pattern, self._bound[pattern])]
        return list(self._repeated[pattern])

    def __iter__(self) -> Iterator[DFPattern]:
        return iter({**self._bound, **self._repeated})

    def __len__(self) -> int:
        return len({**self._bound, **self._repeated})


class Match:
    """Where a pattern matched. `match[p]` is what the pattern `p`, or the name `p` of a text, stands for."""

    def __init__(self, model: Model, raw: _core.Match, node_map: Mapping[Any, list[Any]]) -> None:
        self.root = Value(model, raw.root())
        self.nodes = tuple(Node(model, each) for each in raw.nodes())
        self.node_map = node_map

    def __getitem__(self, key: DFPattern | str) -> Any:
        return self.node_map[key][0]

    def __contains__(self, key: object) -> bool:
        return key in self.node_map

    def __repr__(self) -> str:
        return f"<Match at {self.root!r}>"


def _from_term(model: Model, term: Any) -> Any:
    if isinstance(term, list):
        return [_from_term(model, each) for each in term]
    if isinstance(term, dict):
        return {name: _from_term(model, each) for name, each in term.items()}
    if isinstance(term, _core.Tensor):
        return _arrays.to_array(term)
    if isinstance(term, _core.Op):
        return Op(model, term, None, None)
    if isinstance(term, _core.Graph):
        return Graph(model, term)
    return Value(model, term) if isinstance(term, _core.Value) else term


def _compile_text(model: Model, text: str) -> _core.Rule:
    rule = _core.Rule("", [], "<pattern>")
    rule.compile(model.dialect, text)
    return rule


def _require_pattern(pattern: object) -> None:
    if not isinstance(pattern, DFPattern):
        raise TypeError(f"expected a pattern, not {type(pattern).__name__}")


def node_maps(matcher: Matcher, compiled: Compiled, pattern: DFPattern) -> Iterator[NodeMap]:
    """The first match at each node that has one."""
    for raw in compiled.rule.search(matcher.model._raw):
        found = matcher.read(compiled, raw)
        found = matcher.first([pattern], [Value(matcher.model, raw.root())], {}) if found is None else found
        if found is not None:
            yield found


def search(model: Model, pattern: DFPattern | str) -> list[Match]:
    with model._frozen():
        if not isinstance(pattern, str):
            _require_pattern(pattern)
            matcher = Matcher(model)
            return [Match(model, each._raw, each) for each in node_maps(matcher, matcher.compile(pattern), pattern)]
        rule = _compile_text(model, pattern)
        names = rule.slot_names()
        return [
            Match(
                model, raw, {name: [_from_term(model, x)] for name, x in zip(names, raw.frame(), strict=True) if name}
            )
            for raw in rule.search(model._raw)
        ]


def explain(model: Model, pattern: DFPattern | str, node: Node) -> str | None:
    if node._model is not model:
        raise Error(f"{node!r} belongs to another model")
    with model._frozen():
        if isinstance(pattern, str):
            return _compile_text(model, pattern).explain(node._raw)
        if match(pattern, node):
            return None
        return Matcher(model).compile(pattern).rule.explain(node._raw) or "a pattern stands for two different values"


def match(pattern: DFPattern, expr: Value | Node | Op | Source) -> bool:
    """Tests the root only: the value, an output of the node, or an output of the model."""
    _require_pattern(pattern)
    subject = expr if isinstance(expr, Value | Node | Op | Model) else load(expr)
    model = subject if isinstance(subject, Model) else subject._model
    matcher = Matcher(model)
    with model._frozen():
        if isinstance(subject, Op):
            if not isinstance(pattern, FunctionPattern):
                raise TypeError("only a FunctionPattern can match an operator or a function; match the call instead")
            return subject.is_function and match_function(pattern, subject, {}, lambda _: True)
        if isinstance(subject, Model) and isinstance(pattern, FunctionPattern | TuplePattern):
            whole = pattern if isinstance(pattern, FunctionPattern) else FunctionPattern(None, pattern)
            return matcher.function(whole, model.graph, {}, lambda _: True)
        if isinstance(pattern, TuplePattern):
            return False
        values = [subject] if isinstance(subject, Value) else subject.outputs
        return any(matcher.first([pattern], [each], {}) is not None for each in values if each)
