"""How a result was made, for a colleague who wants to check, cite or repeat it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike

from lymphofit import __version__
from lymphofit.report.blocks import Block, Code, Facts, Section


@dataclass(frozen=True)
class Provenance:
    methods: str = ""  # a paragraph for a paper, true to this run
    references: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)  # what was left out, locks, gates
    settings: str = ""  # a settings file that repeats the run
    command: Sequence[str] = ()  # the arguments after `lymphofit`, without `--out`
    inputs: Sequence[str | PathLike[str]] = ()  # files that saving the report must not replace

    def build_section(self) -> Section:
        blocks: list[Block] = [self.methods] if self.methods else []
        references = {"References": "\n".join(self.references)} if self.references else {}
        blocks.append(Facts({**self.facts, "Software": f"lymphofit {__version__}", **references}))
        if self.command:
            blocks += ["This command repeats the run:", Code(format_command(self.command))]
        if self.settings:
            title = "Every setting, as a --config file"
            blocks.append(Section(title, [Code(self.settings)], collapsed=True))
        return Section("Methods", blocks)


def format_command(arguments: Sequence[str]) -> str:
    return " ".join(map(_quote_argument, ["lymphofit", *arguments, "--out", "results"]))


def _quote_argument(argument: str) -> str:
    """Use double quotes, which every shell accepts, unless a shell would expand `argument`."""
    if re.fullmatch(r"[\w./+-]+", argument):
        return argument
    return shlex.quote(argument) if re.search(r'[$`"\\!%]', argument) else f'"{argument}"'
