"""What patterns match. The numbered tests are the behaviours on which pattern languages differ."""

import pytest

from helpers import parse_onnx, regraft, regraft_error, regraft_json, save
from rule_runs import RuleRuns

IMAGES = "a: f32[1, 1, 4, 4], b: f32[1, 1, 4, 4]"
W = "w = f32[1, 1, 1, 1] 2\n"


@pytest.fixture
def run(tmp_path):
    return RuleRuns(tmp_path)


def test_01_a_diamond_needs_one_node(run):
    pattern = "Add(Relu(p @ Conv(_, _)), Tanh(p))"
    assert run.bindings(pattern, W + "t = Conv(a, w) return y = Add(Relu(t), Tanh(t))", inputs=IMAGES) == {"p": "t"}
    assert run.misses(pattern, W + "return y = Add(Relu(Conv(a, w)), Tanh(Conv(a, w)))", inputs=IMAGES)


def test_02_a_repeated_name_is_one_value(run):
    assert run.misses("Mul(x, x)", "return y = Mul(a, b)")
    assert run.bindings("Mul(x, x)", "return y = Mul(a, a)") == {"x": "a"}
    assert len(run.search("Mul(_, _)", "return y = Mul(a, b), z = Mul(a, a)")) == 2


def test_03_parts_may_coincide(run):
    graph = "t = Relu(a) return y = Add(t, t)"
    (match,) = run.search("Add(Relu(x), Relu(y))", graph)
    assert (match["bindings"], match["nodes"]) == ({"x": "a", "y": "a"}, ["t", "y"])
    assert run.rewrite("rule r: Add(Relu(x), Relu(y)) => Sub(x, y)", graph).outputs == ["Sub(a, a)"]


@pytest.mark.parametrize("op", ["Add", "Mul", "Max", "Min", "And", "Or"])
def test_04_operands_commute_and_the_written_order_comes_first(run, op):
    dtype = "bool" if op in ("And", "Or") else "f32"
    inputs = f"a: {dtype}[4], b: {dtype}[4]"
    assert run.bindings(f"{op}(x, const)", f"k = {dtype}[] 1 return y = {op}(k, a)", inputs=inputs) == {"x": "a"}
    assert run.bindings(f"{op}(x, y)", f"return y = {op}(b, a)", inputs=inputs) == {"x": "b", "y": "a"}


def test_05_a_swap_is_local(run):
    assert run.misses("Mul(_, Sub(const, _))", "return y = Mul(Sub(a, 2), b)")
    assert run.search("Mul(_, Sub(_, const))", "return y = Mul(Sub(a, 2), b)")


def test_06_a_later_operand_reopens_a_swap(run):
    assert run.bindings("Sub(Add(x, y), x)", "return r = Sub(Add(a, b), b)") == {"x": "b", "y": "a"}


def test_07_a_failed_branch_unbinds(run):
    pattern = "Sub(x, r @ Relu(_)) | Sub(_, Tanh(x))"
    assert run.bindings(pattern, "return y = Sub(a, Tanh(b))") == {"x": "b", "r": None}


def test_08_a_later_operand_reopens_a_branch(run):
    assert run.bindings("Sub(x | Relu(x), x)", "return y = Sub(Relu(a), a)") == {"x": "a"}


def test_09_a_failed_guard_resumes_the_search(run):
    found = run.bindings("Add(x, y) where rank(x) == 2", "return r = Add(a, b)", inputs="a: f32[4], b: f32[2, 4]")
    assert found == {"x": "b", "y": "a"}


def test_10_nothing_is_reassociated(run):
    assert run.misses("Div(Mul(x, y), z)", "return r = Mul(a, Div(b, d))")


def test_11_operands_are_counted(run):
    assert run.misses("Conv(_, _)", W + "return y = Conv(a, w, [1])", inputs=IMAGES)
    assert run.bindings("Max(const, x, y)", "return r = Max(a, 1, b)") == {"x": "a", "y": "b"}
    assert run.misses("Concat(const, _)", "return y = Concat(a, [1], axis = 0)")


def test_12_an_omitted_operand_has_its_own_form(run):
    assert run.misses("Clip(_, _, _)", "return y = Clip(a, none, 1)")
    assert run.search("Clip(_, none, _)", "return y = Clip(a, none, 1)")
    assert run.bindings("Clip(_, lo?, _)", "return y = Clip(a, none, 1)") == {"lo": None}
    assert run.search("Clip(_, _)", "return y = Clip(a, 1, none)")


