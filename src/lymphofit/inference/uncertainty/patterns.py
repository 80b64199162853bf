"""The three correlation patterns of the model's offsets. Each takes time linear in the harvests.

A pattern is a linear map of independent normal *sources*, `[time + 2, group]`: one for each sample,
and one more at either end of the time course.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.inference.uncertainty.harvests import GENERATION_CORRELATION

_PERSISTENT_CORRELATION = 0.4  # between adjacent generations, in public workbooks


class Pattern(NamedTuple):
    """A persistent pattern averages three harvests' sources, so adjacent ones correlate by 2/3."""

    between_groups: Floats  # the correlation matrix within a harvest
    root: np.ndarray  # its Cholesky factor
    is_persistent: bool

    @property
    def between_harvests(self) -> float:
        return 2 / 3 if self.is_persistent else 0.0

    def compute_offsets(self, sources: Floats) -> Floats:
        """Return the offsets `[time, group, …]` that `sources` cause."""
        if self.is_persistent:
            return self.root @ ((sources[:-2] + sources[1:-1] + sources[2:]) / np.sqrt(3))
        return self.root @ sources[1:-1]

    def compute_loadings(self, influence: Floats) -> Floats:
        """Return each source's effect on a quantity that the samples affect by `influence`."""
        mixed = self.root.T @ influence
        loadings = np.zeros((len(mixed) + 2, *mixed.shape[1:]))
        loadings[1:-1] = mixed
        if self.is_persistent:
            loadings[:-2] += mixed
            loadings[2:] += mixed
            loadings /= np.sqrt(3)
        return loadings


def build_patterns(distance: Floats) -> list[Pattern]:
    """Return the patterns: independent, correlated within a harvest, and persistent."""
    kinds = ((0.0, False), (GENERATION_CORRELATION, False), (_PERSISTENT_CORRELATION, True))
    matrices = ((r**distance, persists) for r, persists in kinds)
    return [Pattern(matrix, np.linalg.cholesky(matrix), persists) for matrix, persists in matrices]
