"""`regraft diff` in the terminal and as JSON."""

import collections
import random

import numpy as np
import onnx
import pytest

from helpers import ROOT, noise, regraft, regraft_error, regraft_json, run_ort, save

DEMO = ROOT / "examples" / "demo.onnx"


@pytest.fixture
def diff(tmp_path):
    """Compares two graphs in the text form."""

    def run(a, b, *flags, status):
        report = regraft_json(
            "diff", save(a, tmp_path / "a.graph"), save(b, tmp_path / "b.graph"), *flags, status=status
        )
        assert report["same"] == (status == 0)
        return report

    return run


def graph(body, inputs="x: f32[2, 3]"):
    return f"graph({inputs}) {{ {body} }}"


def summaries(report):
    return [region["summary"] for region in report["regions"]]


def disguised(model, seed):
    """With the inner names dealt out anew, so that they mislead, and the nodes in another valid order."""
    rng = random.Random(seed)
    model = onnx.ModelProto.FromString(model.SerializeToString())
    names = sorted({name for node in model.graph.node for name in node.output} - {v.name for v in model.graph.output})
    renamed = dict(zip(names, rng.sample(names, len(names)), strict=True))
    waiting = rng.sample(list(model.graph.node), len(model.graph.node))
    for i, node in enumerate(waiting):
        node.name = f"node{i}"
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    ordered = []
    while waiting:
        missing = {name for node in waiting for name in node.output}
        ordered.append(waiting.pop(next(i for i, node in enumerate(waiting) if missing.isdisjoint(node.input))))
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.extend(ordered)
    return model


def test_an_optimized_model_has_changed_regions_and_is_the_same(tmp_path):
    optimized = regraft_json("optimize", DEMO, "-o", tmp_path / "b.onnx")
    report = regraft_json("diff", DEMO, tmp_path / "b.onnx")
    for key in "nodes_before", "nodes_after", "operators_before", "operators_after":
        assert report[key] == optimized[key]
    assert report["same"] and report["results"]["agree"]
    assert summaries(report).count("Conv, BatchNormalization -> Conv") == 2

    def unchanged(side):
        changed = collections.Counter(node["op"] for region in report["regions"] for node in region[side])
        return collections.Counter(report[f"operators_{side}"]) - changed

    assert unchanged("before") == unchanged("after") != {}
    text = regraft("diff", DEMO, tmp_path / "b.onnx").stdout
    assert "2 x Conv, BatchNormalization -> Conv" in text and "Largest difference" in text

    save(disguised(onnx.load(tmp_path / "b.onnx"), 0), tmp_path / "c.onnx")
    assert sorted(map(len, summaries(regraft_json("diff", DEMO, tmp_path / "c.onnx")))) == sorted(
        map(len, summaries(report))
    )


@pytest.mark.parametrize("seed", range(3))
def test_names_and_order_are_no_change(tmp_path, seed):
    other = save(disguised(onnx.load(DEMO), seed), tmp_path / "b.onnx")
    assert regraft_json("diff", DEMO, other, "--structure-only")["regions"] == []


def test_a_model_equals_its_text_form(tmp_path, hazard):
    regraft("convert", hazard, "-o", tmp_path / "b.graph")
    assert regraft_json("diff", hazard, tmp_path / "b.graph", "--structure-only")["regions"] == []


def test_one_changed_weight_is_found_and_measured_as_the_runtime_does(tmp_path):
    model = onnx.load(DEMO)
    conv = next(node for node in model.graph.node if node.op_type == "Conv")
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == conv.input[1])
    values = onnx.numpy_helper.to_array(weight).copy()
    values.flat[-1] += 3
    weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    inputs = {"image": noise(2, 3, 32, 32)}
    np.savez(tmp_path / "in.npz", **inputs)
    command = "diff", DEMO, save(disguised(model, 1), tmp_path / "b.onnx"), "--inputs", tmp_path / "in.npz"

    report = regraft_json(*command, status=1)
    assert summaries(report) == ["Conv: operand 1"]
    assert report["regions"][0]["before"] == [{"node": conv.name, "op": "Conv", "changed": ["operand 1"]}]
    gap = np.abs(run_ort(DEMO, inputs)["logits"] - run_ort(model, inputs)["logits"]).max()
    assert report["results"]["largest_difference"] == pytest.approx(gap, rel=1e-3)
    assert regraft_json(*command, "--tolerance", 2 * report["results"]["largest_error"])["same"]


