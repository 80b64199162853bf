"""The 2014 fitter's parameter file: starting values on one worksheet, and bounds on the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.files.tables import Worksheet, read_workbook

# Cyton's parameters in the order of rows 2 to 13. The two rows after them are obsolete.
_PARAMETERS = (
    *("div0_median", "div0_sigma", "die0_median", "die0_sigma"),
    *("div_median", "div_sigma", "die_median", "die_sigma"),
    *("activated", "destiny_mean", "destiny_sd", "n0"),
)
_ROWS = np.arange(1, 1 + len(_PARAMETERS))
_MIN_VALUE = 0.001  # replaces a 0 in the file, since every parameter must be positive


@dataclass(frozen=True)
class ParameterRanges:
    """Settings of a Cyton fit. `bounds` and `lock` are keyed by condition, then by parameter."""

    bounds: dict[str, dict[str, tuple[float, float]]]
    lock: dict[str, dict[str, float]]
    share: tuple[str, ...]


def read_parameter_ranges(path: str | PathLike[str], conditions: Sequence[str]) -> ParameterRanges:
    """Read the file at `path`, whose columns belong to all the data's `conditions`, in order."""
    workbook = read_workbook(path)
    start_sheet = workbook.read_worksheet(workbook.names[0]) if len(workbook.names) > 1 else None
    if not (start_sheet and start_sheet.get_text(0, 0).lower().startswith("cyton")):
        cause = "This is not a parameter-range file."
        remedy = "It needs starting values under 'Cyton ver. 5.1 or higher', and a sheet of bounds."
        raise InputError(cause, remedy, code="ranges.unknown_layout", file=path)
    bounds_sheet = workbook.read_worksheet(workbook.names[1])
    starts = _read_values(start_sheet, len(conditions), columns_per_condition=1)
    limits = _read_values(bounds_sheet, len(conditions), columns_per_condition=2)
    lows, highs = limits[:, ::2], limits[:, 1::2]
    for row, column in np.argwhere(lows > highs):
        cause, code = "This lower bound is above its upper one.", "ranges.inverted_bounds"
        raise bounds_sheet.build_error(cause, "Swap them.", _ROWS[row], 2 * column, code)

    bounds: dict[str, dict[str, tuple[float, float]]] = {name: {} for name in conditions}
    lock: dict[str, dict[str, float]] = {name: {} for name in conditions}
    share = []
    values = np.maximum([np.clip(starts, lows, highs), lows, highs], _MIN_VALUE)
    for index, parameter in enumerate(_PARAMETERS):
        constraint = bounds_sheet.get_text(_ROWS[index], limits.shape[1] + 1).lower()
        for name, (start, low, high) in zip(conditions, values[:, index].T.tolist(), strict=True):
            if constraint.startswith("l") or low == high:
                lock[name][parameter] = start
            else:
                bounds[name][parameter] = (low, high)
        is_fitted = any(parameter in condition_bounds for condition_bounds in bounds.values())
        if is_fitted and constraint.startswith("f") and constraint != "free":
            share.append(parameter)  # "fix" means one fitted value for all conditions
    return ParameterRanges(bounds, lock, tuple(share))


def _read_values(worksheet: Worksheet, condition_count: int, columns_per_condition: int) -> Floats:
    if len(worksheet.cells) <= _ROWS[-1]:
        remedy = "Give the parameters in rows 2 to 13."
        raise worksheet.build_error("The sheet ends too early.", remedy, code="ranges.truncated")
    width = int(np.append(worksheet.numeric[_ROWS].any(axis=0), False).argmin())
    if width != condition_count * columns_per_condition:
        cause = (
            f"There are {width} columns of numbers, but the data have {condition_count} conditions."
        )
        remedy = f"Give {columns_per_condition} for each, in the order of the data."
        raise worksheet.build_error(cause, remedy, code="ranges.column_count")
    values = worksheet.parse_numbers(_ROWS[:, None], np.arange(width))
    for row, column in np.argwhere(~(values >= 0)):
        cause, code = f"The value of {_PARAMETERS[row]} is missing or negative.", "ranges.invalid"
        raise worksheet.build_error(cause, "Type a positive number.", _ROWS[row], column, code)
    return values
