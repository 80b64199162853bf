"""`study`: fit each culture, then compare the fits across groups or doses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd

from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.tables import has_single_harvest, lacks_times
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.settings import Config
from lymphofit.analyses.multifit.drafts import supply_column
from lymphofit.analyses.multifit.measures import (
    QUANTITIES,
    ConditionFit,
    compute_joint_covariance,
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
from lymphofit.analyses.study.messages import MESSAGES
from lymphofit.analyses.study.result import StudyResult
from lymphofit.analyses.study.single_harvest import analyse_harvest
from lymphofit.arrays import Floats
from lymphofit.counts.copies import drop_copies, tabulate_roles
from lymphofit.counts.design_table import DesignSource
from lymphofit.counts.experiment import Name
from lymphofit.counts.reading import list_sources
from lymphofit.counts.summary import convert_reader_notes, format_omissions
from lymphofit.errors import InputError, format_name
from lymphofit.findings import Finding
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.response import ResponseModel
from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.planning import ContrastPlan, plan_contrasts
from lymphofit.stats.sensitivity import validate_claims
from lymphofit.stats.table import EstimateTable, IntervalEstimate

type _Cultures = Mapping[str, ConditionFit]
_COLUMN_NAMES = {"variable": "parameter", "effect": "ratio", "bump_effect": "bump_ratio"}


def study(
    data: Source | Iterable[Source],
    design: DesignSource | None = None,
    *,
    by: str | None = None,
    control: Name | None = None,
    dose: str | None = None,
    unit: str | None = None,
    within: str | None = None,
    adjust: str | Sequence[str] | None = None,
    paired: bool | None = None,
    model: str | ResponseModel | None = None,
    config: Config = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> StudyResult | AssayResult:
    """Compare groups of donors, mice or experiments, or follow each timer over doses.

    Parameters
    ----------
    data
        Counts, fits or their files; one or many.
    design
        A table or its file, with a row for each condition. Counts that carry the columns, or whose
        conditions have unambiguous names, need none.
    by, control
        The column of groups, and the group with which the others are compared. With `dose`,
        `control` names the culture of dose 0; by default the vehicle.
    dose
        Instead of `by`, the column of doses.
    unit
        The column of donors, mice or experiments. By default, one that is so named.
    within
        Repeat the comparison for each value of this column.
    adjust
        Columns such as the day, within which cultures are compared, besides those that are
        inferred. `[]` takes none.
    paired
        Whether a label of `unit` at several levels is one unit. By default it is, unless the
        levels are traits such as the genotype.
    model, config, progress, **options
        How counts are fitted, as in `fit`. Of the options, `ignore` names columns to pool across,
        and `factor` columns whose values each get their own comparison.

    Returns
    -------
    StudyResult or AssayResult
        With `effects` for groups, or `doses` for a dose series. Counts of a single harvest cannot
        determine timers, and give the result of `assay`.
    """
    batches = None if adjust is None else (adjust,) if isinstance(adjust, str) else tuple(adjust)
    control = None if control is None else format_name(control)
    roles = ContrastSettings(by, control, dose, unit, within, batches, paired=paired)
    roles.validate_roles()  # before any file is read
    data = list_sources(data)
    try:
        sources = read_sources(data, design, model, config, options)
    except InputError:
        if not all(map(lacks_times, data)):
            raise
        roles = roles._replace(ignore=options.get("ignore", ()), factor=options.get("factor", ()))
        return analyse_harvest(data, design, roles)
    if not sources.saved_fits and has_single_harvest(sources.experiment):
        roles = roles._replace(ignore=sources.settings.ignore, factor=sources.settings.factor)
        if sources.settings.exclude or sources.settings.condition:
            return analyse_harvest(sources.experiment, None, roles)
        return analyse_harvest(data, design, roles)
    if design is None:
        sources = supply_column(sources, roles.column, is_dose=bool(dose))
    roles = roles._replace(ignore=sources.settings.ignore, factor=tuple(sources.factor_columns))
    plan = plan_contrasts(covariates := sources.experiment.covariates, roles)
    covariates, copies = drop_copies(sources.experiment.counts, covariates, tabulate_roles(plan))
    with attach_copies(copies):
        plan = plan_contrasts(covariates, roles) if copies else plan

    cultures = _fit_cultures(sources, plan.conditions, progress)
    findings = [*sources.draft_findings, *copies, *convert_reader_notes(sources.experiment)]
    if failed := [name for name in plan.conditions if name not in cultures]:
        findings += [Finding("study.fit_failed", "warning", conditions=failed, is_exclusion=True)]
        try:
            covariates = covariates[covariates.index.isin(cultures)]
            plan = plan_contrasts(covariates, roles)
        except InputError as error:
            cause = t"{MESSAGES['study.fit_failed'](failed)} {error.cause}"
            raise InputError(cause, FIT_FAILURE_REMEDY, code="study.fit_failed") from None

    horizon = _compute_horizon(plan, cultures)
    estimates = _tabulate_estimates(cultures, sources.model, horizon)
    results, points = compare_estimates(estimates, plan)
    validate_claims(results, estimates, plan, covariates)
    if results.empty:
        cause = t"No parameter is free in enough cultures."
        raise InputError(cause, "Lock or share fewer.", code="study.no_free_parameter")
    fits = tuple({id(culture.fit): culture.fit for culture in cultures.values()}.values())
    return StudyResult(
        contrast_settings=plan.settings,
        settings=sources.settings,
        fits=fits,
        cultures=_tabulate_cultures(plan, cultures, fits),
        results=results.rename(columns=_COLUMN_NAMES),
        points=points.rename(columns=_COLUMN_NAMES),
        horizon=horizon,
        findings=(
            _complete_design(plan, sources),
            *plan.findings[1:],
            *findings,
            *_check_division(plan, cultures),
        ),
    )


def _complete_design(plan: ContrastPlan, sources: Sources) -> Finding:
    """Add to the design line what was pooled or left out before `plan` was made."""
    experiment, used, values = sources.experiment, set(plan.conditions), dict(plan.design.values)
    omitted = (name for omission in experiment.omissions for name in omission.conditions)
    names = dict.fromkeys([*experiment.conditions, *omitted])
    values["left_out"] = [name for name in names if name not in used]
    values["pooled"] = list(dict.fromkeys([*values["pooled"], *experiment.pooled_columns]))
    sizes = Counter[str]()
    for omission in experiment.omissions:
        sizes[omission.reason] += 0 if omission.conditions else omission.size
    values["omitted"] = format_omissions(+sizes)
    return Finding(plan.design.code, "design", **values)


def _fit_cultures(sources: Sources, names: list[str], progress: Progress) -> _Cultures:
    """Fit the conditions `names`, reusing saved fits that have intervals and the same settings."""
    saved = {
        index: index_condition_fits([fit])
        for index, fit in sources.saved_fits.items()
        if sources.reuses_saved_fits and fit.estimates[0].uncertainty
        if fit.model.name == sources.model.name
    }
    reused, unfitted = {}, []
    for name in names:
        index, source_name = sources.experiment.origins[name]
        if index not in saved:
            unfitted.append(name)
        elif source_name in saved[index]:
            reused[name] = saved[index][source_name]
    return reused | index_condition_fits(sources.fit_conditions(unfitted, progress))


def _compute_horizon(plan: ContrastPlan, cultures: _Cultures) -> float:
    """Return the latest hour that most cultures of every level reached."""
    last_times = pd.Series({name: culture.samples.times[-1] for name, culture in cultures.items()})
    medians = (last_times.groupby(contrast.rows["level"]).median() for contrast in plan.contrasts)
    return min(float(by_level.min()) for by_level in medians)


def _tabulate_estimates(cultures: _Cultures, model: ResponseModel, horizon: float) -> EstimateTable:
    @cache
    def compute_joint(conditions: tuple[str, ...]) -> Floats:
        return compute_joint_covariance([cultures[name] for name in conditions])

    def compute_covariance(variable: str, conditions: Sequence[str]) -> Floats | float:
        if variable not in model.names:
            return 0.0  # conservative, since that of a derived quantity is positive
        index = model.names.index(variable)
        return compute_joint(tuple(conditions))[:, index, :, index]

    rows = [
        (name, variable, *estimate)
        for name, culture in cultures.items()
        for variable, estimate in (culture.parameters | culture.compute_quantities(horizon)).items()
    ]
    table = pd.DataFrame(rows, columns=["condition", "variable", *IntervalEstimate._fields])
    measures = *list_parameter_measures(model), *QUANTITIES
    weights = {measure.name: measure.weight for measure in measures}
    return EstimateTable(table, dict.fromkeys(weights, "log"), weights, compute_covariance)


def _check_division(plan: ContrastPlan, cultures: _Cultures) -> Iterator[Finding]:
    if not (undivided := [name for name, culture in cultures.items() if culture.is_undivided]):
        return
    yield Finding("study.non_dividing", "answer", conditions=undivided)
    for contrast in plan.contrasts:
        doses = contrast.rows["position"]
        dividing_doses = doses.drop(undivided, errors="ignore")
        if dividing_doses.nunique() > 1 and dividing_doses.min() > doses.min():
            yield Finding("study.division_untested", "warning")
            return


def _tabulate_cultures(
    plan: ContrastPlan, cultures: _Cultures, fits: Sequence[FitResult]
) -> pd.DataFrame:
    fit_indices = {id(fit): index for index, fit in enumerate(fits)}
    rows = pd.concat([contrast.rows.assign(within=contrast.within) for contrast in plan.contrasts])
    rows = rows.rename_axis("condition").reset_index()
    rows = rows.drop_duplicates(["condition", "within"], ignore_index=True)
    rows["fit"] = [fit_indices[id(cultures[name].fit)] for name in rows["condition"]]
    rows["fitted_as"] = [cultures[name].estimate.condition for name in rows["condition"]]
    return rows
