"""The text of each finding of `count`, and of the cells of its tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import floor, log10

import pandas as pd

from lymphofit.analyses.cohort import messages as cohort
from lymphofit.analyses.gate.messages import format_count_mismatch, format_ungated_evidence
from lymphofit.dye.indices import INDICES
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import format_count, format_list, format_number
from lymphofit.labels import Command, Setting, Text, join_text

type _Interval = Sequence[float]  # the estimate, and its lower and upper limits

GENERATION0_BY_FILE = Setting("generation0", {"FILE": "INTENSITY"})
_DYE, _GATES, _INSIST = Setting("dye"), Setting("gates"), Setting("insist", True)
_GENERATION0, _LAST_GENERATION = Setting("generation0"), Setting("last_generation")
_MAX_DECIMALS = 4  # of a percentage, one cell in a million
_format_files = partial(format_truncated_list, max_count=3)

_REASONS: dict[Flag, Text] = {
    Flag.UNLABELLED_CONTROL: "The tube shows where cells without dye lie.",
    Flag.TOO_FEW_EVENTS: "Hardly any events are cells. Check the gates.",
    Flag.NO_SIGNAL: t"Hardly any cell is brighter than zero. Check {_DYE}.",
    Flag.NO_DYE: "Hardly any event has dye. If the tube holds unlabelled cells only, write "
    "'unlabelled' in the sheet's column role.",
    Flag.OFF_SCALE: t"The undivided cells are brighter than the detector can measure. Lower its "
    t"voltage or, if a later well shows generation 0 on scale, give {_GENERATION0} for that file.",
    Flag.WIDE_PEAKS: t"The peaks are too wide for generations to be told apart. An undivided "
    t"control of the same harvest still gives the dye-low fraction. If the report shows the peaks "
    t"barely separate, {_INSIST} counts them.",
    Flag.NO_SEPARATE_PEAKS: "The dye fades, but no well shows separate peaks, so divisions cannot "
    "be counted.",
    Flag.CONFLICTING_ANCHORS: "The undivided cells here seem not to be where the control or other "
    "harvests put them. Check that staining and voltage are the same, and that each time is that "
    "of the harvest.",
    Flag.UNANCHORED: "It is not certain which peak is generation 0. An undivided control of the "
    "same staining, harvest and voltage would tell.",
    Flag.MISALIGNED: "The peaks do not line up with the undivided cells of other wells. Name "
    "separate stainings in the sheet's column stain.",
    Flag.REPLICATE_OUTLIER: "The peaks are like those of the replicates, but a whole generation "
    "brighter or dimmer, as after another staining or voltage.",
    Flag.POOR_FIT: t"The events do not lie on peaks that halve. Check the gates and {_DYE}.",
    Flag.TOO_EARLY: "Many cells are dimmer than division could have made them by this time. Check "
    "that the time is in hours, and gate out unstained cells.",
    Flag.BROAD_SINGLE_PEAK: "There are too few events to tell whether the one broad peak is one "
    "generation or two.",
    Flag.LOST_IN_BACKGROUND: t"Many cells are lost in the background before the last generation. "
    t"Choose a lower {_LAST_GENERATION}.",
    Flag.INSISTED: t"The peaks are barely separate, and were counted because of {_INSIST}. The "
    t"mean generation is firmer than the share of any one.",
    Flag.EARLY_DYE_LOSS: "The first day's peak is under half as bright as at time 0. That was "
    "taken as loss of dye: if the cells had divided instead, all are numbered too low. A later "
    "control would tell.",
    Flag.ASSUMED_GENERATION0: "Cells were dividing on the first day, and no undivided control was "
    "measured alike. That day's brightest peak is taken as generation 0. If all had divided, all "
    "are one too low.",
    Flag.DIVIDED_CONTROL: t"The control has peaks on both sides of the one taken as generation 0. "
    t"If its cells have divided, all are numbered too low: give {_GENERATION0} for its brightest "
    t"peak.",
    Flag.UNLABELLED: "Hardly any cell has dye left. If this tube was never stained, leave it out.",
    Flag.UNCERTAIN_UNLABELLED: "Late generations cannot be told from any unlabelled cells at the "
    "background. The intervals allow for both; a gate on a second dye or a marker would tell.",
    Flag.OVERLAPPING_PEAKS: "Neighbouring peaks overlap, and are split by their fitted shape.",
    Flag.NEAR_BACKGROUND: t"The last generations merge with the background, so their sum is firmer "
    t"than their split. A lower {_LAST_GENERATION} pools them.",
}


def format_reason(well: AssessedWell) -> Text:
    """Return the explanation of the quality flag of `well`, or "" if it has none."""
    if well.error:
        return join_text([well.error.cause, well.error.remedy])
    return _REASONS[well.flag] if well.flag else ""


def format_flag(flag: Flag, files: Sequence[str], reason: Text = "") -> Text:
    """Return the message for the `files` with `flag`. Only unreadable files have a `reason`."""
    outcome = ", so no counts" if flag.withholds_counts else ""
    is_unusable = flag in (Flag.UNREADABLE, Flag.TOO_FEW_EVENTS)
    names = ", ".join(files) if is_unusable else _format_files(files)
    return t"{flag.status.capitalize()}{outcome}: {names}. {reason or _REASONS[flag]}"


def format_candidate(undivided_fraction: float) -> str:
    """Return the consequence of a candidate with this `undivided_fraction` of its precursors."""
    if round(undivided_fraction, 2) == 0:
        return "then every founder has divided"
    return f"then {undivided_fraction:.0%} of the founders never divided"


def build_index_table(mean_indices: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each condition, with each index and its interval as text."""
    rows: dict[tuple[str, float], dict[str, str]] = {}
    for index in mean_indices.fillna({"time": -1}).itertuples():
        name = f"{index.condition} at 0 h" if index.time == 0 else index.condition
        formatter = format_percent if INDICES[index.statistic].maximum == 1 else _format_index
        row = rows.setdefault((index.condition, index.time), {"Condition": name})
        row[INDICES[index.statistic].title] = formatter(index.estimate, index.lower, index.upper)
    titles = ["Condition", *(index.title for index in INDICES.values())]
    titles = [title for title in titles if any(title in row for row in rows.values())]
    cells = [[row.get(title, "") for title in titles] for row in rows.values()]
    return pd.DataFrame(cells, columns=titles)


