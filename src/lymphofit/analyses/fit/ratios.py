"""Each condition's ratios to a control: of its parameters, and of its total cell numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.inference.contrasts import (
    Contrast,
    compute_contrast,
    compute_count_contrasts,
    compute_joint_p_value,
)
from lymphofit.inference.curves import linearise_model
from lymphofit.inference.estimate import LOCKED, Estimate
from lymphofit.stats.multiplicity import adjust_p_values

_COLUMNS = ["condition", "parameter", *Contrast._fields, "question", "p_question"]
_INCIDENTAL_WEIGHT = 0.2  # in Holm's method, of a test that is no aim, such as the plated number


def compute_parameter_ratios(
    plan: FitPlan, estimates: Sequence[Estimate], control: str
) -> pd.DataFrame:
    """Return each free parameter's ratio with its 95% limits, and its group as `question`.

    `p_question` tests the whole group, adjusted by Holm's method for all groups in all conditions.
    `p_adjusted` is small only for a parameter whose own `p` is small too.
    """
    reference = next(estimate for estimate in estimates if estimate.condition == control)
    treated = [estimate for estimate in estimates if estimate is not reference]
    rows = [row for estimate in treated for row in _build_rows(plan, estimate, reference)]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"p": float, "p_question": float})
    groups = table.groupby(["condition", "question"], sort=False)
    first = groups[["parameter", "p_question"]].first()
    weights = np.array([_get_weight(plan, name) for name in first["parameter"]])
    adjusted = adjust_p_values(first["p_question"].to_numpy(), weights)[groups.ngroup().to_numpy()]
    table.insert(_COLUMNS.index("p") + 1, "p_adjusted", np.maximum(adjusted, table["p"]))
    return table.assign(p_question=adjusted)


def compute_cell_ratios(plan: FitPlan, estimates: Sequence[Estimate], control: str) -> pd.DataFrame:
    """Return each condition's ratio of total cells, at the harvest with the smallest p.

    Many sets of timers give the same curve, so this can be significant where no timer is.
    """
    model, samples = plan.model, plan.observations.conditions
    reference = next(estimate for estimate in estimates if estimate.condition == control)
    rows, has_totals = [], model.is_lymphocyte_model and not plan.observations.relative_total
    for treated in estimates:
        times = np.intersect1d(samples[treated.condition].times, samples[control].times)
        if treated is reference or not times.size or not has_totals:
            continue
        cells, control_cells = (
            linearise_model(model, fit.values, times, ["total"], fit.uncertainty.covariance)[:, 0]
            for fit in (treated, reference)
            if fit.uncertainty
        )
        contrasts = compute_count_contrasts(treated, cells, reference, control_cells)
        time, best = min(zip(times, contrasts, strict=True), key=lambda pair: pair[1].p)
        rows.append((treated.condition, time, *best, min(best.p * times.size, 1)))
    table = pd.DataFrame(rows, columns=["condition", "time", *Contrast._fields, "p_adjusted"])
    return table.assign(p_adjusted=adjust_p_values(table["p_adjusted"].to_numpy(float)))


def _get_weight(plan: FitPlan, name: str) -> float:
    parameter = plan.model.get_parameter(name)
    is_incidental = plan.settings.tests == "timers" and (parameter.founders or parameter.refinement)
    return _INCIDENTAL_WEIGHT if is_incidental else 1.0


def _build_rows(plan: FitPlan, treated: Estimate, control: Estimate) -> Iterator[tuple]:
    model, excluded = plan.model, plan.find_shared_parameters(treated, control) + plan.unobservable
    groups = model.parameter_groups if plan.settings.tests == "timers" else ()
    group_names = {name: group.name for group in groups for name in group.parameters}
    indices_by_group: dict[str, list[int]] = {}
    for index, name in enumerate(model.names):
        if LOCKED not in (treated.status[index], control.status[index]) and name not in excluded:
            indices_by_group.setdefault(group_names.get(name, name), []).append(index)
    for group, indices in indices_by_group.items():
        contrasts = [
            compute_contrast(treated, control, index, model.parameters[index].fraction)
            for index in indices
        ]
        p_values = np.array([contrast.p for contrast in contrasts])
        joint_p = compute_joint_p_value(treated, control, indices, p_values)
        for index, contrast in zip(indices, contrasts, strict=True):
            yield treated.condition, model.names[index], *contrast, group, joint_p
