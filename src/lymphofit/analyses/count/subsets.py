"""The tables of subsets: their fraction of each generation, and their cell numbers for `fit`."""

from collections.abc import Iterator, Sequence

import pandas as pd

from lymphofit.analyses.count.settings import ALL_EVENTS, CountSettings
from lymphofit.counts.cohorts import WELL_COLUMNS
from lymphofit.dye.indices import INTERVAL_COLUMNS
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.subset_fractions import estimate_subset_fractions
from lymphofit.findings import Finding
from lymphofit.metadata.count_headings import parse_count_heading

_MIN_EVENT_COUNT = 5  # a generation with fewer may consist of its neighbours' tails
_MAX_QUOTED_WIDTH = 0.2  # of the interval of a fraction that the verdict states
_COLUMNS = ["file", "population", "subset", "generation", *INTERVAL_COLUMNS, "events"]
_DECIMAL_COUNT = 7


def build_subset_table(
    wells: Sequence[AssessedWell], keys: pd.DataFrame, settings: CountSettings, last: int
) -> pd.DataFrame:
    """Return a row for each subset and generation 0 to `last` of `wells`, with their `keys`."""
    population = settings.gate or ALL_EVENTS
    rows = [
        (well.file, population, name, generation, *interval, round(events), *key)
        for well, key in zip(wells, keys[WELL_COLUMNS].itertuples(index=False), strict=True)
        if well.peaks
        for name, subset in well.subsets.items()
        for generation, (events, *interval) in enumerate(
            estimate_subset_fractions(well.peaks, subset, last).round(_DECIMAL_COUNT)
        )
    ]
    return pd.DataFrame(rows, columns=[*_COLUMNS, *WELL_COLUMNS])


def drop_sparse_generations(fractions: pd.DataFrame) -> pd.DataFrame:
    return fractions[fractions["events"] >= _MIN_EVENT_COUNT].reset_index(drop=True)


def build_named_groups(counts: pd.DataFrame, fractions: pd.DataFrame) -> pd.DataFrame:
    """Return each subset's cells, tidy as `counts` is, from its `fractions` of all generations."""
    by_group = fractions[[*WELL_COLUMNS, "subset", "estimate"]].assign(group=fractions.generation)
    rows = counts.merge(by_group, on=[*WELL_COLUMNS, "group"])
    rows = rows.assign(group=rows["subset"].map(_name_group), count=rows["count"] * rows.estimate)
    groups = rows.groupby([*WELL_COLUMNS, "group"], sort=False, dropna=False, as_index=False)
    return groups.agg(count=("count", "sum"))


def summarise_subsets(fractions: pd.DataFrame, last: int) -> Iterator[Finding]:
    """Yield each subset's first and last precise fractions, in the well where they differ most."""
    precise = fractions[fractions["upper"] - fractions["lower"] < _MAX_QUOTED_WIDTH]
    for name, rows in precise.groupby("subset", sort=False):
        by_well = rows.groupby("file")["estimate"]
        file = (by_well.last() - by_well.first()).abs().idxmax()
        ends = rows[rows["file"] == file].iloc[[0, -1]].drop_duplicates("generation")
        points = ends[["generation", *INTERVAL_COLUMNS]].to_dict("split")["data"]
        yield Finding(
            "count.subset_range", "answer", subset=name, file=file, points=points, last=last
        )


def check_subsets(wells: Sequence[AssessedWell], settings: CountSettings) -> Iterator[Finding]:
    """Yield a finding for each subset whose gate could not be applied to some counted `wells`."""
    for name in settings.subsets:
        if files := [well.file for well in wells if name not in well.subsets]:
            yield Finding("count.subset_missing", "warning", subset=name, files=files)


def _name_group(subset: str) -> str:
    """Return `subset`, with a suffix if it would be read as a generation, as FUCCI's G1 would."""
    return f"{subset} subset" if isinstance(parse_count_heading(subset).group, int) else subset
