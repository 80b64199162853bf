"""The gate that separates live cells from debris and dead cells by their scatter."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product, starmap

import numpy as np

from lymphofit.arrays import Floats, thin_rows
from lymphofit.errors import InputError
from lymphofit.gating.scatter import ScatterChannels
from lymphofit.gating.shapes import Gate, build_polygon
from lymphofit.gating.suggestion.clusters import ScatterCluster
from lymphofit.gating.suggestion.draft import VERTEX_DIGITS, GateDraft, Masks, Subsample, pool_rows
from lymphofit.gating.suggestion.outlines import RESTING_RADIUS_SD
from lymphofit.gating.suggestion.populations import (
    SHALLOW_SADDLE_RATIO,
    Populations,
    find_populations,
    find_smallest_cluster,
    is_dominant,
    is_similar,
)
from lymphofit.labels import Command

_MIN_CELL_COUNT, _MIN_CELL_FRACTION = 200, 0.05  # a smaller cluster could be aggregates or bubbles
_MAX_CELL_SD = 0.2  # decades along the major axis; one cell type stays well below this
_MAX_RESTING_SD = 0.15  # resting cells stay below this, and debris seldom does
# The possibly missed cells, per gated cell, above which a file is reclassified, and flagged.
_RETRY_RATIO, _FLAG_RATIO = 0.01, 0.1
_MAX_REFERENCE_COUNT = 25
_MAX_SATURATED_RATIO = 0.03  # per gated cell; a few aggregates always saturate

type _PopulationsBySample = Mapping[Subsample, Populations]


def suggest_cells(
    populations: _PopulationsBySample, parents: Masks, scatter: ScatterChannels, is_stained: bool
) -> GateDraft:
    """Gate each sample on its own live cluster, or with another's gate if it has none."""
    references = _select_references(populations)
    with_cells = [sample for sample in populations if populations[sample].live]
    surrogates = {sample: _find_surrogate(populations[sample], references) for sample in with_cells}
    reliable = {sample: populations[sample] for sample in with_cells if surrogates[sample] is None}
    if not reliable:
        cause = "No cloud of cells stands out on the scatter plot."
        remedy = t"Draw the gates in FlowJo or in {Command('app')}."
        raise InputError(cause, remedy, code="gating.no_cells")
    live = [reference.live[0] for reference in _select_references(reliable).values()]
    classify = partial(find_populations, is_stained=is_stained, references=live)
    for sample, initial in reliable.items():
        is_outside = parents[sample] & ~sample.compute_mask(_build_gate(initial, scatter))
        if _has_missed_cells(initial, sample.get_log_scatter(is_outside), live):
            revised = classify(sample.get_log_scatter(parents[sample]))
            reliable[sample] = revised if revised.live else initial
    gates = {sample: _build_gate(reliable[sample], scatter) for sample in reliable}
    draft = GateDraft(next(iter(gates.values())))
    if len(reliable) > 1:
        points = pool_rows([sample.get_log_scatter(parents[sample]) for sample in reliable])
        if (pooled := classify(points)).live:
            draft.shared = _build_gate(pooled, scatter)
    for sample in populations:
        if sample in reliable:
            draft.propose_override(sample, gates[sample], parents[sample])
            for code in _check_gate(sample, reliable[sample], gates[sample], is_stained):
                draft.add_flag(sample, code)
        else:
            if (surrogate := surrogates.get(sample)) in gates:
                draft.propose_override(sample, gates[surrogate], parents[sample])
            draft.add_flag(sample, "gate.cells_not_found")
    return draft


def _select_references(populations: _PopulationsBySample) -> _PopulationsBySample:
    """Select samples that span the sizes of live cells. Comparing all pairs would be slow."""
    samples = [sample for sample in populations if populations[sample].live]
    samples.sort(key=lambda sample: populations[sample].live[0].centre[0])
    return {sample: populations[sample] for sample in thin_rows(samples, _MAX_REFERENCE_COUNT)}


def _build_gate(populations: Populations, scatter: ScatterChannels) -> Gate:
    assert populations.outline is not None
    return build_polygon(scatter.forward, scatter.side, populations.outline, VERTEX_DIGITS)


def _has_missed_cells(
    populations: Populations, outside: Floats, references: Sequence[ScatterCluster]
) -> bool:
    """Return whether the points `outside` a sample's gate lie near other samples' live cells."""
    distances = find_smallest_cluster(references).compute_distances(outside)
    if np.sum(distances < RESTING_RADIUS_SD / 2) > _RETRY_RATIO * populations.live[0].event_count:
        return True
    return any(starmap(is_similar, product(populations.unconfirmed, references)))


def _find_surrogate(populations: Populations, references: _PopulationsBySample) -> Subsample | None:
    """Return a sample that shows the main cluster of `populations` to be dead cells or debris.

    Resting cells can lie where a later harvest has dead blasts. So the cluster is accepted if its
    own sample has dead cells beside it.
    """
    main, rejected = populations.live[0], populations.rejected
    if any(other.centre[1] > main.centre[1] and is_dominant(main, other) for other in rejected):
        return None
    distances = {
        sample: np.hypot(*(main.centre - cluster.centre))
        for sample, reference in references.items()
        if reference.live and is_dominant(reference.live[0], main)
        for cluster in reference.rejected
        if is_similar(main, cluster) and cluster not in _list_small_cells(reference)
    }
    return min(distances, key=distances.__getitem__, default=None)


def _list_small_cells(populations: Populations) -> list[ScatterCluster]:
    clusters = populations.unconfirmed
    return [cluster for cluster in clusters if cluster.principal_sds[1] < _MAX_RESTING_SD]


def _check_gate(
    sample: Subsample, populations: Populations, gate: Gate, is_stained: bool
) -> Iterator[str]:
    """Yield the code of each quality flag that applies to `gate` on `sample`."""
    main, is_inside = populations.live[0], sample.compute_mask(gate)
    if is_inside.sum() < _MIN_CELL_COUNT or is_inside.mean() < _MIN_CELL_FRACTION:
        yield "gate.few_cells"
    elif main.principal_sds[1] > _MAX_CELL_SD:
        yield "gate.wide_cluster"
    elif main.saddle_ratio > SHALLOW_SADDLE_RATIO and not is_stained:
        yield "gate.cells_overlap"
    small_count = sum(cluster.event_count for cluster in _list_small_cells(populations))
    if small_count > _FLAG_RATIO * main.event_count:
        yield "gate.small_cells_excluded"
    forward = sample[sample.scatter.forward]
    if np.sum(forward == np.nanmax(forward)) > _MAX_SATURATED_RATIO * is_inside.sum() + 1:
        yield "gate.scatter_saturated"