def format_percent(*interval: float) -> str:
    """Format a fraction and its limits as percentages, with two significant digits if rare."""
    estimate, lower, upper = (100 * value for value in interval)
    digits = 1 if upper - lower < 2 or upper < 10 else 0
    digits = max(digits, _count_decimals(estimate, upper, small=1))
    return f"{estimate:.{digits}f}% ({lower:.{digits}f} to {upper:.{digits}f})"


def _count_decimals(estimate: float, upper: float, small: float) -> int:
    """Return the decimals for two significant digits of an `estimate` below `small`, or else 0."""
    scale = estimate if estimate > upper / 10 else upper
    return min(1 - floor(log10(scale)), _MAX_DECIMALS) if 0 < scale < small else 0


def _format_index(estimate: float, lower: float, upper: float) -> str:
    digits = max(2 if upper < 10 else 1, _count_decimals(estimate, upper, small=0.1))
    return f"{estimate:.{digits}f} ({lower:.{digits}f} to {upper:.{digits}f})"


def _format_nothing_counted(statuses: list[str], has_controls: bool) -> str:
    subject = "stimulated well" if has_controls else "well"
    cause = " It is not certain which peak is generation 0." if statuses == ["unnumbered"] else ""
    return f"No {subject} could be counted: {format_truncated_list(statuses)}.{cause}"


def _format_well_count(counted: int, total: int, last_generation: int) -> str:
    every = {1: "the well", 2: "both wells"}.get(total, f"all {total} wells")
    wells = f"{counted} of {total} wells" if counted < total else every
    return f"Counted generations 0 to {last_generation}+ in {wells}."


def _format_division_range(
    conditions: Sequence[str], divisions: Sequence[_Interval], divided: Sequence[float], total: int
) -> str:
    low, high = (_format_index(*interval) for interval in divisions)
    fractions = " and ".join(f"{format_number(100 * fraction)}%" for fraction in divided)
    prefix, link = ("from ", "to") if total > 2 else ("", "and")
    return (
        f"On average a founder cell divided {prefix}{low} times in {conditions[0]} {link} {high} "
        f"times in {conditions[1]}, where {fractions} of them divided at all."
    )


