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


def run_predict(
    fit: SavedFit = None,
    model: Model = None,
    values: Assignments = None,
    times: Times = None,
    last_generation: LastGeneration = None,
    condition: Condition = None,
) -> None:
    """Print expected live, quiescent and dead cells as CSV."""
    import lymphofit as lf
    from lymphofit.files.spreadsheets import format_csv

    source = resolve_model(model, fit)
    with show_progress():
        cells = lf.predict(
            source, parse_values(values), parse_hours(times), last_generation, condition=condition
        )
    print(format_csv(cells), end="")
