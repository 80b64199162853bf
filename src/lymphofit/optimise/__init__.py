"""Batched, bounded least squares and a multi-start search, independent of any model."""

from lymphofit.optimise.levenberg_marquardt import minimise_batch
from lymphofit.optimise.objective import Objective, Region
from lymphofit.optimise.search import refine_optimum, search_optimum

__all__ = ["Objective", "Region", "minimise_batch", "refine_optimum", "search_optimum"]
