"""Fractions of cells and of precursors by generation, and proliferation indices, with intervals.

An interval covers the sampling of events, the split between overlapping or merged peaks, the number
of unlabelled events, and the background that the undivided control shows outside generation 0. The
dye-low fraction includes that background, as a gate would.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from lymphofit.arrays import Floats
from lymphofit.counts import cohorts
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.quality.dye_low import replace_early_sizes
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.peaks import DRAW_COUNT, Peaks, truncate_sizes


class IndexDefinition(NamedTuple):
    """A statistic's usual name, which for the four indices is FlowJo's, and its range."""

    title: str
    minimum: float
    maximum: float


INDICES = {
    "fraction_dye_low": IndexDefinition("Dye-low cells", 0, 1),
    "fraction_divided": IndexDefinition("Precursor frequency", 0, 1),
    "mean_division": IndexDefinition("Division index", 0, np.inf),
    "mean_division_responders": IndexDefinition("Proliferation index", 1, np.inf),
    "fold_expansion": IndexDefinition("Expansion index", 1, np.inf),
    "fold_expansion_responders": IndexDefinition("Replication index", 2, np.inf),
}
INTERVAL_COLUMNS = ["estimate", "lower", "upper"]
_MAX_POOLING_BIAS = 0.02  # of the number of precursors that divided
_MIN_SIZE, _DECIMALS = 1e-12, 10  # these events keep every ratio finite, and round to 0
_QUANTILES = [0.025, 0.975]
_SHIFT_SD, _SHIFT_SD_PER_GENERATION = 0.15, 0.06  # in generations; calibrated by simulation
_OVERLAP_ERROR = 0.5  # the standard error of the split between two peaks, per cell in the overlap


class FractionEstimates(NamedTuple):
    """Arrays of `INTERVAL_COLUMNS`, with a row for each well and generation, or well and index."""

    cells: Floats
    precursors: Floats
    indices: Floats


def estimate_fractions(wells: Sequence[AssessedWell], last: int) -> FractionEstimates:
    """Estimate `wells` in generations 0 to `last`, with Monte Carlo intervals.

    Each well is counted or `has_dye_low_only`. The latter have rows only in `indices`.
    """
    backgrounds = _estimate_backgrounds([well for well in wells if well.is_counted])
    cells, precursors, indices = [], [], []
    for well in wells:
        assert well.peaks
        rng = np.random.default_rng(0)
        depth = _select_depth(well.peaks, last)
        draws = _draw_counts(well.peaks, depth, rng)
        statistics = dict.fromkeys(INDICES, np.full(len(draws), np.nan))
        statistics["fraction_dye_low"] = 1 - draws[:, 0] / draws.sum(axis=1)
        if well.is_counted:
            background = backgrounds.get(well.staining, np.zeros(draws.shape[1]))
            draws[1:] -= rng.random((DRAW_COUNT, 1)) * draws[0, 0] * background
            draws = draws.clip(_MIN_SIZE)
            cells.append(_summarise_fractions(draws, last))
            precursors.append(_summarise_fractions(draws / 2.0 ** np.arange(len(background)), last))
            statistics |= cohorts.compute_precursor_statistics(draws)
            if not _has_responders(well, background):
                statistics |= dict.fromkeys(cohorts.RESPONDER_STATISTICS, draws[:, 0] * np.nan)
        indices.append(_summarise_draws(np.column_stack([statistics[name] for name in INDICES])))
    shape = -1, len(INTERVAL_COLUMNS)
    return FractionEstimates(*(np.reshape(rows, shape) for rows in (cells, precursors, indices)))


def average_replicates(indices: pd.DataFrame) -> pd.DataFrame:
    """Return replicate means, with the wider of Student's interval and the wells' pooled one."""
    wells = indices.dropna(subset="estimate")
    groups = wells.groupby(["condition", "time", "statistic"], sort=False, dropna=False)
    means, count = groups[INTERVAL_COLUMNS].mean(), groups.size()
    centre = means["estimate"]
    between = stdtrit(count - 1, _QUANTILES[1]) * groups["estimate"].sem()
    within = (abs(means[limit] - centre) / count**0.5 for limit in ("lower", "upper"))
    below, above = (np.fmax(between, margin) for margin in within)
    ranges = [INDICES[name][1:] for name in means.index.get_level_values("statistic")]
    minima, maxima = np.reshape(ranges, (-1, 2)).T
    limits = {"lower": np.fmax(centre - below, minima), "upper": np.fmin(centre + above, maxima)}
    return means.assign(**limits, wells=count).reset_index()


def _estimate_backgrounds(wells: Sequence[AssessedWell]) -> dict[int | None, Floats]:
    """Return, by staining, the controls' events in each generation per event in generation 0."""
    totals: dict[int | None, Floats] = {}
    for well in wells:
        if well.peaks and well.sample.is_control and well.sample.time > 0:
            totals[well.staining] = totals.get(well.staining, 0) + well.peaks.sizes
    return {staining: np.append(0, total[1:] / total[0]) for staining, total in totals.items()}


