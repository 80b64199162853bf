"""A multi-start search for the global optimum, which needs no starting values."""

from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.optimise.levenberg_marquardt import Minima, concatenate_minima, minimise_batch
from lymphofit.optimise.objective import Objective
from lymphofit.parallel import Progress, ignore_progress, run_tasks

_COST_TOL = 0.01  # costs within this relative difference are the same optimum
_STARTS_PER_TASK = 24  # constant, so that results do not depend on the number of workers
_COARSE_TOL, _FINE_TOL = 3e-4, 1e-8  # while exploring, and for the best optimum
_LOW_DAMPING, _HIGH_DAMPING = 1e-4, 1.0  # the initial damping near an optimum, and far from one
_MAX_STEPS = 60  # only a flat valley takes more
_MAX_ROUNDS = 6  # of any loop that repeats while it improves; real data need one or two

_FIRST_STEPS, _LATER_STEPS = 7, (7, 14, 28)  # steps between prunings
_INITIAL_GAIN = 0.2  # the fraction of its cost that a start is assumed to lose in its second stage
_EXTRAPOLATED_STAGES = 4  # a start is pruned if it would need more to reach the best cost

_HOP_WIDTH = 2  # related coordinates, such as a centre and a spread, tend to be adjacent
_HOPS_PER_COORDINATE = 8
_PROPOSAL_COUNT = 7  # blocks whose separate optimum is tried as the shared one, besides the median
_JOINT_TASK_COUNT = 4  # among which the proposals are split; each adds overhead
_SHARED_TOL = 0.01  # after a smaller change in the shared values, searches would repeat themselves
_WARM_UP_STEPS = 10  # in which the blocks adjust to a proposal before it is released


class SearchResult(NamedTuple):
    best: Minima  # one row
    end_points: Floats  # of all local minimisations
    start_count: int
    agreed_count: int  # starts that reached the best


def search_optimum(
    objective: Objective,
    start_count: int,
    seed: int,
    jobs: int | None = 1,
    progress: Progress = ignore_progress,
) -> SearchResult:
    if len(objective.region.lower) == 1:
        minima = _search_block(objective, start_count, seed, None, jobs, progress)
    else:
        minima, start_count = _search_jointly(objective, start_count, seed, jobs, progress)
    best = refine_optimum(objective, minima.select_best(1).points)
    agrees = minima.costs[:start_count] <= best.costs[0] * (1 + _COST_TOL) + 1e-9
    end_points = minima.points[np.isfinite(minima.costs)]
    return SearchResult(best, end_points, start_count, max(int(agrees.sum()), 1))


def refine_optimum(objective: Objective, point: Floats) -> Minima:
    """Minimise to the fine tolerance from `point`, a batch of one that is near its optimum."""
    best = minimise_batch(objective, point, _MAX_STEPS, _FINE_TOL, _LOW_DAMPING)
    for _ in range(_MAX_ROUNDS):
        if best.converged[0]:
            break
        previous_cost = best.costs[0]
        best = minimise_batch(objective, best.points, _MAX_STEPS, _FINE_TOL, _LOW_DAMPING)
        # Slow progress along a flat valley changes no conclusion; the intervals show the valley.
        best.converged[0] |= best.costs[0] > previous_cost * (1 - _COARSE_TOL)
    return best


def _sample_latin_hypercube(
    low: Floats, high: Floats, count: int, rng: np.random.Generator
) -> Floats:
    # scipy.stats.qmc has one, but importing it takes fifty times as long as a search.
    strata = rng.random((count, *low.shape)).argsort(axis=0)
    return low + (high - low) * (strata + rng.random(strata.shape)) / count


def _minimise_with_pruning(
    objective: Objective, fixed: Bools, best_cost: float, starts: Floats
) -> Minima:
    """Minimise in stages, dropping the `starts` that improve too slowly to reach `best_cost`."""
    minima = minimise_batch(objective, starts, _FIRST_STEPS, _COARSE_TOL, _HIGH_DAMPING, fixed)
    gain = minima.costs * _INITIAL_GAIN
    for stage, steps in enumerate(_LATER_STEPS):
        best_cost = min(best_cost, minima.costs.min())
        costs = minima.costs
        with np.errstate(invalid="ignore"):
            can_reach_best = ~minima.converged & (costs - _EXTRAPOLATED_STAGES * gain <= best_cost)
            # A start near `best_cost` with a small `gain` is in the basin of the best start.
            is_redundant = (costs > best_cost) & (costs + gain < best_cost * (1 + 2 * _COST_TOL))
        rows = np.flatnonzero(can_reach_best & ~(is_redundant & (stage > 0)))
        if not rows.size:
            break
        continued = minimise_batch(objective, minima.points[rows], steps, _COARSE_TOL, fixed=fixed)
        gain[rows] = minima.costs[rows] - continued.costs
        for field, new in zip(minima, continued, strict=True):
            field[rows] = new
    return minima


