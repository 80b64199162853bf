"""The text of an assay's findings, and its table of means."""

import re
from collections.abc import Mapping, Sequence
from math import isfinite, isnan, log
from typing import Any, NamedTuple

import pandas as pd

from lymphofit.analyses.assay import events
from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.analyses.assay.wells import ASSUMED_EVENT_COUNT
from lymphofit.analyses.count.settings import ALL_EVENTS
from lymphofit.analyses.multifit import messages as multifit_messages
from lymphofit.counts import summary
from lymphofit.errors import format_name, format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import (
    capitalise,
    count_extra_digits,
    format_count,
    format_list,
    format_number,
    format_p_value,
)
from lymphofit.labels import Command, Setting, Text, join_text
from lymphofit.stats import messages as stats_messages

type _Interval = Sequence[float]  # the estimate, and its lower and upper limits
type _Context = Mapping[str, Any]

LABELS = {name: statistic.label for name, statistic in STATISTICS.items()} | {
    "stimulation_index": "stimulation index",
    "background_subtracted": "dye-low cells less background",
    "percent_suppression": "suppression",
}
PERCENT_FACTORS = {name: 100 for name, statistic in STATISTICS.items() if statistic.is_fraction}
PERCENT_FACTORS |= {"background_subtracted": 100, "percent_suppression": 1}
# A heading such as `Tresp:Treg` or `dose` names no agent, and so cannot be a sentence's subject.
_QUANTITY_HEADING = re.compile(
    r"[:/]|ratio|dose|conc|dilution|condition|group|treatment|s$", re.IGNORECASE
)
_MIN_PERCENT = 1e-4  # one cell in a million
_MAX_LISTED_RESPONDER_COUNT = 4
_ERROR_SOURCES: dict[str, Text] = {
    "wells": "The error is that between replicate wells, and leaves out how donors or days differ.",
    "residuals": "The error is the scatter of the wells about the trend, and leaves out how donors "
    "or days differ.",
    "": "Without replicate wells or more donors, a difference cannot be tested.",
}


def format_value(parameter: str, value: float, extra_digits: int = 0) -> str:
    """Format a statistic or a response, with a percent sign where it is a percentage."""
    if not (factor := PERCENT_FACTORS.get(parameter)):
        return format_number(value, extra_digits)
    percent = factor * value
    if abs(percent) < _MIN_PERCENT or percent == 100:
        return f"{abs(percent):.0f}%"
    return f"{format_number(percent, max(extra_digits, 98.5 <= percent < 99.5))}%".replace("-", "−")


def format_estimate(parameter: str, interval: _Interval, label: str = "") -> str:
    """Format as "86% (81–90%)", with `label` before the limits."""
    estimate, lower, upper = interval
    if isnan(estimate):
        return ""
    if isnan(lower) or lower == upper:
        return format_value(parameter, estimate)
    digits = int(format_value(parameter, lower) == format_value(parameter, upper))
    limits = _format_range(parameter, lower, upper, digits)
    return f"{format_value(parameter, estimate, digits)} ({label}{limits})"


def _format_range(parameter: str, lower: float, upper: float, extra_digits: int = 0) -> str:
    low, high = (format_value(parameter, value, extra_digits) for value in (lower, upper))
    if low == high:
        return low
    return f"{low.removesuffix('%')}{' to ' if lower < 0 else '–'}{high}"


def _format_ratio(ratio: float, lower: float, upper: float) -> str:
    """Return text such as "ratio 0.18, 95% CI 0.12–0.29", in which no limit is rounded to 1."""
    limits = filter(isfinite, (lower, upper))
    digits = min(max((count_extra_digits(limit, 1) for limit in limits), default=0), 2)
    estimate, low, high = (format_number(value, digits) for value in (ratio, lower, upper))
    if isnan(lower):
        return "" if isnan(ratio) else f"ratio {estimate}"
    if lower > 0 and isfinite(upper):
        return f"ratio {estimate}, 95% CI {low}–{high}"
    return f"ratio at least {low}" if lower > 0 else f"ratio at most {high}" * isfinite(upper)


