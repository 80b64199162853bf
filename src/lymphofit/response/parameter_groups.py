"""Groups of parameters that are tested and shared together. Most define a timer."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lymphofit.arrays import Floats

# SciPy has one, but is slow to import.
compute_normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])


@dataclass(frozen=True)
class ParameterGroup:
    """The parameters that describe one property of the cells."""

    name: str
    label: str  # for biologists: "time to first division"
    parameters: tuple[str, ...]  # the centre comes first
    increase_text: str  # the meaning of a larger centre: "cells die later"
    decrease_text: str
    is_death: bool = False

    @property
    def centre(self) -> str:
        return self.parameters[0]

    def describe_change(self, ratio: float) -> str:
        """Return the biological meaning of multiplying the centre by `ratio`."""
        return self.increase_text if ratio > 1 else self.decrease_text


@dataclass(frozen=True)
class Timer(ParameterGroup):
    """A log-normal time to an event. Its parameters are the median, and the SD of the log."""

    def to_scores(self, values: Mapping[str, float], hours: Floats) -> Floats:
        """Return the standard normal score of each of `hours`."""
        median, sigma = self._get_shape(values)
        return np.log(np.maximum(hours, 1e-300) / median) / sigma

    def to_hours(self, values: Mapping[str, float], scores: Floats) -> Floats:
        """Invert `to_scores`."""
        median, sigma = self._get_shape(values)
        return median * np.exp(sigma * scores)

    def compute_cdf(self, values: Mapping[str, float], hours: Floats) -> Floats:
        """Return the fraction of cells whose event has occurred by each of `hours`."""
        return compute_normal_cdf(self.to_scores(values, hours))

    def compute_density(self, values: Mapping[str, float], hours: Floats) -> Floats:
        """Return the probability density, per hour, at each of `hours`."""
        width = self._get_shape(values)[1] * np.maximum(hours, 1e-300)
        return compute_normal_density(self.to_scores(values, hours)) / width

    def _get_shape(self, values: Mapping[str, float]) -> tuple[float, float]:
        return values[self.parameters[0]], values[self.parameters[1]]


@dataclass(frozen=True)
class NormalTimer(Timer):
    """A normal time truncated at 0. Its parameters are the mean and SD before truncation."""

    def to_scores(self, values: Mapping[str, float], hours: Floats) -> Floats:
        centre, width = self._get_shape(values)
        return (hours - centre) / width

    def to_hours(self, values: Mapping[str, float], scores: Floats) -> Floats:
        centre, width = self._get_shape(values)
        return centre + width * scores

    def compute_cdf(self, values: Mapping[str, float], hours: Floats) -> Floats:
        survival = compute_normal_cdf(-self.to_scores(values, hours))
        return 1 - survival / self._compute_positive_mass(values)

    def compute_density(self, values: Mapping[str, float], hours: Floats) -> Floats:
        density = compute_normal_density(self.to_scores(values, hours))
        return density / self._get_shape(values)[1] / self._compute_positive_mass(values)

    def _compute_positive_mass(self, values: Mapping[str, float]) -> Floats:
        centre, width = self._get_shape(values)
        return compute_normal_cdf(centre / width)


def compute_normal_density(scores: Floats) -> Floats:
    return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
