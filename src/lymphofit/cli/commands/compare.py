from typing import Annotated, Any

from typer import Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.fit_options import parse_fit_options, parse_names
from lymphofit.cli.options import CountFile, expand_options

_SHARING_HELP = (
    "Rank this choice of shared parameters; 'none' shares nothing. Repeatable. 'auto' asks of "
    "each timer whether it changes."
)


# `model` and `noise` are repeatable here, and a comparison computes no intervals.
@expand_options("fit_options", parse_fit_options, "model", "noise", "intervals", "resamples")
@add_output_options
def run_compare(
    data: CountFile,
    model: Annotated[
        list[str] | None,
        Option(metavar="M", help="Repeatable.  [default: cyton2-plus, cyton2, cyton, admbp]"),
    ] = None,
    noise: Annotated[
        list[str] | None,
        Option(metavar="N", help="Repeatable.  [default: 3f, ssr, lvs, lognormal]"),
    ] = None,
    sharing: Annotated[list[str] | None, Option(metavar="P,P,…", help=_SHARING_HELP)] = None,
    *,
    fit_options: dict[str, Any],
    output: Output,
) -> None:
    """Rank response models, measurement models or choices of shared parameters."""
    choices = [[] if choice == "none" else parse_names([choice]) for choice in sharing or ()]
    settings = fit_options.copy()
    settings |= {"models": parse_names(model), "noises": parse_names(noise)}
    settings["sharing"] = "auto" if sharing == ["auto"] else choices
    run_analysis("compare", data, output, **settings)
