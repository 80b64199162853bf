"""The dose of each tube of a series, and the thresholds that are common to all tubes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.counts import DesignSource, is_same_file, read_design
from lymphofit.errors import InputError, attach_error_path, find_name, format_truncated_list
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.metadata.design_draft import infer_design
from lymphofit.metadata.dose_series import infer_dose_column, infer_series_labels
from lymphofit.metadata.doses import parse_doses

_BACKGROUND_QUANTILE = 0.99  # the customary gate on unresponsive cells


@dataclass(frozen=True, eq=False)
class TubeDoses:
    """`table` has the dose and the series of each file. `name` and `unit` are those of the dose."""

    table: pd.DataFrame
    name: str
    unit: str
    findings: Sequence[Finding]

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class CommonThreshold(NamedTuple):
    """One threshold for all files, so that their positive fractions can be compared."""

    value: float
    source: Literal["setting", "antimodes", "background"]


type Thresholds = Mapping[tuple[str, str], CommonThreshold]  # by detector and gate


def read_tube_doses(files: list[str], design: DesignSource | None, dose: str | None) -> TubeDoses:
    """Read the column `dose` of `design`, or else of a design inferred from the file names."""
    stems = (str(PurePosixPath(file).with_suffix("")) for file in files)
    table = infer_design(stems) if design is None else read_design(design)
    with attach_error_path(table.attrs.get("source")):
        rows = _select_rows(table, files)
        name = infer_dose_column(rows) if dose is None else find_name("column", dose, list(rows))
        if name is None:
            remedy = t"Give {Setting('dose')} one of: {format_truncated_list(rows)}."
            raise InputError("The doses' column is unclear.", remedy, code="modes.no_dose_column")
        parsed = parse_doses(rows[name])
        rows, doses = rows[parsed.amounts.notna()], parsed.amounts.dropna()
        if doses.nunique() < 2:
            remedy = t"Give tubes of several doses, or name another with {Setting('dose')}."
            raise InputError(f"The tubes do not differ in {name!r}.", remedy, code="modes.one_dose")
    findings = [Finding("modes.doses_from_names", "warning")] if design is None else []
    if missing := tuple(file for file in files if file not in doses.index):
        findings.append(Finding("modes.missing_doses", "warning", files=missing))
    series = infer_series_labels(rows.drop(columns=name), doses)
    name, unit = parsed.name, parsed.unit or table.attrs.get("units", {}).get(name, "")
    return TubeDoses(pd.DataFrame({"dose": doses, "series": series}), name, unit, findings)


def _select_rows(design: pd.DataFrame, files: list[str]) -> pd.DataFrame:
    """Return the rows of `design` that name one of `files`, indexed by file."""
    names = design["file" if "file" in design else "condition"]
    rows = {}
    for file in files:
        matches = names.index[[is_same_file(name, file) for name in names]]
        if len(matches) > 1:
            cause = f"The tube {file!r} has {len(matches)} rows."
            raise InputError(cause, "Keep one.", code="modes.duplicate_tube")
        if len(matches):
            rows[file] = matches[0]
    if not rows:
        listed, actual = (format_truncated_list(map(repr, texts)) for texts in (names, files))
        cause = f"The design table names {listed}, but the tubes are {actual}."
        raise InputError(cause, "Give their names under 'file'.", code="modes.no_matching_tube")
    return design.drop(columns=names.name).loc[list(rows.values())].set_axis(list(rows))


def select_common_threshold(
    checks: Mapping[str, ModeCheck], override: float | None, tubes: TubeDoses | None
) -> CommonThreshold | None:
    """Return `override`, or else the median antimode of `checks`, which are keyed by file.

    A dose series with no valley is gated on its lowest or highest dose, whichever is dimmer.
    """
    if override is not None:
        return CommonThreshold(override, "setting")
    if antimodes := [antimode for check in checks.values() if (antimode := check.antimode)]:
        return CommonThreshold(median(antimodes), "antimodes")
    if tubes is None or (doses := tubes.table["dose"].filter(list(checks))).empty:
        return None
    ends = (
        np.concatenate([checks[file].quantiles for file in doses.index[doses == dose]])
        for dose in (doses.min(), doses.max())
    )
    value = float(np.quantile(min(ends, key=np.median), _BACKGROUND_QUANTILE))
    return CommonThreshold(value, "background") if value > 0 else None
