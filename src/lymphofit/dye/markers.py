"""Each event's generation, and the quartiles of other markers in each generation."""

import numpy as np
import pandas as pd

from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.wells import CellReader

QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
_MIN_EVENT_COUNT = 10  # the median of fewer is mostly that of the neighbouring peaks' tails


def compute_cell_probabilities(reader: CellReader, last: int, well: AssessedWell) -> pd.DataFrame:
    """Return a row for each cell, indexed by its row in the file, and a column per generation."""
    assert well.peaks
    events, is_cell, _ = reader.read_cells(well.sample)
    dye = events[reader.dye][is_cell]
    probabilities = well.peaks.compute_probabilities(dye.to_numpy(), last)
    return pd.DataFrame(probabilities, dye.index.rename("event")).rename_axis(columns="generation")


def compute_marker_quartiles(reader: CellReader, last: int, well: AssessedWell) -> list[tuple]:
    """Return rows of marker, generation, event count and `QUARTILES`.

    Each event is weighted by its probability of being in the generation.
    """
    assert well.peaks
    events, is_cell, _ = reader.read_cells(well.sample)
    dye, levels = events[reader.dye].to_numpy(), np.array(list(QUARTILES.values()))
    rows = []
    for marker in reader.markers:
        values = events[marker].to_numpy()
        cells = np.flatnonzero(is_cell & np.isfinite(values))
        cells = cells[np.argsort(values[cells])]
        cumulative = np.cumsum(well.peaks.compute_probabilities(dye[cells], last), axis=0)
        for generation, total in enumerate(cumulative[-1] if len(cells) else []):
            if total >= _MIN_EVENT_COUNT:
                indices = np.searchsorted(cumulative[:, generation], total * levels)
                rows.append((str(marker), generation, round(total), *values[cells[indices]]))
    return rows
