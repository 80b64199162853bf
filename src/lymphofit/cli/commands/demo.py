from lymphofit.cli.execution import Output, add_output_options, run_analysis, show_progress
from lymphofit.cli.options import Jobs, Seed


@add_output_options
def run_demo(seed: Seed = None, jobs: Jobs = None, *, output: Output) -> None:
    """Fit a simulated experiment with a control and two treatments."""
    from lymphofit import example_counts

    with show_progress():
        counts = example_counts()
    run_analysis("fit", counts, output, control="Control", seed=seed, jobs=jobs)
