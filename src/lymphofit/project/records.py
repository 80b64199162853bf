"""Immutable, serialisable records, and the fingerprint of a result's inputs."""

from hashlib import sha256
from typing import Any, Self

import msgspec


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Compared by value. `msgspec.field(name=...)` gives a field its key in saved files."""

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


def hash_values(*values: object) -> str:
    """Return a hash of `values` that is stable across processes and releases."""
    return sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:32]


class InputFingerprint(Record, frozen=True):
    """The source files of a result of one `kind`, and a hash of each input by the input's name."""

    kind: str
    file_names: tuple[str, ...] = msgspec.field(name="subject")
    hashes: dict[str, str] = msgspec.field(name="marks")

    def is_related(self, other: InputFingerprint) -> bool:
        """Return whether `other` has the same kind, and at least one of the same files."""
        return self.kind == other.kind and not set(self.file_names).isdisjoint(other.file_names)

    def list_changes(self, other: InputFingerprint) -> tuple[str, ...]:
        """Return the names of the inputs whose hashes differ in `other`."""
        names = self.hashes | other.hashes
        return tuple(name for name in names if self.hashes.get(name) != other.hashes.get(name))
