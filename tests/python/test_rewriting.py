"""What a rewrite does and refuses. The numbered tests are the behaviours on which rewriters differ."""

import numpy as np
import pytest

from helpers import regraft, run_ort
from rule_runs import RuleRuns

DOUBLE_NEG = "rule double_neg: Neg(Neg(x)) => x"
FUSE = "rule fuse: Relu(Add(x, y)) => my.F(x, y)"


@pytest.fixture
def run(tmp_path):
    return RuleRuns(tmp_path)


def test_20_overlapping_matches(run):
    graph = "r1 = Neg(a) r2 = Neg(r1) return r3 = Neg(r2)"
    assert [match["node"] for match in run.search("Neg(Neg(x))", graph)] == ["r2", "r3"]
    result = run.rewrite(DOUBLE_NEG, graph).keeps_results()
    assert (result.outputs, result.report["applied"]) == (["Neg(a)"], {"double_neg": 1})


def test_21_an_inner_value_that_is_used_outside(run):
    graph = "t = Add(a, b) return y = Relu(t), z = Tanh(t)"
    assert run.search("Relu(Add(x, y))", graph)
    assert run.rewrite(FUSE, graph).outputs == ["Relu(Add(a, b))", "Tanh(Add(a, b))"]
    assert run.rewrite(FUSE.replace(":", " [recomputes]:"), graph).outputs == ["F(a, b)", "Tanh(Add(a, b))"]
    others = "r = Relu(Add(a, b)) return y = Mul(r, r), z = Sub(a, b)"
    assert run.rewrite(FUSE, others).outputs == ["Mul(F(a, b), F(a, b))", "Sub(a, b)"]


@pytest.mark.parametrize(
    "user",
    ["t", "z = If(c, then_branch = graph() { return u = Neg(t) }, else_branch = graph() { return v = Neg(a) })"],
)
def test_22_hidden_users(run, user):
    result = run.rewrite(FUSE, f"t = Add(a, b) return y = Relu(t), {user}", inputs="a: f32[4], b: f32[4], c: bool[]")
    assert result.report["applied"] == {}
    assert "'t' is used outside" in result.reason


def test_22_another_output_of_a_matched_node(run):
    rule = "rule r: Neg(Split(x, _)) => Neg(Slice(x, [0], [2]))"
    assert run.rewrite(rule, "u, v = Split(a, [2, 2]) return y = Neg(u), v").report["applied"] == {}
    assert run.rewrite(rule, "u, v = Split(a, [2, 2]) return y = Neg(u)").keeps_results().report["applied"] == {"r": 1}


def test_23_adjacent_matches(run):
    result = run.rewrite(FUSE, "return y = Relu(Add(Relu(Add(a, b)), d))")
    assert result.outputs == ["F(F(a, b), d)"]
    assert {opset.domain: opset.version for opset in result.model.opset_import} == {"": 18, "my": 1}
    assert result.model.graph.output == result.before.graph.output


def test_24_outputs_keep_their_names(run):
    result = run.rewrite(DOUBLE_NEG, "t = Abs(b) return out = Neg(Neg(a)), t, again = Neg(Neg(t))").keeps_results()
    assert result.outputs == ["Identity(a)", "Abs(b)", "Identity(Abs(b))"]


def test_25_the_replacement_keeps_the_type(run):
    result = run.rewrite("rule r: Mul(x, 1) => x", "return y = Neg(Mul(a, f32[3, 4] 1))")
    assert result.reason == "the replacement would put f32[4] for f32[3, 4]"
    assert run.rewrite("rule r: Mul(x, 1) => x", "return y = Neg(Mul(a, f32[4] 1))").outputs == ["Neg(a)"]


