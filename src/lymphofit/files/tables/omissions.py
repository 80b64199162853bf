"""What a reader left out of a table."""

from typing import Literal, NamedTuple

type OmissionReason = Literal[
    "excluded", "summary", "missing", "empty", "not_in_design", "excluded_in_design"
]


class Omission(NamedTuple):
    """Rows, counts or conditions that were left out.

    Attributes
    ----------
    reason
        Rows that were marked as "excluded" or are a "summary" of wells, counts that are "missing",
        or conditions that are "empty", "not_in_design" or "excluded_in_design".
    size
        Their number.
    note
        The same as a sentence, which is also among the reader's notes.
    conditions
        The conditions that were left out whole.
    """

    reason: OmissionReason
    size: int
    note: str
    conditions: tuple[str, ...] = ()
