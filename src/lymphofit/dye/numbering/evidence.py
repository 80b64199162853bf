"""The likelihood that each peak of one well is generation 0, from the sizes of its peaks.

From dim to bright, a well's peaks are dividing cells, generation 0, and aggregates. Division is
asynchronous, so the sizes of the dividing peaks decline smoothly. Generation 0 accumulates every
slow cell, so it may have any size. Aggregates are a constant fraction of the dimmer cells.

A *remnant* is a generation 0 that exceeds that decline: cells that will never divide.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats

PADDING = 8  # empty peaks above the fitted ones, where generation 0 may also lie

# Doublets per cell, and the prior of each rate. Gated files have few; stimulated T cells that
# were not gated for singlets can have one for every five cells.
DOUBLET_RATES = np.array([0.005, 0.02, 0.05, 0.1, 0.16, 0.24])
DOUBLET_PRIOR = np.array([0.35, 0.3, 0.18, 0.1, 0.05, 0.02])
_DISTINCT_RATE = 0.3  # the probability that a well's doublet rate differs from its experiment's
# Aggregates are of two kinds: pairs only, or all sizes. In the second, each doubling of the dye
# spans twice as many sizes. These are the size ratios of successive peaks, and each kind's prior.
_AGGREGATE_RATIOS, _KIND_PRIOR = np.outer([0, 2], DOUBLET_RATES)[..., None], np.array([0.3, 0.7])
_AGGREGATE_SD = 0.35  # of the log of a peak's aggregates: about the spacing of `DOUBLET_RATES`

_OUTLIER_FRACTION, _OUTLIER_COUNT = 0.0015, 2  # the unexplained events that any peak may hold
# Division numbers are roughly normal, so the log peak sizes have the second difference
# −1 / variance. This is for a standard deviation of 1.6 generations, which is wide.
_CURVATURE, _CURVATURE_SD = -0.4, 0.7
_TRUNCATION = 0.1  # the probability that events end abruptly, as at the edge of a gate
# The observed fraction of the extrapolated tail, and its probability. Few cell cycles are very
# long, so a tail often ends sooner than a normal one.
_TAIL_MIXTURE = [(1, 0.55), (0.25, 0.35), (0, _TRUNCATION)]
_REMNANT_PRIOR = 0.4
_REMNANT_RANGE = 5.0  # of the log of its size: from the outliers to the whole well
_MIN_REMNANT_EXCESS = 1.5  # relative to a tail without curvature
_MIN_REMNANT_RATIO = DOUBLET_RATES[-1]  # to the next peak; less could be its doublets

# A peak's median pulse width, relative to the next. Two cells in a row take about 50% longer to
# pass the laser, while a cell of twice the volume takes at most 25% longer.
_MAX_SINGLET_PULSE, _MIN_DOUBLET_PULSE = 1.1, 1.3
_FALSE_DOUBLET = 0.02  # the probability that a peak of single cells has a doublet's pulse
_MAX_HIDDEN_DOUBLETS = 0.04  # per cell; they pass side by side, with a singlet's pulse
_T_DEGREES, _T_MODE_DENSITY = 7, 0.385  # Student's degrees of freedom, and its density at 0


@dataclass(frozen=True, eq=False)
class Generation0Evidence:
    """One well's peaks. Peak k lies at `top_position` − k ± `position_error`, in generations."""

    condition: str
    time: float
    top_position: float
    position_error: float
    sizes: Floats  # [peak]: events
    pulse_ratios: Floats  # [peak]: pulse width relative to the next peak; NaN where unknown
    front_ratio: float  # the size of the peak one generation beyond the largest, relative to it
    spill_fraction: float  # of a broad peak's events, which fall in the next brighter peak
    voltage: float | None = None
    is_undivided: bool = False
    override: float | None = None  # the user's position of generation 0
    alternative_time: float | None = None  # when a control may have been harvested instead

    @property
    def anchor(self) -> float | None:
        """The position of generation 0, if this well alone determines it."""
        is_observed = self.override is None and self.is_undivided
        return self.top_position - self.main_peak if is_observed else self.override

    @cached_property
    def main_peak(self) -> int:
        """The index of the first large peak. Debris may form a larger, but dimmer, one."""
        is_maximum = self.sizes >= np.append(self.sizes[1:], 0)
        return int(np.argmax(is_maximum & (self.sizes >= self.sizes.max() / 4)))

    @cached_property
    def brightest_peak(self) -> int:
        """The index of the first peak of single cells, by this well's evidence alone."""
        return max(int(np.argmax(DOUBLET_PRIOR @ self.likelihoods)) - PADDING, 0)

    @property
    def has_remnant(self) -> bool:
        """Whether the brightest peak exceeds the tail, while many cells are far beyond it."""
        first, second, third, *rest = np.pad(self.sizes[self.brightest_peak :], (0, 3))
        threshold = second * max(_MIN_REMNANT_RATIO, _MIN_REMNANT_EXCESS * second / (third + 1))
        return bool(sum(rest) > self.sizes.sum() / 3 and first > max(threshold, self._outliers))

    @cached_property
    def likelihoods(self) -> Floats:
        """[doublet rate, peak]: the relative likelihood of generation 0, starting in `PADDING`.

        A final zero stands for all peaks dimmer than the main one, which cannot be aggregates.
        """
        larger, doublets, undivided, divided = np.log(self._compute_densities())
        # The peak above generation 0 holds doublets, and all brighter ones larger aggregates.
        brighter = _shift_peaks(doublets, 1) + _shift_peaks(np.cumsum(larger, axis=-1), 2)
        dimmer = divided.sum(axis=-1, keepdims=True) - np.cumsum(divided, axis=-1)
        log_joint = brighter + undivided + dimmer
        by_rate = np.tensordot(_KIND_PRIOR, np.exp(log_joint - log_joint.max()), axes=1)
        by_rate = np.pad(by_rate, [(0, 0), (0, 1)])
        mixture = (1 - _DISTINCT_RATE) * by_rate + _DISTINCT_RATE * DOUBLET_PRIOR @ by_rate
        return mixture / mixture.max()

    @property
    def _outliers(self) -> float:
        return _OUTLIER_FRACTION * self.sizes.sum() + _OUTLIER_COUNT

    def _compute_densities(self) -> Floats:
        """Return the density of each log peak size, given the dimmer peaks.

        The axes are [role, aggregate kind, doublet rate, peak]. The roles are larger aggregates,
        doublets, generation 0 and divided cells.
        """
        sizes = np.pad(self.sizes, (PADDING, 0))
        pulses = np.pad(self.pulse_ratios, (PADDING, 0), constant_values=np.nan)
        next_sizes = np.append(sizes[1:], 0)
        limits = np.where(pulses < _MAX_SINGLET_PULSE, _MAX_HIDDEN_DOUBLETS * next_sizes, np.inf)
        singlet_odds = np.where(pulses > _MIN_DOUBLET_PULSE, _FALSE_DOUBLET, 1)

        def compute_density(cells: Floats | float, aggregates: Floats) -> Floats:
            others = aggregates + self.spill_fraction * next_sizes + self._outliers
            variance = (_CURVATURE_SD * cells) ** 2 + (_AGGREGATE_SD * others) ** 2
            scale = np.sqrt(variance + cells + others) / (cells + others)
            distance = np.log((sizes + self._outliers) / (cells + others)) / scale
            return compute_t_kernel(distance) * _T_MODE_DENSITY / scale

        tail, aggregates = _extrapolate_tail(sizes), np.minimum(_predict_aggregates(sizes), limits)
        doublets, empty = compute_density(0, aggregates), compute_density(0, 0 * aggregates)
        untruncated = compute_density(0, _AGGREGATE_RATIOS * next_sizes)
        larger = (1 - _TRUNCATION) * untruncated + _TRUNCATION * empty
        divided = sum(p * compute_density(tail * part, aggregates) for part, p in _TAIL_MIXTURE)
        remnant = _REMNANT_PRIOR / _REMNANT_RANGE * (sizes >= tail)
        undivided = (1 - _REMNANT_PRIOR) * divided + remnant
        roles = np.array([larger, doublets, undivided * singlet_odds, divided * singlet_odds])
        roles[..., PADDING + self.main_peak] = 1  # the main peak is large in any generation
        return roles[..., : PADDING + self.main_peak + 1]


