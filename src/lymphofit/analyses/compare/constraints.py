"""Where the user's locks and bounds, and not the data, decide a comparison."""

from collections.abc import Iterator, Sequence

from lymphofit.analyses.fit.identifiability import get_user_bounds, is_on_user_bound
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.scope import build_scope
from lymphofit.findings import Finding
from lymphofit.inference.estimate import LOCKED


def get_free_conditions(fit: FitResult, name: str) -> list[str]:
    """Return the conditions in which the parameter `name` is estimated."""
    index = fit.model.names.index(name)
    return [estimate.condition for estimate in fit.estimates if estimate.status[index] != LOCKED]


def is_decided_by_bounds(fit: FitResult, name: str, differs: bool) -> bool:
    """Return whether an active user bound on `name` could cause the outcome `differs` of its test.

    Any bound can hide a difference. Only bounds that vary between conditions can cause one.
    """
    if name not in fit.model.names:
        return False
    plan, index, parameter = fit.plan, fit.model.names.index(name), fit.model.get_parameter(name)
    bounds = {frozenset(get_user_bounds(plan, estimate, parameter)) for estimate in fit.estimates}
    is_active = any(is_on_user_bound(plan, estimate, index) for estimate in fit.estimates)
    return is_active and (not differs or len(bounds) > 1)


def describe_constraints(fits: Sequence[FitResult]) -> Iterator[Finding]:
    """Yield a warning that lists the locks and active bounds in the best fit of each model."""
    best_fits = {fit.model.name: fit for fit in reversed(fits)}.values()
    if constraints := [constraint for fit in best_fits for constraint in _find_constraints(fit)]:
        yield Finding("compare.constrained", "warning", constraints=constraints)


def _find_constraints(fit: FitResult) -> Iterator[dict]:
    """Yield each parameter that the user locked, with no `bounds`; or that is on their `bounds`."""
    plan, estimates, settings = fit.plan, fit.estimates, fit.settings
    all_limits = settings, *settings.per_condition.values()
    locked_names = {name.lower() for limits in all_limits for name in limits.lock}
    for index, name in enumerate(fit.model.names):
        if locked := [
            estimate
            for estimate in estimates
            if name.lower() in locked_names
            and estimate.status[index] == LOCKED
            and name in fit.values(estimate.condition)
        ]:
            yield {"parameter": name, "bounds": [], **build_scope(locked, estimates)}
        bounded = [estimate for estimate in estimates if is_on_user_bound(plan, estimate, index)]
        if bounds := [float(estimate.values[index]) for estimate in bounded]:
            yield {"parameter": name, "bounds": bounds, **build_scope(bounded, estimates)}
