"""Run fuzz targets side by side, each until the time is up or it finds a fault.

Usage: run.py BUILD_FOLDER SECONDS [TARGET...]

Inputs grow in BUILD_FOLDER/inputs. Logs and findings go to BUILD_FOLDER/findings.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGETS = ["onnx", "tflite", "graphdef", "text", "npz", "rules"]
FLAGS = ["-max_len=8192", "-timeout=60", "-malloc_limit_mb=2100", "-rss_limit_mb=4000", "-print_final_stats=1"]
SANITIZERS = {"ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=6", "UBSAN_OPTIONS": "print_stacktrace=1"}


def passes(build, seconds, target):
    log = build / "findings" / f"{target}.log"
    command = [build / "tests/fuzz/regraft_fuzz", build / "inputs" / target, f"-max_total_time={seconds}", *FLAGS]
    command.append(f"-artifact_prefix={log.with_suffix('')}-")
    started = time.monotonic()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stderr=output, env=SANITIZERS | os.environ | {"TARGET": target})
        _, status, usage = os.wait4(process.pid, 0)
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or ["?"]
    verdict = "no finding" if status == 0 else f"FAILED, see {log}"
    times = f"{time.monotonic() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    print(f"{target}: {runs[-1]} inputs in {times}: {verdict}", flush=True)
    return status == 0


def main(build, seconds, targets):
    (build / "findings").mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(targets)) as pool:
        return 0 if all(list(pool.map(lambda target: passes(build, seconds, target), targets))) else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).absolute(), int(sys.argv[2]), sys.argv[3:] or TARGETS))
