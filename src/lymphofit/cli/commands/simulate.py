from pathlib import Path
from typing import Annotated

from typer import Option

from lymphofit.cli.execution import show_progress
from lymphofit.cli.fit_options import (
    Assignments,
    Condition,
    LastGeneration,
    Model,
    SavedFit,
    Times,
    parse_hours,
    parse_values,
    resolve_model,
)
from lymphofit.cli.options import Overwrite, Seed
from lymphofit.errors import InputError


def run_simulate(
    fit: SavedFit = None,
    model: Model = None,
    values: Assignments = None,
    times: Times = None,
    last_generation: LastGeneration = None,
    condition: Condition = None,
    replicates: Annotated[
        int | None, Option(min=1, help="Wells per harvest.  [default: 3]")
    ] = None,
    alpha: Annotated[
        float | None, Option(help="Variance = alpha · mean^beta.  [default: 2.5]")
    ] = None,
    beta: Annotated[float | None, Option(help="[default: 1.33]")] = None,
    kappa: Annotated[float | None, Option(help="The model's own error.  [default: 5]")] = None,
    correlation: Annotated[
        float, Option(help="Of that error, between neighbouring generations.")
    ] = 0.0,
    pipetting: Annotated[float, Option(help="SD of a factor on each whole well.")] = 0.0,
    seed: Seed = None,
    raw: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write FCS files, a sample sheet and gates instead."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a simulated experiment as CSV. A saved fit brings its own design and noise."""
    import lymphofit as lf
    from lymphofit.counts import label_pooled
    from lymphofit.files.output_directory import write_directory
    from lymphofit.files.spreadsheets import format_csv
    from lymphofit.metadata.vocabulary import COUNT_UNIT

    with show_progress():
        counts = lf.simulate(
            resolve_model(model, fit),
            parse_values(values),
            parse_hours(times),
            last_generation,
            condition=condition,
            replicates=replicates,
            alpha=alpha,
            beta=beta,
            kappa=kappa,
            correlation=correlation,
            pipetting=pipetting,
            seed=seed or 0,
        )
    if raw and COUNT_UNIT in counts:
        cause = "--raw needs cell numbers, but this is a fit of percentages or fractions."
        raise InputError(cause, "Give n0 and the death parameters with --set.", file=fit)
    if raw:
        write_directory(
            raw, lf.raw_experiment(counts, seed=seed or 0), overwrite, kind="experiment"
        )
        print(f"A simulated raw experiment is in {raw}.")
    else:
        print(format_csv(label_pooled(counts)), end="")
