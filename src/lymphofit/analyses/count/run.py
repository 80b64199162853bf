"""The entry point of `count`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.analyses.count.settings import CountSettings, read_count_settings
from lymphofit.dye.wells import read_wells
from lymphofit.errors import InputError, attach_error_path
from lymphofit.events import ChannelKey, EventFiles
from lymphofit.gating import GatesSource, read_gates
from lymphofit.labels import Setting
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.sample_sheet.discovery import is_event_source
from lymphofit.sample_sheet.implicit import infer_sample_sheet
from lymphofit.sample_sheet.reading import SampleSheet, read_sample_sheet


def count(
    sheet: EventFiles | pd.DataFrame,
    dye: ChannelKey | None = None,
    *,
    control: EventFiles | None = None,
    last_generation: int | None = None,
    gates: GatesSource | None = None,
    gate: str | None = None,
    bead_gate: str | None = None,
    compensate: bool | str | PathLike[str] | None = None,
    whole_wells: bool | None = None,
    generation0: float | Mapping[str, float] | None = None,
    generation0_alone: Mapping[str, float] | None = None,
    insist: bool | None = None,
    markers: ChannelKey | Sequence[ChannelKey] | None = None,
    subsets: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    factor: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> GenerationCounts:
    """Count the cells in each generation of every well.

    Parameters
    ----------
    sheet
        A sample sheet, or the event files themselves, or their directory.
    dye
        The dye's detector, marker or column number.
    control
        Without a sample sheet, the files of undivided cells from the same harvest.
    last_generation
        The generation that pools all later ones. The default is the last that is resolved.
    gates
        A gates file, a FlowJo workspace or `Gates`. Without it, every event is a cell.
    gate, bead_gate
        The gates of the cells and of the beads. By default the gate named beads holds the beads,
        and the innermost other gate the cells.
    compensate
        True (the default) for each file's own matrix, False for none, or the file of a matrix.
    whole_wells
        Whether every cell of every well was acquired.
    generation0
        The intensity of the undivided peak, at the first harvest or by file name. The other wells
        of the same staining follow it.
    generation0_alone
        The same by file name, for those files only.
    insist
        Whether to count peaks that are barely separate.
    markers
        Channels to summarise by generation.
    subsets
        Gates inside `gate`, for the fraction of each generation that they hold. Their parent is the
        default of `gate`.
    ignore
        Columns of the sheet that are only labels or comments. Wells are pooled across them.
    factor
        Columns whose values keep wells apart, although they look like replicates or comments.
    config
        A saved settings file, which the other arguments override.
    jobs
        The maximum number of cores that read the files.
    progress
        A function of a stage's name, the steps done and the total steps.

    Returns
    -------
    GenerationCounts
        Cells and fractions per generation, proliferation indices, and each well's status.
    """
    settings = build_count_settings(
        config,
        dye=dye,
        last_generation=last_generation,
        gates=gates,
        gate=gate,
        bead_gate=bead_gate,
        compensate=compensate,
        whole_wells=whole_wells,
        generation0=generation0,
        generation0_alone=generation0_alone,
        insist=insist,
        markers=markers,
        subsets=subsets,
        ignore=ignore,
        factor=factor,
    )
    names = [*filter(None, [settings.find_cell_gate()])]
    sample_sheet = load_sheet(sheet, control, settings.ignore, settings.factor)
    populations = count_populations(sample_sheet, settings.split_populations(names), jobs, progress)
    return next(iter(populations.values()))


def count_populations(
    sheet: SampleSheet,
    populations: Mapping[str, CountSettings],
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> dict[str, GenerationCounts]:
    """Count several populations of the same wells, reading each file once.

    Parameters
    ----------
    sheet
        The wells.
    populations
        The settings of each population, from `CountSettings.split_populations`.
    jobs, progress
        As in `count`.

    Returns
    -------
    dict
        The counts of each population, as `count` would give them.
    """
    readers = [settings.build_reader() for settings in populations.values()]
    by_population = read_wells(readers, sheet.samples, jobs, progress)
    return {
        name: GenerationCounts.from_wells(sheet, wells, settings, progress)
        for (name, settings), wells in zip(populations.items(), by_population, strict=True)
    }


def build_count_settings(config: str | PathLike[str] | None, **options: Any) -> CountSettings:
    """Return the settings of `config`, overridden by `options`, which are keywords of `count`."""
    if isinstance(compensate := options.get("compensate"), str | PathLike):
        options["compensate"] = str(Path(compensate).absolute())
    if (gates := options.get("gates")) is not None:
        options["gates"] = read_gates(gates).to_dict()
    for name in ("markers", "subsets", "ignore", "factor"):
        if isinstance(options.get(name), str | int):
            options[name] = [options[name]]
    return (read_count_settings(config) if config else CountSettings()).apply_overrides(**options)


def load_sheet(
    source: EventFiles | pd.DataFrame,
    control: EventFiles | None = None,
    ignore: Sequence[str] = (),
    factor: Sequence[str] = (),
) -> SampleSheet:
    """Read the sample sheet `source`, or infer one if it is event files, with `control` files."""
    if not isinstance(source, pd.DataFrame):
        paths = _list_paths(source)
        with attach_error_path(paths[0] if paths else None):
            is_sheet = len(paths) == 1 and not is_event_source(paths[0])
        if not is_sheet:
            return infer_sample_sheet(paths, _list_paths(control or []))
        source = paths[0]
    if control:
        cause = t"{Setting('control')} is for event files that are given without a sheet."
        remedy = "Write 'undivided' in its column role instead."
        raise InputError(cause, remedy, code="count.control_with_sheet")
    return read_sample_sheet(source, ignore, factor)


def _list_paths(files: EventFiles) -> list[Path]:
    return [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]
