"""Builds the primitives of an Arm Ethos-U55. A node that the hardware cannot run is an `Error`.

`lut` is an array, or `[]` unless the activation is "LUT". `rescale` is a multiplier and a shift, in place of those
that follow from the scales. `padding` is the top, left, bottom and right.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import DTypeLike

from .. import _building
from .._core import Error

if TYPE_CHECKING:
    from .._graph import Operand, Value

__all__ = [
    "UnsupportedLayout",
    "binary_elementwise",
    "conv2d",
    "depthwise_conv2d",
    "identity",
    "layout_of",
    "pooling",
    "require_nhwc",
    "unary_elementwise",
]

_OPERANDS = ("ifm", "ifm2", "weight", "scale_bias", "lut")


class UnsupportedLayout(Error):
    """A feature map is laid out in a way that its reader cannot take."""

    def __init__(self, layout: str) -> None:
        super().__init__(f"unsupported layout {layout}")
        self.layout = layout


def layout_of(value: Value) -> str:
    """NHWC, unless its producer says otherwise: a primitive by `ofm_layout`, and a composite by `layout`."""
    attrs = {} if value.producer is None else value.producer.attrs
    return str(attrs.get("ofm_layout", attrs.get("layout", "NHWC")))


def require_nhwc(composite: Value) -> None:
    """Raises `UnsupportedLayout` unless the call and its operands are NHWC."""
    for value in (composite, *composite.args):
        if value is not None and (layout := layout_of(value)) != "NHWC":
            raise UnsupportedLayout(layout)


def _build(primitive: str, arguments: dict[str, Any]) -> Value:
    for name, layout in arguments.items():
        if name.endswith("_layout") and layout not in ("NHWC", "NHCWB16"):
            raise UnsupportedLayout(layout)
    attrs = {name: value for name, value in arguments.items() if name not in _OPERANDS}
    operands = [arguments[name] for name in _OPERANDS if name in arguments]
    return cast("Value", _building.call(f"ethosu.{primitive}", *operands, **attrs))


def conv2d(
    ifm: Value,
    weight: Operand,
    scale_bias: Operand,
    lut: Operand,
    ifm_scale: float,
    ifm_zero_point: int,
    weight_zero_point: int,
    ofm_scale: float,
    ofm_zero_point: int,
    kernel_shape: Sequence[int],
    ofm_channels: int,
    strides: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0, 0, 0),
    dilation: Sequence[int] = (1, 1),
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    upscale: str = "NONE",
    ifm_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    ofm_dtype: DTypeLike | None = None,
) -> Value:
    """`weight` is OHWI, and `scale_bias` has 10 bytes for each output channel."""
    return _build("conv2d", locals())


def depthwise_conv2d(
    ifm: Value,
    weight: Operand,
    scale_bias: Operand,
    lut: Operand,
    ifm_scale: float,
    ifm_zero_point: int,
    weight_zero_point: int,
    ofm_scale: float,
    ofm_zero_point: int,
    kernel_shape: Sequence[int],
    ofm_channels: int,
    strides: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0, 0, 0),
    dilation: Sequence[int] = (1, 1),
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    upscale: str = "NONE",
    ifm_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    ofm_dtype: DTypeLike | None = None,
) -> Value:
    """As `conv2d`, with a `weight` of shape [channels, height, width, 1]."""
    return _build("depthwise_conv2d", locals())


def pooling(
    ifm: Value,
    lut: Operand,
    pooling_type: str,
    ifm_scale: float,
    ifm_zero_point: int,
    ofm_scale: float,
    ofm_zero_point: int,
    pool_shape: Sequence[int],
    ofm_channels: int,
    ofm_dtype: DTypeLike | None = None,
    strides: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0, 0, 0),
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    upscale: str = "NONE",
    ifm_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    rescale: Sequence[int] | None = None,
) -> Value:
    """MAX, AVG, or SUM over the channels."""
    return _build("pooling", locals())


def binary_elementwise(
    ifm: Operand,
    ifm2: Operand,
    lut: Operand,
    operator_type: str,
    ifm_scale: float,
    ifm_zero_point: int,
    ifm2_scale: float,
    ifm2_zero_point: int,
    ofm_scale: float,
    ofm_zero_point: int,
    ifm_channels: int,
    ifm2_channels: int,
    reversed_operands: bool = False,
    ofm_dtype: DTypeLike | None = None,
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    ifm_layout: str = "NHWC",
    ifm2_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    rescale: Sequence[int] | None = None,
) -> Value:
    """ADD, SUB, MUL, MIN, MAX, SHL or SHR. Only `ifm2` broadcasts."""
    return _build("binary_elementwise", locals())


def unary_elementwise(
    ifm: Value,
    lut: Operand,
    operator_type: str,
    ifm_scale: float,
    ifm_zero_point: int,
    ofm_scale: float,
    ofm_zero_point: int,
    ofm_channels: int,
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    ifm_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    rescale: Sequence[int] | None = None,
) -> Value:
    """ABS or CLZ."""
    return _build("unary_elementwise", locals())


def identity(
    ifm: Value,
    lut: Operand,
    ifm_scale: float = 1,
    ifm_zero_point: int = 0,
    ofm_scale: float = 1,
    ofm_zero_point: int = 0,
    activation: str = "NONE",
    clip_min: int = 0,
    clip_max: int = 0,
    rounding_mode: str = "TFL",
    ifm_layout: str = "NHWC",
    ofm_layout: str = "NHWC",
    ofm_channels: int | None = None,
    ofm_dtype: DTypeLike | None = None,
    rescale: Sequence[int] | None = None,
    ofm_strides: Sequence[int] | None = None,
) -> Value:
    """A copy. `ofm_strides` says how far apart the result stores the elements along each axis of `ifm`."""
    return _build("identity", locals())
