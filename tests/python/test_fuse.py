"""What `fuse` takes and refuses. Each result is evaluated by `--check`, and undone for ONNX Runtime."""

import onnx
import pytest

from fused_models import fuse
from helpers import assert_same, noise, regraft, regraft_error, regraft_json, run_ort, save

SIGNATURE = """x: f32[2, 6, 4], w: f32[4, 6], column: f32[6], row: f32[6, 1], item: f32[2, 1, 1], full: f32[2, 6, 6],
               one: f32[1], wide: f32[3, 2, 6, 6]"""


def graph(body, signature=SIGNATURE, product="MatMul(x, w)"):
    return f"graph({signature}) {{ m = {product} as product {body} }}"


def fused_and_undone(folder, text, *flags):
    original, fused, report = fuse(folder, text, "--check", *flags)
    undone = folder / "undone.onnx"
    assert regraft_json("fuse", fused, "-o", undone, "--undo")["undone"] == len(report["fused"])
    model = onnx.load(undone)
    onnx.checker.check_model(model, full_check=True)
    assert "regraft" not in {opset.domain for opset in model.opset_import}
    inputs = {}
    for seed, value in enumerate(model.graph.input):
        numbers = noise(*(dim.dim_value or 3 for dim in value.type.tensor_type.shape.dim), seed=seed)
        inputs[value.name] = numbers > 0 if value.type.tensor_type.elem_type == onnx.TensorProto.BOOL else numbers
    assert_same(run_ort(original, inputs), run_ort(undone, inputs))
    return report


# For each rule of the analysis: a region that needs it, and the program that comes of it.
GOLDEN = [
    ("start_spider", "return Tanh(m)", "t0 = Tanh(p); return t0"),
    (
        "reduce_unary",
        "return Sin(Exp(Erf(Identity(m))))",
        "t0 = Identity(p); t1 = Erf(t0); t2 = Exp(t1); t3 = Sin(t2); return t3",
    ),
    (
        "swallow_unary",
        "return Floor(Cast(Cast(m, to = 10), to = 1))",
        "t0 = ToHalf(p); t1 = ToFloat(t0); t2 = Floor(t1); return t2",
    ),
    ("reduce_binary", "return Max(Sub(column, m), row)", "t0 = Sub(x0, p); t1 = Max(t0, x1); return t1"),
    ("swallow_binary", "return Div(full, Add(Exp(m), 1))", "t0 = Exp(p); t1 = Add(t0, 1); t2 = Div(x0, t1); return t2"),
    ("reduce_ternary", "return Where(Less(m, row), full, m)", "t0 = Less(p, x0); t1 = Where(t0, x1, p); return t1"),
    ("drop_fill", "return Sub(f32[] 2, Pow(m, f32[] 2))", "t0 = Pow(p, 2); t1 = Sub(2, t0); return t1"),
    ("drop_fill", "return Max(m, Expand(f32[] 0, Shape(m)))", "t0 = Max(p, 0); return t0"),
    ("drop_fill", "return Sub(ConstantOfShape(Shape(m), value = f32[1] 3), m)", "t0 = Sub(3, p); return t0"),
    ("meet_spider", "return Mul(m, Tanh(m))", "t0 = Tanh(p); t1 = Mul(p, t0); return t1"),
    ("climb_unary", "return Add(m, Expand(row, [2, 6, 6]))", "t0 = Add(p, x0); return t0"),
    ("climb_binary", "return Sum(row, column, m)", "t0 = Add(x0, x1); t1 = Add(t0, p); return t1"),
    ("read_operand", "return Mul(Add(m, full), full)", "t0 = Add(p, x0); t1 = Mul(t0, x0); return t1"),
]

