"""Relay's operator names, forms and attributes, in ONNX."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from ._aliases import Aliases, Form, constant_operand, output_dtype

if TYPE_CHECKING:
    from ._graph import Node, Value

    Getter = Callable[[Node], Any]

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Equal Erf Exp Floor Greater IsNaN Less Log
    Sigmoid Sign Sin Sinh Sqrt Tan Tanh Transpose Where"""
_RENAMED = {
    "bitwise_and": "BitwiseAnd",
    "bitwise_not": "BitwiseNot",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "cast": "Cast",
    "cast_like": "CastLike",
    "copy": "Identity",
    "divide": "Div",
    "greater_equal": "GreaterOrEqual",
    "less_equal": "LessOrEqual",
    "logical_and": "And",
    "logical_not": "Not",
    "logical_or": "Or",
    "logical_xor": "Xor",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "nn.batch_norm": "BatchNormalization",
    "nn.leaky_relu": "LeakyRelu",
    "nn.log_softmax": "LogSoftmax",
    "nn.relu": "Relu",
    "nn.softmax": "Softmax",
    "power": "Pow",
    "subtract": "Sub",
}
#: These have other defaults or conventions in Relay, so its names match them and do not build them.
_MATCHED_ONLY = {
    "argmax": "ArgMax",
    "argmin": "ArgMin",
    "gather": "GatherElements",
    "gather_nd": "GatherND",
    "isinf": "IsInf",
    "nn.depth_to_space": "DepthToSpace",
    "nn.group_norm": "GroupNormalization",
    "nn.instance_norm": "InstanceNormalization",
    "nn.lrn": "LRN",
    "nn.prelu": "PRelu",
    "nn.space_to_depth": "SpaceToDepth",
    "round": "Round",
    "scatter_elements": "ScatterElements",
    "scatter_nd": "ScatterND",
    "shape_of": "Shape",
    "take": "Gather",
}
_REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "max": "ReduceMax", "min": "ReduceMin", "prod": "ReduceProd"}


def _shape(node: Node, index: int) -> tuple[Any, ...]:
    operand = node.inputs[index] if index < len(node.inputs) else None
    return (operand.shape or ()) if operand is not None else ()


def _spatial_rank(node: Node) -> int:
    return len(node.attrs.get("kernel_shape", ())) or len(_shape(node, 0) or _shape(node, 1)) - 2


def _slides(count: int) -> Callable[[Node], bool]:
    return lambda node: _spatial_rank(node) == count


def _has(**wanted: Any) -> Callable[[Node], bool]:
    return lambda node: all(node.attrs[name] == value for name, value in wanted.items())


def _is_vector(value: Value) -> bool:
    """It varies along one axis at most."""
    return value.shape is not None and sum(size != 1 for size in value.shape) <= 1


_PLAIN_GEMM = {"transA": 0, "transB": 1, "alpha": 1.0, "beta": 1.0}

_FORMS = {
    **{op.lower(): Form(op, builds_with={}) for op in _SAME_NAME.split()},
    **{name: Form(op, builds_with={}) for name, op in _RENAMED.items()},
    **{name: Form(op) for name, op in _MATCHED_ONLY.items()},
    **{name: Form(op, (0, "axis"), builds_with={"keepdims": 0}) for name, op in _REDUCTIONS.items()},
    **{f"nn.conv{n}d": Form("Conv", when=_slides(n), absorbs=("nn.bias_add",)) for n in (1, 2, 3)},
    **{f"nn.conv{n}d_transpose": Form("ConvTranspose", when=_slides(n), absorbs=("nn.bias_add",)) for n in (1, 2, 3)},
    **{f"nn.max_pool{n}d": Form("MaxPool", when=_slides(n)) for n in (1, 2, 3)},
    **{f"nn.avg_pool{n}d": Form("AveragePool", when=_slides(n)) for n in (1, 2, 3)},
    "broadcast_to": Form("Expand", (0, "shape"), builds_with={}),
    "clip": Form("Clip", (0, "a_min", "a_max"), builds_with={}),
    "concatenate": Form("Concat", takes_tuple=True, builds_with={"axis": 0}),
    "cumsum": Form("CumSum", (0, "axis")),
    "einsum": Form("Einsum", takes_tuple=True, builds_with={}),
    "expand_dims": Form("Unsqueeze", (0, "axes")),
    "floor_mod": Form("Mod", when=_has(fmod=0), builds_with={"fmod": 0}),
    "image.resize2d": Form("Resize", (0, "roi", "scales", "sizes"), when=_slides(2)),
    "left_shift": Form("BitShift", when=_has(direction="LEFT"), builds_with={"direction": "LEFT"}),
    "mod": Form("Mod", when=_has(fmod=1), builds_with={"fmod": 1}),
    "nn.batch_flatten": Form("Flatten", when=_has(axis=1), builds_with={}),
    "nn.batch_matmul": Form("MatMul", when=lambda node: len(_shape(node, 0)) == len(_shape(node, 1)) >= 3),
    "nn.bias_add": Form("Add", last_operand=_is_vector),
    "nn.dense": Form("Gemm", when=_has(**_PLAIN_GEMM), absorbs=("nn.bias_add", "add"), builds_with={"transB": 1}),
    "nn.dropout": Form("Dropout", (0, "rate", "training_mode")),
    "nn.global_avg_pool2d": Form("GlobalAveragePool", when=_slides(2), builds_with={}),
    "nn.global_max_pool2d": Form("GlobalMaxPool", when=_slides(2), builds_with={}),
    "nn.layer_norm": Form("LayerNormalization"),
    "nn.matmul": Form("MatMul", builds_with={}),
    "nn.pad": Form("Pad", (0, "pads", 1, "axes"), zero=(1, lambda node: node.inputs[0])),
    "qnn.dequantize": Form("DequantizeLinear", (0, 1, 2), zero=(2, lambda node: node.inputs[0])),
    "qnn.quantize": Form("QuantizeLinear", (0, 1, 2), zero=(2, lambda node: node.outputs[0])),
    "reshape": Form("Reshape", (0, "newshape"), builds_with={}),
    "right_shift": Form("BitShift", when=_has(direction="RIGHT"), builds_with={"direction": "RIGHT"}),
    "split": Form("Split", (0, "sizes")),
    "squeeze": Form("Squeeze", (0, "axis"), builds_with={}),
    "strided_slice": Form("Slice", (0, "begin", "end", "axes", "strides"), builds_with={}),
    "tile": Form("Tile", (0, "reps"), builds_with={}),
    "topk": Form("TopK", (0, "k")),
}


