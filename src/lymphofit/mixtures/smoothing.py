"""Kernel density estimates of P(y), which test valleys without a model.

Gaussian smoothing of y never adds a mode, on either scale. So a valley that is significant at any
bandwidth exists in the population.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import pi, sqrt

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.mixtures.intensities import compute_resolution, get_trimmed_range
from lymphofit.mixtures.mixture import Mixture, Scale, convert_log_density
from lymphofit.mixtures.shape import ModeRules, Shapes

_GRID_SIZE, _BANDWIDTH_COUNT = 512, 8

type _Positions = Sequence[float] | Floats  # the y of a left peak, a valley and a right peak


@dataclass(frozen=True)
class KernelEstimates:
    y: Floats
    cdf: Floats  # empirical
    bandwidths: Floats
    densities: Floats  # [bandwidth, y]
    event_count: int
    noise_limit: float

    @classmethod
    def from_sorted(cls, sorted_y: Floats, noise_limit: float = 0.0) -> KernelEstimates:
        low, high = get_trimmed_range(sorted_y)
        padding, count = (high - low) / 10, len(sorted_y)
        y, step = np.linspace(low - padding, high + padding, _GRID_SIZE, retstep=True)
        cdf = np.searchsorted(sorted_y, np.append(y - step / 2, y[-1] + step / 2)) / count
        bandwidths = np.geomspace(1.5 * compute_resolution(sorted_y), padding, _BANDWIDTH_COUNT)
        lags = np.arange(1 - _GRID_SIZE, _GRID_SIZE)
        kernels = [np.exp(-np.minimum((lags / h) ** 2, 400) / 2) / h for h in bandwidths / step]
        smoothed = np.array([np.convolve(np.diff(cdf), kernel, "valid") for kernel in kernels])
        densities = smoothed / (step * sqrt(2 * pi))
        return cls(y, (cdf[:-1] + cdf[1:]) / 2, bandwidths, densities, count, noise_limit)

    def find_shapes(self, min_z: float) -> list[Shapes]:
        """Return the shapes at each bandwidth, counting only valleys that reach `min_z`."""
        build_rules = partial(ModeRules, self.event_count, self.noise_limit, min_z=min_z)
        return [
            build_rules(partial(self._observe_z, row)).find_shapes(self.y, log_p, self.cdf)
            for row, log_p in enumerate(map(np.log, self.densities))
        ]

    def compute_valley_z(self, mixture: Mixture, scale: Scale, positions: _Positions) -> float:
        """Return the observed z of a valley, at the bandwidth where `mixture` predicts most."""
        y = np.clip(positions, self.y[0], self.y[-1])
        variances = (mixture.widths**2 + self.bandwidths[:, None] ** 2)[..., None]
        normals = np.exp(-((y - mixture.means[:, None]) ** 2) / (2 * variances))
        expected = mixture.weights @ (normals / np.sqrt(2 * pi * variances))
        row = int(self._compute_z(expected, self.bandwidths[:, None], y, scale).argmax())
        return self._observe_z(row, scale, y)

    def _observe_z(self, row: int, scale: Scale, positions: _Positions) -> float:
        density = np.interp(positions, self.y, self.densities[row])
        return float(self._compute_z(density, self.bandwidths[row], np.array(positions), scale))

    def _compute_z(self, density: Floats, bandwidth: Floats, y: Floats, scale: Scale) -> Floats:
        """Return the standard errors by which `density` at `y[1]` is below that at both others.

        The root of (count + 3/8) has a standard error of one half, even for a small count.
        """
        counts = density * self.event_count * 2 * sqrt(pi) * bandwidth + 3 / 8
        weights = np.exp(convert_log_density(np.zeros(3), y - y[1], scale))  # density per event
        roots = np.sqrt(counts * weights)
        return (2 * (roots[..., ::2] - roots[..., 1:2]) / np.sqrt(weights[::2] + 1)).min(axis=-1)
