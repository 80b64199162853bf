"""The error that conditions have in common at a harvest, from beads, gates or the model's shape.

It does not average out in a shared parameter, and it largely cancels in a ratio.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from lymphofit.arrays import Floats, Group
from lymphofit.inference.uncertainty.harvests import compute_misfits
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.measurement.noise.model import FittedSamples
from lymphofit.measurement.samples import Samples
from lymphofit.parallel.blas import limit_blas_threads

# The most frequent times and groups suffice, and keep the run time linear in the conditions.
_MAX_TIME_COUNT, _MAX_GROUP_COUNT = 24, 16
_MAX_SOURCE_COUNT = 32  # stored with a result: under three for each parameter
_END_TIMES = (-np.inf, np.inf)  # the times of the sources before and after a time course


@dataclass(frozen=True)
class CommonError:
    """Conditions with a sample at the same time and group have the same error sources there."""

    correlation: float = 0.0  # of two conditions' errors in one sample
    times: Sequence[float] = ()
    groups: Sequence[Group] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.times), len(self.groups)

    def match_sources(self, samples: Samples) -> tuple[tuple, tuple]:
        """Return matching indices into the source grid of `samples` and into the common grid."""
        times = _match_labels([_END_TIMES[0], *samples.times, _END_TIMES[1]], self.times)
        groups = _match_labels(samples.groups, self.groups)
        return np.ix_(times[0], groups[0]), np.ix_(times[1], groups[1])


def measure_common_error(fitted: FittedSamples, scale: ThreeFactor) -> CommonError:
    """Estimate it from the correlation between conditions' residuals at the same samples."""
    times = _select_frequent((samples.times.tolist() for samples, _ in fitted), _MAX_TIME_COUNT)
    groups = _select_frequent((samples.groups for samples, _ in fitted), _MAX_GROUP_COUNT)
    if not (times and groups):
        return CommonError()
    common = CommonError(0.0, [*_END_TIMES, *times], groups)
    totals = np.zeros((*common.shape, 3))
    for samples, expected in fitted:
        misfit, is_detected = compute_misfits(samples, expected, scale)
        # Time 0 is often copied between conditions, which is no evidence of a common error.
        mask = is_detected & (samples.time > 0) & (samples.weight == 1)
        # Standardised, so that no single condition dominates.
        misfit = mask * misfit / (np.sqrt(mask @ misfit**2 / max(mask.sum(), 1)) + 1e-12)
        local_index, common_index = common.match_sources(samples)
        sources = np.zeros((samples.times.size + 2, len(samples.groups), 3))
        sources[1:-1] = samples.to_grid(np.column_stack([misfit, misfit**2, mask]))
        totals[common_index] += sources[local_index]
    sums, squares, counts = np.moveaxis(totals, -1, 0)
    products, max_products = (sums**2 - squares).sum(), ((counts - 1) * squares).sum()
    if products <= 0 or max_products <= 0:
        return CommonError()
    return CommonError(float(products / max_products), common.times, groups)


def compress_loadings(loadings: Floats, covariance: Floats) -> Floats:
    """Reduce the sources of `[condition, parameter, source]`, with little change in covariance."""
    sd = np.sqrt(np.einsum("cii->ci", covariance)) + 1e-300
    relative = (loadings / sd[..., None]).reshape(sd.size, -1)
    if relative.shape[1] <= _MAX_SOURCE_COUNT:
        return loadings
    # Decomposing the smaller of the two Gram matrices is faster than an SVD.
    with limit_blas_threads():
        if len(relative) >= relative.shape[1]:
            return loadings @ _find_principal_axes(relative.T @ relative)[1]
        eigenvalues, axes = _find_principal_axes(relative @ relative.T)
    return (axes * np.sqrt(eigenvalues.clip(0))).reshape(*sd.shape, -1) * sd[..., None]


def _find_principal_axes(gram: Floats) -> tuple[Floats, Floats]:
    index_range = max(len(gram) - _MAX_SOURCE_COUNT, 0), len(gram) - 1
    return eigh(gram, subset_by_index=index_range, check_finite=False)


def _select_frequent[Label](label_sets: Iterable[Iterable[Label]], max_count: int) -> list[Label]:
    """Return up to `max_count` of the most frequent labels that occur in several sets."""
    counts = Counter(label for labels in label_sets for label in labels)
    return [label for label, count in counts.most_common(max_count) if count > 1]


def _match_labels[Label](labels: Sequence[Label], common: Sequence[Label]) -> tuple[list, list]:
    """Return the indices in `labels`, and those in `common`, of the labels that are in both."""
    common_index = {label: index for index, label in enumerate(common)}
    indices = [index for index, label in enumerate(labels) if label in common_index]
    return indices, [common_index[labels[index]] for index in indices]
