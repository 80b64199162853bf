"""`combine`: predict combinations from the single treatments, and test the measured ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.combine.departures import compute_departures
from lymphofit.analyses.combine.grid import TreatmentGrid, build_treatment_grid
from lymphofit.analyses.combine.messages import CELL_COUNT, MESSAGES
from lymphofit.analyses.combine.prediction import CombinationPrediction
from lymphofit.analyses.combine.result import Combination
from lymphofit.analyses.combine.treatments import (
    TreatmentDesign,
    has_two_treatments,
    read_treatment_design,
)
from lymphofit.analyses.fit.design import summarise_wells
from lymphofit.analyses.fit.settings import Config
from lymphofit.analyses.multifit.drafts import supply_treatments
from lymphofit.analyses.multifit.measures import (
    ConditionFit,
    index_condition_fits,
    list_parameter_measures,
)
from lymphofit.analyses.multifit.sources import (
    FIT_FAILURE_REMEDY,
    Source,
    Sources,
    attach_copies,
    read_sources,
)
from lymphofit.arrays import Floats, Group
from lymphofit.counts.copies import drop_copies
from lymphofit.counts.design_table import DesignSource
from lymphofit.counts.summary import convert_reader_notes
from lymphofit.errors import InputError, format_name
from lymphofit.findings import Finding
from lymphofit.measurement.samples import Samples
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.response import ResponseModel
from lymphofit.stats.multiplicity import adjust_p_values
from lymphofit.stats.table import SCALES

type _Predictions = Mapping[str, CombinationPrediction]
type _Cultures = Mapping[str, ConditionFit]
_TIME_POINT_COUNT = 61  # of a smooth curve


def combine(
    data: Source | Iterable[Source],
    design: DesignSource | None = None,
    *,
    model: str | ResponseModel | None = None,
    config: Config = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Combination:
    """Predict each combination of treatments from the control and each treatment alone.

    Parameters
    ----------
    data
        Counts, fits or their files; one or many. A fit gives its counts and its settings.
    design
        A table or its file, with a row for each condition and a column of amounts for each
        treatment, 0 where it is absent. A row without counts is predicted too. By default, the
        counts' own columns are used, or else the conditions' names if they are unambiguous.
    model, config, progress, **options
        How counts are read and fitted, as in `fit`. `control` chooses among several conditions
        without a treatment, and `factor` names columns of amounts that are no treatments.

    Returns
    -------
    Combination
        With `predictions` for all combinations, and `interactions` for the measured ones.
    """
    sources = read_sources(data, design, model, config, options)
    if design is None and not has_two_treatments(sources.experiment.covariates):
        sources = supply_treatments(sources)
    experiment, factors = sources.experiment, sources.factor_columns
    name = sources.settings.control
    control = None if name is None else format_name(name)

    def read_design(covariates: pd.DataFrame) -> TreatmentDesign:
        return read_treatment_design(covariates, experiment.unmeasured, control, factors)

    def build_grid(covariates: pd.DataFrame) -> TreatmentGrid:
        relative = experiment.shares
        return build_treatment_grid(read_design(covariates), relative, factors)

    roles = read_design(experiment.covariates).tabulate_roles()
    covariates, copies = drop_copies(experiment.counts, experiment.covariates, roles)
    with attach_copies(copies):
        grid = build_grid(covariates)
    findings = [*copies, *sources.draft_findings, *convert_reader_notes(experiment)]

    # The components are fitted alone, so that no combination affects even the variance law.
    fits = sources.fit_conditions(grid.components, progress)
    components = index_condition_fits(fits)
    if failed := [name for name in grid.components if name not in components]:
        findings.append(_report_failures(failed))
        try:
            grid = build_grid(covariates.drop(index=failed))
        except InputError as error:
            cause = t"{MESSAGES['combine.fit_failed'](failed)} {error.cause}"
            raise InputError(cause, FIT_FAILURE_REMEDY, code="combine.fit_failed") from None
    predictions = _predict_combinations(grid, components)

    if measured := grid.measured:
        fits = sources.fit_conditions([*grid.components, *measured], progress)
    cultures = index_condition_fits(fits)
    if failed := [name for name in measured if name not in cultures]:
        findings.append(_report_failures(failed))
    return Combination(
        settings=sources.settings,
        fits=tuple(fits),
        **_tabulate_grid(grid),
        **_tabulate_predictions(predictions, cultures),
        departures=_tabulate_departures(grid, predictions, cultures, sources.model),
        findings=(_describe_design(grid, sources, failed), *grid.findings, *findings),
    )


def _describe_design(grid: TreatmentGrid, sources: Sources, failed: list[str]) -> Finding:
    used = {*grid.components, *grid.measured}.difference(failed)
    base_names = sources.experiment.covariate("condition")
    return Finding(
        "combine.design",
        "design",
        treatments=list(grid.design.dose_units),
        measured_count=len(used.intersection(grid.measured)),
        combination_count=len(grid.combinations),
        grid_columns=grid.design.grid_columns,
        grid_count=len({row.within for row in grid.combinations}),
        controls=sorted({base_names[row.components[0]] for row in grid.combinations}),
        **summarise_wells(sources.experiment, used, sources.settings.exclude),
    )


def _report_failures(conditions: list[str]) -> Finding:
    return Finding("combine.fit_failed", "warning", conditions=conditions, is_exclusion=True)


def _predict_combinations(grid: TreatmentGrid, cultures: _Cultures) -> _Predictions:
    predictions = {}
    for row in grid.combinations:
        if cultures[control := row.components[0]].is_undivided:
            cause = f"No cell divides in the control, {control!r}, so it has no timers to change."
            remedy = "Take the stimulus alone as the control, with 0 of the rest."
            raise InputError(cause, remedy, code="combine.non_dividing_control")
        predictions[row.name] = CombinationPrediction([cultures[name] for name in row.components])
    return predictions


def _tabulate_grid(grid: TreatmentGrid) -> dict[str, pd.DataFrame]:
    rows = [(row.name, row.within, row.components[0], row.is_measured) for row in grid.combinations]
    amounts = [
        (row.name, treatment, amount, grid.design.dose_units[treatment], single)
        for row in grid.combinations
        for (treatment, amount), single in zip(row.amounts.items(), row.components[1:], strict=True)
    ]
    amount_columns = ["condition", "treatment", "amount", "unit", "alone"]
    return {
        "cocktails": pd.DataFrame(rows, columns=["condition", "within", "control", "measured"]),
        "amounts": pd.DataFrame(amounts, columns=amount_columns),
    }


def _tabulate_predictions(
    predictions: _Predictions, cultures: _Cultures
) -> dict[str, pd.DataFrame]:
    """Return `samples`, by generation at the harvests, and `totals`, on a fine grid of times."""
    tables, totals = [], []
    for name, prediction in predictions.items():
        measured = [cultures[name].samples] if name in cultures else []
        components = [culture.samples for culture in prediction.components]
        template = max(measured or components, key=lambda samples: len(samples.groups))
        times = np.unique(np.concatenate([samples.times for samples in components + measured]))
        table = _tabulate_curves(name, prediction, template, times, template.groups)
        keys = zip(template.time, template.group, strict=True)
        means = dict(zip(keys, template.mean, strict=True)) if measured else {}
        keys = zip(table["time"], table["group"], strict=True)
        tables.append(table.assign(mean=[means.get(key, np.nan) for key in keys]))
        has_total = prediction.model.is_lymphocyte_model or "total" in template.groups
        if template.whole is None and has_total:
            hours = np.linspace(0, times[-1], _TIME_POINT_COUNT)
            totals.append(_tabulate_curves(name, prediction, template, hours, ["total"]))
    samples = pd.concat(tables, ignore_index=True)
    return {"samples": samples, "totals": pd.concat(totals or [samples[:0]], ignore_index=True)}


def _tabulate_curves(
    name: str,
    source: CombinationPrediction,
    template: Samples,
    times: Floats,
    groups: Sequence[Group],
) -> pd.DataFrame:
    keys = {"condition": name, "time": times.repeat(len(groups)), "group": [*groups] * times.size}
    curves = source.predict_curves(template, times, groups)
    return pd.DataFrame(keys | {band: values.ravel() for band, values in curves.items()})


def _tabulate_departures(
    grid: TreatmentGrid, predictions: _Predictions, cultures: _Cultures, model: ResponseModel
) -> pd.DataFrame:
    rows, measures = [], list_parameter_measures(model)
    for row in grid.combinations:
        names = [*row.components, row.name]
        if row.is_measured and all(name in cultures for name in names):
            prediction, subset = predictions[row.name], [cultures[name] for name in names]
            for *values, expected, effect in compute_departures(prediction, subset, measures):
                ratio = effect.invert(SCALES["log"])
                rows.append((row.name, *values, expected, expected * ratio.estimate, *ratio))
    numbers = ["control", "expected", "measured", "ratio", "lower", "upper", "p"]
    table = pd.DataFrame(rows, columns=["condition", "parameter", *numbers])
    table = table.astype(dict.fromkeys(numbers, float))
    weights = {measure.name: measure.weight for measure in (CELL_COUNT, *measures)}
    row_weights = table["parameter"].map(weights).to_numpy(float)
    return table.assign(p_adjusted=adjust_p_values(table["p"].to_numpy(), row_weights))
