"""Conversion of FlowKit's gates, transforms and matrices to lymphofit's types."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats
from lymphofit.events import Matrix
from lymphofit.gating import axes, shapes
from lymphofit.gating.axes import FILE_MATRIX, NO_MATRIX, Axis, import_flowkit
from lymphofit.gating.shapes import Gate, Range, build_axis_aligned_gate, round_significant

GatePath = tuple[str, ...]  # the names from the outermost gate to the gate itself
_GATING_ML_MATRICES = {"uncompensated": NO_MATRIX, None: NO_MATRIX, "FCS": FILE_MATRIX}
_NEGLIGIBLE_FLOOR = 1e-30  # Gating-ML's logarithm has no floor
_EDGE_TOLERANCE = 1e-9  # as a fraction of a scale's length


@dataclass(frozen=True)
class _Dimension:
    axis: Axis
    transform: Any  # FlowKit's, in whose units it stores the gate

    def to_linear(self, positions: ArrayLike) -> Floats:
        array = np.array(positions, dtype=float)
        if self.transform is None:
            return array
        if type(self.transform).__name__ == "WSPLogTransform":  # which has no inverse
            return self.transform.offset * 10 ** (self.transform.decades * array)
        return self.transform.inverse(array)

    def convert_position(self, position: float) -> float:
        return round_significant(self.to_linear([position])[0])

    def build_range(self, low: float | None, high: float | None) -> Range:
        """Convert two limits. One at the end of a FlowJo scale is open: events are clipped."""
        if type(self.transform).__name__.startswith("WSP"):
            bottom, top = self.transform.apply(np.array([-np.inf, np.inf]))
            low = None if low is not None and low <= bottom + _EDGE_TOLERANCE else low
            high = None if high is not None and high >= top - _EDGE_TOLERANCE else high
        above = None if low is None else self.convert_position(low)
        below = None if high is None else self.convert_position(high)
        return Range(channel=self.axis.simplify(), above=above, below=below)

    def compute_scale_factor(self) -> float:
        """Return the units of `axis` per unit of `transform`. The two are affinely related."""
        positions = self.axis.resolved_scale.transform(self.to_linear([0.5, 1]))
        return float(2 * (positions[1] - positions[0]))


@dataclass(frozen=True)
class StrategyConverter:
    """Converts a FlowKit `GatingStrategy`.

    `resolve_axis` maps FlowKit's dimension and matrix reference to a channel and a matrix name.
    """

    strategy: Any
    get_gate_name: Callable[[GatePath], str]
    resolve_axis: Callable[[str, str | None], tuple[str, str | None]]

    def convert_gates(self) -> Iterator[tuple[str, Gate]]:
        """Yield the name of each gate, and the gate."""
        flowkit = import_flowkit()
        for gate_id, ancestors in self.strategy.get_gate_ids():
            try:
                gate = self.strategy.get_gate(gate_id, ancestors)
            except flowkit.exceptions.QuadrantReferenceError:
                continue  # a quadrant is converted with its `QuadrantGate`
            path = (*ancestors[1:], gate_id)
            parent = self.get_gate_name(path[:-1]) if len(path) > 1 else None
            if isinstance(gate, flowkit.gates.BooleanGate):
                yield self.get_gate_name(path), self._convert_boolean_gate(gate, parent)
            elif isinstance(gate, flowkit.gates.QuadrantGate):
                for name, ranges in self._convert_quadrants(gate):
                    quadrant = build_axis_aligned_gate(ranges, parent=parent)
                    yield self.get_gate_name((*path, name)), quadrant
            else:
                dimensions = [*map(self._convert_dimension, gate.dimensions)]
                fields = {"parent": parent, "outside": getattr(gate, "use_complement", False)}
                yield self.get_gate_name(path), _convert_shape(gate, dimensions, **fields)

    def _convert_quadrants(self, gate: Any) -> Iterator[tuple[str, list[Range]]]:
        dimensions = {divider.id: self._convert_dimension(divider) for divider in gate.dimensions}
        for name, quadrant in gate.quadrants.items():
            limits = {key: quadrant.get_divider_range(key) for key in quadrant.divider_refs}
            yield name, [dimensions[key].build_range(*limits[key]) for key in limits]

    def _convert_boolean_gate(self, gate: Any, parent: str | None) -> Gate:
        names: dict[bool, list[str]] = {False: [], True: []}
        for reference in gate.gate_refs:
            is_negated = bool(reference["complement"]) != (gate.type == "not")
            names[is_negated].append(self.get_gate_name((*reference["path"][1:], reference["ref"])))
        inside, not_inside = map(tuple, names.values())
        match: Literal["any", "all"] = "any" if gate.type == "or" else "all"
        return shapes.BooleanGate(inside=inside, not_inside=not_inside, match=match, parent=parent)

    def _convert_dimension(self, dimension: Any) -> _Dimension:
        transforms, reference = self.strategy.transformations, dimension.compensation_ref
        transform = transforms.get(dimension.transformation_ref)
        if isinstance(dimension, import_flowkit().RatioDimension):
            quotient = transforms[dimension.ratio_ref]
            names = quotient.dimensions
            ratio = quotient.param_a, quotient.param_b, quotient.param_c
        else:
            names, ratio = [getattr(dimension, "dimension_ref", dimension.id)], None
        matrix = self.strategy.comp_matrices.get(reference)
        # Gating-ML names a compensated axis after its dye.
        dyes = getattr(matrix, "fluorochromes", ())
        keys = [matrix.detectors[dyes.index(name)] if name in dyes else name for name in names]
        channel, matrix_name = self.resolve_axis(keys[0], reference)
        over = keys[1] if len(keys) > 1 else None
        axis = Axis(channel, over, ratio, _convert_transform(transform) or "linear", matrix_name)
        return _Dimension(axis, transform)


def convert_gating_ml(strategy: Any) -> tuple[dict[str, Gate], list[Matrix]]:
    """Convert a Gating-ML `strategy`, in which names are unique and every axis names its matrix."""

    def resolve_axis(name: str, reference: str | None) -> tuple[str, str | None]:
        return name, _GATING_ML_MATRICES.get(reference, reference)

    gates = dict(StrategyConverter(strategy, lambda path: path[-1], resolve_axis).convert_gates())
    return gates, [convert_matrix(*item) for item in strategy.comp_matrices.items()]


def convert_matrix(name: str, matrix: Any) -> Matrix:
    return Matrix(name, tuple(matrix.detectors), tuple(map(tuple, matrix.matrix.tolist())))


def _convert_shape(gate: Any, dimensions: list[_Dimension], **fields: Any) -> Gate:
    flowkit = import_flowkit()
    if isinstance(gate, flowkit.gates.PolygonGate):
        (x, y), (x_positions, y_positions) = dimensions, np.transpose(gate.vertices)
        vertices = np.column_stack([x.to_linear(x_positions), y.to_linear(y_positions)])
        return shapes.build_polygon(x.axis, y.axis, vertices, **fields)
    if isinstance(gate, flowkit.gates.EllipsoidGate):
        factors = [dimension.compute_scale_factor() for dimension in dimensions]
        covariance = np.outer(factors, factors) * gate.covariance_matrix * gate.distance_square
        centre = map(_Dimension.convert_position, dimensions, gate.coordinates, strict=True)
        return shapes.Ellipsoid(
            channels=tuple(dimension.axis.simplify() for dimension in dimensions),
            centre=tuple(centre),
            covariance=tuple(map(tuple, covariance.tolist())),
            **fields,
        )
    ranges = [
        dimension.build_range(getattr(source, "min", None), getattr(source, "max", None))
        for dimension, source in zip(dimensions, gate.dimensions, strict=True)
    ]
    return build_axis_aligned_gate(ranges, **fields)


def _convert_transform(transform: Any) -> axes.Scale | None:
    """Return the scale that is equivalent to FlowKit's `transform`, or None if it is linear."""
    match type(transform).__name__:
        case "LogTransform":
            return axes.Log(floor=_NEGLIGIBLE_FLOOR)
        case "WSPLogTransform":
            return axes.Log(floor=transform.offset)
        case "AsinhTransform":
            cofactor = transform.param_t / np.sinh(transform.param_m * np.log(10))
            return axes.Asinh(cofactor=round_significant(cofactor))
        case "LogicleTransform" | "HyperlogTransform" as type_name:
            return (axes.Logicle if type_name == "LogicleTransform" else axes.Hyperlog)(
                top=transform.param_t,
                width=transform.param_w,
                decades=transform.param_m,
                extra=transform.param_a,
            )
        case "WSPBiexTransform":
            return axes.Biex(
                top=transform.max_value,
                width=transform.width,
                positive=transform.positive,
                negative=transform.negative,
            )
    return None