def _search_block(
    objective: Objective,
    start_count: int,
    seed: int,
    anchor: Floats | None,
    jobs: int | None = 1,
    progress: Progress = ignore_progress,
) -> Minima:
    """Search from random starts, then by basin hopping. `anchor` fixes the shared coordinates."""
    region, rng = objective.region, np.random.default_rng(seed)
    fixed = region.shared & (anchor is not None)

    def minimise_starts(points: Floats, best_cost: float, stage: str) -> Minima:
        points = points if anchor is None else np.where(fixed, anchor, points)
        batches = np.array_split(points, ceil(len(points) / _STARTS_PER_TASK))
        work = partial(_minimise_with_pruning, objective, fixed, best_cost)
        return concatenate_minima(run_tasks(work, batches, jobs, progress, stage))

    low, high = region.start
    starts = _sample_latin_hypercube(low, high, start_count, rng)
    minima = minimise_starts(starts, np.inf, "Searching")
    # Better optima often differ in a coordinate or two, and lie outside `region.start`. A hop
    # redraws adjacent coordinates anywhere within their bounds.
    size = region.shared.size
    hop_count = min(start_count, _HOPS_PER_COORDINATE * size)
    for _ in range(_MAX_ROUNDS if hop_count else 0):
        best = minima.select_best(1)
        redrawn = (np.arange(size) - np.arange(hop_count)[:, None, None]) % size < _HOP_WIDTH
        draws = _sample_latin_hypercube(region.lower, region.upper, hop_count, rng)
        hopped = minimise_starts(np.where(redrawn, draws, best.points), best.costs[0], "Refining")
        minima = concatenate_minima([minima, hopped])
        if hopped.costs.min() >= best.costs[0] * (1 - _COST_TOL / 2):
            break
    return minima


def _search_jointly(
    objective: Objective, start_count: int, seed: int, jobs: int | None, progress: Progress
) -> tuple[Minima, int]:
    """Search from the blocks' separate optima; return the minima and the number of joint starts.

    A random joint start would rarely be good in every block at once.
    """
    region = objective.region

    def search_blocks(anchors: list[Floats | None], stage: str) -> Floats:
        tasks = [(objective.select_block(block), anchor) for block, anchor in enumerate(anchors)]
        work = partial(_find_block_optimum, start_count, seed)
        return np.array(run_tasks(work, tasks, jobs, progress, stage, portable=True))

    separate = search_blocks([None] * len(region.lower), "Fitting each condition")
    proposals = separate[:1]
    if region.shared.any():
        proposals = _propose_shared_values(separate, region.is_free, seed)
    proposed = np.where(region.shared, proposals[:, None], separate)
    batches = np.array_split(proposed, min(len(proposed), _JOINT_TASK_COUNT))
    work = partial(_minimise_proposals, objective)
    minima = concatenate_minima(run_tasks(work, batches, jobs, progress, "Joining"))
    for _ in range(_MAX_ROUNDS if region.shared.any() else 0):
        best = minima.select_best(1)
        candidates = search_blocks(list(best.points[0]), "Refining each condition")
        costs = objective.compute_grams(candidates[None], np.zeros(1, np.int64))[0, :, 0, 0]
        is_better = costs < best.grams[0, :, 0, 0] * (1 - _COST_TOL)
        if not is_better.any():
            break
        mixed = np.where(is_better[:, None], candidates, best.points)
        improved = minimise_batch(objective, mixed, _MAX_STEPS, _COARSE_TOL)
        minima = concatenate_minima([minima, improved])
        if np.abs(improved.points - best.points)[..., region.shared].max() < _SHARED_TOL:
            break
    return minima, len(proposals)


def _minimise_proposals(objective: Objective, starts: Floats) -> Minima:
    fixed = objective.region.shared
    adjusted = minimise_batch(objective, starts, _WARM_UP_STEPS, _COARSE_TOL, _HIGH_DAMPING, fixed)
    return minimise_batch(objective, adjusted.points, _MAX_STEPS, _COARSE_TOL)


def _propose_shared_values(separate: Floats, is_free: Bools, seed: int) -> Floats:
    """Return candidates for the shared values: the median of the `separate` optima, and a few."""
    median = np.nanmedian(np.where(is_free, separate, np.nan), axis=0)
    blocks = np.random.default_rng(seed).permutation(len(separate))[:_PROPOSAL_COUNT]
    return np.vstack([median, np.where(is_free, separate, median)[blocks]])


def _find_block_optimum(
    start_count: int, seed: int, task: tuple[Objective, Floats | None]
) -> Floats:
    objective, anchor = task
    return _search_block(objective, start_count, seed, anchor).select_best(1).points[0, 0]
