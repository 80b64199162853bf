"""Static elements that all pages use. User text is passed as tag children, which are escaped."""

from collections.abc import Mapping, Sequence

from htmltools import HTML, Tag, TagChild, TagList, tags

from lymphofit.report import page
from lymphofit.report.blocks import Section


def render_panes(sidebar: Sequence[TagChild], *content: TagChild, wide: bool = False) -> Tag:
    aside = tags.aside(*sidebar, class_="wide" if wide else None)
    return tags.div(aside, tags.main(*content), class_="panes")


def render_group(title: str, *content: TagChild) -> Tag:
    return tags.section(tags.h2(title), *content, class_="control-group")


def render_button_row(*content: TagChild) -> Tag:
    return tags.div(*content, class_="buttons")


def render_hint(*text: TagChild) -> Tag:
    return tags.p(*text, class_="hint")


def render_warning(*text: TagChild) -> Tag:
    return tags.p(*text, class_="hint suspect")


def render_error(text: str | None) -> Tag:
    return tags.div(text, class_="error", role="alert")


def render_placeholder(title: str, *content: TagChild) -> Tag:
    """Return the introduction that a page displays without data. A string is a paragraph."""
    blocks = (tags.p(block) if isinstance(block, str) else block for block in content)
    return tags.div(tags.h1(title), *blocks, class_="empty")


def render_details(id: str, title: str, *content: TagChild) -> Tag:
    return tags.details(tags.summary(title), *content, id=id, class_="collapsible")


def render_verdict(report: page.Report) -> HTML:
    return HTML(report.verdict._repr_html_())


def render_sections(*sections: Section) -> HTML:
    return HTML(page.render_sections(sections))


def render_terms(definitions: Mapping[str, str]) -> TagChild:
    entries = [TagList(tags.dt(term), tags.dd(text)) for term, text in definitions.items()]
    return entries and render_details("terms", "What do these words mean?", tags.dl(entries))


def render_drop_zone(prompt: str, hint: str) -> Tag:
    """Return a prompt with file pickers. The whole window accepts drops."""

    def render_picker(label: str, **attributes: bool) -> Tag:
        field = tags.input(type="file", data_shiny_no_bind_input=True, **attributes)
        return tags.label(label, field, class_="btn btn-sm btn-outline-primary")

    files = render_picker("Choose files", multiple=True)
    pickers = tags.div(files, render_picker("Choose a folder", webkitdirectory=True))
    return tags.div(tags.strong(prompt), render_hint(hint), pickers, class_="drop-zone")
