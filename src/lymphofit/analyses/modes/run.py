"""Check the modes of many files and channels. One that fails is skipped, and the rest go on."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from lymphofit.analyses.modes.channels import ChannelResult, SkippedChannel
from lymphofit.analyses.modes.check import ModeCheck, check_intensities
from lymphofit.analyses.modes.ratio import check_quotient, rank_references
from lymphofit.analyses.modes.result import Scan
from lymphofit.analyses.modes.series import DoseSeries
from lymphofit.analyses.modes.settings import ModeSettings
from lymphofit.analyses.modes.tubes import (
    Thresholds,
    TubeDoses,
    read_tube_doses,
    select_common_threshold,
)
from lymphofit.arrays import Floats
from lymphofit.counts import DesignSource
from lymphofit.errors import InputError
from lymphofit.events import (
    Channel,
    ChannelKey,
    Compensation,
    EventFiles,
    Events,
    get_container_file,
    merge_file_errors,
    read_events,
)
from lymphofit.events.files import name_event_files
from lymphofit.findings import Finding
from lymphofit.gating import Gates, GatesSource, check_stored_count, read_gates
from lymphofit.labels import Setting
from lymphofit.mixtures.splits import validate_thresholds
from lymphofit.parallel import Progress, ignore_progress, run_tasks

_MAX_JOBS = 4  # each holds several copies of a channel, and more gain no speed


def scan_modes(
    files: EventFiles,
    channels: ChannelKey | Sequence[ChannelKey] = (),
    *,
    ratio_to: ChannelKey | None = None,
    threshold: float | None = None,
    ratio_threshold: float | None = None,
    design: DesignSource | None = None,
    dose: str | None = None,
    gates: GatesSource | None = None,
    gate: str | None = None,
    compensate: Compensation = True,
    suggest: bool = True,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
    **settings: Any,
) -> Scan:
    """Check the modes of several files and channels, or of a dose series.

    Parameters
    ----------
    files
        Event files, or directories of them.
    channels
        Detectors, markers or column numbers. By default, every fluorescence channel.
    ratio_to
        A reference channel, by which each of `channels` is also divided.
    threshold, ratio_threshold
        The vertical and the diagonal gate, for all files. Each defaults to their median antimode.
    design, dose
        For a dose series: a design table of the files, and its column of doses. `dose` alone
        reads the doses from the file names.
    gates, gate
        Gates or their file, and the name of the gate whose events are used.
    compensate
        Whether to apply each file's own matrix, or a matrix to apply.
    suggest
        Whether to rank references for a named channel with no clear valley. It has no effect with
        `ratio_to` or in a dose series.
    jobs
        The number of channels to check at once, up to 4.
    progress
        A function of a stage's name, the steps done and the steps in all.
    **settings
        `method`, `components`, `centres`, `resamples` and `seed`, as in `check_modes`.

    Returns
    -------
    Scan
        With a `table` of all checks, and for a dose series `doses` and `ec50s`.
    """
    paths = name_event_files(files)
    gates = read_gates(gates) if gates else None
    keys = [channels] if isinstance(channels, str | int) else list(channels)
    if gate and not gates:
        cause = f"Gate {gate!r} is named, but no gates are given."
        raise InputError(cause, t"Add {Setting('gates', 'FILE')}.")
    tubes = None if design is None and dose is None else read_tube_doses(list(paths), design, dose)
    if ratio_to is None and (ratio_threshold is not None or (threshold is not None and not tubes)):
        remedy = t"Add {Setting('ratio_to', 'CHANNEL')}."
        raise InputError("A threshold needs a reference channel.", remedy)
    validate_thresholds(threshold, ratio_threshold)
    if gates and gate:
        gates.validate_names(gate)
    gate = (gate or gates.find_default_gate()) if gates else None
    suggest = suggest and bool(keys) and ratio_to is None and not tubes
    jobs = min(jobs or os.cpu_count() or 1, _MAX_JOBS)
    check_settings = ModeSettings(**settings)
    scanner = _Scanner(keys, ratio_to, gates, gate, compensate, suggest, check_settings, jobs)
    by_file = run_tasks(scanner.check_file, list(paths.items()), 1, progress, "Checking files")
    outcomes = [outcome for file_outcomes in by_file for outcome in file_outcomes]
    skipped = tuple(outcome for outcome in outcomes if isinstance(outcome, SkippedChannel))
    if not (ungated := [outcome for outcome in outcomes if isinstance(outcome, _UngatedResult)]):
        raise merge_file_errors([outcome.error for outcome in skipped])
    thresholds = _select_thresholds(ungated, threshold, ratio_threshold, tubes)
    results = tuple(outcome.apply_gates(thresholds) for outcome in ungated)
    series = DoseSeries(results, tubes, thresholds) if tubes else None
    record = scanner.to_dict() | {"threshold": threshold, "ratio_threshold": ratio_threshold}
    inputs = (Path(design),) if isinstance(design, str | os.PathLike) else ()
    return Scan(results, skipped, record | {"dose": tubes and tubes.name}, series, inputs)


@dataclass(frozen=True)
class _UngatedResult:
    """A result, with its marker and reference values kept until all files' thresholds are known."""

    result: ChannelResult
    values: tuple[Floats, Floats] | None = None

    def apply_gates(self, thresholds: Thresholds) -> ChannelResult:
        result = self.result
        if not (result.ratio and self.values):
            return result
        keys = ((result.channel.detector, gate) for gate in ("vertical", "diagonal"))
        vertical, diagonal = (thresholds[key].value if key in thresholds else None for key in keys)
        return replace(result, ratio=result.ratio.apply_gates(*self.values, vertical, diagonal))


