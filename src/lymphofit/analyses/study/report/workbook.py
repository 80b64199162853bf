"""The workbook of a study, with worksheets for pasting into Prism."""

import re

import pandas as pd

from lymphofit.analyses.multifit.report import PRISM_COLUMNS_BY_SUFFIX
from lymphofit.analyses.study.result import StudyResult
from lymphofit.files.spreadsheets import encode_workbook


def build_workbook(result: StudyResult) -> bytes:
    """Return the results, then one worksheet for each parameter in the layout of a Prism table."""
    has_groups = result.contrast_settings.by
    tables = {"Effects": result.effects} if has_groups else {"Doses": result.doses}
    tables["Estimates"] = result.estimates
    for index, (name, points) in enumerate(result.points.groupby("parameter", sort=False)):
        title = re.sub(r"\W", "_", str(name))[:25]
        is_duplicate = title.casefold() in map(str.casefold, tables)
        tables[f"{title} {index}" if is_duplicate else title] = _tabulate_for_prism(result, points)
    return encode_workbook(tables)


def _tabulate_for_prism(result: StudyResult, points: pd.DataFrame) -> pd.DataFrame:
    """Return a column table of units by group, or an XY table of doses by unit."""
    roles, is_single = result.contrast_settings, result.claims.is_single_experiment
    points = points.sort_values("position", kind="stable")
    points = points.iloc[pd.factorize(points["within"])[0].argsort(kind="stable")]
    if roles.by:
        rows, headings, title = points["unit"], points["level"], roles.unit or "culture"
    else:
        rows, headings, title = points["position"], points["unit"], roles.column
        headings = points["parameter"] if is_single else headings
    headings = (points["within"] + " / " + headings).str.removeprefix(" / ")
    suffixes = PRISM_COLUMNS_BY_SUFFIX if is_single else {"": "estimate"}
    columns = {
        f"{name}{suffix}": subset[column].groupby(rows, sort=False).mean()
        for name, subset in points.groupby(headings, sort=False)
        for suffix, column in suffixes.items()
    }
    table = pd.DataFrame(columns).reindex(rows.unique())
    return table.rename_axis(title).reset_index(allow_duplicates=True)
