"""Classification of one file's clusters as beads, live cells, or dead cells and debris.

All lengths are in decades of scatter and only compare clusters, so no instrument's units matter.
"Contrast" is a position along `VIABILITY_CONTRAST`, and "size" is forward scatter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.gating.suggestion.clusters import (
    MIN_CLUSTER_EVENTS,
    VIABILITY_CONTRAST,
    DensityGrid,
    ScatterCluster,
)
from lymphofit.gating.suggestion.outlines import compute_outline

_MIN_CLUSTER_FRACTION = 0.004  # of a file's events
_SATURATION_TOLERANCE = 0.001

# The loss of contrast that marks a cluster as dead: if it is smaller than the live one, and if it
# is twice as large, since blasts are somewhat more granular.
_DEAD_CONTRAST, _LARGE_DEAD_CONTRAST = 0.18, 0.32
_MIN_SHRINKAGE = 0.07  # a smaller loss of scatter is not meaningful
_MIN_SHOULDER_FRACTION = 0.05  # of a cluster, for each part that it is split into
_DEBRIS_GAP = 0.5  # debris is smaller than live cells by this much, a factor of three
_DIFFUSE_DEBRIS_GAP, _MIN_DIFFUSE_SD = 0.2, 0.17  # or by this, if wider than one cell type is
# No drawn gate extends this far below the cells, or has this fraction of its events there.
_UNGATED_GAP, _MIN_UNGATED_FRACTION = 0.55, 0.01
_DOUBLET_OFFSETS, _MAX_DOUBLET_RATIO = (0.2, 0.4), 1 / 3  # about twice the scatter, and rarer
SHALLOW_SADDLE_RATIO = 0.5
_MAX_SIMILAR_DISTANCE_SD = 1.2  # between the centres of one population in two files
_MAX_GROWTH = 0.65  # no blast has over 4.5 times the forward scatter of a resting cell
_MAX_RESTING_AREA_RATIO = 1.2  # of a cluster of resting cells to that of blasts

_MAX_BEAD_SD = 0.035  # a CV of 8% in every direction, which no cells achieve
# A cluster with principal SDs up to these is beads too, if it lies where no cells do: with this
# much less contrast than the cells, and this much more side scatter.
_MAX_DISTANT_BEAD_SDS, _BEAD_CONTRAST_GAP, _BEAD_SIDE_GAP = (0.06, 0.085), 0.65, 0.3
_MAX_BEAD_OFFSET = 0.45  # of bead doublets, or a second bead type, from the main cluster

type _Clusters = list[ScatterCluster]
type _Relation = Callable[[ScatterCluster, ScatterCluster], bool]


@dataclass(frozen=True, eq=False)
class Populations:
    """A file's clusters by class, each list in descending order of event count."""

    live: _Clusters
    beads: _Clusters
    rejected: _Clusters
    unconfirmed: _Clusters  # those of `rejected` that could be small live cells
    outline: Floats | None  # the vertices around `live`, as linear values


