"""Writes the table of TFLite's records and builtin operators from TensorFlow's Python schema module.

.venv-tf/bin/python tools/generate_tflite_table.py > src/dialects/tflite/schema_table.inc
"""

import inspect
import re
from collections.abc import Iterable
from typing import Any

from tensorflow.lite.python import schema_py_generated as schema

# The module does not say which enum or union a field has.
ENUM_OF_FIELD = {
    "LSHProjectionOptions.type": "LSHProjectionType",
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "reduce_function": "ReduceWindowFunction",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    **dict.fromkeys(["idx_out_type", "in_data_type", "out_data_type", "out_type", "output_type"], "TensorType"),
    **dict.fromkeys(["key_dtype", "value_dtype", "quantized_bias_type", "Tensor.type"], "TensorType"),
}
UNION_OF_FIELD = {
    "array_indices": "SparseIndexVector",
    "array_segments": "SparseIndexVector",
    "builtin_options": "BuiltinOptions",
    "builtin_options_2": "BuiltinOptions2",
    "details": "QuantizationDetails",
}

# Nor which options an operator takes. Where their names agree, nothing is listed here.
OPERATORS_OF_OPTIONS = {
    "Conv3D": "CONV_3D_TRANSPOSE",
    "L2Norm": "L2_NORMALIZATION",
    "MaximumMinimum": "MAXIMUM MINIMUM",
    "Pool2D": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "Random": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "Reducer": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
}

# Nor its operands, whose letters schema.h explains, and its results. Those after '|' may be left out, and '*'
# repeats the last. An operator that is not listed takes and gives any number.
OPERATORS_OF_SIGNATURE = {
    "T>1": """ABS AVERAGE_POOL_2D BITCAST BUCKETIZE CAST CEIL COMPLEX_ABS COS DENSIFY DEPTH_TO_SPACE DEQUANTIZE ELU EXP
        FAKE_QUANT FLOOR GELU HARD_SWISH IMAG L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG
        LOGISTIC LOG_SOFTMAX MATRIX_DIAG MAX_POOL_2D NEG QUANTIZE RANK REAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND
        RSQRT SHAPE SIGN SIN SOFTMAX SPACE_TO_DEPTH SQRT SQUARE SQUEEZE TANH WHERE ZEROS_LIKE HASHTABLE_SIZE
        READ_VARIABLE SKIP_GRAM""",
    "TT>1": """ADD ATAN2 BATCH_MATMUL BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL
        MATRIX_SET_DIAG MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU RIGHT_SHIFT SQUARED_DIFFERENCE SUB""",
    "Ti>1": """BROADCAST_TO GATHER GATHER_ND MIRROR_PAD MULTINOMIAL PAD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
        REVERSE_SEQUENCE RFFT2D SEGMENT_SUM TILE TRANSPOSE""",
    "Ta>1": """ARG_MAX ARG_MIN CUMSUM EXPAND_DIMS MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD
        REVERSE_V2 SUM""",
    "Tii>1": """BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN
        UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM""",
    "TT|s>1": "CONV_2D CONV_3D DEPTHWISE_CONV_2D",
    "TT|s>1-2": "FULLY_CONNECTED",
    "iTT|s>1": "CONV_3D_TRANSPOSE TRANSPOSE_CONV",
    "T*>1": "ADD_N CONCATENATION PACK",
    "T|i>1": "RESHAPE",
    "Ti|T>1": "PADV2",
    "Tiii>1": "STRIDED_SLICE",
    "TTT>1": "RANGE",
    "TTi>1": "DYNAMIC_UPDATE_SLICE",
    "TiT>1": "DILATE",
    "b>1": "LOGICAL_NOT",
    "bb>1": "LOGICAL_AND LOGICAL_OR",
    "bTT>1": "SELECT SELECT_V2",
    "i>1": "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "ii>1": "BROADCAST_ARGS",
    "iT>1": "EMBEDDING_LOOKUP FILL",
    "iTi>1": "SCATTER_ND",
    "iiTT>1": "ONE_HOT SPARSE_TO_DENSE",
    "T>2": "UNIQUE",
    "Ti>2": "TOPK_V2",
    "TTiTT>2": "NON_MAX_SUPPRESSION_V4",
    "TTiTTT>3": "NON_MAX_SUPPRESSION_V5",
    "T>*": "UNPACK",
    "iT>*": "SPLIT",
    "Tia>*": "SPLIT_V",
    "TTT|TT>1": "RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN",
    "T|" + "T" * 23 + ">1": "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "T|" + "T" * 23 + ">1-4": "LSTM",
    "T|" + "T" * 11 + ">1-2": "BIDIRECTIONAL_SEQUENCE_RNN",
    "T|" + "T" * 47 + ">1-2": "BIDIRECTIONAL_SEQUENCE_LSTM",
    "TT>0": "ASSIGN_VARIABLE",
    ">0": "CALL_ONCE",
    ">1": "HASHTABLE VAR_HANDLE",
}


