"""The Assay page: from one harvest's event files, or its table of generations, to a comparison."""

from htmltools import TagChild, tags

from lymphofit.app import controls, labels, results, widgets
from lymphofit.app.controls import LINK, Form, render_button, render_page_button
from lymphofit.app.examples import render_assay_examples
from lymphofit.app.grid_editor import GridEditor
from lymphofit.app.jobs import format_error
from lymphofit.app.pages import events, generations, overrides
from lymphofit.app.session import Session
from lymphofit.app.state import assays
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.selection import draft_assay
from lymphofit.errors import InputError

_TITLE = "Compare the conditions of one harvest"
_INTRODUCTION = (
    "Treg suppression, antigen recall, a drug or CAR-T titration, or class switching. You get "
    "% dye-low and the indices of each well, then % suppression, stimulation indices, responders "
    "or an IC50, with the donor as the unit."
)
_DROP_HINT = "FCS files with any workspace, gates or sample sheet; or a table of generations."
_SHEET_HELP = (
    "Give each file its donor or mouse, and its group, dose or cell ratio (such as 1:4), each in a "
    "column of its own. Under role, mark unstimulated wells, and any tube of unlabelled cells."
)
_DESIGN_HELP = "Give each condition its donor or mouse, and its group, dose or cell ratio."
_RUN_LABEL = "Analyse the assay"


def render_page(session: Session) -> TagChild:
    state = session.state
    if not (state.events or state.tables):
        zone = widgets.render_drop_zone("Drop files or a folder here", _DROP_HINT)
        return widgets.render_placeholder(
            _TITLE, _INTRODUCTION, zone, render_assay_examples(session)
        )
    content: TagChild
    try:
        design = assays.get_design_grid(state, session.store)
    except InputError as error:  # an override in the sidebar settles it
        design, content = CellGrid(), widgets.render_error(format_error(error))
    else:
        content = _render_content(session)
    sidebar = [
        _render_source(session),
        None if state.active_table else _render_populations(session),
        _render_comparison(session, design),
        _render_advanced_choices(session, design),
        results.render_run_button(session, _RUN_LABEL, draft_assay),
    ]
    return widgets.render_panes(sidebar, content)


def _render_content(session: Session) -> TagChild:
    is_table = bool(session.state.active_table)
    titles = {"table": "Design table" if is_table else "Sample sheet", "result": "Result"}
    tab, tabs = controls.render_tabs(session, titles)
    header = tabs, None if is_table else generations.render_mismatches(session)
    if tab == "table" and is_table:
        return header, tags.p(_DESIGN_HELP), _render_design(session)
    if tab == "table":
        return header, tags.p(_SHEET_HELP), generations.render_sheet(session)
    if status := session.editor.get_status(draft_assay(session.state, session.store)):
        return header, results.render_result(session, status, _RUN_LABEL, labels.ASSAY_TERMS)
    return header, widgets.render_placeholder(_TITLE, _INTRODUCTION, f"Press {_RUN_LABEL}.")


def _render_design(session: Session) -> TagChild:
    def get_table() -> CellGrid:
        return assays.get_design_grid(session.state, session.store)

    def set_table(design: CellGrid | None) -> None:
        state = session.state.set_table(session.state.table.replace(design=design))
        session.editor.commit("the edit of the design table", state)

    editor = GridEditor(session, "assay-design", get_table, set_table)
    return editor.render_origin(bool(session.state.table.design), "conditions"), editor.render()


def _render_source(session: Session) -> TagChild:
    def activate_table(name: str) -> None:
        session.editor.commit("the change of “Data”", session.state.replace(active_table=name))

    def remove_table() -> None:
        name = session.state.active_table
        session.editor.commit(f"putting {name} away", session.state.remove_table(name))
        session.show_notice(f"{name} was put away.", undoable=True)

    state = session.state
    sources = ({"": "The event files"} if state.events else {}) | {key: key for key in state.tables}
    menu = controls.render_select(session, "Data", sources, state.active_table, activate_table)
    if not state.active_table:
        return events.render_file_summary(session), menu if state.tables else None
    zone = widgets.render_drop_zone("Drop more here", "")
    return zone, menu, widgets.render_hint(render_button(session, "Put away", remove_table, LINK))


