"""Tests of each statistic across groups or doses, through `stats`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri, stdtr, stdtrit

from lymphofit.analyses.assay.design import AssayDesign
from lymphofit.analyses.assay.settings import STATISTICS
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.arrays import Floats
from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.contrast import MIN_UNIT_COUNT, PlannedContrast
from lymphofit.stats.multiplicity import adjust_p_values
from lymphofit.stats.planning import ContrastPlan
from lymphofit.stats.risk_ratio import compute_mean_margin, convert_odds_ratio
from lymphofit.stats.table import SCALES, EstimateTable

type _Row = dict[str, Any]
# On a statistic's scale. All cultures weigh the same, and the error comes from their scatter.
_NOMINAL_MARGIN = 0.05
_ZERO_LIMIT_RATIO = 6.0  # no event allows up to 3, and stands in as half of one
_MIN_UNREPLICATED_DOSE_COUNT = 4  # leaves two degrees of freedom about the trend
_UNGATED_FRACTION = 0.05
_EMPTY_CULTURE_RATIO = 4.0  # by which the offset may overstate a culture without a clone
_Z = float(ndtri(0.975))
_RENAMED = {"variable": "parameter", "effect": "ratio", "bump_effect": "bump_ratio"}


def compare_statistics(
    wells: AssayWells, design: AssayDesign, statistics: Iterable[str]
) -> pd.DataFrame:
    """Return the results of `compare_estimates`, with ratios on each statistic's own scale.

    `error_source` says whether the error is that between "units", between replicate "wells" of one
    unit, or of the "residuals" about a trend. It is empty where there is no test.
    """
    rows = [
        row
        for contrast in design.contrasts
        for name in statistics
        if (row := _compare_statistic(wells, design, contrast, name))
    ]
    return pd.DataFrame(rows).rename(columns=_RENAMED)


def adjust_results(results: pd.DataFrame, primary: str, contrast_keys: list[str]) -> pd.Series:
    """Return adjusted p values, for which the other statistics cost `primary` no power.

    Holm's correction is applied to `primary`, and separately to all others. Those are significant
    where `primary` is too (serial gatekeeping), or else at a twentieth of the significance level.
    """
    adjusted, is_primary = results["p"].copy(), results["parameter"] == primary
    for family in (is_primary, ~is_primary):
        if len(p_values := results.loc[family, "p"].dropna()):
            adjusted[p_values.index] = adjust_p_values(p_values.to_numpy(float))
    keys = [results[key] for key in contrast_keys]
    gates = adjusted.where(is_primary).groupby(keys, dropna=False).transform("max")
    return np.minimum(np.maximum(adjusted, gates.fillna(1)), adjusted / _UNGATED_FRACTION)


def _compare_statistic(
    wells: AssayWells, design: AssayDesign, contrast: PlannedContrast, name: str
) -> _Row | None:
    is_single = contrast.independent_units is None
    cultures = _tabulate_cultures(wells, contrast, name, keeps_wells=is_single)
    counts = cultures.groupby("position").size()
    if len(counts) < 2 or counts.index[0] != contrast.rows["position"].min():
        return None
    statistic, margin, source, degrees = STATISTICS[name], _NOMINAL_MARGIN, "units", np.inf
    if statistic.starts_at_zero:
        offset = _estimate_offset(cultures)
        cultures["value"] = (cultures["mean"] + offset) / (1 + 2 * offset * statistic.is_fraction)
    scaled = SCALES[statistic.scale].transform(cultures["value"].to_numpy())
    units = None if (labels := contrast.independent_units) is None else labels[cultures.index]
    if is_single and counts.iloc[[0, -1]].min() >= MIN_UNIT_COUNT:
        source, units = "wells", cultures.index.to_series()
    elif is_single and not contrast.level and len(counts) >= _MIN_UNREPLICATED_DOSE_COUNT:
        sd, degrees = _estimate_residual_sd(cultures["position"], scaled)
        source, margin = "residuals", sd * stdtrit(degrees, 0.975)
    elif is_single:
        return _describe_ends(cultures, contrast) | {"variable": name, "error_source": ""}

    rows = cultures[["level", "position"]].assign(
        unit=cultures.index if is_single else cultures["unit"]
    )
    batches = contrast.batches.loc[cultures["condition"]].set_axis(cultures.index)
    contrast = replace(contrast, rows=rows, independent_units=units, batches=batches)
    table = _tabulate_estimates(cultures, name, scaled, margin)
    results, _ = compare_estimates(table, ContrastPlan(design.settings, [contrast], []))
    if results.empty:
        return None
    row = results.iloc[0].to_dict() | {"error_source": source} | ({"units": 1} if is_single else {})
    if source == "residuals":  # `margin` has Student's width, but was tested as a normal one
        row["p"] = 2 * stdtr(degrees, ndtri(row["p"] / 2) * stdtrit(degrees, 0.975) / _Z)
    if row["lower"] == 0 and row["upper"] == np.inf and cultures["mean"].nunique() > 1:
        row["p"] = np.nan  # as for 0% against 100%, which leave no scatter to test against
    row["position"] = cultures.loc[cultures["level"] == row["level"], "position"].iloc[0]
    if statistic.is_fraction:
        row |= _convert_odds_ratios(row, cultures.assign(logit=scaled), margin)
    return row | _widen_far_limit(row, cultures) if statistic.starts_at_zero else row


def _widen_far_limit(row: _Row, cultures: pd.DataFrame) -> _Row:
    """Return the limit further from 1, as if cultures without a clone had a lower value.

    The offset overstates the level of such cultures, and so biases the ratio towards 1.
    """
    empty_fractions = (cultures["clones"] < 0.5).groupby(cultures["position"]).mean()
    factor = _EMPTY_CULTURE_RATIO ** (empty_fractions.iloc[0] - empty_fractions[row["position"]])
    if row["effect"] > 1:
        return {"upper": row["upper"] * max(factor, 1)}
    return {"lower": row["lower"] * min(factor, 1)}


def _tabulate_cultures(
    wells: AssayWells, contrast: PlannedContrast, name: str, keeps_wells: bool
) -> pd.DataFrame:
    """Return the `mean` and the `clones` of each condition, or of each well if `keeps_wells`.

    Replicates are averaged before any transformation, which would bias a mean of few clones.
    """
    table = pd.DataFrame(
        {
            "condition": wells.table["condition"],
            "mean": wells.get_estimates(name),
            "clones": wells.clone_counts,
            "events": wells.events.sum(axis=1),
        }
    ).dropna()
    if not keeps_wells:
        sums = {"mean": "mean", "clones": "sum", "events": "sum"}
        table = table.groupby("condition", sort=False).agg(sums)
        table = table.rename_axis(None).assign(condition=table.index)
    rows = contrast.rows[["level", "position", "unit"]]
    return table.join(rows, on="condition", how="inner").assign(value=lambda rows: rows["mean"])


def _estimate_offset(cultures: pd.DataFrame) -> float:
    """Return the constant that makes the logarithm of a small mean finite and nearly unbiased.

    For a Poisson count of clones that is half a clone. It is less if only part of each well was
    acquired, as the scatter then shows, and at least half an event.
    """
    by_level = cultures.groupby("position")["mean"]
    level_means = by_level.transform("mean")
    lowest = cultures[level_means == level_means[level_means > 0].min()]
    half_event = 0.5 / cultures["events"].median()
    if not lowest["clones"].sum() > 0:
        return half_event
    dispersions = [lowest["mean"].sum() / lowest["clones"].sum()]
    dispersions.append(lowest["mean"].var() / lowest["mean"].mean())
    pairs = cultures.pivot_table("mean", "unit", "position").dropna().to_numpy()
    if min(pairs.shape) > 1 and pairs.any():
        expected = np.outer(pairs.sum(axis=1), pairs.sum(axis=0)) / pairs.sum()
        pearson = ((pairs - expected) ** 2 / np.where(expected > 0, expected, np.inf)).sum()
        dispersions.append(pearson / np.prod(np.subtract(pairs.shape, 1)))
    return float(max(np.nanmin(dispersions) / 2, half_event))


def _estimate_residual_sd(doses: pd.Series, values: Floats) -> tuple[float, int]:
    """Return the SD of `values` about a polynomial in the rank of `doses`, and its degrees.

    The polynomial is a cubic if there are eight doses, and leaves at least half of the degrees.
    """
    ranks, order = doses.rank(method="dense").to_numpy(), min(doses.nunique() // 2 - 1, 3)
    residuals = values - np.polyval(np.polyfit(ranks, values, order), ranks)
    degrees = len(values) - order - 1
    return max(float(np.sqrt(residuals @ residuals / degrees)), _NOMINAL_MARGIN / 10), degrees


def _tabulate_estimates(
    cultures: pd.DataFrame, name: str, scaled: Floats, margin: float
) -> EstimateTable:
    statistic = STATISTICS[name]
    is_zero = (cultures["mean"] == 0).to_numpy()
    is_one = (cultures["mean"] == 1).to_numpy() & statistic.is_fraction
    # Only where a whole level lacks events is its value a mere limit.
    is_zero, is_one = (
        pd.Series(flags).groupby(cultures["position"].to_numpy()).transform("all").to_numpy()
        for flags in (is_zero, is_one)
    )
    margins = np.where(is_zero | is_one, max(np.log(_ZERO_LIMIT_RATIO), margin), margin)
    invert = SCALES[statistic.scale].invert
    rows = {
        "condition": cultures.index,
        "variable": name,
        "estimate": cultures["value"].to_numpy(),
        "lower": invert(scaled - margins),
        "upper": invert(scaled + margins),
        "lower_open": is_zero,
        "upper_open": is_one,
        "degrees_of_freedom": 1e6,
        "independent_variance_fraction": 1.0,
    }
    return EstimateTable(pd.DataFrame(rows), {name: statistic.scale})


def _describe_ends(cultures: pd.DataFrame, contrast: PlannedContrast) -> _Row:
    """Return the ratio of the last level to the first, without a test."""
    means = cultures.groupby(["position", "level"])["mean"].mean()
    control, value = means.iloc[[0, -1]]
    position, level = means.index[-1]
    row = {"within": contrast.within, "level": level, "position": position}
    row |= {"effect": value / control if control else np.nan, "control_value": control}
    row |= {"value": value, "control_is": "", "value_is": "", "units": 1, "undetermined": 0}
    return row | {"cultures": len(cultures)} | dict.fromkeys(["lower", "upper", "p"], np.nan)


def _convert_odds_ratios(row: _Row, cultures: pd.DataFrame, single_margin: float) -> _Row:
    """Return the entries of `row` that are odds ratios, as ratios of the fractions."""
    by_unit = cultures.groupby(["position", "unit"])["logit"].mean()
    logits = by_unit if row["error_source"] == "units" else cultures.set_index("position")["logit"]

    def compute_margin(position: float) -> float:
        margin = compute_mean_margin(logits.loc[[position]].to_numpy())
        return single_margin if np.isnan(margin) else margin

    control_margin = compute_margin(cultures["position"].min())
    ratios: _Row = {}
    for prefix, position in ("", row["position"]), ("bump_", row.get("bump_dose")):
        if position is not None:
            keys = [f"{prefix}{key}" for key in ("effect", "lower", "upper")]
            odds_ratios, control = np.array([row[key] for key in keys]), logit(row["control_value"])
            values = convert_odds_ratio(
                odds_ratios, control, control_margin, compute_margin(position)
            )
            ratios |= dict(zip(keys, values.tolist(), strict=True))
    return ratios
