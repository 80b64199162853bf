"""The result of `assay`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from lymphofit.analyses.assay import messages
from lymphofit.analyses.assay.cell_loss import check_cell_loss
from lymphofit.analyses.assay.claims import ClaimSelector
from lymphofit.analyses.assay.events import AssayEvents
from lymphofit.analyses.assay.harvest import Harvest
from lymphofit.analyses.assay.responses import QUANTITIES
from lymphofit.analyses.assay.settings import DYE_LOW, ResponderRule
from lymphofit.analyses.assay.subset_claims import report_subsets
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.counts import Experiment
from lymphofit.counts.summary import convert_reader_notes, format_omissions, summarise_reading
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Finding
from lymphofit.formatting import format_count
from lymphofit.labels import render_text
from lymphofit.report.result import Result
from lymphofit.report.verdict import Message, Verdict, build_verdict
from lymphofit.stats.contrast import ContrastSettings

TABLE_FIELDS = (
    "cultures",
    "results",
    "unit_responses",
    "unit_estimates",
    "level_means",
    "unit_titrations",
    "mean_titrations",
)
_LIMITS = ["", "_lower", "_upper"]
_TEST_COLUMNS = ["parameter", "ratio", "lower", "upper", "p", "p_adjusted"]
_VALUE_COLUMNS = ["units", "control_value", "value", "spread", "cultures", "undetermined"]
_VALUE_COLUMNS += ["control_is", "control_limit", "value_is", "value_limit"]
_TREND_COLUMNS = ["top_dose", "trend", "bump_dose", "bump_ratio", "bump_lower", "bump_upper"]
_ADDED_COLUMNS = ["primary", "error_source"]
_RESPONSE_COLUMNS = [name + limit for name in QUANTITIES for limit in _LIMITS]
_TITRATION_COLUMNS = [name + limit for name in ("auc", "dose_50") for limit in _LIMITS]
# Findings of `count` that concern only cell numbers, or that the assay's own replace.
_SUPERSEDED_CODES = {"count.design", "count.no_total"}


@dataclass(frozen=True, repr=False, eq=False)
class AssayResult(Result):
    """The statistics of a single harvest, compared across groups or doses.

    Every table starts with `population`, then `time` if there are several harvests, then any
    stratum under its own heading.

    Attributes
    ----------
    verdict
        The findings, as text.
    indices
        Each well's statistics, with its covariates.
    responses
        Each unit's stimulation index, background-subtracted dye-low fraction, % suppression and
        responder call, at each level.
    effects, doses
        The comparisons of groups or of doses, as in `study`; None if they were not made.
    estimates, means
        Each statistic and response at each level: of each unit, and the mean over the units.
    titrations
        The area under the curve of suppression and the dose for 50%, of each unit and of all.
    subsets
        The fraction of each generation within each subset's gate.
    counts
        The result of `count` for each population; empty if the input was a table.
    statistic, rule
        The primary statistic, and the thresholds for a responder.
    contrast_settings
        The roles of the design's columns, including those that were inferred.
    source, populations, harvests, findings
        The input, its wells by population, their design at each time, and the run's findings.
    cultures, results, unit_responses, unit_estimates, level_means, unit_titrations, mean_titrations
        The full tables from which the others are selected. All have the columns `population`,
        `time` and `within`, unless they are empty.
    """

    source: AssayEvents | Experiment
    populations: Mapping[str, AssayWells]
    harvests: tuple[Harvest, ...]
    statistic: str
    rule: ResponderRule
    findings: tuple[Finding, ...]
    cultures: pd.DataFrame
    results: pd.DataFrame
    unit_responses: pd.DataFrame
    unit_estimates: pd.DataFrame
    level_means: pd.DataFrame
    unit_titrations: pd.DataFrame
    mean_titrations: pd.DataFrame

    @property
    def counts(self) -> Mapping[str, GenerationCounts]:
        return self.source.populations if isinstance(self.source, AssayEvents) else {}

    @cached_property
    def contrast_settings(self) -> ContrastSettings:
        designs = [harvest.design for harvest in self.harvests]
        planned = [design for design in designs if design.contrasts] or designs
        return planned[0].settings if planned else ContrastSettings()

    @cached_property
    def indices(self) -> pd.DataFrame:
        tables = {name: wells.tabulate_indices() for name, wells in self.populations.items()}
        table = join_populations(tables)
        return table[["file", *table.columns.drop("file")]]

    @cached_property
    def subsets(self) -> pd.DataFrame:
        tables = [counts.subsets.assign(population=name) for name, counts in self.counts.items()]
        filled = [table for table in tables if len(table)]
        return pd.concat(filled or tables[:1] or [pd.DataFrame()], ignore_index=True)

    @property
    def effects(self) -> pd.DataFrame | None:
        if self.results.empty or self.contrast_settings.dose:
            return None
        columns = ["level", *_TEST_COLUMNS, *_VALUE_COLUMNS, *_ADDED_COLUMNS]
        return self._select_columns(self._tabulate_tests(), columns)

    @property
    def doses(self) -> pd.DataFrame | None:
        if self.results.empty or not self.contrast_settings.dose:
            return None
        table = self._tabulate_tests().assign(top_dose=self.results["position"])
        columns = [*_TEST_COLUMNS, *(f"ec50{limit}" for limit in _LIMITS), *_VALUE_COLUMNS]
        return self._select_columns(table, [*columns, *_TREND_COLUMNS, *_ADDED_COLUMNS])

    @property
    def responses(self) -> pd.DataFrame:
        columns = ["unit", *self._level_columns, *_RESPONSE_COLUMNS, "responder"]
        table = self._select_columns(
            self.unit_responses, [*columns, DYE_LOW, "background", "wells"]
        )
        return table.astype({"responder": "boolean"})

    @property
    def estimates(self) -> pd.DataFrame:
        columns = [*self._level_columns, "unit", "parameter", "estimate", "lower", "upper", "wells"]
        return self._select_columns(self.unit_estimates, columns)

    @property
    def means(self) -> pd.DataFrame:
        columns = [
            *self._level_columns,
            "parameter",
            "estimate",
            "lower",
            "upper",
            "units",
            "wells",
        ]
        return self._select_columns(self.level_means, columns)

    @property
    def titrations(self) -> pd.DataFrame:
        means = self.mean_titrations.assign(unit="mean")
        parts = [self.unit_titrations.assign(units=1)]
        parts += [means[means["units"] > 1]] if len(means) else []
        columns = ["unit", *_TITRATION_COLUMNS, "dose_count", "units"]
        return self._select_columns(pd.concat(parts, ignore_index=True), columns)

    @cached_property
    def claims(self) -> ClaimSelector:
        tables = self.results, self.unit_responses, self.level_means, self.mean_titrations
        return ClaimSelector(
            self.contrast_settings,
            self.harvests,
            self.statistic,
            self.rule,
            *tables,
            len(self.populations),
        )

    @cached_property
    def verdict(self) -> Verdict:
        subsets = list(report_subsets(self.subsets, self.cultures))
        headline, *findings = *self.claims.collect_findings(subsets), *self.findings
        findings += check_cell_loss(self.populations, self.cultures)
        if isinstance(self.source, AssayEvents):
            findings += self.source.findings
        else:
            findings += convert_reader_notes(self.source)
        verdict = build_verdict([headline], map(self._add_reading, findings), messages.MESSAGES)
        details = (
            *{item.text: item for item in verdict.findings}.values(),
            *self._iterate_count_messages(),
        )
        has_warning = not self.harvests or any(item.level == "warning" for item in details)
        return Verdict(verdict.conclusions, details, "warning" if has_warning else "good")

    def build_summary_table(self) -> pd.DataFrame | None:
        """Tabulate the mean of the chief statistics and responses at each level."""
        if self.level_means.empty:
            return None
        table = messages.build_mean_table(self.level_means, self.statistic)
        table = self._select_columns(
            table, list(table.columns.drop(["population", "time", "within"]))
        )
        table = table.rename(columns={"level": self.contrast_settings.column or "condition"})
        return table if len(self.populations) > 1 else table.drop(columns="population")

    @property
    def _level_columns(self) -> list[str]:
        return ["level", "dose"] if self.contrast_settings.dose else ["level"]

    def _add_reading(self, finding: Finding) -> Finding:
        """Add to a design line what the reader pooled or omitted, and the withheld wells."""
        if finding.code not in ("stats.design", "assay.design"):
            return finding
        if isinstance(self.source, Experiment):
            pooled, omitted = summarise_reading(self.source).values()
            parts = [format_omissions(omitted)]
        else:
            sheet = next(iter(self.counts.values())).sheet
            pooled, parts = sheet.pooled_columns, [format_truncated_list(sheet.excluded_files)]
        reports = (item for item in self.findings if item.code == "assay.withheld")
        if withheld := {name for item in reports for name in item.values["wells"]}:
            parts.append(format_count(len(withheld), "failed well"))
        pooled = list(dict.fromkeys([*finding.values.get("pooled", ()), *pooled]))
        values = {**finding.values, "pooled": pooled, "omitted": "; ".join(filter(None, parts))}
        return Finding(finding.code, finding.level, **values)

    def _iterate_count_messages(self) -> Iterator[Message]:
        """Yield the checks and notes of `count`, naming the population unless all have them."""
        by_text: dict[str, tuple[Message, list[str]]] = {}
        for name, counts in self.counts.items():
            for message in counts.verdict.findings:
                if message.level != "answer" and message.code not in _SUPERSEDED_CODES:
                    by_text.setdefault(message.text, (message, []))[1].append(name)
        for message, names in by_text.values():
            prefix = f"{', '.join(names)}: " if len(names) < len(self.counts) else ""
            template = t"{prefix}{message.template}"
            yield replace(message, template=template, text=render_text(template))

    def _tabulate_tests(self) -> pd.DataFrame:
        table = self.results.assign(primary=self.results["parameter"] == self.statistic)
        for side, column in (("control", "control_value"), ("value", "value")):
            is_limit = table[f"{side}_is"] != ""
            table[f"{side}_limit"] = table[column].where(is_limit)
            table[column] = table[column].mask(is_limit)
        return table

    def _select_columns(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """Return `columns` of `table`, after the population and any harvest and stratum."""
        within, keys = self.contrast_settings.within, ["population"]
        keys += ["time"] * (len({str(harvest.time) for harvest in self.harvests}) > 1)
        keys += ["within"] * bool(within)
        table = table.rename(columns={"position": "dose"}).reindex(columns=[*keys, *columns])
        return table if within in table else table.rename(columns={"within": within})


def join_populations(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, with their keys as the first column, `population`."""
    parts = {
        name: table.drop(columns="population", errors="ignore") for name, table in tables.items()
    }
    filled = {name: table for name, table in parts.items() if len(table)} or parts
    return pd.concat(filled, names=["population"]).reset_index("population").reset_index(drop=True)
