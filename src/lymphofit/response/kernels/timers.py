"""Random waiting times: log-normal, or normal and truncated at 0.

A timer has two parameters, a centre (median or mean) and a spread (sigma or SD). In the kernels,
`by_x` is a derivative with respect to x, and `z` is a standard normal score.
"""

from typing import NamedTuple

from lymphofit.arrays import compile_inline
from lymphofit.response.kernels.functions import (
    MAX_SCORE,
    clip,
    compute_normal_pdf,
    compute_normal_tail,
    exp,
    log,
)

# A value, and its derivatives by the centre and the spread.
type Probability = tuple[float, float, float]


class TimerLaw(NamedTuple):
    normal: bool
    location: float
    spread: float
    per_centre: float  # -d(score) / d(centre)
    min_score: float  # the standard score of age 0
    mass: float  # the normal probability above `min_score`; then the derivatives of its log
    mass_by_centre: float
    mass_by_spread: float


@compile_inline
def build_law(centre: float, spread: float, normal: bool) -> TimerLaw:
    min_score = max(-centre / spread, -MAX_SCORE) if normal else -MAX_SCORE
    per_centre = 1 / spread if normal else 1 / (spread * centre)
    density = compute_normal_pdf(min_score)
    mass = compute_normal_tail(min_score, density)
    location = centre if normal else log(centre)
    by_centre, by_spread = density / mass * per_centre, density / mass * min_score / spread
    return TimerLaw(normal, location, spread, per_centre, min_score, mass, by_centre, by_spread)


@compile_inline
def to_score(timer: TimerLaw, age: float) -> float:
    """Return the standard score of `age`."""
    z = ((age if timer.normal else log(age)) - timer.location) / timer.spread
    return clip(z, timer.min_score, MAX_SCORE)


@compile_inline
def to_age(timer: TimerLaw, z: float) -> float:
    position = timer.location + timer.spread * z
    return position if timer.normal else exp(position)


@compile_inline
def compute_width(timer: TimerLaw, age: float) -> float:
    """Return the local width d(age) / d(score), in hours."""
    return timer.spread if timer.normal else timer.spread * (age + 1e-100)


@compile_inline
def _truncate_at_zero(
    timer: TimerLaw, value: float, by_centre: float, by_spread: float
) -> Probability:
    """Condition a probability of the untruncated normal, and its derivatives, on a positive age."""
    return (
        value / timer.mass,
        (by_centre - value * timer.mass_by_centre) / timer.mass,
        (by_spread - value * timer.mass_by_spread) / timer.mass,
    )


@compile_inline
def compute_survival(timer: TimerLaw, z: float) -> Probability:
    """Return the probability that the timer exceeds the score `z`."""
    density = compute_normal_pdf(z)
    tail = compute_normal_tail(z, density)
    return _truncate_at_zero(timer, tail, density * timer.per_centre, density * z / timer.spread)


@compile_inline
def compute_cdf(timer: TimerLaw, z: float) -> Probability:
    """Return one minus `compute_survival`, accurate in the lower tail."""
    density = compute_normal_pdf(z)
    cdf = compute_normal_tail(-z, density) - (1 - timer.mass)
    by_centre = timer.mass_by_centre * timer.mass - density * timer.per_centre
    by_spread = timer.mass_by_spread * timer.mass - density * z / timer.spread
    return _truncate_at_zero(timer, cdf, by_centre, by_spread)


@compile_inline
def compute_density(timer: TimerLaw, z: float) -> Probability:
    """Return the density per unit of score, with derivatives at a fixed age."""
    density = compute_normal_pdf(z)
    by_centre, by_spread = density * z * timer.per_centre, density * (z * z - 1) / timer.spread
    return _truncate_at_zero(timer, density, by_centre, by_spread)
