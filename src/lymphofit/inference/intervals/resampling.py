"""Bootstraps: refits to simulated errors, or to resampled wells as in published work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.inference.problem import Problem
from lymphofit.inference.stacks import concatenate_samples
from lymphofit.inference.uncertainty.sandwich import Sandwich
from lymphofit.measurement.samples import Samples
from lymphofit.optimise import minimise_batch
from lymphofit.parallel import Progress, run_tasks

_BATCH_SIZE = 100  # refits per task
_MAX_STEPS, _TOLERANCE = 40, 1e-5  # a refit starts near its optimum, and only quantiles are used

# (generator, number of resamples) -> each condition's wells as [resample, time, group, replicate]
type Sampler = Callable[[np.random.Generator, int], list[Floats]]


@dataclass(frozen=True)
class _ResampledProblem(Problem):
    """Each row of a batch has its own data, concatenated in time as one long experiment."""

    resampled: tuple[Samples, ...]  # by stack

    def compute_residuals(self, stack: int, expected: Floats, rows: Ints) -> tuple[Floats, Floats]:
        all_rows = np.zeros(self.resampled[stack].index.size).reshape(-1, expected.shape[1])
        all_rows[rows] = expected
        residuals = self.noise.residuals(self.resampled[stack], self.dispersion)
        residual, slope = residuals(all_rows.reshape(1, -1))
        return residual.reshape(all_rows.shape)[rows], slope.reshape(all_rows.shape)[rows]


def refit_resamples(
    problem: Problem,
    point: Floats,
    sampler: Sampler,
    count: int,
    seed: int,
    jobs: int | None,
    progress: Progress,
) -> Floats:
    """Return the optimum of each of `count` resamples, minimising from `point`."""
    tasks = [(first, min(_BATCH_SIZE, count - first)) for first in range(0, count, _BATCH_SIZE)]
    work = partial(_refit_batch, problem, point, sampler, seed)
    return np.concatenate(run_tasks(work, tasks, jobs, progress, "Resampling"))


def _refit_batch(
    problem: Problem, point: Floats, sampler: Sampler, seed: int, task: tuple[int, int]
) -> Floats:
    first, count = task
    resamples = sampler(np.random.default_rng([seed, first]), count)
    stacked = tuple(
        concatenate_samples([samples] * count, list(np.concatenate(resamples[members], axis=1)))
        for members, _, samples in problem.stacks
    )
    resampled = _ResampledProblem(**problem.__getstate__(), resampled=stacked)
    return minimise_batch(resampled, np.tile(point, (count, 1, 1)), _MAX_STEPS, _TOLERANCE).points


def simulate_errors(sandwich: Sandwich, rng: np.random.Generator, count: int) -> list[Floats]:
    """Draw sample means about the fit from the error model, whose scale is drawn too."""
    df = sandwich.degrees_of_freedom
    scale = np.sqrt(df / rng.chisquare(df, count))
    pattern_count = len(sandwich.sample_errors[0].patterns)
    common = rng.standard_normal((*sandwich.common.shape, pattern_count, count))
    resamples = []
    for errors, model in zip(sandwich.sample_errors, sandwich.error_models, strict=True):
        samples, level = errors.grid.samples, errors.grid.level
        local, common_index = sandwich.common.match_sources(samples)
        sources = rng.standard_normal((len(level) + 2, len(samples.groups), pattern_count, count))
        fraction = errors.common_fraction
        sources[local] *= np.sqrt(1 - fraction)
        sources[local] += np.sqrt(fraction) * common[common_index]

        root = np.linalg.cholesky(errors.well_covariance + 1e-9 * np.eye(len(samples.groups)))
        error = root @ rng.standard_normal((*level.shape, count))
        for index, pattern in enumerate(errors.patterns):
            error += errors.sds[index] * pattern.compute_offsets(sources[:, :, index])
        error *= scale * samples.to_grid(samples.weight**-0.5)[..., None]
        standardised = level + error.transpose(2, 0, 1)
        means = model.scale.to_counts(standardised * samples.to_grid(samples.relative_sd))
        resamples.append(np.where(np.isnan(samples.wells), np.nan, means[..., None]))
    return resamples


def resample_wells(problem: Problem, rng: np.random.Generator, count: int) -> list[Floats]:
    """Draw whole wells with replacement within each harvest."""
    resamples = []
    for samples in problem.conditions:
        time_count, _, replicate_count = samples.wells.shape
        well_counts = (~np.isnan(samples.wells).all(axis=1)).sum(axis=1)
        shape = count, time_count, 1, replicate_count
        indices = rng.integers(well_counts[:, None, None], size=shape)
        wells = np.take_along_axis(samples.wells[None], indices, axis=3)
        resamples.append(np.where(np.isnan(wells + samples.wells), samples.wells, wells))
    return resamples
