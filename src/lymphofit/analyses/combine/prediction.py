"""One combination's parameters and counts, from its control and single treatments alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.analyses.multifit.measures import ConditionFit, compute_joint_covariance
from lymphofit.arrays import Bools, Floats, Group
from lymphofit.inference.curves import predict_curves
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.measurement.samples import Samples
from lymphofit.response import ResponseModel
from lymphofit.stats.additivity import AdditivePrediction, predict_combination

# The prior scales of a treatment's change in a log parameter. A treatment cannot change the number
# of seeded cells, and that prior stabilises the other parameters if there is no harvest at time 0.
_PRIOR_SCALE, _PRECURSOR_PRIOR_SCALE = 0.1, 0.005


@dataclass(frozen=True)
class LogTransform:
    """Takes the log of each parameter whose `lower` bound is positive, and rescales the others."""

    lower: Floats
    upper: Floats

    @property
    def _widths(self) -> Floats:
        return np.where(self.upper > self.lower, self.upper - self.lower, 1)

    def restore_values(self, logs: Floats) -> Floats:
        """Invert the transform, and clip to the bounds, so that no fraction exceeds 1."""
        values = np.where(self.lower > 0, np.exp(logs), logs * self._widths)
        return values.clip(self.lower, self.upper)

    def compute_derivatives(self, values: Floats) -> Floats:
        """Return the derivative of each of `values` by its transformed value."""
        return np.where(self.lower > 0, values, self._widths)

    def transform_estimates(self, cultures: Sequence[ConditionFit]) -> tuple[Floats, Floats]:
        """Return the transformed `[culture, parameter]`, and the covariance of it flattened."""
        values = np.array([culture.estimate.values for culture in cultures])
        logs = np.where(self.lower > 0, np.log(values.clip(1e-300)), values / self._widths)
        derivatives = self.compute_derivatives(values).ravel()
        derivatives[derivatives == 0] = 1  # a responding fraction of 0, which has no variance
        covariance = compute_joint_covariance(cultures).reshape(derivatives.size, -1)
        return logs, covariance / np.outer(derivatives, derivatives)


@dataclass(frozen=True)
class CombinationPrediction:
    components: Sequence[ConditionFit]  # the control, then each treatment alone

    @property
    def model(self) -> ResponseModel:
        return self.components[0].fit.model

    @cached_property
    def transform(self) -> LogTransform:
        bounds = np.array([culture.estimate.bounds for culture in self.components])
        return LogTransform(bounds.min(axis=(0, 1)), bounds.max(axis=(0, 1)))

    @cached_property
    def log_prediction(self) -> AdditivePrediction:
        is_precursor = [parameter.founders for parameter in self.model.parameters]
        scales = np.where(is_precursor, _PRECURSOR_PRIOR_SCALE, _PRIOR_SCALE)
        return predict_combination(*self.transform.transform_estimates(self.components), scales)

    @cached_property
    def values(self) -> Floats:
        return np.where(self._is_zero, 0, self.transform.restore_values(self.log_prediction.values))

    @cached_property
    def covariance(self) -> Floats:
        derivatives = self.transform.compute_derivatives(self.values) * ~self._is_zero
        return self.log_prediction.covariance * np.outer(derivatives, derivatives)

    def predict_curves(
        self, template: Samples, times: Floats, groups: Sequence[Group]
    ) -> dict[str, Floats]:
        """Return `predicted` and its bands as `[time, group]`, for wells like `template`."""
        # New wells have the mean scatter of the components' wells.
        error_models = [culture.uncertainty.error_model for culture in self.components]
        error_model = replace(
            error_models[0],
            kappa=float(np.mean([model.kappa for model in error_models])),
            degrees_of_freedom=float(np.mean([model.degrees_of_freedom for model in error_models])),
            absorbed_fraction=0.0,  # the curve was fitted to none of the new wells' harvests
        )
        model = adapt_model_to_samples(self.model, template)
        return predict_curves(model, self.values, times, groups, self.covariance, error_model)

    @property
    def _is_zero(self) -> Bools:
        """True for the responding fraction, if a treatment alone stops all division."""
        is_response = [name == self.model.response_parameter for name in self.model.names]
        return np.array(is_response) & any(culture.is_undivided for culture in self.components)
