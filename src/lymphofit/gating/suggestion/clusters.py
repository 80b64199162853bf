"""Clusters of events in the plane of log10 forward scatter and log10 side scatter.

A cluster is a watershed basin of the smoothed density: the bins that ascend to one significant
peak. Real clusters are skewed, so a normal mixture would split them into spurious populations.
Points have one row per event, with the columns (forward, side). All lengths are in decades.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import scipy  # imports its subpackages lazily

from lymphofit.arrays import Bools, Floats, Ints, thin_rows

# Growing cells gain about as much side scatter as forward scatter, while dying cells lose forward
# scatter and keep or gain side scatter. So this contrast is stable in life, and falls in death.
VIABILITY_CONTRAST = np.array([1, -0.85])

MIN_CLUSTER_EVENTS = 25
_BIN_WIDTH = 0.0125
_MAX_GRID_SPAN = 3.5  # below the brightest events
_GRID_PADDING = 0.15
_BANDWIDTH, _BANDWIDTH_EVENT_COUNT = 0.018, 20_000  # it scales with the event count to the -1/6
_MIN_SADDLE_DEPTH_SE = 3.0  # for two peaks to be distinct
_MAX_SADDLE_RATIO = 0.9  # the same, as the saddle's density over that of the lower peak
_CORE_RADIUS_SD, _CORE_VARIANCE_FRACTION = 2.5, 0.856  # the variance that remains in that radius
_MAX_CORE_ITERATIONS, _EM_ITERATIONS = 12, 25
_CORE_TOLERANCE = 0.004  # the relative change in a core's event count at convergence
_MAX_CORE_EVENTS = 1_500
_MIN_SD = 0.004  # so that events clipped to a limit have a width

type _Moments = tuple[float, Floats, Floats]  # event count, centre and covariance


@dataclass(frozen=True, eq=False)
class ScatterCluster:
    """`centre` and `covariance` describe the cluster's core, without its tails and outliers."""

    event_count: int
    centre: Floats
    covariance: Floats
    bin_mask: Bools
    saddle_ratio: float  # the density of its highest saddle to another cluster, over its peak's
    neighbour_bin: int  # the flat index of a bin across that saddle

    @cached_property
    def principal_sds(self) -> Floats:
        """The standard deviations along the minor and the major axis."""
        return np.sqrt(np.linalg.eigvalsh(self.covariance))

    def compute_distances(self, points: Floats) -> Floats:
        """Return the Mahalanobis distance of each of `points` from `centre`."""
        return _compute_mahalanobis(points - self.centre, self.covariance)


