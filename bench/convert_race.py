#!/usr/bin/env python3
"""Race `regraft convert` against tf2onnx and TensorFlow's TFLite converter, file to file, as whole processes.

Usage: convert_race.py [MODEL.pb...]        (from the project's root; needs tf2onnx beside TensorFlow)

Beside each model lies a JSON file such as {"inputs": {"x": [1, 224, 224, 3]}, "outputs": ["y"]}. Without a model it
takes three Keras networks with random weights, which TensorFlow freezes once in build/graphdef. Per model and format it
prints the seconds and nodes of both. The last line is JSON: the least speed-up for each format. The target is 50.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import oracle
import tensorflow_oracle

REGRAFT = os.environ.get("REGRAFT", "build/regraft")
RUNS, PEER_RUNS = 10, 2
NETWORKS = ["MobileNetV2", "DenseNet121", "ResNet50"]
TO_TFLITE = """import json, sys, tensorflow as tf
model, out, facts = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
shapes, outputs = facts["inputs"], facts["outputs"]
converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, [*shapes], outputs, shapes)
converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
open(out, "wb").write(converter.convert())"""


def frozen(name: str) -> Path:
    path = Path("build/graphdef", f"{name.lower()}.pb")
    if path.exists():
        return path
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.keras.utils.set_random_seed(0)
    network = getattr(tf.keras.applications, name)(weights=None, classifier_activation=None)
    function = tf.function(lambda x: network(x), autograph=False).get_concrete_function(tf.TensorSpec([1, 224, 224, 3]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".json").write_text(json.dumps({"inputs": {"x": [1, 224, 224, 3]}, "outputs": ["Identity"]}))
    path.write_bytes(convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString())
    return path


def peer_command(model: Path, out: Path, facts: dict[str, Any]) -> list[str]:
    if out.suffix == ".tflite":
        return [sys.executable, "-c", TO_TFLITE, str(model), str(out), json.dumps(facts)]
    inputs = ",".join(f"{name}:0{sizes or ''}".replace(" ", "") for name, sizes in facts["inputs"].items())
    outputs = ",".join(f"{name}:0" for name in facts["outputs"])
    flags = [f"--graphdef={model}", f"--output={out}", f"--inputs={inputs}", f"--outputs={outputs}", "--opset=18"]
    return [sys.executable, "-m", "tf2onnx.convert", *flags]


def own_command(model: Path, out: Path, facts: dict[str, Any]) -> list[str]:
    shapes = [f"--input-shape={name}:{','.join(map(str, sizes))}" for name, sizes in facts["inputs"].items()]
    return [REGRAFT, "convert", str(model), "-o", str(out), "--outputs", ",".join(facts["outputs"]), *shapes]


def measure(command: list[str], out: Path, runs: int) -> tuple[float, int]:
    """The best time, and the nodes of the result."""
    times = []
    for _ in range(runs):
        out.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times), len(oracle.onnx_ops(out) if out.suffix == ".onnx" else tensorflow_oracle.tflite_ops(out))


def require_same_results(model: Path, out: Path, facts: dict[str, Any]) -> None:
    rng = np.random.default_rng(0)
    # A scalar is usually a share to keep in a dropout, where only 1 gives the same results twice.
    inputs = {
        name: np.asarray(rng.standard_normal(sizes) if sizes else 1, np.float32)
        for name, sizes in facts["inputs"].items()
    }
    got = oracle.run(out, inputs) if out.suffix == ".onnx" else tensorflow_oracle.run_tflite(out, inputs)
    if fault := oracle.difference(tensorflow_oracle.run_graphdef(model, inputs, facts["outputs"]), got):
        raise SystemExit(f"{model.name} as {out.suffix}: {fault}")


def main() -> None:
    speedups: dict[str, list[float]] = {"onnx": [], "tflite": []}
    for model in [Path(each) for each in sys.argv[1:]] or map(frozen, NETWORKS):
        facts = json.loads(model.with_suffix(".json").read_text())
        for kind, ratios in speedups.items():
            with tempfile.TemporaryDirectory() as scratch:
                out = Path(scratch, f"model.{kind}")
                ours, nodes = measure(own_command(model, out, facts), out, RUNS)
                require_same_results(model, out, facts)
                line = f"{model.stem:30} {kind:7} regraft {ours:.3f} s / {nodes:4} nodes"
                try:
                    theirs, peer_nodes = measure(peer_command(model, out, facts), out, PEER_RUNS)
                except subprocess.CalledProcessError:
                    print(f"{line}   the peer fails", flush=True)
                    continue
            ratios.append(theirs / ours)
            print(f"{line}   peer {theirs:5.1f} s / {peer_nodes:4} nodes   {ratios[-1]:.0f} times faster", flush=True)
    print(json.dumps({f"least_speedup_{kind}": round(min(each)) if each else None for kind, each in speedups.items()}))


if __name__ == "__main__":
    main()
