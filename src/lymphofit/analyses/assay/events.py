"""The counts of an assay's event files: the choice of gates and populations, then `count`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd
from msgspec import structs

from lymphofit.analyses.assay.backgrounds import count_with_backgrounds
from lymphofit.analyses.assay.populations import choose_populations
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.analyses.count.run import build_count_settings, count_populations, load_sheet
from lymphofit.analyses.count.settings import ALL_EVENTS, CountSettings
from lymphofit.analyses.gate import messages as gate_messages
from lymphofit.analyses.gate.result import GatingResult
from lymphofit.analyses.gate.run import suggest_gates
from lymphofit.dye.wells import select_screened_samples
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import ChannelKey, EventFiles, read_events
from lymphofit.findings import Finding, Messages
from lymphofit.gating import Gates, GatesSource, check_ungated, list_scatter_detectors
from lymphofit.labels import Setting, Text, join_text
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.sample_sheet.reading import SampleSheet, SheetRow


def _format_choice(
    populations: Sequence[str], subsets: Sequence[str], unused: Sequence[str]
) -> Text:
    names = format_truncated_list(populations, 12) or ALL_EVENTS
    parts: list[Text] = [f"{'Populations' if len(populations) > 1 else 'Population'}: {names}."]
    if subsets:
        parts.append(f"Subsets by generation: {format_truncated_list(subsets)}.")
    if unused:
        names = format_truncated_list(dict.fromkeys(name.rpartition("/")[2] for name in unused), 3)
        parts.append(f"Gates not used (generations, dead cells, debris): {names}.")
    return join_text([*parts, t"Choose others with {Setting('gate')}."])


MESSAGES: Messages = dict(gate_messages.MESSAGES) | {
    "assay.suggested_gates": lambda: (
        t"No gates were given, so live single cells were gated automatically. Check those gates "
        t"in the report, or give your own with {Setting('gates')}."
    ),
    "assay.default_populations": _format_choice,
    "assay.inferred_background": lambda conditions: (
        "Taken as unstimulated, by their names and because their cells hardly divided: "
        f"{format_truncated_list(conditions)}. They locate generation 0."
    ),
}


@dataclass(frozen=True, eq=False)
class AssayEvents:
    """The counts of each population, with the gates that define the populations.

    Attributes
    ----------
    populations
        The counts by population. All have the same `sheet`.
    gates
        The gates that were given or suggested, if any.
    suggestion
        The result of `suggest_gates`, with its plots, if the gates were suggested.
    findings
        Those about the gates and the choice of populations. `MESSAGES` has their text.
    """

    populations: dict[str, GenerationCounts]
    gates: Gates | None
    suggestion: GatingResult | None
    findings: tuple[Finding, ...]

    @property
    def settings(self) -> CountSettings:
        """The settings that repeat the counts of every population."""
        by_name = {name: counts.settings for name, counts in self.populations.items()}
        first, *others = by_name.values()
        if not others or any(item.gate != name for name, item in by_name.items()):
            return first
        subsets = dict.fromkeys(name for item in by_name.values() for name in item.subsets)
        dyes = {name: item.dye for name, item in by_name.items()}
        return first.apply_overrides(populations=dyes, subsets=list(subsets))


def count_assay_events(
    sheet: EventFiles | pd.DataFrame | SampleSheet,
    dye: ChannelKey | Mapping[str, ChannelKey] | None = None,
    *,
    gates: GatesSource | None = None,
    gate: str | Sequence[str] | None = None,
    viability: ChannelKey | None = None,
    config: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> AssayEvents:
    """Gate event files if they need it, and count each population.

    Parameters
    ----------
    sheet
        As in `count`, or the result of `load_sheet`.
    dye
        The dye's channel, or one for each gate.
    gates
        As in `count`. Without it, gates are suggested unless the events are gated already.
    gate
        The gates of the populations. The default is the keys of `dye`, else the parents of
        `subsets`, else each innermost gate that can hold every generation.
    viability
        The channel of a dye that stains dead cells, for suggested gates.
    config, jobs, progress, **options
        As in `count`. `options` include `subsets`, but not `control`.

    Returns
    -------
    AssayEvents
        The counts of each population, with the gates and the findings about them.
    """
    dyes = dict(dye) if isinstance(dye, Mapping) else {}
    settings = build_count_settings(config, dye=None if dyes else dye, gates=gates, **options)
    if not dyes:
        settings.validate_dye()
    sheet = sheet if isinstance(sheet, SampleSheet) else load_sheet(sheet)
    suggestion, findings = _suggest_missing_gates(sheet, settings, viability, jobs, progress), []
    if suggestion:
        settings = settings.apply_overrides(gates=suggestion.gates.to_dict())
        findings += [Finding("assay.suggested_gates", "note")]
        findings += (item for item in suggestion.collect_findings() if item.level != "answer")
    used_gates = Gates(settings.gates) if settings.gates else None
    saved_dyes, settings = settings.populations or {}, structs.replace(settings, populations=None)
    default_names = dyes or saved_dyes or filter(None, [settings.gate])
    names = [gate] if isinstance(gate, str) else list(gate or default_names)
    if dye is None:
        dyes = {name: saved_dyes[name] for name in names if name in saved_dyes}
    if used_gates and not names and suggestion:
        names = [used_gates.find_default_gate()]
    elif used_gates and not names:
        choice = choose_populations(sheet.samples, settings)
        names, subsets = choice.populations, [*settings.subsets, *choice.subsets]
        settings = settings.apply_overrides(subsets=subsets)
        findings.append(Finding("assay.default_populations", "note", **choice._asdict()))
    settings_by_population = settings.split_populations(names, dyes)
    populations, background_findings = count_with_backgrounds(
        sheet, lambda sheet: count_populations(sheet, settings_by_population, jobs, progress)
    )
    return AssayEvents(populations, used_gates, suggestion, (*findings, *background_findings))


def _suggest_missing_gates(
    sheet: SampleSheet,
    settings: CountSettings,
    viability: ChannelKey | None,
    jobs: int | None,
    progress: Progress,
) -> GatingResult | None:
    """Return suggested gates, unless `settings` have gates or the events need none."""
    if settings.gates and viability is not None:
        cause = t"{Setting('viability')} is for suggested gates, but gates are given."
        raise InputError(cause, "Give only one of them.", code="assay.viability_with_gates")
    screened = select_screened_samples(sheet.samples)
    if settings.gates or (viability is None and not any(map(_is_ungated, screened))):
        return None
    paths = [sample.path for sample in sheet.samples]
    return suggest_gates(
        paths, viability, compensate=settings.compensate, jobs=jobs, progress=progress
    )


def _is_ungated(sample: SheetRow) -> bool:
    try:
        return bool(check_ungated(read_events(sample.path, channels=list_scatter_detectors)))
    except InputError:  # `count_populations` reports an unreadable file
        return False
