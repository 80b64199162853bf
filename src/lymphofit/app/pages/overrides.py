"""The controls that overrule what the library infers from a table's columns."""

from collections.abc import Sequence

from htmltools import Tag, TagChild

from lymphofit.app.controls import Form

_PAIRING_CHOICES = {"auto": "Automatic", "yes": "Yes (paired)", "no": "No (unpaired)"}


def render_column_overrides(form: Form, headings: Sequence[str]) -> TagChild:
    """Return the checklists of the fields `ignore` and `factor`."""
    return (
        form.render_optional_checklist("ignore", "Columns to pool across", headings),
        form.render_optional_checklist("factor", "Columns to keep apart", headings),
    )


def render_pairing(form: Form) -> Tag:
    return form.render_select("paired", "The same donors in every group", _PAIRING_CHOICES)