REFUSALS = [
    ("refuse_reduction", "ReduceSum(m, [-1])", "reduction"),
    ("refuse_reduction", "Softmax(m)", "reduction"),
    ("refuse_reduction", "LayerNormalization(m, column)", "reduction"),
    ("refuse_transpose", "Transpose(m, perm = [0, 2, 1])", "transposes"),
    ("refuse_transpose", "Add(m, Transpose(m, perm = [0, 2, 1]))", "transposes"),
    ("refuse_transpose", "Relu(Reshape(m, [6, 2, 6]))", "reshapes"),
    ("refuse_transpose", "Concat(m, m, axis = 0)", "elements move"),
    ("refuse_slice", "Mul(Slice(m, [0], [3], [2]), Slice(m, [3], [6], [2]))", "slice"),
    ("refuse_broadcast", "Add(Expand(m, [3, 2, 6, 6]), wide)", "broadcasts the product"),
    ("refuse_broadcast", "Add(m, wide)", "broadcasts the product"),
    ("refuse_broadcast", "Add(m, f32[3, 1, 1, 1] 0)", "broadcasts the product"),
    ("refuse_broadcast", "Add(m, Expand(f32[] 1, [3, 2, 6, 6]))", "broadcasts the product"),
]


@pytest.mark.parametrize(("rule", "body", "program"), GOLDEN)
def test_a_region_becomes_its_program(tmp_path, rule, body, program):
    report = fused_and_undone(tmp_path, graph(body), "--all")
    assert [fused["program"] for fused in report["fused"]] == [program]
    assert report["nodes_after"] == 1
    assert rule in report["applied"]


@pytest.mark.parametrize(("rule", "result", "reason"), REFUSALS)
def test_a_refusal_has_its_reason(tmp_path, rule, result, reason):
    report = fuse(tmp_path, graph(f"return {result}"), "--all")[2]
    assert report["fused"] == []
    assert [entry["node"] for entry in report["declined"]] == ["product"]
    assert rule in report["applied"]

    after = fused_and_undone(tmp_path, graph(f"return {result}", product="Tanh(MatMul(x, w))"), "--all")["fused"][0]
    assert after["program"] == "t0 = Tanh(p); return t0"
    assert any(reason in stop["reason"] for stop in after["stops"])


LOWERED = [
    ("spell_variadic_of_one", "Tanh(Max(m))"),
    ("spell_sum", "Sum(m, row, full)"),
    ("spell_mean", "Mean(m, full, m)"),
    ("spell_extremum", "Min(m, row, column)"),
    ("spell_clip", "Clip(Clip(m, -1, 2), none, 1)"),
    ("spell_idle_cast", "Tanh(Cast(m, to = 1))"),
    ("spell_cast_like", "CastLike(Less(m, 0), row)"),
    ("spell_is_inf", "Where(IsInf(Div(m, Floor(m))), f32[] 7, m)"),
    ("spell_selu", "Selu(m, gamma = 1.5)"),
    ("spell_celu", "Celu(m, alpha = 2.0)"),
    ("spell_mish", "Mish(m)"),
    ("spell_softsign", "Softsign(m)"),
    ("spell_swish", "Swish(m, alpha = 2.0)"),
    ("spell_thresholded_relu", "ThresholdedRelu(m, alpha = 0.5)"),
    ("spell_shrink", "Shrink(m, bias = 0.25)"),
]
RUNTIME_OPERATORS = [
    ("spell_runtime_gelu", "com.microsoft.Gelu(com.microsoft.BiasGelu(m, column))"),
    ("spell_runtime_quick_gelu", "com.microsoft.QuickGelu(com.microsoft.QuickGelu(m), alpha = 0.5)"),
]


@pytest.mark.parametrize(("rule", "result"), LOWERED + RUNTIME_OPERATORS)
def test_a_lowered_operator_keeps_its_values(tmp_path, rule, result):
    text = f"opset onnx {24 if 'Swish' in result else 21}\n" + graph(f"y: f32[2, 6, 6] = {result} return y")
    original, fused, report = fuse(tmp_path, text, "--all")
    assert report["nodes_after"] == 1
    regraft("fuse", fused, "-o", fused, "--undo")
    inputs = {
        value.name: noise(*(dim.dim_value for dim in value.type.tensor_type.shape.dim))
        for value in onnx.load(original).graph.input
    }
    assert_same(run_ort(original, inputs), run_ort(fused, inputs))
    assert fuse(tmp_path, text, "--all", "--skip", rule)[2]["fused"] != report["fused"]


def test_each_rule_has_a_case():
    packs = ("access-topology", "epilogue-lowering")
    shipped = {rule["name"] for rule in regraft_json("rules", "list")["rules"] if rule["pack"] in packs}
    assert shipped == {case[0] for case in GOLDEN + REFUSALS + LOWERED + RUNTIME_OPERATORS} | {
        "spare_norm",
        "refuse_fused",
    }