def compute_t_kernel(distance: Floats) -> Floats:
    """Return Student's t density scaled to 1 at 0. Its tails limit the influence of an outlier."""
    return (1 + distance * distance / _T_DEGREES) ** (-(_T_DEGREES + 1) / 2)


def _shift_peaks(values: Floats, count: int) -> Floats:
    return np.pad(values[..., :-count], [(0, 0), (0, 0), (count, 0)])


def _extrapolate_tail(sizes: Floats) -> Floats:
    """Return the dividing cells in each peak, as predicted by the next two dimmer peaks."""
    first, second = (np.pad(sizes[shift:], (0, shift)) for shift in (1, 2))
    return first * np.exp(np.minimum(np.log((first + 1) / (second + 1)), _CURVATURE) + _CURVATURE)


def _predict_aggregates(sizes: Floats) -> Floats:
    """Return the aggregates of dimmer cells, as [aggregate kind, doublet rate, peak]."""
    halvings = np.arange(len(sizes)) - np.arange(len(sizes))[:, None]
    weights = (halvings > 0) * _AGGREGATE_RATIOS[..., None] ** np.maximum(halvings - 1, 0)
    # Aggregates only decline towards brighter peaks.
    limits = np.maximum(DOUBLET_RATES[:, None], _AGGREGATE_RATIOS) * np.append(sizes[1:], 0)
    return np.minimum(DOUBLET_RATES[:, None] * (weights @ sizes), limits)