def _render_populations(session: Session) -> TagChild:
    state, counting = session.state, Form(session, "counting")
    channels, gates = events.label_channels(state.events.values()), events.list_gate_names(session)
    dye = counting.render_select("dye", "Division dye", channels, "Choose…")
    if not gates:
        link = render_page_button(session, "Gates", "set gates", LINK)
        return (
            dye,
            Form(session, "gating").render_select("viability", "Viability stain", channels, "None"),
            widgets.render_hint("Live cells are gated for you. For CD4 and CD8, first ", link, "."),
        )
    title = f"Populations: {', '.join(state.assaying.populations) or 'automatic'}"
    return dye, widgets.render_details(
        "populations",
        title,
        Form(session, "assaying").render_optional_checklist(
            "populations", "Gate that holds the cells (one or more)", gates
        ),
        [_render_dye(session, name, channels) for name in state.assaying.populations],
        events.render_subsets(session),
    )


def _render_dye(session: Session, population: str, channels: dict[str, str]) -> TagChild:
    def set_dye(detector: str) -> None:
        dyes = session.state.assaying.dyes | {population: detector}
        state = session.state.set_choice("assaying", "dyes", dyes)
        session.editor.commit(f"the change of “{label}”", state)

    label, value = f"Dye of {population}", session.state.assaying.dyes.get(population, "")
    return controls.render_select(session, label, {"": "The same"} | channels, value, set_dye)


def _render_comparison(session: Session, design: CellGrid) -> TagChild:
    def render_column(keyword: str, label: str) -> TagChild:
        def set_column(heading: str) -> None:
            state = session.state
            for name, value in ({"by": "", "dose": "", "control": ""} | {keyword: heading}).items():
                state = state.set_choice("assaying", name, value)
            session.editor.commit(f"the change of “{label}”", state)

        headings = {"": "None" if column else "Automatic"} | {name: name for name in compared}
        return controls.render_select(
            session, label, headings, getattr(choices, keyword), set_column
        )

    form, choices = Form(session, "assaying"), session.state.get_choices("assaying")
    columns, column = assays.list_covariate_headings(design), choices.by or choices.dose
    compared = [*columns, "condition"] if any(design.get_column("condition")) else columns
    return (
        render_column("by", "Column of groups"),
        render_column("dose", "Column of doses or cell ratios"),
        column and form.render_select("control", "Control", design.get_column(column), "Automatic"),
        form.render_select("unit", "Column of donors, mice or experiments", columns, "Automatic"),
    )


def _render_advanced_choices(session: Session, design: CellGrid) -> TagChild:
    state, form = session.state, Form(session, "assaying")
    columns = assays.list_covariate_headings(design)
    counting = Form(session, "counting")  # the sample sheet's overrides also apply on Generations
    return (
        widgets.render_details(
            "design-overrides",
            "Pairing, and other columns",
            overrides.render_pairing(form),
            form.render_select("within", "Separately within each", columns, "Nothing"),
            form.render_checkbox("adjust", "Allow for days and batches"),
            overrides.render_column_overrides(
                form if state.active_table else counting, assays.list_overridable_columns(state)
            ),
        ),
        widgets.render_details(
            "statistics",
            "Statistic, and responders",
            form.render_select(
                "statistic", "Primary statistic", labels.STATISTIC_CHOICES, "Automatic"
            ),
            form.render_number("min_stimulation_index", "Least stimulation index (empty: 2)"),
            form.render_number("min_dye_low_percent", "Least % dye-low above background"),
        ),
        None
        if state.active_table
        else widgets.render_details(
            "counting",
            "Compensation, and blurred peaks",
            Form(session, "gating").render_checkbox("compensate", "Apply the files' compensation"),
            counting.render_number("last_generation", "Last generation (empty: automatic)"),
            counting.render_checkbox("insist", "Count peaks that are barely separate"),
            widgets.render_hint(
                "Generation 0, beads and markers are set on ",
                render_page_button(session, "Generations", "Generations", LINK),
                ".",
            ),
        ),
    )
