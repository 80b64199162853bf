"""The chain of suggested gates: beads, cells, singlets and unstained cells."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from lymphofit.arrays import Bools
from lymphofit.events import ChannelKey
from lymphofit.findings import Finding
from lymphofit.gating.file_entries import build_file_entry
from lymphofit.gating.gates import Gates
from lymphofit.gating.shapes import BooleanGate, Gate, serialise_gate
from lymphofit.gating.suggestion.beads import suggest_beads
from lymphofit.gating.suggestion.cells import suggest_cells
from lymphofit.gating.suggestion.draft import GateDraft, Masks, Subsample
from lymphofit.gating.suggestion.populations import Populations, find_populations
from lymphofit.gating.suggestion.singlets import has_pulse_data, suggest_singlets
from lymphofit.gating.suggestion.viability import suggest_viability
from lymphofit.grouping import group_by

LIVE_GATE = "live"  # the name of the last step's gate
NOT_BEADS_GATE = "not beads"  # serves only as the parent of the other gates
_MIN_DEAD_SIZE_RATIO = 0.25  # of forward scatter to that of live cells; smaller events are debris

type Chain = dict[str, GateDraft]  # by step


def group_by_detector_settings(samples: Iterable[Subsample]) -> list[list[Subsample]]:
    """Return batches of `samples` whose scatter is comparable, the largest first."""
    return sorted(group_by(samples, _get_detector_settings).values(), key=len, reverse=True)


def suggest_chain(
    samples: Sequence[Subsample], viability: ChannelKey | None, detect_beads: bool
) -> Chain:
    """Draft each step that `samples` allow. They must have the same detector settings."""
    scatter, is_stained = samples[0].scatter, viability is not None
    parents: Masks = {sample: np.ones(len(sample.events), dtype=bool) for sample in samples}
    populations = _classify_samples(parents, is_stained, detect_beads)
    chain = {}
    if beads := suggest_beads(populations, scatter):
        chain["beads"] = beads
        parents = {sample: ~sample.compute_mask(beads[sample]) for sample in samples}
    else:  # the bead-like clusters of a few files may be their cells
        bead_like = {sample: parents[sample] for sample in samples if populations[sample].beads}
        populations |= _classify_samples(bead_like, is_stained)
    chain["cells"] = suggest_cells(populations, parents, scatter, is_stained)
    cells = _apply_draft(chain["cells"], parents)
    if viability is not None:
        large = {sample: parents[sample] & _mask_large(sample, cells[sample]) for sample in samples}
        dye = samples[0].events.channel(viability).detector
        chain["unstained"] = suggest_viability(cells, large, dye)
        # Without the stained cells, live ones form a cluster even where their scatter overlaps.
        parents = _apply_draft(chain["unstained"], parents)
        populations = _classify_samples(parents, is_stained)
        chain["cells"] = suggest_cells(populations, parents, scatter, is_stained)
        cells = _apply_draft(chain["cells"], parents)
    if has_pulse_data(cells, scatter):
        chain["singlets"] = suggest_singlets(cells, scatter)
    return chain


def list_common_steps(chains: Mapping[Subsample, Chain]) -> tuple[str, ...]:
    """Return the steps of all `chains` in nesting order, and "beads" if any chain has it."""
    counts = Counter(step for chain in chains.values() for step in chain)
    steps = (step for step in ("cells", "singlets", "unstained") if counts[step] == len(chains))
    return ("beads", *steps) if "beads" in counts else tuple(steps)


def assemble_gates(
    chains: Mapping[Subsample, Chain],
) -> tuple[Gates, list[tuple[str, str, Finding]]]:
    """Nest the common steps of `chains`. Return the gates, and flags as (file, gate, finding)."""
    shared: dict[str, Gate] = {}
    overrides: dict[Subsample, dict[str, object]] = {}
    steps, flags, parent = list_common_steps(chains), [], None
    for step in steps:
        name = LIVE_GATE if step == steps[-1] else step
        first_draft = next(chain[step] for chain in chains.values() if step in chain)
        shared[name] = msgspec.structs.replace(first_draft.shared, parent=parent)
        for sample, chain in chains.items():
            tables = overrides.setdefault(sample, {})
            if (draft := chain.get(step)) is None:
                flags.append((sample.name, name, Finding("gate.beads_not_found", "warning")))
                continue
            if (gate := msgspec.structs.replace(draft[sample], parent=parent)) != shared[name]:
                tables[name] = serialise_gate(gate)
            flags += [(sample.name, name, finding) for finding in draft.flags[sample]]
        parent = name
        if step == "beads":
            shared[NOT_BEADS_GATE], parent = BooleanGate(not_inside=(name,)), NOT_BEADS_GATE
    entries = (
        build_file_entry(sample.name, sample.events.keywords, gates=tables)
        for sample, tables in overrides.items()
        if tables
    )
    return Gates.build(shared, entries), flags


def _get_detector_settings(sample: Subsample) -> tuple[object, ...]:
    keywords = sample.events.keywords
    return tuple(
        (channel.detector, channel.voltage, keywords.get_number(f"$P{channel.number}G"))
        for channel in sample.events.channels
    )


def _classify_samples(
    masks: Masks, is_stained: bool, detect_beads: bool = False
) -> dict[Subsample, Populations]:
    return {
        sample: find_populations(sample.get_log_scatter(mask), detect_beads, is_stained)
        for sample, mask in masks.items()
    }


def _apply_draft(draft: GateDraft, parents: Masks) -> Masks:
    return {sample: mask & sample.compute_mask(draft[sample]) for sample, mask in parents.items()}


def _mask_large(sample: Subsample, cells: Bools) -> Bools:
    """Return the events that are large enough to be dead cells, judged by the size of `cells`."""
    forward = sample[sample.scatter.forward]
    return forward > _MIN_DEAD_SIZE_RATIO * np.median(forward[cells]) if cells.any() else cells