def _has_responders(well: AssessedWell, background: Floats) -> bool:
    """Return whether the events beyond generation 0 clearly exceed the `background`."""
    assert well.peaks
    sizes = well.peaks.sizes
    expected = sizes[0] * background.sum()
    margin = 3 * np.sqrt(2 * expected + 1)  # three SDs, since the control's count varies too
    threshold = max(expected + margin, 2 * expected, cohorts.BACKGROUND_FRACTION * sizes.sum())
    return not well.sample.is_undivided and bool(sizes[1:].sum() > threshold)


def _select_depth(peaks: Peaks, last: int) -> int:
    """Return the generation at which the indices pool: `last`, unless that would bias them."""
    divided, generations = peaks.fractions[1:], np.arange(1, len(peaks.fractions))
    pooled, fitted = divided @ 0.5 ** generations.clip(max=last), divided @ 0.5**generations
    is_biased = pooled > (1 + _MAX_POOLING_BIAS) * fitted
    return max(last, peaks.find_first_overlap()) if is_biased else last


def _draw_counts(peaks: Peaks, depth: int, rng: np.random.Generator) -> Floats:
    """Return labelled events as [draw, generation]. Row 0 is the estimate, pooled at `depth`."""
    estimate = peaks.sizes
    sizes = np.tile(estimate, (DRAW_COUNT, 1))
    if peaks.unlabelled_draws is not None:
        events = estimate + peaks.unlabelled_curves.sum(axis=1)
        sizes = truncate_sizes(events, events.sum() - peaks.unlabelled_draws[:, None])
    if peaks.early_draws is not None:
        sizes = replace_early_sizes(sizes, peaks.early_draws)
    if peaks.flag is Flag.INSISTED:
        first = int(peaks.early_draws is not None)  # the control locates generation 0
        sizes[:, first:] = _shift_generations(sizes[:, first:], rng)
    draws = np.vstack([estimate, sizes])
    # The split beyond `depth` is unknown, so the draws span the pooled and the fitted one.
    pooled = draws[:, depth:].sum(axis=1)
    split = draws[:, depth:] / pooled[:, None].clip(_MIN_SIZE)
    split[::2] = np.arange(split.shape[1]) == 0
    draws[:, depth] = pooled
    # Pseudocounts, as in Jeffreys' interval, give an empty generation an upper limit.
    resolved = rng.gamma(draws[1:, : depth + 1] + np.append(0.5, np.full(depth, 1 / depth)))
    overlap = ndtr(-peaks.separations[:depth] / 2)
    if peaks.early_draws is not None:  # those draws include it
        overlap[: peaks.early_draws.shape[1]] = 0
    sd = _OVERLAP_ERROR * overlap * np.sqrt(draws[0, :depth] * draws[0, 1 : depth + 1])
    resolved += np.diff(rng.normal(0, sd, (DRAW_COUNT, depth)), prepend=0, append=0)
    resolved[:, 1:] *= resolved[:, 1:] > 0.5  # under half an event is none
    draws[1:, : depth + 1] = resolved
    draws[:, depth:] = draws[:, [depth]] * split
    return draws.clip(_MIN_SIZE)


def _shift_generations(sizes: Floats, rng: np.random.Generator) -> Floats:
    """Move the boundaries between generations, which unresolved peaks do not locate."""
    sd = _SHIFT_SD + _SHIFT_SD_PER_GENERATION * np.arange(sizes.shape[1] - 1)
    shifts = (rng.normal(size=(DRAW_COUNT, 1)) * sd).clip(-1, 1)
    flows = shifts * np.where(shifts > 0, sizes[:, 1:], sizes[:, :-1])
    return sizes + np.diff(flows, prepend=0, append=0)


def _summarise_fractions(draws: Floats, last: int) -> Floats:
    pooled = np.add.reduceat(draws, np.arange(last + 1), axis=1)
    return _summarise_draws(pooled / pooled.sum(axis=1, keepdims=True))


def _summarise_draws(draws: Floats) -> Floats:
    """Return `INTERVAL_COLUMNS` for each column of `draws`, whose first row is the estimate."""
    estimate, ordered = draws[0], np.sort(draws[1:], axis=0)  # several times faster than quantile
    lower, upper = ordered[[round(quantile * (DRAW_COUNT - 1)) for quantile in _QUANTILES]]
    limits = np.minimum(lower, estimate), np.maximum(upper, estimate)
    return np.column_stack([estimate, *limits]).round(_DECIMALS)
