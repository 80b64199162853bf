"""The intensity axis of histograms for print, with minor ticks and raised exponents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lymphofit.analyses.count.report.peaks import find_span
from lymphofit.arrays import Floats, Ints
from lymphofit.dye.quality.peaks import Peaks
from lymphofit.report.figure import Spec, build_layer, encode_number

_MAX_LOG_RANGE = 700  # over nine generations; dimmer events lie on the linear part
_MARGIN = 1.1
_TICK_SIZE, _MINOR_TICK_SIZE = 5, 2.5  # pixels


@dataclass(frozen=True)
class DyeAxis:
    """A symmetric-log axis from `low` to `high`, which is linear within `constant` of 0."""

    title: str
    low: float
    high: float
    constant: float

    @classmethod
    def from_peaks(cls, title: str, wells: Sequence[Peaks]) -> Self:
        spans = np.array([find_span(peaks) for peaks in wells])
        low, high = float(spans.min()), float(spans.max())
        if low > 0 and (gap := np.floor(np.log10(high)) - np.ceil(np.log10(low))) < 1:
            # Two powers of 10 are needed to read the axis.
            high = 10 ** np.ceil(np.log10(high)) * _MARGIN
            low = 10 ** np.floor(np.log10(low)) / _MARGIN if gap < 0 else low
        noise = min(peaks.linear_width for peaks in wells) / 2 if low <= 0 else 0
        return cls(title, low, high, max(noise, high / _MAX_LOG_RANGE))

    def build_edges(self, bin_count: int) -> Floats:
        """Return bin edges of nearly equal width. Unlike the axis's, their spacing has no kink."""
        low, high = np.arcsinh(np.array([self.low, self.high]) / self.constant)
        return self.constant * np.sinh(np.linspace(low, high, bin_count + 1))

    def encode_x(self) -> Spec:
        ticks = np.outer(10.0 ** np.arange(-3, 10), range(1, 10)).ravel()
        ticks = ticks[(ticks >= max(self.low, self.constant)) & (ticks <= self.high)]
        is_labelled = (
            f"indexof({[0, *(10.0 ** self._list_exponents()).tolist()]}, datum.value) >= 0"
        )
        axis = {
            "values": [0] * (self.low < 0) + ticks.tolist(),
            "labelExpr": f"datum.value == 0 ? '0' : {is_labelled} ? '10' : ''",
            "tickSize": {
                "condition": {"test": is_labelled, "value": _TICK_SIZE},
                "value": _MINOR_TICK_SIZE,
            },
            "tickCount": ticks.size + 1,
            "labelPadding": 4,
            "labelOverlap": False,
        }
        scale = {"type": "symlog", "constant": self.constant, "domain": [self.low, self.high]}
        return encode_number("x", self.title, scale=scale | {"nice": False}, axis=axis)

    def build_exponent_traces(self) -> list[Spec]:
        """Return the exponents as data: many fonts lack most of the superscript digits."""
        return [
            {"kind": "exponent", "x": [10.0**exponent], "y": [0.0], "text": str(exponent)}
            for exponent in self._list_exponents().tolist()
        ]

    def build_exponent_layer(self) -> Spec:
        mark = {"type": "text", "align": "left", "y": "height", "dx": 7, "dy": 11, "fontSize": 8}
        is_exponent = "datum.kind == 'exponent'"
        return build_layer(
            mark | {"color": "black"}, is_exponent, x=self.encode_x(), text={"field": "text"}
        )

    def _list_exponents(self) -> Ints:
        # On the linear part, a label would collide with that of 0.
        lowest = np.ceil(np.log10(max(self.low, self.constant * (2 if self.low < 0 else 1))))
        return np.arange(lowest, np.log10(self.high)).astype(int)
