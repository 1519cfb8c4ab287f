"""Builds an ONNX graph node by node at any opset, and tracks each value's shape for several input sizes at once."""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

# A size is a tuple with one number for each set of inputs. Each symbol is 0 in one set and 1 in another.
SYMBOLS = {"n": (5, 2, 1, 0, 3), "m": (3, 7, 4, 1, 0)}
SETS = range(5)

# Operands that are attributes before an opset.
ATTRIBUTES = {
    "Slice": (10, ["starts", "ends", "axes"]),
    "Clip": (11, ["min", "max"]),
    "Pad": (11, ["pads", "value"]),
    "Squeeze": (13, ["axes"]),
    "Unsqueeze": (13, ["axes"]),
    "Split": (13, ["split"]),
    "ReduceSum": (13, ["axes"]),
    "ReduceMean": (18, ["axes"]),
    "ReduceMax": (18, ["axes"]),
}


def fixed(number):
    return (number,) * len(SETS)


def is_fixed(size):
    return len(set(size)) == 1


def each(function, *sizes):
    return tuple(function(*(size[i] for size in sizes)) for i in SETS)


def product(sizes):
    return each(lambda *numbers: math.prod(numbers), *sizes)


ONE = fixed(1)


def broadcast(a, b):
    """None if the shapes do not fit."""
    pairs = list(zip([ONE] * (len(b) - len(a)) + a, [ONE] * (len(a) - len(b)) + b, strict=True))
    return [q if p == ONE else p for p, q in pairs] if all(p == q or ONE in (p, q) for p, q in pairs) else None


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    shape: list

    @property
    def rank(self):
        return len(self.shape)

    def info(self, sizes=None):
        return helper.make_tensor_value_info(self.name, code(self.dtype), sizes or [None] * self.rank)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Sketch(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.noise = np.random.default_rng(seed)
        self.opset = self.choice([7, 9, 10, 11, 12, 13, 14, 15, 17, 18, 20, 21, 23, 24])
        self.inputs, self.values, self.nodes, self.constants = [], [], [], []
        # The sets of inputs for which the specification defines every node.
        self.defined = set(SETS)
        self.count = 0

    def maybe(self, chance=0.5):
        return self.random() < chance

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def input(self, dtype, shape):
        self.inputs.append(Value(self.name(), np.dtype(dtype), shape))
        self.values.append(self.inputs[-1])
        return self.inputs[-1]

    def constant(self, array):
        tensor = numpy_helper.from_array(np.asarray(array), self.name())
        if self.maybe(0.2) and self.opset >= 9:
            self.nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.constants.append(tensor)
        return tensor.name

    def weights(self, dtype, *sizes):
        """Away from zero, so that they can divide."""
        return (self.noise.uniform(1, 3, sizes) * self.noise.choice([-1, 1], sizes)).astype(dtype)

    def operand(self, item):
        if item is None or isinstance(item, str | Value):
            return getattr(item, "name", item or "")
        return self.constant(np.array(item, np.int64) if isinstance(item, list | int) else item)

    def node(self, op, *operands, results=1, **attributes):
        """The names of its results. An operand is a Value, a name, None, an array, or integers."""
        since, names = ATTRIBUTES.get(op, (0, []))
        if self.opset < since:
            moved = zip(names, operands[1:], strict=False)
            attributes |= {name: np.asarray(item).tolist() for name, item in moved if item is not None}
            operands = operands[:1]
        inputs = [self.operand(item) for item in operands]
        outputs = [self.name() for _ in range(results)]
        self.nodes.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def value(self, name, dtype, shape):
        self.values.append(Value(name, np.dtype(dtype), list(shape)))
        return self.values[-1]

    def add(self, op, *operands, shape=None, dtype=None, **attributes):
        """A value that later nodes may read. By default it has the type of the first Value among the operands."""
        like = next((item for item in operands if isinstance(item, Value)), None)
        name = self.node(op, *operands, **attributes)
        return self.value(name, dtype or like.dtype, like.shape if shape is None else shape)

    def axis(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.maybe(0.4) else axis

    def axes(self, axes, rank):
        return [self.axis(axis, rank) for axis in axes]

    def size(self, factors):
        """A vector that holds the product of the sizes, computed in one of the ways that exporters use."""
        if all(map(is_fixed, factors)):
            return self.constant(np.array([product(factors)[0]]))
        if len(factors) > 1:
            return self.node("Mul", self.size(factors[:1]), self.size(factors[1:]))
        source = self.choice([value for value in self.values if factors[0] in value.shape])
        axis = source.shape.index(factors[0])
        if self.opset >= 15 and self.maybe(0.3):
            return self.node("Shape", source, start=axis, end=axis + 1)
        sizes = self.node("Shape", source)
        if self.maybe(0.3):
            return self.node("Slice", sizes, [axis], [axis + 1])
        size = self.node("Gather", sizes, self.axis(axis, source.rank))
        if self.maybe(0.2):
            size = self.node("Cast", self.node("Cast", size, to=code(self.choice("if"))), to=code(np.int64))
        return self.node("Unsqueeze", size, [0])

    def sizes(self, shape):
        return self.node("Concat", *(self.size([size]) for size in shape), axis=0) if shape else []

    def reshape(self, x, groups):
        """Each group holds the factors of one new size."""
        shape = [product(group) for group in groups]
        allows_zero = self.opset >= 14 and self.maybe(0.3)
        if not allows_zero:
            # The optimizer assumes that a computed 0 does not get by on an unrelated size that is 0 too.
            self.defined -= {k for k in SETS if len({size for size in shape if size[k] == 0}) > 1}
        free = self.randrange(len(shape)) if shape and self.maybe() else None
        entries = []
        for i, group in enumerate(groups):
            if i == free:
                self.defined -= {k for k in SETS if product(shape[:i] + shape[i + 1 :])[k] == 0}
                entries.append([-1])
            elif not allows_zero and x.shape[i : i + 1] == [shape[i]] and self.maybe(0.3):
                entries.append([0])
            else:
                entries.append(self.size(group))
        target = self.node("Concat", *entries, axis=0) if entries else []
        return self.add("Reshape", x, target, shape=shape, **({"allowzero": 1} if allows_zero else {}))

    def model(self):
        """Its outputs are the values that nothing reads, and a few others."""
        read = {name for node in self.nodes for name in node.input}
        outputs = [x.info() for x in self.values if x not in self.inputs and (x.name not in read or self.maybe(0.04))]
        names = {size: name for name, size in SYMBOLS.items()}
        inputs = [x.info([names.get(size, size[0]) for size in x.shape]) for x in self.inputs]
        graph = helper.make_graph(self.nodes, "sketch", inputs, outputs, self.constants)
        return onnx.ModelProto(ir_version=10, graph=graph, opset_import=[helper.make_opsetid("", self.opset)])

    def input_sets(self):
        def sample(x, k):
            return np.asarray(self.noise.standard_normal([size[k] for size in x.shape]) * 3).astype(x.dtype)

        return [{x.name: sample(x, k) for x in self.inputs} for k in sorted(self.defined)]
