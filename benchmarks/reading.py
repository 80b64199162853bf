"""The speed of reading counts and of `variance`, and the accuracy of the latter's checks."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.timing import SHARED, Row, measure_best_time, measure_command, measure_python
from lymphofit.files.spreadsheets import encode_workbook
from lymphofit.measurement.variance.suspects import find_suspect_wells

ALPHA, BETA = 2.0, 1.3  # of the power law


def simulate_counts(condition_count, seed=0):
    """Return triplicates of nine times and nine generations, with normal power-law noise."""
    rng = np.random.default_rng(seed)
    shape = (condition_count, 9, 3, 9)
    mean = np.exp(rng.uniform(np.log(300), np.log(30_000), (condition_count, 9, 1, 9)))
    noise = rng.normal(size=shape) * np.sqrt(ALPHA * mean**BETA)
    condition, time, replicate, group = np.indices(shape).reshape(4, -1)
    return pd.DataFrame({
        "condition": np.char.add("dose ", condition.astype(str)),
        "time": 12.0 * (time + 1),
        "replicate": replicate + 1,
        "group": group,
        "count": np.maximum(mean + noise, 0).ravel(),
    })  # fmt: skip


def measure_call(function, source, description, repeats=2):
    seconds = measure_best_time(partial(function, source), repeats)
    return Row(f"{function.__name__}, {description}", seconds)


def run():
    if SHARED.is_dir():
        path = SHARED / "data/counts/ced-cd4-block-il2.xlsx"
        yield measure_call(lf.read_counts, path, "54-condition workbook", 5)
        yield Row("lymphofit variance, 54-condition workbook", *measure_command("variance", path))
    tidy = lf.read_counts(simulate_counts(3))
    yield measure_call(lf.read_counts, tidy, "tidy DataFrame of 729 rows", 500)
    for condition_count in (100, 1000):
        yield from measure_screen(condition_count)


def measure_screen(condition_count):
    counts = lf.read_counts(simulate_counts(condition_count))
    size = f"{condition_count:,} conditions"
    wide = counts.pivot(index=["condition", "time", "replicate"], columns="group", values="count")
    donors = counts.assign(condition="aCD3", donor=counts["condition"])
    with tempfile.TemporaryDirectory() as directory:
        csv, workbook = Path(directory, "tidy.csv"), Path(directory, "wide.xlsx")
        counts.to_csv(csv, index=False)
        workbook.write_bytes(encode_workbook({"counts": wide.reset_index()}))
        yield measure_call(lf.read_counts, counts, f"DataFrame, {size}", 3)
        yield measure_call(lf.read_counts, csv, f"tidy CSV, {size}")
        yield measure_call(lf.read_counts, workbook, f"wide workbook, {size}")
        yield measure_call(lf.read_experiment, donors, f"as donors, {size}")
        yield measure_call(lf.variance, counts, size)
        yield Row(f"lymphofit convert, {size}", *measure_python("-m", "lymphofit", "convert", csv))
        yield Row(f"lymphofit variance, {size}", *measure_command("variance", csv))


def measure_accuracy(trials=400):
    """Yield the figures that `docs/variance.md` quotes."""
    covered = false_positives = detected = 0
    for seed in range(trials):
        counts = lf.read_counts(simulate_counts(1, seed))
        result = lf.variance(counts)
        covered += result.combined.beta_interval[0] < BETA < result.combined.beta_interval[1]
        false_positives += len(result.suspects)
        counts.loc[:8, "count"] /= 3
        suspects = find_suspect_wells(counts)
        detected += any((well.time, well.replicate) == (12, 1) for well in suspects)
    yield f"The interval of β holds the truth in {covered} of {trials} experiments."
    yield f"{false_positives} of {27 * trials:,} sound wells are named."
    yield f"A well with a third of its cells is named in {detected} of {trials} experiments."


if __name__ == "__main__":
    for line in (*run(), *measure_accuracy()):
        print(line)
