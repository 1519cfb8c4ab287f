#!/usr/bin/env python3
"""Write small valid models, each a trap for a plausible but wrong graph rewrite.

Usage: make_hazards.py OUT_DIR

For each case it writes NAME.onnx with NAME.inputs0.npz, and NAME.inputs1.npz where a second
shape or branch matters. The right answer is what NAME.onnx gives under ONNX Runtime with
optimizations disabled. An optimized model must give it too, keep the graph's inputs and
outputs, and stay under twice the original file size + 2 MiB. An inputs file may override an
initializer that is also a graph input.
"""

import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

# Input name -> a shape to fill with noise (tuple) or the values themselves (list or scalar).
Feed = Mapping[str, tuple[int, ...] | list | float]


@dataclass(frozen=True)
class Case:
    """A graph in ONNX text syntax, from its signature on, and the inputs to run it with.

    A tensor declared between < and > without values becomes an initializer filled with noise.
    An input that a feed leaves out gets noise of its declared shape, unless it has a default.
    """

    name: str
    text: str
    feeds: Sequence[Feed] = ({},)
    opset: int = 18
    ir_version: int = 9


# Many cases end in a Neg because optimizers tend to spare the node that writes a graph output.
CASES = [
    # Folding BatchNormalization into a Conv whose own result is also a graph output.
    Case(
        "conv_bn_tapped_output",
        """
        (float[1,3,6,6] x) => (float[1,4,4,4] c, float[1,4,4,4] y)
        <float[4,3,3,3] w, float[4] b, float[4] g, float[4] h, float[4] mean, float[4] var> {
            c = Conv(x, w, b)  n = BatchNormalization(c, g, h, mean, var)  y = Neg(n)
        }""",
    ),
    # Scaling a weight in place when a second Conv, with other statistics, shares it.
    Case(
        "conv_bn_shared_weight",
        """
        (float[1,3,6,6] x, float[1,3,6,6] z) => (float[1,4,4,4] y)
        <float[4,3,3,3] w, float[4] b, float[4] g1, float[4] g2, float[4] h, float[4] mean, float[4] var> {
            c1 = Conv(x, w, b)  n1 = BatchNormalization(c1, g1, h, mean, var)
            c2 = Conv(z, w, b)  n2 = BatchNormalization(c2, g2, h, mean, var)
            y = Sub(n1, n2)
        }""",
    ),
    # A grouped ConvTranspose weight is [in, out/groups, ...]: no one axis holds the output channels.
    Case(
        "convtranspose_bn_grouped",
        """
        (float[1,4,3,3] x) => (float[1,4,5,5] y)
        <float[4,2,3,3] w, float[4] b, float[4] g, float[4] h, float[4] mean, float[4] var> {
            c = ConvTranspose<group = 2>(x, w, b)
            n = BatchNormalization<epsilon = 0.1>(c, g, h, mean, var)  y = Neg(n)
        }""",
    ),
    # A [4] addend after a Conv with 4 channels runs along the width: it is not a bias.
    Case(
        "conv_add_along_width",
        """
        (float[1,3,6,6] x) => (float[1,4,4,4] y) <float[4,3,3,3] w, float[4] k> {
            c = Conv(x, w)  a = Add(c, k)  y = Neg(a)
        }""",
    ),
    # Conv pads with zeros, so it cannot absorb a Pad with another value or mode.
    Case(
        "pad_conv_not_zeros",
        """
        (float[1,2,5,5] x) => (float[1,3,5,5] filled, float[1,3,5,5] mirrored)
        <float[3,2,3,3] w, int64[8] pads = {0,0,1,1,0,0,1,1}, float fill = {1.5}> {
            p = Pad(x, pads, fill)  filled = Conv<pads = [0,0,0,0]>(p, w)
            q = Pad<mode = "reflect">(x, pads)  mirrored = Conv<pads = [0,0,0,0]>(q, w)
        }""",
    ),
    # Explicit pads cannot be added to a Conv that keeps its auto_pad.
    Case(
        "pad_conv_auto_pad",
        """
        (float[1,2,5,5] x) => (float[1,3,7,7] same, float[1,3,5,5] valid)
        <float[3,2,3,3] w, int64[8] even = {0,0,1,1,0,0,1,1}, int64[8] uneven = {0,0,2,0,0,0,0,2}> {
            p = Pad(x, even)  same = Conv<auto_pad = "SAME_UPPER">(p, w)
            q = Pad(x, uneven)  valid = Conv<auto_pad = "VALID">(q, w)
        }""",
    ),
    # MaxPool ignores its own padding, while zeros from a Pad beat negative values.
    Case(
        "pad_maxpool_zeros",
        """
        (float[1,1,2,3] x) => (float[1,1,3,4] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
            p = Pad(x, pads)  m = MaxPool<kernel_shape = [2,2]>(p)  y = Neg(m)
        }""",
        [{"x": [[[[-1, -2, -3], [-4, -5, -6]]]]}],
    ),
    # Folding BatchNormalization into a Gemm as if alpha and beta were 1 and nothing were transposed.
    Case(
        "gemm_bn_alpha_beta",
        """
        (float[3,4] x) => (float[3,4] y)
        <float[4,4] w, float[4] b, float[4] g, float[4] h, float[4] mean, float[4] var> {
            m = Gemm<alpha = 0.5, beta = 3.0, transB = 1>(x, w, b)
            n = BatchNormalization(m, g, h, mean, var)  y = Neg(n)
        }""",
    ),
    # Gemm's C cannot enlarge the product, but the addend after a MatMul can.
    Case(
        "matmul_add_enlarges",
        """
        (float[3,4] x) => (float[2,3,5] y) <float[4,5] w, float[2,1,5] b> {
            m = MatMul(x, w)  a = Add(m, b)  y = Neg(a)
        }""",
    ),
    # A Transpose with perm [0,1] moves nothing, so it must not flip transA.
    Case(
        "gemm_identity_transpose",
        """
        (float[4,4] x) => (float[4,5] y) <float[4,5] w, float[5] b> {
            t = Transpose<perm = [0,1]>(x)  m = Gemm(t, w, b)  y = Neg(m)
        }""",
    ),
    # A 0 in the second Reshape copies a dimension of the first one's result, not of its input.
    Case(
        "reshape_chain_zero",
        """
        (float[N,3,4] x) => (float[6,M] y) <int64[3] first = {6,2,-1}, int64[2] second = {0,-1}> {
            a = Reshape(x, first)  b = Reshape(a, second)  y = Neg(b)
        }""",
        [{"x": (2, 3, 4)}, {"x": (4, 3, 4)}],
    ),
    # Merged Reshapes of an empty tensor must keep allowzero, or the 0 turns into a copy.
    Case(
        "reshape_allowzero_empty",
        """
        (float[0,4] x, float[5,2] z) => (float[5,2] y)
        <int64[3] first = {2,2,-1}, int64[2] second = {5,0}> {
            a = Reshape(x, first)  b = Reshape<allowzero = 1>(a, second)  y = Concat<axis = 1>(b, z)
        }""",
    ),
    # A decoder's first step has an empty cache, and a -1 cannot be inferred beside a dimension of 0.
    Case(
        "reshape_empty_past",
        """
        (float[batch,past,8] x) => (float[?,?,4] y) <int64[2] twice = {2,1}, int64[1] four = {4}> {
            lead = Shape<end = 2>(x)  rows = Mul(lead, twice)  target = Concat<axis = 0>(rows, four)
            r = Reshape<allowzero = 1>(x, target)  y = Neg(r)
        }""",
        [{"x": (2, 3, 8)}, {"x": (2, 0, 8)}],
    ),
    # The dimension name declared for an inner value or an output proves nothing: this Slice shortens.
    Case(
        "declared_dim_lies",
        """
        (float[N] x) => (float[N] y, int64[1] length)
        <int64[1] one = {1}, int64[1] last = {9223372036854775807}> {
            s = Slice(x, one, last)  y = Neg(s)
            before = Shape(x)  after = Shape(y)  length = Sub(before, after)
        }""",
        [{"x": (5,)}, {"x": (2,)}],
    ),
    # A round trip through an integer truncates, so the two Casts do not cancel.
    Case(
        "cast_through_int",
        """
        (float[5] x) => (float[5] y) {
            i = Cast<to = 6>(x)  f = Cast<to = 1>(i)  y = Neg(f)
        }""",
        [{"x": [-2.75, -0.5, 0.25, 1.5, 7.875]}],
    ),
    # x + 0 and x * 1 are not no-ops when the constant adds rows or only raises the rank.
    Case(
        "unit_operand_broadcasts",
        """
        (float[4] x) => (float[3,4] rows, float[1,1,4] ranked)
        <float[3,1] zeros = {0,0,0}, float[1,1,1] one = {1}> {
            a = Add(x, zeros)  rows = Neg(a)
            m = Mul(x, one)  ranked = Neg(m)
        }""",
    ),
    # Slices that span a whole axis still reverse it or skip elements.
    Case(
        "slice_full_span_steps",
        """
        (float[N,4] x) => (float[N,4] reversed, float[M,4] strided)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] back = {-1},
         int64[1] lowest = {-9223372036854775807}, int64[1] highest = {9223372036854775807}> {
            r = Slice(x, back, lowest, one, back)  reversed = Neg(r)
            s = Slice(x, zero, highest, zero, two)  strided = Neg(s)
        }""",
        [{"x": (5, 4)}, {"x": (2, 4)}],
    ),
    # Axes 1 and -1 are the same axis, and adding a start to INT64_MAX overflows.
    Case(
        "slice_chain_same_axis",
        """
        (float[2,8] x) => (float[2,5] y)
        <int64[1] one = {1}, int64[1] two = {2}, int64[1] last = {-1},
         int64[1] highest = {9223372036854775807}> {
            a = Slice(x, two, highest, one, one)  b = Slice(a, one, highest, last, one)  y = Neg(b)
        }""",
    ),
    # An initializer that is also an input is only a default: it must not be folded or dropped.
    Case(
        "overridable_initializer",
        """
        (float[4] x, float gain, float[4] shift) => (float[4] y)
        <float gain = {1}, float[4] shift = {1,2,3,4}, float two = {2}> {
            m = Mul(x, gain)  s = Mul(shift, two)  y = Add(m, s)
        }""",
        [{}, {"gain": -3.0, "shift": [10, 20, 30, 40]}],
    ),
    # Inlining two decided Ifs brings their equally named values and initializers into one scope.
    Case(
        "if_inline_name_clash",
        """
        (float[3] x) => (float[3] y) <bool yes = {1}, bool no = {0}> {
            a = If(yes) <
                then_branch = a1 () => (float[3] r) <float k = {2}> { t = Mul(x, k)  r = Sin(t) },
                else_branch = a2 () => (float[3] r) { r = Abs(x) }>
            b = If(no) <
                then_branch = b1 () => (float[3] r) { r = Neg(x) },
                else_branch = b2 () => (float[3] r) <float k = {5}> { t = Add(x, k)  r = Cos(t) }>
            y = Sub(a, b)
        }""",
    ),
    # Values read only inside a nested body look dead, or fusable, from the outer graph.
    Case(
        "loop_captures_outer",
        """
        (float[2,3] x, int64 trips, bool flag) => (float[2,3] y)
        <float[3,3] w, float[3] b, float[3] inner_only, bool go = {1}> {
            m = MatMul(x, w)  start = Add(m, b)  alias = Identity(x)
            y = Loop(trips, go, start) <
                body = step (int64 i, bool more, float[2,3] acc) => (bool again, float[2,3] next) {
                    again = Identity(more)
                    d = If(flag) <
                        then_branch = t () => (float[2,3] u) { u = Mul(m, inner_only) },
                        else_branch = e () => (float[2,3] v) { v = Tanh(alias) }>
                    next = Add(acc, d)
                }>
        }""",
        [{"trips": 3, "flag": True}, {"trips": 2, "flag": False}],
    ),
    # Two identical random nodes are two draws, not a common subexpression.
    Case(
        "random_twins",
        """
        (float[64] x) => (bool differ) <float zero = {0}> {
            a = RandomNormalLike(x)  b = RandomNormalLike(x)
            d = Sub(a, b)  gap = ReduceL1<keepdims = 0>(d)  differ = Greater(gap, zero)
        }""",
    ),
    # A random node has no inputs, yet folding or hoisting it gives every iteration the same draw.
    Case(
        "random_in_loop",
        """
        (int64 trips) => (bool differ) <bool go = {1}, float zero = {0}, int64[1] rows = {0}> {
            draws = Loop(trips, go) <body = step (int64 i, bool more) => (bool again, float[16] draw) {
                again = Identity(more)  r = RandomUniform<shape = [16]>()  draw = Neg(r)
            }>
            top = ReduceMax(draws, rows)  bottom = ReduceMin(draws, rows)
            d = Sub(top, bottom)  gap = ReduceL1<keepdims = 0>(d)  differ = Greater(gap, zero)
        }""",
        [{"trips": 4}],
    ),
    # Dropout with training_mode set really drops values.
    Case(
        "dropout_training",
        """
        (float[256] x) => (bool dropped) <float ratio = {0.5}, bool training = {1}, float zero = {0}> {
            e = Exp(x)  d = Dropout(e, ratio, training)
            low = ReduceMin<keepdims = 0>(d)  dropped = Equal(low, zero)
        }""",
    ),
    # These Identity nodes are all that gives three of the outputs their names.
    Case(
        "identity_names_outputs",
        """
        (float[3] x) => (float[3] copy, float[3] r, float[3] first, float[3] second) {
            copy = Identity(x)  r = Sin(x)  first = Identity(r)  second = Identity(r)
        }""",
    ),
    # Folded integer Div truncates toward zero; Mod takes the divisor's sign unless fmod is set.
    Case(
        "int_div_mod_signs",
        """
        (int64[4] x) => (int64[4] quotient, int64[4] modulo, int64[4] remainder)
        <int64[4] a = {-11,11,-11,11}, int64[4] b = {4,-4,-4,4}> {
            q = Div(a, b)  quotient = Add(x, q)
            m = Mod(a, b)  modulo = Add(x, m)
            r = Mod<fmod = 1>(a, b)  remainder = Add(x, r)
        }""",
        [{"x": [0, 100, 200, 300]}],
    ),
    # When two clamps do not overlap, the later one decides; intersecting the bounds is wrong.
    Case(
        "clamps_disjoint",
        """
        (float[5] x) => (float[5] clip_clip, float[5] clip_relu)
        <float a = {-4}, float b = {-2}, float c = {1}, float d = {3}, float e = {-1}> {
            p = Clip(x, a, b)  q = Clip(p, c, d)  clip_clip = Neg(q)
            r = Clip(x, a, e)  s = Relu(r)  clip_relu = Neg(s)
        }""",
        [{"x": [-5, -3, 0, 2, 5]}],
    ),
    # An omitted bound, written "", means no bound: the next input does not move up.
    Case(
        "clip_omitted_bounds",
        """
        (float[5] x) => (float[5] capped, float[5] floored) <float top = {2}, float bottom = {-1}> {
            a = Clip(x, "", top)  capped = Neg(a)
            r = Relu(x)  b = Clip(r, bottom, "")  floored = Neg(b)
        }""",
        [{"x": [-5, -0.5, 0.5, 3, 9]}],
    ),
    # A Transpose without perm reverses all the axes.
    Case(
        "transpose_without_perm",
        """
        (float[3,3,3] x) => (float[3,3,3] y) {
            a = Transpose(x)  b = Transpose<perm = [0,2,1]>(a)  y = Neg(b)
        }""",
    ),
    # Squeeze without axes also removes a dynamic dimension whenever it happens to be 1.
    Case(
        "squeeze_without_axes",
        """
        (float[N,1,3] x) => (int64[R] dims, int64 rank) {
            s = Squeeze(x)  dims = Shape(s)  rank = Size(dims)
        }""",
        [{"x": (2, 1, 3)}, {"x": (1, 1, 3)}],
    ),
    # 0.0 and -0.0 compare equal but are different constants.
    Case(
        "dedup_signed_zero",
        """
        (float[2] x) => (float[2] up, float[2] down)
        <float[2] plus = {0.0,0.0}, float[2] minus = {-0.0,-0.0}> {
            a = Div(x, plus)  up = Tanh(a)
            b = Div(x, minus)  down = Tanh(b)
        }""",
        [{"x": [1, 2]}],
    ),
    # Each factor and the result fit in float16, but the product of the factors does not.
    Case(
        "fp16_factors_overflow",
        """
        (float16[4] x) => (float16[4] y) <float a32 = {256}, float b32 = {512}> {
            a = Cast<to = 10>(a32)  b = Cast<to = 10>(b32)
            p = Mul(x, a)  q = Mul(p, b)  y = Neg(q)
        }""",
        [{"x": [2**-10, -(2**-7), 2**-4, 0]}],
    ),
    # Requantizing rounds to the coarse grid and saturates at the fine one: both pairs matter.
    Case(
        "qdq_two_scales",
        """
        (float[6] x) => (float[6] y) <float coarse = {0.5}, float fine = {0.03125}, uint8 zp = {128}> {
            q1 = QuantizeLinear(x, coarse, zp)  d1 = DequantizeLinear(q1, coarse, zp)
            q2 = QuantizeLinear(d1, fine, zp)  d2 = DequantizeLinear(q2, fine, zp)  y = Neg(d2)
        }""",
        [{"x": [-9.1, -1.3, 0.2, 0.7, 2.9, 20.4]}],
    ),
    # Folding the ConstantOfShape, or the Trilu of it, writes 64 MiB into a tiny model.
    Case(
        "huge_constant_mask",
        """
        (int64[2] rows) => (float[2,4096] y) <int64[2] size = {4096,4096}> {
            ones = ConstantOfShape<value = float[1] {1}>(size)
            mask = Trilu<upper = 0>(ones)  y = Gather(mask, rows)
        }""",
        [{"rows": [5, 4000]}],
    ),
    # Calls of a local function differ by attribute, one uses the default, and its names clash.
    Case(
        "function_attributes",
        """
        (float[4] x) => (float[4] y) {
            t = local.Leak<slope = 0.75>(x)  u = local.Leak(x)  y = Sub(t, u)
        }
        <domain: "local", opset_import: ["": 18]>
        Leak <slope: float = 0.25> (v) => (y) { t = LeakyRelu<alpha: float = @slope>(v)  y = Add(t, v) }
        """,
        [{"x": [-4, -1, 0, 2]}],
    ),
    # In opset 9 the bounds, pads and fill value are attributes: having one input is not a no-op.
    Case(
        "opset9_attributes",
        """
        (float[1,1,4] x) => (float[1,4] y) {
            r = Relu(x)  c = Clip<min = 0.5, max = 2.0>(r)
            p = Pad<pads = [0,0,1,0,0,1], value = 7.0>(c)
            s = Slice<starts = [0], ends = [4], axes = [2]>(p)  y = Squeeze<axes = [1]>(s)
        }""",
        [{"x": [[[-3, 1, 5, 0]]]}],
        opset=9,
        ir_version=4,
    ),
    # Before opset 13 Softmax spans every axis from `axis` on, when folded or moved past a Transpose.
    Case(
        "softmax_opset11",
        """
        (float[2,3,4] x) => (float[2,3,4] moved, float[2,3,4] folded) <float[2,3,4] k> {
            t = Transpose<perm = [0,2,1]>(x)  s = Softmax<axis = 2>(t)
            moved = Transpose<perm = [0,2,1]>(s)
            f = Softmax<axis = 1>(k)  folded = Mul(x, f)
        }""",
        opset=11,
        ir_version=6,
    ),
    # This normalizes axis 1 alone; LayerNormalization would take the last axis, or both.
    Case(
        "layernorm_middle_axis",
        """
        (float[2,4,4] x) => (float[2,4,4] y) <float[4] g, float[4] h, float two = {2}, float eps = {1e-5}> {
            mean = ReduceMean<axes = [1]>(x)  d = Sub(x, mean)  sq = Pow(d, two)
            v = ReduceMean<axes = [1]>(sq)  ve = Add(v, eps)  sd = Sqrt(ve)
            n = Div(d, sd)  s = Mul(n, g)  y = Add(s, h)
        }""",
        opset=17,
    ),
    # The operators of GELU, but dividing by 1.5 where GELU has the square root of 2.
    Case(
        "gelu_other_constant",
        """
        (float[2,8] x) => (float[2,8] y) <float k = {1.5}, float one = {1}, float half = {0.5}> {
            d = Div(x, k)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  g = Mul(m, half)  y = Neg(g)
        }""",
        opset=20,
    ),
]


