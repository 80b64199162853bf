"""Cyton2 and its variants: the families of responders, thinned by death, and the non-responders.

The last axis of every array holds a value followed by its derivatives.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats, compile_inline, compile_kernel
from lymphofit.response.kernels.families import Pace, compute_family_sizes
from lymphofit.response.kernels.functions import NODES, TAIL_SCORE, WEIGHTS, clip
from lymphofit.response.kernels.timers import (
    Probability,
    TimerLaw,
    build_law,
    compute_cdf,
    compute_density,
    compute_survival,
    compute_width,
    to_age,
    to_score,
)
from lymphofit.response.model import DEAD, LIVE

# Indices on the last axis of the result. A timer takes two: its centre, then its spread. The pace
# takes one in plain Cyton2 and otherwise three, so what follows it is indexed from the end.
N0, DIV0, DESTINY, DIE, PACE, ACTIVATED, DIE0 = 1, 2, 4, 6, 8, -3, -2
_PLAIN_PARAMETER_COUNT = 11


class _Parameters(NamedTuple):
    n0: float
    activated: float
    div0: TimerLaw
    destiny: TimerLaw
    die: TimerLaw
    die0: TimerLaw
    pace: Pace


def compute_cyton2_cells(
    values: Floats, times: Floats, last: int, state_count: int, normal: bool
) -> Floats:
    """Return `[row, state, time, generation, 1 + parameter]`; generation `last` pools the rest."""
    cells = np.zeros((len(values), state_count, times.size, last + 1, 1 + values.shape[1]))
    _add_live_cells(cells, values, times, normal)
    if state_count > DEAD:  # a separate kernel, which few runs need to compile
        _add_dead_cells(cells, values, times, normal)
    return cells


@compile_inline
def _unpack_parameters(values: Floats, normal: bool) -> _Parameters:
    is_extended = values.size > _PLAIN_PARAMETER_COUNT
    sigma, slowing = (values[PACE], values[PACE + 1]) if is_extended else (0.0, 1.0)
    return _Parameters(
        values[N0 - 1],
        values[ACTIVATED],
        build_law(values[DIV0 - 1], values[DIV0], normal),
        build_law(values[DESTINY - 1], values[DESTINY], normal),
        build_law(values[DIE - 1], values[DIE], normal),
        build_law(values[DIE0], values[DIE0 + 1], normal),
        Pace(values[PACE - 1], sigma, slowing),
    )


@compile_kernel
def _add_live_cells(cells: Floats, values: Floats, times: Floats, normal: bool) -> None:
    state_count, last = min(cells.shape[1], DEAD), cells.shape[3] - 1
    for row in range(len(values)):
        p = _unpack_parameters(values[row], normal)
        families = compute_family_sizes(p.div0, p.destiny, p.pace, times, last, state_count)
        for t in range(times.size):
            alive = compute_survival(p.die, to_score(p.die, times[t]))
            alive0 = compute_survival(p.die0, to_score(p.die0, times[t]))
            for state in range(state_count):
                _add_responders(cells[row, state, t], families[state, t], alive, p.n0, p.activated)
                _add_non_responders(cells[row, state, t, 0], alive0, p.n0, p.activated)


@compile_kernel
def _add_dead_cells(cells: Floats, values: Floats, times: Floats, normal: bool) -> None:
    # Only the live state is needed, but Numba would compile a specialisation for a literal 1.
    state_count, last = min(cells.shape[1], 1), cells.shape[3] - 1
    for row in range(len(values)):
        p = _unpack_parameters(values[row], normal)
        ages, weights = _build_death_quadrature(p.div0, p.destiny, p.die, times[-1], times)
        families = compute_family_sizes(p.div0, p.destiny, p.pace, ages, last, state_count)
        dead, node = np.zeros(cells.shape[3:]), 0
        for t in range(times.size):
            while node < ages.size and ages[node] <= times[t]:
                rate, by_centre, by_spread = compute_density(p.die, to_score(p.die, ages[node]))
                weight = weights[node]
                dying = (rate * weight, by_centre * weight, by_spread * weight)
                _add_responders(dead, families[LIVE, node], dying, p.n0, p.activated)
                node += 1
            for g, k in np.ndindex(dead.shape):
                cells[row, DEAD, t, g, k] = dead[g, k]
            dead0 = compute_cdf(p.die0, to_score(p.die0, times[t]))
            _add_non_responders(cells[row, DEAD, t, 0], dead0, p.n0, p.activated)


@compile_inline
def _add_responders(
    cells: Floats, families: Floats, fate: Probability, n0: float, activated: float
) -> None:
    """Add the cells of `families`, weighted by `fate`: the probability of surviving or of dying."""
    probability, by_centre, by_spread = fate
    for g in range(len(cells)):
        size = families[g, 0]
        if size <= 0:  # rounding can leave an empty generation just below zero
            continue
        precursors = n0 * activated * probability
        cells[g, 0] += precursors * size
        for k in range(4):
            cells[g, DIV0 + k] += precursors * families[g, 1 + k]
        cells[g, PACE] += precursors * families[g, 5]
        if cells.shape[1] > 1 + _PLAIN_PARAMETER_COUNT:
            cells[g, PACE + 1] += precursors * families[g, 6]
            cells[g, PACE + 2] += precursors * families[g, 7]
        cells[g, N0] += activated * probability * size
        cells[g, ACTIVATED] += n0 * probability * size
        cells[g, DIE] += n0 * activated * by_centre * size
        cells[g, DIE + 1] += n0 * activated * by_spread * size


@compile_inline
def _add_non_responders(cells: Floats, fate: Probability, n0: float, activated: float) -> None:
    """Add the precursors that are never activated, weighted by `fate`."""
    probability, by_centre, by_spread = fate
    cells[0] += n0 * (1 - activated) * probability
    cells[N0] += (1 - activated) * probability
    cells[ACTIVATED] -= n0 * probability
    cells[DIE0] += n0 * (1 - activated) * by_centre
    cells[DIE0 + 1] += n0 * (1 - activated) * by_spread


@compile_kernel
def _build_death_quadrature(
    div0: TimerLaw, destiny: TimerLaw, die: TimerLaw, end: float, times: Floats
) -> tuple[Floats, Floats]:
    """Return ages and weights that integrate over the score of `die`, up to each of `times`."""
    div0_width = compute_width(div0, to_age(div0, -1.0))
    min_width = min(div0_width, compute_width(destiny, to_age(destiny, -1.0)))
    panel_hours = clip(2 * min_width, max(0.25, end / 4000), max(4.0, end / 4000))
    ages = np.empty(NODES.size * (int(end / panel_hours) + times.size + 32))
    weights, node_count = np.empty_like(ages), 0
    low = max(die.min_score, -TAIL_SCORE)
    for time in times:
        limit = min(to_score(die, time), 4 * TAIL_SCORE)
        while low < limit:
            high = min(limit, low + 1, to_score(die, to_age(die, low) + panel_hours))
            for node in range(NODES.size):
                ages[node_count] = to_age(die, low + (high - low) * NODES[node])
                weights[node_count] = (high - low) * WEIGHTS[node]
                node_count += 1
            low = high
    return ages[:node_count], weights[:node_count]
