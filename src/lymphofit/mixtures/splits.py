"""Vertical and diagonal gates on a marker, and their mutual information with a reference."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.errors import InputError

_JOINT_BIN_COUNT = 56
_BIN_DECADES = 0.1  # the paper's bin width, which is reduced only for a narrow reference


@dataclass(frozen=True)
class GateSplit:
    """The event counts on each side of one gate, by bin of the reference."""

    threshold: float
    inactive: Ints
    active: Ints

    @property
    def share_active(self) -> float:
        return float(self.active.sum() / (self.active.sum() + self.inactive.sum()))

    @property
    def information(self) -> float:
        """The mutual information between the side of the gate and the reference, in bits."""
        return _compute_table_information(np.array([self.inactive, self.active]))

    def to_dict(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("threshold", "share_active", "information")}


@dataclass(frozen=True)
class RatioGating:
    """`splits` has "vertical" (marker > t) and "diagonal" (marker / reference > t), if set."""

    splits: dict[str, GateSplit]
    reference_edges: Floats  # of the bins of `splits`
    joint_counts: Floats  # [marker bin, reference bin]
    joint_edges: tuple[Floats, Floats]


def split_by_gates(
    marker: Floats, reference: Floats, vertical: float | None, diagonal: float | None
) -> RatioGating:
    """Gate every event with a positive `reference`. A negative `marker` counts as inactive."""
    validate_thresholds(vertical, diagonal)
    is_valid = (reference > 0) & np.isfinite(reference) & ~np.isnan(marker)
    marker, reference = marker[is_valid], reference[is_valid]
    gates = {"vertical": (vertical, marker), "diagonal": (diagonal, marker / reference)}
    bin_indices, edges = _assign_bins(reference)
    splits = {
        gate: GateSplit(threshold, *_count_by_side(values > threshold, bin_indices))
        for gate, (threshold, values) in gates.items()
        if threshold
    }
    is_on_scale = (marker > 0) & np.isfinite(marker)
    points = np.log10(marker[is_on_scale]), np.log10(reference[is_on_scale])
    ranges = [np.quantile(coordinates, [0.002, 0.999]) for coordinates in points]
    counts, x_edges, y_edges = np.histogram2d(*points, bins=_JOINT_BIN_COUNT, range=ranges)
    return RatioGating(splits, edges, counts, (10**x_edges, 10**y_edges))


def validate_thresholds(*thresholds: float | None) -> None:
    if not all(0 < value < np.inf for value in thresholds if value is not None):
        raise InputError("A gate must be a positive number.", "Give it as a linear value.")


def compute_information(is_active: Bools, values: Floats) -> float:
    """Return the mutual information between `is_active` and the positive `values`, in bits."""
    return _compute_table_information(_count_by_side(is_active, _assign_bins(values)[0]))


def _assign_bins(values: Floats) -> tuple[Ints, Floats]:
    """Return each value's bin on a log axis, and the edges. The end bins take the outliers."""
    decades = np.log10(values)
    low, high = np.quantile(decades, [0.0005, 0.9995])
    step = min(_BIN_DECADES, (high - low) / 10) or _BIN_DECADES
    indices = np.round(np.clip(decades, low, high) / step).astype(int)
    edges = 10 ** (step * (np.arange(indices.min(), indices.max() + 2) - 0.5))
    return indices - indices.min(), edges


def _count_by_side(is_active: Bools, bin_indices: Ints) -> Ints:
    bin_count = bin_indices.max() + 1
    return np.bincount(bin_indices + bin_count * is_active, minlength=2 * bin_count).reshape(2, -1)


def _compute_table_information(joint_counts: Ints) -> float:
    tables = joint_counts.sum(axis=0), joint_counts.sum(axis=1), joint_counts
    bins, sides, joint = (entr(table / table.sum()).sum() / np.log(2) for table in tables)
    return max(0.0, float(bins + sides - joint))
