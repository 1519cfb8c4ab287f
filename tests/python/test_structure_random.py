"""Random uses of the structural operators: evaluation and inference against ONNX Runtime, for several sizes."""

import random
import re
import subprocess

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_state

from helpers import PROGRAM, assert_same, inferred_values, save
from symbolic import false_claims

CASES_PER_OPERATOR = 16
FAR = 2**63 - 1
ORT_REFUSALS = (ort_state.Fail, ort_state.InvalidArgument, ort_state.RuntimeException, ort_state.NotImplemented)
UNDEFINED = "runtimes disagree|not defined|depends? on how|is not known|too short"


class Case(random.Random):
    """A model under construction, whose inputs have the symbolic sizes a, b and c."""

    def start(self, *opsets):
        self.opset = self.choice(opsets)
        self.nodes, self.constants, self.inputs = [], [], {}

    def sizes(self, lowest_rank=1, highest_rank=3):
        return [self.choice(["a", "b", "c", 1, 2, 3, 4]) for _ in range(self.randint(lowest_rank, highest_rank))]

    def axis(self, rank):
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def input(self, shape, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (list(shape), dtype)
        return name

    def data(self, *ranks):
        """An input, or a small integer tensor whose elements inference knows; and its shape."""
        if self.random() < 0.6:
            shape = self.sizes(*ranks)
            return self.input(shape, self.choice([np.float32, np.int32, np.float64])), shape
        shape = [self.randint(1, 3) for _ in self.sizes(*ranks)]
        entries = [self.choice(["a", "b", "c", i]) for i in range(int(np.prod(shape)))]
        return self.op("Reshape", self.listed(entries), self.constant(shape)), shape

    def constant(self, values, dtype=np.int64):
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), f"k{len(self.constants)}"))
        return self.constants[-1].name

    def listed(self, entries):
        """A vector of numbers and of symbols, which may be negated."""
        if not any(isinstance(entry, str) for entry in entries):
            return self.constant(entries)

        def one(entry):
            if not isinstance(entry, str):
                return self.constant([entry])
            size = self.op("Shape", self.input([entry[-1]]))
            return self.op("Sub", self.constant([0]), size) if entry[0] == "-" else size

        return self.op("Concat", *map(one, entries), axis=0)

    def op(self, name, *operands, results=1, **attributes):
        outputs = [f"{name}{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(name, operands, outputs, **attributes))
        return outputs[0]

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (shape, dtype) in self.inputs.items()
        ]
        tensor_nodes = [node for node in self.nodes if node.op_type != "SplitToSequence"]
        outputs = [onnx.ValueInfoProto(name=name) for node in tensor_nodes for name in node.output]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9)

    def feeds(self, sizes):
        generator = np.random.default_rng(self.getrandbits(32))
        return {
            name: np.asarray(generator.integers(-3, 9, [sizes.get(size, size) for size in shape]), dtype)
            for name, (shape, dtype) in self.inputs.items()
        }


def slice_(c):
    c.start(9, 11, 18, 18)
    x, shape = c.data()
    axes = c.sample(range(len(shape)), c.randint(1, min(2, len(shape))))
    bounds = [0, 0, 1, 2, 3, -1, -2, -4, FAR, -FAR - 1, 2**31 - 1] + (["a", "b", "-a"] if c.opset > 9 else [])
    starts, ends = c.choices(bounds, k=len(axes)), c.choices(bounds, k=len(axes))
    if c.opset == 9:
        return c.op("Slice", x, starts=starts, ends=ends, axes=axes)
    steps = c.choices([1, 1, 2, -1, -1, -2, 1000], k=len(axes))
    c.op("Slice", x, c.listed(starts), c.listed(ends), c.constant(axes), c.constant(steps))


def reshape(c):
    c.start(9, 18)
    x, shape = c.data(2, 3)
    target = c.sample(shape, len(shape)) + [1] * c.randrange(2)
    target[c.randrange(len(target))] = c.choice([-1, -1, 0, target[0]])
    # With allowzero, the specification forbids a 0 beside a -1, and any symbol may be 0.
    may_allow_zero = c.opset > 13 and -1 not in target
    c.op("Reshape", x, c.listed(target), **({"allowzero": c.randrange(2)} if may_allow_zero else {}))


