"""Faceted charts, in which each panel stays under its own label.

Vega-Lite sorts a grid's headers and cells separately. With a facet's `sort`, a cell without data
has no sort index and displaces the others (https://github.com/vega/vega-lite/issues/5937). So no
facet has a `sort`: its field is a key, the label prefixed with its zero-padded index, and the
default ascending order applies to headers and cells alike.
"""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from lymphofit.report.figure import Spec

_INDEX_WIDTH = 4  # digits


class FacetField(NamedTuple):
    name: str
    labels: Iterable[str]  # the field's values, in display order; duplicates are ignored
    header: Spec | None = None  # Vega-Lite header properties
    line_length: int | None = None  # characters at which a label wraps


def facet_wrap(rows: Spec, plot: Spec, field: FacetField, column_count: int) -> Spec:
    """Repeat `plot` of the data `rows` for each label of `field`, in `column_count` columns."""
    return rows | {
        "transform": [*rows["transform"], _build_key_lookup(field)],
        "facet": _build_channel(field),
        "columns": column_count,
        "spec": plot,
    }


def facet_grid(rows: Spec, plot: Spec, **fields: FacetField) -> Spec:
    """Repeat `plot` over `fields`: `row`, `column` or both. A cell without data stays empty."""
    return rows | {
        "transform": [*rows["transform"], *map(_build_key_lookup, fields.values())],
        "facet": {channel: _build_channel(field) for channel, field in fields.items()},
        "spec": plot,
    }


def _build_key_lookup(field: FacetField) -> Spec:
    keys = []
    for index, label in enumerate(dict.fromkeys(field.labels)):
        text = _wrap_label(label, field.line_length)
        keys.append({"label": label, "key": f"{index:0{_INDEX_WIDTH}}{text}"})
    table = {"data": {"values": keys}, "key": "label", "fields": ["key"]}
    return {"lookup": field.name, "from": table, "as": f"{field.name}_key"}


def _wrap_label(label: str, line_length: int | None) -> str:
    """Break a `label` longer than `line_length` after each comma, and then between words."""
    if line_length is None or len(label) <= line_length:
        return label
    parts = label.replace(", ", ",\n").splitlines()
    return "\n".join(textwrap.fill(part, line_length, break_on_hyphens=False) for part in parts)


def _build_channel(field: FacetField) -> Spec:
    header = {"labelExpr": f"split(substring(datum.value, {_INDEX_WIDTH}), '\\n')"}
    return {
        "field": f"{field.name}_key",
        "type": "nominal",
        "title": None,
        "header": header | (field.header or {}),
    }
