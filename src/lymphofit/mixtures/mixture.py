"""Log-normal mixtures, and their exact modes on the log and the linear scale.

Throughout, y = ln I. If y has the density P(y), then I has the density Q(I) = exp(-y) P(y).
"""

from dataclasses import dataclass
from math import log, pi
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from lymphofit.arrays import Floats
from lymphofit.errors import InputError

type Scale = Literal["log", "linear"]
SCALES: tuple[Scale, Scale] = ("log", "linear")

_BISECTION_COUNT = 40  # reaches the last digit from a bracket of a fiftieth of a width


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of normal components of y = ln I. `Mixture.of` builds one from intensities.

    Attributes
    ----------
    weights
        Each component's fraction of the events.
    means, widths
        Each component's mean and standard deviation in y.
    """

    weights: Floats
    means: Floats
    widths: Floats

    @classmethod
    def of(cls, weights: ArrayLike, centres: ArrayLike, widths: ArrayLike) -> Mixture:
        """Build a mixture from one positive value of each parameter per component.

        Parameters
        ----------
        weights
            Relative weights, which are normalised to a sum of 1.
        centres
            Median intensities.
        widths
            Standard deviations in ln I.

        Returns
        -------
        Mixture
            With its components in order of their centres.
        """
        arrays = [np.atleast_1d(np.asarray(values, float)) for values in (weights, centres, widths)]
        if len({array.shape for array in arrays}) > 1 or not (np.array(arrays) > 0).all():
            cause = "Weights, centres and widths must be positive and equally many."
            raise InputError(cause, "Give one of each per component.")
        return cls(arrays[0] / arrays[0].sum(), np.log(arrays[1]), arrays[2]).sort_components()

    def __len__(self) -> int:
        return len(self.weights)

    def modes(self, scale: Scale) -> Floats:
        """Locate every local maximum of the density, however slight.

        Parameters
        ----------
        scale
            "log" for the density of ln I, or "linear" for that of I.

        Returns
        -------
        numpy.ndarray
            The intensities of the maxima, in increasing order.
        """
        return np.exp(self.find_stationary_points(scale)[::2])

    def antimodes(self, scale: Scale) -> Floats:
        """Return the intensities of the local minima between the `modes` on `scale`."""
        return np.exp(self.find_stationary_points(scale)[1::2])

    def sort_components(self) -> Mixture:
        order = np.argsort(self.means)
        return Mixture(self.weights[order], self.means[order], self.widths[order])

    def compute_log_terms(self, y: ArrayLike) -> Floats:
        """Return the logarithm of each weighted component of P(y), along a new first axis."""
        z = self._standardise_values(y)
        return np.log(self.weights / self.widths)[:, None] - (z * z + log(2 * pi)) / 2

    def compute_log_density(self, y: ArrayLike, scale: Scale = "log") -> Floats:
        """Return ln P(y), or on the linear scale ln Q at I = exp(y)."""
        return convert_log_density(np.logaddexp.reduce(self.compute_log_terms(y)), y, scale)

    def compute_cdf(self, y: ArrayLike) -> Floats:
        return self.weights @ ndtr(self._standardise_values(y))

    def compute_slope(self, y: ArrayLike) -> Floats:
        """Return d ln P / dy. P is stationary where this is 0, and Q where it is 1."""
        responsibilities = np.exp(self.compute_log_terms(y) - self.compute_log_density(y))
        slopes = (self.means[:, None] - np.asarray(y, float)) / self.widths[:, None] ** 2
        return (responsibilities * slopes).sum(axis=0)

    def get_component_peaks(self, scale: Scale) -> Floats:
        """Return the y of each component's own peak. Along y, Q is a normal mixture too."""
        return self.means - (scale == "linear") * self.widths**2

    def find_stationary_points(self, scale: Scale) -> Floats:
        """Return the y of every mode and antimode, in order. The first and last are modes."""
        peaks, target = self.get_component_peaks(scale), float(scale == "linear")
        grid = peaks[:, None] + self.widths[:, None] * np.linspace(-8, 8, 801)
        # At most one root lies between the turning points of two components, so none is missed.
        turning_points = find_turning_points(peaks, self.widths) if len(self) == 2 else np.empty(0)
        knots = np.union1d(grid, turning_points)
        is_rising = self.compute_slope(knots) > target
        brackets = np.flatnonzero(is_rising[:-1] != is_rising[1:])
        low, high = knots[brackets], knots[brackets + 1]
        for _ in range(_BISECTION_COUNT):  # SciPy's root finders import as slowly as five checks
            middle = (low + high) / 2
            is_below = (self.compute_slope(middle) > target) == is_rising[brackets]
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return (low + high) / 2

    def to_dict(self) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in vars(self).items()}

    def _standardise_values(self, y: ArrayLike) -> Floats:
        return (np.asarray(y, float) - self.means[:, None]) / self.widths[:, None]


def convert_log_density(log_p: Floats, y: ArrayLike, scale: Scale) -> Floats:
    """Convert `log_p`, which is ln P(y), to the log density on `scale`."""
    return log_p - np.asarray(y) if scale == "linear" else log_p


def find_turning_points(peaks: Floats, widths: Floats) -> Floats:
    """Return the two y, if any, between which two components can have their antimode."""
    distance = peaks[1] - peaks[0]
    a, b = (distance / widths) ** 2
    roots = np.roots([b - a, a - 2 * b, b, -1])  # t (1 - t) (b + (a - b) t) = 1
    interior = roots.real[(roots.imag == 0) & (roots.real > 0) & (roots.real < 1)]
    return np.sort(peaks[0] + distance * interior) if len(interior) == 2 else np.empty(0)