def format_context(context: _Context) -> str:
    """Return text such as " in CD4 with IL-2 10 at 72 h", which is empty for the only stratum."""
    within, text = context["within"], f" in {context['population']}" * bool(context["population"])
    if within:
        is_number = within[0].isdigit() and context["heading"] not in within
        text += (
            f" with {context['heading']} {within}"
            if is_number
            else f"{',' if text else ' in'} {within}"
        )
    return text + ("" if context["time"] is None else f" at {format_name(context['time'])} h")


class _Test(NamedTuple):
    """The values of a finding that reports one test of the primary statistic."""

    context: _Context
    statistic: str
    column: str
    level: str
    control: str
    value: float
    control_value: float
    value_is: str
    control_is: str
    ratio: _Interval
    p: float
    p_adjusted: float
    is_dose: bool
    is_adjusted: bool
    error_source: str
    units: Sequence[Any]  # their number, and their noun in the plural
    suppression: _Interval  # empty if the control is not that of the same unit

    def name_level(self, level: str) -> str:
        return f"{self.column} {level}" if level[:1].isdigit() or len(level) < 2 else level

    def format_evidence(self) -> str:
        """Return text such as "division index 0.35 at 1:1 vs 2.5 at 0:1 (ratio …; 4 donors)"."""
        factor = PERCENT_FACTORS.get(self.statistic, 1)
        digits = min(count_extra_digits(factor * self.value, factor * self.control_value), 1)
        sides = [
            f"{qualifier} {format_value(self.statistic, value, digits)} "
            + (
                f"at {level}"
                if self.is_dose and level[:1].isdigit()
                else f"in {self.name_level(level)}"
            )
            for qualifier, value, level in [
                (self.value_is, self.value, self.level),
                (self.control_is, self.control_value, self.control),
            ]
        ]
        ratio = _format_ratio(*self.ratio)  # which need not be the quotient of the two means
        details = [f"geometric mean {ratio}" if ratio and self.error_source else ratio]
        if not isnan(self.p):
            adjusted = "adjusted " * self.is_adjusted
            details.append(
                f"{adjusted}{format_p_value(self.p_adjusted)}{' for trend' * self.is_dose}"
            )
        count, noun = self.units
        details.append(f"{count} {noun}" if count > 1 else "one experiment")
        comparison = " vs ".join(map(str.strip, sides))
        return f"{LABELS[self.statistic]} {comparison} ({'; '.join(filter(None, details))})"


def _capitalise_name(name: str) -> str:
    return capitalise(name) if name.partition(" ")[0].islower() and len(name) > 2 else name


def format_difference(**values: Any) -> str:
    test = _Test(**values)
    direction, context = "higher" if test.ratio[0] > 1 else "lower", format_context(test.context)
    level, evidence = test.name_level(test.level), test.format_evidence()
    preposition = "with" if test.suppression else "in"
    text = f"Proliferation{context} is {direction} {preposition} {level}: {evidence}."
    if test.suppression and direction == "lower":
        suppression = format_estimate("percent_suppression", test.suppression, "95% CI ")
        text += f" Suppression is {suppression}."
    return text


def format_no_difference(**values: Any) -> str:
    test = _Test(**values)
    return f"No significant difference{format_context(test.context)}: {test.format_evidence()}."


def format_untested(**values: Any) -> str:
    test = _Test(**values)
    return f"Not tested{format_context(test.context)}: {test.format_evidence()}."


def format_no_trend(**values: Any) -> str:
    test = _Test(**values)
    subject = f"No significant trend with {test.column}{format_context(test.context)}"
    return f"{subject}: {test.format_evidence()}."


