"""The input of `study` and `combine`: one or more count files or saved fits, and a design."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from lymphofit.analyses.fit.result import FitResult, load_fit
from lymphofit.analyses.fit.run import Counts, fit
from lymphofit.analyses.fit.settings import (
    Config,
    Settings,
    apply_entries,
    read_config,
    read_settings,
)
from lymphofit.analyses.multifit.messages import MESSAGES
from lymphofit.counts import Experiment, read_experiment
from lymphofit.counts.design_table import DesignSource
from lymphofit.errors import InputError, find_name, format_truncated_list
from lymphofit.findings import Finding
from lymphofit.labels import Command, Setting, join_text
from lymphofit.metadata.covariates import FILE
from lymphofit.metadata.overrides import ColumnOverrides
from lymphofit.parallel import Progress, ignore_progress, run_tasks
from lymphofit.response import ResponseModel, find_model

type Source = Counts | FitResult
type _Task = tuple[Experiment, ResponseModel, Settings]
# The defaults of the settings that name conditions, and so apply to one file only.
_NO_CONDITIONS: dict[str, Any] = {
    "condition": (),
    "exclude": (),
    "control": None,
    "per_condition": {},
}
_NO_OVERRIDES: dict[str, Any] = {"ignore": (), "factor": ()}  # these apply once, on reading
FIT_FAILURE_REMEDY = t"{Command('fit')} says why."
_MIN_PARALLEL_FILE_COUNT = 8  # with fewer files, the conditions of each are fitted in parallel


@dataclass(frozen=True)
class Sources:
    """The joined sources. Conditions have their names in `experiment`, which are unique."""

    experiment: Experiment  # the conditions that have a row in the design, less excluded wells
    saved_fits: Mapping[int, FitResult]  # by the index of the source
    reuses_saved_fits: bool  # False if an option differs from their settings
    settings: Settings
    model: ResponseModel
    draft_findings: tuple[Finding, ...] = ()  # if the design was read from the conditions' names

    @property
    def factor_columns(self) -> list[str]:
        """The covariates that the setting `factor` names, under their own headings."""
        overrides = ColumnOverrides(factor=self.settings.factor)
        return list(filter(overrides.is_factor, self.experiment.covariates))

    def fit_conditions(self, names: Iterable[str], progress: Progress) -> list[FitResult]:
        """Fit the conditions `names` and no others, separately for each source."""
        counts, origins = self.experiment.counts, self.experiment.origins
        source_indices = counts["condition"].map({name: origins[name][0] for name in names})
        tasks = [self._build_task(rows) for _, rows in counts.groupby(source_indices)]
        jobs = self.settings.jobs
        if len(tasks) < _MIN_PARALLEL_FILE_COUNT:
            outcomes = [_run_fit(task, jobs, progress) for task in tasks]
        else:
            outcomes = run_tasks(_run_fit, tasks, jobs, progress, "Fitting files", True)
        fits = [outcome for outcome in outcomes if isinstance(outcome, FitResult)]
        if tasks and not fits:
            raise next(outcome for outcome in outcomes if isinstance(outcome, InputError))
        return fits

    @cached_property
    def _condition_limits(self) -> dict[str, Any]:
        """Each condition's own locks and bounds: from `settings`, or else from its saved fit."""
        origins, limits = self.experiment.origins, {}
        for name, (index, source_name) in origins.items():
            saved = self.saved_fits.get(index)
            is_compatible = saved and saved.model.names == self.model.names
            if saved and is_compatible and source_name in saved.plan.condition_limits:
                limits[name] = saved.plan.condition_limits[source_name]
        for name, overrides in self.settings.per_condition.items():
            limits[find_name("condition", name, origins)] = overrides
        return limits

    def _build_task(self, counts: pd.DataFrame) -> _Task:
        unmeasured, all_limits = self.experiment.unmeasured[:0], self._condition_limits
        subset = replace(self.experiment, counts=counts, notes=(), unmeasured=unmeasured)
        if FILE in subset.covariates and subset.covariates[FILE].nunique() == 1:
            subset = replace(subset, source=str(subset.covariates[FILE].iloc[0]))
        limits = {name: all_limits[name] for name in subset.origins if name in all_limits}
        overrides = _NO_CONDITIONS | _NO_OVERRIDES | {"per_condition": limits}
        return subset, self.model, msgspec.structs.replace(self.settings, **overrides)


def read_sources(
    data: Source | Iterable[Source],
    design: DesignSource | None,
    model: str | ResponseModel | None,
    config: Config,
    options: Mapping[str, Any],
) -> Sources:
    """Join `data` under `design`. The first saved fit's settings are the defaults for all."""
    is_single = isinstance(data, str | PathLike | pd.DataFrame) or not isinstance(data, Iterable)
    sources = [_load_source(source, model) for source in ([data] if is_single else data)]  # type: ignore[union-attr]
    saved = {index: source for index, source in enumerate(sources) if isinstance(source, FitResult)}
    base, entries = Settings(), read_config(config)
    if saved:
        base = msgspec.structs.replace(
            saved[min(saved)].settings, jobs=None, **_NO_CONDITIONS, **_NO_OVERRIDES
        )
        model = model or entries.get("model") or _find_common_model(saved.values())
    model_name = model and find_model(model).name
    settings = read_settings(apply_entries(base, entries), model=model_name, **options)
    if settings.intervals.lower() == "none":
        settings = msgspec.structs.replace(settings, intervals=Settings().intervals)
    reuses_fits = (
        msgspec.structs.replace(settings, jobs=None, **_NO_OVERRIDES) == base and config is None
    )

    experiment = read_experiment(
        [*map(_extract_counts, sources)], design, ignore=settings.ignore, factor=settings.factor
    )
    if saved and len(sources) == 1:  # the fit may be of several files, but is one source here
        experiment = replace(experiment, origins={})
    experiment = experiment.without(settings.exclude)
    if settings.condition:
        experiment = experiment.only(settings.condition)
    return Sources(experiment, saved, reuses_fits, settings, find_model(model or settings.model))


@contextmanager
def attach_copies(findings: Iterable[Finding]) -> Iterator[None]:
    """Name the copies among `findings` in an `InputError`, which their removal may have caused."""
    try:
        yield
    except InputError as error:
        copies = (finding for finding in findings if finding.values.get("is_exclusion"))
        error.cause = join_text([*(MESSAGES[c.code](**c.values) for c in copies), error.cause])
        raise


def _run_fit(
    task: _Task, jobs: int | None = 1, progress: Progress = ignore_progress
) -> FitResult | InputError:
    """Return the fit, or its error, so that one file's failure does not abort the others."""
    experiment, model, settings = task
    config = msgspec.structs.replace(settings, jobs=jobs)
    try:
        return fit(experiment, model, config=config, progress=progress)
    except InputError as error:
        return error


def _load_source(source: Any, model: str | ResponseModel | None) -> Source:
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and (path.is_dir() or path.suffix.lower() == ".json"):
        return load_fit(path, model if isinstance(model, ResponseModel) else None)
    return source


def _find_common_model(fits: Iterable[FitResult]) -> ResponseModel:
    models = {fit.model.title: fit.model for fit in fits}
    if len(models) > 1:
        titles = format_truncated_list(models)
        cause = f"Parameters of different models cannot be compared: {titles}."
        remedy = t"Name one with {Setting('model')}, to fit them all anew."
        raise InputError(cause, remedy, code="multifit.different_models")
    return models.popitem()[1]


def _extract_counts(source: Source) -> Counts:
    if not isinstance(source, FitResult):
        return source
    observations = source.plan.observations
    return observations.included.only(observations.conditions)
