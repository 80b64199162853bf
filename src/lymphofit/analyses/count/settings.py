"""The settings of `count`. With the sample sheet, they determine its result."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from lymphofit.dye.peak_model.fitting import AGGREGATE_PEAK_COUNT
from lymphofit.dye.peak_model.model import PEAK_COUNT
from lymphofit.dye.wells import CellReader
from lymphofit.errors import InputError, find_name, format_validation_error
from lymphofit.files.text import read_toml
from lymphofit.gating import Gates
from lymphofit.gating.subsets import find_subset_gate, list_candidate_gates, validate_subsets
from lymphofit.labels import Setting

ALL_EVENTS = "all events"  # the name of the population that has no gate

_Intensity = Annotated[float, msgspec.Meta(gt=0, lt=1e30)]
_Generation = Annotated[int, msgspec.Meta(ge=1, le=PEAK_COUNT - AGGREGATE_PEAK_COUNT - 1)]


class CountSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keywords of `count`, as its `settings.toml` stores them."""

    format_version: Literal[1] = 1
    dye: str | int = ""
    last_generation: _Generation | None = None
    gate: str | None = None
    bead_gate: str | None = None
    compensate: bool | str = True
    whole_wells: bool = False
    generation0: _Intensity | dict[str, _Intensity] | None = None
    generation0_alone: dict[str, _Intensity] | None = None
    insist: bool = False
    markers: tuple[str | int, ...] = ()
    subsets: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    populations: dict[str, str | int] | None = None  # for `assay`: the dye of each gate
    gates: dict[str, Any] | None = None

    def apply_overrides(self, **overrides: Any) -> CountSettings:
        """Return a validated copy with each of `overrides` that is not None."""
        values = {name: value for name, value in overrides.items() if value is not None}
        values = msgspec.to_builtins(values, enc_hook=lambda number: number.item())
        try:
            return msgspec.convert(self.to_dict() | values, CountSettings)
        except msgspec.ValidationError as error:
            cause = format_validation_error(error)
            raise InputError(cause, "Correct it.", code="count.invalid_setting") from None

    def validate_dye(self) -> None:
        if self.dye == "":
            remedy = t"Name it, as in {Setting('dye', 'CTV')}."
            raise InputError("The dye's channel is not given.", remedy, code="count.no_dye")

    def find_cell_gate(self) -> str | None:
        """Return `gate`, else the parent of `subsets`, else the innermost gate besides beads."""
        if self.gate or not self.gates:
            return self.gate
        gates = Gates(self.gates)
        candidates = list_candidate_gates(gates, self.bead_gate, self.subsets)
        return gates.require_single_gate(candidates)

    def split_populations(
        self, names: Sequence[str], dyes: Mapping[str, str | int] | None = None
    ) -> dict[str, CountSettings]:
        """Return validated settings for each gate of `names`, or for `ALL_EVENTS` without any.

        `dyes` overrides `dye` by gate. Each population keeps only its own `subsets`.
        """
        dyes = {find_name("population", name, names): dye for name, dye in (dyes or {}).items()}
        populations = {
            name or ALL_EVENTS: settings.apply_overrides(dye=dyes.get(name or ""))
            for name, settings in self._split_gates(names).items()
        }
        for name, settings in populations.items():
            if dyes and settings.dye == "":
                remedy = t"Name it, as in {Setting('dye', {name: 'CTV'})}."
                raise InputError(f"The dye of {name!r} is not given.", remedy, code="count.no_dye")
            settings.validate_dye()
        has_several_dyes = len({settings.dye for settings in populations.values()}) > 1
        if has_several_dyes and (self.generation0 or self.generation0_alone):
            cause = t"{Setting('generation0')} is an intensity of one dye, but there are several."
            remedy = t"Analyse the populations of each dye separately."
            raise InputError(cause, remedy, code="count.override_of_several_dyes")
        return populations

    def _split_gates(self, names: Sequence[str]) -> dict[str | None, CountSettings]:
        if not self.gates:
            if name := next(filter(None, [*names, self.bead_gate, *self.subsets]), None):
                remedy = t"Give a gates file with {Setting('gates')}."
                raise InputError(f"There is no gate {name!r}.", remedy, code="count.no_gates")
            return {None: self}
        gates, keys = Gates(self.gates), list[str | None](names) or [None]
        beads = self.bead_gate or gates.bead_gate
        gates.validate_names(*filter(None, [*names, beads]))
        validate_subsets(gates, keys, self.subsets)
        return {
            key: self.apply_overrides(
                gate=key, bead_gate=beads, subsets=[*self._find_subset_gates(gates, key)]
            )
            for key in keys
        }

    def _find_subset_gates(self, gates: Gates, population: str | None) -> dict[str, str]:
        pairs = ((name, find_subset_gate(gates, population, name)) for name in self.subsets)
        return {name: gate for name, gate in pairs if gate}

    def build_reader(self) -> CellReader:
        """Return the reader of event files under these settings."""
        gates = Gates(self.gates) if self.gates else None
        subsets = self._find_subset_gates(gates, self.gate) if gates else {}
        options = self.gate, self.bead_gate, self.compensate, self.whole_wells
        return CellReader(self.dye, self.markers, gates, *options, subsets)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that are not None, as built-in types."""
        return {key: value for key, value in msgspec.to_builtins(self).items() if value is not None}

    def toml(self) -> bytes:
        """Return the settings file that repeats the count."""
        return msgspec.toml.encode(self.to_dict())


def read_count_settings(path: str | PathLike[str]) -> CountSettings:
    """Read a settings file, in which the path of a matrix is relative to `path`."""
    settings = read_toml(Path(path), CountSettings)
    if isinstance(settings.compensate, str):
        return settings.apply_overrides(compensate=str(Path(path).parent / settings.compensate))
    return settings
