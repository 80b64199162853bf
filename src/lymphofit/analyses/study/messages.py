"""The text of a study's findings, including those of `stats`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lymphofit.analyses.multifit import messages as multifit
from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.multifit.messages import capitalise_name, format_ratio
from lymphofit.errors import format_name
from lymphofit.findings import Messages
from lymphofit.formatting import (
    capitalise,
    format_interval,
    format_list,
    format_number,
    format_p_value,
)
from lymphofit.metadata.design_columns import is_generic_dose_heading, pluralise_heading
from lymphofit.stats import messages as stats
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.messages import format_conditions


class Claim(NamedTuple):
    """The values of a finding that reports a change: a row of `StudyResult.results`, in context."""

    settings: ContrastSettings
    measure: Measure
    parameter: str
    within: str
    level: str
    increases: bool
    ratio: float  # NaN if there is only a trend
    lower: float
    upper: float
    p: float
    p_adjusted: float
    units: int
    value: float
    value_is: str
    control_value: float
    control_is: str
    has_values: bool  # whether `value` and `control_value` belong to `ratio`
    cluster_column: str = ""  # if its values, such as days, are the `units`
    dose: float = np.nan  # that of `ratio`
    is_top_dose: bool = False
    ec50: float = np.nan
    ec50_lower: float = np.nan
    ec50_upper: float = np.nan

    @property
    def change(self) -> str:
        return self.measure.describe_change(self.increases)

    @property
    def stratum(self) -> str:
        return format_stratum(self.settings, self.within)

    def format_dose(self) -> str:
        return f"{self.settings.column_name} {self.settings.format_dose(format_name(self.dose))}"

    def format_test(self) -> str:
        trend = " for the trend" if self.settings.dose else ""
        noun = pluralise_heading(self.cluster_column or self.settings.unit or "culture")
        units = f"; {self.units} {noun}" if self.units > 1 else ""
        return f"adjusted {format_p_value(self.p_adjusted)}{trend}{units}"

    def format_evidence(self, separator: str, test: str) -> str:
        """Return text such as "`separator` 57 h against 91 h (ratio at most 0.74; `test`)"."""
        if np.isnan(self.ratio):
            return f" (by the trend alone; {test})"
        ratio = format_ratio(self.ratio, self.lower, self.upper)
        # With correlated errors, a one-sided limit may overlap the other value although the ratio's
        # limits exclude 1.
        if not self.has_values or (self.value > self.control_value) != (self.ratio > 1):
            dose = f" at {self.format_dose()}" if self.settings.dose else ""
            return f" ({ratio}{dose}; {test})"
        values, qualifiers = (self.value, self.control_value), (self.value_is, self.control_is)
        pair = multifit.format_value_pair(self.measure, *values, qualifiers=qualifiers)
        if self.settings.dose:
            level = self.settings.format_dose(self.level)
            pair += f" at {'the top dose' if self.is_top_dose else level}"
        return f"{separator} {pair} ({ratio}; {test})"

    def format_briefly(self, names_level: bool) -> str:
        """Return text such as "the time of the peak in KO (at least × 1.40)"."""
        subject = f"the {self.measure.label}{f' in {self.level}' * names_level}{self.stratum}"
        if np.isnan(self.ratio):
            return subject
        if self.upper == np.inf:
            factor = f"at least × {format_number(self.lower)}"
        elif self.lower > 0:
            factor = f"× {format_number(self.ratio)}"
        else:
            factor = f"at most × {format_number(self.upper)}"
        if self.settings.dose and not self.is_top_dose:
            factor += f" at {self.format_dose()}"
        return f"{subject} ({factor})"


def format_stratum(settings: ContrastSettings, within: str) -> str:
    """Return text such as " in TCM" or " with rapa 158", which is empty if `within` is."""
    if not within:
        return ""
    if within == "0":
        return f" without {settings.within}"
    return f" with {settings.within} {within}" if within[0].isdigit() else f" in {within}"


def _format_other_strata(settings: ContrastSettings, strata: Sequence[str]) -> str:
    texts = [format_stratum(settings, within).strip() for within in strata]
    return f" Likewise {format_list(texts, 4)}." if texts else ""


def format_group_difference(
    levels: Sequence[str], other_strata: Sequence[str], **values: Any
) -> str:
    claim = Claim(**values)
    level = f"{claim.settings.by} {claim.level}" if claim.level[0].isdigit() else claim.level
    if capitalise_name(level) not in levels:  # the genotype tt must not become Tt
        level = capitalise_name(level)
    return (
        f"{level} against {claim.settings.control}{claim.stratum}: {claim.change}"
        f"{claim.format_evidence(',', claim.format_test())}."
        f"{_format_other_strata(claim.settings, other_strata)}"
    )


def format_dose_trend(other_strata: Sequence[str], **values: Any) -> str:
    claim = Claim(**values)
    drug, unit = claim.settings.column_name, claim.settings.dose_unit
    subject = f"A higher {drug}" if is_generic_dose_heading(drug) else capitalise_name(drug)
    increase = capitalise(_format_increase(claim.settings))
    cause = f"{increase}," if " is " in claim.change else f"{subject} makes"
    evidence = claim.format_evidence(":", claim.format_test())
    text = f"{cause} {claim.change}{claim.stratum}{evidence}."
    if not np.isnan(claim.ec50):
        ec50 = format_interval(claim.ec50, claim.ec50_lower, claim.ec50_upper, unit)
        text += f" The EC50 is {ec50}."
    return text + _format_other_strata(claim.settings, other_strata)


def _format_increase(settings: ContrastSettings) -> str:
    name = settings.column_name
    return f"with a higher {name}" if is_generic_dose_heading(name) else f"with more {name}"


def format_dose_subject(settings: ContrastSettings) -> str:
    """Return "dose of dex", or just the heading if that is `dose` or `concentration`."""
    name = settings.column_name
    return name if is_generic_dose_heading(name) else f"dose of {name}"


def format_bump(**values: Any) -> str:
    claim = Claim(**values)
    return (
        f"At {claim.format_dose()}{claim.stratum}, {claim.change} "
        f"({format_ratio(claim.ratio, claim.lower, claim.upper)}), but no steady trend over the "
        "doses is established."
    )


def format_possible_change(test_count: int, **values: Any) -> str:
    claim = Claim(**values)
    test = multifit.format_unadjusted_p(claim.p, claim.p_adjusted, test_count)
    level = f"in {claim.level}"
    if claim.settings.dose:
        level, test = _format_increase(claim.settings), f"for the trend, {test}"
    return f"Possibly{claim.stratum}, {claim.change} {level}{claim.format_evidence(':', test)}."


def format_other_changes(claims: Sequence[Mapping[str, Any]], names_levels: bool) -> str:
    texts = (Claim(**values).format_briefly(names_levels) for values in claims)
    return f"Also changed: {format_list(texts)}."


def format_unconfirmed_trends(
    settings: ContrastSettings, trends: Sequence[tuple[str, str, float]]
) -> str:
    texts = (
        f"the {label}{format_stratum(settings, within)} (adjusted {format_p_value(p_adjusted)})"
        for label, within, p_adjusted in trends
    )
    return f"Not established, as the top dose does not confirm it: a trend in {format_list(texts)}."


def format_no_change(
    settings: ContrastSettings,
    levels: Sequence[str],
    unit_count: int | None,
    cluster_column: str = "",
) -> str:
    noun = pluralise_heading(cluster_column or settings.unit or "culture")
    among = f" in these {unit_count} {noun}" if unit_count else ""
    if settings.dose:
        return f"No change with the {format_dose_subject(settings)} is established{among}."
    sides = f"{format_list(levels)} and {settings.control}"
    return f"No difference between {sides} is established{among}."


def format_change_bounds(max_changes: Sequence[tuple[str, float]]) -> str:
    texts = (f"{np.ceil(100 * change):.0f}% in the {label}" for label, change in max_changes)
    return f"Where no change is seen, any is probably under {format_list(texts)}."


def format_undetermined_ec50(label: str, lower: float, upper: float, unit: str) -> str:
    limit = f"above {format_number(lower)}" if lower > 0 else f"below {format_number(upper)}"
    bound = f" It is {limit} {unit}".rstrip() + "." if lower > 0 or upper < np.inf else ""
    direction = "higher" if upper == np.inf else "lower"
    return f"These doses do not fix an EC50 for the {label}.{bound} Add {direction} doses."


def format_undetermined(
    settings: ContrastSettings, label: str, within: str, count: int, total: int, is_unbounded: bool
) -> str:
    ending = ", so it cannot be compared" if is_unbounded else ". Those that lie far out count less"
    cultures = f"{count} of {total} cultures{format_stratum(settings, within)}"
    return f"The {label} is not pinned down in {cultures}{ending}."


MESSAGES: Messages = {
    **multifit.MESSAGES,
    **stats.MESSAGES,
    "study.fit_failed": lambda conditions, **_: (
        f"Left out, as they could not be fitted: {format_conditions(conditions, 20)}."
    ),
    "study.non_dividing": lambda conditions: (
        f"No cell divides in {format_conditions(conditions)}, which thus has no timers of division."
    ),
    "study.division_untested": lambda: (
        "The timers of division were not tested, as the lowest dose has none to compare with. "
        "Leave that dose out to see whether they change over the others."
    ),
    "study.group_difference": format_group_difference,
    "study.dose_trend": format_dose_trend,
    "study.bump": format_bump,
    "study.no_change": format_no_change,
    "study.other_changes": format_other_changes,
    "study.possible_change": format_possible_change,
    "study.unconfirmed_trends": format_unconfirmed_trends,
    "study.change_bounds": format_change_bounds,
    "study.single_experiment": lambda: (
        "This is one experiment. Its limits leave out how mice, donors or days differ."
    ),
    "study.few_units": lambda settings, cluster_column="": (
        f"Two {pluralise_heading(cluster_column or settings.unit or 'culture')} give very wide "
        "limits. Use three or more."
    ),
    "study.ec50_few_doses": lambda: "An EC50 needs at least four doses, counting 0.",
    "study.ec50_not_monotonic": lambda label: (
        f"The {label} does not move steadily with dose, so it has no EC50."
    ),
    "study.ec50_undetermined": format_undetermined_ec50,
    "study.undetermined": format_undetermined,
}
