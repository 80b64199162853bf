"""The reading of a well: its gated events, its cell count, and the data for the dye model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.dye.subset_events import SubsetEvents, summarise_subset
from lymphofit.errors import InputError
from lymphofit.events import (
    Channel,
    ChannelKey,
    EventProvenance,
    Events,
    merge_file_errors,
    read_events,
)
from lymphofit.findings import Finding
from lymphofit.gating import (
    GateEvaluator,
    Gates,
    check_stored_count,
    check_ungated,
    list_scatter_detectors,
)
from lymphofit.gating.scatter import find_scatter_channels
from lymphofit.parallel import Progress, run_tasks
from lymphofit.sample_sheet.reading import SheetRow

# Larger wells are thinned to this many evenly spaced quantiles. That bounds the memory, and stops
# small errors of the model in one very large well from outweighing all other wells.
_MAX_EVENT_COUNT = 10_000
_SCREENED_WELL_COUNT = 8  # enough to show that the files were not gated
_HEIGHT_CHANNEL = re.compile(r"(h|height|peak)[-_ ]?(lin|log)?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Well:
    """The events of one row of the sample sheet. An unreadable file has only an `error`."""

    sample: SheetRow
    intensities: Floats  # of the dye, sorted and thinned
    event_count: int = 0  # in the cell gate
    bead_count: float | None = None
    cell_count: float | None = None  # in the whole well
    saturated_fraction: float = 0.0  # of the events, in the dye's detector
    pulse_widths: Floats | None = None  # [2, event]: sorted intensities, and their pulse widths
    voltage: float | None = None  # of the dye's detector
    acquired_at: datetime | None = None
    provenance: EventProvenance | None = None
    notes: tuple[str, ...] = ()
    ungated_evidence: Finding | None = None
    count_mismatch: Finding | None = None  # between `event_count` and FlowJo's count
    error: InputError | None = None
    subsets: Mapping[str, SubsetEvents] = field(default_factory=dict)  # those that the file has

    @property
    def file(self) -> str:
        return self.sample.file


@dataclass(frozen=True)
class CellReader:
    """Reads one population. The fields are as in `CountSettings`, except `subsets`."""

    dye: ChannelKey
    markers: Sequence[ChannelKey]
    gates: Gates | None
    gate: str | None
    bead_gate: str | None
    compensate: bool | str
    whole_wells: bool
    subsets: Mapping[str, str] = field(default_factory=dict)  # the gate of each, by its name

    @property
    def gate_names(self) -> list[str]:
        return [*filter(None, [self.gate, self.bead_gate]), *self.subsets.values()]

    def read_cells(self, sample: SheetRow) -> tuple[Events, Bools, int | None]:
        """Return all events of `sample`, the mask of its cells, and the count in the bead gate."""
        return self._select_cells(GateEvaluator(_read_events([replace(self, subsets={})], sample)))

    def _select_cells(self, evaluator: GateEvaluator) -> tuple[Events, Bools, int | None]:
        events, gates = evaluator.events, self.gates
        is_cell, bead_count = np.abs(events[self.dye].to_numpy()) < np.finfo(np.float32).max, None
        if gates and self.gate:
            is_cell &= evaluator.compute_mask(gates.get_tree(events), self.gate)
            events = replace(events, gate=gates.describe_gate(events, self.gate))
        if gates and self.bead_gate:
            is_bead = evaluator.compute_mask(gates.get_tree(events), self.bead_gate)
            is_cell &= ~is_bead
            bead_count = int(is_bead.sum())
        return events, is_cell, bead_count

    def build_well(self, sample: SheetRow, evaluator: GateEvaluator, is_screened: bool) -> Well:
        """Return the well of `evaluator`'s events, checked for ungated ones if `is_screened`."""
        events, is_cell, gated_beads = self._select_cells(evaluator)
        channel = events.channel(self.dye)
        unsorted = events[channel.detector].to_numpy()
        dye = np.sort(unsorted.compress(is_cell).astype(np.float32))  # faster than in float64
        is_saturated = events.saturation_masks.get(channel.detector)
        saturated = np.sum(dye == dye[-1:] if is_saturated is None else is_saturated & is_cell)
        beads, gates, gate = sample.beads_counted or gated_beads, self.gates, self.gate
        mismatch = check_stored_count(gates, events, gate, len(dye)) if gates and gate else None
        cells = self._estimate_cells(sample, len(dye), beads, events.keywords.microlitres)
        return Well(
            sample,
            _thin_evenly(dye).astype(float),
            event_count=len(dye),
            bead_count=beads if sample.beads_added and sample.total_cells is None else None,
            cell_count=None if cells is None else cells * sample.dilution,
            saturated_fraction=saturated / max(len(dye), 1),
            pulse_widths=_read_pulse_widths(events, unsorted, is_cell),
            voltage=channel.voltage,
            acquired_at=events.keywords.acquired,
            provenance=events.provenance,
            notes=events.notes,
            ungated_evidence=check_ungated(events) if is_screened else None,
            count_mismatch=mismatch,
            subsets=self._summarise_subsets(evaluator, is_cell),
        )

    def _summarise_subsets(
        self, evaluator: GateEvaluator, is_cell: Bools
    ) -> dict[str, SubsetEvents]:
        if not self.gates:
            return {}
        tree = self.gates.get_tree(evaluator.events)
        return {
            name: summarise_subset(evaluator, tree, gate, self.dye, is_cell)
            for name, gate in self.subsets.items()
        }

    def _estimate_cells(
        self, sample: SheetRow, event_count: int, beads: float | None, microlitres: float | None
    ) -> float | None:
        """Return the cells in the well before dilution, by the first method that applies."""
        if sample.total_cells is not None:
            return sample.total_cells
        if sample.beads_added:
            return event_count * sample.beads_added / beads if beads else None
        if self.whole_wells:
            return event_count
        return event_count * sample.volume / microlitres if sample.volume and microlitres else None


