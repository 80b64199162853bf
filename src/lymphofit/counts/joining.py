"""Joining of several experiments into one, in which conditions of the same name stay separate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from lymphofit.counts.experiment import Experiment
from lymphofit.errors import InputError, format_name, format_truncated_list
from lymphofit.files.paths import shorten_paths
from lymphofit.files.tables import is_number
from lymphofit.grouping import group_by
from lymphofit.metadata.covariates import BASE_CONDITION, FILE, join_factors
from lymphofit.metadata.dates import unify_dates
from lymphofit.metadata.design_columns import pluralise_heading
from lymphofit.metadata.doses import split_dose_heading
from lymphofit.metadata.experimental_units import find_unit_column


def label_files(paths: Sequence[Path]) -> list[str]:
    """Return each file's name, with as many of its directories as make it unique."""
    for duplicates in group_by(paths, Path.resolve).values():
        if len(duplicates) > 1:
            cause, file = "This file is given twice.", duplicates[0]
            raise InputError(cause, "Give it once.", code="counts.duplicate_file", file=file)
    return shorten_paths([path.resolve() for path in paths])


def join_experiments(parts: Sequence[Experiment]) -> Experiment:
    """Join `parts`, with the file as a covariate and as a suffix of names that occur in several."""
    files = _label_sources(parts)
    stems = [str(PurePosixPath(file).with_suffix("")) for file in files]
    suffixes = stems if len(set(stems)) == len(stems) else files
    frequencies = Counter(name for part in parts for name in part.conditions)
    origins: dict[str, tuple[int, str]] = {}
    units: dict[str, str] = {}
    counts, covariates, notes, pooled = [], [], [], set()
    for index, part in enumerate(parts):
        new_names = {}
        for original in part.conditions:
            name = original
            while frequencies[name] > (name == original) or name in origins:
                name = join_factors([name, suffixes[index]])
            new_names[original], origins[name] = name, (index, original)
        counts.append(part.counts.assign(condition=part.counts["condition"].map(new_names)))
        defaults = {FILE: files[index], BASE_CONDITION: part.covariate("condition")}
        missing = {name: value for name, value in defaults.items() if name not in part.covariates}
        covariates.append(part.covariates.assign(**missing).rename(new_names))
        notes += [f"{files[index]}: {note}" for note in part.notes]
        units |= {new_names[name]: unit for name, unit in part.units.items()}
        pooled |= {new_names[name] for name in part.pooled}
    return Experiment(
        counts=pd.concat(counts, ignore_index=True),
        covariates=_concatenate_covariates(covariates),
        source=format_truncated_list(files),
        notes=tuple(notes),
        units=units,
        pooled=frozenset(pooled),
        origins=origins,
        files=tuple(path for part in parts for path in part.files),
        pooled_columns=tuple(dict.fromkeys(name for part in parts for name in part.pooled_columns)),
        omissions=tuple(
            omission._replace(note=f"{file}: {omission.note}")
            for file, part in zip(files, parts, strict=True)
            for omission in part.omissions
        ),
    )


def _label_sources(parts: Sequence[Experiment]) -> list[str]:
    """Name each part's file. Parts with the same source and a common condition are two files."""
    conditions_by_file: dict[str, set[str]] = {}
    files = []
    for number, part in enumerate(parts, start=1):
        file = part.source or f"table {number}"
        if not conditions_by_file.get(file, set()).isdisjoint(part.conditions):
            file = f"{number}/{file}"
        conditions_by_file.setdefault(file, set()).update(part.conditions)
        files.append(file)
    return files


def _concatenate_covariates(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, with `Donor` in one and `donor` in another as one column."""
    spellings: dict[str, str] = {}
    covariates = pd.concat(
        table.rename(columns=lambda name: spellings.setdefault(name.casefold(), name))
        for table in _move_units_to_cells(_unify_unit_headings(tables))
    )
    for name, column in covariates.drop(columns=[FILE, BASE_CONDITION]).items():
        labels = column.map(format_name, na_action="ignore")
        if dates := unify_dates(labels.dropna().unique(), str(name)):
            covariates[name] = labels.replace(dates)
    is_renamed = (covariates[BASE_CONDITION] != covariates.index).any()
    return covariates if is_renamed else covariates.drop(columns=BASE_CONDITION)


def _unify_unit_headings(tables: Sequence[pd.DataFrame]) -> Sequence[pd.DataFrame]:
    """Make `Donor` in one of `tables` and `donor ID` or `patient` in another one column."""
    headings = [find_unit_column(table) for table in tables]
    spellings = {heading.casefold() for heading in headings if heading}
    if any(len(spellings.intersection(map(str.casefold, table))) > 1 for table in tables):
        return tables
    common = next(filter(None, headings), "")

    def rename_column(table: pd.DataFrame, heading: str) -> pd.DataFrame:
        if pluralise_heading(heading) != pluralise_heading(common):  # patient 1 is not donor 1
            labels = table[heading].map(format_name, na_action="ignore").astype(object)
            numbered = {
                label: f"{heading} {label}" for label in labels.dropna() if is_number(label)
            }
            table = table.assign(**{heading: labels.replace(numbered)})
        return table.rename(columns={heading: common})

    pairs = zip(tables, headings, strict=True)
    tables = [rename_column(table, heading) if heading else table for table, heading in pairs]
    if not common or any(table[common].nunique() > 1 for table in tables if common in table):
        return tables
    # Where each file is one donor, a file that does not name its donor is one more.
    return [table if common in table else table.assign(**{common: table[FILE]}) for table in tables]


def _move_units_to_cells(tables: Sequence[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Make `dose (nM)` in one of `tables` and `dose (µM)` in another one column, `dose`."""
    parts = {heading: split_dose_heading(heading) for table in tables for heading in table}
    unit_counts = Counter(name for name, _ in {(n.casefold(), unit) for n, unit in parts.values()})
    for table in tables:
        name_counts = Counter(parts[heading][0].casefold() for heading in table)
        for heading in list(table):
            name, unit = parts[heading]
            if unit and unit_counts[name.casefold()] > name_counts[name.casefold()] == 1:
                texts = table[heading].map(format_name, na_action="ignore").astype(object)
                doses = texts.replace(
                    {text: f"{text} {unit}" for text in texts.dropna() if is_number(text)}
                )
                table = table.assign(**{heading: doses}).rename(columns={heading: name})
        yield table
