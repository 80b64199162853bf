"""The report and the output files of a study."""

import pandas as pd

from lymphofit.analyses.assay.report import assay_report
from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.multifit.measures import MINOR_WEIGHT
from lymphofit.analyses.multifit.messages import format_limits
from lymphofit.analyses.multifit.report import build_fits_section, build_provenance, format_sources
from lymphofit.analyses.study.messages import format_dose_subject
from lymphofit.analyses.study.report import doses, groups, time_courses
from lymphofit.analyses.study.report.stratum import Stratum, split_strata
from lymphofit.analyses.study.report.workbook import build_workbook
from lymphofit.analyses.study.result import StudyResult, mask_unbounded_ratios
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.formatting import format_table_value
from lymphofit.labels import Labels, format_python_label
from lymphofit.report import references
from lymphofit.report.blocks import Section, Table
from lymphofit.report.page import Report

_MAX_EXPANDED_STRATA = 4


def study_report(result: StudyResult | AssayResult, labels: Labels = format_python_label) -> Report:
    """Build the report of a study.

    Parameters
    ----------
    result
        The result of `study`.
    labels
        How the text names settings and commands; by default as in Python.

    Returns
    -------
    Report
        The figures of each stratum, every comparison, and the output files.
    """
    if isinstance(result, AssayResult):
        return assay_report(result, labels)
    roles, strata = result.contrast_settings, split_strata(result)
    sections = [_build_section(stratum, len(strata) > _MAX_EXPANDED_STRATA) for stratum in strata]
    sections.append(Section("Every comparison", [_tabulate_comparisons(result)]))
    sections.append(build_fits_section(result, labels, _tabulate_design(result)))
    files = {
        "effects.csv": None if result.effects is None else encode_csv(result.effects),
        "doses.csv": None if result.doses is None else encode_csv(result.doses),
        "estimates.csv": encode_csv(result.estimates),
        "parameters.csv": encode_csv(result.parameters),
        "results.xlsx": build_workbook(result),
        "result.json": result.to_json(labels),
    }
    title = f"{format_sources(result)}: by {format_dose_subject(roles) if roles.dose else roles.by}"
    citations = [] if result.claims.is_single_experiment else [references.BELL]
    facts = {"Unit of evidence": result.claims.cluster_column or roles.unit or "Each culture"}
    provenance = build_provenance(result, labels, _describe_methods(result), citations, facts)
    return Report(title, result.verdict.relabel(labels), sections, files, provenance)


def _build_section(stratum: Stratum, collapsed: bool) -> Section:
    plot_estimates = groups.plot_groups if stratum.settings.by else doses.plot_dose_response
    plots = plot_estimates, time_courses.plot_distributions, time_courses.plot_totals
    figures = [figure for plot in plots if (figure := plot(stratum))]
    return Section(stratum.title or "The result", figures, collapsed)


def _tabulate_comparisons(result: StudyResult) -> Table:
    rows, roles = result.separate_limits(), result.contrast_settings
    table = {roles.within: rows["within"]} if roles.within else {}
    table |= {roles.by or "Top dose": rows["level"]}
    table |= {
        "Parameter": [result.measures[name].heading for name in rows["parameter"]],
        "Control" if roles.by else "At lowest dose": _format_values(rows, "control"),
        "Value" if roles.by else "At top dose": _format_values(rows, "value"),
        "Ratio": mask_unbounded_ratios(rows),
        "95% limits": format_limits(rows["lower"], rows["upper"]),
        "p" if roles.by else "p of trend": rows["p"],
        "Adjusted p": rows["p_adjusted"],
    }
    caption = (
        "Values are geometric means, weighted as in the ratio. The adjusted p allows for every row "
        "of this table."
    )
    if roles.dose:
        caption += " The ratio and its limits are of the top dose alone; p is of all the doses."
        limits = format_limits(rows["ec50_lower"], rows["ec50_upper"])
        table |= {"EC50": rows["ec50"], "Its limits": limits}
    if not result.claims.is_single_experiment:
        units = result.claims.evidence_noun
        table |= {units.capitalize(): rows["units"], "Spread (%)": (100 * rows["spread"]).round()}
        caption += f" The spread is the SD between {units}, beyond the error of their fits."
    return Table(pd.DataFrame(table), caption)


def _format_values(rows: pd.DataFrame, side: str) -> list[str]:
    """Format the cells of `side`, "control" or "value", as in "57" or "at least 91"."""
    numbers = rows["value" if side == "value" else "control_value"].fillna(rows[f"{side}_limit"])
    return [
        f"{qualifier} {format_table_value(number)}".strip()
        for qualifier, number in zip(rows[f"{side}_is"], numbers, strict=True)
    ]


def _tabulate_design(result: StudyResult) -> Table:
    roles = result.contrast_settings
    headings = {"within": roles.within, "level": roles.column, "unit": roles.unit}
    headings = {column: name for column, name in headings.items() if name and name != "condition"}
    rows = result.cultures[["condition", *headings]].rename(columns=headings)
    return Table(rows, "Each culture's place.")


def _describe_methods(result: StudyResult) -> str:
    roles, is_single = result.contrast_settings, result.claims.is_single_experiment
    if is_single:
        text = (
            "Log parameters were compared between doses with the intervals and correlations of "
            "the fits."
        )
    else:
        text = (
            f"Log parameters were compared with {result.claims.evidence_noun} as the units of "
            "evidence, by regression with a random effect for each unit, in which poorly "
            "determined outliers counted less. Standard errors were the bias-reduced "
            "cluster-robust ones, with Satterthwaite's degrees of freedom (Bell and "
            "McCaffrey 2002)."
        )
    if roles.dose:
        text += (
            " The trend was tested on the ranks of the doses. An EC50 is that of a Hill curve "
            "with a weak prior on its slope, and its limits come from "
            + ("the profile likelihood." if is_single else "the jackknife.")
        )
    return (
        f"{text} Derived quantities were taken up to {result.horizon:g} h in every culture. The "
        f"{len(result.results)} p values were adjusted by Holm's method, in which spreads and "
        f"derived quantities had {MINOR_WEIGHT:g} of the weight of a timer."
    )
