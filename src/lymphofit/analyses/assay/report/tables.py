"""The tables in the page, in words and percentages. The CSV files have the plain numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.messages import format_estimate, format_value
from lymphofit.analyses.assay.report.panels import NAMES
from lymphofit.analyses.assay.report.responders import INDEX, SUBTRACTED
from lymphofit.analyses.assay.report.strata import Stratum
from lymphofit.analyses.assay.report.titration import SUPPRESSION, DoseAxis, get_interval
from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.formatting import capitalise
from lymphofit.report.blocks import Section, Table

type _Row = dict[str, Any]
_MAX_ROW_COUNT = 2_000  # of a table in the page; its CSV file has all rows
_DECIMALS = 6  # a smaller value is far less than one event


def iterate_table_sections(strata: Sequence[Stratum]) -> Iterator[Section]:
    has_doses = any(stratum.is_titration for stratum in strata)
    ratio_caption = (
        f"The ratio is of {'the top dose' if has_doses else 'the level'} to the control, and is a "
        f"geometric mean.{' The p value is of the trend over all doses.' * has_doses}"
    )
    area_caption = "The area is over the logarithm of the dose, as a percentage of its maximum."
    for title, iterate_rows, caption in [
        ("Trends" if has_doses else "Comparisons", _iterate_tests, ratio_caption),
        ("Responses", _iterate_responses, ""),
        ("Area under the curve, and the dose for 50%", _iterate_titrations, area_caption),
        ("Each well", _iterate_wells, "These CIs cover measurement, and not how wells differ."),
    ]:
        if len(table := _build_table(strata, iterate_rows)):
            blocks = [Table(table, f"95% CIs are in brackets. {caption}".strip())]
            yield Section(title, blocks, collapsed=iterate_rows is _iterate_wells)


def _build_table(
    strata: Sequence[Stratum], iterate_rows: Callable[[Stratum], Iterator[_Row]]
) -> pd.DataFrame:
    """Return the rows of all `strata`, less the columns that are empty."""
    rows = ({"": stratum.label} | row for stratum in strata for row in iterate_rows(stratum))
    table = pd.DataFrame(islice(rows, _MAX_ROW_COUNT))
    return table.loc[:, (table.notna() & (table != "")).any()]


def _iterate_tests(stratum: Stratum) -> Iterator[_Row]:
    for name in dict.fromkeys([primary := stratum.result.statistic, *STATISTICS]):
        for test in stratum.select_tests(name):
            row = {"Statistic": NAMES[name] + " (primary)" * (name == primary)}
            row |= {} if stratum.is_titration else {"Level": test["level"]}
            row["Ratio"] = format_estimate("", [test["ratio"], test["lower"], test["upper"]])
            row |= {"p": test["p"], "Adjusted p": test["p_adjusted"]}
            yield row | {"IC50 or EC50": _format_dose(stratum, test, "ec50")}


def _iterate_responses(stratum: Stratum) -> Iterator[_Row]:
    for response in stratum.responses.to_dict("records"):
        row = {_get_unit_heading(stratum): response["unit"], "Level": response["level"]}
        row[NAMES[DYE_LOW]] = format_value(DYE_LOW, response[DYE_LOW])
        if np.isfinite(response[SUPPRESSION]):
            yield row | _format_responses(response, [SUPPRESSION])
        elif pd.notna(response["responder"]):
            row["Background"] = format_value(DYE_LOW, response["background"])
            row |= _format_responses(response, [SUBTRACTED, INDEX])
            yield row | {"Responder": "yes" if response["responder"] else "no"}


def _iterate_titrations(stratum: Stratum) -> Iterator[_Row]:
    rows = stratum.unit_titrations.to_dict("records")
    if stratum.titration.get("units", 0) > 1:
        rows.append(stratum.titration | {"unit": "Mean curve"})
    for row in rows:
        yield {
            _get_unit_heading(stratum): row["unit"],
            "Area under the curve": format_estimate(SUPPRESSION, get_interval(row, "auc")),
            "50% suppression at": _format_dose(stratum, row, "dose_50") or "outside the doses",
        }


def _iterate_wells(stratum: Stratum) -> Iterator[_Row]:
    wells = stratum.harvest.wells
    for culture in stratum.cultures.itertuples():
        for index in wells.rows_by_condition[culture.condition]:
            row = {_get_unit_heading(stratum): culture.unit, "Level": culture.level}
            row["File"] = wells.table["file"].iloc[index] if stratum.result.counts else ""
            intervals = {name: wells.intervals[name][index].round(_DECIMALS) for name in STATISTICS}
            yield row | {NAMES[name]: format_estimate(name, intervals[name]) for name in STATISTICS}


def _get_unit_heading(stratum: Stratum) -> str:
    return capitalise(stratum.result.contrast_settings.unit or "culture")


def _format_responses(row: Mapping[str, Any], names: Sequence[str]) -> dict[str, str]:
    return {NAMES[name]: format_estimate(name, get_interval(row, name)) for name in names}


def _format_dose(stratum: Stratum, row: Mapping[str, Any], name: str) -> str:
    if not np.isfinite(row.get(name, np.nan)):
        return ""
    return DoseAxis([stratum]).scale.format_interval(get_interval(row, name))
