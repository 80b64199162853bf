"""The report of `gate`: the events in each gate, and a density plot of every gate on every file."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO

import msgspec
import numpy as np
from PIL import Image

from lymphofit import __version__
from lymphofit.analyses.gate.result import GatedSample, GateQualityFlag, GatingResult
from lymphofit.events import get_container_file
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.gating.plots import DensityPlot, PlotAxis
from lymphofit.grouping import group_by
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Block, Section, Table
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.palette import INK, VERMILION, build_ramp
from lymphofit.report.provenance import Provenance

_PANEL_PIXELS = 210
_PANELS_PER_ROW = 3
_MAX_EXPANDED_FILES = 4  # the sections of later files are collapsed
_MAX_TITLED_GATES = 4  # in one panel; the table lists the rest
_SHADE_COUNT = 24
_WHITE = (255, 255, 255)
_LIGHTEST, _DARKEST = (198, 219, 239), (8, 48, 107)  # one hue, which contrasts with any outline
_METHODS_BY_STEP = {
    "beads": "counting beads were found as a tight cloud on forward and side scatter",
    "cells": "cells were parted from debris and dead cells along valleys of the scatter density",
    "singlets": "doublets were excluded by the length of their scatter pulse",
    "unstained": "dead cells were excluded at the valley of a viability dye",
}


def gates_report(result: GatingResult, labels: Labels = format_python_label) -> Report:
    """Build the report of applied or suggested gates.

    Parameters
    ----------
    result
        From `apply_gates` or `suggest_gates`.
    labels
        How the text names settings; by default, as Python keywords.

    Returns
    -------
    Report
        The plots, with flagged files first. Saving it adds `gates.toml` and `populations.csv`.
    """
    flags = group_by(result.doubts, lambda flag: flag.file)
    file_sections = [
        _build_file_section(file, flags.get(file.name, []), index >= _MAX_EXPANDED_FILES)
        for index, file in enumerate(sorted(result.files, key=lambda file: file.name not in flags))
    ]
    table = result.populations
    rows = table.rename(columns=lambda name: name.replace("_", " ").replace("flowjo", "FlowJo's"))
    sections = [Section("Plots", file_sections), Section("Events in each gate", [Table(rows)])]
    record = {
        "lymphofit": __version__,
        "gates": result.gates.to_dict(),
        "files": [vars(file.provenance) | {"events": file.event_count} for file in result.files],
        "populations": table.astype(object).where(table.notna(), None).to_dict("records"),
        "skipped": [error.render(labels) for error in result.skipped],
    }
    files = {
        "gates.toml": result.gates.to_toml(),
        "populations.csv": encode_csv(table),
        "result.json": encode_result_json(record),
    }
    inputs = [get_container_file(file.path) for file in result.files]
    inputs += [result.gates.file] if result.gates.file else []
    provenance = Provenance(format_methods(result), facts=result.facts, inputs=inputs)
    return Report("Gates", result.verdict.relabel(labels), sections, files, provenance)


def format_methods(result: GatingResult) -> str:
    if not result.suggested_steps:
        return f"Gates ({result.facts['Gates']}) were applied to each file's linear values."
    steps = "; ".join(_METHODS_BY_STEP[step] for step in result.suggested_steps)
    return f"Gates were set automatically, and adjusted to each file where needed: {steps}."


def _build_file_section(
    file: GatedSample, flags: list[GateQualityFlag], collapsed: bool
) -> Section:
    blocks: list[Block] = [f"Gate {flag.gate}: {flag.reason}." for flag in flags]
    if panels := [_build_panel(file, plot, {flag.gate for flag in flags}) for plot in file.plots]:
        resolve = {"scale": {"color": "independent"}}
        chart = {"concat": panels, "columns": _PANELS_PER_ROW, "resolve": resolve}
        caption = "Each plot shows the parent's events. Those beyond an axis lie on its edge."
        blocks.append(Figure(f"Gates on {file.name}", chart, caption))
    return Section(file.name, blocks, collapsed, "needs a look" if flags else "")


def _build_panel(file: GatedSample, plot: DensityPlot, flagged_gates: set[str]) -> Spec:
    size = {"width": _PANEL_PIXELS, "height": _PANEL_PIXELS}
    image = build_density_layer(plot.counts, _PANEL_PIXELS)
    names = list(plot.outlines)
    x, y = np.concatenate(list(plot.outlines.values())).T
    gates = np.repeat(names, [len(outline) for outline in plot.outlines.values()])
    colours = build_ramp(len(names)) if len(names) > 1 else [VERMILION]
    outlines = build_data(x=x, y=y, gate=gates, turn=np.arange(len(gates))) | build_layer(
        {"type": "line", "interpolate": "linear-closed", "clip": True, "strokeWidth": 1.8},
        x=encode_axis("x", plot.x),
        y=encode_axis("y", plot.y),
        order=encode_number("turn"),
        color=encode_colour("gate", dict(zip(names, colours, strict=True)), legend=None),
        tooltip=encode_category("gate"),
    )
    title = {
        "text": list(_format_title_lines(file, names, flagged_gates)),
        "subtitle": f"of {plot.parent or 'all events'}",
        "fontSize": 12,
        "color": VERMILION if flagged_gates & set(names) else INK,
        "frame": "group",
        "limit": _PANEL_PIXELS + 60,
    }
    return {"title": title, **size, "layer": [image, outlines]}


def build_density_layer(counts: np.ndarray, pixel_count: int) -> Spec:
    """Return a layer that fills a square panel with the histogram `counts`, as [x bin, y bin]."""
    mark = {"type": "image", "width": pixel_count, "height": pixel_count, "aspect": False}
    mark |= {"smooth": False, "x": 0, "y": 0, "align": "left", "baseline": "top"}
    data = {"data": {"values": [{"image": _encode_density_image(counts)}]}}
    return data | build_layer(mark, url=encode_category("image"))


def _encode_density_image(counts: np.ndarray) -> str:
    """Return `counts` as a PNG data URI: darker where denser, and white where empty."""
    darkness = np.log(counts.clip(1)) / np.log(counts.max(initial=2))
    shades = np.where(counts > 0, 1 + np.round(darkness * (_SHADE_COUNT - 1)), 0)
    image = Image.fromarray(np.ascontiguousarray(shades.T[::-1], np.uint8))
    palette = np.vstack([_WHITE, np.linspace(_LIGHTEST, _DARKEST, _SHADE_COUNT, dtype=int)])
    image.putpalette(bytes(palette.ravel().tolist()))
    image.save(buffer := BytesIO(), "PNG")
    return f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"


def _format_title_lines(file: GatedSample, names: list[str], flagged: set[str]) -> Iterator[str]:
    for name in names[:_MAX_TITLED_GATES]:
        short_name = name.rpartition("/")[2] if file.tree.get_path(name) == name else name
        percent = file.compute_percent_of_parent(name)
        suffix = "" if np.isnan(percent) else f" ({percent:.3g}%)"
        yield f"{'Check ' if name in flagged else ''}{short_name}: {file.counts[name]:,}{suffix}"
    if len(names) > _MAX_TITLED_GATES:
        yield f"and {len(names) - _MAX_TITLED_GATES} more"


def encode_axis(field: str, axis: PlotAxis) -> Spec:
    ticks = axis.ticks
    positions, labels = (msgspec.json.encode([*part]).decode() for part in (ticks, ticks.values()))
    guide = {"values": list(ticks), "labelExpr": f"{labels}[indexof({positions}, datum.value)]"}
    scale = {"domain": [axis.low, axis.high], "nice": False, "zero": False}
    return encode_number(field, axis.label, scale=scale, axis=guide | {"zindex": 1})
