"""The entry point of `variance`."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import pandas as pd

from lymphofit.analyses.variance.result import Variance
from lymphofit.counts import Experiment, Source
from lymphofit.counts.reading import list_sources, read_separately
from lymphofit.counts.summary import describe_experiment
from lymphofit.errors import InputError
from lymphofit.measurement.variance.dataset import measure_noise
from lymphofit.measurement.variance.regression import regress_variance
from lymphofit.metadata.overrides import ColumnNames, ColumnOverrides


def variance(
    data: Source | Sequence[Source] | Mapping[str, Source],
    *more: Source,
    ignore: ColumnNames = (),
    factor: ColumnNames = (),
) -> Variance:
    """Measure how the variance between replicate wells grows with their mean.

    Parameters
    ----------
    data
        A file or DataFrame as `read_counts` takes it, a list of them, or a dictionary that names
        them. Each is one dataset.
    *more
        Further files or DataFrames.
    ignore, factor
        Columns to pool across, and columns to keep apart, as for `read_experiment`.

    Returns
    -------
    Variance
        The power law and its tests, the measurement models that it rules out, and suspect wells.
    """
    named = (
        {str(name): source for name, source in data.items()} if isinstance(data, Mapping) else {}
    )
    sources = [*(named.values() if isinstance(data, Mapping) else list_sources(data)), *more]
    overrides = ColumnOverrides.from_names(ignore, factor)
    experiments: dict[str, Experiment] = {}
    for given_name, experiment in zip_longest(named, read_separately(sources, overrides)):
        name = given_name or experiment.source or "counts"
        unique_name = f"{name} [{len(experiments) + 1}]" if name in experiments else name
        experiments[unique_name] = experiment
    if not experiments:
        remedy = "Give at least one file or DataFrame."
        raise InputError("There are no counts.", remedy, code="variance.no_data")

    datasets = tuple(measure_noise(name, source.counts) for name, source in experiments.items())
    files = tuple(path for experiment in experiments.values() for path in experiment.files)
    findings = tuple(
        finding
        for name, experiment in experiments.items()
        for finding in describe_experiment(experiment, name if len(datasets) > 1 else "")
    )
    if len(datasets) == 1:
        return Variance(datasets, datasets[0].fit, None, files, findings)

    from scipy.stats import kruskal  # slow to import

    points = pd.concat(dataset.points for dataset in datasets)
    p_value = float(kruskal(*(dataset.fit.residuals for dataset in datasets)).pvalue)
    return Variance(datasets, regress_variance(points) or datasets[0].fit, p_value, files, findings)
