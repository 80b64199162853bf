"""Figures that summarise all files and channels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lymphofit.analyses.modes.report.densities import compute_histogram
from lymphofit.analyses.modes.result import Scan
from lymphofit.report.figure import (
    Figure,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import GREEN, INK, ORANGE, PURPLE, SKY, VERMILION

MAX_THUMBNAIL_COUNT = 120
_MAX_GRID_COLUMNS = 7  # a wider grid would be shrunk to fit the page
_MODALITY_COLOURS = {
    "unimodal": "#d0d7de",
    "bimodal": SKY,
    "multimodal": GREEN,
    "log-only": VERMILION,
    "linear-only": PURPLE,
    "borderline": ORANGE,
}
_COLOUR = encode_colour("verdict", _MODALITY_COLOURS, legend=None)


def build_modality_figures(table: pd.DataFrame) -> Iterator[Figure]:
    """Yield grids of files against channels. The more numerous of the two form the rows."""
    channels = table.channel.where(table.marker == "", table.marker + " (" + table.channel + ")")
    down, across = sorted([table.file, channels], key=lambda names: -names.nunique())
    counts = table.log_modes.astype(str) + "/" + table.linear_modes.astype(str)
    cells = table.assign(down=down, across=across, text=table.verdict + " " + counts)
    axis = {"ticks": False, "domain": False, "labelLimit": 260}
    tiles = build_layer({"type": "rect", "stroke": "white", "opacity": 0.6}, color=_COLOUR)
    text_mark = {"type": "text", "color": INK, "fontSize": 11}
    texts = build_layer(text_mark, text=encode_category("text"))
    for page, rows in cells.groupby(pd.factorize(across)[0] // _MAX_GRID_COLUMNS):
        rotation = {"orient": "top", "labelAngle": -25 if rows["across"].nunique() > 1 else 0}
        chart = {
            **build_data(**rows[["down", "across", "verdict", "text"]]),
            "width": {"step": 92},
            "height": {"step": 20},
            "encoding": {
                "x": encode_category("across", axis=axis | rotation),
                "y": encode_category("down", axis=axis),
            },
            "layer": [tiles, texts],
        }
        caption = "The numbers are the modes on the log axis / on the linear scale."
        yield Figure("Verdicts, continued" if page else "Verdicts", chart, caption)


def build_thumbnails_figure(scan: Scan) -> Figure:
    has_several_files = len({result.file for result in scan.results}) > 1
    panels = []
    for index, (keys, check) in enumerate(scan.checks):
        x, density = compute_histogram(check, "log")
        title = f"{check.name}\n{keys['file']}" if has_several_files else check.name
        panel = f"{index:04}{title}"  # the index, which the header hides, keeps the panels in order
        columns = {"x": np.log10(x), "y": density, "panel": panel, "verdict": check.verdict}
        panels.append(pd.DataFrame(columns))
    header = {
        "labelFontSize": 10,
        "labelPadding": 2,
        "labelLimit": 135,
        "labelExpr": "split(substring(datum.value, 4), '\\n')",
    }
    x_axis = {"tickCount": 3, "labelFontSize": 9}
    area = build_layer(
        {"type": "area", "stroke": INK, "strokeWidth": 0.7, "opacity": 0.8},
        x=encode_number("x", scale={"zero": False, "nice": False}, axis=x_axis),
        y=encode_number("y", axis=None, stack=None),
        fill=_COLOUR,
    )
    chart = {
        **build_data(**pd.concat(panels)),
        "facet": {"field": "panel", "type": "nominal", "header": header},
        "columns": 6,
        "resolve": {"scale": {"x": "independent", "y": "independent"}},
        "spec": {"width": 140, "height": 60, **area},
    }
    caption = "Events against log₁₀ intensity, coloured by verdict."
    return Figure("Each channel on the log axis", chart, caption)
