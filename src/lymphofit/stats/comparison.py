"""`compare_estimates`: the effects, trends and dose curves of planned contrasts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.stats import dose_series
from lymphofit.stats.contrast import MIN_UNIT_COUNT, PlannedContrast
from lymphofit.stats.dose_curve import DoseCurve
from lymphofit.stats.estimates import Effect, ScaledEstimates
from lymphofit.stats.grouped import GroupedEstimates, estimate_level_effect
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL, adjust_p_values
from lymphofit.stats.planning import ContrastPlan
from lymphofit.stats.table import SCALES, EstimateTable, Scale

type _Row = dict[str, Any]
_QUALIFIERS = [["", "at least"], ["at most", "perhaps"]]  # by [lower is open][upper is open]
_NO_CURVE = DoseCurve(np.nan, np.nan, np.nan, np.nan)
_POINT_COLUMNS = ["within", "variable", "level", "position", "unit", "estimate", "lower", "upper"]


def compare_estimates(table: EstimateTable, plan: ContrastPlan) -> tuple[pd.DataFrame, ...]:
    """Evaluate every contrast of `plan` for every variable of `table`.

    Returns
    -------
    results
        A row for each contrast and variable with enough estimates: `within`, `variable`, `level`;
        `effect`, `lower` and `upper`, as a ratio, an odds ratio or a difference; `p`, and
        `p_adjusted` over all rows; `control_value` and `value`, with `control_is` and `value_is` if
        they are limits; the counts `units`, `cultures` and `undetermined`; and `spread`, the SD
        between units on the variable's scale. In a dose series, `effect` is that of the top dose
        and `p` tests the `trend`; further columns give the `DoseCurve`, and `bump_*` the dose with
        the smallest p value.
    points
        Each unit's `estimate`, `lower` and `upper`, by `within`, `variable` and `level`.
    """
    rows_by_variable = dict(iter(table.rows.set_index("condition").groupby("variable")))
    rows, point_rows = [], []
    for contrast in plan.contrasts:
        for variable in filter(rows_by_variable.__contains__, table.scales):
            if outcome := _evaluate_contrast(contrast, table, variable, rows_by_variable[variable]):
                keys = {"within": contrast.within, "variable": variable}
                rows.append(keys | outcome[0] | {"cluster_column": contrast.cluster_column or ""})
                point_rows += [(*keys.values(), *point) for point in outcome[1]]
    results, points = pd.DataFrame(rows), pd.DataFrame(point_rows, columns=_POINT_COLUMNS)
    if rows:
        weights = np.array([table.weights.get(row["variable"], 1.0) for row in rows])
        results["p_adjusted"] = adjust_p_values(results["p"].to_numpy(float), weights)
    # The control occurs in the contrast of every level.
    keys_of_point = ["within", "variable", "level", "unit"]
    return results, points.drop_duplicates(keys_of_point, ignore_index=True)


def _evaluate_contrast(
    contrast: PlannedContrast, table: EstimateTable, variable: str, rows: pd.DataFrame
) -> tuple[_Row, Iterator[tuple]] | None:
    """Return the result and the points of one `variable`, or None if its `rows` are too few."""
    design, is_single = contrast.rows, contrast.independent_units is None
    positions, first, level = np.unique(design["position"], return_index=True, return_inverse=True)
    level_names = design["level"].iloc[first].tolist()
    unit, unit_names = pd.factorize(design["unit"])
    cluster = np.arange(unit.size) if is_single else pd.factorize(contrast.independent_units)[0]
    batches = np.array([pd.factorize(column)[0] for _, column in contrast.batches.items()], int)
    batches = batches.reshape(-1, unit.size).T
    is_used = design.index.isin(rows.index)
    is_used &= _select_testable_levels(level, cluster, is_used, 1 if is_single else MIN_UNIT_COUNT)
    if not is_used.any():
        return None

    conditions, scale = design.index[is_used], SCALES[table.scales[variable]]
    estimates = ScaledEstimates.from_rows(rows.loc[conditions], scale)
    grouped = GroupedEstimates(estimates, level[is_used], cluster[is_used], batches[is_used])
    if contrast.level:
        row = _compare_groups(grouped.average_repeats())
    elif is_single:
        covariance = _scale_covariance(table.compute_covariance(variable, conditions), estimates)
        row = _compare_doses_in_one_experiment(grouped, positions, covariance)
    else:
        row = _compare_doses_over_units(grouped.average_repeats(), positions)
    counts = {"cultures": len(conditions), "undetermined": int(estimates.is_open.any(0).sum())}
    by_unit = GroupedEstimates(estimates, level[is_used], unit[is_used], batches[is_used, :0])
    points = _iterate_points(by_unit.average_repeats(), level_names, positions, unit_names)
    return {"level": level_names[grouped.end_levels[1]]} | row | counts, points


def _select_testable_levels(level: Ints, unit: Ints, has_estimate: Bools, min_count: int) -> Bools:
    """Select the levels up to the highest with `min_count` units; none if the lowest has fewer.

    The top dose may lack a variable, as when it stops division.
    """
    pairs = np.unique(np.column_stack([level, unit])[has_estimate], axis=0)
    testable = np.flatnonzero(np.bincount(pairs[:, 0]) >= min_count)
    return level <= (testable[-1] if testable.size > 1 and testable[0] == 0 else -1)


def _scale_covariance(covariance: Floats | float, estimates: ScaledEstimates) -> Floats:
    """Transform `covariance` to the scale of `estimates`, whose limits give unknown variances."""
    derivatives = estimates.scale.differentiate(estimates.scale.invert(estimates.values))
    scaled = covariance / np.outer(derivatives, derivatives)
    return scaled + np.diag(estimates.errors.mean(axis=0) ** 2) * (np.diag(scaled) == 0)


def _compare_groups(grouped: GroupedEstimates) -> _Row:
    effect, regression = estimate_level_effect(grouped)
    row, invert = _summarise_ends(grouped, effect), grouped.estimates.scale.invert
    if not np.isnan(regression.baseline):  # weighted for pairs and batches, as the effect is
        row["control_value"] = invert(regression.baseline)
        row["value"] = invert(regression.baseline + regression.estimate)
    return row | {"units": np.unique(grouped.unit).size, "spread": regression.spread}


def _compare_doses_in_one_experiment(
    grouped: GroupedEstimates, doses: Floats, covariance: Floats
) -> _Row:
    estimates, level, curve = grouped.estimates, grouped.level, None
    ranks = np.unique(level)[1:]
    effects = {rank: dose_series.compare_with_lowest(grouped, covariance, rank) for rank in ranks}
    trend = dose_series.estimate_trend(estimates, level, covariance)
    if trend.p < SIGNIFICANCE_LEVEL:
        curve = dose_series.fit_single_experiment_curve(estimates, doses[level], covariance)
    row = _summarise_ends(grouped, effects[level.max()]) | {"units": 1, "spread": np.nan}
    return row | _summarise_series(estimates.scale, trend, curve, effects, doses)


def _compare_doses_over_units(grouped: GroupedEstimates, doses: Floats) -> _Row:
    ranks, curve = np.unique(grouped.level)[1:], None
    pairs = {rank: grouped[np.isin(grouped.level, [0, rank])] for rank in ranks}
    effects = {rank: estimate_level_effect(pair)[0] for rank, pair in pairs.items()}
    trend = estimate_level_effect(grouped)[0]
    if trend.p < SIGNIFICANCE_LEVEL:
        curve = dose_series.fit_curve_over_units(grouped, doses)
    row = _compare_groups(pairs[ranks[-1]]) | {"units": np.unique(grouped.unit).size}
    return row | _summarise_series(grouped.estimates.scale, trend, curve, effects, doses)


def _summarise_ends(grouped: GroupedEstimates, effect: Effect) -> _Row:
    """Return `effect`, and the mean of each end level or, if that is open, its qualified limit."""
    scale, ends = grouped.estimates.scale, grouped.end_levels
    control, value = (scale.invert(grouped.compute_level_mean(level)) for level in ends)
    open_sides = (grouped.find_open_sides(level).tolist() for level in ends)
    control_is, value_is = (_QUALIFIERS[lower][upper] for lower, upper in open_sides)
    row: _Row = dict(zip(("effect", "lower", "upper"), effect.invert(scale)[:3], strict=True))
    row |= {"control_value": control, "value": value, "p": effect.p}
    return row | {"control_is": control_is, "value_is": value_is}


def _summarise_series(
    scale: Scale,
    trend: Effect,
    curve: DoseCurve | None,
    effects: Mapping[int, Effect],
    doses: Floats,
) -> _Row:
    """Return the `trend`, the `curve`, and the most significant dose, which shows a bell shape."""
    curve, bump_rank = curve or _NO_CURVE, min(effects, key=lambda rank: effects[rank].p)
    bump = effects[bump_rank].invert(scale)
    return {
        "p": trend.p,
        "trend": scale.invert_effect(trend.estimate),
        "ec50": curve.ec50,
        "ec50_lower": curve.lower,
        "ec50_upper": curve.upper,
        "baseline": curve.baseline,
        "change": curve.change,
        "midpoint": curve.midpoint if curve.is_adequate else np.nan,
        "steepness": curve.steepness,
        "bump_effect": bump.estimate,
        "bump_lower": bump.lower,
        "bump_upper": bump.upper,
        "bump_dose": doses[bump_rank],
        "bump_p": min(bump.p * len(effects), 1.0),
    }


def _iterate_points(
    grouped: GroupedEstimates, level_names: list[str], positions: Floats, unit_names: pd.Index
) -> Iterator[tuple]:
    estimates = grouped.estimates
    limits = np.where(estimates.is_open, [[-np.inf], [np.inf]], estimates.limits)
    intervals = estimates.scale.invert(np.vstack([estimates.values, limits])).T
    for index in np.lexsort([grouped.unit, grouped.level]):
        level, unit = grouped.level[index], grouped.unit[index]
        yield level_names[level], positions[level], unit_names[unit], *intervals[index]
