"""The findings that state the outcome of a count: its headline and further answers."""

from collections.abc import Iterator, Sequence

import pandas as pd

from lymphofit.analyses.cohort.result import Cohort, summarise_course
from lymphofit.dye.indices import INTERVAL_COLUMNS
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.findings import Finding

_MAX_RESPONSE_COUNT = 4  # conditions that each get a finding; the table has them all


def summarise_count(
    wells: Sequence[AssessedWell], last: int, cohort: Cohort | None, indices: pd.DataFrame | None
) -> tuple[list[Finding], list[Finding]]:
    """Return the headline's findings and the further answers.

    `indices` holds each condition's mean indices for a single harvest, and is otherwise None.
    """
    wells = [well for well in wells if not well.sample.is_unlabelled]
    stimulated = [well for well in wells if not well.sample.is_undivided]
    conditions = [well.sample.condition for well in stimulated if well.is_counted]
    unresolved = [well.sample.condition for well in stimulated if well.has_dye_low_only]
    dye_low = []
    if indices is not None and (names := [name for name in unresolved if name not in conditions]):
        dye_low.append(_summarise_dye_low(indices, list(dict.fromkeys(names))))
    if dye_low and not conditions:
        return dye_low, []
    if cohort is None or (stimulated and not conditions):
        statuses = list(dict.fromkeys(well.status for well in wells if not well.is_counted))
        values = {"statuses": statuses, "has_controls": cohort is not None}
        return [Finding("count.nothing_counted", "answer", **values)], []
    counts = {"counted": sum(well.is_counted for well in wells), "total": len(wells)}
    well_count = Finding("count.well_count", "answer", **counts, last_generation=last)
    if not conditions:
        return [well_count], []
    if indices is None:
        means = cohort.means[cohort.means["condition"].isin(conditions)]
        return list(summarise_course(means)), [well_count]
    headline, *answers = _summarise_assay(indices, list(dict.fromkeys(conditions)))
    answers += [*dye_low, well_count]
    if len(set(conditions)) == len(conditions):
        answers.append(Finding("count.no_replicates", "answer"))
    return [headline], answers


def _summarise_dye_low(indices: pd.DataFrame, conditions: Sequence[str]) -> Finding:
    """Return the dye-low fractions of `conditions`, or of the two extremes of many."""
    rows = indices[
        indices["condition"].isin(conditions) & indices["statistic"].eq("fraction_dye_low")
    ]
    if len(rows) > _MAX_RESPONSE_COUNT:
        rows = rows.sort_values("estimate").iloc[[0, -1]]
    fractions = dict(
        zip(rows["condition"], rows[INTERVAL_COLUMNS].to_numpy().tolist(), strict=True)
    )
    return Finding("count.dye_low_only", "answer", fractions=fractions, total=len(conditions))


def _summarise_assay(indices: pd.DataFrame, conditions: Sequence[str]) -> Iterator[Finding]:
    """Yield the range over several `conditions`, and then the response of each of a few."""
    harvest = indices[indices["condition"].isin(conditions) & (indices["time"] != 0)]
    table = harvest.set_index(["statistic", "condition"])[INTERVAL_COLUMNS]
    intervals = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    if len(conditions) > 1:
        ranked = table.loc["mean_division"]["estimate"].sort_values(kind="stable")
        extremes = ranked.index[[0, -1]].tolist()
        divisions = [intervals["mean_division", name] for name in extremes]
        divided = [intervals["fraction_divided", name][0] for name in extremes]
        values = {"conditions": extremes, "divisions": divisions, "divided": divided}
        yield Finding("count.division_range", "answer", **values, total=len(conditions))
    for name in conditions if len(conditions) <= _MAX_RESPONSE_COUNT else []:
        values = {"condition": name, "divided": intervals["fraction_divided", name]}
        values["dye_low"] = intervals["fraction_dye_low", name]
        responders = intervals.get(("mean_division_responders", name))
        yield Finding("count.response", "answer", **values, divisions=responders)