def test_26_a_shared_constant_stays_as_it_is(run):
    rule = "rule r: Mul(Conv(x, w @ const), k @ const) => Conv(x, Mul(w, k))"
    graph = "w = f32[1, 1, 1] 2 return y = Mul(Conv(a, w), 3), z = Conv(b, w)"
    result = run.rewrite(rule, graph, inputs="a: f32[1, 1, 4], b: f32[1, 1, 4]").keeps_results()
    assert result.outputs == ["Conv(a, [[[6.0]]])", "Conv(b, [[[2.0]]])"]


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ("rule swap: Add(x, y) => Add(y, x)", ["swap (", "my.rules:1"]),
        ("rule there: Add(x, y) => Sub(x, Neg(y))\nrule back: Sub(x, Neg(y)) => Add(x, y)", ["there", "back"]),
        ("rule grow: s @ Add(_, _) => Relu(s)", ["grow"]),
        ("rule split: Add(x, y) => Add(Add(x, 0), Add(y, 0))", ["split"]),
    ],
)
def test_27_rules_that_never_stop_are_named(run, rules, names):
    message = run.error(rules + "\nrule idle: Tanh(x) => x", "return y = Add(a, b)")
    assert all(name in message for name in names)
    assert "idle" not in message


def test_27_many_idle_rules_and_long_chains_are_no_cycle(run):
    idle = "".join(f"rule idle{i}: Mul(x, {i + 2}) => x\n" for i in range(200))
    chain = "".join(f"v{i + 1} = Abs(v{i})\n" for i in range(3000))
    rising = "rule rise: Neg(Abs(x)) => Abs(Neg(x))"
    result = run.rewrite(idle + rising, f"v0 = Exp(a)\n{chain} return y = Neg(v3000)")
    assert result.report["applied"] == {"rise": 3000}


@pytest.mark.parametrize(("tags", "flags"), [("[once]", ()), ("", ("--once",))])
def test_28_once_may_reuse_the_root(run, tags, flags):
    result = run.rewrite(f"rule wrap {tags}: s @ Softmax(_) => Relu(s)", "return y = Softmax(Softmax(a))", *flags)
    assert result.keeps_results().outputs == ["Relu(Softmax(Relu(Softmax(a))))"]


def test_29_several_roots(run):
    rule = "rule r: t @ Relu(x), Add(t, m) let first, second = my.Fused(x, m) => first, second"
    result = run.rewrite(rule, "t = Relu(a) u = Sqrt(t) m = Neg(b) v = Add(t, m) return u, v")
    assert [node.op_type for node in result.model.graph.node] == ["Neg", "Fused", "Sqrt"]
    assert result.outputs == ["Sqrt(Fused(a, Neg(b)).0)", "Fused(a, Neg(b)).1"]
    assert "cycle" in run.rewrite(rule, "t = Relu(a) u = Sqrt(t) m = Neg(u) v = Add(t, m) return u, v").reason


def test_an_unknown_type_needs_the_tag(run):
    graph = "return y: f32[4] = Abs(Neg(Neg(my.Source(a))))"
    assert "[keeps_type]" in run.rewrite(DOUBLE_NEG, graph).reason
    assert run.rewrite(DOUBLE_NEG.replace(":", " [keeps_type]:"), graph).outputs == ["Abs(Source(a))"]


def test_like_types_a_new_value(run):
    graph = "return y = Abs(a)"
    assert run.rewrite("rule r: Abs(x) => Neg(my.F(x))", graph).report["applied"] == {}
    assert run.rewrite("rule r: Abs(x) => Neg(my.F(x): like x)", graph).outputs == ["Neg(F(a))"]


def test_a_lost_attribute_is_reported(run, tmp_path):
    graph = "return y = Neg(LeakyRelu(Neg(Neg(a)), alpha = 0.5))"
    rule = "rule r: LeakyRelu(Neg(Neg(x)){}) => LeakyRelu(x{})"
    done = regraft("rewrite", run.graph(graph), "-o", tmp_path / "o.onnx", "--rules", run.rules(rule.format("", "")))
    assert "my.rules:1:6: warning" in done.stderr
    assert "lose the attribute 'alpha'" in done.stderr
    assert run.rewrite(rule.format("", ""), graph).report["applied"] == {}
    assert run.rewrite(rule.format(", **rest", ", **rest"), graph).keeps_results().outputs == ["Neg(LeakyRelu(a))"]
    assert run.rewrite(rule.format(", alpha = _", ""), graph).report["applied"] == {"r": 1}


