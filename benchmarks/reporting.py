"""Reports, workbooks and exported figures."""

import tempfile

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.timing import SHARED, Row, measure_best_time


def run():
    result = lf.fit(SHARED / "data/counts/ex127.xlsx")
    label = f"Export 8 conditions' {len(lf.fit_report(result).figures)} figures"
    for format in ("svg", "pdf", "png"):
        serial_seconds, seconds = (measure_export(result, format, jobs) for jobs in (1, 2))
        remark = f"{serial_seconds / seconds:.2f} times as fast as on one core"
        yield Row(f"{label} as {format}, two cores", seconds, None, remark)

    wells, rng = lf.example_counts().query("condition == 'Control'"), np.random.default_rng(0)
    for size in (100, 1000):
        counts = (wells["count"] * rng.lognormal(0, 0.05, len(wells)) for _ in range(size))
        screen = [wells.assign(condition=f"c{n}", count=count) for n, count in enumerate(counts)]
        saved = lf.fit(pd.concat(screen), starts=2, intervals="wald").to_saved()
        yield Row(f"Report, tables and workbook of {size:,} conditions", measure_report(saved))


def measure_export(result, format, jobs):
    return measure_best_time(lambda: lf.fit_report(result).render_figures([format], jobs), 2)


def measure_report(saved):
    """Time the report of a fit that is restored each time, so that none of its tables is cached."""
    with tempfile.TemporaryDirectory() as directory:
        return measure_best_time(
            lambda: lf.fit_report(lf.FitResult.from_saved(saved)).save(directory, overwrite=True), 1
        )
