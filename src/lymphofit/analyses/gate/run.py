"""Application and suggestion of gates for many files. An unreadable file is skipped."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from lymphofit.analyses.gate.result import GatedSample, GateQualityFlag, GatingResult
from lymphofit.errors import InputError, attach_error_path
from lymphofit.events import ChannelKey, Compensation
from lymphofit.events.files import EventFiles, merge_file_errors, name_event_files
from lymphofit.gating import GateEvaluator, Gates, GatesSource, list_scatter_detectors, read_gates
from lymphofit.gating.plots import plot_all_gates
from lymphofit.gating.suggestion import chain
from lymphofit.gating.suggestion.draft import Subsample, read_subsample
from lymphofit.parallel import Progress, ignore_progress, run_tasks

_MAX_WORKER_COUNT = 4  # each holds one file's events in memory
# Suggestions divide a total between the files, within these limits for each: many files make up
# for small subsamples.
_TOTAL_SUBSAMPLE_SIZE, _MIN_SUBSAMPLE_SIZE, _MAX_SUBSAMPLE_SIZE = 750_000, 5_000, 50_000


def apply_gates(
    files: EventFiles,
    gates: GatesSource,
    *,
    compensate: Compensation = True,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> GatingResult:
    """Count and plot every gate on every file.

    Parameters
    ----------
    files
        Event files, or directories of them. A plate file stands for all its wells.
    gates
        A FlowJo workspace, Gating-ML, a `gates.toml`, or anything else that `read_gates` takes.
    compensate
        As for `read_events`. Gates that were drawn on a matrix always use that matrix.
    jobs
        The maximum number of files to process at once; by default, the number of cores, up to 4.
    progress
        Called with a stage's name, the steps done and the steps in all.

    Returns
    -------
    GatingResult
        The events in each gate, and the files that had to be skipped.
    """
    return _gate_files(name_event_files(files), read_gates(gates), compensate, jobs, progress)


def suggest_gates(
    files: EventFiles,
    viability: ChannelKey | None = None,
    *,
    beads: bool = True,
    compensate: Compensation = True,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> GatingResult:
    """Suggest gates for beads, cells, single cells and unstained cells, and apply them.

    Parameters
    ----------
    files
        Event files, or directories of them. Give all files of an experiment at once: where few
        cells are alive, the other files locate them.
    viability
        The channel of a dye that stains dead cells. Without it, only scatter excludes them.
    beads
        False if no counting beads were added.
    compensate, jobs, progress
        As for `apply_gates`.

    Returns
    -------
    GatingResult
        The gates, of which the innermost is named `live`, with their counts and `doubts`.
    """
    paths = name_event_files(files)
    size = min(max(_TOTAL_SUBSAMPLE_SIZE // len(paths), _MIN_SUBSAMPLE_SIZE), _MAX_SUBSAMPLE_SIZE)
    read = partial(read_subsample, viability=viability, compensate=compensate, max_count=size)
    samples, errors = _map_files(read, paths, jobs, progress, "Reading files")
    chains: dict[Subsample, chain.Chain] = {}
    for batch in chain.group_by_detector_settings(samples):
        try:
            chains |= dict.fromkeys(batch, chain.suggest_chain(batch, viability, beads))
        except InputError as error:
            copy_error = partial(InputError, error.cause, error.remedy, code=error.code)
            errors += [copy_error(file=sample.name) for sample in batch]
    if not chains:
        raise merge_file_errors(errors)
    gates, flags = chain.assemble_gates(chains)
    usable_paths = {sample.name: paths[sample.name] for sample in samples if sample in chains}
    result = _gate_files(usable_paths, gates, compensate, jobs, progress)
    return replace(
        result,
        skipped=(*errors, *result.skipped),
        suggestion_flags=tuple(GateQualityFlag.from_finding(*flag) for flag in flags),
        suggested_steps=chain.list_common_steps(chains),
    )


def _gate_files(
    paths: Mapping[str, Path],
    gates: Gates,
    compensate: Compensation,
    jobs: int | None,
    progress: Progress,
) -> GatingResult:
    def gate_file(name: str, path: Path) -> GatedSample:
        events = gates.read(path, compensate=compensate, channels=list_scatter_detectors)
        evaluator, tree = GateEvaluator(events), gates.get_tree(events)
        plots, counts = tuple(plot_all_gates(evaluator, tree)), evaluator.count_events(tree)
        provenance = replace(events.provenance, name=name)
        return GatedSample(path, provenance, len(events), tree, counts, plots, events.notes)

    samples, errors = _map_files(gate_file, paths, jobs, progress, "Gating")
    return GatingResult(gates, tuple(samples), tuple(errors))


def _map_files[Output](
    function: Callable[[str, Path], Output],
    paths: Mapping[str, Path],
    jobs: int | None,
    progress: Progress,
    stage: str,
) -> tuple[list[Output], list[InputError]]:
    """Call `function` with each name and path. Return outputs and errors; raise if all fail."""

    def try_file(name: str) -> Output | InputError:
        try:
            with attach_error_path(paths[name]):
                return function(name, paths[name])
        except InputError as error:
            error.file = name if error.file == paths[name] else error.file
            return error.with_traceback(None)

    worker_count = min(jobs or os.cpu_count() or 1, _MAX_WORKER_COUNT)
    outputs = run_tasks(try_file, list(paths), worker_count, progress, stage)
    errors = [output for output in outputs if isinstance(output, InputError)]
    if len(errors) == len(outputs):
        raise merge_file_errors(errors)
    return [output for output in outputs if not isinstance(output, InputError)], errors
