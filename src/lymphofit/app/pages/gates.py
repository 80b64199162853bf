"""The Gates page: suggest, import or draw gates, and check them on every file."""

from dataclasses import replace

from htmltools import TagChild, tags

from lymphofit.app import controls, results, widgets
from lymphofit.app.controls import PRIMARY, SECONDARY, Form, render_button, render_page_button
from lymphofit.app.labels import format_app_label
from lymphofit.app.pages import events, gate_editor
from lymphofit.app.session import Session
from lymphofit.app.state.selection import draft_gate, draft_suggestion
from lymphofit.app.state.settings_import import apply_gates
from lymphofit.project.result import StepResult

_TITLE = "Gate the live, single cells"
_INTRODUCTION = (
    "lymphofit suggests gates for beads, debris, doublets and dead cells, or takes your own from a "
    "FlowJo workspace. You see each on a density plot, and can drag it or draw another."
)
_PROMPT = (
    "Press “Suggest gates”, drop a FlowJo workspace, or draw a gate yourself. If the files are "
    "gated already, go on."
)
_TABS = {gate_editor.TAB: "One file", "result": "Every file"}
_RUN_LABEL = "Check every file"


def render_page(session: Session) -> TagChild:
    state = session.state
    if not state.events:
        return events.render_welcome(session, _TITLE, _INTRODUCTION)
    form, channels = Form(session, "gating"), events.label_channels(state.events.values())
    suggest_style, next_style = (SECONDARY, PRIMARY) if state.gating.gates else (PRIMARY, SECONDARY)
    sidebar = [
        events.render_file_summary(session),
        form.render_select("viability", "Viability stain", channels, "None"),
        form.render_checkbox("beads", "Look for counting beads"),
        render_button(session, "Suggest gates", lambda: _suggest_gates(session), suggest_style),
        gate_editor.render_new_gate_form(session, channels),
        widgets.render_group("Then", events.render_gate_controls(session)),
        widgets.render_button_row(
            render_page_button(session, "Generations", "Next: generations", next_style),
            render_page_button(session, "Assay", "Or an assay", SECONDARY),
            render_page_button(session, "Peaks", "Or peaks", SECONDARY),
        ),
    ]
    if not (state.gating.gates or gate_editor.is_drawing(session)):
        placeholder = widgets.render_placeholder(_TITLE, _INTRODUCTION, _PROMPT)
        return widgets.render_panes(sidebar, placeholder)
    tab, tabs = controls.render_tabs(session, _TABS)
    render_tab = gate_editor.render_editor if tab == gate_editor.TAB else _render_check
    return widgets.render_panes(sidebar, tabs, render_tab(session))


def _suggest_gates(session: Session) -> None:
    initial_state = session.state

    def apply_suggestion(result: StepResult) -> None:
        gates = result.value.gates
        session.editor.commit("suggesting gates", apply_gates(session.state, gates))
        # The suggestion also serves as the result of applying these gates to every file.
        if draft := draft_gate(apply_gates(initial_state, gates), session.store):
            session.editor.results.append(replace(result, fingerprint=draft.fingerprint))
        session.show_notice(result.value.verdict.relabel(format_app_label).headline, undoable=True)

    session.run_draft(draft_suggestion(initial_state), apply_suggestion)


def _render_check(session: Session) -> TagChild:
    button = results.render_run_button(session, _RUN_LABEL, draft_gate)
    if not (status := session.editor.get_status(draft_gate(session.state, session.store))):
        text = "See every gate on every file, with its number of events, and which are in doubt."
        return widgets.render_placeholder("Do the gates suit every file?", text, button)
    actions = None if status.is_current else tags.div(button, class_="actions")
    return results.render_result(session, status, _RUN_LABEL, actions=actions)
