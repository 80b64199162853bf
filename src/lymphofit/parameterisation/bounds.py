"""Each parameter's bounds in each condition: the model's defaults, overridden by the user's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError
from lymphofit.measurement.samples import Samples
from lymphofit.response import Parameter, ResponseModel

_ZERO_BOUND_FRACTION = 1e-3  # of the upper bound: replaces a positive parameter's bound of 0
_ASSUMED_GROWTH = 10  # fold, before a first harvest that has no generations


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """The user's constraints on parameters, by parameter name.

    Attributes
    ----------
    lock
        Values that are fixed instead of fitted.
    bounds
        `(lower, upper)` limits that replace the model's defaults.
    """

    lock: dict[str, float] = {}
    bounds: dict[str, tuple[float, float]] = {}


class Bounds(NamedTuple):
    """Arrays of `[condition, parameter]`. A parameter is locked where `low` equals `high`."""

    low: Floats
    high: Floats
    start_low: Floats  # the range from which starts are drawn
    start_high: Floats
    is_user_set: Bools


def resolve_bounds(
    model: ResponseModel, conditions: Sequence[Samples], limits: Sequence[Sequence[Limits]]
) -> Bounds:
    """Apply each condition's sequence of `limits`, in which later entries override earlier ones."""
    pairs = zip(conditions, limits, strict=True)
    ranges = np.array([_resolve_condition(model, *pair) for pair in pairs])
    low, high, start_low, start_high, is_user_set = ranges.transpose(2, 0, 1).copy()
    return Bounds(low, high, start_low, start_high, is_user_set > 0)


def _resolve_condition(
    model: ResponseModel, samples: Samples, limits: Sequence[Limits]
) -> list[list[float]]:
    """Return one row per parameter, with the fields of `Bounds`."""
    overrides: dict[str, tuple[float, float]] = {}
    for layer in limits:
        overrides |= _validate_limits(model, layer)
    bounds, starts = {}, {}
    for p in model.parameters:
        precursors, largest = _estimate_precursors(samples) if p.founders else (1.0, 1.0)
        scaled = (p.bounds[0] * precursors, p.bounds[1] * largest)
        declared = scaled if p.default is None else (p.default, p.default)
        bounds[p.name] = overrides.get(p.name, declared)
        starts[p.name] = (p.start[0] * precursors, p.start[1] * precursors) if p.start else scaled
    locked = {name: low for name, (low, high) in bounds.items() if low == high}
    for p in map(model.get_parameter, model.find_inactive_parameters(locked)):
        low, high = bounds[p.name] = overrides.get(p.name, (p.bounds[1], p.bounds[1]))
        if p.idle_at and low < high:
            switch, value = p.idle_at
            cause = f"{p.name} plays no part while {switch} is {value:g}."
            remedy = f"Give {switch} bounds or another value too."
            raise InputError(cause, remedy, code="parameterisation.inactive")
    return [[*bounds[name], *starts[name], name in overrides] for name in model.names]


def _validate_limits(model: ResponseModel, limits: Limits) -> dict[str, tuple[float, float]]:
    """Return `limits` as bounds by canonical parameter name; a lock has two equal bounds."""
    bounds = {}
    for name, (low, high) in limits.bounds.items():
        parameter = model.get_parameter(name)
        bounds[parameter.name] = _validate_bounds(parameter, low, high)
    for name, value in limits.lock.items():
        parameter = model.get_parameter(name)
        if parameter.name in bounds:
            cause = f"{name} is both locked and bounded."
            raise InputError(cause, "Keep one of the two.", code="parameterisation.lock_and_bounds")
        bounds[parameter.name] = (parameter.validate_value(value), value)
    return bounds


def _validate_bounds(parameter: Parameter, low: float, high: float) -> tuple[float, float]:
    if low > high:
        cause = f"The bounds of {parameter.name} run from {low:g} down to {high:g}."
        remedy = "Give the lower one first."
        raise InputError(cause, remedy, code="parameterisation.reversed_bounds")
    if low == 0 and parameter.positive:
        low = min(high * _ZERO_BOUND_FRACTION, parameter.bounds[0] / 2)
    return parameter.validate_value(low), parameter.validate_value(high)


def _estimate_precursors(samples: Samples) -> tuple[float, float]:
    """Return the likely number of precursors, and the largest cohort total at any harvest."""
    growth = _ASSUMED_GROWTH if not samples.generations and samples.times[0] > 0 else 1
    return samples.precursor_count / growth, samples.cohort_totals.max()
