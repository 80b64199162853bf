"""Bounded Levenberg–Marquardt for a batch of points.

Rows are independent, so no result depends on the rest of the batch. Each block's local coordinates
are eliminated first (a Schur complement), which makes a step's cost linear in the number of blocks.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints, compile_inline, compile_kernel
from lymphofit.optimise.objective import Objective

_COST, _DAMPING, _GROWTH, _PREDICTED = range(4)  # the columns of `state`
_MAX_STEP = 1.0  # a longer step can strand a coordinate where the cost is flat
_MIN_DAMPING_FACTOR = 0.2  # after a step that achieved the predicted decrease
_INITIAL_GROWTH = 3.0  # of the damping after a rejected step; it doubles with each further one
_MAX_RETRY_COUNT, _RETRY_FACTOR = 20, 4  # the damping grows by this factor while a step is too long
_ACTIVE_SET_ROUNDS = 3  # of clamping coordinates to their bounds and solving for the rest


class Minima(NamedTuple):
    points: Floats  # [row, block, coordinate]
    costs: Floats  # [row]
    converged: Bools
    grams: Floats  # from `Objective.compute_grams`

    def select_best(self, count: int | None = None) -> Minima:
        """Return the `count` rows of lowest cost, in ascending order."""
        order = np.argsort(self.costs, kind="stable")[:count]
        return Minima._make(field[order] for field in self)


def concatenate_minima(batches: list[Minima]) -> Minima:
    return Minima(*(np.concatenate(fields) for fields in zip(*batches, strict=True)))


def minimise_batch(
    objective: Objective,
    starts: Floats,
    max_steps: int,
    tolerance: float,
    damping: float = 1e-2,
    fixed: Bools | bool = False,
) -> Minima:
    """Minimise from each of `starts`, keeping the coordinates in the mask `fixed` constant.

    A row has converged once its predicted decrease is below `tolerance` times its cost per block.
    """
    region = objective.region
    trials = np.minimum(np.maximum(starts, region.lower), region.upper, order="C")
    lower, upper = (
        np.ascontiguousarray(np.where(fixed, trials, bound))
        for bound in (region.lower, region.upper)
    )
    points, size = trials.copy(), 1 + trials.shape[2]
    grams = np.zeros((*trials.shape[:2], size, size))
    state = np.full((len(trials), 4), (np.inf, damping, 2.0, np.inf))
    running = np.ones(len(trials), np.bool_)
    rows = np.arange(len(trials))
    bounds = lower, upper, region.shared
    with np.errstate(all="ignore"):  # a trial that overflows is rejected
        for _ in range(max_steps + 1):
            trial_grams = objective.compute_grams(trials.take(rows, axis=0), rows)
            _advance_rows(
                rows, trial_grams, trials, points, grams, state, *bounds, tolerance, running
            )
            rows = running.nonzero()[0]
            if not rows.size:
                break
    costs = state[:, _COST].copy()
    return Minima(points, costs, ~running & np.isfinite(costs), grams)


@compile_kernel
def _advance_rows(
    rows: Ints,
    trial_grams: Floats,
    trials: Floats,
    points: Floats,
    grams: Floats,
    state: Floats,
    lower: Floats,
    upper: Floats,
    shared: Bools,
    tolerance: float,
    running: Bools,
) -> None:
    """Accept or reject the trial of each of `rows`, and overwrite it with the next trial."""
    block_count, size = points.shape[1:]
    step, active = np.empty((block_count, size)), np.empty((block_count, size), np.bool_)
    systems = np.empty((block_count + 1, size, size + 1))
    for i, row in enumerate(rows):
        cost = trace = 0.0
        for block in range(block_count):
            cost += trial_grams[i, block, 0, 0]
            for k in range(size + 1):
                trace += trial_grams[i, block, k, k]
        if cost < state[row, _COST] and trace < np.inf:
            if state[row, _COST] < np.inf:  # Nielsen's rule
                gain = (state[row, _COST] - cost) / state[row, _PREDICTED]
                state[row, _DAMPING] *= max(_MIN_DAMPING_FACTOR, 1 - (2 * gain - 1) ** 3)
            state[row, _COST], state[row, _GROWTH] = cost, _INITIAL_GROWTH
            for block in range(block_count):
                for a in range(size + 1):
                    for b in range(size + 1):
                        grams[row, block, a, b] = trial_grams[i, block, a, b]
                for k in range(size):
                    points[row, block, k] = trials[row, block, k]
        else:
            state[row, _DAMPING] *= state[row, _GROWTH]
            state[row, _GROWTH] *= 2

        predicted, cost = 0.0, state[row, _COST]
        for _ in range(_MAX_RETRY_COUNT if 0 < cost < np.inf else 0):
            damping = state[row, _DAMPING] * cost / block_count
            gram, point = grams[row], points[row]
            predicted = _compute_step(
                gram, point, lower[row], upper[row], shared, damping, systems, active, step
            )
            if predicted >= 0:
                break
            state[row, _DAMPING] *= _RETRY_FACTOR
        state[row, _PREDICTED] = predicted
        running[row] = predicted > tolerance * cost / block_count
        for block, k in np.ndindex(step.shape):
            trial = points[row, block, k] + step[block, k]
            trials[row, block, k] = min(max(trial, lower[row, block, k]), upper[row, block, k])


@compile_inline
def _compute_step(
    grams: Floats,
    point: Floats,
    lower: Floats,
    upper: Floats,
    shared: Bools,
    damping: float,
    systems: Floats,
    active: Bools,
    step: Floats,
) -> float:
    """Fill `step`, and return the predicted decrease in cost, or -1 if the step is too long."""
    block_count, size = point.shape
    for k in range(size):
        total_gradient = 0.0
        for block in range(block_count):
            total_gradient += grams[block, 0, 1 + k] * (lower[block, k] < upper[block, k])
        for block in range(block_count):
            gradient = total_gradient if shared[k] else grams[block, 0, 1 + k]
            on_lower = point[block, k] <= lower[block, k]
            on_upper = point[block, k] >= upper[block, k]
            active[block, k] = (on_lower and gradient >= 0) or (on_upper and gradient <= 0)
            step[block, k] = 0.0

    for _ in range(_ACTIVE_SET_ROUNDS):
        _solve_damped(grams, shared, damping, systems, active, step)
        crossed = False
        for block, k in np.ndindex(step.shape):
            down, up = lower[block, k] - point[block, k], upper[block, k] - point[block, k]
            clipped = min(max(step[block, k], down), up)
            if clipped != step[block, k]:
                step[block, k], active[block, k], crossed = clipped * (1 + 1e-12), True, True
        if not crossed:
            break

    predicted = 0.0
    for block, a in np.ndindex(step.shape):
        if not abs(step[block, a]) <= _MAX_STEP:
            return -1.0
        predicted -= 2 * step[block, a] * grams[block, 0, 1 + a]
        for b in range(size):
            predicted -= step[block, a] * grams[block, 1 + a, 1 + b] * step[block, b]
    return predicted


@compile_inline
def _solve_damped(
    grams: Floats, shared: Bools, damping: float, systems: Floats, active: Bools, step: Floats
) -> None:
    """Solve the damped normal equations for the coordinates whose bounds are not `active`."""
    block_count, size = step.shape
    reduced = systems[block_count]
    reduced[:] = 0.0
    for block in range(block_count):
        system = systems[block]
        for a in range(size):
            system[a, size] = 0.0 if active[block, a] else -grams[block, 0, 1 + a]
            for b in range(size):
                is_active = active[block, a] or active[block, b]
                system[a, b] = 0.0 if is_active else grams[block, 1 + a, 1 + b]
                if active[block, b] and not active[block, a]:
                    system[a, size] -= grams[block, 1 + a, 1 + b] * step[block, b]
            system[a, a] += damping
        for k in range(size):
            if not shared[k]:
                _eliminate_pivot(system, k)
        for a in range(size):
            for b in range(size + 1 if shared[a] else 0):
                reduced[a, b] += system[a, b]
    for k in range(size):
        if shared[k]:
            _eliminate_pivot(reduced, k)
    for block, a in np.ndindex(step.shape):
        if not active[block, a]:
            step[block, a] = reduced[a, size] if shared[a] else systems[block, a, size]
            for b in range(0 if shared[a] else size):
                step[block, a] -= systems[block, a, b] * reduced[b, size]


@compile_inline
def _eliminate_pivot(system: Floats, pivot: int) -> None:
    """Apply one step of Gauss–Jordan elimination to `system`."""
    scale = 1 / system[pivot, pivot]
    for b in range(system.shape[1]):
        system[pivot, b] *= scale
    for a in range(len(system)):
        factor = system[a, pivot]
        if a != pivot and factor != 0:
            for b in range(system.shape[1]):
                system[a, b] -= factor * system[pivot, b]
