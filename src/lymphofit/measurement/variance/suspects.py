"""Detection of copied, outlying and empty wells. They are reported, and never dropped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from lymphofit.arrays import SD_PER_MAD, Floats, Ints
from lymphofit.findings import Finding
from lymphofit.measurement.power_law import PowerLaw, collect_moments, fit_power_law
from lymphofit.measurement.sample_builder import build_samples

type SuspectKind = Literal["shared", "copied", "outlying", "all zero"]
type _Detections = Iterator[tuple[int, SuspectKind, Finding]]  # well index, kind and evidence

_BACKGROUND_FRACTION = 1e-3  # of the median total: a few stray events are normal, in any unit
_OUTLIER_SDS = 5.0
_OUTLIER_RATIO = 3.0  # a well's distance over the median distance of its replicates
_MAX_TOTAL_RATIO = 3  # sound replicates in public workbooks differ up to 2.6-fold
_MAX_GENERATION_SHIFT = 1.25  # between mean generations; up to 1.1 in public workbooks
_MIN_TOTAL_FRACTION = 0.02  # of the median total; smaller totals differ severalfold at random
_MAX_MATCH_PROBABILITY = 1e-3  # over all wells; equal counts that are less probable are copies


class WellKey(NamedTuple):
    condition: str
    time: float
    replicate: int | str

    def __str__(self) -> str:
        return f"{self.condition} at {self.time:g} h, replicate {self.replicate}"


@dataclass(frozen=True)
class SuspectWell:
    """A harvest that repeats under a second condition is `shared`; other repeats are `copied`."""

    condition: str
    time: float
    replicate: int | str
    kind: SuspectKind
    evidence: Finding

    @property
    def key(self) -> WellKey:
        return WellKey(self.condition, self.time, self.replicate)

    def __str__(self) -> str:
        return str(self.key)


@dataclass(frozen=True)
class _WellTable:
    """`counts` is `[well, group]`. `harvest` numbers each well's pair of condition and time."""

    counts: Floats
    harvest: Ints
    condition: np.ndarray
    time: Floats
    replicate: np.ndarray
    generation: Floats  # by group; NaN for a named group

    @cached_property
    def totals(self) -> Floats:
        return np.nansum(self.counts, axis=1)

    def predict_sd(self, counts: Floats, law: PowerLaw) -> Floats:
        background = _BACKGROUND_FRACTION * (np.median(self.totals) or self.totals.max())
        with np.errstate(over="ignore"):
            return np.sqrt(law.alpha_corrected * (counts + background) ** law.beta)

    def get_key(self, well: int) -> WellKey:
        return WellKey(self.condition[well], float(self.time[well]), self.replicate.item(well))


def find_suspect_wells(counts: pd.DataFrame, law: PowerLaw | None = None) -> list[SuspectWell]:
    """Return the suspect wells of a table from `read_counts`; `law` defaults to the table's own."""
    law = law or fit_power_law(collect_moments(build_samples(counts)))
    wells = _build_well_table(counts)
    outliers = _find_total_outliers(wells), _find_outliers(wells, law), _find_shifted_wells(wells)
    detections = chain(*outliers, _find_empty_wells(wells), _find_repeats(wells, law))
    # A later detector is more specific, so it overwrites an earlier one.
    reasons = {well: (kind, evidence) for well, kind, evidence in detections}
    return [SuspectWell(*wells.get_key(well), *reasons[well]) for well in sorted(reasons)]


def build_suspect_findings(suspects: Sequence[SuspectWell]) -> list[Finding]:
    """Return a finding for each kind in `suspects`; `wells` holds each `WellKey` as a tuple."""

    def select_wells(kind: SuspectKind) -> tuple[tuple, ...]:
        return tuple(tuple(well.key) for well in suspects if well.kind == kind)

    findings = [
        Finding("variance.copied_wells", "warning", wells=select_wells("copied")),
        Finding("variance.outlying_wells", "warning", wells=select_wells("outlying")),
        Finding("variance.empty_wells", "warning", wells=select_wells("all zero")),
        Finding("variance.shared_wells", "note", wells=select_wells("shared")),
    ]
    return [finding for finding in findings if finding.values["wells"]]


