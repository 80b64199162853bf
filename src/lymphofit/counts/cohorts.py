"""Model-free statistics of survival and division, from the precursors of each generation."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats


class Statistic(NamedTuple):
    title: str
    formula: str
    synonyms: str


NOTATION = "N(g) is the number of cells in generation g, and P(g) = N(g) / 2^g their founders."
STATISTICS = {
    "total_cells": Statistic("Total cells", "Σ N(g)", ""),
    "total_cohort": Statistic("Surviving founders", "Σ P(g)", "The total cohort: survival alone"),
    "mean_division": Statistic(
        "Mean division number", "Σ g P(g) / Σ P(g)", "FlowJo's division index"
    ),
    "mean_division_responders": Statistic(
        "Mean division number of responders",
        "Σ g P(g) / Σ P(g ≥ 1)",
        "FlowJo's proliferation index",
    ),
    "fraction_divided": Statistic("Fraction divided", "Σ P(g ≥ 1) / Σ P(g)", "Precursor frequency"),
    "fold_expansion": Statistic(
        "Fold expansion",
        "Σ N(g) / Σ P(g)",
        "FlowJo's expansion index; FCS Express's and flowFit's proliferation index",
    ),
    "fold_expansion_responders": Statistic(
        "Fold expansion of responders",
        "Σ N(g ≥ 1) / Σ P(g ≥ 1)",
        "FlowJo's replication index; FCS Express's division index",
    ),
}
RESPONDER_STATISTICS = ["mean_division_responders", "fold_expansion_responders"]
ABSOLUTE_STATISTICS = ["total_cells", "total_cohort"]  # relative counts cannot give these
BACKGROUND_FRACTION = 0.005  # of a well's cells lie outside generation 0 even without division
HARVEST_COLUMNS = ["condition", "time"]
WELL_COLUMNS = [*HARVEST_COLUMNS, "replicate"]
_MAX_BREAKPOINT_COUNT = 30  # harvests tried as the ends of a trend's rise; the cost is quadratic


class Trend(NamedTuple):
    """Mean division number = ½ + (t − first_division) / division_time, between 0 and `destiny`.

    A precursor steps from 0 to 1 at its first division, so the line passes through ½ there.
    """

    first_division: float = np.nan
    division_time: float = np.nan
    destiny: float = np.nan


def predict_mean_division(times: Floats, first: Floats, cycle: Floats, destiny: Floats) -> Floats:
    """Evaluate a `Trend` at `times`, broadcasting over its three fields."""
    return np.fmin(np.maximum(0.5 + (times - first) / cycle, 0), destiny)


def compute_precursor_statistics(cells: Floats) -> dict[str, Floats]:
    """Return the `STATISTICS` of `cells`, whose last axis is the generation."""
    generations = np.arange(cells.shape[-1])
    precursors = cells / 2.0**generations
    total, cohort, divisions = cells.sum(axis=-1), precursors.sum(axis=-1), precursors @ generations
    divided, responders = cells[..., 1:].sum(axis=-1), precursors[..., 1:].sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return {
            "total_cells": total,
            "total_cohort": cohort,
            "mean_division": divisions / cohort,
            "mean_division_responders": divisions / responders,
            "fraction_divided": responders / cohort,
            "fold_expansion": total / cohort,
            "fold_expansion_responders": divided / responders,
        }


def compute_well_statistics(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the `STATISTICS` and `last_generation_share` of each well in the tidy `counts`."""
    indices = counts.groupby(WELL_COLUMNS, sort=False, dropna=False).ngroup().to_numpy()
    last = counts.groupby("condition")["group"].transform("max")
    first_rows = np.unique(indices, return_index=True)[1]
    cells = np.zeros((len(first_rows), last.max() + 1))
    cells[indices, counts["group"]] = counts["count"]
    wells = counts[WELL_COLUMNS].iloc[first_rows].reset_index(drop=True)
    wells = wells.assign(**compute_precursor_statistics(cells))
    is_undivided = cells[:, 0] > (1 - BACKGROUND_FRACTION) * wells["total_cells"]
    wells.loc[is_undivided, RESPONDER_STATISTICS] = np.nan
    pooled = np.bincount(indices, counts["count"] * ((counts["group"] == last) & (last > 0)))
    return wells.assign(last_generation_share=pooled / wells["total_cells"])


def fit_trend(times: Floats, divisions: Floats) -> Trend:
    """Fit by least squares, trying each run of two or more of the sorted `times` as the rise."""
    if len(times) < 3 or divisions.max() < 0.5:
        return Trend()
    breaks = np.unique(np.linspace(0, len(times), _MAX_BREAKPOINT_COUNT).round().astype(int))
    runs = np.array([(start, end) for start in breaks for end in breaks if end - start >= 2])
    index = np.arange(len(times))
    is_rising, is_plateau = (index >= runs[:, :1]) & (index < runs[:, 1:]), index >= runs[:, 1:]

    def average(values: Floats, mask: Bools = is_rising) -> Floats:
        return (values * mask).sum(axis=1, keepdims=True) / mask.sum(axis=1, keepdims=True)

    with np.errstate(all="ignore"):
        centred = times - average(times)
        cycle = average(centred**2) / average(centred * divisions)
        first = average(times) + (0.5 - average(divisions)) * cycle
        trends = first, cycle, average(divisions, is_plateau)
        costs = ((predict_mean_division(times, *trends) - divisions) ** 2).sum(axis=1)
    costs[~(np.isfinite(cycle) & (cycle > 0))[:, 0]] = np.inf
    if np.isinf(costs[best := costs.argmin()]):
        return Trend()
    trend = Trend(*np.hstack(trends)[best].tolist())
    return trend if is_plateau[best].sum() >= 2 else trend._replace(destiny=np.nan)
