"""Accuracy of suggested gates: python -m benchmarks.gating_accuracy [FIRST_SEED [EXPERIMENTS]]"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import lymphofit as lf
from benchmarks.timing import SHARED
from tests.gating.cultures import SimulatedCulture, compute_cells_per_bead, score_real_file


def score_real_files(directory, seeds):
    """Yield each file's F1 against the authors' live singlets, with all or a fraction of them."""
    source = SHARED / "data/workspaces/b-cells"
    for path in sorted(source.glob("*.fcs")):
        for fraction, seed in [(1, 0), *product((0.2, 0.1), seeds)]:
            score = score_real_file(path, source / "gating.wsp", fraction, seed, directory)
            yield {"file": path.name, "live cells kept": fraction, "F1": score}


def score_simulated_wells(directory, seeds):
    """Yield the relative error in each well's live single cells per bead."""
    for seed in seeds:
        labels_by_path = SimulatedCulture(seed).write_time_course(directory)
        for dye in (None, "Zombie"):
            result = lf.suggest_gates(list(labels_by_path), dye, jobs=1)
            flagged_files = {flag.file for flag in result.doubts}
            for file, labels in zip(result.files, labels_by_path.values(), strict=True):
                estimate = file.counts["live"] / file.counts.get("beads", np.nan)
                error = estimate / compute_cells_per_bead(labels) - 1
                row = {"seed": seed, "file": file.name, "dye": bool(dye), "error": error}
                yield row | {"flagged": file.name in flagged_files}


if __name__ == "__main__":
    first_seed, seed_count = map(int, [*sys.argv[1:], *["1000", "60"][len(sys.argv) - 1 :]])
    with TemporaryDirectory() as directory:
        real = pd.DataFrame(score_real_files(Path(directory), range(first_seed, first_seed + 10)))
        seeds = range(first_seed, first_seed + seed_count)
        wells = pd.DataFrame(score_simulated_wells(Path(directory), seeds))
    print(real.groupby(["file", "live cells kept"]).F1.agg(["median", "min"]).round(3))
    wells["within 5%"] = wells.error.abs() <= 0.05
    wells["10% off, unflagged"] = ~(wells.error.abs() <= 0.1) & ~wells.flagged
    print(wells.groupby("dye")[["within 5%", "flagged", "10% off, unflagged"]].mean().round(3))
    print(wells.groupby("dye").error.quantile([0.05, 0.5, 0.95]).unstack().round(3))
    print(wells[~wells["within 5%"]].round(3).iloc[:, :5].to_string(index=False))
