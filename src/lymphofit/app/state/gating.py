"""One file's gates as plot data for `gates.js`, and the edits that can be made on the plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lymphofit.app.state.model import ProjectState
from lymphofit.app.state.settings_import import apply_gates
from lymphofit.gating import (
    DensityPlot,
    Gate,
    GateEvaluator,
    Gates,
    GateTree,
    plot_channels,
    plot_gate,
)
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import Record

Vertices = Sequence[tuple[float, float]]  # in the display units of a plot


class PendingGate(Record, frozen=True):
    """A gate whose outline is not yet drawn."""

    name: str
    parent: str
    x: str
    y: str


@dataclass(frozen=True)
class GatedFile:
    """An edit with `is_local` applies to this file only. Each edit returns the new state."""

    state: ProjectState
    store: FileStore
    name: str
    shows_all_gates: bool = True  # otherwise only those on which the cell and bead gates depend

    @property
    def evaluator(self) -> GateEvaluator:
        file, compensate = self.state.events[self.name], self.state.gating.compensate
        return self.store.load_evaluator(self.name, file.file, file.digest, compensate)

    @cached_property
    def tree(self) -> GateTree:
        return self._gates.get_tree(self.evaluator.events) if self._gates else GateTree({})

    def encode_plots(self, pending: PendingGate | None = None) -> Iterator[dict[str, Any]]:
        if pending:
            density = _encode_density(self._plot_pending(pending))
            yield {"gate": pending.name, "drawing": True, **density}
        for name, plot in self._plots.items():
            yield self._count_events(self.tree, name) | self._encode_plot(name, plot)

    def preview_move(self, name: str, vertices: Vertices) -> Iterator[dict[str, Any]]:
        """Yield the counts of the moved gate `name`, then the plots of gates that depend on it."""
        gates = {**self.tree, name: self._reshape_gate(name, vertices)}
        tree = replace(self.tree, gates=gates, stored_counts={})
        yield self._count_events(tree, name)
        for other in self._plots:
            if other != name and name in tree.list_required_gates(other):
                plot = plot_gate(self.evaluator, tree, other)
                yield self._count_events(tree, other) | self._encode_plot(other, plot)

    def move_gate(self, name: str, vertices: Vertices, is_local: bool) -> ProjectState:
        gates = self._replace_gate(name, self._reshape_gate(name, vertices), is_local)
        return self.state.replace(gating=self.state.gating.set_gates(gates))

    def add_gate(self, pending: PendingGate, vertices: Vertices, is_local: bool) -> ProjectState:
        """Add the drawn gate. A new child of the cell gate becomes the cell gate.

        A new name is never local, since the other files could not be counted without the gate.
        """
        exists, gating = pending.name in self.tree, self.state.gating
        polygon = self._plot_pending(pending).build_polygon(vertices)
        gates = self._replace_gate(pending.name, polygon, is_local and exists)
        if pending.name == gates.bead_gate:
            return apply_gates(self.state, gates)
        cell_gate = pending.name if pending.parent == gating.gate and not exists else gating.gate
        return self.state.replace(gating=gating.set_gates(gates).replace(gate=cell_gate))

    def prepare_redraw(self, name: str) -> PendingGate:
        """Return a pending gate with the parent and the channels of gate `name`."""
        plot = plot_gate(self.evaluator, self.tree, name)
        keys = (scale.axis.channel if scale.axis else 1 for scale in (plot.x, plot.y))
        x, y = (self.evaluator.events.channel(key).detector for key in keys)
        return PendingGate(name, plot.parent or "", x, y)

    def remove_gate(self, name: str, is_local: bool) -> ProjectState:
        """Remove this file's adjustment of gate `name`, or else the gate and its descendants."""
        is_root = all(name in self.tree.list_required_gates(other) for other in self.tree)
        if not self._gates or (is_root and not is_local):
            return apply_gates(self.state, None)
        events = self.evaluator.events if is_local else None
        return apply_gates(self.state, self._gates.remove_gate(name, events))

    @property
    def _gates(self) -> Gates | None:
        return self.state.gating.parsed_gates

    @cached_property
    def _plots(self) -> dict[str, DensityPlot]:
        tree, selected = self.tree, (self.state.gating.gate, self.state.counting.bead_gate)
        leaves = [] if self.shows_all_gates else [name for name in selected if name in tree]
        visible = tree.list_required_gates(*leaves)
        # A Boolean gate, such as "not beads", has no axes and so no outline.
        names = (name for name in tree if name in visible and (tree[name].axes or name in selected))
        return {name: plot_gate(self.evaluator, tree, name) for name in names}

    def _reshape_gate(self, name: str, vertices: Vertices) -> Gate:
        return self._plots[name].reshape_gate(self.tree[name], vertices)

    def _replace_gate(self, name: str, gate: Gate, is_local: bool) -> Gates:
        if not self._gates:
            return Gates.build({name: gate})
        events = self.evaluator.events if is_local else None
        return self._gates.replace_gate(name, gate, events, self.name)

    def _plot_pending(self, gate: PendingGate) -> DensityPlot:
        return plot_channels(self.evaluator, self.tree, gate.parent or None, gate.x, gate.y)

    def _count_events(self, tree: GateTree, name: str) -> dict[str, Any]:
        masks = (self.evaluator.compute_mask(tree, gate) for gate in (name, tree[name].parent))
        inside, total = (int(np.count_nonzero(mask)) for mask in masks)
        counts = {"inside": inside, "total": total, "stored": tree.stored_counts.get(name)}
        return {"gate": name, "counts": counts}

    def _encode_plot(self, name: str, plot: DensityPlot) -> dict[str, Any]:
        gate, shared = self.tree[name], self._gates.shared.get(name) if self._gates else None
        return _encode_density(plot) | {
            "parent": gate.parent,
            "vertices": plot.outlines[name].tolist() if name in plot.outlines else [],
            "rangeCount": 0 if gate.is_scale_dependent else len(gate.axes),  # 0 for a polygon
            "outside": gate.outside,
            "adjusted": shared is not None and gate != shared,
        }


def _encode_density(plot: DensityPlot) -> dict[str, Any]:
    axes = [
        {"label": axis.label, "domain": [axis.low, axis.high], "ticks": list(axis.ticks.items())}
        for axis in (plot.x, plot.y)
    ]
    image = plot.counts.T[::-1]  # top row first
    density = {"width": image.shape[1], "height": image.shape[0], "values": image.ravel().tolist()}
    return {"parent": plot.parent, "axes": axes, "density": density}
