"""What a well retains of a subset's gate. Its size does not grow with the number of events."""

from dataclasses import dataclass

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints, thin_rows
from lymphofit.events import ChannelKey, Events
from lymphofit.gating import GateEvaluator, GateTree
from lymphofit.gating.axes import Axis
from lymphofit.gating.shapes import Box, Rectangle, Threshold

_MAX_POINT_COUNT = 8_000  # of a density plot
_DROPPED_BIT_COUNT = 16  # of a float32's 23: intensities keep a precision of 0.4% or better


@dataclass(frozen=True, eq=False)
class MarkerSample:
    """Evenly spaced events of a population, for a plot of the dye against a subset's marker."""

    marker: str  # the channel's label
    is_fluorescence: bool
    dye_values: Floats
    marker_values: Floats
    thresholds: tuple[float, ...]  # the gate's limits on the marker; none for a polygon


@dataclass(frozen=True, eq=False)
class SubsetEvents:
    """All events of a population, and those in one subset's gate, by intensity of the dye."""

    intensities: Floats  # distinct, once rounded
    event_counts: Ints
    positive_counts: Ints
    sample: MarkerSample | None  # None if the gate uses no channel but the dye


def summarise_subset(
    evaluator: GateEvaluator, tree: GateTree, gate: str, dye: ChannelKey, is_cell: Bools
) -> SubsetEvents:
    """Summarise the events in `is_cell`, of which those in `gate` are positive."""
    values = evaluator.events[dye].to_numpy()[is_cell].astype(np.float32)
    is_positive = evaluator.compute_mask(tree, gate)[is_cell]
    truncated = values.view(np.uint32) >> _DROPPED_BIT_COUNT
    event_counts = np.bincount(truncated)
    levels = np.flatnonzero(event_counts)
    positive_counts = np.bincount(truncated[is_positive], minlength=len(event_counts))
    centres = ((2 * levels + 1) << (_DROPPED_BIT_COUNT - 1)).astype(np.uint32).view(np.float32)
    sample, name = None, tree.resolve_name(gate)
    if marker := _find_marker_axis(evaluator.events, tree, name, dye):
        axis, thresholds = marker
        channels = [evaluator.events.channel(key) for key in axis.channels]
        markers = evaluator.compute_values(tree, axis)[is_cell]
        sample = MarkerSample(
            " / ".join(channel.label for channel in channels),
            axis.over is None and channels[0].is_fluorescence,
            thin_rows(values, _MAX_POINT_COUNT).copy(),  # a view would retain all events
            thin_rows(markers, _MAX_POINT_COUNT).astype(np.float32),
            thresholds,
        )
    return SubsetEvents(
        centres.astype(float), event_counts[levels], positive_counts[levels], sample
    )


def _find_marker_axis(
    events: Events, tree: GateTree, name: str, dye: ChannelKey
) -> tuple[Axis, tuple[float, ...]] | None:
    """Return the axis of gate `name` that is not `dye`, preferably fluorescent, and its limits."""
    gate = tree[name]
    if not gate.axes:  # a Boolean gate
        operands = (key for key in gate.dependencies if key != gate.parent)
        return next(
            filter(None, (_find_marker_axis(events, tree, key, dye) for key in operands)), None
        )
    channels = [events.channel(axis.channel) for axis in gate.axes]
    indices = [index for index, channel in enumerate(channels) if channel != events.channel(dye)]
    if not indices:
        return None
    index = max(indices, key=lambda index: channels[index].is_fluorescence)
    limits = (
        gate.get_ranges()[index].limits if isinstance(gate, Threshold | Rectangle | Box) else ()
    )
    return gate.axes[index], tuple(filter(np.isfinite, limits))
