"""The sample sheet that is inferred from file names when event files come without one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import find_event_files
from lymphofit.files.paths import shorten_paths
from lymphofit.labels import Command
from lymphofit.metadata.file_names import InferredWell, find_ambiguous_days, infer_wells
from lymphofit.sample_sheet.discovery import discover_event_files, extract_relative_stems
from lymphofit.sample_sheet.reading import (
    DEFAULT_HARVEST_HOURS,
    MAX_WELL_COUNT,
    SampleSheet,
    SheetRow,
    assign_well_names,
    collect_covariates,
)

_DRAFT_REMEDY = t"Draft a sheet with {Command('sheet')}, and complete it."


def infer_sample_sheet(paths: Sequence[Path], controls: Sequence[Path]) -> SampleSheet:
    """Infer the wells of `paths` and `controls`. A name without a time joins the only harvest."""
    files, notes = _expand_paths([*controls, *paths])
    if not 0 < len(files) <= MAX_WELL_COUNT:
        cause = f"{len(files):,} files are given."
        raise InputError(cause, f"Give between 1 and {MAX_WELL_COUNT:,}.", code="sheet.file_count")
    stems = extract_relative_stems(files)
    if labels := find_ambiguous_days(stems):
        cause = (
            f"In the files' names, {format_truncated_list(labels)} may be days of one culture or "
            "separate donors."
        )
        remedy = t"Rename them as in day1 or donor1, or draft a sheet with {Command('sheet')}."
        raise InputError(cause, remedy, code="sheet.ambiguous_days")
    wells = infer_wells(stems, conservative=True)
    if controls:
        control_files = {file.resolve() for file in _expand_paths(controls)[0]}
        pairs = zip(wells, files, strict=True)
        wells = [well._replace(control=file.resolve() in control_files) for well, file in pairs]
    names = shorten_paths(files)
    harvest = _find_default_time(names, wells)
    rows = [_build_row(*row, harvest) for row in zip(names, files, wells, strict=True)]
    samples = assign_well_names(rows)
    if len({(sample.harvest, sample.replicate) for sample in samples}) < len(samples):
        cause = "The names of the files do not tell all wells apart."
        raise InputError(cause, _DRAFT_REMEDY, code="sheet.ambiguous_names")
    if inferred := [sample.file for sample in samples if sample.is_control and not controls]:
        listed = format_truncated_list(inferred)
        notes.append(f"Taken by its name as an undivided control: {listed}.")
    if len({sample.condition for sample in samples}) < len(samples):
        notes.append("Conditions and times were read from the files' names: see wells.csv.")
    roles = ["undivided" if sample.is_control else "" for sample in samples]
    covariates = collect_covariates(samples, pd.DataFrame(index=names), roles)
    return SampleSheet(samples, tuple(notes), covariates)


def _expand_paths(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Return the distinct event files in `paths`, and notes on excluded files."""
    expansions = [
        discover_event_files(path) if path.is_dir() else (find_event_files(path), [])
        for path in paths
    ]
    distinct = {file.resolve(): file for files, _ in expansions for file in files}
    return list(distinct.values()), [note for _, notes in expansions for note in notes]


def _find_default_time(names: Sequence[str], wells: Sequence[InferredWell]) -> float | None:
    """Return the time for the `names` that give none, if the other names give exactly one."""
    times = {well.time for well in wells if well.time and not well.control}
    untimed = [name for name, well in zip(names, wells, strict=True) if well.time is None]
    if untimed and len(times) > 1:
        listed = format_truncated_list(untimed)
        cause = f"The names give several harvests, but no time for {listed}."
        raise InputError(cause, _DRAFT_REMEDY, code="sheet.name_without_time")
    return min(times, default=None)


def _build_row(name: str, file: Path, well: InferredWell, default_time: float | None) -> SheetRow:
    time = default_time if well.time is None else well.time
    return SheetRow(
        file=name,
        path=file,
        condition=well.condition or Path(name).stem,
        time=DEFAULT_HARVEST_HOURS if time is None else time,
        replicate=well.replicate or "",
        is_control=well.control,
        has_time=time is not None,
        factors=tuple(well.condition.split()),
    )
