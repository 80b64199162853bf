"""The options of the commands that fit or evaluate a model, and the parsing of their values."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lymphofit.cli.options import FactorColumns, IgnoredColumns, Jobs, Seed, expand_options
from lymphofit.cli.repetition import collect_unique
from lymphofit.errors import InputError

if TYPE_CHECKING:
    from lymphofit.analyses.simulate.counts import Source

Conditions = Annotated[
    list[str] | None, Option(metavar="NAME", help="Only this condition. Repeatable.")
]
Share = Annotated[
    list[str] | None, Option(metavar="P", help="One value for all conditions. Repeatable.")
]
ShareN0 = Annotated[
    bool | None,
    Option(
        "--share-n0/--no-share-n0",
        help="One n0 for conditions with the very same time-0 wells.  [default: share]",
    ),
]
LastPooled = Annotated[
    bool | None,
    Option(
        "--last-pooled/--no-last-pooled",
        help="The last generation holds all later ones.  [default: as the data show]",
    ),
]
Lock = Annotated[
    list[str] | None, Option(metavar="P=V", help="Hold a parameter at a value. Repeatable.")
]
Bounds = Annotated[
    list[str] | None, Option(metavar="P=LOW:HIGH", help="Limit a parameter. Repeatable.")
]
Starts = Annotated[int | None, Option(min=1, help="Random starts.  [default: the model's own]")]
Config = Annotated[
    Path | None, Option(metavar="FILE.toml", help="Settings; options overrule them.")
]
Epsilon = Annotated[
    float | None, Option(help="The variance at zero cells.  [default: from the data]")
]
Beta = Annotated[float | None, Option(help="The noise law's exponent.  [default: measured]")]
Noise = Annotated[
    str | None, Option(metavar="N", help="3f (the default), ssr, lvs, lognormal or lvs-scaled.")
]
Intervals = Annotated[
    str | None,
    Option(metavar="METHOD", help="default, profile (with plots), wald, bootstrap, wells or none."),
]
Resamples = Annotated[int | None, Option(help="For bootstrap and wells.  [default: 1000]")]

Model = Annotated[
    str | None,
    Option(metavar="M", help="cyton2-plus (the default), cyton2, cyton2-normal, cyton or admbp."),
]
SavedFit = Annotated[
    Path | None, Argument(metavar="[FIT]", help="A saved fit or its folder, instead of --model.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="P=V", help="A parameter's value. Repeatable.")
]
Times = Annotated[str | None, Option(metavar="24,48", help="Hours, separated by commas.")]
LastGeneration = Annotated[
    int | None, Option(metavar="G", help="This one pools all later ones.  [default: 8]")
]
Condition = Annotated[str | None, Option(metavar="NAME", help="One condition of the saved fit.")]


def parse_fit_options(
    *,
    model: Model = None,
    noise: Noise = None,
    condition: Conditions = None,
    ignore: IgnoredColumns = None,
    factor: FactorColumns = None,
    share: Share = None,
    share_n0: ShareN0 = None,
    lock: Lock = None,
    bounds: Bounds = None,
    last_pooled: LastPooled = None,
    intervals: Intervals = None,
    resamples: Resamples = None,
    config: Config = None,
    epsilon: Epsilon = None,
    beta: Beta = None,
    starts: Starts = None,
    seed: Seed = None,
    jobs: Jobs = None,
) -> dict[str, Any]:
    """Return the library's keywords. This signature declares every fitting command's options."""
    options = locals() | {
        "condition": condition or None,
        "ignore": ignore or None,
        "factor": factor or None,
        "share": parse_names(share) or None,
        "lock": parse_values(lock, "--lock"),
        "bounds": parse_ranges(bounds),
    }
    return {name: value for name, value in options.items() if value is not None}


add_fit_options = expand_options("fit_options", parse_fit_options)


def parse_values(entries: list[str] | None, option: str = "--set") -> dict[str, float]:
    example = "n0=7500"
    pairs = _split_entries(entries, example)
    return collect_unique(option, ((name, _parse_number(text, example)) for name, text in pairs))


def parse_ranges(entries: list[str] | None) -> dict[str, tuple[float, float]]:
    example, pairs = "die_median=20:500", []
    for name, text in _split_entries(entries, example):
        low, _, high = text.partition(":")
        pairs.append((name, (_parse_number(low, example), _parse_number(high, example))))
    return collect_unique("--bounds", pairs)


def parse_hours(text: str | None) -> list[float] | None:
    return None if text is None else [_parse_number(entry, "24,47.5") for entry in text.split(",")]


def parse_names(entries: list[str] | None) -> list[str] | None:
    """Return the names in `entries`, each of which may hold several between commas."""
    return entries and [
        name.strip() for entry in entries for name in entry.split(",") if name.strip()
    ]


def resolve_model(model: str | None, fit: Path | None) -> Source:
    from lymphofit.analyses.fit.result import load_fit
    from lymphofit.response import DEFAULT_MODEL

    if model and fit:
        raise InputError("A saved fit has its own model.", "Leave out --model.", file=fit)
    return load_fit(fit) if fit else model or DEFAULT_MODEL


def _split_entries(entries: list[str] | None, example: str) -> list[tuple[str, str]]:
    """Split each P=V of `entries`. Parameter names are case-insensitive, so P is lowercased."""
    pairs = []
    for entry in entries or ():
        name, equals, text = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InputError(f"{entry!r} gives no value.", f"Write it as in {example}.")
        pairs.append((name.lower(), text))
    return pairs


def _parse_number(text: str, example: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.", f"Write it as in {example}.") from None
