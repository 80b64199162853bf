"""A least-squares problem: a response model, a measurement model, and jointly fitted conditions."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lymphofit.arrays import Floats, Ints, compile_kernel
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.inference.stacks import Stack, build_stacks
from lymphofit.measurement.noise import NoiseModel
from lymphofit.measurement.noise.model import Residuals
from lymphofit.measurement.samples import Samples
from lymphofit.optimise import Region
from lymphofit.parameterisation import ParameterMap
from lymphofit.response import ResponseModel


@dataclass(frozen=True)
class Problem:
    """An `Objective` whose blocks are conditions. Points are `[row, condition, term]`."""

    model: ResponseModel
    noise: NoiseModel
    conditions: tuple[Samples, ...]
    parameter_map: ParameterMap
    dispersion: float

    @property
    def region(self) -> Region:
        return self.parameter_map.region

    @cached_property
    def adapted_models(self) -> list[ResponseModel]:
        return [adapt_model_to_samples(self.model, samples) for samples in self.conditions]

    @cached_property
    def prior_curvature(self) -> Floats:
        """The priors' precisions in units of the cost."""
        return self.parameter_map.prior_precision * self.noise.get_cost_unit(self.dispersion)

    @cached_property
    def stacks(self) -> list[Stack]:
        return build_stacks(self.conditions, self.noise)

    @cached_property
    def residuals(self) -> list[Residuals]:
        """The residual function of each stack."""
        return [self.noise.residuals(stack.samples, self.dispersion) for stack in self.stacks]

    def compute_grams(self, points: Floats, rows: Ints) -> Floats:
        parameter_map = self.parameter_map
        values, slopes = parameter_map.compute_values_and_slopes(points)
        grams = _compute_prior_grams(points, parameter_map.prior_centre, self.prior_curvature)
        chain = parameter_map.parameter_index, parameter_map.weight, slopes
        for stack, (members, edges, samples) in enumerate(self.stacks):
            cells = self.predict_cells(members.start, values[:, members])
            expected = cells[..., 0].take(samples.index, axis=1)
            residual, slope = self.compute_residuals(stack, expected, rows)
            _add_grams(cells, samples.index, residual, slope, *chain, members.start, edges, grams)
        return grams

    def compute_residuals(self, stack: int, expected: Floats, rows: Ints) -> tuple[Floats, Floats]:
        return self.residuals[stack](expected)

    def predict_cells(self, condition: int, values: Floats) -> Floats:
        """Map `[row, condition, parameter]` to `[row, condition × time × group, 1 + parameter]`.

        All conditions in `values` must have the times and groups of the one with index `condition`.
        """
        samples, model = self.conditions[condition], self.adapted_models[condition]
        vectors = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
        cells = model.predict_batch(vectors, samples.times, samples.groups, self.parameter_map.free)
        return np.ascontiguousarray(cells).reshape(len(values), -1, cells.shape[-1])

    def linearise_counts(self, point: Floats) -> list[tuple[Floats, Floats]]:
        """Return each condition's expected counts by sample, and their derivatives by its terms."""
        parameter_index = self.parameter_map.parameter_index
        values, slopes = self.parameter_map.compute_values_and_slopes(point[None])
        slopes = slopes[0][:, parameter_index] * self.parameter_map.weight * self.region.is_free
        pairs = []
        for index, samples in enumerate(self.conditions):
            cells = self.predict_cells(index, values[:, index : index + 1])[0, samples.index]
            pairs.append((cells[:, 0].clip(0), cells[:, 1 + parameter_index] * slopes[index]))
        return pairs

    def predict_samples(self, point: Floats) -> list[tuple[Samples, Floats]]:
        expected = [mean for mean, _ in self.linearise_counts(point)]
        return list(zip(self.conditions, expected, strict=True))

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached properties, which are faster to recompute than to pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select_block(self, block: int) -> Problem:
        parameter_map = self.parameter_map.select_condition(block)
        return replace(self, conditions=(self.conditions[block],), parameter_map=parameter_map)


@compile_kernel
def _compute_prior_grams(points: Floats, centre: Floats, curvature: Floats) -> Floats:
    row_count, condition_count, term_count = points.shape
    grams = np.zeros((row_count, condition_count, 1 + term_count, 1 + term_count))
    for row in range(row_count):
        for c in range(condition_count):
            for k in range(term_count):
                offset = points[row, c, k] - centre[c, k]
                grams[row, c, 0, 0] += curvature[c, k] * offset**2
                grams[row, c, 0, 1 + k] = grams[row, c, 1 + k, 0] = curvature[c, k] * offset
                grams[row, c, 1 + k, 1 + k] = curvature[c, k]
    return grams


@compile_kernel
def _add_grams(
    cells: Floats,
    index: Ints,
    residual: Floats,
    slope: Floats,
    parameter: Ints,
    weight: Floats,
    by_scaled: Floats,
    first_condition: int,
    edges: Ints,
    grams: Floats,
) -> None:
    """Add the samples' part of [r J]ᵀ[r J] to `grams`, for each condition of a stack."""
    columns = np.empty((1 + parameter.size, index.size))
    for row in range(len(cells)):
        for member in range(edges.size - 1):
            c = first_condition + member
            first, count = edges[member], edges[member + 1] - edges[member]
            for i in range(count):
                columns[0, i] = residual[row, first + i]
            for k in range(parameter.size):
                chain = by_scaled[row, c, parameter[k]] * weight[c, k]
                for i in range(count):
                    derivative = cells[row, index[first + i], 1 + parameter[k]]
                    columns[1 + k, i] = slope[row, first + i] * derivative * chain
            for a in range(len(columns)):
                for b in range(a + 1):
                    total = grams[row, c, a, b]
                    for i in range(count):
                        total += columns[a, i] * columns[b, i]
                    grams[row, c, a, b] = grams[row, c, b, a] = total
