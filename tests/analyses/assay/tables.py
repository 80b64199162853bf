"""Tables of cells per generation whose statistics are known."""

import numpy as np
import pandas as pd

GENERATIONS = np.arange(7)
CLONE_GENERATIONS = np.array([0, 0.1, 0.2, 0.3, 0.2, 0.1, 0.1])  # of the precursors that divide
MEAN_DIVISIONS = 3.3
COLUMNS = [f"Gen {generation}" for generation in GENERATIONS]


def build_well(frequency, rng=None, precursor_count=4000, sd=0.05):
    """Return the cells of a well whose division index is 3.3 × `frequency`; exact without `rng`."""
    frequency *= rng.lognormal(0, sd) if rng else 1
    precursors = precursor_count * np.append(1 - frequency, frequency * CLONE_GENERATIONS[1:])
    cells = (rng.poisson(precursors) if rng else precursors) * 2**GENERATIONS
    return dict(zip(COLUMNS, cells, strict=True))


def build_table(column, frequencies, donor_count=4, replicate_count=1, seed=0, **options):
    """Return a well for each donor, level of `frequencies` and replicate. Donors differ."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"donor": f"P{donor}", column: level}
        | build_well(frequency * (1 - 0.3 * donor / donor_count), rng, **options)
        for donor in range(donor_count)
        for level, frequency in frequencies.items()
        for _ in range(replicate_count)
    )


def compute_dye_low(table):
    return 1 - table["Gen 0"] / table[COLUMNS].sum(axis=1)


def compute_division_index(table):
    precursors = table[COLUMNS] / 2.0**GENERATIONS
    return precursors @ GENERATIONS / precursors.sum(axis=1)
