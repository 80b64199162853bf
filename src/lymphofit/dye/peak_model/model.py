"""The dye model: a mixture of peaks, each half as bright as the previous one.

Staining spreads a peak by a constant factor, and autofluorescence and compensation add noise of
constant size. On the axis asinh((x − background) / knee) the two add up to one width for every
peak (Rocke and Durbin's two-component model), and negative values need no special handling.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints

# The column indices of a parameter table. All parameters but TAILS and BACKGROUND are logs.
(
    LEVEL,  # the dye in the brightest peak
    STEP,  # its decrease from one peak to the next
    WIDTH,  # a peak's standard deviation
    TAILS,  # peaks are logistic where this is very negative, and normal where very positive
    BACKGROUND,
    KNEE,  # the dye at which the spreads from staining and from the background are equal
    FIRST_OFFSET,  # the first peak's excess brightness: undivided cells retain more dye
    FIRST_WIDTH,  # the first peak's relative width: resting cells often vary less
) = range(8)
PEAK_COUNT = 17  # more halvings than any cytometer resolves, so the last peak is pure background

# expit(_LINEAR z + _CUBIC z³) is the normal distribution function to within 0.0002.
_LINEAR, _CUBIC = 1.5976, 0.070566
_MAX_OUTLIER_FRACTION = 0.02  # more would let the uniform component replace real peaks
_OPEN_BIN_FRACTION = 0.1  # of the outliers in each open bin, besides its uniform part of the rest
_PEAK_INDICES = np.arange(PEAK_COUNT)


@dataclass(frozen=True)
class PeakModel:
    """One mixture per row of `parameters`, binned at `edges`. The two end bins are open."""

    parameters: Floats
    edges: Floats
    first_peak: Ints  # [well]: the index of the first peak of cells; brighter ones are aggregates

    def _get_column(self, index: int) -> Floats:
        return self.parameters[:, index, None]

    @property
    def is_leading(self) -> Bools:
        """[well, peak]: true for the first peak and its aggregates."""
        return self.first_peak[:, None] >= _PEAK_INDICES

    @property
    def dye(self) -> Floats:
        """[well, peak]: the intensity above the background."""
        return self._halvings * np.exp(self._get_column(FIRST_OFFSET) * self.is_leading)

    @property
    def positions(self) -> Floats:
        """[well, peak]: the intensity at each peak's centre."""
        return self._get_column(BACKGROUND) + self.dye

    @property
    def separations(self) -> Floats:
        """[well, peak]: the distance to the next peak, in standard deviations of divided cells."""
        return -np.diff(np.arcsinh(self._halvings / self._knee)) / np.exp(self._get_column(WIDTH))

    @cached_property
    def shapes(self) -> Floats:
        """[well, peak, bin]: bin probabilities. An extra, uniform component holds outliers."""
        peaks = _convert_to_bins(self._cdf, total=1)
        outliers = np.full_like(peaks[:, :1], (1 - 2 * _OPEN_BIN_FRACTION) / peaks.shape[2])
        outliers[..., [0, -1]] += _OPEN_BIN_FRACTION
        return np.concatenate([np.maximum(peaks, 1e-9), outliers], axis=1)

    def compute_jacobian(self, sizes: Floats) -> Floats:
        """Return the derivatives of the expected counts at `sizes`, as [well, parameter, bin]."""
        z, is_leading = self._z_scores, self.is_leading
        logistic = self._cdf * (1 - self._cdf) * sizes[:, :PEAK_COUNT, None].astype(np.float32)
        density = logistic * (_LINEAR + 3 * self._cubic * z * z)
        gain = np.tanh(self._centres)  # d centre / d log dye: 1 if bright, 0 in the background
        moments = np.stack([np.ones_like(gain), gain, gain * _PEAK_INDICES, gain * is_leading], 1)
        moments /= self._widths[:, None]
        total, by_level, by_step, by_first = np.moveaxis(moments.astype(np.float32) @ density, 1, 0)
        by_width = -density * z
        cubic_slope = self._cubic * (1 - self._cubic / _CUBIC)
        derivatives = {
            LEVEL: -by_level,
            STEP: by_step,
            WIDTH: by_width.sum(axis=1),
            TAILS: cubic_slope[:, 0] * (logistic * z * z * z).sum(axis=1),
            BACKGROUND: -total / (self._knee * np.cosh(self._axis)),
            KNEE: by_level - total * np.tanh(self._axis),
            FIRST_OFFSET: -by_first,
            FIRST_WIDTH: (is_leading[:, None].astype(np.float32) @ by_width)[:, 0],
        }
        return _convert_to_bins(np.stack(list(derivatives.values()), axis=1), total=0)

    @property
    def _knee(self) -> Floats:
        return np.exp(self._get_column(KNEE))

    @property
    def _halvings(self) -> Floats:
        return np.exp(self._get_column(LEVEL) - self._get_column(STEP) * _PEAK_INDICES)

    @cached_property
    def _widths(self) -> Floats:
        return np.exp(self._get_column(WIDTH) + self._get_column(FIRST_WIDTH) * self.is_leading)

    @cached_property
    def _axis(self) -> Floats:
        return np.arcsinh((self.edges - self._get_column(BACKGROUND)) / self._knee)

    @cached_property
    def _centres(self) -> Floats:
        return np.arcsinh(self.dye / self._knee)

    @cached_property
    def _cubic(self) -> np.ndarray:
        return (_CUBIC / (1 + np.exp(-self._get_column(TAILS))))[..., None].astype(np.float32)

    @cached_property
    def _z_scores(self) -> np.ndarray:
        terms = self._axis[:, None], self._centres[..., None], 1 / self._widths[..., None]
        axis, centres, inverse_widths = (term.astype(np.float32) for term in terms)
        return (axis - centres) * inverse_widths

    @cached_property
    def _cdf(self) -> Floats:
        z = self._z_scores
        return 0.5 + 0.5 * np.tanh(z * (_LINEAR / 2 + self._cubic / 2 * z * z))


