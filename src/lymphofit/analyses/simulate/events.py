"""Simulated event files of an experiment, for tutorials and tests.

The dye follows the physics and not the fitted peak model: autofluorescence is skewed, daughter
cells divide the dye unevenly, and the staining varies between wells.
"""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO

import msgspec
import numpy as np
import pandas as pd
from flowio import create_fcs

from lymphofit.arrays import Floats
from lymphofit.counts import read_counts
from lymphofit.errors import InputError
from lymphofit.files.paths import build_file_stem
from lymphofit.files.spreadsheets import encode_csv

_CHANNELS = {"FSC-A": "", "SSC-A": "", "V450-A": "CTV", "B610-A": "PI"}  # marker by detector
_SPILLOVER = 0.02  # of the dye into the viability channel
INITIAL_INTENSITY = 80_000.0
DISCLAIMER = "Simulated by lymphofit. These are not measurements."


@dataclass(frozen=True)
class Cytometer:
    """The optics and the dye of a simulated acquisition."""

    rng: np.random.Generator
    gain: float
    peak_width: float
    autofluorescence: float

    def draw_lognormal(self, median: float | Floats, sigma: float | Floats, size: int) -> Floats:
        return median * np.exp(sigma * self.rng.standard_normal(size))

    def draw_dye(self, generations: Floats, time: float) -> Floats:
        size, background = len(generations), self.autofluorescence * INITIAL_INTENSITY
        retained, draw = (0.7 + 0.3 * np.exp(-time / 10)) * np.exp(-time / 300), self.draw_lognormal
        level = draw(INITIAL_INTENSITY * retained, 0.02, 1) * 0.505**generations
        width = np.sqrt(self.peak_width**2 + 0.02**2 * generations)
        noise = self.rng.normal(0, 30, size)
        return draw(level, width, size) + draw(background, 0.3, size) + noise

    def encode_fcs(self, generations: Floats, time: float, beads: int) -> bytes:
        """Return an FCS file of live cells in `generations`, with dead cells, debris and beads."""
        live, draw = len(generations), self.draw_lognormal
        dead, debris = round(live * min(0.05 + time / 400, 0.4)), round(0.2 * live) + 100
        dead_generations = self.rng.choice(generations, dead)
        dead_dye = self.draw_dye(dead_generations, time) / 2 if dead else np.empty(0)
        populations = [  # size, forward and side scatter, dye, viability stain
            (live, 90_000, 30_000, self.draw_dye(generations, time), 150),
            (dead, 60_000, 40_000, dead_dye, 20_000),
            (debris, 9_000, 6_000, draw(200, 1, debris), 150),
            (beads, 20_000, 190_000, draw(5_000, 0.05, beads), 5_000),
        ]
        blocks = [
            np.column_stack([draw(fsc, 0.15, size), draw(ssc, 0.1, size), dye, draw(pi, 0.4, size)])
            for size, fsc, ssc, dye, pi in populations
        ]
        events = np.concatenate(blocks)
        events[:, 3] += _SPILLOVER * events[:, 2]
        events[:, 2:] *= self.gain
        spillover = f"2,V450-A,B610-A,1,{_SPILLOVER},0,1"
        return self.encode_events(events, _CHANNELS, spillover=spillover)

    def encode_events(self, events: Floats, markers: dict[str, str], **keywords: str) -> bytes:
        """Return an FCS file of the shuffled rows of `events`. `markers` is by detector."""
        values = array("f", self.rng.permutation(events).astype(np.float32).tobytes())
        file = BytesIO()
        create_fcs(file, values, [*markers], [*markers.values()], {"com": DISCLAIMER} | keywords)
        return file.getvalue()

    def encode_gates(self) -> bytes:
        cells = {"x": "FSC-A", "y": "SSC-A", "x_range": [30_000, 250_000], "y_range": [0, 1e5]}
        live = {"parent": "cells", "channel": "PI", "below": 2_000 * self.gain}
        gates = {"beads": {"channel": "SSC-A", "above": 110_000}, "cells": cells, "live": live}
        return encode_simulated_gates(gates)


def encode_simulated_gates(gates: Mapping[str, object]) -> bytes:
    return f"# {DISCLAIMER}\n\n".encode() + msgspec.toml.encode(gates)


def raw_experiment(
    counts: pd.DataFrame,
    *,
    seed: int = 0,
    gain: float = 1.0,
    peak_width: float = 0.15,
    autofluorescence: float = 0.002,
    most_events: int = 30_000,
) -> dict[str, bytes]:
    """Simulate the files that a cytometer would record for `counts`, with the dye `CTV`.

    Parameters
    ----------
    counts
        The true cells in each generation of each well. Without a time 0, an undivided control
        is added.
    seed
        The seed of the random numbers.
    gain
        The factor on the fluorescence channels.
    peak_width
        The standard deviation of the log of the dye.
    autofluorescence
        The background, as a fraction of the undivided cells' intensity.
    most_events
        The maximum number of live cells acquired. Only part of each well is acquired.

    Returns
    -------
    dict
        The content of each FCS file, of `samples.csv` and of `gates.toml`, by file name.
    """
    if not (gain > 0 and peak_width > 0 and autofluorescence >= 0 and most_events > 0):
        raise InputError("A setting of the simulated cytometer is not positive.", "Correct it.")
    counts = read_counts(counts)
    counts = counts[pd.to_numeric(counts["group"], errors="coerce").notna()].assign(role="")
    if counts.empty:
        raise InputError("No group is a generation.", "Give cells per generation.")
    if (first_time := counts["time"].min()) > 0:
        control = ["unstimulated", first_time, 1, 0, 10_000.0, "undivided"]
        counts = pd.concat([counts, pd.DataFrame([control], columns=counts.columns)])
    rng = np.random.default_rng(seed)
    cytometer = Cytometer(rng, float(gain), peak_width, autofluorescence)
    files: dict[str, bytes] = {}
    rows = []
    wells = counts.groupby(["condition", "time", "replicate", "role"], sort=False)
    for number, ((condition, time, replicate, role), well) in enumerate(wells, start=1):
        cells = well["count"].to_numpy()
        beads_added = 10_000 * int(1 + cells.sum() / (4 * most_events))
        fraction = min(rng.uniform(0.2, 0.8), most_events / max(cells.sum(), 1))
        event_counts = rng.binomial(cells.round().astype(int), fraction)
        generations = np.repeat(well["group"].to_numpy(float), event_counts)
        stem = f"simulated_{build_file_stem(condition)}".removesuffix("_simulated")
        name = f"{stem}_{time:g}h_r{build_file_stem(str(replicate))}.fcs"
        if name.casefold() in map(str.casefold, files):  # as with IL-2 and IL 2
            name = f"{number}_{name}"
        files[name] = cytometer.encode_fcs(generations, time, rng.binomial(beads_added, fraction))
        rows.append((name, condition, time, replicate, beads_added, role))
    columns = ["file", "condition", "time", "replicate", "beads_added", "role"]
    sheet = encode_csv(pd.DataFrame(rows, columns=columns))
    return files | {"samples.csv": sheet, "gates.toml": cytometer.encode_gates()}
