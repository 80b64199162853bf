"""Cyton and the branching process: every cell draws new timers at birth.

With K0 and K the division rates by age in generation 0 and in later ones, cells enter generation g
at the rate 2^g · reach_g · (K0 ∗ K^(g-1)), where reach_g is the probability that a line is allowed
g divisions. At each age, a cell that cannot divide is present with probability `alive`, and one
that can with `alive - gone`. The two models differ only in K, `gone` and reach.

A *profile* is a function of age convolved with the times of birth, per line of descent, with its
derivatives by the eight timer parameters. Convolutions commute, so the profiles K0 ∗ alive and
K0 ∗ gone are formed once, and each generation costs one plain convolution with K.
"""

import math

import numpy as np

from lymphofit.arrays import Floats, Ints, compile_inline, compile_kernel
from lymphofit.response.kernels.functions import TAIL_SCORE, clip, compute_gamma_tail
from lymphofit.response.kernels.lattice import (
    MARGIN,
    TAP_COUNT,
    add_convolution,
    build_cross_quadrature,
    build_quadrature,
    compute_stencil,
    find_nonzero_rows,
    find_support,
    project_to_lattice,
)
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
from lymphofit.response.model import DEAD, LIVE, QUIESCENT

# Functions of age. Each has five rows: its value, then derivatives by the div and die timers.
ALIVE, GONE, BORN, _DIVIDING = range(4)
ROW_COUNT = 5
# A profile has 13 slots: its value, then derivatives through K0, its age function, and K.
BY_AGE_FUNCTION, BY_DIVIDING, PROFILE_SIZE = 5, 9, 13

NEGLIGIBLE_RATE = 1e-9  # a probability per hour
_MAX_CELL_COUNT = 8192  # of a lattice; a convolution's cost grows with their square
_BLOCK_SIZE = 64  # ages; a fixed size lets the compiler vectorise their loop
_RELATIVE_TOLERANCE = 3e-6  # of the smallest total, per hour
_MAX_GENERATION = 1000  # 2^g no longer fits in a float

type Reach = tuple[float, float, float, float]  # a probability, and its three fate derivatives


@compile_kernel
def compute_renewal_cells(
    values: Floats,
    times: Floats,
    last: int,
    state_count: int,
    competing: bool,
    fates: Ints,
    timers: int,
) -> Floats:
    """Return `[row, state, time, generation, 1 + parameter]`; generation `last` pools the rest.

    With `competing` timers the earlier wins, as in Cyton; otherwise the fate is drawn first.
    Column 0 of `values` is n0, `fates` are the columns that set reach, and div0, die0, div and die
    are consecutive from the column `timers`. `times` must ascend.
    """
    cells = np.zeros((len(values), state_count, times.size, last + 1, 1 + values.shape[1]))
    for row in range(len(values)):
        p = values[row]
        div0, die0 = _build_timer(p, timers), _build_timer(p, timers + 2)
        div, die = _build_timer(p, timers + 4), _build_timer(p, timers + 6)
        fate = (p[fates[0]], p[fates[1]], p[fates[-1]])
        kind_count = BORN + 1 if state_count > DEAD else BORN

        # Generation 0 is in closed form.
        profiles = np.zeros((times.size, kind_count * PROFILE_SIZE))
        precursors = compute_age_functions(div0, die0, times, competing)
        for t, kind, k in np.ndindex(times.size, kind_count, ROW_COUNT):
            profiles[t, kind * PROFILE_SIZE + k] = precursors[kind * ROW_COUNT + k, t]
        reach, next_reach = (1.0, 0.0, 0.0, 0.0), _compute_reach(fate, 1, competing)
        _add_generation(cells[row], 0, profiles, reach, next_reach, p[0], fates, timers)

        # From generation 2 on, the wider of the two waves of division smooths every curve.
        first_width = compute_wave_width(div0, die0, competing)
        width = max(first_width, compute_wave_width(div, die, competing))
        step = choose_lattice_step(width, div, times[-1])
        base, doubling = build_lattices(
            div0, die0, div, die, step, times[-1], kind_count, competing
        )
        base_start, size = find_support(base[0], 1e-30)[0], base.shape[1]
        lineage, next_lineage = np.zeros(size - base_start), np.zeros(size - base_start)
        rows, scratch = find_nonzero_rows(base), np.empty((2, size + 2 * TAP_COUNT))
        lineage[:1] = 2.0  # 2^g K^(g-1)
        tap_span = find_support(doubling, NEGLIGIBLE_RATE * step)
        responders = next_reach[0]
        previous = np.zeros_like(profiles)
        for g in range(1, _MAX_GENERATION):
            reach = next_reach
            # Rare responders set the scale too: their offspring may later outnumber all others.
            min_total = clip(_find_min_total(cells[row, LIVE]) / p[0], 1e-5, responders)
            tolerance = _RELATIVE_TOLERANCE * step * min_total / max(reach[0], 1e-300)
            low, high = find_support(lineage, tolerance)
            if low == high:
                break
            next_reach = _compute_reach(fate, g + 1, competing)
            interpolate_profiles(
                base, rows, lineage, low, high, base_start, times, step, scratch, profiles
            )
            if g == 1 and step > first_width / 2:
                integrate_first_generation(div0, die0, div, die, times, competing, profiles)
            # The derivative of K^(g-1) is (g - 1) K^(g-2) times that of K, which is in `previous`.
            for t, kind, k in np.ndindex(times.size, kind_count, 4):
                target = kind * PROFILE_SIZE + BY_AGE_FUNCTION + k
                source = kind * PROFILE_SIZE + BY_DIVIDING + k
                profiles[t, target] += 2 * (g - 1) * previous[t, source]
                previous[t, source] = profiles[t, source]
            _add_generation(cells[row], g, profiles, reach, next_reach, p[0], fates, timers)

            next_lineage[:] = 0.0
            add_convolution(next_lineage, lineage, (low, high), doubling, tap_span, scratch[0])
            lineage, next_lineage = next_lineage, lineage
        else:
            cells[row] = math.inf
    return cells


