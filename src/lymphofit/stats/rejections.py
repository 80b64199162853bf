"""The reasons for which a contrast cannot be made.

A rejection is an `InputError` if no other contrast can be made, and otherwise a finding with the
same code. Both use the text here.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.findings import Finding, Messages
from lymphofit.labels import Command, Setting, Text
from lymphofit.metadata.design_columns import pluralise_heading

# By code, the function that takes a finding's values and returns its cause and its remedy.
type Rejections = Mapping[str, Callable[..., tuple[str, Text]]]

MAX_BATCH_COUNT = 200  # each is a coefficient of the regression, at a quadratic cost
CHECK_DESIGN = "Check the design table, and that every file is given."


def report_rejections(
    rejections: Iterable[tuple[str | None, Finding]], texts: Rejections, is_fatal: bool
) -> Iterator[Finding]:
    """Yield each `(location, finding)` as an exclusion or, if `is_fatal`, raise the first."""
    for location, finding in rejections:
        code, values = finding.code, finding.values
        if is_fatal:
            raise InputError(*texts[code](**values), code=code, location=location)
        yield Finding(code, "warning", location=location, is_exclusion=True, **values)


def build_rejection_messages(prefix: str, rejections: Rejections) -> Messages:
    """Return messages that give `prefix`, a `location`, then each rejection's cause and remedy."""

    def format_one(code: str, location: str | None, is_exclusion: bool, **values: Any) -> Text:
        cause, remedy = rejections[code](**values)
        return t"{prefix}: {f'{location}: ' if location else ''}{cause} {remedy}"

    return {code: partial(format_one, code) for code in rejections}


def _describe_single_unit(unit: str | None, column: str, levels: list[str]) -> tuple[str, Text]:
    return (
        f"There is only one {unit or 'culture'} with {column} "
        f"{format_truncated_list(map(repr, levels))}, so a difference cannot be told from the "
        "variation between donors, mice or experiments.",
        t"Add more of them. To compare single cultures, use {Command('fit')} with "
        t"{Setting('control')}.",
    )


def _describe_confounding(batch: str, column: str, is_dose: bool) -> tuple[str, Text]:
    levels = "both the lowest dose and another" if is_dose else f"more than one {column}"
    return (
        f"No {batch} holds {levels}, so a difference by {column} cannot be told from one between "
        f"{pluralise_heading(batch)}.",
        t"Run them side by side. If the {batch} cannot matter, give {Setting('ignore', batch)}.",
    )


def _describe_confounded_factor(
    factor: str, column: str, may_be_unit: bool, may_be_cluster: bool = False
) -> tuple[str, Text]:
    unit = t"If it names the donor, mouse or experiment, give {Setting('unit', factor)}. "
    cluster = (
        t"If it is a cage, a litter or a site, give {Setting('adjust', factor)}: its values are "
        t"then the evidence. "
    )
    option = unit if may_be_unit else cluster if may_be_cluster else ""
    return (
        f"The column {factor!r} changes with the {column}, so a difference by {column} cannot be "
        f"told from one by {factor}.",
        t"{option}If it only restates the {column}, or cannot matter, give "
        t"{Setting('ignore', factor)}.",
    )


REJECTIONS: Rejections = {
    "stats.control_missing": lambda control: (
        f"No culture is of the control, {control!r}.",
        CHECK_DESIGN,
    ),
    "stats.single_level": lambda column: (
        f"Every culture has the same {column}, so there is nothing to compare.",
        CHECK_DESIGN,
    ),
    "stats.single_unit": _describe_single_unit,
    "stats.batch_confounded": _describe_confounding,
    "stats.series_split": lambda batch: (
        f"The doses were not all given in one {batch}, nor repeated, so a difference by dose "
        f"cannot be told from one between {pluralise_heading(batch)}.",
        t"If the {batch} cannot matter, give {Setting('ignore', batch)}.",
    ),
    "stats.confounded": _describe_confounded_factor,
    "stats.control_ambiguous": lambda names: (
        f"The doses have several controls, {format_truncated_list(map(repr, names))}, which cannot "
        "be averaged.",
        t"Name one with {Setting('control')}.",
    ),
    "stats.too_many_batches": lambda batches: (
        f"There are more than {MAX_BATCH_COUNT} values of {format_truncated_list(batches)} to "
        "allow for.",
        t"Leave out the finest of them with {Setting('ignore')}.",
    ),
}
