"""Conversion of a fit to and from its saved form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import msgspec
import numpy as np
import pandas as pd

from lymphofit.analyses.fit.observations import Observations
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.settings import Settings
from lymphofit.arrays import Floats, Group, Ints
from lymphofit.counts import Experiment
from lymphofit.errors import InputError
from lymphofit.inference.estimate import CovarianceFactors, Estimate, Interval, Uncertainty
from lymphofit.inference.intervals import METHODS
from lymphofit.inference.scores import Scores
from lymphofit.measurement.error_model import ErrorModel
from lymphofit.measurement.noise import NOISES, NoiseModel
from lymphofit.measurement.noise.model import Residuals
from lymphofit.measurement.power_law import PowerLaw
from lymphofit.measurement.samples import Samples
from lymphofit.response import MODELS, Parameter, Prior, ResponseModel
from lymphofit.storage import schema

_COUNT_COLUMNS = ("condition", "time", "replicate", "group", "count")


@dataclass(frozen=True, repr=False)
class _ModelStub(ResponseModel):
    """A user's response model without its function, because saved files never hold code."""

    name: str
    title: str
    parameters: tuple[Parameter, ...]

    def predict_batch(
        self, values: Floats, times: Floats, groups: Sequence[Group], free: Ints
    ) -> Floats:
        cause = f"New predictions need the function of the model {self.name}."
        remedy = f"Load the fit in Python with lf.load(path, model={self.name})."
        raise InputError(cause, remedy, code="fit.no_model_function")


class _NoiseStub(NoiseModel):
    """A user's measurement model, of which a finished fit needs only the name."""

    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        raise NotImplementedError

    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        raise NotImplementedError


def store_fit(
    plan: FitPlan,
    estimates: Sequence[Estimate],
    scores: Scores,
    failures: dict[str, str],
    verdict: str,
) -> schema.SavedFit:
    model, law = plan.model, plan.observations.law
    is_built_in = MODELS.get(model.name) == model
    return schema.SavedFit(
        kind="fit",
        verdict=verdict,
        n=scores.n,
        k=scores.k,
        log_likelihood=scores.log_likelihood,
        aicc=scores.aicc,
        bic=scores.bic,
        scored_as=scores.scored_as,
        seed=plan.settings.seed,
        settings=msgspec.to_builtins(plan.settings),
        own_model=None if is_built_in else [*map(_store_declaration, model.parameters)],
        own_noise=None if plan.noise_type in NOISES.values() else plan.noise_type.title,
        power_law=schema.SavedPowerLaw(
            law.alpha_ols, law.alpha_corrected, law.beta, law.samples_used
        ),
        estimates=[_store_estimate(estimate, model.names) for estimate in estimates],
        failures=failures,
        found_pooled=plan.observations.inferred_pooled,
        resting=tuple(sorted(plan.observations.non_dividing)),
        data=_store_experiment(plan.observations.experiment),
    )


def restore_fit(
    saved: schema.SavedFit, model: ResponseModel | None = None
) -> tuple[FitPlan, tuple[Estimate, ...], Scores]:
    """Restore the plan, estimates and scores. `model` is the user's own, with its function."""
    settings, law = msgspec.convert(saved.settings, Settings), saved.power_law
    saved_model = _restore_model(settings.model, saved.own_model)
    if model and model.names != saved_model.names:
        cause = f"This is a fit of {saved_model!r}, not of {model!r}."
        raise InputError(cause, "Pass the same model.", code="fit.other_model")
    power_law = PowerLaw(law.alpha_ols, law.alpha_corrected, law.beta, law.samples_used)
    flags = saved.found_pooled, frozenset(saved.resting)
    observations = Observations(_restore_experiment(saved.data), settings, power_law, *flags)
    noise_type = _restore_noise(settings.noise, saved.own_noise)
    plan = FitPlan(observations, model or saved_model, noise_type)
    estimates = tuple(_restore_estimate(estimate, plan) for estimate in saved.estimates)
    conditions = [estimate.condition for estimate in estimates]
    if not estimates or plan.control not in (None, *conditions):
        raise ValueError("estimates are missing")
    if settings.intervals not in METHODS:
        raise ValueError("it names an unknown method")
    return plan, estimates, Scores(saved.n, saved.k, saved.log_likelihood, saved.scored_as)


def _restore_model(
    name: str, declarations: list[schema.SavedParameterDeclaration] | None
) -> ResponseModel:
    if declarations is None:
        return MODELS[name.lower()]
    return _ModelStub(name, name, tuple(map(_restore_declaration, declarations)))


def _restore_noise(name: str, user_title: str | None) -> type[NoiseModel]:
    if user_title is None:
        return NOISES[name.lower()]
    return type("NoiseStub", (_NoiseStub,), {"name": name, "title": user_title})


def _store_declaration(parameter: Parameter) -> schema.SavedParameterDeclaration:
    names = schema.SavedParameterDeclaration.__struct_fields__
    fields = {name: getattr(parameter, name) for name in names}
    if parameter.prior:
        fields["prior"] = parameter.prior.centre, parameter.prior.sd
    return schema.SavedParameterDeclaration(**fields)


def _restore_declaration(saved: schema.SavedParameterDeclaration) -> Parameter:
    fields = msgspec.structs.asdict(saved)
    if saved.prior:
        fields["prior"] = Prior(*saved.prior)
    return Parameter(**fields)


