"""References to settings and commands within text, and their labels in each interface.

A message is a template string, as in `t"Check {Setting('dye')}."`. It renders as `dye=` in Python,
`--dye` on the command line and “Division dye” in the app.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from string.templatelib import Interpolation, Template, convert

type Text = str | Template


@dataclass(frozen=True)
class Setting:
    """A keyword argument of an analysis, with the `value` to give it if one is recommended."""

    name: str
    value: object = None


@dataclass(frozen=True)
class Command:
    """An analysis or a utility, under its name on the command line."""

    name: str


type Labels = Callable[[Setting | Command], str]

# The names that differ between the command line and Python.
_FUNCTIONS_BY_COMMAND = {
    "convert": "read_counts",
    "design": "draft_design",
    "gate": "suggest_gates",
    "modes": "scan_modes",
    "sheet": "draft_sheet",
}
_OPTIONS_BY_KEYWORD = {
    "channels": "channel",
    "folder": "out",
    "markers": "marker",
    "models": "model",
    "noises": "noise",
    "subsets": "subset",
    "values": "set",
}


def format_python_label(reference: Setting | Command) -> str:
    """Return `reference` as it is typed in Python: `dye=`, `insist=True` or `lf.compare`."""
    if reference == Command("app"):  # which has no function
        return format_cli_label(reference)
    if reference == Setting("matrix"):  # which Python gives as the value of `compensate`
        return "compensate="
    if isinstance(reference, Command):
        return f"`lf.{_FUNCTIONS_BY_COMMAND.get(reference.name, reference.name)}`"
    return f"{reference.name}={'' if reference.value is None else repr(reference.value)}"


def format_cli_label(reference: Setting | Command) -> str:
    """Return `reference` as it is typed in a shell: `--dye`, `--insist` or `lymphofit compare`."""
    if isinstance(reference, Command):
        return f"`lymphofit {reference.name}`"
    return " ".join(build_cli_arguments(reference))


def build_cli_arguments(setting: Setting) -> list[str]:
    """Return the command-line arguments that give `setting` its value."""
    name = _OPTIONS_BY_KEYWORD.get(setting.name, setting.name).replace("_", "-")
    match setting.value:
        case None | True:
            return [f"--{name}"]
        case False:
            return [f"--no-{name}"]
        case Mapping() as entries:
            values = [f"{key}={value}" for key, value in entries.items()]
        case list() | tuple() as items:
            values = [*map(str, items)] or ["none"]
        case value:
            values = [str(value)]
    return [argument for value in values for argument in (f"--{name}", value)]


def render_text(text: Text, labels: Labels = format_python_label) -> str:
    """Format `text` as an f-string would, with `labels` for its settings and commands."""
    if isinstance(text, str):
        return text
    return "".join(_render_part(part, labels) for part in text)


def _render_part(part: str | Interpolation, labels: Labels) -> str:
    match part:
        case str():
            return part
        case Interpolation(Setting() | Command() as reference):
            return labels(reference)
        case Interpolation(Template() as nested):
            return render_text(nested, labels)
    return format(convert(part.value, part.conversion), part.format_spec)


def join_text(parts: Iterable[Text], separator: str = " ") -> Template:
    """Join the non-empty `parts` with `separator`, leaving their references unrendered."""
    pieces = [piece for part in parts if part for piece in (separator, Interpolation(part))]
    return Template(*pieces[1:])
