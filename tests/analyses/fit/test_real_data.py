"""Fits to public workbooks, against optima and scores that were computed independently."""

import pandas as pd
import pytest

import lymphofit as lf

BOUNDS = {
    **{"n0": (300, 50_000), "div0_median": (10, 150), "div0_sigma": (0.03, 1)},
    **{"destiny_median": (10, 300), "destiny_sigma": (0.03, 1.5)},
    **{"die_median": (20, 1000), "die_sigma": (0.03, 2), "div_time": (5, 40)},
}


@pytest.fixture(scope="module")
def read_tidy(shared):
    return lambda name: lf.read_counts(shared / f"data/counts/tidy/{name}.csv")


def compute_rss(counts, result):
    wells = counts.merge(result.predictions, on=["condition", "time", "group"])
    return ((wells["count"] - wells["predicted"]) ** 2).groupby(wells["condition"]).sum()


@pytest.mark.parametrize("bounds", [BOUNDS, None])
@pytest.mark.parametrize("seed", range(10))
def test_search_reaches_every_reference_optimum(shared, read_tidy, seed, bounds):
    optima = pd.read_csv(shared / "reference/cyton2_best_fits.csv", index_col=1)
    for name, best in optima.groupby("name"):
        counts = read_tidy(name)
        options = {"model": "cyton2", "epsilon": 50, "share_n0": False, "intervals": "none"}
        options |= {"bounds": bounds, "seed": seed, "jobs": 1}
        result = lf.fit(counts, noise="ssr", **options)
        assert (compute_rss(counts, result) / best["rss"]).max() < 1.005
        samples = lf.fit(counts, **options).samples
        squares = (samples["residual"] ** 2).groupby(samples["condition"]).sum()
        assert (squares / best["stabilised_ss"]).fillna(0).max() < 1.005


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("conditions", "best", "div_time"),
    [(["N4", "aCD27", "aCD28"], 8.2535e7, 10.75), (None, 1.2293e9, 9.09)],
)
def test_joint_fit_reaches_reference_optimum(read_tidy, conditions, best, div_time, seed):
    counts = read_tidy("ex127")
    result = lf.fit(
        counts, "cyton2", "ssr", condition=conditions, share="div_time", bounds=BOUNDS, seed=seed
    )
    assert compute_rss(counts, result).sum() < 1.005 * best
    assert result.values("N4")["div_time"] == pytest.approx(div_time, abs=0.03)


def test_scores_and_ranking_match_the_paper(read_tidy):
    table = lf.compare(read_tidy("bimko"), ["cyton2", "cyton", "admbp"], epsilon=50).table
    aicc = table.set_index(["model", "noise"])["aicc"]
    expected = {"cyton": (7737, 10373), "admbp": (7860, 12221), "cyton2": (7699, 10169)}
    for model, scores in expected.items():
        assert table.query("model == @model")["noise"].tolist() == ["3f", "ssr", "lognormal", "lvs"]
        for noise, score in zip(("3f", "ssr"), scores, strict=True):
            assert 0.99 * score < aicc[model, noise] < 1.001 * score
    no_offsets = lf.fit(read_tidy("bimko"), "cyton2", lock={"kappa": 0}, epsilon=50)
    assert no_offsets.scores.aicc == pytest.approx(11457, rel=1e-3)


def test_3f_fits_weak_condition_better_than_ssr(read_tidy):
    def compute_error(noise):
        shared = ["n0", "div_time", "die_median", "die_sigma"]
        options = {"epsilon": 50, "condition": ["N4", "aCD27 + aCD28 + IL-12"], "share": shared}
        result = lf.fit(read_tidy("ex127"), "cyton2", noise, **options)
        weak = result.samples.query("condition == 'N4'")
        return (weak["predicted"] - weak["mean"]).abs().sum() / weak["mean"].sum()

    assert (compute_error("3f"), compute_error("ssr")) == pytest.approx((0.42, 0.53), abs=0.03)


def test_ranges_file_sets_bounds_and_locks(shared):
    workbook = shared / "data/counts/destiny-sample.xlsx"
    result = lf.fit(workbook, ranges=workbook.with_name("destiny-sample-ranges.xls"), starts=8)
    locked = result.parameters.query("status == 'locked' and condition == '5000'")
    values = locked.set_index("parameter")["estimate"]
    assert result.model.name == "cyton"
    assert values[["die0_median", "die0_sigma", "div_sigma"]].tolist() == [600, 0.01, 0.14]
