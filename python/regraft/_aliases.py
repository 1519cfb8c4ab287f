"""The shape of a dialect's table of Relay's operator names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._graph import Node, Value


@dataclass(frozen=True)
class Form:
    """How a dialect spells one of Relay's operators."""

    #: None for any operator.
    op: str | None

    #: For each of the dialect's operands, the position of Relay's, or the name of the attribute that Relay has in
    #: its place; such an operand is a constant or absent. Empty if the operands are the same.
    layout: tuple[int | str, ...] = ()

    #: Relay's operand that is zero where the dialect omits it, and which value gives it its dtype.
    zero: tuple[int, Callable[[Node], Value | None]] | None = None

    #: Relay passes the operands as one tuple.
    takes_tuple: bool = False
    when: Callable[[Node], bool] | None = None
    last_operand: Callable[[Value], bool] | None = None

    #: Relay's operators that add a bias to the result, which the dialect may have as a further operand.
    absorbs: tuple[str, ...] = ()

    #: The attributes with which Relay's name can build the node. None if it cannot.
    builds_with: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Aliases:
    forms: Mapping[str, Form]

    #: By the dialect's operator and Relay's attribute: the dialect's name for it, or how to compute it.
    attributes: Mapping[str, Mapping[str, str | Callable[[Node], Any]]]

    #: `TOpPattern`, where the operator's traits do not tell.
    op_patterns: Mapping[str, int]

    #: The number of results that a new node's operands and attributes imply, if they do.
    result_count: Callable[[str, Sequence[Any], Mapping[str, Any]], int | None] = field(repr=False)

    #: The operator that passes a value on.
    identity: str = "Identity"