@compile_inline
def _build_timer(values: Floats, column: int) -> TimerLaw:
    return build_law(values[column], values[column + 1], False)


@compile_inline
def _find_min_total(live: Floats) -> float:
    """Return the smallest total, over all times, of the generations added so far."""
    min_total = math.inf
    for t in range(len(live)):
        total = 0.0
        for g in range(live.shape[1]):
            total += live[t, g, 0]
        min_total = min(min_total, total)
    return min_total


@compile_inline
def _compute_reach(fate: tuple[float, float, float], g: int, competing: bool) -> Reach:
    """Return the probability that a precursor's line is allowed `g` ≥ 1 divisions."""
    if not competing:
        first, later, _ = fate
        power = later ** max(g - 2, 0)
        continuation = power * later if g > 1 else 1.0
        return first * continuation, continuation, first * (g - 1) * power, 0.0
    activated, mean, sd = fate
    sd = max(sd, mean / 2000)  # practically exact; a larger shape would take long to sum
    shape, x = (mean / sd) ** 2, g * mean / sd**2
    tail, prefactor = compute_gamma_tail(shape, x)
    # The derivative by the shape has no closed form; this finite difference is accurate to 1e-9.
    delta = 1e-5 / math.sqrt(1 + shape)
    upper = compute_gamma_tail(shape * (1 + delta), x)
    lower = compute_gamma_tail(shape * (1 - delta), x)
    by_shape = (upper[0] - lower[0]) / delta  # twice the derivative by the shape's logarithm
    by_mean, by_sd = (by_shape - prefactor) / mean, (2 * prefactor - by_shape) / sd
    return activated * tail, tail, activated * by_mean, activated * by_sd


@compile_kernel
def _add_generation(
    cells: Floats,
    g: int,
    profiles: Floats,
    reach: Reach,
    next_reach: Reach,
    n0: float,
    fates: Ints,
    timers: int,
) -> None:
    """Add generation g to `cells[state, time, generation, 1 + parameter]`."""
    state_count, last = cells.shape[0], cells.shape[2] - 1
    current, mother = min(g, last), min(g - 1, last)
    # The dead are those born, less those alive, less the mothers of the next generation.
    terms = (
        (LIVE, current, ALIVE, 1.0, reach),
        (LIVE, current, GONE, -1.0, next_reach),
        (QUIESCENT, current, ALIVE, 1.0, reach),
        (QUIESCENT, current, ALIVE, -1.0, next_reach),
        (DEAD, current, BORN, 1.0, reach),
        (DEAD, current, ALIVE, -1.0, reach),
        (DEAD, current, GONE, 1.0, next_reach),
        (DEAD, mother, BORN, -0.5, reach),
    )
    for state, group, kind, sign, weight in terms:
        if state >= state_count or group < 0:
            continue
        for t in range(len(profiles)):
            value = sign * profiles[t, kind * PROFILE_SIZE]
            cells[state, t, group, 0] += n0 * weight[0] * value
            cells[state, t, group, 1] += weight[0] * value
            for k in range(fates.size):
                cells[state, t, group, 1 + fates[k]] += n0 * weight[1 + k] * value
            for k in range(1, BY_DIVIDING):
                slope = profiles[t, np.uint64(kind * PROFILE_SIZE + k)]
                cells[state, t, group, np.uint64(timers + k)] += sign * n0 * weight[0] * slope


