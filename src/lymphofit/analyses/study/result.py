"""The result of `study`: its verdict, its tables, and the fits behind them."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from lymphofit.analyses.multifit.measures import QUANTITIES, Measure, list_parameter_measures
from lymphofit.analyses.multifit.messages import format_limits
from lymphofit.analyses.multifit.result import MultiFitResult
from lymphofit.analyses.study.claims import ClaimSelector
from lymphofit.analyses.study.messages import MESSAGES
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.verdict import Verdict, build_verdict
from lymphofit.response import ResponseModel
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.design_line import describe_design
from lymphofit.storage.studies import SavedContrastSettings, SavedStudy

_TEST_COLUMNS = ["parameter", "ratio", "lower", "upper", "p", "p_adjusted"]
_EC50_COLUMNS = ["ec50", "ec50_lower", "ec50_upper"]
_VALUE_COLUMNS = ["units", "control_value", "value", "spread", "cultures", "undetermined"]
_LIMIT_COLUMNS = ["control_is", "control_limit", "value_is", "value_limit"]
_TREND_COLUMNS = ["top_dose", "trend", "bump_dose", "bump_ratio", "bump_lower", "bump_upper"]


@dataclass(frozen=True, repr=False, eq=False)
class StudyResult(MultiFitResult):
    """Fitted cultures, compared across groups or doses.

    Attributes
    ----------
    verdict
        The claims and their caveats.
    effects, doses
        The comparisons of a study of groups or of doses; the other one is None.
    estimates, parameters
        The estimates of each unit, and of each culture.
    fits, settings
        One `FitResult` for each source, and the options of those fits.
    contrast_settings
        The roles of the design's columns, including those that were inferred.
    cultures
        Each condition's `within`, `level`, `position` and `unit`, the index of its `fit`, and the
        name that it was `fitted_as`.
    results, points
        The full tables from which `effects`, `doses` and `estimates` are selected.
    horizon
        The hour up to which derived quantities are computed.
    """

    messages = MESSAGES
    contrast_settings: ContrastSettings
    cultures: pd.DataFrame
    results: pd.DataFrame
    points: pd.DataFrame
    horizon: float

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The measures that were tested, by name."""
        tested = set(self.results["parameter"])
        measures = *list_parameter_measures(self.model), *QUANTITIES
        return {measure.name: measure for measure in measures if measure.name in tested}

    @property
    def effects(self) -> pd.DataFrame | None:
        """Each level's ratio to the control, by parameter; None in a study of doses."""
        if not self.contrast_settings.by:
            return None
        columns = ["level", *_TEST_COLUMNS, *_VALUE_COLUMNS, *_LIMIT_COLUMNS]
        return self._select_columns(self.separate_limits(), columns)

    @property
    def doses(self) -> pd.DataFrame | None:
        """The top dose against the lowest, the trend and the EC50; None in a study of groups."""
        if not self.contrast_settings.dose:
            return None
        table = self.separate_limits().assign(top_dose=self.results["level"].astype(float))
        columns = _TEST_COLUMNS + _EC50_COLUMNS + _VALUE_COLUMNS + _LIMIT_COLUMNS + _TREND_COLUMNS
        return self._select_columns(table, columns)

    @property
    def estimates(self) -> pd.DataFrame:
        """Each unit's estimate at each level, with its repeats averaged."""
        columns = ["level", "unit", "parameter", "estimate", "lower", "upper"]
        return self._select_columns(self.points, columns)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each culture's own parameters, as `fit` gives them."""
        tables = {index: fit.parameters for index, fit in enumerate(self.fits)}
        rows = pd.concat(tables, names=["fit"]).reset_index("fit")
        names = self.cultures[["condition", "fit", "fitted_as"]].drop_duplicates()
        rows = names.merge(rows.rename(columns={"condition": "fitted_as"}))
        return rows.drop(columns=["fit", "fitted_as"])

    @cached_property
    def claims(self) -> ClaimSelector:
        return ClaimSelector(self.contrast_settings, self.measures, self.results, self.cultures)

    @cached_property
    def verdict(self) -> Verdict:
        headline, *findings = self.claims.collect_findings()
        if not any(finding.code == "stats.design" for finding in self.findings):  # before format 3
            is_single = self.claims.is_single_experiment
            findings.append(
                describe_design(self.contrast_settings, self.cultures, is_single=is_single)
            )
        return build_verdict([headline], [*findings, *self._collect_run_findings()], MESSAGES)

    def separate_limits(self) -> pd.DataFrame:
        """Return `results`, with one-sided limits moved from the value columns to `*_limit`."""
        table = self.results.copy()
        for side, column in (("control", "control_value"), ("value", "value")):
            qualifier = table[f"{side}_is"].replace("perhaps", "undetermined")
            table[f"{side}_is"] = qualifier
            table[f"{side}_limit"] = table[column].where(qualifier.isin(["at least", "at most"]))
            table[column] = table[column].where(qualifier == "")
        return table

    def build_summary_table(self) -> pd.DataFrame:
        """Tabulate the timers, the responding fraction, and any other measure that differs."""
        rows, roles = self.claims.notable_rows, self.contrast_settings
        table = {roles.within: rows["within"]} if roles.within else {}
        if roles.by and rows["level"].nunique() > 1:
            table[roles.by] = rows["level"]
        table["parameter"] = [self.measures[name].label for name in rows["parameter"]]
        table["ratio"] = mask_unbounded_ratios(rows)
        table["95% limits"] = format_limits(rows["lower"], rows["upper"])
        table |= {"p of trend" if roles.dose else "p": rows["p"], "adjusted": rows["p_adjusted"]}
        if roles.dose and rows["ec50"].notna().any():
            table["EC50"] = rows["ec50"]
        return pd.DataFrame(table)

    def to_saved(self, labels: Labels = format_python_label) -> SavedStudy:
        roles = SavedContrastSettings(**self.contrast_settings._asdict())
        fields = self._store_fields(labels)
        return SavedStudy(kind="study", question=roles, horizon=self.horizon, **fields)

    @classmethod
    def from_saved(cls, saved: SavedStudy, model: ResponseModel | None = None) -> StudyResult:
        roles = ContrastSettings(**msgspec.structs.asdict(saved.question))
        fields = cls._restore_fields(saved, model)
        return cls(contrast_settings=roles, horizon=saved.horizon, **fields)

    def _select_columns(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """Return `columns` of `table`, after any strata under their heading in the design."""
        if (name := self.contrast_settings.within) is None:
            return table[columns].copy()
        heading = "within" if name in columns else name
        return table[["within", *columns]].rename(columns={"within": heading})


def mask_unbounded_ratios(rows: pd.DataFrame) -> pd.Series:
    """Return each row's `ratio`, or NaN where both `lower` and `upper` are open."""
    return rows["ratio"].where((rows["lower"] > 0) | (rows["upper"] < np.inf))
