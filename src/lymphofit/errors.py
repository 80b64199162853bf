"""`InputError`, the one exception that users are meant to see, and the lookup of typed names."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike
from unicodedata import normalize

from lymphofit.labels import Labels, Text, format_python_label, render_text

# msgspec's names of types, as users' messages give them.
_TYPE_DESCRIPTIONS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table of names and values",
    "null": "nothing",
    "date": "a date",
    "datetime": "a date",
    "time": "a time of day",
}
_COMPARISONS = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}


class InputError(ValueError):
    """Input that cannot be used.

    Parameters
    ----------
    cause, remedy
        What is wrong, and what to do about it.
    code
        A stable identifier, for callers that must tell this error from others.
    file, location
        The file, and the cell, row or entry within it.
    """

    def __init__(
        self,
        cause: Text,
        remedy: Text = "",
        *,
        code: str = "input",
        file: str | PathLike[str] | None = None,
        location: str | None = None,
    ) -> None:
        super().__init__(render_text(cause), render_text(remedy))
        self.cause, self.remedy, self.code = cause, remedy, code
        self.file, self.location = file, location

    def render(self, labels: Labels = format_python_label) -> str:
        """Return the whole message, naming settings and commands with `labels`."""
        origin = ", ".join(str(part) for part in (self.file, self.location) if part)
        prefix = f"{origin}: " if origin else ""
        return render_text(t"{prefix}{self.cause} {self.remedy}", labels).strip()

    def __str__(self) -> str:
        return self.render()


@contextmanager
def attach_error_path(file: str | PathLike[str] | None) -> Iterator[None]:
    """Add `file` to each `InputError` that names none, and convert each `OSError` to one."""
    try:
        yield
    except OSError as error:
        remedy = "Check that no other program holds the file open."
        raise InputError(f"{error.strerror or error}.", remedy, code="os", file=file) from None
    except InputError as error:
        error.file = error.file or file
        raise


def build_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`, with the closest match."""
    names = [*map(str, valid_names)]
    remedy = f"{_suggest_name(name, names)} Choose from: {format_truncated_list(names, 30)}."
    return InputError(f"There is no {kind} {name!r}.", remedy.strip(), code="unknown_name")


def format_validation_error(error: Exception, top_level_keys: Iterable[str] = ()) -> str:
    """Reword msgspec's `error` for users, suggesting one of `top_level_keys` for a misspelt key."""
    problem, _, path = str(error).partition(" - at ")
    steps = re.findall(r"\.(\w+)|\[(\d+)\]", path)
    location = ", ".join(repr(key) if key else f"item {int(index) + 1}" for key, index in steps)
    if field := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem):
        parent = f" in {location}" if location else ""
        if field[1] == "missing required":
            return f"The entry {field[2]!r} is missing{parent}."
        suggestion = "" if location else _suggest_name(field[2], top_level_keys)
        return f"The entry {field[2]!r}{parent} is not known. {suggestion}".strip()
    subject = f"{'A value in' if '[...]' in path else 'The entry'} {location}" if steps else "This"
    if value := re.fullmatch(r"Invalid (?:enum )?value (.*)", problem):
        return f"{subject} cannot be {value[1]}."
    if expected := re.fullmatch(r"Expected `([^`]*)`(.*?)(?:, got (.*))?", problem):
        return f"{subject} must be {_describe_expected_type(*expected.groups(''))}."
    return f"{subject} cannot be used: {problem}."


def _describe_expected_type(union: str, constraint: str, actual_type: str) -> str:
    types = [name for name in union.split(" | ") if name != "null"]
    expected = " or ".join(_TYPE_DESCRIPTIONS.get(name, name) for name in types)
    constraint = re.sub(r"[<>]=?", lambda sign: _COMPARISONS[sign[0]], constraint)
    if constraint := constraint.removesuffix(".0"):
        return expected + (constraint if "length" in constraint else f" that is{constraint}")
    if actual_type == "`float`" and "int" in union:
        return f"{expected}, not one with decimals"
    return f"{expected}, not {_TYPE_DESCRIPTIONS.get(actual_type.strip('`'), 'this')}"


def _suggest_name(name: object, valid_names: Iterable[str]) -> str:
    matches = get_close_matches(str(name), list(valid_names), n=1)
    return f"Did you mean {matches[0]!r}?" if matches else ""


def format_name(name: object) -> str:
    """Return `name` as users type it: the float 10.0 is "10"."""
    return f"{name:.15g}" if isinstance(name, float) else str(name)


def normalise_name(name: str) -> str:
    """Remove differences of letter case, spacing, Unicode form and a final point from `name`."""
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def find_name(kind: str, name: object, valid_names: Collection[str]) -> str:
    """Return the one of `valid_names` that equals `name`, exactly or else once normalised."""
    text = format_name(name)
    if text in valid_names:
        return text
    matches = [valid for valid in valid_names if normalise_name(valid) == normalise_name(text)]
    if len(matches) != 1:
        raise build_unknown_name_error(kind, text, valid_names)
    return matches[0]


def format_truncated_list(names: Iterable[object], max_count: int = 6) -> str:
    """Join up to `max_count` of `names` with commas, and state how many were omitted."""
    texts = [*map(str, names)]
    omitted = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + omitted
