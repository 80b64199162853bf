"""Functions of age on a uniform lattice, where convolution is a short direct sum.

Mass at any age is spread over the six nearest lattice points with Lagrange weights, which preserves
its first five moments. A timer far narrower than the step therefore loses nothing, and the error
of a convolution falls with the sixth power of the step as soon as one of its factors is smooth.
Direct sums also keep early, small values exact, which an FFT would swamp with the late ones.
"""

import math

import numpy as np

from lymphofit.arrays import Floats, Ints, compile_inline, compile_kernel
from lymphofit.response.kernels.functions import NODES, WEIGHTS
from lymphofit.response.kernels.timers import TimerLaw, compute_width, to_age

type Span = tuple[int, int]

TAP_COUNT = 6
MARGIN = 2  # lattice points that a centred stencil reaches before its cell
_PANEL_WIDTH = 2.0  # standard scores per quadrature panel
_EDGE_SCORE = 6.0  # the standard score beyond which a timer needs no panels of its own


@compile_inline
def compute_stencil(x: float) -> tuple[float, float, float, float, float, float]:
    """Return the Lagrange weights of the points 0 to 5 at position `x`."""
    a, b, c, d, e, f = x, x - 1, x - 2, x - 3, x - 4, x - 5
    return (
        -b * c * d * e * f / 120,
        a * c * d * e * f / 24,
        -a * b * d * e * f / 12,
        a * b * c * e * f / 12,
        -a * b * c * d * f / 24,
        a * b * c * d * e / 120,
    )


@compile_kernel
def build_quadrature(
    div: TimerLaw, die: TimerLaw, step: float, cell_count: int
) -> tuple[Floats, Floats, Ints]:
    """Return ages and weights that resolve both timers, and the end index of each cell's nodes."""
    capacity = NODES.size * (cell_count + 64)
    ages, weights, ends = np.empty(capacity), np.empty(capacity), np.empty(cell_count, np.int64)
    low, node_count = 0.0, 0
    for cell in range(cell_count):
        while low < (cell + 1) * step:
            high = (cell + 1) * step
            if node_count < NODES.size * (cell + 60):
                high = min(high, _find_panel_end(div, low), _find_panel_end(die, low))
            for node in range(NODES.size):
                ages[node_count] = low + (high - low) * NODES[node]
                weights[node_count] = (high - low) * WEIGHTS[node]
                node_count += 1
            low = high
        ends[cell] = node_count
    return ages[:node_count], weights[:node_count], ends


@compile_kernel
def build_cross_quadrature(
    div0: TimerLaw, die0: TimerLaw, div: TimerLaw, die: TimerLaw, times: Floats
) -> tuple[Floats, Floats, Floats, Ints]:
    """Return births, ages and weights for ∫ f(birth) g(time - birth), and each time's first node.

    f depends on the timers of generation 0, and g on those of later generations.
    """
    nodes, starts = np.empty((3, NODES.size * 64 * times.size)), np.zeros(times.size + 1, np.int64)
    node_count = 0
    for t, time in enumerate(times):
        low, end = to_age(div0, -_EDGE_SCORE), min(time, to_age(div0, _EDGE_SCORE))
        while low < end:
            min_age = max(_find_panel_start(div, time - low), _find_panel_start(die, time - low))
            high = min(end, _find_panel_end(div0, low), _find_panel_end(die0, low), time - min_age)
            high = end if node_count - starts[t] >= NODES.size * 63 else high
            for node in range(NODES.size):
                nodes[0, node_count] = low + (high - low) * NODES[node]
                nodes[1, node_count] = time - nodes[0, node_count]
                nodes[2, node_count] = (high - low) * WEIGHTS[node]
                node_count += 1
            low = high
        starts[t + 1] = node_count
    return nodes[0, :node_count], nodes[1, :node_count], nodes[2, :node_count], starts


