"""What inference must know of shapes, bodies and calls, and how the interpreter refuses."""

import numpy as np
import onnx
import pytest

from helpers import assert_same, inferred_values, noise, parse_onnx, regraft_error, run_ort, run_regraft, save
from symbolic import false_claims


def named(shape):
    return shape and ["?" if "?" in str(size) else size for size in shape]


def slice_of(size, start, end, step=1):
    return f"""(float[{size}] x, float[seq] other) => (float[?] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] last = {{-1}}, int64[1] far = {{2147483647}},
         int64[1] back = {{-9223372036854775807}}, int64[1] step = {{{step}}}>
        {{ length = Shape(other) y = Slice(x, {start}, {end}, zero, step) }}"""


def reshape_of(shape, *entries):
    return f"""(float[{shape}] x, float[batch, seq] ids) => (float y)
        <int64[1] rest = {{-1}}, int64[1] copy = {{0}}, int64[1] eight = {{8}}>
        {{ b = Shape<end = 1>(ids) s = Shape<start = 1>(ids)
           to = Concat<axis = 0>({", ".join(entries)}) y = Reshape(x, to) }}"""


@pytest.mark.parametrize(
    ("graph", "shape"),
    [
        (slice_of(512, "zero", "length"), ["min(seq, 512)"]),
        (slice_of("n", "zero", "far"), ["n"]),
        (slice_of("n", "last", "far"), ["min(n, 1)"]),
        (slice_of("n", "one", "far"), ["max(n - 1, 0)"]),
        (slice_of("n", "zero", "last"), ["max(n - 1, 0)"]),
        (slice_of("n", "last", "back", -1), ["n"]),
        (reshape_of("batch, seq, 32", "b", "s", "rest", "eight"), ["batch", "seq", 4, 8]),
        (reshape_of("batch, seq, 32", "rest", "eight"), ["4*batch*seq", 8]),
        (reshape_of("batch, seq, 32", "copy", "rest"), ["batch", "32*seq"]),
        (reshape_of("batch, 8, seq", "b", "s", "eight"), ["batch", "seq", 8]),
        (reshape_of("batch, 8, seq", "b", "s", "rest"), ["batch", "?", "8*min(seq, 1)"]),
        (reshape_of("seq, 8, seq", "s", "s", "eight"), ["seq", "?", 8]),
        ("(float[n, 1] x) => (float y) { y = Squeeze(x) }", None),
        ("(float[?, a] x, float[2, b] z) => (float y) { y = Concat<axis = 1>(x, z) }", [2, "a + b"]),
    ],
)
def test_inferred_shape(graph, shape):
    assert named(inferred_values(parse_onnx(graph))["y"]["shape"]) == shape


BRANCH = """(float[n, 2] x, bool c) => (float[?, ?] y, int64[2] s) {
    y, s = If<then_branch = t () => (float[?, ?] a, int64[2] p) { a = Concat<axis = 0>(x, x) p = Shape(a) },
              else_branch = e () => (float[?, ?] b, int64[2] q) { b = Identity(x) q = Shape(b) }>(c) }"""

GROWING = """(float[n, 2] x, int64 m, bool c) => (float[?, ?] y, float[?, ?] z, int64[?, 2] s) {
    y, z, s = Loop<body = b (int64 i, bool go, float[?, 2] u, float[?, 2] v)
                            => (bool on, float[?, ?] u2, float[?, ?] v2, int64[2] size) {
        on = Identity(go) u2 = Concat<axis = 0>(u, x) v2 = Identity(u) size = Shape(v) }>(m, c, x, x) }"""

COLLECTING = """(float[n, 2] x, bool c) => (float[?, ?, ?] y) <int64 m = {3}, bool yes = {1}> {
    none = SequenceEmpty()
    all = Loop<body = b (int64 i, bool go, seq(float) u) => (bool on, seq(float) u2) {
        on = Identity(go) u2 = SequenceInsert(u, x) }>(m, yes, none)
    y = ConcatFromSequence<axis = 0, new_axis = 1>(all) }"""

SCANNING = """(float[n, 2] x) => (float[?] y, float[?, ?] z) <float[2] zero = {0, 0}> {
    y, z = Scan<num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [-1],
                body = b (float[2] sum, float[2] row) => (float[2] next, float[2] out) {
        next = Add(sum, row) out = Identity(next) }>(zero, x) }"""


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        (BRANCH, {"y": ["?", 2], "a": ["2*n", 2]}),
        (GROWING, {"y": ["?", 2], "z": ["?", 2], "v": ["?", 2], "s": ["?", 2]}),
        (COLLECTING, {"y": ["?", "n", 2]}),
        (SCANNING, {"y": [2], "z": [2, "n"]}),
    ],
    ids=["branch", "growing", "collecting", "scanning"],
)
def test_bodies(graph, shapes):
    model = parse_onnx(graph)
    inferred = inferred_values(model)
    assert {name: named(inferred[name]["shape"]) for name in shapes} == shapes
    for n, trips, condition in [(3, 3, True), (1, 0, True), (2, 2, False)]:
        given = {"x": noise(n, 2), "m": np.array(trips), "c": np.array(condition)}
        inputs = {value.name: given[value.name] for value in model.graph.input}
        want = run_ort(model, inputs)
        assert false_claims(inferred, want, {"n": n}) == []
        assert_same(want, run_regraft(model, inputs))