def test_a_rule_is_written_once_for_all_opsets(run):
    rule = "rule r: Relu(x) => Clip(x, 0, 1000)"
    assert run.rewrite(rule, "return y = Relu(a)", opset=9).keeps_results().outputs == ["Clip(a)"]
    assert run.rewrite(rule, "return y = Relu(a)", opset=13).keeps_results().outputs == ["Clip(a, 0.0, 1000.0)"]
    assert "HardSwish" in run.rewrite("rule r: Relu(x) => HardSwish(x)", "return y = Relu(a)", opset=13).reason


def test_a_literal_takes_its_sibling_s_dtype_or_declines(run):
    rule = "rule r: Neg(x) => Mul(x, {})"
    integers = run.rewrite(rule.format(-1), "return y = Neg(a)", inputs="a: i32[2]")
    assert integers.keeps_results(a=np.int32([3, -4])).outputs == ["Mul(a, -1)"]
    assert (
        "0.5 is no constant of type i32"
        in run.rewrite(rule.format(0.5), "return y = Neg(a)", inputs="a: i32[2]").reason
    )


@pytest.mark.parametrize(
    ("dtype", "factor", "merges"),
    [("f32", 4, True), ("f32", 1e30, False), ("f32", 1e-30, False), ("f16", 300, False), ("f16", 1e-4, False)],
)
def test_a_fold_must_not_overflow_or_flush(run, dtype, factor, merges):
    rule = "rule r [reorders_rounding]: Mul(Mul(x, p @ const), q @ const) => Mul(x, Mul(p, q))"
    result = run.rewrite(rule, f"return y = Mul(Mul(a, {factor}), {factor})", inputs=f"a: {dtype}[4]")
    assert bool(result.report["applied"]) == merges


def test_ordered_turns_commutation_off(run):
    rule = "rule r [ordered]: Max(k @ const, x) => Max(x, k)"
    assert run.rewrite(rule, "return y = Max(1, a), z = Max(b, 2)").outputs == ["Max(a, 1.0)", "Max(b, 2.0)"]


def test_marks_stop_a_rule_and_steer_another(run):
    rules = """rule note: r @ Neg(n @ Abs(_)) where not marked(r, "seen") let _ = mark(n, "inner") => mark(r, "seen")
        rule act: r @ Abs(x) where marked(r, "inner") => Max(x, Neg(x))"""
    result = run.rewrite(rules, "return y = Neg(Abs(a)), z = Abs(b)").keeps_results()
    assert result.outputs == ["Neg(Max(a, Neg(a)))", "Abs(b)"]
    assert result.report["applied"] == {"note": 1, "act": 1}


def test_a_rewrite_waits_for_the_last_outside_use_to_go(run):
    rules = FUSE + "\nrule late: Sub(Tanh(t), Tanh(t)) => constant(zeros(4), dtype(t))"
    result = run.rewrite(rules, "t = Add(a, b) r = Relu(t) return y = Mul(r, Sub(Tanh(t), Tanh(t)))")
    assert result.outputs == ["Mul(F(a, b), [0.0, 0.0, 0.0, 0.0])"]


def test_rewrite_leaves_all_else_alone(run):
    graph = "dead = Exp(d) k = Constant(value = f32[] 1) return y = Add(Neg(Neg(Identity(a))), Add(k, k))"
    result = run.rewrite(DOUBLE_NEG, graph)
    assert [node.op_type for node in result.model.graph.node] == ["Exp", "Constant", "Identity", "Add", "Add"]


