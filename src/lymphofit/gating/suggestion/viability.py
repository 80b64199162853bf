"""The gate for cells that a viability dye has not stained.

Positions are on one asinh scale for all samples, so their differences are natural logarithms.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # imports its subpackages lazily

from lymphofit.arrays import SD_PER_MAD, Floats
from lymphofit.gating.axes import Asinh
from lymphofit.gating.plots import estimate_asinh_scale
from lymphofit.gating.shapes import Gate, Threshold, round_significant
from lymphofit.gating.suggestion.draft import GateDraft, Masks, pool_rows

_BIN_WIDTH, _BANDWIDTH_BINS = 0.04, 3
_MIN_CELL_COUNT = 50
_MIN_PEAK_RATIO = 0.1  # of the live peak to the highest one
_MAX_VALLEY_RATIO = 0.5  # of a valley's minimum to the lower peak beside it
_MIN_DEAD_FRACTION, _MIN_DEAD_COUNT = 0.01, 20  # a stained peak needs both
_MIN_SEPARATION = 1.1  # between the peaks: a factor of three
_PLATEAU_TOLERANCE = 0.02  # a valley's plateau is within this fraction of its depth
_FALLBACK_LIMIT_SD = 4.0  # above the live cells, where there is no stained peak
_MAX_STAINED_FRACTION = 0.75
_MAX_BORDERLINE_FRACTION, _BORDERLINE_DISTANCE = 0.05, np.log(1.25)  # of cells near the limit


@dataclass(frozen=True)
class _StainThreshold:
    live_peak: float
    limit: float
    has_valley: bool


def suggest_viability(cells: Masks, non_debris: Masks, dye: str) -> GateDraft:
    """Return a threshold on `dye` between the peak of `cells` and a stained one in `non_debris`."""
    scale = estimate_asinh_scale(pool_rows([sample[dye][mask] for sample, mask in cells.items()]))
    positions = {sample: scale.transform(sample[dye].astype(float)) for sample in cells}
    thresholds = {}
    for sample, values in positions.items():
        is_finite = np.isfinite(values)
        if len(live := values[cells[sample] & is_finite]) >= _MIN_CELL_COUNT:
            thresholds[sample] = _find_threshold(live, values[non_debris[sample] & is_finite])
    resolved = [threshold for threshold in thresholds.values() if threshold.has_valley]
    limits = [threshold.limit for threshold in resolved or thresholds.values()]
    shared_limit = float(np.median(limits) if limits else max(map(np.nanmax, positions.values())))
    draft = GateDraft(_build_gate(dye, scale, shared_limit))
    for sample, mask in cells.items():
        threshold = thresholds.get(sample)
        is_usable = threshold and (threshold.has_valley or not resolved)
        if threshold and is_usable and threshold.live_peak < shared_limit:
            draft.propose_override(sample, _build_gate(dye, scale, threshold.limit), mask)
        limit = scale.transform(draft[sample].get_vertices()[1:2, 0])[0]
        offsets = positions[sample][mask] - limit
        if not resolved:
            draft.add_flag(sample, "gate.no_stained_peak", dye=dye)
        elif threshold and threshold.live_peak >= shared_limit:
            draft.add_flag(sample, "gate.all_stained")
        elif threshold and np.mean(offsets >= 0) > _MAX_STAINED_FRACTION:
            draft.add_flag(sample, "gate.mostly_stained")
        elif threshold and np.mean(abs(offsets) < _BORDERLINE_DISTANCE) > _MAX_BORDERLINE_FRACTION:
            draft.add_flag(sample, "gate.limit_within_cells")
    return draft


def _build_gate(dye: str, scale: Asinh, limit: float) -> Gate:
    return Threshold(channel=dye, below=round_significant(scale.invert(np.array([limit]))[0], 3))


def _find_threshold(cells: Floats, non_debris: Floats) -> _StainThreshold:
    low, high = np.quantile(np.append(cells, non_debris), [0.0005, 0.9995])
    edges = np.arange(low - 1, high + 1, _BIN_WIDTH)
    peak_index = _find_first_peak(_estimate_density(cells, edges))
    peak = edges[peak_index] + _BIN_WIDTH / 2
    density = _estimate_density(non_debris, edges)[peak_index:]
    minima = np.minimum.accumulate(density)
    has_valley = minima < _MAX_VALLEY_RATIO * np.minimum(density, density[0])
    prominence = np.where(has_valley, density - minima, 0)
    prominence[: int(_MIN_SEPARATION / _BIN_WIDTH)] = 0
    if dead_index := int(np.argmax(prominence)):
        level = minima[dead_index] + _PLATEAU_TOLERANCE * min(prominence[dead_index], density[0])
        limit = peak + _BIN_WIDTH * np.median(np.flatnonzero(density[:dead_index] <= level))
        if np.sum(non_debris > limit) >= max(_MIN_DEAD_FRACTION * len(non_debris), _MIN_DEAD_COUNT):
            return _StainThreshold(peak, limit, True)
    sd = SD_PER_MAD * np.median(np.abs(cells - peak))
    return _StainThreshold(peak, peak + max(_FALLBACK_LIMIT_SD * sd, _MIN_SEPARATION), False)


def _estimate_density(values: Floats, edges: Floats) -> Floats:
    counts = np.histogram(values, edges)[0].astype(float)
    return scipy.ndimage.gaussian_filter1d(counts, _BANDWIDTH_BINS)


def _find_first_peak(density: Floats) -> int:
    """Return the index of the dimmest peak that is high enough, and is followed by a valley."""
    maxima = np.maximum.accumulate(density)
    is_valley = (maxima >= _MIN_PEAK_RATIO * density.max()) & (density < _MAX_VALLEY_RATIO * maxima)
    return int(np.argmax(density[: np.argmax(is_valley) or None]))