def format_trend(
    increases: bool,
    ec50: _Interval,
    dose_50: _Interval,
    auc: _Interval,
    dose_unit: str,
    doses: Sequence[tuple[float, str]],
    **values: Any,
) -> str:
    test, scale = _Test(**values), DoseScale(doses, dose_unit)
    verb = "increases" if increases else "suppresses" if scale.is_ratio else "inhibits"
    text = f"{_capitalise_name(test.column)} {verb} proliferation{format_context(test.context)}"
    level = test.level
    if _QUANTITY_HEADING.search(test.column):
        level = f"{test.column} {test.level}"
        participle = f"{verb.removesuffix('s').removesuffix('e')}ed"
        text = f"Proliferation{format_context(test.context)} is {participle}"
        text += f" at {level}" * (increases or not test.suppression)
    if test.suppression and not increases:
        suppression = format_estimate("percent_suppression", test.suppression, "95% CI ")
        text += f" by {suppression} at {level}"
    text += f": {test.format_evidence()}."
    has_dose_50 = dose_50 and not increases and not isnan(dose_50[0])
    if not isnan(ec50[0]) and not (has_dose_50 and scale.is_ratio):
        text += f" {'EC50' if increases else 'IC50'} {scale.format_interval(ec50)}."
    elif has_dose_50:
        noun = "suppression" if scale.is_ratio else "inhibition"
        text += f" 50% {noun} is reached at {scale.format_interval(dose_50)}."
    elif not scale.is_ratio:
        text += f" These doses do not determine an {'EC50' if increases else 'IC50'}."
    if auc and scale.is_ratio and not increases:
        text += f" The area under the curve is {format_estimate('percent_suppression', auc)}."
    return text


class DoseScale(NamedTuple):
    """Writes doses as the user's labels do."""

    doses: Sequence[tuple[float, str]]  # each amount with its label
    unit: str

    @property
    def is_ratio(self) -> bool:
        return any(":" in label for _, label in self.doses)

    def format_dose(self, dose: float) -> str:
        if not self.is_ratio:
            return format_number(dose)
        sides = ["1", format_number(1 / dose)] if dose <= 1 else [format_number(dose), "1"]
        # A label's first side is the smaller exactly if its amount is below 1, unless inverted.
        agreement = 0.0
        for amount, label in self.doses:
            first, _, second = label.partition(":")
            if amount > 0 and second:
                agreement += log(amount) * (float(first) - float(second))
        return ":".join(sides if agreement >= 0 else sides[::-1])

    def format_interval(self, interval: _Interval) -> str:
        estimate, lower, upper = interval
        text = f"{self.format_dose(estimate)} {self.unit}".strip()
        # An open limit lies outside the doses that were tested.
        labels = [label for amount, label in sorted(self.doses) if amount > 0] or ["all doses"]
        low = (
            self.format_dose(lower)
            if lower > 0
            else f"beyond {labels[0]}"
            if self.is_ratio
            else f"below {labels[0]}"
        )
        high = self.format_dose(upper) if isfinite(upper) else f"beyond {labels[-1]}"
        is_plain = lower > 0 and isfinite(upper) and not self.is_ratio
        return f"{text} (95% CI {low}{'–' if is_plain else ' to '}{high})"


def format_responders(
    level: str, is_stimulus: bool, units_noun: str, strata: Sequence[Mapping[str, Any]]
) -> str:
    def format_stratum(stratum: Mapping[str, Any], is_first: bool) -> str:
        names, count = stratum["responders"], stratum["unit_count"]
        context, stimulus = (
            format_context(stratum["context"]),
            f" {'to' if is_stimulus else 'in group'} {level}" * is_first,
        )
        if count == 1:
            text = f"{'a' if names else 'no'} response{stimulus}{context}"
        else:
            listed = f" ({format_list(names)})" * (
                0 < len(names) < min(count, _MAX_LISTED_RESPONDER_COUNT + 1)
            )
            verb = "responds" if len(names) == 1 else "respond"
            text = f"{len(names)} of {count} {units_noun}{listed} {verb}{stimulus}{context}"
        if not names and not is_first:
            return f"{capitalise(text)}."
        dye_low, background = (
            _format_range(DYE_LOW, *stratum[key]) for key in (DYE_LOW, "background")
        )
        text = f"{capitalise(text)}: {dye_low} dye-low cells vs {background} unstimulated"
        if 100 * stratum["background"][1] < _MIN_PERCENT:
            return f"{text}."
        index = _format_range("stimulation_index", *stratum["stimulation_index"])
        return f"{text} (stimulation index {index})."

    return " ".join(format_stratum(stratum, index == 0) for index, stratum in enumerate(strata))


