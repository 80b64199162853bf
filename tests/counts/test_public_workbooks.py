from io import StringIO

import pandas as pd
import pytest

from lymphofit.counts import read_counts, read_parameter_ranges

NAMES = "ced-cd4-block-il2 destiny-sample drug-dv23003-csa drug-dv24003-rapa-mpa ex127 mr55-bcl2i"


def read_tidy_csv(source):
    return pd.read_csv(source, dtype={"condition": str, "time": float})


@pytest.mark.parametrize("name", [*NAMES.split(), "mr70", "sh1119"])
def test_workbook_converts_to_its_tidy_table(shared, run, name):
    converted = run("convert", shared / f"data/counts/{name}.xlsx")
    expected = read_tidy_csv(shared / f"data/counts/tidy/{name}.csv")
    pd.testing.assert_frame_equal(read_tidy_csv(StringIO(converted.out)), expected, rtol=1e-9)


def test_prism_export_equals_its_template(shared):
    expected = read_tidy_csv(shared / "data/counts/tidy/mr70.csv").replace(
        "Bax/Bak KO", "BaxBak KO"
    )
    counts = read_counts(shared / "data/counts/mr70-prism-export.xlsx")
    pd.testing.assert_frame_equal(counts, expected, rtol=1e-8)


def test_annotated_example_workbook_is_read(shared):
    counts = read_counts(shared / "data/counts/destiny-format-explained.xlsx")
    assert (len(counts), set(counts["group"])) == (134, set(range(5)))


def test_ranges_file_gives_locks_and_bounds(shared):
    ranges = read_parameter_ranges(shared / "data/counts/destiny-sample-ranges.xls", list("abc"))
    locked = {"die0_median": 600, "die0_sigma": 0.01, "div_sigma": 0.14, "activated": 1}
    assert ranges.lock["b"] == locked | {"n0": 6557}
    assert ranges.bounds["a"]["destiny_mean"] == (6, 15)
    assert ranges.bounds["c"]["destiny_sd"] == (0.3, 2.5)
    assert (len(ranges.bounds["a"]), ranges.share) == (7, ())
