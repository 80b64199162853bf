"""Construction of a `ParameterMap`: a parameter is separate, shared, or linear in a covariate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.errors import InputError
from lymphofit.optimise import Region
from lymphofit.parameterisation.bounds import Bounds
from lymphofit.parameterisation.parameter_map import ParameterMap, Scale
from lymphofit.response import Parameter, ResponseModel

# By parameter name, a mask of each set of conditions that share one value of it.
type Sharing = Mapping[str, Sequence[Bools]]


class Slope(NamedTuple):
    """Adds one coefficient times `covariate` to `parameter`, or to its log if positive."""

    parameter: str
    covariate: ArrayLike  # by condition
    bounds: tuple[float, float]


class _Terms(NamedTuple):
    """The last axis of each array is the term, and the one before it the condition."""

    free_index: Ints
    shared: Bools
    weight: Floats
    ranges: Floats  # [(lower, upper, lowest start, highest start), …]
    prior_centre: Floats
    prior_precision: Floats

    def concatenate(self, other: _Terms) -> _Terms:
        return _Terms(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))


def build_parameter_map(
    model: ResponseModel, bounds: Bounds, sharing: Sharing, slopes: Sequence[Slope] = ()
) -> ParameterMap:
    low, high = _unify_shared_bounds(model, bounds, sharing)
    start = np.clip([bounds.start_low, bounds.start_high], low, high)
    start = np.where(start[0] < start[1], start, [low, high])  # if the bounds exclude it
    free = np.flatnonzero((low < high).any(axis=0))
    scale = Scale.from_bounds(low[:, free], high[:, free])

    parameters = [model.parameters[index] for index in free]
    ranges = scale.scale_values(np.array([low, high, *start])[..., free])
    terms = _build_level_terms(parameters, scale, ranges, sharing)
    for slope in slopes:
        index = [parameter.name for parameter in parameters].index(slope.parameter)
        terms = terms.concatenate(_build_slope_term(index, slope))

    # Copy to C order: Numba compiles a specialisation for each memory layout.
    free_index, shared, weight, ranges, centre, precision = _Terms._make(a.copy() for a in terms)
    region = Region(ranges[0], ranges[1], ranges[2:], shared)
    return ParameterMap(low, high, free, scale, free_index, weight, region, centre, precision)


def _build_level_terms(
    parameters: Sequence[Parameter], scale: Scale, ranges: Floats, sharing: Sharing
) -> _Terms:
    """Build a term for each set of conditions that share a parameter, and one for the rest."""
    all_conditions = np.ones(ranges.shape[1], bool)
    levels: list[tuple[int, bool, Bools]] = []
    for index, parameter in enumerate(parameters):
        unshared = all_conditions
        for members in sharing.get(parameter.name, ()):
            levels.append((index, True, members))
            unshared = unshared & ~members
        if unshared is all_conditions or unshared.any():
            levels.append((index, False, unshared))
    free_index = np.array([index for index, _, _ in levels], np.int64)
    shared = np.array([is_shared for _, is_shared, _ in levels], bool)
    weight = np.array([members for *_, members in levels], float).reshape(-1, ranges.shape[1]).T

    ranges = ranges[..., free_index] * weight
    is_free = ranges[0] < ranges[1]
    priors = list(map(_scale_prior, parameters, scale.is_log, scale.unit, strict=True))
    centre, precision = np.array(priors).reshape(-1, 2)[free_index].T
    condition_count = np.where(shared, is_free.sum(axis=0), 1)
    precision = precision * is_free / condition_count
    return _Terms(free_index, shared, weight, ranges, centre * weight, precision)


def _build_slope_term(index: int, slope: Slope) -> _Terms:
    weight = np.asarray(slope.covariate, float)[:, None]
    ranges = np.array([np.full_like(weight, bound) for bound in (*slope.bounds, *slope.bounds)])
    return _Terms(np.array([index]), np.array([True]), weight, ranges, 0 * weight, 0 * weight)


def _scale_prior(parameter: Parameter, is_log: bool, unit: float) -> tuple[float, float]:
    """Return the centre and precision of the declared prior, on the optimiser's scale."""
    if parameter.prior is None:
        return 0.0, 0.0
    centre, sd = parameter.prior.centre, parameter.prior.sd
    # The user's bounds can change a parameter's scale from its prior's: convert at the centre.
    natural_sd = sd * centre if parameter.bounds[0] > 0 else sd
    if is_log and centre > 0:
        return float(np.log(centre)), (centre / natural_sd) ** 2
    return (0.0, 0.0) if is_log else (centre / unit, (unit / natural_sd) ** 2)


def _unify_shared_bounds(
    model: ResponseModel, bounds: Bounds, sharing: Sharing
) -> tuple[Floats, Floats]:
    """Give conditions that share a value the narrowest user-set bounds, or else the widest."""
    low, high = bounds.low.copy(), bounds.high.copy()
    for name, member_masks in sharing.items():
        index = model.names.index(name)
        for members in member_masks:
            is_free = members & (low[:, index] < high[:, index])
            if not is_free.any():
                cause = f"{name} is locked, so it cannot be shared."
                raise InputError(cause, "Keep one of the two.", code="parameterisation.shared_lock")
            if (is_user_set := is_free & bounds.is_user_set[:, index]).any():
                unified = low[is_user_set, index].max(), high[is_user_set, index].min()
            else:
                unified = low[is_free, index].min(), high[is_free, index].max()
            if unified[0] >= unified[1]:
                cause = f"{name} is shared, but its bounds in the conditions do not overlap."
                remedy = "Widen the bounds, or do not share it."
                raise InputError(cause, remedy, code="parameterisation.disjoint_bounds")
            low[is_free, index], high[is_free, index] = unified
    return low, high