def _convert_to_bins(cdf: Floats, total: float) -> Floats:
    """Convert `cdf` at each edge to the mass in each bin, in single precision for speed."""
    bins = np.empty((*cdf.shape[:-1], cdf.shape[-1] + 1), np.float32)
    bins[..., :-1], bins[..., -1] = cdf, total
    bins[..., 1:] -= cdf
    return bins


def compute_expected_counts(sizes: Floats, shapes: Floats) -> Floats:
    """Return the events that peaks of `sizes` and `shapes` put in each bin, as [well, bin]."""
    return np.matmul(sizes[..., None, :], shapes, dtype=shapes.dtype)[..., 0, :]


def estimate_peak_sizes(
    counts: Floats, shapes: Floats, iterations: int, start: Floats | None = None
) -> Floats:
    """Return the events in each peak, as [well, peak], by expectation–maximisation."""
    total = counts.sum(axis=-1)
    sizes = np.outer(total, np.ones(PEAK_COUNT + 1)) / PEAK_COUNT if start is None else start
    counts = counts.astype(np.float32)
    for _ in range(iterations):
        ratios = counts / compute_expected_counts(sizes, shapes)
        sizes = sizes * (shapes @ ratios[..., None])[..., 0] + 1e-6
        sizes[:, PEAK_COUNT] = np.minimum(sizes[:, PEAK_COUNT], _MAX_OUTLIER_FRACTION * total)
    return sizes


def compute_log_likelihood(counts: Floats, sizes: Floats, shapes: Floats) -> Floats:
    """Return the multinomial log-likelihood of each well's `counts`, up to a constant."""
    probabilities = compute_expected_counts(sizes / sizes.sum(axis=1, keepdims=True), shapes)
    return (counts * np.log(probabilities, dtype=float)).sum(axis=1)
