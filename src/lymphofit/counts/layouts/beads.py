"""Whether the counts beside a column of beads are raw events, or already corrected."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.counts.measurements import Measurements
from lymphofit.counts.scaling import compute_bead_factors, find_bead_columns
from lymphofit.files.tables import HeadedTable, is_number

_MIN_ODDS = 20  # by which one interpretation must explain the replicates better than the other
_NEGLIGIBLE_LOG_SD = 0.1  # bead factors that vary less than this do not affect the fitted times


def needs_bead_correction(
    table: HeadedTable, data: Measurements, entry_rows: Ints, ignored_columns: Collection[int]
) -> bool:
    """Return whether the counts are events: integers that covary with the beads of replicates.

    A bead column that is not among the `ignored_columns` is a treatment.
    """
    added, counted = find_bead_columns(table)
    if counted is None or counted not in ignored_columns:
        return False
    if not any(map(is_number, table.columns[counted])) or data.units or (data.count % 1 > 0).any():
        return False
    wells = _summarise_wells(data, np.log(compute_bead_factors(table, added, counted))[entry_rows])
    if (log_odds := _compute_log_odds(wells)) > np.log(_MIN_ODDS):
        return True
    if log_odds < -np.log(_MIN_ODDS) or not wells["factor"].std() > _NEGLIGIBLE_LOG_SD:
        return False
    cause = f"It is unclear whether the counts have been corrected by {table.headings[counted]!r}."
    remedy = "If they have, delete that column. If not, head them as events, as in 'Gen 0 events'."
    raise table.build_error(cause, remedy, column=counted, code="counts.ambiguous_beads")


def _summarise_wells(data: Measurements, log_factors: Floats) -> pd.DataFrame:
    """Return each well's log `total` and log `factor`. The factor also identifies the well."""
    keys = {"condition": data.condition.codes, "time": data.time, "factor": log_factors}
    if data.replicate:
        keys["replicate"] = data.replicate.codes
    totals = pd.DataFrame(keys | {"total": data.count}).groupby(list(keys))["total"].sum()
    return np.log(totals[totals > 0]).reset_index()


def _compute_log_odds(wells: pd.DataFrame) -> float:
    """Return the log likelihood ratio of the replicates' totals, with the correction to without."""
    harvests = wells.groupby(["condition", "time"])[["total", "factor"]]
    residuals = wells[["total", "factor"]] - harvests.transform("mean")
    raw, corrected = (residuals["total"] ** 2).sum(), (residuals.sum(axis=1) ** 2).sum()
    eps = np.finfo(float).eps
    return float((len(wells) - harvests.ngroups) / 2 * np.log((raw + eps) / (corrected + eps)))
