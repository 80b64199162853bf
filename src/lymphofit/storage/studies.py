"""A saved study and a saved combination. Any change here needs a new version and a migration."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from msgspec import Struct

from lymphofit.findings import Level
from lymphofit.storage.documents import Document
from lymphofit.storage.schema import SavedFit

_INFINITIES: dict[float, Literal["inf", "-inf"]] = {np.inf: "inf", -np.inf: "-inf"}


class NumberColumn(Struct, tag="numbers"):
    """JSON has no infinity, which here marks an open limit, and null stands for NaN."""

    cells: list[float | Literal["inf", "-inf"] | None]


class LabelColumn(Struct, tag="labels"):
    cells: list[bool | int | str]


SavedTable = dict[str, NumberColumn | LabelColumn]


class SavedContrastSettings(Struct):
    by: str | None
    control: str | None
    dose: str | None
    unit: str | None
    within: str | None
    adjust: tuple[str, ...] | None
    dose_unit: str
    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    paired: bool | None = None
    dose_labels: tuple[tuple[str, str], ...] = ()


class SavedFinding(Struct):
    """A finding made during the run. Later releases must render its `code` from these `values`."""

    code: str
    level: Level
    values: dict[str, Any]


class SavedMultiFit(Document, kw_only=True):
    seed: int
    settings: dict[str, Any]  # every option of the fits, under its documented name
    findings: list[SavedFinding]
    fits: list[SavedFit]  # with the counts


class SavedStudy(SavedMultiFit, kw_only=True):
    question: SavedContrastSettings
    horizon: float
    results: SavedTable
    points: SavedTable
    cultures: SavedTable


class SavedCombination(SavedMultiFit, kw_only=True):
    cocktails: SavedTable
    amounts: SavedTable
    samples: SavedTable
    totals: SavedTable
    departures: SavedTable


def store_table(table: pd.DataFrame) -> SavedTable:
    return {str(name): _store_column(column) for name, column in table.items()}


def _store_column(column: pd.Series) -> NumberColumn | LabelColumn:
    if column.dtype.kind != "f":
        return LabelColumn(column.tolist())
    return NumberColumn([_INFINITIES.get(number, number) for number in column.tolist()])


def restore_table(saved: SavedTable) -> pd.DataFrame:
    return pd.DataFrame({name: _restore_column(column) for name, column in saved.items()})


def _restore_column(column: NumberColumn | LabelColumn) -> Any:
    return np.array(column.cells, float) if isinstance(column, NumberColumn) else column.cells
