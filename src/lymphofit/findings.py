"""What a computation found, as a code with values. Text is rendered from it last."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from lymphofit.labels import Text

# An "answer" extends the headline, "design" states the design as it was understood, a "warning"
# asks for a check, and the others describe the run.
type Level = Literal["answer", "design", "good", "note", "warning"]

# For each code, the function that takes the finding's values as keywords and returns its text.
type Messages = Mapping[str, Callable[..., Text]]


@dataclass(frozen=True, init=False)
class Finding:
    """One fact about a result, as in `Finding("fit.not_converged", "warning", conditions=names)`.

    Attributes
    ----------
    code
        A stable identifier, on which code and tests select.
    level
        "answer", "design", "good", "note" or "warning".
    values
        The names and numbers that the text states, in a form that JSON can hold.
    """

    code: str
    level: Level
    values: Mapping[str, Any]

    def __init__(self, code: str, level: Level, /, **values: Any) -> None:
        vars(self).update(code=code, level=level, values=values)  # bypasses the frozen setattr
