"""The shape of a dialect's table of Relay's operator names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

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

    #: How many constants follow that tuple in the dialect.
    after_tuple: int = 0
    when: Callable[[Node], bool] | None = None
    last_operand: Callable[[Value], bool] | None = None

    #: Relay's operators that add a bias to the result, which the dialect may have as a further operand.
    absorbs: tuple[str, ...] = ()

    #: The attributes with which Relay's name can build the node. None if it cannot.
    builds_with: Mapping[str, Any] | None = None

    #: Builds Relay's operator from its own arguments, where that takes more than one plain node.
    builds: Callable[..., Value] | None = None

    #: The constants that Relay has as its last operands, and that follow from the node, as its scales do.
    implied: tuple[Callable[[Node], Any], ...] = ()

    #: The node also does what the `qnn.requantize` after Relay's operator does.
    requantizes: bool = False

    #: The fused activations of another node that are this operator too.
    fused_as: tuple[str, ...] = ()

    #: Further operators that the name matches.
    others: tuple[Form, ...] = ()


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

    #: The attribute that names a node's fused activation, or "NONE". With one, values carry their quantization too.
    activation: str | None = None


def either(first: Form, *others: Form) -> Form:
    return replace(first, others=others)


def fixed(value: Any) -> Callable[[Node], Any]:
    return lambda _: value


def same_padding(sizes: Any, kernel: Any, strides: Any, dilation: Any) -> Any:
    """Top, left, bottom and right; None if a size is not known."""
    if sizes is None or kernel is None or not all(isinstance(each, int) for each in (*sizes, *kernel)):
        return None
    totals = np.maximum(np.subtract(kernel, 1) * dilation - np.subtract(sizes, 1) % strides, 0)
    return [*(totals // 2), *(totals - totals // 2)]


def constant_operand(node: Node, index: int, default: Any = None) -> Any:
    operand = node.inputs[index] if index < len(node.inputs) else None
    if operand is None:
        return default
    return operand.numpy().tolist() if operand.is_constant else None


def output_dtype(node: Node) -> Any:
    return node.outputs[0] and node.outputs[0].dtype
