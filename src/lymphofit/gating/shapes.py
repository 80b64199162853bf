"""The types of gate. Limits and vertices are linear values, whatever the scale of the axes."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite
from typing import Any, ClassVar, Literal

import msgspec
import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError, format_truncated_list, format_validation_error
from lymphofit.events import ChannelKey
from lymphofit.gating.axes import Axis, GatesTable, to_axis

_MAX_VERTEX_COUNT = 1_000
_ELLIPSE_VERTEX_COUNT = 48  # enough for a smooth outline


class Gate(GatesTable, frozen=True, kw_only=True):
    parent: str | None = None
    outside: bool = False  # selects the parent's events that are not in the shape

    # Slanted and curved edges depend on the scale, so such gates are tested on transformed values.
    is_scale_dependent: ClassVar[bool] = False

    @property
    def axes(self) -> tuple[Axis, ...]:
        return ()

    @property
    def dependencies(self) -> tuple[str, ...]:
        """The gates that must be evaluated before this one."""
        return () if self.parent is None else (self.parent,)

    def compute_mask(self, columns: Sequence[Floats]) -> Bools:
        """Return which events lie in the shape, given one of `columns` for each axis."""
        raise NotImplementedError

    def get_vertices(self) -> Floats:
        """Return the outline on the first two axes, one row per vertex; infinite on open sides."""
        return np.empty((0, 2))


class Range(GatesTable, frozen=True, kw_only=True):
    """`above <= value < below`."""

    channel: Axis | ChannelKey
    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        if not all(isfinite(limit) for limit in (self.above, self.below) if limit is not None):
            raise ValueError("A limit is not a finite number")
        low, high = self.limits
        if low >= high:
            raise ValueError(f"The lower limit, {low:g}, is not below the upper one, {high:g}")

    @property
    def limits(self) -> tuple[float, float]:
        return -inf if self.above is None else self.above, inf if self.below is None else self.below


class _AxisAlignedGate(Gate, frozen=True, kw_only=True):
    """A gate with one range on each axis."""

    def __post_init__(self) -> None:
        self.get_ranges()  # validates the limits

    def get_ranges(self) -> Sequence[Range]:
        raise NotImplementedError

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(to_axis(interval.channel) for interval in self.get_ranges())

    def compute_mask(self, columns: Sequence[Floats]) -> Bools:
        is_inside = np.ones(len(columns[0]), dtype=bool)
        for interval, values in zip(self.get_ranges(), columns, strict=True):
            low, high = interval.limits
            is_inside &= (values >= low) & (values < high)
        return is_inside

    def get_vertices(self) -> Floats:
        limits = (interval.limits for interval in self.get_ranges())
        (left, right), (bottom, top), *_ = [*limits, (-inf, inf)]
        return np.array([[left, bottom], [right, bottom], [right, top], [left, top]])


class Threshold(_AxisAlignedGate, frozen=True, kw_only=True):
    """One range, of `channel` or of its ratio to the channel `over`."""

    channel: Axis | ChannelKey
    over: ChannelKey | None = None
    above: float | None = None
    below: float | None = None

    def get_ranges(self) -> Sequence[Range]:
        if self.above is None and self.below is None:
            raise ValueError("Neither `above` nor `below` is given")
        axis = to_axis(self.channel)
        if self.over is not None:
            axis = msgspec.structs.replace(axis, over=self.over)
        return [Range(channel=axis, above=self.above, below=self.below)]


class Rectangle(_AxisAlignedGate, frozen=True, kw_only=True):
    x: Axis | ChannelKey
    y: Axis | ChannelKey
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def get_ranges(self) -> Sequence[Range]:
        pairs = (self.x, self.x_range), (self.y, self.y_range)
        return [Range(channel=axis, above=low, below=high) for axis, (low, high) in pairs]


class Box(_AxisAlignedGate, frozen=True, kw_only=True):
    """Any number of ranges, which may be open, as in a quadrant."""

    ranges: tuple[Range, ...]

    def get_ranges(self) -> Sequence[Range]:
        if not self.ranges:
            raise ValueError("No range is given")
        return self.ranges


class Polygon(Gate, frozen=True, kw_only=True):
    """A polygon whose edges are straight on the scales of its axes."""

    x: Axis | ChannelKey
    y: Axis | ChannelKey
    points: tuple[tuple[float, float], ...]

    is_scale_dependent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (3 <= len(set(self.points)) <= _MAX_VERTEX_COUNT and np.isfinite(self.points).all()):
            raise ValueError(f"A polygon needs 3 to {_MAX_VERTEX_COUNT:,} different, finite points")

    @property
    def axes(self) -> tuple[Axis, ...]:
        return to_axis(self.x), to_axis(self.y)

    def compute_mask(self, columns: Sequence[Floats]) -> Bools:
        from lymphofit.gating.polygons import compute_polygon_mask

        pairs = zip(self.axes, self.get_vertices().T, strict=True)
        vertices = [axis.resolved_scale.transform(values) for axis, values in pairs]
        return compute_polygon_mask(*map(_to_kernel_array, [*vertices, *columns]))

    def get_vertices(self) -> Floats:
        return np.array(self.points, dtype=float)


class Ellipsoid(Gate, frozen=True, kw_only=True):
    """The events within a Mahalanobis distance of 1. Only `covariance` is in transformed units."""

    channels: tuple[Axis | ChannelKey, ...]
    centre: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    is_scale_dependent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        sizes = set(map(len, [self.channels, self.centre, self.covariance, *self.covariance]))
        if len(sizes) > 1 or len(self.channels) < 2:
            raise ValueError("The channels, at least two, must match the centre and the covariance")
        if not (np.isfinite(self.centre).all() and 0 < np.linalg.det(self.covariance) < inf):
            raise ValueError("This centre and covariance describe no ellipse")

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(map(to_axis, self.channels))

    def compute_mask(self, columns: Sequence[Floats]) -> Bools:
        offsets = np.column_stack(columns) - self._transform_centre()
        return (offsets @ np.linalg.inv(self.covariance) * offsets).sum(axis=1) <= 1

    def get_vertices(self) -> Floats:
        centre, covariance = self._transform_centre()[:2], np.array(self.covariance)[:2, :2]
        positions = compute_ellipse_vertices(centre, covariance, _ELLIPSE_VERTEX_COUNT)
        pairs = zip(self.axes, positions.T, strict=False)
        return np.column_stack([axis.resolved_scale.invert(column) for axis, column in pairs])

    def _transform_centre(self) -> Floats:
        pairs = zip(self.axes, np.array(self.centre, float)[:, None], strict=True)
        return np.concatenate([axis.resolved_scale.transform(value) for axis, value in pairs])


class BooleanGate(Gate, frozen=True, kw_only=True):
    """The events that meet all, or any, of the conditions on other gates."""

    inside: tuple[str, ...] = ()
    not_inside: tuple[str, ...] = ()
    match: Literal["all", "any"] = "all"

    def __post_init__(self) -> None:
        if not self.inside + self.not_inside:
            raise ValueError("No gate is named")

    @property
    def dependencies(self) -> tuple[str, ...]:
        return super().dependencies + self.inside + self.not_inside

    def combine_masks(self, masks: Mapping[str, Bools]) -> Bools:
        terms = [masks[name] for name in self.inside] + [~masks[name] for name in self.not_inside]
        return (np.logical_and if self.match == "all" else np.logical_or).reduce(terms)


# The key that identifies each type, in order of precedence. The default is `Threshold`.
_TYPES_BY_KEY: dict[str, type[Gate]] = {
    "points": Polygon,
    "x": Rectangle,
    "ranges": Box,
    "covariance": Ellipsoid,
    "inside": BooleanGate,
    "not_inside": BooleanGate,
}
# An override with one of these keys is a complete gate, which inherits only the parent.
_COMPLETE_GATE_KEYS = {"channel", "channels", *_TYPES_BY_KEY} - {"points"}


def parse_gate(name: str, table: Any, shared: Gate | None = None) -> Gate:
    """Parse the `table` of gate `name`. An override of `shared` may hold only what differs."""
    location = f"gate {name!r}"
    if not isinstance(table, Mapping):
        cause, remedy = "This entry is in no gate.", "Put a name such as [live] above it."
        raise InputError(cause, remedy, code="gating.not_a_table", location=location)
    entries = {str(key).lower(): value for key, value in table.items()}
    if shared:
        is_complete = entries.keys() & _COMPLETE_GATE_KEYS
        entries = ({"parent": shared.parent} if is_complete else serialise_gate(shared)) | entries
        entries["parent"] = entries.get("parent") or None  # TOML has no null, so "" stands for it
    gate_type = next((_TYPES_BY_KEY[key] for key in _TYPES_BY_KEY if key in entries), Threshold)
    try:
        return msgspec.convert(entries, gate_type, strict=False)
    except msgspec.ValidationError as error:
        fields = format_truncated_list(gate_type.__struct_fields__, 10)
        cause = format_validation_error(error)
        remedy = f"A {gate_type.__name__.lower()} takes: {fields}."
        raise InputError(cause, remedy, code="gating.invalid_gate", location=location) from None


def serialise_gate(gate: Gate, shared: Gate | None = None) -> dict[str, Any]:
    """Return the table from which `parse_gate` restores `gate`, given the same `shared`."""
    table = msgspec.to_builtins(gate)
    return table | {"parent": ""} if shared and shared.parent and not gate.parent else table


def compute_ellipse_vertices(centre: Floats, covariance: Floats, count: int) -> Floats:
    """Return `count` points at a Mahalanobis distance of 1 from `centre`, one per row."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    variances, directions = np.linalg.eigh(covariance)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return centre + circle * np.sqrt(np.abs(variances)) @ directions.T


