"""Figures that overlay all conditions: over time, and by generation at each harvest."""

from collections.abc import Iterator, Sequence

import numpy as np

from lymphofit.analyses.fit.report import figures
from lymphofit.analyses.fit.report.layout import PanelLayout
from lymphofit.analyses.fit.report.time_courses import DIVISIONS, TOTAL, TimeCourse, TimeCourses
from lymphofit.analyses.fit.result import FitResult
from lymphofit.formatting import format_list
from lymphofit.report.facets import FacetField, facet_grid
from lymphofit.report.figure import Figure, Spec, build_layer, encode_category, stack_data
from lymphofit.report.palette import BLUE, GREY

# In pixels. A page is what prints legibly across two columns.
_PAGE_WIDTH, _AXIS_WIDTH, _ROW_LABEL_WIDTH, _CHARACTER_WIDTH = 900, 68, 112, 7
_MAX_BAND_FACTOR = 1.25  # times the highest well or curve: above it, a band is clipped
_CAPTION = "Points are wells, lines the fit, and bands its 95% interval."
_LINES_CAPTION = "Each line is one condition's fit; point at it for its name."
_PRECURSORS_CAPTION = (
    "Founders are Σ cells / 2^generation: the starting cells whose families still live."
)


def plot_time_courses(courses: TimeCourses, layout: PanelLayout) -> Figure:
    """Plot the quantities side by side, or one above another if each has several panels."""
    names = list(dict.fromkeys(name for by_name in courses.values() for name in by_name))
    is_single = len(layout.panels) == 1
    columns = min(len(names), 3) if is_single else len(layout.panels)
    width = min(250, _PAGE_WIDTH // columns - _AXIS_WIDTH)
    size = {"width": width, "height": 190 if is_single else 130}
    charts = [_build_quantity_chart(name, courses, layout, size) for name in names]
    chart = {"concat": charts, "columns": columns if is_single else 1, "spacing": 22}
    caption = _LINES_CAPTION if layout.lines_only else _CAPTION
    definition = _PRECURSORS_CAPTION if DIVISIONS in names else ""
    subject = next(iter(courses)) if len(courses) == 1 else "All conditions"
    return Figure(f"{subject} over time", chart, f"{caption} {definition}")


def plot_factor_grid(
    courses: TimeCourses, layout: PanelLayout, control: str | None
) -> Figure | None:
    """Plot a panel for each pair of levels of two factors, with `control` behind each."""
    quantity = TOTAL if all(TOTAL in by_name for by_name in courses.values()) else DIVISIONS
    if not layout.factors or not all(quantity in by_name for by_name in courses.values()):
        return None
    selected = {condition: by_name[quantity] for condition, by_name in courses.items()}
    headings = {layout.series[name]: layout.factors[0].format_level(name) for name in selected}
    parts = []
    for panel, name in layout.panel_conditions:
        cell = {"panel": panel, "level": headings[layout.series[name]]}
        parts.append(_build_course_rows(selected[name]) | cell | {"own": 1})
        if control:
            parts.append(_build_course_rows(selected[control]) | cell | {"own": 0})
    x, y = _build_axes([*selected.values()])
    control_line = {"type": "line", "color": GREY, "strokeDash": [4, 3], "strokeWidth": 1}
    transform = [{"filter": "datum.own"}, {"calculate": "''", "as": "series"}]
    layers = [
        build_layer(control_line, "datum.fit && !datum.own", x=x, y=y),
        {"transform": transform, "layer": _build_layers(x, y, PanelLayout({}, {"": BLUE}, {}))},
    ]
    levels = [headings[entry] for entry in layout.colours]
    width = min(170, (_PAGE_WIDTH - _ROW_LABEL_WIDTH) // len(levels) - 25)
    header = {"orient": "right", "labelAngle": 0, "labelAlign": "right"}
    chart = facet_grid(
        stack_data(parts),
        {"width": width, "height": 100, "layer": layers},
        row=FacetField("panel", layout.panels, header, _ROW_LABEL_WIDTH // _CHARACTER_WIDTH),
        column=FacetField("level", levels, line_length=width // _CHARACTER_WIDTH),
    )
    factors = format_list(factor.name for factor in layout.factors)
    caption = f"{_CAPTION} The dashed line is {control}." if control else _CAPTION
    return Figure(f"{y['title']} by {factors}", chart, caption)


def plot_generations(result: FitResult, layout: PanelLayout) -> Iterator[Figure]:
    """Yield a figure for each panel of `layout`, with a small plot for each harvest."""
    for panel, names in () if layout.lines_only else layout.panels.items():
        parts, conditions = [], [result.plan.observations.conditions[name] for name in names]
        for samples in conditions:
            curves = {"predicted": result.get_estimate(samples.condition).expected}
            labels, values = figures.build_harvest_rows(samples, curves)
            parts.append(values | labels | {"series": layout.series[samples.condition]})
        times = np.unique(np.concatenate([samples.times for samples in conditions]))
        x, y = figures.build_group_axis(*conditions), figures.build_count_axis(conditions[0])
        layers = _build_layers(x, y, layout, has_band=False)
        chart = figures.facet_by_harvest(stack_data(parts), times, *layers)
        caption = "Points are wells, and lines the fit. Each harvest has its own scale."
        yield Figure(f"{panel or 'All conditions'}: cells at each harvest", chart, caption)


def _build_quantity_chart(
    quantity: str, courses: TimeCourses, layout: PanelLayout, size: Spec
) -> Spec:
    panels = {name: panel for panel, name in layout.panel_conditions if quantity in courses[name]}
    rows = stack_data(
        _build_course_rows(courses[name][quantity], layout.lines_only)
        | {"panel": panel, "condition": name, "series": layout.series[name]}
        for name, panel in panels.items()
    )
    x, y = _build_axes([courses[name][quantity] for name in panels])
    if layout.lines_only:
        line = {"type": "line", "strokeWidth": 1.2, "opacity": 0.7}
        style = {"color": layout.colour, "strokeDash": layout.dash}
        style |= dict.fromkeys(("detail", "tooltip"), encode_category("condition"))
        layers = [build_layer(line, x=x, y=y, **style)]
    else:
        layers = _build_layers(x, y, layout)
    if len(layout.panels) == 1:
        return rows | size | {"layer": layers}
    column = FacetField("panel", layout.panels, line_length=size["width"] // _CHARACTER_WIDTH)
    return facet_grid(rows, size | {"layer": layers}, column=column)


def _build_course_rows(course: TimeCourse, line_only: bool = False) -> dict[str, np.ndarray]:
    if line_only:
        return {"time": course.times[::2], "cells": course.curves["predicted"][::2]}
    return figures.build_time_rows(course.harvests, course.wells, course.times, course.curves)


def _build_axes(courses: Sequence[TimeCourse]) -> tuple[Spec, Spec]:
    """Return the time axis, and a vertical axis that one condition's wide band cannot stretch."""
    values = [np.append(course.wells, course.curves["predicted"]) for course in courses]
    highest = float(np.nan_to_num(np.concatenate(values)).max())
    bands = np.nan_to_num(np.concatenate([course.curves["upper"] for course in courses]))
    top = min(max(highest, float(bands.max())), _MAX_BAND_FACTOR * highest) or 1
    y = figures.CELLS_AXIS | {"title": courses[0].title, "scale": {"domain": [0, top], "nice": 8}}
    return figures.build_time_axis(max(course.times[-1] for course in courses)), y


def _build_layers(x: Spec, y: Spec, layout: PanelLayout, has_band: bool = True) -> list[Spec]:
    colour = layout.colour
    band = {"type": "area", "opacity": 0.15, "clip": True}
    well = {"type": "point", "filled": True, "size": 20, "opacity": 0.85}
    limits = {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    return [
        *([build_layer(band, "datum.fit", x=x, **limits, color=colour)] if has_band else []),
        build_layer({"type": "line", "strokeWidth": 1.5}, "datum.fit", x=x, y=y, color=colour),
        build_layer(well, "!datum.fit", x=x, y=y, color=colour, shape=layout.shape),
    ]
