"""The figures of one fitted condition, and the axes and rows that other figures reuse."""

from collections.abc import Mapping
from math import ceil

import numpy as np

from lymphofit.analyses.fit.diagnostics import format_group_label
from lymphofit.analyses.fit.estimate_text import format_heading
from lymphofit.arrays import Floats, Ints
from lymphofit.inference.estimate import LOCKED, Estimate
from lymphofit.measurement.samples import Samples
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import (
    GUIDE,
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_number,
)
from lymphofit.report.palette import BLUE, INK, VERMILION
from lymphofit.response import ResponseModel

type Curves = Mapping[str, Floats]  # `predicted`, and optionally `lower` and `upper`

_COUNT_FORMAT = "format(datum.value, datum.value < 1000 ? '~r' : '~s')"
CELLS_AXIS = encode_number("cells", "Cells", axis={"labelExpr": _COUNT_FORMAT})
WELL_MARK = {"type": "point", "color": INK, "size": 16}
WELL_MARK |= {"strokeWidth": 1, "opacity": 0.75, "tooltip": True}
_MAX_COLUMN_COUNT, _PANEL_HEIGHT = 5, 108  # of the panels of harvests
_CAPTION = "Points are wells; the line is the fit, and the band its 95% interval."


def build_time_axis(end: float) -> Spec:
    """Return an axis from 0 to `end` hours, with ticks at whole days if it spans at least two."""
    axis = {"values": np.arange(0, end * 1.02, 24 * ceil(end / 24 / 7))} if end >= 48 else {}
    scale = {"domain": [0, end * 1.02], "nice": False}
    return encode_number("time", "Time (h)", scale=scale, axis=axis)


def build_count_axis(samples: Samples) -> Spec:
    relative_title = "Share of the well (%)" if samples.whole == 100 else "Share of the well"
    title = relative_title if samples.whole else "Cells"
    # Without a top margin, a well or a label would lift one panel's heading above the others.
    return CELLS_AXIS | {"title": title, "scale": {"range": [_PANEL_HEIGHT, 8]}}


def build_group_axis(*conditions: Samples) -> Spec:
    """Return an axis of the generations of all `conditions`, followed by their named groups."""
    ranks = {
        format_group_label(group, samples): np.inf if isinstance(group, str) else group
        for samples in conditions
        for group in samples.groups
    }
    has_names, order = np.inf in ranks.values(), sorted(ranks, key=ranks.__getitem__)
    axis = {"labelAngle": -45 if has_names else 0, "labelOverlap": not has_names}
    return encode_category("group", "Group" if has_names else "Generation", sort=order, axis=axis)


def build_sample_labels(samples: Samples, indices: Ints) -> dict:
    """Return the columns `harvest` and `group` for the samples at `indices`."""
    harvests = _format_harvest_labels(samples.time[indices])
    return {"harvest": harvests, "group": _format_group_labels(samples)[indices]}


def build_harvest_rows(samples: Samples, curves: Curves) -> tuple[dict, dict]:
    """Return the labels and the values of each well, then of each sample's entry of `curves`."""
    sample, well = np.nonzero(~np.isnan(samples.values))
    labels = build_sample_labels(samples, np.append(sample, np.arange(samples.n.size)))
    return labels, _stack_wells_and_curve(samples.values[sample, well], curves)


def build_time_rows(harvests: Floats, wells: Floats, times: Floats, curves: Curves) -> dict:
    """Return a row for each of `wells[harvest, replicate]`, then those of `curves` at `times`."""
    harvest, well = np.nonzero(~np.isnan(wells))
    columns = _stack_wells_and_curve(wells[harvest, well], curves)
    return {"time": np.append(harvests[harvest], times), **columns}


def facet_by_harvest(rows: Spec, times: Floats, *layers: Spec) -> Spec:
    """Return a chart with a panel for each of `times`, each on its own vertical scale."""
    plot = {"width": 122, "height": _PANEL_HEIGHT, "layer": list(layers)}
    field = FacetField("harvest", _format_harvest_labels(times))
    chart = facet_wrap(rows, plot, field, ceil(times.size / ceil(times.size / _MAX_COLUMN_COUNT)))
    return chart | {"resolve": {"scale": {"y": "independent", "x": "independent"}}}


