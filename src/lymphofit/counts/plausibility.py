"""Detection of times that were typed in days under a heading without a unit."""

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.metadata.count_headings import TOTAL

_IMPOSSIBLE_DIVISIONS_BY_HOURS = {14: 2, 30: 6}  # no lymphocyte has divided so often by then
_MAX_DEBRIS_FRACTION = 0.25  # of a harvest's cells, that may be debris in the dim gates
_MAX_EARLY_GROWTH = 4  # fold increase; equals two divisions


def validate_times_are_hours(counts: pd.DataFrame) -> None:
    """Raise if the cells of the tidy table `counts` divide too early for its times to be hours."""
    time = counts["time"].to_numpy()
    if not ((time > 0) & (is_early := time <= max(_IMPOSSIBLE_DIVISIONS_BY_HOURS))).any():
        return
    time, group, count = (counts[name].to_numpy()[is_early] for name in ("time", "group", "count"))
    evidence = _describe_early_division(time, group, count)
    if not evidence and (is_total := group == TOTAL).any():
        evidence = _describe_early_growth(counts[is_early][is_total])
    if evidence:
        cause, file = f"{evidence}, which cannot be hours.", counts.attrs.get("source")
        remedy = "If the times are days, head their column 'time (days)', or multiply them by 24."
        raise InputError(cause, remedy, code="counts.times_in_days", file=file)


def _describe_early_division(time: Floats, group: np.ndarray, count: Floats) -> str | None:
    generation = np.array([-1 if isinstance(label, str) else label for label in group.tolist()])
    times, harvest_codes = np.unique(time, return_inverse=True)
    totals = np.bincount(harvest_codes, count * (generation >= 0))
    for hours, divisions in _IMPOSSIBLE_DIVISIONS_BY_HOURS.items():
        divided = np.bincount(harvest_codes, count * (generation >= divisions))
        fraction = divided / np.where(totals > 0, totals, np.inf)
        fraction -= fraction[0] * (times[0] == 0)  # cells may have divided before time 0
        if (is_early := (fraction > _MAX_DEBRIS_FRACTION) & (times <= hours)).any():
            multiple = "twice" if divisions == 2 else f"{divisions} times"
            return f"Many cells have divided {multiple} or more by time {times[is_early][0]:g}"
    return None


def _describe_early_growth(totals: pd.DataFrame) -> str | None:
    is_early = totals["time"] <= min(_IMPOSSIBLE_DIVISIONS_BY_HOURS)
    for _, rows in totals[is_early].groupby("condition"):
        means = rows.groupby("time")["count"].mean()
        if means.max() > _MAX_EARLY_GROWTH * means.iloc[0] > 0:
            time = means.idxmax()
            return f"The cells have multiplied {_MAX_EARLY_GROWTH}-fold or more by time {time:g}"
    return None
