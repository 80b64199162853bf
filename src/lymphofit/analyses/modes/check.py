"""Count one channel's modes on the log and the linear scale."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.analyses.modes.messages import MESSAGES
from lymphofit.analyses.modes.settings import Method, ModeSettings
from lymphofit.arrays import Floats, Ints
from lymphofit.findings import Finding, Level
from lymphofit.mixtures import likelihood
from lymphofit.mixtures.criteria import margin
from lymphofit.mixtures.dip import DipTest, run_dip_test
from lymphofit.mixtures.evaluation import (
    CONFIRMED_Z,
    MIN_SUPPORT,
    FittedModes,
    MixtureEvaluator,
    ModeEvaluation,
)
from lymphofit.mixtures.histogram import compute_bin_centres, count_by_bin, fit_histogram
from lymphofit.mixtures.intensities import (
    ExclusionCounts,
    Intensities,
    select_usable_intensities,
    validate_intensities,
)
from lymphofit.mixtures.mixture import SCALES, Mixture, Scale
from lymphofit.mixtures.smoothing import KernelEstimates
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

_QUANTILE_COUNT = 4_000
_MAX_EXCLUDED_FRACTION = 0.1  # without a warning
# Every other modality is a warning.
_LEVELS: dict[str, Level] = {"unimodal": "note", "bimodal": "good", "multimodal": "note"}


@dataclass(frozen=True, repr=False, eq=False)
class ModeCheck(Result):
    """One channel's number of modes on the log and on the linear scale, with their uncertainty.

    Attributes
    ----------
    verdict
        "unimodal", "bimodal", "log-only", "linear-only", "multimodal" or "borderline".
    summary
        The full verdict, with a `headline` and `findings`.
    log_modes, linear_modes
        The mode counts of the main fit.
    support
        The fraction of bootstrap resamples that repeat the main fit's modality.
    fit
        The main fit: its `mixture`, and its modes, valleys and minor modes in `shapes`, by scale.
    two_components
        The paper's model, whether or not it is the main fit.
    dips
        Hartigan's dip test, by scale.
    events_used, set_aside
        The number of fitted events, and the numbers of excluded ones by cause.
    hides_population
        Whether the excluded events look like a population that is off the scale.
    centres, counts
        A histogram of ln I.
    quantiles
        Evenly spaced quantiles of the intensities, including those below a log axis.
    """

    name: str
    evaluation: ModeEvaluation
    dips: dict[Scale, DipTest]
    events_used: int
    set_aside: ExclusionCounts
    hides_population: bool
    two_components: Mixture
    tied_count: int
    centres: Floats
    counts: Ints
    quantiles: Floats
    settings: ModeSettings

    @property
    def verdict(self) -> str:
        is_conclusive = self.evaluation.is_conclusive and not self.hides_population
        return self.fit.counts.modality if is_conclusive else "borderline"

    @property
    def fit(self) -> FittedModes:
        return self.evaluation.main

    @property
    def log_modes(self) -> int:
        return self.fit.counts.log

    @property
    def linear_modes(self) -> int:
        return self.fit.counts.linear

    @property
    def support(self) -> float:
        return self.evaluation.support

    @property
    def antimode(self) -> float | None:
        """The intensity of the main valley on the log axis, if there is one."""
        valley = self.fit.find_main_valley("log")
        return valley.intensity if valley else None

    @property
    def conclusion(self) -> Finding:
        values = {"name": self.name, "modality": self.verdict, "counts": self.fit.counts}
        return Finding("modes.modality", _LEVELS.get(self.verdict, "warning"), **values)

    @property
    def summary(self) -> Verdict:
        conclusion = self.conclusion
        return build_verdict([conclusion], self.collect_findings(), MESSAGES, conclusion.level)

    def get_valley_depth(self, scale: Scale) -> float:
        """Return the depth of the main valley on `scale`, or 0 if there is none."""
        valley = self.fit.find_main_valley(scale)
        return valley.depth if valley else 0.0

    def collect_findings(self) -> Iterator[Finding]:
        """Yield the findings below `conclusion`."""
        yield from self._check_valleys()
        yield from self._check_stability()
        yield self._check_exclusions()
        for scale, shape in self.fit.shapes.items():
            if shape.minor:
                yield Finding("modes.minor_modes", "note", scale=scale, modes=shape.minor)
        yield Finding("modes.dip_tests", "note", **{key: dip.p for key, dip in self.dips.items()})

    def to_row(self) -> dict[str, Any]:
        """Return the check's row of `modes.csv`."""
        row: dict[str, Any] = {
            "events_used": self.events_used,
            "log_modes": self.log_modes,
            "linear_modes": self.linear_modes,
            "verdict": self.verdict,
            "support": self.support,
            "components": len(self.fit.mixture),
            "events_set_aside": self.set_aside.total,
        }
        for scale in SCALES:
            valley = self.fit.find_main_valley(scale) or (np.nan, np.nan)
            row[f"{scale}_antimode"], row[f"{scale}_depth"] = valley
            row[f"{scale}_dip_p"] = self.dips[scale].p
        return row

    def to_dict(self) -> dict[str, Any]:
        """Return the check's entry in `result.json`."""
        pair = self.two_components
        extrema = {
            scale: {
                "modes": pair.modes(scale).tolist(),
                "antimodes": pair.antimodes(scale).tolist(),
                "margin": margin(pair, scale),
            }
            for scale in SCALES
        }
        return self.to_row() | {
            "summary": self.summary.to_dict(),
            "set_aside": asdict(self.set_aside),
            "resamples": self.evaluation.resample_count,
            "tied": self.tied_count,
            "fit": self.fit.to_dict(),
            "two_components": pair.to_dict() | extrema,
            "best_by_bic": self.evaluation.best.to_dict(),
            "kernel_modes": self.evaluation.kernel_counts._asdict(),
            "dip": {scale: dip._asdict() for scale, dip in self.dips.items()},
        }

    def _check_valleys(self) -> Iterator[Finding]:
        for scale, shape in self.fit.shapes.items():
            if not (valleys := shape.valleys):
                continue
            yield Finding("modes.shape", "note", scale=scale, modes=shape.modes, valleys=valleys)
            if getattr(self.evaluation.min_counts, scale) < len(shape.modes):
                z, weakest = min(zip(self.fit.evidence[scale], valleys, strict=True))
                values = {"intensity": weakest.intensity, "z": z, "min_z": CONFIRMED_Z}
                yield Finding("modes.weak_valley", "warning", scale=scale, **values)
        if self.verdict == "log-only":
            yield Finding("modes.overlap", "note")

    def _check_stability(self) -> Iterator[Finding]:
        evaluation = self.evaluation
        yield Finding(
            "modes.support",
            "good" if self.support >= MIN_SUPPORT else "warning",
            support=self.support,
            resample_count=evaluation.resample_count,
            component_count=len(self.fit.mixture),
        )
        if evaluation.max_counts != self.fit.counts:
            level: Level = "note" if evaluation.is_conclusive else "warning"
            counts = {"min_counts": evaluation.min_counts, "max_counts": evaluation.max_counts}
            yield Finding("modes.count_range", level, **counts)
        elif evaluation.is_conclusive:
            yield Finding("modes.consistent", "good")

    def _check_exclusions(self) -> Finding:
        used, total, concern = self.events_used, self.set_aside.total, None
        if self.hides_population:
            concern = "hidden_population"
        elif total / (total + used) > _MAX_EXCLUDED_FRACTION:
            concern = "many_excluded"
        values = {"used": used, "excluded": asdict(self.set_aside), "concern": concern}
        return Finding("modes.event_counts", "warning" if concern else "note", **values)


