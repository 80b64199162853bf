"""Elements that the Gates, Generations, Assay and Peaks pages have in common."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from htmltools import Tag, TagChild

from lymphofit.app.controls import LINK, Form, render_button, render_page_button
from lymphofit.app.examples import render_example_button
from lymphofit.app.session import Session
from lymphofit.app.state.model import EventFile
from lymphofit.app.widgets import render_drop_zone, render_hint, render_placeholder
from lymphofit.errors import format_truncated_list
from lymphofit.files.paths import shorten_paths
from lymphofit.formatting import format_count


def render_welcome(session: Session, title: str, *paragraphs: str) -> Tag:
    hint = "FCS files or FlowJo exports, with any workspace, gates or sample sheet."
    zone = render_drop_zone("Drop files or a folder here", hint)
    return render_placeholder(
        title, *paragraphs, zone, render_example_button(session, session.page)
    )


def render_file_summary(session: Session) -> TagChild:
    """Return the number of event files, and the names of those that must be uploaded again."""

    def remove_events() -> None:
        session.editor.commit("putting the event files away", session.state.remove_events())
        text = "The event files were put away, with their gates and sheet."
        session.show_notice(text, undoable=True)

    events = session.state.events
    missing = [name for name, file in events.items() if file.digest not in session.store]
    hint = f"Saved work does not hold {format_truncated_list(missing, 3)}." if missing else ""
    zone = render_drop_zone("Drop these again" if missing else "Drop more here", hint)
    button = render_button(session, "Put away", remove_events, LINK)
    return zone, render_hint(f"{format_count(len(events), 'event file')}. ", button)


def render_gate_controls(session: Session) -> TagChild:
    form, names = Form(session, "gating"), list_gate_names(session)
    link = render_page_button(session, "Gates", "Set gates", LINK)
    return (
        form.render_select(
            "gate", "Gate that holds the cells", names, "All events (already gated)"
        ),
        render_hint("Not gated yet? ", link) if not names and session.page != "Gates" else None,
        form.render_checkbox("compensate", "Apply the files' compensation"),
    )


def render_subsets(session: Session) -> TagChild:
    """Return the checklist of gates. A settings file may name subsets by a shorter name."""
    names = dict.fromkeys([*list_gate_names(session), *session.state.counting.subsets])
    form = Form(session, "counting")
    return form.render_optional_checklist("subsets", "Subsets to follow by generation", list(names))


def list_gate_names(session: Session) -> list[str]:
    return list(session.state.gating.parsed_gates or ())


def label_files(session: Session) -> dict[str, str]:
    """Return the shortest path that distinguishes each event file, by its full name."""
    names = session.state.events
    return dict(zip(names, shorten_paths(list(map(Path, names))), strict=True))


def label_channels(files: Collection[EventFile]) -> dict[str, str]:
    """Return a label for each detector in `files`, with a file count if some files lack it."""
    labels = {}
    for detector, count in Counter(name for file in files for name in file.channels).items():
        markers = dict.fromkeys(filter(None, (file.channels.get(detector) for file in files)))
        label = f"{' / '.join(markers)} ({detector})" if markers else detector
        labels[detector] = label + (f", in {count} of {len(files)} files" * (count < len(files)))
    return labels
