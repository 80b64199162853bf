"""Rejection of repeated options and repeated keys, of which a parser would keep only the last."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperOption

from lymphofit.errors import InputError


class StrictCommand(TyperCommand):
    """A command that accepts each single-valued option at most once."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for option, occurrence_count in Counter(occurrences).items():
            if occurrence_count > 1 and isinstance(option, TyperOption) and _is_single(option):
                name = "/".join([*option.opts, *option.secondary_opts])
                cause = f"{name} takes one value, but is given {occurrence_count} times."
                raise InputError(cause, "Give it once.")
        return super().parse_args(ctx, args)


def _is_single(option: TyperOption) -> bool:
    """Return whether repeating `option` drops a value; a flag with no negative form cannot."""
    return bool(option.secondary_opts) if option.is_flag else not option.multiple


def collect_unique[Value](option: str, pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Collect the KEY=VALUE `pairs` of `option`, rejecting a key with two different values."""
    values: dict[str, Value] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise InputError(f"{key} is given twice in {option}.", "Keep one value.")
    return values
