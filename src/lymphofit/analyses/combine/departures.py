"""Tests of a measured combination against its prediction.

The effects of independent treatments may add in hours, multiply, or lie between the two, and an
experiment of this size cannot tell which. A departure is therefore measured from the nearest rule.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lymphofit.analyses.combine.messages import CELL_COUNT
from lymphofit.analyses.combine.prediction import CombinationPrediction
from lymphofit.analyses.multifit.measures import ConditionFit, Measure, scale_parameter
from lymphofit.arrays import Floats
from lymphofit.inference.curves import linearise_model
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.stats.additivity import sum_changes
from lymphofit.stats.estimates import Effect, compute_conservative_effect


class DepartureTest(NamedTuple):
    parameter: str
    control: float
    expected: float
    effect: Effect  # log(measured / expected)


def compute_departures(
    prediction: CombinationPrediction, cultures: Sequence[ConditionFit], measures: Sequence[Measure]
) -> Iterator[DepartureTest]:
    """Test the cell count and `measures`. `cultures` are the components, then the combination."""
    transform, names = prediction.transform, prediction.model.names
    estimates, covariance = transform.transform_estimates(cultures)
    if cultures[-1].has_absolute_counts:
        yield _test_cell_count(prediction, cultures[-1], covariance)
    if any(culture.is_undivided for culture in cultures[:-1]):
        return

    # Shrinkage improves a prediction but would bias a test, which uses the unshrunk changes too.
    unshrunk = sum_changes(estimates[:-1])
    candidates = [prediction.log_prediction.values, unshrunk.values, unshrunk.alternatives]
    # A ratio needs true logs, which `transform` does not take where the lower bound is 0.
    log_candidates = np.log(transform.restore_values(np.vstack(candidates)).clip(1e-300))
    for name in (measure.name for measure in measures):
        if cultures[-1].is_undivided and name != prediction.model.response_parameter:
            continue  # it has no timers, and its departure is that no cell responds
        if all(name in culture.parameters for culture in cultures):
            index, scaled = names.index(name), scale_parameter(cultures, name)
            weights = np.append(-unshrunk.derivatives[:, index], 1)
            block = covariance[index :: len(names), index :: len(names)]
            differences = scaled.values[-1] - log_candidates[:, index]
            errors = scaled.compute_contrast_errors(weights, block)
            values = cultures[0].estimate.values[index], prediction.values[index]
            yield DepartureTest(name, *values, compute_conservative_effect(differences, *errors))


def _test_cell_count(
    prediction: CombinationPrediction, culture: ConditionFit, covariance: Floats
) -> DepartureTest:
    """Test the mean count over the harvests. It is that of the fit, so that misfit cancels."""
    summed, transform, samples = prediction.log_prediction, prediction.transform, culture.samples
    times, size = samples.times[samples.times > 0], summed.values.size
    model = adapt_model_to_samples(prediction.model, samples)
    groups = ["total"] if prediction.model.is_lymphocyte_model else samples.groups

    def linearise_log_count(values: Floats) -> tuple[float, Floats]:
        cells = linearise_model(model, values, times, groups, np.eye(size)).sum(axis=1).mean(0)
        total = max(cells[0], 1e-300)
        return np.log(total), cells[1:] * transform.compute_derivatives(values) / total

    measured, gradient = linearise_log_count(culture.estimate.values)
    expected, expected_gradient = linearise_log_count(prediction.values)
    control = linearise_log_count(prediction.components[0].estimate.values)[0]
    alternatives = map(linearise_log_count, transform.restore_values(summed.alternatives))
    differences = measured - np.array([expected, *(value for value, _ in alternatives)])
    variance = gradient @ covariance[-size:, -size:] @ gradient
    variance += expected_gradient @ summed.covariance @ expected_gradient
    variance -= 2 * expected_gradient @ summed.jacobian @ covariance[:-size, -size:] @ gradient
    errors = np.full(2, np.sqrt(np.maximum(variance, 1e-12)))
    degrees = np.full(2, culture.degrees_of_freedom)
    effect = compute_conservative_effect(differences, errors, degrees)
    return DepartureTest(CELL_COUNT.name, np.exp(control), np.exp(expected), effect)
