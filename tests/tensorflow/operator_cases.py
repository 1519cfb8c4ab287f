"""Uses of TensorFlow's operators, by family. Each family is a function of `Inputs` that yields results."""

import itertools

import numpy as np
import tensorflow as tf

op = tf.raw_ops


class Inputs:
    """Makes the inputs of the current graph, with data for them. A size given as a name is open in the graph."""

    SIZES = {"n": 2, "h": 7, "w": 10}  # noqa: RUF012

    def __init__(self, open_sizes):
        self.open_sizes, self.arrays, self.shapes = open_sizes, {}, {}
        self.rng = np.random.default_rng(0)

    def array(self, shape, dtype=np.float32, low=-3, high=3):
        numbers = self.rng.uniform(low, high, [self.SIZES.get(size, size) for size in shape])
        return np.asarray(numbers > 0 if dtype is bool else numbers).astype(dtype)

    def __call__(self, *shape, **options):
        name = f"x{len(self.arrays)}"
        array = self.arrays[name] = self.array(shape, **options)
        self.shapes[name] = shape
        declared = [None if size in self.SIZES else size for size in shape] if self.open_sizes else array.shape
        return tf.compat.v1.placeholder(array.dtype, declared, name)

    def constant(self, *shape, **options):
        return tf.constant(self.array(shape, **options))


def unary(new):
    x, positive, small = new("n", 9, low=-8, high=8), new("n", 9, low=1.1, high=4), new("n", 9, low=-0.9, high=0.9)
    names = "Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Inv Neg Reciprocal Rint Round Sigmoid Sign Sin Sinh"
    yield from (getattr(op, name)(x=x) for name in [*names.split(), "Square", "Tanh", "ZerosLike", "OnesLike"])
    yield from (getattr(op, name)(x=positive) for name in ["Acosh", "Lgamma", "Log", "Log1p", "Rsqrt", "Sqrt"])
    yield from (getattr(op, name)(x=small) for name in ["Acos", "Asin", "Atanh", "Tan"])
    yield from (getattr(op, name)(features=x) for name in ["Elu", "Relu", "Relu6", "Selu", "Softplus", "Softsign"])
    yield from (op.LeakyRelu(features=x), op.LeakyRelu(features=x, alpha=1.5), op.Round(x=op.Floor(x=x) + 0.5))
    odd = op.Log(x=op.Floor(x=x * 0.25))
    yield from (op.IsNan(x=odd), op.IsInf(x=odd), op.IsFinite(x=odd))
    yield from (tf.cast(x, dtype) for dtype in [tf.int32, tf.int64, tf.bool, tf.float16, tf.float64])
    yield from (op.Bucketize(input=op.Floor(x=x), boundaries=[-2.0, 0.0, 3.5]), tf.bitcast(x, tf.int32))
    yield from (tf.bitcast(x, tf.int16), tf.bitcast(new("n", 4, dtype=np.int8), tf.int32))
    yield from (tf.nn.gelu(x), tf.nn.gelu(x, approximate=True), x * tf.nn.relu6(x + 3) * (1 / 6))
    yield from (op.ClipByValue(t=x, clip_value_min=low, clip_value_max=1.0) for low in [-1.0, 0.0, -2.5])
    yield from (op.StopGradient(input=x), op.Snapshot(input=x), op.CheckNumerics(tensor=x, message=""))
    yield from (*op.IdentityN(input=[x, small]), op.EnsureShape(input=x, shape=[2, None]))
    yield op.FakeQuantWithMinMaxArgs(inputs=x, min=-1.3, max=4.0)
    yield op.FakeQuantWithMinMaxVars(inputs=x, min=0.5, max=7.0, num_bits=4, narrow_range=True)
    yield op.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=new.constant(9, high=-1), max=new.constant(9, low=1))