def _format_response(
    condition: str, dye_low: _Interval, divided: _Interval, divisions: _Interval | None
) -> str:
    end = f"Of the cells present, {format_percent(*dye_low)} are dye-low."
    start = f"{condition}: {format_percent(*divided)} of the founder cells divided"
    if divisions is None:
        return f"{start}, which may all be stray events. {end}"
    return f"{start}, and those did so {_format_index(*divisions)} times on average. {end}"


def _format_dye_low_only(fractions: Mapping[str, _Interval], total: int) -> str:
    parts = [f"{format_percent(*interval)} in {name}" for name, interval in fractions.items()]
    listed = f"from {' to '.join(parts)}" if total > len(parts) else format_list(parts)
    return (
        f"Dye-low cells, by the undivided control: {listed}. The peaks are not resolved, so there "
        "is no precursor frequency or division index."
    )


def _format_candidates(file: str, candidates: Sequence[tuple[float, float]]) -> Text:
    choices = " or ".join(
        f"at {format_number(position)} ({format_candidate(undivided_fraction)})"
        for position, undivided_fraction in candidates
    )
    return (
        t"In {file}, generation 0 could be {choices}. The report draws each. If you know which it "
        t"is, give it with {GENERATION0_BY_FILE}."
    )


def _format_renumbered(shifts: Sequence[tuple[str, float | None]]) -> Text:
    names = ", ".join(
        f"{file} (no longer counted)" if shift is None else f"{file} ({shift:+.1f})"
        for file, shift in shifts
    )
    return (
        t"The generation 0 that you gave also changed the mean generation of {names}. If it holds "
        t"for its own well only, give it with {Setting('generation0_alone')}."
    )


def _format_overrides(intensities: Mapping[str, float]) -> str:
    listed = format_truncated_list(
        f"{value:,.10g} in {file}" for file, value in intensities.items()
    )
    return f"Generation 0 is the peak nearest to the position given: {listed}."


def _format_misdated(delays: Sequence[tuple[str, float]]) -> str:
    listed = format_truncated_list(
        f"{file} was acquired {abs(hours):.0f} h {'later' if hours > 0 else 'earlier'}"
        for file, hours in delays
    )
    return (
        f"By the dates in the files, {listed} than the times of the wells imply. Undivided cells "
        "lose dye, so each well needs the time of its own harvest."
    )


def _format_voltages(examples: Sequence[tuple[float, str]]) -> str:
    listed = format_truncated_list(f"{voltage:g} (as in {file})" for voltage, file in examples)
    return (
        f"The voltage of the dye's detector differs between files: {listed}. The numbering allows "
        "for that; check generation 0 in the report."
    )


def _format_subset_range(
    subset: str, file: str, points: Sequence[tuple[int, float, float, float]], last: int
) -> str:
    parts = [
        f"{format_percent(*interval)} of generation {generation}{'+' * (generation == last)}"
        for generation, *interval in points
    ]
    location = f", where it changes most ({file})" if len(parts) > 1 else f" ({file})"
    return f"{subset} holds {' and '.join(parts)}{location}."


def _format_count_mismatch(files: Sequence[str], gate: str, count: int, stored_count: int) -> str:
    others = f" So too in {_format_files(files[1:])}." if files[1:] else ""
    return f"In {files[0]}, {format_count_mismatch(gate, count, stored_count)}{others}"


def _format_design(
    well_count: int,
    conditions: Sequence[str],
    level_counts: Mapping[str, int],
    harvest_count: int,
    replicate_range: Sequence[int],
    pooled_columns: Sequence[str],
    controls: Sequence[str],
    unlabelled: Sequence[str],
    excluded: Sequence[str],
) -> Text:
    factors = ", ".join(f"{count} levels of {name!r}" for name, count in level_counts.items())
    size = (
        f"{format_count(well_count, 'well')} of {format_count(len(conditions), 'condition')} "
        f"({factors or format_truncated_list(conditions, 4)}) at "
        f"{format_count(harvest_count, 'harvest')}."
    )
    pooling: Text = "No wells are pooled as replicates."
    if replicate_range[1] > 1:
        counts = " to ".join(map(str, dict.fromkeys(replicate_range)))
        pooling = f"The {counts} wells of each condition and time are pooled as replicates"
        columns = format_truncated_list(map(repr, pooled_columns))
        override = t", across {columns} ({Setting('factor')} keeps a column's values apart)."
        pooling = t"{pooling}{override if columns else '.'}"
    files = {"Undivided control": controls, "Unlabelled": unlabelled, "Left out": excluded}
    lists = [f"{label}: {_format_files(names)}." for label, names in files.items() if names]
    return join_text([size, pooling, *lists] if well_count else lists)


