"""The findings of `variance`, from the tests of each dataset."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import bdtrc

from lymphofit.findings import Finding
from lymphofit.measurement.variance.checks import ASSUMED_EXPONENTS, TEST_LEVEL
from lymphofit.measurement.variance.dataset import DatasetNoise
from lymphofit.measurement.variance.suspects import build_suspect_findings

_SECONDARY_LEVEL = 0.01  # stricter than TEST_LEVEL, since each dataset has several such tests
_MIN_CORRELATION = 0.2  # a weaker one has little effect, however significant it is


def collect_conclusions(datasets: Sequence[DatasetNoise]) -> Iterator[Finding]:
    fits = [dataset.fit for dataset in datasets]
    if len(fits) > 1:
        yield Finding("variance.laws", "answer", betas=tuple(fit.law.beta for fit in fits))
    else:
        alpha, beta = fits[0].law.alpha_corrected, fits[0].law.beta
        lower, upper = fits[0].beta_interval
        yield Finding("variance.law", "answer", alpha=alpha, beta=beta, lower=lower, upper=upper)
    if all(fit.excludes_exponent(beta) for fit in fits for beta in ASSUMED_EXPONENTS.values()):
        yield Finding("variance.only_3f", "answer")
    else:
        yield Finding("variance.any_exponent", "answer")


def collect_findings(
    datasets: Sequence[DatasetNoise], kruskal_p: float | None
) -> Iterator[Finding]:
    """Yield the findings. With several `datasets`, name each one and omit its passed tests."""
    yield from (_check_model(model, datasets) for model in ASSUMED_EXPONENTS)
    if kruskal_p is not None and kruskal_p >= TEST_LEVEL:
        yield Finding("variance.files_agree", "good", p=kruskal_p)
    elif kruskal_p is not None:
        yield Finding("variance.files_differ", "note", p=kruskal_p)
    for dataset in datasets:
        for finding in _check_dataset(dataset):
            if len(datasets) == 1:
                yield finding
            elif finding.level != "good":
                yield Finding(finding.code, finding.level, dataset=dataset.name, **finding.values)


def _check_model(model: str, datasets: Sequence[DatasetNoise]) -> Finding:
    exponent = ASSUMED_EXPONENTS[model]
    names = tuple(noise.name for noise in datasets if not noise.fit.excludes_exponent(exponent))
    if len(names) == len(datasets):
        return Finding("variance.model_allowed", "good", model=model)
    if len(datasets) > 1:
        return Finding("variance.model_ruled_out_in_files", "note", model=model, exceptions=names)
    return Finding("variance.model_ruled_out", "note", model=model, beta=datasets[0].fit.law.beta)


def _check_dataset(dataset: DatasetNoise) -> Iterator[Finding]:
    (lower, upper), signs = dataset.fit.beta_interval, dataset.sign_test
    if upper - lower > 1:
        yield Finding("variance.imprecise_exponent", "warning", sample_count=signs.sample_count)

    fraction, expected = signs.positive_count / signs.sample_count, signs.expected_fraction
    if signs.p_skewed < _SECONDARY_LEVEL:
        yield Finding("variance.signs_unbalanced", "note", fraction=fraction, expected=expected)
    else:
        yield Finding("variance.signs_balanced", "good", fraction=fraction, expected=expected)

    tested, failed = dataset.normality_counts
    if failed and bdtrc(failed - 1, tested, TEST_LEVEL) < _SECONDARY_LEVEL:
        yield Finding("variance.not_normal", "note", tested_count=tested, failed_count=failed)
    elif tested:
        yield Finding("variance.normal", "good", tested_count=tested, failed_count=failed)

    for _, pair_count, r in dataset.correlations.query("apart == 1").itertuples(index=False):
        if r > max(_MIN_CORRELATION, 3 / np.sqrt(pair_count)):
            yield Finding("variance.correlated", "note", r=r)
        else:
            yield Finding("variance.uncorrelated", "good", r=r)

    yield from build_suspect_findings(dataset.suspects)
