"""The Start page: a card for each kind of data."""

from typing import NamedTuple

from htmltools import Tag, TagChild, tags

from lymphofit.app.controls import LINK, add_label, build_id, render_button, render_page_button
from lymphofit.app.examples import render_assay_examples, render_example_button
from lymphofit.app.session import Session
from lymphofit.app.state.model import ProjectState
from lymphofit.app.widgets import render_drop_zone, render_hint
from lymphofit.formatting import format_count


class _Card(NamedTuple):
    page: str
    title: str
    description: str


_CARDS = [
    _Card(
        "Gates",
        "Files from the cytometer, not yet gated",
        "With or without a FlowJo workspace. Check the gates, then count the generations.",
    ),
    _Card(
        "Assay",
        "One harvest of a division dye",
        "Suppression, recall or a titration: % dye-low and the indices, compared across donors.",
    ),
    _Card(
        "Generations",
        "A time course of a division dye",
        "Count the cells in each generation of every well, ready to fit.",
    ),
    _Card(
        "Peaks",
        "A marker that seems to have two peaks",
        "Find out whether they are real, or made by the log axis.",
    ),
    _Card(
        "Counts",
        "A workbook of cells per generation",
        "Fit it, to get the times to divide, to stop and to die, each with its interval.",
    ),
    _Card(
        "Groups",
        "Counts from several donors, mice or repeats",
        "Compare groups, with the donor and not the well as the unit of evidence.",
    ),
    _Card("Doses", "Counts at several doses", "See which timers the dose moves, and their EC50."),
    _Card(
        "Combinations",
        "Counts of treatments, alone and together",
        "Predict each combination from the single treatments, and see which interact.",
    ),
]


def render_page(session: Session) -> TagChild:
    hint = "Event files, workspaces, workbooks, sample sheets, design tables or saved work."
    is_empty = session.state == ProjectState()
    return tags.main(
        tags.h1("What do you have?"),
        render_drop_zone("Drop it anywhere in this window, and it goes where it belongs", hint),
        tags.div([_render_card(session, card) for card in _CARDS], class_="cards"),
        render_hint("Your data stay on this computer.") if is_empty else _render_summary(session),
        class_="start",
    )


def _render_card(session: Session, card: _Card) -> Tag:
    title = tags.h2(render_page_button(session, card.page, card.title, LINK))
    is_assay = card.page == "Assay"
    example = (
        render_assay_examples(session) if is_assay else render_example_button(session, card.page)
    )
    return tags.div(title, tags.p(card.description), example, class_="choice")


def _render_summary(session: Session) -> Tag:
    def set_name(name: str) -> None:
        session.editor.commit("the change of name", session.state.replace(name=name.strip()))

    def reset_state() -> None:
        session.editor.commit("starting again", ProjectState())
        session.show_notice("Everything was put away.", undoable=True)

    state, binding = session.state, session.bind(build_id("name"), set_name)
    files = format_count(len(state.events), "event file"), format_count(len(state.counts), "file")
    return tags.div(
        add_label(
            "Name of this work", tags.input(binding, value=state.name, placeholder=state.title)
        ),
        render_hint("It has {} and {} of counts.".format(*files)),
        render_button(session, "Start again", reset_state),
        class_="inline",
    )