@dataclass(frozen=True)
class _Scanner:
    """The resolved arguments of `scan_modes`, applied to one file at a time."""

    channels: list[ChannelKey]
    ratio_to: ChannelKey | None
    gates: Gates | None
    gate: str | None
    compensate: Compensation
    suggest: bool
    settings: ModeSettings
    jobs: int

    def to_dict(self) -> dict[str, Any]:
        matrix = self.compensate
        return asdict(self.settings) | {
            "channels": self.channels,
            "ratio_to": self.ratio_to,
            "gates": self.gates.to_dict() if self.gates else None,
            "gate": self.gate,
            "compensate": matrix.to_dict("split") if isinstance(matrix, pd.DataFrame) else matrix,
        }

    def check_file(self, named_path: tuple[str, Path]) -> list[_UngatedResult | SkippedChannel]:
        name, path = named_path
        try:
            events, mismatch = self._read_events(path)
            reference = None if self.ratio_to is None else events.channel(self.ratio_to)
            keys = self.channels or _list_fluorescence_channels(events, excluded=reference)
        except InputError as error:
            error.file = name if error.file in (path, get_container_file(path)) else error.file
            return [SkippedChannel(name, "", error.with_traceback(None))]
        notes = [Finding("modes.reader_note", "note", note=note) for note in events.notes]
        findings = (*notes, mismatch) if mismatch else tuple(notes)
        check_channel = partial(self._check_channel, name, events, findings, reference)
        return run_tasks(check_channel, keys, self.jobs)

    def _read_events(self, path: Path) -> tuple[Events, Finding | None]:
        """Return the gated events, and a finding if their count differs from a workspace's."""
        if not self.gates:
            return read_events(path, self.compensate), None
        events = self.gates.read(path, compensate=self.compensate)
        gated = self.gates.apply(events, self.gate)
        return gated, check_stored_count(self.gates, events, self.gate, len(gated))

    def _check_channel(
        self,
        file: str,
        events: Events,
        findings: tuple[Finding, ...],
        reference: Channel | None,
        key: ChannelKey,
    ) -> _UngatedResult | SkippedChannel:
        location = None
        try:
            channel = events.channel(key)
            location, values = channel.label, events.get_censored_values(key)
            check = check_intensities(values, channel.label, self.settings)
            provenance = replace(events.provenance, name=file)
            result = ChannelResult(file, channel, check, provenance, findings)
            if reference:
                location = f"{channel.label} / {reference.label}"
                pair = values.copy(), events.get_censored_values(reference.detector).copy()
                ratio = check_quotient(check, *pair, reference.label)
                return _UngatedResult(replace(result, ratio=ratio, reference=reference), pair)
            if self.suggest and check.verdict not in ("bimodal", "multimodal"):
                references = rank_references(events, key, seed=self.settings.seed)
                result = replace(result, references=references)
            return _UngatedResult(result)
        except InputError as error:
            error.file, error.location = file, location
            return SkippedChannel(file, str(key), error.with_traceback(None))


def _list_fluorescence_channels(events: Events, excluded: Channel | None) -> list[ChannelKey]:
    channels = *events.channels, *events.channel_errors  # the latter are reported as skipped
    selected = [channel for channel in channels if channel.is_fluorescence and channel != excluded]
    if not selected:
        remedy = t"Name one with {Setting('channels')}."
        raise InputError("No channel looks like fluorescence.", remedy, file=events.file)
    return [channel.detector for channel in selected]


def _select_thresholds(
    ungated: Sequence[_UngatedResult],
    vertical: float | None,
    diagonal: float | None,
    tubes: TubeDoses | None,
) -> Thresholds:
    checks: dict[tuple[str, str], dict[str, ModeCheck]] = defaultdict(dict)
    for result in (outcome.result for outcome in ungated):
        checks[result.channel.detector, "vertical"][result.file] = result.check
        if result.ratio:
            checks[result.channel.detector, "diagonal"][result.file] = result.ratio.after
    overrides = {"vertical": vertical, "diagonal": diagonal}
    return {
        key: threshold
        for key, checks_by_file in checks.items()
        if (threshold := select_common_threshold(checks_by_file, overrides[key[1]], tubes))
    }
