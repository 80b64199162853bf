"""A check for treatments that kill cells, whose indices describe only the survivors."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.findings import Finding

_MAX_RATIO = 0.75  # to the control; a smaller loss is within the error of counting cells
_MIN_WELL_COUNT = 2
# Both must fall: slower division lowers only the cells, and a fixed event count only the cohort.
_TOTALS = ["cells", "cohort"]


def check_cell_loss(
    populations: Mapping[str, AssayWells], cultures: pd.DataFrame
) -> Iterator[Finding]:
    """Yield the level of each stratum with the lowest cohort number, if every well lost cells."""
    if cultures.empty:
        return
    has_populations, has_times = cultures[["population", "time"]].nunique() > 1
    for (population, time, within), stratum in cultures.groupby(
        ["population", "time", "within"], sort=False, dropna=False
    ):
        ratios = _compute_well_ratios(populations[population], time, stratum)
        by_level = ratios.groupby("level", sort=False)[_TOTALS]
        means = by_level.mean()
        is_lost = (means <= _MAX_RATIO).all(axis=1) & (by_level.max() < 1).all(axis=1)
        means = means[is_lost & (by_level.size() >= _MIN_WELL_COUNT)]
        if len(means):
            level = means["cohort"].idxmin()
            context = {"population": population if has_populations else "", "heading": ""}
            context |= {"time": time if has_times else None, "within": within}
            cells, cohort = means.loc[level].tolist()
            values = {"context": context, "level": level, "cells": cells, "cohort": cohort}
            yield Finding("assay.cell_loss", "warning", **values)


def _compute_well_ratios(wells: AssayWells, time: float, cultures: pd.DataFrame) -> pd.DataFrame:
    """Return each well's `level`, and its `_TOTALS` relative to the mean of its own controls."""
    precursors_per_cell = wells.fractions @ 0.5 ** np.arange(wells.fractions.shape[1])
    table = wells.table.assign(cohort=wells.table["cells"] * precursors_per_cell)
    table = table[(table["time"].isna() | (table["time"] == time)) & wells.is_usable]
    means = table.groupby("condition")[_TOTALS].mean()
    pairs = cultures[["condition", "level", "controls"]].explode("controls")
    controls = pairs.join(means, on="controls").groupby(["condition", "level"])[_TOTALS].mean()
    rows = table.merge(controls.reset_index(), on="condition", suffixes=("", "_control"))
    ratios = {name: rows[name] / rows[f"{name}_control"] for name in _TOTALS}
    return pd.DataFrame({"level": rows["level"], **ratios}).dropna()
