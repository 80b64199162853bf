"""Select the mixture to report, and test its modes against other fits, the events and resamples.

A valley's z is the number of standard errors by which the events put it below both of its peaks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import log
from typing import Any, NamedTuple

import numpy as np

from lymphofit.mixtures.likelihood import MixtureFit
from lymphofit.mixtures.mixture import SCALES, Mixture, Scale
from lymphofit.mixtures.shape import SUGGESTIVE_Z, ModeRules, Shapes, Valley
from lymphofit.mixtures.smoothing import KernelEstimates

CONFIRMED_Z, _REFUTED_Z = 2.0, -2.0  # for a valley that a fit has located
KERNEL_CONFIRMED_Z = 4.0  # higher, since kernel estimates search all positions and bandwidths
MIN_SUPPORT = 0.8
_EARLY_STOP_COUNT = 50  # resamples that, all agreeing, rule out a support below 0.8 (p = 0.00001)
_MIN_POSSIBLE_DEPTH = 0.02  # of the valley of a minor mode that might be real
_MODALITIES = {(1, 1): "unimodal", (2, 2): "bimodal", (2, 1): "log-only", (1, 2): "linear-only"}


class ModeCounts(NamedTuple):
    log: int
    linear: int

    @property
    def modality(self) -> str:
        return _MODALITIES.get(self, "multimodal")


@dataclass(frozen=True)
class FittedModes:
    """A mixture, with its `shapes` and the z of each valley (`evidence`), by scale."""

    mixture: Mixture
    shapes: Shapes
    evidence: dict[Scale, tuple[float, ...]]

    @property
    def counts(self) -> ModeCounts:
        return _count_modes(self.shapes)

    @property
    def upper_counts(self) -> ModeCounts:
        """The counts of all modes that might be real, minor ones included."""
        counts = self.count_modes(SUGGESTIVE_Z)._asdict()
        for scale, shape in self.shapes.items():
            depths = (mode.depth for mode in shape.minor if mode.why in ("shallow", "unconfirmed"))
            counts[scale] += sum(depth > _MIN_POSSIBLE_DEPTH for depth in depths)
        return ModeCounts(**counts)

    def count_modes(self, min_z: float) -> ModeCounts:
        """Count the modes that valleys with a z of at least `min_z` separate."""
        return ModeCounts(*(1 + sum(z >= min_z for z in self.evidence[scale]) for scale in SCALES))

    def find_main_valley(self, scale: Scale) -> Valley | None:
        """Return the valley with the highest depth × fraction of events on its smaller side."""
        shape = self.shapes[scale]
        cdf = np.cumsum([mode.share for mode in shape.modes[:-1]])
        scores = np.minimum(cdf, 1 - cdf) * [valley.depth for valley in shape.valleys]
        return shape.valleys[scores.argmax()] if shape.valleys else None

    def to_dict(self) -> dict[str, Any]:
        entries: dict[str, Any] = self.mixture.to_dict()
        for scale, shape in self.shapes.items():
            parts = {key: [row._asdict() for row in rows] for key, rows in vars(shape).items()}
            entries[scale] = parts | {"evidence": self.evidence[scale]}
        return entries


@dataclass(frozen=True)
class ModeEvaluation:
    main: FittedModes
    best: FittedModes  # the fit with the lowest BIC
    kernel_counts: ModeCounts  # the modes that kernel estimates confirm
    support: float  # the fraction of resamples whose refit has the main fit's modality
    resample_count: int

    @property
    def min_counts(self) -> ModeCounts:
        """The counts of the modes that the events confirm."""
        confirmed = (fit.count_modes(CONFIRMED_Z) for fit in (self.main, self.best))
        return _get_max_counts(self.kernel_counts, *confirmed)

    @property
    def max_counts(self) -> ModeCounts:
        """The counts of the modes for which there is any evidence."""
        return _get_max_counts(self.min_counts, self.main.counts, self.best.upper_counts)

    @property
    def is_conclusive(self) -> bool:
        agrees = self.min_counts.modality == self.main.counts.modality == self.max_counts.modality
        return agrees and self.support >= MIN_SUPPORT


class MixtureEvaluator:
    """Evaluates mixtures against one sample's `estimates`, and its `fits` of 1, 2, … components."""

    def __init__(self, estimates: KernelEstimates, fits: Sequence[MixtureFit]) -> None:
        self._estimates, self._fits = estimates, fits
        kernel_shapes = estimates.find_shapes(KERNEL_CONFIRMED_Z)
        self._kernel_counts = _get_max_counts(*map(_count_modes, kernel_shapes))
        self._best = self._find_modes(min(fits, key=lambda fit: fit.bic).mixture)

    def select_mixture(self) -> Mixture:
        """Return the smallest fit that has every confirmed valley, and no refuted one.

        It has one component only if the BIC prefers that to all other fits.
        """
        required = _get_max_counts(self._kernel_counts, self._best.count_modes(CONFIRMED_Z))
        for fit in self._fits[1 : len(self._best.mixture) - 1]:
            modes = self._find_modes(fit.mixture)
            confirmed = modes.count_modes(CONFIRMED_Z)
            is_complete = _get_max_counts(confirmed, required) == confirmed
            if is_complete and modes.count_modes(_REFUTED_Z) == modes.counts:
                return fit.mixture
        return self._best.mixture

    def evaluate_mixture(self, mixture: Mixture, refits: Iterable[Mixture]) -> ModeEvaluation:
        """Evaluate `mixture` as the main fit. Its bootstrap `refits` are consumed as needed."""
        main = self._find_modes(mixture, exact=True)
        matches: list[bool] = []
        for refit in refits:
            matches.append(_count_modes(self._find_shapes(refit)).modality == main.counts.modality)
            if len(matches) == _EARLY_STOP_COUNT and all(matches):
                break
        support = sum(matches) / len(matches)
        return ModeEvaluation(main, self._best, self._kernel_counts, support, len(matches))

    def _find_modes(self, mixture: Mixture, exact: bool = False) -> FittedModes:
        shapes, evidence = self._find_shapes(mixture, exact), {}
        for scale, shape in shapes.items():
            triples = zip(shape.modes, shape.valleys, shape.modes[1:], strict=False)
            positions = ([log(point.intensity) for point in triple] for triple in triples)
            compute_z = partial(self._estimates.compute_valley_z, mixture, scale)
            evidence[scale] = tuple(map(compute_z, positions))
        return FittedModes(mixture, shapes, evidence)

    def _find_shapes(self, mixture: Mixture, exact: bool = False) -> Shapes:
        """Locate extrema by root finding if `exact`, and otherwise on the estimates' grid."""
        estimates = self._estimates
        y, cdf = estimates.y, estimates.cdf
        if exact:
            y = np.union1d(*map(mixture.find_stationary_points, SCALES))
            cdf = mixture.compute_cdf(y)
        compute_z = partial(estimates.compute_valley_z, mixture)
        rules = ModeRules(estimates.event_count, estimates.noise_limit, compute_z)
        return rules.find_shapes(y, mixture.compute_log_density(y), cdf)


def _count_modes(shapes: Shapes) -> ModeCounts:
    return ModeCounts(*(len(shapes[scale].modes) for scale in SCALES))


def _get_max_counts(*counts: ModeCounts) -> ModeCounts:
    return ModeCounts(*map(max, *counts, strict=True))
