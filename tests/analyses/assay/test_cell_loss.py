import pandas as pd
import pytest

import lymphofit as lf

CONTROL = [1000, 2000, 4000, 8000]  # 15,000 cells from 4,000 precursors


def select_losses(treated):
    rows = [
        (f"P{donor}", drug, *(count * (1 + donor) + 7 * donor**2 for count in counts))
        for donor in range(3)
        for drug, counts in (("DMSO", CONTROL), ("X", treated))
    ]
    table = pd.DataFrame(rows, columns=["donor", "drug", "Gen 0", "Gen 1", "Gen 2", "Gen 3"])
    return lf.assay(table, by="drug", control="DMSO").verdict.select("assay.cell_loss")


def test_loss_of_half_the_cells_is_reported_although_no_index_changes():
    (loss,) = select_losses([count // 2 + 3 for count in CONTROL])
    assert loss.values["level"] == "X"
    assert [loss.values["cells"], loss.values["cohort"]] == pytest.approx([0.5, 0.5], abs=0.02)


@pytest.mark.parametrize(
    "treated",
    [[3000, 1000, 1000, 2000], [100, 400, 2500, 12_000]],
    ids=["slower division", "more division in a fixed number of events"],
)
def test_change_in_division_is_no_loss(treated):
    assert select_losses(treated) == []