def test_each_operand_has_its_strides(tmp_path):
    body = "return Add(Add(Add(Add(Add(m, one), Expand(row, [2, 6, 6])), column), item), full)"
    operands = fused_and_undone(tmp_path, graph(body), "--all")["fused"][0]["operands"]
    assert {operand["name"]: (operand["access"], operand["strides"]) for operand in operands} == {
        "one": ("scalar", [0, 0, 0]),
        "row": ("row", [0, 1, 0]),
        "column": ("column", [0, 0, 1]),
        "item": ("per batch", [1, 0, 0]),
        "full": ("full", [36, 6, 1]),
    }


@pytest.mark.parametrize(
    ("body", "nodes", "left"),
    [
        ("a = Relu(m) s = Softmax(a) b = Tanh(m) return s, b, m", ["a", "b"], 2),
        ("a = Relu(m) b = Add(a, Softmax(a)) c = Neg(a) return b, c", ["a", "c"], 3),
        ("a = Add(m, Exp(full)) b = Add(a, Transpose(row)) return b", ["a", "b"], 3),
        ("a = Relu(m) b = Less(a, 1) c = Where(b, a, full) return b, c", ["a"], 3),
        ("a = Relu(m) b = Cast(a, to = 10) return Cast(Add(b, b), to = 1)", ["a"], 4),
        ("a = Relu(m) s = Shape(a) b = Add(a, Expand(row, s)) return b, s", ["a", "b"], 2),
        ("a = Where(Less(row, 0), m, full) return a", ["a"], 3),
        (
            "a = Relu(m) y = If(bool[] true, then_branch = graph() { return Neg(a) }, "
            "else_branch = graph() { return Abs(m) }) b = Tanh(a) return y, b",
            ["a", "b"],
            4,
        ),
    ],
)
def test_the_largest_region_is_taken(tmp_path, body, nodes, left):
    report = fused_and_undone(tmp_path, graph(body), "--all")
    assert report["fused"][0]["nodes"] == ["product", *nodes]
    assert report["nodes_after"] == left


def test_two_products_that_meet_form_no_cycle(tmp_path):
    body = "n = MatMul(x, Neg(w)) a = Relu(m) b = Tanh(n) return Add(a, b), Mul(Softmax(a), b)"
    assert len(fused_and_undone(tmp_path, graph(body), "--all")["fused"]) == 2


@pytest.mark.parametrize("attributes", ["", ", alpha = 0.5, beta = 2.0", ", transA = 1, beta = 0.0", ", transB = 1"])
def test_a_gemm_brings_its_scale_and_bias(tmp_path, attributes):
    text = graph("return Relu(m)", "x: f32[5, 5], w: f32[5, 5], c: f32[5, 1]", f"Gemm(x, w, c{attributes})")
    assert fused_and_undone(tmp_path, text, "--all")["nodes_after"] == 1


def test_sizes_that_may_differ_are_refused(tmp_path):
    text = graph("return Add(m, z)", "x: f32[n, 4], w: f32[4, 6], z: f32[k, 6]")
    assert "may broadcast" in fuse(tmp_path, text, "--all")[2]["declined"][0]["reason"]
    assert len(fused_and_undone(tmp_path, text.replace("[k,", "[n,"), "--all")["fused"]) == 1


@pytest.mark.parametrize(
    ("signature", "reason"),
    [("x: f16[2, 4], w: f16[4, 6]", "f16"), ("x: f32[4], w: f32[4, 6]", "vector"), ("x: f32, w: f32[4, 6]", "rank")],
)
def test_other_products_stay(tmp_path, signature, reason):
    assert reason in fuse(tmp_path, graph("return Tanh(m)", signature), "--all")[2]["declined"][0]["reason"]


