"""Random graphs: the partitioned model is valid and computes the same, and no two regions could still merge."""

import graphlib
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import assert_same_results, noise, regraft_json, save

UNARY = ["Relu", "Tanh", "Abs", "Neg", "Sigmoid", "Sin"]
BINARY = ["Add", "Sub", "Max", "Min"]
TARGETS = [
    "composite npu.op: Relu | Tanh | Abs | Neg | Sigmoid | Add | Sub | Max | Min",
    "composite npu.op: Relu | Tanh | Add | Max\ncomposite dsp.op: Abs | Neg | Sigmoid | Sub | Min",
    """composite npu.twins: (Relu | Tanh | Abs)(x), (Neg | Sigmoid | Add | Max)(x, _?)
       composite npu.biased: unary?(binary(_, const))
       composite dsp.chain: (Tanh | Neg)+(_)
       composite npu.op: Relu | Add | Sub | Min | If""",
]


def declared(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])


def random_model(rng, size):
    """Returns it with the values that each node reads, in its bodies too."""
    values, nodes, reads = ["a"], [], {}
    reach = rng.choice([2, 6, size])
    for index in range(size):
        name = f"v{index}"
        first, second = (rng.choice(values[-reach:] if rng.random() < 0.9 else values) for _ in range(2))
        kind = rng.random()
        if kind < 0.03:
            branches = {
                key: helper.make_graph(
                    [helper.make_node("Cos", [value], [name + key])], key, [], [declared(name + key)]
                )
                for key, value in (("then_branch", first), ("else_branch", second))
            }
            nodes.append(helper.make_node("If", ["c"], [name], **branches))
            reads[name] = [first, second]
        else:
            reads[name] = [first] if kind < 0.5 else [first, rng.choice(["k", "l"]) if kind < 0.6 else second]
            nodes.append(helper.make_node(rng.choice(UNARY if kind < 0.5 else BINARY), reads[name], [name]))
        values.append(name)
    used = {value for operands in reads.values() for value in operands}
    outputs = [name for name in reads if rng.random() < (0.05 if name in used else 0.9) or name == values[-1]]
    inputs = [declared("a"), helper.make_tensor_value_info("c", TensorProto.BOOL, [])]
    weights = [numpy_helper.from_array(noise(3, seed=seed), name) for seed, name in enumerate("kl", 1)]
    graph = helper.make_graph(nodes, "random", inputs, [declared(name) for name in outputs], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), reads


def assert_acyclic_and_maximal(report, reads):
    region_of = {node: region["name"] for region in report["regions"] for node in region["nodes"]}
    target_of = {region["name"]: region["target"] for region in report["regions"]}
    left_out = [entry["node"] for entry in report["unsupported"] if entry["node"] in reads]
    assert sorted([*region_of, *left_out]) == sorted(reads)
    sources = {}
    for node, operands in reads.items():
        group = region_of.get(node, node)
        sources.setdefault(group, set()).update({region_of.get(value, value) for value in operands} - {group})
    ancestors = {}
    for group in graphlib.TopologicalSorter(sources).static_order():
        direct = sources.get(group, set())
        indirect = set().union(*(ancestors[source] for source in direct))
        ancestors[group] = direct | indirect
        if group in target_of:
            assert not [source for source in direct - indirect if target_of.get(source) == target_of[group]]


@pytest.mark.parametrize("seed", range(45))
def test_random_graphs(tmp_path, seed):
    rng = random.Random(seed)
    model, reads = random_model(rng, rng.choice([10, 40, 100]))
    source, target = save(model, tmp_path / "in.onnx"), save(TARGETS[seed % 3], tmp_path / "target.rules")
    report = regraft_json("partition", source, "--target", target, "-o", tmp_path / "out.onnx")
    assert_acyclic_and_maximal(report, reads)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert_same_results(source, tmp_path / "out.onnx", [{"a": noise(3), "c": np.array(seed % 2 == 0)}])


@pytest.mark.parametrize("seed", range(9))
def test_regions_of_large_graphs(tmp_path, seed):
    model, reads = random_model(random.Random(seed), 1500)
    source, target = save(model, tmp_path / "in.onnx"), save(TARGETS[seed % 3], tmp_path / "target.rules")
    assert_acyclic_and_maximal(regraft_json("partition", source, "--target", target), reads)
