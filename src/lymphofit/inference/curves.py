"""Expected counts with their 95% bands, from values and a covariance, at any times."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats, Group, select_generations
from lymphofit.errors import InputError
from lymphofit.measurement.error_model import BANDS, ErrorModel
from lymphofit.response import ResponseModel

MAX_GENERATION = 100
MAX_HOURS = 5000.0


def validate_times(times: ArrayLike) -> Floats:
    try:
        hours = np.array(times, float).ravel()
    except TypeError, ValueError:
        cause, remedy = f"{times!r} are not times.", "Give numbers, as in [24, 48]."
        raise InputError(cause, remedy, code="inference.times_not_numeric") from None
    if not (hours.size and np.all((hours >= 0) & (hours <= MAX_HOURS))):
        cause = f"Times must lie from 0 to {MAX_HOURS:,.0f} hours."
        raise InputError(cause, "Give at least one.", code="inference.times_out_of_range")
    return hours


def predict_curves(
    model: ResponseModel,
    values: Floats,
    times: Floats,
    groups: Sequence[Group],
    covariance: Floats | None = None,
    error_model: ErrorModel | None = None,
) -> dict[str, Floats]:
    """Return `predicted` and its `BANDS` as `[time, group]`; the last generation is pooled."""
    cells = linearise_model(model, values, times, groups, covariance)
    return compute_curves(cells, covariance, error_model)


def compute_curves(
    cells: Floats, covariance: Floats | None = None, error_model: ErrorModel | None = None
) -> dict[str, Floats]:
    """Return `predicted` and its `BANDS` for `cells`, the output of `linearise_model`."""
    sd = None if covariance is None else propagate_sd(cells[..., 1:], covariance)
    return attach_bands(cells[..., 0].clip(0), sd, error_model)


def attach_bands(
    expected: Floats, sd: Floats | None, error_model: ErrorModel | None
) -> dict[str, Floats]:
    """Return `predicted` and its `BANDS`, which are NaN for a fit without intervals."""
    if sd is None or error_model is None:
        return {"predicted": expected, **dict.fromkeys(BANDS, np.full_like(expected, np.nan))}
    return {"predicted": expected, **error_model.compute_bands(expected, sd)}


def linearise_model(
    model: ResponseModel,
    values: Floats,
    times: Floats,
    groups: Sequence[Group],
    covariance: Floats | None,
) -> Floats:
    """Return `[time, group, 1 + parameter]`, for `times` and `groups` in any order.

    Only the derivatives by parameters with a variance in `covariance` are guaranteed.
    """
    generations = sorted(set(select_generations(groups)))
    if generations and not 0 <= generations[0] <= generations[-1] <= MAX_GENERATION:
        remedy = f"Give 0 to {MAX_GENERATION}."
        raise InputError("There is no such generation.", remedy, code="inference.bad_generation")
    ordered: list[Group] = [*generations, *(group for group in groups if isinstance(group, str))]
    ascending, order = np.unique(times, return_inverse=True)
    free = np.flatnonzero([] if covariance is None else np.diag(covariance))
    cells = model.predict_batch(np.array([values]), ascending, ordered, free)[0, order]
    return cells[:, [ordered.index(group) for group in groups]]


def propagate_sd(jacobian: Floats, covariance: Floats) -> Floats:
    """Return the delta-method SD of each quantity whose gradient is on the last axis."""
    return np.sqrt(((jacobian @ covariance) * jacobian).sum(axis=-1).clip(0))
