#!/usr/bin/env python3
"""Race fused models against their originals in ONNX Runtime, with all of its optimizations on, in one process.

Usage: fuse_race.py FOLDER [THREADS]        (from the project's root)

FOLDER comes from make_epilogues.py or from make_corpus.py. Runs alternate, and the best time of each model counts.
The last line is JSON: the speed-up of each whole model or, for each size of the epilogues, the geometric means of
the speed-up and of the time over the bare MatMul.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime as ort

import oracle

REGRAFT = Path(os.environ.get("REGRAFT", "build/regraft")).resolve()
ROUNDS = 40


def session(model: Path, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # An idle pool must not take a core.
    options.register_custom_ops_library(str(REGRAFT.with_name("libregraft_ort.so")))
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def best_times(lanes: list[tuple[Path, oracle.Arrays]], threads: int) -> list[float]:
    sessions = [session(model, threads) for model, _ in lanes]
    best = [float("inf")] * len(lanes)
    for _ in range(ROUNDS):
        for lane, (_, inputs) in enumerate(lanes):
            start = time.perf_counter()
            sessions[lane].run(None, inputs)
            best[lane] = min(best[lane], time.perf_counter() - start)
    return best


def fuse(model: Path, fused: Path, inputs: oracle.Arrays) -> int:
    """Returns how many products were fused, once their results are known to be right."""
    done = subprocess.run([REGRAFT, "fuse", model, "-o", fused, "--json"], check=True, capture_output=True)
    for want, got in zip(oracle.run(model, inputs).values(), session(fused, 1).run(None, inputs), strict=True):
        wrong = ~np.isclose(want, got, rtol=0, atol=1e-4 * np.abs(want).max(initial=0))
        # A Floor turns a difference in the last bit of a sum into a whole step.
        if wrong.mean() > 1e-3 * ("quant" in model.stem):
            raise SystemExit(f"{model.name}: fusing changes {wrong.sum()} of {wrong.size} results")
    return len(json.loads(done.stdout)["fused"])


def race_epilogues(folder: Path, scratch: Path, threads: int) -> dict[str, float]:
    ratios: dict[str, list[float]] = {}
    for model in oracle.models(folder):
        epilogue, size = model.stem.rsplit("_", 1)
        if epilogue == "bare":
            continue
        inputs, bare = oracle.input_sets(model)[0], folder / f"bare_{size}.onnx"
        fuse(model, scratch / model.name, inputs)
        lanes = [(bare, oracle.input_sets(bare)[0]), (model, inputs), (scratch / model.name, inputs)]
        floor, before, after = best_times(lanes, threads)
        print(f"{model.stem:20} bare {floor * 1e3:6.2f}  original {before * 1e3:6.2f}  fused {after * 1e3:6.2f} ms")
        ratios.setdefault(f"{size}_speedup", []).append(before / after)
        ratios.setdefault(f"{size}_over_bare", []).append(after / floor)
    return {key: statistics.geometric_mean(values) for key, values in ratios.items()}


def decoder_inputs(stored: oracle.Arrays, length: int, past: int) -> oracle.Arrays:
    random = np.random.default_rng(0)
    caches = {name: array.shape for name, array in stored.items() if array.ndim == 4}
    inputs: oracle.Arrays = {
        "input_ids": random.integers(1, 1000, (1, length)),
        "attention_mask": np.ones((1, past + length), np.int64),
        "position_ids": np.arange(past, past + length)[None],
        **{name: random.standard_normal((1, shape[1], past, shape[3]), np.float32) for name, shape in caches.items()},
    }
    return {name: inputs[name] for name in stored}


def workloads(folder: Path) -> Iterator[tuple[str, Path, oracle.Arrays]]:
    for name in ("vit_tiny", "bert_base"):
        yield name, folder / f"{name}.onnx", oracle.input_sets(folder / f"{name}.onnx")[0]
    llama = folder / "llama_kv.onnx"
    yield "llama_kv_one_token", llama, decoder_inputs(oracle.input_sets(llama)[0], 1, 128)
    yield "llama_kv_long_prompt", llama, decoder_inputs(oracle.input_sets(llama)[0], 512, 0)


def race_models(folder: Path, scratch: Path, threads: int) -> dict[str, float]:
    speedups = {}
    for name, model, inputs in workloads(folder):
        count = fuse(model, scratch / model.name, inputs)
        before, after = best_times([(model, inputs), (scratch / model.name, inputs)], threads)
        print(f"{name:20} original {before * 1e3:7.2f}  fused {after * 1e3:7.2f} ms  ({count} products)")
        speedups[name] = before / after
    return speedups


def main(folder: Path, threads: int) -> None:
    race = race_epilogues if (folder / "bare_thin.onnx").exists() else race_models
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({key: round(value, 2) for key, value in race(folder, Path(scratch), threads).items()}))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