BRANCH = "return y = If(c, then_branch = graph() {{ return {}(x) }}, else_branch = graph() {{ return Neg(x) }})"


@pytest.mark.parametrize(
    ("a", "b", "summary"),
    [
        ("return y = Relu(Neg(x))", "return y = Relu(Abs(x))", "Neg -> Abs"),
        ("return y = Relu(Neg(x))", "return y = Relu(x)", "Neg -> nothing"),
        ("return y = Softmax(x, axis = 0)", "return y = Softmax(x)", "Softmax: axis"),
        ("return y = Div(x, 0.0)", "return y = Div(x, -0.0)", "Div: operand 1"),
        ("return y = Sub(Exp(x), Abs(x))", "return y = Sub(Abs(x), Exp(x))", "Sub: operands"),
        ("return y = Max(x, Neg(x))", "return y = Max(x, Neg(x), x)", "Max: operands"),
        ("a, b = Split(x, [1, 1]) return y = Neg(a)", "a, b = Split(x, [1, 1]) return y = Neg(b)", "Neg: operands"),
        ("return y = Neg(x)", "return z = Neg(x)", "output: name"),
        (BRANCH.format("Exp"), BRANCH.format("Abs"), "Exp -> Abs"),
    ],
)
def test_each_kind_of_change_is_one_region(diff, a, b, summary):
    inputs = "x: f32[2, 3], c: bool[]"
    assert summaries(diff(graph(a, inputs), graph(b, inputs), "--structure-only", status=1)) == [summary]


def test_functions_are_compared(diff):
    def model(operator, alpha):
        function = f"function my.F(v, @alpha = {alpha}) {{ return {operator}(v, alpha = @alpha) }}"
        return graph("return y = my.F(x)") + function

    assert diff(model("Elu", 0.5), model("Elu", 0.5), status=0)["regions"] == []
    assert summaries(diff(model("Elu", 0.5), model("Celu", 0.5), status=1)) == ["Elu -> Celu"]
    assert summaries(diff(model("Elu", 0.5), model("Elu", 2.0), status=1)) == ["output: alpha"]


def test_spelling_is_no_change(diff):
    a = graph("return y = Softmax(Add(x, Constant(value = f32[] 2)), axis = -1)")
    assert diff(a, graph("return y = Softmax(Add(x, 2))"), status=0)["regions"] == []


def test_an_opset_is_noted(diff):
    a, b = (f"opset onnx {version} " + graph("return y = Relu(x)") for version in (14, 20))
    assert diff(a, b, status=0)["notes"] == ["the opset of onnx was 14 and is 20"]
    assert diff(a, b, "--structure-only", status=1)["regions"] == []


def test_other_scales_differ_although_the_codes_agree(diff):
    a, b = (
        "dialect tfl " + graph("return y = REVERSE_V2(x, [0])", f"x: i8[4]{{scale = {scale}, zero_point = 0}}")
        for scale in (0.5, 2)
    )
    assert "scale = 2" in diff(a, b, status=1)["results"]["difference"]


def test_every_output_is_measured(diff):
    a = graph("return y = Add(x, 1), n = Add(i, 1), z = Neg(x)", "x: f32[4], i: i64[4]")
    b = graph("return z = Neg(x), y = Add(x, 1.5), n = Add(i, 8)", "x: f32[4], i: i64[4]")
    report = diff(a, b, status=1)
    gaps = {output["name"]: output["largest_difference"] for output in report["results"]["outputs"]}
    assert gaps == {"y": pytest.approx(0.5), "n": 7, "z": 0}
    assert report["results"]["largest_difference"] == 7
    assert report["notes"] == ["the outputs are in another order"]


@pytest.mark.parametrize(
    ("inputs", "body", "difference"),
    [
        ("u: f32[n, 3]", "return v = Mul(u, 2)", None),
        ("x: f32[11, 3]", "return y = Mul(x, 2)", None),
        ("x: f32[n, 3], k: f32[] = 2.0", "return y = Mul(x, k)", None),
        ("x: f32[n, 3]", "return y = Mul(x, 2), z = Neg(x)", "only B has the output 'z'"),
        ("x: f32[n, 4]", "return y = Mul(x, 2)", "B does not take the inputs of A"),
        ("x: f32[n, 3], k: f32[]", "return y = Mul(x, k)", "the output 'y' differs"),
        ("x: f32[n, 3]", "return y = Mul(x, nan)", "the output 'y' differs"),
        ("x: f32[n, 3]", "return y = Gather(x, 99)", "only B fails"),
    ],
)
def test_other_interfaces(diff, inputs, body, difference):
    report = diff(graph("return y = Add(x, x)", "x: f32[n, 3]"), graph(body, inputs), status=1 if difference else 0)
    assert (difference or "agree") in report["results"].get("difference", "agree")


