"""The figures and table of a dose series."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lymphofit.analyses.modes.messages import format_intensity
from lymphofit.analyses.modes.report.axes import build_log_axis
from lymphofit.analyses.modes.report.densities import compute_histogram
from lymphofit.analyses.modes.series import CURVE_COLUMNS, INFORMATION, POSITIVE, DoseSeries
from lymphofit.metadata.covariates import join_factors
from lymphofit.report.blocks import Section, Table
from lymphofit.report.dose_axis import build_dose_axis, compute_zero_position
from lymphofit.report.figure import (
    Figure,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import INK, SKY, VERMILION, assign_colours
from lymphofit.report.shortening import shorten_labels

_MEASURES = {POSITIVE: "Positive cells (%)", INFORMATION: "Mutual information (bits)"}
_MAX_TUBE_COUNT = 24  # in one stack of histograms


def build_series_sections(series: DoseSeries) -> Iterator[Section]:
    for channel, tubes in series.table.groupby("channel", sort=False):
        label = series.get_label(channel)
        measures = [measure for measure in _MEASURES if tubes[measure].notna().any()]
        figures = [_build_dose_figure(series, tubes, label, measure) for measure in measures]
        if tubes["file"].nunique() <= _MAX_TUBE_COUNT:
            figures.append(_build_histograms_figure(series, tubes, channel))
        table = _build_ec50_table(series.ec50s.set_index("channel").loc[[channel]])
        yield Section(f"{label} against {series.tubes.name}", [*figures, table])


def _build_ec50_table(ec50s: pd.DataFrame) -> Table:
    rows = ec50s.replace({"measure": _MEASURES})
    for column in ("ec50", "ec50_lower", "ec50_upper"):
        rows[column] = [format_intensity(x) if 0 < x < np.inf else "" for x in rows[column]]
    rows = rows.set_axis(["Series", "Gate", "Measure", "EC50", "From", "To"], axis=1)
    caption = "95% intervals. A cell is empty where the doses set no limit."
    return Table(rows if rows["Series"].any() else rows.drop(columns="Series"), caption)


def _build_dose_figure(series: DoseSeries, tubes: pd.DataFrame, label: str, measure: str) -> Figure:
    doses = np.unique(tubes["dose"])
    grid = np.geomspace(doses[doses > 0][0], doses[-1], 60)
    parts = []
    for key, group in tubes.groupby(CURVE_COLUMNS, sort=False):
        points = {"tube": (group["dose"].replace(0, compute_zero_position(doses)), group[measure])}
        if (curve := series.curves.get((*key, measure))) and np.isfinite(curve.ec50):
            ec50 = [curve.ec50] if grid[0] <= curve.ec50 <= grid[-1] else []
            points |= {"curve": (grid, curve(grid)), "ec50": (ec50, curve(ec50))}
        name = join_factors([key[1], f"{key[2]} gate"])
        for kind, (x, y) in points.items():
            parts.append(pd.DataFrame({"kind": kind, "dose": x, "y": y, "of": name}))
    rows = pd.concat(parts)
    names = rows["of"].unique().tolist()
    legend = {"orient": "bottom", "columns": 2} if len(names) > 1 else None
    x, y = build_dose_axis(doses, series.tubes.title), encode_number("y", _MEASURES[measure])
    chart = {
        **build_data(**rows),
        "width": 330,
        "height": 210,
        "encoding": {"x": x, "color": encode_colour("of", assign_colours(names), legend=legend)},
        "layer": [
            build_layer("line", "datum.kind == 'curve'", y=y),
            build_layer({"type": "rule", "strokeDash": [4, 3]}, "datum.kind == 'ec50'"),
            build_layer({"type": "circle", "size": 50, "opacity": 1}, "datum.kind == 'tube'", y=y),
        ],
    }
    caption = "Each dot is a tube. Where the doses determine an EC50, a dashed line marks it."
    if measure == INFORMATION:
        caption += " A low value means that the gate ignores the reference."
    return Figure(f"{label}: {_MEASURES[measure].split(' (')[0].lower()}", chart, caption)


def _build_histograms_figure(series: DoseSeries, tubes: pd.DataFrame, channel: str) -> Figure:
    results = (result for result in series.results if result.channel.detector == channel)
    checks, label = {result.file: result.check for result in results}, series.get_label(channel)
    tubes = tubes.sort_values(["series", "dose"]).drop_duplicates("file")
    names = [join_factors([row.series, format_intensity(row.dose)]) for row in tubes.itertuples()]
    parts = []
    for index, file in enumerate(tubes["file"]):
        x, density = compute_histogram(checks[file], "log")
        parts.append(pd.DataFrame({"x": x, "y": density / density.max(), "tube": index}))
    rows = pd.concat(parts)
    rows["name"] = rows["tube"].map(dict(enumerate(names))).map(shorten_labels(names))
    area = {"type": "area", "color": SKY, "stroke": INK, "strokeWidth": 0.6}
    text = {"type": "text", "x": -6, "y": 14, "align": "right", "color": INK}
    height = encode_number("y", axis=None, stack=None)
    layers = [
        build_layer(area, x=build_log_axis("x", label, rows["x"]), y=height),
        build_layer(text, text=encode_category("name", aggregate="min")),
    ]
    if gate := series.thresholds.get((channel, "vertical")):
        layers.append(build_layer({"type": "rule", "color": VERMILION}, x={"datum": gate.value}))
    chart = {
        **build_data(**rows),
        "facet": {"row": {"field": "tube", "header": None}},
        "spacing": 2,
        "spec": {"width": 300, "height": 28, "layer": layers},
    }
    caption = f"Tubes by {series.tubes.title}, each scaled to its own peak. The line is the gate."
    return Figure(f"{label}: the tubes", chart, caption)