class DensityGrid:
    """A histogram of `points` in `counts`, and its Gaussian smoothing in `density`."""

    def __init__(self, points: Floats) -> None:
        low, high = np.quantile(points, [0.0005, 0.9995], axis=0)
        self._origin = np.maximum(low, high - _MAX_GRID_SPAN) - _GRID_PADDING
        shape = tuple(np.ceil((high + _GRID_PADDING - self._origin) / _BIN_WIDTH).astype(int))
        self.counts = np.zeros(shape)
        bins = self.find_bin_indices(points)
        self._points, self._bins = points[bins >= 0], bins[bins >= 0]
        self.counts += np.bincount(self._bins, minlength=self.counts.size).reshape(shape)
        self._bandwidth = _BANDWIDTH * (_BANDWIDTH_EVENT_COUNT / len(points)) ** (1 / 6)
        sigma = self._bandwidth / _BIN_WIDTH
        # In these units a density is an effective event count, and so equals its own variance.
        self.density = scipy.ndimage.gaussian_filter(self.counts, sigma) * 4 * np.pi * sigma**2

    def find_bin_indices(self, points: Floats) -> Ints:
        """Return the flat bin index of each of `points`, or -1 outside the grid."""
        x, y = np.floor((points - self._origin) / _BIN_WIDTH).astype(int).T
        x_size, y_size = self.counts.shape
        return np.where((x >= 0) & (x < x_size) & (y >= 0) & (y < y_size), x * y_size + y, -1)

    @cached_property
    def bin_centres(self) -> Floats:
        """The centre of each bin, indexed as [x bin, y bin, (forward, side)]."""
        return self._origin + (np.moveaxis(np.indices(self.counts.shape), 0, -1) + 0.5) * _BIN_WIDTH

    @cached_property
    def clusters(self) -> list[ScatterCluster]:
        peaks, saddles = _segment_density(self.density)
        event_peaks = peaks.ravel()[self._bins]
        clusters = []
        for peak, count in zip(*np.unique(event_peaks, return_counts=True), strict=True):
            if count >= MIN_CLUSTER_EVENTS:
                rows = event_peaks == peak
                core = _fit_core(self._points[rows], self.density.ravel()[self._bins[rows]])
                saddle_density, neighbour = saddles.get(peak, (0, peak))
                ratio = saddle_density / self.density.flat[peak]
                clusters.append(ScatterCluster(int(count), *core, peaks == peak, ratio, neighbour))
        return clusters

    def split_cluster(self, cluster: ScatterCluster, direction: Floats) -> list[ScatterCluster]:
        """Fit two normal components by EM, from the upper and the lower half in `direction`."""
        is_occupied = cluster.bin_mask & (self.counts > 0)
        points, counts = self.bin_centres[is_occupied], self.counts[is_occupied]
        membership = ((points - cluster.centre) @ direction > 0).astype(float)  # of the first
        for _ in range(_EM_ITERATIONS):
            weights = counts * membership, counts * (1 - membership)
            first, second = (_compute_moments(points, weight, _BIN_WIDTH) for weight in weights)
            membership = scipy.special.expit(_compute_log_odds(points, first, second))
        is_first = _compute_log_odds(self.bin_centres, first, second) > 0
        masks = cluster.bin_mask & is_first, cluster.bin_mask & ~is_first
        return [
            ScatterCluster(round(part[0]), *part[1:], mask, 1.0, int(np.argmax(other)))
            for part, mask, other in zip((first, second), masks, masks[::-1], strict=True)
        ]

    def compute_explained_fraction(self, cluster: ScatterCluster, bin_mask: Bools) -> Floats:
        """Return the fraction of each bin's density that the normal core of `cluster` explains."""
        covariance = cluster.covariance + np.eye(2) * self._bandwidth**2
        distances = _compute_mahalanobis(self.bin_centres[bin_mask] - cluster.centre, covariance)
        return np.exp(-0.5 * distances**2) * self.density[bin_mask].max() / self.density[bin_mask]


def to_log_points(forward: Floats, side: Floats) -> Floats:
    """Return the point of each event whose `forward` and `side` scatter are positive and finite."""
    is_valid = (np.minimum(forward, side) > 0) & (np.maximum(forward, side) < np.inf)
    return np.log10([forward[is_valid], side[is_valid]]).T


def _compute_mahalanobis(offsets: Floats, covariance: Floats) -> Floats:
    """Return the length of each of `offsets` in standard deviations of `covariance`."""
    (xx, xy), (_, yy) = covariance.tolist()
    x, y = offsets[..., 0], offsets[..., 1]
    return np.sqrt(np.abs(yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy))


def _compute_moments(points: Floats, weights: Floats, min_sd: float) -> _Moments:
    count = weights.sum() + 1e-9
    centre = weights @ points / count
    offsets = points - centre
    return count, centre, (offsets.T * weights) @ offsets / count + np.eye(2) * min_sd**2


def _compute_log_odds(points: Floats, first: _Moments, second: _Moments) -> Floats:
    return _compute_log_density(points, *first) - _compute_log_density(points, *second)


def _compute_log_density(points: Floats, count: float, mean: Floats, covariance: Floats) -> Floats:
    log_peak = np.log(count) - np.log(np.linalg.det(covariance)) / 2
    return log_peak - _compute_mahalanobis(points - mean, covariance) ** 2 / 2


