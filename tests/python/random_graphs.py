"""Random graphs made of what the rules match, or nearly match.

A motif adds nodes that read `x`, and returns their result, or None if it does not apply to `x`.
"""

import numpy as np
from onnx import helper

from graph_sketch import ONE, SYMBOLS, Sketch, broadcast, code, each, fixed, is_fixed, product

END = 2**63 - 1
MOTIFS = []


def motif(weight=1, kinds="fi", rank=0):
    def register(function):
        MOTIFS.extend([(function, kinds, rank)] * weight)
        return function

    return register


def follow(g, x, *motifs, chance=0.6):
    for function in motifs:
        x = (g.maybe(chance) and function(g, x)) or x
    return x


def commuted(g, op, a, b, **options):
    return g.add(op, *((b, a) if g.maybe() and op not in ("Sub", "Div") else (a, b)), **options)


def with_number(g, op, x, number):
    return commuted(g, op, x, x.dtype.type(number))


def some_axes(g, rank):
    return g.sample(range(rank), g.randint(1, min(rank, 2)))


def factors(size):
    return [fixed(2), fixed(size[0] // 2)] if is_fixed(size) and size[0] > 2 and size[0] % 2 == 0 else [size]


@motif(5)
def arithmetic(g, x):
    op = g.choice(["Add", "Sub", "Mul", "Div"])
    shape = [ONE] * g.choice([0, 0, 1, x.rank, x.rank, max(x.rank - 1, 0), x.rank + 1])
    if shape and g.maybe(0.7):
        axis = -g.randint(1, len(shape))
        size = x.shape[axis] if -axis <= x.rank else ONE
        shape[axis] = fixed(2) if size == ONE and g.maybe(0.3) else size if is_fixed(size) else ONE
    c = g.weights(x.dtype, *(size[0] for size in shape))
    if g.maybe(0.2):
        c = np.full_like(c, op in ("Mul", "Div"))
    operands = (c, x) if op != "Div" and g.maybe(0.3) else (x, c)
    return g.add(op, *operands, shape=broadcast(x.shape, shape))


@motif(2)
def binary(g, x):
    y = g.choice([y for y in g.values if y.dtype == x.dtype and broadcast(x.shape, y.shape) is not None])
    shape = broadcast(x.shape, y.shape)
    if g.maybe(0.2) and x.dtype.kind == "f":
        positive = with_number(g, "Add", g.add("Abs", y), 1)
        return commuted(g, "Mul", x, g.add("Reciprocal", positive), shape=shape)
    return commuted(g, g.choice(["Add", "Add", "Mul"]), x, g.add("Neg", y) if g.maybe(0.3) else y, shape=shape)


@motif(2, "f")
def unary(g, x):
    return g.add(g.choice(["Relu", "Relu", "Neg", "Tanh", "Abs", "Identity", "Dropout", "Sum"]), x)


@motif(2, "f")
def clamp(g, x):
    low, high = (x.dtype.type(g.choice([-2, -1, 0, 0.5, 1, 6])) for _ in range(2))
    if g.maybe(0.3) and g.opset >= 8:
        x = commuted(g, "Min", commuted(g, "Max", x, low), high)
    elif x.dtype == np.float32 or g.opset >= 12:
        x = g.add("Clip", x, min(low, high) if g.maybe(0.8) else None, max(low, high) if g.maybe(0.8) else None)
    return follow(g, x, unary, clamp, chance=0.4)


@motif(1)
def casts(g, x):
    """A float becomes an integer only where no rule has changed its rounding."""
    wide = ["f4", "f8"] if x.dtype.kind == "f" and x not in g.inputs else ["f4", "f8", "i4", "i8", "i1", "?"]
    y = x
    for dtype in [*g.choices(wide, k=g.randint(1, 2)), x.dtype]:
        if g.opset >= 15 and g.maybe(0.3):
            y = g.value(g.node("CastLike", y, np.zeros(1, dtype)), dtype, x.shape)
        else:
            y = g.add("Cast", y, to=code(dtype), dtype=dtype)
    return y


@motif(1)
def choice(g, x):
    if g.opset < 9 or x.dtype == np.float16:
        return None
    source = g.choice([y for y in g.inputs if broadcast(x.shape, y.shape) is not None] or [None])
    if source is None or g.maybe(0.2):
        return g.add("Where", np.full([1] * g.randint(0, x.rank), g.maybe()), x, x.dtype.type(2))
    condition = g.node("Less", source, source.dtype.type(0))
    for _ in range(g.randint(0, 2)):
        condition = g.node("Not", condition) if g.maybe() else g.node(g.choice(["And", "Or"]), condition, np.True_)
    return g.add("Where", condition, x, x if g.maybe(0.2) else x.dtype.type(2), shape=broadcast(x.shape, source.shape))


@motif(5)
def reshape(g, x):
    parts = [factor for size in x.shape for factor in (factors(size) if g.maybe(0.3) else [size]) if factor != ONE]
    if g.maybe(0.2):
        g.shuffle(parts)
    groups = []
    for part in parts:
        groups += [[]] * g.maybe(0.1)
        groups = groups[:-1] + [groups[-1] + [part]] if groups and g.maybe(0.25) else groups + [[part]]
    return g.reshape(x, groups)


@motif(3)
def unsqueeze(g, x):
    rank = x.rank + g.randint(1, 2)
    axes, sizes = g.sample(range(rank), rank - x.rank), iter(x.shape)
    return g.add("Unsqueeze", x, g.axes(axes, rank), shape=[ONE if i in axes else next(sizes) for i in range(rank)])


@motif(4)
def squeeze(g, x):
    axes = [i for i in range(x.rank) if x.shape[i] == ONE and g.maybe(0.7)]
    shape = [size for i, size in enumerate(x.shape) if i not in axes]
    return g.add("Squeeze", x, g.axes(axes, x.rank), shape=shape) if axes else None


@motif(1, rank=1)
def flatten(g, x):
    axis = g.randrange(x.rank)
    shape = [product(x.shape[:axis]), product(x.shape[axis:])]
    return g.add("Flatten", x, axis=g.axis(axis, x.rank), shape=shape) if g.opset >= 9 or x.dtype.kind == "f" else None


@motif(5, rank=1)
def transpose(g, x, perm=None):
    if perm is None and (x.rank == 0 or g.maybe(0.15)):
        return g.add("Transpose", x, shape=x.shape[::-1])
    perm = perm or g.sample(range(x.rank), x.rank)
    return g.add("Transpose", x, perm=perm, shape=[x.shape[i] for i in perm])


@motif(1, "f", rank=2)
def around_transpose(g, x):
    return follow(g, unsqueeze(g, x) if g.maybe() else x, transpose, g.choice([unary, squeeze]), transpose, chance=0.8)


@motif(1, rank=3)
def merged_transpose(g, x):
    at = g.randrange(x.rank - 1)
    groups = [[size] for size in x.shape]
    groups[at : at + 2] = [x.shape[at : at + 2]]
    perm = g.sample(range(len(groups)), len(groups))
    return g.reshape(transpose(g, g.reshape(x, groups), perm), [[size] for i in perm for size in groups[i]])


def cut(g, x, ranges):
    """`ranges` maps axes to Python slices."""
    shape = [each(lambda n, i=i: len(range(n)[ranges.get(i, slice(None))]), size) for i, size in enumerate(x.shape)]
    starts, ends, steps = ([getattr(part, key) for part in ranges.values()] for key in ("start", "stop", "step"))
    steps = [steps] if set(steps) != {1} or (g.opset >= 10 and g.maybe()) else []
    return g.add("Slice", x, starts, ends, g.axes(ranges, x.rank), *steps, shape=shape)


@motif(3, rank=1)
def slices(g, x):
    def pick():
        step = g.choice([1, 1, 1, 1, 2, -1]) if g.opset >= 10 else 1
        if step < 0:
            return slice(-1, g.choice([-END, 0]), step)
        return slice(g.choice([0, 0, 0, 1, 2, -2, -3, -9]), g.choice([END, END, END, 2, 3, 100, -1]), step)

    axes = some_axes(g, x.rank)
    for _ in range(g.randint(1, 2)):
        x = cut(g, x, {axis: pick() for axis in (axes if g.maybe() else some_axes(g, x.rank))})
    return x


def join(g, parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = each(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
    return g.add("Concat", *parts, axis=g.axis(axis, len(shape)), shape=shape)


@motif(2, rank=1)
def concat(g, x):
    axis = g.randrange(x.rank)

    def others(y):
        return y.dtype, y.rank, y.shape[:axis], y.shape[axis + 1 :]

    if g.maybe(0.3):
        shift = g.choice([1, 2, -1])
        return join(g, [cut(g, x, {axis: slice(shift, END, 1)}), cut(g, x, {axis: slice(0, shift, 1)})], axis)
    parts = [x, *g.choices([y for y in g.values if others(y) == others(x)], k=g.randint(0, 2))]
    whole = join(g, parts, axis)
    if g.maybe(0.3):
        return join(g, [x, whole], axis)
    size = x.shape[axis][0]
    return cut(g, whole, {axis: g.choice([slice(0, size, 1), slice(size, END, 1)])}) if g.maybe() else whole


@motif(2, "f", rank=1)
def split(g, x):
    axis = g.randrange(x.rank)
    length = x.shape[axis][0]
    if not is_fixed(x.shape[axis]) or length < 2 or x.dtype != np.float32:
        return None
    sizes = [1] * length if length <= 4 and g.maybe() else [length - length // 2, length // 2]
    if g.opset >= 11 and g.maybe(0.4):
        if g.maybe(0.3):
            items = g.node("SplitToSequence", x, axis=g.axis(axis, x.rank), keepdims=0)
            name = g.node("SequenceAt", items, g.randrange(-length, length))
            return g.value(name, x.dtype, x.shape[:axis] + x.shape[axis + 1 :])
        items = g.node("SplitToSequence", x, sizes if g.maybe() else sizes[0], axis=g.axis(axis, x.rank))
        names = [g.node("SequenceAt", items, g.axis(i, len(sizes))) for i in range(len(sizes))]
    else:
        names = g.node("Split", x, sizes, axis=g.axis(axis, x.rank), results=len(sizes))
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    parts = [g.value(name, x.dtype, [*before, fixed(n), *after]) for name, n in zip(names, sizes, strict=True)]
    if sizes[0] == 1 and g.maybe():
        return [g.add("Squeeze", part, [g.axis(axis, x.rank)], shape=before + after) for part in parts][0]
    return join(g, parts if g.maybe(0.7) else parts[::-1], axis)


@motif(1, rank=1)
def gather(g, x):
    axis = g.randrange(x.rank)
    if min(x.shape[axis]) == 0:
        return None
    indices = g.choice([0, list(range(min(x.shape[axis])))])
    shape = x.shape[:axis] + ([fixed(len(indices))] if indices else []) + x.shape[axis + 1 :]
    return g.add("Gather", x, indices, axis=g.axis(axis, x.rank), shape=shape)


@motif(2)
def expand(g, x):
    if g.opset < 11:
        return None
    known = [size for y in g.inputs for size in y.shape]
    shape = [g.choice(known) if size == ONE else size for size in [ONE] * g.maybe(0.3) + x.shape]
    if g.maybe(0.3):
        fill = g.node("ConstantOfShape", g.sizes(shape), value=helper.make_tensor("", code(x.dtype), [1], [1]))
        return commuted(g, g.choice(["Add", "Sub", "Mul"]), x, fill, shape=shape)
    if not shape:
        return None
    kept = [size in x.shape[i - len(shape) :][:1] and g.maybe() for i, size in enumerate(shape)]
    kept[0] &= len(shape) == x.rank
    target = g.node("Concat", *([-1] if k else g.size([size]) for k, size in zip(kept, shape, strict=True)), axis=0)
    ones = g.node("ConstantOfShape", g.node("Shape", target), value=helper.make_tensor("", code("i8"), [1], [1]))
    target = g.node("Where", g.node("Equal", target, g.node("Mul", ones, -1)), ones, target)
    return follow(g, g.add("Expand", x, target, shape=shape), binary)


@motif(1)
def shape_only(g, x):
    g.value(g.node("Shape", unary(g, x) if x.dtype.kind == "f" else x), np.int64, [fixed(x.rank)])
    return x


@motif(1, "f", rank=1)
def reduce(g, x):
    axes, keeps = some_axes(g, x.rank), g.maybe()
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    kept = [ONE if i in axes else size for i, size in enumerate(x.shape)]
    dropped = [size for i, size in enumerate(x.shape) if i not in axes]
    op = g.choice(["ReduceSum", "ReduceMean", "ReduceMax"])
    y = g.add(op, x, g.axes(axes, x.rank), keepdims=int(keeps), shape=kept if keeps else dropped)
    return squeeze(g, y) or y if keeps else g.add("Unsqueeze", y, g.axes(axes, x.rank), shape=kept)


def has_weights(x, axis):
    return x.dtype != np.float64 and is_fixed(x.shape[axis]) and x.shape[axis][0] > 0


@motif(1, "f", rank=2)
def batch_norm(g, x):
    if x.rank < 2 or not has_weights(x, 1):
        return None
    gamma, beta, mean, variance = g.weights(x.dtype, 4, x.shape[1][0])
    y = g.add("BatchNormalization", x, gamma, beta, mean, abs(variance), epsilon=g.choice([1e-5, 0.5]))
    return follow(g, y, arithmetic)


@motif(4, "f", rank=3)
def convolution(g, x):
    if x.rank > 4 or not has_weights(x, 1):
        return None
    spatial, channels = x.rank - 2, x.shape[1][0]
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape[2:])}
    if g.maybe(0.4):
        pads = [amount for _ in range(2) for amount in [0, 0] + g.choices([0, 1, 1, 2], k=spatial)]
        shape = [each(lambda n, i=i: n + pads[i] + pads[i + x.rank], size) for i, size in enumerate(x.shape)]
        x = g.add("Pad", x, pads, *g.choice([[], [x.dtype.type(0)], [x.dtype.type(1)]]), shape=shape)
    elif g.maybe(0.3):
        x = with_number(g, g.choice(["Mul", "Div"]), x, 3)
    op, kernel = g.choice(["Conv", "Conv", "ConvTranspose", "AveragePool"]), g.choice([1, 3])
    attributes = {"kernel_shape": [kernel] * spatial, "pads": [kernel // 2] * 2 * spatial}
    if op == "AveragePool":
        return g.add(op, x, count_include_pad=g.randint(0, 1), **attributes)
    if op == "Conv" and g.maybe(0.2):
        attributes = {"auto_pad": "SAME_UPPER"}
    group = g.choice([1, channels, 2 - channels % 2])
    outputs = group * g.randint(1, 3)
    sizes = [outputs, channels // group] if op == "Conv" else [channels, outputs // group]
    w = g.weights(x.dtype, *sizes, *[kernel] * spatial) / 4
    bias = [g.weights(x.dtype, outputs)] * g.maybe()
    y = g.add(op, x, w, *bias, group=group, shape=[x.shape[0], fixed(outputs), *x.shape[2:]], **attributes)
    return follow(g, y, batch_norm, arithmetic, arithmetic)


@motif(4, "f", rank=1)
def linear(g, x):
    if not has_weights(x, -1):
        return None
    rows, inner, columns = x.shape[:-1], x.shape[-1][0], g.randint(1, 4)
    shape = [*rows, fixed(columns)]
    if g.maybe():
        y = g.add("MatMul", x, g.weights(x.dtype, inner, columns) / 2, shape=shape)
        y = commuted(g, "Add", y, g.weights(x.dtype, columns)) if g.maybe() else y
        if g.maybe(0.3):
            return with_number(g, g.choice(["Mul", "Div"]), follow(g, y, unsqueeze, transpose), 3)
        return follow(g, y, g.choice([arithmetic, batch_norm, transpose, reshape]), arithmetic, chance=0.8)
    flat = x if x.rank == 2 else g.reshape(x, [rows, x.shape[-1:]])
    flips_a, flips_b = g.maybe(0.2), g.maybe()
    w = g.weights(x.dtype, *([columns, inner] if flips_b else [inner, columns])) / 2
    c = [g.weights(x.dtype, *g.choice([[], [columns], [1, columns]]))] * (g.opset < 11 or g.maybe())
    attributes = g.choice([{}, {}, {"alpha": 0.5, "beta": 2.0}, {"beta": 0.0}])
    attributes |= {"transA": int(flips_a), "transB": int(flips_b), "shape": [flat.shape[0], fixed(columns)]}
    y = g.add("Gemm", transpose(g, flat, [1, 0]) if flips_a else flat, w, *c, **attributes)
    y = follow(g, y, batch_norm, chance=0.3)
    if x.rank != 2 and y.shape == attributes["shape"]:
        return g.reshape(y, [[size] for size in shape])
    return follow(g, y, arithmetic)


@motif(2, "f", rank=1)
def normalization(g, x):
    axes = some_axes(g, x.rank) if g.maybe(0.2) else range(x.rank)[-g.randint(1, 2) :]
    if x.dtype == np.float16 or any(x.shape[axis] == fixed(0) for axis in axes):
        return None
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    if g.maybe():
        x = g.add("Sub", x, g.node("ReduceMean", x, g.axes(axes, x.rank)))
    square = g.add("Pow", x, x.dtype.type(2)) if g.maybe() else g.add("Mul", x, x)
    root = g.node("Sqrt", g.node("Add", g.node("ReduceMean", square, g.axes(axes, x.rank)), x.dtype.type(0.25)))
    y = g.add("Div", x, root) if g.maybe() else g.add("Mul", x, g.node("Reciprocal", root))
    for op in ("Mul", "Add"):
        if is_fixed(y.shape[-1]) and g.maybe():
            y = commuted(g, op, y, g.weights(y.dtype, y.shape[-1][0]))
    return follow(g, y, arithmetic, arithmetic)


@motif(2, "f")
def activation(g, x):
    if x.dtype == np.float64 or g.opset < 9:
        return None
    kind = g.choice(["erf", "tanh", "hard"])
    if kind == "hard":
        gate = g.add("Clip", with_number(g, "Add", x, g.choice([3, 3, 2])), x.dtype.type(0), x.dtype.type(6))
        return with_number(g, "Div", commuted(g, "Mul", x, gate) if g.maybe() else gate, 6)
    if kind == "erf":
        gate = g.add("Erf", with_number(g, "Div", x, g.choice([2**0.5, 2**0.5, 1.4])))
    else:
        cubic = with_number(g, "Mul", g.add("Mul", g.add("Mul", x, x), x), 0.044715)
        gate = g.add("Tanh", with_number(g, "Mul", commuted(g, "Add", x, cubic), (2 / np.pi) ** 0.5))
    return with_number(g, "Mul", commuted(g, "Mul", x, with_number(g, "Add", gate, 1)), 0.5)


@motif(1, "f", rank=3)
def recurrent(g, x):
    if x.rank != 3 or x.dtype != np.float32 or not has_weights(x, 2) or g.opset < 9:
        return None
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    op, gates = g.choice([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    shape = [ONE, x.shape[1], fixed(2)]
    value = helper.make_tensor("", code("f"), [1], [g.choice([0, 0, 1])])
    states = [g.node("ConstantOfShape", g.sizes(shape), value=value)] * (2 if op == "LSTM" else 1)
    w, r = (g.weights(x.dtype, 1, 2 * gates, size) / 8 for size in (x.shape[2][0], 2))
    every, last = g.node(op, x, w, r, None, None, *states, hidden_size=2, results=2)
    return g.value(last, x.dtype, shape) if g.maybe() else g.value(every, x.dtype, [x.shape[0], *shape])


@motif(1)
def branch(g, x):
    """The bodies capture `x` and another value."""
    outer, visible = g.nodes, len(g.values)
    other = g.choice([y for y in g.values if (y.dtype, y.shape) == (x.dtype, x.shape)])
    bodies = {}
    for name, op in [("then_branch", "Add"), ("else_branch", "Mul")]:
        g.nodes = []
        y = g.add("Identity", with_number(g, "Mul", g.add(op, g.add("Neg", x), other), g.choice([1, 2])))
        bodies[name] = helper.make_graph(g.nodes, name, [], [y.info()])
        del g.values[visible:]
    g.nodes = outer
    size = g.node("Cast", g.size([g.choice(g.inputs[0].shape)]), to=code("f"))
    return g.value(g.node("If", g.node("Less", size, np.float32(3)), **bodies), x.dtype, x.shape)


def padded(g, x):
    pads = g.choices([0, 0, 1, 2], k=2 * x.rank)
    mode = g.choice(["constant", "constant", "edge"]) if min(map(min, x.shape)) > 0 else "constant"
    shape = [each(lambda n, i=i: n + pads[i] + pads[i + x.rank], size) for i, size in enumerate(x.shape)]
    value = [x.dtype.type(g.choice([0, 1]))] * (mode == "constant" and g.maybe())
    return g.add("Pad", x, pads, *value, mode=mode, shape=shape)


def softmax(g, x):
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    return g.add("Softmax", g.add("Tanh", x), axis=g.axis(g.randrange(x.rank), x.rank))


def shape_or_search(g, x):
    """Only of values whose rounding no rule changes, so `x` is an input or its Transpose."""
    if g.maybe():
        g.value(g.node("Shape", x), np.int64, [fixed(x.rank)])
    elif x.dtype == np.float32 and min(x.shape[axis := g.randrange(x.rank)]) > 0:
        name = g.node(g.choice(["ArgMax", "ArgMin"]), x, axis=g.axis(axis, x.rank), keepdims=0)
        g.value(name, np.int64, x.shape[:axis] + x.shape[axis + 1 :])


@motif(5, "f")
def channels_last(g, x):
    """What a conversion from TensorFlow leaves: work between a Transpose to channels-last and one back."""
    if x.rank not in (4, 5) or g.maybe(0.2):
        sizes = [fixed(size) for size in (1, 2, 2, 3, 4)] + [size for size in g.inputs[0].shape if not is_fixed(size)]
        x = g.input(x.dtype, g.choices(sizes, k=g.choice([4, 4, 4, 5])))
    to_last, to_first = [0, *range(2, x.rank), 1], [0, x.rank - 1, *range(1, x.rank - 1)]
    y = transpose(g, x, to_last) if g.maybe(0.85) else x
    if x in g.inputs and g.maybe(0.4):
        shape_or_search(g, y)
    for _ in range(g.randint(1, 3)):
        if y.rank == x.rank:
            steps = [
                halves,
                unary,
                clamp,
                arithmetic,
                arithmetic,
                binary,
                choice,
                concat,
                padded,
                slices,
                split,
                softmax,
                reduce,
            ]
            y = g.choice([*steps, pooled])(g, y) or y
    return transpose(g, y, to_first) if y.rank == x.rank and g.maybe(0.8) else y


def halves(g, x):
    """Each part of a Split goes back to channels-first by itself."""
    if x.dtype != np.float32 or not is_fixed(x.shape[-1]) or x.shape[-1][0] < 2:
        return None
    sizes = [1, x.shape[-1][0] - 1]
    for name, size in zip(g.node("Split", x, sizes, axis=g.axis(x.rank - 1, x.rank), results=2), sizes, strict=True):
        part = transpose(
            g, g.value(name, x.dtype, [*x.shape[:-1], fixed(size)]), [0, x.rank - 1, *range(1, x.rank - 1)]
        )
    return part


def pooled(g, x):
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    axes = g.axes(range(1, x.rank - 1), x.rank)
    return g.add(g.choice(["ReduceMean", "ReduceMax"]), x, axes, keepdims=0, shape=[x.shape[0], x.shape[-1]])


@motif(1, "f", rank=1)
def equal_slices(g, x):
    axis = g.randrange(x.rank)
    length = x.shape[axis][0]
    counts = [count for count in (2, 3, 4) if length % count == 0]
    if not is_fixed(x.shape[axis]) or length == 0 or not counts:
        return None
    step = length // g.choice(counts)
    parts = [cut(g, x, {axis: slice(at, at + step + g.maybe(0.1), 1)}) for at in range(0, length, step)]
    return [unary(g, part) for part in g.sample(parts, len(parts))][0]


@motif(2, "f", rank=2)
def attention(g, x):
    """One projection for the queries, keys and values, and a scale that the first or the first two take."""
    if x.rank > 3 or not has_weights(x, -1):
        return None
    rows, width = x.shape[:-1], g.choice([2, 4])
    y = g.add("MatMul", x, g.weights(x.dtype, x.shape[-1][0], 3 * width) / 4, shape=[*rows, fixed(3 * width)])
    y = commuted(g, "Add", y, g.weights(x.dtype, 3 * width)) if g.maybe() else y
    shape = [*rows, fixed(width)]
    if g.maybe():
        y = g.reshape(y, [[size] for size in [*rows, fixed(3), fixed(width)]])
        y = transpose(g, y, [len(rows), *range(len(rows)), len(rows) + 1])
        q, k, v = (g.add("Gather", y, i, axis=0, shape=shape) for i in g.choice([[0, 1, 2], [0, 1, 2], [1, 0, 2]]))
    else:
        names = g.node("Split", y, [width] * 3, axis=g.axis(len(rows), y.rank), results=3)
        q, k, v = (g.value(name, x.dtype, shape) for name in names)
        q = transpose(g, g.add("Unsqueeze", q, [0], shape=[ONE, *shape]), [0, *range(2, y.rank + 1), 1])
        with_number(g, g.choice(["Mul", "Div"]), q, 3)
        return commuted(g, "Add", k, v)
    q = with_number(g, g.choice(["Mul", "Div"]), q, 3)
    k = transpose(g, k, [*range(k.rank - 2), k.rank - 1, k.rank - 2])
    k = with_number(g, "Mul", k, 0.5) if g.maybe() else k
    g.defined -= {i for i in g.defined if any(size[i] == 0 for size in rows)}
    g.add("Neg", v)
    return g.add("MatMul", q, k, shape=[*rows, rows[-1]])


@motif(1, rank=1)
def sequence(g, x):
    if g.opset < 11 or x.dtype == np.float16:
        return None
    items = g.node("SequenceConstruct", *g.choices([x, g.add("Neg", x)], k=2))
    if g.maybe():
        return g.value(g.node("SequenceAt", items, g.randrange(-2, 2)), x.dtype, x.shape)
    axis, shape = g.randrange(x.rank), list(x.shape)
    shape[axis] = each(lambda n: 2 * n, shape[axis])
    return g.value(g.node("ConcatFromSequence", items, axis=g.axis(axis, x.rank)), x.dtype, shape)


@motif(1, "f", rank=1)
def idle_steps(g, x):
    """A Split into one part, two Expands in a row, or a Reshape that only drops axes."""
    axis, kind = g.randrange(x.rank), g.randrange(3)
    if kind == 0 and x.dtype == np.float32 and is_fixed(x.shape[axis]):
        return g.add("Split", x, [x.shape[axis][0]], axis=g.axis(axis, x.rank))
    if kind == 1 and g.opset >= 9:
        y = g.add("Expand", x, [2] + [1] * x.rank, shape=[fixed(2), *x.shape])
        return g.add("Expand", y, [3, g.choice([1, 2, 2])] + [1] * x.rank, shape=[fixed(3), *y.shape])
    return g.reshape(g.add("Tanh", unsqueeze(g, x)), [[size] for size in x.shape if size != ONE])


@motif(1, "f", rank=3)
def global_pool(g, x):
    if x.dtype != np.float32:
        return None
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    y = transpose(g, x)
    return g.value(g.node("Flatten", g.node("GlobalAveragePool", y)), x.dtype, y.shape[:2])


@motif(3, "i")
def addends(g, x):
    return with_number(g, g.choice(["Add", "Sub"]), with_number(g, g.choice(["Add", "Sub"]), x, 5), -2)


@motif(1, "f", rank=2)
def scaled_product(g, x):
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    x = g.add("Tanh", x)
    flipped = transpose(g, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    factors = (with_number(g, "Mul", y, g.choice([0.5, 3])) for y in (x, flipped))
    return g.add("MatMul", *factors, shape=[*x.shape[:-1], x.shape[-2]])


@motif(1, "f", rank=3)
def padded_pool(g, x):
    if x.rank > 4 or not has_weights(x, 1):
        return None
    g.defined -= {k for k in g.defined if any(size[k] == 0 for size in x.shape)}
    name = g.node("Pad", x, ([0, 0] + [1] * (x.rank - 2)) * 2)
    return g.value(g.node("AveragePool", name, kernel_shape=[3] * (x.rank - 2)), x.dtype, x.shape)


def random_graph(seed):
    """The model, and the sets of inputs for which its results are defined."""
    g = Sketch(seed)
    dtype = g.choice(["f4"] * 8 + ["f2", "f8", "i8", "i4"])
    # The runtime takes an f16 Slice of opset 10 to keep a named size; see "Limits" in docs/onnx.md.
    g.opset += (dtype, g.opset) == ("f2", 10)
    sizes = [fixed(size) for size in (1, 2, 3, 4, 4, 6, 16)] + list(SYMBOLS.values()) * g.choice([0, 2, 2])
    for _ in range(g.randint(1, 2)):
        x = g.input(dtype, g.choices(sizes, k=g.randint(1, 4)))
    for _ in range(g.randint(4, 16)):
        if g.maybe(0.12) or x.rank > 5 or max(product(x.shape)) > 20000:
            x = g.choice([y for y in g.values if y.dtype == dtype and y.rank <= 5 and y in g.inputs + g.values[-9:]])
        function, kinds, rank = g.choice(MOTIFS)
        if x.dtype.kind in kinds and x.rank >= rank:
            x = function(g, x) or x
    g.add("Neg", x)
    return g.model(), g.input_sets()
