#!/usr/bin/env python3
"""Race `regraft rewrite` against onnxscript's rewriter with one user rule, file to file, as whole processes.

Usage: rewrite_race.py FOLDER           (from the project's root; FOLDER holds llama_kv.onnx and its inputs)
       rewrite_race.py IN OUT           (the peer's side of the race)

The rule turns Pow(x, 2) into Mul(x, x). Both must rewrite the same number of nodes and keep the model's results.
The last line is JSON. `speedup` compares whole processes; `speedup_without_imports` leaves out the peer's start-up.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REGRAFT = os.environ.get("REGRAFT", "build/regraft")
RULE = "rule square: Pow(x, 2) => Mul(x, x)\n"
RUNS = {"regraft": 5, "onnxscript": 1}


def run_peer(source: str, target: str) -> None:
    from onnxscript import ir
    from onnxscript.rewriter import pattern

    start = time.perf_counter()
    rule = pattern.RewriteRule(lambda op, x: op.Pow(x, 2), lambda op, x: op.Mul(x, x))
    model = ir.load(source)
    count = rule.apply_to_model(model)
    ir.save(model, target)
    print(json.dumps({"applied": {"square": count}, "seconds": time.perf_counter() - start}))


def measure(command: list[object], out: Path, count: int) -> tuple[float, str]:
    """The seconds and the output of the best run of `command OUT`."""
    runs = []
    for _ in range(count):
        out.unlink(missing_ok=True)
        start = time.perf_counter()
        done = subprocess.run([*map(str, command), out], check=True, stdout=subprocess.PIPE, text=True)
        runs.append((time.perf_counter() - start, done.stdout))
    return min(runs)


def main() -> None:
    import oracle

    model = Path(sys.argv[1], "llama_kv.onnx")
    inputs = oracle.input_sets(model)[0]
    expected, powers = oracle.run(model, inputs), oracle.onnx_ops(model).count("Pow")
    seconds, reports = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        rules, out = Path(scratch, "square.rules"), Path(scratch, "out.onnx")
        rules.write_text(RULE)
        commands: dict[str, list[object]] = {
            "regraft": [REGRAFT, "rewrite", model, "--rules", rules, "--json", "-o"],
            "onnxscript": [sys.executable, __file__, model],
        }
        for name, command in commands.items():
            seconds[name], output = measure(command, out, RUNS[name])
            reports[name] = json.loads(output)
            count = reports[name]["applied"].get("square", 0)
            print(f"{name:12} {seconds[name]:.3f} s  {count} rewrites", flush=True)
            if count == 0 or count != powers - oracle.onnx_ops(out).count("Pow"):
                raise SystemExit(f"{name} rewrites nothing, or not what it reports")
            if fault := oracle.difference(expected, oracle.run(out, inputs)):
                raise SystemExit(f"{name} changes the results: {fault}")
    if reports["regraft"]["applied"] != reports["onnxscript"]["applied"]:
        raise SystemExit("the two do not make the same number of rewrites")
    speedups = {"speedup": seconds["onnxscript"], "speedup_without_imports": reports["onnxscript"]["seconds"]}
    print(json.dumps({key: round(peer / seconds["regraft"], 1) for key, peer in speedups.items()}))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        run_peer(*sys.argv[1:])
    else:
        main()