def read_wells(
    readers: Sequence[CellReader], samples: Sequence[SheetRow], jobs: int | None, progress: Progress
) -> list[tuple[Well, ...]]:
    """Return the wells of each of `readers`, which share their `gates` and `compensate`.

    Each file is read once. Raise `InputError` only if a reader can use no file.
    """
    screened = select_screened_samples(samples)
    task = partial(_read_file, readers, screened)
    by_reader = list(zip(*run_tasks(task, samples, jobs, progress, "Reading wells"), strict=True))
    for wells in by_reader:
        if len(errors := [well.error for well in wells if well.error]) == len(wells):
            raise merge_file_errors(errors)
    return by_reader


def select_screened_samples(samples: Sequence[SheetRow]) -> Sequence[SheetRow]:
    """Return those of `samples` that are checked for ungated events."""
    return samples[:: -(len(samples) // _SCREENED_WELL_COUNT + 1)]


def _read_file(
    readers: Sequence[CellReader], screened: Sequence[SheetRow], sample: SheetRow
) -> list[Well]:
    """Return a well for each of `readers`. A missing gate or channel affects only its own users."""
    try:
        evaluator = GateEvaluator(_read_events(readers, sample))
        return [reader.build_well(sample, evaluator, sample in screened) for reader in readers]
    except InputError as error:
        failed = Well(sample, np.empty(0), error=error.with_traceback(None))
    if len(readers) > 1:
        return [well for reader in readers for well in _read_file([reader], screened, sample)]
    if not (subsets := readers[0].subsets):
        return [failed]
    # Controls often lack a subset's gate or stain, and the other wells are numbered from them.
    parts = [{}, *({name: subsets[name]} for name in subsets if len(subsets) > 1)]
    wells = [_read_file([replace(readers[0], subsets=part)], screened, sample)[0] for part in parts]
    return [replace(wells[0], subsets={k: v for well in wells for k, v in well.subsets.items()})]


def _read_events(readers: Sequence[CellReader], sample: SheetRow) -> Events:
    """Read the channels that any of `readers` needs."""

    def select_channels(channels: Sequence[Channel]) -> list[ChannelKey]:
        keys = (key for reader in readers for key in (reader.dye, *reader.markers))
        return [*keys, *list_scatter_detectors(channels)]

    gates, path = readers[0].gates, sample.path
    names = (name for reader in readers for name in reader.gate_names)
    read = partial(gates.read, path, *names) if gates else partial(read_events, path)
    return read(compensate=readers[0].compensate, channels=select_channels)


def _thin_evenly(values: np.ndarray) -> np.ndarray:
    count = min(len(values), _MAX_EVENT_COUNT)
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _read_pulse_widths(events: Events, dye: Floats, is_cell: Bools) -> Floats | None:
    """Return `Well.pulse_widths`, in any unit. Without a width or height, use the area's root."""
    scatter = find_scatter_channels(events.channels)
    if not scatter or (not scatter.pulse and _HEIGHT_CHANNEL.search(scatter.forward)):
        return None
    rows = _thin_evenly(np.flatnonzero(is_cell))
    rows = rows[np.argsort(dye[rows])]
    names = scatter.pulse or [scatter.forward]
    area, *other = (events[name].to_numpy()[rows].clip(np.finfo(np.float32).tiny) for name in names)
    widths = np.sqrt(area) if not other else other[0] if scatter.has_width else area / other[0]
    with np.errstate(over="ignore"):
        return np.array([dye[rows], widths], np.float32)
