import io

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.multifit.simulation import (
    FAST_OPTIONS,
    convert_to_percentages,
    remove_division,
    simulate_cultures,
)
from tests.assertions import raises_input_error

MICE = {"m1": 0.9, "m2": 1.0, "m3": 1.12, "m4": 1.05}
ROLES = {"by": "treatment", "control": "none"}
DOSES = [0, 0.3, 1, 3, 10, 30, 100]


def get_row(table, parameter):
    return table.set_index("parameter").loc[parameter]


def get_values(result, code):
    return result.verdict.select(code)[0].values


def assert_headline(result, code, **expected):
    (headline,) = result.verdict.conclusions
    assert (headline.code, {name: headline.values[name] for name in expected}) == (code, expected)
    return headline.values


@pytest.fixture(scope="module")
def counts():
    """Mice differ by more than the treatment's 10%, so only a paired test detects factor."""
    return simulate_cultures(
        (
            f"{mouse} {name}",
            {"destiny_median": baseline * factor},
            {"mouse": mouse, "treatment": name},
        )
        for mouse, baseline in MICE.items()
        for name, factor in (("none", 1), ("=IL-2<b>", 1.1))
    )


@pytest.fixture(scope="module")
def paired(counts):
    return lf.study(counts, **ROLES, **FAST_OPTIONS)


def simulate_titration(units=("",), ec50=3):
    return simulate_cultures(
        (
            f"{unit} {dose}".strip(),
            {"die_median": (1 + 0.1 * index) * (1 - 0.4 * dose / (dose + ec50))},
            {"dex": f"{dose} nM"} | ({"donor": unit} if unit else {}),
        )
        for index, unit in enumerate(units)
        for dose in DOSES
    )


@pytest.fixture(scope="module")
def dose_series():
    return lf.study(simulate_titration(), dose="dex", **FAST_OPTIONS)


def test_paired_study_finds_only_the_changed_timer(paired):
    effects = paired.effects
    expected_columns = ["level", "parameter", "ratio", "lower", "upper", "p", "p_adjusted", "units"]
    assert list(effects)[:8] == expected_columns
    destiny = get_row(effects, "destiny_median")
    assert list(destiny[["lower", "upper"]]) == pytest.approx([1.1, 1.1], abs=0.04)
    assert (destiny["units"], destiny["spread"]) == (4, pytest.approx(0.09, abs=0.03))
    timers = effects[effects["parameter"].str.contains("_median|div_time")]
    assert list(timers.query("p_adjusted < 0.05")["parameter"]) == ["destiny_median"]
    assert_headline(paired, "study.group_difference", parameter="destiny_median", increases=True)
    assert "4 mice" in paired.verdict.headline
    assert paired.doses is None


def test_saved_fit_with_a_design_table_gives_the_same_effects(counts, paired, tmp_path):
    design = counts[["condition", "mouse", "treatment"]].drop_duplicates()
    lf.fit(counts.drop(columns=["mouse", "treatment"]), **FAST_OPTIONS).save(tmp_path / "fit.json")
    repeated = lf.study(tmp_path / "fit.json", design, **ROLES)
    pd.testing.assert_frame_equal(repeated.effects, paired.effects)
    refitted = lf.study(tmp_path / "fit.json", design, **ROLES, lock={"div_time": 9}, jobs=1)
    assert refitted.fits[0].values("m1 none")["div_time"] == 9
    assert refitted.model.name == "cyton2"


def test_fit_with_equal_settings_is_reused(counts):
    fit = lf.fit(counts, **FAST_OPTIONS, control="m1 none")
    assert lf.study(fit, **ROLES, seed=0, jobs=1).fits[0] is fit


def test_fit_without_intervals_is_repeated(counts, paired):
    repeated = lf.study(lf.fit(counts, intervals="none", **FAST_OPTIONS), **ROLES)
    pd.testing.assert_frame_equal(repeated.effects, paired.effects)


def test_files_with_equal_condition_names_are_the_units(counts, paired):
    files = [
        rows.assign(condition=rows["treatment"]).drop(columns=["mouse", "treatment"])
        for _, rows in counts.groupby("mouse")
    ]
    fits = [lf.fit(file, **FAST_OPTIONS) for file in files[:2]]
    result = lf.study([*fits, *files[2:]], by="condition", control="none", jobs=1)
    assert result.contrast_settings.unit == "file"
    ratios = [get_row(study.effects, "destiny_median")["ratio"] for study in (result, paired)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.01)


def test_failed_culture_is_excluded_and_its_pair_is_kept(counts):
    failed = counts.assign(count=counts["count"].mask(counts["condition"] == "m1 none", 0))
    result = lf.study(failed, **ROLES, **FAST_OPTIONS)
    assert get_values(result, "study.fit_failed")["conditions"] == ["m1 none"]
    assert "'m1 none'" in lf.study_report(result).provenance.facts["Left out"]
    assert tuple(get_row(result.effects, "destiny_median")[["units", "cultures"]]) == (4, 7)