def _segment_density(density: Floats) -> tuple[Ints, dict[int, tuple[float, int]]]:
    """Return each bin's significant peak, and each peak's highest saddle as (density, neighbour).

    Saddles are visited from the highest down, with two union-find forests over flat bin indices.
    `components` joins basins at every saddle, under the highest peak. `merged` joins them only at
    saddles that are too shallow to separate two clusters.
    """
    peaks = _find_basins(density)
    values, merged = density.ravel(), np.arange(density.size)
    components = merged.copy()
    saddles: dict[int, tuple[float, int]] = {}
    for level, *pair in _list_saddles(density, peaks):
        roots = sorted({_find_root(components, peak) for peak in pair}, key=values.__getitem__)
        if len(roots) < 2:
            continue
        lower, higher = roots
        # The square root of a count has a standard error of 1/2.
        depth = 2 * (np.sqrt(values[lower]) - np.sqrt(level)) / np.sqrt(2)
        if depth < _MIN_SADDLE_DEPTH_SE or level > _MAX_SADDLE_RATIO * values[lower]:
            neighbour = next(peak for peak in pair if _find_root(components, peak) == higher)
            merged[lower] = _find_root(merged, neighbour)
        else:
            for peak, neighbour in (pair, pair[::-1]):
                saddles.setdefault(_find_root(merged, peak), (level, neighbour))
        components[lower] = higher
    return _compress_paths(merged)[peaks], saddles


def _find_basins(density: Floats) -> Ints:
    """Return the flat index of the local maximum that each bin reaches by steepest ascent."""
    x_size, y_size = density.shape
    padded = np.pad(density, 1, constant_values=-1)
    maxima, steps = density.copy(), np.zeros(density.shape, dtype=int)
    for x, y in product(range(3), repeat=2):
        neighbours = padded[x : x + x_size, y : y + y_size]
        steps[neighbours > maxima] = (x - 1) * y_size + y - 1
        np.maximum(maxima, neighbours, out=maxima)
    return _compress_paths(np.arange(density.size) + steps.ravel()).reshape(density.shape)


def _list_saddles(density: Floats, peaks: Ints) -> list[tuple[float, int, int]]:
    """Return (density, peak, peak) at the top of each border of two basins, the highest first."""
    borders = []
    for values, labels in ((density, peaks), (density.T, peaks.T)):
        minima = np.minimum(values[1:], values[:-1])
        is_border = (labels[1:] != labels[:-1]) & (minima > 0)
        borders.append([minima[is_border], labels[1:][is_border], labels[:-1][is_border]])
    levels, first, second = map(np.concatenate, zip(*borders, strict=True))
    order = np.argsort(-levels, kind="stable")
    pair_keys = np.minimum(first, second) * density.size + np.maximum(first, second)
    rows = order[np.sort(np.unique(pair_keys[order], return_index=True)[1])]
    return list(zip(*(column[rows].tolist() for column in (levels, first, second)), strict=True))


def _find_root(parents: Ints, index: int) -> int:
    while parents[index] != index:
        index = int(parents[index])
    return index


def _compress_paths(parents: Ints) -> Ints:
    """Return the root of every node of the forest `parents`."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def _fit_core(points: Floats, density: Floats) -> tuple[Floats, Floats]:
    """Return a centre and covariance grown from the peak, so beads stay tight amid other events."""
    points, density = thin_rows(points, _MAX_CORE_EVENTS), thin_rows(density, _MAX_CORE_EVENTS)
    is_core = density >= min(density.max() / 2, np.sort(density)[-MIN_CLUSTER_EVENTS // 2])
    for _ in range(_MAX_CORE_ITERATIONS):
        count, centre, covariance = _compute_moments(points, is_core.astype(float), _MIN_SD)
        covariance = covariance / _CORE_VARIANCE_FRACTION
        is_core = _compute_mahalanobis(points - centre, covariance) <= _CORE_RADIUS_SD
        if abs(np.count_nonzero(is_core) - count) <= _CORE_TOLERANCE * count:
            break
    return centre, covariance
