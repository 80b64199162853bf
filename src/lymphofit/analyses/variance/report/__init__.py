"""The report of `variance`."""

import pandas as pd

from lymphofit.analyses.variance.report import figures
from lymphofit.analyses.variance.result import LAW_HEADINGS, Variance
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.formatting import format_p_value
from lymphofit.labels import Labels, format_python_label
from lymphofit.report import references
from lymphofit.report.blocks import Section, Table
from lymphofit.report.figure import Figure
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.provenance import Provenance
from lymphofit.report.verdict import Verdict

_MAX_SUSPECT_ROWS = 500
_METHODS = (
    "The log of the variance between replicate wells was regressed on the log of their mean, over "
    "all conditions, times and groups (Kan et al. 2016). α was corrected for the bias of the log "
    "of a variance from few wells. No well was left out."
)


def variance_report(result: Variance, labels: Labels = format_python_label) -> Report:
    """Build the report of `variance`.

    Parameters
    ----------
    result
        The result of `variance`.
    labels
        Formats the names of settings and commands; by default as they are typed in Python.

    Returns
    -------
    Report
        The verdict, figures and tests, with `result.json` and four CSV files.
    """
    verdict = result.verdict.relabel(labels)
    builders = _build_law_section, _build_test_section, _build_trend_section, _build_suspect_section
    files = {
        "result.json": _encode_result(result, verdict),
        "laws.csv": encode_csv(result.laws),
        "variances.csv": encode_csv(result.samples),
        "exponents.csv": encode_csv(result.exponents),
        "suspects.csv": encode_csv(result.suspects),
    }
    names = [dataset.name for dataset in result.datasets]
    title = f"Noise between wells: {names[0] if len(names) == 1 else f'{len(names)} files'}"
    provenance = Provenance(_METHODS, [references.KAN], inputs=result.files)
    return Report(title, verdict, [build(result) for build in builders], files, provenance)


def _build_law_section(result: Variance) -> Section:
    caption = (
        "Variance = α × mean^β, with 95% intervals. The line through the logs of variances from "
        "few wells lies too low; the corrected α, which fits use, removes that bias."
    )
    table = Table(result.laws[list(LAW_HEADINGS)].rename(columns=LAW_HEADINGS), caption)
    plots = [figures.plot_mean_variance(dataset) for dataset in result.datasets]
    combined = [figures.plot_combined_law(result)] if len(plots) > 1 else []
    return Section("The noise law", [*combined, *plots, table])


def _build_test_section(result: Variance) -> Section:
    rows = [
        {
            "File": law.dataset,
            "Variance against mean": _format_correlation(law.pearson_r, law.pearson_p),
            "The same for log counts": _format_correlation(law.pearson_log_r, law.pearson_log_p),
            "Sign test": format_p_value(law.sign_p),
            "Sign test, allowing for skew": format_p_value(law.sign_p_skewed),
            "Below mean²/9": f"{law.share_below_ninth:.0%}",
            "Not normal": f"{law.normality_failed} of {law.normality_tested}"
            if law.normality_tested
            else "needs 6 replicates",
        }
        for law in result.laws.itertuples()
    ]
    caption = (
        "Least squares needs no Pearson correlation between variance and mean, and the log-normal "
        "model needs none for log counts. The sign test asks whether samples lie evenly about the "
        "law. Below mean²/9, the mean is over three standard deviations above zero, so a normal "
        "distribution is plausible. Normality is by Lilliefors' test, which 5% fail by chance."
    )
    return Section("Tests", [Table(pd.DataFrame(rows), caption), figures.plot_log_counts(result)])


def _format_correlation(r: float, p: float) -> str:
    return f"r = {r:.2f}, {format_p_value(p)}"


def _build_trend_section(result: Variance) -> Section:
    blocks: list[str | Figure] = [
        figures.plot_exponents(result)
        if result.exponents["time"].nunique() > 1
        else "The exponent over time needs two or more times with at least four samples each.",
        figures.plot_correlations(result)
        if len(result.correlations)
        else "The correlation within wells needs more wells with cells in several generations.",
    ]
    return Section("Over time and within wells", blocks)


def _build_suspect_section(result: Variance) -> Section:
    suspects = result.suspects
    if suspects.empty:
        return Section("Suspect wells", ["No well is copied, outlying or all zero."])
    rows = suspects.sort_values("kind", key=lambda kind: kind == "shared", kind="stable")
    rows = rows.head(_MAX_SUSPECT_ROWS).astype({"replicate": str})
    rows["time"] = rows["time"].map("{:g} h".format)
    rows = rows.rename(columns={"dataset": "file"}).rename(columns=str.capitalize)
    caption = "No well was dropped. The whole list is in suspects.csv."
    return Section("Suspect wells", [Table(rows, caption)], collapsed=len(rows) > 30)


def _encode_result(result: Variance, verdict: Verdict) -> bytes:
    content = {
        "kind": "variance",
        "settings": {"data": [dataset.name for dataset in result.datasets]},
        "alpha_ols": result.alpha_ols,
        "alpha_corrected": result.alpha_corrected,
        "beta": result.beta,
        "alpha_ols_interval": result.combined.alpha_interval,
        "beta_interval": result.combined.beta_interval,
        "samples_used": result.combined.law.samples_used,
        "kruskal_p": result.kruskal_p,
        "verdict": verdict.to_dict(),
        "datasets": result.laws.to_dict("records"),
        "exponents": result.exponents.to_dict("records"),
        "correlations": result.correlations.to_dict("records"),
        "suspects": result.suspects.to_dict("records"),
    }
    return encode_result_json(content)
