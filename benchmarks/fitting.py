"""Fits, compared with the baseline: Cyton2 fitted the way that the field fits it today."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.timing import (
    SHARED,
    Row,
    compare_with_baseline,
    measure_best_time,
    measure_command,
    measure_python,
    run_baseline,
)

COUNTS_DIRECTORY = SHARED / "data/counts"


def simulate_screen(condition_count, seed=0):
    """Simulate a screen of real-sized conditions, scattered about the fits to ex127."""
    rng, fit = np.random.default_rng(seed), lf.fit(COUNTS_DIRECTORY / "ex127.xlsx", "cyton2")
    tables = []
    for index in range(condition_count):
        template = fit.conditions[index % len(fit.conditions)]
        values = {
            name: value for name, value in fit.values(template).items() if name != "activated"
        }
        values = {name: value * rng.lognormal(0, 0.1) for name, value in values.items()}
        wells = lf.simulate(fit, values, condition=template, seed=index)
        tables.append(wells.assign(condition=f"compound {index}"))
    return pd.concat(tables, ignore_index=True)


def select_conditions(counts, condition_count):
    return counts[counts["condition"].isin(counts["condition"].unique()[:condition_count])]


def measure_fit(counts, repeats=5, **options):
    return measure_best_time(lambda: lf.fit(counts, **{"jobs": 1} | options), repeats)


def run():
    yield Row("Baseline: sh1119, 100 starts", run_baseline()["cpu_s"])
    for measure in (measure_one_condition, measure_commands, measure_two_cores, measure_scaling):
        yield from measure()


def measure_one_condition():
    counts, n0 = lf.read_experiment(COUNTS_DIRECTORY / "sh1119.xlsx"), run_baseline()["n0"]
    options = {"model": "cyton2", "noise": "ssr", "lock": {"n0": n0}, "intervals": "none"}
    seconds = measure_fit(counts, 200, **options)
    yield compare_with_baseline("lf.fit, the same problem, the default 16 starts", seconds)
    seconds = measure_fit(counts.frame, 200, **options)
    yield compare_with_baseline("the same from a DataFrame", seconds)
    seconds = measure_fit(counts, starts=100, **options)
    yield compare_with_baseline("lf.fit, the same problem, 100 starts", seconds)
    cyton2_seconds = measure_fit(counts, 20, model="cyton2")
    yield Row("lf.fit, cyton2 under 3F with intervals", cyton2_seconds)
    for model in ("cyton2-plus", "cyton", "admbp"):
        seconds = measure_fit(counts, model=model)
        remark = f"{seconds / cyton2_seconds:.1f} times Cyton2"
        yield Row(f"lf.fit, {model} under 3F with intervals", seconds, None, remark)
    seconds = measure_fit(counts, 2, intervals="bootstrap")
    yield compare_with_baseline("lf.fit with 1,000 bootstrap refits", seconds)


def measure_commands():
    workbook, imports = COUNTS_DIRECTORY / "sh1119.xlsx", ("-c", "import numpy, pandas, numba")
    for file in (workbook, COUNTS_DIRECTORY / "tidy/sh1119.csv"):
        interleaved = [(measure_python(*imports), measure_command("fit", file)) for _ in range(10)]
        (import_seconds, _), (seconds, megabytes) = np.min(interleaved, axis=0)
        remark = f"{seconds / import_seconds:.2f} times importing NumPy, pandas and Numba"
        yield Row(f"`fit` {file.name} with report", seconds, megabytes, remark)
    cost = measure_command("fit", COUNTS_DIRECTORY / "ced-cd4-block-il2.xlsx")
    yield compare_with_baseline("`fit` on 54 real conditions", *cost)
    cost = measure_command("compare", COUNTS_DIRECTORY / "tidy/bimko.csv")
    yield compare_with_baseline("`compare` bimko.csv, 16 pairs", *cost)
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        yield Row("`fit`, first use ever", *measure_command("fit", workbook), "compiles")
        cost = measure_command("fit", workbook, "--model", "cyton")
        yield Row("`fit --model cyton`, first use", *cost, "compiles")
    import_seconds, seconds = (
        min(measure_python(*arguments)[0] for _ in range(7))
        for arguments in (("-c", "import typer"), ("-m", "lymphofit", "--help"))
    )
    yield Row("`--help`", seconds, None, f"{seconds / import_seconds:.1f} times Python with Typer")


def measure_two_cores():
    donors, grid = (
        lf.read_counts(SHARED / f"data/studies/{name}.xlsx")
        for name in ("ced-cd4-tcm", "drug-dv23007-dex-rapa")
    )
    subset = select_conditions(donors, 16)
    serial_seconds, start_time = measure_fit(subset), time.perf_counter()
    lf.fit(subset, jobs=2)
    seconds = time.perf_counter() - start_time
    yield build_speedup_row("16 conditions, while the worker starts", serial_seconds, seconds)

    cases = {"58 conditions": donors, "16 conditions": subset, "16 that share n0": grid}
    for name, counts in cases.items():
        interleaved = [[measure_fit(counts, 1, jobs=jobs) for jobs in (1, 2)] for _ in range(8)]
        yield build_speedup_row(name, *np.min(interleaved, axis=0))


def build_speedup_row(name, serial_seconds, seconds):
    remark = f"{serial_seconds / seconds:.2f} times as fast as one"
    return Row(f"lf.fit on two cores, {name}", seconds, None, remark)


def measure_scaling():
    screen = simulate_screen(1000)
    with tempfile.TemporaryDirectory() as directory:
        path, costs = Path(directory, "screen.xlsx"), []
        for size in (100, 1000):
            select_conditions(screen, size).to_excel(path, index=False)
            costs.append(np.array(measure_command("fit", path)))
    time_ratio, memory_ratio = costs[1] / costs[0]
    remark = f"{time_ratio:.1f} times the time of 100, and {memory_ratio:.1f} times the memory"
    yield compare_with_baseline("`fit` on 100 conditions", *costs[0])
    yield Row("`fit` on 1,000 conditions", *costs[1], remark)
    small, large = (measure_fit(select_conditions(screen, n), 1, share="div_time") for n in (8, 80))
    yield Row("Joint lf.fit of 80 conditions", large, None, f"{large / small:.1f} times that of 8")
