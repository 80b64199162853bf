"""The interface of a response model, which is all that other packages use of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose, isfinite

import numpy as np

from lymphofit.arrays import Floats, Group, Ints
from lymphofit.errors import InputError, find_name, format_truncated_list
from lymphofit.labels import Setting
from lymphofit.response.parameter_groups import NormalTimer, ParameterGroup, Timer

STATES = ("live", "quiescent", "dead")
LIVE, QUIESCENT, DEAD = range(len(STATES))
_POSITIVE_RANGE, _REAL_RANGE = (1e-6, 1e15), (-1e300, 1e300)  # valid values, whatever the bounds
_TIMER_SUFFIXES = ((Timer, "_median", "_sigma"), (NormalTimer, "_mean", "_sd"))


@dataclass(frozen=True)
class Prior:
    """A weak normal prior, which determines a parameter only where the data do not.

    Attributes
    ----------
    centre
        The prior's centre, in the parameter's unit.
    sd
        The SD, in the same unit; or of the natural log, if the parameter's lower bound is positive.
    """

    centre: float
    sd: float


@dataclass(frozen=True)
class Parameter:
    """The declaration of one parameter of a response model.

    Attributes
    ----------
    name
        The keyword under which the model's function receives the value.
    bounds
        The default limits of a fit. With a positive lower bound, the fit uses the log scale.
    unit, meaning
        For tables and reports.
    start
        The range from which starting values are drawn; by default `bounds`.
    positive
        Whether only positive values are valid.
    fraction
        Whether only 0 to 1 is valid. 1 is then a natural limit, and not merely a bound.
    founders
        Whether this is the precursor number. `bounds` and `start` are then multiples of the data's
        cohort total.
    default
        The value at which the parameter is locked unless the user gives it bounds.
    idle_at
        `(name, value)`: the parameter has no effect while that other parameter has that value.
    advice
        The data that would help if the parameter is poorly determined.
    label
        A short description for use within a sentence; by default `name`.
    prior
        A weak prior, if any.
    refinement
        Whether it serves only to keep other estimates unbiased, so that a wide interval needs no
        warning.
    neutral
        The value that switches its effect off, which is assumed where values are given without it.
    possible
        The range of valid values, where `positive` and `fraction` do not describe it.
    """

    name: str
    bounds: tuple[float, float]
    unit: str = ""
    meaning: str = ""
    start: tuple[float, float] | None = None
    positive: bool = False
    fraction: bool = False
    founders: bool = False
    default: float | None = None
    idle_at: tuple[str, float] | None = None
    advice: str = ""
    label: str = ""
    prior: Prior | None = None
    refinement: bool = False
    neutral: float | None = None
    possible: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not (isfinite(low) and isfinite(high) and low < high):
            cause = f"The bounds of {self.name} are {low:g} to {high:g}."
            remedy = "Give two finite numbers, the lower first."
            raise InputError(cause, remedy, code="response.bad_bounds")
        if (prior := self.prior) and not (prior.sd > 0 and low <= prior.centre <= high):
            cause = f"The prior of {self.name} has centre {prior.centre:g} and SD {prior.sd:g}."
            remedy = "Give a centre within the bounds, and an SD above 0."
            raise InputError(cause, remedy, code="response.bad_prior")
        object.__setattr__(self, "label", self.label or self.name)

    def validate_value(self, value: float) -> float:
        default_range = (
            (0, 1) if self.fraction else _POSITIVE_RANGE if self.positive else _REAL_RANGE
        )
        low, high = self.possible or default_range
        if not low <= value <= high:
            cause = f"{self.name} cannot be {value:g}."
            raise InputError(cause, f"Give {low:g} to {high:g}.", code="response.bad_value")
        return value


class ResponseModel(ABC):
    """The base class of response models, which map parameter values to expected counts.

    `response_model` builds one from a plain function.

    Attributes
    ----------
    name, title
        The identifier in settings and tables, and the title in reports.
    parameters
        The declarations, in the order of a parameter vector.
    description
        A sentence or two for biologists.
    start_count
        The default number of starts: enough to find the best optimum of real data.
    is_lymphocyte_model
        Whether it predicts every generation, `total` and `STATES`, over days. Any other model may
        predict only the groups of the data, and may describe faster cells.
    response_parameter
        The name of the parameter that is 0 where no cell divides.
    extended_model
        The name of a model in which this one is nested, and against which it can be tested.
    """

    name: str
    title: str
    parameters: tuple[Parameter, ...]
    description: str = ""
    start_count: int = 64
    is_lymphocyte_model: bool = False
    response_parameter: str | None = None
    extended_model: str | None = None

    @abstractmethod
    def predict_batch(
        self, values: Floats, times: Floats, groups: Sequence[Group], free: Ints
    ) -> Floats:
        """Compute the expected counts and their Jacobian for a batch of parameter vectors.

        Parameters
        ----------
        values
            The parameter vectors, as `[row, parameter]`.
        times
            Hours, ascending.
        groups
            The generations in order, the last of which pools all later ones, and then names.
        free
            The indices of the parameters whose derivatives are required.

        Returns
        -------
        ndarray
            `[row, time, group, 1 + parameter]`: each expected count, then its derivatives.
        """

    def predict_counts(self, values: Floats, times: Floats, groups: Sequence[Group]) -> Floats:
        """Return the expected counts as `[time, group]` for the parameter vector `values`."""
        cells = self.predict_batch(values[None], times, groups, np.empty(0, np.int64))
        return cells[0, :, :, 0].clip(0)

    def predict_states(self, values: Floats, times: Floats, last_generation: int) -> Floats:
        """Return the cells as `[state, time, generation]`, in the order of `STATES`."""
        cause = "Only built-in models have these states."
        raise InputError(cause, "Use result.predict(times).", code="response.no_states")

    def constrain_values(self, values: Floats) -> Floats:
        """Return the effective `values`, for a model in which one parameter limits another."""
        return values

    @cached_property
    def parameter_groups(self) -> tuple[ParameterGroup, ...]:
        """A partition of all parameters but the precursor number.

        By default, each `x_median` with `x_sigma`, or `x_mean` with `x_sd`, is a group, and a timer
        if it is in hours. Any other parameter is a group of its own.
        """
        groups = [_infer_parameter_group(p, self.names) for p in self.parameters if not p.founders]
        spreads = {name for group in groups for name in group.parameters[1:]}
        return tuple(group for group in groups if group.centre not in spreads)

    @property
    def timers(self) -> tuple[Timer, ...]:
        """The parameter groups that define a distribution in time."""
        return tuple(group for group in self.parameter_groups if isinstance(group, Timer))

    def find_inactive_parameters(self, locked: Mapping[str, float]) -> list[str]:
        """Return the names of the parameters that have no effect at the `locked` values."""
        switches = {p.name: p.idle_at for p in self.parameters if p.idle_at}
        return [name for name, (switch, value) in switches.items() if locked.get(switch) == value]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def get_parameter(self, name: str) -> Parameter:
        names = self.names
        return self.parameters[names.index(find_name(f"{self.title} parameter", name, names))]

    def build_vector(self, values: Mapping[str, float]) -> Floats:
        """Return `values` in the model's order; default, neutral or inactive ones are optional."""
        by_name = {p.name: p.neutral for p in self.parameters if p.neutral is not None}
        by_name |= {p.name: p.default for p in self.parameters if p.default is not None}
        for name, value in values.items():
            parameter = self.get_parameter(name)
            by_name[parameter.name] = parameter.validate_value(value)
        for name in self.find_inactive_parameters(by_name):
            by_name.setdefault(name, self.get_parameter(name).bounds[1])
        if missing := [name for name in self.names if name not in by_name]:
            cause = f"{self.title} needs a value for {format_truncated_list(missing, 20)}."
            remedy = t"Give each one, as in {Setting('values', {missing[0]: 'VALUE'})}."
            raise InputError(cause, remedy, code="response.missing_values")
        vector = np.array([by_name[name] for name in self.names], float)
        limits, inactive = self.constrain_values(vector), self.find_inactive_parameters(by_name)
        for name, value, limit in zip(self.names, vector, limits, strict=True):
            if not isclose(value, limit) and name not in inactive:
                cause = f"{name} cannot be {value:g} beside the other values."
                remedy = t"Its limit there is {limit:.3g}."
                raise InputError(cause, remedy, code="response.inconsistent_values")
        return vector

    def __repr__(self) -> str:
        return f"{self.title}({', '.join(self.names)})"


def _infer_parameter_group(parameter: Parameter, names: Sequence[str]) -> ParameterGroup:
    """Return the group whose centre is `parameter`, inferred from the suffixes of `names`."""
    name, label = parameter.name, parameter.label
    effects = f"{label} is higher", f"{label} is lower"
    for timer_type, centre, spread in _TIMER_SUFFIXES:
        stem = name.removesuffix(centre)
        if stem != name and stem + spread in names:
            group_type = timer_type if parameter.unit == "h" else ParameterGroup
            group_label = stem if label == name else label
            return group_type(stem, group_label, (name, stem + spread), *effects)
    return ParameterGroup(name, label, (name,), *effects)
