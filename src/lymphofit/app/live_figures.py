"""The figures that follow the sliders. `sliders.js` requests their data during a drag."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lymphofit.analyses.fit.report.figures import plot_harvests, plot_time_course
from lymphofit.analyses.fit.report.time_courses import build_time_grid
from lymphofit.analyses.fit.report.timers import plot_timers
from lymphofit.arrays import Floats
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.measurement.samples import Samples
from lymphofit.parameterisation import resolve_bounds
from lymphofit.report.figure import Figure
from lymphofit.response import ResponseModel

_DATA_NAME = "live"  # of the Vega data set that `sliders.js` replaces


def guess_values(model: ResponseModel, samples: Samples) -> dict[str, float]:
    """Return the geometric centre of the region from which a fit draws its starts."""
    bounds = resolve_bounds(model, [samples], [[]])
    starts = np.clip([bounds.start_low[0], bounds.start_high[0]], bounds.low, bounds.high).T
    values = {}
    for parameter, start in zip(model.parameters, starts, strict=True):
        span = (parameter.start or parameter.bounds) if parameter.idle_at else start
        values[parameter.name] = float(np.sqrt(np.prod(span)))
    return values


def compute_slider_ranges(model: ResponseModel, samples: Samples) -> dict[str, tuple[float, float]]:
    bounds = resolve_bounds(model, [samples], [[]])
    return {
        parameter.name: (low, high) if low < high else parameter.bounds
        for parameter, low, high in zip(
            model.parameters, bounds.low[0], bounds.high[0], strict=True
        )
    }


def plot_values(
    model: ResponseModel, samples: Samples, values: Mapping[str, float]
) -> list[Figure]:
    """Return the fit report's figures of `samples`, with the curves of `model` at `values`."""
    vector, adapted = model.build_vector(values), adapt_model_to_samples(model, samples)
    expected = adapted.predict_counts(vector, samples.times, samples.groups).ravel()[samples.index]
    figures = [plot_wells(samples, expected, "the model at the sliders' values")]
    if (generation_count := len(samples.generations)) and not samples.whole:
        times = build_time_grid(samples.times[-1])
        curve = {"predicted": model.predict_counts(vector, times, ["total"])[:, 0]}
        totals = samples.wells[:, :generation_count].sum(axis=1)
        figures.append(
            replace(plot_time_course(samples, "total", totals, times, curve), caption="")
        )
    if timers := plot_timers(samples.condition, model, values, samples.times[-1]):
        figures.append(timers)
    return list(map(_make_updatable, figures))


def plot_wells(samples: Samples, line: Floats, description: str) -> Figure:
    caption = f"Points are wells, and the line is {description}. Each panel has its own scale."
    return replace(plot_harvests(samples, {"predicted": line}), caption=caption)


def extract_update(figure: Figure) -> dict[str, Any]:
    """Return the data with which `sliders.js` updates `figure`."""
    rows = figure.chart["data"]["values"]
    return {"cells": rows[0]["cells"]} if "cells" in rows[0] else {"rows": rows}


def _make_updatable(figure: Figure) -> Figure:
    """Name the data set. If only `cells` varies, use a signal: new rows rebuild every panel."""
    chart = figure.chart | {"data": figure.chart["data"] | {"name": _DATA_NAME}}
    if cells := extract_update(figure).get("cells"):
        row_number = {"window": [{"op": "row_number", "as": "row"}]}
        lookup = {"calculate": "cells[datum.row - 1]", "as": "cells"}
        chart["params"] = [{"name": "cells", "value": cells}]
        chart["transform"] = [*chart["transform"], row_number, lookup]
    return replace(figure, chart=chart)
