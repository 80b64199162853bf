"""Observations, models and settings, and the optimisation problems that they define."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from lymphofit.analyses.fit.data_checks import find_sample_error, remove_background_events
from lymphofit.analyses.fit.messages import format_study_advice
from lymphofit.analyses.fit.observations import Observations
from lymphofit.analyses.fit.settings import Settings, remove_limits
from lymphofit.arrays import Bools
from lymphofit.errors import InputError, find_name
from lymphofit.grouping import group_by
from lymphofit.inference.estimate import Estimate
from lymphofit.inference.problem import Problem
from lymphofit.inference.scores import Scores, score_fits
from lymphofit.measurement.noise import NoiseModel
from lymphofit.measurement.noise.model import FittedSamples
from lymphofit.measurement.samples import Samples, count_copies
from lymphofit.parameterisation import Limits, build_parameter_map, resolve_bounds
from lymphofit.response import ResponseModel

# In a joint fit, each group with its own n0 adds a term to every condition, at a cubic cost.
_MAX_PRECURSOR_GROUPS = 12
_MIN_TOTALS_HARVESTS = 4  # for a curve that rises, peaks and falls


@dataclass(frozen=True)
class FitPlan:
    observations: Observations
    model: ResponseModel
    noise_type: type[NoiseModel]

    @property
    def settings(self) -> Settings:
        return self.observations.settings

    @property
    def source(self) -> str:
        return self.observations.experiment.source

    @cached_property
    def noise(self) -> NoiseModel:
        scale = self.observations.scale
        return self.noise_type(scale.law, scale.epsilon, scale.cell)

    @cached_property
    def control(self) -> str | None:
        name, conditions = self.settings.control, self.observations.conditions
        if name is None:
            return None
        if len(conditions) < 2:
            cause = "There is nothing to compare with the control."
            raise InputError(cause, "Fit another condition too.", code="fit.only_control")
        try:
            return find_name("fitted condition", name, conditions)
        except InputError as error:
            if not (unit := self.observations.experimental_unit):
                raise
            raise InputError(
                t"{error.cause} Each {unit} is fitted apart, since they are no replicate wells.",
                t"{format_study_advice(unit)} {error.remedy}",
                code="fit.control_spans_units",
            ) from None

    @cached_property
    def shared(self) -> list[str]:
        """The parameters in `settings.share`, as the model spells them."""
        return [self.model.get_parameter(name).name for name in self.settings.share]

    @cached_property
    def locked_dispersion(self) -> float | None:
        name = self.noise.dispersion_name or ""
        if name in self.model.names:
            cause = f"The measurement model has a parameter {name} too."
            raise InputError(cause, f"Rename it in {self.model.title}.")
        value = self.settings.lock.get(name)
        return None if value is None else self.noise.validate_dispersion(value)

    @cached_property
    def condition_limits(self) -> dict[str, Limits]:
        """`settings.per_condition`, by the conditions' exact names."""
        names = dict.fromkeys(self.observations.experiment.conditions)
        entries = self.settings.per_condition.items()
        return {find_name("condition", name, names): limits for name, limits in entries}

    @cached_property
    def unobservable(self) -> list[str]:
        """The parameters that relative counts cannot show: cell numbers and death."""
        if self.observations.relative_total is None:
            return []
        groups = self.model.parameter_groups
        deaths = [name for group in groups if group.is_death for name in group.parameters]
        return [*self._precursors, *deaths]

    @cached_property
    def precursor_parameters(self) -> list[str]:
        """The precursor numbers that conditions share if their time-0 wells are identical."""
        excluded = {*self.shared, *self.unobservable}
        free = [name for name in self._precursors if self.model.get_parameter(name).default is None]
        return [name for name in free if self.settings.share_n0 and name not in excluded]

    def get_limits(self, condition: str) -> list[Limits]:
        """Return the user's locks and bounds for `condition`: the general ones, then its own.

        General ones do not apply to the parameters that the condition's locks make inactive.
        """
        model, local = self.model, self.condition_limits.get(condition, Limits())
        if condition in self.observations.non_dividing and model.response_parameter:
            local = Limits(local.lock | {model.response_parameter: 0.0}, local.bounds)
        locked = {model.get_parameter(name).name: value for name, value in local.lock.items()}
        inactive = {name.lower() for name in model.find_inactive_parameters(locked)}
        general = remove_limits(self.settings, inactive)
        general.lock.pop(self.noise.dispersion_name or "", None)
        return [general, local]

    def has_totals_only(self, condition: str) -> bool:
        samples = self.observations.conditions[condition]
        return self.model.is_lymphocyte_model and samples.has_totals_only

    def group_by_initial_wells(self, conditions: Sequence[Samples]) -> list[list[Samples]]:
        """Group the `conditions` that share their precursors. Most groups have one member."""

        def get_key(samples: Samples) -> bytes | str:
            is_free = self.precursor_parameters and not self._has_precursor_limits(samples)
            return (samples.time_zero_key if is_free else None) or samples.condition

        return list(group_by(conditions, get_key).values())

    def find_shared_parameters(self, first: Estimate, second: Estimate) -> list[str]:
        """Return the parameters that were fitted with one value for both conditions."""
        pair = [self.observations.conditions[estimate.condition] for estimate in (first, second)]
        indices = [self.model.names.index(name) for name in self.precursor_parameters]
        # Beyond `_MAX_PRECURSOR_GROUPS`, identical time-0 wells do not give equal values.
        is_equal = np.array_equal(first.values[indices], second.values[indices])
        is_shared = is_equal and len(self.group_by_initial_wells(pair)) == 1
        return self.shared + (self.precursor_parameters if is_shared else [])

    def build_problems(self, joint: bool = False) -> tuple[list[Problem], dict[str, InputError]]:
        """Return one problem per separate fit, and the error of each condition that has none."""
        conditions = self.observations.conditions
        errors = {name: find_sample_error(samples) for name, samples in conditions.items()}
        failures = {name: error for name, error in errors.items() if error}
        usable = [samples for name, samples in conditions.items() if name not in failures]
        is_joint, problems = usable and (joint or self.shared), {}
        for group in [usable] if is_joint else [[samples] for samples in usable]:
            problem = self._build_problem(group)
            if error := _find_sample_count_error(problem):
                failures |= {samples.condition: error for samples in group}
            else:
                problems[group[0].condition] = problem
        if is_joint:
            return list(problems.values()), failures
        return [
            self._build_problem(group) if group[1:] else problems[group[0].condition]
            for group in self.group_by_initial_wells([conditions[name] for name in problems])
        ], failures

    def compute_scores(self, fits: Sequence[FittedSamples], coefficient_count: int) -> Scores:
        law_count = self.observations.law_parameter_count
        return score_fits(self.noise, fits, coefficient_count, law_count, self.locked_dispersion)

    def replace_settings(self, **options: Any) -> FitPlan:
        """Return the plan for the same counts and models, with `options` changed."""
        settings = msgspec.structs.replace(self.settings, **options)
        return replace(self, observations=replace(self.observations, settings=settings))

    @property
    def _precursors(self) -> list[str]:
        return [parameter.name for parameter in self.model.parameters if parameter.founders]

    def _build_problem(self, conditions: list[Samples]) -> Problem:
        non_dividing = self.observations.non_dividing
        conditions = [
            remove_background_events(samples) if samples.condition in non_dividing else samples
            for samples in conditions
        ]
        if len(conditions) > 1:
            pairs = zip(conditions, count_copies(conditions), strict=True)
            conditions = [replace(samples, copy_counts=counts) for samples, counts in pairs]
        limits = [self.get_limits(samples.condition) for samples in conditions]
        if total := self.observations.relative_total:
            # The precursor number cancels. Death may not, so it stays free.
            limits = [[*entry, Limits(dict.fromkeys(self._precursors, total))] for entry in limits]
        bounds = resolve_bounds(self.model, conditions, limits)
        parameter_map = build_parameter_map(self.model, bounds, self._build_sharing(conditions))
        dispersion = self.locked_dispersion
        if dispersion is None:
            dispersion = self.noise.get_initial_dispersion(conditions)
        return Problem(self.model, self.noise, tuple(conditions), parameter_map, dispersion)

    def _build_sharing(self, conditions: list[Samples]) -> dict[str, list[Bools]]:
        """Return, by parameter, a mask of `conditions` for each group that shares one value."""
        names = [samples.condition for samples in conditions]
        groups = [group for group in self.group_by_initial_wells(conditions) if len(group) > 1]
        sharing = {name: [np.ones(len(names), bool)] for name in self.shared}
        if 0 < len(groups) <= _MAX_PRECURSOR_GROUPS:
            masks = [np.isin(names, [samples.condition for samples in group]) for group in groups]
            sharing |= dict.fromkeys(self.precursor_parameters, masks)
        return sharing

    def _has_precursor_limits(self, samples: Samples) -> bool:
        """Return whether the user locked the precursors, or bounded them for this condition."""
        general, local = self.get_limits(samples.condition)
        limited = map(self.model.get_parameter, (*general.lock, *local.lock, *local.bounds))
        return not {parameter.name for parameter in limited}.isdisjoint(self.precursor_parameters)


def _find_sample_count_error(problem: Problem) -> InputError | None:
    model, mapping, conditions = problem.model, problem.parameter_map, problem.conditions
    # Time 0 counts as one sample, since it shows only the precursor number.
    count = sum(int((samples.time > 0).sum() + (samples.times[0] == 0)) for samples in conditions)
    # Parameters whose priors can hold them at the simpler model need no samples.
    is_optional = np.array([p.refinement or p.neutral is not None for p in model.parameters])
    indices = mapping.parameter_index[mapping.coefficient_indices[:, 1]]
    free_count = np.count_nonzero(~is_optional[indices])
    # Totals determine few timers, but a few harvests already give their curve.
    is_totals = model.is_lymphocyte_model and all(samples.has_totals_only for samples in conditions)
    if count > free_count or (is_totals and count >= _MIN_TOTALS_HARVESTS * len(conditions)):
        return None
    cause = f"There are too few data: {count} samples for {free_count} free parameters."
    remedy = "Add harvests, or lock or share some parameters."
    return InputError(cause, remedy, code="fit.too_few_samples")
