"""The unit of a condition's counts: cells, or relative counts such as percentages of a well."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError

PERCENT, FRACTION, EVENTS, CELLS = "percent", "fraction", "events", "cells"
_EXACT_TOTALS = {FRACTION: 1.0, PERCENT: 100.0}
# Events are an unknown part of a well, so they are relative counts too.
RELATIVE_UNIT_TOTALS = _EXACT_TOTALS | {EVENTS: 100.0}

_TOLERANCE = 0.05  # relative error of a well's total, from rounding or slightly overlapping gates
_MAX_PERCENTAGE = _EXACT_TOTALS[PERCENT] * (1 + _TOLERANCE)
_MAX_GATE_OVERLAP = 0.25  # fraction of cells that manual gates may count twice
_MIN_GATED_FRACTION = 0.6  # that manual gates hold, despite gaps between the peaks
_MIN_PARENT_FRACTION = 0.25  # of an ancestor gate, such as the live cells
_MIN_GROWTH = 1.5  # fold increase after two divisions, unless most cells die
_MIN_WELL_FRACTION = 0.9  # that must meet a criterion; the rest may have a typing error
_EVENT_LIMIT_TOLERANCE = 0.01
_MIN_FRACTION_AT_LIMIT = 0.3  # of wells that reach the event limit; the others run dry
_MIN_WELL_COUNT = 6  # fewer totals may stay below 1 or 100 by chance
_MIN_PEAK_PERCENTAGE = 5.0  # smaller totals are more likely millions of cells
_MAX_CLOSED_VARIANCE_RATIO = 0.1  # it is 1 or more for cells, whose generations vary together
_MIN_REPLICATE_DOF = 4

SMALL_COUNTS_NOTE = (
    "No well adds up to more than 100, but the counts were read as numbers of cells, as if in "
    "thousands. If they are percentages, add a column count_unit that says 'percent'."
)


def infer_count_units(counts: pd.DataFrame, stated_units: Mapping[str, str]) -> dict[str, str]:
    """Return the unit of each condition for which it is stated or evident from the `counts`.

    Counts are relative if every well has the same total. If gates leave gaps, the totals are lower,
    and the evidence is then that no total in the table grows although the cells divide.
    """
    if _has_large_count(counts) and not stated_units and not _has_plateau(_sum_groups(counts)):
        return _infer_units_of_small_conditions(counts)
    wells = _summarise_wells(counts)
    table_unit = _infer_table_unit(wells) or _infer_closed_unit(counts, wells)
    units = {}
    for name, rows in wells.groupby("condition", sort=False):
        stated_unit = _resolve_stated_unit(rows["total"].to_numpy(), stated_units.get(name))
        if unit := stated_unit or _infer_exact_unit(rows) or table_unit:
            units[name] = unit
    return units


def has_division_without_growth(counts: pd.DataFrame) -> bool:
    """Return whether cells divide while no total grows, as when events are only part of a well."""
    return _is_dividing_without_growth(_summarise_wells(counts))


def format_relative_unit_note(unit: str) -> str:
    """Return the reader's note for a relative `unit` that was inferred from the values."""
    evidence = "the same number, or stop at one, as when the cytometer stops at so many events"
    if unit in _EXACT_TOTALS:
        evidence = f"about {_EXACT_TOTALS[unit]:g} or less"
    return (
        f"The wells add up to {evidence}, so they were read as shares. "
        "If they are numbers of cells, add a column count_unit that says 'cells'."
    )


def may_be_percentages(counts: pd.DataFrame) -> bool:
    """Return whether `counts` may be either thousands of cells or percentages of all events."""
    if _has_large_count(counts) or len(wells := _summarise_wells(counts)) < _MIN_WELL_COUNT:
        return False
    return wells["total"].max() <= _MAX_PERCENTAGE and _compute_generation_range(wells) >= 1


def validate_unit_is_clear(counts: pd.DataFrame, file: Path | str | None) -> None:
    """Raise if small `counts` have the size and the rounding of typed percentages."""
    values = counts["count"].to_numpy()
    three_digits = np.array([float(f"{value:.3g}") for value in values])  # as FlowJo rounds
    is_rounded = np.isclose(values, values.round(2)) | np.isclose(values, three_digits)
    is_sized = _sum_groups(counts).max() > _MIN_PEAK_PERCENTAGE
    if is_sized and is_rounded.all() and (values % 1 > 0).any():
        cause = (
            "No well adds up to more than 100, so the counts may be percentages or thousands of "
            "cells. Survival can be read only from cells."
        )
        remedy = "Add a column count_unit that says 'percent' or 'cells'."
        raise InputError(cause, remedy, code="counts.ambiguous_unit", file=file)


def _has_large_count(counts: pd.DataFrame) -> bool:
    return bool(counts["count"].to_numpy().max() > _MAX_PERCENTAGE)


def _sum_groups(counts: pd.DataFrame) -> Floats:
    """Return each well's sum over all groups. This is much faster than `_summarise_wells`."""
    keys = (counts[name].to_numpy() for name in ("condition", "time", "replicate"))
    starts = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.add.reduceat(counts["count"].to_numpy(), np.flatnonzero(np.append(True, starts)))


def _is_constant(totals: Floats) -> bool:
    median = np.median(totals)
    return _is_nearly_all(np.abs(totals - median) < _TOLERANCE * median)


