"""Relay's operator names, forms and attributes, in TensorFlow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _building
from ._aliases import Aliases, Form, constant_operand, either, fixed, output_dtype, same_padding

if TYPE_CHECKING:
    from ._graph import Node, Value

    Getter = Callable[[Node], Any]

_SAME_NAME = """abs acos acosh asin asinh atan atanh bitwise_and bitwise_or bitwise_xor cast ceil cos cosh equal erf exp
    floor floor_mod greater greater_equal less less_equal log logical_and logical_not logical_or maximum minimum
    not_equal ones_like rsqrt sigmoid sign sin sinh sqrt squeeze tan tanh zeros_like"""
_RENAMED = {
    "bitwise_not": "Invert",
    "copy": "Identity",
    "floor_divide": "FloorDiv",
    "isfinite": "IsFinite",
    "isinf": "IsInf",
    "isnan": "IsNan",
    "multiply": "Mul",
    "negative": "Neg",
    "nn.leaky_relu": "LeakyRelu",
    "nn.log_softmax": "LogSoftmax",
    "nn.matmul": "MatMul",
    "nn.relu": "Relu",
    "nn.softmax": "Softmax",
    "power": "Pow",
    "shape_of": "Shape",
    "subtract": "Sub",
}
#: These have other defaults or conventions in Relay, so its names match them and do not build them.
_MATCHED_ONLY = {
    "gather_nd": "GatherNd",
    "nn.avg_pool2d": "AvgPool",
    "nn.bias_add": "BiasAdd",
    "nn.batch_matmul": "BatchMatMulV2 BatchMatMul BatchMatMulV3",
    "nn.batch_norm": "FusedBatchNormV3 FusedBatchNorm FusedBatchNormV2",
    "nn.conv2d": "Conv2D DepthwiseConv2dNative",
    "nn.conv3d": "Conv3D",
    "nn.dense": "MatMul",
    "nn.depth_to_space": "DepthToSpace",
    "nn.lrn": "LRN",
    "nn.max_pool2d": "MaxPool",
    "nn.space_to_depth": "SpaceToDepth",
    "round": "Round",
}
_REDUCTIONS = ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")


def _clip(x: Value, a_min: float, a_max: float) -> Value:
    if (a_min, a_max) == (0, 6):
        return _building.call_one("Relu6", x)
    return _building.call_one("ClipByValue", x, a_min, a_max)


def _divide(a: Any, b: Any) -> Value:
    is_integral = any(hasattr(each, "producer") and np.dtype(each.dtype).kind in "iu" for each in (a, b))
    return _building.call_one("Div" if is_integral else "RealDiv", a, b)


def _concatenate(values: Sequence[Value], axis: int = 0) -> Value:
    return _building.call_one("ConcatV2", *values, axis)


_FORMS = {
    **{name: Form(name.title().replace("_", ""), builds_with={}) for name in _SAME_NAME.split()},
    **{name: Form(op, builds_with={}) for name, op in _RENAMED.items()},
    **{name: either(*map(Form, ops.split())) for name, ops in _MATCHED_ONLY.items()},
    **{op.lower(): Form(op, (0, "axis"), builds_with={}) for op in _REDUCTIONS},
    "add": either(Form("AddV2", builds_with={}), Form("Add")),
    "argmax": Form("ArgMax", (0, "axis")),
    "argmin": Form("ArgMin", (0, "axis")),
    "broadcast_to": Form("BroadcastTo", (0, "shape"), builds_with={}),
    "clip": either(Form("ClipByValue", (0, "a_min", "a_max"), builds=_clip), Form("Relu6")),
    "concatenate": Form("ConcatV2", takes_tuple=True, after_tuple=1, builds=_concatenate),
    "cumsum": Form("Cumsum", (0, "axis")),
    "divide": either(Form("RealDiv", builds=_divide), Form("Div")),
    "expand_dims": Form("ExpandDims", (0, "axis"), builds_with={}),
    "image.resize2d": either(Form("ResizeBilinear", (0, "size")), Form("ResizeNearestNeighbor", (0, "size"))),
    "nn.batch_to_space_nd": Form("BatchToSpaceND", (0, "block_shape", "crops"), builds_with={}),
    "nn.conv2d_transpose": Form("Conv2DBackpropInput", ("output_shape", 1, 0)),
    "nn.mirror_pad": Form("MirrorPad", (0, "pad_width")),
    "nn.pad": either(
        Form("Pad", (0, "pad_width"), implied=(lambda node: np.zeros((), output_dtype(node)),)),
        Form("PadV2", (0, "pad_width", 1)),
    ),
    "nn.space_to_batch_nd": Form("SpaceToBatchND", (0, "block_shape", "paddings"), builds_with={}),
    "reshape": Form("Reshape", (0, "newshape"), builds_with={}),
    "reverse": Form("ReverseV2", (0, "axis"), builds_with={}),
    "split": either(Form("Split", ("axis", 0)), Form("SplitV", (0, "sizes", "axis"))),
    "stack": Form("Pack", takes_tuple=True, builds_with={}),
    "strided_slice": either(Form("StridedSlice", (0, "begin", "end", "strides")), Form("Slice", (0, "begin", "size"))),
    "take": either(Form("GatherV2", (0, 1, "axis")), Form("Gather")),
    "tile": Form("Tile", (0, "reps"), builds_with={}),
    "topk": Form("TopKV2", (0, "k")),
    "transpose": Form("Transpose", (0, "axes"), builds_with={}),
    "where": either(Form("SelectV2", builds_with={}), Form("Select")),
}


def _of_image(node: Node, items: Sequence[Any] | None, axes: str) -> list[Any] | None:
    """Of a list with an item for each axis of the node's format, those for `axes`."""
    return [items[node.attrs["data_format"].index(axis)] for axis in axes] if items else None


