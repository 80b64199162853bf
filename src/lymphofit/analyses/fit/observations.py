"""An experiment prepared for a fit: samples by condition, and the noise law of their wells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.analyses.fit.settings import Settings
from lymphofit.counts import Experiment
from lymphofit.errors import InputError, find_name, format_truncated_list
from lymphofit.labels import Setting
from lymphofit.measurement.noise.three_factor import PUBLISHED_EPSILON, ThreeFactor
from lymphofit.measurement.power_law import (
    PLAUSIBLE_BETA_RANGE,
    PowerLaw,
    collect_moments,
    fit_power_law,
)
from lymphofit.measurement.sample_builder import build_samples
from lymphofit.measurement.samples import Samples
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.count_units import RELATIVE_UNIT_TOTALS

# Medians of 13 public workbooks: the precursors in a well, and the count whose variance is the
# ε = 50 of Kan 2016.
_TYPICAL_PRECURSOR_COUNT, _BACKGROUND_COUNT = 8000, 10


@dataclass(frozen=True)
class Observations:
    experiment: Experiment  # as read: the noise law comes from all conditions, fitted or not
    settings: Settings
    saved_law: PowerLaw | None = None
    # Flags inferred from the counts. They are not settings, which are reused on other data.
    inferred_pooled: bool | None = None
    non_dividing: frozenset[str] = frozenset()  # names of conditions

    @property
    def last_pooled(self) -> bool | None:
        """Whether the last generation pools the later ones; None if that is only assumed."""
        setting = self.settings.last_pooled
        return self.inferred_pooled if setting is None else setting

    @cached_property
    def included(self) -> Experiment:
        """`experiment` without the excluded wells."""
        return self.experiment.without(self.settings.exclude)

    @cached_property
    def conditions(self) -> dict[str, Samples]:
        """The samples of each condition that is to be fitted."""
        return {name: self._comparable_samples[name] for name in self._requested_names}

    @cached_property
    def relative_total(self) -> float | None:
        """The sum of each well if the counts are relative, and None if they are cell numbers."""
        names = [name for name in self._requested_names if self._is_relative(name)]
        if names and len(names) < len(self._requested_names):
            listed = format_truncated_list(names, 3)
            cause = f"There are shares of each well in {listed}, and cells elsewhere."
            remedy = t"Fit the two kinds apart, with {Setting('condition')}."
            raise InputError(cause, remedy, code="fit.mixed_units")
        return RELATIVE_UNIT_TOTALS[self.experiment.units[names[0]]] if names else None

    @cached_property
    def experimental_unit(self) -> str | None:
        """The column of donors, mice or experiments, if the conditions come from several."""
        covariates = self.included.covariates.loc[list(self.conditions)]
        units = (name for name in covariates if infer_column_role(name) == "unit")
        return next((name for name in units if covariates[name].nunique() > 1), None)

    @cached_property
    def cell_unit(self) -> float:
        """The count that represents one cell, for constants that are in cells.

        Counts may be in cells, thousands or cells per mL, so wells are assumed to be of typical
        size. If the user gives `epsilon`, it is in the unit of the counts, taken to be cells.
        """
        counts = [samples.precursor_count for samples in self._comparable_samples.values()]
        if self.settings.epsilon is not None or not any(counts):
            return 1.0
        return float(np.median([count for count in counts if count])) / _TYPICAL_PRECURSOR_COUNT

    @cached_property
    def law(self) -> PowerLaw:
        if self.saved_law:
            return self.saved_law
        moments = collect_moments(list(self._comparable_samples.values()))
        law = fit_power_law(moments, self.settings.beta, self.cell_unit)
        beta = float(np.clip(law.beta, *PLAUSIBLE_BETA_RANGE))
        return law if beta == law.beta else fit_power_law(moments, beta, self.cell_unit)

    @property
    def law_parameter_count(self) -> int:
        """How many of α and β were estimated from the data."""
        if not self.law.samples_used:
            return 0
        return 2 if self.settings.beta is None else 1

    @cached_property
    def scale(self) -> ThreeFactor:
        """The 3F scale, on which errors are measured whichever measurement model is fitted."""
        law, epsilon = self.law, self.settings.epsilon
        if epsilon is None:
            # A steep law alone would imply more precision near zero than background events allow.
            variance = law.alpha_corrected * (_BACKGROUND_COUNT * self.cell_unit) ** law.beta
            epsilon = max(variance, PUBLISHED_EPSILON * self.cell_unit**2)
        return ThreeFactor(law, epsilon, self.cell_unit)

    @cached_property
    def unscaled_samples(self) -> dict[str, Samples]:
        """Every condition, before relative counts are scaled to `relative_total`."""
        return {samples.condition: samples for samples in build_samples(self.included.counts)}

    @cached_property
    def _requested_names(self) -> list[str]:
        available = self.unscaled_samples
        names = (find_name("condition", name, available) for name in self.settings.condition)
        return list(dict.fromkeys(names) or available)

    @cached_property
    def _comparable_samples(self) -> dict[str, Samples]:
        """All conditions with the same kind of count as the fitted ones: absolute or relative."""
        total, conditions = self.relative_total, {}
        for name, samples in self.unscaled_samples.items():
            if self._is_relative(name) != (total is not None):
                continue
            is_unmarked = samples.generations and name not in self.experiment.pooled
            if is_unmarked and self.last_pooled is False:
                samples = replace(samples, pooled=False)
            conditions[name] = samples if total is None else samples.to_relative_counts(total)
        return conditions

    def _is_relative(self, name: str) -> bool:
        """Return False for named groups, whose fractions only a user's own model can predict."""
        has_generations = bool(self.unscaled_samples[name].generations)
        return has_generations and self.experiment.units.get(name) in RELATIVE_UNIT_TOTALS
