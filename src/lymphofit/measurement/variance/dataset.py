"""The power law, tests and suspect wells of one table of counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.errors import InputError
from lymphofit.measurement.power_law import MIN_SAMPLE_COUNT, is_informative
from lymphofit.measurement.sample_builder import build_samples
from lymphofit.measurement.samples import Samples, count_copies
from lymphofit.measurement.variance import checks
from lymphofit.measurement.variance.regression import LawFit, regress_variance
from lymphofit.measurement.variance.suspects import SuspectWell, find_suspect_wells


@dataclass(frozen=True, repr=False)
class DatasetNoise:
    """`samples` has a row per condition, time and group; the `used` rows are the law's `points`."""

    name: str
    samples: pd.DataFrame
    fit: LawFit
    sign_test: checks.SignTest
    correlation: checks.Correlation  # of mean and variance
    log_correlation: checks.Correlation  # the same, for log counts
    exponents: pd.DataFrame
    correlations: pd.DataFrame  # between the generations of a well
    suspects: list[SuspectWell]

    @property
    def points(self) -> pd.DataFrame:
        return self.samples[self.samples["used"]]

    @property
    def normality_counts(self) -> tuple[int, int]:
        """The number of samples that were tested for normality, and the number that failed."""
        p_values = self.samples["normality_p"].dropna()
        return len(p_values), int((p_values < checks.TEST_LEVEL).sum())

    def __repr__(self) -> str:
        return f"DatasetNoise({self.name!r}, {self.fit.law})"


def measure_noise(name: str, counts: pd.DataFrame) -> DatasetNoise:
    """Fit and test the power law of `counts`, a table from `read_counts`."""
    conditions = build_samples(counts)
    samples, values = _tabulate_samples(conditions)
    used = samples["used"].to_numpy()
    points, n = samples[used], samples["n"].to_numpy()
    if (fit := regress_variance(points)) is None:
        raise InputError(
            f"The noise law needs at least {MIN_SAMPLE_COUNT} samples of different sizes whose "
            f"replicates differ; there are {len(points)}.",
            "Give two or more wells for each condition and time.",
            code="variance.too_few_samples",
            file=counts.attrs["source"] or None,
        )

    normality_p, residual, sd = np.full((3, len(samples)), np.nan)
    for size in np.unique(n[used & (n >= checks.MIN_NORMALITY_REPLICATES)]).tolist():
        rows = used & (n == size)
        normality_p[rows] = checks.run_lilliefors_test(values[rows, :size])
    residual[used] = fit.residuals
    sd[used] = np.sqrt(fit.compute_band(points["mean"])[0])

    return DatasetNoise(
        name=name,
        samples=samples.assign(residual=residual, normality_p=normality_p),
        fit=fit,
        sign_test=checks.run_sign_test(fit, n[used]),
        correlation=checks.compute_pearson(*points[["mean", "variance"]].to_numpy().T),
        log_correlation=checks.compute_pearson(*points[["log_mean", "log_variance"]].to_numpy().T),
        exponents=checks.fit_exponents_by_time(points),
        correlations=checks.correlate_generations(_standardise_deviations(conditions, sd)),
        suspects=find_suspect_wells(counts, fit.law),
    )


def _tabulate_samples(conditions: list[Samples]) -> tuple[pd.DataFrame, Floats]:
    """Return the table of samples, and each one's counts in ascending order, padded with NaN."""
    sizes = [len(samples.n) for samples in conditions]
    values = np.full((sum(sizes), max(samples.values.shape[1] for samples in conditions)), np.nan)
    for block, samples in zip(np.split(values, np.cumsum(sizes)[:-1]), conditions, strict=True):
        block[:, : samples.values.shape[1]] = np.sort(samples.values)
    time, n, mean, scatter = (
        np.concatenate([getattr(samples, name) for samples in conditions])
        for name in ("time", "n", "mean", "scatter")
    )
    degrees_of_freedom = np.where(n > 1, n - 1, np.nan)
    variance = scatter / degrees_of_freedom
    logs = np.log(np.maximum(values, 1))  # floored at one cell, as in the log-normal model
    log_mean = np.nanmean(logs, axis=1)
    columns = {
        "condition": np.repeat([samples.condition for samples in conditions], sizes),
        "time": time,
        "group": [group for samples in conditions for group in samples.group],
        "n": n,
        "mean": mean,
        "variance": variance,
        "log_mean": log_mean,
        "log_variance": np.nansum((logs - log_mean[:, None]) ** 2, axis=1) / degrees_of_freedom,
        "copies": np.concatenate(count_copies(conditions)),
    }
    table = pd.DataFrame(columns)

    # As `collect_moments` selects, but keeping one of each set of copies instead of weighting them.
    is_repeat = pd.DataFrame(values).assign(time=time, group=table["group"]).duplicated()
    return table.assign(used=is_informative(mean, variance) & ~is_repeat), values


def _standardise_deviations(conditions: list[Samples], sd: Floats) -> list[tuple[Ints, Floats]]:
    """Return each condition's generations, and its wells' deviations divided by `sd`."""
    deviations = []
    edges = np.cumsum([len(samples.n) for samples in conditions])[:-1]
    for samples, unit in zip(conditions, np.split(sd, edges), strict=True):
        grid = samples.to_grid((samples.values - samples.mean[:, None]) / unit[:, None])
        grid[np.isnan(samples.wells)] = np.nan
        deviations.append((np.array(samples.generations, int), grid[:, : len(samples.generations)]))
    return deviations
