"""Family sizes without death. A family shares one first-division time, one pace and one destiny.

A family has one standard score z. It sets the time of the first division, and multiplies the lag of
the later divisions by exp(sigma · z), so that late starters also divide slowly. In plain Cyton2,
sigma is 0.

A family has reached generation g at time t if it arrived there before t and before its destiny.
That probability, R_g, is integrated over the family's standard score, on panels that resolve the
narrower timer. Below `z_safe`, where destiny cannot yet have come, the integral has a closed form.

The last axis of every array has 8 slots: a value and its derivatives by div0 (2), destiny (2) and
the pace (3). Derivatives are taken at a fixed age of first division.
"""

import math
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats, Ints, compile_inline
from lymphofit.response.kernels.functions import (
    MAX_SCORE,
    NODES,
    TAIL_SCORE,
    WEIGHTS,
    clip,
    exp,
    log,
)
from lymphofit.response.kernels.timers import (
    TimerLaw,
    compute_cdf,
    compute_density,
    compute_survival,
    compute_width,
    to_age,
    to_score,
)
from lymphofit.response.model import LIVE, QUIESCENT

# The floor of the score that sets a family's pace. Without it, families far too rare to be in any
# well would double so often that they outnumbered all others.
_MIN_SCORE = -3.0
_REFERENCE_GENERATION = 3  # lasts div_time; a middle generation depends least on the slowing
_LAST_SLOWED_GENERATION = 8  # later generations, which no dye resolves, last as long as this one
_NEWTON_TOLERANCE = 1e-4  # a step this short leaves an error of about its square

_SLOT_COUNT = 8
_SIMD_WIDTH = 4  # arrays are padded to a multiple of it, since a remainder runs as scalars
_PANEL_WIDTH = 2.2  # standard scores per quadrature panel
_MAX_PANEL_COUNT = 96  # per generation, besides one per harvest and one at _MIN_SCORE
_MAX_GENERATION = 1101  # 2^g has overflowed well before
# The rows of `nodes`, after the seven integrands of R_g and of its derivatives.
_SCORE, _LAG_FACTOR, _ARRIVAL, _DESTINY_SCORE, _WEIGHT = range(7, 12)


class Pace(NamedTuple):
    """The later divisions: their median time, its spread, and its factor per generation."""

    div_time: float
    sigma: float
    slowing: float


# As a separate kernel, its freshly compiled and cached copies would round differently.
@compile_inline
def compute_family_sizes(
    div0: TimerLaw, destiny: TimerLaw, pace: Pace, times: Floats, last: int, state_count: int
) -> Floats:
    """Return the cells per responding precursor, as `[state, time, generation, slot]`."""
    count = times.size
    families = np.zeros((state_count, count, last + 1, _SLOT_COUNT))
    # Arrival scores are needed at each harvest, and at the earliest and the latest destiny.
    hours = np.zeros(math.ceil((count + 2) / _SIMD_WIDTH) * _SIMD_WIDTH)
    limits, survivals = np.empty(hours.size), np.empty((count, 3))
    for t in range(count):
        hours[t], families[LIVE, t, 0, 0] = times[t], 1.0
        survival = compute_survival(destiny, to_score(destiny, times[t]))
        survivals[t, 0], survivals[t, 1], survivals[t, 2] = survival
        if state_count > QUIESCENT:
            stopped = compute_cdf(destiny, to_score(destiny, times[t]))
            families[QUIESCENT, t, 0, 0] = stopped[0]
            families[QUIESCENT, t, 0, 3], families[QUIESCENT, t, 0, 4] = stopped[1:]
    if count == 0:
        return families

    reached, ends = np.empty((2, count, _SLOT_COUNT)), np.empty(count, np.int64)
    nodes = np.empty((_WEIGHT + 1, NODES.size * (_MAX_PANEL_COUNT + count + 1)))
    hours[count], sigma = to_age(destiny, -TAIL_SCORE), pace.sigma
    lag_units = by_slowing = 0.0  # the lag in units of div_time, and its derivative
    for g in range(1, _MAX_GENERATION + 1):
        lag = lag_units * pace.div_time
        if lag * _compute_lag_factor(sigma, _MIN_SCORE) > times[-1]:
            break
        # A probability is multiplied by 2^g, so later generations need more of the tail.
        z_max = min(math.sqrt(2 * (g * math.log(2) + 15)), MAX_SCORE)
        hours[count + 1] = min(times[-1], to_age(destiny, z_max))
        _solve_arrivals(div0, lag, sigma, hours, limits)
        z_safe, z_last = limits[count], limits[count + 1]
        if z_last > max(-z_max, div0.min_score):
            low, high = max(z_safe, -z_max), min(z_last, TAIL_SCORE)
            node_count = _build_nodes(div0, destiny, lag, sigma, low, high, limits, nodes, ends)
            _evaluate_integrands(div0, destiny, lag, sigma, nodes, node_count)
            by_pace = (lag_units, by_slowing * pace.div_time)
            _integrate_reach(
                div0, survivals, lag, sigma, by_pace, z_max, hours, limits, nodes, ends, reached
            )
            _add_generation(families, reached, g)
        duration, duration_by_slowing = _compute_duration(pace, g)
        lag_units, by_slowing = lag_units + duration, by_slowing + duration_by_slowing
    return families


