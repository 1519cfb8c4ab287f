"""Many independent nodes in one model, so that one run of each program checks them all."""

import re

import numpy as np
from onnx import helper, numpy_helper

from helpers import inferred_values, run_ort, run_regraft

TOLERANCES = {np.dtype(np.float16): 2e-3, np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-6}
FUNCTIONS = {"floordiv": lambda a, b: a // b, "min": min, "max": max, "broadcast": lambda a, b: b if a == 1 else a}


def value_of(dim, sizes):
    """An inferred size or element under the given values of the symbols; None if it is not known."""
    if not isinstance(dim, str):
        return dim
    return None if re.search(r"\?", dim) else eval(dim, {"__builtins__": {}}, FUNCTIONS | sizes)


class Batch:
    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.constants, self.inputs, self.labels = [], [], {}, {}

    def operand(self, value):
        """None is omitted, a text names a value, a list is a constant, and an array is an input."""
        if value is None or isinstance(value, str):
            return value or ""
        name = f"x{len(self.inputs) + len(self.constants)}"
        if isinstance(value, np.ndarray | np.generic):
            self.inputs[name] = np.asarray(value)
        else:
            self.constants.append(numpy_helper.from_array(np.array(value, np.int64), name))
        return name

    def add(self, op, *operands, results=1, checked=True, **attributes):
        names = [f"y{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op, [self.operand(x) for x in operands], names, **attributes))
        types = [f"{x.dtype}{list(x.shape)}" if isinstance(x, np.ndarray) else x for x in operands]
        if checked:
            self.labels |= {name: f"result {i} of {op}{types} {attributes}" for i, name in enumerate(names)}
        return names[0]

    def model(self, symbolic=False):
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [f"{name}_{axis}" for axis in range(x.ndim)] if symbolic else x.shape,
            )
            for name, x in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.labels]
        graph = helper.make_graph(self.nodes, "batch", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def check(self, exact=False, infers_all=True, oracle=run_ort):
        """Evaluation agrees with the oracle, and so does inference, from static and from symbolic sizes."""
        model = self.model()
        want, got = oracle(model, self.inputs), run_regraft(model, self.inputs)
        for name, label in self.labels.items():
            assert (got[name].dtype, got[name].shape) == (want[name].dtype, want[name].shape), label
            tolerance = 0 if exact else TOLERANCES.get(want[name].dtype, 0)
            if tolerance:
                np.testing.assert_allclose(got[name], want[name], rtol=tolerance, atol=tolerance, err_msg=label)
            else:
                np.testing.assert_array_equal(got[name], want[name], err_msg=label)
        for symbolic in False, True:
            self.check_inference(want, symbolic, infers_all)

    def check_inference(self, want, symbolic, infers_all):
        """Returns the inferred elements, as numbers or None, of the results that have any."""
        sizes = {f"{name}_{axis}": size for name, x in self.inputs.items() for axis, size in enumerate(x.shape)}
        values = inferred_values(self.model(symbolic))
        elements = {}
        for name, label in self.labels.items():
            assert values[name]["shape"] is not None, label
            shape = [value_of(dim, sizes) for dim in values[name]["shape"]]
            assert all(ours in (size, None) for ours, size in zip(shape, want[name].shape, strict=True)), label
            assert not infers_all or None not in shape, label
            if "elements" in values[name]:
                elements[name] = [value_of(element, sizes) for element in values[name]["elements"]]
                pairs = zip(elements[name], want[name].ravel().tolist(), strict=True)
                assert all(ours in (element, None) for ours, element in pairs), label
        return elements
