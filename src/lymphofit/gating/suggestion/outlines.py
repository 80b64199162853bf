"""Construction of a polygon around the clusters of live cells."""

from collections.abc import Sequence

import numpy as np
import scipy  # imports its subpackages lazily

from lymphofit.arrays import Bools, Floats
from lymphofit.gating.shapes import compute_ellipse_vertices
from lymphofit.gating.suggestion.clusters import VIABILITY_CONTRAST, DensityGrid, ScatterCluster

RESTING_RADIUS_SD = 3.0  # around the resting cells of other files
_COVERAGE = 0.99  # of a live cluster's events, in order of density
# Towards dead cells and debris, a gate extends this far, and further only over bins in which the
# live cluster explains at least `_MIN_EXPLAINED_FRACTION` of the density.
_RADIUS_SD, _STAINED_RADIUS_SD, _MIN_EXPLAINED_FRACTION = 2.4, 4.0, 0.5
_MIN_COMPONENT_FRACTION = 0.05  # of the events in the largest connected component
_VERTEX_COUNT, _MIN_VARIANCE = 20, 0.01**2
_RAY_STEPS_SD = np.linspace(0, 10, 250)


def compute_outline(
    grid: DensityGrid,
    live: Sequence[ScatterCluster],
    is_stained: bool,
    resting: ScatterCluster | None,
) -> Floats:
    """Return linear vertices on rays from the centre of `live`. `resting` is another file's."""
    radius = _STAINED_RADIUS_SD if is_stained else _RADIUS_SD
    region = np.any([_select_bins(grid, cluster, radius, resting) for cluster in live], axis=0)
    centre = grid.bin_centres[region].mean(axis=0)
    covariance = np.cov(grid.bin_centres[region].T, bias=True) + np.eye(2) * _MIN_VARIANCE
    rays = compute_ellipse_vertices(np.zeros(2), covariance, _VERTEX_COUNT)
    bins = grid.find_bin_indices((centre + _RAY_STEPS_SD[:, None, None] * rays).reshape(-1, 2))
    is_inside = (region.ravel()[bins] & (bins >= 0)).reshape(-1, _VERTEX_COUNT)
    lengths = np.maximum((_RAY_STEPS_SD[:, None] * is_inside).max(axis=0), _RAY_STEPS_SD[1])
    return 10 ** (centre + lengths[:, None] * rays)


def _select_bins(
    grid: DensityGrid, cluster: ScatterCluster, radius: float, resting: ScatterCluster | None
) -> Bools:
    """Return the live bins of `cluster`: a tail towards larger sizes is blasts, but no other is."""
    mask = cluster.bin_mask & (grid.density > 0)
    points = grid.bin_centres[mask]
    offsets = points - cluster.centre
    contrast_sd = np.sqrt(VIABILITY_CONTRAST @ cluster.covariance @ VIABILITY_CONTRAST)
    is_dying = offsets @ VIABILITY_CONTRAST < -radius * contrast_sd
    is_small = (offsets[..., 0] < 0) & (cluster.compute_distances(points) > radius)
    if resting:
        is_small &= resting.compute_distances(points) >= RESTING_RADIUS_SD
    is_unexplained = grid.compute_explained_fraction(cluster, mask) < _MIN_EXPLAINED_FRACTION
    mask[mask.copy()] = ~((is_dying | is_small) & is_unexplained)
    mask = mask if grid.counts[mask].any() else cluster.bin_mask
    density, weights = grid.density[mask], grid.counts[mask]
    level = np.quantile(density, 1 - _COVERAGE, weights=weights, method="inverted_cdf")
    labels, _ = scipy.ndimage.label(mask & (grid.density >= level))
    counts = np.bincount(labels.ravel(), (grid.counts * (labels > 0)).ravel())
    return np.isin(labels, np.flatnonzero(counts > _MIN_COMPONENT_FRACTION * counts.max()))
