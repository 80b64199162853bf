"""The statistics of an assay from tables of counts, against independent calculations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import ttest_ind, ttest_rel

import lymphofit as lf
from lymphofit.analyses.assay.comparison import adjust_results
from lymphofit.analyses.assay.harvest import choose_primary, plan_harvests
from lymphofit.analyses.assay.settings import ResponderRule
from lymphofit.stats.contrast import ContrastSettings
from tests.analyses.assay.tables import (
    COLUMNS,
    MEAN_DIVISIONS,
    build_table,
    build_well,
    compute_division_index,
    compute_dye_low,
)
from tests.assertions import raises_input_error

DRUG = {"DMSO": 0.6, "rapa": 0.3}
# Suppression is 20, 35, 50 and 80%.
RATIOS = {"0:1": 0.7, "1:8": 0.56, "1:4": 0.455, "1:2": 0.35, "1:1": 0.14}


def select_row(table, parameter):
    (row,) = table[table["parameter"] == parameter].to_dict("records")
    return row


def test_tests_are_paired_t_tests_and_ratios_are_on_the_statistics_scale():
    table = build_table("drug", DRUG)
    result = lf.assay(table, by="drug", control="DMSO")
    control, treated = np.log(compute_division_index(table)).to_numpy().reshape(-1, 2).T
    expected, row = ttest_rel(treated, control), select_row(result.effects, "mean_division")
    assert result.statistic == "mean_division"
    assert [row["p"], row["p_adjusted"]] == pytest.approx([expected.pvalue] * 2, rel=0.02)
    limits = np.exp(expected.confidence_interval())
    assert [row["lower"], row["upper"]] == pytest.approx(limits, rel=0.005)

    control, treated = compute_dye_low(table).to_numpy().reshape(-1, 2).T
    row = select_row(result.effects, "fraction_dye_low")
    assert row["p"] == pytest.approx(ttest_rel(logit(treated), logit(control)).pvalue, rel=0.05)
    assert row["ratio"] == pytest.approx(treated.mean() / control.mean(), abs=0.005)
    assert row["lower"] < row["ratio"] < row["upper"] < 1


def test_replicate_wells_do_not_add_to_n():
    row = select_row(lf.assay(build_table("drug", DRUG, 3, 4)).effects, "mean_division")
    assert (row["units"], row["error_source"]) == (3, "units")


def test_one_donor_takes_the_error_from_the_wells():
    table = build_table("drug", DRUG, 1, 3)
    result, logs = lf.assay(table), np.log(compute_division_index(table))
    row = select_row(result.effects, "mean_division")
    assert row["p"] == pytest.approx(ttest_ind(logs[:3], logs[3:]).pvalue, rel=0.05)
    assert result.verdict.select("assay.single_experiment")[0].values == {"source": "wells"}


def test_single_wells_of_one_donor_are_not_tested():
    result = lf.assay(build_table("drug", DRUG, 1), by="drug", control="DMSO")
    assert result.verdict.codes[0] == "assay.untested"
    assert result.effects[["lower", "upper", "p"]].isna().all(axis=None)


def test_mice_with_one_well_each_are_the_units():
    rng = np.random.default_rng(0)
    groups = {"WT": 0.6, "KO": 0.3}.items()
    rows = [{"genotype": g, "mouse": m} | build_well(f, rng) for g, f in groups for m in (1, 2, 3)]
    result = lf.assay(pd.DataFrame(rows))
    assert select_row(result.effects, "mean_division")["units"] == 6
    assert result.responses["percent_suppression"].isna().all()  # no mouse has its own control


@pytest.mark.parametrize("is_inverted", [False, True])
def test_suppression_is_against_the_donors_own_responders(is_inverted):
    rows = [
        {"donor": donor, "ratio": label[::-1] if is_inverted else label} | build_well(scale * value)
        for donor, scale in {"A": 1, "B": 0.53, "C": 0.79}.items()
        for label, value in RATIOS.items()
    ]
    result = lf.assay(pd.DataFrame(rows), dose="ratio")
    responses = result.responses
    assert responses["dose"].tolist() == [0, 0.125, 0.25, 0.5, 1] * 3
    assert responses["percent_suppression"].tolist() == pytest.approx([0, 20, 35, 50, 80] * 3)
    assert result.titrations["dose_50"].tolist() == pytest.approx([0.5] * 4)
    assert result.titrations["auc"].tolist() == pytest.approx([(10 + 35 + 50 + 40) / 3] * 4)
    wells = result.indices.query("statistic == 'mean_division'")
    assert wells["estimate"].iloc[0] == pytest.approx(0.7 * MEAN_DIVISIONS)


@pytest.mark.parametrize(("donor_count", "replicate_count"), [(3, 1), (1, 3), (1, 1)])
def test_ic50_covers_the_truth(donor_count, replicate_count):
    doses = {dose: 0.6 / (1 + dose / 20) for dose in (0, 1, 3, 10, 30, 100, 300, 1000)}
    result = lf.assay(build_table("dex (nM)", doses, donor_count, replicate_count))
    row = select_row(result.doses, "mean_division")
    assert 5 < row["ec50_lower"] < 20 < row["ec50_upper"] < 80
    assert result.verdict.codes[0] == "assay.trend"


def test_unstimulated_wells_are_the_background_and_never_the_control():
    table = build_table("treg", RATIOS)
    backgrounds = build_table("treg", {"0:1": 0.002}, seed=1).assign(role="unstimulated")
    result = lf.assay(pd.concat([backgrounds, table], ignore_index=True))
    pd.testing.assert_frame_equal(result.doses, lf.assay(table).doses)
    expected = compute_dye_low(backgrounds).repeat(len(RATIOS)).to_numpy()
    responses = result.responses
    assert responses["background"].to_numpy() == pytest.approx(expected)
    dye_low = compute_dye_low(table).to_numpy()
    assert responses["stimulation_index"].to_numpy() == pytest.approx(dye_low / expected)
    assert responses["background_subtracted"].to_numpy() == pytest.approx(dye_low - expected)


def build_recall(clone_counts, generation=5):
    """Return wells of 20,000 undivided cells, with each donor's clones in medium and in antigen."""
    rows = [
        {"donor": f"P{donor}", "stimulus": stimulus, "role": role}
        | dict.fromkeys(COLUMNS, 0)
        | {"Gen 0": 20_000 + 137 * donor + count, f"Gen {generation}": count * 2**generation}
        for donor, pair in enumerate(clone_counts)
        for stimulus, role, count in zip(["medium", "CMV"], ["unstimulated", ""], pair, strict=True)
    ]
    return pd.DataFrame(rows)


