"""Wells of known composition, and their comparison with a count."""

from array import array

import numpy as np
import pandas as pd
from flowio import create_fcs

import lymphofit as lf

# The fractions of generations 0, 1, … by time.
TIME_COURSE = {
    0: [1],
    24: [1],
    48: [0.2, 0.4, 0.3, 0.1],
    72: [0.02, 0.05, 0.13, 0.3, 0.35, 0.15],
    96: [0, 0.02, 0.08, 0.15, 0.25, 0.3, 0.2],
}
FIVE_PEAKS = [0.15, 0.2, 0.3, 0.2, 0.15]


class PlateBuilder:
    """Writes event files and their sample sheet, with a dye model independent of the fitted one."""

    def __init__(self, directory):
        self.directory, self.rows, self.rng = directory, [], np.random.default_rng(1)

    def draw_dye(self, fractions, top=50_000, events=4000, width=0.14, background=60, noise=40):
        """Return the intensities of cells in `fractions`, with generation 0 at `top`."""
        sizes = np.round(np.array(fractions) * events).astype(int)
        generation = np.repeat(np.arange(len(fractions)), sizes)
        stain = self.rng.lognormal(0, width, len(generation))
        return top * stain / 2.0**generation + self.rng.normal(background, noise, len(stain))

    def add_well(self, dye, time, condition="a", channels=(), keywords=None, **columns):
        """Write a text export or, to hold `keywords`, an FCS file. Return its name."""
        events = pd.DataFrame({"CTV": dye, "FSC-A": 1000.5, **dict(channels)})
        file = f"well{len(self.rows)}.{'fcs' if keywords else 'csv'}"
        if keywords:
            values = array("f", events.to_numpy(np.float32).tobytes())
            texts = {name: str(value) for name, value in keywords.items()}
            with (self.directory / file).open("wb") as stream:
                create_fcs(stream, values, list(events), metadata_dict=texts)
        else:
            events.to_csv(self.directory / file, index=False)
        self.rows.append({"file": file, "condition": condition, "time": time, **columns})
        return file

    def add_time_course(self, condition="a", top=50_000, times=TIME_COURSE, columns=(), **options):
        for time in times:
            retained = (0.7 if time else 1) * np.exp(-time / 250)
            dye = self.draw_dye(TIME_COURSE[time], top * retained, **options)
            self.add_well(dye, time, condition, **dict(columns))

    def write_sheet(self):
        pd.DataFrame(self.rows).to_csv(self.directory / "samples.csv", index=False)
        return self.directory / "samples.csv"

    def count_wells(self, **options):
        return lf.count(self.write_sheet(), "CTV", jobs=1, **options)


def compute_error(result, fractions, time, condition="a"):
    """Return the largest fraction of cells that any matching well has in the wrong generation."""
    rows = result.fractions.query("time == @time and condition == @condition")
    last = result.last_generation
    actual = rows["fraction"].to_numpy().reshape(-1, last + 1)
    expected = np.bincount(np.minimum(range(len(fractions)), last), fractions, last + 1)
    return np.abs(actual - expected).sum(axis=1).max() / 2


def compute_course_error(result, condition="a", times=TIME_COURSE):
    return max(compute_error(result, TIME_COURSE[time], time, condition) for time in times)


def get_statuses(result):
    return list(result.wells["verdict"])


def get_values(result, code):
    """Return the values of the only finding of `result` with `code`."""
    (message,) = result.verdict.select(code)
    return message.values
