"""A well's numbered peaks, and their alternative numberings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.dye.quality.flags import WellQualityFlag as Flag

# Distances between neighbouring peaks, in standard deviations. Two equal peaks have no minimum
# between them at 2; at 2.5 it is 15% below their height, and at 3.3 it is 50% below.
LOST_SEPARATION, MERGED_SEPARATION, RESOLVED_SEPARATION, _CLEAR_SEPARATION = 1.5, 2.0, 2.5, 3.3
_SINGLE_PEAK_FRACTION = 0.95  # a peak with this fraction of the cells overlaps no neighbour
# A well with this fraction of its events at or below 1/256 of the dye may never have been stained.
_UNLABELLED_GENERATION, _UNLABELLED_FRACTION = 8, 0.99
# A well is qualified if these quantiles of its unlabelled events differ by this fraction of all.
_UNCERTAIN_QUANTILES, _MAX_UNCERTAIN_FRACTION = (0.2, 0.8), 0.1
_MIN_LABELLED_COUNT = 2  # `remove_dimmest` always leaves one event
DRAW_COUNT = 1_000  # of every Monte Carlo interval
_MAX_LOST_FRACTION, _MAX_MERGED_FRACTION = 0.5, 0.2  # before counts are withheld, or qualified


def truncate_sizes(sizes: Floats, total: Floats | float) -> Floats:
    """Return the brightest `total` events of `sizes`, whose last axis is the generation."""
    return np.diff(np.minimum(np.cumsum(sizes), total), prepend=0)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One possible `position` of generation 0, and the resulting `fractions` by generation."""

    shift: int  # in peaks, upward from the fitted generation 0
    position: float
    fractions: Floats
    is_plausible: bool

    @property
    def undivided_precursor_fraction(self) -> float:
        precursors = self.fractions / 2.0 ** np.arange(len(self.fractions))
        return float(precursors[0] / precursors.sum())

    @property
    def mean_generation(self) -> float:
        return float(self.fractions @ np.arange(len(self.fractions)))