def test_a_few_clones_are_no_response_however_many_events_they_make():
    result = lf.assay(build_recall([(1, 3), (1, 20), (40, 70), (0, 0), (0, 12)]))
    assert result.responses["responder"].tolist() == [False, True, False, False, True]
    assert result.effects is None
    assert result.verdict.conclusions[0].values["strata"][0]["responders"] == ["P1", "P4"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [({"min_stimulation_index": 1.5}, [True, True]), ({"min_dye_low": 0.05}, [False, False])],
)
def test_the_responder_rule_can_be_set(rule, expected):
    result = lf.assay(build_recall([(1, 20), (100, 190)]), **rule)
    assert result.responses["responder"].tolist() == expected


def test_a_control_without_divided_cells_gives_a_one_sided_ratio():
    table = build_recall([(0, 10), (0, 14), (0, 25)])
    result = lf.assay(table, by="stimulus", control="medium")
    row = select_row(result.effects, "fraction_dye_low")
    assert (row["lower"] > 1, row["upper"], row["control_is"]) == (True, np.inf, "at most")
    assert "assay.difference" in result.verdict.codes


def test_no_division_against_complete_division_is_not_called_insignificant():
    table = build_table("stimulus", {"medium": 0, "PHA": 0.9})
    table.loc[table["stimulus"] == "PHA", "Gen 0"] = 0
    result = lf.assay(table)
    assert "assay.no_difference" not in result.verdict.codes
    assert result.responses["responder"].all()