@compile_inline
def _add_generation(families: Floats, reached: Floats, g: int) -> None:
    """Move the families that `reached` generation `g` out of g - 1, where they were half as big."""
    size, last = 2.0**g, families.shape[2] - 1
    for state in range(len(families)):
        for t in range(families.shape[1]):
            for k in range(_SLOT_COUNT):
                families[state, t, min(g, last), k] += size * reached[state, t, k]
                families[state, t, min(g - 1, last), k] -= size / 2 * reached[state, t, k]


@compile_inline
def _build_nodes(
    div0: TimerLaw,
    destiny: TimerLaw,
    lag: float,
    sigma: float,
    low: float,
    high: float,
    limits: Floats,
    nodes: Floats,
    ends: Ints,
) -> int:
    """Fill in scores and weights from `low` to `high`, and return the number of nodes.

    A panel ends at each harvest's score in `limits`; `ends` receives the node count up to there.
    """
    age, family_lag = to_age(div0, high), lag * _compute_lag_factor(sigma, high)
    arrival_width = compute_width(div0, age) + _compute_lag_slope(family_lag, sigma, high)
    steepness = arrival_width / compute_width(destiny, age + family_lag)
    width = max(_PANEL_WIDTH / math.sqrt(1 + steepness**2), (high - low) / (_MAX_PANEL_COUNT - 1))
    node_count = 0
    for t in range(ends.size):
        while low < min(limits[t], high):
            end = min(limits[t], high)
            # The lag has a kink at _MIN_SCORE, so a panel ends there.
            end = _MIN_SCORE if low < _MIN_SCORE < end and lag * sigma > 0 else end
            span = end - low
            panel_count = math.ceil(span / width)
            for panel in range(panel_count):
                for node in range(NODES.size):
                    nodes[_SCORE, node_count] = low + span / panel_count * (panel + NODES[node])
                    nodes[_WEIGHT, node_count] = span / panel_count * WEIGHTS[node]
                    node_count += 1
            low = end
        ends[t] = node_count
    return node_count


@compile_inline
def _differentiate_lag(
    div0: TimerLaw, lag: float, sigma: float, z: float, factor: float, per_hour: float
) -> tuple[float, float, float, float]:
    """Return the derivatives of a family's lag, multiplied by `per_hour`.

    They are by div0's centre and spread (through the score `z`), by the median lag, and by sigma.
    """
    by_lag = per_hour * factor
    by_score = by_lag * _compute_lag_slope(lag, sigma, z)
    by_sigma = by_lag * lag * clip(z, _MIN_SCORE, MAX_SCORE)
    return -by_score * div0.per_centre, -by_score * z / div0.spread, by_lag, by_sigma


@compile_inline
def _evaluate_integrands(
    div0: TimerLaw, destiny: TimerLaw, lag: float, sigma: float, nodes: Floats, node_count: int
) -> None:
    """Fill in each node's term of R_g and of its derivatives, the last two by lag and sigma."""
    # Each step depends on the previous one, so only short loops let the processor overlap nodes.
    for node in range(node_count):
        z = nodes[_SCORE, node]
        nodes[_LAG_FACTOR, node] = factor = _compute_lag_factor(sigma, z)
        nodes[_ARRIVAL, node] = to_age(div0, z) + lag * factor
    for node in range(node_count):
        nodes[_DESTINY_SCORE, node] = to_score(destiny, nodes[_ARRIVAL, node])
    for node in range(node_count):
        z, weight = nodes[_SCORE, node], nodes[_WEIGHT, node]
        factor, age = nodes[_LAG_FACTOR, node], nodes[_ARRIVAL, node]
        density, z_destiny = compute_density(div0, z), nodes[_DESTINY_SCORE, node]
        survival = compute_survival(destiny, z_destiny)
        stop_rate = compute_density(destiny, z_destiny)[0] / compute_width(destiny, age)
        delay = _differentiate_lag(div0, lag, sigma, z, factor, -weight * density[0] * stop_rate)
        nodes[0, node] = weight * density[0] * survival[0]
        nodes[1, node] = weight * density[1] * survival[0] + delay[0]
        nodes[2, node] = weight * density[2] * survival[0] + delay[1]
        nodes[3, node] = weight * density[0] * survival[1]
        nodes[4, node] = weight * density[0] * survival[2]
        nodes[5, node], nodes[6, node] = delay[2], delay[3]


