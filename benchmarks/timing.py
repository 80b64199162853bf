"""Timing and memory, shared by the benchmarks.

A benchmark module has a function `run()` that yields one `Row` per measurement.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Row(NamedTuple):
    label: str
    seconds: float
    megabytes: float | None = None
    remark: str = ""


@cache
def run_baseline():
    """Run once, on one core, a script that fits sh1119 as the field's current fitter does."""
    arguments = [SHARED / "bench/baseline.py", SHARED / "data/counts/tidy/sh1119.csv", "CpG", "100"]
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, *arguments], env=one_core))


def compare_with_baseline(label, seconds, megabytes=None):
    return Row(
        label, seconds, megabytes, f"baseline / this = {run_baseline()['cpu_s'] / seconds:,.1f}"
    )


def measure_best_time(function, repeats=5):
    """Return the seconds of the fastest of `repeats` warm calls of `function`."""
    function()
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def measure_python(*arguments):
    """Return the seconds and peak megabytes of a Python process; after 2 s, its workers count."""
    start_time, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [
                    process,
                    *(process.children() if time.perf_counter() - start_time > 2 else ()),
                ]
                peak = max(peak, sum(member.memory_info().rss for member in processes))
            time.sleep(0.002 + (time.perf_counter() - start_time) / 200)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode())
    return time.perf_counter() - start_time, peak / 1e6


def measure_command(*arguments):
    """Return the seconds and peak megabytes of a command that writes to a temporary directory."""
    with tempfile.TemporaryDirectory() as output_directory:
        return measure_python("-m", "lymphofit", *arguments, "--out", output_directory)
