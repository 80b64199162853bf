"""Unstimulated wells that the sample sheet does not mark, such as a recall assay's `medium`."""

from collections.abc import Callable, Collection
from dataclasses import replace

import pandas as pd

from lymphofit.analyses.assay.settings import DYE_LOW
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.findings import Finding
from lymphofit.metadata.controls import list_background_candidates
from lymphofit.metadata.covariates import ROLE
from lymphofit.sample_sheet.reading import SampleSheet

_MAX_DYE_LOW = 0.2  # with more, the largest peak of a well need not be generation 0

type _Populations = dict[str, GenerationCounts]


def count_with_backgrounds(
    sheet: SampleSheet, count_sheet: Callable[[SampleSheet], _Populations]
) -> tuple[_Populations, list[Finding]]:
    """Count `sheet`. If it needs an undivided control, try the wells that are named as controls.

    They are accepted only if nearly all of their cells are then in generation 0.
    """
    populations = count_sheet(sheet)
    statuses = {well.status for counts in populations.values() for well in counts.assessed_wells}
    has_control = any(sample.is_undivided for sample in sheet.samples)
    if has_control or statuses.isdisjoint({"unnumbered", "unresolved"}):
        return populations, []
    conditions = dict.fromkeys(row.condition for row in sheet.samples if not row.is_unlabelled)
    for names in list_background_candidates(conditions):
        recounted = count_sheet(_mark_unstimulated(sheet, names))
        if all(_is_undivided(counts, names) for counts in recounted.values()):
            listed = [name for name in conditions if name in names]
            return recounted, [Finding("assay.inferred_background", "note", conditions=listed)]
    return populations, []


def _mark_unstimulated(sheet: SampleSheet, conditions: Collection[str]) -> SampleSheet:
    samples = tuple(replace(row, is_control=row.condition in conditions) for row in sheet.samples)
    roles = sheet.covariates.get(ROLE, pd.Series(index=sheet.covariates.index, dtype=object))
    roles = roles.mask(roles.index.isin(conditions), "unstimulated")
    return replace(sheet, samples=samples, covariates=sheet.covariates.assign(**{ROLE: roles}))


def _is_undivided(counts: GenerationCounts, conditions: Collection[str]) -> bool:
    """Return whether the wells of `conditions` hardly divided, and most other wells fit them."""
    measured = counts.indices[counts.indices["statistic"] == DYE_LOW].dropna(subset="estimate")
    is_control = measured["condition"].isin(conditions)
    other_count = (~counts.wells["condition"].isin(conditions)).sum()
    max_dye_low = measured.loc[is_control, "estimate"].max()
    return bool(max_dye_low < _MAX_DYE_LOW and 2 * (~is_control).sum() > other_count)