@compile_inline
def _integrate_reach(
    div0: TimerLaw,
    survivals: Floats,
    lag: float,
    sigma: float,
    by_pace: tuple[float, float],
    z_max: float,
    hours: Floats,
    limits: Floats,
    nodes: Floats,
    ends: Ints,
    reached: Floats,
) -> None:
    """Fill `reached` with R_g (LIVE), and the part of it whose destiny has passed (QUIESCENT).

    `survivals` is the probability that destiny comes after each time, and `by_pace` holds the lag's
    derivatives by div_time and by the slowing.
    """
    earliest_destiny, z_safe = hours[ends.size], limits[ends.size]
    probability, by_centre, by_spread = compute_cdf(div0, z_safe)
    by_destiny = by_destiny_spread = by_lag = by_sigma = 0.0
    node = 0
    for t in range(ends.size):
        while node < ends[t]:
            probability += nodes[0, node]
            by_centre += nodes[1, node]
            by_spread += nodes[2, node]
            by_destiny += nodes[3, node]
            by_destiny_spread += nodes[4, node]
            by_lag += nodes[5, node]
            by_sigma += nodes[6, node]
            node += 1
        z = limits[t]
        if z <= max(-z_max, div0.min_score):
            for k in range(_SLOT_COUNT):
                reached[LIVE, t, k] = reached[QUIESCENT, t, k] = 0.0
            continue
        cdf = compute_cdf(div0, z)
        survival = survivals[t, 0], survivals[t, 1], survivals[t, 2]
        factor = _compute_lag_factor(sigma, z)
        family_lag = lag * factor
        first_width = compute_width(div0, hours[t] - family_lag)
        width = first_width + _compute_lag_slope(family_lag, sigma, z)
        per_hour = -compute_density(div0, z)[0] / width * survival[0]
        delay = _differentiate_lag(div0, lag, sigma, z, factor, per_hour)
        dividing = (
            cdf[0] * survival[0],
            cdf[1] * survival[0] + delay[0],
            cdf[2] * survival[0] + delay[1],
            cdf[0] * survival[1],
            cdf[0] * survival[2],
            by_pace[0] * delay[2],
            delay[3],
            by_pace[1] * delay[2],
        )
        total = (
            probability,
            by_centre + delay[0],
            by_spread + delay[1],
            by_destiny,
            by_destiny_spread,
            by_pace[0] * (by_lag + delay[2]),
            by_sigma + delay[3],
            by_pace[1] * (by_lag + delay[2]),
        )
        if hours[t] <= earliest_destiny:
            total = dividing
        for k in range(_SLOT_COUNT):
            reached[LIVE, t, k] = total[k]
            reached[QUIESCENT, t, k] = total[k] - dividing[k]


@compile_inline
def _compute_duration(pace: Pace, g: int) -> tuple[float, float]:
    """Return the time in generation `g` ≥ 1 over `div_time`, and its derivative by `slowing`."""
    exponent = min(g, _LAST_SLOWED_GENERATION) - _REFERENCE_GENERATION
    factor = math.exp(exponent * math.log(pace.slowing)) if pace.slowing != 1 else 1.0
    return factor, exponent * factor / pace.slowing


@compile_inline
def _compute_lag_factor(sigma: float, z: float) -> float:
    """Return the lag of the family with score `z` over the median lag."""
    return exp(sigma * clip(z, _MIN_SCORE, MAX_SCORE)) if sigma > 0 else 1.0


@compile_inline
def _compute_lag_slope(lag: float, sigma: float, z: float) -> float:
    """Return d(lag) / d(score) for the family with score `z`, whose lag is `lag`."""
    return lag * sigma if z > _MIN_SCORE else 0.0


@compile_inline
def _solve_arrivals(
    div0: TimerLaw, lag: float, sigma: float, hours: Floats, scores: Floats
) -> None:
    """Fill `scores` with the score of the family that arrives at each of `hours`."""
    # The initial guess is exact for families with the minimum lag, and too high for any other.
    min_lag = lag * _compute_lag_factor(sigma, _MIN_SCORE)
    for i in range(hours.size):
        scores[i] = to_score(div0, hours[i] - min_lag)
    # The log of the arrival time is convex in the score, so Newton's method converges from above.
    total_step = 1.0 if lag * sigma > 0 else 0.0
    while total_step > _NEWTON_TOLERANCE:
        total_step = 0.0
        for i in range(hours.size):
            z = scores[i]
            first, later = to_age(div0, z), lag * _compute_lag_factor(sigma, z)
            slope = (first * div0.spread + later * sigma) / (first + later)
            step = log((first + later) / hours[i]) / slope if z > _MIN_SCORE else 0.0
            scores[i] = z - step
            total_step += abs(step)
