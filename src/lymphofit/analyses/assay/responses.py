"""Each unit's response against its own background, and its suppression against its own control."""

from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.culture_sampler import CultureSampler, Draws
from lymphofit.analyses.assay.design import AssayDesign
from lymphofit.analyses.assay.sampling import Interval, summarise_draws
from lymphofit.analyses.assay.settings import DYE_LOW, ResponderRule
from lymphofit.analyses.assay.titration import summarise_titration
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.arrays import Ints

QUANTITIES: list[str] = ["stimulation_index", "background_subtracted", "percent_suppression"]


def estimate_responses(
    wells: AssayWells, design: AssayDesign, statistic: str, rule: ResponderRule
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each unit and level, and a summary of each unit's titration.

    The stimulation index and the background subtraction are of the dye-low fraction, and the
    suppression is of `statistic`.
    """
    sampler, responses, titrations = CultureSampler(wells), [], []
    for (within, unit), cultures in design.cultures.groupby(["within", "unit"], sort=False):
        keys = {"within": within, "unit": unit}
        suppressions = _draw_suppressions(sampler, cultures, statistic)
        for level, repeats in cultures.groupby("level", sort=False):
            rows, position = sampler.find_rows(repeats["condition"]), repeats["position"].iloc[0]
            if design.is_control_background and position == 0:
                continue
            suppression = Interval(0, 0, 0) if suppressions and position == 0 else Interval()
            if position in suppressions:
                suppression = summarise_draws(*suppressions[position])
            backgrounds = sorted(set().union(*repeats["backgrounds"]))
            row = keys | {"level": level, "position": position, "wells": rows.size}
            row |= _compare_with_background(sampler, rows, backgrounds, rule)
            responses.append(row | name_limits("percent_suppression", suppression))
        if design.settings.dose and len(suppressions) > 1:
            estimates, draws = map(np.array, zip(*suppressions.values(), strict=True))
            area, dose_50 = summarise_titration(np.array([*suppressions]), estimates, draws)
            row = keys | name_limits("auc", area) | name_limits("dose_50", dose_50)
            titrations.append(row | {"dose_count": len(suppressions)})
    return pd.DataFrame(responses), pd.DataFrame(titrations)


def _draw_suppressions(
    sampler: CultureSampler, cultures: pd.DataFrame, statistic: str
) -> dict[float, Draws]:
    """Return the % suppression of one unit's `cultures` by position, in ascending order."""
    if not (controls := sorted(set().union(*cultures["controls"]))):
        return {}
    control, suppressions = sampler.draw_mean(statistic, sampler.find_rows(controls)), {}
    for position, repeats in cultures[cultures["position"] > 0].groupby("position"):
        treated = sampler.draw_mean(statistic, sampler.find_rows(repeats["condition"]))
        if control.estimate > 0 and not np.isnan(treated.estimate):
            estimate = 100 * (1 - treated.estimate / control.estimate)
            suppressions[position] = Draws(estimate, 100 * (1 - treated.values / control.values))
    return suppressions


def name_limits(name: str, interval: Interval) -> dict[str, float]:
    """Return `interval` as the columns `name`, `name_lower` and `name_upper`."""
    return dict(zip([name, f"{name}_lower", f"{name}_upper"], interval, strict=True))


def _compare_with_background(
    sampler: CultureSampler, rows: Ints, backgrounds: list[str], rule: ResponderRule
) -> dict[str, Any]:
    index, difference, is_responder, background_value = Interval(), Interval(), None, np.nan
    if backgrounds:
        response = sampler.draw_mean(DYE_LOW, rows)
        background_rows = sampler.find_rows(backgrounds)
        background = sampler.draw_mean(DYE_LOW, background_rows, rows)
        background_value = background.estimate
        # A background without divided events counts as half of one, and sets no upper limit.
        half_event = 0.5 / sampler.wells.events[background_rows].sum()
        ratio = response.estimate / max(background_value, half_event)
        index = summarise_draws(ratio, response.values / background.values)
        index = index._replace(upper=np.inf) if background_value < half_event else index
        difference = summarise_draws(
            response.estimate - background_value, response.values - background.values
        )
        is_large = ratio >= rule.min_stimulation_index and difference.estimate >= rule.min_dye_low
        is_responder = bool(is_large and index.lower > 1)
    row = {
        DYE_LOW: sampler.wells.get_estimates(DYE_LOW)[rows].mean(),
        "background": background_value,
    }
    row |= name_limits("stimulation_index", index) | name_limits(
        "background_subtracted", difference
    )
    return row | {"responder": is_responder}
