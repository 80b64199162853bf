"""The gate for single cells. A doublet makes a longer pulse than one cell of the same height."""

from math import floor

import numpy as np

from lymphofit.arrays import SD_PER_MAD, Bools, Floats
from lymphofit.gating.scatter import ScatterChannels
from lymphofit.gating.shapes import Gate, build_polygon
from lymphofit.gating.suggestion.draft import VERTEX_DIGITS, GateDraft, Masks, Subsample, pool_rows

_MIN_CELL_COUNT = 200
_MARGIN_SD = 3.5  # of the pulse length of singlets
# Decades, so 25% to 48%. Dividing cells are somewhat long, and a doublet is nearly twice as long.
_MIN_MARGIN, _MAX_MARGIN = 0.097, 0.17
_MAX_SLOPE = 0.5  # larger cells make longer pulses, but not in proportion to their height
_HEIGHT_PADDING = 0.15  # decades beyond the smallest and the largest cells
_FIT_ITERATIONS, _INLIER_RADIUS_SD = 5, 2.5  # of the robust fit of the band's slope
_VERTEX_COUNT = 6  # along each side of the band
_MAX_DOUBLET_FRACTION = 0.2


def suggest_singlets(cells: Masks, scatter: ScatterChannels) -> GateDraft:
    """Return a band around the main pulse length of `cells`."""
    pulses = {sample: _compute_pulses(sample, mask) for sample, mask in cells.items()}
    draft = GateDraft(_build_band(pool_rows(list(pulses.values())), scatter))
    for sample, mask in cells.items():
        if len(pulses[sample]) >= _MIN_CELL_COUNT:
            draft.propose_override(sample, _build_band(pulses[sample], scatter), mask)
            fraction = 1 - sample.compute_mask(draft[sample])[mask].mean()
            if fraction > _MAX_DOUBLET_FRACTION:
                draft.add_flag(sample, "gate.many_doublets", min_fraction=floor(fraction * 10) / 10)
    return draft


def has_pulse_data(cells: Masks, scatter: ScatterChannels) -> bool:
    """Return whether pulses were recorded. Some instruments list an empty height or width."""
    return scatter.pulse is not None and all(
        len(_compute_pulses(sample, mask)) >= mask.sum() / 2 for sample, mask in cells.items()
    )


def _compute_pulses(sample: Subsample, mask: Bools) -> Floats:
    """Return the log10 height and length of each valid pulse in `mask`, one per row."""
    area, other = (sample[detector][mask].astype(float) for detector in sample.scatter.pulse or ())
    with np.errstate(all="ignore"):
        columns = [area / other, other] if sample.scatter.has_width else [other, area / other]
        pulses = np.log10(columns).T
    return pulses[np.isfinite(pulses).all(axis=1)]


def _build_band(pulses: Floats, scatter: ScatterChannels) -> Gate:
    height, length = pulses.T
    median_height, slope = np.median(height), 0.0
    for _ in range(_FIT_ITERATIONS):
        residuals = length - slope * (height - median_height)
        intercept, sd = _estimate_mode(residuals)
        is_inlier = np.abs(residuals - intercept) <= _INLIER_RADIUS_SD * sd
        slope = _fit_slope(height[is_inlier], length[is_inlier])
    margin = np.clip(_MARGIN_SD * sd, _MIN_MARGIN, _MAX_MARGIN)
    low, high = np.quantile(height, [0.001, 0.999])
    heights = np.linspace(low - _HEIGHT_PADDING, high + _HEIGHT_PADDING, _VERTEX_COUNT)
    line = intercept + slope * (heights - median_height)
    heights = np.append(heights, heights[::-1])
    lengths = np.append(line + margin, line[::-1] - 2 * margin)
    vertices = np.column_stack([heights + lengths, lengths if scatter.has_width else heights])
    assert scatter.pulse
    return build_polygon(*scatter.pulse, 10**vertices, VERTEX_DIGITS)


def _estimate_mode(values: Floats) -> tuple[float, float]:
    """Return the median of the shortest half of `values`, and an SD from the values below it."""
    ordered, half = np.sort(values), len(values) // 2
    start = int(np.argmin(ordered[half:] - ordered[: len(values) - half]))
    mode = ordered[start + half // 2]
    return mode, SD_PER_MAD * float(np.median(mode - ordered[ordered <= mode]))


def _fit_slope(x: Floats, y: Floats) -> float:
    slope = np.mean((x - x.mean()) * y) / variance if (variance := x.var()) else 0
    return float(np.clip(slope, -_MAX_SLOPE, _MAX_SLOPE))
