"""Small TFLite files, made with TensorFlow alone: operator by operator through its schema, or by its converter.

net = Net()
x = net.input((1, 8, 8, 3), np.int8, scale=0.1, zero_point=3)
y = net.op("MAX_POOL_2D", x, padding="SAME", stride_h=2, stride_w=2, filter_height=2, filter_width=2)
model = net.build(y)
"""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from tensorflow_oracle import interpreter

# Where the options table is not named after its operator.
OPTIONS = {
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "L2_POOL_2D": "Pool2D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    "MAXIMUM": "MaximumMinimum",
    "MINIMUM": "MaximumMinimum",
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"], "Reducer"),
}
ENUMS = [schema.Padding, schema.ActivationFunctionType, schema.MirrorPadMode, schema.TensorType]


@dataclass
class Value:
    index: int
    name: str
    dtype: np.dtype
    scale: object
    zero_point: object


class Net:
    """One subgraph. Options go by the schema's names, and enums by theirs."""

    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def value(self, shape, dtype, scale=None, zero_point=0, axis=0, name=None):
        """A tensor that nothing makes yet. `build` fills in a shape that is None."""
        tensor = schema.TensorT()
        tensor.name = name or f"t{len(self.graph.tensors)}"
        tensor.shape = None if shape is None else [int(size) for size in shape]
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None:
            tensor.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = np.atleast_1d(np.float32(scale))
            quantization.zeroPoint = np.full(quantization.scale.shape, zero_point, np.int64)
            quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return Value(len(self.graph.tensors) - 1, tensor.name, np.dtype(dtype), scale, zero_point)

    def input(self, shape, dtype=np.float32, scale=None, zero_point=0, name=None):
        value = self.value(shape, dtype, scale, zero_point, name=name)
        self.graph.inputs.append(value.index)
        return value

    def constant(self, data, scale=None, zero_point=0, axis=0):
        """Python's integers become int32, and its floats float32."""
        if not isinstance(data, np.ndarray | np.generic):
            data = np.asarray(data)
            data = data.astype({"i": np.int32, "f": np.float32}.get(data.dtype.kind, data.dtype))
        value = self.value(data.shape, data.dtype, scale, zero_point, axis)
        self.graph.tensors[value.index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(data.tobytes(), np.uint8)
        return value

    def like(self, value, shape=None):
        return self.value(shape, value.dtype, value.scale, value.zero_point)

    def op(self, name, *operands, out=None, version=1, **options):
        """`out` is a `value` or a list of them; by default like the first operand. Operands may be None or data."""
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        out = self.like(operands[0]) if out is None else out
        operator = schema.OperatorT()
        operator.opcodeIndex = self._code(name, version)
        operator.inputs = [-1 if x is None else x.index for x in operands]
        operator.outputs = [value.index for value in (out if isinstance(out, list) else [out])]
        wanted = OPTIONS.get(name, name.replace("_", "")).lower() + "options"
        for table, number in vars(schema.BuiltinOptions).items():
            if table.lower() == wanted:
                operator.builtinOptionsType, operator.builtinOptions = number, getattr(schema, table + "T")()
        for key, setting in options.items():
            first, *rest = key.split("_")
            field = first + "".join(word.capitalize() for word in rest)
            assert hasattr(operator.builtinOptions, field), f"{name} has no option {key}"
            if isinstance(setting, str):
                setting = next(getattr(enum, setting) for enum in ENUMS if hasattr(enum, setting))
            setattr(operator.builtinOptions, field, setting)
        self.graph.operators.append(operator)
        return out

    def _code(self, name, version):
        number = getattr(schema.BuiltinOperator, name)
        known = [(code.builtinCode, code.version) for code in self.model.operatorCodes]
        if (number, version) in known:
            return known.index((number, version))
        code = schema.OperatorCodeT()
        code.builtinCode, code.deprecatedBuiltinCode, code.version = number, min(number, 127), version
        self.model.operatorCodes.append(code)
        return len(known)

    def build(self, *outputs):
        """The file's bytes. TensorFlow works out the shapes that were left open."""
        self.graph.outputs = [value.index for value in outputs]
        if any(tensor.shape is None for tensor in self.graph.tensors):
            runner = interpreter(bytes(flatbuffer_utils.convert_object_to_bytearray(self.model)))
            runner.allocate_tensors()
            for index, tensor in enumerate(self.graph.tensors):
                if tensor.shape is None:
                    tensor.shape = runner._interpreter.TensorSize(index, 0).tolist()
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))


def converted(body, *shapes, dtype=np.int8, seed=0):
    """What TensorFlow's converter makes of a function of the inputs x0, x1, ...: float32, or all int8 or int16."""
    specs = [tf.TensorSpec(shape, name=f"x{i}") for i, shape in enumerate(shapes)]
    function = tf.function(lambda *xs: body(*xs), autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function(*specs)])
    if dtype != np.float32:
        rng = np.random.default_rng(seed)
        samples = [
            [rng.uniform(-2.5, 3, [size or 1 for size in shape]).astype(np.float32) for shape in shapes]
            for _ in range(8)
        ]
        converter.representative_dataset = lambda: iter(samples)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(dtype)
    if dtype == np.int16:
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    return converter.convert()


def random_array(rng, shape, dtype):
    """Integers over their whole range, or normal floats."""
    if np.issubdtype(dtype, np.integer):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.standard_normal(shape).astype(dtype)


def random_inputs(model, seed=0):
    rng = np.random.default_rng(seed)
    return {x["name"]: random_array(rng, x["shape"], x["dtype"]) for x in interpreter(model).get_input_details()}
