"""Several files of counts as one experiment, and its design table."""

from functools import lru_cache

import lymphofit as lf
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import CountFile, ProjectState
from lymphofit.app.state.rules import GLOBAL_SCOPE
from lymphofit.counts import Experiment
from lymphofit.metadata.covariates import FILE
from lymphofit.project.file_store import FileStore


def select_study_files(state: ProjectState) -> dict[str, CountFile]:
    excluded = state.studying.excluded_files
    return {name: file for name, file in state.counts.items() if name not in excluded}


def merge_files(files: dict[str, CountFile], store: FileStore) -> tuple[Experiment, CountFile]:
    """Return `files` as one experiment, and their choices under its condition names.

    Each file contributes its exclusions. The model and the rules are those of the first file.
    """
    experiment = store.read_experiment(*((name, file.digest) for name, file in files.items()))
    names = {origin: name for name, origin in experiment.origins.items()}
    conditions, wells = [], []
    for index, file in enumerate(files.values()):
        conditions += [names.get((index, name), "") for name in file.excluded_conditions]
        wells += [(names.get((index, name), ""), *rest) for name, *rest in file.excluded_wells]
    first = next(iter(files.values()))
    names[0, GLOBAL_SCOPE] = GLOBAL_SCOPE
    scopes = {
        names[0, key]: rules for key, rules in first.rules.by_scope.items() if (0, key) in names
    }
    choices = first.replace(excluded_conditions=tuple(conditions), excluded_wells=tuple(wells))
    return experiment, choices.set_rules(first.rules.replace(by_scope=scopes))


def get_design_table(state: ProjectState, store: FileStore) -> CellGrid:
    return state.design or _draft_design(_read_study(state, store))


def apply_design(state: ProjectState, store: FileStore) -> Experiment:
    """Return the merged files, without the conditions that have no row in the design table."""
    return _join_design(_read_study(state, store), get_design_table(state, store), store)


def draft_missing_rows(state: ProjectState, store: FileStore) -> CellGrid:
    """Return a row for each condition that the design table lacks: drafted, or with its name."""
    experiment, listed = _read_study(state, store), apply_design(state, store).origins
    files = experiment.covariates.get(FILE, dict.fromkeys(experiment.conditions, ""))
    origins = experiment.origins.items()
    missing = [(files[name], original) for name, (_, original) in origins if name not in listed]
    draft = _draft_design(experiment)
    keys = zip(draft.get_column(FILE), draft.get_column("condition"), strict=True)
    rows = dict(zip(keys, draft.rows, strict=True))
    undrafted = CellGrid((FILE, "condition"), tuple(key for key in missing if key not in rows))
    drafted = draft.replace(rows=tuple(rows[key] for key in missing if key in rows))
    return drafted.append_rows(undrafted)


def _read_study(state: ProjectState, store: FileStore) -> Experiment:
    return merge_files(select_study_files(state), store)[0]


@lru_cache(4)
def _join_design(experiment: Experiment, design: CellGrid, store: FileStore) -> Experiment:
    path = store.link_file("design.csv", store.add_bytes(design.to_csv()))
    return lf.read_experiment(experiment, path)


@lru_cache(4)
def _draft_design(experiment: Experiment) -> CellGrid:
    return CellGrid.from_frame(lf.draft_design(experiment))
