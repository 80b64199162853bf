"""A channel on a logicle axis, as in FlowJo, including the events that a log axis cannot show."""

from collections.abc import Callable

import numpy as np

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.messages import format_intensity
from lymphofit.analyses.modes.report.axes import PANEL_SIZE
from lymphofit.arrays import Floats
from lymphofit.report.figure import Figure, Spec, build_data, build_layer, encode_number
from lymphofit.report.palette import INK, SKY

_DECADES = 4.5  # FlowJo's default
_TOP_FACTOR = 1.3  # the end of the axis, relative to the brightest event
_LINEAR_WIDTH_RANGE = 0.25, 2  # decades; the linear region cannot take over half of the axis
_BIN_COUNT = 70
_MIN_TICK_GAP = 0.06  # of the axis, between 0 and the nearest power of ten


def build_logicle_figure(check: ModeCheck) -> Figure:
    top = _TOP_FACTOR * max(check.quantiles[-1], -check.quantiles[0])
    transform = _build_transform(check.quantiles, top)
    positions = transform(check.quantiles)
    edges = np.linspace(np.quantile(positions, 0.001) - 0.02, 1, _BIN_COUNT + 1)
    percentages = np.diff(np.interp(edges, positions, np.linspace(0, 100, len(positions))))
    area = {"type": "area", "color": SKY, "opacity": 0.6, "line": {"color": INK, "strokeWidth": 1}}
    scale = {"domain": [float(edges[0]), 1], "nice": False}
    x = encode_number("x", check.name, axis=_build_axis(transform, top), scale=scale)
    data = build_data(x=(edges[:-1] + edges[1:]) / 2, y=percentages)
    chart = PANEL_SIZE | data | build_layer(area, x=x, y=encode_number("y", "% of events"))
    caption = "A logicle axis, with the events that a log axis cannot show."
    return Figure("As FlowJo would show it", chart, caption)


def _build_transform(quantiles: Floats, top: float) -> Callable[[Floats], Floats]:
    """Return the map from intensities to positions from 0 to 1, which ends at `top`."""
    from flowutils.transforms import logicle

    # Parks et al. (2006) set the linear region's width by the 5th percentile of the negatives.
    negatives = quantiles[quantiles < 0]
    noise = -np.quantile(negatives, 0.05) if len(negatives) else top * 10**-_DECADES
    width = float(np.clip((_DECADES - np.log10(top / noise)) / 2, *_LINEAR_WIDTH_RANGE))
    return lambda values: logicle(values / top, None, t=1, m=_DECADES, w=width, a=0)


def _build_axis(transform: Callable[[Floats], Floats], top: float) -> Spec:
    powers = 10 ** np.arange(np.floor(np.log10(top)), np.log10(top) - 6, -1)
    powers = powers[transform(powers) - transform(np.zeros(1)) > _MIN_TICK_GAP]
    ticks = np.concatenate([-powers, [0], powers])
    cases = "".join(
        f"abs(datum.value - {position}) < 1e-6 ? '{format_intensity(tick)}' : "
        for position, tick in zip(transform(ticks), ticks, strict=True)
    )
    return {"values": transform(ticks).tolist(), "labelExpr": f"{cases}''", "labelFlush": False}