def _build_well_table(counts: pd.DataFrame) -> _WellTable:
    """Pivot `counts`, in which the rows of each well, and of each harvest, are contiguous."""
    names = ("condition", "time", "replicate", "group", "count")
    condition, time, replicate, group, count = (np.asarray(counts[name].array) for name in names)
    is_new_harvest = np.append(True, (condition[1:] != condition[:-1]) | (time[1:] != time[:-1]))
    is_new_well = is_new_harvest | np.append(True, replicate[1:] != replicate[:-1])
    column, groups = pd.factorize(group)
    grid = np.full((is_new_well.sum(), len(groups)), np.nan)
    grid[np.cumsum(is_new_well) - 1, column] = count
    harvest = np.cumsum(is_new_harvest)[is_new_well] - 1
    generation = [np.nan if isinstance(label, str) else label for label in groups.tolist()]
    labels = condition[is_new_well], time[is_new_well], replicate[is_new_well]
    return _WellTable(grid, harvest, *labels, np.array(generation, float))


def _find_empty_wells(wells: _WellTable) -> _Detections:
    for well in np.flatnonzero(wells.totals == 0).tolist():
        yield well, "all zero", Finding("variance.well_empty", "note")


def _find_repeats(wells: _WellTable, law: PowerLaw) -> _Detections:
    """Yield wells that equal an earlier one in more digits than coincidence explains."""
    first_index: dict[bytes, int] = {}
    pairs_by_harvests = defaultdict(list)  # a harvest's wells are usually pasted together
    counts = np.nan_to_num(wells.counts)
    for well in np.flatnonzero(counts.any(axis=1)).tolist():
        if (original := first_index.setdefault(counts[well].tobytes(), well)) != well:
            pairs_by_harvests[wells.harvest[well], wells.harvest[original]].append((well, original))
    sizes = np.bincount(wells.harvest)
    for (target, source), pairs in pairs_by_harvests.items():
        copies, originals = np.transpose(pairs)
        values = counts[copies][counts[copies] > 0]
        probability = _compute_match_probability(values, wells.predict_sd(values, law))
        if probability * len(counts) > _MAX_MATCH_PROBABILITY:
            continue
        is_whole_harvest = target != source and sizes[target] == sizes[source] == len(pairs)
        is_same_time = wells.time[copies[0]] == wells.time[originals[0]]
        kind: SuspectKind = "shared" if is_whole_harvest and is_same_time else "copied"
        for well, original in pairs:
            key = tuple(wells.get_key(original))
            yield well, kind, Finding("variance.well_repeated", "note", original=key)


def _compute_match_probability(values: Floats, sds: Floats) -> float:
    """Multiply, over `values`, the probability step / (2√π σ) that two normal draws round alike."""
    decimals = next((n for n in range(12) if (np.round(values, n) == values).all()), 12)
    return float(np.prod(10.0**-decimals / (2 * np.sqrt(np.pi) * sds)))


