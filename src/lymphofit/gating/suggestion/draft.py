"""The subsamples that gates are suggested from, and one gate's draft for several of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import Channel, ChannelKey, Compensation, Events, read_events
from lymphofit.findings import Finding
from lymphofit.gating.evaluator import GateEvaluator
from lymphofit.gating.scatter import ScatterChannels, find_scatter_channels
from lymphofit.gating.shapes import Gate
from lymphofit.gating.suggestion.clusters import to_log_points
from lymphofit.gating.tree import GateTree
from lymphofit.labels import Setting

VERTEX_DIGITS = 4  # significant digits of a suggested polygon
# An override must reclassify more than this fraction of a file's gated events, plus this many.
_MIN_OVERRIDE_FRACTION, _MIN_OVERRIDE_EVENTS = 0.01, 10
_MAX_POOLED_ROWS = 60_000

type Masks = Mapping[Subsample, Bools]  # a selection of each sample's events


class Subsample:
    """Evenly spaced events of one file, on the channels that suggestions use."""

    def __init__(self, name: str, events: Events) -> None:
        self.name, self.events, self.scatter = name, events, _require_scatter(events.channels)
        self._columns = {detector: column.to_numpy() for detector, column in events.data.items()}
        self._evaluator = GateEvaluator(events)

    def __getitem__(self, detector: str) -> Floats:
        return self._columns[detector]

    def compute_mask(self, gate: Gate) -> Bools:
        return self._evaluator.compute_mask(GateTree({"gate": gate}), "gate")

    def get_log_scatter(self, mask: Bools) -> Floats:
        """Return the log10 forward and side scatter of the events in `mask`."""
        return to_log_points(self[self.scatter.forward][mask], self[self.scatter.side][mask])


@dataclass
class GateDraft:
    """A gate without its parent. `draft[sample]` is the sample's override, or else `shared`."""

    shared: Gate
    overrides: dict[Subsample, Gate] = field(default_factory=dict)
    flags: dict[Subsample, list[Finding]] = field(default_factory=lambda: defaultdict(list))

    def __getitem__(self, sample: Subsample) -> Gate:
        return self.overrides.get(sample, self.shared)

    def propose_override(self, sample: Subsample, gate: Gate, parent: Bools) -> None:
        """Use `gate` for `sample`, if it reclassifies enough of the events in `parent`."""
        in_shared, in_gate = (sample.compute_mask(shape) & parent for shape in (self.shared, gate))
        tolerance = _MIN_OVERRIDE_FRACTION * in_gate.sum() + _MIN_OVERRIDE_EVENTS
        if np.sum(in_shared != in_gate) > tolerance:
            self.overrides[sample] = gate

    def add_flag(self, sample: Subsample, code: str, **values: object) -> None:
        self.flags[sample].append(Finding(code, "warning", **values))


def read_subsample(
    name: str, path: Path, viability: ChannelKey | None, compensate: Compensation, max_count: int
) -> Subsample:
    """Read at most `max_count` events of `path`, on the scatter channels and `viability`."""

    def select_channels(channels: Sequence[Channel]) -> list[ChannelKey]:
        return [*_require_scatter(channels).detectors, *([] if viability is None else [viability])]

    events = read_events(path, compensate, channels=select_channels)
    for key in select_channels([*events.channels, *events.channel_errors]):
        events.channel(key)  # raises for an unusable channel
    rows = np.linspace(0, len(events) - 1, min(len(events), max_count)).astype(int)
    return Subsample(name, replace(events, data=events.data.take(rows), saturation_masks={}))


def pool_rows(arrays: Sequence[Floats]) -> Floats:
    """Concatenate `arrays`, thinning each to an equal part of `_MAX_POOLED_ROWS`."""
    thinned = [array[:: len(array) * len(arrays) // _MAX_POOLED_ROWS + 1] for array in arrays]
    return np.concatenate(thinned)


def _require_scatter(channels: Sequence[Channel]) -> ScatterChannels:
    if scatter := find_scatter_channels(channels):
        return scatter
    names = format_truncated_list((channel.detector for channel in channels), 12)
    cause = f"Suggested gates need forward and side scatter, which are not among: {names}."
    remedy = t"Use the cytometer's own files, or give gates with {Setting('gates')}."
    raise InputError(cause, remedy, code="gating.no_scatter")
