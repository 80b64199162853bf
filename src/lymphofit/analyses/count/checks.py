"""The warnings and notes about the wells of a count."""

from collections.abc import Iterator, Sequence

import pandas as pd

from lymphofit.analyses.count.messages import format_reason
from lymphofit.analyses.count.overrides import resolve_overrides
from lymphofit.analyses.count.settings import CountSettings
from lymphofit.dye.numbering.dates import find_misdated_wells
from lymphofit.dye.numbering.staining import MIN_CULTURE_HOURS
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.resolution import MAX_VOLTAGE_RATIO
from lymphofit.dye.staining_groups import FIRST_DAY_HOURS
from lymphofit.findings import Finding, Level
from lymphofit.grouping import group_by
from lymphofit.labels import render_text
from lymphofit.sample_sheet.reading import get_base_condition

type _Wells = Sequence[AssessedWell]

_MIN_BEAD_COUNT = 400  # fewer make a total uncertain by more than 5%
_MIN_CELLS_PER_EVENT = 0.8  # a haemocytometer can underestimate by this much
_MAX_IMPURITY = 0.2  # of a control outside generation 0; slow division at rest explains no more
_MAX_UNSTAINED = 0.05  # the fraction of events that is usual in gated files
_MAX_AMBIGUOUS_COUNT = 3  # wells whose candidates are listed; the report plots them all


def check_wells(wells: _Wells, settings: CountSettings, changes: pd.DataFrame) -> Iterator[Finding]:
    """Yield the findings about `wells`, most important first. `changes` lists renumbered wells."""
    counted = [well for well in wells if well.is_counted]
    stainings = group_by((well for well in wells if well.peaks), lambda well: well.staining)
    if ungated := [(well.file, well.ungated_evidence) for well in wells if well.ungated_evidence]:
        yield Finding("count.ungated", "warning", file=ungated[0][0], **ungated[0][1].values)
    yield from _report_flags(wells)
    yield from _check_overrides(wells, resolve_overrides(wells, settings), changes)
    yield from _check_times(wells, [*stainings.values()])
    yield from _check_voltages([*stainings.values()])
    if not settings.generation0:
        if len(stainings) > 1:
            yield Finding("count.stainings", "note", count=len(stainings))
        yield from _check_anchors(wells, counted)
    yield from _check_purity(counted)
    yield from _check_unlabelled(wells)
    yield from _check_totals(counted)
    if mismatches := [well.count_mismatch for well in wells if well.count_mismatch]:
        files = [well.file for well in wells if well.count_mismatch]
        yield Finding("count.flowjo_mismatch", "warning", files=files, **mismatches[0].values)
    for note in dict.fromkeys(note for well in wells for note in well.notes):
        yield Finding("count.reader_note", "note", text=note)


def find_ambiguous_wells(wells: _Wells) -> list[AssessedWell]:
    """Return the earliest, largest well of each staining, or outlier, that needs an override."""
    ambiguous = (well for well in wells if well.flag and well.flag.has_candidates)
    groups = group_by(
        ambiguous, lambda well: well if well.flag is Flag.REPLICATE_OUTLIER else well.staining
    ).values()
    return [min(group, key=lambda well: (well.sample.time, -well.event_count)) for group in groups]


def _report_flags(wells: _Wells) -> Iterator[Finding]:
    unreadable = (well for well in wells if well.error)
    by_reason = group_by(unreadable, lambda well: render_text(format_reason(well)))
    for reason, group in by_reason.items():
        files = [well.file for well in group]
        yield Finding(Flag.UNREADABLE.code, "warning", files=files, reason=reason)
    for flag in Flag:
        if files := [well.file for well in wells if well.flag is flag and not well.error]:
            is_minor = flag in (
                Flag.UNLABELLED_CONTROL,
                Flag.OVERLAPPING_PEAKS,
                Flag.NEAR_BACKGROUND,
            )
            yield Finding(flag.code, "note" if is_minor else "warning", files=files)
    for well in find_ambiguous_wells(wells)[:_MAX_AMBIGUOUS_COUNT]:
        assert well.peaks
        choices = well.peaks.plausible_candidates
        pairs = [(choice.position, choice.undivided_precursor_fraction) for choice in choices]
        yield Finding("count.candidates", "warning", file=well.file, candidates=pairs)


def _check_overrides(
    wells: _Wells, overrides: dict[str, float], changes: pd.DataFrame
) -> Iterator[Finding]:
    if not overrides:
        return
    others = changes[~changes["file"].isin(list(overrides))]
    rows = others.dropna(subset="before").itertuples(index=False)
    if shifts := [(file, None if pd.isna(new) else new - old) for file, old, new in rows]:
        yield Finding("count.override_renumbered", "warning", shifts=shifts)
    fitted = [well for well in wells if well.peaks and well.file in overrides]
    if files := [well.file for well in fitted if overrides[well.file] > well.intensities[-1]]:
        yield Finding("count.override_too_bright", "warning", files=files)
    yield Finding("count.overrides", "note", intensities=overrides)
    if files := others.loc[others["before"].isna(), "file"].tolist():
        yield Finding("count.override_numbered", "note", files=files)


