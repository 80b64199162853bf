"""The user's overrides of generation 0, and their effect on other wells."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.analyses.count.settings import CountSettings
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.wells import Well
from lymphofit.errors import find_name

_MIN_SHIFT = 0.5  # generations; after a smaller shift, generation 0 is still the same peak


def resolve_overrides(wells: Sequence[Well], settings: CountSettings) -> dict[str, float]:
    """Return the intensity that `settings` gives for generation 0, by file."""
    overrides = settings.generation0 or {}
    if not isinstance(overrides, Mapping):
        first_time = min(well.sample.time for well in wells)
        overrides = {well.file: overrides for well in wells if well.sample.time == first_time}
    return _resolve_files(wells, {**overrides, **(settings.generation0_alone or {})})


def find_isolated_overrides(wells: Sequence[AssessedWell], settings: CountSettings) -> set[str]:
    """Return the files whose override no other well follows, from the uncorrected `wells`.

    Besides `generation0_alone`, these are the outliers among numbered replicates, whose override
    says nothing about those replicates.
    """
    numbered = {well.sample.harvest for well in wells if well.is_counted}
    flagged = (well for well in wells if well.flag in (Flag.REPLICATE_OUTLIER, Flag.MISALIGNED))
    outliers = {well.file for well in flagged if well.sample.harvest in numbered}
    by_file = settings.generation0 if isinstance(settings.generation0, Mapping) else {}
    requested = _resolve_files(wells, settings.generation0_alone or {})
    return {*requested, *outliers.intersection(_resolve_files(wells, by_file))}


def find_renumbered_wells(
    before: Sequence[AssessedWell], after: Sequence[AssessedWell], last: int
) -> pd.DataFrame:
    """Return the wells numbered differently, with both mean generations (NaN if not counted)."""

    def compute_mean(well: AssessedWell) -> ArrayLike:
        return well.compute_fractions(last) @ np.arange(last + 1) if well.is_counted else np.nan

    rows = [
        (new.file, compute_mean(old), compute_mean(new))
        for old, new in zip(before, after, strict=True)
        if old.is_counted != new.is_counted
        or abs(np.log2(old.generation0 / new.generation0)) > _MIN_SHIFT
    ]
    table = pd.DataFrame(rows, columns=["file", "before", "after"])
    return table.astype({"before": float, "after": float})


def _resolve_files(wells: Sequence[Well], values: Mapping[str, float]) -> dict[str, float]:
    files = dict.fromkeys(well.file for well in wells)
    return {find_name("file in the sheet named", name, files): values[name] for name in values}
