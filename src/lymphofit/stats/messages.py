"""The text of the findings of `stats`, for every analysis that plans contrasts."""

from collections.abc import Sequence

from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.labels import Setting
from lymphofit.metadata.covariates import FILE
from lymphofit.metadata.design_columns import pluralise_heading
from lymphofit.stats.design_line import format_design
from lymphofit.stats.rejections import REJECTIONS, build_rejection_messages

_FILE_CAVEAT = "That matters if the files are of different days."


def format_conditions(conditions: Sequence[str], max_count: int = 6) -> str:
    return format_truncated_list(map(repr, conditions), max_count)


MESSAGES: Messages = {
    **build_rejection_messages("Not compared", REJECTIONS),
    "stats.design": format_design,
    "stats.value_missing": lambda column, conditions, **_: (
        f"Left out, as no {column} is given: {format_conditions(conditions)}."
    ),
    "stats.background": lambda conditions, **_: (
        f"Left out, as unstimulated or unlabelled: {format_conditions(conditions)}."
    ),
    "stats.other_control": lambda control, conditions, **_: (
        t"Left out, as the control is {control}: {format_conditions(conditions)}. "
        t"{Setting('control')} names another."
    ),
    "stats.other_treatment": lambda column, **_: (
        t"Only conditions without {column} are used. {Setting('within', column)} uses them all."
    ),
    "stats.unmatched_control": lambda column, conditions, **_: (
        f"Left out, as no treated culture has the same {column}: {format_conditions(conditions)}."
    ),
    "stats.units_merged": lambda unit, batch: (
        f"The same {unit} numbers occur in more than one {batch}, and each counts once. If they "
        f"are different {pluralise_heading(unit)}, give them different names."
    ),
    "stats.not_adjusted": lambda unit, batch: (
        f"No two {pluralise_heading(unit or 'culture')} share their {batch}, so it is not allowed "
        "for."
    ),
    "stats.file_confounded": lambda **values: (
        f"{REJECTIONS['stats.batch_confounded'](FILE, **values)[0]} {_FILE_CAVEAT}"
    ),
    "stats.series_split_by_file": lambda: (
        f"{REJECTIONS['stats.series_split'](FILE)[0]} {_FILE_CAVEAT}"
    ),
}