def squeeze(c):
    c.start(9, 11, 18)
    x, shape = c.data(0, 3)
    axes = [c.axis(len(shape) + 1)]
    operands, attributes = ([c.constant(axes)], {}) if c.opset >= 13 else ([], {"axes": axes})
    wider = c.op("Unsqueeze", x, *operands, **attributes)
    c.op("Squeeze", wider, *operands, **attributes)
    c.op("Squeeze", wider)
    c.op("Flatten", wider, axis=c.randint(0, len(shape) + 1))
    c.op("Size", x)
    if c.opset >= 15:
        c.op("Shape", x, start=c.randint(-4, 4), end=c.randint(-4, 4))


def transpose(c):
    c.start(7, 18)
    x, shape = c.data(2, 4)
    c.op("Transpose", x, perm=c.sample(range(len(shape)), len(shape)))
    c.op("Transpose", x)


def split_and_concat(c):
    c.start(11, 13, 18)
    x, shape = c.data()
    axis, count = c.axis(len(shape)), c.randint(2, 3)
    joined = c.op("Concat", *[x] * c.randint(2, 3), axis=axis)
    if c.opset > 11 and c.random() < 0.3:
        c.op("Split", c.op("Concat", x, x, axis=axis), c.listed([shape[axis], 0, shape[axis]]), axis=axis, results=3)
    else:
        c.op("Split", joined, axis=axis, results=count, **({"num_outputs": count} if c.opset >= 18 else {}))


def expand_and_tile(c):
    c.start(8, 18)
    x, shape = c.data(1, 2)
    c.op("Expand", x, c.listed(c.sizes(0, 1) + [c.choice([1, size, "a"]) for size in shape]))
    c.op("Tile", x, c.listed(c.choices([0, 1, 2, 3, "b"], k=len(shape))))


def gather(c):
    c.start(11, 18)
    x, shape = c.data()
    axis = c.axis(len(shape))
    c.op("Gather", x, c.constant(c.choice([0, -1, [1, 0], [[-1], [0]], []])), axis=axis)
    c.op("GatherElements", x, c.constant(np.reshape([0, -1], [1] * (len(shape) - 1) + [2])), axis=-1)
    c.op("GatherND", x, c.constant([c.choices([0, -1], k=c.randint(1, len(shape)))]))


def scatter(c):
    c.start(18)
    shape, dtype = c.sizes(2, 3), c.choice([np.float32, np.int32])
    x, reduction = c.input(shape, dtype), c.choice(["none", "add", "mul", "max", "min"])
    c.op("ScatterND", x, c.constant([[0], [-1]]), c.input([2, *shape[1:]], dtype), reduction=reduction)
    indices = np.reshape([-1, 0], [2] + [1] * (len(shape) - 1))
    c.op("ScatterElements", x, c.constant(indices), c.input(indices.shape, dtype), reduction=reduction)


def pad(c):
    c.start(7, 11, 19, 19)
    shape = c.sizes()
    mode = c.choice(["constant", "constant", "edge", "reflect"] + ["wrap"] * (c.opset >= 19))
    pads = c.choices([0, 0, 1, 1, 2, -1], k=2 * len(shape))
    if c.opset < 11:
        return c.op("Pad", c.input(shape), pads=pads, mode=mode, value=1.5)
    axes = [c.constant(c.sample(range(-len(shape), 0), len(shape)))] if c.opset >= 18 else []
    c.op("Pad", c.input(shape), c.constant(pads), c.constant(7, np.float32), *axes, mode=mode)


def generate(c):
    c.start(11, 18)
    start, limit = (c.op("Reshape", c.listed([c.choice([0, 5, -2, "a", "-b"])]), c.constant([])) for _ in range(2))
    c.op("Range", start, limit, c.constant(c.choice([1, 2, -1, -3])))
    c.op("Range", *(c.constant(c.choice(end), np.float32) for end in ([0, -1.5], [1, 2.25], [0.1, 0.25, -1])))
    c.op("ConstantOfShape", c.listed(c.sizes(0)), value=numpy_helper.from_array(np.array([3])))
    c.op("EyeLike", c.input(c.sizes(2, 2)), k=c.randint(-3, 3))
    c.op("OneHot", c.input([2, 3], np.int64), c.constant(3), c.constant([2, 5]), axis=c.axis(3))


