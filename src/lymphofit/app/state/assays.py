"""The data of the Assay page: the event files, or one table of a single harvest."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import lymphofit as lf
from lymphofit.analyses.assay.tables import lacks_times, read_harvest
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import HarvestTable, ProjectState
from lymphofit.arrays import select_generations
from lymphofit.counts import Experiment, label_pooled
from lymphofit.counts.layouts.headed import find_count_table
from lymphofit.counts.layouts.roles import find_generation_columns
from lymphofit.errors import InputError
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.files.tables import HeadedTable, normalise_heading, read_workbook
from lymphofit.metadata.vocabulary import CONDITION, EVENT_FILE
from lymphofit.project.file_store import FileStore

_IDENTIFYING_HEADINGS = {*EVENT_FILE, *CONDITION, "time", "role"}


def is_untimed_table(path: Path) -> bool:
    """Return whether `path` has generations but no times, even if it has a fault to correct."""
    with suppress(InputError):
        if not lacks_times(path):
            return False
        if any(map(find_generation_columns, _find_tables(path))):
            return True
        return bool(
            select_generations(read_harvest([path], None).counts["group"].unique().tolist())
        )
    return False


def read_label_headings(path: Path) -> tuple[str, ...]:
    """Return the headings of a table of counts, less those of generations."""
    headings: list[str] = []
    for table in _find_tables(path):
        generations = find_generation_columns(table)
        headings += (name for index, name in enumerate(table.headings) if index not in generations)
    return tuple(dict.fromkeys(headings))


def get_design_grid(state: ProjectState, store: FileStore) -> CellGrid:
    """Return the covariates of each well or condition. Raise if the active table is unreadable."""
    if not state.active_table:
        return _add_name_columns(state.sample_sheet)
    table = state.table
    return table.design or _draft_design(_read_table(state.active_table, table, store))


def list_overridable_columns(state: ProjectState) -> list[str]:
    """Return the headings that `ignore` and `factor` can name, in the active table or the sheet."""
    if not state.active_table:
        return list_covariate_headings(state.sample_sheet)
    designed = list_covariate_headings(state.table.design or CellGrid())
    return _drop_identifying_headings([*state.table.headings, *designed])


def list_covariate_headings(grid: CellGrid) -> list[str]:
    return _drop_identifying_headings(
        [name for name in grid.headings if any(grid.get_column(name))]
    )


def _drop_identifying_headings(headings: list[str]) -> list[str]:
    unique = dict.fromkeys(filter(None, headings))
    return [name for name in unique if normalise_heading(name) not in _IDENTIFYING_HEADINGS]


def list_conditions(name: str, table: HarvestTable, store: FileStore) -> list[str]:
    """Return the conditions of `table`, or none if it cannot be read without an override."""
    with suppress(InputError):
        return _read_table(name, table, store).conditions
    return []


def encode_included_wells(state: ProjectState, store: FileStore) -> bytes | None:
    """Return the active table less what the Counts page excludes, or None if that is nothing."""
    file = state.counts.get(state.active_table)
    if not (file and (file.excluded_wells or file.excluded_conditions)):
        return None
    experiment = store.read_experiment((state.active_table, file.digest))
    included = file.drop_excluded_wells(experiment).only(file.list_usable_conditions(experiment))
    return encode_csv(label_pooled(included.table))


def _find_tables(path: Path) -> list[HeadedTable]:
    return [table for table in map(find_count_table, read_workbook(path)) if table is not None]


def _read_table(name: str, table: HarvestTable, store: FileStore) -> Experiment:
    ignore, factor = (
        tuple(heading for heading in headings if heading in table.headings)
        for headings in (table.choices.ignore, table.choices.factor)
    )
    return _read_harvest(name, table.digest, ignore, factor, store)


@lru_cache(4)
def _read_harvest(
    name: str, digest: str, ignore: tuple[str, ...], factor: tuple[str, ...], store: FileStore
) -> Experiment:
    return read_harvest([store.link_file(name, digest)], None, ignore=ignore, factor=factor)


@lru_cache(4)
def _draft_design(experiment: Experiment) -> CellGrid:
    return CellGrid.from_frame(lf.draft_design(experiment))


@lru_cache(4)
def _add_name_columns(sheet: CellGrid) -> CellGrid:
    """Add the columns that `assay` infers from the conditions' names, unless `sheet` has them."""
    names = sheet.get_column("condition")
    with suppress(InputError):
        draft = lf.draft_design(dict.fromkeys(filter(None, names)))
        inferred = CellGrid.from_frame(draft.set_index("condition").reindex(names))
        for heading in () if draft.attrs["doubts"] else inferred.headings:
            if not any(sheet.get_column(heading)):
                sheet = sheet.set_column(heading, inferred.get_column(heading))
    return sheet
