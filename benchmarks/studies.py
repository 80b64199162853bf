"""Whole studies, from the files to the report, and how their cost scales."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.study_accuracy import CD4, STUDIES, simulate_culture
from benchmarks.timing import Row, compare_with_baseline, measure_best_time, measure_command


def run():
    roles = "--by", "group", "--control", "healthy", "--unit", "donor", "--within", "medium"
    design = "--design", STUDIES / "ced-cd4-design.csv"
    for label, arguments in {
        "study, 170 CD4 cultures": ("study", *CD4, *design, *roles),
        "study, 4 doses": ("study", *list_input_arguments("drug-sh1171-dex"), "--dose", "dex"),
        "combine, a 4 × 4 grid": ("combine", *list_input_arguments("drug-dv23007-dex-rapa")),
    }.items():
        best = min(measure_command(*arguments) for _ in range(2))
        yield compare_with_baseline(f"lymphofit {label}, with its report", *best)
    yield from measure_scaling("lf.study", "donors", simulate_donors, (20, 200), render_study)
    yield from measure_scaling(
        "lf.combine", "conditions", simulate_grid, (16, 160), render_combination
    )


def list_input_arguments(name):
    return STUDIES / f"{name}.xlsx", "--design", STUDIES / f"{name}-design.csv"


def simulate_donors(count):
    rng = np.random.default_rng(0)
    return pd.concat(
        simulate_culture(f"D{index}", {"die_median": rng.lognormal(0, 0.1)}, rng).assign(
            donor=f"D{index}", disease=["healthy", "ill"][index % 2]
        )
        for index in range(count)
    )


def simulate_grid(count):
    rng, doses = np.random.default_rng(0), count // 4
    return pd.concat(
        simulate_culture(
            f"{a} {b}", {"die_median": 0.9**a, "div_time": 1.3 ** (b / doses)}, rng
        ).assign(drug_a=a, drug_b=b)
        for a, b in product(range(4), range(doses))
    )


def render_study(counts):
    return lf.study_report(lf.study(counts, by="disease", control="healthy", jobs=1)).html()


def render_combination(counts):
    return lf.combination_report(lf.combine(counts, jobs=1)).html()


def measure_scaling(label, noun, simulate, sizes, render):
    previous = None
    for size in sizes:
        counts = simulate(size)
        seconds = measure_best_time(lambda counts=counts: render(counts), 1)
        tracemalloc.start()
        render(counts)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        remark = "memory allocated"
        if previous:
            time_ratio, memory_ratio = seconds / previous[0], megabytes / previous[1]
            remark = f"{time_ratio:.1f} times the time, {memory_ratio:.1f} the memory"
        previous = seconds, megabytes
        yield Row(f"{label} with its report, {size} {noun}, one core", seconds, megabytes, remark)