def _check_times(wells: _Wells, stainings: Sequence[_Wells]) -> Iterator[Finding]:
    if 0 < (latest := max(well.sample.time for well in wells)) < MIN_CULTURE_HOURS:
        yield Finding("count.times_may_be_days", "warning", latest=latest)
    misdated = (pair for staining in stainings for pair in find_misdated_wells(staining).items())
    if delays := [(well.file, time - well.sample.time) for well, time in misdated]:
        yield Finding("count.misdated", "warning", delays=delays)
    unanchored = {well.staining for well in wells if well.flag is Flag.UNANCHORED}
    untimed = (well for well in wells if well.sample.may_be_time0)
    if files := [well.file for well in untimed if well.staining in unanchored]:
        yield Finding("count.untimed_control", "warning", files=files)


def _check_voltages(stainings: Sequence[_Wells]) -> Iterator[Finding]:
    for wells in stainings:
        by_voltage = group_by(wells, lambda well: well.voltage)
        files = {voltage: group[0].file for voltage, group in by_voltage.items() if voltage}
        if files and max(files) > MAX_VOLTAGE_RATIO * min(files):
            yield Finding("count.voltage_change", "warning", examples=list(files.items()))


def _check_anchors(wells: _Wells, counted: _Wells) -> Iterator[Finding]:
    early = [well for well in wells if well.peaks and well.sample.time <= FIRST_DAY_HOURS]
    controls = [well for well in wells if well.peaks and well.sample.is_undivided]
    anchored = {well.staining for well in early + controls}
    controlled = {well.staining for well in controls}
    if files := [well.file for well in counted if well.staining not in anchored]:
        yield Finding("count.no_anchor", "warning", files=files)
    if files := [well.file for well in early if well.staining not in controlled and not well.flag]:
        yield Finding("count.no_control", "note", files=files)
    with_anchor = {get_base_condition(well.sample) for well in early + controls}
    conditions = (get_base_condition(well.sample) for well in counted if well.staining in anchored)
    names = [name for name in dict.fromkeys(conditions) if name not in with_anchor]
    is_single_assay = len(names) == 1 and any(well.sample.is_control for well in controls)
    if names and not is_single_assay and not any(well.sample.stain for well in wells):
        yield Finding("count.assumed_staining", "note", conditions=names)


def _check_purity(counted: _Wells) -> Iterator[Finding]:
    controls = (well for well in counted if well.sample.is_control)
    if files := [well.file for well in controls if well.compute_fractions(1)[1] > _MAX_IMPURITY]:
        yield Finding("count.impure_control", "warning", files=files, limit=_MAX_IMPURITY)


def _check_unlabelled(wells: _Wells) -> Iterator[Finding]:
    estimated = (well for well in wells if well.is_counted or well.has_dye_low_only)
    if affected := [well for well in estimated if well.unlabelled_fraction > _MAX_UNSTAINED]:
        affected.sort(key=lambda well: -well.unlabelled_fraction)
        files, largest = [well.file for well in affected], affected[0].unlabelled_fraction
        # A tube of unlabelled cells shows that the user expects them.
        is_expected = any(well.sample.is_unlabelled for well in wells)
        level: Level = "note" if is_expected else "warning"
        yield Finding("count.unstained_events", level, files=files, largest=largest)


def _check_totals(counted: _Wells) -> Iterator[Finding]:
    cultures = [well for well in counted if not well.sample.is_control]
    missing = [well for well in cultures if well.cell_count is None]
    # A single harvest is seldom fitted, and its indices need no cell numbers.
    is_needed = _is_time_course(missing) or any(well.cell_count for well in counted)
    for cause, wells in group_by(missing, _diagnose_missing_total).items():
        is_requested = wells[0].sample.beads_added or wells[0].sample.volume
        level: Level = "warning" if is_needed or is_requested else "note"
        yield Finding("count.no_total", level, files=[well.file for well in wells], cause=cause)
    if missing and _is_time_course(cultures):
        yield Finding("count.fit_takes_fractions", "note")
    if files := [well.file for well in counted if 0 < (well.bead_count or 0) < _MIN_BEAD_COUNT]:
        yield Finding("count.few_beads", "warning", files=files, limit=_MIN_BEAD_COUNT)
    totals = [(well, well.cell_count) for well in counted if well.cell_count is not None]
    if files := [well.file for well, n in totals if n < _MIN_CELLS_PER_EVENT * well.event_count]:
        yield Finding("count.more_events_than_cells", "warning", files=files)


def _is_time_course(wells: _Wells) -> bool:
    return len({well.sample.time for well in wells}) > 1


def _diagnose_missing_total(well: AssessedWell) -> str:
    if well.bead_count == 0:
        return "empty_bead_gate"
    if well.sample.beads_added:
        return "no_bead_count"
    return "no_acquired_volume" if well.sample.volume else "no_amounts"
