"""A finished fit: its verdict, its tables and its predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.analyses.fit.changes import ControlComparison
from lymphofit.analyses.fit.descriptions import describe_estimates
from lymphofit.analyses.fit.design import Reference, describe_design, select_reference
from lymphofit.analyses.fit.diagnostics import check_reliability, collect_diagnostics
from lymphofit.analyses.fit.estimate_text import (
    ESTIMATE_FIELDS,
    add_display_columns,
    build_overview_table,
)
from lymphofit.analyses.fit.messages import MESSAGES
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.ratios import compute_cell_ratios, compute_parameter_ratios
from lymphofit.analyses.fit.scope import describe_scope, is_non_dividing
from lymphofit.analyses.fit.serialisation import restore_fit, store_fit
from lymphofit.analyses.fit.settings import Settings
from lymphofit.arrays import Floats, Group
from lymphofit.counts import Experiment
from lymphofit.counts.experiment import Name
from lymphofit.errors import InputError, find_name
from lymphofit.files.output_directory import write_file
from lymphofit.findings import Finding
from lymphofit.inference.curves import attach_bands, compute_curves, linearise_model, validate_times
from lymphofit.inference.estimate import LOCKED, Estimate, Interval
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.inference.quantities import compute_quantities
from lymphofit.inference.scores import Scores
from lymphofit.labels import Command, Labels, Setting, format_python_label
from lymphofit.measurement.noise import NoiseModel, ThreeFactor
from lymphofit.measurement.samples import Samples
from lymphofit.metadata.factors import Factor, infer_factors
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict
from lymphofit.response import ResponseModel
from lymphofit.storage import convert_load_errors, read_document
from lymphofit.storage.documents import resolve_result_file
from lymphofit.storage.schema import SavedFit

_NO_INTERVAL = Interval(np.nan, np.nan)


@dataclass(frozen=True, repr=False)
class FitResult(Result):
    """The estimates of one response model under one measurement model, as `fit` returns them.

    Attributes
    ----------
    verdict
        The headline and the findings, as printed.
    parameters, predictions, samples, quantities, ratios
        DataFrames of the estimates and of what follows from them.
    scores
        `n`, `k`, `log_likelihood`, `aicc` and `bic`.
    conditions, failures
        The names of the fitted conditions; and for each other one, why it could not be fitted.
    experiment, settings
        The counts as they were read, and all options.
    """

    plan: FitPlan
    estimates: tuple[Estimate, ...]
    scores: Scores
    failures: dict[str, str]

    @property
    def experiment(self) -> Experiment:
        """The counts as they were read, with their covariates and any excluded wells."""
        return self.plan.observations.experiment

    @property
    def model(self) -> ResponseModel:
        return self.plan.model

    @property
    def noise(self) -> NoiseModel:
        return self.plan.noise

    @property
    def scale(self) -> ThreeFactor:
        """The noise law, and the scale on which errors are measured."""
        return self.plan.observations.scale

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def conditions(self) -> list[str]:
        return [estimate.condition for estimate in self.estimates]

    @cached_property
    def verdict(self) -> Verdict:
        """The answers; then the warnings, the most serious first; then the notes."""
        headline, *answers = *self._collect_answers(), *describe_scope(self.plan, self.estimates)
        warnings = list(check_reliability(self.plan, self.estimates))
        reasons = {warning.code: warning.values for warning in warnings}
        caveats = [Finding("fit.unreliable", "warning", reasons=reasons)] if warnings else []
        diagnostics = collect_diagnostics(self.plan, self.estimates, self.failures)
        design = describe_design(self.plan, self.conditions, self._reference)
        return build_verdict(
            [headline, *caveats], [*answers, design, *warnings, *diagnostics], MESSAGES
        )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """condition, parameter, estimate, lower, upper, status, and which limits are `open`."""
        rows = [row for estimate in self.estimates for row in self._build_parameter_rows(estimate)]
        return pd.DataFrame(rows, columns=["condition", "parameter", *ESTIMATE_FIELDS])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """condition, time, group, predicted, lower, upper: one row per observed sample."""
        return self.samples[["condition", "time", "group", "predicted", "lower", "upper"]]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The predictions, with each sample's number of `wells` and their `mean`.

        `residual` is in SDs of one well, and `offset` is 3F's estimate of the model's own error.
        """
        return _concat_columns([self._build_sample_columns(*pair) for pair in self.fitted_samples])

    @cached_property
    def quantities(self) -> pd.DataFrame:
        """The mean number of divisions, the peak cell number and its time, with intervals."""
        rows = [
            (estimate.condition, *row)
            for estimate, samples in self.fitted_samples
            for row in compute_quantities(self.model, estimate, samples)
            if row.name == "mean_divisions" or not samples.whole
        ]
        columns = ["condition", "quantity", "estimate", "lower", "upper", "status"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def ratios(self) -> pd.DataFrame | None:
        """Each parameter's ratio to the control's, if the fit was given a `control`."""
        return None if self.plan.control is None else self.reference_ratios

    @cached_property
    def factors(self) -> list[Factor]:
        return infer_factors(self.experiment.covariates, self.conditions)

    @cached_property
    def reference(self) -> str | None:
        """The condition with which the verdict compares: the control, or else an inferred one."""
        return self._reference.condition if self._reference else None

    @cached_property
    def reference_ratios(self) -> pd.DataFrame | None:
        """Each parameter's ratio to that of `reference`."""
        name = self.reference
        return None if name is None else compute_parameter_ratios(self.plan, self.estimates, name)

    @property
    def fitted_samples(self) -> list[tuple[Estimate, Samples]]:
        samples = self.plan.observations.conditions
        return [(estimate, samples[estimate.condition]) for estimate in self.estimates]

    def get_estimate(self, condition: Name | None = None) -> Estimate:
        """Return the estimate of `condition`, which may be omitted if the fit has only one."""
        if condition is not None:
            return self._by_name[find_name("fitted condition", condition, self._by_name)]
        if len(self.estimates) > 1:
            remedy = t"Name one with {Setting('condition')}."
            raise InputError("This fit has several conditions.", remedy, code="fit.no_condition")
        return self.estimates[0]

    def values(self, condition: Name | None = None) -> dict[str, float]:
        """Return one condition's estimates.

        Parameters
        ----------
        condition
            Its name, which may be omitted if the fit has only one condition.

        Returns
        -------
        dict
            The values by parameter name, less those that are inactive or unobservable.
        """
        estimate = self.get_estimate(condition)
        values = dict(zip(self.model.names, estimate.values.tolist(), strict=True))
        status = dict(zip(self.model.names, estimate.status, strict=True))
        inactive = self.model.find_inactive_parameters(values)
        omitted = {name for name in inactive if status[name] == LOCKED}.union(
            self.plan.unobservable
        )
        return {name: value for name, value in values.items() if name not in omitted}

    def predict(
        self, times: ArrayLike, groups: Sequence[Group] | Group | None = None
    ) -> pd.DataFrame:
        """Return the expected counts of every condition, with their bands.

        Parameters
        ----------
        times
            Any times, in hours.
        groups
            Generations, or names such as "total". The default is the observed groups.

        Returns
        -------
        DataFrame
            condition, time, group and `predicted`. `lower` and `upper` bound the curve, and
            `new_lower` and `new_upper` bound the mean of a new set of replicates.
        """
        hours, parts = validate_times(times), []
        requested = [groups] if isinstance(groups, Group) else groups
        for estimate, samples in self.fitted_samples:
            selected = list(samples.groups if requested is None else requested)
            keys = {
                "condition": [estimate.condition] * (hours.size * len(selected)),
                "time": hours.repeat(len(selected)),
                "group": selected * hours.size,
            }
            curves = self.compute_curves(estimate, hours, selected)
            parts.append(keys | {name: curve.ravel() for name, curve in curves.items()})
        return _concat_columns(parts)

    def compute_curves(
        self, estimate: Estimate, times: Floats, groups: Sequence[Group]
    ) -> dict[str, Floats]:
        """Return one condition's `predicted` counts and their bands, each as `[time, group]`."""
        return compute_bands(self.linearise_counts(estimate, times, groups), estimate)

    def linearise_counts(
        self, estimate: Estimate, times: Floats, groups: Sequence[Group]
    ) -> Floats:
        """Return the expected counts and their derivatives, as `[time, group, 1 + parameter]`."""
        samples = self.plan.observations.conditions[estimate.condition]
        model = adapt_model_to_samples(self.model, samples)
        # The observed generations are always included, so that the last one pools as in the data.
        extended = [*groups, *samples.generations]
        covariance = estimate.uncertainty.covariance if estimate.uncertainty else None
        cells = linearise_model(model, estimate.values, times, extended, covariance)
        return cells[:, : len(groups)]

    @staticmethod
    def compute_sample_curves(estimate: Estimate) -> dict[str, Floats]:
        """Return `predicted`, `lower` and `upper` by sample. This needs no response model."""
        sd = errors = None
        if estimate.uncertainty:
            sd, errors = estimate.uncertainty.expected_sd, estimate.uncertainty.error_model
        curves = attach_bands(estimate.expected, sd, errors)
        return {name: curves[name] for name in ("predicted", "lower", "upper")}

    def build_summary_table(self) -> pd.DataFrame:
        return build_overview_table(self.model, self.parameters)

    def to_saved(self, labels: Labels = format_python_label) -> SavedFit:
        verdict = str(self.verdict.relabel(labels))
        return store_fit(self.plan, self.estimates, self.scores, self.failures, verdict)

    @classmethod
    def from_saved(cls, saved: SavedFit, model: ResponseModel | None = None) -> FitResult:
        return cls(*restore_fit(saved, model), saved.failures)

    def to_json(self, labels: Labels = format_python_label) -> bytes:
        return self.to_saved(labels).to_json()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole fit as plain JSON, which `load` reads.

        Parameters
        ----------
        path
            The file to write.
        """
        write_file(path, self.to_json(), inputs=self.experiment.files)

    def _build_parameter_rows(self, estimate: Estimate) -> Iterator[tuple[object, ...]]:
        values, uncertainty = self.values(estimate.condition), estimate.uncertainty
        for index, name in enumerate(self.model.names):
            status, key = estimate.status[index], (estimate.condition, name)
            if name in self.plan.unobservable:
                yield *key, np.nan, np.nan, np.nan, status, "both"
            elif name in values:
                interval = _NO_INTERVAL
                if uncertainty and status != LOCKED:
                    interval = uncertainty.intervals[index]
                yield *key, values[name], *interval[:2], status, interval.open_sides

    def _build_sample_columns(self, estimate: Estimate, samples: Samples) -> dict:
        kappa = estimate.dispersion if isinstance(self.noise, ThreeFactor) else np.nan
        return {
            "condition": [estimate.condition] * estimate.expected.size,
            "time": samples.time,
            "group": samples.group,
            **self.compute_sample_curves(estimate),
            "wells": samples.n,
            "mean": samples.mean,
            "residual": self.scale.compute_misfit(samples, estimate.expected),
            "offset": self.scale.estimate_offsets(samples, estimate.expected, kappa),
        }

    def _collect_answers(self) -> Iterator[Finding]:
        """Return the changes from `reference`, or else the estimates that `describe_scope` omits.

        Non-dividing conditions are compared only with one another.
        """
        model, control = self.model, self.reference
        non_dividing = [name for name, fit in self._by_name.items() if is_non_dividing(model, fit)]
        parameters = add_display_columns(model, self.parameters)
        if control is not None and self.reference_ratios is not None:
            cells = compute_cell_ratios(self.plan, self.estimates, control)
            rows, ratios, cells = (
                table[table["condition"].isin(non_dividing) == (control in non_dividing)]
                for table in (parameters, self.reference_ratios, cells)
            )
            if len(ratios):
                comparison = ControlComparison(model, rows, ratios, cells, control, self.factors)
                return comparison.collect_findings()
        partial = [*non_dividing, *filter(self.plan.has_totals_only, self.conditions)]
        rows = parameters[~parameters["condition"].isin(partial)]
        return describe_estimates(model, rows) if len(rows) else iter(())

    @cached_property
    def _reference(self) -> Reference | None:
        return select_reference(self.plan, self.estimates)

    @cached_property
    def _by_name(self) -> dict[str, Estimate]:
        return {estimate.condition: estimate for estimate in self.estimates}


def load_fit(path: str | PathLike[str], model: ResponseModel | None = None) -> FitResult:
    """Open the fit that is saved at `path`, and reject any other kind of result."""
    with convert_load_errors(file := resolve_result_file(path)):
        entries = read_document(file)
        if entries.get("kind") != "fit":
            cause = "This holds another kind of result."
            raise InputError(cause, t"Open one that {Command('fit')} wrote.", code="fit.other_kind")
        return FitResult.from_saved(msgspec.convert(entries, SavedFit), model)


def compute_bands(cells: Floats, estimate: Estimate) -> dict[str, Floats]:
    """Return `predicted` and its bands from `cells[..., 1 + parameter]`, a linearised count."""
    if uncertainty := estimate.uncertainty:
        return compute_curves(cells, uncertainty.covariance, uncertainty.error_model)
    return compute_curves(cells)


def _concat_columns(parts: list[dict]) -> pd.DataFrame:
    """Join each condition's columns. Lists stay lists, so that groups keep their types."""
    columns = {
        name: [cell for part in parts for cell in part[name]]
        if isinstance(first, list)
        else np.concatenate([part[name] for part in parts])
        for name, first in parts[0].items()
    }
    return pd.DataFrame(columns)
