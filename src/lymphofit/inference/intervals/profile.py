"""Profile likelihood, with each parameter's threshold calibrated by the error model.

A parameter is moved away from its estimate, with all others re-optimised, until the cost has risen
by the threshold: t² times its sandwich variance over the variance that the curvature implies. For
a quadratic cost this is the sandwich interval; otherwise the limits follow the cost to the bounds.

The *height* is √(cost increase / threshold). It is 1 at a limit, and nearly linear in the distance.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.inference.intervals.profile_batches import ProfileBatch
from lymphofit.optimise import minimise_batch

TRACE_STEP_COUNT = 10  # on each side of the estimate
_TRACE_EXTENT = 1.4  # times the distance to a limit, to show the curve crossing the threshold
_MAX_ROUNDS = 8  # of root finding, after which the last guess is used
_HEIGHT_TOLERANCE = 0.08  # interpolation removes most of the remaining error
_MAX_FIRST_GUESS = 1.0  # a factor of e, beyond which the quadratic approximation is no guide
_RETRY_FACTOR = 1.3  # times a limit that proved too near, as the next guess
_BRACKET_RANGE = 0.25, 0.9  # of a guess within its bracket, so that a steep side cannot stall it
_MIN_HEIGHT = 0.25  # for extrapolation, which then goes at most 4 times as far
# The inner minimisation starts near its optimum, and its error need only be a fraction of the
# threshold that is small beside _HEIGHT_TOLERANCE.
_MAX_STEPS, _DAMPING, _PRECISION = 12, 1e-3, 0.004


def find_limits(batch: ProfileBatch) -> Floats:
    """Return the distance to each limit as `[side, row]`; infinite if it reaches the bound."""
    batch, max_distance, cost = _mirror_batch(batch)
    rows, region = np.flatnonzero(max_distance > 0), batch.objective.region
    inside = _BracketEnd.from_estimate(batch, distance=0.0)
    distance = np.minimum(batch.half_width, _MAX_FIRST_GUESS)
    _solve_limits(batch, cost, max_distance, rows, inside, distance)

    # A weakly determined timer at an extreme, such as a sigma of 0.02, traps the other profiles in
    # its local valley. So retry each limit with such timers reset, and extend it if that fits.
    start = region.start
    is_extreme = batch.is_weak & ((batch.point < start[0]) | (batch.point > start[1]))
    may_be_trapped = (is_extreme & ~batch.profiled).any(axis=(1, 2))
    rows = np.flatnonzero((distance < max_distance) & may_be_trapped)
    if rows.size:
        limits = inside.extrapolate(distance, batch.slopes * batch.profiled)
        starts = np.where(batch.is_weak & ~batch.profiled, start.mean(axis=0), limits)
        points, height = _compute_heights(batch, rows, starts[rows], cost)
        inside.update(rows, height < 1 - _HEIGHT_TOLERANCE, distance, height, points)
        rows = rows[height < 1 - _HEIGHT_TOLERANCE]
        distance[rows] *= _RETRY_FACTOR
        _solve_limits(batch, cost, max_distance, rows, inside, distance)
    return np.where(distance >= max_distance, np.inf, distance).reshape(2, -1)


class _BracketEnd(NamedTuple):
    """One evaluated point on each row's profile."""

    distance: Floats
    height: Floats
    point: Floats

    @classmethod
    def from_estimate(cls, batch: ProfileBatch, distance: float) -> _BracketEnd:
        """Initialise every row with the estimate's point, a height of 0 and `distance`."""
        row_count = len(batch.profiled)
        points = np.tile(batch.point, (row_count, 1, 1))
        return cls(np.full(row_count, distance), np.zeros(row_count), points)

    def extrapolate(self, distance: Floats, slopes: Floats) -> Floats:
        """Return the points, moved along `slopes` to `distance`."""
        return self.point + slopes * (distance - self.distance)[:, None, None]

    def update(
        self, rows: Ints, mask: Bools, distance: Floats, height: Floats, points: Floats
    ) -> None:
        for field, values in zip(self, (distance[rows], height, points), strict=True):
            field[rows[mask]] = values[mask]


