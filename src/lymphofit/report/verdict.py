"""A result's findings as text: a headline, further answers, points to check, and notes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Self

from lymphofit.findings import Finding, Level, Messages
from lymphofit.labels import Labels, Text, format_python_label, render_text

# By CSS class: each section's heading, and the levels of the findings that it lists.
_SECTIONS = {
    "answers": ("", ("answer",)),
    "design": ("Design", ("design",)),
    "checks": ("To check", ("warning",)),
    "notes": ("Notes", ("note", "good")),
}


@dataclass(frozen=True)
class Message:
    """A finding's `code`, `level` and `values`, with its `text`."""

    code: str
    level: Level
    values: dict[str, Any] = field(repr=False, compare=False)
    text: str
    template: Text = field(repr=False, compare=False)

    def relabel(self, labels: Labels) -> Self:
        """Return a copy whose `text` names settings and commands with `labels`."""
        return replace(self, text=render_text(self.template, labels))

    def to_dict(self) -> dict[str, Any]:
        """Return the message's entry in `result.json`."""
        return {"level": self.level, "text": self.text, "code": self.code, "values": self.values}


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a result says, in the same words for a terminal, a notebook, a report and the app.

    Attributes
    ----------
    conclusions
        The messages that make up the `headline`.
    findings
        All other messages, each with a `code`, a `level`, `values` and a `text`.
    level
        "warning" if anything needs a check.
    """

    conclusions: tuple[Message, ...]
    findings: tuple[Message, ...]
    level: Level

    @property
    def headline(self) -> str:
        """The main conclusion, with any reason not to rely on it."""
        return " ".join(message.text for message in self.conclusions)

    @property
    def codes(self) -> list[str]:
        """The code of every message, those of the headline first."""
        return [message.code for message in (*self.conclusions, *self.findings)]

    def select(self, code: str) -> list[Message]:
        """Return the messages with `code`, those of the headline first."""
        return [message for message in (*self.conclusions, *self.findings) if message.code == code]

    def relabel(self, labels: Labels) -> Self:
        """Return a copy whose text names settings and commands with `labels`."""
        return replace(
            self,
            conclusions=tuple(message.relabel(labels) for message in self.conclusions),
            findings=tuple(message.relabel(labels) for message in self.findings),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict's entry in `result.json`."""
        findings = [message.to_dict() for message in self.findings]
        return {"headline": self.headline, "level": self.level, "findings": findings}

    def __repr__(self) -> str:
        lines = [self.headline]
        for _, heading, texts in self._iterate_sections():
            lines += ["", f"{heading}:"] if heading else []
            lines += [f"  - {text}" for text in texts]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        html = f'<div class="verdict {self.level}"><p><strong>{escape(self.headline)}</strong></p>'
        for css_class, heading, texts in self._iterate_sections():
            items = "".join(f"<li>{escape(text)}</li>" for text in texts)
            label = f"<b>{heading}</b>" if heading else ""
            html += f'<div class="{css_class}">{label}<ul>{items}</ul></div>'
        return f"{html}</div>"

    def _iterate_sections(self) -> Iterator[tuple[str, str, list[str]]]:
        for css_class, (heading, levels) in _SECTIONS.items():
            if texts := [message.text for message in self.findings if message.level in levels]:
                yield css_class, heading, texts


def build_message(
    finding: Finding, messages: Messages, labels: Labels = format_python_label
) -> Message:
    """Render `finding` with the function that `messages` holds for its code."""
    template = messages[finding.code](**finding.values)
    text = render_text(template, labels)
    return Message(finding.code, finding.level, dict(finding.values), text, template)


def build_verdict(
    conclusions: Iterable[Finding],
    findings: Iterable[Finding],
    messages: Messages,
    level: Level | None = None,
) -> Verdict:
    """Render `conclusions` as the headline, and `findings` below it.

    `level` defaults to "warning" if any of `findings` is one, and otherwise to "good".
    """
    details = tuple(build_message(finding, messages) for finding in findings)
    has_warning = any(message.level == "warning" for message in details)
    headline = tuple(build_message(finding, messages) for finding in conclusions)
    return Verdict(headline, details, level or ("warning" if has_warning else "good"))
