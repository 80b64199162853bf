"""The analysis of one population at one harvest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lymphofit.analyses.assay import summaries
from lymphofit.analyses.assay.comparison import compare_statistics
from lymphofit.analyses.assay.design import AssayDesign, plan_design
from lymphofit.analyses.assay.question import supply_covariates
from lymphofit.analyses.assay.responses import estimate_responses
from lymphofit.analyses.assay.settings import (
    DIVISION_INDEX,
    DYE_LOW,
    RARE_DYE_LOW,
    STATISTICS,
    ResponderRule,
)
from lymphofit.analyses.assay.wells import UNLABELLED, UNSTIMULATED, AssayWells
from lymphofit.errors import InputError
from lymphofit.findings import Finding, Level
from lymphofit.stats.contrast import ContrastSettings


@dataclass(frozen=True, eq=False)
class Harvest:
    """The measured `wells` of one population at one `time`, which is NaN if it is not given."""

    population: str
    time: float
    wells: AssayWells
    design: AssayDesign

    @property
    def unresolved_conditions(self) -> list[str]:
        """The compared conditions none of whose wells has more than its dye-low fraction."""
        has_generations = pd.Series(~np.isnan(self.wells.fractions[:, 0]))
        is_resolved = has_generations.groupby(self.wells.table["condition"]).any()
        names = self.design.cultures["condition"].unique()
        return [name for name in names if not is_resolved[name]]

    @property
    def is_recall(self) -> bool:
        """Whether responders matter: there is no stimulated control, or responses are rare."""
        cultures, design = self.design.cultures, self.design
        if design.is_control_background or not design.contrasts:
            return True
        is_compared = self.wells.table["condition"].isin(cultures["condition"])
        is_rare = np.median(self.wells.get_estimates(DYE_LOW)[is_compared]) < RARE_DYE_LOW
        return bool(is_rare and any(cultures["backgrounds"]) and not any(cultures["controls"]))

    def compute_tables(self, primary: str, rule: ResponderRule) -> dict[str, pd.DataFrame]:
        """Return the tables of `AssayResult`, by the names of its fields."""
        # The wells that divide most are the likeliest to be unresolved, so the rest are biased.
        statistics = [DYE_LOW] if self.unresolved_conditions else STATISTICS
        responses, titrations = estimate_responses(self.wells, self.design, primary, rule)
        estimates = summaries.tabulate_estimates(self.wells, self.design, responses)
        tables = {
            "cultures": self.design.cultures,
            "results": compare_statistics(self.wells, self.design, statistics),
            "unit_responses": responses,
            "unit_estimates": estimates,
            "level_means": summaries.average_units(estimates),
            "unit_titrations": titrations,
            "mean_titrations": summaries.average_titrations(estimates, titrations)
            if len(titrations)
            else titrations,
        }
        keys = {"population": self.population, "time": self.time}
        return {name: table.assign(**keys) for name, table in tables.items()}


def plan_harvests(
    populations: dict[str, AssayWells], settings: ContrastSettings
) -> tuple[list[Harvest], list[Finding]]:
    """Plan each population at each time. An error in some becomes a finding if others remain."""
    harvests, findings, errors = [], [], []
    for population, all_wells in populations.items():
        all_wells, draft_findings = supply_covariates(all_wells, settings)
        findings += [*draft_findings, *_report_withheld(population, all_wells)]
        for time, wells in _split_harvests(all_wells):
            try:
                harvests.append(Harvest(population, time, wells, plan_design(wells, settings)))
            except InputError as error:
                errors.append(error)
                values = {"population": population, "time": time, "reason": str(error)}
                findings.append(Finding("assay.not_compared", "warning", **values))
    if errors and not harvests:
        if withheld := [f for item in findings for f in item.values.get("wells", ())]:
            remedy = (
                t"{errors[0].remedy} These wells could not be counted: {', '.join(withheld[:6])}."
            )
            raise InputError(errors[0].cause, remedy, code=errors[0].code) from None
        raise errors[0]
    return harvests, findings


def choose_primary(harvests: Sequence[Harvest], requested: str | None) -> tuple[str, list[Finding]]:
    """Return the primary statistic: by default the division index against a stimulated control."""
    is_recall = all(harvest.is_recall for harvest in harvests)
    preferred = requested or (DYE_LOW if is_recall else DIVISION_INDEX)
    unresolved = [name for harvest in harvests for name in harvest.unresolved_conditions]
    if not unresolved:
        return preferred, []
    values = {"conditions": list(dict.fromkeys(unresolved)), "statistic": preferred}
    level: Level = "warning" if requested not in (None, DYE_LOW) else "note"
    return DYE_LOW, [Finding("assay.dye_low_only", level, **values)]


def _split_harvests(wells: AssayWells) -> Iterator[tuple[float, AssayWells]]:
    """Yield the measured wells of each time with stimulated wells. Time 0 is no harvest."""
    table = wells.table
    is_used = wells.is_usable & (table["role"] != UNLABELLED) & (table["time"] != 0)
    for time in np.unique(table.loc[is_used & (table["role"] != UNSTIMULATED), "time"]):
        is_harvest = (table["time"] == time) | table["time"].isna()
        yield float(time), wells[(is_used & is_harvest).to_numpy()]


def _report_withheld(population: str, wells: AssayWells) -> Iterator[Finding]:
    table = wells.table[wells.table["role"] != UNLABELLED]
    withheld = table[~wells.is_usable[table.index]]
    if len(withheld):
        measured = table.drop(withheld.index)["condition"]
        lost = withheld.loc[~withheld["condition"].isin(measured), "condition"].unique().tolist()
        names = withheld["file" if table["file"].is_unique else "condition"].tolist()
        yield Finding("assay.withheld", "warning", population=population, wells=names, lost=lost)