def _find_outliers(wells: _WellTable, law: PowerLaw) -> _Detections:
    """Yield wells far from the median of three or more replicates, the rest of which agree."""
    sizes = np.bincount(wells.harvest)
    for size in np.unique(sizes[sizes >= 3]).tolist():
        members = np.flatnonzero(sizes[wells.harvest] == size).reshape(-1, size)
        counts = wells.counts[members]  # [harvest, well, group]
        n = (~np.isnan(counts)).sum(axis=1, keepdims=True)
        middle = np.concatenate([(n - 1) // 2, n // 2], axis=1)
        median = np.take_along_axis(np.sort(counts, axis=1), middle, 1).mean(axis=1, keepdims=True)
        is_compared = (n >= 3) & (counts + median > 0)
        squares = np.where(is_compared, (counts - median) / wells.predict_sd(median, law), 0) ** 2
        distance = np.sqrt(squares.sum(axis=2) / np.maximum(is_compared.sum(axis=2), 1))
        median_distance = np.sort(distance, axis=1)[:, [size // 2]]
        is_far = (distance > _OUTLIER_SDS) & (distance > _OUTLIER_RATIO * median_distance)
        for well, sds in zip(members[is_far].tolist(), distance[is_far].tolist(), strict=True):
            yield well, "outlying", Finding("variance.well_distance", "note", sd_count=sds)


def _find_shifted_wells(wells: _WellTable) -> _Detections:
    """Yield wells whose mean generation is far from their replicates', as if stimulated otherwise.

    One such well at every harvest inflates the power law until `_find_outliers` misses it. Of
    duplicates, both are yielded.
    """
    is_generation = ~np.isnan(wells.generation)
    counts = wells.counts[:, is_generation]
    totals = np.nansum(counts, axis=1)
    value_count = pd.Series(np.isfinite(counts).sum(axis=1))
    is_complete = value_count == value_count.groupby(wells.harvest).transform("max")
    is_tested = is_complete & (totals > _MIN_TOTAL_FRACTION * np.median(totals))
    divisions = np.nansum(counts * wells.generation[is_generation], axis=1)
    means = pd.Series(divisions / np.where(is_tested, totals, np.nan))
    harvests = means.groupby(wells.harvest)
    replicate_count = harvests.transform("count")
    shifts = (means - harvests.transform("median")) * np.where(replicate_count == 2, 2, 1)
    for well, shift in shifts[shifts.abs() > _MAX_GENERATION_SHIFT].items():
        yield well, "outlying", Finding("variance.well_generation", "note", shift=shift)


def _find_total_outliers(wells: _WellTable) -> _Detections:
    """Yield duplicates whose totals differ far more than those of other replicates.

    The power law cannot test this, since such a pair inflates it.
    """
    has_value = ~np.isnan(wells.counts)
    sizes = np.bincount(wells.harvest)
    is_pair = (np.diff(wells.harvest) == 0) & (has_value[1:] == has_value[:-1]).all(axis=1)
    first = np.flatnonzero(is_pair & (wells.totals[1:] > 0) & (wells.totals[:-1] > 0))
    logs = np.log(wells.totals, out=np.full(len(wells.totals), np.nan), where=wells.totals > 0)
    gaps = np.abs(logs[first + 1] - logs[first])
    if not len(gaps):
        return
    gap_sd = SD_PER_MAD * np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else 0
    max_gap = max(np.log(_MAX_TOTAL_RATIO), _OUTLIER_SDS * gap_sd)
    is_far = (gaps > max_gap) & (sizes[wells.harvest[first]] == 2)
    larger = np.maximum(wells.totals[first], wells.totals[first + 1])
    for well in first[is_far & (larger > _MIN_TOTAL_FRACTION * np.median(wells.totals))].tolist():
        for outlier, partner in _select_outliers(wells, logs, well, well + 1):
            ratio = float(np.exp(logs[outlier] - logs[partner]))
            yield outlier, "outlying", Finding("variance.well_total", "note", ratio=ratio)


def _select_outliers(
    wells: _WellTable, log_totals: Floats, first: int, second: int
) -> list[tuple[int, int]]:
    """Return `(outlier, partner)`, the outlier being the farther from the adjacent harvests.

    At the first or last harvest, return both orders.
    """
    others = (wells.condition == wells.condition[first]) & (wells.harvest != wells.harvest[first])
    means = pd.Series(log_totals[others]).groupby(wells.time[others]).mean().dropna()
    if not means.index.min() < wells.time[first] < means.index.max():
        return [(first, second), (second, first)]
    expected = np.interp(wells.time[first], means.index, means)
    is_first = abs(log_totals[first] - expected) > abs(log_totals[second] - expected)
    return [(first, second) if is_first else (second, first)]