def by_operator(listing: dict[str, str]) -> dict[str, str]:
    return {operator: key for key, operators in listing.items() for operator in operators.split()}


def members(enum: str) -> list[str]:
    numbers = {number: name for name, number in vars(getattr(schema, enum)).items() if isinstance(number, int)}
    return [numbers.get(number, "") for number in range(max(numbers) + 1)]


ENUMS = sorted({*ENUM_OF_FIELD.values(), *UNION_OF_FIELD.values()})
TABLES = sorted(name for name, value in vars(schema).items() if hasattr(value, "GetRootAs"))


class Recorder:
    """Stands in for a builder, and notes the last call."""

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self.__dict__.update(method=method, arguments=arguments)


def field_row(table: str, camel_name: str, call: Recorder) -> str:
    name = re.sub(r"(?<=.)([A-Z]|(?<=Options)2)", r"_\1", camel_name).lower()
    getter = inspect.getsource(getattr(getattr(schema, table), camel_name))
    is_vector = "self._tab.Vector(" in getter
    target = -1
    if scalar := re.search(r"Get\(flatbuffers\.number_types\.(\w+)Flags", getter):
        kind = scalar[1]
        enum = ENUM_OF_FIELD.get(f"{table}.{name}", ENUM_OF_FIELD.get(name))
        target = ENUMS.index(enum) if enum and not is_vector else -1
    elif "self._tab.String(" in getter:
        kind = "String"
    elif "self._tab.Union(" in getter:
        kind, target = "Union", ENUMS.index(UNION_OF_FIELD[name])
    else:
        kind, target = "Table", TABLES.index(re.findall(r"obj = (\w+)\(\)", getter)[0])
    return f'{{"{name}", FieldKind::k{kind}, {str(is_vector).lower()}, {target}, {int(call.arguments[2])}}}'


def field_rows(table: str) -> list[str]:
    start = Recorder()
    getattr(schema, f"{table}Start")(start)
    rows = ['{"", FieldKind::kDeprecated, false, -1, 0}'] * int(start.arguments[0])
    for camel_name in vars(getattr(schema, table)):
        if add := getattr(schema, f"{table}Add{camel_name}", None):
            call = Recorder()
            add(call, 0)
            rows[call.arguments[0]] = field_row(table, camel_name, call)
    return rows


def operator_row(name: str) -> str:
    stem = by_operator(OPERATORS_OF_OPTIONS).get(name, name).replace("_", "").lower()
    options = next((i for i, table in enumerate(TABLES) if table.lower() == f"{stem}options"), -1)
    operands, results = by_operator(OPERATORS_OF_SIGNATURE).get(name, "|T*>0-*").split(">")
    letters = operands.replace("|", "").removesuffix("*")
    least = operands.index("|") if "|" in operands else len(letters)
    most = "*" if operands.endswith("*") else len(letters)
    counts = f"{least}, {most}, {results.split('-')[0].replace('*', '1')}, {results.split('-')[-1]}"
    return f'{{"{name}", {options}, "{letters}", {counts.replace("*", "kUnbounded")}}}'


def array(element: str, name: str, rows: Iterable[str]) -> str:
    return f"constexpr {element} {name}[] = {{\n" + "".join(f"  {row},\n" for row in rows) + "};\n"


def runs(groups: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """All rows in one list, and for each group its name and its place there."""
    rows: list[str] = []
    places = []
    for name, group in groups.items():
        places.append(f'{{"{name}", {len(rows)}, {len(group)}}}')
        rows += group
    return rows, places


def table() -> str:
    operators = members("BuiltinOperator")
    if unknown := {*by_operator(OPERATORS_OF_OPTIONS), *by_operator(OPERATORS_OF_SIGNATURE)} - set(operators):
        raise ValueError(f"the schema lacks {sorted(unknown)}")
    names, enums = runs({enum: [f'"{member}"' for member in members(enum)] for enum in ENUMS})
    fields, tables = runs({name: field_rows(name) for name in TABLES})
    return "\n".join(
        [
            "// Generated by tools/generate_tflite_table.py from the tensorflow package. Do not edit.\n",
            array("std::string_view", "kMembers", names),
            array("EnumSchema", "kEnums", enums),
            array("Field", "kFields", fields),
            array("TableSchema", "kTables", tables),
            array("Builtin", "kBuiltins", map(operator_row, operators)),
        ]
    )


if __name__ == "__main__":
    print(table(), end="")
