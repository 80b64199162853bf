"""The user's statements about columns, which replace what is inferred from them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from lymphofit.errors import InputError, build_unknown_name_error, normalise_name
from lymphofit.labels import Setting
from lymphofit.metadata.covariates import parse_covariate_name
from lymphofit.metadata.doses import split_dose_heading

type ColumnNames = str | Iterable[str] | None


class ColumnOverrides(NamedTuple):
    """The columns across which to pool (`ignore`), and those whose values stay apart (`factor`)."""

    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()

    @classmethod
    def from_names(cls, ignore: ColumnNames = (), factor: ColumnNames = ()) -> Self:
        overrides = cls(*((n,) if isinstance(n, str) else tuple(n or ()) for n in (ignore, factor)))
        for name in filter(overrides.is_ignored, overrides.factor):
            cause = t"The column {name!r} is in both {Setting('ignore')} and {Setting('factor')}."
            raise InputError(cause, "Keep one of the two.", code="columns.conflicting_overrides")
        return overrides

    def is_ignored(self, heading: str) -> bool:
        return _matches_heading(self.ignore, heading)

    def is_factor(self, heading: str) -> bool:
        return _matches_heading(self.factor, heading)

    def validate_names(self, headings: Collection[str]) -> None:
        """Raise `InputError` for a name that matches none of `headings`."""
        for name in (*self.ignore, *self.factor):
            if not any(_matches_heading([name], heading) for heading in headings):
                raise build_unknown_name_error("column", name, filter(None, headings))


NO_OVERRIDES = ColumnOverrides()


def _matches_heading(names: Collection[str], heading: str) -> bool:
    """Compare in any letter case, with or without the unit of `heading`."""
    if not names:
        return False
    spellings = (heading, parse_covariate_name(heading), split_dose_heading(heading)[0])
    return not set(map(normalise_name, spellings)).isdisjoint(map(normalise_name, names))
