"""A ranking of fits to the same counts, with its tables and its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lymphofit.analyses.compare import sharing
from lymphofit.analyses.compare.constraints import describe_constraints
from lymphofit.analyses.compare.messages import MESSAGES
from lymphofit.analyses.fit.design import describe_design
from lymphofit.analyses.fit.result import FitResult
from lymphofit.findings import Finding
from lymphofit.formatting import capitalise
from lymphofit.inference.estimate import AT_BOUND, LOCKED
from lymphofit.measurement.noise import find_noise
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

DECISIVE_BIC_GAP = 10  # beyond which the runner-up has practically no support
_MAX_SHARING_ROWS = 8  # choices of sharing in the summary table


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Fits to the same counts, ranked by BIC, as `compare` returns them.

    Attributes
    ----------
    verdict
        The headline and the findings, as printed.
    fits, table
        Each `FitResult`, the best first; and a row of scores for each.
    ideal
        The scores of a response model that matches every sample mean, by measurement model.
    epsilon
        The estimates of the best 3F fit, from a quarter to four times its ε.
    """

    fits: tuple[FitResult, ...]
    compares_sharing: bool
    exclusions: tuple[Finding, ...]  # on the candidates that are not ranked
    epsilon_fits: tuple[FitResult, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """model, noise, k, aicc, bic, scored_as, log_likelihood, shared, and the weights."""
        scores = ("k", "aicc", "bic", "scored_as", "log_likelihood")
        table = pd.DataFrame(
            {"model": fit.model.name, "noise": fit.noise.name}
            | {name: getattr(fit.scores, name) for name in scores}
            | {"shared": " ".join(fit.settings.share)}
            for fit in self.fits
        )
        for criterion in ("aicc", "bic"):
            table[f"delta_{criterion}"] = delta = table[criterion] - table[criterion].min()
            table[f"{criterion}_weight"] = np.exp(-delta / 2) / np.exp(-delta / 2).sum()
        return table

    @cached_property
    def ideal(self) -> pd.DataFrame:
        """Kan 2016's ideal response model, which matches every mean with k = 1%, 5% or 10% of n."""
        best, rows = self.fits[0], []
        problems, _ = best.plan.build_problems(self.compares_sharing)
        groups = [problem.conditions for problem in problems]
        means = [[(samples, samples.mean) for samples in group] for group in groups]
        for noise in ("3f", "ssr", "lvs"):
            plan = replace(best.plan, noise_type=find_noise(noise))
            plan = plan.replace_settings(noise=noise, lock={})
            for percent in (1, 5, 10):
                scores = plan.compute_scores(means, round(percent / 100 * best.scores.n))
                rows.append((noise, percent, scores.k, scores.aicc, scores.bic))
        return pd.DataFrame(rows, columns=["noise", "percent_of_points", "k", "aicc", "bic"])

    @cached_property
    def epsilon(self) -> pd.DataFrame:
        """Each estimate under each ε."""
        tables = [fit.parameters.assign(epsilon=fit.scale.epsilon) for fit in self.epsilon_fits]
        columns = ["epsilon", "condition", "parameter", "estimate", "status"]
        if not tables:
            return pd.DataFrame(columns=columns)
        return pd.concat(tables, ignore_index=True)[columns]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """By fit: whether each tested parameter group may differ between conditions."""
        return sharing.tabulate_differences(self.fits) if self.compares_sharing else pd.DataFrame()

    @cached_property
    def labels(self) -> list[str]:
        """What distinguishes each fit from the others."""
        models = [*map(sharing.format_model_pair, self.fits)]
        if self.differences.empty:
            return models
        changes = sharing.format_change_labels(self.differences)
        if len(set(models)) == 1:
            return changes
        return [f"{model} with {change}" for model, change in zip(models, changes, strict=True)]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """`table` with headings for display."""
        models, differences = [*map(sharing.format_model_pair, self.fits)], self.differences
        columns = {
            **({"Model": models} if differences.empty or len(set(models)) > 1 else {}),
            **{capitalise(key): np.where(differences[key], "differs", "-") for key in differences},
            "Parameters": self.table["k"],
            "BIC behind the best": self.table["delta_bic"].round(1),
            "Support (%)": (100 * self.table["bic_weight"]).round(1),
            "AICc behind the best": self.table["delta_aicc"].round(1),
        }
        return pd.DataFrame(columns)

    @cached_property
    def verdict(self) -> Verdict:
        headline, *findings = self._collect_findings()
        return build_verdict([headline], findings, MESSAGES)

    def build_summary_table(self) -> pd.DataFrame:
        return self.ranking.head(_MAX_SHARING_ROWS if self.compares_sharing else len(self.fits))

    def _collect_findings(self) -> Iterator[Finding]:
        if self.differences.empty:
            yield Finding("compare.best_model", "answer", label=self.labels[0])
        else:
            yield from sharing.describe_sharing(self.fits, self.differences)
        yield describe_design(self.fits[0].plan, self.fits[0].conditions)
        if unconverged := [
            label
            for label, fit in zip(self.labels, self.fits, strict=True)
            if not all(estimate.converged for estimate in fit.estimates)
        ]:
            yield Finding("compare.not_converged", "warning", labels=unconverged)
        yield from self.exclusions
        for name, cause in self.fits[0].failures.items():
            yield Finding("compare.condition_failed", "warning", condition=name, cause=cause)
        yield from describe_constraints(self.fits)
        yield from self._describe_ranking()
        if self.epsilon_fits:
            yield from self._describe_epsilon_sensitivity()

    def _describe_ranking(self) -> Iterator[Finding]:
        table = self.table
        if len(table) > 1:
            gap, weight = float(table["delta_bic"][1]), float(table["bic_weight"][0])
            lead = {"runner_up": self.labels[1], "gap": gap}
            if gap >= DECISIVE_BIC_GAP:
                yield Finding("compare.clear_lead", "answer", **lead)
            else:
                yield Finding("compare.no_clear_lead", "warning", **lead, weight=weight)
        if index := table["aicc"].argmin():
            yield Finding("compare.aicc_disagrees", "note", label=self.labels[index])
        if (table["scored_as"] != table["noise"]).any():
            yield Finding("compare.scored_as_ssr", "note")

    def _describe_epsilon_sensitivity(self) -> Iterator[Finding]:
        model, keys = self.epsilon_fits[0].model, ["condition", "parameter"]
        centres = [model.get_parameter(group.centre) for group in model.parameter_groups]
        timers = [centre.name for centre in centres if centre.unit == "h" and not centre.refinement]
        rows = self.epsilon[self.epsilon["parameter"].isin(timers)]
        # A timer that is locked, or on a bound under every ε, cannot move.
        is_free = ~rows["status"].isin([LOCKED, AT_BOUND])
        rows = rows[is_free.groupby([rows[key] for key in keys]).transform("any")]
        if len(ranges := rows.groupby(keys)["estimate"].agg(["min", "max"])):
            changes = ranges["max"] / ranges["min"] - 1
            values = {"median_change": float(changes.median()), "max_change": float(changes.max())}
            label = model.get_parameter(changes.idxmax()[1]).label
            yield Finding("compare.epsilon_sensitivity", "note", **values, label=label)
