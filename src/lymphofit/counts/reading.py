"""The entry points that read counts: `read_counts` and `read_experiment`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.counts.design_table import DesignSource, apply_design, read_design
from lymphofit.counts.experiment import POOLED, Experiment
from lymphofit.counts.joining import join_experiments, label_files
from lymphofit.counts.layouts import headed, read_any_layout
from lymphofit.counts.measurements import (
    Measurements,
    build_tidy_table,
    list_omissions,
    validate_generation_numbering,
)
from lymphofit.errors import InputError
from lymphofit.files.tables import HeadedTable, Omission, read_workbook
from lymphofit.metadata import count_units
from lymphofit.metadata.covariates import BASE_CONDITION, FILE, NO_COVARIATES
from lymphofit.metadata.overrides import ColumnNames, ColumnOverrides

type Source = str | PathLike[str] | pd.DataFrame | Experiment


def read_counts(
    source: Source, *, ignore: ColumnNames = (), factor: ColumnNames = ()
) -> pd.DataFrame:
    """Read and validate counts, as a tidy table.

    Parameters
    ----------
    source
        The path of a workbook or of a CSV or TSV file, a DataFrame, or an `Experiment`.
    ignore, factor
        As for `read_experiment`.

    Returns
    -------
    pandas.DataFrame
        The columns `condition`, `time` (hours), `replicate`, `group` (a generation number or a
        name) and `count`. Conditions keep their order, and missing counts are omitted.
        `attrs["source"]` is the file's name, and `attrs["notes"]` says what was converted or
        ignored. `attrs` also holds the covariates, which `read_experiment` returns as a table.
    """
    return read_experiment(source, ignore=ignore, factor=factor).frame


def read_experiment(
    sources: Source | Iterable[Source],
    design: DesignSource | None = None,
    *,
    ignore: ColumnNames = (),
    factor: ColumnNames = (),
) -> Experiment:
    """Read and validate counts, with the covariates of their conditions.

    Parameters
    ----------
    sources
        One or several paths, DataFrames or experiments. If a condition's name occurs in several,
        the file's name is appended to it. An `Experiment` is not validated again.
    design
        A table, or its path, with a row for each condition and a column `condition` or `file`.
        Conditions without a row are omitted, and named in the notes.
    ignore
        The headings of columns that are only labels or comments, across which wells are pooled.
        Counts that were read before keep their conditions, and only lose the covariate.
    factor
        The headings of columns whose values stay apart, although they look like a replicate, a
        measurement or a comment.

    Returns
    -------
    Experiment
    """
    if not (source_list := list_sources(sources)):
        raise InputError("No counts are given.", "Give a file or a table.", code="counts.no_source")
    paths = [Path(source) for source in source_list if isinstance(source, str | PathLike)]
    file_labels = dict(zip(paths, label_files(paths), strict=True))
    overrides = ColumnOverrides.from_names(ignore, factor)
    parts = [_read_source(source, file_labels, overrides) for source in source_list]
    experiment = parts[0] if len(parts) == 1 else join_experiments(parts)
    if isinstance(design, str | PathLike):
        experiment = replace(experiment, files=(*experiment.files, Path(design).resolve()))
    if design is not None:
        experiment = apply_design(experiment, read_design(design, factor=overrides.factor))
    _validate_overrides([experiment], overrides)
    return _drop_ignored_covariates(experiment, overrides)


def read_separately(sources: Sequence[Source], overrides: ColumnOverrides) -> list[Experiment]:
    """Read each of `sources` as its own experiment. An override need apply to one of them only."""
    paths = [Path(source) for source in sources if isinstance(source, str | PathLike)]
    parts = [
        _read_source(source, {path: path.name for path in paths}, overrides) for source in sources
    ]
    _validate_overrides(parts, overrides)
    return [_drop_ignored_covariates(part, overrides) for part in parts]


def list_sources(sources: object) -> list[Any]:
    """Return one source or several as a list. A string, DataFrame or mapping is one source."""
    if isinstance(sources, Iterable) and not isinstance(sources, str | pd.DataFrame | Mapping):
        return list(sources)
    return [sources]


def _validate_overrides(parts: Iterable[Experiment], overrides: ColumnOverrides) -> None:
    headings = (name for part in parts for name in (*part.covariates, *part.pooled_columns))
    overrides.validate_names(dict.fromkeys(["condition", *headings]))


def _drop_ignored_covariates(experiment: Experiment, overrides: ColumnOverrides) -> Experiment:
    """Apply `ignore` to the covariates from a design table, or from counts already read."""
    covariates, pooled = experiment.covariates, experiment.pooled_columns
    ignored = [name for name in covariates if overrides.is_ignored(name) and name != FILE]
    if not ignored:
        return experiment
    pooled = tuple(dict.fromkeys([*pooled, *ignored]))
    return replace(experiment, covariates=covariates.drop(columns=ignored), pooled_columns=pooled)


@np.errstate(over="ignore")  # overflow gives infinity, which validation rejects as too large
def _read_source(
    source: object, file_labels: Mapping[Path, str], overrides: ColumnOverrides
) -> Experiment:
    if isinstance(source, Experiment):
        return source
    if isinstance(source, HeadedTable):  # which a caller has found in a file, and completed
        validate_generation_numbering(data := headed.read_count_table(source, overrides))
        files = [source.file] if isinstance(source.file, Path) else []
        return _build_experiment(data, "".join(label_files(files)), map(Path.resolve, files))
    if isinstance(source, pd.DataFrame):
        attrs = source.attrs
        data = _restore_attrs(
            headed.read_count_table(HeadedTable.from_frame(source), overrides), attrs
        )
        if "notes" not in attrs:  # otherwise it was read before, and has been filtered on purpose
            validate_generation_numbering(data)
        return _build_experiment(data, attrs.get("source") or "", map(Path, attrs.get("files", ())))
    if isinstance(source, str | PathLike):
        data = _read_file(path := Path(source), overrides)
        validate_generation_numbering(data)
        return _build_experiment(data, file_labels[path], [path.resolve()])
    cause = f"Counts cannot be read from a {type(source).__name__}."
    raise InputError(cause, "Give the path of a file, or a DataFrame.", code="counts.source_type")


def _read_file(path: Path, overrides: ColumnOverrides) -> Measurements:
    workbook = read_workbook(path)
    if data := read_any_layout(workbook, overrides):
        return replace(data, notes=[*data.notes, *workbook.notes])
    remedy = (
        "Use a table headed condition, time, replicate, generation and count, or one with a time "
        "column and a column per generation, or a Cyton Solver, cohort or 2014 fitter workbook."
    )
    raise workbook.build_error("The layout is not recognised.", remedy, "counts.unknown_layout")


def _restore_attrs(data: Measurements, attrs: Mapping[Any, Any]) -> Measurements:
    """Restore what `Experiment.frame` put in `attrs`. The table's own columns take precedence."""
    base_names = data.covariates.get(BASE_CONDITION, {})
    old_names = {name: base_names.get(name, name) for name in data.condition.labels}

    def rename_keys(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values[old] for name, old in old_names.items() if old in values}

    pooled = data.pooled
    if marks := rename_keys(attrs.get(POOLED, {})) | attrs.get(POOLED, {}):
        last_generations = zip(data.condition.labels, data.find_last_generations(), strict=True)
        pooled |= {name for name, generation in last_generations if marks.get(name) == generation}
    covariates = {name: rename_keys(values) for name, values in attrs.get("covariates", {}).items()}
    return replace(
        data,
        covariates={name: values for name, values in covariates.items() if values}
        | data.covariates,
        notes=[*attrs.get("notes", ()), *data.notes],
        units=rename_keys(attrs.get("units", {})) | data.units,
        pooled=pooled,
        can_state_unit="notes" not in attrs,  # otherwise it was read before, as cells
        pooled_columns=(*attrs.get("pooled_columns", ()), *data.pooled_columns),
        omissions=[*(Omission(*values) for values in attrs.get("omissions", ())), *data.omissions],
    )


def _build_experiment(data: Measurements, source: str, files: Iterable[Path]) -> Experiment:
    counts, notes = build_tidy_table(data)
    units = count_units.infer_count_units(counts, data.units)
    if inferred_units := [unit for name, unit in units.items() if name not in data.units]:
        notes += (count_units.format_relative_unit_note(inferred_units[0]),)
    elif not units and count_units.may_be_percentages(counts):
        if data.can_state_unit:
            count_units.validate_unit_is_clear(counts, data.file)
        notes = tuple(dict.fromkeys([*notes, count_units.SMALL_COUNTS_NOTE]))
    covariates = pd.DataFrame(data.covariates) if data.covariates else NO_COVARIATES
    return Experiment(
        counts,
        covariates,
        source,
        notes,
        units,
        data.pooled,
        files=tuple(files),
        pooled_columns=data.pooled_columns,
        omissions=list_omissions(data),
    )
