"""The accuracy of counts, on public data and on simulated experiments with known true values."""

import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.timing import SHARED, Row

WELL_COLUMNS = ["condition", "time", "replicate"]
TRUE_VALUES = {
    "n0": 10_000,
    "div0_median": 38,
    "div0_sigma": 0.2,
    "destiny_median": 65,
    "destiny_sigma": 0.2,
    "die_median": 100,
    "die_sigma": 0.3,
    "div_time": 10,
}
TIMES = [0, 24, 36, 48, 60, 72, 96, 120, 144]
GAINS, WIDTHS, BACKGROUNDS = (0.05, 1, 30), (0.1, 0.15, 0.2), (0.0005, 0.002, 0.006)


def compute_fractions(counts):
    table = counts.pivot_table("count", WELL_COLUMNS, "group")
    return table.div(table.sum(axis=1), axis=0)


def count_simulated_files(cells, seed, last_generation, **cytometer):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for name, content in lf.raw_experiment(cells, seed=seed, **cytometer).items():
            (directory / name).write_bytes(content)
        sheet, gates = directory / "samples.csv", directory / "gates.toml"
        return lf.count(sheet, "CTV", gates=gates, last_generation=last_generation, jobs=1)


def compare_with_published_counts():
    dye = "Comp-450_50 (V)-A"
    result = lf.count(SHARED / "data/dye/mr70/samples.csv", dye, last_generation=8)
    published = pd.read_csv(SHARED / "reference/mr70_generations.csv", index_col="file")
    wells = result.wells.query("time >= 48 and events >= 500").merge(result.fractions)
    counted = wells.pivot(index="file", columns="group", values="fraction")
    difference = counted.to_numpy() - published.loc[counted.index].drop(columns="events").to_numpy()
    distance, shift = np.abs(difference).sum(axis=1) / 2, np.abs(difference @ np.arange(9))
    yield (
        f"mr70, {len(counted)} wells",
        f"distance {distance.mean():.3f}, worst mean {shift.max():.3f}",
    )

    sources = {"ours": result.counts, "theirs": lf.read_counts(SHARED / "data/counts/mr70.xlsx")}
    fits = {name: lf.fit(counts, "cyton2", jobs=1).parameters for name, counts in sources.items()}
    yield "Cyton2 on mr70", f"\n{pd.concat(fits).round(2).to_string()}"


def measure_pipeline():
    """Yield coverages at falling noise, at which any bias in counting is increasingly visible."""
    yield measure_coverage("typical wells")
    yield measure_coverage("no model error", kappa=0)
    yield measure_coverage("identical wells", kappa=0, alpha=1e-6)


def measure_coverage(name, repeats=1, **noise):
    """Simulate event files under `noise`, count and fit them, and check the intervals."""
    total_errors, misplaced, covered = [], [], []
    settings = product(GAINS, WIDTHS, BACKGROUNDS, range(repeats))
    for seed, (gain, width, background, _) in enumerate(settings):
        cells = lf.simulate("cyton2", TRUE_VALUES, TIMES, 6, replicates=3, seed=seed, **noise)
        cytometer = {"gain": gain, "peak_width": width, "autofluorescence": background}
        counts = count_simulated_files(cells, seed, 6, **cytometer).counts
        actual, expected = (table.groupby(WELL_COLUMNS)["count"].sum() for table in (counts, cells))
        total_errors += list((actual / expected - 1).abs().fillna(1))
        differences = (compute_fractions(counts) - compute_fractions(cells)).dropna()
        misplaced += list(differences.abs().sum(axis=1) / 2)
        parameters = lf.fit(counts, "cyton2", seed=seed, jobs=1).parameters
        fitted = parameters.set_index("parameter").loc[list(TRUE_VALUES)]
        covered.append(pd.Series(TRUE_VALUES).between(fitted["lower"], fitted["upper"]))
    by_parameter = pd.DataFrame(covered).mean()
    return (
        f"{len(covered)} raw experiments, {name}",
        f"totals off by {np.mean(total_errors):.1%}, misplaced {np.mean(misplaced):.1%}; "
        f"intervals cover {by_parameter.mean():.1%}: {by_parameter.round(2).to_dict()}",
    )


def run():
    for measure_rows in [compare_with_published_counts] * SHARED.is_dir() + [measure_pipeline]:
        start_time = time.perf_counter()
        for label, remark in measure_rows():
            yield Row(label, time.perf_counter() - start_time, remark=remark)
            start_time = time.perf_counter()


if __name__ == "__main__":
    for row in run():
        print(f"{row.label}: {row.remark}")