def test_a_donor_never_gets_another_donors_background():
    result = lf.assay(build_recall([(1, 20), (2, 30)]).drop(index=2))
    assert result.responses["background"].isna().tolist() == [False, True]
    assert result.verdict.select("assay.no_background")[0].values == {"units": ["P1"]}


def test_harvests_and_populations_are_never_pooled():
    parts = {
        (population, time): build_table("drug", {"DMSO": 0.6, "rapa": 0.6 * ratio}, seed=seed)
        for seed, (population, time, ratio) in enumerate(
            [("CD4", 48, 0.25), ("CD4", 96, 0.5), ("CD8", 48, 0.75), ("CD8", 96, 1)]
        )
    }
    table = pd.concat(parts, names=["population", "time"]).reset_index(["population", "time"])
    effects = lf.assay(table.reset_index(drop=True)).effects.query("primary")
    assert [*zip(effects["population"], effects["time"], strict=True)] == [*parts]
    assert effects["ratio"].tolist() == pytest.approx([0.25, 0.5, 0.75, 1], rel=0.1)


def test_a_pasted_donor_counts_once():
    table = build_table("drug", DRUG, 3)
    result = lf.assay(pd.concat([table, table[:2].assign(donor="P9")], ignore_index=True))
    assert select_row(result.effects, "mean_division")["units"] == 3


def test_rare_wells_that_are_equal_by_chance_are_no_copies():
    table = build_recall([(1, 1), (1, 2), (2, 2), (0, 0)])
    table["Gen 0"] = 20_000 - table["Gen 5"]
    result = lf.assay(table, by="stimulus", control="medium")
    assert select_row(result.effects, "fraction_dye_low")["units"] == 4


def test_row_order_and_percentages_change_no_test():
    table = build_table("drug", DRUG)
    changed = table.sample(frac=1, random_state=0)
    changed[COLUMNS] = 100 * changed[COLUMNS].div(changed[COLUMNS].sum(axis=1), axis=0)
    columns = ["ratio", "lower", "upper"]
    actual, expected = (lf.assay(data).effects[columns].to_numpy() for data in (changed, table))
    assert actual == pytest.approx(expected, rel=0.01)


def test_unresolved_wells_restrict_the_comparison_to_dye_low_cells():
    wells = lf.assay(build_table("drug", DRUG)).populations["all events"]
    wells.fractions[0] = np.nan
    for name, intervals in wells.intervals.items():
        intervals[0] = intervals[0] if name == "fraction_dye_low" else np.nan
    settings = ContrastSettings("drug", "DMSO")
    harvests, _ = plan_harvests({"CD4": wells}, settings)
    primary, findings = choose_primary(harvests, "mean_division")
    results = harvests[0].compute_tables(primary, ResponderRule())["results"]
    assert results[["parameter", "units"]].to_numpy().tolist() == [["fraction_dye_low", 4]]
    assert [(item.code, item.level) for item in findings] == [("assay.dye_low_only", "warning")]


@pytest.mark.parametrize("event_count", [0, 3])
def test_a_failed_control_is_left_out_and_reported(event_count):
    table = build_table("drug", DRUG)
    table.loc[0, COLUMNS] = [event_count, 0, 0, 0, 0, 0, 0]
    result = lf.assay(table)
    assert len(result.verdict.select("assay.withheld")[0].values["lost"]) == 1
    assert result.verdict.select("assay.no_control")[0].values == {"units": ["P0"]}
    assert select_row(result.effects, "mean_division")["ratio"] == pytest.approx(0.5, abs=0.05)


def test_medium_is_the_background_even_if_nobody_responds():
    result = lf.assay(build_recall([(9, 5), (6, 7), (8, 4)]).drop(columns="role"))
    assert result.responses["responder"].tolist() == [False] * 3
    assert result.responses["percent_suppression"].isna().all()


