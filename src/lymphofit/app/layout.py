"""The three regions of the window: the toolbar, the page and the status area."""

from collections.abc import Callable
from functools import partial

from htmltools import Tag, TagChild, tags

from lymphofit.app import results, widgets
from lymphofit.app.controls import LINK, SECONDARY, build_id, render_button
from lymphofit.app.jobs import Job, format_error, warming_up
from lymphofit.app.pages import (
    assay,
    compare,
    counts,
    fit,
    gates,
    generations,
    peaks,
    start,
    studies,
)
from lymphofit.app.session import Notice, Session
from lymphofit.app.state import archive
from lymphofit.app.state.editor import UndoEntry
from lymphofit.app.uploads import UPLOAD_JOB_ID
from lymphofit.files.paths import build_file_stem

PAGE_GROUPS: list[dict[str, Callable[[Session], TagChild]]] = [
    {"Start": start.render_page},
    {
        "Gates": gates.render_page,
        "Generations": generations.render_page,
        "Assay": assay.render_page,
        "Peaks": peaks.render_page,
    },
    {"Counts": counts.render_page, "Fit": fit.render_page, "Compare": compare.render_page},
    {title: page.render for title, page in studies.PAGES.items()},
]


def render_toolbar(session: Session) -> Tag:
    def render_link(page: str) -> Tag:
        action, current = partial(session.open_page, page), "page" if page == session.page else None
        return render_button(session, page, action, "tab", f"to-{page}", aria_current=current)

    navigation = tags.nav([tags.span(*map(render_link, group)) for group in PAGE_GROUPS])
    undo = _render_history_button(session, "Undo", session.editor.undo_stack)
    redo = _render_history_button(session, "Redo", session.editor.redo_stack)
    buttons = widgets.render_button_row(undo, redo, _render_save_link(session))
    return tags.header(tags.strong("lymphofit"), navigation, buttons)


def render_page(session: Session) -> TagChild:
    render = next(group[session.page] for group in PAGE_GROUPS if session.page in group)
    try:
        content = render(session)
    except Exception as error:  # the toolbar still works, so the user can undo or save
        message = widgets.render_error(format_error(error))
        content = widgets.render_placeholder("This page cannot be shown", message)
    return tags.div(content, id=f"page-{session.page}")


def render_status(session: Session) -> Tag:
    # `uploads.js` sends these two. The first only clears the notices, as every action does.
    session.bind("upload-started", lambda _: None)
    session.bind("upload-rejected", session.show_error)
    notices = [_render_notice(session, notice) for notice in session.notices]
    jobs = [_render_progress(session, id, job) for id, job in session.jobs.items()]
    is_reading = UPLOAD_JOB_ID in session.jobs
    return tags.div(notices, jobs, data_uploads=session.upload_count, data_reading=is_reading)


def _render_history_button(session: Session, label: str, stack: list[UndoEntry]) -> Tag:
    title = f"{label} {stack[-1].description}" if stack else None
    action = partial(_step_history, session, label)
    return render_button(session, label, action, id=label, title=title, disabled=not stack)


def _step_history(session: Session, label: str) -> None:
    if label == "Undo" and session.editor.undo_stack:
        session.show_notice(f"Undid {session.editor.undo()}.")
    elif label == "Redo" and session.editor.redo_stack:
        session.show_notice(f"Redid {session.editor.redo()}.")


def _render_save_link(session: Session) -> Tag:
    def encode_work() -> bytes:
        return archive.encode_archive(*session.editor.snapshot, session.store)

    name = (build_file_stem(session.state.title) or "work") + archive.SUFFIX
    link = results.render_download(session, name, encode_work, "Save work", SECONDARY)
    link.attrs.update(session.bind("save", lambda _: session.editor.mark_saved()))
    return link.add_class("unsaved") if session.editor.has_unsaved_changes else link


def _render_notice(session: Session, notice: Notice) -> Tag:
    undo = render_button(session, "Undo", lambda: _step_history(session, "Undo"), LINK, "undo-this")
    close = render_button(session, "×", lambda: None, LINK, "dismiss", aria_label="Dismiss")
    is_last = notice is session.notices[-1]
    can_undo = is_last and any(other.undoable for other in session.notices)
    text = tags.span(notice.text, " ", undo if can_undo else None)
    style, role = ("error", "alert") if notice.is_error else ("notice", "status")
    return tags.div(text, close if is_last else None, class_=style, role=role)


def _render_progress(session: Session, id: str, job: Job) -> Tag:
    def cancel_job() -> None:
        session.cancel_job(id)
        session.show_notice("Cancelled.")

    stage, done, total = job.progress
    if total < 2:
        progress = tags.progress(), f"{stage}…"
    else:
        progress = tags.progress(value=done, max=total), f"{stage}: {done} of {total}"
    remark = " (The first run on a computer is slower.)" if warming_up.is_set() else ""
    cancel = render_button(session, "Cancel", cancel_job, id=build_id("cancel", id))
    return tags.div(*progress, remark, cancel, class_="notice job", role="status")
