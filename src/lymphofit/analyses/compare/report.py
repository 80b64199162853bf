"""A comparison's report and output files."""

import msgspec
import numpy as np
import pandas as pd

from lymphofit import __version__
from lymphofit.analyses.compare.result import DECISIVE_BIC_GAP, Comparison
from lymphofit.analyses.compare.sharing import format_model_pair
from lymphofit.analyses.fit.estimate_text import format_headings
from lymphofit.analyses.fit.report import figures, methods
from lymphofit.analyses.fit.result import FitResult
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.formatting import capitalise, format_list
from lymphofit.inference.estimate import LOCKED
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Section, Table
from lymphofit.report.figure import (
    GUIDE,
    Figure,
    build_data,
    build_layer,
    encode_category,
    encode_number,
)
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.provenance import Provenance
from lymphofit.report.references import KAN

_RANKING_CAPTION = (
    "The best comes first. Support is each row's share of the evidence among these rows, by BIC. "
    "All scores belong to the same counts."
)
_BEST_CAPTION = "Without intervals: for those, and for the size of a change, use the command fit."
_IDEAL_CAPTION = (
    "An imaginary response model that hits every sample mean, charged for 1%, 5% or 10% as many "
    "parameters as there are counts. It ranks the measurement models whatever the biology."
)
_IDEAL_HEADINGS = ["Measurement model", "Charged (%)", "Parameters", "AICc", "BIC"]
_EPSILON_CAPTION = (
    "ε is the variance assumed at zero cells. Estimates that move with it lean on near-empty "
    "samples."
)


def comparison_report(comparison: Comparison, labels: Labels = format_python_label) -> Report:
    """Build the report of a comparison.

    Parameters
    ----------
    comparison
        A result of `compare`.
    labels
        How the text names settings and commands: by default, as in Python.

    Returns
    -------
    Report
        The page, its figures, `comparison.csv`, `best-fit.json` and `result.json`.
    """
    best, verdict = comparison.fits[0], comparison.verdict.relabel(labels)
    details = [
        Section(name, _plot_overlays(comparison, name), collapsed=name != best.conditions[0])
        for name in best.conditions
    ]
    plot = _plot_ranking if comparison.differences.empty else _plot_support
    ideal = comparison.ideal.set_axis(_IDEAL_HEADINGS, axis=1)
    sections = [
        Section("Ranking", [plot(comparison), Table(comparison.ranking, _RANKING_CAPTION)]),
        Section("The best fit", [Table(best.build_summary_table(), _BEST_CAPTION)]),
        Section("Each condition", details),
        Section("The ideal response model", [Table(ideal, _IDEAL_CAPTION)], collapsed=True),
    ]
    if comparison.epsilon_fits:
        table = Table(_build_epsilon_table(comparison), _EPSILON_CAPTION)
        sections.append(Section("Does ε matter?", [table], collapsed=True))
    sections.append(methods.build_details_section(best))

    entries = {
        "kind": "comparison",
        "lymphofit": __version__,
        "verdict": str(verdict),
        "n": best.scores.n,
        "comparison": comparison.table.to_dict("records"),
        "ideal": comparison.ideal.to_dict("records"),
        "epsilon": comparison.epsilon.to_dict("records"),
        "settings": [msgspec.structs.asdict(fit.settings) for fit in comparison.fits],
    }
    files = {
        "comparison.csv": encode_csv(comparison.table),
        "best-fit.json": best.to_json(labels),
        "result.json": encode_result_json(entries),
    }
    topic = "what differs between conditions" if comparison.compares_sharing else "models compared"
    title = f"{best.experiment.source or 'Counts'}: {topic}"
    return Report(title, verdict, sections, files, _build_provenance(comparison))


def _build_provenance(comparison: Comparison) -> Provenance:
    fits = comparison.fits
    citations = {fit.model.title: methods.get_citation(fit) for fit in fits}
    models = format_list((f"{title} ({text})" for title, (text, _) in citations.items()), None)
    noises = format_list(dict.fromkeys(fit.noise.title for fit in fits))
    sharing = ", with different sets of parameters shared by all conditions"
    sharing = sharing if comparison.compares_sharing else ""
    text = (
        f"Counts were fitted in lymphofit {__version__} with {models} under {noises} (Kan et al. "
        f"2016){sharing}. The {len(fits)} fits were ranked by the Bayesian information criterion."
    )
    references = dict.fromkeys(paper for _, papers in citations.values() for paper in papers)
    facts, inputs = methods.collect_facts(fits[0]), fits[0].experiment.files
    return Provenance(text, [*references, KAN], facts, inputs=inputs)