@pytest.mark.parametrize(
    ("sizes", "result", "reason"),
    [
        ("x: f32[n, 64], w: f32[64, 64]", "m", "no element-wise"),
        ("x: f32[512, 64], w: f32[64, 512]", "Add(Mul(m, 2), f32[512] 1)", "scale and a bias"),
        ("x: f32[512, 64], w: f32[64, 8]", "Tanh(Exp(m))", "columns"),
        ("x: f32[n, 64], w: f32[64, 64]", "Tanh(Exp(m))", "rows"),
        ("x: f32[64, 64], w: f32[64, 64]", "Tanh(m)", "small"),
        ("x: f32[512, 64], w: f32[64, 512]", "ReduceMean(Pow(m, 2), [1])", "starts a norm"),
    ],
)
def test_a_product_stays_where_fusing_gains_nothing(tmp_path, sizes, result, reason):
    assert reason in fuse(tmp_path, graph(f"return {result}", sizes))[2]["declined"][0]["reason"]
    assert len(fuse(tmp_path, graph(f"return {result}", sizes), "--all")[2]["fused"]) == (result != "m")


def test_a_product_with_weights_fuses_unasked(tmp_path):
    text = graph("return Mul(m, Sigmoid(m))", "x: f32[n, 64]", "MatMul(x, f32[64, 64] 0.5)")
    assert fuse(tmp_path, text)[2]["nodes_after"] == 1


def test_an_operator_joins_one_product_alone(tmp_path):
    report = fused_and_undone(tmp_path, graph("return Mul(Tanh(m), MatMul(x, Neg(w)))"), "--all")
    assert report["declined"][0]["reason"].endswith("is fused with another product")


def test_given_rules_extend_the_lowering_and_the_analysis(tmp_path):
    text = graph("y: f32[2, 6, 6] = acme.Cube(Sin(m)) return y")
    lowering = save("rule cube [keeps_type]: acme.Cube(x) => Mul(x, Mul(x, x))", tmp_path / "cube.rules")
    assert fuse(tmp_path, text, "--all")[2]["nodes_after"] == 2
    assert fuse(tmp_path, text, "--all", "--rules", lowering)[2]["nodes_after"] == 1
    veto = save('rule no_sine [abstract]: y @ Sin(x) => mark(acme.Left(x): like y, "is slow")', tmp_path / "veto.rules")
    assert fuse(tmp_path, text, "--all", "--rules", veto)[2]["declined"][0]["reason"].endswith("is slow")


def test_a_wrong_abstract_rule_makes_no_wrong_model(tmp_path):
    wrong = save("rule wrong [abstract]: y @ (Softmax(x) | Add(x, _)) => x", tmp_path / "wrong.rules")
    for result in ("Softmax(m)", "Add(m, wide)"):
        assert (
            "kernel" in fuse(tmp_path, graph(f"return {result}"), "--all", "--rules", wrong)[2]["declined"][0]["reason"]
        )


def stored(program, version=1):
    node = f'regraft.FusedMatMul(x, w, row, program = "{program}", program_version = {version})'
    return f"graph(x: f32[6, 4], w: f32[4, 6], row: f32[6, 1]) {{ return y = {node} }}"


def test_a_program_of_version_1_keeps_its_meaning(tmp_path):
    model = save(
        stored("t0 = LeakyRelu(p, 0.25); t1 = Sub(x0, t0); t2 = Max(t1, -1e-01); return t2"), tmp_path / "a.graph"
    )
    regraft("fuse", model, "-o", tmp_path / "b.onnx", "--undo", "--check")
    x, w, row = noise(6, 4), noise(4, 6), noise(6, 1)
    want = (row - (x @ w) * (0.25 + 0.75 * (x @ w > 0)).astype("f")).clip(-0.1)
    assert_same({"y": want}, run_ort(tmp_path / "b.onnx", {"x": x, "w": w, "row": row}))


@pytest.mark.parametrize(
    ("program", "version", "message"),
    [
        ("return p", 2, "version 2"),
        ("t0 = Frob(p); return t0", 1, "'Frob' at byte 5"),
        ("t0 = Add(p, t0); return t0", 1, "'t0' at byte 12"),
        ("t0 = Add(p, x1); return t0", 1, "'x1'"),
        ("t0 = Add(p); return t0", 1, "Add takes 2"),
        ("return p, p", 1, "2 values for 1"),
        ("", 1, "byte 0"),
    ],
)
def test_a_bad_program_is_refused(tmp_path, program, version, message):
    model = save(stored(program, version), tmp_path / "a.graph")
    error = regraft_error("fuse", model, "-o", tmp_path / "b.onnx", "--undo")
    assert message in error and "a.graph" in error