def test_control_edges_and_nodes_without_results_stay(run, tmp_path):
    graph = run.graph("my.Log(Neg(Neg(b))) as log t = Neg(a) as inner after(log) return y = Abs(Neg(t))")
    regraft("optimize", graph, "-o", tmp_path / "out.graph")
    text = (tmp_path / "out.graph").read_text()
    assert "my.Log(b)" in text
    assert "after(log)" in text
    assert text.count("Neg(") == 2


def test_rules_are_picked_by_tag_and_traced(run):
    rules = "rule one [mine]: Neg(Neg(x)) => x\nrule two: Abs(Abs(x)) => Abs(x)\nrule unreal [abstract]: Exp(x) => x"
    graph = "return y = Exp(Abs(Abs(Neg(Neg(a)) as outer)))"
    assert run.rewrite(rules, graph, "--skip", "mine").report["applied"] == {"two": 1}
    (step,) = run.rewrite(rules, graph, "--tag", "mine", "--trace").report["trace"]
    assert (step["rule"], step["node"], len(step["old"]), step["new"]) == ("one", "outer", 2, [])
    assert "did you mean 'mine'" in run.error(rules, graph, "--tag", "mien")


def test_import_finds_files_beside_the_importer_and_packs(run, tmp_path):
    (tmp_path / "mes règles").mkdir()
    (tmp_path / "mes règles" / "base.rules").write_text('import "deeper.rules"\ndef halved(x): => Mul(x, 0.5)')
    (tmp_path / "mes règles" / "deeper.rules").write_text("pattern by_two(x) = Div(x, 2)")
    rules = 'import "mes règles/base.rules" import "no-ops" rule r: by_two(x) => halved(x)'
    assert run.rewrite(rules, "return y = Div(Identity(a), 2)").keeps_results().outputs == ["Mul(a, 0.5)"]


@pytest.mark.parametrize("form", ["\ufeff{}", "{}\r\n", "\t{} # fin é"])
def test_a_rule_file_as_editors_save_it(run, form):
    text = "# règle\r\ndialect onnx\r\nrule\u00a0négation:\r\n\tNeg(Neg(x))\r\n\t=> x"
    assert run.rewrite(form.format(text), "return y = Abs(Neg(Neg(a)))").report["applied"] == {"négation": 1}


@pytest.mark.parametrize(
    "condition",
    [
        "7 // 2 == 3 and -7 // 2 == -4 and -7 % 2 == 1 and 7 / 2 == 3.5 and 2 + 3 * 4 == 14 and 1 - 2 - 3 == -4",
        "[1, 2] ++ [3] == range(1, 4) and [0, 1, 2, 3][1:-1] == [1, 2] and [5, 6][-1] == 6 and not known([1][1])",
        "[i * i for i in range(5) if i % 2 == 0] == [0, 4, 16] and [0, [1, 2]..., 3] == range(4)",
        "gather([7, 8, 9], [2, 0]) == [9, 7] and index([7, 8], 8) == 1 and index([7], 8) == none and 8 in [7, 8]",
        "sorted([2, 1]) == reversed([2, 1]) and joined([[1], [], [2]]) == [1, 2] and repeat(2, 2) == [2, 2]",
        "min(3, 1, 2) == 1 and max([3, 1]) == 3 and sum([]) == 0 and product([2, 3]) == 6 and abs(-2) == 2",
        "near(sqrt(2), 1.41421) and floor(-0.5) == -1 and log2(8) == 3 and (none ?? 2) == 2 and nan != nan",
        "size(x) == 6 * shape(x)[0] and size(x) // 3 == 2 * shape(x)[0] and shape(x)[0] >= 0",
        "not known(shape(x)[0] > 0) and not proves(shape(x)[0] == 1) and (shape(x)[0] == 1 or true)",
        "not is_static(shape(x)) and is_static(shape(x)[1:]) and broadcast([3, 1], [2]) == [3, 2]",
        'dtype(x) == "float32" and dtype(x) == 1 and is_float(x) and not is_integer(x) and scales(x) == none',
        'fits("f16", "f32") and fits("u8", "i16") and not fits("i32", "f32") and not fits("i8", "u64")',
        'is_input(x) and is_output(r) and name(x) == "a" and operator(r) == Mul and operands(r) == [x, k]',
        "k == [1, 2, 3, 4, 5, 6] and k > 0 and not (k > 1) and k != 1 and not known(number(k)) and opset() == 18",
    ],
)
def test_expressions(run, condition):
    graph = {"body": "return y = Mul(a, [1, 2, 3, 4, 5, 6])", "inputs": "a: f32[n, 6]"}
    assert run.search(f"r @ Mul(x, k @ const) where {condition}", **graph)
    assert run.misses(f"r @ Mul(x, k @ const) where not ({condition})", **graph)


