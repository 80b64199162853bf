"""The simulated assays give back the truth from which they were drawn."""

import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.simulate.assays import (
    HALF_SUPPRESSING_RATIOS,
    RECALL_FREQUENCIES,
    SWITCHING_RATES,
)


@pytest.fixture
def analyse_example(run, tmp_path):
    def analyse_files(name, **options):
        outcome = run("example", name, "--out", str(tmp_path))
        assert "simulated" in outcome.out
        directory = tmp_path / name
        assert pd.read_csv(directory / "samples.csv")["file"].str.startswith("simulated").all()
        gates = directory / "gates.toml"
        return lf.assay(directory / "samples.csv", "CTV", gates=gates, jobs=1, **options)

    return analyse_files


def test_unlabelled_tregs_do_not_bias_suppression(analyse_example):
    responses = analyse_example("suppression", gate="CD4").responses
    estimates = responses.query("dose == 1").set_index("unit")["percent_suppression"]
    # At 1:1, the responding precursors fall to r / (r + 1), and each divides about 10% less.
    expected = {
        donor: 100 * (1 - 0.9 * ratio / (ratio + 1))
        for donor, ratio in HALF_SUPPRESSING_RATIOS.items()
    }
    assert estimates.to_dict() == pytest.approx(expected, abs=4)


def test_exactly_the_donors_with_precursors_respond(analyse_example):
    responses = analyse_example("recall", gate="CD8").responses
    assert responses.set_index(["unit", "level"])["responder"].to_dict() == {
        (donor, antigen): cd8_frequency > 0
        for donor, frequencies in RECALL_FREQUENCIES.items()
        for antigen, (_, cd8_frequency) in frequencies.items()
    }


def test_switched_fraction_follows_the_rate_per_division(analyse_example):
    subsets = analyse_example("switching").subsets
    fifth = subsets[subsets["generation"].astype(str) == "5"]
    for genotype, rate in SWITCHING_RATES.items():
        estimate = fifth["estimate"][fifth["file"].str.contains(genotype)].mean()
        assert estimate == pytest.approx(1 - (1 - rate) ** 3, rel=0.2)
