"""Density plots with gate outlines, as arrays that a report or an editor can draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lymphofit.arrays import Floats, thin_rows
from lymphofit.errors import InputError
from lymphofit.events import ChannelKey, Events
from lymphofit.gating import shapes
from lymphofit.gating.axes import Asinh, Axis, Linear, Log, Scale
from lymphofit.gating.evaluator import GateEvaluator
from lymphofit.gating.scatter import list_scatter_detectors
from lymphofit.gating.shapes import Gate, Range, round_significant
from lymphofit.gating.tree import GateTree
from lymphofit.grouping import group_by

BIN_COUNT = 96  # on each axis
_MAX_PLOTTED_EVENTS = 40_000  # more do not change the image
_MAX_RANGE_EVENTS = 5_000  # for estimating the range and scale of an axis
_RANGE_QUANTILES = (0.002, 0.997)  # events beyond them are drawn on the edge
_MARGIN_FRACTION = 0.04
_MAX_EXTENSION = 0.6  # of an axis to show a gate, as a fraction of its length
_DRAWN_DIGITS = 5  # significant digits of a vertex that was drawn or dragged
_MIN_LOG_TICK_RATIO = 30  # a log axis that spans a smaller factor shows too few powers of ten
_MAX_LINEAR_STEPS, _MAX_TICK_COUNT = 5.5, 9
_MIN_NEGATIVE_FRACTION = 1 / 200  # for the median of negative values to estimate the noise

type _Plane = tuple[str | None, Axis, Axis | None]  # the gate whose events are shown, x and y


@dataclass(frozen=True)
class PlotAxis:
    """`low`, `high` and `ticks` are in display units: linear values transformed by `scale`."""

    axis: Axis | None  # None for the event index
    label: str
    low: float
    high: float

    @property
    def scale(self) -> Scale:
        return self.axis.resolved_scale if self.axis else Linear()

    def to_display(self, values: ArrayLike) -> Floats:
        return self.scale.transform(np.asarray(values, dtype=float))

    def to_values(self, positions: ArrayLike) -> Floats:
        return self.scale.invert(np.asarray(positions, dtype=float))

    @property
    def ticks(self) -> dict[float, str]:
        """Labels by position, at round values that are far enough apart."""
        low, high = self.to_values([self.low, self.high])
        magnitude = max(abs(low), abs(high))
        if isinstance(self.scale, Linear) or 0 < magnitude < _MIN_LOG_TICK_RATIO * low:
            steps = np.outer(10 ** np.floor(np.log10(high - low) - np.array([1, 0])), [1, 2, 5])
            step = next(step for step in steps.flat if (high - low) / step <= _MAX_LINEAR_STEPS)
            values = np.arange(np.ceil(low / step), high / step) * step
        else:
            powers = 10.0 ** (np.floor(np.log10(magnitude)) - np.arange(9))
            values = np.array([0, *powers, *-powers])
        ticks: dict[float, str] = {}
        min_spacing = (self.high - self.low) / _MAX_TICK_COUNT
        for value, position in zip(values, self.to_display(values).tolist(), strict=True):
            if low <= value <= high and all(abs(position - tick) > min_spacing for tick in ticks):
                ticks[position] = _format_tick(value)
        return dict(sorted(ticks.items()))

    def find_bin_indices(self, values: Floats) -> NDArray[np.intp]:
        indices = (self.to_display(values) - self.low) * (BIN_COUNT / (self.high - self.low))
        return np.fmin(np.fmax(indices, 0), BIN_COUNT - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class DensityPlot:
    """A histogram of the events in gate `parent`, with gate outlines in display units."""

    parent: str | None
    x: PlotAxis
    y: PlotAxis
    counts: NDArray[np.uint32]  # [x bin, y bin]
    outlines: Mapping[str, Floats]  # one row per vertex; an open side lies on the plot's edge

    def build_polygon(self, positions: ArrayLike) -> Gate:
        """Return a new gate with vertices at `positions`."""
        if not (x_axis := self.x.axis) or not (y_axis := self.y.axis):
            raise InputError("A polygon needs two channels.", "Choose one for each axis.")
        x, y = np.transpose(positions)
        vertices = np.column_stack([self.x.to_values(x), self.y.to_values(y)])
        try:
            return shapes.build_polygon(x_axis, y_axis, vertices, _DRAWN_DIGITS, parent=self.parent)
        except ValueError as error:
            raise InputError(f"{error}.", "Draw it again.") from None

    def reshape_gate(self, gate: Gate, positions: ArrayLike) -> Gate:
        """Return `gate` with vertices at `positions`.

        An axis-aligned gate stays so, and its sides on the plot's edge are open.
        """
        fields = {"parent": gate.parent, "outside": gate.outside}
        if gate.is_scale_dependent:
            return msgspec.structs.replace(self.build_polygon(positions), **fields)
        dimensions = zip(gate.axes, (self.x, self.y), np.transpose(positions), strict=False)
        try:
            ranges = [_build_range(*dimension) for dimension in dimensions]
        except ValueError as error:
            raise InputError(f"{error}.", "Draw it again.") from None
        return shapes.build_axis_aligned_gate([*ranges, *getattr(gate, "ranges", ())[2:]], **fields)


def plot_gate(evaluator: GateEvaluator, tree: GateTree, name: str) -> DensityPlot:
    """Plot gate `name` on its parent's events. A Boolean gate shows its own events instead."""
    name = tree.resolve_name(name)
    plane = _choose_plane(evaluator, tree, name)
    return _build_plot(evaluator, tree, plane, [name] if tree[name].axes else [])