def test_13_what_is_constant(run):
    assert run.search("Add(_, const)", "v = f32[] 1 return y = Add(a, v)")
    assert run.search("Add(_, const)", "v = Constant(value = f32[] 1) return y = Add(a, v)")
    assert run.misses("Add(_, const)", "k = f32[] 1 return y = Add(a, Neg(k))")
    assert run.misses("Add(_, const)", "return y = Add(a, v)", inputs="a: f32[4], v: f32[] = 1.0")


def test_14_attributes_have_their_defaults(run):
    cube = "a: f32[2, 3, 4]"
    assert run.search("Softmax(_, axis = -1)", "return y = Softmax(a)", inputs=cube)
    assert run.search("Softmax(_, axis = 2)", "return y = Softmax(a)", inputs=cube)
    assert run.misses("Softmax(_, axis = -1)", "return y = Softmax(a)", inputs=cube, opset=11)
    assert run.search("Conv(_, _, dilations = [1, 1])", W + "return y = Conv(a, w)", inputs=IMAGES)


@pytest.mark.parametrize("type", ["f32[n, 4]", "f32", "?"])
def test_15_unknown_is_not_equal(run, type):
    assert run.misses("Relu(_): [1, 4]", "return y = Relu(a)", inputs=f"a: {type}")
    assert run.misses("r @ Relu(_) where not (shape(r) == [1, 4])", "return y = Relu(a)", inputs=f"a: {type}")
    assert run.search("Relu(_): [1, 4]", "return y = Relu(a)", inputs="a: f32[1, 4]")


def test_16_outputs_are_distinct_values(run):
    graph = "u, v = Split(a, [2, 2]) return y = Sub(u, v)"
    assert run.misses("Sub(x, x)", graph)
    assert run.search("Sub((p @ Split(_, _)).0, p.1)", graph)
    assert run.misses("Sub((p @ Split(_, _)).1, p.0)", graph)


def test_17_an_optional_chain(run):
    graph = W + "c = Conv(a, w) t = Tanh(c) return r = Relu(t)"
    assert [match["node"] for match in run.search("Tanh?(Relu?(Conv(_, _)))", graph, inputs=IMAGES)] == ["c", "t"]


DOMINATOR = "dominates(Conv, Relu | Tanh, Add)"


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        ("return y = Add(Relu(Relu(t)), Tanh(t))", 5),
        ("return y = Add(t, Tanh(t))", 3),
        ("return y = Add(Relu(t), b)", 3),
        ("return y = Add(t, 1)", 2),
    ],
)
def test_18_a_dominator(run, graph, size):
    (match,) = run.search(DOMINATOR, W + "t = Conv(a, w) " + graph, inputs=IMAGES)
    assert len(match["nodes"]) == size


@pytest.mark.parametrize(
    "graph",
    [
        "return y = Add(Relu(Abs(t)), Tanh(t))",
        "return y = Add(Relu(t), Tanh(Conv(a, w)))",
        "return y = Add(Relu(t), Relu(a))",
        "return y = Add(Relu(t), Tanh(t)), t",
        "r = Relu(t) return y = Add(r, Tanh(t)), r",
    ],
)
def test_19_a_broken_dominator(run, graph):
    assert run.misses(DOMINATOR, W + "t = Conv(a, w) " + graph, inputs=IMAGES)


QUANTIZED = "QuantizeLinear((Abs | Tanh | Sigmoid)(DequantizeLinear(_, const, const)), const, const)"
QDQ = "z = i8[] 0 return y = QuantizeLinear({}(DequantizeLinear(q, f32[] 0.5, z)), f32[] 0.5, z)"
NORM = "k = f32[1] 1 return y = BatchNormalization(a, {}, k, k, k)"
GATED = W + "r = Relu(Add(Conv(a, w), 1)) return y = Mul(r, Clip({}, 0, 6))"


