"""The parameters and derived quantities that are compared, and their estimates in one condition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.estimate_text import format_heading
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.scope import is_non_dividing
from lymphofit.arrays import Floats
from lymphofit.inference.estimate import LOCKED, OK, Estimate, Uncertainty
from lymphofit.inference.quantities import compute_quantities
from lymphofit.measurement.samples import Samples
from lymphofit.response import Parameter, ResponseModel
from lymphofit.stats.estimates import ScaledEstimates
from lymphofit.stats.table import SCALES, IntervalEstimate

# The weight of a spread or a derived quantity in the adjustment for multiple comparisons, against
# 1 for a timer. They are rarely of primary interest, and would cost the timers half their power.
MINOR_WEIGHT = 0.25
_MIN_INDEPENDENT_FRACTION = 0.05
# The responding fraction where no cell divides, as (estimate, lower, upper, lower_open,
# upper_open). Its log must be finite, and the counts exclude more than a few percent.
_NO_RESPONSE = 0.01, 0.01, 0.05, True, False


class Measure(NamedTuple):
    """A parameter or a derived quantity, with the model's labels for it."""

    name: str
    label: str
    unit: str
    increase_phrase: str  # the meaning of a larger value, such as "cells die later"
    decrease_phrase: str
    weight: float = MINOR_WEIGHT
    is_fraction: bool = False  # shown as a percentage

    @property
    def heading(self) -> str:
        return format_heading(Parameter(self.name, (0, 1), self.unit, label=self.label))

    def describe_change(self, increases: bool) -> str:
        return self.increase_phrase if increases else self.decrease_phrase


QUANTITIES = (
    Measure("mean_divisions", "mean number of divisions", "", "survivors average more divisions",
            "survivors average fewer divisions"),
    Measure("peak_cells", "peak number of cells", "cells", "cell numbers peak higher",
            "cell numbers peak lower"),
    Measure("peak_time", "time of the peak", "h", "cell numbers peak later",
            "cell numbers peak earlier"),
)  # fmt: skip


def list_parameter_measures(model: ResponseModel) -> list[Measure]:
    """Return the parameters of `model`, except precursor counts and refinements' spreads."""
    measures = []
    for group in model.parameter_groups:
        for parameter in map(model.get_parameter, group.parameters):
            labels = parameter.name, parameter.label, parameter.unit
            if parameter.name == group.centre:
                weight = MINOR_WEIGHT if parameter.refinement else 1.0
                phrases = group.increase_text, group.decrease_text
                measures.append(Measure(*labels, *phrases, weight, parameter.fraction))
            elif not parameter.refinement:
                subject = f"the {parameter.label} is"
                measures.append(Measure(*labels, f"{subject} larger", f"{subject} smaller"))
    return measures


@dataclass(frozen=True)
class ConditionFit:
    """One condition's `estimate`, and the `fit` that holds it."""

    fit: FitResult
    estimate: Estimate

    @property
    def uncertainty(self) -> Uncertainty:
        assert self.estimate.uncertainty
        return self.estimate.uncertainty

    @property
    def degrees_of_freedom(self) -> float:
        return self.uncertainty.error_model.degrees_of_freedom

    @property
    def samples(self) -> Samples:
        return self.fit.plan.observations.conditions[self.estimate.condition]

    @property
    def has_absolute_counts(self) -> bool:
        return self.samples.whole is None

    @property
    def is_undivided(self) -> bool:
        return is_non_dividing(self.fit.model, self.estimate)

    @cached_property
    def parameters(self) -> dict[str, IntervalEstimate]:
        """The positive parameters that are neither locked, shared nor unobservable."""
        rows, estimate, model = {}, self.estimate, self.fit.model
        skipped = *self.fit.plan.shared, *self.fit.plan.unobservable
        for index, parameter in enumerate(model.parameters):
            value, interval = estimate.values[index], self.uncertainty.intervals[index]
            is_free = estimate.status[index] != LOCKED and parameter.name not in skipped
            if parameter.fraction and interval.upper == 1:  # a true limit, not only a bound
                interval = interval._replace(upper_open=False)
            if is_free and value > 0 and estimate.bounds[0, index] >= 0:
                precision = self.degrees_of_freedom, self._independent_fractions[index]
                rows[parameter.name] = IntervalEstimate(value, *interval, *precision)
        if self.is_undivided:
            name = model.response_parameter or ""
            rows[name] = IntervalEstimate(*_NO_RESPONSE, self.degrees_of_freedom)
        return rows

    def compute_quantities(self, end_time: float) -> dict[str, IntervalEstimate]:
        """Derive quantities up to `end_time`, which must be common to all compared conditions."""
        rows, precision = {}, (self.degrees_of_freedom, np.median(self._independent_fractions))
        for row in compute_quantities(self.fit.model, self.estimate, self.samples, end_time):
            if row.estimate > 0 and (self.has_absolute_counts or row.name == "mean_divisions"):
                interval = row.lower, row.upper, row.lower <= 0, row.status != OK
                rows[row.name] = IntervalEstimate(row.estimate, *interval, *precision)
        return rows

    @cached_property
    def _independent_fractions(self) -> Floats:
        common = (self.uncertainty.factors.common_loadings**2).sum(axis=1)
        variances = np.diag(self.uncertainty.covariance).clip(1e-300)
        return (1 - common / variances).clip(_MIN_INDEPENDENT_FRACTION)


def index_condition_fits(fits: Iterable[FitResult]) -> dict[str, ConditionFit]:
    pairs = ((fit, estimate) for fit in fits for estimate in fit.estimates)
    return {estimate.condition: ConditionFit(fit, estimate) for fit, estimate in pairs}


def scale_parameter(cultures: Iterable[ConditionFit], name: str) -> ScaledEstimates:
    """Return the parameter `name` of `cultures` on the log scale."""
    rows = pd.DataFrame([culture.parameters[name] for culture in cultures])
    return ScaledEstimates.from_rows(rows, SCALES["log"])


def compute_joint_covariance(cultures: Sequence[ConditionFit]) -> Floats:
    """Return `[culture, parameter, culture, parameter]`, with 0 between different fits."""
    covariance = np.zeros((len(cultures), cultures[0].estimate.values.size) * 2)
    for (row, one), (column, other) in product(enumerate(cultures), repeat=2):
        if one.fit is other.fit:
            covariance[row, :, column] = one.uncertainty.compute_cross_covariance(other.uncertainty)
    return covariance
