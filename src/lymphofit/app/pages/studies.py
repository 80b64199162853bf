"""The Groups, Doses and Combinations pages, which analyse files of counts with a design table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from htmltools import Tag, TagChild, tags

from lymphofit.app import controls, labels, results
from lymphofit.app.controls import LINK, Form, render_button
from lymphofit.app.examples import render_example_button
from lymphofit.app.grid_editor import GridEditor
from lymphofit.app.jobs import format_error
from lymphofit.app.pages.counts import activate_file
from lymphofit.app.pages.overrides import render_column_overrides, render_pairing
from lymphofit.app.session import Session
from lymphofit.app.state import designs
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.selection import draft_study
from lymphofit.app.widgets import (
    render_drop_zone,
    render_hint,
    render_panes,
    render_placeholder,
    render_warning,
)
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.metadata.doses import classify_dose_control
from lymphofit.response import find_model

_TABS = {"table": "Design table", "result": "Result"}
_KEY_COLUMNS = ("condition", "file")  # which match the design table to the counts


@dataclass(frozen=True)
class StudyPage:
    kind: str
    render_choices: Callable[[Form, CellGrid], TagChild]
    run_label: str
    title: str
    introduction: str
    design_help: str

    def render(self, session: Session) -> TagChild:
        state, form = session.state, Form(session, "studying")
        if not state.counts:
            zone = render_drop_zone("Drop your counts here", "And a design table, if you have one.")
            example = render_example_button(session, session.page)
            return render_placeholder(self.title, self.introduction, zone, example)
        sidebar: list[TagChild] = [
            render_drop_zone("Drop more here", "Counts, or a design table."),
            form.render_checklist(
                "excluded_files", "Files of counts", [*state.counts], invert=True
            ),
        ]
        if not (draft := draft_study(self.kind, state, session.store)):
            return render_panes(sidebar, render_placeholder(self.title, "Tick a file."))
        run = results.render_run_button(session, self.run_label, partial(draft_study, self.kind))
        columns = [name for name in draft.design_table.headings if name not in _KEY_COLUMNS]
        sidebar.append(self.render_choices(form, draft.design_table))
        sidebar += [render_column_overrides(form, columns), _render_model(session), run]
        tab, tabs = controls.render_tabs(session, _TABS)
        if tab == "table":
            return render_panes(sidebar, tabs, tags.p(self.design_help), _render_design(session))
        if status := session.editor.get_status(draft):
            result = results.render_result(session, status, self.run_label, labels.FIT_TERMS)
            return render_panes(sidebar, tabs, result)
        return render_panes(sidebar, tabs, render_placeholder(self.title, self.introduction))


def _render_design(session: Session) -> TagChild:
    def get_table() -> CellGrid:
        return designs.get_design_table(session.state, session.store)

    def set_table(table: CellGrid | None) -> None:
        session.editor.commit("the edit of the design table", session.state.replace(design=table))

    warning: TagChild
    try:
        rows = designs.draft_missing_rows(session.state, session.store)
    except InputError as error:
        warning = render_warning(format_error(error))
    else:
        link = render_button(
            session, "Add their rows", lambda: set_table(get_table().append_rows(rows)), LINK
        )
        names = format_truncated_list(rows.get_column("condition"))
        warning = names and render_warning(f"Without a row, these are left out: {names}. ", link)
    editor = GridEditor(session, "design", get_table, set_table)
    return editor.render_origin(bool(session.state.design), "conditions"), warning, editor.render()


def _render_model(session: Session) -> Tag:
    """Return a summary of the first file's model and rules, with a link to edit them on Fit."""
    name, file = next(iter(designs.select_study_files(session.state).items()))

    def open_fit() -> None:
        activate_file(session, name)
        session.open_page("Fit")

    clauses = [f"The model is {find_model(file.fitting.model).title}"]
    clauses += [text for _, _, text in file.rules.describe_limits()]
    clauses += [f"{parameter} is shared" for parameter in file.rules.shared]
    return render_hint(f"{'; '.join(clauses)}. ", render_button(session, "Change", open_fit, LINK))


def _render_group_choices(form: Form, design: CellGrid) -> TagChild:
    levels = design.get_column(form.session.state.studying.by)
    groups = form.render_select("by", "Column of groups", design.headings, "Choose…")
    control = form.render_select("control", "Control group", levels, "Choose…")
    return groups, control, _render_unit_choices(form, design)


def _render_dose_choices(form: Form, design: CellGrid) -> TagChild:
    doses = form.render_select("dose", "Column of doses", design.headings, "Choose…")
    levels = filter(classify_dose_control, design.get_column(form.session.state.studying.dose))
    names = list(filter(None, dict.fromkeys([*levels, form.session.state.studying.dose_control])))
    control = names and form.render_select("dose_control", "Control", names, "Automatic")
    return doses, control or None, _render_unit_choices(form, design)


def _render_unit_choices(form: Form, design: CellGrid) -> TagChild:
    columns = design.headings
    return (
        form.render_select("unit", "Column of donors, mice or experiments", columns, "Automatic"),
        render_pairing(form),
        form.render_select("within", "Separately within each", columns, "Nothing"),
        form.render_checkbox("adjust", "Allow for days and batches"),
    )


PAGES = {
    "Groups": StudyPage(
        "groups",
        _render_group_choices,
        "Compare the groups",
        "Do the groups differ?",
        "Patients against healthy donors, or knock-out against wild-type mice. Every culture is "
        "fitted, and the groups are compared with the donor, mouse or experiment as the evidence.",
        "Give each condition its group, and the donor, mouse or experiment that it came from.",
    ),
    "Doses": StudyPage(
        "doses",
        _render_dose_choices,
        "Fit against dose",
        "What does the dose do?",
        "Each timer is drawn against the dose, with a test of trend, and an EC50 where the doses "
        "determine one.",
        "Give each condition its dose, as a number. The untreated one has 0.",
    ),
    "Combinations": StudyPage(
        "combine",
        lambda form, design: None,
        "Predict the combinations",
        "Do the treatments interact?",
        "Every combination is predicted from the control and the single treatments. One that you "
        "measured is then set against its prediction.",
        "Give each treatment a column of numbers, with 0 where it is absent. Add a row to predict "
        "a combination that you did not measure.",
    ),
}
