import json

import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.multifit.simulation import simulate_cultures


def load_headline(output_directory, code, outcome):
    """Return the values of the saved headline, which must have `code` and open the output."""
    (headline,) = lf.load(output_directory).verdict.conclusions
    assert (headline.code, outcome.out[:50]) == (code, headline.text[:50])
    return headline.values


def test_study_command_finds_the_simulated_effect(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("example", "donors")
    arguments = "study", "donors.csv", "--by", "group", "--control", "Healthy", "--out", "results"
    outcome = run(*arguments, "--model", "cyton2", "--jobs", 1)
    headline = load_headline("results", "study.group_difference", outcome)
    assert (headline["parameter"], headline["increases"]) == ("destiny_median", True)
    assert (headline["level"], headline["settings"].control) == ("patient", "healthy")
    destiny = pd.read_csv("results/effects.csv", index_col="parameter").loc["destiny_median"]
    assert destiny["lower"] < 1.2 < destiny["upper"]
    assert destiny["units"] == 12
    assert json.loads((tmp_path / "results/result.json").read_bytes())["kind"] == "study"

    assert run(*arguments).code == 2  # the output directory exists
    refused = run("predict", "results")
    assert (refused.code, "result.json" in refused.err) == (2, True)


def test_study_command_finds_earlier_death_with_dexamethasone(run, shared, tmp_path):
    data = shared / "data/studies/drug-sh1171-dex"
    arguments = f"{data}.xlsx", "--design", f"{data}-design.csv", "--dose", "dex", "--out", tmp_path
    headline = load_headline(tmp_path, "study.dose_trend", run("study", *arguments, "--jobs", 1))
    assert (headline["parameter"], headline["increases"]) == ("die_median", False)
    death = pd.read_csv(tmp_path / "doses.csv", index_col="parameter").loc["die_median"]
    assert death["lower"] < 61.6 / 86.6 < death["upper"]  # the authors' own fits


@pytest.mark.parametrize(
    ("name", "interacts", "max_error"),
    [("drug-dv23007-dex-rapa", False, 0.33), ("drug-dv23004-dex-csa", True, 1)],
)
def test_combine_command_finds_an_interaction_only_with_cyclosporine(
    run, shared, tmp_path, name, interacts, max_error
):
    data = shared / "data/studies" / name
    run("combine", f"{data}.xlsx", "--design", f"{data}-design.csv", "--out", tmp_path, "--jobs", 1)
    table = pd.read_csv(tmp_path / "interactions.csv")
    assert table["interacts"].any() == interacts
    assert table["error"].mean() < max_error


def test_cluster_results_equal_local_results():
    distributed = pytest.importorskip("distributed")
    from lymphofit.parallel import use_cluster

    files = [
        simulate_cultures(
            [(f"m{index}", {"die_median": 1 + index / 20}, {"genotype": ["WT", "KO"][index % 2]})]
        )
        for index in range(8)
    ]

    def run_analyses(**options):
        options |= {"model": "cyton2", "starts": 4}
        effects = lf.study(files, by="genotype", control="WT", **options).effects
        return effects, lf.combine(lf.example_counts("drugs"), **options).predictions

    cluster_options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(**cluster_options) as cluster:
        with use_cluster(cluster.scheduler_address):
            remote = run_analyses()
        assert cluster.scheduler.n_tasks >= 2
    for actual, expected in zip(remote, run_analyses(jobs=1), strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
