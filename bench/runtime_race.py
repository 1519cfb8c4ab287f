#!/usr/bin/env python3
"""Race optimized models against their originals in ONNX Runtime, with all of its own optimizations on.

Usage: runtime_race.py FOLDER [FLAG...]        (from the project's root; the flags go to `regraft optimize`)

A rewrite could hide a pattern that the runtime fuses. Runs alternate on one thread, and the best time of each model
counts; a second session of the original shows the noise. The last line is JSON: the time after over the time before.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import oracle
from fuse_race import REGRAFT, best_times


def main(folder: Path, flags: list[str]) -> None:
    ratios = {}
    for model in oracle.models(folder):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, model.name)
            subprocess.run([REGRAFT, "optimize", model, "-o", out, *flags], check=True, capture_output=True)
            inputs = oracle.input_sets(model)[-1]
            before, after, again = best_times([(model, inputs), (out, inputs), (model, inputs)], threads=1)
        print(f"{model.stem:22} original {before * 1e3:7.2f} and {again * 1e3:7.2f}  optimized {after * 1e3:7.2f} ms")
        ratios[model.stem] = round(2 * after / (before + again), 2)
    print(json.dumps(ratios))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
