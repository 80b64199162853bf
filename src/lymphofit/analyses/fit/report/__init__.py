"""A fit's report and output files."""

from collections.abc import Iterator

import pandas as pd

from lymphofit.analyses.fit.report import figures, forest, methods, overlays, tables, timers
from lymphofit.analyses.fit.report.layout import PanelLayout, build_layout
from lymphofit.analyses.fit.report.time_courses import TimeCourses, compute_time_courses
from lymphofit.analyses.fit.report.workbook import build_workbook
from lymphofit.analyses.fit.result import FitResult
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Block, Section, Table
from lymphofit.report.page import Report

_MAX_DETAILED_CONDITIONS = 200  # beyond this, each has one figure, to limit the size of the page
_MAX_EXPANDED_CONDITIONS = 4  # beyond this, each condition's section starts collapsed


def fit_report(result: FitResult, labels: Labels = format_python_label) -> Report:
    """Build the report of a fit.

    Parameters
    ----------
    result
        A result of `fit`.
    labels
        How the text names settings and commands: by default, as in Python.

    Returns
    -------
    Report
        The page, its figures, the CSV tables, `results.xlsx` and `result.json`.
    """
    courses = compute_time_courses(result)
    layout = build_layout(result.conditions, result.factors, result.reference)
    details = [
        _build_condition_section(result, name, courses, table)
        for name, table in tables.build_condition_tables(result).items()
    ]
    if len(details) == 1:
        figure = overlays.plot_time_courses(courses, layout)
        sections = [_build_section("The fit", figure, *details[0].blocks)]
    else:
        sections = [*_build_overview(result, courses, layout), Section("Each condition", details)]
    sections.append(methods.build_details_section(result))
    files = {
        "parameters.csv": encode_csv(result.parameters),
        "predictions.csv": encode_csv(result.predictions),
        "quantities.csv": encode_csv(result.quantities),
        "ratios.csv": None if result.ratios is None else encode_csv(result.ratios),
        "results.xlsx": build_workbook(result, courses, labels),
        "result.json": result.to_json(labels),
    }
    title = f"{result.experiment.source or 'Counts'}: {result.model.title} fit"
    verdict = result.verdict.relabel(labels)
    return Report(title, verdict, sections, files, methods.build_provenance(result))


def _build_section(title: str, *blocks: Block | None, collapsed: bool = False) -> Section:
    return Section(title, [block for block in blocks if block], collapsed)


def _build_overview(
    result: FitResult, courses: TimeCourses, layout: PanelLayout
) -> Iterator[Section]:
    model, control, ratios = result.model, result.reference, result.reference_ratios
    yield _build_section(
        "Overview",
        overlays.plot_time_courses(courses, layout),
        timers.plot_overlaid_timers(result, layout),
        overlays.plot_factor_grid(courses, layout, control),
        *overlays.plot_generations(result, layout),
    )
    yield _build_section(
        "Estimates",
        Table(result.build_summary_table(), tables.ESTIMATES_CAPTION),
        forest.plot_estimates_by_level(model, result.parameters, layout)
        if layout.factors
        else forest.plot_estimates(model, result.parameters),
    )
    if control and ratios is not None and len(ratios):
        figure = forest.plot_ratios(model, ratios, control)
        yield _build_section("Changes", figure, tables.build_ratio_table(model, ratios, control))


def _build_condition_section(
    result: FitResult, name: str, courses: TimeCourses, rows: pd.DataFrame
) -> Section:
    estimate, samples = result.get_estimate(name), result.plan.observations.conditions[name]
    table = Table(rows, tables.QUANTITIES_CAPTION, inline=True)
    harvests = figures.plot_harvests(samples, result.compute_sample_curves(estimate))
    if len(courses) > _MAX_DETAILED_CONDITIONS:
        return _build_section(name, table, harvests, collapsed=True)
    counts = [
        figures.plot_time_course(samples, course.name, course.wells, course.times, course.curves)
        for course in courses[name].values()
        if course.is_cell_count and len(courses) > 1
    ]
    return _build_section(
        name,
        table,
        *counts,
        timers.plot_timers(name, result.model, result.values(name), samples.times[-1], estimate),
        harvests,
        figures.plot_residuals(samples, result.scale.compute_misfit(samples, estimate.expected)),
        figures.plot_profiles(result.model, estimate),
        collapsed=len(courses) > _MAX_EXPANDED_CONDITIONS,
    )
