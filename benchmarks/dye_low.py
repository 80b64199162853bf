"""The accuracy of dye-low fractions and indices with unlabelled cells and unresolved peaks.

The cultures, the dye and the cytometer here share no formula with the code that counts them.
"""

import sys
import tempfile
import time
from array import array
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from flowio import create_fcs

import lymphofit as lf
from benchmarks.timing import Row


class Scenario(NamedTuple):
    """Each pair is a range, from which every plate draws one value."""

    widths: tuple[float, float] = (0.12, 0.2)  # the SD of the log of the staining
    divisions: tuple[float, float] = (2, 3.5)  # of an unsuppressed responder
    responders: tuple[float, float] = (0.5, 0.9)  # the fraction of the precursors
    autofluorescence: tuple[float, float] = (0.0004, 0.0012)  # relative to undivided cells
    unlabelled: tuple[float, ...] = (0, 0, 0, 0)  # the fraction of each stimulated well's events
    brightness: tuple[float, float] = (1, 1)  # the unlabelled cells' relative autofluorescence
    transfer: tuple[float, float] = (0, 0)  # their dye, relative to undivided cells
    has_tube: bool = False
    insist: bool = False


TITRATION = 0.1, 0.3, 0.5, 0.8
DIVIDED_OUT = {"divisions": (4.5, 7), "autofluorescence": (0.002, 0.005)}
SCENARIOS = {
    "labelled cells only": Scenario(),
    "rare responders": Scenario(responders=(0.001, 0.01), divisions=(4, 6)),
    "divided out": Scenario(**DIVIDED_OUT),
    "unlabelled": Scenario(unlabelled=TITRATION),
    "autofluorescent": Scenario(unlabelled=TITRATION, brightness=(2, 5)),
    "autofluorescent, with a tube": Scenario(
        unlabelled=TITRATION, brightness=(2, 5), has_tube=True
    ),
    "dye transfer": Scenario(unlabelled=TITRATION, transfer=(0.002, 0.008)),
    "unlabelled and divided out": Scenario(unlabelled=TITRATION, **DIVIDED_OUT),
    "the same, with a tube": Scenario(unlabelled=TITRATION, has_tube=True, **DIVIDED_OUT),
    "rare and divided out": Scenario((0.12, 0.2), (6, 8), (0.0002, 0.003), (0.002, 0.005)),
    "unresolved": Scenario(widths=(0.29, 0.45)),
    "unresolved and unlabelled": Scenario(widths=(0.29, 0.45), unlabelled=TITRATION),
    "insisted": Scenario(widths=(0.29, 0.42), insist=True),
}
SUPPRESSION = 1, 0.8, 0.6, 0.4  # the relative response of each stimulated well
GENERATIONS = np.arange(16)


