"""The interface of the function that the optimiser minimises.

A cost is a sum of squares over blocks. A point is `[block, coordinate]`. Blocks are coupled only
through the shared coordinates, which have one value in every block where they are free.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from lymphofit.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Region:
    """The box bounds of a point. One unit should be a large step along any coordinate."""

    lower: Floats
    upper: Floats
    start: Floats  # [side, block, coordinate]: the range in which starts are drawn
    shared: Bools  # by coordinate

    @cached_property
    def is_free(self) -> Bools:
        return self.lower < self.upper

    def select_block(self, block: int) -> Region:
        blocks = slice(block, block + 1)
        return Region(self.lower[blocks], self.upper[blocks], self.start[:, blocks], self.shared)


class Objective(Protocol):
    @property
    def region(self) -> Region: ...

    def compute_grams(self, points: Floats, rows: Ints) -> Floats:
        """Return [r J]ᵀ[r J] by row and block: the cost, half its gradient, and its curvature.

        `points` is a batch, and `rows` holds each point's index in the initial batch.
        """
        ...

    def select_block(self, block: int) -> Objective: ...
