"""The Generations page: from event files and a sample sheet to cells per generation."""

from collections.abc import Callable
from functools import partial
from io import BytesIO

import pandas as pd
from htmltools import TagChild, tags

from lymphofit.analyses.count.checks import find_ambiguous_wells
from lymphofit.app import controls, results, widgets
from lymphofit.app.controls import LINK, PRIMARY, Form, render_button, render_page_button
from lymphofit.app.grid_editor import GridEditor
from lymphofit.app.pages import events, generation0, overrides
from lymphofit.app.session import Session
from lymphofit.app.state import assays, sample_sheets
from lymphofit.app.state.editor import ResultStatus
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import ProjectState
from lymphofit.app.state.selection import draft_count
from lymphofit.errors import format_truncated_list

_TITLE = "Count the cells in each generation"
_INTRODUCTION = (
    "A division dye halves at each division. This page finds its peaks in every well and numbers "
    "them. One harvest gives the percentage divided and the indices; a time course also gives "
    "counts that are ready to fit."
)
_SHEET_HELP = (
    "Give each file its condition, and its time in hours; in a single harvest, the same for every "
    "tube. Under role, mark any control that has not divided. For cell numbers, give total_cells "
    "or beads_added."
)
_TABS = {"table": "Sample sheet", "result": "Result", "zero": "Generation 0"}
_ROLES = "", "unstimulated", "undivided", "unlabelled"
_RUN_LABEL = "Count the generations"


def render_page(session: Session) -> TagChild:
    if not (draft := draft_count(session.state, session.store)):
        prompt = "The sample sheet is drafted here for you."
        return events.render_welcome(session, _TITLE, _INTRODUCTION, prompt)
    status = session.editor.get_status(draft)
    tab, tabs = controls.render_tabs(session, _TABS)
    content: TagChild
    if tab == "table":
        content = tags.p(_SHEET_HELP), render_sheet(session)
    elif not status:
        content = widgets.render_placeholder(_TITLE, _INTRODUCTION, f"Press {_RUN_LABEL}.")
    elif tab == "zero":
        content = generation0.render_tab(session, status, _RUN_LABEL)
    else:
        actions = _render_actions(session, status)
        content = results.render_result(session, status, _RUN_LABEL, actions=actions)
    return widgets.render_panes(_render_sidebar(session), tabs, render_mismatches(session), content)


def _render_sidebar(session: Session) -> list[TagChild]:
    state, form = session.state, Form(session, "counting")
    channels, gates = events.label_channels(state.events.values()), events.list_gate_names(session)
    markers = {name: label for name, label in channels.items() if name != state.counting.dye}
    headings = assays.list_covariate_headings(state.sample_sheet)
    columns = overrides.render_column_overrides(form, headings)
    return [
        events.render_file_summary(session),
        form.render_select("dye", "Division dye", channels, "Choose…"),
        events.render_gate_controls(session),
        gates and form.render_select("bead_gate", "Gate that holds the beads", gates, "None"),
        form.render_checkbox("whole_wells", "Every cell of each well was acquired"),
        form.render_number("last_generation", "Last generation (empty: automatic)"),
        widgets.render_details(
            "more",
            "Markers, and blurred peaks",
            form.render_checklist("markers", "Markers to follow by generation", markers),
            events.render_subsets(session),
            form.render_checkbox("insist", "Count peaks that are barely separate"),
        ),
        widgets.render_details("columns", "Other columns of the sheet", columns),
        results.render_run_button(session, _RUN_LABEL, draft_count),
    ]


def _set_sheet(session: Session, sheet: CellGrid | None) -> None:
    session.editor.commit("the edit of the sample sheet", session.state.replace(sheet=sheet))


def render_sheet(session: Session) -> TagChild:
    set_sheet, choices = partial(_set_sheet, session), {"role": _ROLES}
    editor = GridEditor(session, "sheet", lambda: session.state.sample_sheet, set_sheet, choices)
    origin = editor.render_origin(bool(session.state.sheet), "files")
    return origin, editor.render()


def render_mismatches(session: Session) -> TagChild:
    """Return warnings of the files that have no row, and of the rows that have no file."""

    def render_repair(
        text: str, names: list[str], label: str, repair: Callable[[ProjectState], CellGrid]
    ) -> TagChild:
        link = render_button(
            session, label, lambda: _set_sheet(session, repair(session.state)), LINK
        )
        return names and widgets.render_warning(f"{text}: {format_truncated_list(names)}. ", link)

    unlisted = sample_sheets.find_unlisted_event_files(session.state)
    missing = sample_sheets.find_missing_event_files(session.state)
    no_row, no_file = "Not in the sample sheet, and so not counted", "In the sheet, but not here"
    return (
        render_repair(no_row, unlisted, "Add their rows", sample_sheets.add_unlisted_rows),
        render_repair(no_file, missing, "Remove their rows", sample_sheets.remove_missing_rows),
    )


def _render_actions(session: Session, status: ResultStatus) -> TagChild:
    def send_counts() -> None:
        is_update = f"{result.name}.csv" in session.state.counts
        session.editor.send_counts()
        session.open_page("Fit")
        if is_update:
            text = "The counts were renewed. Your wells and rules are kept."
            session.show_notice(text, undoable=True)

    def show_ambiguous_well() -> None:
        session.view |= {session.page: "zero", "well": ambiguous[0].sample.file}

    result, is_stale = status.result, not status.is_current
    ambiguous = (
        [] if is_stale or not result.value else find_ambiguous_wells(result.value.assessed_wells)
    )
    times = pd.read_csv(BytesIO(result.files["fractions.csv"]))["time"]
    is_time_course = times[times > 0].nunique() > 1  # one harvest barely constrains the timers
    send = render_button(session, "Send the counts to Fit", send_counts, PRIMARY, disabled=is_stale)
    choose = ambiguous and render_button(
        session, "Choose generation 0", show_ambiguous_well, PRIMARY
    )
    compare = render_page_button(session, "Assay", "Compare the conditions")
    return tags.div(choose or None, send if is_time_course else compare, class_="buttons actions")
