import numpy as np
import pandas as pd
import pytest

from lymphofit import read_events
from lymphofit.analyses.modes.ratio import check_ratio, rank_references
from tests.assertions import raises_input_error


@pytest.fixture(scope="module")
def cells():
    """A two-state marker that scales with cell size, each kind of reference, and the states."""
    rng, n = np.random.default_rng(0), 20_000
    size, active, other = rng.lognormal(5, 0.7, n), *(rng.random((2, n)) < 0.4)
    channels = {
        "marker": size * np.where(active, 6, 1),
        "unrelated": rng.lognormal(5, 0.7, n),
        "two peaks": size * np.where(other, 100, 1),
        "size": size,
    }
    frame = pd.DataFrame(channels) * rng.lognormal(0, 0.15, (n, 4))
    return read_events(frame.assign(noise=rng.normal(0, 1, n), Time=np.arange(n))), active


def test_diagonal_gate_separates_states_independently_of_size(cells):
    events, active = cells
    ratio = check_ratio(events["marker"], events["size"], threshold=400)
    assert (ratio.after.verdict, ratio.effect) == ("bimodal", "sharpens")
    assert ratio.splits["diagonal"].share_active == pytest.approx(active.mean(), abs=0.002)
    assert ratio.splits["diagonal"].information < 0.005 < 0.1 < ratio.splits["vertical"].information


def test_references_are_ranked_and_imported_peaks_do_not_count(cells):
    ranking = rank_references(cells[0], "marker")
    assert ranking.reference[0] == "size"
    assert dict(zip(ranking.reference, ranking.effect, strict=True)) == {
        "size": "sharpens",
        "unrelated": "no gain",
        "noise": "loses events",
        "two peaks": "imports peaks",
    }


def test_ranking_subsamples_many_events():
    size, noise = np.random.default_rng(0).lognormal(5, [[0.7], [0.15]], (2, 40_000))
    events = read_events(pd.DataFrame({"marker": size * noise, "size": size}))
    assert rank_references(events, "marker").effect.tolist() == ["no gain"]


def test_reference_states_are_flagged_as_imported_peaks(cells):
    assert check_ratio(cells[0]["size"], cells[0]["marker"]).effect == "imports peaks"


def test_ratio_of_small_integers_is_unimodal():
    marker, reference = np.random.default_rng(0).lognormal(1.7, 0.4, (2, 50_000)).round()
    assert check_ratio(marker, reference).after.verdict == "unimodal"


def test_channels_of_different_lengths_are_rejected(cells):
    with raises_input_error("modes.unequal_lengths", "20,000", "100"):
        check_ratio(cells[0]["marker"], cells[0]["size"][:100])
