"""The editor of one file's gates. `gates.js` draws the plots and sends each edit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from htmltools import Tag, TagChild, tags

from lymphofit.app import controls, widgets
from lymphofit.app.controls import build_id, render_button, render_select
from lymphofit.app.pages import events
from lymphofit.app.session import Session
from lymphofit.app.state.gating import GatedFile, PendingGate, Vertices
from lymphofit.app.state.sample_sheets import match_file_names
from lymphofit.app.state.selection import draft_gate
from lymphofit.errors import InputError
from lymphofit.events import Channel
from lymphofit.formatting import format_count
from lymphofit.gating import list_scatter_detectors
from lymphofit.project.records import hash_values

TAB = "edit"
_HELP = "Drag a gate, a corner or a side. Double-click a corner to remove it."
_SCOPES = {"all": "Every file", "one": "This file alone"}
_MAX_UNFILTERED_GATES = 6  # a workspace often has dozens that do not affect the count
_FORM_KEY, _PENDING_KEY = "new gate form", "pending gate"  # in `Session.view`


def is_drawing(session: Session) -> bool:
    return session.view.get(_PENDING_KEY) is not None


def render_new_gate_form(session: Session, channels: Mapping[str, str]) -> Tag:
    """Return the form for a new gate, whose values are view state until the gate is drawn."""
    x, y, *_ = list_scatter_detectors([Channel(0, name) for name in channels]) or [*channels] * 2
    parents = {"": "All events"} | {name: name for name in events.list_gate_names(session)}
    defaults = PendingGate("", session.state.gating.gate, x, y)

    def get_gate() -> PendingGate:
        return defaults.replace(**session.view.get(_FORM_KEY, {}))

    def set_field(field: str, value: str) -> None:
        session.view.setdefault(_FORM_KEY, {})[field] = value.strip()

    def start_drawing() -> None:
        if not get_gate().name:
            raise InputError("Give the gate a name, such as “cells”.")
        session.view |= {_PENDING_KEY: get_gate(), session.page: TAB}

    gate, binding = get_gate(), session.bind(build_id(_FORM_KEY), partial(set_field, "name"))
    return widgets.render_details(
        "new-gate",
        "Draw a gate yourself",
        controls.add_label("Name of the gate", tags.input(binding, value=gate.name)),
        render_select(session, "Within", parents, gate.parent, partial(set_field, "parent")),
        render_select(session, "Across", channels, gate.x, partial(set_field, "x")),
        render_select(session, "Up", channels, gate.y, partial(set_field, "y")),
        render_button(session, "Draw it", start_drawing),
    )


def render_editor(session: Session) -> TagChild:
    state, gates, warnings = (
        session.state,
        session.state.gating.parsed_gates,
        _collect_warnings(session),
    )
    labels = events.label_files(session)
    labels = {name: label + " (check)" * (name in warnings) for name, label in labels.items()}
    name, file_menu = controls.render_view_select(session, "File", "gated file", labels)
    # If the files' gates already differ, an edit is local by default.
    scope = session.view.get("scope") or ("one" if gates and gates.files else "all")
    set_scope = session.make_view_handler("scope")
    scope_menu = render_select(session, "A change applies to", _SCOPES, scope, set_scope)
    shows_all, checkbox = _render_gate_filter(session, len(gates or ()))
    file, pending = GatedFile(state, session.store, name, shows_all), session.view.get(_PENDING_KEY)

    def encode_plots(query: Mapping[str, str]) -> bytes:
        if "vertices" not in query:
            return msgspec.json.encode(list(file.encode_plots(pending)))
        vertices = msgspec.json.decode(query["vertices"], type=Vertices)
        return msgspec.json.encode(list(file.preview_move(query["gate"], vertices)))

    def handle_edit(event: dict[str, Any]) -> None:
        current = file if file.state is session.state else replace(file, state=session.state)
        _apply_edit(session, current, scope == "one", **event)

    # A notice also triggers a reload: it may follow the file's upload, or a rejected edit.
    inputs = name, state.events[name], state.gating, state.counting.bead_gate, shows_all, pending
    url = session.register_resource(
        "plots", encode_plots, version=hash_values(inputs, session.notices)
    )
    return (
        tags.div(file_menu, scope_menu, checkbox, class_="inline"),
        widgets.render_hint(_HELP),
        [widgets.render_warning(text) for text in warnings.get(name, ())],
        Tag("gate-editor", session.bind("gates", handle_edit), src=url, data_self_rendered=True),
    )


def _render_gate_filter(session: Session, gate_count: int) -> tuple[bool, TagChild]:
    """Return whether all gates are displayed, and the checkbox for that if there are many."""
    if gate_count <= _MAX_UNFILTERED_GATES:
        return True, None
    id, label = "all-gates", f"Show all {gate_count} gates"
    checked = session.view.get(id, False)
    return checked, controls.render_checkbox(
        session, id, label, checked, session.make_view_handler(id)
    )


def _collect_warnings(session: Session) -> dict[str, list[str]]:
    """Return the warnings of the current gating result by file, if there is such a result."""
    result = session.editor.get_current_result(draft_gate(session.state, session.store))
    warnings: dict[str, list[str]] = {}
    for flag in result.value.doubts if result and result.value else ():
        (name,) = match_file_names([flag.file], session.state.events)
        warnings.setdefault(name, []).append(f"Check {flag.gate}. {flag.reason}.")
    return warnings


def _apply_edit(
    session: Session, file: GatedFile, is_local: bool, action: str, gate: str, vertices: Vertices
) -> None:
    commit, gating = session.editor.commit, session.state.gating
    gates = gating.parsed_gates
    adjusted_count = sum(gate in entry.gates for entry in gates.files) if gates else 0
    match action:
        case "move":
            commit(f"moving {gate}", file.move_gate(gate, vertices, is_local))
        case "add":
            commit(f"drawing {gate}", file.add_gate(session.view[_PENDING_KEY], vertices, is_local))
            session.view |= {_PENDING_KEY: None, _FORM_KEY: {}}
            if session.state.gating.gate != gating.gate:
                session.show_notice(f"{gate} is now the gate that holds the cells.")
        case "cancel":
            session.view[_PENDING_KEY] = None
        case "redraw":
            session.view[_PENDING_KEY] = file.prepare_redraw(gate)
        case "reset":
            commit(f"resetting {gate}", file.remove_gate(gate, is_local=True))
        case "remove":
            commit(f"removing {gate}", file.remove_gate(gate, is_local=False))
            session.show_notice(f"{gate} was removed, with any gates within it.", undoable=True)
    if action in ("move", "add") and adjusted_count and not is_local:
        files = format_count(adjusted_count, "file")
        text = f"This is now {gate} in every file, and replaces its own version in {files}."
        session.show_notice(text, undoable=True)
