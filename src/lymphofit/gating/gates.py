"""A set of gates: those that all files share, and the overrides of single files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from lymphofit.arrays import Bools
from lymphofit.errors import (
    InputError,
    attach_error_path,
    format_truncated_list,
    format_validation_error,
)
from lymphofit.events import Channel, ChannelKey, Compensation, Events, Keywords, Matrix
from lymphofit.events.reading import ChannelSelector, read_events, read_keywords
from lymphofit.files.output_directory import write_file
from lymphofit.gating.evaluator import GateEvaluator
from lymphofit.gating.file_entries import (
    FileEntry,
    build_file_entry,
    build_missing_entry_error,
    find_entry_index,
)
from lymphofit.gating.shapes import Gate, parse_gate, serialise_gate
from lymphofit.gating.tree import GateTree
from lymphofit.labels import Setting

_FORMAT_VERSION = 2
_MULTILINE_NUMBER_ARRAY = re.compile(rb"\[\n([-+.,e\d\s]+),\n *\]")


class _Extensions(msgspec.Struct, omit_defaults=True):
    """The entries that format 2 adds. None is a table, whereas every entry of format 1 is."""

    format_version: int = 1
    matrices: tuple[Matrix, ...] = ()
    files: tuple[FileEntry, ...] = ()


class Gates(Mapping[str, Gate]):
    """An immutable mapping of names to gates, with the overrides of single files.

    Parameters
    ----------
    tables
        A mapping with the structure of a `gates.toml`, such as `to_dict` returns.
    file
        The file that `tables` came from, for messages and reports.

    Attributes
    ----------
    shared
        The gates of every file that has no entry.
    files
        The entries of the files that have their own gates.
    trees
        `shared`, then the gates of each of `files`.
    """

    def __init__(self, tables: Mapping[str, Any], file: Path | None = None) -> None:
        self.file = file
        with attach_error_path(file):
            extensions, gate_tables = _split_tables(tables)
            self.files = extensions.files
            self._matrices = {matrix.name: matrix for matrix in extensions.matrices}
            shared = {name: parse_gate(name, table) for name, table in gate_tables.items()}
            self.shared = GateTree(shared, self._matrices)
            self._file_trees = [self._build_tree(entry) for entry in self.files]
            self.trees = [self.shared, *self._file_trees]
            self._gates: dict[str, Gate] = {}
            for tree in self.trees:
                self._gates |= {name: tree[name] for name in tree if name not in self._gates}
            if not self._gates:
                problem = next((entry.problem for entry in self.files if entry.problem), None)
                remedy = "Draw some first." if self.files else "Begin each with its name: [live]."
                raise InputError("There are no gates.", problem or remedy, code="gating.no_gates")

    @classmethod
    def build(
        cls,
        shared: Mapping[str, Gate],
        files: Iterable[FileEntry] = (),
        matrices: Iterable[Matrix] = (),
        file: Path | None = None,
    ) -> Gates:
        """Build gates from objects instead of tables."""
        return cls(_build_tables(shared, tuple(files), tuple(matrices)), file)

    def __getitem__(self, name: str) -> Gate:
        return self._gates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._gates)

    def __len__(self) -> int:
        return len(self._gates)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gates) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        overrides = f"; {len(self.files)} files have their own" if self.files else ""
        return f"Gates({format_truncated_list(self, 30)}{overrides})"

    def to_dict(self) -> dict[str, Any]:
        """Return the tables of a `gates.toml`, in types that JSON can hold too."""
        return _build_tables(self.shared, self.files, tuple(self._matrices.values()))

    def to_toml(self) -> bytes:
        """Return a `gates.toml`, with each vertex or matrix row on one line for ease of editing."""
        text = msgspec.toml.encode(self.to_dict())
        return _MULTILINE_NUMBER_ARRAY.sub(lambda row: b"[%s]" % b" ".join(row[1].split()), text)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the gates as TOML, which `read_gates` reads.

        Parameters
        ----------
        path
            The file to write.
        """
        write_file(path, self.to_toml())

    @property
    def bead_gate(self) -> str | None:
        """The name of the gate that is called "beads" or "bead", in any letter case."""
        return next((name for name in self if name.casefold() in ("beads", "bead")), None)

    @property
    def unsupported_gates(self) -> list[str]:
        """The names of a workspace's gates that could not be imported."""
        return list(dict.fromkeys(name for entry in self.files for name in entry.left_out))

    def list_leaves(self, beads: str | None = None) -> list[str]:
        """Return the gates that are no parents, besides `beads`, which defaults to `bead_gate`."""
        parents = {gate.parent for tree in self.trees for gate in tree.values()}
        return [name for name in self if name not in parents | {beads or self.bead_gate}]

    def find_cell_gate(self, beads: str | None = None) -> str | None:
        """Return the only leaf gate besides `beads`, which defaults to `bead_gate`."""
        return self.require_single_gate(self.list_leaves(beads))

    def require_single_gate(self, candidates: Sequence[str]) -> str | None:
        """Return the only one of `candidates`, if any; raise if there are several."""
        if len(candidates) > 1:
            cause = "Several gates could be meant."
            remedy = t"Choose one with {Setting('gate')}: {format_truncated_list(self, 30)}."
            raise InputError(cause, remedy, code="gating.gate_required", file=self.file)
        return next(iter(candidates), None)

    def find_default_gate(self) -> str:
        """Return the gate to use when none is named."""
        return self.find_cell_gate() or str(self.bead_gate)

    def validate_names(self, *names: str) -> None:
        """Raise unless each of `names` identifies one gate in at least one file."""
        trees = self.trees
        with attach_error_path(self.file):
            for name in names:
                if name.rpartition("/")[2] in self.unsupported_gates and name not in self:
                    cause = f"The gate {name!r} is of a kind, or on a scale, that cannot be read."
                    raise InputError(cause, "Redraw it as a polygon on a biex or log scale.")
                if not any(len(tree.match_names(name)) == 1 for tree in trees):
                    closest = max(trees, key=lambda tree: (len(tree.match_names(name)), len(tree)))
                    closest.resolve_name(name)  # raises, since `name` is unknown or ambiguous

    def find_unused_entries(self, used_trees: Sequence[GateTree]) -> list[str]:
        """Return the names of the file entries whose trees are not among `used_trees`."""
        pairs = zip(self.files, self._file_trees, strict=True)
        return [entry.name for entry, tree in pairs if all(tree is not used for used in used_trees)]

    def get_tree(self, events: Events) -> GateTree:
        """Return the gates that apply to the file of `events`."""
        return self._find_tree(events.file, events.keywords)

    def read(
        self,
        path: str | PathLike[str],
        *names: str,
        compensate: Compensation = True,
        channels: ChannelSelector | None = None,
    ) -> Events:
        """Read a file's events under the matrix that its gates were drawn on.

        Parameters
        ----------
        path
            An event file, as for `read_events`.
        *names
            The gates whose channels are kept in addition to `channels`; by default, all gates.
        compensate
            As for `read_events`, except that True prefers the matrix of the file's gates.
        channels
            As for `read_events`.

        Returns
        -------
        Events
            All events of the file, not yet gated.
        """
        tree = self._find_tree(Path(path), read_keywords(path))
        with attach_error_path(Path(path)):
            gate_keys = tree.list_channels(*names)

        def select_channels(available: Sequence[Channel]) -> list[ChannelKey]:
            return [*(channels(available) if callable(channels) else channels or ()), *gate_keys]

        matrix = tree.get_compensation() if compensate is True else None
        selector = None if channels is None else select_channels
        return read_events(path, matrix or compensate, channels=selector)

    def mask(self, events: Events, name: str | None = None) -> Bools:
        """Test which events lie in a gate and in all its parents.

        Parameters
        ----------
        events
            The events of one sample.
        name
            The gate's name, or the end of its path; by default, the innermost gate.

        Returns
        -------
        numpy.ndarray
            True for each event inside.
        """
        return GateEvaluator(events).compute_mask(*self._resolve_gate(events, name))

    def apply(self, events: Events, name: str | None = None) -> Events:
        """Select the events that lie in a gate and in all its parents.

        Parameters
        ----------
        events, name
            As for `mask`.

        Returns
        -------
        Events
            The events inside, with the gate's path and source in `.gate`.
        """
        selected = events.select_rows(self.mask(events, name))
        return replace(selected, gate=self.describe_gate(events, name))

    def describe_gate(self, events: Events, name: str | None = None) -> str:
        """Return the path of gate `name` in the file of `events`, and the source of the gates."""
        tree, name = self._resolve_gate(events, name)
        return tree.get_path(name) + (f", from {self.file.name}" if self.file else "")

    def stored_count(self, events: Events, name: str | None = None) -> int | None:
        """Look up the number of events that FlowJo counted in a gate.

        Parameters
        ----------
        events, name
            As for `mask`.

        Returns
        -------
        int or None
            The workspace's count for this file, if the gates have one.
        """
        tree, name = self._resolve_gate(events, name)
        return tree.stored_counts.get(name)

    def replace_gate(
        self, name: str, gate: Gate, events: Events | None = None, label: str | None = None
    ) -> Gates:
        """Return a copy with `gate` as `name`: in every file, or only in the file of `events`.

        `label` names that file with its directory, for when other files have the same name.
        """
        if events is None:
            files = [_remove_overrides(entry, {name}) for entry in self.files]
            return self._rebuild({**self._extend_shared(gate.dependencies), name: gate}, files)
        files = list(self.files)
        if (index := find_entry_index(files, events.file, events.keywords)) is None:
            self.get_tree(events)  # raises if the shared gates do not apply to this file
            index = len(files)
            files.append(build_file_entry(label or events.name, events.keywords))
        overrides = files[index].gates | {name: serialise_gate(gate, self.shared.get(name))}
        files[index] = msgspec.structs.replace(files[index], gates=overrides, stored_counts={})
        return self._rebuild(self.shared, files)

    def remove_gate(self, name: str, events: Events | None = None) -> Gates:
        """Return a copy without gate `name` and its dependants, or its override for `events`."""
        self.validate_names(name)
        if events is None:
            names = {key for tree in self.trees for key in tree.find_dependants(name)}
            shared = {key: gate for key, gate in self.shared.items() if key not in names}
            return self._rebuild(shared, [_remove_overrides(entry, names) for entry in self.files])
        files, tree = list(self.files), self.get_tree(events)
        if (index := find_entry_index(files, events.file, events.keywords)) is not None:
            names = {name} if name in self.shared else tree.find_dependants(name)
            files[index] = _remove_overrides(files[index], names)
        return self._rebuild(self.shared, files)

    def _extend_shared(self, names: Iterable[str]) -> dict[str, Gate]:
        """Return the shared gates, with `names` and their dependencies copied from a file's tree.

        A shared gate needs shared parents. Files that override these keep their overrides.
        """
        shared = dict(self.shared)
        for name in names:
            if tree := next((tree for tree in self.trees if name in tree), None):
                shared = {key: tree[key] for key in tree.list_required_gates(name)} | shared
        return shared

    def _rebuild(self, shared: Mapping[str, Gate], files: Iterable[FileEntry]) -> Gates:
        non_empty = (entry for entry in files if entry.gates or entry.matrix or entry.problem)
        return Gates.build(shared, non_empty, self._matrices.values(), self.file)

    def _build_tree(self, entry: FileEntry) -> GateTree:
        try:
            gates = dict(self.shared)
            for name, table in entry.gates.items():
                gates[name] = parse_gate(name, table, self.shared.get(name))
            return GateTree(gates, self._matrices, entry.matrix, entry.stored_counts)
        except InputError as error:
            error.location = ", ".join(filter(None, [f"file {entry.name!r}", error.location]))
            raise

    def _find_tree(self, file: Path | None, keywords: Keywords) -> GateTree:
        remedy = f"Gate it in {self.file.name if self.file else 'FlowJo'}, or leave it out."
        if (index := find_entry_index(self.files, file, keywords)) is None:
            # Entries that name a matrix come from a workspace, whose gates suit no other file.
            if not self.shared or any(entry.matrix for entry in self.files):
                raise build_missing_entry_error(self.files, file, keywords, remedy)
            return self.shared
        if problem := self.files[index].problem:
            raise InputError(problem, file=file)
        if not self._file_trees[index]:
            raise InputError("This file has no gates.", remedy, file=file)
        return self._file_trees[index]

    def _resolve_gate(self, events: Events, name: str | None) -> tuple[GateTree, str]:
        tree, name = self.get_tree(events), name or self.find_default_gate()
        if name not in tree:
            self.validate_names(name)
        with attach_error_path(events.file):
            return tree, tree.resolve_name(name)