def binary(new):
    names = "Add AddV2 Sub Mul Div FloorDiv FloorMod Mod TruncateDiv TruncateMod Maximum Minimum SquaredDifference"
    tests = ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]
    for dtype in (np.float32, np.int32, np.int64):
        x = new("n", 1, 6, dtype=dtype, low=-20, high=20)
        y = new(4, 6, dtype=dtype, low=1, high=6) * np.array([1, -1] * 3, dtype)
        yield from (getattr(op, name)(x=x, y=y) for name in [*names.split(), *tests])
        yield from (op.Pow(x=abs(y), y=abs(y)), op.AddN(inputs=[y, y * y, -y]), op.Relu(features=x))
    yield from (getattr(op, name)(x=x, y=y) for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"])
    yield from (op.Invert(x=x), op.LeftShift(x=x, y=abs(y)), op.RightShift(x=x, y=abs(y)))
    x, y, p, q = new("n", 3), new("n", 3), new("n", 3, dtype=bool), new(3, dtype=bool)
    yield from (op.RealDiv(x=x, y=y), op.Atan2(y=y, x=x), op.DivNoNan(x=x, y=tf.nn.relu(y)), op.MulNoNan(x=x, y=y))
    yield from (getattr(op, name)(x=tf.nn.relu(x), y=y * y) for name in ["Xdivy", "Xlogy", "Xlog1py"])
    yield from (op.LogicalAnd(x=p, y=q), op.LogicalOr(x=p, y=q), op.LogicalNot(x=p))
    yield from (op.Select(condition=c, x=x, y=y) for c in [p, p[:, 0], q[0]])
    yield from (op.SelectV2(condition=q, t=x, e=1.5), op.Equal(x=x, y=new(4), incompatible_shape_error=False))
    yield tf.nn.relu(x) + new.constant(3) * -tf.nn.relu(-x)


def shapes(new):
    x, column = new("n", "h", 1, "w"), new(3, 1)
    shape = op.Shape(input=x)
    n, h, _, w = tf.unstack(shape)
    yield from (shape, op.Shape(input=x, out_type=tf.int64), op.Size(input=x), op.Rank(input=x))
    yield from (*op.ShapeN(input=[x, column]), shape[1:3], shape[::-1], shape[-1], shape // 2, (h - 9) // 2, h % 4)
    yield from (op.Reshape(tensor=x, shape=target) for target in [[-1], [n, -1], [n, h * w], [w, 1, -1, n]])
    yield from (op.Reshape(tensor=x, shape=tf.concat([shape[:1], [-1, 5]], 0)), tf.reduce_prod(shape[1:]))
    yield from (op.ExpandDims(input=x, axis=axis) for axis in [0, 2, -1, -5])
    yield from (op.Squeeze(input=x, axis=[2]), op.Squeeze(input=x, axis=[-2]), op.Squeeze(input=column))
    yield from (op.Fill(dims=[n, 3], value=new()), op.Fill(dims=[2], value=h), op.Fill(dims=shape, value=0.5))
    yield from (op.BroadcastTo(input=column, shape=[n, 3, w]), op.BroadcastArgs(s0=shape, s1=[5, 1]))
    yield from (tf.range(h), tf.range(w, 1, -3), tf.range(new(low=0, high=1), 4.0, 0.75))
    yield from (op.Transpose(x=x, perm=[3, 0, 2, 1]), op.Tile(input=x, multiples=[2, 1, 3, 1]))


def slices(new):
    x, rng = new("n", "h", "w", 3), np.random.default_rng(1)
    yield from (x[1], x[..., -1], x[:, None, 2:, ..., ::-1], x[None, -1, ..., None], x[:, 5:2], x[:, -20::-1])
    yield x[:, : tf.shape(x)[1] - 1, tf.shape(x)[2] // 2]
    bounds = [None, -12, -7, -3, -1, 0, 1, 4, 7, 12]
    for _ in range(40):
        yield x[(slice(None), *(slice(*rng.choice(bounds, 2), rng.choice([1, 1, 2, -1, -3])) for _ in range(2)))]
    yield from (tf.slice(x, [0, 2, 1, 0], [-1, 3, -1, 2]), tf.slice(x, [0] * 4, tf.shape(x) - [0, 1, 2, 0]))
    yield from (*tf.split(x, 2, 2), *tf.split(x, 3, -1), *tf.split(x, [1, -1, 2], 1), *tf.unstack(x, axis=-1))
    yield from (tf.concat([x, -x, x[:, :2]], 1), op.Concat(concat_dim=3, values=[x, x]), tf.concat([x, x], -1))
    yield from (tf.stack([x, -x], axis) for axis in [0, 2, -1])
    yield from (tf.reverse(x, [1]), tf.reverse(x, [-1, 2]), tf.reverse_sequence(x, [3, 10], 2, 0))


def layouts(new):
    x, pads = new("n", "h", "w", 8), [[0, 1], [2, 3], [0, 4], [1, 0]]
    yield from (tf.pad(x, pads, mode) for mode in ["CONSTANT", "REFLECT", "SYMMETRIC"])
    yield from (tf.pad(x, pads, constant_values=-2.5), tf.pad(new(5, dtype=np.int32), [[5, 5]], "SYMMETRIC"))
    yield from (tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x[:, 1:], 2))
    yield op.SpaceToBatchND(input=x, block_shape=[2, 3], paddings=[[1, 2], [0, 2]])
    yield op.SpaceToBatchND(input=x[:, :, 0], block_shape=[4], paddings=[[1, 0]])
    yield op.BatchToSpaceND(input=new(12, "h", "w", 2), block_shape=[2, 3], crops=[[1, 2], [0, 4]])
    yield from (tf.linalg.band_part(x, below, above) for below, above in [(0, -1), (-1, 2), (3, 1)])
    yield from (op.MatrixDiag(diagonal=x), tf.linalg.diag(x[0, 0, 0], padding_value=2.5))
    yield from (tf.linalg.set_diag(new("n", 3, 4), new("n", 3)), op.MatrixSetDiag(input=new(4, 2), diagonal=new(2)))
    for indices, sizes, values in [
        ([[0, 1], [2, 0]], [3, 2], new(2)),
        ([1, 4], [6], new(2)),
        ([2], [3], x[0, 0, 0, 0]),
    ]:
        yield op.SparseToDense(sparse_indices=indices, output_shape=sizes, sparse_values=values, default_value=-1.5)
    size = tf.shape(x)[1:3]
    for resize, target, (align, half) in itertools.product(
        [op.ResizeBilinear, op.ResizeNearestNeighbor],
        [[14, 20], [5, 23], [1, 4], size * 3],
        [(False, False), (True, False), (False, True)],
    ):
        yield resize(images=x, size=target, align_corners=align, half_pixel_centers=half)


def indexing(new):
    x, picks = new("n", 5, "w"), new("n", 3, dtype=np.int32, low=0, high=5)
    yield from (op.Gather(params=x, indices=[1, 0, 1]), tf.gather(x, 2, axis=-1), tf.gather(x, picks, axis=1))
    yield from (op.GatherV2(params=x, indices=picks, axis=axis, batch_dims=1) for axis in [1, 2])
    yield from (tf.gather(tf.shape(x), [2, 0]), tf.gather_nd(x, [[1, 4], [0, 2]]), tf.where(x > 1))
    yield from (tf.one_hot(picks - 1, 3, 2.0, -1.0, axis) for axis in [-1, 0, 1])
    yield tf.scatter_nd([[2], [0], [2]], new(3, 4), [5, 4])
    yield from (
        scatter(x, [[1, 4], [0, 2]], new(2, "w")) for scatter in [tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_update]
    )
    yield from (*tf.math.top_k(x, 3), *tf.math.top_k(picks, 2), *tf.unique(new(12, dtype=np.int32)))
    yield from (tf.math.segment_sum(new(4, 3), [0, 0, 1, 2]), op.InvertPermutation(x=[2, 0, 3, 1]))
    for reduce in [tf.math.unsorted_segment_sum, tf.math.unsorted_segment_prod]:
        yield reduce(x[:, :3], picks - 1, 6)


def signals(new):
    x = new("n", "h", "w")
    for z in [tf.signal.rfft(x, [8]), tf.signal.rfft(x, [16]), tf.signal.rfft2d(x, [4, 16]), tf.complex(x, x[0, 0])]:
        yield from (tf.abs(z), tf.math.real(z), tf.math.imag(z))
    yield tf.abs(tf.signal.stft(new("n", 100), 16, 6))


def reductions(new):
    x, whole, truths = new("n", 3, "w"), new("n", 3, 4, dtype=np.int32, low=-6, high=6), new("n", 3, 2, dtype=bool)
    for axis, keep in [([1], False), ([0, -1], True), (2, False), ([0, 1, 2], False), (np.zeros(0, np.int32), True)]:
        for name in ["Sum", "Mean", "Max", "Min", "Prod"]:
            yield from (getattr(op, name)(input=each, axis=axis, keep_dims=keep) for each in [x, whole // 2])
        yield from (test(input=truths, axis=axis, keep_dims=keep) for test in [op.All, op.Any])
    yield from (op.EuclideanNorm(input=x, axis=[1]), op.L2Loss(t=x), tf.math.l2_normalize(x, -1))
    yield from (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.argmax(whole, 0, tf.int32), tf.argmin(whole, 2))
    for exclusive, reverse in itertools.product([False, True], repeat=2):
        yield from (tf.cumsum(x, -1, exclusive, reverse), tf.math.cumprod(x, 1, exclusive, reverse))


def windows(new):
    x, volume = new("n", "h", "w", 4), new("n", 5, "h", "w", 2)
    steps = [([1, 1], [1, 1]), ([2, 3], [1, 1]), ([5, 5], [1, 1]), ([1, 1], [2, 3])]
    for (stride, dilation), padding, kernel in itertools.product(steps, ["SAME", "VALID"], [(3, 2), (1, 4)]):
        moves = {"strides": [1, *stride, 1], "padding": padding}
        dilated = {**moves, "dilations": [1, *dilation, 1]}
        weights = new.constant(*kernel, 4, 6)
        y = op.Conv2D(input=x, filter=weights, **dilated)
        yield from (y, tf.nn.relu6(tf.nn.bias_add(y * 0.5, new.constant(6))))
        if stride[0] == stride[1]:
            yield tf.nn.depthwise_conv2d(x, new.constant(*kernel, 4, 2), **moves, dilations=dilation)
        if dilation == [1, 1]:
            yield op.Conv2DBackpropInput(input_sizes=tf.shape(x), filter=weights, out_backprop=y, **moves)
            yield op.MaxPool(input=x, ksize=[1, *kernel, 1], **moves)
            yield op.AvgPool(value=x, ksize=[1, *kernel, 1], **moves)
    explicit = {"strides": [1, 2, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
    yield from (op.Conv2D(input=x, filter=weights, **explicit), op.MaxPool(input=x, ksize=[1, 3, 2, 1], **explicit))
    yield op.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME")
    yield tf.nn.conv2d(x, new.constant(3, 3, 2, 6), 1, "SAME")
    for padding in ["SAME", "VALID"]:
        weights, strides = new.constant(2, 3, 3, 2, 3), [1, 2, 1, 3, 1]
        y = tf.nn.conv3d(volume, weights, strides, padding)
        yield from (y, tf.nn.conv3d_transpose(y, weights, tf.shape(volume), strides, padding))
        yield from (pool(volume, [1, 2, 3, 2, 1], strides, padding) for pool in [tf.nn.max_pool3d, tf.nn.avg_pool3d])


def layers(new):
    x, a, b = new("n", 3, "w", 5), new(4, 4), new("n", 1, 5, 5)
    for first, second in itertools.product([False, True], repeat=2):
        yield op.MatMul(a=a, b=new.constant(4, 4), transpose_a=first, transpose_b=second)
        yield op.BatchMatMulV2(x=b, y=new(3, 5, 5), adj_x=first, adj_y=second)
    yield from (op.BatchMatMul(x=b, y=b), tf.einsum("nhwc,cd->nwd", x, b[0, 0]), tf.matmul(x, new.constant(5, 2)))
    yield from (tf.nn.relu(new("n", 6) @ new.constant(6, 3) + new.constant(3)), tf.nn.softmax(x), tf.nn.log_softmax(x))
    yield from (tf.nn.lrn(x), tf.nn.lrn(x, 1, 2.0, 0.3, 0.75))
    yield from (tf.nn.bias_add(x, new(5)), tf.nn.bias_add(x, new(3), "NCHW"), tf.nn.bias_add(x[0, 0], new(5)))
    norms = [op.FusedBatchNorm, op.FusedBatchNormV2, op.FusedBatchNormV3]
    for norm, (layout, size) in itertools.product(norms, [("NHWC", 5), ("NCHW", 3)]):
        given = {"x": x, "scale": new(size), "offset": new(size), "data_format": layout}
        known = {"mean": new(size), "variance": new(size, low=0.1)}
        yield from norm(**given, **known, is_training=False, epsilon=0.01)[:3]
        yield from norm(**given, mean=[], variance=[])[:5]
        yield from norm(**given, **known, exponential_avg_factor=0.25)[:3]


FAMILIES = [unary, binary, shapes, slices, layouts, indexing, signals, reductions, windows, layers]


def build(family, open_sizes=False):
    """The graph, its `Inputs` and its results, which are named y0, y1, ..."""
    new = Inputs(open_sizes)
    with tf.Graph().as_default() as graph:
        results = [tf.identity(y, f"y{i}") for i, y in enumerate(family(new))]
    return graph, new, results
