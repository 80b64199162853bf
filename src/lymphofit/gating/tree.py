"""The gates of one file, and the dependencies between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from lymphofit.errors import InputError, build_unknown_name_error, format_truncated_list
from lymphofit.events import ChannelKey, Matrix
from lymphofit.gating.axes import FILE_MATRIX, NO_MATRIX, Axis
from lymphofit.gating.shapes import Gate

# True for the file's own matrix, or None to accept the events as they were read.
type AxisCompensation = bool | Matrix | None

_UNCOMPENSATED = Matrix(NO_MATRIX, (), ())


@dataclass(frozen=True, eq=False)
class GateTree(Mapping[str, Gate]):
    """Gates by name, validated to be complete and acyclic."""

    gates: Mapping[str, Gate]
    matrices: Mapping[str, Matrix] = field(default_factory=dict)
    matrix: str | None = None  # the name of the matrix on which the gates were drawn, if known
    stored_counts: Mapping[str, int] = field(default_factory=dict)  # FlowJo's count in each gate

    def __post_init__(self) -> None:
        for name, gate in self.items():
            if missing := [key for key in gate.dependencies if key not in self]:
                raise build_unknown_name_error("gate", missing[0], self)
            if not name.strip():
                raise InputError("A gate has no name.", "Give it one.")
        try:
            self._build_sorter().prepare()
        except CycleError as error:
            cause = f"Gate {error.args[1][0]!r} lies inside itself."
            raise InputError(cause, "Change a `parent`.", code="gating.cycle") from None
        for axis in (None, *(axis for gate in self.values() for axis in gate.axes)):
            self.get_compensation(axis)  # raises for an unknown matrix

    def __getitem__(self, name: str) -> Gate:
        return self.gates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.gates)

    def __len__(self) -> int:
        return len(self.gates)

    @cached_property
    def evaluation_order(self) -> tuple[str, ...]:
        """All names, with each gate after its dependencies."""
        return tuple(self._build_sorter().static_order())

    def _build_sorter(self) -> TopologicalSorter[str]:
        return TopologicalSorter({name: gate.dependencies for name, gate in self.items()})

    def list_lineage(self, name: str) -> list[str]:
        """Return `name`, its parent, and so on up to a gate without a parent."""
        lineage = [name]
        while parent := self[lineage[-1]].parent:
            lineage.append(parent)
        return lineage

    def get_path(self, name: str) -> str:
        """Return a path such as Lymphocytes/Live. Imported gates that repeat are named by path."""
        lineage = self.list_lineage(name)
        path = lineage.pop()
        for child in reversed(lineage):
            path = child if child.startswith(f"{path}/") else f"{path}/{child}"
        return path

    def match_names(self, query: str) -> list[str]:
        """Return the gates whose name or path is `query`, or else whose path ends with it."""
        if query in self:
            return [query]
        suffix = _normalise_path(query)
        paths = {name: _normalise_path(self.get_path(name)) for name in self}
        exact_matches = [name for name, path in paths.items() if path == suffix]
        return exact_matches or [name for name, path in paths.items() if path.endswith(suffix)]

    def resolve_name(self, query: str) -> str:
        """Return the gate that matches `query`; raise unless there is exactly one."""
        matches = self.match_names(query)
        if len(matches) > 1:
            cause = f"Several gates are named {query!r}."
            remedy = f"Give its path: {format_truncated_list(map(self.get_path, matches))}."
            raise InputError(cause, remedy, code="gating.ambiguous_name")
        if not matches:
            raise build_unknown_name_error("gate", query, self)
        return matches[0]

    def list_required_gates(self, *names: str) -> list[str]:
        """Return `names`, by default all, and their dependencies, in evaluation order."""
        required = set(map(self.resolve_name, names) if names else self)
        for name in reversed(self.evaluation_order):
            if name in required:
                required.update(self[name].dependencies)
        return [name for name in self.evaluation_order if name in required]

    def find_dependants(self, name: str) -> set[str]:
        """Return `name`, if it is a gate, and all gates that depend on it."""
        return {key for key in self if name in self.list_required_gates(key)}

    def list_channels(self, *names: str) -> list[ChannelKey]:
        axes = (axis for name in self.list_required_gates(*names) for axis in self[name].axes)
        return list(dict.fromkeys(key for axis in axes for key in axis.channels))

    def get_compensation(self, axis: Axis | None = None) -> AxisCompensation:
        """Return the compensation that `axis` requires; by default, that of the whole file."""
        if (name := (axis and axis.matrix) or self.matrix) is None:
            return None
        matrices: dict[str, bool | Matrix] = {NO_MATRIX: _UNCOMPENSATED, FILE_MATRIX: True}
        matrices |= self.matrices
        if name not in matrices:
            raise build_unknown_name_error("matrix", name, matrices)
        return matrices[name]


def _normalise_path(path: str) -> str:
    return "".join(f"/{part.strip().casefold()}" for part in path.strip("/").split("/"))