def plot_channels(
    evaluator: GateEvaluator, tree: GateTree, parent: str | None, x: ChannelKey, y: ChannelKey
) -> DensityPlot:
    """Plot the events of `parent` on the channels `x` and `y`, for drawing a new gate."""
    x_axis, y_axis = (_choose_scale(evaluator, tree, Axis(key)) for key in (x, y))
    return _build_plot(evaluator, tree, (parent, x_axis, y_axis), [])


def plot_all_gates(evaluator: GateEvaluator, tree: GateTree) -> Iterator[DensityPlot]:
    """Plot every gate that has a shape. Gates with the same parent and axes are in one plot."""
    names = (name for name, gate in tree.items() if gate.axes)
    names_by_plane = group_by(names, lambda name: _choose_plane(evaluator, tree, name))
    return (_build_plot(evaluator, tree, *item) for item in names_by_plane.items())


def estimate_asinh_scale(values: Floats) -> Asinh:
    """Return a scale that is linear across the noise of `values` around 0, then logarithmic."""
    values = thin_rows(values, _MAX_RANGE_EVENTS)
    negative, positive = values[values < 0], values[values > 0]
    noise = -3 * np.median(negative) if len(negative) > _MIN_NEGATIVE_FRACTION * len(values) else 0
    dimmest = np.quantile(positive, 0.01) if len(positive) else 1
    return Asinh(cofactor=round_significant(max(noise, dimmest), 2))


def build_plot_axis(label: str, values: Floats, limits: Floats, is_fluorescence: bool) -> PlotAxis:
    """Return an axis that shows `values` and a gate's `limits`."""
    axis = Axis(label, scale=estimate_asinh_scale(values) if is_fluorescence else Linear())
    return PlotAxis(axis, label, *_compute_limits(axis, values, limits))


def count_in_bins(
    x: PlotAxis, y: PlotAxis, x_values: Floats, y_values: Floats
) -> NDArray[np.uint32]:
    """Return the histogram of the events at `x_values` and `y_values`, as [x bin, y bin]."""
    bins = x.find_bin_indices(x_values) * BIN_COUNT + y.find_bin_indices(y_values)
    return np.bincount(bins, minlength=BIN_COUNT**2).astype(np.uint32).reshape(BIN_COUNT, -1)


def _choose_plane(evaluator: GateEvaluator, tree: GateTree, name: str) -> _Plane:
    gate, axes = tree[name], list(tree[name].axes)
    if not gate.is_scale_dependent:
        axes = [_choose_scale(evaluator, tree, axis) for axis in axes]
    x, *others = axes + (_list_fallback_axes(evaluator.events, axes) if len(axes) < 2 else [])
    return gate.parent if axes else name, x, next(iter(others), None)


def _list_fallback_axes(events: Events, axes: list[Axis]) -> list[Axis]:
    """Return axes that complete the plot of a gate with fewer than two `axes`."""
    used = [events.channel(axis.channel).detector for axis in axes if axis.over is None]
    free = [Axis(name) for name in list_scatter_detectors(events.channels)[:2] if name not in used]
    return free if free or axes else [Axis(events.channels[0].detector)]