@dataclass(frozen=True, eq=False)
class Peaks:
    """A well's histogram and its fitted peaks. The first and last bins are open."""

    edges: Floats  # the intensities between the bins, evenly spaced in asinh(x / linear_width)
    linear_width: float
    histogram: Floats  # [bin]: observed events
    curves: Floats  # [generation, bin]: fitted events of labelled cells
    unlabelled_curves: Floats  # [generation, bin]: the other fitted events
    aggregates: Floats  # the events of generation 0 at four times and twice its intensity
    positions: Floats  # [generation]: the intensity at the centre
    separations: Floats  # [generation]: standard deviations to the next peak
    ratio: float  # of the dye in neighbouring peaks
    cv: float  # the coefficient of variation of generation 0
    misfit: float  # the fraction of events that the fit misplaces, beyond sampling noise
    shifts: Mapping[int, bool]  # the `Candidate.shift` of each numbering, and its plausibility
    flag: Flag | None
    unlabelled_draws: Floats | None = None  # plausible numbers of unlabelled events, if uncertain
    early_draws: Floats | None = None  # [draw, generation]: cumulative events, from the control

    @property
    def sizes(self) -> Floats:
        """[generation]: the events of labelled cells."""
        return self.curves.sum(axis=1)

    @property
    def unlabelled_fraction(self) -> float:
        """The fraction of all events. Generation 1 is the tail of 0 if it is too early for it."""
        total = self.curves.sum() + self.unlabelled_curves.sum()
        return float(self.unlabelled_curves[2:].sum() / total)

    @property
    def has_dye(self) -> bool:
        return bool(
            self.sizes.sum()
            > max(_MIN_LABELLED_COUNT, (1 - _UNLABELLED_FRACTION) * self.histogram.sum())
        )

    @property
    def fractions(self) -> Floats:
        """[generation]: the fraction of the well's labelled cells."""
        return self.curves.sum(axis=1) / self.curves.sum()

    @property
    def is_numbered(self) -> bool:
        return not (self.flag and self.flag.withholds_counts)

    def pool_curves(self, last: int) -> Floats:
        """Return `curves`, with generation `last` and all later ones summed."""
        return np.add.reduceat(self.curves, np.arange(last + 1))

    def pool_fractions(self, last: int) -> Floats:
        """Return `fractions`, with generation `last` and all later ones summed."""
        return self.pool_curves(last).sum(axis=1) / self.curves.sum()

    def compute_probabilities(self, intensities: Floats, last: int) -> Floats:
        """Return the posterior generation of each of `intensities`, as [event, generation].

        A row sums to the probability that the event is a labelled cell.
        """
        by_bin = self.pool_curves(last) / (self.curves + self.unlabelled_curves).sum(axis=0)
        return by_bin.T[np.searchsorted(self.edges, intensities, "right")]

    def remove_dimmest(self, count: float, draws: Floats) -> Peaks:
        """Return a copy with `count` more unlabelled events, whose plausible values are `draws`."""
        sizes = self.sizes
        draws = draws.clip(max=sizes.sum() - 1)
        retained = truncate_sizes(sizes, max(sizes.sum() - count, 1))
        removed = self.curves * (1 - retained / sizes.clip(1e-12)).clip(0, 1)[:, None] * bool(count)
        return replace(
            self,
            curves=self.curves - removed,
            unlabelled_curves=self.unlabelled_curves + removed,
            unlabelled_draws=self.unlabelled_curves.sum() + draws,
        )

    def find_first_overlap(self, separation: float = MERGED_SEPARATION) -> int:
        """Return the first generation whose peak is closer than `separation` to the next.

        If even bright peaks are not resolved, `separation` shrinks in proportion, so that the
        result still marks the start of the background.
        """
        scale = min(self.separations[0] / RESOLVED_SEPARATION, 1)
        return int(np.argmax(np.append(self.separations, 0) < separation * scale))

    def select_flag(self, last: int) -> Flag | None:
        """Return the most severe flag that applies to counts up to generation `last`."""
        lost, merged = self.find_first_overlap(LOST_SEPARATION), self.find_first_overlap()
        fractions, is_close = self.fractions, self.separations[1] < _CLEAR_SEPARATION
        sizes = (self.curves + self.unlabelled_curves).sum(axis=1)
        dim_fraction = sizes[min(lost, _UNLABELLED_GENERATION) :].sum() / sizes.sum()
        draws = [0] if self.unlabelled_draws is None else self.unlabelled_draws
        uncertain_fraction = np.ptp(np.quantile(draws, _UNCERTAIN_QUANTILES)) / sizes.sum()
        applies = {
            Flag.NO_DYE: not self.has_dye,
            Flag.LOST_IN_BACKGROUND: lost < last and fractions[lost:].sum() > _MAX_LOST_FRACTION,
            Flag.UNLABELLED: dim_fraction > _UNLABELLED_FRACTION,
            Flag.UNCERTAIN_UNLABELLED: uncertain_fraction > _MAX_UNCERTAIN_FRACTION,
            Flag.OVERLAPPING_PEAKS: is_close and fractions[0] < _SINGLE_PEAK_FRACTION,
            Flag.NEAR_BACKGROUND: merged < last and fractions[merged:].sum() > _MAX_MERGED_FRACTION,
        }
        return next((flag for flag in Flag if flag is self.flag or applies.get(flag)), None)

    @property
    def plausible_candidates(self) -> list[Candidate]:
        """The plausible candidates, or all if fewer than two are plausible."""
        candidates = self.list_candidates()
        plausible = [candidate for candidate in candidates if candidate.is_plausible]
        return plausible if len(plausible) > 1 else candidates

    def list_candidates(self, last: int | None = None) -> list[Candidate]:
        """Return candidates from dimmest to brightest, pooled at `last` or where peaks merge."""
        last = last or max(self.find_first_overlap(), 1) + 1
        singlets = self.curves.sum(axis=1)
        singlets[0] -= self.aggregates.sum()
        padding = np.zeros(max(self.shifts))
        sizes = np.concatenate([padding, self.aggregates, singlets, np.zeros(last)]).clip(0)
        by_peak = sizes / self.curves.sum()
        candidates = []
        for shift, is_plausible in sorted(self.shifts.items()):
            first = len(padding) + len(self.aggregates) - shift
            fractions = np.add.reduceat(by_peak, [0, *range(first + 1, first + last + 1)])
            candidates.append(Candidate(shift, self.locate_peak(-shift), fractions, is_plausible))
            if shift > 0 and round(candidates[-1].undivided_precursor_fraction, 2) == 0:
                break  # all brighter peaks are empty too
        return candidates

    def locate_peak(self, generation: int) -> float:
        """Return the intensity of `generation`, extrapolating above generation 0 if negative."""
        return float(self.positions[max(generation, 0)] / self.ratio ** max(-generation, 0))
