"""The result of `variance`: its tables and its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from lymphofit.analyses.variance.diagnostics import collect_conclusions, collect_findings
from lymphofit.analyses.variance.messages import MESSAGES, format_evidence
from lymphofit.findings import Finding
from lymphofit.measurement.variance.checks import ASSUMED_EXPONENTS
from lymphofit.measurement.variance.dataset import DatasetNoise
from lymphofit.measurement.variance.regression import LawFit
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

LAW_HEADINGS = {
    "dataset": "File",
    "samples_used": "Samples",
    "beta": "Exponent β",
    "beta_lower": "β from",
    "beta_upper": "β to",
    "alpha_ols": "α of the line",
    "alpha_ols_lower": "α from",
    "alpha_ols_upper": "α to",
    "alpha_corrected": "α corrected",
}


@dataclass(frozen=True, repr=False)
class Variance(Result):
    """The law variance = α · mean^β of one or more datasets.

    Attributes
    ----------
    datasets
        Each dataset's own law, tests and suspect wells.
    combined
        The law of all samples together, which gives `alpha_ols`, `alpha_corrected` and `beta`.
    kruskal_p
        The Kruskal–Wallis p value between the datasets' residuals; None for one dataset.
    files
        The files that were read.
    input_findings
        How each dataset was read and understood.
    """

    datasets: tuple[DatasetNoise, ...]
    combined: LawFit
    kruskal_p: float | None
    files: tuple[Path, ...] = ()
    input_findings: tuple[Finding, ...] = ()

    @property
    def alpha_ols(self) -> float:
        """α of the least-squares line through ln variance against ln mean."""
        return self.combined.law.alpha_ols

    @property
    def alpha_corrected(self) -> float:
        """α without the bias of the log of a variance from few wells."""
        return self.combined.law.alpha_corrected

    @property
    def beta(self) -> float:
        """The exponent β."""
        return self.combined.law.beta

    @cached_property
    def verdict(self) -> Verdict:
        """The law, the measurement models that it rules out, and the suspect wells."""
        findings = (*collect_findings(self.datasets, self.kruskal_p), *self.input_findings)
        return build_verdict(collect_conclusions(self.datasets), findings, MESSAGES)

    @cached_property
    def laws(self) -> pd.DataFrame:
        """One row per dataset: the law, its 95% intervals and the tests."""
        return pd.DataFrame([_build_law_row(dataset) for dataset in self.datasets])

    @property
    def samples(self) -> pd.DataFrame:
        """One row per dataset, condition, time and group."""
        return self._stack_tables(dataset.samples for dataset in self.datasets)

    @property
    def exponents(self) -> pd.DataFrame:
        """The exponent at each time."""
        return self._stack_tables(dataset.exponents for dataset in self.datasets)

    @property
    def correlations(self) -> pd.DataFrame:
        """The correlation within a well between generations, by how far `apart` they are."""
        return self._stack_tables(dataset.correlations for dataset in self.datasets)

    @property
    def suspects(self) -> pd.DataFrame:
        """One row per suspect well, with its `kind` and the evidence in `detail`."""
        columns = ["dataset", "condition", "time", "replicate", "kind", "detail"]
        wells = ((dataset.name, well) for dataset in self.datasets for well in dataset.suspects)
        rows = [[name, *well.key, well.kind, format_evidence(well)] for name, well in wells]
        return pd.DataFrame(rows, columns=columns)

    def build_summary_table(self) -> pd.DataFrame:
        columns = ["dataset", "samples_used", "alpha_ols", "alpha_corrected", "beta"]
        return self.laws[[*columns, "beta_lower", "beta_upper"]].rename(columns=LAW_HEADINGS)

    def _stack_tables(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        by_name = dict(zip((dataset.name for dataset in self.datasets), tables, strict=True))
        non_empty = {name: table for name, table in by_name.items() if len(table)} or by_name
        return pd.concat(non_empty, names=["dataset"]).reset_index(0).reset_index(drop=True)


def _build_law_row(dataset: DatasetNoise) -> dict[str, object]:
    fit, points, exponents = dataset.fit, dataset.points, ASSUMED_EXPONENTS.items()
    tested_count, failed_count = dataset.normality_counts
    return {
        "dataset": dataset.name,
        "samples_used": fit.law.samples_used,
        "alpha_ols": fit.law.alpha_ols,
        **dict(zip(("alpha_ols_lower", "alpha_ols_upper"), fit.alpha_interval, strict=True)),
        "alpha_corrected": fit.law.alpha_corrected,
        "beta": fit.law.beta,
        **dict(zip(("beta_lower", "beta_upper"), fit.beta_interval, strict=True)),
        "share_below_ninth": float((points["variance"] < points["mean"] ** 2 / 9).mean()),
        "sign_p": dataset.sign_test.p,
        "sign_p_skewed": dataset.sign_test.p_skewed,
        **dict(zip(("pearson_r", "pearson_p"), dataset.correlation, strict=True)),
        **dict(zip(("pearson_log_r", "pearson_log_p"), dataset.log_correlation, strict=True)),
        "normality_tested": tested_count,
        "normality_failed": failed_count,
        **{f"rules_out_{model}": fit.excludes_exponent(beta) for model, beta in exponents},
    }
