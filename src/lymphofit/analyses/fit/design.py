"""The design of a fit as it was understood: its reference, and what was pooled and left out."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import pandas as pd

from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.scope import is_non_dividing
from lymphofit.counts import Experiment, Wells
from lymphofit.counts.summary import summarise_reading
from lymphofit.findings import Finding
from lymphofit.inference.estimate import Estimate
from lymphofit.metadata.control_conditions import classify_conditions
from lymphofit.metadata.factors import infer_control_condition, infer_factors

type ReferenceReason = Literal["named", "vehicle", "control", "lowest_dose", "first"]


class Reference(NamedTuple):
    condition: str
    reason: ReferenceReason


def select_reference(plan: FitPlan, estimates: Sequence[Estimate]) -> Reference | None:
    """Return the user's control, or else the vehicle or another stimulated control."""
    if plan.control is not None:
        return Reference(plan.control, "named")
    if not estimates[0].uncertainty or plan.observations.experimental_unit:
        return None
    by_name = {estimate.condition: estimate for estimate in estimates}
    reference = _infer_reference(plan.observations.experiment.covariates.loc[list(by_name)])
    is_usable = reference and not is_non_dividing(plan.model, by_name[reference.condition])
    return reference if is_usable else None


def _infer_reference(covariates: pd.DataFrame) -> Reference | None:
    kinds = classify_conditions(covariates)
    if len(kinds := kinds[kinds != "unstimulated"]) < 2:
        return None
    # Each genotype or stimulus may have a vehicle, so that only narrows the choice.
    candidates = kinds.index[kinds == "vehicle"].tolist() or kinds.index.tolist()
    factors = infer_factors(covariates, candidates)
    if (name := infer_control_condition(candidates, factors)) is None:
        return None
    if kinds[name] not in ("", "zero"):
        return Reference(name, "vehicle" if kinds[name] == "vehicle" else "control")
    dosed = [factor.doses for factor in factors if factor.doses]
    is_lowest = not any(0 <= dose < doses[name] for doses in dosed for dose in doses.values())
    return Reference(name, "lowest_dose" if dosed and is_lowest else "first")


def describe_design(
    plan: FitPlan, conditions: Sequence[str], reference: Reference | None = None
) -> Finding:
    """Return the design line of a fit of `conditions`."""
    experiment, unit = plan.observations.included, plan.observations.experimental_unit
    return Finding(
        "fit.design",
        "design",
        conditions=list(conditions),
        unit=unit,
        unit_count=experiment.covariates.loc[list(conditions), unit].nunique() if unit else 1,
        reference=reference and reference.condition,
        reason=reference and reference.reason,
        **summarise_wells(experiment, conditions, plan.settings.exclude),
    )


def summarise_wells(
    experiment: Experiment, conditions: Collection[str], exclusions: Sequence[Wells]
) -> dict[str, Any]:
    """Return the values of `format_wells`. Of `experiment`, only `conditions` were analysed."""
    wells = experiment.counts[["condition", "time", "replicate"]].drop_duplicates()
    sizes = wells[wells["condition"].isin(conditions)].groupby(["condition", "time"]).size()
    # Whole conditions are named, and other omissions are counted.
    names = [name for omission in experiment.omissions for name in omission.conditions]
    omissions = tuple(omission for omission in experiment.omissions if not omission.conditions)
    used = set(conditions)
    return summarise_reading(replace(experiment, omissions=omissions)) | {
        "well_range": [int(sizes.min()), int(sizes.max())],
        "left_out": names + [name for name in experiment.conditions if name not in used],
        "exclusions": [*map(str, exclusions)],
    }
