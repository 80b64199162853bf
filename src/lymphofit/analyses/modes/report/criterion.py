"""The graphical test of Erez et al. (2018): a density has an extremum where two curves cross."""

import numpy as np

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.report.axes import PANEL_SIZE, SCALE_COLOURS, build_log_axis
from lymphofit.mixtures.criteria import curves
from lymphofit.mixtures.mixture import SCALES
from lymphofit.report.figure import Figure, build_data, build_layer, encode_colour
from lymphofit.report.palette import GREY

_COLOURS = {"A": GREY, "B3 (log)": SCALE_COLOURS["log"], "B1 (linear)": SCALE_COLOURS["linear"]}
_PADDING = 0.2  # in ln I, beyond the outermost crossing


def build_criterion_figure(check: ModeCheck) -> Figure:
    pair, names = check.two_components, list(_COLOURS)
    crossings_by_scale = [pair.find_stationary_points(scale) for scale in SCALES]
    crossings = np.concatenate(crossings_by_scale)
    low, high = min(*crossings, *pair.means) - _PADDING, max(*crossings, *pair.means) + _PADDING
    # B1 and B3 tend to zero and to infinity at the components' peaks, which need a finer grid.
    poles = np.concatenate([pair.get_component_peaks(scale) for scale in SCALES])
    near_poles = poles[:, None] + [-1e-2, -1e-3, -1e-5, 1e-5, 1e-3, 1e-2]
    y = np.union1d(np.linspace(low, high, 240), near_poles)
    y = y[(y >= low) & (y <= high)]
    a, b1, b3 = curves(pair, y)
    values = np.concatenate([a, b3, b1])
    is_drawn = (values > 0) & np.isfinite(values)
    lines = build_data(
        x=np.tile(np.exp(y), 3)[is_drawn],
        y=np.clip(values[is_drawn], 1e-9, 1e9),
        curve=np.repeat(names, len(y))[is_drawn],
    )
    heights = np.clip(curves(pair, crossings).a, 1e-6, 1e6)  # beyond, B is practically vertical
    crossed_curves = np.repeat(names[1:], list(map(len, crossings_by_scale)))
    points = build_data(x=np.exp(crossings), y=heights, curve=crossed_curves)
    encoding = {
        "x": build_log_axis("x", check.name, np.exp(y)),
        "y": build_log_axis("y", None, np.clip([*heights / 3, *heights * 3, 0.01, 100], 1e-6, 1e6)),
        "color": encode_colour("curve", _COLOURS, legend={"orient": "top"}),
    }
    layers = [
        lines | build_layer({"type": "line", "clip": True}),
        points | build_layer({"type": "circle", "size": 60, "opacity": 1}),
    ]
    caption = (
        "For two components. A curve that meets A three times has two modes on its scale."
        " A dot at the edge marks a meeting beyond it."
    )
    chart = {**PANEL_SIZE, "height": 155, "encoding": encoding, "layer": layers}
    return Figure("The paper's graphical test", chart, caption)