def _build_epsilon_table(comparison: Comparison) -> pd.DataFrame:
    headings = format_headings(comparison.epsilon_fits[0].model.parameters)
    free = comparison.epsilon[comparison.epsilon["status"] != LOCKED]
    free = free.assign(Condition=free["condition"], Parameter=free["parameter"].map(headings))
    wide = free.pivot_table("estimate", ["Condition", "Parameter"], "epsilon", sort=False)
    return wide.rename(columns="ε = {:.3g}".format).reset_index()


def _plot_support(comparison: Comparison) -> Figure:
    differences = comparison.differences
    support = 100 * comparison.table["bic_weight"] @ differences.astype(float)
    x = encode_number("support", "Support for a difference (%)", scale={"domain": [0, 100]})
    bars = build_layer({"type": "bar", "tooltip": True}, x=x, y=encode_category("name"))
    rows = build_data(name=[*map(capitalise, differences)], support=support)
    caption = "The summed support of the rows below in which it differs."
    return Figure("What differs between the conditions", rows | bars | {"width": 220}, caption)


def _plot_ranking(comparison: Comparison) -> Figure:
    gaps = comparison.table["delta_bic"].to_numpy()
    decade_count = int(np.log10(np.nan_to_num(gaps, posinf=0).max() + 1))
    axis = {"values": [0, *10 ** np.arange(1, decade_count + 2)], "format": ",d"}
    x = encode_number("behind", "BIC behind the best", scale={"type": "symlog"}, axis=axis)
    y = encode_category("fit", axis={"grid": True})
    points = build_layer({"type": "circle", "size": 70, "opacity": 1, "tooltip": True}, x=x, y=y)
    layers = [build_layer(GUIDE, x={"datum": DECISIVE_BIC_GAP}), points]
    chart = build_data(fit=comparison.labels, behind=gaps) | {"width": 280, "layer": layers}
    return Figure("Ranking", chart, "Beyond the dashed line there is practically no support.")


def _plot_overlays(comparison: Comparison, condition: str) -> list[Figure]:
    """Plot the best fit with those that differ from it in one choice."""
    fits, best = comparison.fits, comparison.fits[0]
    if comparison.compares_sharing:
        leading = zip(map(capitalise, comparison.labels[:4]), fits, strict=False)
        groups = {"the leading choices": dict(leading)}
    else:
        by_model = {fit.model.title: fit for fit in fits if fit.noise.name == best.noise.name}
        by_noise = {fit.noise.title: fit for fit in fits if fit.model.name == best.model.name}
        groups = {
            f"response models under {best.noise.title}": by_model,
            f"measurement models for {best.model.title}": by_noise,
        }
    groups = {title: group for title, group in groups.items() if len(group) > 1}
    groups = groups or {"the fit": {format_model_pair(best): best}}
    return [_plot_overlay(condition, title, group) for title, group in groups.items()]


def _plot_overlay(condition: str, title: str, fits: dict[str, FitResult]) -> Figure:
    samples = next(iter(fits.values())).plan.observations.conditions[condition]
    sample, well = np.nonzero(~np.isnan(samples.values))
    indices = np.append(sample, np.tile(np.arange(samples.n.size), len(fits)))
    curves = [fit.get_estimate(condition).expected for fit in fits.values()]
    rows = build_data(
        **figures.build_sample_labels(samples, indices),
        fit=np.repeat(["", *fits], [sample.size] + [samples.n.size] * len(fits)),
        cells=np.concatenate([samples.values[sample, well], *curves]),
    )
    x, y = figures.build_group_axis(samples), figures.build_count_axis(samples)
    legend = {"orient": "top", "columns": 4 if max(map(len, fits)) < 30 else 1}
    series = encode_category("fit", scale={"domain": list(fits)}, legend=legend)
    lines = build_layer("line", "datum.fit", x=x, y=y, color=series, strokeDash=series)
    wells = build_layer(figures.WELL_MARK, "!datum.fit", x=x, y=y)
    chart = figures.facet_by_harvest(rows, samples.times, lines, wells)
    return Figure(f"{condition}: {title}", chart, "Points are wells, and lines are the fits.")
