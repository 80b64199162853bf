"""Adapts a response model to relative counts, or to data whose last generation is not pooled."""

from collections.abc import Sequence

import numpy as np

from lymphofit.arrays import Floats, Group, Ints, select_generations
from lymphofit.measurement.samples import Samples
from lymphofit.response import ResponseModel

_MIN_TOTAL = 1e-280  # so that the fractions of an empty well are 0


def adapt_model_to_samples(model: ResponseModel, samples: Samples) -> ResponseModel:
    return model if samples.pooled and samples.whole is None else _AdaptedModel(model, samples)


class _AdaptedModel(ResponseModel):
    """`total` is the sum of the observed generations, unless the data have their own `total`."""

    def __init__(self, model: ResponseModel, samples: Samples) -> None:
        self.model, self.samples = model, samples
        self.name, self.title, self.parameters = model.name, model.title, model.parameters

    def predict_batch(
        self, values: Floats, times: Floats, groups: Sequence[Group], free: Ints
    ) -> Floats:
        observed, whole = self.samples.generations, self.samples.whole
        overflow = [] if self.samples.pooled else [observed[-1] + 1]
        generations = sorted({*select_generations(groups), *observed, *overflow})
        requested: list[Group] = [*generations, *(name for name in groups if isinstance(name, str))]
        cells = self.model.predict_batch(values, times, requested, free)
        later = [g for g in generations if g > observed[-1] and self.samples.pooled]
        total = cells[:, :, [requested.index(g) for g in (*observed, *later)]].sum(axis=2)
        if "total" in requested and "total" not in self.samples.groups:
            cells[:, :, requested.index("total")] = total
        cells = cells[:, :, [requested.index(group) for group in groups]]
        return cells if whole is None else whole * _compute_fractions(cells, total[:, :, None])


def _compute_fractions(cells: Floats, total: Floats) -> Floats:
    """Return `cells / total`, with derivatives by the quotient rule."""
    divisor = np.maximum(total[..., :1], _MIN_TOTAL)
    fractions = cells / divisor
    fractions[..., 1:] -= fractions[..., :1] * total[..., 1:] / divisor
    return fractions