@pytest.mark.parametrize(
    ("pattern", "match", "near_miss"),
    [
        *[(QUANTIZED, QDQ.format(op), QDQ.format("Relu")) for op in ("Abs", "Tanh", "Sigmoid")],
        ("(Reshape | Slice)(_, const...)", "return y = Reshape(a, [16])", "return y = Reshape(a, Shape(b))"),
        ("(Reshape | Slice)(_, const...)", "return y = Slice(a, [0], [1])", "return y = Squeeze(a, [0])"),
        ("Split(_, _?)", "u, v = Split(a, [2, 2], axis = 2) return v", "return y = Slice(a, [0], [1])"),
        ("binary(_, const)", "return y = Sub(a, 1)", "return y = Sub(1, a)"),
        ("binary(_, r) where not is_const(r)", "return y = Sub(a, b)", "return y = Sub(a, 1)"),
        ("BatchNormalization(_, const, const, const, const).0", NORM.format("k"), NORM.format("Neg(k)")),
        ("Relu(Add(_, _))", "return y = Relu(Add(a, b))", "return y = Relu(Sub(a, b))"),
        ("Abs(Add(_, _))", "return y = Abs(Add(a, b))", "return y = Add(Abs(a), b)"),
        ("Relu(Abs(_))", "return y = Relu(Abs(a))", "return y = Abs(Relu(a))"),
        ("Mul(r @ Relu(Add(Conv(_, _), const)), Clip(r, _, _))", GATED.format("r"), GATED.format("b")),
        ("Mul(_, 0.1)", "return y = Mul(a, f32[4] 0.1)", "return y = Mul(a, [0.1, 0.1, 0.1, 0.2])"),
        ("Div(_, ~1.41421)", "return y = Div(a, 1.4142135)", "return y = Div(a, 1.414)"),
        ("Mul(_, 1)", "return y = Mul(a, 1)", "return y = Mul(Slice(a, [0], [0], [3]), f32[0] [])"),
        ("ReduceSum(_, [-1])", "return y = ReduceSum(a, [3])", "return y = ReduceSum(a, [2])"),
        ("Abs(unary+(Add(_, _)))", "return y = Abs(Neg(Exp(Add(a, b))))", "return y = Abs(Add(a, b))"),
        ("Concat(xs... @ Relu(_))", "return y = Concat(Relu(a), Relu(b), axis = 0)",
         "return y = Concat(Relu(a), b, axis = 0)"),
        ("(f @ _)(f(_))", "return y = Neg(Neg(a))", "return y = Neg(Abs(a))"),
        ("Sum(const, xs...) where len(xs) == 2", "return y = Sum(a, 1, b)", "return y = Sum(a, b, b)"),
        ("Neg(_: f32[1, _..., n, n])", "return y = Neg(a)", "return y = Neg(Reshape(a, [1, 2, 8]))"),
        ('Pad(_, _, mode = "edge" | "reflect")', 'return y = Pad(a, i64[8] 0, mode = "reflect")',
         "return y = Pad(a, i64[8] 0)"),
        ("LeakyRelu(_, alpha = 0.01)", "return y = LeakyRelu(a)", "return y = LeakyRelu(a, alpha = 0.011)"),
        ("Neg(x) where uses(x) == 1", "return y = Neg(a)", "return y = Neg(a), z = Abs(a)"),
        ("Sin(x), Cos(x)", "return y = Sin(a), z = Cos(a)", "return y = Sin(a), z = Cos(b)"),
        ("my.ops.Scale(_, by = 2)", "return y = my.ops.Scale(a, by = 2)", "return y = my.ops.Scale(a)"),
    ],
)  # fmt: skip
def test_a_pattern_and_its_near_miss(run, pattern, match, near_miss):
    inputs = IMAGES + ", q: i8[4]"
    assert len(run.search(pattern, match, inputs=inputs)) == 1
    assert run.misses(pattern, near_miss, inputs=inputs)


def test_an_old_opset_matches_in_the_newest_spelling(tmp_path):
    model = parse_onnx("(float[4] a) => (float[4] y) { y = Clip<min = 0.0, max = 6.0>(a) }", opset=9, ir_version=4)
    path = save(model, tmp_path / "old.onnx")
    assert regraft_json("search", "Clip(_, 0, 6)", path)["matches"]
    assert not regraft_json("search", "Clip(_, 0, 5)", path, status=1)["matches"]