def noise(case: Case, value: onnx.ValueInfoProto, shape: Sequence[int] | None = None) -> np.ndarray:
    """Normal values that depend only on the names and the shape; positive for a `var*` tensor."""
    if shape is None:
        dims = value.type.tensor_type.shape.dim
        if not all(dim.HasField("dim_value") for dim in dims):
            raise ValueError(f"{case.name}: {value.name} is dynamic, so each feed must give its shape")
        shape = [dim.dim_value for dim in dims]
    values = np.random.default_rng(zlib.crc32(f"{case.name}/{value.name}".encode())).standard_normal(shape)
    return np.asarray(np.abs(values) + 0.5 if value.name.startswith("var") else values, dtype_of(value))


def dtype_of(value: onnx.ValueInfoProto) -> np.dtype:
    return onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def build_model(case: Case) -> onnx.ModelProto:
    domains = f'"": {case.opset}' + (', "local": 1' if "local." in case.text else "")
    model = onnx.parser.parse_model(
        f"<ir_version: {case.ir_version}, opset_import: [{domains}]> {case.name} {case.text}"
    )
    graph = model.graph
    graph.initializer.extend(numpy_helper.from_array(noise(case, v), v.name) for v in graph.value_info)
    graph.ClearField("value_info")
    onnx.checker.check_model(model, full_check=True)
    return model


def build_inputs(case: Case, graph: onnx.GraphProto, feed: Feed) -> dict[str, np.ndarray]:
    if unknown := set(feed) - {value.name for value in graph.input}:
        raise ValueError(f"{case.name}: no such inputs: {sorted(unknown)}")
    defaults = {tensor.name for tensor in graph.initializer}
    inputs = {}
    for value in graph.input:
        given = feed.get(value.name)
        if given is None and value.name in defaults:
            continue
        if given is None or isinstance(given, tuple):
            inputs[value.name] = noise(case, value, given)
        else:
            inputs[value.name] = np.asarray(given, dtype_of(value))
    return inputs


def write(cases: Iterable[Case], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for case in cases:
        model = build_model(case)
        onnx.save(model, out / f"{case.name}.onnx")
        for index, feed in enumerate(case.feeds):
            np.savez(out / f"{case.name}.inputs{index}.npz", **build_inputs(case, model.graph, feed))


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("Usage: make_hazards.py OUT_DIR")
    write(CASES, Path(sys.argv[1]))
