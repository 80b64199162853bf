"""Conversion of tidy counts to `Samples`, kept apart so that worker processes need no pandas."""

from itertools import pairwise

import numpy as np
import pandas as pd

from lymphofit.arrays import Ints
from lymphofit.measurement.samples import Samples


def build_samples(counts: pd.DataFrame) -> list[Samples]:
    """Return the samples of each condition of a table from `read_counts`, in the table's order."""
    condition, conditions = pd.factorize(counts["condition"].to_numpy())
    group, groups = pd.factorize(counts["group"].to_numpy())
    replicate = pd.factorize(counts["replicate"].to_numpy())[0]
    time, count = counts["time"].to_numpy(float), counts["count"].to_numpy(float)

    labels = groups.tolist()
    sorted_labels = sorted(labels, key=lambda label: np.inf if isinstance(label, str) else label)
    group = np.array([sorted_labels.index(label) for label in labels])[group]

    order = np.argsort(condition, kind="stable")
    edges = np.searchsorted(condition[order], np.arange(len(conditions) + 1))
    samples = []
    for name, (first, last) in zip(conditions, pairwise(edges), strict=True):
        rows = order[first:last]
        times, time_index = np.unique(time[rows], return_inverse=True)
        present, group_index = np.unique(group[rows], return_inverse=True)
        well_index = _rank_replicates(time_index, replicate[rows])
        wells = np.full((times.size, present.size, well_index.max() + 1), np.nan)
        wells[time_index, group_index, well_index] = count[rows]
        samples.append(Samples(name, times, tuple(sorted_labels[i] for i in present), wells))
    return samples


def _rank_replicates(harvest: Ints, replicate: Ints) -> Ints:
    """Number wells from 0 within each harvest, since labels such as B7 need not recur."""
    span = replicate.max() + 1
    wells, well = np.unique(harvest * span + replicate, return_inverse=True)
    return well - np.searchsorted(wells, harvest * span)