def test_deeply_nested_loops_keep_their_dtype():
    inner = "r0 = Concat<axis = 0>(x0, x0)"
    for i in range(25):
        inner = f"""r{i + 1} = Loop<body = b (int64 i{i}, bool c{i}, float[?] x{i}) => (bool d{i}, float[?] r{i})
            {{ d{i} = Identity(c{i}) {inner} }}>(m, , x{i + 1})"""
    inferred = inferred_values(parse_onnx(f"(float[2] x25, int64 m) => (float[?] r25) {{ {inner} }}"))
    assert inferred["x0"]["type"] == "f32"


def with_functions(graph, *functions):
    opsets = 'opset_import: ["": 18, "local": 1]'
    definitions = "".join(f'\n<domain: "local", {opsets}> {function}' for function in functions)
    return onnx.parser.parse_model(f"<ir_version: 9, {opsets}> test {graph}{definitions}")


def test_calls_take_attributes_defaults_and_omitted_operands():
    model = with_functions(
        """(float[n, 3] x) => (float[?, ?] y, float[?, ?] z) <float one = {1}>
           { y = local.Outer<along = 1>(x, one) z = local.Inner(x) }""",
        "Outer <along> (a, fill) => (b) { b = local.Inner<axis: int = @along>(a, fill) }",
        """Inner <axis: int = 0> (a, fill) => (b) { pads = Constant<value_ints = [0, 1, 0, 0]>()
           wide = Pad(a, pads, fill) b = Concat<axis: int = @axis>(wide, wide) }""",
    )
    inferred = inferred_values(model)
    assert (inferred["y"]["shape"], inferred["z"]["shape"]) == (["n", 8], ["2*n", 4])
    inputs = {"x": noise(2, 3)}
    assert_same(run_ort(model, inputs), run_regraft(model, inputs))


def refusal(model, inputs, folder):
    np.savez(folder / "in.npz", **inputs)
    return regraft_error("run", save(model, folder / "m.onnx"), "--inputs", folder / "in.npz", "-o", folder / "o.npz")


def test_calls_that_expand_exponentially_are_refused(tmp_path):
    doubling = [f"F{i} (a) => (c) {{ b = local.F{i + 1}(a) c = local.F{i + 1}(b) }}" for i in range(50)]
    model = with_functions(
        "(float[1] x) => (float[1] y) { y = local.F0(x) }", *doubling, "F50 (a) => (b) { b = Neg(a) }"
    )
    assert "expands to more than" in refusal(model, {"x": noise(1)}, tmp_path)


@pytest.mark.parametrize(
    ("nodes", "inputs", "message"),
    [
        ("y = Identity(x)", {}, "the input 'x' is missing"),
        ("y = Identity(x)", {"x": noise(1, 2), "w": noise(1)}, "'w'"),
        ("y = Identity(x)", {"x": noise(1, 3)}, "must be f32[n, 2], not f32[1, 3]"),
        ("y = Identity(x)", {"x": noise(2)}, "must be f32[n, 2], not f32[2]"),
        ("y = Identity(x)", {"x": noise(1, 2, dtype=np.float64)}, "not f64[1, 2]"),
        ("a = RandomNormalLike(x) y = Bernoulli(a)", {"x": noise(1, 2)}, "Bernoulli, RandomNormalLike"),
        ("y = Gather(x, five)", {"x": noise(1, 2)}, "Gather 'y': index 5 is out of range"),
        ("y = Squeeze(x, five)", {"x": noise(1, 2)}, "Squeeze 'y': axis 5 is out of range"),
    ],
)
def test_refusals_name_the_cause(nodes, inputs, message, tmp_path):
    model = parse_onnx(f"(float[n, 2] x) => (float[?, ?] y) <int64[1] five = {{5}}> {{ {nodes} }}")
    assert message in refusal(model, inputs, tmp_path)


def test_an_input_with_a_default_may_be_left_out():
    model = parse_onnx("(float[2] x) => (float[2] y) <float[2] x = {1, 2}> { y = Identity(x) }")
    assert run_regraft(model, {})["y"].tolist() == [1, 2]
    assert run_regraft(model, {"x": np.float32([3, 4])})["y"].tolist() == [3, 4]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128, str])
def test_elements_of_any_width_move(dtype):
    x = np.arange(3 * 37 * 70).reshape(3, 37, 70).astype(dtype)
    element = {str: "string", np.float32: "float"}.get(dtype) or x.dtype.name
    model = parse_onnx(f"""({element}[3, 37, 70] x) => ({element}[?, ?, ?] y, {element}[?, ?, ?] z)
        {{ y = Transpose<perm = [0, 2, 1]>(x) both = Concat<axis = 1>(x, x) z = Transpose(both) }}""")
    results = run_regraft(model, {"x": x})
    np.testing.assert_array_equal(results["y"], x.transpose(0, 2, 1))
    np.testing.assert_array_equal(results["z"], np.concatenate([x, x], 1).T)
