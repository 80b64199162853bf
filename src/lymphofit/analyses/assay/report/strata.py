"""The rows that one panel shows: one population at one harvest, for one value of `within`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from lymphofit.analyses.assay import summaries
from lymphofit.analyses.assay.harvest import Harvest
from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.settings import STATISTICS
from lymphofit.analyses.assay.wells import UNSTIMULATED
from lymphofit.metadata.covariates import BASE_CONDITION
from lymphofit.metadata.design_columns import normalise_labels

BACKGROUND_POSITION = -1.0  # before the control, which is 0


@dataclass(frozen=True, eq=False)
class Stratum:
    """A part of `result`. Unlike the result's tables, its own have the background as a level."""

    result: AssayResult
    harvest: Harvest
    within: str

    @cached_property
    def label(self) -> str:
        """The keys that differ between strata; empty if there is only one."""
        result, time = self.result, self.harvest.time
        parts = [self.harvest.population] * (len(result.populations) > 1)
        parts += [f"{time:g} h"] * (len({str(other.time) for other in result.harvests}) > 1)
        if self.within:
            heading = f"{result.contrast_settings.within} " * self.within[0].isdigit()
            parts.append(f"{heading}{self.within}")
        return ", ".join(parts)

    @cached_property
    def cultures(self) -> pd.DataFrame:
        """The rows of `AssayDesign.cultures` and their backgrounds, in the order of the levels."""
        parts = [part for part in (self._backgrounds, self._compared) if len(part)]
        return pd.concat(parts, ignore_index=True).sort_values("position", kind="stable")

    @cached_property
    def levels(self) -> list[str]:
        return self.cultures["level"].unique().tolist()

    @cached_property
    def units(self) -> list[str]:
        order = self.harvest.design.cultures["unit"].unique()
        return [unit for unit in order if unit in set(self._compared["unit"])]

    @cached_property
    def is_paired(self) -> bool:
        """Whether any unit has several levels, besides its background."""
        level_counts = self._compared.groupby("unit")["level"].nunique()
        return bool(level_counts.max() > 1 or self._compared["level"].nunique() == 1)

    @property
    def is_titration(self) -> bool:
        design = self.harvest.design
        return bool(design.settings.dose and design.contrasts)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each unit's value of each parameter at each level."""
        estimates = self._select_rows(self.result.unit_estimates)
        if self._backgrounds.empty:
            return estimates
        design = replace(self.harvest.design, cultures=self._backgrounds)
        backgrounds = summaries.tabulate_estimates(self.harvest.wells, design, pd.DataFrame())
        return pd.concat([backgrounds, estimates], ignore_index=True)

    @cached_property
    def means(self) -> pd.DataFrame:
        means = self._select_rows(self.result.level_means)
        backgrounds = self.estimates[self.estimates["position"] == BACKGROUND_POSITION]
        if backgrounds.empty:
            return means
        return pd.concat([summaries.average_units(backgrounds), means], ignore_index=True)

    @cached_property
    def responses(self) -> pd.DataFrame:
        return self._select_rows(self.result.unit_responses)

    @cached_property
    def titration(self) -> dict[str, Any]:
        """The row of `mean_titrations`, if any."""
        return next(iter(self._select_rows(self.result.mean_titrations).to_dict("records")), {})

    @cached_property
    def unit_titrations(self) -> pd.DataFrame:
        return self._select_rows(self.result.unit_titrations)

    def select_tests(self, parameter: str) -> list[dict[str, Any]]:
        rows = self._select_rows(self.result.results).to_dict("records")
        return [row for row in rows if row["parameter"] == parameter]

    def select_points(self, parameter: str) -> pd.DataFrame:
        """Return each unit's `estimate` at each level or, of a single unit, each well's."""
        if len(self.units) > 1 or parameter not in STATISTICS:
            return self.estimates[self.estimates["parameter"] == parameter]
        wells = self.harvest.wells
        table = wells.table[["condition"]].assign(estimate=wells.get_estimates(parameter))
        table = self.cultures.merge(table, on="condition")
        numbers = table.groupby("level").cumcount() + 1
        return table.assign(unit=numbers.astype(str)).dropna(subset="estimate")

    def _select_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        if table.empty:
            return table
        is_time = (table["time"] == self.harvest.time) | table["time"].isna()
        is_population = table["population"] == self.harvest.population
        return table[is_time & is_population & (table["within"] == self.within)]

    @cached_property
    def _compared(self) -> pd.DataFrame:
        cultures = self.harvest.design.cultures
        return cultures[cultures["within"] == self.within]

    @cached_property
    def _backgrounds(self) -> pd.DataFrame:
        """The backgrounds that are not a compared level, each under the unit that it serves."""
        rows = self._compared.explode("backgrounds").dropna(subset="backgrounds")
        rows = rows[~rows["backgrounds"].isin(self._compared["condition"])]
        rows = rows.drop_duplicates(["unit", "backgrounds"])
        # A tube that several units share is not a replicate of each.
        rows = rows[~rows["backgrounds"].duplicated(keep=False)]
        conditions = rows["backgrounds"].tolist()
        level = self._find_background_label(conditions) if conditions else UNSTIMULATED
        columns = {"condition": conditions, "level": level, "position": BACKGROUND_POSITION}
        return rows.assign(**columns, backgrounds=[()] * len(rows))

    def _find_background_label(self, conditions: Sequence[str]) -> str:
        """Return the label, such as "medium", that all `conditions` have and no compared one."""
        covariates, compared = self.harvest.wells.covariates, self._compared["condition"]
        for heading in covariates.columns.drop(["role", BASE_CONDITION], errors="ignore"):
            labels = normalise_labels(covariates[heading])
            label, *others = labels[conditions].unique()
            if label[:1].isalpha() and not others and label not in set(labels[compared]):
                return str(label)
        return UNSTIMULATED


def iterate_strata(result: AssayResult) -> Iterator[Stratum]:
    for harvest in result.harvests:
        for within in harvest.design.cultures["within"].unique():
            yield Stratum(result, harvest, within)
