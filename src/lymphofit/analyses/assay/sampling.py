"""The statistics of a well, and their distribution over repeated wells.

The divided cells of a well are families of up to 2^g cells. A rare response is made of a few such
clones, so it varies with the number of clones, and far more than the number of events suggests.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.arrays import Floats
from lymphofit.counts.cohorts import compute_precursor_statistics

DRAW_COUNT = 2_000
TYPICAL_GENERATION = 5  # of divided cells whose generation is unknown
_PRIOR_CLONE_COUNT = 0.5  # as in Jeffreys' interval; it gives no division an upper limit


class Interval(NamedTuple):
    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan


def compute_statistics(cells: Floats) -> dict[str, Floats]:
    """Return the `STATISTICS` of `cells`, whose last axis is the generation."""
    values = compute_precursor_statistics(cells)
    values[DYE_LOW] = cells[..., 1:].sum(axis=-1) / cells.sum(axis=-1)
    return {name: values[name] for name in STATISTICS}


def compute_clone_sizes(acquired_fractions: Floats, generation_count: int) -> Floats:
    """Return the variance per event in each `[well, generation]`, which is 1 without clones.

    `acquired_fractions` is the fraction of each well's cells that were recorded as events.
    """
    return 1 + acquired_fractions[:, None] * (2.0 ** np.arange(generation_count) - 1)


def draw_events(
    events: Floats, clone_sizes: Floats, pattern: Floats, rng: np.random.Generator
) -> Floats:
    """Return plausible expected `events` of replicate wells, as `[draw, well, generation]`.

    The prior is spread over the generations as the clones of the wells in `pattern` are.
    """
    prior = (pattern.sum(axis=0) / clone_sizes.mean(axis=0)) * (np.arange(events.shape[1]) > 0)
    if not prior.any():
        prior[TYPICAL_GENERATION] = 1
    shapes = events / clone_sizes + prior * _PRIOR_CLONE_COUNT / (prior.sum() * len(events))
    shapes[:, 0] += _PRIOR_CLONE_COUNT / len(events)
    return rng.gamma(shapes, size=(DRAW_COUNT, *events.shape)) * clone_sizes


def summarise_draws(estimate: float, draws: Floats) -> Interval:
    """Return `estimate` with the central 95% of `draws`, widened if need be to include it."""
    if np.isnan(estimate):
        return Interval()
    lower, upper = np.quantile(draws, [0.025, 0.975], method="nearest")
    return Interval(float(estimate), float(min(lower, estimate)), float(max(upper, estimate)))
