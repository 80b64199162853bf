"""The separation of unlabelled cells and dim debris from the late generations of labelled cells.

Division is asynchronous, so the sizes of the generations rise and fall smoothly. The generations
above the *boundary*, which hold labelled cells only, therefore predict how many labelled cells lie
beyond it. The excess is unlabelled, and the error of the prediction bounds it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.dye.quality.peaks import DRAW_COUNT, Peaks
from lymphofit.dye.wells import Well
from lymphofit.grouping import group_by

_MIN_BOUNDARY = 3  # the prediction needs two divided generations
_MIN_REFERENCE_FRACTION = 0.1  # of a well's events, for its unlabelled cells to guide other wells
_MIN_RESPONSE_FRACTION = 0.1  # divided cells above a gap; with fewer, the responders may be below
# A tube with dye has this fraction of its events more than this many generations above the
# background, or shows peaks.
_MIN_LABELLED_FRACTION, _BLANK_MARGIN = 0.01, 2
# Of the generation in a gap to the largest on either side. A dip may also be an error of the fit.
_MAX_GAP_RATIO, _MAX_DIP_RATIO = 0.4, 0.85
_MIN_GAP_Z = 3.5  # Poisson SDs; the split between overlapping peaks adds noise of its own
_MIN_LOG_ODDS = 3.0  # for or against halving peaks, to overrule what the position suggests
_EDGE_QUANTILE = 0.95  # of the unlabelled cells, which sets the boundary
_BOUND_QUANTILES, _BOUND_MARGIN = (0.25, 0.5, 0.75), 1.2  # the margin allows for a shift by well
_FLANK_MARGIN = 1.5  # a remainder of their bright flank would look like rising generations
_LARGE_BACKGROUND_FRACTION = 0.25  # of a well's events, whose bright flank fills a generation
_MIN_DIVIDED_OUT_FRACTION = 0.2  # of a well's cells near the background, for later wells to follow

# The prior probability that a well holds unlabelled events: with no other evidence, if other wells
# or a tube show them, and if it has a gap. Their number is log-uniform over `_LOG_COUNT_RANGE`.
_DEFAULT_PRIOR, _REFERENCE_PRIOR, _GAP_PRIOR, _LOG_COUNT_RANGE = 0.1, 0.7, 0.99, 6.0
# The largest posterior probability where all responders may have divided out, without and with
# other evidence. Dividing out takes `_MIN_CYCLE_HOURS` for each generation.
_MAX_DEFAULT_PROBABILITY, _MAX_REFERENCE_PROBABILITY, _MIN_CYCLE_HOURS = 0.3, 0.85, 12.0

# The second difference of the log sizes is −1 / variance of the division number. This range is
# for standard deviations of 1 to 4 generations.
_CURVATURE_RANGE = -1.0, -0.06
_SLOPE_SD, _MAX_SLOPE = 0.2, 2.0  # of the log ratio of neighbouring generations
_TRUNCATION = 0.05  # the probability that a generation is the last, as at a division destiny
_STEPS = np.arange(1, 9)  # the generations that are predicted
_BANDWIDTH = 0.3  # of the density of the predictions' logs
# A mixture of cultures has a plateau, not a smooth tail. This is its probability, and the mean
# and SD of the log ratio of its size to that of the last generation above the boundary.
_PLATEAU_PRIOR, _PLATEAU_MEAN, _PLATEAU_SD = 0.2, 0.7, 1.0


class _Context(NamedTuple):
    """What the other wells of a staining show about one well."""

    reference: Floats | None = None  # a histogram of unlabelled cells
    has_gap: bool = False  # in some culture of the harvest, so responders do not divide out
    dip: int | None = None  # the first generation that is a shallow gap in any well
    divided_out: Collection[str] = ()  # conditions that reached the background at an earlier time


def exclude_unlabelled(by_well: Mapping[Well, Peaks], tubes: Sequence[Well]) -> dict[Well, Peaks]:
    """Remove the unlabelled events from the peaks of one staining.

    `tubes` hold unlabelled cells only. They locate those cells where no well of a harvest does.
    """
    separated: dict[Well, Peaks] = {}
    divided_out: set[str] = set()
    for _, wells in sorted(group_by(by_well, lambda well: well.sample.time).items()):
        gaps, dips = (
            {well: _find_gap(by_well[well], well.sample.is_undivided, ratio) for well in wells}
            for ratio in (_MAX_GAP_RATIO, _MAX_DIP_RATIO)
        )
        dip = min(filter(None, (dips[well] for well in wells if not gaps[well])), default=None)
        has_gap = any(gap and not well.sample.is_undivided for well, gap in gaps.items())
        context = _Context(None, has_gap, dip, divided_out)
        harvest = {well: _separate_well(well, by_well[well], gaps[well], context) for well in wells}
        reference = _select_reference(harvest.values(), _select_tubes(tubes, wells[0]))
        if reference is not None:
            context = context._replace(reference=reference)
            for well in (well for well in wells if not gaps[well]):
                harvest[well] = _separate_well(well, by_well[well], None, context)
        separated |= harvest
        divided_out |= {well.sample.condition for well in wells if _is_divided_out(harvest[well])}
    return {well: separated[well] for well in by_well}


def _is_divided_out(peaks: Peaks) -> bool:
    dim_fraction = peaks.fractions[max(peaks.find_first_overlap() - _BLANK_MARGIN, 1) :].sum()
    return bool(dim_fraction * (1 - peaks.unlabelled_fraction) > _MIN_DIVIDED_OUT_FRACTION)


def _has_response(sizes: Floats) -> bool:
    return bool(sizes[1:].sum() > _MIN_RESPONSE_FRACTION * sizes.sum())


def _select_tubes(tubes: Sequence[Well], well: Well) -> Iterable[Well]:
    return (tube for tube in tubes if tube.voltage == well.voltage)


def _select_reference(harvest: Iterable[Peaks], tubes: Iterable[Well]) -> Floats | None:
    """Return the histogram of unlabelled cells. Unlike a tube's, a well's includes dye transfer."""
    clearest = max(harvest, key=lambda peaks: peaks.unlabelled_fraction)
    if clearest.unlabelled_fraction >= _MIN_REFERENCE_FRACTION:
        return clearest.unlabelled_curves.sum(axis=0)
    bins = np.searchsorted(clearest.edges, [x for tube in tubes for x in tube.intensities], "right")
    return np.bincount(bins, minlength=len(clearest.histogram)).astype(float) if len(bins) else None


def _find_gap(peaks: Peaks, is_undivided: bool, max_ratio: float) -> int | None:
    """Return the smallest generation between the labelled cells and a dimmer population, if any."""
    sizes, merged = peaks.sizes, peaks.find_first_overlap()
    tails = np.cumsum(sizes[::-1])[::-1]
    # The background spans about two generations of the axis.
    heights = np.append(sizes[:merged], max(tails[merged] / 2, sizes[merged:].max()))
    gaps = []
    for gap in range(_MIN_BOUNDARY, merged):
        is_impure = is_undivided and tails[gap] > _MIN_REFERENCE_FRACTION * tails[0]
        wall = min(heights[0 if is_impure else 1 : gap].max(), heights[gap + 1 :].max())
        is_dip = sizes[gap] < min(max_ratio * wall, wall - _MIN_GAP_Z * np.sqrt(wall + sizes[gap]))
        if is_dip and (is_impure or _has_response(sizes[:gap])):
            gaps.append(gap)
    if not gaps:
        return None
    gap = min(gaps, key=lambda generation: sizes[generation])
    is_in_background = tails[merged - 1] > tails[gap] / 2
    threshold = _MIN_LOG_ODDS if is_in_background else -_MIN_LOG_ODDS
    return gap if _compute_peak_log_odds(peaks, gap) < threshold else None


def _compute_peak_log_odds(peaks: Peaks, gap: int) -> float:
    """Return the log odds that the events beyond `gap` lie on halving peaks, not a smooth curve.

    Peaks that are s standard deviations apart modulate the density by 2 exp(−2π² / s²).
    """
    centres = (peaks.edges[:-1] + peaks.edges[1:]) / 2
    dye = (centres - peaks.positions[-1]).clip(np.finfo(np.float32).tiny)
    phases = np.log(dye / (peaks.positions[1] - peaks.positions[-1])) / np.log(peaks.ratio) + 1
    separations = np.interp(phases, np.arange(len(peaks.separations)) + 0.5, peaks.separations)
    amplitudes = np.exp(-2 * (np.pi / separations.clip(1)) ** 2).clip(max=0.45)
    log_ratios = np.log1p(2 * amplitudes * np.cos(2 * np.pi * phases))
    return float(peaks.histogram[1:-1] @ (log_ratios * (phases > gap)))


def _is_blank(peaks: Peaks) -> bool:
    """Return whether all events lie near the background, with no sign of halving peaks."""
    first_dim = max(peaks.find_first_overlap() - _BLANK_MARGIN, _MIN_BOUNDARY)
    is_dim = peaks.fractions[:first_dim].sum() < _MIN_LABELLED_FRACTION
    return bool(is_dim and _compute_peak_log_odds(peaks, 0) < _MIN_LOG_ODDS)


def _separate_well(well: Well, peaks: Peaks, gap: int | None, context: _Context) -> Peaks:
    """Return `peaks` without the events beyond the boundary that labelled cells cannot explain."""
    if _is_blank(peaks) and well.sample.condition not in context.divided_out:
        return peaks.remove_dimmest(peaks.sizes.sum(), np.full(DRAW_COUNT, peaks.sizes.sum()))
    boundary, max_count = gap + 1 if gap else _locate_background(peaks), np.inf
    if context.reference is not None:
        boundary = min(boundary, _locate_edge(peaks, context.reference))
        max_count = _bound_unlabelled(peaks.histogram, context.reference)
    elif context.dip and not gap:
        boundary = min(boundary, context.dip + 1)
    bright, dim = np.split(peaks.sizes, [max(boundary, _MIN_BOUNDARY)])
    if dim.sum() < 1:
        return peaks
    rng = np.random.default_rng(0)
    predicted = _predict_tail(bright, rng)
    excess, flank = dim.sum() - predicted, np.zeros_like(bright)
    if context.reference is not None:
        flank = _estimate_flank(peaks, context.reference, len(bright), max_count)
        excess = dim.sum() - _predict_tail((bright - _FLANK_MARGIN * flank).clip(0), rng)
    prior = _GAP_PRIOR if gap else _DEFAULT_PRIOR if context.reference is None else _REFERENCE_PRIOR
    odds = prior / (1 - prior) * _compute_likelihood_ratio(dim.sum(), predicted, excess, bright[-1])
    # The more events lie in the background, the less any extrapolation can exclude.
    floor = _MAX_DEFAULT_PROBABILITY * dim.sum() / peaks.sizes.sum() * (excess > 0).any()
    ceiling = 1 if gap else _limit_probability(well, bright, context)
    probability = np.clip(odds / (1 + odds), floor, ceiling)
    draws = np.zeros(DRAW_COUNT)
    if count := round(probability * DRAW_COUNT):
        # In a gap that is not empty, the two populations overlap on both sides.
        overlap = rng.uniform(0, min(2 * bright[-1], dim[0]) if gap or context.dip else 0, count)
        draws[:count] = (
            rng.choice(excess[excess > 0], count) * (1 + flank.sum() / dim.sum()) + overlap
        )
    draws = draws.clip(max=max_count * rng.uniform(_BOUND_MARGIN**-2, 1, DRAW_COUNT))
    estimate = float(np.median(draws[:count])) if probability > 0.5 else 0
    return peaks.remove_dimmest(estimate, rng.permutation(draws))


def _compute_likelihood_ratio(
    dim_count: float, predicted: Floats, excess: Floats, last_size: float
) -> float:
    """Return the density of log `dim_count` with unlabelled events, over that without any.

    `predicted` holds draws of the labelled events if there are no others, and `excess` draws of
    the unlabelled events if there are some.
    """
    smooth = _compute_normal_density(np.log((dim_count + 1) / (predicted + 1)), _BANDWIDTH).mean()
    log_ratio = np.log((dim_count + 1) / (last_size + 1))
    plateau = _compute_normal_density(log_ratio - _PLATEAU_MEAN, _PLATEAU_SD)
    jacobians = (excess > 0) * dim_count / excess.clip(_BANDWIDTH * dim_count)
    labelled = (1 - _PLATEAU_PRIOR) * smooth + _PLATEAU_PRIOR * plateau
    return float(jacobians.mean() / _LOG_COUNT_RANGE / labelled)


def _compute_normal_density(distance: Floats, sd: float) -> Floats:
    return np.exp(-((distance / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


def _limit_probability(well: Well, bright: Floats, context: _Context) -> float:
    """Return the largest probability of unlabelled events in a well that has no gap.

    Responders that have divided out leave no falling tail in the `bright` generations.
    """
    is_late = well.sample.time >= _MIN_CYCLE_HOURS * len(bright)
    is_falling = _has_response(bright) and bright[-1] < _MAX_GAP_RATIO * bright[1:].max()
    is_possible = is_late and not (context.has_gap or is_falling)
    if not (is_possible or well.sample.condition in context.divided_out):
        return 1
    return _MAX_DEFAULT_PROBABILITY if context.reference is None else _MAX_REFERENCE_PROBABILITY


def _locate_background(peaks: Peaks) -> int:
    """Return the first generation that cells without dye could occupy. Many reach higher."""
    merged = peaks.find_first_overlap()
    return merged - int(peaks.fractions[merged:].sum() > _LARGE_BACKGROUND_FRACTION)


def _locate_edge(peaks: Peaks, reference: Floats) -> int:
    """Return the brightest generation that holds many of the cells of `reference`."""
    edge = np.searchsorted(np.cumsum(reference), _EDGE_QUANTILE * reference.sum())
    intensity = peaks.edges.take(edge, mode="clip")
    return int(np.sum((peaks.positions[:-1] + peaks.positions[1:]) / 2 > intensity))


def _bound_unlabelled(histogram: Floats, reference: Floats) -> float:
    """Return the largest number of cells like `reference` that fits under `histogram`."""
    cdf = np.cumsum(reference) / reference.sum()
    bins = np.searchsorted(cdf, _BOUND_QUANTILES)
    counts = np.cumsum(histogram)[bins]
    return float(np.min(_BOUND_MARGIN * (counts + 2 * np.sqrt(counts)) / cdf[bins]))


def _estimate_flank(peaks: Peaks, reference: Floats, boundary: int, max_count: float) -> Floats:
    """Return the events that cells like `reference` may add to each generation above `boundary`."""
    bright, dim = np.split(peaks.sizes, [boundary])
    shares = peaks.curves[:boundary] / peaks.curves.sum(axis=0) @ reference / reference.sum()
    return np.minimum(shares * min(max_count / _BOUND_MARGIN, dim.sum() / _EDGE_QUANTILE), bright)


def _predict_tail(sizes: Floats, rng: np.random.Generator) -> Floats:
    """Return draws of the labelled events in all generations beyond `sizes`."""
    before, last = np.log(rng.gamma(sizes[-2:] + 0.5, size=(DRAW_COUNT, 2))).T
    slopes = (last - before).clip(max=_MAX_SLOPE)
    if (distance := len(sizes) - 2 - sizes[1:].argmax()) > 1 and _has_response(sizes):
        # A decline only steepens, even where the last generations are too small to show it.
        slopes = np.minimum(slopes, (last - np.log(sizes[1:].max())) / distance)
    logs = last[:, None] + np.outer(rng.normal(slopes, _SLOPE_SD), _STEPS)
    logs += np.outer(rng.uniform(*_CURVATURE_RANGE, DRAW_COUNT), np.cumsum(_STEPS))
    return (np.exp(logs) * (rng.geometric(_TRUNCATION, (DRAW_COUNT, 1)) > _STEPS)).sum(axis=1)
