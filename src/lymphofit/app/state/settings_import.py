"""Conversion of the library's settings and gates to the choices that the pages display."""

from collections.abc import Set
from typing import Any

import msgspec

from lymphofit.analyses.count.settings import CountSettings
from lymphofit.analyses.fit.run import build_plan
from lymphofit.analyses.fit.settings import Settings, apply_entries
from lymphofit.app.state.model import (
    POOLING_VALUES,
    CountChoices,
    FitChoices,
    ProjectState,
    list_wells,
    toggle_members,
)
from lymphofit.app.state.rules import ModelRules
from lymphofit.app.state.sample_sheets import match_file_names
from lymphofit.app.state.selection import draft_fit
from lymphofit.errors import InputError
from lymphofit.events.channels import Channel, ChannelKey, match_channels
from lymphofit.gating import Gates
from lymphofit.metadata.vocabulary import CELL_GATE_NAME
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import Record
from lymphofit.response import find_model

# The fit settings that do not belong in `FitChoices.extra_settings`.
_HANDLED_KEYS = {"condition", "exclude", "lock", "bounds", "per_condition", "share", "jobs"}
_HANDLED_KEYS.update(FitChoices.__struct_fields__)
_COMPLETE_COUNT_KEYS = {"dye", "compensate", "whole_wells"}  # in every file that `count` saves


def apply_fit_entries(
    state: ProjectState, store: FileStore, entries: dict[str, Any]
) -> ProjectState:
    """Change only those settings of the active file that `entries` names."""
    if "model" in entries:  # each model has its own locks and bounds
        state = state.set_choice("fitting", "model", find_model(entries["model"]).name)
    draft = draft_fit(state, store)
    settings = apply_entries(draft.config if draft else Settings(), entries)
    return apply_fit_settings(state, store, settings)


def apply_fit_settings(state: ProjectState, store: FileStore, settings: Settings) -> ProjectState:
    """Validate `settings` against the active file's counts, and replace its choices with them."""
    experiment = state.read_experiment(store)
    plan = build_plan(experiment, config=settings)
    plan.build_problems()
    values, defaults = msgspec.to_builtins(plan.settings), msgspec.to_builtins(Settings())
    extra_keys = sorted(values.keys() - _HANDLED_KEYS)
    fitting = FitChoices(
        plan.model.name,
        plan.noise.name,
        plan.settings.intervals,
        plan.control or "",
        None if settings.starts == plan.model.start_count else settings.starts,
        settings.seed,
        settings.share_n0,
        next(key for key, value in POOLING_VALUES.items() if value is settings.last_pooled),
        {key: values[key] for key in extra_keys if values[key] != defaults[key]},
    )
    conditions = (
        name for name in experiment.conditions if name not in plan.observations.conditions
    )
    wells = toggle_members(list_wells(experiment), list_wells(plan.observations.included), False)
    file = state.file.replace(excluded_conditions=tuple(conditions), excluded_wells=wells)
    rules = ModelRules.from_settings(settings, plan.model, experiment.conditions)
    return state.set_file(file.replace(fitting=fitting).set_rules(rules))


def apply_gates(
    state: ProjectState, gates: Gates | None, gate: str | None = None, bead_gate: str | None = None
) -> ProjectState:
    """Replace the gates. The cell and bead gates stay selected if `gates` has their names."""
    gate, bead_gate = gate or state.gating.gate, bead_gate or state.counting.bead_gate
    if gates is None:
        gate = bead_gate = ""
    else:
        bead_gate = bead_gate if bead_gate in gates else gates.bead_gate or ""
        gate = gate if gate in gates else _infer_cell_gate(gates, bead_gate)
    gating = state.gating.set_gates(gates).replace(gate=gate)
    return state.replace(gating=gating, counting=state.counting.replace(bead_gate=bead_gate))


def apply_count_settings(
    state: ProjectState, settings: CountSettings, keys: Set[str]
) -> ProjectState:
    """Apply the `settings` that the file names in `keys`, or all of them if `count` saved it."""
    if not isinstance(settings.compensate, bool):
        raise InputError("These settings name a compensation matrix.", "Use the command line.")
    dye = _resolve_detector(state, settings.dye)

    def convert_overrides(positions: float | dict[str, float] | None) -> dict[str, Any]:
        if positions and not isinstance(positions, dict):
            cause = "These settings place generation 0 for a whole harvest."
            raise InputError(cause, "Remove that line, and place it under “Generation 0”.")
        by_file = positions if isinstance(positions, dict) else {}
        names = match_file_names(by_file, state.events)
        return {dye: dict(zip(names, by_file.values(), strict=True))}

    counting = CountChoices(
        dye=dye,
        whole_wells=settings.whole_wells,
        insist=settings.insist,
        last_generation=settings.last_generation,
        markers=tuple(_resolve_detector(state, marker) for marker in settings.markers),
        subsets=settings.subsets,
        ignore=settings.ignore,
        factor=settings.factor,
        generation0=convert_overrides(settings.generation0),
        generation0_alone=convert_overrides(settings.generation0_alone),
    )
    gating = state.gating.replace(compensate=settings.compensate, gate="")
    if not keys >= _COMPLETE_COUNT_KEYS:
        keys = keys - {"gate", "bead_gate"}  # applied only together with `gates`, below
        counting = _copy_fields(counting, state.counting, keys)
        gating = _copy_fields(gating, state.gating, keys)
    state = state.replace(counting=counting, gating=gating)
    if not settings.gates:
        return state
    return apply_gates(state, Gates(settings.gates), settings.gate, settings.bead_gate)


def _copy_fields[R: Record](source: R, target: R, names: Set[str]) -> R:
    names = names & set(source.__struct_fields__)
    return target.replace(**{name: getattr(source, name) for name in names})


def _resolve_detector(state: ProjectState, key: ChannelKey) -> str:
    channels = [Channel(0, *names) for names in state.markers_by_detector.items()]
    matches = match_channels(channels, key)
    return matches[0].detector if len(matches) == 1 else str(key)


def _infer_cell_gate(gates: Gates, bead_gate: str) -> str:
    """Return the innermost gate of live or single cells, whose children are often generations."""

    def compute_depth(name: str | None) -> int:
        return 1 + compute_depth(gates[name].parent) if name else 0

    def rank_gate(name: str) -> tuple[bool, int]:
        return bool(CELL_GATE_NAME.search(name.rpartition("/")[2])), compute_depth(name)

    return max((name for name in gates if name != bead_gate), key=rank_gate, default="")
