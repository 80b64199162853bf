"""The rules for which local maxima count as modes, for both mixtures and kernel estimates.

A valley's depth is its drop below the lower of its two peaks, as a fraction of that peak. The field
names of `Mode`, `Valley`, `MinorMode` and `Shape` are keys of `result.json`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp, inf
from typing import Literal, NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.mixtures.mixture import SCALES, Scale, convert_log_density

SUGGESTIVE_Z = 0.3
_MIN_DEPTH = 0.05
_MIN_MODE_FRACTION, _MIN_MODE_EVENT_COUNT = 0.005, 10
_LARGE_MODE_FRACTION = 0.05  # a mode with this fraction of the events is never rejected as small
_MIN_PROMINENCE = 0.004  # fraction × depth: the smaller a mode, the deeper its valley must be
# Dividing by I magnifies the dimmest events, so a valley on the linear scale alone needs more.
_LINEAR_ONLY_MIN_PROMINENCE, _LINEAR_ONLY_MIN_Z = 0.012, 1.5

type Rejection = Literal["small", "noise", "unseen", "unconfirmed", "shallow"]


class Mode(NamedTuple):
    intensity: float
    share: float  # the fraction of events between the adjacent valleys


class Valley(NamedTuple):
    intensity: float
    depth: float


class MinorMode(NamedTuple):
    intensity: float
    share: float
    depth: float
    why: Rejection


@dataclass(frozen=True)
class Shape:
    """A density on one scale: accepted modes, the valleys between them, and rejected maxima."""

    modes: tuple[Mode, ...]
    valleys: tuple[Valley, ...]
    minor: tuple[MinorMode, ...]


type Shapes = dict[Scale, Shape]


class _Extremum(NamedTuple):
    y: float
    log_density: float
    cdf: float


@dataclass(frozen=True)
class ModeRules:
    """The rules for one sample, which require `min_z` of every valley.

    `compute_z` takes a scale, and the y of a left peak, a valley and a right peak. It returns the
    number of standard errors by which the events put the valley below both peaks.
    """

    event_count: int
    noise_limit: float  # the intensity below which the linear scale resolves nothing
    compute_z: Callable[[Scale, Sequence[float]], float]
    min_z: float = -inf

    def find_shapes(self, y: Floats, log_p: Floats, cdf: Floats) -> Shapes:
        """Return the shapes of a density, given ln P and its `cdf` along increasing `y`."""
        shapes: Shapes = {}
        for scale in SCALES:
            heights = convert_log_density(log_p, y, scale)
            is_rising = np.concatenate([[True], heights[1:] > heights[:-1], [False]])
            indices = np.flatnonzero(is_rising[:-1] != is_rising[1:])
            columns = (values[indices].tolist() for values in (y, heights, cdf))
            extrema = list(map(_Extremum, *columns, strict=True))
            shapes[scale] = self._merge_modes(extrema, scale, shapes.get("log"))
        return shapes

    def _merge_modes(self, extrema: list[_Extremum], scale: Scale, on_log: Shape | None) -> Shape:
        """Merge the two modes beside the shallowest rejected valley, until none is rejected."""
        peaks, troughs = extrema[::2], extrema[1::2]
        minor: list[MinorMode] = []
        while True:
            cuts = [0.0, *(trough.cdf for trough in troughs), 1.0]
            fractions = [high - low for low, high in pairwise(cuts)]
            depths = [
                1 - exp(min(0, trough.log_density - min(left.log_density, right.log_density)))
                for trough, (left, right) in zip(troughs, pairwise(peaks), strict=True)
            ]
            for index in sorted(range(len(troughs)), key=depths.__getitem__):
                y = peaks[index].y, troughs[index].y, peaks[index + 1].y
                fraction = min(fractions[index : index + 2])
                if reason := self._check_valley(scale, y, depths[index], fraction, on_log):
                    break
            else:
                modes = map(Mode, (exp(peak.y) for peak in peaks), fractions, strict=True)
                valleys = map(Valley, (exp(trough.y) for trough in troughs), depths, strict=True)
                return Shape(tuple(modes), tuple(valleys), tuple(sorted(minor)))
            merged = min(index, index + 1, key=fractions.__getitem__)
            if fractions[merged] >= _LARGE_MODE_FRACTION:
                merged = min(index, index + 1, key=lambda side: peaks[side].log_density)
            minor.append(MinorMode(exp(peaks[merged].y), fractions[merged], depths[index], reason))
            del peaks[merged], troughs[index]

    def _check_valley(
        self, scale: Scale, y: Sequence[float], depth: float, fraction: float, on_log: Shape | None
    ) -> Rejection | None:
        """Return the reason to reject a valley, if any.

        `fraction` is that of its smaller mode. `on_log` is the shape on the log scale, and is None
        while that scale is being checked.
        """
        left, bottom, right = map(exp, y)
        is_linear_only = on_log and not any(left < x < right for x, _ in on_log.valleys)
        min_prominence = _LINEAR_ONLY_MIN_PROMINENCE if is_linear_only else _MIN_PROMINENCE
        if fraction < max(_MIN_MODE_FRACTION, _MIN_MODE_EVENT_COUNT / self.event_count):
            return "small"
        is_faint = fraction < _LARGE_MODE_FRACTION and fraction * depth < min_prominence
        if is_faint and (is_linear_only or not on_log):
            return "small"
        if is_linear_only and bottom < self.noise_limit:
            return "noise"
        min_z = max(self.min_z, _LINEAR_ONLY_MIN_Z if is_linear_only else -inf)
        if min_z == -inf and depth >= _MIN_DEPTH:
            return None
        if (z := self.compute_z(scale, y)) < SUGGESTIVE_Z:
            return "unseen"
        if z < min_z:
            return "unconfirmed"
        return "shallow" if depth < _MIN_DEPTH else None
