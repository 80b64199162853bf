"""The Peaks page: test whether a marker's modes are real or an artefact of the log axis."""

from functools import partial

from htmltools import Tag, TagChild

from lymphofit.app import labels, results, widgets
from lymphofit.app.controls import Form, add_label, build_id, render_number
from lymphofit.app.pages import events
from lymphofit.app.session import Session
from lymphofit.app.state.drafts import ModesDraft
from lymphofit.app.state.selection import draft_modes
from lymphofit.errors import format_truncated_list

_TITLE = "Are the two peaks real?"
_INTRODUCTION = (
    "A log axis can turn one skewed population into two humps. This page counts a marker's peaks "
    "(its modes) on the log axis and on the linear one, and tells you whether the two agree."
)
_REFERENCE_HELP = (
    "Optional. Dividing by a channel that follows cell size or total protein can reveal two "
    "populations that the marker alone blurs."
)
_RUN_LABEL = "Check the peaks"


def render_page(session: Session) -> TagChild:
    if not (draft := draft_modes(session.state, session.store)):
        prompt = "Drop one tube or a whole dose series."
        return events.render_welcome(session, _TITLE, _INTRODUCTION, prompt)
    form, channels = Form(session, "peaks"), events.label_channels(draft.files.values())
    files = events.label_files(session)
    sidebar = [
        events.render_file_summary(session),
        form.render_checklist("excluded_files", "Tubes to check", files, invert=True),
        form.render_select("marker", "Marker", channels, "Every fluorescence channel"),
        form.render_select("reference", "Reference to divide by", channels, "None"),
        _render_skipped_files(draft),
        widgets.render_hint(_REFERENCE_HELP),
        _render_doses(session, list(draft.files)) if len(draft.files) > 2 else None,
        events.render_gate_controls(session),
        results.render_run_button(session, _RUN_LABEL, draft_modes),
    ]
    if status := session.editor.get_status(draft):
        content = results.render_result(session, status, _RUN_LABEL, labels.PEAK_TERMS)
    else:
        prompt = f"Choose a marker, and press {_RUN_LABEL}."
        content = widgets.render_placeholder(_TITLE, _INTRODUCTION, prompt)
    return widgets.render_panes(sidebar, content)


def _render_skipped_files(draft: ModesDraft) -> TagChild:
    required = {draft.marker, draft.reference} - {""}
    skipped = (name for name, file in draft.files.items() if required - file.channels.keys())
    names = format_truncated_list(skipped)
    return names and widgets.render_warning(
        f"These files lack that channel, and are skipped: {names}."
    )


def _render_doses(session: Session, files: list[str]) -> Tag:
    def set_dose(file: str, dose: float | None) -> None:
        doses = session.state.peaks.doses | {file: dose}
        doses = {name: value for name, value in doses.items() if value is not None}
        session.editor.commit(
            "the change of a dose", session.state.set_choice("peaks", "doses", doses)
        )

    def render_dose(file: str) -> Tag:
        dose, handler = session.state.peaks.doses.get(file), partial(set_dose, file)
        return add_label(
            f"Dose in {file}", render_number(session, build_id("dose", file), dose, handler)
        )

    hint = widgets.render_hint(
        "With its dose for every tube, the marker is drawn against the dose."
    )
    return widgets.render_details("doses", "A series of doses", hint, *map(render_dose, files))