@compile_inline
def compute_wave_width(div: TimerLaw, die: TimerLaw, competing: bool) -> float:
    """Return the shortest time scale, in hours, on which the division rate changes."""
    width = compute_width(div, to_age(div, -1 - 0.75 * div.spread))
    if competing and abs(to_score(div, to_age(die, 0.0))) < 3.5:  # death may truncate the wave
        width = min(width, 1.5 * compute_width(die, to_age(die, -1.0)))
    return width


@compile_inline
def choose_lattice_step(width: float, div: TimerLaw, end: float) -> float:
    """Return a step that resolves a division wave of `width`, and the growth that follows it."""
    step = max(min(width / 2, to_age(div, -0.7) / 3, end / 16), 0.04, end / _MAX_CELL_COUNT)
    # Few distinct steps keep the model smooth in its parameters almost everywhere.
    return 2.0 ** (math.floor(3 * math.log2(step)) / 3)


@compile_inline
def _get_factor_rows(slot: int) -> tuple[int, int]:
    """Return the rows of K0 and of the age function whose product gives a profile's `slot`."""
    return (slot, 0) if slot < BY_AGE_FUNCTION else (0, 1 + slot - BY_AGE_FUNCTION)


@compile_kernel
def integrate_first_generation(
    div0: TimerLaw,
    die0: TimerLaw,
    div: TimerLaw,
    die: TimerLaw,
    times: Floats,
    competing: bool,
    profiles: Floats,
) -> None:
    """Fill `profiles` of generation 1 by quadrature, for a first wave too sharp for the lattice."""
    births, ages, weights, ends = build_cross_quadrature(div0, die0, div, die, times)
    born = compute_age_functions(div0, die0, births, competing)[_DIVIDING * ROW_COUNT :]
    rows = compute_age_functions(div, die, ages, competing)
    for t, kind in np.ndindex(times.size, profiles.shape[1] // PROFILE_SIZE):
        for k in range(BY_DIVIDING):
            birth_row, row = _get_factor_rows(k)
            total = 0.0
            for i in range(ends[t], ends[t + 1]):
                node = np.uint64(i)
                total += weights[node] * born[birth_row, node] * rows[kind * ROW_COUNT + row, node]
            profiles[t, kind * PROFILE_SIZE + k] = 2 * total


@compile_kernel
def compute_age_functions(div: TimerLaw, die: TimerLaw, ages: Floats, competing: bool) -> Floats:
    """Return the rows of `alive`, `gone`, `born` (always 1) and the division rate at `ages`."""
    rows = np.empty((4 * ROW_COUNT, ages.size))
    block = np.zeros((4 * ROW_COUNT, _BLOCK_SIZE))
    block[BORN * ROW_COUNT] = 1.0
    for first in range(0, ages.size, _BLOCK_SIZE):
        count = min(_BLOCK_SIZE, ages.size - first)
        for i in range(count):
            age = ages[np.uint64(first + i)]
            z, per_hour = to_score(div, age), 1 / compute_width(div, age)
            alive = compute_survival(die, to_score(die, age))
            cdf, rate = compute_cdf(div, z), compute_density(div, z)
            # With competing timers only a live cell divides; otherwise division ignores death.
            death_factor = alive if competing else (1.0, 0.0, 0.0)
            _store_product(block, ALIVE, i, (1.0, 0.0, 0.0), alive, 1.0)
            _store_product(block, _DIVIDING, i, rate, death_factor, per_hour)
            _store_product(block, GONE, i, cdf, death_factor, 1.0)
            block[GONE * ROW_COUNT, i] += 0.0 if competing else alive[0] - 1
            block[GONE * ROW_COUNT + 3, i] += 0.0 if competing else alive[1]
            block[GONE * ROW_COUNT + 4, i] += 0.0 if competing else alive[2]
        for row in range(len(rows)):
            for i in range(count):
                rows[row, np.uint64(first + i)] = block[row, i]
    return rows


@compile_inline
def _store_product(
    block: Floats, kind: int, i: int, div_term: Probability, die_term: Probability, factor: float
) -> None:
    row = kind * ROW_COUNT
    block[row, i] = factor * div_term[0] * die_term[0]
    block[row + 1, i] = factor * div_term[1] * die_term[0]
    block[row + 2, i] = factor * div_term[2] * die_term[0]
    block[row + 3, i] = factor * div_term[0] * die_term[1]
    block[row + 4, i] = factor * div_term[0] * die_term[2]


@compile_kernel
def build_lattices(
    div0: TimerLaw,
    die0: TimerLaw,
    div: TimerLaw,
    die: TimerLaw,
    step: float,
    end: float,
    kind_count: int,
    competing: bool,
) -> tuple[Floats, Floats]:
    """Return generation 1's profiles as `[slot, lattice point]`, and 2K."""
    size = int(end / step) + TAP_COUNT + 2 * MARGIN
    first_size = int(min(size, to_age(div0, TAIL_SCORE) / step + 1))
    ages, weights, ends = build_quadrature(div0, die0, step, first_size)
    rows = compute_age_functions(div0, die0, ages, competing)
    first = project_to_lattice(rows[_DIVIDING * ROW_COUNT :], ages, weights, ends, step, np.True_)
    ages, weights, ends = build_quadrature(div, die, step, size)
    rows = compute_age_functions(div, die, ages, competing)
    functions = project_to_lattice(
        rows[: kind_count * ROW_COUNT], ages, weights, ends, step, np.True_
    )
    div_ends = ends[: int(min(size, to_age(div, TAIL_SCORE) / step + 1))]
    rates = rows[_DIVIDING * ROW_COUNT :]
    dividing = project_to_lattice(rates, ages, weights, div_ends, step, np.False_)

    profiles, padded = np.zeros((kind_count * PROFILE_SIZE, size)), np.empty(size + TAP_COUNT)
    first /= step
    first_span = find_support(first[0], 1e-14)
    dividing_span = find_support(dividing[0], NEGLIGIBLE_RATE * step)
    for kind in range(kind_count):
        profile = profiles[kind * PROFILE_SIZE :]
        for k in range(BY_DIVIDING):
            first_row, function_row = _get_factor_rows(k)
            function = functions[kind * ROW_COUNT + function_row]
            add_convolution(profile[k], function, (0, size), first[first_row], first_span, padded)
        for k in range(1, ROW_COUNT):
            target, span = profile[BY_DIVIDING + k - 1], (min(first_span[0], size), size)
            add_convolution(target, profile[0], span, dividing[k], dividing_span, padded)
    return profiles, 2 * dividing[0]


@compile_inline
def interpolate_profiles(
    base: Floats,
    rows: Ints,
    lineage: Floats,
    low: int,
    high: int,
    base_start: int,
    times: Floats,
    step: float,
    scratch: Floats,
    profiles: Floats,
) -> None:
    """Fill `profiles` with lineage[low:high] ∗ base at each of `times`, for the base's `rows`."""
    # Reversed and zero-padded, so that the loops below run forwards without bounds tests.
    padded, factors = scratch[0], scratch[1]
    profiles[:] = 0.0
    padded[: high - low + 2 * TAP_COUNT] = 0.0
    for lag in range(low, high):
        padded[np.uint64(TAP_COUNT + high - 1 - lag)] = lineage[np.uint64(lag)]
    for t in range(times.size):
        cell = int(times[t] / step)
        first = cell + MARGIN  # the base starts two margins before time 0, the stencil one before
        weights = compute_stencil(times[t] / step - cell + MARGIN)
        begin = max(base_start, first - high + 1)
        count = first + TAP_COUNT - low - begin if times[t] > 0 else 0
        offset = TAP_COUNT + high - 1 - first + begin
        for i in range(count):
            factor = 0.0
            for tap in range(TAP_COUNT):
                factor += weights[tap] * padded[np.uint64(offset + i - tap)]
            factors[i] = factor
        for row in rows:
            total = 0.0
            for i in range(count):
                total += factors[i] * base[row, np.uint64(begin + i)]
            profiles[t, row] = total
