"""The error and coverage of subsets by generation: python -m benchmarks.subset_accuracy [SEED]"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from flowio import create_fcs
from scipy.stats import binom

import lymphofit as lf

WIDTHS, EVENT_COUNTS, UNLABELLED_FRACTIONS = (0.12, 0.18, 0.24), (2_000, 10_000, 50_000), (0, 0.4)
LEVELS = 60_000, 8_000  # of generation 0; at the second, generation 7 lies in the background
WELL_COUNT, GENERATION_COUNT = 12, 8
GATES = lf.Gates({"positive": {"channel": "Marker", "above": 1500}})
MIN_EVENT_COUNT = 1_000  # below this, sampling alone can exceed an error of 0.03


def draw_positive_fractions(rng):
    """Return a step from 0, a gradual rise, or a fall, as in switching or the loss of CD62L."""
    generations, onset = np.arange(GENERATION_COUNT), rng.integers(1, 5)
    step = np.where(generations >= onset, rng.uniform(0.2, 0.7), 0)
    rise = 0.02 + 0.8 * (1 - rng.uniform(0.7, 0.9) ** generations)
    return [step, rise, 1 - rise][rng.integers(3)]


def write_well(path, sizes, positive_fractions, unlabelled_count, level, width, rng):
    """Unlabelled cells are 90% positive, so that counting them would show."""
    generations = np.repeat(np.arange(len(sizes)), sizes)
    dye = level * rng.lognormal(0, width, len(generations)) / 2.0**generations
    dye = np.append(dye, np.zeros(unlabelled_count))
    probabilities = np.append(positive_fractions[generations], np.full(unlabelled_count, 0.9))
    marker = np.where(rng.random(len(dye)) < probabilities, 9000, 100)
    values = np.column_stack([dye + rng.normal(60, 40, len(dye)), marker])
    with path.open("wb") as stream:
        create_fcs(stream, values.ravel().tolist(), ["CTV", "Marker"])


def measure_plate(level, width, event_count, unlabelled_fraction, rng):
    """Return the rows of `subsets` for one simulated plate, with their `truth`."""
    labelled_count = round(event_count * (1 - unlabelled_fraction))
    wells = {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for index in range(WELL_COUNT + 1):
            divided = binom.pmf(
                range(GENERATION_COUNT), GENERATION_COUNT - 1, rng.uniform(0.3, 0.7)
            )
            undivided = np.eye(GENERATION_COUNT)[0]
            fractions = 0.9 * divided + 0.1 * undivided if index else undivided
            well = rng.multinomial(labelled_count, fractions), draw_positive_fractions(rng)
            path = directory / f"well{index}.fcs"
            write_well(path, *well, event_count - labelled_count, level, width, rng)
            wells[str(path)] = well
        sheet = pd.DataFrame({"file": list(wells), "time": 96, "condition": "stimulated"})
        sheet["role"] = ["undivided"] + [""] * WELL_COUNT
        result = lf.count(sheet, "CTV", gates=GATES, subsets="positive", jobs=1)

    def compute_truth(file, generation):
        sizes, fractions = wells[file]
        if generation >= GENERATION_COUNT:
            return np.nan  # a generation that does not exist is never covered
        members = slice(
            generation, None if generation == result.last_generation else generation + 1
        )
        return np.average(fractions[members], weights=sizes[members] + 1e-9)

    rows = result.subsets
    truth = list(map(compute_truth, rows["file"], rows["generation"], strict=True))
    rows = rows.assign(truth=truth, level=level)
    return rows.assign(width=width, size=event_count, unlabelled=unlabelled_fraction)


def summarise_rows(rows):
    errors = (rows["estimate"] - rows["truth"]).abs()[rows["events"] >= MIN_EVENT_COUNT]
    is_covered = rows["truth"].between(rows["lower"], rows["upper"])
    return pd.Series(
        {
            "fractions": len(rows),
            "covered": is_covered.mean(),
            "covered, truth above 0": is_covered[rows["truth"] > 0].mean(),
            "within 0.03": (errors <= 0.03).mean(),
            "mean error at 0": rows.loc[errors.index].query("truth == 0")["estimate"].mean(),
        }
    )


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    cases = product(LEVELS, WIDTHS, EVENT_COUNTS, UNLABELLED_FRACTIONS)
    table = pd.concat([measure_plate(*case, generator) for case in cases], ignore_index=True)
    table["sparse"] = table["events"] < 100
    print(summarise_rows(table).round(3).to_string())
    for column in ("width", "size", ["level", "unlabelled"], "sparse", "generation"):
        summary = table.groupby(column).apply(summarise_rows, include_groups=False)
        print(summary.round(3).to_string())