def round_significant(value: float, digits: int = 12) -> float:
    """Round to `digits` significant digits. The default removes a transform's round-trip error."""
    return float(f"{value:.{digits}g}")


def build_polygon(
    x: Axis | ChannelKey, y: Axis | ChannelKey, vertices: Floats, digits: int = 12, **fields: Any
) -> Polygon:
    """Return a polygon with `vertices` rounded to `digits`, and the other `fields` of `Gate`."""
    rounded = ([round_significant(value, digits) for value in column] for column in vertices.T)
    points = tuple(zip(*rounded, strict=True))
    return Polygon(x=to_axis(x).simplify(), y=to_axis(y).simplify(), points=points, **fields)


def build_axis_aligned_gate(ranges: Sequence[Range], **fields: Any) -> Gate:
    """Return the simplest type of gate with `ranges`, and the other `fields` of `Gate`."""
    x, y = ranges[0], ranges[-1]
    if len(ranges) == 1 and (x.above, x.below) != (None, None):
        return Threshold(channel=x.channel, above=x.above, below=x.below, **fields)
    if len(ranges) == 2 and np.isfinite([x.limits, y.limits]).all():
        return Rectangle(x=x.channel, y=y.channel, x_range=x.limits, y_range=y.limits, **fields)
    return Box(ranges=tuple(ranges), **fields)


def _to_kernel_array(values: Floats) -> Floats:
    """Return a contiguous, read-only float view, so that the kernel compiles for only one type."""
    view = np.ascontiguousarray(values, dtype=float).view()
    view.flags.writeable = False
    return view
