"""The worksheets of an assay that paste into Prism."""

from collections.abc import Iterator, Sequence

import pandas as pd

from lymphofit.analyses.assay.report import panels
from lymphofit.analyses.assay.report.strata import BACKGROUND_POSITION, Stratum
from lymphofit.analyses.assay.report.titration import SUPPRESSION, DoseAxis


def iterate_prism_tables(strata: Sequence[Stratum]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a table of units by level for each parameter, and XY tables of a titration."""
    if not strata:
        return
    result = strata[0].result
    settings, is_single = result.contrast_settings, len(panels.list_units(strata)) == 1
    for parameter, name in panels.TITLES.items():
        parts = [stratum.select_points(parameter).assign(panel=stratum.label) for stratum in strata]
        if not (parts := [part for part in parts if len(part)]):
            continue
        points = panels.convert_to_percent(pd.concat(parts), parameter)
        heading = "replicate" if is_single else settings.unit or "culture"
        yield name, _pivot_points(points, "unit", "level", heading)
        if all(stratum.is_titration for stratum in strata) and parameter in (
            result.statistic,
            SUPPRESSION,
        ):
            points = points[points["position"] != BACKGROUND_POSITION]
            points = points.assign(unit=points["unit"].replace("", "1"))
            table = _pivot_points(points, "position", "unit", DoseAxis(strata).title)
            yield f"XY {name}", table.iloc[table.iloc[:, 0].argsort()]


def _pivot_points(points: pd.DataFrame, row: str, column: str, heading: str) -> pd.DataFrame:
    """Return `estimate` by `row` and `column`, each in its order of occurrence."""
    headings = (points["panel"] + " / " + points[column]).str.removeprefix(" / ")
    table = points["estimate"].groupby([points[row], headings]).first().unstack()
    table = table.reindex(index=points[row].unique(), columns=headings.unique())
    return table.rename_axis(index=heading, columns=None).reset_index(allow_duplicates=True)
