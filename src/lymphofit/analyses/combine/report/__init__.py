"""The report and the output files of `combine`."""

from collections.abc import Iterator

import pandas as pd

from lymphofit.analyses.combine.report import figures
from lymphofit.analyses.combine.result import Combination
from lymphofit.analyses.multifit.messages import format_limits
from lymphofit.analyses.multifit.report import (
    PRISM_COLUMNS_BY_SUFFIX,
    build_fits_section,
    build_provenance,
    format_sources,
)
from lymphofit.files.spreadsheets import encode_csv, encode_workbook
from lymphofit.labels import Labels, format_python_label
from lymphofit.report import references
from lymphofit.report.blocks import Block, Section, Table
from lymphofit.report.page import Report

_PREDICTION_METHODS = (
    "The control and the single treatments were fitted without the combinations. Each treatment's "
    "changes in the parameters were shrunk towards none under a Student prior, and summed (after "
    "Marchingo et al. 2014): increases in the parameter's own unit, and decreases as rates."
)
_TEST_METHODS = (
    " A measured combination was said to depart where its fitted cell numbers or parameters lay "
    "beyond this sum, the plain sum and the product of the changes alike, at p < 0.05 after "
    "Holm's adjustment for all {} comparisons."
)
_SUMMARY_CAPTION = (
    "The cells are the mean over the harvests. The limits allow for the fits, and for doubt about "
    "whether changes add or multiply. The adjusted p is the smallest of a combination's tests."
)


def combination_report(result: Combination, labels: Labels = format_python_label) -> Report:
    """Build the report of predicted combinations.

    Parameters
    ----------
    result
        The result of `combine`.
    labels
        How the text names settings and commands; by default as in Python.

    Returns
    -------
    Report
        An overview, a section for each combination, and the output files.
    """
    overview: list[Block] = list(figures.plot_grids(result))
    methods = _PREDICTION_METHODS
    if test_count := len(result.departures):
        overview.append(Table(result.build_summary_table(), _SUMMARY_CAPTION))
        methods += _TEST_METHODS.format(test_count)
    sections = [
        Section("The result", overview),
        Section("Each combination", list(_build_combination_sections(result))),
        build_fits_section(result, labels),
    ]
    tables = {
        "predictions": result.predictions,
        "interactions": result.interactions,
        "departures": result.departures,
    }
    worksheets = {name.capitalize(): table for name, table in tables.items()}
    files = {f"{name}.csv": encode_csv(table) for name, table in tables.items()}
    files["results.xlsx"] = encode_workbook(worksheets | _tabulate_for_prism(result))
    files["result.json"] = result.to_json(labels)
    title = f"{format_sources(result)}: combinations"
    provenance = build_provenance(result, labels, methods, [references.MARCHINGO], {})
    return Report(title, result.verdict.relabel(labels), sections, files, provenance)


def _build_combination_sections(result: Combination) -> Iterator[Section]:
    has_totals = not result.totals.empty
    tests = dict(iter(result.departures.groupby("condition", sort=False)))
    statuses = dict(result.interactions[["condition", "verdict"]].to_numpy())
    for name, rows in result.samples.groupby("condition", sort=False):
        blocks: list[Block] = [figures.plot_generations(name, rows, has_totals)]
        if name in tests:
            blocks.append(_tabulate_departures(result, tests[name]))
        remark = f"cells {statuses[name]}" if name in statuses else "not measured"
        yield Section(name, blocks, collapsed=has_totals, remark=remark)


def _tabulate_departures(result: Combination, rows: pd.DataFrame) -> Table:
    table = {
        "Parameter": [result.measures[name].heading for name in rows["parameter"]],
        "Control": rows["control"],
        "Expected": rows["expected"],
        "Measured": rows["measured"],
        "Ratio": rows["ratio"],
        "95% limits": format_limits(rows["lower"], rows["upper"]),
        "p": rows["p"],
        "Adjusted p": rows["p_adjusted"],
    }
    return Table(pd.DataFrame(table), "The adjusted p allows for every combination's tests.")


def _tabulate_for_prism(result: Combination) -> dict[str, pd.DataFrame]:
    """Return XY tables of the predicted totals with their limits, and of the measured totals."""
    predicted = {
        f"{name}{suffix}": rows.set_index("time")[column]
        for name, rows in result.totals.groupby("condition", sort=False)
        for suffix, column in (PRISM_COLUMNS_BY_SUFFIX | {"": "predicted"}).items()
    }
    by_condition = figures.compute_measured_totals(result).groupby("condition", sort=False)
    measured = {name: rows.set_index("time")["cells"] for name, rows in by_condition}
    return {
        title: pd.DataFrame(columns).rename_axis("Time (h)").reset_index(allow_duplicates=True)
        for title, columns in (("Predicted totals", predicted), ("Measured totals", measured))
        if columns
    }
