"""The rates of numbered and of misnumbered wells, in simulated experiments with artefacts.

The cultures, the dye and the cytometer here share no formula with the code that counts them.
"""

import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np
import pandas as pd
from flowio import create_fcs

import lymphofit as lf
from benchmarks.timing import Row

# The harvests, and the hour of the undivided control if there is one.
DESIGNS = {
    "from time 0": ([24, 48, 72, 96], 0),
    "from 24 h, no control": ([24, 48, 72, 96], None),
    "24 and 72 h, no control": ([24, 72], None),
    "from 48 h, no control": ([48, 72, 96], None),
    "time 0, then from 48 h": ([48, 72, 96], 0),
    "time 0 and 96 h": ([96], 0),
    "one harvest with its control": ([72], 72),
}
MAX_GENERATION_ERROR = 0.6
PRECURSOR_COUNT = 4_000


class Culture:
    """One experiment, with all its parameters drawn at random."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        uniform, draw_bool = rng.uniform, lambda p: rng.random() < p
        start = uniform(12, 24) if draw_bool(0.15) else uniform(28, 50)  # or already cycling
        self.first_division = rng.lognormal(np.log(start), uniform(0.12, 0.35), PRECURSOR_COUNT)
        self.first_division[rng.random(PRECURSOR_COUNT) < draw_bool(0.6) * uniform(0, 0.5)] = np.inf
        self.cycle = rng.lognormal(np.log(uniform(8, 16)), 0.1, PRECURSOR_COUNT)
        self.destiny = rng.lognormal(np.log(start + uniform(20, 50)), 0.2, PRECURSOR_COUNT)
        self.width, self.ratio = uniform(0.1, 0.22), uniform(0.5, 0.53)
        self.background = 10 ** uniform(-3.5, -2.4)
        self.early_loss, self.half_life = uniform(0.1, 0.5), 10 ** uniform(1.7, 2.5)
        self.doublet_rate = uniform(0.03, 0.25) if draw_bool(0.5) else 0.005
        self.event_count = 10 ** uniform(1.7, 4)
        self.has_pulse_width = draw_bool(0.5)
        self.power, self.new_voltage = uniform(6, 8.5), 450 + draw_bool(0.3) * uniform(-50, 50)
        self.voltage_change_time = rng.choice([24, 48, 72, 96])

    def draw_generations(self, hours, count):
        dividing = np.minimum(hours, self.destiny) - self.first_division
        divisions = np.where(dividing > 0, 1 + np.maximum(dividing, 0) // self.cycle, 0).clip(0, 9)
        cells = 2**divisions
        return self.rng.choice(divisions, count, p=cells / cells.sum())

    def write_well(self, path, hours, is_resting, daily_gain):
        """Write a well's file, and return the generations of its cells."""
        rng = self.rng
        count = int(max(self.event_count * rng.lognormal(0, 0.4), 30))
        doublet_rate = self.doublet_rate * rng.uniform(0.5, 1.2) * (0.4 if is_resting else 1)
        event_sizes = rng.geometric(1 - doublet_rate, count)
        generations = self.draw_generations(0 if is_resting else hours, event_sizes.sum())
        half_lives = hours / self.half_life * (0.8 if is_resting else 1)
        retained = (1 - self.early_loss * -np.expm1(-hours / 10)) * 0.5**half_lives
        width = np.hypot(self.width, 0.02 * np.sqrt(generations))
        cells = retained * self.ratio**generations * rng.lognormal(0, width)
        cells += self.background * rng.lognormal(0, 0.3, len(cells))
        voltage = round(self.new_voltage if hours >= self.voltage_change_time else 450)
        gain = 5e4 * (voltage / 450) ** self.power * daily_gain * rng.lognormal(0, 0.025)
        dye = np.add.reduceat(cells, np.cumsum(event_sizes) - event_sizes)
        columns = {"CTV": gain * dye + rng.normal(0, 20, count)}
        if self.has_pulse_width:
            columns["FSC-A"] = columns["SSC-A"] = 5e4 * event_sizes
            columns["FSC-W"] = 7e4 * np.sqrt(event_sizes) * rng.lognormal(0, 0.08, count)
        values = array("f", np.column_stack(list(columns.values())).astype(np.float32).tobytes())
        with path.open("wb") as file:
            create_fcs(file, values, list(columns), metadata_dict={"p1v": str(voltage)})
        return generations


def simulate_experiment(seed):
    """Yield each stimulated well's status, and the error of its mean generation."""
    design = list(DESIGNS)[seed % len(DESIGNS)]
    harvests, control = DESIGNS[design]
    culture = Culture(seed)
    daily_gains = {hours: culture.rng.lognormal(0, 0.04) for hours in [0, *harvests]}
    wells = [(hours, "") for hours in harvests] * int(culture.rng.integers(1, 4))
    wells += [(control, "undivided")] * (control is not None)
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, f"{number}.fcs") for number in range(len(wells))]
        true_generations = [
            culture.write_well(file, hours, bool(role), daily_gains[hours])
            for file, (hours, role) in zip(files, wells, strict=True)
        ]
        sheet = pd.DataFrame(wells, columns=["time", "role"]).assign(file=list(map(str, files)))
        result = lf.count(sheet, "CTV", jobs=1)
    last = result.last_generation
    for well, generations in zip(result.assessed_wells, true_generations, strict=True):
        if not well.sample.is_undivided:
            mean = well.compute_fractions(last) @ np.arange(last + 1) if well.is_counted else np.nan
            yield seed, design, well.status, mean - generations.clip(max=last).mean()


def tabulate_errors(seeds):
    rows = [row for seed in seeds for row in simulate_experiment(seed)]
    wells = pd.DataFrame(rows, columns=["seed", "design", "verdict", "error"])
    return wells.assign(
        counted=wells["error"].notna(),
        ok=wells["verdict"] == "ok",
        wrong=wells["error"].abs() > MAX_GENERATION_ERROR,
    )


def run(seeds=range(40_000, 40_500)):
    start_time = time.perf_counter()
    wells = tabulate_errors(seeds)
    for design, group in [*wells.groupby("design", sort=False), ("all designs", wells)]:
        counted, ok, wrong = group["counted"], group["ok"], group["wrong"]
        remark = (
            f"{len(group)} wells, {counted.sum()} counted ({wrong.sum()} wrongly), "
            f"{ok.sum()} ok ({(ok & wrong).sum()} wrongly)"
        )
        yield Row(f"numbering, {design}", time.perf_counter() - start_time, remark=remark)


if __name__ == "__main__":
    for row in run(*[range(int(count)) for count in sys.argv[1:]]):
        print(f"{row.label}: {row.remark}")