def format_levels(
    statistic: str, context: _Context, levels: Sequence[Sequence[Any]], level_count: int
) -> str:
    texts = [
        f"{format_estimate(statistic, interval, '95% CI ' * (index == 0))} in {level}"
        for index, (level, *interval) in enumerate(levels)
    ]
    subject = f"{capitalise(LABELS[statistic])}{format_context(context)}"
    if level_count > len(levels):
        return f"{subject} in {level_count} conditions: from {texts[1]} to {texts[0]}."
    return f"{subject}: {format_list(texts)}."


def format_subset(
    subset: str,
    context: _Context,
    generations: Sequence[int],
    is_pooled: bool,
    levels: Sequence[Sequence[Any]],
) -> str:
    first, last = generations
    texts = (
        f"{format_estimate(DYE_LOW, interval, '95% CI ' * (index == 0))} in {level}"
        for index, (level, _, *interval) in enumerate(levels)
    )
    subject = f"{subset} cells{format_context(context)} in generation {last}{'+' * is_pooled}"
    text = f"{subject}: {' vs '.join(texts)}."
    early = [value for _, value, *_ in levels]
    if first == last:
        return text
    return (
        f"{text} They are {_format_range(DYE_LOW, min(early), max(early))} of generation {first}."
    )


def _format_background(well_count: int) -> str:
    return f"Background: {format_count(well_count, 'unstimulated well')}." * bool(well_count)


def format_design(
    units: Sequence[Any],
    levels: Sequence[str],
    max_replicate_count: int,
    background_count: int,
    pooled: Sequence[str] = (),
    omitted: str = "",
) -> Text:
    text = f"{format_count(len(levels), 'condition')} ({format_truncated_list(levels)})"
    text += f" in {units[0]} {units[1]}." if units and units[0] > 1 else " in one experiment."
    if max_replicate_count > 1:
        text += " Replicate wells are averaged."
    text += f" Pooled across {format_list(map(repr, pooled))}." * bool(pooled)
    text += f" Left out: {omitted}." * bool(omitted)
    text = f"{text} {_format_background(background_count)}".strip()
    if len(levels) + bool(background_count) < 2:
        return text
    by, control, dose = Setting("by"), Setting("control"), Setting("dose")
    return t"{text} To test between conditions, give {by} with {control}, or {dose}."


def format_withheld(population: str, wells: Sequence[str], lost: Sequence[str]) -> str:
    location = "" if population == ALL_EVENTS else f" of {population}"
    listed = format_truncated_list(wells, 4)
    text = f"Left out of the comparisons{location}, as uncounted or nearly empty: {listed}."
    if not lost:
        return f"{text} Their replicates remain."
    return (
        f"{text} No well remains of {format_truncated_list(map(repr, lost), 4)}. If the treatment "
        "is what made them uncountable, the remaining wells understate its effect."
    )


def format_responder_rule(min_stimulation_index: float, min_dye_low: float) -> Text:
    excess = f", at least {format_value(DYE_LOW, min_dye_low)} dye-low cells above background"
    return (
        t"A responder has a stimulation index of at least {min_stimulation_index:g} "
        t"({Setting('min_stimulation_index')}){excess if min_dye_low else ''}, and a 95% CI above "
        t"1. That CI allows for the few clones that make a rare response."
    )


def build_mean_table(means: pd.DataFrame, primary: str) -> pd.DataFrame:
    """Return a row for each level, with the chief of its `means` and their intervals as text."""
    names = [DYE_LOW, "fraction_divided", "mean_division", primary]
    has_suppression = (means["parameter"] == "percent_suppression").any()
    names.append("percent_suppression" if has_suppression else "stimulation_index")
    heading, count = ("n", "units") if (means["units"] > 1).any() else ("wells", "wells")
    rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for mean in means[means["parameter"].isin(names)].to_dict("records"):
        keys = {key: mean[key] for key in ("population", "time", "within", "level")}
        row = rows.setdefault(tuple(map(str, keys.values())), keys | {heading: mean[count]})
        interval = mean["estimate"], mean["lower"], mean["upper"]
        row[LABELS[mean["parameter"]]] = format_estimate(mean["parameter"], interval)
    table = pd.DataFrame(rows.values())
    return table.fillna({label: "" for label in LABELS.values() if label in table})