def _has_plateau(totals: Floats) -> bool:
    """Return whether many `totals` are equal, which an event limit would cause."""
    return _is_constant(totals) or bool(_is_at_maximum(totals).mean() > _MIN_FRACTION_AT_LIMIT)


def _is_at_maximum(totals: Floats) -> Bools:
    return totals > (1 - _EVENT_LIMIT_TOLERANCE) * totals.max()


def _infer_units_of_small_conditions(counts: pd.DataFrame) -> dict[str, str]:
    """Find relative conditions beside absolute ones. Most tables have none, and return early."""
    codes = pd.factorize(counts["condition"].to_numpy())[0]
    large_counts = np.bincount(codes, counts["count"].to_numpy() > _MAX_PERCENTAGE)
    if large_counts.all():
        return {}
    conditions = _summarise_wells(counts[large_counts[codes] == 0]).groupby("condition", sort=False)
    return {name: unit for name, wells in conditions if (unit := _infer_exact_unit(wells))}


def _summarise_wells(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the `total`, number of `generations` and `mean` generation of each non-empty well."""
    generation = pd.to_numeric(counts["group"], errors="coerce")
    terms = counts.assign(total=counts["count"], generations=1, mean=generation * counts["count"])
    wells = terms[generation.notna()].groupby(["condition", "time", "replicate"], sort=False)
    sums = wells[["total", "generations", "mean"]].sum().reset_index()
    sums = sums[sums["total"] > 0]
    return sums.assign(mean=sums["mean"] / sums["total"])


def _resolve_stated_unit(totals: Floats, stated_unit: str | None) -> str | None:
    """Check `stated_unit` against `totals`: Excel stores 25% as 0.25, and users rescale counts."""
    if stated_unit not in _EXACT_TOTALS:
        return stated_unit
    limits = {unit: total * (1 + _MAX_GATE_OVERLAP) for unit, total in _EXACT_TOTALS.items()}
    return next((unit for unit in limits if _is_nearly_all(totals <= limits[unit])), None)


def _infer_exact_unit(wells: pd.DataFrame) -> str | None:
    """Return the unit of one condition whose `wells` sum to 1 or to 100."""
    if wells["generations"].max() < 2 or wells["time"].nunique() < 2:
        return None
    totals = wells["total"].to_numpy()
    errors = {unit: np.abs(totals / expected - 1) for unit, expected in _EXACT_TOTALS.items()}
    return next((unit for unit in errors if _is_nearly_all(errors[unit] < _TOLERANCE)), None)


def _infer_table_unit(wells: pd.DataFrame) -> str | None:
    """Return the unit of a table whose cells divide while its totals stay bounded or constant."""
    if len(wells) < _MIN_WELL_COUNT or _compute_generation_range(wells) < 1:
        return None
    totals = wells["total"].to_numpy()
    min_initial_total = _average_harvests(wells)["total"].first().min()
    for unit, expected in _EXACT_TOTALS.items():
        is_gated = _is_nearly_all(totals > _MIN_GATED_FRACTION * expected)
        if is_gated and totals.max() <= expected * (1 + _TOLERANCE):
            return unit
        is_bounded = totals.max() <= expected * (1 + _MAX_GATE_OVERLAP)
        is_of_parent = is_bounded and min_initial_total > _MIN_PARENT_FRACTION * expected
        if is_of_parent and _is_dividing_without_growth(wells):
            return unit
    # Cytometers are often set to stop at the same number of events in every tube.
    limited = wells[_is_at_maximum(totals)]
    has_limit = len(limited) > _MIN_FRACTION_AT_LIMIT * len(wells)
    is_events = _is_constant(totals) or (has_limit and _compute_generation_range(limited) >= 1)
    return EVENTS if is_events else None


def _infer_closed_unit(counts: pd.DataFrame, wells: pd.DataFrame) -> str | None:
    """Return the unit of small counts whose replicates agree in total but not by generation."""
    totals = wells.groupby(["condition", "time"])["total"]
    if len(wells) - totals.ngroups < _MIN_REPLICATE_DOF or not may_be_percentages(counts):
        return None
    variances = counts.groupby(["condition", "time", "group"], sort=False)["count"].var()
    if totals.var().sum() >= _MAX_CLOSED_VARIANCE_RATIO * variances.sum() or np.isclose(
        variances.sum() / wells["total"].max() ** 2, 0
    ):
        return None
    return PERCENT if wells["total"].max() > 1 + _TOLERANCE else FRACTION


def _is_dividing_without_growth(wells: pd.DataFrame) -> bool:
    totals = _average_harvests(wells)["total"]
    has_no_growth = (totals.max() < _MIN_GROWTH * totals.first()).all()
    return _compute_generation_range(wells) >= 2 and bool(has_no_growth)


def _compute_generation_range(wells: pd.DataFrame) -> float:
    """Return the largest difference in mean generation between two harvests of one condition."""
    means = _average_harvests(wells)["mean"]
    return float((means.max() - means.min()).max())


def _average_harvests(wells: pd.DataFrame) -> pd.api.typing.DataFrameGroupBy:
    return wells.groupby(["condition", "time"])[["mean", "total"]].mean().groupby("condition")


def _is_nearly_all(well_mask: Bools) -> bool:
    return bool(well_mask.mean() > _MIN_WELL_FRACTION)
