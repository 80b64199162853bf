"""A log axis of doses that includes dose 0."""

import json
from collections.abc import Mapping

from lymphofit.arrays import Floats
from lymphofit.report.figure import Spec, encode_number

_ZERO_GAP = 0.3  # distance from 0 to the lowest positive dose, as a fraction of the log range
_MAX_TICK_COUNT = 6


def compute_zero_position(doses: Floats) -> float:
    """Return the position of dose 0, given distinct, ascending `doses`."""
    positive = doses[doses > 0]
    return float(positive[0] / max(3, (positive[-1] / positive[0]) ** _ZERO_GAP))


def build_dose_axis(doses: Floats, title: str, labels: Mapping[float, str] | None = None) -> Spec:
    """Return the channel of the field `dose`, in which `compute_zero_position` has replaced 0.

    `labels` replace the numbers of positive doses, as `1:8` does 0.125.
    """
    positive = doses[doses > 0]
    ticks = [compute_zero_position(doses)] if doses[0] == 0 else []
    ticks += positive[:: 1 + positive.size // _MAX_TICK_COUNT].tolist()
    number_format = ".3~r" if positive[0] >= 1e-3 and positive[-1] < 1e6 else ".3~e"
    label = f"datum.value < {positive[0] * 0.99:.6g} ? '0' : format(datum.value, '{number_format}')"
    for dose, text in (labels or {}).items():
        label = f"datum.value == {dose!r} ? {json.dumps(text)} : {label}"
    axis = {"values": ticks, "labelExpr": label, "labelOverlap": "greedy", "labelFlush": False}
    scale = {"type": "log", "nice": False, "padding": 12, "domain": [ticks[0], positive[-1]]}
    return encode_number("dose", title, scale=scale, axis=axis)