def _split_tables(tables: Mapping[str, Any]) -> tuple[_Extensions, dict[str, Any]]:
    """Split `tables` into the entries of format 2 and the tables of the shared gates."""
    keys = [key for key in tables if key in _Extensions.__struct_fields__]
    entries = {key: tables[key] for key in keys if not isinstance(tables[key], Mapping)}
    try:
        extensions = msgspec.convert(entries, _Extensions, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(format_validation_error(error), "Correct or remove that entry.") from None
    if extensions.format_version > _FORMAT_VERSION:
        cause = "A later version of lymphofit wrote these gates."
        raise InputError(cause, "Update lymphofit.", code="gating.later_format")
    return extensions, {name: table for name, table in tables.items() if name not in entries}


def _build_tables(
    shared: Mapping[str, Gate], files: tuple[FileEntry, ...], matrices: tuple[Matrix, ...]
) -> dict[str, Any]:
    tables = {name: serialise_gate(gate) for name, gate in shared.items()}
    if not files and not matrices:
        return tables
    extensions = msgspec.to_builtins(_Extensions(_FORMAT_VERSION, matrices, files))
    if names := extensions.keys() & tables.keys():
        cause = f"A gate cannot be named {format_truncated_list(names)} here."
        raise InputError(cause, "Rename it.")
    return tables | extensions


def _remove_overrides(entry: FileEntry, names: set[str]) -> FileEntry:
    """Return `entry` without the gates `names`. Any change invalidates FlowJo's stored counts."""
    if names.isdisjoint(entry.gates):
        return entry
    gates = {name: table for name, table in entry.gates.items() if name not in names}
    return msgspec.structs.replace(entry, gates=gates, stored_counts={})
