"""A result on a page: the button that runs it, its status, downloads, report and command."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from htmltools import Tag, TagChild, TagList, tags

from lymphofit.app import widgets
from lymphofit.app.controls import PRIMARY, SECONDARY, render_button
from lymphofit.app.session import Session
from lymphofit.app.state.editor import ResultStatus
from lymphofit.app.state.selection import DraftBuilder
from lymphofit.formatting import format_list
from lymphofit.project.result import REPORT_FILE, StepResult
from lymphofit.project.step import prefix_file_name
from lymphofit.report.export import FORMATS

_MAIN_DOWNLOADS = {
    REPORT_FILE: "Report",
    "results.xlsx": "Excel workbook",
    "comparison.csv": "Ranking",
    "modes.csv": "Table",
    "counts.csv": "Counts",
    "gates.toml": "Gates",
}
_FIGURE_DOWNLOADS = {f"figures-{format}.zip": f"As {format.upper()}" for format in FORMATS}


def render_run_button(session: Session, label: str, build_draft: DraftBuilder) -> Tag:
    """Return a button that runs this page's draft, and then selects the tab of its result."""
    page = session.page

    def show_result(result: StepResult) -> None:
        session.editor.results.append(result)
        session.view[page] = "result"

    def run_draft() -> None:
        if draft := build_draft(session.state, session.store):
            session.run_draft(draft, show_result)

    return render_button(session, label, run_draft, PRIMARY)


def render_result(
    session: Session,
    status: ResultStatus,
    run_label: str,
    terms: Mapping[str, str] = {},
    actions: TagChild = None,
) -> Tag:
    """Return a whole result. `run_label` names its run button; `actions` follow the verdict."""
    result, report = status.result, status.result.report

    def render_body() -> TagChild:
        if report:
            methods = replace(report.provenance, command=(), settings="").build_section()
            return widgets.render_sections(*report.sections, replace(methods, collapsed=True))
        # HTML from a saved file is untrusted, so it is sandboxed.
        html = result.render_report().decode()
        return tags.iframe(srcdoc=html, sandbox="allow-scripts", title="Report")

    content = tags.div(
        report and tags.h1(report.title),
        _render_downloads(session, result),
        report and TagList(widgets.render_verdict(report), widgets.render_terms(terms)),
        actions,
        session.defer_fragment(f"report-{result.fingerprint.kind}", id(result), render_body),
        _render_command(session, result),
        class_="result" if status.is_current else "result outdated",
    )
    notice = None if status.is_current else render_stale_notice(session, status, run_label)
    return tags.div(notice, content)


def render_stale_notice(session: Session, status: ResultStatus, run_label: str) -> Tag:
    remedy = f"Press “{run_label}” to update it."
    if session.editor.list_upstream_changes(status.result.fingerprint.file_names):
        remedy = f"Send the new counts from Generations, and press “{run_label}”."
    changes = format_list(f"the {name.replace('_', ' ')}" for name in status.changes)
    text = f" You have changed {changes} since. {remedy}"
    return tags.div(tags.strong("Out of date."), text, class_="stale", role="status")


def render_download(
    session: Session, name: str, encode: Callable[[], bytes], label: str, style: str | None = None
) -> Tag:
    url = session.register_resource(f"{session.page}/{name}", lambda _: encode(), download=name)
    return tags.a(label, class_=style, href=url, download=name)


def _render_downloads(session: Session, result: StepResult) -> Tag:
    encoders = result.downloads

    def render_links(labels: Mapping[str, str], style: str) -> list[Tag]:
        return [
            render_download(
                session, prefix_file_name(result.name, name), encoders[name], label, style
            )
            for name, label in labels.items()
            if name in encoders
        ]

    def render_dropdown(label: str, labels: Mapping[str, str]) -> TagChild:
        links = render_links(labels, "dropdown-item")
        button = tags.button(
            label, class_=f"{SECONDARY} dropdown-toggle", data_bs_toggle="dropdown"
        )
        return links and tags.div(
            button, tags.div(links, class_="dropdown-menu"), class_="dropdown"
        )

    others = {name: name for name in encoders if name not in _MAIN_DOWNLOADS | _FIGURE_DOWNLOADS}
    menus = render_dropdown("Figures", _FIGURE_DOWNLOADS), render_dropdown("More", others)
    return tags.div("Download", render_links(_MAIN_DOWNLOADS, SECONDARY), menus, class_="downloads")


def _render_command(session: Session, result: StepResult) -> Tag:
    links = [
        tags.li(render_download(session, name, content.__bytes__, name))
        for name, content in result.inputs.items()
    ]
    return tags.details(
        tags.summary(tags.h2("Repeat this analysis without the app")),
        tags.p("Run this in the folder that your files came from, to get the same numbers."),
        tags.pre(result.command, class_="command"),
        links and [tags.p("First save these there:"), tags.ul(links)],
        class_="section repetition",
        open=True,
    )
