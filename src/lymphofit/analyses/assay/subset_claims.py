"""The finding for each subset: its fraction of an early and of a late generation, by level."""

from collections.abc import Iterator

import pandas as pd

from lymphofit.dye.indices import INTERVAL_COLUMNS
from lymphofit.findings import Finding
from lymphofit.stats.risk_ratio import compute_mean_margin

_MIN_EVENT_COUNT = 100  # of a level's generation; this gives a standard error of at most 5%
_MAX_LISTED_LEVEL_COUNT = 3


def report_subsets(subsets: pd.DataFrame, cultures: pd.DataFrame) -> Iterator[Finding]:
    """Compare the levels of `cultures` in the generations that all of them have reached."""
    if subsets.empty or cultures.empty:
        return
    has_populations, has_times = cultures[["population", "time"]].nunique() > 1
    labels = cultures.assign(level=(cultures["within"] + " " + cultures["level"]).str.strip())
    rows = subsets.merge(labels[["population", "time", "condition", "level", "unit"]])
    for (population, time, subset), part in rows.groupby(
        ["population", "time", "subset"], sort=False, dropna=False
    ):
        events = part.pivot_table("events", "generation", "level", "sum", fill_value=0)
        events = events.loc[:, (events.iloc[1:] >= _MIN_EVENT_COUNT).any()]
        shared = events.index[(events >= _MIN_EVENT_COUNT).all(axis=1)]
        if events.empty or shared.empty:
            continue
        first, last = (_average_levels(part, events.columns, index) for index in shared[[0, -1]])
        ranked = sorted(last, key=lambda level: -last[level][0])
        listed = ranked if len(ranked) <= _MAX_LISTED_LEVEL_COUNT else [ranked[0], ranked[-1]]
        context = {
            "population": population if has_populations else "",
            "time": time if has_times else None,
        }
        yield Finding(
            "assay.subset",
            "answer",
            subset=subset,
            context=context | {"within": "", "heading": ""},
            generations=shared[[0, -1]].tolist(),
            is_pooled=bool(shared[-1] == part["generation"].max()),
            levels=[[level, first[level][0], *last[level]] for level in listed],
        )


def _average_levels(
    rows: pd.DataFrame, levels: pd.Index, generation: int
) -> dict[str, list[float]]:
    """Return each level's mean over units in `generation`, with limits; one well keeps its own."""
    means = {}
    for level in levels:
        wells = rows[(rows["level"] == level) & (rows["generation"] == generation)].dropna(
            subset="estimate"
        )
        by_unit = wells.groupby("unit")["estimate"].mean()
        values = (by_unit if len(by_unit) > 1 else wells["estimate"]).to_numpy()
        mean, margin = float(values.mean()), compute_mean_margin(values)
        interval = wells[INTERVAL_COLUMNS].iloc[0].tolist()
        means[level] = (
            [mean, max(mean - margin, 0), min(mean + margin, 1)] if len(wells) > 1 else interval
        )
    return means