def check_modes(
    values: ArrayLike,
    *,
    method: Method = "likelihood",
    components: int | None = None,
    centres: Sequence[float] | Floats | None = None,
    resamples: int = 200,
    seed: int = 0,
    name: str | None = None,
) -> ModeCheck:
    """Test whether a channel's peaks exist on the linear scale, or on the log axis alone.

    Parameters
    ----------
    values
        Linear intensities, one per event.
    method
        "likelihood", or "histogram" for the least-squares fit of Erez et al. (2018).
    components
        The number of log-normal components of the main fit. By default, as many as are needed.
    centres
        The bin centres of the histogram, as intensities.
    resamples
        The maximum number of bootstrap resamples. The bootstrap stops at 50 if all agree.
    seed
        The seed of the bootstrap.
    name
        The channel's name in the verdict. By default, that of `values` if it is a Series.

    Returns
    -------
    ModeCheck
        The `verdict`, the mode counts on both scales, and the fit.
    """
    settings = ModeSettings(method, components, centres, resamples, seed)
    name = name or get_series_name(values)
    return check_intensities(validate_intensities(values), name, settings)


def get_series_name(values: object, default: str = "") -> str:
    return str(getattr(values, "name", None) or default)


def check_intensities(values: Floats, name: str, settings: ModeSettings) -> ModeCheck:
    """Run `check_modes` on validated `values` and `settings`."""
    sample = select_usable_intensities(values)
    y = np.log(sample.usable)
    bins = likelihood.Bins.from_sorted(y)
    fits = likelihood.fit_mixtures(bins, min_count=max(3, settings.components or 0))
    evaluator = MixtureEvaluator(KernelEstimates.from_sorted(y, sample.noise_limit), fits)
    centres = compute_bin_centres(y) if settings.centres is None else np.log(settings.centres)
    counts = count_by_bin(y, centres)

    rng = np.random.default_rng(settings.seed)
    if settings.method == "histogram":
        starts = likelihood.generate_starts(bins, fits[0].mixture)
        main = pair = fit_histogram(centres, counts, starts)
        resamples = rng.multinomial(len(y), counts / len(y), settings.resamples)
        refits = (fit_histogram(centres, resample, [main]) for resample in resamples)
    else:
        size = settings.components
        selected = fits[size - 1].mixture if size else evaluator.select_mixture()
        pair = likelihood.refine_mixture(y, fits[1].mixture).mixture
        main = pair if len(selected) == 2 else likelihood.refine_mixture(y, selected).mixture
        refits = (likelihood.fit_resample(bins, main, rng) for _ in range(settings.resamples))

    return ModeCheck(
        name=name,
        evaluation=evaluator.evaluate_mixture(main, refits),
        two_components=pair,
        dips={"log": run_dip_test(y), "linear": run_dip_test(sample.usable)},
        events_used=len(y),
        set_aside=sample.excluded,
        hides_population=sample.hides_population,
        tied_count=sample.tied_count,
        centres=centres,
        counts=counts,
        quantiles=_compute_quantiles(sample),
        settings=settings,
    )


def _compute_quantiles(sample: Intensities) -> Floats:
    saturated = np.full(sample.excluded.at_ceiling, sample.usable[-1])
    values = np.concatenate([sample.below_scale, sample.usable, saturated])
    ranks = np.linspace(0, len(values) - 1, min(_QUANTILE_COUNT, len(values)))
    return values[ranks.round().astype(int)]