class Plate:
    """A titration with its unstimulated well, with all parameters drawn from a `Scenario`."""

    def __init__(self, scenario, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.values = Scenario(*(rng.uniform(*x) if np.size(x) == 2 else x for x in scenario))
        self.spread, self.ratio = rng.uniform(0.9, 1.5), rng.uniform(0.5, 0.52)
        self.dye_loss, self.blast_factor = rng.uniform(-0.03, 0.13), rng.uniform(1, 1.6)
        self.event_count = int(10 ** rng.uniform(3.4, 4.2))

    def compute_precursors(self, response):
        mean = self.values.divisions * (0.6 + 0.4 * response)
        divided = np.exp(-(np.abs((GENERATIONS[1:] - mean) / self.spread) ** 2.2) / 2)
        responders = self.values.responders * response
        return np.append(1 - responders, responders * divided / divided.sum())

    def draw_labelled(self, cells, count, is_stimulated):
        rng, values = self.rng, self.values
        generations = rng.choice(GENERATIONS, count, p=cells)
        staining = rng.lognormal(0, np.hypot(values.widths, 0.025 * np.sqrt(generations)))
        dye = (1 - self.dye_loss * is_stimulated) * self.ratio**generations * staining
        sizes = np.where(generations > 0, self.blast_factor, 1) * rng.lognormal(0, 0.35, count)
        return dye + values.autofluorescence * sizes

    def draw_unlabelled(self, count, is_cocultured):
        rng, values = self.rng, self.values
        autofluorescence = (
            values.autofluorescence * values.brightness * rng.lognormal(0, 0.4, count)
        )
        return autofluorescence + values.transfer * is_cocultured * rng.lognormal(0, 0.5, count)

    def write_well(self, path, *populations):
        dye = 6e4 * self.rng.lognormal(0, 0.02) * np.concatenate(populations)
        dye += self.rng.normal(0, 25, len(dye))
        with path.open("wb") as file:
            create_fcs(file, array("f", dye.astype(np.float32).tobytes()), ["CTV"])
        return {"file": str(path), "condition": path.stem, "time": 120}


def count_plate(scenario, seed, directory):
    """Return the count of one plate, and the true statistics of its stimulated wells."""
    plate, truth = Plate(scenario, seed), []
    resting = plate.draw_labelled(GENERATIONS == 0, plate.event_count, is_stimulated=False)
    rows = [plate.write_well(directory / "resting.fcs", resting) | {"role": "undivided"}]
    if scenario.has_tube:
        tube = plate.draw_unlabelled(plate.event_count, is_cocultured=False)
        rows.append(plate.write_well(directory / "tube.fcs", tube) | {"role": "unlabelled"})
    for index, (response, fraction) in enumerate(
        zip(SUPPRESSION, scenario.unlabelled, strict=True)
    ):
        precursors = plate.compute_precursors(response)
        expansion = precursors @ 2.0**GENERATIONS
        cells, count = precursors * 2.0**GENERATIONS / expansion, int(fraction * plate.event_count)
        labelled = plate.draw_labelled(cells, plate.event_count - count, is_stimulated=True)
        path = directory / f"well{index}.fcs"
        rows.append(plate.write_well(path, labelled, plate.draw_unlabelled(count, True)))
        statistics = {
            "fraction_dye_low": 1 - cells[0],
            "fraction_divided": 1 - precursors[0],
            "mean_division": precursors @ GENERATIONS,
            "fold_expansion": expansion,
        }
        truth += [(path.stem, fraction, *item) for item in statistics.items()]
    result = lf.count(pd.DataFrame(rows), "CTV", insist=scenario.insist, jobs=1)
    return result, pd.DataFrame(truth, columns=["condition", "unlabelled", "statistic", "truth"])


def tabulate_errors(scenario, seeds):
    tables = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as directory:
            result, truth = count_plate(scenario, seed, Path(directory))
        tables.append(truth.merge(result.indices, how="left").assign(seed=seed))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(
        error=(table["estimate"] - table["truth"]).abs(),
        is_covered=table["truth"].between(table["lower"], table["upper"]),
    )


def summarise_errors(table):
    estimated = table.dropna(subset="estimate")
    is_dye_low = estimated["statistic"] == "fraction_dye_low"
    dye_low, indices = estimated[is_dye_low], estimated[~is_dye_low]
    return (
        f"{len(dye_low)} of {table['seed'].nunique() * len(SUPPRESSION)} wells; dye-low within "
        f"0.02 in {(dye_low['error'] <= 0.02).mean():.0%}, 0.05 in "
        f"{(dye_low['error'] <= 0.05).mean():.0%}, covered in {dye_low['is_covered'].mean():.0%}, "
        f"width {(dye_low['upper'] - dye_low['lower']).median():.3f}; indices within 10% in "
        f"{(indices['error'] <= 0.1 * indices['truth']).mean():.0%}, covered in "
        f"{indices['is_covered'].mean():.0%}"
    )


def run(seeds=range(60_000, 60_040)):
    for name, scenario in SCENARIOS.items():
        start_time = time.perf_counter()
        remark = summarise_errors(tabulate_errors(scenario, seeds))
        yield Row(f"dye-low, {name}", time.perf_counter() - start_time, remark=remark)


if __name__ == "__main__":
    for row in run(*[range(int(count)) for count in sys.argv[1:]]):
        print(f"{row.label}: {row.remark}")
