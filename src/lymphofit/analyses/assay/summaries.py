"""Each unit's statistics at each level, and their means over the units."""

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.design import AssayDesign
from lymphofit.analyses.assay.responses import QUANTITIES, name_limits
from lymphofit.analyses.assay.sampling import Interval
from lymphofit.analyses.assay.settings import STATISTICS
from lymphofit.analyses.assay.titration import compute_area, find_half_dose
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.dye.indices import INDICES, INTERVAL_COLUMNS, average_replicates
from lymphofit.stats.risk_ratio import compute_mean_margin

_LEVEL_KEYS = ["within", "level", "position"]
_RANGES = {name: (index.minimum, index.maximum) for name, index in INDICES.items()}
_RANGES |= {"stimulation_index": (0, np.inf), "background_subtracted": (-1, 1)}
_RANGES |= {"percent_suppression": (-np.inf, 100)}


def tabulate_estimates(
    wells: AssayWells, design: AssayDesign, responses: pd.DataFrame
) -> pd.DataFrame:
    """Return each unit's mean of each statistic and of `QUANTITIES`, at each level."""
    keys = [*_LEVEL_KEYS, "unit"]
    cultures = design.cultures.assign(
        culture=design.cultures.groupby(keys, sort=False, dropna=False).ngroup()
    )
    rows = wells.table[["condition"]].reset_index().merge(cultures[["condition", "culture"]])
    indices = pd.concat(
        pd.DataFrame(wells.intervals[name][rows["index"]], columns=INTERVAL_COLUMNS).assign(
            condition=rows["culture"], time=0, statistic=name
        )
        for name in STATISTICS
    )
    labels = cultures.drop_duplicates("culture").set_index("culture")[keys]
    means = average_replicates(indices).join(labels, on="condition")
    means.loc[means["wells"].eq(1) & indices["lower"].isna().all(), ["lower", "upper"]] = np.nan
    parts = [means.rename(columns={"statistic": "parameter"})]
    for name in QUANTITIES if len(responses) else []:
        renamed = dict(zip(name_limits(name, Interval()), INTERVAL_COLUMNS, strict=True))
        parts.append(responses.dropna(subset=name).rename(columns=renamed).assign(parameter=name))
    columns = [*keys, "parameter", *INTERVAL_COLUMNS, "wells"]
    table = pd.concat([part[columns] for part in parts if len(part)], ignore_index=True)
    return table.sort_values("position", kind="stable", ignore_index=True)


def average_units(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return arithmetic means over units with Student's interval; one unit keeps its own."""
    rows, keys = [], [*_LEVEL_KEYS, "parameter"]
    for key, units in estimates.groupby(keys, sort=False, dropna=False):
        values = units["estimate"].to_numpy()
        if len(values) == 1:
            limits = units[["lower", "upper"]].to_numpy()[0]
        elif np.isinf(units["upper"]).any():  # a stimulation index over an empty background
            continue
        else:
            limits = values.mean() + np.array([-1, 1]) * compute_mean_margin(values)
        counts = len(values), units["wells"].sum()
        rows.append((*key, values.mean(), *limits.clip(*_RANGES[key[-1]]), *counts))
    return pd.DataFrame(rows, columns=[*keys, *INTERVAL_COLUMNS, "units", "wells"])


def average_titrations(estimates: pd.DataFrame, titrations: pd.DataFrame) -> pd.DataFrame:
    """Summarise each stratum's mean curve of suppression, over the units that span every dose."""
    rows = []
    is_curve = (estimates["parameter"] == "percent_suppression") & (estimates["position"] > 0)
    for within, points in estimates[is_curve].groupby("within", sort=False):
        curves = points.pivot_table("estimate", "position", "unit")
        # One missing well would otherwise remove its unit from the whole curve.
        by_log_dose = curves.set_axis(np.log(curves.index)).interpolate(
            "index", limit_area="inside"
        )
        curves = by_log_dose.set_axis(curves.index).dropna(axis=1)
        if len(curves) < 2 or curves.empty:
            continue
        if curves.shape[1] == 1:
            is_own = (titrations["within"] == within) & (titrations["unit"] == curves.columns[0])
            row = titrations[is_own].drop(columns="unit").iloc[0].to_dict()
        else:
            doses, values = curves.index.to_numpy(), curves.to_numpy()
            means, margins = values.mean(axis=1), np.array([*map(compute_mean_margin, values)])
            areas = compute_area(doses, values)
            mean, margin = areas.mean(), compute_mean_margin(areas)
            row = name_limits("auc", Interval(mean, mean - margin, min(mean + margin, 100)))
            dose_50 = find_half_dose(doses, means, means - margins, means + margins)
            row |= name_limits("dose_50", dose_50) | {"dose_count": doses.size}
        rows.append({"within": within} | row | {"units": curves.shape[1]})
    return pd.DataFrame(rows)