def _choose_scale(evaluator: GateEvaluator, tree: GateTree, axis: Axis) -> Axis:
    """Return `axis`, on an asinh scale if it shows one fluorescence channel on a linear scale."""
    is_linear = isinstance(axis.resolved_scale, Linear) and axis.over is None
    if not is_linear or not evaluator.events.channel(axis.channel).is_fluorescence:
        return axis
    scale = estimate_asinh_scale(evaluator.compute_values(tree, axis))
    return msgspec.structs.replace(axis, scale=scale)


def _build_plot(
    evaluator: GateEvaluator, tree: GateTree, plane: _Plane, names: list[str]
) -> DensityPlot:
    (parent, x, y), events = plane, evaluator.events
    rows = thin_rows(np.flatnonzero(evaluator.compute_mask(tree, parent)), _MAX_PLOTTED_EVENTS)
    vertices = {name: tree[name].get_vertices() for name in names}
    all_vertices = np.concatenate([np.empty((0, 2)), *vertices.values()])
    axes, columns = [], []
    for axis, coordinates in zip((x, y), all_vertices.T, strict=True):
        column = evaluator.compute_values(tree, axis) if axis else np.arange(float(len(events)))
        values = column.take(rows)
        limits = _compute_limits(axis, values if len(values) > BIN_COUNT else column, coordinates)
        label = " / ".join(events.channel(key).label for key in axis.channels) if axis else "Event"
        axes.append(PlotAxis(axis, label, *limits))
        columns.append(values)
    counts = count_in_bins(axes[0], axes[1], columns[0], columns[1])
    outlines = {name: _project_vertices(axes, vertices[name]) for name in names}
    return DensityPlot(parent, axes[0], axes[1], counts, outlines)


def _compute_limits(axis: Axis | None, values: Floats, vertices: Floats) -> tuple[float, float]:
    """Return display limits that cover most of `values`, and `vertices` unless far outside."""
    scale = axis.resolved_scale if axis else Linear()
    values = thin_rows(values, _MAX_RANGE_EVENTS)
    values = values[np.isfinite(values) & (values > (0 if isinstance(scale, Log) else -np.inf))]
    quantiles = np.quantile(values, _RANGE_QUANTILES) if len(values) else np.ones(2)
    low, high = scale.transform(quantiles)
    if isinstance(scale, Linear) and axis and axis.over is None:
        low = min(low, 0)
    positions = scale.transform(vertices[np.isfinite(vertices)])
    extension = _MAX_EXTENSION * (high - low or 1)
    low = max(positions.min(initial=low), low - extension)
    high = min(positions.max(initial=high), high + extension)
    margin = _MARGIN_FRACTION * (high - low or abs(high) or 1)
    return float(low - margin), float(high + margin)


def _project_vertices(axes: list[PlotAxis], vertices: Floats) -> Floats:
    """Convert `vertices` to display units, with infinite ones on the plot's edge."""
    columns = []
    for axis, values in zip(axes, vertices.T, strict=True):
        edge = np.where(values > 0, axis.high, axis.low)
        columns.append(np.where(np.isinf(values), edge, axis.to_display(values)))
    return np.column_stack(columns)


def _build_range(axis: Axis, plot_axis: PlotAxis, positions: Floats) -> Range:
    """Return the range of `positions`. A limit within half a bin of the plot's edge is open."""
    low, high = positions.min(), positions.max()
    above, below = plot_axis.to_values([low, high])
    tolerance = (plot_axis.high - plot_axis.low) / (2 * BIN_COUNT)
    is_open_low, is_open_high = np.abs([low - plot_axis.low, high - plot_axis.high]) < tolerance
    return Range(
        channel=axis.simplify(),
        above=None if is_open_low else round_significant(above, _DRAWN_DIGITS),
        below=None if is_open_high else round_significant(below, _DRAWN_DIGITS),
    )


def _format_tick(value: float) -> str:
    for factor, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= factor:
            return f"{value / factor:g}{suffix}".replace("-", "−")
    return f"{value + 0:g}".replace("-", "−")  # adding 0 removes the sign of -0.0
