"""Expected cells and simulated counts, from parameter values or from a fit."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.analyses.fit.result import FitResult
from lymphofit.arrays import Floats, Group, select_generations
from lymphofit.counts import mark_pooled
from lymphofit.errors import InputError
from lymphofit.inference.curves import MAX_GENERATION, validate_times
from lymphofit.labels import Setting
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.measurement.noise.three_factor import PUBLISHED_EPSILON, TYPICAL_KAPPA
from lymphofit.measurement.power_law import (
    PLAUSIBLE_BETA_RANGE,
    TYPICAL_ALPHA,
    TYPICAL_BETA,
    PowerLaw,
)
from lymphofit.metadata.count_units import FRACTION, PERCENT
from lymphofit.metadata.vocabulary import COUNT_UNIT
from lymphofit.response import STATES, ResponseModel, find_model

Source = str | ResponseModel | FitResult
_MAX_ROW_COUNT = 5_000_000
_DEFAULT_LAST_GENERATION, _DEFAULT_REPLICATES = 8, 3  # a dye resolves about eight divisions
_KEYS = ["condition", "time", "replicate", "group"]


class _Scenario(NamedTuple):
    condition: str
    model: ResponseModel
    values: Floats
    times: Floats
    groups: tuple[Group, ...]
    replicates: int
    kappa: float
    total: float | None = None  # the sum of each well, if the output is relative counts


def predict(
    source: Source,
    values: Mapping[str, float] | ArrayLike | None = None,
    times: ArrayLike | None = None,
    last_generation: int | None = None,
    *,
    condition: str | None = None,
) -> pd.DataFrame:
    """Compute the expected live, quiescent and dead cells in each generation.

    Parameters
    ----------
    source
        A built-in model, or a fit, whose estimates, times and generations are the defaults.
    values
        Parameter values by name. Without `times`, a list here is taken as the times.
    times
        In hours.
    last_generation
        The generation that pools all later ones.
    condition
        The one condition of a fit to use.

    Returns
    -------
    DataFrame
        time, group, live, quiescent, the running total `dead`, and `condition` if there are
        several. A fit of percentages or fractions gives those, with a column `count_unit` and no
        `dead`, unless `values` holds `n0` and the death parameters.
    """
    if times is None and not hasattr(values, "keys"):  # as in predict(fit, [60, 200])
        values, times = None, cast(ArrayLike, values)
    tables = {}
    for scenario in _build_scenarios(source, values, times, last_generation, condition):
        size = max(select_generations(scenario.groups), default=0) + 1
        hours, order = np.unique(scenario.times, return_inverse=True)
        cells = scenario.model.predict_states(scenario.values, hours, size - 1)
        cells = _validate_cells(cells[:, order])
        keys = {"time": scenario.times.repeat(size), "group": np.tile(np.arange(size), order.size)}
        table = pd.DataFrame(keys | dict(zip(STATES, map(np.ravel, cells), strict=True)))
        if scenario.total:
            live_total = cells[STATES.index("live")].sum(axis=1).repeat(size)
            table[list(STATES)] = table[list(STATES)].mul(scenario.total).div(live_total, axis=0)
            table = _add_unit(table.assign(dead=np.nan), scenario.total)
        tables[scenario.condition] = table
    table = pd.concat(tables, names=["condition"]).reset_index(level=0, drop=len(tables) == 1)
    return table.reset_index(drop=True)


def simulate(
    source: Source,
    values: Mapping[str, float] | None = None,
    times: ArrayLike | None = None,
    last_generation: int | None = None,
    *,
    condition: str | None = None,
    replicates: int | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    kappa: float | None = None,
    correlation: float = 0.0,
    pipetting: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw noisy counts under the 3F measurement model.

    Parameters
    ----------
    source, values, times, last_generation
        As for `predict`.
    condition
        The one condition of a fit to use, or the name for a model's counts.
    replicates
        Wells per harvest: by default those of the fit, or else 3.
    alpha, beta, kappa
        The noise law, variance = `alpha` × mean^`beta`, and the variance of the model's own error.
        By default they are those of the fit, or else typical values.
    correlation
        Between the offsets of neighbouring generations.
    pipetting
        The SD of a factor that multiplies each whole well.
    seed
        The seed of the random draws.

    Returns
    -------
    DataFrame
        Tidy counts, whose `attrs` record that the last generation is pooled. A fit of percentages
        or fractions gives those, as in `predict`.
    """
    law, epsilon = PowerLaw(TYPICAL_ALPHA, TYPICAL_ALPHA, TYPICAL_BETA, 0), PUBLISHED_EPSILON
    if isinstance(source, FitResult):
        law, epsilon = source.scale.law, source.scale.epsilon
    alpha = law.alpha_corrected if alpha is None else alpha
    beta = law.beta if beta is None else beta
    for name, value, low, high in (
        ("alpha", alpha, 1e-30, 1e30),
        ("beta", beta, *PLAUSIBLE_BETA_RANGE),
        ("kappa", kappa or 0, 0, 1e6),
        ("correlation", correlation, -1, 1),
        ("pipetting", pipetting, 0, 1),
        ("seed", seed, 0, np.inf),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} cannot be {value:g}.", f"Give {low:g} to {high:g}.")
    scale, rng = ThreeFactor(PowerLaw(alpha, alpha, beta, 0), epsilon), np.random.default_rng(seed)

    tables = []
    for scenario in _build_scenarios(source, values, times, last_generation, condition):
        hours, well_count = np.unique(scenario.times), replicates or scenario.replicates
        groups, total = scenario.groups, scenario.total
        if not 0 < hours.size * len(groups) * well_count <= _MAX_ROW_COUNT:
            cause = f"A simulation holds 1 to {_MAX_ROW_COUNT:,} counts."
            raise InputError(cause, "Change the replicates.")
        expected = _validate_cells(scenario.model.predict_counts(scenario.values, hours, groups))
        expected = _normalise_wells(expected, total)
        offsets = _correlate_groups(rng.standard_normal(expected.shape), correlation)
        offsets *= np.sqrt(scenario.kappa if kappa is None else kappa)
        means = scale.to_counts(scale.stabilise_counts(expected)[0] + offsets)[:, None]
        shape = hours.size, well_count, len(groups)
        counts = rng.normal(means, np.sqrt(scale.compute_well_variance(means)), shape)
        counts *= rng.normal(1, pipetting, (hours.size, well_count, 1))
        levels = [[scenario.condition], hours, range(1, well_count + 1), list(groups)]
        table = pd.MultiIndex.from_product(levels, names=_KEYS).to_frame(index=False)
        table["count"] = _normalise_wells(counts.clip(0), total).ravel()
        tables.append(_add_unit(table, total) if total else table)
    return mark_pooled(pd.concat(tables, ignore_index=True))