def _solve_limits(
    batch: ProfileBatch,
    cost: float,
    max_distance: Floats,
    rows: Ints,
    inside: _BracketEnd,
    distance: Floats,
) -> None:
    """Update `distance` in place to where the height is 1, by a safeguarded secant method."""
    outside = _BracketEnd.from_estimate(batch, distance=np.inf)
    slopes = batch.slopes
    for _ in range(_MAX_ROUNDS):
        if not rows.size:
            break
        np.minimum(distance, max_distance, out=distance)
        starts = inside.extrapolate(distance, slopes)
        points, height = _compute_heights(batch, rows, starts[rows], cost)
        inside.update(rows, height < 1, distance, height, points)
        outside.update(rows, height >= 1, distance, height, points)
        can_advance = inside.distance[rows] < max_distance[rows]
        unconverged = rows[(np.abs(height - 1) >= _HEIGHT_TOLERANCE) & can_advance]

        bracketed = np.isfinite(outside.distance)
        span = np.where(bracketed, outside.distance - inside.distance, inside.distance).clip(1e-12)
        secant = (1 - inside.height) / (outside.height - inside.height).clip(1e-9)
        secant[unconverged] = secant[unconverged].clip(*_BRACKET_RANGE)
        extrapolated = 1 / inside.height.clip(_MIN_HEIGHT) - 1
        distance[rows] = (inside.distance + span * np.where(bracketed, secant, extrapolated))[rows]
        chords = outside.point - inside.point, inside.point - batch.point
        slopes = np.where(bracketed[:, None, None], *chords) / span[:, None, None]
        rows = unconverged


def trace_profiles(batch: ProfileBatch, limits: Floats) -> tuple[Floats, Floats]:
    """Return signed distances along each row, and the cost increase there over the threshold."""
    batch, max_distance, cost = _mirror_batch(batch)
    ends = np.minimum(_TRACE_EXTENT * limits.ravel(), max_distance)
    distances = ends[:, None] * np.linspace(0, 1, TRACE_STEP_COUNT + 1)
    increases, rows = np.zeros_like(distances), np.arange(len(max_distance))
    points = np.tile(batch.point, (len(max_distance), 1, 1))
    stride = batch.slopes * distances[:, 1, None, None]
    for step in range(1, TRACE_STEP_COUNT + 1):
        next_points, height = _compute_heights(batch, rows, points + stride, cost)
        points, stride, increases[:, step] = next_points, next_points - points, height**2
    (down, up), (below, above) = np.split(distances, 2), np.split(increases, 2)
    return np.hstack([-down[:, :0:-1], up]), np.hstack([below[:, :0:-1], above])


def _mirror_batch(batch: ProfileBatch) -> tuple[ProfileBatch, Floats, float]:
    """Return the rows going down and then up, their distances to the bounds, and the best cost."""
    region, repeats = batch.objective.region, (2, 1, 1)
    gaps = np.array([batch.point - region.lower, region.upper - batch.point])
    max_distance = (gaps[:, None] * batch.profiled).max(axis=(2, 3)).ravel()
    cost = batch.objective.compute_grams(batch.point[None], np.zeros(1, np.int64))[..., 0, 0].sum()
    mirrored = batch._replace(
        profiled=np.tile(batch.profiled, repeats),
        slopes=np.concatenate([-batch.slopes, batch.slopes]),
        half_width=np.tile(batch.half_width, 2),
        threshold=np.tile(batch.threshold, 2),
    )
    return mirrored, max_distance, cost


def _compute_heights(
    batch: ProfileBatch, rows: Ints, starts: Floats, cost: float
) -> tuple[Floats, Floats]:
    """Re-optimise all but the profiled coefficients; return the points and their heights."""
    tolerance = _PRECISION * batch.threshold.min() / max(cost, 1e-30) * len(batch.point)
    fixed = batch.profiled[rows]
    minima = minimise_batch(batch.objective, starts, _MAX_STEPS, tolerance, _DAMPING, fixed)
    return minima.points, np.sqrt(((minima.costs - cost) / batch.threshold[rows]).clip(0, 1e6))