def test_results_trade_places_only_through_new_nodes(run):
    graph = "r, g, s = Split(a, [1, 1, 2]) return y = Concat(r, g, s, axis = 0)"
    direct = run.rewrite("rule swap [once]: s @ Split(x, _) => s.1, s, s.2", graph).keeps_results()
    assert "is replaced too" in direct.reason
    swapped = run.rewrite("rule swap [once]: s @ Split(x, _) => Identity(s.1), Identity(s), s.2", graph)
    a = np.arange(4, dtype=np.float32)
    assert run_ort(swapped.model, dict.fromkeys("abd", a))["y"].tolist() == [1, 0, 2, 3]


REUSE = "rule reuse [keeps_type]: Pow(x, 2) => [u for u in users(x) if operator(u) == Mul][0]"


def test_a_replacement_may_read_a_later_node(run):
    result = run.rewrite(REUSE, "p = Pow(a, 2) e = Exp(p) m = Mul(a, a) return y = Add(e, m)").keeps_results()
    assert result.outputs == ["Add(Exp(Mul(a, a)), Mul(a, a))"]


def test_a_replacement_cannot_read_its_own_user(run):
    result = run.rewrite(
        "rule loop [keeps_type]: y @ Relu(x) => users(y)[0]", "return y = Abs(Neg(Relu(a)))"
    ).keeps_results()
    assert "would make a cycle" in result.reason


@pytest.mark.parametrize(
    ("outer", "inner", "reason"),
    [("Pow(a, 2)", "Mul(a, a)", "only inside its body"), ("Mul(a, a)", "Pow(a, 2)", "only after the root's body")],
)
def test_a_replacement_cannot_read_what_its_graph_does_not_see(run, outer, inner, reason):
    graph = f"""c = Greater(ReduceSum(b, keepdims = 0), 0)
      i = If(c, then_branch = graph() {{ return Neg({inner}) }}, else_branch = graph() {{ return Abs(b) }})
      o = {outer}
      return y = Add(i, o)"""
    assert reason in run.rewrite(REUSE, graph).keeps_results().reason


def test_optimize_warns_where_it_undoes_a_given_rule(run):
    rule = "rule apart [once]: HardSwish(x) => Mul(x, HardSigmoid(x, alpha = 1 / 6, beta = 0.5))"
    (warning,) = run.rewrite(rule, "return y = HardSwish(a)", command="optimize").report["warnings"]
    assert warning.endswith("skip fuse_hard_swish")
    kept = run.rewrite(rule, "return y = HardSwish(a)", "--skip=fuse_hard_swish", command="optimize")
    assert (kept.outputs, kept.report["warnings"]) == (["Mul(a, HardSigmoid(a))"], [])


def test_an_omitted_result_has_no_users(run):
    graph = "graph(x: f32[1, 4, 2, 2]) { a, _ = Split(Transpose(x, perm = [0, 2, 3, 1]), axis = 3) return Relu(a) }"
    assert run.search("s @ Split(_) where users(results(s)[1]) == []", "opset onnx 13 " + graph)
    regraft("optimize", run.graph("opset onnx 13 " + graph), "-o", run.folder / "out.graph")