def test_quantities_are_compared_up_to_a_common_horizon():
    rows = [(f"{group}{index}", {}, {"arm": group}) for group in "ab" for index in range(3)]
    counts = simulate_cultures(rows, [0, 24, 36, 42, 48, 54, 60, 90])
    counts = counts[(counts["arm"] == "b") | (counts["time"] < 60)]
    result = lf.study(counts, by="arm", control="a", **FAST_OPTIONS)
    divisions = get_row(result.effects, "mean_divisions")
    assert divisions["lower"] < 1 < divisions["upper"]


def test_percentages_compare_division_but_not_survival(counts):
    result = lf.study(convert_to_percentages(counts), **ROLES, **FAST_OPTIONS)
    assert {"die_median", "peak_cells"}.isdisjoint(result.effects["parameter"])
    assert get_row(result.effects, "destiny_median")["ratio"] == pytest.approx(1.1, abs=0.03)
    assert "multifit.relative_counts" in result.verdict.codes
    assert lf.study_report(result).figures


def test_non_dividing_group_has_a_lower_responding_fraction(counts):
    for mouse in MICE:
        counts = remove_division(counts, f"{mouse} =IL-2<b>")
    result = lf.study(counts, **ROLES, starts=4, jobs=1)
    expected = {"parameter": "activated", "value": pytest.approx(0.05), "value_is": "at most"}
    assert_headline(result, "study.group_difference", increases=False, **expected)
    assert "destiny_median" not in set(result.effects["parameter"])
    assert lf.study_report(result).figures


def test_dose_series_has_a_trend_and_an_ec50(dose_series):
    expected_columns = "parameter ratio lower upper p p_adjusted ec50 ec50_lower ec50_upper"
    assert list(dose_series.doses)[:9] == expected_columns.split()
    death = get_row(dose_series.doses, "die_median")
    assert death["lower"] < 1 - 0.4 * 100 / 103 < death["upper"]
    assert 1 < death["ec50_lower"] < 3 < death["ec50_upper"] < 9
    assert_headline(dose_series, "study.dose_trend", parameter="die_median", increases=False)
    assert " nM (" in dose_series.verdict.headline
    assert "study.single_experiment" in dose_series.verdict.codes
    flat = get_row(dose_series.doses, "div0_median")
    assert np.isnan(flat["ec50"])
    assert (flat["ec50_lower"], flat["ec50_upper"]) == (0, np.inf)


def test_missing_doses_do_not_bias_the_curve():
    counts = simulate_titration(("a", "b", "c", "d"))
    counts = counts[~counts["condition"].isin(["d 100", "d 30", "a 0"])]
    result = lf.study(counts, dose="dex", **FAST_OPTIONS)
    death = get_row(result.doses, "die_median")
    assert death["ec50_lower"] < 3 < death["ec50_upper"]
    assert death["ec50"] == pytest.approx(3, rel=0.25)
    assert "study.single_experiment" not in result.verdict.codes
    assert lf.study_report(result).figures[0].render("svg")


def test_bell_shape_is_reported_as_a_bump():
    factors = [1, 1.1, 1.3, 1.1, 1]
    counts = simulate_cultures(
        (f"{index}", {"destiny_median": factor}, {"dose": index})
        for index, factor in enumerate(factors)
    )
    result = lf.study(counts, dose="dose", **FAST_OPTIONS)
    assert_headline(result, "study.bump", dose=2, parameter="destiny_median", increases=True)
    assert np.isnan(get_row(result.doses, "destiny_median")["ec50"])


def test_non_dividing_top_dose_is_dropped_from_the_timers():
    result = lf.study(remove_division(simulate_titration(), "100"), dose="dex", starts=4, jobs=1)
    assert get_row(result.doses, "die_median")["cultures"] == 6
    assert "30 nM" in str(result.verdict)
    assert lf.study_report(result).figures


def test_non_dividing_lowest_dose_gives_a_warning():
    result = lf.study(remove_division(simulate_titration(), "0"), dose="dex", starts=4, jobs=1)
    assert "div_time" not in set(result.doses["parameter"])
    assert "study.division_untested" in result.verdict.codes


@pytest.mark.parametrize("name", ["paired", "dose_series"])
def test_saved_study_is_restored(name, request, tmp_path):
    result = request.getfixturevalue(name)
    report = lf.study_report(result)
    report.save(tmp_path, figures="svg")
    restored = lf.load(tmp_path)
    assert restored.verdict == result.verdict
    files = lf.study_report(restored).files
    assert all(files[file] == report.files[file] for file in files if file.endswith(".csv"))
    assert len(list(tmp_path.glob("report-figures/*.svg"))) == 3
    with raises_input_error("fit.other_kind"):
        lf.study(tmp_path, dose="dex")


