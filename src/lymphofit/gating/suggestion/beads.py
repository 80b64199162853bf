"""The gate for counting beads, which have the same scatter in every file."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy  # imports its subpackages lazily

from lymphofit.gating.scatter import ScatterChannels
from lymphofit.gating.shapes import Gate, build_polygon, compute_ellipse_vertices
from lymphofit.gating.suggestion.clusters import ScatterCluster
from lymphofit.gating.suggestion.draft import VERTEX_DIGITS, GateDraft, Subsample
from lymphofit.gating.suggestion.populations import Populations

_RADIUS_SD = 4.0
_MIN_SD = 0.008  # decades; beads have longer tails than their core suggests
_VERTEX_COUNT = 12
_MAX_DRIFT = 0.15  # decades, between acquisition days
_MIN_FILE_FRACTION = 1 / 3  # controls often have no beads
_MIN_BEAD_COUNT = 100  # which gives a counting error of 10%
_MAX_BACKGROUND_RATIO = 0.05  # of the other events expected in the gate to the beads


def suggest_beads(
    populations: Mapping[Subsample, Populations], scatter: ScatterChannels
) -> GateDraft | None:
    """Return the bead gate, or None if too few files have beads near the medoid of all."""
    with_beads = [sample for sample in populations if populations[sample].beads]
    if not with_beads:
        return None
    centres = np.array([populations[sample].beads[0].centre for sample in with_beads])
    distances = np.abs(centres[:, None] - centres).max(axis=2)
    medoid = int(np.argmin(distances.sum(axis=1)))
    consistent = [with_beads[index] for index in np.flatnonzero(distances[medoid] < _MAX_DRIFT)]
    if len(consistent) < _MIN_FILE_FRACTION * len(populations):
        return None
    draft = GateDraft(_build_gate(populations[with_beads[medoid]].beads, scatter))
    for sample in populations:
        if sample not in consistent:
            draft.add_flag(sample, "gate.beads_not_found")
            continue
        clusters, all_events = populations[sample].beads, np.ones(len(sample.events), dtype=bool)
        draft.propose_override(sample, _build_gate(clusters, scatter), all_events)
        bead_count = sample.compute_mask(draft[sample]).sum()
        # A gate √2 times as wide has twice the area, and the added half should be empty.
        wider = _build_gate(clusters, scatter, _RADIUS_SD * np.sqrt(2))
        if bead_count < _MIN_BEAD_COUNT:
            draft.add_flag(sample, "gate.few_beads")
        elif sample.compute_mask(wider).sum() > (1 + _MAX_BACKGROUND_RATIO) * bead_count:
            draft.add_flag(sample, "gate.beads_overlap")
    return draft


def _build_gate(
    clusters: Sequence[ScatterCluster], scatter: ScatterChannels, radius: float = _RADIUS_SD
) -> Gate:
    """Return the convex hull of an ellipse of `radius` SDs around each of `clusters`."""
    ellipses = []
    for cluster in clusters:
        covariance = radius**2 * (cluster.covariance + np.eye(2) * _MIN_SD**2)
        ellipses.append(compute_ellipse_vertices(cluster.centre, covariance, _VERTEX_COUNT))
    vertices = np.concatenate(ellipses)
    if len(clusters) > 1:
        vertices = vertices[scipy.spatial.ConvexHull(vertices).vertices]
    return build_polygon(scatter.forward, scatter.side, 10**vertices, VERTEX_DIGITS)