def _normalise_wells(counts: Floats, total: float | None) -> Floats:
    """Scale `counts[..., group]` to sum to `total`, if that is given. Empty wells stay zero."""
    if total is None:
        return counts
    sums = counts.sum(axis=-1, keepdims=True)
    return total * counts / np.where(sums > 0, sums, 1)


def _add_unit(table: pd.DataFrame, total: float) -> pd.DataFrame:
    return table.assign(**{COUNT_UNIT: FRACTION if total == 1 else PERCENT})


def _correlate_groups(draws: Floats, correlation: float) -> Floats:
    """Turn independent normal `draws[time, group]` into an AR(1) process over the groups."""
    offsets, innovation_sd = draws.copy(), np.sqrt(1 - correlation**2)
    for group in range(1, draws.shape[1]):
        offsets[:, group] = correlation * offsets[:, group - 1] + innovation_sd * draws[:, group]
    return offsets


def _build_scenarios(
    source: Source, values: Any, times: ArrayLike | None, last: int | None, condition: str | None
) -> Iterator[_Scenario]:
    if last is not None and not 0 <= last <= MAX_GENERATION:
        raise InputError(f"The last generation cannot be {last}.", f"Give 0 to {MAX_GENERATION}.")
    if not (values is None or hasattr(values, "keys")):
        raise InputError("Values go by parameter name.", "For times, write times=[60, 200].")
    overrides = {} if values is None else dict(values)
    groups = tuple(range(1 + (_DEFAULT_LAST_GENERATION if last is None else last)))
    if not isinstance(source, FitResult):
        if times is None:
            remedy = t"Give them in hours with {Setting('times')}, as in 24,48,72."
            raise InputError("No times are given.", remedy, code="simulate.no_times")
        name, model = condition or "simulated", find_model(source)
        vector, hours = model.build_vector(overrides), validate_times(times)
        yield _Scenario(name, model, vector, hours, groups, _DEFAULT_REPLICATES, TYPICAL_KAPPA)
        return

    model, plan = source.model, source.plan
    estimates = source.estimates if condition is None else [source.get_estimate(condition)]
    sets_precursors = any(model.get_parameter(name).founders for name in overrides)
    total = None if sets_precursors else plan.observations.relative_total
    for estimate in estimates:
        samples, kappa = plan.observations.conditions[estimate.condition], estimate.dispersion
        if not isinstance(source.noise, ThreeFactor):
            kappa = source.scale.estimate_dispersion([(samples, estimate.expected)])
        # Relative counts also take the unobservable parameters, at their fitted optimum.
        optimum = dict(zip(model.names, estimate.values.tolist(), strict=True))
        unobservable = {name: optimum[name] for name in plan.unobservable if total}
        vector = model.build_vector(unobservable | source.values(estimate.condition) | overrides)
        hours = samples.times if times is None else validate_times(times)
        selected, count = samples.groups if last is None else groups, int(samples.replicates)
        yield _Scenario(estimate.condition, model, vector, hours, selected, count, kappa, total)


def _validate_cells(cells: Floats) -> Floats:
    """Return `cells` clipped at 0, and raise if any is not finite."""
    if not np.isfinite(cells).all():
        cause = "These values give more cells than can be counted."
        raise InputError(
            cause, "Check that times and timers are in hours.", code="simulate.overflow"
        )
    return cells.clip(0)