def test_an_unknown_rank_takes_the_other_models_inputs(diff):
    open_rank, fixed = graph("return y = Add(x, x)", "x: f32"), graph("return y = Mul(x, 2)")
    assert diff(open_rank, fixed, status=0)["results"]["agree"]
    assert "--input-shape" in diff(open_rank, open_rank, status=0)["results"]["reason"]


def test_the_structure_decides_where_a_model_cannot_run(diff, tmp_path):
    custom = graph("return y = my.Op(Relu(x))")
    assert diff(custom, custom, status=0)["results"]["agree"] is None
    report = diff(custom, graph("return y = my.Op(Abs(x))"), status=1)
    assert summaries(report) == ["Relu -> Abs"] and "my.Op" in report["results"]["reason"]
    assert "not compared" in regraft("diff", tmp_path / "a.graph", tmp_path / "b.graph", status=1).stdout


def test_edits_cut_both_models(diff):
    a, b = graph("t = Add(x, x) return y = Neg(t)"), graph("t = Mul(x, 2) return y = Abs(t)")
    diff(a, b, status=1)
    assert summaries(diff(a, b, "--outputs", "t", status=0)) == ["Add -> Mul"]


@pytest.mark.parametrize("suffix", ["pb", "tflite", "onnx"])
def test_across_formats(tmp_path, suffix):
    for name, factor in ("a", 2), ("wrong", 3):
        text = save("dialect tf\n" + graph(f"return y = Tanh(Mul(x, {factor}))"), tmp_path / f"{name}.graph")
        regraft("convert", text, "-o", tmp_path / f"{name}.pb")
        regraft("convert", tmp_path / f"{name}.pb", "-o", tmp_path / f"{name}.{suffix}")
    assert regraft_json("diff", tmp_path / "a.pb", tmp_path / f"a.{suffix}")["results"]["agree"]
    assert regraft_json("diff", tmp_path / "a.pb", tmp_path / f"wrong.{suffix}", status=1)["results"]["agree"] is False


def chain(prefix, operators):
    steps = "\n".join(f"{prefix}{i + 1} = {op}({prefix}{i})" for i, op in enumerate(operators))
    return graph(f"{prefix}0 = Neg(x) {steps} return y = Neg({prefix}{len(operators)})")


def test_repeated_layers_pair_without_names(diff):
    a = chain("a", ["Relu", "Tanh", "Abs", "Exp"] * 5000)
    b = chain("b", ["Relu", "Sin", "Abs", "Cos"] * 5000)
    assert collections.Counter(summaries(diff(a, b, "--structure-only", status=1))) == {
        "Tanh -> Sin": 5000,
        "Exp -> Cos": 5000,
    }


def test_a_long_change_is_cut_into_regions(diff):
    regions = diff(chain("v", ["Sin"] * 500), chain("v", ["Cos"] * 500), "--structure-only", status=1)["regions"]
    assert all(len(region["before"]) == len(region["after"]) <= 40 for region in regions)
    assert sum(len(region["before"]) for region in regions) == 500


def test_bad_input(tmp_path):
    np.savez(tmp_path / "in.npz", other=noise(1))
    assert "missing.onnx" in regraft_error("diff", DEMO, tmp_path / "missing.onnx")
    assert "in.npz" in regraft_error("diff", DEMO, DEMO, "--inputs", tmp_path / "in.npz")
    assert "--tolerance" in regraft_error("diff", DEMO, DEMO, "--tolerance", "-1")
    assert "page.html" in regraft_error("diff", DEMO, DEMO, "--html", tmp_path / "missing" / "page.html")
    assert ".html" in regraft_error("diff", DEMO, DEMO, "--html", tmp_path / "model.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["in.npz"]


def test_an_output_of_nan_alone_is_not_covered(diff):
    a, b = (graph(f"return a = Abs(x), y = {op}(Log(Sub(x, 50)))") for op in ("Relu", "Neg"))
    assert diff(a, b, status=0)["results"]["not_covered"] == ["outputs that were empty or NaN throughout: 'y'"]
    assert diff(graph("return Abs(x)"), graph("return Abs(x)"), status=0)["results"]["not_covered"] == []