def _store_experiment(experiment: Experiment) -> schema.SavedExperiment:
    return schema.SavedExperiment(
        source=PureWindowsPath(experiment.source).name,  # a full path could identify its owner
        notes=list(experiment.notes),
        columns=experiment.counts.to_dict("list"),
        covariates=_store_covariates(experiment.covariates),
        unmeasured=_store_covariates(experiment.unmeasured),
        units=dict(experiment.units),
        pooled=sorted(experiment.pooled),
        origins=dict(experiment.origins),
        pooled_columns=experiment.pooled_columns,
        omissions=experiment.omissions,
    )


def _restore_experiment(saved: schema.SavedExperiment) -> Experiment:
    counts = pd.DataFrame({name: saved.columns[name] for name in _COUNT_COLUMNS})
    return Experiment(
        counts=counts.astype({"time": float, "count": float}),
        covariates=_restore_covariates(saved.covariates),
        source=saved.source or "",
        notes=tuple(saved.notes),
        units=saved.units,
        pooled=frozenset(saved.pooled),
        unmeasured=_restore_covariates(saved.unmeasured),
        origins=saved.origins,
        pooled_columns=saved.pooled_columns,
        omissions=saved.omissions,
    )


def _store_covariates(table: pd.DataFrame) -> schema.Columns:
    """Store the index first, under an empty name, which no covariate has."""
    cells = table.astype(object).where(table.notna(), None)
    return {"": table.index.tolist(), **cells.to_dict("list")}


def _restore_covariates(columns: schema.Columns) -> pd.DataFrame:
    return pd.DataFrame({"": [], **columns}).set_index("").rename_axis("condition")


def _store_estimate(estimate: Estimate, names: list[str]) -> schema.SavedEstimate:
    uncertainty, parameters = estimate.uncertainty, []
    for index, name in enumerate(names):
        value, bounds = float(estimate.values[index]), tuple(estimate.bounds[:, index].tolist())
        interval = None
        if uncertainty:
            has_rival = bool(uncertainty.has_rival[index])
            interval = schema.SavedInterval(*uncertainty.intervals[index], has_rival)
        status = estimate.status[index]
        parameters.append(schema.SavedParameter(name, value, status, bounds, interval))
    return schema.SavedEstimate(
        condition=estimate.condition,
        parameters=parameters,
        expected=estimate.expected.tolist(),
        dispersion=estimate.dispersion,
        starts=estimate.start_count,
        agreed=estimate.agreed_count,
        converged=estimate.converged,
        uncertainty=_store_uncertainty(uncertainty) if uncertainty else None,
    )


def _restore_estimate(saved: schema.SavedEstimate, plan: FitPlan) -> Estimate:
    samples, parameters = plan.observations.conditions[saved.condition], saved.parameters
    has_intervals = plan.settings.intervals != "none"
    if [parameter.name for parameter in parameters] != plan.model.names:
        raise ValueError("its estimates do not match its settings")
    return Estimate(
        condition=saved.condition,
        values=np.array([parameter.estimate for parameter in parameters]),
        bounds=np.array([parameter.bounds for parameter in parameters]).T,
        status=tuple(parameter.status for parameter in parameters),
        expected=_restore_array(saved.expected, samples.index.size),
        dispersion=saved.dispersion,
        start_count=saved.starts,
        agreed_count=saved.agreed,
        converged=saved.converged,
        uncertainty=_restore_uncertainty(saved, samples, plan) if has_intervals else None,
    )


def _store_uncertainty(uncertainty: Uncertainty) -> schema.SavedUncertainty:
    factors, errors = uncertainty.factors, uncertainty.error_model
    matrices = factors.sensitivity, factors.cross_term, factors.common_loadings
    return schema.SavedUncertainty(
        covariance=uncertainty.covariance.tolist(),
        ties=schema.SavedCovarianceFactors(factors.fit_index, *map(np.ndarray.tolist, matrices)),
        freedom=errors.degrees_of_freedom,
        kappa=errors.kappa,
        followed=errors.absorbed_fraction,
        well_variance=errors.well_variance,
        expected_sd=uncertainty.expected_sd.tolist(),
        profiles=None if uncertainty.profiles is None else uncertainty.profiles.tolist(),
    )


def _restore_uncertainty(
    estimate: schema.SavedEstimate, samples: Samples, plan: FitPlan
) -> Uncertainty:
    saved, size = estimate.uncertainty, len(estimate.parameters)
    intervals = [parameter.interval for parameter in estimate.parameters if parameter.interval]
    if saved is None or len(intervals) < size:
        raise ValueError("intervals are missing")
    matrices = saved.ties.response, saved.ties.pull, saved.ties.common
    errors = saved.kappa, saved.well_variance, samples.replicates, saved.freedom, saved.followed
    return Uncertainty(
        intervals=tuple(Interval(*msgspec.structs.astuple(limits)[:4]) for limits in intervals),
        has_rival=np.array([interval.rival for interval in intervals]),
        covariance=_restore_array(saved.covariance, size, size),
        factors=CovarianceFactors(
            saved.ties.fit, *(_restore_array(matrix, size, None) for matrix in matrices)
        ),
        error_model=ErrorModel(plan.observations.scale, *errors),
        expected_sd=_restore_array(saved.expected_sd, samples.index.size),
        profiles=None if saved.profiles is None else _restore_array(saved.profiles, size, 2, None),
    )


def _restore_array(numbers: schema.Array, *shape: int | None) -> Floats:
    """Return `numbers` as an array of `shape`, in which None stands for any length."""
    array = np.array(numbers, float)
    if any(size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)):
        raise ValueError("its estimates do not match its data")
    return array