def find_populations(
    points: Floats,
    detect_beads: bool = False,
    is_stained: bool = False,
    references: Sequence[ScatterCluster] = (),
) -> Populations:
    """Cluster `points`, and classify the clusters.

    If `is_stained` with a viability dye, it takes more evidence to call cells dead by scatter.
    `references` are the live clusters of other files, which can confirm small cells in this one.
    """
    if len(points) < MIN_CLUSTER_EVENTS:
        return Populations([], [], [], [], None)
    grid, min_count = DensityGrid(points), _MIN_CLUSTER_FRACTION * len(points)
    clusters = [cluster for cluster in grid.clusters if cluster.event_count >= min_count]
    clusters = _sort_clusters(clusters)
    # Aggregates saturate forward scatter, and would be mistaken for the largest cells or for beads.
    limit = points[:, 0].max() - _SATURATION_TOLERANCE
    on_scale = [cluster for cluster in clusters if _is_below(cluster, limit)]
    beads = _find_beads(on_scale) if detect_beads else []
    others = _exclude_clusters(on_scale, beads)
    candidates, confirmed = _find_live(others, is_stained)
    # A file without debris has been gated, perhaps on a dye that shows shrunken cells to be alive.
    is_ungated = confirmed and compute_debris_fraction(points, confirmed) > _MIN_UNGATED_FRACTION
    if is_ungated and not is_stained and (parts := _split_dead_shoulder(grid, confirmed[0])):
        clusters = _sort_clusters([*parts, *_exclude_clusters(clusters, confirmed[:1])])
        candidates, confirmed = _find_live(_intersect_clusters(clusters, others + parts))
    similar = _select_related(candidates, is_similar, list(references))
    live = _intersect_clusters(candidates, confirmed + similar)
    resting = find_smallest_cluster(references) if references else None
    outline = compute_outline(grid, live, is_stained, resting) if live else None
    rejected = _exclude_clusters(clusters, live + beads)
    return Populations(live, beads, rejected, _exclude_clusters(candidates, live), outline)


def is_dominant(cluster: ScatterCluster, other: ScatterCluster) -> bool:
    """Return whether `other` is dead cells or debris, given that `cluster` is alive."""
    return _is_dead(other, cluster) or _is_debris(other, cluster)


def is_similar(cluster: ScatterCluster, other: ScatterCluster) -> bool:
    """Return whether `cluster` and `other`, of another file, could be the same population."""
    distance = other.compute_distances(cluster.centre)
    area_ratio = cluster.principal_sds.prod() / other.principal_sds.prod()
    return bool(distance < _MAX_SIMILAR_DISTANCE_SD and 1 / 2 < area_ratio < 2)


def compute_debris_fraction(points: Floats, live: _Clusters) -> float:
    """Return the fraction of `points` that are far smaller than any cells of `live`."""
    return float(np.mean(points[:, 0] < find_smallest_cluster(live).centre[0] - _UNGATED_GAP))


def find_smallest_cluster(clusters: Sequence[ScatterCluster]) -> ScatterCluster:
    """Return the cluster of lowest forward scatter: among live cells, the resting ones."""
    return min(clusters, key=lambda cluster: cluster.centre[0])


def _sort_clusters(clusters: _Clusters) -> _Clusters:
    return sorted(clusters, key=lambda cluster: -cluster.event_count)


def _intersect_clusters(clusters: _Clusters, others: _Clusters) -> _Clusters:
    return [cluster for cluster in clusters if cluster in others]


def _exclude_clusters(clusters: _Clusters, excluded: _Clusters) -> _Clusters:
    return [cluster for cluster in clusters if cluster not in excluded]


def _select_related(clusters: _Clusters, relation: _Relation, others: _Clusters) -> _Clusters:
    """Return each of `clusters` for which `relation(cluster, other)` holds with any of `others`."""
    return [cluster for cluster in clusters if any(relation(cluster, other) for other in others)]


def _exclude_related(clusters: _Clusters, relation: _Relation, others: _Clusters) -> _Clusters:
    return _exclude_clusters(clusters, _select_related(clusters, relation, others))


def _split_dead_shoulder(grid: DensityGrid, cluster: ScatterCluster) -> _Clusters:
    """Return the live and the dead part of `cluster`, if it has both with no saddle between."""
    live, dead = grid.split_cluster(cluster, VIABILITY_CONTRAST)
    forward_loss, side_loss = live.centre - dead.centre
    is_shrunken = forward_loss > _MIN_SHRINKAGE > side_loss and _is_dead(dead, live)
    min_count = max(_MIN_SHOULDER_FRACTION * cluster.event_count, MIN_CLUSTER_EVENTS)
    has_min_count = min(live.event_count, dead.event_count) > min_count
    return [live, dead] if is_shrunken and has_min_count and live.bin_mask.any() else []


def _is_below(cluster: ScatterCluster, forward_limit: float) -> bool:
    return bool(cluster.centre[0] + cluster.covariance[0, 0] ** 0.5 < forward_limit)