@compile_inline
def _find_panel_start(timer: TimerLaw, age: float) -> float:
    if age <= to_age(timer, -_EDGE_SCORE):
        return -math.inf
    return min(to_age(timer, _EDGE_SCORE), age / (1 + _PANEL_WIDTH * timer.spread))


@compile_inline
def _find_panel_end(timer: TimerLaw, age: float) -> float:
    first, last = to_age(timer, -_EDGE_SCORE), to_age(timer, _EDGE_SCORE)
    if age >= last:
        return math.inf
    return first if age < first else age + _PANEL_WIDTH * compute_width(timer, age)


@compile_kernel
def project_to_lattice(
    rows: Floats, ages: Floats, weights: Floats, ends: Ints, step: float, centred: np.bool_
) -> Floats:
    """Convert `rows`, functions sampled at the quadrature `ages`, to masses on the lattice.

    A `centred` lattice starts `MARGIN` points before age 0; any other has one-sided stencils there.
    """
    masses, nonzero = np.zeros((len(rows), ends.size + TAP_COUNT)), find_nonzero_rows(rows)
    begin, margin = 0, MARGIN if centred else 0
    for cell in range(ends.size):
        first = max(cell - MARGIN, -margin)
        for node in range(begin, ends[cell], 4):  # one panel; unsigned indices are faster
            i, j = np.uint64(node), np.uint64(node + 1)
            k, m = np.uint64(node + 2), np.uint64(node + 3)
            a, b = compute_stencil(ages[i] / step - first), compute_stencil(ages[j] / step - first)
            c, d = compute_stencil(ages[k] / step - first), compute_stencil(ages[m] / step - first)
            for row in nonzero.view(np.uint64):
                w, x = rows[row, i] * weights[i], rows[row, j] * weights[j]
                y, z = rows[row, k] * weights[k], rows[row, m] * weights[m]
                for tap in range(TAP_COUNT):
                    mass = w * a[tap] + x * b[tap] + y * c[tap] + z * d[tap]
                    masses[row, np.uint64(first + margin + tap)] += mass
        begin = ends[cell]
    return masses


@compile_kernel
def find_nonzero_rows(rows: Floats) -> Ints:
    """Return the indices of the non-zero `rows`. Derivatives by an inactive timer are all zero."""
    indices, count = np.empty(len(rows), np.int64), 0
    for row in range(len(rows)):
        magnitude = 0.0
        for i in range(rows.shape[1]):
            magnitude += abs(rows[row, i])
        indices[count] = row
        count += magnitude > 0
    return indices[:count]


@compile_inline
def find_support(masses: Floats, tolerance: float) -> Span:
    """Return the index range outside which no mass exceeds `tolerance`."""
    low, high = 0, masses.size
    while low < high and abs(masses[low]) <= tolerance:
        low += 1
    while low < high and abs(masses[high - 1]) <= tolerance:
        high -= 1
    return low, high


@compile_inline
def add_convolution(
    target: Floats, source: Floats, span: Span, taps: Floats, tap_span: Span, padded: Floats
) -> None:
    """Add source[span] ∗ taps[tap_span] to `target`. `padded` is scratch space."""
    low, high = span
    padded[: high - low + 6] = 0.0
    for i in range(low, high):
        padded[np.uint64(3 + i - low)] = source[np.uint64(i)]
    end = min(tap_span[1], target.size - low)
    for tap in range(tap_span[0], end, 4):  # four taps per pass over the target
        a, b = taps[tap], taps[tap + 1] if tap + 1 < end else 0.0
        c, d = taps[tap + 2] if tap + 2 < end else 0.0, taps[tap + 3] if tap + 3 < end else 0.0
        for i in range(min(high + 3, target.size - tap) - low if a or b or c or d else 0):
            term = a * padded[i + 3] + b * padded[i + 2] + c * padded[i + 1] + d * padded[i]
            target[np.uint64(low + tap + i)] += term
