#!/usr/bin/env python3
"""Run clang-tidy on our C++ files in a build, in parallel, skipping those that passed as they are.

Usage: tidy.py BUILD_FOLDER        (from the project's root, after a build)

A pass is recorded under a hash of the file, the headers that it includes, its compiler options,
.clang-tidy and clang-tidy's version.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def includes_by_source(build: Path) -> dict[Path, list[Path]]:
    """From Ninja's record of the last build, where an object's first dependency is its source."""
    records = (record.splitlines()[1:] for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"))
    lists = [[Path(os.path.abspath(build / line.strip())) for line in record] for record in records if record]
    return {paths[0]: paths for paths in lists}


def main(build: Path) -> int:
    passes = build / "tidy-passes"
    passes.mkdir(exist_ok=True)
    setup = output_of("clang-tidy", "--version").encode() + digest(Path(".clang-tidy"))
    includes = includes_by_source(build)

    def passes_tidy(entry: dict[str, str]) -> bool:
        contents = b"".join(map(digest, includes[Path(entry["file"])]))
        record = passes / hashlib.sha256(setup + entry["command"].encode() + contents).hexdigest()
        if record.exists():
            return True
        done = subprocess.run(["clang-tidy", "-p", build, "--quiet", entry["file"]], capture_output=True, text=True)
        if done.returncode == 0:
            record.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    folders = [Path(name).absolute() for name in ("src", "tests", "python")]
    ours = [entry for entry in entries if any(map(Path(entry["file"]).is_relative_to, folders))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(passes_tidy, ours))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files pass")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).absolute()))