def _layout(prefix: str) -> Getter:
    return lambda node: prefix + "DHW"[-_spatial_rank(node) :] if 1 <= _spatial_rank(node) <= 3 else None


def _padding(node: Node) -> Any:
    return node.attrs.get("pads") if node.attrs["auto_pad"] in ("NOTSET", "VALID") else None


def _indices_or_sections(node: Node) -> Any:
    if len(node.inputs) == 1:
        return len(node.outputs)
    sizes = constant_operand(node, 1)
    return sizes and list(accumulate(sizes[:-1]))


def _pad_width(node: Node) -> Any:
    pads = constant_operand(node, 1) if len(node.inputs) < 4 else None
    return pads and np.reshape(pads, (2, -1)).T.tolist()


def _output_channels(node: Node) -> Any:
    shape = node.outputs[0] and node.outputs[0].shape
    return shape[1] if shape and len(shape) > 1 else None


def _only_axis(node: Node) -> Any:
    axes = np.ravel(constant_operand(node, 1))
    return axes.tolist()[0] if axes.size == 1 else None


_WINDOW: dict[str, str | Getter] = {"padding": _padding, "dilation": "dilations"}
_CONVOLUTION: dict[str, str | Getter] = {
    **_WINDOW,
    "kernel_size": "kernel_shape",
    "groups": "group",
    "channels": _output_channels,
    "data_layout": _layout("NC"),
}
_POOL: dict[str, str | Getter] = {**_WINDOW, "pool_size": "kernel_shape", "layout": _layout("NC")}

_ATTRIBUTES: dict[str, dict[str, str | Getter]] = {
    "AveragePool": _POOL,
    "BatchNormalization": {"axis": lambda _: 1, "center": lambda _: True, "scale": lambda _: True},
    "Cast": {"dtype": "to"},
    "Clip": {
        "a_min": lambda node: constant_operand(node, 1, -np.inf),
        "a_max": lambda node: constant_operand(node, 2, np.inf),
    },
    "Conv": {**_CONVOLUTION, "kernel_layout": _layout("OI")},
    "ConvTranspose": {**_CONVOLUTION, "kernel_layout": _layout("IO")},
    "DepthToSpace": {"block_size": "blocksize"},
    "Gemm": {"units": _output_channels},
    "GlobalAveragePool": {"layout": _layout("NC")},
    "GlobalMaxPool": {"layout": _layout("NC")},
    "MatMul": {"transpose_a": lambda _: False, "transpose_b": lambda _: False},
    "MaxPool": _POOL,
    "Pad": {"pad_mode": "mode", "pad_width": _pad_width},
    "QuantizeLinear": {"out_dtype": output_dtype},
    "Slice": {"strides": lambda node: constant_operand(node, 4, [1] * len(constant_operand(node, 1) or ()))},
    "SpaceToDepth": {"block_size": "blocksize"},
    "Split": {"indices_or_sections": _indices_or_sections},
    "Transpose": {"axes": "perm"},
    "Unsqueeze": {"axis": _only_axis},
}

_OP_PATTERNS = {
    op: kind
    for kind, ops in enumerate(
        [
            "CastLike Clip Identity",
            "BatchNormalization Expand Tile Unsqueeze",
            """Concat DepthToSpace Flatten Gather GatherElements GatherND Pad Reshape Resize Slice SpaceToDepth Split
            Squeeze Transpose""",
            """ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
            ReduceSum ReduceSumSquare""",
            "AveragePool Conv ConvTranspose Gemm GlobalAveragePool GlobalMaxPool MatMul MaxPool",
        ]
    )
    for op in ops.split()
}


def _result_count(op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> int | None:
    if op != "Split":
        return None
    if len(operands) < 2 or operands[1] is None:
        return attrs.get("num_outputs")
    shape = np.shape(operands[1])
    return shape[0] if shape and isinstance(shape[0], int) else None


ONNX = Aliases(_FORMS, _ATTRIBUTES, _OP_PATTERNS, _result_count)
