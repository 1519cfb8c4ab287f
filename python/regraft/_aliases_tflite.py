"""Relay's operator names, forms and attributes, in TFLite."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _building
from ._aliases import Aliases, Form, constant_operand, either, fixed, output_dtype, same_padding
from ._core import Error
from ._quantization import Quantization, parameters

if TYPE_CHECKING:
    from ._graph import Node, Value

    Getter = Callable[[Node], Any]

ACTIVATION = "fused_activation_function"

_SAME_NAME = """ABS ADD CAST CEIL COS EQUAL EXP FLOOR FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOG LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NOT_EQUAL RSQRT SIGN SIN SQRT TANH ZEROS_LIKE"""
_RENAMED = {
    "bitwise_xor": "BITWISE_XOR",
    "copy": "IDENTITY",
    "divide": "DIV",
    "floor_divide": "FLOOR_DIV",
    "multiply": "MUL",
    "negative": "NEG",
    "nn.depth_to_space": "DEPTH_TO_SPACE",
    "nn.leaky_relu": "LEAKY_RELU",
    "nn.log_softmax": "LOG_SOFTMAX",
    "nn.softmax": "SOFTMAX",
    "nn.space_to_depth": "SPACE_TO_DEPTH",
    "power": "POW",
    "right_shift": "RIGHT_SHIFT",
    "sigmoid": "LOGISTIC",
    "squeeze": "SQUEEZE",
    "subtract": "SUB",
}
#: These have other defaults or conventions in Relay, so its names match them and do not build them.
_MATCHED_ONLY = {
    "gather_nd": "GATHER_ND",
    "nn.avg_pool2d": "AVERAGE_POOL_2D",
    "nn.batch_matmul": "BATCH_MATMUL",
    "nn.l2_normalize": "L2_NORMALIZATION",
    "nn.lrn": "LOCAL_RESPONSE_NORMALIZATION",
    "nn.max_pool2d": "MAX_POOL_2D",
    "nn.prelu": "PRELU",
    "round": "ROUND",
    "shape_of": "SHAPE",
    "take": "GATHER",
}
_REDUCTIONS = {"sum": "SUM", "mean": "MEAN", "max": "REDUCE_MAX", "min": "REDUCE_MIN", "prod": "REDUCE_PROD"}
_BOUNDS = {"RELU": (0.0, np.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}


def _scale(place: int | None) -> Getter:
    """Of that operand, or of the result."""
    return lambda node: parameters(node.outputs[0] if place is None else node.inputs[place])[0]


def _zero_point(place: int | None) -> Getter:
    return lambda node: parameters(node.outputs[0] if place is None else node.inputs[place])[1]


def _pairs(*places: int | None) -> tuple[Getter, ...]:
    return tuple(getter(place) for place in places for getter in (_scale, _zero_point))


def _takes_quantized(node: Node) -> bool:
    data = node.inputs[2 if str(node.op) == "TRANSPOSE_CONV" else 0]
    return data is not None and data.quantization is not None


def _sums(op: str, data: int = 0) -> Form:
    """A convolution or a dense layer, with its weights as operand 1."""
    return Form(op, ("output_shape", 1, 0) if data else (), absorbs=("nn.bias_add", "add"))


def _quantized_sums(op: str, data: int = 0) -> Form:
    implied = (_zero_point(data), _zero_point(1), _scale(data), _scale(1))
    return replace(_sums(op, data), when=_takes_quantized, implied=implied, requantizes=True)


def _requantize_parameters() -> tuple[Getter, ...]:
    """Of a QUANTIZE; of a convolution, whose sums have no zero point, what its last step has."""

    def scale(node: Node) -> Any:
        if str(node.op) == "QUANTIZE":
            return _scale(0)(node)
        return _scale(2 if str(node.op) == "TRANSPOSE_CONV" else 0)(node) * _scale(1)(node)

    def zero_point(node: Node) -> Any:
        return _zero_point(0)(node) if str(node.op) == "QUANTIZE" else np.int32(0)

    return (scale, zero_point, *_pairs(None))


def _pad_value(node: Node) -> Any:
    data = node.inputs[0]
    return data and np.asarray(data.quantization.zero_points[0] if data.quantization else 0, data.dtype)


def _concatenated(getter: Callable[[int], Getter]) -> Getter:
    return lambda node: tuple(getter(place)(node) for place in range(len(node.inputs)))


def _numbers(given: Any) -> Any:
    return given.numpy() if hasattr(given, "numpy") else given


def _quantize(x: Value, scale: Any, zero_point: Any, axis: int = -1, out_dtype: Any = "int8") -> Value:
    quantization = Quantization(out_dtype, _numbers(scale), _numbers(zero_point), axis % max(len(x.shape or ()), 1))
    return _building.quantized(_building.call_one("QUANTIZE", x), quantization)


def _require_parameters(x: Value, scale: Any, zero_point: Any) -> None:
    own = x.quantization
    if own is None or own != Quantization(own.dtype, _numbers(scale), _numbers(zero_point), own.axis):
        raise Error(f"in TFLite a value carries its own scale and zero point, and {x!r} does not have these")


def _dequantize(x: Value, scale: Any, zero_point: Any, axis: int = -1) -> Value:
    _require_parameters(x, scale, zero_point)
    return _building.call_one("DEQUANTIZE", x)


def _requantize(x: Value, scale: Any, zero_point: Any, *output: Any, **attrs: Any) -> Value:
    _require_parameters(x, scale, zero_point)
    return _quantize(x, *output, **attrs)


def _clip(x: Value, a_min: float, a_max: float) -> Value:
    op = next((name for name, bounds in _BOUNDS.items() if bounds == (a_min, a_max)), None)
    if op is not None and x.quantization is None:
        return _building.call_one(op, x)
    for op, bound in (("MAXIMUM", a_min), ("MINIMUM", a_max)):
        own = x.quantization
        x = _building.call_one(op, x, _building.quantized(bound, own, x._model) if own else bound)
    return x


def _is_vector(value: Value) -> bool:
    return value.shape is not None and all(size == 1 for size in value.shape[:-1])


def _is_global(node: Node) -> bool:
    data, axes = node.inputs[0], constant_operand(node, 1)
    has_rank_4 = data is not None and len(data.shape or ()) == 4
    return has_rank_4 and axes is not None and sorted(np.ravel(axes) % 4) == [1, 2] and bool(node.attrs["keep_dims"])


_UNARY_IN_QNN = """ABS EXP LOG RSQRT SQRT TANH LEAKY_RELU SOFTMAX"""
_QNN = {
    **{f"qnn.{op.lower()}": (op, 1) for op in _UNARY_IN_QNN.split()},
    "qnn.add": ("ADD", 2),
    "qnn.avg_pool2d": ("AVERAGE_POOL_2D", 1),
    "qnn.hardswish": ("HARD_SWISH", 1),
    "qnn.mul": ("MUL", 2),
    "qnn.sigmoid": ("LOGISTIC", 1),
    "qnn.subtract": ("SUB", 2),
}

_FORMS = {
    **{op.lower(): Form(op, builds_with={}) for op in _SAME_NAME.split()},
    **{name: Form(op, builds_with={}) for name, op in _RENAMED.items()},
    **{name: Form(op) for name, op in _MATCHED_ONLY.items()},
    **{name: Form(op, (0, "axis"), builds_with={}) for name, op in _REDUCTIONS.items()},
    **{name: Form(op, when=_takes_quantized, implied=_pairs(*range(n), None)) for name, (op, n) in _QNN.items()},
    "argmax": Form("ARG_MAX", (0, "axis")),
    "argmin": Form("ARG_MIN", (0, "axis")),
    "broadcast_to": Form("BROADCAST_TO", (0, "shape"), builds_with={}),
    "clip": either(
        Form("RELU6", fused_as=("RELU", "RELU6", "RELU_N1_TO_1"), builds=_clip),
        Form("RELU_N1_TO_1"),
        Form("RELU_0_TO_1"),
        Form("RELU", when=_takes_quantized),
    ),
    "concatenate": Form("CONCATENATION", takes_tuple=True, builds_with={}),
    "cumsum": Form("CUMSUM", (0, "axis")),
    "expand_dims": Form("EXPAND_DIMS", (0, "axis"), builds_with={}),
    "image.resize2d": either(Form("RESIZE_BILINEAR", (0, "size")), Form("RESIZE_NEAREST_NEIGHBOR", (0, "size"))),
    "nn.batch_to_space_nd": Form("BATCH_TO_SPACE_ND", (0, "block_shape", "crops"), builds_with={}),
    "nn.bias_add": Form("ADD", last_operand=_is_vector),
    "nn.conv2d": either(_sums("CONV_2D"), _sums("DEPTHWISE_CONV_2D")),
    "nn.conv2d_transpose": _sums("TRANSPOSE_CONV", 2),
    "nn.conv3d": _sums("CONV_3D"),
    "nn.dense": replace(_sums("FULLY_CONNECTED"), builds_with={}),
    "nn.global_avg_pool2d": Form("MEAN", (0, "axis"), when=_is_global),
    "nn.matmul": Form("BATCH_MATMUL", builds_with={}),
    "nn.mirror_pad": Form("MIRROR_PAD", (0, "pad_width")),
    "nn.pad": either(Form("PAD", (0, "pad_width"), implied=(_pad_value,)), Form("PADV2", (0, "pad_width", 1))),
    "nn.relu": Form("RELU", fused_as=("RELU",), builds_with={}),
    "nn.space_to_batch_nd": Form("SPACE_TO_BATCH_ND", (0, "block_shape", "paddings"), builds_with={}),
    "qnn.concatenate": Form(
        "CONCATENATION",
        takes_tuple=True,
        when=_takes_quantized,
        implied=(_concatenated(_scale), _concatenated(_zero_point), *_pairs(None)),
    ),
    "qnn.conv2d": either(_quantized_sums("CONV_2D"), _quantized_sums("DEPTHWISE_CONV_2D")),
    "qnn.conv2d_transpose": _quantized_sums("TRANSPOSE_CONV", 2),
    "qnn.dense": _quantized_sums("FULLY_CONNECTED"),
    "qnn.dequantize": Form("DEQUANTIZE", when=_takes_quantized, implied=_pairs(0), builds=_dequantize),
    "qnn.quantize": Form(
        "QUANTIZE", when=lambda node: not _takes_quantized(node), implied=_pairs(None), builds=_quantize
    ),
    "qnn.requantize": Form("QUANTIZE", when=_takes_quantized, implied=_requantize_parameters(), builds=_requantize),
    "reshape": Form("RESHAPE", (0, "newshape"), builds_with={}),
    "reverse": Form("REVERSE_V2", (0, "axis"), builds_with={}),
    "split": either(Form("SPLIT", ("axis", 0)), Form("SPLIT_V", (0, "sizes", "axis"))),
    "stack": Form("PACK", takes_tuple=True, builds_with={}),
    "strided_slice": either(Form("STRIDED_SLICE", (0, "begin", "end", "strides")), Form("SLICE", (0, "begin", "size"))),
    "tile": Form("TILE", (0, "reps"), builds_with={}),
    "topk": Form("TOPK_V2", (0, "k")),
    "transpose": Form("TRANSPOSE", (0, "axes"), builds_with={}),
    "where": either(Form("SELECT_V2", builds_with={}), Form("SELECT")),
}


def _bound(side: int) -> Getter:
    """Relay clips the stored numbers of a quantized value."""

    def get(node: Node) -> Any:
        bounds = _BOUNDS.get(node.attrs.get(ACTIVATION, str(node.op)))
        quantization = node.outputs[0] and node.outputs[0].quantization
        if bounds is None or not quantization:
            return bounds and bounds[side]
        steps = np.float32(bounds[side]) / np.float32(quantization.scales[0])
        limits = np.iinfo(quantization.dtype)
        stored = quantization.zero_points[0] + np.trunc(float(steps) + np.copysign(0.5, steps))
        return float(np.clip(stored, limits.min, limits.max))

    return get


def _options(*names: str) -> Getter:
    return lambda node: [node.attrs.get(name, 1) for name in names]


def _sizes(place: int | None, axes: int | slice) -> Getter:
    def get(node: Node) -> Any:
        value = node.outputs[0] if place is None else node.inputs[place]
        return value.shape[axes] if value is not None and value.shape else None

    return get


_strides, _dilation = _options("stride_h", "stride_w"), _options("dilation_h_factor", "dilation_w_factor")
_kernel_size, _pool_size = _sizes(1, slice(1, 3)), _options("filter_height", "filter_width")


def _padding(window: Getter) -> Getter:
    """Top, left, bottom and right."""

    def get(node: Node) -> Any:
        if node.attrs["padding"] == "VALID":
            return [0] * 4
        return same_padding(_sizes(0, slice(1, 3))(node), window(node), _strides(node), _dilation(node))

    return get


def _groups(node: Node) -> Any:
    channels, each = _sizes(0, -1)(node), _sizes(1, -1)(node)
    return channels // each if isinstance(channels, int) and isinstance(each, int) and each else None


def _size_splits(node: Node) -> Any:
    sizes = constant_operand(node, 1)
    return sizes and list(accumulate(sizes[:-1]))


def _operand(place: int) -> Getter:
    return lambda node: constant_operand(node, place)


_CLIP: dict[str, str | Getter] = {"a_min": _bound(0), "a_max": _bound(1), "out_dtype": output_dtype}
_CONVOLUTION: dict[str, str | Getter] = {
    **_CLIP,
    "strides": _strides,
    "dilation": _dilation,
    "kernel_size": _kernel_size,
    "channels": _sizes(None, -1),
    "data_layout": fixed("NHWC"),
    "kernel_layout": fixed("OHWI"),
}
_POOL: dict[str, str | Getter] = {
    **_CLIP,
    "strides": _strides,
    "pool_size": _pool_size,
    "padding": _padding(_pool_size),
    "layout": fixed("NHWC"),
}
_RESIZE = {"layout": fixed("NHWC")}

_ATTRIBUTES: dict[str, Mapping[str, str | Getter]] = {
    **dict.fromkeys([*_BOUNDS, "ADD", "SUB", "MUL", "DIV"], _CLIP),
    **dict.fromkeys(_REDUCTIONS.values(), {"keepdims": "keep_dims"}),
    "AVERAGE_POOL_2D": _POOL,
    "BATCH_MATMUL": {"transpose_a": "adj_x", "transpose_b": "adj_y"},
    "CAST": {"dtype": "out_data_type"},
    "CONV_2D": {**_CONVOLUTION, "padding": _padding(_kernel_size), "groups": _groups},
    "DEPTHWISE_CONV_2D": {
        **_CONVOLUTION,
        "padding": _padding(_kernel_size),
        "groups": _sizes(0, -1),
        "kernel_layout": fixed("IHWO"),
    },
    "FULLY_CONNECTED": {**_CLIP, "units": _sizes(1, 0)},
    "LOG_SOFTMAX": {"axis": fixed(-1)},
    "MAX_POOL_2D": _POOL,
    "PAD": {"pad_mode": fixed("constant")},
    "PADV2": {"pad_mode": fixed("constant"), "pad_width": _operand(1)},
    "QUANTIZE": {"out_dtype": output_dtype},
    "RESIZE_BILINEAR": {**_RESIZE, "method": fixed("linear")},
    "RESIZE_NEAREST_NEIGHBOR": {**_RESIZE, "method": fixed("nearest_neighbor")},
    "SOFTMAX": {"axis": fixed(-1)},
    "SPLIT": {"axis": _operand(0), "indices_or_sections": lambda node: len(node.outputs)},
    "SPLIT_V": {"indices_or_sections": _size_splits},
    "SQUEEZE": {"axis": "squeeze_dims"},
    "TRANSPOSE_CONV": _CONVOLUTION,
}

_OP_PATTERNS = {
    op: kind
    for kind, ops in enumerate(
        [
            "IDENTITY",
            "BROADCAST_TO EXPAND_DIMS TILE",
            """CONCATENATION DEPTH_TO_SPACE GATHER GATHER_ND MIRROR_PAD PACK PAD PADV2 RESHAPE RESIZE_BILINEAR
            RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TRANSPOSE UNPACK""",
            "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
            "AVERAGE_POOL_2D BATCH_MATMUL CONV_2D CONV_3D DEPTHWISE_CONV_2D FULLY_CONNECTED MAX_POOL_2D TRANSPOSE_CONV",
        ]
    )
    for op in ops.split()
}


def _result_count(op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> int | None:
    if op == "SPLIT_V" and len(operands) > 1 and (shape := np.shape(operands[1])) and isinstance(shape[0], int):
        return shape[0]
    count: int | None = attrs.get("num_splits", attrs.get("num"))
    return count


TFLITE = Aliases(_FORMS, _ATTRIBUTES, _OP_PATTERNS, _result_count, "IDENTITY", ACTIVATION)
