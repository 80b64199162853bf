"""Counting a plate of 96 wells with 100,000 events each, against only reading its files."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

import lymphofit as lf
from benchmarks.timing import Row, measure_best_time, measure_command

TIMES = [0, 24, 48, 60, 72, 84, 96, 120]
ACQUIRED_FRACTION = 0.07  # of a well


def build_true_counts(condition, cells=1e6):
    """Return three wells at each time, with a binomial spread over the generations."""
    rows = [
        (condition, time, replicate, generation, cells * fraction)
        for time in TIMES
        for replicate in (1, 2, 3)
        for generation, fraction in enumerate(binom.pmf(range(9), 8, max(time - 30, 0) / 130))
    ]
    return pd.DataFrame(rows, columns=["condition", "time", "replicate", "group", "count"])


def write_plate(directory, condition_count, live_events):
    """Write one condition at a time, so that the files need not all fit in memory."""
    sheets = []
    for seed in range(condition_count):
        cells = build_true_counts(f"c{seed}", cells=live_events / ACQUIRED_FRACTION)
        files = lf.raw_experiment(cells, seed=seed, most_events=live_events)
        for name, content in files.items():
            (directory / name).write_bytes(content)
        sheets.append(pd.read_csv(directory / "samples.csv"))
    pd.concat(sheets).to_csv(directory / "samples.csv", index=False)
    return sorted(directory.glob("*.fcs"))


def measure_plate(condition_count, live_events):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        files = write_plate(directory, condition_count, live_events)
        sheet, gates = directory / "samples.csv", directory / "gates.toml"
        events = np.mean([len(lf.read_events(file)) for file in files[::5]])
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        size = f"{len(files)} wells of {events:,.0f} events ({megabytes:,.0f} MB)"

        count_plate = partial(lf.count, sheet, "CTV", gates=gates)
        reading = measure_best_time(lambda: [len(lf.read_events(file)) for file in files], 3)
        counting = measure_best_time(lambda: count_plate(jobs=1), 3)
        yield Row(f"read_events, {size}", reading)
        yield Row(f"count, one core, {size}", counting, None, f"{counting / reading:.1f} × reading")
        result = count_plate()
        yield Row("recount", measure_best_time(result.recount, 3))
        seconds = measure_best_time(lambda: count_plate(markers="PI", jobs=1).markers, 1)
        yield Row("count with a marker by generation, one core", seconds)
        yield Row("its report", measure_best_time(lambda: lf.count_report(result).html(), 1))
        yield Row(
            f"`count`, {size}", *measure_command("count", sheet, "--dye", "CTV", "--gates", gates)
        )


def run():
    *_, base_row = rows = list(measure_plate(condition_count=4, live_events=70_000))
    yield from rows
    for tenfold_size in ((40, 70_000), (4, 700_000)):
        *rows, command_row = measure_plate(*tenfold_size)
        time, memory = (
            command_row.seconds / base_row.seconds,
            command_row.megabytes / base_row.megabytes,
        )
        yield rows[1]
        yield command_row._replace(remark=f"{time:.1f} times the time, {memory:.1f} the memory")
    counts = pd.concat(build_true_counts(f"c{number}") for number in range(100))
    seconds = measure_best_time(lambda: lf.cohort_report(lf.cohort(counts)).html(), 1)
    yield Row("cohort with its report, 100 conditions", seconds)


if __name__ == "__main__":
    for row in run():
        print(row)
