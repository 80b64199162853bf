"""The figures of a ratio: its densities, its two gates, and their mutual information."""

import numpy as np
import pandas as pd

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.ratio import RatioCheck
from lymphofit.analyses.modes.report import densities
from lymphofit.analyses.modes.report.axes import build_log_axis
from lymphofit.arrays import Floats
from lymphofit.mixtures.mixture import SCALES
from lymphofit.mixtures.splits import RatioGating
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import BLUE, GREEN, GREY, INK, PURPLE

_GATE_COLOUR = encode_colour("gate", {"vertical": PURPLE, "diagonal": GREEN}, "Gate")
_JOINT_SIZE, _MARGINAL_SIZE = 280, 55


def build_ratio_figures(ratio: RatioCheck) -> list[Figure]:
    figures = [_build_comparison_figure(ratio)]
    if gating := ratio.gating:
        figures.append(_build_joint_figure(gating, ratio.before.name, ratio.reference))
        if gating.splits:
            figures.append(_build_sides_figure(gating, ratio.reference))
    return figures


def build_information_figure(gates: pd.DataFrame) -> Figure:
    chart = build_data(**gates[["file", "channel", "gate", "information"]]) | build_layer(
        {"type": "line", "point": True},
        x=encode_category("file", axis={"labelAngle": -45}),
        y=encode_number("information", "Mutual information (bits)"),
        color=_GATE_COLOUR,
        detail=encode_category("channel"),
    )
    caption = "The same gates in all files. A low value means that the gate ignores the reference."
    size = {"width": min(900, max(300, 30 * gates.file.nunique())), "height": 190}
    return Figure("What each gate tells about the reference", chart | size, caption)


def _build_comparison_figure(ratio: RatioCheck) -> Figure:
    caption = (
        "P(ln I) is red and Q(I) blue, each relative to its highest mode. Dots are the events and"
        " lines the fit; ▲ marks a mode and ▼ an antimode."
    )
    panels = [
        _build_density_panel(ratio.before, "Before"),
        _build_density_panel(ratio.after, "After"),
    ]
    return Figure("Before and after the ratio", {"hconcat": panels}, caption)


def _build_density_panel(check: ModeCheck, title: str) -> Spec:
    x, layers = densities.build_intensity_grid(check), []
    for scale in SCALES:
        peaks = densities.get_mode_intensities(check, scale)
        unit = densities.compute_fitted_density(check, scale, np.clip(peaks, x[0], x[-1])).max()
        layers += densities.build_density_layers(check, scale, x, unit)
    encoding = {
        "x": build_log_axis("x", check.name, x),
        "y": encode_number("y", "Relative density", scale={"domain": [0, 1.3]}),
    }
    title = f"{title}: {check.verdict}"
    return {"title": title, "width": 440, "height": 200, "encoding": encoding, "layer": layers}


def _build_joint_figure(gating: RatioGating, marker: str, reference: str) -> Figure:
    counts, (x, y) = gating.joint_counts, gating.joint_edges  # the edges of the bins
    i, j = np.nonzero(counts)
    cells = build_data(x=x[i], x2=x[i + 1], y=y[j], y2=y[j + 1], events=counts[i, j])
    shades = {"type": "sqrt", "range": ["#eef4fa", BLUE, INK]}
    fill = encode_number("events", scale=shades, legend=None)
    layers = [cells | build_layer("rect", x2={"field": "x2"}, y2={"field": "y2"}, fill=fill)]
    line = {"type": "line", "clip": True, "strokeDash": [6, 3]}
    colour = _GATE_COLOUR | {"legend": {"orient": "bottom"}}
    for gate, split in gating.splits.items():
        x_ends = split.threshold * (y[[0, -1]] if gate == "diagonal" else np.ones(2))
        data = build_data(x=x_ends, y=y[[0, -1]], gate=[gate] * 2)
        layers.append(data | build_layer(line, color=colour))
    encoding = {"x": build_log_axis("x", marker, x), "y": build_log_axis("y", reference, y)}
    joint = {"width": _JOINT_SIZE, "height": _JOINT_SIZE, "encoding": encoding, "layer": layers}
    top = _build_marginal("x", x, counts.sum(axis=1)) | {
        "width": _JOINT_SIZE,
        "height": _MARGINAL_SIZE,
    }
    right = _build_marginal("y", y, counts.sum(axis=0)) | {
        "width": _MARGINAL_SIZE,
        "height": _JOINT_SIZE,
    }
    layout = {"spacing": 4, "bounds": "flush"}
    chart = {"vconcat": [top, {"hconcat": [joint, right], **layout}], **layout}
    caption = "Cells to the right of a gate are active."
    return Figure("The marker against the reference", chart, caption)


def _build_marginal(axis: str, edges: Floats, counts: Floats) -> Spec:
    """Return a histogram along `axis`, which is "x" or "y"."""
    count_axis, orientation = ("y", "vertical") if axis == "x" else ("x", "horizontal")
    encoding = {
        axis: build_log_axis("centre", None, edges) | {"axis": None},
        count_axis: encode_number("events", axis=None),
    }
    data = build_data(centre=np.sqrt(edges[:-1] * edges[1:]), events=counts)
    return data | build_layer({"type": "area", "color": GREY, "orient": orientation}, **encoding)


def _build_sides_figure(gating: RatioGating, reference: str) -> Figure:
    edges, splits = gating.reference_edges, gating.splits
    x = np.sqrt(edges[:-1] * edges[1:])
    rows = pd.concat(
        pd.DataFrame({"x": x, "y": 100 * counts / (counts.sum() or 1), "gate": gate, "side": side})
        for gate, split in splits.items()
        for side, counts in (("active", split.active), ("inactive", split.inactive))
    )
    totals = sum(split.active + split.inactive for split in splits.values())
    chart = {
        "width": 340,
        "height": _JOINT_SIZE,
        "encoding": {
            "x": build_log_axis("x", reference, x),
            "y": encode_number("y", "% of that side's cells"),
        },
        "layer": [
            build_data(x=x, y=100 * totals / np.sum(totals))
            | build_layer({"type": "area", "color": GREY, "opacity": 0.25}),
            build_data(**rows)
            | build_layer("line", color=_GATE_COLOUR, strokeDash=encode_category("side", "Side")),
        ],
    }
    caption = "Grey is all cells. If a gate ignores the reference, its two lines coincide."
    return Figure("The reference on each side of each gate", chart, caption)