def test_groups_of_donors_are_compared_by_their_responses():
    table = build_recall([(1, 12), (2, 15), (1, 13), (2, 60), (3, 75), (1, 66)])
    table = table.drop(columns="role").assign(group=np.repeat(["healthy", "patient"], 6))
    result = lf.assay(table, by="group", control="healthy")
    assert result.responses["responder"].tolist() == [True] * 6
    assert result.effects.query("primary")["ratio"].tolist() == pytest.approx([4.7], abs=0.4)


def test_one_donor_with_several_treatments():
    table = build_table("drug", DRUG | {"other": 0.6}, 1, 3)
    control, *others = np.log(compute_division_index(table)).to_numpy().reshape(3, 3)
    result, expected = lf.assay(table), [ttest_ind(control, logs).pvalue for logs in others]
    assert result.effects.query("primary")["p"].tolist() == pytest.approx(expected, rel=0.1)
    assert result.titrations.empty


def test_other_statistics_cost_the_primary_nothing_and_clear_ones_stay_significant():
    p_values = {"a": [0.04, 0.001, 0.03], "b": [0.5, 1e-6, 0.01]}
    rows = [
        {"level": level, "parameter": name, "p": p}
        for level, values in p_values.items()
        for name, p in zip("xyz", values, strict=True)
    ]
    adjusted = adjust_results(pd.DataFrame(rows[:3]), "x", ["level"])
    assert adjusted.tolist() == pytest.approx([0.04, 0.04, 0.04])
    adjusted = adjust_results(pd.DataFrame(rows[3:]), "x", ["level"])
    assert adjusted.tolist() == pytest.approx([0.5, 4e-5, 0.2])


@pytest.mark.parametrize("name", ["precursor frequency", "fraction_divided", "Precursor-frequency"])
def test_the_primary_statistic_can_be_named(name):
    assert lf.assay(build_table("drug", DRUG, 2), statistic=name).statistic == "fraction_divided"


def test_an_ambiguous_design_gives_the_wells_and_no_test():
    result = lf.assay(build_table("construct", {"CAR-A": 0.6, "CAR-B": 0.3}))
    assert (result.effects, result.doses, len(result.indices)) == (None, None, 48)
    assert result.verdict.codes[:2] == ["assay.levels", "assay.design"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"by": "construct"}, "stats.no_control"),
        ({"by": "construct", "dose": "donor"}, "stats.by_or_dose"),
        ({"by": "constrict", "control": "CAR-A"}, "unknown_name"),
        ({"statistic": "mean"}, "unknown_name"),
        ({"min_dye_low": 5}, "assay.invalid_rule"),
        ({"min_stimulation_index": 0.5}, "assay.invalid_rule"),
        ({"gate": "cd4"}, "assay.inapplicable_option"),
    ],
)
def test_invalid_options(options, code):
    with raises_input_error(code):
        lf.assay(build_table("construct", {"CAR-A": 0.6, "CAR-B": 0.3}), **options)


@pytest.mark.parametrize(("top_frequency", "reverses"), [(0.01, True), (0.6, False)])
def test_bell_shaped_titration_names_its_peak(top_frequency, reverses):
    frequencies = {0: 0.002, 0.01: 0.01, 0.1: 0.1, 1: 0.6, 10: 0.4, 100: top_frequency}
    verdict = lf.assay(build_table("dose", frequencies)).verdict
    peaks = [item.values["levels"][0][0] for item in verdict.select("assay.reversal")]
    assert verdict.codes[0] == "assay.trend" and peaks == (["1"] if reverses else [])


def test_unit_without_one_inner_dose_stays_in_the_mean_curve():
    ratios = {"0:1": 0.6, "1:8": 0.45, "1:4": 0.3, "1:2": 0.2, "1:1": 0.1}
    table = build_table("treg", ratios, 3).query("not (donor == 'P0' and treg == '1:2')")
    mean = lf.assay(table).titrations.set_index("unit").loc["mean"]
    assert mean["units"] == 3 and 1 / 8 < mean["dose_50_lower"] < 1 / 4 < mean["dose_50_upper"]
