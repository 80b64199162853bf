"""Selection of each page's draft from the editing state.

The state retains every choice, even one that does not currently apply, such as an excluded control
condition. A draft takes only those that apply. A builder returns None if there are no input files.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from lymphofit.app.state import assays, designs, drafts, sample_sheets
from lymphofit.app.state.model import (
    POOLING_VALUES,
    AssayChoices,
    CountChoices,
    CountFile,
    EventFile,
    ProjectState,
    StudyChoices,
    list_wells,
)
from lymphofit.counts import Experiment
from lymphofit.errors import InputError
from lymphofit.files.paths import build_file_stem
from lymphofit.project.file_store import FileStore
from lymphofit.response import find_model

type DraftBuilder = Callable[[ProjectState, FileStore], drafts.StepDraft | None]

_STUDY_KEYWORDS = {
    "groups": ("by", "control", "unit", "within"),
    "doses": ("dose", "unit", "within"),
    "combine": (),
}
# A step's name ends in its kind, or in the word given here.
_NAME_SUFFIXES = {
    "compare": "comparison",
    "combine": "combinations",
    "gate": "gating",
    "modes": "peaks",
    "count": "generations",
}


def iterate_drafts(state: ProjectState, store: FileStore) -> Iterator[drafts.StepDraft]:
    """Yield the draft of every page, and for Fit and Compare that of every file of counts."""
    for name in state.counts:
        activated = state.replace(active_name=name)
        yield from filter(None, (build(activated, store) for build in (draft_fit, draft_compare)))
    builders: list[DraftBuilder] = [partial(draft_study, kind) for kind in _STUDY_KEYWORDS]
    builders += [draft_gate, draft_modes, draft_count]
    yield from filter(None, (build(state, store) for build in builders))
    sources = (state.replace(active_table=name) for name in ("", *state.tables))
    yield from filter(None, (draft_assay(source, store) for source in sources))


def draft_fit(state: ProjectState, store: FileStore) -> drafts.FitDraft | None:
    if not state.active_name:
        return None
    fields, fitting = _select_active_file("fit", state, store), state.file.fitting
    usable = state.file.list_usable_conditions(state.read_experiment(store))
    fields["settings"]["intervals"] = fitting.intervals
    if fitting.control in usable and len(usable) > 1 and fitting.intervals != "none":
        fields["settings"]["control"] = fitting.control
    return drafts.FitDraft(**fields)


def draft_compare(state: ProjectState, store: FileStore) -> drafts.CompareDraft | None:
    if not state.active_name:
        return None
    choices, fitting = state.comparing, state.file.fitting
    if choices.mode == "timers":
        choices = choices.replace(models=(fitting.model,), noises=(fitting.noise,))
    return drafts.CompareDraft(**_select_active_file("compare", state, store), choices=choices)


def draft_study(kind: str, state: ProjectState, store: FileStore) -> drafts.DesignDraft | None:
    """Build the draft of `kind` "groups", "doses" or "combine"."""
    if not (files := designs.select_study_files(state)):
        return None
    experiment, choices = designs.merge_files(files, store)
    with suppress(InputError):  # the analysis reports an invalid design table when it runs
        experiment = designs.apply_design(state, store)
    keywords = {keyword: getattr(state.studying, keyword) for keyword in _STUDY_KEYWORDS[kind]}
    if keywords and not state.studying.adjust:
        keywords["adjust"] = "none"
    keywords |= _select_study_overrides(kind, state.studying)
    title = state.name or PurePosixPath(next(iter(files))).stem
    fields = _identify_step(kind, title) | _select_counts(files, choices, experiment)
    design_table = designs.get_design_table(state, store)
    return drafts.DesignDraft(**fields, design_table=design_table, keywords=keywords)


def _select_study_overrides(kind: str, choices: StudyChoices) -> dict[str, Any]:
    """Return only the overrides that are set, so that the others do not enter the fingerprint."""
    overrides: dict[str, Any] = {"ignore": choices.ignore or None, "factor": choices.factor or None}
    if kind != "combine":
        overrides["paired"] = POOLING_VALUES[choices.paired]
    if kind == "doses":
        overrides["control"] = choices.dose_control or None
    return {keyword: value for keyword, value in overrides.items() if value is not None}


def draft_gate(state: ProjectState, store: FileStore) -> drafts.GateDraft | None:
    if not (state.events and state.gating.gates):
        return None
    return drafts.GateDraft(**_select_events("gate", state, state.events, is_gated=True))


def draft_suggestion(state: ProjectState) -> drafts.SuggestionDraft:
    fields, gating = _select_events("gate", state, state.events, is_gated=False), state.gating
    return drafts.SuggestionDraft(**fields, viability=gating.viability, beads=gating.beads)


def draft_modes(state: ProjectState, store: FileStore) -> drafts.ModesDraft | None:
    if not state.events:
        return None
    peaks, gate = state.peaks, state.gating.gate
    files = {name: file for name, file in state.events.items() if name not in peaks.excluded_files}
    fields = _select_events("modes", state, files, is_gated=bool(gate))
    fields["doses"] = {name: dose for name, dose in peaks.doses.items() if name in files}
    return drafts.ModesDraft(**fields, gate=gate, marker=peaks.marker, reference=peaks.reference)


def draft_count(state: ProjectState, store: FileStore) -> drafts.CountDraft | None:
    if not state.events:
        return None
    gate = state.gating.gate
    is_gated = bool(gate or state.counting.subsets)
    return drafts.CountDraft(**_select_count("count", state, gate, is_gated))


def draft_assay(state: ProjectState, store: FileStore) -> drafts.StepDraft | None:
    """Build the draft of the active table, or else of the event files."""
    if name := state.active_table:
        table = state.table
        return drafts.TableAssayDraft(
            **_identify_step("assay", PurePosixPath(name).stem),
            bundled_files=(),
            counts={name: table.digest},
            included_wells=assays.encode_included_wells(state, store),
            design_table=table.design,
            keywords=_select_comparison(table.choices, table.choices),
        )
    if not state.events:
        return None
    choices, is_gated = state.assaying, bool(state.gating.gates)
    names = choices.populations if is_gated else ()
    dyes = {name: choices.dyes.get(name) or state.counting.dye for name in names}
    populations = {
        "gate": names or None,
        "dye": dyes if set(dyes.values()) - {state.counting.dye} else None,
        "viability": None if is_gated else state.gating.viability or None,
    }
    return drafts.EventAssayDraft(
        **_select_count("assay", state, "", is_gated),
        populations=populations,
        keywords=_select_comparison(choices, state.counting),
    )


def _select_comparison(
    choices: AssayChoices, overrides: AssayChoices | CountChoices
) -> dict[str, Any]:
    """Return the keywords of `assay` that differ from their defaults."""
    percent = choices.min_dye_low_percent
    names = "by", "dose", "control", "unit", "within", "statistic", "min_stimulation_index"
    keywords: dict[str, Any] = {name: getattr(choices, name) or None for name in names}
    keywords |= {
        "paired": POOLING_VALUES[choices.paired],
        "adjust": None if choices.adjust else [],
        "ignore": overrides.ignore or None,
        "factor": overrides.factor or None,
        "min_dye_low": round(percent / 100, 12) if percent else None,
    }
    return {name: value for name, value in keywords.items() if value is not None}


def _select_count(kind: str, state: ProjectState, gate: str, is_gated: bool) -> dict[str, Any]:
    sheet, counting = sample_sheets.resolve_sheet(state), state.counting
    files = {name: state.events[name] for name in sheet.get_column("file") if name in state.events}
    keywords = "dye", "whole_wells", "insist", "last_generation", "markers"
    settings = {keyword: getattr(counting, keyword) for keyword in keywords}
    settings |= {"gate": gate or None, "bead_gate": (is_gated and counting.bead_gate) or None}
    # These are absent while empty, so that results saved in format 1 keep their fingerprints.
    keywords_if_set = "subsets", "ignore", "factor"
    settings |= {name: value for name in keywords_if_set if (value := getattr(counting, name))}
    fields = {
        "sample_sheet": sheet,
        "settings": settings,
        "overrides": counting.get_overrides(files),
    }
    return _select_events(kind, state, files, is_gated) | fields


def _select_active_file(kind: str, state: ProjectState, store: FileStore) -> dict[str, Any]:
    name, file = state.active_name, state.file
    fields = _select_counts({name: file}, file, state.read_experiment(store))
    return _identify_step(kind, PurePosixPath(name).stem) | fields


def _select_counts(
    files: dict[str, CountFile], choices: CountFile, experiment: Experiment
) -> dict[str, Any]:
    usable, fitting = choices.list_usable_conditions(experiment), choices.fitting
    wells = set(list_wells(experiment))
    keywords = "model", "noise", "starts", "seed", "share_n0"
    settings = fitting.extra_settings | {keyword: getattr(fitting, keyword) for keyword in keywords}
    return {
        "bundled_files": tuple(name for name, file in files.items() if file.is_generated),
        "counts": {name: file.digest for name, file in files.items()},
        "conditions": None if usable == experiment.conditions else tuple(usable),
        "excluded_wells": tuple(well for well in choices.excluded_wells if well in wells),
        "rules": choices.rules.to_options(find_model(fitting.model), usable),
        "settings": settings | {"last_pooled": POOLING_VALUES[fitting.last_pooled]},
    }


def _select_events(
    kind: str, state: ProjectState, files: dict[str, EventFile], is_gated: bool
) -> dict[str, Any]:
    return _identify_step(kind, state.title) | {
        "bundled_files": tuple(sample.file for sample in files.values() if sample.simulated),
        "files": files,
        "gates": state.gating.gates if is_gated else {},
        "compensation": state.gating.compensate,
    }


def _identify_step(kind: str, title: str) -> dict[str, Any]:
    name = build_file_stem(f"{build_file_stem(title)} {_NAME_SUFFIXES.get(kind, kind)}")
    return {"kind": kind, "name": name}