def plot_harvests(samples: Samples, curves: Curves) -> Figure:
    """Plot the wells by group at each harvest. `curves` has one entry per sample."""
    layers = _build_fit_layers(build_group_axis(samples), build_count_axis(samples))
    labels, values = build_harvest_rows(samples, curves)
    chart = facet_by_harvest(build_data(**labels, **values), samples.times, *layers)
    caption = f"{_CAPTION} Each panel has its own scale."
    return Figure(f"{samples.condition}: cells at each harvest", chart, caption)


def plot_time_course(
    samples: Samples, name: str, wells: Floats, times: Floats, curves: Curves
) -> Figure:
    """Plot one quantity's `wells[harvest, replicate]`, and its `curves` at `times`."""
    rows = build_data(**build_time_rows(samples.times, wells, times, curves))
    layers = _build_fit_layers(build_time_axis(times[-1]), CELLS_AXIS)
    chart = rows | {"width": 235, "height": 200, "layer": layers}
    return Figure(f"{samples.condition}: {name} over time", chart, _CAPTION)


def plot_residuals(samples: Samples, misfit: Floats) -> Figure:
    limit, colours = max(3.0, float(np.abs(misfit).max())), [BLUE, "#f7f7f7", VERMILION]
    scale = {"domain": [-limit, 0, limit], "range": colours, "interpolate": "lab"}
    axis = {"labelAngle": 0, "labelOverlap": True}
    rows = build_data(time=samples.time, group=_format_group_labels(samples), residual=misfit)
    chart = rows | build_layer(
        {"type": "rect", "tooltip": True, "stroke": "white"},
        x={"field": "time", "type": "ordinal", "title": "Time (h)", "axis": axis},
        y=build_group_axis(samples) | {"scale": {"reverse": True}, "axis": {}},
        color=encode_number("residual", "Residual", scale=scale),
    )
    caption = (
        "Sample mean minus fit, in SDs of one well. Red: more cells were counted than fitted. "
        "Patches of one colour show what the model lacks."
    )
    return Figure(f"{samples.condition}: residuals", chart | {"width": 215, "height": 200}, caption)


def plot_profiles(model: ResponseModel, estimate: Estimate) -> Figure | None:
    if not estimate.uncertainty or estimate.uncertainty.profiles is None:
        return None
    free = [index for index, status in enumerate(estimate.status) if status != LOCKED]
    values, costs = estimate.uncertainty.profiles[free].transpose(1, 0, 2)
    x = encode_number("value", scale={"zero": False})
    y = encode_number("rise", "Misfit / threshold", scale={"domain": [0, 2]})
    line = build_layer({"type": "line", "clip": True}, x=x, y=y)
    titles = [format_heading(model.parameters[index]) for index in free]
    rows = build_data(parameter=np.repeat(titles, values.shape[1]), value=values, rise=costs)
    plot = {"width": 260, "height": 110, "layer": [line, build_layer(GUIDE, y={"datum": 1})]}
    chart = facet_wrap(rows, plot, FacetField("parameter", titles), 3)
    chart["resolve"] = {"scale": {"x": "independent"}}
    caption = (
        "How the fit worsens as one parameter moves and the others adjust. The 95% interval lies "
        "under the dashed line."
    )
    return Figure(f"{estimate.condition}: profile likelihood", chart, caption)


def _format_group_labels(samples: Samples) -> np.ndarray:
    labels = np.array([format_group_label(group, samples) for group in samples.groups])
    return labels[samples.index % labels.size]


def _format_harvest_labels(times: Floats) -> list[str]:
    return [f"{time:g} h" for time in times.tolist()]


def _stack_wells_and_curve(wells: Floats, curves: Curves) -> dict[str, np.ndarray]:
    padding = np.full(wells.size, np.nan)
    return {
        "fit": np.repeat([0, 1], [wells.size, curves["predicted"].size]),
        "cells": np.append(wells, curves["predicted"]),
        **{side: np.append(padding, curves[side]) for side in ("lower", "upper") if side in curves},
    }


def _build_fit_layers(x: Spec, y: Spec) -> list[Spec]:
    band = {"type": "area", "color": BLUE, "opacity": 0.2}
    return [
        build_layer(band, "datum.fit", x=x, y=y | {"field": "lower"}, y2={"field": "upper"}),
        build_layer({"type": "line", "color": BLUE}, "datum.fit", x=x, y=y),
        build_layer(WELL_MARK, "!datum.fit", x=x, y=y),
    ]