def _spatial(name: str) -> Getter:
    return lambda node: _of_image(node, node.attrs.get(name, [1] * 4), "HW")


def _shape(value: Value | None) -> Sequence[Any] | None:
    return None if value is None else value.shape


def _kernel_size(node: Node) -> Any:
    return (shape := _shape(node.inputs[1])) and list(shape[:2])


def _channels(node: Node) -> Any:
    return (found := _of_image(node, _shape(node.outputs[0]), "C")) and found[0]


def _groups(node: Node) -> Any:
    channels, kernel = _of_image(node, _shape(node.inputs[0]), "C"), _shape(node.inputs[1])
    if not (channels and kernel and isinstance(channels[0], int) and isinstance(kernel[2], int) and kernel[2]):
        return None
    return channels[0] // kernel[2] if str(node.op) == "Conv2D" else channels[0]


def _padding(window: Getter) -> Getter:
    """Top, left, bottom and right."""

    def get(node: Node) -> Any:
        if node.attrs["padding"] != "SAME":
            pairs = node.attrs.get("explicit_paddings") or [0] * 8
            return [*(_of_image(node, pairs[::2], "HW") or ()), *(_of_image(node, pairs[1::2], "HW") or ())]
        sizes = _of_image(node, _shape(node.inputs[0]), "HW")
        return same_padding(sizes, window(node), _spatial("strides")(node), _spatial("dilations")(node))

    return get


def _batch_norm_axis(node: Node) -> int:
    return int(node.attrs["data_format"].index("C"))


_CONVOLUTION: dict[str, str | Getter] = {
    "strides": _spatial("strides"),
    "dilation": _spatial("dilations"),
    "kernel_size": _kernel_size,
    "channels": _channels,
    "data_layout": "data_format",
    "out_dtype": output_dtype,
}
_FORWARD: dict[str, str | Getter] = {**_CONVOLUTION, "padding": _padding(_kernel_size), "groups": _groups}
_POOL: dict[str, str | Getter] = {
    "strides": _spatial("strides"),
    "pool_size": _spatial("ksize"),
    "padding": _padding(_spatial("ksize")),
    "layout": "data_format",
}

_ATTRIBUTES: dict[str, Mapping[str, str | Getter]] = {
    **dict.fromkeys(_REDUCTIONS, {"keepdims": "keep_dims"}),
    **dict.fromkeys(_MATCHED_ONLY["nn.batch_matmul"].split(), {"transpose_a": "adj_x", "transpose_b": "adj_y"}),
    **dict.fromkeys(_MATCHED_ONLY["nn.batch_norm"].split(), {"axis": _batch_norm_axis}),
    **dict.fromkeys(["Softmax", "LogSoftmax"], {"axis": fixed(-1)}),
    "AvgPool": _POOL,
    "BiasAdd": {"axis": lambda node: 1 if node.attrs["data_format"] == "NCHW" else -1},
    "Cast": {"dtype": "DstT"},
    "ConcatV2": {"axis": lambda node: constant_operand(node, len(node.inputs) - 1)},
    "Conv2D": {**_FORWARD, "kernel_layout": fixed("HWIO")},
    "Conv2DBackpropInput": {**_CONVOLUTION, "kernel_layout": fixed("HWOI")},
    "DepthwiseConv2dNative": {**_FORWARD, "kernel_layout": fixed("HWOI")},
    "GatherV2": {"axis": lambda node: constant_operand(node, 2)},
    "MaxPool": _POOL,
    "PadV2": {"pad_width": lambda node: constant_operand(node, 1)},
    "Relu6": {"a_min": fixed(0.0), "a_max": fixed(6.0)},
    "ResizeBilinear": {"layout": fixed("NHWC"), "method": fixed("linear")},
    "ResizeNearestNeighbor": {"layout": fixed("NHWC"), "method": fixed("nearest_neighbor")},
    "Shape": {"dtype": "out_type"},
    "Split": {"axis": lambda node: constant_operand(node, 0), "indices_or_sections": "num_split"},
    "Squeeze": {"axis": "squeeze_dims"},
}

_OP_PATTERNS = {
    op: kind
    for kind, ops in enumerate(
        [
            "ClipByValue Identity",
            "BiasAdd BroadcastTo ExpandDims Tile",
            """ConcatV2 DepthToSpace Gather GatherNd GatherV2 MirrorPad Pack Pad PadV2 Reshape ResizeBilinear
            ResizeNearestNeighbor Slice SpaceToDepth Split SplitV Squeeze StridedSlice Transpose Unpack""",
            " ".join((*_REDUCTIONS, "ArgMax", "ArgMin")),
            "AvgPool BatchMatMul BatchMatMulV2 Conv2D Conv2DBackpropInput Conv3D DepthwiseConv2dNative MatMul MaxPool",
        ]
    )
    for op in ops.split()
}


def _result_count(op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> int | None:
    count: int | None = attrs.get("num_split", attrs.get("num"))
    return len(operands) if op in ("IdentityN", "ShapeN") else count


TENSORFLOW = Aliases(_FORMS, _ATTRIBUTES, _OP_PATTERNS, _result_count)
