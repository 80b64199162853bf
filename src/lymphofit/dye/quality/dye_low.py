"""The first generations of a well whose peaks are not resolved, from its undivided control.

The control's peak is the template of generation 0 and, halved, of the next generations. A culture
loses dye faster than its control, and its blasts vary more, so the template's shift and extra
width are unknown. The estimate averages over both, weighted by their priors and the fit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from lymphofit.arrays import Floats
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.peaks import DRAW_COUNT, RESOLVED_SEPARATION, Peaks
from lymphofit.dye.wells import Well
from lymphofit.sample_sheet.reading import SheetRow

_FLAGS = Flag.WIDE_PEAKS, Flag.NO_SEPARATE_PEAKS, Flag.BROAD_SINGLE_PEAK, Flag.INSISTED
_MIN_CONTROL_COUNT = 100  # events that define a template
_MAX_CONTROL_SD = 0.7  # of the log intensity; a peak this wide spans four generations
_PEAK_RANGE = 3.5  # SDs from the control's median; dimmer events are not part of its peak
_IQR_PER_SD = 1.349
_MAX_EARLY_COUNT, _BACKGROUND_MARGIN = 5, 2  # generations; the template ignores the background
_EXTRA_COUNT = 4  # further generations, whose bright tails reach the early ones

# All on the scale of the log intensity, relative to the control's median.
_STEP = -np.log(0.51)
_SHIFT_MEAN, _SHIFT_SD = -0.03, 0.07
_SHIFTS = _SHIFT_MEAN + _SHIFT_SD * np.linspace(-3, 3, 19)
_BLURS = 0.15, 0.3, 0.45  # the extra SD, relative to the control's; the least only smooths it
_GRID_STEP = 0.01
_GRID = np.arange(-4, 4, _GRID_STEP)
_BIN_WIDTH, _MAX_EDGE = _STEP / 5, 2.0  # the last bin is open
_MODEL_ERROR = 0.03  # of a bin's expected count


def estimate_early_generations(by_well: Mapping[Well, Peaks]) -> dict[Well, Peaks]:
    """Add `early_draws` to each unresolved well of one staining that has a control."""
    controls = [
        well
        for well, peaks in by_well.items()
        if well.sample.is_control and peaks.flag is not Flag.OFF_SCALE
    ]
    updated = dict(by_well)
    for well, peaks in by_well.items():
        is_wide_control = well.sample.is_control and peaks.separations[0] < RESOLVED_SEPARATION
        is_needed = peaks.has_dye and (peaks.flag in _FLAGS or is_wide_control)
        if is_needed and (template := _select_template(well, controls)) is not None:
            total = peaks.curves.sum() + peaks.unlabelled_curves.sum()
            count = np.clip(peaks.find_first_overlap() - _BACKGROUND_MARGIN, 2, _MAX_EARLY_COUNT)
            draws = _draw_early_totals(well.intensities, template, count) * total
            sizes = replace_early_sizes(peaks.sizes, np.median(draws, axis=0))
            curves = peaks.curves * (sizes.clip(1e-9) / peaks.sizes.clip(1e-9))[:, None]
            updated[well] = replace(peaks, curves=curves, early_draws=draws)
    return updated


def replace_early_sizes(sizes: Floats, totals: Floats) -> Floats:
    """Return `sizes` with the first cumulative sums set to `totals`, and the same overall sum."""
    cumulative = np.cumsum(sizes, axis=-1)
    early = np.minimum(totals, cumulative[..., -1:])
    late = np.maximum(cumulative[..., totals.shape[-1] :], early[..., -1:])
    return np.diff(np.concatenate([early, late], axis=-1), prepend=0)


def _select_template(well: Well, controls: Sequence[Well]) -> Floats | None:
    """Return the log intensities in the peak of the closest controls of the same acquisition."""
    acquisition = well.sample.time, well.voltage
    controls = [other for other in controls if (other.sample.time, other.voltage) == acquisition]
    matches = [_count_shared_factors(well.sample, other.sample) for other in controls]
    pairs = zip(controls, matches, strict=True)
    dye = np.concatenate([[], *(other.intensities for other, n in pairs if n == max(matches))])
    if len(logs := np.log(dye[dye > 0])) < _MIN_CONTROL_COUNT:
        return None
    peak = logs[logs > np.quantile(logs, 0.95) - 4 * _STEP]  # without any unlabelled cells
    for _ in range(3):
        lower, median, upper = np.quantile(peak, [0.25, 0.5, 0.75])
        sd = (upper - lower) / _IQR_PER_SD
        peak = logs[logs > median - _PEAK_RANGE * sd]
    return peak if 0 < sd < _MAX_CONTROL_SD else None


def _count_shared_factors(first: SheetRow, second: SheetRow) -> int:
    return sum(a == b for a, b in zip(first.factors, second.factors, strict=False))


def _draw_early_totals(intensities: Floats, template: Floats, count: int) -> Floats:
    """Return the cumulative fractions of the sorted `intensities`, as [draw, `count`]."""
    centre, total = np.median(template), len(intensities)
    edges = np.arange(-(count - 0.5) * _STEP, _MAX_EDGE, _BIN_WIDTH)
    offsets = edges[:, None] + _STEP * np.arange(count + _EXTRA_COUNT)  # [edge, generation]
    counts = np.diff(np.searchsorted(intensities, np.exp(centre + edges)), append=total)
    # The template has a sampling error too.
    variances = counts + 1 + counts**2 * _MODEL_ERROR**2 + counts * counts.sum() / len(template) / 2
    cdf = np.searchsorted(np.sort(template), centre + _GRID) / len(template)
    blurred = [gaussian_filter1d(cdf, blur * template.std() / _GRID_STEP) for blur in _BLURS]
    fits = [
        _fit_template(counts, variances, np.interp(offsets - shift, _GRID, smooth))
        for smooth, shift in product(blurred, _SHIFTS)
    ]
    totals, covariances, misfits = map(np.array, zip(*fits, strict=True))
    dispersion = max(misfits.min() / max(np.count_nonzero(counts) - count, 1), 1)
    priors = np.tile(((_SHIFTS - _SHIFT_MEAN) / _SHIFT_SD) ** 2, len(_BLURS))
    weights = np.exp(-((misfits - misfits.min()) / dispersion + priors) / 2)
    rng = np.random.default_rng(0)
    chosen = rng.choice(len(fits), DRAW_COUNT, p=weights / weights.sum())
    variances, axes = np.linalg.eigh(covariances * dispersion)
    noise = rng.normal(size=(DRAW_COUNT, count)) * np.sqrt(variances.clip(0))[chosen]
    draws = totals[chosen] + np.matvec(axes[chosen], noise)
    return np.maximum.accumulate(draws / total, axis=1).clip(0, 1)


def _fit_template(counts: Floats, variances: Floats, cdfs: Floats) -> tuple[Floats, Floats, float]:
    """Return the early generations' cumulative events, their covariance, and the chi-squared."""
    count = cdfs.shape[1] - _EXTRA_COUNT
    design = np.diff(cdfs, axis=0, append=1) / np.sqrt(variances)[:, None]
    sizes, norm = nnls(design, counts / np.sqrt(variances))
    free = design[:, (sizes > 0) | (np.arange(len(sizes)) < count)]
    covariance = np.linalg.pinv(free.T @ free, hermitian=True)[:count, :count]
    covariance -= np.diag(sizes[:count])  # the intervals add the sampling of events
    return np.cumsum(sizes[:count]), covariance.cumsum(axis=0).cumsum(axis=1), norm**2