def test_workbook_has_a_column_for_each_level_and_names_are_escaped(paired):
    report = lf.study_report(paired)
    worksheet = pd.read_excel(io.BytesIO(report.files["results.xlsx"]), "destiny_median")
    assert list(worksheet) == ["mouse", "none", "=IL-2<b>"]
    assert list(worksheet["none"]) == pytest.approx(
        [62 * baseline for baseline in MICE.values()], rel=0.03
    )
    assert "IL-2<b>" not in report.html()


def test_cell_ratios_keep_their_labels_and_the_design_is_saved(tmp_path):
    ratios = {"0:1": 1, "1:8": 0.9, "1:2": 0.7}
    rows = [(name, {"die_median": factor}, {"Treg ratio": name}) for name, factor in ratios.items()]
    result = lf.study(simulate_cultures(rows), dose="Treg ratio", paired=False, **FAST_OPTIONS)
    assert result.verdict.headline.startswith("A higher Treg ratio makes cells die earlier")
    assert get_values(result, "stats.design")["control"] == "0:1"
    assert ">1:8<" in lf.study_report(result).figures[0].render("svg").decode()
    result.save(tmp_path / "study.json")
    assert lf.load(tmp_path / "study.json").contrast_settings == result.contrast_settings


def test_overrides_settle_a_confounded_column(counts):
    design = counts[["condition", "mouse", "treatment"]].drop_duplicates()
    design["x7"] = design["treatment"].map({"none": "Oslo", "=IL-2<b>": "Bergen"})
    with raises_input_error("stats.confounded", "ignore='x7'"):
        lf.study(counts, design, **ROLES, **FAST_OPTIONS)
    result = lf.study(counts[::-1], design, **ROLES, ignore="x7", **FAST_OPTIONS)
    assert get_values(result, "stats.design")["pooled"] == ["x7"]
    assert_headline(result, "study.group_difference", parameter="destiny_median", units=4)


def test_renamed_column_and_reordered_files_give_the_same_null_result():
    days = {"h1": 1, "h2": 1, "h3": 2, "p1": 1, "p2": 2, "p3": 2}
    counts = simulate_cultures(
        (donor, {"destiny_median": 1.3**day}, {"donor": donor, "arm": donor[0], "batch": f"b{day}"})
        for donor, day in days.items()
    )
    expected = lf.study(counts, by="arm", control="h", **FAST_OPTIONS)
    renamed = counts.rename(columns={"batch": "x7"})
    files = [rows for _, rows in renamed.groupby("donor")][::-1]
    result = lf.study(files, by="arm", control="h", **FAST_OPTIONS)
    assert_headline(result, "study.no_change", unit_count=6)
    assert get_values(result, "stats.design")["adjusted"] == ["x7"]
    ratios = [get_row(study.effects, "destiny_median")["ratio"] for study in (result, expected)]
    assert ratios == pytest.approx([1, 1], abs=0.05)


def test_alleles_are_distinguished_by_letter_case():
    counts = simulate_cultures(
        (f"m{number}{index}", {"div_time": factor}, {"genotype": name})
        for number, (name, factor) in enumerate({"TT": 1, "Tt": 1, "tt": 1.3}.items())
        for index in range(3)
    )
    result = lf.study(counts, by="genotype", control="TT", **FAST_OPTIONS)
    ratios = get_row(result.effects, "div_time").set_index("level")["ratio"]
    assert dict(ratios) == pytest.approx({"Tt": 1, "tt": 1.3}, abs=0.05)
    assert result.verdict.headline.startswith("tt ")


def test_single_paired_donor_is_reported():
    counts = simulate_cultures(
        (f"c{index}", {}, {"donor": donor, "arm": "xy"[index > 2]})
        for index, donor in enumerate("abcdea")
    )
    result = lf.study(counts, by="arm", control="x", paired=True, **FAST_OPTIONS)
    assert get_values(result, "stats.design")["paired_units"] == ["a"]


def test_trend_that_the_top_dose_cancels_is_a_bump():
    factors = [1, 1, 1.05, 1.15, 1.25, 1.4, 1.02]
    counts = simulate_cultures(
        (f"{index}", {"destiny_median": factor}, {"dose": index})
        for index, factor in enumerate(factors)
    )
    result = lf.study(counts, dose="dose", **FAST_OPTIONS)
    assert_headline(result, "study.bump", dose=5, parameter="destiny_median", increases=True)


def test_trend_within_batches_is_claimed_without_a_ratio():
    counts = simulate_cultures(
        (
            f"{donor}{index}",
            {"div_time": 1.2**index},
            {"donor": donor, "date": "xxyy"[index], "dex": index},
        )
        for donor in "abcd"
        for index in range(4)
    )
    result = lf.study(counts, dose="dex", **FAST_OPTIONS)
    values = assert_headline(result, "study.dose_trend", parameter="div_time", increases=True)
    assert np.isnan(values["ratio"])
