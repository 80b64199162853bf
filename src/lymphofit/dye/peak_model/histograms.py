"""The histograms of one staining on a common axis, scaled by its brightest well."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lymphofit.arrays import Floats

BRIGHT_OUTLIER_COUNT = 4  # events, besides the brightest 1%, that may exceed `unit`
_BIN_WIDTH = 0.06  # a twelfth of a generation
_MIN_EDGE, _MAX_EDGE = -0.25, 4  # events beyond these fall in the open bins
_MAX_FIRST_EDGE = 1 / 8  # the axis spans three generations below even a single peak
_LINEAR_WIDTH_RANGE = 2.0**-13, 2.0**-9  # within it, the width follows the negative noise


@dataclass(frozen=True)
class Histograms:
    """`counts[well, bin]` between `edges`, which are multiples of `unit`. The end bins are open."""

    counts: Floats
    edges: Floats
    linear_width: float  # the edges are evenly spaced in asinh(x / linear_width)
    unit: float  # the highest intensity of any well, outliers aside

    @classmethod
    def from_intensities(cls, wells: Sequence[Floats]) -> Histograms:
        """Bin the sorted intensities of each of `wells`, of which some must be positive."""
        unit = max(float(dye[-BRIGHT_OUTLIER_COUNT - len(dye) // 100]) for dye in wells)
        # The dimmest 2% are skipped, because compensation leaves outliers there.
        low = max(min(float(dye[len(dye) // 50 + 1]) for dye in wells) / unit, _MIN_EDGE)
        low -= abs(low) / 2
        minimum = min(min(float(dye[0]) for dye in wells) / unit, _MAX_FIRST_EDGE)
        high = min(max(float(dye[-1]) for dye in wells) / unit, _MAX_EDGE)
        width = np.clip(-low / 2, *_LINEAR_WIDTH_RANGE)
        first, last = np.arcsinh(np.array([max(low, minimum), high]) / width)
        # Events clipped at either end of the detector's range fall in the open bins.
        edges = width * np.sinh(np.arange(last - _BIN_WIDTH / 2, first, -_BIN_WIDTH)[::-1])
        cumulative = [np.searchsorted(dye, edges * unit) for dye in wells]
        counts = np.diff(cumulative, prepend=0, append=[[len(dye)] for dye in wells])
        return cls(counts.astype(float), edges, float(width), unit)
