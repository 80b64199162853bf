"""The populations of an assay whose gates are not named.

They are the innermost gates that can hold every generation. A workspace's other innermost gates
select generations, or a marker that only stimulated cells express, and would bias every index.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lymphofit.analyses.count.settings import CountSettings
from lymphofit.dye.wells import select_screened_samples
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import ChannelKey, Events
from lymphofit.gating import Gate, GateEvaluator, Gates, GateTree
from lymphofit.gating.subsets import list_subset_parents, match_gates
from lymphofit.grouping import group_by
from lymphofit.labels import Setting
from lymphofit.metadata.gate_names import is_discarded_gate
from lymphofit.sample_sheet.reading import SheetRow

_MAX_POPULATION_COUNT = 8
_MAX_CONTROL_COUNT = 3  # that are read besides the screened wells
_UNDIVIDED_QUANTILE = (
    0.9  # of the dye in a gate's parent; the brightest well has generation 0 there
)
_MIN_DYE_RANGE = 2**4  # a gate on the dye that spans fewer halvings selects generations
# A gate's fraction of its parent in stimulated wells, over that in undivided ones. Outgrowth of a
# lineage can exceed the first ratio, but only the induction of a marker exceeds the second.
_ENRICHED_RATIO, _INDUCED_RATIO = 4, 50
_MIN_ENRICHED_FRACTION = 0.02  # smaller fractions vary as much by chance


class PopulationChoice(NamedTuple):
    """The gates of the `populations`, those to take as `subsets`, and the leaves left `unused`."""

    populations: list[str]
    subsets: list[str]
    unused: list[str]


class _GateProfile(NamedTuple):
    """One gate in one file."""

    name: str
    is_undivided: bool  # the file's well
    fraction: float  # of the parent's events
    dye_limits: tuple[float, float] | None  # None unless the gate is drawn on the dye
    has_marker: bool  # whether it is drawn on a fluorescence channel besides the dye
    bright_intensity: float  # of the dye in the parent's events


def choose_populations(samples: Sequence[SheetRow], settings: CountSettings) -> PopulationChoice:
    """Return the parents of `settings.subsets` or else the innermost suitable gates."""
    assert settings.gates
    gates = Gates(settings.gates)
    profiles = group_by(_profile_gates(samples, gates, settings), lambda profile: profile.name)
    # A workspace also has gates for files outside the sheet, such as compensation controls.
    parents = {name: gates[name].parent for name in profiles or gates}
    generations = {name for name in profiles if _is_generation_gate(profiles[name])}
    roots = {name for name in parents if is_discarded_gate(name) and not gates[name].outside}
    roots |= {settings.bead_gate} if settings.bead_gate else set()
    discarded = {name for name in parents if _find_ancestor(gates, name, roots.__contains__)}
    if named := list_subset_parents(gates, settings.subsets):
        lifted = (_find_ancestor(gates, name, lambda key: key not in generations) for name in named)
        return PopulationChoice([*dict.fromkeys(filter(None, lifted))], [], [])
    ratios = {name: _compute_enrichment(profiles[name]) for name in profiles}
    # A gate on which generations are gated is a population, and its marker gates are subsets.
    hosts = {parents[name] for name in generations}
    markers = {name for name in profiles if profiles[name][0].has_marker and parents[name] in hosts}
    markers |= {name for name in ratios if ratios[name] > _INDUCED_RATIO}
    unsuitable = generations | discarded | match_gates(gates, settings.subsets)
    markers -= hosts | unsuitable
    leaves = _prune_leaves(parents, unsuitable | markers)
    # Beside a marker's gate, a sibling may be its complement rather than a population.
    siblings = [name for name in parents if name in markers and name not in parents.values()]
    doubtful = [name for name in siblings if parents[name] in map(parents.get, leaves)]
    doubtful += [name for name in leaves if ratios.get(name, 1) > _ENRICHED_RATIO]
    _validate_choice(gates, leaves, doubtful)
    populations: Sequence[str | None] = leaves or [None]
    subsets = [name for name in parents if name in markers and parents[name] in populations]
    used = {*leaves, *subsets, *settings.subsets, settings.bead_gate or gates.bead_gate}
    unused = [name for name in _prune_leaves(parents, set()) if name not in used]
    return PopulationChoice(leaves, subsets, unused)


def _validate_choice(gates: Gates, leaves: Sequence[str], doubtful: Sequence[str]) -> None:
    if doubtful:
        cause = (
            f"The gate {doubtful[0]!r} may select a marker that cells gain on stimulation, rather "
            "than a population. Indices within such a gate, or its complement, would be biased."
        )
        remedy = (
            t"Name each population with {Setting('gate')}, and such a marker's gate with "
            t"{Setting('subsets')}: {format_truncated_list(gates, 30)}."
        )
        raise InputError(cause, remedy, code="assay.population_or_subset")
    if len(leaves) > _MAX_POPULATION_COUNT:
        gates.require_single_gate(leaves)  # raises, and lists the gates


def _profile_gates(
    samples: Sequence[SheetRow], gates: Gates, settings: CountSettings
) -> Iterator[_GateProfile]:
    """Yield each gate of a bounded number of `samples`, skipping unreadable files."""
    controls = [sample for sample in samples if sample.is_undivided][:_MAX_CONTROL_COUNT]
    cultures = [sample for sample in samples if not (sample.is_undivided or sample.is_unlabelled)]
    for sample in [*controls, *select_screened_samples(cultures)]:
        with suppress(InputError):
            events = gates.read(
                sample.path, compensate=settings.compensate, channels=[settings.dye]
            )
            yield from _profile_file(events, gates.get_tree(events), settings.dye, sample)


def _profile_file(
    events: Events, tree: GateTree, dye: ChannelKey, sample: SheetRow
) -> Iterator[_GateProfile]:
    masks, intensities = GateEvaluator(events).compute_masks(tree), events[dye].to_numpy()
    for name, gate in tree.items():
        values = intensities[masks[gate.parent]] if gate.parent else intensities
        others = {events.channel(axis.channel) for axis in gate.axes} - {events.channel(dye)}
        yield _GateProfile(
            name,
            sample.is_undivided,
            fraction=(masks[name].sum() + 0.5) / (len(values) + 1),
            dye_limits=_find_dye_limits(gate, events, dye),
            has_marker=any(channel.is_fluorescence for channel in others),
            bright_intensity=np.nanquantile(values, _UNDIVIDED_QUANTILE) if len(values) else 0,
        )


def _find_dye_limits(gate: Gate, events: Events, dye: ChannelKey) -> tuple[float, float] | None:
    for axis, values in zip(gate.axes, gate.get_vertices().T, strict=False):
        if events.channel(axis.channel) == events.channel(dye):
            if not gate.outside:
                return values.min(), values.max()
            return (-np.inf, values.min()) if values.min() > 0 else (values.max(), np.inf)
    return None


def _is_generation_gate(profiles: Sequence[_GateProfile]) -> bool:
    """Return whether a gate on the dye excludes undivided cells, or those of a few divisions."""
    brightest = max(profiles, key=lambda profile: profile.bright_intensity)
    if not brightest.dye_limits:
        return False
    low, high = brightest.dye_limits
    return not _MIN_DYE_RANGE * low < brightest.bright_intensity < high


def _compute_enrichment(profiles: Sequence[_GateProfile]) -> float:
    """Return a gate's highest fraction in stimulated wells over that in undivided ones, or 1."""
    undivided = max((item.fraction for item in profiles if item.is_undivided), default=0)
    stimulated = max((item.fraction for item in profiles if not item.is_undivided), default=0)
    return stimulated / undivided if undivided and stimulated > _MIN_ENRICHED_FRACTION else 1


def _prune_leaves(parents: Mapping[str, str | None], removable: set[str]) -> list[str]:
    """Return the leaves of the tree `parents`, once no leaf is `removable`."""
    leaves = [name for name in parents if name not in parents.values()]
    if not (removed := removable.intersection(leaves)):
        return leaves
    return _prune_leaves(
        {name: parents[name] for name in parents if name not in removed}, removable
    )


def _find_ancestor(gates: Gates, name: str | None, is_match: Callable[[str], bool]) -> str | None:
    """Return the first of `name`, its parent and so on for which `is_match` holds."""
    while name and not is_match(name):
        name = gates[name].parent
    return name