def _is_possibly_resting(cluster: ScatterCluster, live: ScatterCluster) -> bool:
    """Return whether `cluster` is lower on both axes and no wider; dying would widen it."""
    is_smaller = all(live.centre - cluster.centre > 2 * _MIN_SHRINKAGE)
    max_area = _MAX_RESTING_AREA_RATIO * live.principal_sds.prod()
    return is_smaller and bool(cluster.principal_sds.prod() < max_area)


def _is_dead(cluster: ScatterCluster, live: ScatterCluster, is_stained: bool = False) -> bool:
    offset = live.centre - cluster.centre
    threshold = np.interp(-offset[0], [0, np.log10(2)], [_DEAD_CONTRAST, _LARGE_DEAD_CONTRAST])
    return bool(offset @ VIABILITY_CONTRAST > (_LARGE_DEAD_CONTRAST if is_stained else threshold))


def _is_debris(cluster: ScatterCluster, live: ScatterCluster) -> bool:
    is_diffuse = cluster.principal_sds[1] > max(_MIN_DIFFUSE_SD, 1.5 * live.principal_sds[1])
    min_gap = _DIFFUSE_DEBRIS_GAP if is_diffuse else _DEBRIS_GAP
    return bool(live.centre[0] - cluster.centre[0] > min_gap)


def _is_doublets(cluster: ScatterCluster, singlets: ScatterCluster) -> bool:
    offset, (low, high) = cluster.centre - singlets.centre, _DOUBLET_OFFSETS
    is_rare = cluster.event_count < _MAX_DOUBLET_RATIO * singlets.event_count
    return is_rare and all((low < offset) & (offset < high))


def _is_distant_beads(cluster: ScatterCluster, live: ScatterCluster) -> bool:
    offset = live.centre - cluster.centre
    is_distant = offset @ VIABILITY_CONTRAST > _BEAD_CONTRAST_GAP and -offset[1] > _BEAD_SIDE_GAP
    return bool(is_distant and (cluster.principal_sds < _MAX_DISTANT_BEAD_SDS).all())


def _find_live(clusters: _Clusters, is_stained: bool = False) -> tuple[_Clusters, _Clusters]:
    """Return the `clusters` that could be live cells, and those that need no confirmation."""
    singlets = _exclude_related(clusters, _is_doublets, clusters)
    references = _exclude_related(singlets, _is_debris, singlets)
    not_dead = _exclude_related(clusters, partial(_is_dead, is_stained=is_stained), references)
    cells = _exclude_related(not_dead, _is_debris, singlets)

    def is_dying(cluster: ScatterCluster) -> bool:
        """Return whether `cluster` is small cells that merge into a cluster of non-cells."""
        is_small = any(other.centre[0] > cluster.centre[0] for other in cells if other in singlets)
        borders_cells = any(other.bin_mask.flat[cluster.neighbour_bin] for other in cells)
        return is_small and cluster.saddle_ratio > SHALLOW_SADDLE_RATIO and not borders_cells

    resting = _select_related(clusters, _is_possibly_resting, cells[:1])
    min_size = min((cluster.centre[0] for cluster in cells), default=0) - _MAX_GROWTH
    large_enough = [cluster for cluster in clusters if cluster.centre[0] > min_size]
    confirmed = [cluster for cluster in cells if is_stained or not is_dying(cluster)]
    return _intersect_clusters(large_enough, not_dead + resting), confirmed


def _find_beads(clusters: _Clusters) -> _Clusters:
    narrow = [cluster for cluster in clusters if cluster.principal_sds[1] < _MAX_BEAD_SD]
    _, cells = _find_live(_exclude_clusters(clusters, narrow))
    distant = _select_related(clusters, _is_distant_beads, cells[:1])
    beads = _intersect_clusters(clusters, narrow + distant)
    return [bead for bead in beads if abs(bead.centre - beads[0].centre).max() < _MAX_BEAD_OFFSET]
