"""Figures are Vega-Lite specifications: a browser draws them, and vl-convert exports them.

They are written as plain dictionaries. Altair needs about 30 ms to build and check one, which
would be most of the time of a run with a hundred conditions.
Users' text goes into data values and titles only, never into a field name or an expression.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from lymphofit.files.output_directory import write_file
from lymphofit.report.export import convert_for_print
from lymphofit.report.palette import BLUE, GREY, INK, PALETTE

Spec = dict[str, Any]

GUIDE = {"type": "rule", "color": GREY, "strokeDash": [4, 3]}  # a threshold, or no change

# A `labelLimit` of 0 cuts nothing: Vega's own cut makes long names read alike. See `shortening`.
_TEXT_STYLE = {
    "labelFontSize": 11,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
    "labelLimit": 0,
}
_THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "range": {"category": PALETTE},
    "mark": {"color": BLUE},
    "aria": False,  # a description of every mark would double the time to draw
    "axis": {
        **_TEXT_STYLE,
        "grid": False,
        "maxExtent": 1000,
        "labelFlush": False,
        "domainColor": INK,
        "tickColor": INK,
    },
    "legend": {**_TEXT_STYLE, "titleLimit": 0},
    "header": {**_TEXT_STYLE, "labelFontSize": 12, "labelFontWeight": "bold", "title": None},
    "title": {"fontSize": 13, "anchor": "start"},
}
_TITLE_WIDTH = 64  # characters that fit across one column

# Vega keeps names as keys of JavaScript objects, on which these exist already.
_RESERVED_KEYS = re.compile(
    r'(?<!\\)"(constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(?:Locale)?String'
    r'|valueOf|__proto__|__(?:define|lookup)[GS]etter__)"'
)
# Characters that XML forbids, on which vl-convert aborts; group 1 skips an escaped backslash.
_INVALID_XML_CHARACTERS = re.compile(r"(\\\\)|\\u00[01].|\\[bf]|[\ufffe\uffff]")


@dataclass(frozen=True)
class Figure:
    """A Vega-Lite `chart`. Its `title` is drawn in it, since an export has no page for context."""

    title: str
    chart: Spec
    caption: str = ""

    @property
    def spec(self) -> Spec:
        """The complete Vega-Lite specification, as `altair.Chart.from_dict` takes it."""
        title: Spec = {"text": textwrap.wrap(self.title, _TITLE_WIDTH), "offset": 8}
        subtitle = self.chart.get("title")
        subtitle = subtitle["text"] if isinstance(subtitle, dict) else subtitle
        if subtitle and subtitle != self.title:
            title["subtitle"] = subtitle
        return {"config": _THEME, "background": "white", **self.chart, "title": title}

    def to_json(self) -> str:
        """Return the specification as JSON that is safe inside a `<script>` element."""
        text = msgspec.json.encode(self.spec, enc_hook=lambda array: array.tolist()).decode()
        text = _INVALID_XML_CHARACTERS.sub(lambda match: match[1] or " ", text)
        return _RESERVED_KEYS.sub(r'"\1 "', text).replace("<", "\\u003c")

    def render(self, format: str) -> bytes:
        """Return the content of an "svg", "pdf" or "png" file, at a journal's column width."""
        return convert_for_print(self._svg, format)

    def render_formats(self, formats: Iterable[str]) -> dict[str, bytes]:
        return {format: self.render(format) for format in formats}

    def save(self, path: str | PathLike[str]) -> None:
        """Export the figure.

        Parameters
        ----------
        path
            The file to write, whose suffix selects the format: `.svg`, `.pdf` or `.png`.
        """
        write_file(path, self.render(Path(path).suffix.lstrip(".")))

    @cached_property
    def _svg(self) -> str:
        import vl_convert

        return vl_convert.vegalite_to_svg(self.to_json())

    def __repr__(self) -> str:
        return f"Figure({self.title!r})"

    def _repr_svg_(self) -> str:
        return self._svg


def build_data(**columns: ArrayLike) -> Spec:
    """Return equally long `columns` as a chart's data, as in `build_data(x=…, y=…) | chart`.

    They are stored by column and to five significant digits, which keeps large reports small.
    """
    return stack_data([columns])


def stack_data(parts: Iterable[Mapping[str, Any]]) -> Spec:
    """Concatenate `parts`, each a set of columns, as a chart's data. Scalars are broadcast."""
    records = [_encode_columns(columns) for columns in parts]
    list_columns = [name for name, value in records[0].items() if isinstance(value, list)]
    return {"data": {"values": records}, "transform": [{"flatten": list_columns}]}


def _encode_columns(columns: Mapping[str, ArrayLike]) -> dict[str, Any]:
    return {
        name: column if np.isscalar(column) else _round_column(np.asarray(column))
        for name, column in columns.items()
    }


def _round_column(column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "f":
        with np.errstate(all="ignore"):
            scale = 10.0 ** np.clip(4 - np.floor(np.log10(np.abs(column))), 0, 22)
            column = np.round(column * scale) / scale
    return column.ravel().tolist()


def build_layer(mark: str | Spec, condition: str | None = None, /, **encoding: Any) -> Spec:
    """Return a layer of `mark`, for the rows where the Vega expression `condition` holds."""
    rows = {"transform": [{"filter": condition}]} if condition else {}
    return {"mark": mark, "encoding": encoding, **rows}


def encode_number(field: str, title: str | None = None, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **options}


def encode_category(field: str, title: str | None = None, **options: Any) -> Spec:
    """Return a nominal channel, whose values keep their order of occurrence."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **options}


def encode_colour(
    field: str, colours: dict[str, str], title: str | None = None, **options: Any
) -> Spec:
    """Return a colour channel, given `colours` from `assign_colours`."""
    scale = {"domain": list(colours), "range": list(colours.values())}
    return encode_category(field, title, scale=scale, **options)