MESSAGES: Messages = {
    **multifit_messages.MESSAGES,
    **stats_messages.MESSAGES,
    **summary.MESSAGES,
    **events.MESSAGES,
    "assay.difference": format_difference,
    "assay.no_difference": format_no_difference,
    "assay.trend": format_trend,
    "assay.no_trend": format_no_trend,
    "assay.untested": format_untested,
    "assay.responders": format_responders,
    "assay.levels": format_levels,
    "assay.design": format_design,
    "assay.withheld": format_withheld,
    "assay.responder_rule": format_responder_rule,
    "assay.cell_loss": lambda context, level, cells, cohort: (
        f"Cells are lost at {level}{format_context(context)}: the cell number is {cells:.0%} of "
        f"the control's, and the cohort number {cohort:.0%}. The indices describe only the "
        "survivors, so death can look like a change in division."
    ),
    "assay.nothing_measured": lambda: "No stimulated well could be counted.",
    "assay.more_tests": lambda count, significant_count, is_dose: (
        f"In all, {significant_count} of {count} {'trends' if is_dose else 'comparisons'} are "
        f"significant: see {'doses' if is_dose else 'effects'}.csv."
    ),
    "assay.more_levels": lambda count: (
        f"responses.csv has {format_count(count, 'more condition')}."
    ),
    "assay.other_statistic": lambda **values: (
        f"Another statistic does change{format_context(values['context'])}: "
        f"{_Test(**values).format_evidence()}."
    ),
    "assay.bump": lambda statistic, level, ratio, context: (
        f"Exploratory: there is a change in {LABELS[statistic]} at {level}"
        f"{format_context(context)} ({_format_ratio(*ratio)}), although there is no steady trend."
    ),
    "assay.reversal": lambda statistic, levels, context: (
        f"The response{format_context(context)} reverses at high doses: {LABELS[statistic]} "
        f"{' vs '.join(f'{format_value(statistic, mean)} at {level}' for level, mean in levels)}."
    ),
    "assay.no_background": lambda units: (
        f"No unstimulated well matches {format_list(filter(None, units)) or 'some conditions'}, so "
        "there is no stimulation index or responder call."
    ),
    "assay.weak_control": lambda units: (
        f"The control{' of ' * any(units)}{format_list(filter(None, units))} divided little more "
        "than unstimulated cells, so % suppression means little there."
    ),
    "assay.single_experiment": lambda source: t"This is one experiment. {_ERROR_SOURCES[source]}",
    "assay.primary": lambda statistic: (
        t"Primary statistic: {LABELS[statistic]} ({Setting('statistic')}). The others are held "
        t"to a stricter level."
    ),
    "assay.dye_low_only": lambda conditions, statistic: (
        f"Generations are unresolved in {format_truncated_list(map(repr, conditions), 4)}, so only "
        "dye-low cells are compared"
        + ("." if statistic == DYE_LOW else f", and not the {LABELS[statistic]}.")
    ),
    "assay.events_assumed": lambda: (
        f"Percentages hide the number of events, so each unit's intervals and responder calls "
        f"assume {ASSUMED_EVENT_COUNT:,} to a well. Event counts would make them exact."
    ),
    "assay.several_harvests": lambda times: (
        t"Each harvest ({format_list(map(format_name, times))} h) is analysed on its own. "
        t"{Command('study')} fits timers to a time course."
    ),
    "assay.not_compared": lambda population, time, reason: (
        f"Not compared in {population}{'' if isnan(time) else f' at {format_name(time)} h'}: "
        f"{reason}"
    ),
    "assay.not_tested": lambda column, reason: f"Not tested by {column}: {reason}",
    "assay.from_study": lambda: (
        t"One harvest cannot determine timers, so none were fitted. This is the analysis of "
        t"{Command('assay')}."
    ),
    "assay.inferred_question": lambda settings: (
        t"The comparison was inferred from the design, as if you had given "
        t"{join_text([t'{Setting(*item)}' for item in settings.items()])}."
    ),
    "assay.subset": format_subset,
    "assay.no_control": lambda units: (
        f"There is no control of {format_list(units)}, so the % suppression is of the other units."
    ),
    "stats.design": lambda background_count=0, **values: join_text(
        [stats_messages.MESSAGES["stats.design"](**values), _format_background(background_count)]
    ),
}