_NO_TOTAL_REASONS: dict[str, Text] = {
    "empty_bead_gate": "There are no beads in the bead gate. Correct the gate.",
    "no_bead_count": t"The sheet gives beads_added, so add beads_counted to it, or a gate named "
    t"beads to {_GATES}.",
    "no_acquired_volume": "The file does not say, in a certain unit, what volume was acquired "
    "($VOL).",
    "no_amounts": t"Only part of a well is usually acquired. For numbers of cells, give "
    t"total_cells, beads_added or volume_ul in a sheet, or {Setting('whole_wells', True)} if every "
    t"cell was.",
}

MESSAGES: Messages = {
    **cohort.MESSAGES,
    **{flag.code: partial(format_flag, flag) for flag in Flag},
    "count.nothing_counted": _format_nothing_counted,
    "count.design": _format_design,
    "count.well_count": _format_well_count,
    "count.division_range": _format_division_range,
    "count.response": _format_response,
    "count.dye_low_only": _format_dye_low_only,
    "count.no_replicates": lambda: "With one tube each, the intervals leave out how tubes differ.",
    "count.ungated": lambda file, **evidence: (
        t"The events look ungated: in {file}, {format_ungated_evidence(**evidence)}. Those would "
        t"be counted as live cells, and mostly as divided ones. Add {_GATES} with your FlowJo "
        t"workspace, or with the gates that {Command('gate')} suggests."
    ),
    "count.candidates": _format_candidates,
    "count.overrides": _format_overrides,
    "count.override_renumbered": _format_renumbered,
    "count.override_numbered": lambda files: f"That also numbered {', '.join(files)}.",
    "count.override_too_bright": lambda files: (
        f"The generation 0 that you gave is brighter than every event of {_format_files(files)}. "
        "That is right only if every cell has divided."
    ),
    "count.times_may_be_days": lambda latest: (
        f"The latest time is {latest:g} h. If these are days, head the column 'time (days)'."
    ),
    "count.misdated": _format_misdated,
    "count.untimed_control": lambda files: (
        f"A control without a time may be from time 0: {_format_files(files)}. Give every well the "
        "time of its harvest."
    ),
    "count.voltage_change": _format_voltages,
    "count.stainings": lambda count: f"The wells were fitted as {count} separate stainings.",
    "count.no_anchor": lambda files: (
        f"With no early well and no undivided control, generation 0 of {_format_files(files)} is "
        "taken to be the brightest peak, which stays in place over the harvests."
    ),
    "count.no_control": lambda files: (
        f"With no undivided control, the main peak of {_format_files(files)} is generation 0. That "
        "fails if every cell had divided by then."
    ),
    "count.assumed_staining": lambda conditions: (
        "Taken to be stained together with the undivided wells: "
        f"{format_truncated_list(conditions)}. If not, name the stainings in a sheet's column "
        "stain."
    ),
    "count.impure_control": lambda files, limit: (
        f"Over {limit:.0%} of an undivided control is not in generation 0: {_format_files(files)}. "
        "Gate out debris and unstained cells, or they count as divided."
    ),
    "count.unstained_events": lambda files, largest: (
        f"Up to {largest:.0%} of the events are unlabelled cells or dim debris: "
        f"{_format_files(files)}. They lie beyond the last divided cells, or are too dim for the "
        "time, and were left out of the fractions and the cell numbers. The report draws them."
    ),
    "count.no_total": lambda files, cause: (
        t"Fractions only, no cell numbers: {_format_files(files)}. {_NO_TOTAL_REASONS[cause]}"
    ),
    "count.fit_takes_fractions": lambda: (
        t"{Command('fit')} takes fractions.csv too, but finds no death in it."
    ),
    "count.few_beads": lambda files, limit: (
        f"Under {limit} beads make a total uncertain by over 5%: {_format_files(files)}."
    ),
    "count.more_events_than_cells": lambda files: (
        f"More events than cells in the well: {_format_files(files)}. Check the totals and beads."
    ),
    "count.subset_range": _format_subset_range,
    "count.subset_missing": lambda subset, files: (
        f"No fractions of {subset} in {_format_files(files)}: the gate or its channel is missing."
    ),
    "count.flowjo_mismatch": _format_count_mismatch,
    "count.reader_note": lambda text: text,
}