def select(c):
    c.start(14, 18)
    shape = c.sizes(2, 3)
    x, axis = c.input(shape), c.axis(len(shape))
    c.op("Trilu", x, c.constant(c.randint(-3, 3)), upper=c.randrange(2))
    c.op("NonZero", x)
    c.op("Compress", x, c.input([shape[axis]], bool), axis=axis)
    c.op("TopK", x, c.listed([c.choice([1, shape[axis]])]), axis=axis, largest=c.randrange(2), results=2)
    c.op("Unique", x, sorted=c.randrange(2), results=4)


def blocks(c):
    c.start(11, 13)
    wide = c.op("DepthToSpace", c.input(["a", 8, "b", 3]), blocksize=2, mode=c.choice(["DCR", "CRD"]))
    c.op("SpaceToDepth", wide, blocksize=2)


def resize(c):
    c.start(7, 9, 10, 11, 19, 19, 19)
    x, mode = c.input([1, 2, c.choice(["a", 4]), c.choice(["b", 6])]), c.choice(["nearest", "linear"])
    scales = [1.0, 1.0, *c.choices([1.0, 1.125, 2.0, 2.5, 3.0] + [0.5, 0.75] * (c.opset > 10), k=2)]
    if c.opset < 9:
        return c.op("Upsample", x, scales=scales, mode=mode)
    if c.opset < 11:
        return c.op("Upsample" if c.opset == 9 else "Resize", x, c.constant(scales, np.float32), mode=mode)
    empty = c.constant([], np.float32) if c.opset == 11 else ""
    steering = c.choice([[c.constant(scales, np.float32)], [empty, c.listed([1, 2, c.randint(1, 9), "c"])]])
    c.op(
        "Resize",
        *[x, empty, *steering],
        mode=c.choice([mode, mode, "cubic"]),
        nearest_mode=c.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        coordinate_transformation_mode=c.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]),
    )


def sequences(c):
    c.start(11, 18)
    shape = c.sizes(2, 3)
    axis, split = c.axis(len(shape)), c.choice([[], [c.constant(2)]])
    parts = c.op("SplitToSequence", c.input(shape), *split, axis=axis, keepdims=c.randrange(2))
    c.op("SequenceAt", parts, c.constant(-1))
    c.op("SequenceLength", parts)
    c.op("ConcatFromSequence", parts, axis=axis if split else 0, new_axis=0 if split else c.randrange(2))


BUILDERS = [slice_, reshape, squeeze, transpose, split_and_concat, expand_and_tile, gather, scatter, pad]
BUILDERS += [generate, select, blocks, resize, sequences]


def reference_runs(case, model):
    """Sizes, inputs and outputs of the runs that ONNX Runtime accepts."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        runtime = ort.InferenceSession(model.SerializeToString(), options)
    except ORT_REFUSALS:
        return
    for numbers in [(5, 4, 6), case.choices([1, 2, 3], k=3), (1, 1, 1), (0, 2, 3), (3, 0, 1), (2, 1, 0)]:
        sizes = dict(zip("abc", numbers, strict=True))
        feeds = case.feeds(sizes)
        try:
            results = runtime.run(None, feeds)
        except ORT_REFUSALS:
            continue
        yield sizes, feeds, {output.name: array for output, array in zip(model.graph.output, results, strict=True)}


@pytest.mark.parametrize("build", BUILDERS)
def test_agrees_with_onnx_runtime(build, tmp_path):
    compared = 0
    for seed in range(CASES_PER_OPERATOR * (3 if build in (slice_, reshape, resize) else 1)):
        case = Case(seed)
        build(case)
        model = case.model()
        runs = list(reference_runs(case, model))
        path = save(model, tmp_path / "model.onnx")
        inferred = inferred_values(path)
        for sizes, _, want in runs:
            assert false_claims(inferred, want, sizes) == [], f"{sizes}\n{onnx.printer.to_text(model)}"
        for sizes, feeds, want in runs[:1] + runs[-1:]:
            np.savez(tmp_path / "in.npz", **feeds)
            command = [PROGRAM, "run", path, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
            done = subprocess.run(command, capture_output=True, encoding="utf-8")
            if done.returncode == 2 and re.search(UNDEFINED, done.stderr):
                continue
            print(sizes, onnx.printer.to_text(model))
            assert done.returncode == 0, done.stderr
            assert_same(want, dict(np.load(tmp_path / "out.npz")), 1e-5)
            compared += 1
    assert compared >= CASES_PER_OPERATOR
