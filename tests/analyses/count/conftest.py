import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.count.plates import TIME_COURSE, PlateBuilder


@pytest.fixture
def plate(tmp_path):
    return PlateBuilder(tmp_path)


@pytest.fixture(scope="session")
def true_counts():
    rows = [
        ("IL-2", float(time), replicate, generation, (8000 + 200 * time) * fraction)
        for time, fractions in TIME_COURSE.items()
        for replicate in (1, 2)
        for generation, fraction in enumerate(np.pad(fractions, (0, 7 - len(fractions))))
    ]
    return pd.DataFrame(rows, columns=["condition", "time", "replicate", "group", "count"])


@pytest.fixture(scope="session")
def raw_directory(true_counts, tmp_path_factory):
    """A directory with the simulated FCS files of `true_counts`."""
    directory = tmp_path_factory.mktemp("raw")
    for name, content in lf.raw_experiment(true_counts).items():
        (directory / name).write_bytes(content)
    return directory