def test_matches_lie_within_bodies_and_do_not_cross_into_them(run):
    graph = """t = Neg(a)
        return y = If(c, then_branch = graph() { return u = Abs(Neg(b)) },
                         else_branch = graph() { return v = Abs(t) })"""
    assert [match["node"] for match in run.search("Abs(Neg(_))", graph, inputs="a: f32[4], b: f32[4], c: bool[]")] == [
        "u"
    ]


FUNCTION = """opset onnx 18
opset my 1
graph(a: f32[4]) { return y = my.Block(Neg(a)) }
function my.Block(v) { return r = Relu(Add(v, f32[] 2)) }"""


def test_matches_lie_within_functions_and_patterns_look_inside_calls(run):
    assert [match["node"] for match in run.search("Relu(Add(_, 2))", FUNCTION)] == ["r"]
    assert run.bindings("my.Block(_) { Relu(Add(Neg(x), 2)) }", FUNCTION) == {"x": "a"}
    assert run.misses("my.Block(_) { Relu(Add(_, 3)) }", FUNCTION)
    inlined = run.rewrite("rule r: my.Block(x) { Relu(Add(x, k @ const)) } => Max(Add(x, k), 0)", FUNCTION)
    assert inlined.keeps_results().outputs == ["Max(Add(Neg(a), 2.0), 0.0)"]
    assert "only inside" in run.rewrite("rule r: my.Block(_) { Relu(t) } => Abs(t)", FUNCTION).reason


def test_a_named_pattern_takes_operators_values_and_attributes(run):
    rules = run.rules(
        "pattern twice(op, x, slope) = op(op(x, alpha = slope), alpha = slope) where slope > 0\n"
        "pattern own_names = Neg(x)"
    )
    graph = "return y = Add(Elu(Elu(a, alpha = 2), alpha = 2), Neg(b)), z = Elu(LeakyRelu(a, alpha = 1))"
    (match,) = run.search("Add(twice(Elu | LeakyRelu, x, s), own_names)", graph, "--rules", rules)
    assert match["bindings"] == {"x": "a", "s": 2}
    assert len(run.search("twice(Elu | LeakyRelu, _, _)", graph, "--rules", rules)) == 1
    assert run.search("twice(Elu, _, 3)", graph, "--rules", rules, found=False) == []


@pytest.mark.parametrize(
    ("pattern", "status", "reason"),
    [
        ("Relu(Mul(_, _))", 1, "wanted Mul, saw Add 't'"),
        ("Relu(Add(_, const))", 1, "wanted const, saw the input 'b'"),
        ("Relu(Add(x, x))", 1, "'x' stands for 'a' already, and not for 'b'"),
        ("Relu(x) where rank(x) == 1 and size(x) > 8", 1, "'size(x) > 8' is false; size(x) is 4"),
        ('Relu(x) let n = size(x) where n > 8 else "{n} is too few"', 1, "4 is too few"),
        ("Relu(Add(x, y)) => Max(x, y)", 0, "'t' is used outside the match"),
        ("Relu(x) => Cast(x, to = 7)", 0, "would put i64[4] for f32[4]"),
        ("Relu(x) => Gelu(x)", 0, "Gelu"),
    ],
)
def test_why_names_the_test_that_failed_or_the_reason_to_decline(run, pattern, status, reason):
    graph = run.graph("t = Add(a, b) return y = Relu(t) as act, z = Tanh(t)")
    (why,) = regraft_json("search", pattern, graph, "--why", "act", status=status)["why"]
    assert reason in why["reason"]
    assert reason in regraft("search", pattern, graph, "--why", "y", status=status).stdout


def test_search_takes_a_rule_file_or_a_rule_s_name(run):
    graph = run.graph("return y = Relu(Relu(a)), z = Neg(Neg(b))")
    rules = run.rules("rule one: Neg(Neg(x)) => x\ncomposite npu.relu: Relu(_)")
    assert [match["rule"] for match in regraft_json("search", rules, graph)["matches"]] == [
        "one",
        "npu.relu",
        "npu.relu",
    ]
    assert len(regraft_json("search", "relu_of_relu", graph, "--rules", "activations")["matches"]) == 1
    assert "did you mean 'y'" in regraft_error("search", "Relu(_)", graph, "--why", "yy")
    assert "PATTERN:1:1: error: onnx has no operator 'Rleu'" in regraft_error("search", "Rleu(_)", graph)
