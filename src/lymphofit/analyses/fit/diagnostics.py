"""Findings on how a fit went, and on what its user should check."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lymphofit.analyses.fit.adequacy import check_model_adequacy
from lymphofit.analyses.fit.identifiability import check_identifiability
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.scope import build_scope, check_last_generation
from lymphofit.arrays import Floats, Group, select_generations
from lymphofit.counts.summary import convert_reader_notes
from lymphofit.findings import Finding
from lymphofit.grouping import group_by
from lymphofit.inference.estimate import Estimate
from lymphofit.measurement.samples import Samples
from lymphofit.measurement.variance.suspects import (
    SuspectWell,
    build_suspect_findings,
    find_suspect_wells,
)

_MAX_RELATIVE_ERROR = 0.3  # beyond this, the model does not describe the data


def check_reliability(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Yield the warnings that undermine the headline itself."""
    if unconverged := [estimate for estimate in estimates if not estimate.converged]:
        yield Finding("fit.not_converged", "warning", **build_scope(unconverged, estimates))
    errors = zip(estimates, _compute_relative_errors(plan, estimates), strict=True)
    if poor := [estimate for estimate, error in errors if error > _MAX_RELATIVE_ERROR]:
        yield Finding("fit.poor_fit", "warning", **build_scope(poor, estimates))
    yield from check_model_adequacy(plan, estimates)
    if plan.settings.intervals == "wells":
        yield Finding("fit.narrow_intervals", "warning")


def collect_diagnostics(
    plan: FitPlan, estimates: Sequence[Estimate], failures: Mapping[str, str]
) -> Iterator[Finding]:
    """Yield all other warnings, the most serious first, and the notes."""
    observations, law = plan.observations, plan.observations.law
    yield from check_last_generation(plan, estimates)
    for cause, names in group_by(failures, failures.__getitem__).items():
        yield Finding("fit.condition_failed", "warning", conditions=names, cause=cause)
    if plan.control is not None and observations.experimental_unit:
        yield Finding("fit.pseudoreplication", "warning", unit=observations.experimental_unit)
    yield _describe_convergence(plan, estimates)
    yield from build_suspect_findings(list_suspect_wells(plan))
    yield from check_identifiability(plan, estimates)
    if not law.samples_used:
        alpha, beta = float(law.alpha_corrected), float(law.beta)
        yield Finding("fit.noise_law_assumed", "note", alpha=alpha, beta=beta)
    yield from _describe_shared_precursors(plan, estimates)
    if plan.settings.has_format_1_defaults:
        yield Finding("fit.format_1_defaults", "note")
    yield from convert_reader_notes(observations.experiment)


def compute_relative_error(samples: Samples, expected: Floats) -> float:
    """Return Σ|expected - mean| / Σ mean."""
    return float(np.abs(expected - samples.mean).sum() / samples.mean.sum())


def format_group_label(group: Group, samples: Samples) -> str:
    """Return the name of `group`, with a "+" if it pools the later generations of `samples`."""
    last = max(select_generations(samples.groups), default=None)
    return f"{group}+" if group == last and samples.pooled else str(group)


def _compute_relative_errors(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[float]:
    for estimate in estimates:
        samples = plan.observations.conditions[estimate.condition]
        yield compute_relative_error(samples, estimate.expected)


def _describe_convergence(plan: FitPlan, estimates: Sequence[Estimate]) -> Finding:
    conditions, scale = plan.observations.conditions, plan.observations.scale
    misfits = {}
    for estimate in estimates:
        samples = conditions[estimate.condition]
        misfits[estimate.condition] = np.abs(scale.compute_misfit(samples, estimate.expected))
    name = max(misfits, key=lambda name: misfits[name].max())
    samples, index = conditions[name], misfits[name].argmax()
    errors = list(_compute_relative_errors(plan, estimates))
    return Finding(
        "fit.convergence",
        "good",
        model=plan.model.title,
        noise=plan.noise.title,
        converged=all(estimate.converged for estimate in estimates),
        unconfirmed=[estimate.condition for estimate in estimates if estimate.agreed_count == 1],
        error_range=(min(errors), max(errors)),
        worst={
            "condition": name,
            "time": float(samples.time[index]),
            "group": format_group_label(samples.group[index], samples),
            "is_generation": not isinstance(samples.group[index], str),
            "misfit": float(misfits[name][index]),
        },
        condition_count=len(estimates),
    )


def _describe_shared_precursors(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    by_name = {estimate.condition: estimate for estimate in estimates}
    groups = plan.group_by_initial_wells([plan.observations.conditions[name] for name in by_name])
    shared_by_pair = [
        plan.find_shared_parameters(by_name[first.condition], by_name[other.condition])
        for first, *others in groups
        for other in others
    ]
    names = plan.precursor_parameters
    if not all(map(set(names).issubset, shared_by_pair)):
        yield Finding("fit.precursors_not_shared", "note", parameters=names)
    elif shared_by_pair:
        yield Finding("fit.precursors_shared", "note", parameters=names)


def list_suspect_wells(plan: FitPlan) -> list[SuspectWell]:
    """Return the suspect wells, less the copies at time 0 that share their precursors."""
    observations = plan.observations
    return [
        well
        for well in find_suspect_wells(observations.included.counts, observations.law)
        if well.condition in observations.conditions
        and not (well.kind == "shared" and well.time == 0 and plan.precursor_parameters)
    ]
