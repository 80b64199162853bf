"""Simulated time courses with the true label of every event, and scores of suggested gates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import lymphofit as lf
from tests.events.fcs_writing import encode_fcs

BLAST_GROWTH = (0, 0.35, 1, 0.8, 0.4, 0.15)  # at each harvest, as an exponent of `blast_factors`
RESTING_FRACTIONS = (1, 0.5, 0.15, 0.03, 0, 0)  # of the live cells, at each harvest


@dataclass
class SimulatedCulture:
    """Each `seed` gives another instrument, cells and beads. Pairs are (forward, side) scatter."""

    seed: int
    event_count: int = 12_000

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        draw = self.rng.uniform
        self.resting_centre = np.array([50_000, 15_000]) * draw(0.5, 20)
        self.blast_factors = draw(1.6, 2.6) ** np.array([1, draw(0.7, 1.4)])
        self.log_sds = np.array([draw(0.1, 0.2), draw(0.15, 0.28)])
        self.death_factors = np.array([draw(0.4, 0.6), draw(1.2, 2)])
        self.debris_centre = self.resting_centre * [draw(0.12, 0.3), draw(0.15, 0.6)]
        self.bead_centre = self.resting_centre * [draw(0.25, 0.8), draw(9, 14)]
        self.bead_log_sd = draw(0.02, 0.07)
        self.doublet_ratio = draw(0.02, 0.12)
        self.dead_stain = draw(15, 200)
        self.live_fractions = np.linspace(draw(0.85, 0.97), draw(0.05, 0.5), len(BLAST_GROWTH))

    def draw_cluster(self, centre, log_sds, count):
        common = self.rng.normal(size=(count, 1))
        noise = 0.6 * common + 0.8 * self.rng.normal(size=(count, 2))
        return centre * np.exp(log_sds * noise)

    def draw_cells(self, harvest, count):
        growth = BLAST_GROWTH[harvest] * (self.rng.random((count, 1)) > RESTING_FRACTIONS[harvest])
        centres = self.resting_centre * self.blast_factors**growth
        return self.draw_cluster(centres, self.log_sds * (1 + growth / 4), count)

    def simulate_well(self, harvest, live_fraction=None):
        """Return a table of events, and their labels: live, doublet, dead, debris or bead."""
        rng, cell_count = self.rng, int(0.7 * self.event_count)
        fraction = self.live_fractions[harvest] if live_fraction is None else live_fraction
        live_count = int(cell_count * fraction)
        pair_count, dead_count = int(live_count * self.doublet_ratio), cell_count - live_count
        death_factors = self.draw_cluster(self.death_factors, 0.15, dead_count)
        scatter = {
            "live": self.draw_cells(harvest, live_count),
            "doublet": self.draw_cells(harvest, pair_count) + self.draw_cells(harvest, pair_count),
            "dead": self.draw_cells(harvest, dead_count) * death_factors,
            "debris": self.draw_cluster(self.debris_centre, 0.5, self.event_count // 5),
            "bead": self.draw_cluster(self.bead_centre, self.bead_log_sd, self.event_count // 10),
        }
        labels = np.repeat(list(scatter), [len(points) for points in scatter.values()])
        forward, side = (np.concatenate(list(scatter.values())) * rng.lognormal(0, 0.03, 2)).T
        count, size = len(labels), forward / self.resting_centre[0]
        length = np.where(labels == "doublet", rng.uniform(1.45, 1.95, count), 1) * size**0.12
        stain = np.select([labels == "dead", labels == "bead"], [self.dead_stain, 300], size)
        table = {
            "FSC-A": forward,
            "FSC-H": 0.8 * forward / length * rng.lognormal(0, 0.035, count),
            "SSC-A": side,
            "Zombie-A": 150 * stain * rng.lognormal(0, 0.4, count) + rng.normal(0, 60, count),
        }
        order = rng.permutation(count)
        return pd.DataFrame(table).iloc[order].reset_index(drop=True), labels[order]

    def write_well(self, path, harvest, live_fraction=None, gain=1, **keywords):
        """Write an FCS file, and return the labels of its events."""
        table, labels = self.simulate_well(harvest, live_fraction)
        path.write_bytes(encode_fcs(table * gain, list(table), **keywords))
        return labels

    def write_time_course(self, directory):
        """Write one file per harvest, and return the labels by path."""
        paths = [directory / f"day{harvest}.fcs" for harvest in range(len(BLAST_GROWTH))]
        return {path: self.write_well(path, harvest) for harvest, path in enumerate(paths)}


def compute_cells_per_bead(labels):
    return (labels == "live").sum() / (labels == "bead").sum()


def score_real_file(path, workspace, live_fraction, seed, directory):
    """Return the F1 of suggested gates against `workspace`, with `live_fraction` of its cells."""
    events = lf.read_events(path)
    is_live = lf.read_gates(workspace).mask(events, "Singlets")
    rows = ~is_live | (np.random.default_rng(seed).random(len(is_live)) < live_fraction)
    (file := directory / "tube.fcs").write_bytes(encode_fcs(events.data[rows], list(events.data)))
    actual = lf.suggest_gates(file).gates.mask(lf.read_events(file), "live")
    return 2 * (actual & is_live[rows]).sum() / (actual.sum() + is_live[rows].sum())
