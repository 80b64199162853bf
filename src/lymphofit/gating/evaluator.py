"""Evaluation of gates on events, whatever the source of the gates."""

from functools import lru_cache, partial

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.events import ChannelKey, Events, Matrix, read_events
from lymphofit.events.channels import match_channels
from lymphofit.gating.axes import Axis
from lymphofit.gating.shapes import BooleanGate, Gate
from lymphofit.gating.tree import AxisCompensation, GateTree

_AXIS_CACHE_SIZE, _SHAPE_CACHE_SIZE = 12, 64


class GateEvaluator:
    """Gates one sample. It caches axes and shapes, so moving a gate recomputes only that gate."""

    def __init__(self, events: Events) -> None:
        # The caches do not refer to `self`, so no reference cycle keeps `events` alive.
        compute_axis = lru_cache(_AXIS_CACHE_SIZE)(partial(_compute_axis, events))

        @lru_cache(_SHAPE_CACHE_SIZE)
        def compute_shape(gate: Gate, *compensations: AxisCompensation) -> Bools:
            pairs = zip(gate.axes, compensations, strict=True)
            columns = [compute_axis(*pair, gate.is_scale_dependent) for pair in pairs]
            return gate.compute_mask(columns)

        self.events, self._compute_axis, self._compute_shape = events, compute_axis, compute_shape

    def compute_values(self, tree: GateTree, axis: Axis) -> Floats:
        """Return the linear value of every event along `axis`."""
        return self._compute_axis(axis, tree.get_compensation(axis), False)

    def compute_masks(self, tree: GateTree, *names: str) -> dict[str, Bools]:
        """Return the masks of the gates `names` and their dependencies; by default, of all."""
        masks: dict[str, Bools] = {}
        for name in tree.list_required_gates(*names):
            gate = tree[name]
            if isinstance(gate, BooleanGate):
                is_in_shape = gate.combine_masks(masks)
            else:
                is_in_shape = self._compute_shape(gate, *map(tree.get_compensation, gate.axes))
            masks[name] = is_in_shape != gate.outside
            if gate.parent:
                masks[name] &= masks[gate.parent]
        return masks

    def compute_mask(self, tree: GateTree, name: str | None) -> Bools:
        """Return the mask of gate `name`, or of all events if `name` is None."""
        if name is None:
            return np.ones(len(self.events), dtype=bool)
        return self.compute_masks(tree, name)[tree.resolve_name(name)]

    def count_events(self, tree: GateTree) -> dict[str, int]:
        masks = self.compute_masks(tree)
        return {name: int(np.count_nonzero(masks[name])) for name in tree}


def _compute_axis(
    events: Events, axis: Axis, compensation: AxisCompensation, is_scaled: bool
) -> Floats:
    columns = (_read_channel(events, key, compensation) for key in axis.channels)
    values = axis.combine_channels(*columns)
    return axis.resolved_scale.transform(values) if is_scaled else values


def _read_channel(events: Events, key: ChannelKey, compensation: AxisCompensation) -> Floats:
    """Return channel `key` under `compensation`, reading the source again if `events` differ."""
    channel = events.channel(key)
    source = events.file if events.frame is None else events.frame
    is_same = isinstance(events.compensate, bool | Matrix) and events.compensate == compensation
    if isinstance(compensation, Matrix):
        is_mixed = any(match_channels([channel], name) for name in compensation.detectors)
    else:
        is_mixed = channel.is_fluorescence
    if compensation is None or is_same or source is None or not (channel.compensated or is_mixed):
        return events[key].to_numpy()
    reloaded = read_events(source, compensation, channels=[channel.number])
    return reloaded[channel.number].to_numpy()[events.data.index]
