"""Stateless controls. Each displays the value that it is given, and binds a handler."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from htmltools import Tag, tags

from lymphofit.app.jobs import Handler
from lymphofit.app.session import Session
from lymphofit.app.state.model import Section
from lymphofit.errors import format_name
from lymphofit.project.records import hash_values

type Choices = Mapping[str, str] | Iterable[str]  # labels by value, or values that label themselves
type Action = Callable[[], object]
PRIMARY, SECONDARY, LINK = "btn btn-primary", "btn btn-sm btn-outline-primary", "link"


def build_id(*parts: object) -> str:
    """Return a valid element id that is stable across renders, for arbitrary `parts`."""
    return f"c{hash_values(*parts)[:12]}"


def render_button(
    session: Session, label: str, action: Action, style: str = SECONDARY, id: str = "", **attrs: Any
) -> Tag:
    binding = session.bind(id or build_id(session.page, label), lambda _: action())
    return tags.button(label, binding, type="button", class_=style, **attrs)


def render_page_button(session: Session, page: str, label: str, style: str = PRIMARY) -> Tag:
    return render_button(session, label, partial(session.open_page, page), style)


def render_menu(
    session: Session, id: str, choices: Choices, value: str, handler: Handler, **attrs: Any
) -> Tag:
    """Return a select element. A `value` outside `choices` is listed, and marked as absent."""
    labels = _label_choices(choices)
    labels.setdefault(value, value and f"{value} (absent)")
    options = [tags.option(text, value=key, selected=key == value) for key, text in labels.items()]
    return tags.select(options, session.bind(id, handler), **attrs)


def render_number(
    session: Session, id: str, value: float | None, handler: Handler, **attrs: Any
) -> Tag:
    """Return a number input. `handler` receives None when it is empty."""
    binding = session.bind(id, lambda text: handler(float(text) if text else None))
    text = "" if value is None else format_name(value)
    return tags.input(binding, type="number", step="any", value=text, **attrs)


def render_checkbox(
    session: Session, id: str, label: str, checked: bool, handler: Handler, **attrs: Any
) -> Tag:
    field = tags.input(session.bind(id, handler), type="checkbox", checked=checked, **attrs)
    return tags.label(field, label, class_="check-label")


def add_label(label: str, control: Tag) -> Tag:
    control.add_class("form-select" if control.name == "select" else "form-control")
    return tags.div(tags.label(label, for_=control.attrs["id"]), control, class_="field")


def render_select(
    session: Session, label: str, choices: Choices, value: str, handler: Handler
) -> Tag:
    menu = render_menu(session, build_id(session.page, label), choices, value, handler)
    return add_label(label, menu)


def render_view_select(session: Session, label: str, key: str, choices: Choices) -> tuple[str, Tag]:
    """Return the choice in `session.view[key]`, or else the first, and the menu that sets it."""
    labels = _label_choices(choices)
    value = session.view[key] if session.view.get(key) in labels else next(iter(labels), "")
    return value, render_select(session, label, labels, value, session.make_view_handler(key))


def render_tabs(session: Session, titles: Mapping[str, str]) -> tuple[str, Tag]:
    """Return the key of this page's active tab, and the row of tabs."""
    active = session.view.get(session.page, next(iter(titles)))

    def render_tab(key: str) -> Tag:
        select = partial(session.make_view_handler(session.page), key)
        style = "tab active" if key == active else "tab"
        aria = {"role": "tab", "aria_selected": str(key == active).lower()}
        return render_button(session, titles[key], select, style, f"tab-{key}", **aria)

    return active, tags.div(*map(render_tab, titles), class_="tabs", role="tablist")


def render_checklist(
    session: Session,
    key: str,
    choices: Choices,
    checked: Collection[str],
    handler: Callable[[Collection[str], bool], object],
) -> Tag:
    """Return a list of checkboxes. `handler` receives the changed names and their new value."""
    labels = _label_choices(choices)

    def render_item(name: str) -> Tag:
        toggle = partial(handler, [name])
        return render_checkbox(session, build_id(key, name), labels[name], name in checked, toggle)

    links = len(labels) > 3 and [
        render_button(session, label, partial(handler, labels, value), LINK, build_id(key, value))
        for label, value in [(f"All {len(labels)}", True), ("None", False)]
    ]
    return tags.div(links or None, tags.div(*map(render_item, labels), class_="checklist"))


@dataclass(frozen=True)
class Form:
    """Controls for the fields of one section of the state."""

    session: Session
    section: Section

    def render_select(self, field: str, label: str, choices: Choices, blank: str = "") -> Tag:
        """Return a menu of `choices`, preceded by the empty value if `blank` labels it."""
        labels = _label_choices(choices)
        labels = {"": blank} | {key: labels[key] for key in labels if key} if blank else labels
        return render_select(self.session, label, labels, *self._bind_field(field, label))

    def render_number(self, field: str, label: str) -> Tag:
        id = build_id(self.section, field)
        return add_label(label, render_number(self.session, id, *self._bind_field(field, label)))

    def render_checkbox(self, field: str, label: str) -> Tag:
        id = build_id(self.section, field)
        return render_checkbox(self.session, id, label, *self._bind_field(field, label))

    def render_checklist(
        self, field: str, label: str, choices: Choices, invert: bool = False
    ) -> Tag:
        """Return checkboxes. `field` lists the checked choices, or with `invert` the others."""
        labels, (members, set_members) = _label_choices(choices), self._bind_field(field, label)

        def toggle_names(names: Collection[str], is_checked: bool) -> None:
            current = set(self._get_value(field))  # an earlier action may follow the last render
            updated = current.union(names) if is_checked != invert else current.difference(names)
            set_members([name for name in labels if name in updated])

        checked = [name for name in labels if (name in members) != invert]
        key = f"{self.section} {field}"
        checklist = render_checklist(self.session, key, labels, checked, toggle_names)
        return tags.fieldset(tags.legend(label), checklist, class_="field")

    def render_optional_checklist(self, field: str, label: str, names: Iterable[str]) -> Tag | None:
        """Return checkboxes, if any. A checked name outside `names` is listed, marked as absent."""
        labels = _label_choices(names)
        labels |= {
            name: f"{name} (absent)" for name in self._get_value(field) if name not in labels
        }
        return self.render_checklist(field, label, labels) if labels else None

    def _get_value(self, field: str) -> Any:
        return getattr(self.session.state.get_choices(self.section), field)

    def _bind_field(self, field: str, label: str) -> tuple[Any, Handler]:
        """Return the value of `field`, and the handler that sets it."""

        def set_value(value: object) -> None:
            state = self.session.state.set_choice(self.section, field, value)
            self.session.editor.commit(f"the change of “{label}”", state)

        return self._get_value(field), set_value


def _label_choices(choices: Choices) -> dict[str, str]:
    return dict(choices) if isinstance(choices, Mapping) else {name: name for name in choices}
