"""The axes, sizes and colours that the figures of modes have in common."""

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.report.figure import Spec, encode_number
from lymphofit.report.palette import BLUE, VERMILION

SCALE_COLOURS = {"log": VERMILION, "linear": BLUE}
PANEL_SIZE: Spec = {"width": 250, "height": 180}
_IS_FIXED_POINT = "datum.value == 0 || inrange(abs(datum.value), [0.001, 999999])"
TICK_LABELS: Spec = {
    "labelExpr": f"format(datum.value, {_IS_FIXED_POINT} ? ',.4~r' : '.3~e')",
    "labelOverlap": True,
    "labelSeparation": 6,
    "labelFlush": False,
}


def build_log_axis(field: str, title: str | None, values: ArrayLike) -> Spec:
    """Return a log axis over exactly the range of `values`, with fewer ticks the wider it is."""
    low, high = float(np.min(np.asarray(values))), float(np.max(np.asarray(values)))
    decades = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    steps = [1] if high / low > 300 else [1, 2, 5] if high / low > 8 else np.arange(1, 10, 0.5)
    ticks = np.outer(10**decades, steps).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis = TICK_LABELS | ({"values": ticks.tolist()} if len(ticks) > 1 else {})
    scale = {"type": "log", "domain": [low, high], "nice": False}
    return encode_number(field, title, scale=scale, axis=axis)
