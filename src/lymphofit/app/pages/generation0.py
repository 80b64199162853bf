"""The tab that overrides a well's generation 0, after a preview of the wells that would change."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
from htmltools import Tag, TagChild, tags

from lymphofit.analyses.count.checks import find_ambiguous_wells
from lymphofit.analyses.count.report.peaks import format_well_label, plot_candidate, plot_well
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.app import controls, results
from lymphofit.app.controls import LINK, PRIMARY, build_id, render_button
from lymphofit.app.session import Session
from lymphofit.app.state.editor import ResultStatus
from lymphofit.app.state.selection import draft_count
from lymphofit.app.widgets import render_button_row, render_hint, render_sections
from lymphofit.errors import InputError
from lymphofit.formatting import format_count, format_table_value
from lymphofit.project.result import StepResult
from lymphofit.report.blocks import Section, Table

_PREVIEW_KEY = "preview"  # in `Session.view`, and the id of its job
_HELP = (
    "Generation 0, the undivided cells, is the orange peak. If it is misplaced, choose one of the "
    "candidates below, or click where it belongs. You will see what would change before it does."
)
_CHANGE_HEADINGS = {"file": "File", "before": "Mean generation now", "after": "It would be"}


@dataclass(frozen=True)
class _Preview:
    """The `changes` to `result` if generation 0 of `file` were at `position`."""

    result: StepResult
    file: str
    position: float
    changes: pd.DataFrame


def render_tab(session: Session, status: ResultStatus, run_label: str) -> TagChild:
    result, overrides = status.result, _render_overrides(session)
    if not status.is_current:
        return results.render_stale_notice(session, status, run_label), overrides
    if result.value is None:
        return render_hint(f"Press {run_label} to look at each well again."), overrides
    counts: GenerationCounts = result.value
    wells = zip(counts.wells["file"], counts.wells["verdict"], strict=True)
    labels = {
        file: format_well_label(counts, row) + ("" if quality == "ok" else f" ({quality})")
        for row, (file, quality) in enumerate(wells)
    }
    if ambiguous := find_ambiguous_wells(counts.assessed_wells):
        session.view.setdefault("well", ambiguous[0].sample.file)
    file, menu = controls.render_view_select(session, "Well", "well", labels)
    row = list(counts.wells["file"]).index(file)

    def render_figure() -> TagChild:
        return render_sections(Section(labels[file], [plot_well(counts, row)]))

    start_preview = partial(_start_preview, session, result, file)
    figure = session.defer_fragment("well", (id(result), row), render_figure)
    plot = tags.div(figure, session.bind("pick", start_preview), data_pick=True)
    position = controls.render_number(session, "position", None, start_preview)
    field = controls.add_label("Or type its intensity", position)
    return (
        tags.div(plot, tags.div(menu, render_hint(_HELP), field, overrides), class_="inspector"),
        _render_preview(session, result, file),
        tags.div(_render_candidates(session, result, file, row), class_="candidates"),
    )


def _render_candidates(session: Session, result: StepResult, file: str, row: int) -> list[Tag]:
    def render_card(index: int, position: float, is_chosen: bool) -> Tag:
        def render_figure() -> TagChild:
            return render_sections(Section("", [plot_candidate(result.value, row, position)]))

        label = "As counted" if is_chosen else "Choose this"
        action = partial(_start_preview, session, result, file, position)
        button = render_button(session, label, action, id=f"candidate-{index}")
        inputs = id(result), row, position
        figure = session.defer_fragment(f"candidate-figure-{index}", inputs, render_figure)
        return tags.div(figure, button, class_="choice chosen" if is_chosen else "choice")

    candidates = result.value.candidates(file)[["generation0", "chosen"]].itertuples(index=False)
    return [render_card(index, *candidate) for index, candidate in enumerate(candidates)]


def _start_preview(session: Session, result: StepResult, file: str, position: float | None) -> None:
    if not position or position <= 0:
        raise InputError("Generation 0 needs an intensity above zero.")
    counting, counts = session.state.counting.set_override(file, position), result.value

    def compute_preview(_: object) -> _Preview:
        recounted = counts.recount(**counting.get_overrides(set(counts.wells["file"])))
        return _Preview(result, file, position, recounted.changes(counts))

    on_done = session.make_view_handler(_PREVIEW_KEY)
    session.start_job(_PREVIEW_KEY, "Trying it", compute_preview, on_done)


def _render_preview(session: Session, result: StepResult, file: str) -> TagChild:
    preview = session.view.get(_PREVIEW_KEY)
    if not preview or (preview.result, preview.file) != (result, file):
        return None

    def accept_preview(alone: bool = False) -> None:
        del session.view[_PREVIEW_KEY]
        _set_override(session, file, preview.position, alone)

    changes = preview.changes[list(_CHANGE_HEADINGS)]
    other_count = int((changes["file"] != file).sum())
    others = format_count(other_count, "other well") if other_count else "no other well"
    title = f"With generation 0 at {preview.position:,.0f}, {others} would change"
    cells = changes.map(lambda value: format_table_value(value) or "not counted")
    table = Table(cells.rename(columns=_CHANGE_HEADINGS)) if len(changes) else "Nor would this one."
    label, accept_alone = (
        "Correct them all" if other_count else "Correct it",
        partial(accept_preview, True),
    )
    buttons = render_button_row(
        render_button(session, label, accept_preview, PRIMARY),
        render_button(session, "Correct this well alone", accept_alone) if other_count else None,
        render_button(session, "Leave it", lambda: session.view.pop(_PREVIEW_KEY)),
    )
    content = render_sections(Section(title, [table]))
    return tags.div(content, buttons, class_="preview", id=build_id(title))


def _render_overrides(session: Session) -> TagChild:
    def render_item(file: str, position: float, alone: bool) -> Tag:
        remove = partial(_set_override, session, file, None)
        link = render_button(session, "Take back", remove, LINK, build_id("take back", file))
        return tags.li(f"{file}: {position:,.0f}{', alone' if alone else ''}. ", link)

    items = [
        render_item(file, position, keyword == "generation0_alone")
        for keyword, by_file in session.state.counting.get_overrides(session.state.events).items()
        for file, position in by_file.items()
    ]
    return items and [render_hint("Placed by you:"), tags.ul(items, class_="hint")]


def _set_override(session: Session, file: str, position: float | None, alone: bool = False) -> None:
    """Commit the override, and recount unless a result for the new state exists."""
    editor, counting = session.editor, session.state.counting.set_override(file, position, alone)
    editor.commit("the correction of generation 0", session.state.replace(counting=counting))
    draft = draft_count(session.state, session.store)
    if draft and not editor.get_current_result(draft):
        session.run_draft(draft, editor.results.append)
