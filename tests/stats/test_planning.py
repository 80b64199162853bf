"""Contrasts are planned from the covariates alone."""

import pandas as pd
import pytest

from lymphofit.errors import InputError
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.planning import plan_contrasts
from tests.assertions import raises_input_error

GROUPS = {"by": "genotype", "control": "WT"}
GENOTYPES = {"genotype": ["WT"] * 3 + ["KO"] * 3}
MICE = GENOTYPES | {"mouse": list("abcdef")}


def build_plan(columns, **roles):
    design = pd.DataFrame(columns).rename(index="c{}".format).rename_axis("condition")
    design = design.astype(dict.fromkeys(design.select_dtypes("number"), float))
    return plan_contrasts(design, ContrastSettings(**roles))


def index_findings(plan):
    return {finding.code: finding.values for finding in plan.findings}


@pytest.mark.parametrize(
    ("columns", "roles", "code", "fragment"),
    [
        ({"genotype": ["WT", "KO"]}, GROUPS, "stats.single_unit", "'WT', 'KO'"),
        (GENOTYPES | {"mouse": list("aaabbb")}, GROUPS, "stats.single_unit", "mouse"),
        (GENOTYPES | {"donor": ["a"] * 6}, GROUPS, "stats.single_unit", "donor"),
        (GENOTYPES | {"day": [1, 1, 1, 2, 2, 2]}, GROUPS, "stats.batch_confounded", "day"),
        ({"genotype": ["KO"] * 4}, GROUPS, "stats.single_level", "genotype"),
        ({"genotype": ["Het", "KO"] * 2}, GROUPS, "unknown_name", "'WT'"),
        (GENOTYPES, {"by": "genotype"}, "stats.no_control", "WT, KO"),
        ({"genotyp": ["WT", "KO"]}, GROUPS, "unknown_name", "'genotyp'"),
        (GENOTYPES, GROUPS | {"unit": "Genotype"}, "stats.duplicate_role", ""),
        (GENOTYPES, {}, "stats.by_or_dose", ""),
        ({"dex": [1, 3]}, {"dose": "dex", "control": "0"}, "stats.dose_control", ""),
        ({"dex": [0, 1, 3, 10], "day": [1, 1, 2, 2]}, {"dose": "dex"}, "stats.series_split", "day"),
    ],
)
def test_infeasible_design_raises_a_coded_error(columns, roles, code, fragment):
    with raises_input_error(code, fragment):
        build_plan(columns, **roles)


def test_invalid_dose_is_named():
    with pytest.raises(InputError, match="'low'"):
        build_plan({"dex": ["low", "high"]}, dose="dex")


def test_unit_is_inferred_from_its_heading_and_spellings_are_merged():
    columns = {"genotype": ["WT", "wt ", "WT", "KO", "KO"], "Donor ID": ["a", "A", "b", "c", "d"]}
    plan = build_plan(columns, **GROUPS)
    assert plan.settings.unit == "Donor ID"
    assert list(plan.contrasts[0].independent_units) == ["a", "a", "b", "c", "d"]


def test_batches_are_adjusted_for_unless_adjust_is_empty():
    columns = MICE | {"date": list("xxyxyy")}
    assert list(build_plan(columns, **GROUPS).contrasts[0].batches) == ["date"]
    assert list(build_plan(columns, **GROUPS, adjust=()).contrasts[0].batches) == []


def test_batches_of_one_group_each_become_the_units():
    columns = {"genotype": ["WT"] * 4 + ["KO"] * 4, "mouse": list("abcdefgh")}
    plan = build_plan(columns | {"day": list("ppqqrrss")}, **GROUPS)
    assert plan.contrasts[0].independent_units.nunique() == 4


def test_batches_of_one_unit_each_need_no_adjustment():
    (contrast,) = build_plan(MICE | {"day": range(6)}, **GROUPS).contrasts
    assert contrast.batches.columns.empty
    assert contrast.independent_units.nunique() == 6


def test_one_file_per_group_gives_a_warning():
    plan = build_plan(GENOTYPES | {"file": list("aaabbb")}, **GROUPS)
    assert "stats.file_confounded" in index_findings(plan)


def test_infeasible_contrast_is_excluded_and_the_others_remain():
    columns = {"genotype": [*GENOTYPES["genotype"], "Het", None], "mouse": list("abcdefgh")}
    plan = build_plan(columns, **GROUPS)
    assert [contrast.level for contrast in plan.contrasts] == ["KO"]
    assert index_findings(plan)["stats.single_unit"]["levels"] == ["Het"]
    assert index_findings(plan)["stats.value_missing"]["conditions"] == ["c7"]


def test_dose_series_in_a_grid_excludes_the_other_treatment():
    columns = {"dex": [0, 1, 10] * 2, "rapa": [0] * 3 + [158] * 3}
    assert build_plan(columns, dose="dex").conditions == ["c0", "c1", "c2"]
    assert len(build_plan(columns, dose="dex", within="rapa").contrasts) == 2


def test_attribute_of_a_unit_is_not_a_treatment():
    columns = {"dex": [0, 1, 10] * 3, "donor": list("aaabbbccc"), "score": [0] * 6 + [2] * 3}
    assert len(build_plan(columns, dose="dex").conditions) == 9


def test_two_drugs_have_separate_series_with_one_control():
    doses = ["0", "1 nM", "1 µM", "5 nM", "50 nM"]
    columns = {"drug": ["none", "dex", "dex", "csa", "csa"], "dose": doses}
    dex, csa = build_plan(columns, dose="dose").contrasts
    assert list(dex.rows["position"]) == [0, 1, 1000]
    assert list(csa.rows["position"]) == [0, 5, 50]


def test_files_that_replicate_a_titration_are_its_units():
    plan = build_plan({"dex": [0, 1, 10] * 2, "file": list("aaabbb")}, dose="dex")
    assert plan.settings.unit == "file"


def test_series_of_one_donor_are_single_experiments():
    columns = {"dex": [0, 0, 1, 10] * 2, "donor": ["a"] * 8, "coating": list("ppppqqqq")}
    contrasts = build_plan(columns, dose="dex").contrasts
    assert [contrast.independent_units for contrast in contrasts] == [None, None]


@pytest.mark.parametrize("within", [None, "medium"])
def test_experiments_in_several_media_are_the_units(within):
    columns = {
        "genotype": ["WT", "KO"] * 6,
        "medium": list("xxyy") * 3,
        "plate": list("ppqqrrssttuu"),
        "experiment": list("aaaabbbbcccc"),
    }
    assert build_plan(columns, **GROUPS, within=within).settings.unit == "experiment"


def test_media_of_only_one_group_are_left_out():
    columns = {"genotype": ["WT"] * 2 + ["KO"] * 8, "mouse": list("abccccdddd")}
    plan = build_plan(columns | {"medium": list("ww" + "wxyz" * 2)}, **GROUPS)
    assert plan.conditions == ["c0", "c1", "c2", "c6"]
    assert len(plan.design.values["left_out"]) == 6


def test_column_that_cannot_be_adjusted_for_gives_a_warning():
    plan = build_plan(MICE | {"age": range(6)}, **GROUPS, adjust=("age",))
    assert index_findings(plan)["stats.not_adjusted"] == {"unit": "mouse", "batch": "age"}


def test_drug_name_beside_its_dose_is_not_a_batch():
    columns = {"dose": [0, 1, 10] * 2, "drug": ["none", "dex", "dex"] * 2, "donor": list("aaabbb")}
    assert build_plan(columns, dose="dose").contrasts[0].batches.columns.empty
    with raises_input_error("stats.batch_confounded", "date"):
        build_plan(columns | {"date": list("xyyxyy")}, dose="dose")


def test_control_of_a_dose_series_matches_the_treated_conditions():
    plan = build_plan({"dex": [0, 0, 1, 10], "rapa": [0, 5, 5, 5]}, dose="dex")
    assert plan.conditions == ["c1", "c2", "c3"]
    values = index_findings(plan)["stats.unmatched_control"]
    assert (values["column"], values["conditions"]) == ("rapa", ["c0"])
    with_remark = {"dex": [0, 0, 1, 10], "notes": ["clumps", None, None, None]}
    assert len(build_plan(with_remark, dose="dex").conditions) == 4


def test_series_split_between_batches_is_always_reported():
    doses, halves = {"dex": [0, 1, 3, 10]}, list("aabb")
    with raises_input_error("stats.series_split", "batch"):
        build_plan(doses | {"batch": halves}, dose="dex", adjust=("batch",))
    columns = doses | {"file": halves}
    assert "stats.series_split_by_file" in index_findings(build_plan(columns, dose="dex"))
    assert list(index_findings(build_plan(columns, dose="dex", adjust=()))) == ["stats.design"]


def test_drugs_stay_apart_within_another_column():
    columns = {"genotype": ["WT"] * 5 + ["KO"] * 5, "dose": [0, 1, 10, 5, 50] * 2}
    columns["drug"] = ["none", "dex", "dex", "csa", "csa"] * 2
    plan = build_plan(columns, dose="dose", within="genotype")
    assert {contrast.within: " ".join(contrast.rows.index) for contrast in plan.contrasts} == {
        "WT / dex": "c0 c1 c2",
        "WT / csa": "c0 c3 c4",
        "KO / dex": "c5 c6 c7",
        "KO / csa": "c5 c8 c9",
    }


def test_two_drugs_at_one_dose_are_not_pooled():
    plan = build_plan({"drug": ["none", "dex", "csa"], "dose": [0, 10, 10]}, dose="dose")
    conditions = [list(contrast.rows.index) for contrast in plan.contrasts]
    assert conditions == [["c0", "c1"], ["c0", "c2"]]
    plan = build_plan({"treatment": list("uvwxyz"), "dose": [0, 1, 10] * 2}, dose="dose")
    assert len(plan.contrasts) == 1


@pytest.mark.parametrize("heading", ["medium", "site", "Spender", "x7", "cells per well"])
@pytest.mark.parametrize("columns", [GENOTYPES, MICE])
def test_column_confounded_with_the_groups_raises_until_it_is_ignored(columns, heading):
    columns = columns | {heading: [10, 10, 10, 50, 50, 50]}
    with raises_input_error("stats.confounded", heading, "ignore="):
        build_plan(columns, **GROUPS)
    plan = build_plan(columns, **GROUPS, ignore=(heading,))
    assert plan.design.values["pooled"] == [heading]


@pytest.mark.parametrize(
    "extra",
    [
        {"tube": list("uvwxyz")},
        {"barcode": [101, 205, 33, 47, 512, 68]},
        {"sex": list("MFMFMF")},
        {"Geschlecht": list("mwmwmw")},
        {"age": [34, 51, 34, 29, 62, 45]},
        {"Alter": [34, 51, 34, 29, 62, 45]},
        {"diagnosis": ["none"] * 3 + ["T1D", "T1D", "T2D"]},
        {"x7": ["HC"] * 3 + ["SLE"] * 3},
        {"onset": [None] * 3 + ["early", "early", "late"]},
        {"Bemerkung": ["clumps"] + [None] * 5},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_harmless_column_keeps_every_donor(extra):
    columns = {"group": ["healthy"] * 3 + ["patient"] * 3, "donor": list("abcdef")}
    (contrast,) = build_plan(columns | extra, by="group", control="healthy").contrasts
    assert contrast.independent_units.nunique() == 6


@pytest.mark.parametrize("roles", [{"by": "dex", "control": "0"}, {"dose": "dex"}])
def test_crossed_column_that_may_be_the_donor_raises_until_it_has_a_role(roles):
    columns = {"dex": [0, 0, 10, 10] * 2, "Spender": ["Ann"] * 4 + ["Bob"] * 4}
    with raises_input_error("stats.column_unknown", "unit='Spender'", "factor='Spender'"):
        build_plan(columns, **roles)
    assert build_plan(columns, **roles, unit="Spender").design.values["unit_count"] == 2
    assert len(build_plan(columns, **roles, factor=("Spender",)).contrasts) == 2
    assert list(build_plan(columns, **roles, adjust=("Spender",)).contrasts[0].batches) == [
        "Spender"
    ]


@pytest.mark.parametrize("donors", [("HC 01", "RA 01"), ("healthy A", "patient B")])
def test_donor_named_after_its_group_is_no_synonym_of_the_group(donors):
    columns = {"group": ["healthy", "patient"] * 3, "x7": [*donors] * 3}
    with raises_input_error("stats.confounded", "unit='x7'"):
        build_plan(columns, by="group", control="healthy")


@pytest.mark.parametrize("names", [["d0", "d1", "d10"], ["base", "low", "high"]])
def test_names_that_restate_the_doses_raise_no_question(names):
    columns = {"dose": [0, 1, 10] * 2, "donor": list("aaabbb"), "base_condition": names * 2}
    assert len(build_plan(columns, dose="dose").conditions) == 6


def test_names_that_restate_a_treatment_raise_no_question():
    columns = {"drug": ["none", "dex"] * 2, "donor": list("aabb")}
    columns["base_condition"] = ["aCD3", "aCD3+dex"] * 2
    assert len(build_plan(columns, by="drug", control="none").conditions) == 4


def test_column_whose_adjustment_would_leave_one_unit_raises():
    with raises_input_error("stats.confounded", "ignore='medication'"):
        build_plan(MICE | {"medication": ["none"] * 4 + ["MTX", "pred"]}, **GROUPS)


def test_numbered_mice_in_several_files_count_once_with_a_warning():
    columns = {"genotype": ["WT", "WT", "KO", "KO"] * 2, "mouse": [1, 2] * 4}
    plan = build_plan(columns | {"file": list("aaaabbbb")}, **GROUPS)
    assert plan.design.values["unit_count"] == 4
    assert index_findings(plan)["stats.units_merged"] == {"unit": "mouse", "batch": "file"}


@pytest.mark.parametrize("heading", ["stimulus", "x7", "base_condition"])
def test_factor_within_donors_is_not_pooled(heading):
    columns = {"group": ["healthy"] * 4 + ["patient"] * 4, "donor": list("aabbccdd")}
    plan = build_plan(columns | {heading: ["aCD3", "CpG"] * 4}, by="group", control="healthy")
    assert [contrast.within for contrast in plan.contrasts] == ["aCD3", "CpG"]


@pytest.mark.parametrize(
    ("heading", "levels", "unit", "paired", "expected_count"),
    [
        ("genotype", ("WT", "KO"), "mouse", None, 6),
        ("x7", ("WT", "Bim"), "mouse", None, 6),
        ("group", ("healthy", "patient"), "donor", None, 6),
        ("genotype", ("WT", "KO"), "mouse", True, 3),
        ("genotype", ("WT", "KO"), "experiment", None, 3),
        ("x7", ("DMSO", "dex"), "mouse", None, 3),
        ("x7", ("DMSO", "dex"), "mouse", False, 6),
        ("stimulus", ("aCD3", "CpG"), "PBMC donor", None, 3),
        ("condition", ("aCD3", "CpG"), "donor", None, 3),
        ("x7", ("medium", "CpG"), "donor", None, 3),
        ("x7", ("unstimulated", "CpG"), "donor", None, 3),
    ],
)
def test_numbered_units_are_paired_only_across_treatments(
    heading, levels, unit, paired, expected_count
):
    columns = {heading: [*levels] * 3, unit: [1, 1, 2, 2, 3, 3]}
    plan = build_plan(columns, by=heading, control=levels[0], paired=paired)
    assert plan.contrasts[0].independent_units.nunique() == expected_count
    assert len(plan.design.values["paired_units"]) == 6 - expected_count


@pytest.mark.parametrize(
    ("levels", "unit"),
    [
        (("WT", "KO"), "donor"),
        (("young", "old"), "mouse"),
        (("gesund", "krank"), "donor"),
        (("control", "SLE"), "donor"),
    ],
)
def test_ambiguous_pairing_raises(levels, unit):
    with raises_input_error("stats.pairing_unknown", unit, "paired=True", "paired=False"):
        build_plan({"x7": [*levels] * 3, unit: [1, 1, 2, 2, 3, 3]}, by="x7", control=levels[0])


def test_mice_are_numbered_anew_in_each_experiment():
    columns = {"genotype": ["WT", "WT", "KO", "KO"] * 3, "mouse": [1, 2] * 6}
    plan = build_plan(columns | {"experiment": sorted([1, 2, 3] * 4)}, **GROUPS)
    assert plan.design.values["counts_by_level"] == {"WT": 6, "KO": 6}
    assert list(plan.contrasts[0].batches) == ["experiment"]


@pytest.mark.parametrize(
    "columns",
    [
        {"dose": ["untreated", "DMSO", "unstim", "1 nM", "10 nM"]},
        {"dose": [0, 0, 0, 1, 10], "drug": ["untreated", "DMSO", "unstim", "dex", "dex"]},
    ],
)
@pytest.mark.parametrize(
    ("control", "expected"), [(None, "c1"), ("Untreated", "c0"), ("unstim", "c2")]
)
def test_doses_have_one_kind_of_control(columns, control, expected):
    plan = build_plan(columns, dose="dose", control=control)
    assert plan.conditions == [expected, "c3", "c4"]
    assert len(plan.design.values["left_out"]) == 2


def test_two_vehicles_raise_unless_they_are_spellings_of_different_donors():
    with raises_input_error("stats.control_ambiguous", "DMSO", "EtOH"):
        build_plan({"dose": ["DMSO", "EtOH", "1", "10"]}, dose="dose")
    columns = {"dose": ["DMSO", "1", "veh", "1", "0", "1"], "donor": list("aabbcc")}
    assert len(build_plan(columns, dose="dose").conditions) == 6


@pytest.mark.parametrize(
    ("control", "expected"), [("aCD3", "c1 c2 c4 c5"), ("unstimulated", "c0 c1 c2 c3 c4 c5")]
)
def test_unstimulated_role_is_left_out_unless_it_is_the_control(control, expected):
    columns = {"stimulus": ["aCD3", "aCD3", "CpG"] * 2, "donor": list("aaabbb")}
    columns["role"] = ["unstimulated", None, None] * 2
    plan = build_plan(columns, by="stimulus", control=control)
    assert sorted(plan.conditions) == expected.split()


@pytest.mark.parametrize("groups", [("young", "old"), ("control", "SLE")])
def test_donors_numbered_within_groups_are_not_paired_by_default(groups):
    columns = {"group": sorted(groups * 3), "donor": [1, 2, 3] * 2}
    with raises_input_error("stats.pairing_unknown", "paired=False"):
        build_plan(columns, by="group", control=groups[0])
    plan = build_plan(columns, by="group", control=groups[0], paired=False)
    assert plan.design.values["unit_count"] == 6


def test_question_about_nested_cages_names_the_option_that_clusters_them():
    columns = {"genotype": ["WT"] * 4 + ["KO"] * 4, "mouse": [*"abcdefgh"], "cage": [*"wwxxyyzz"]}
    with raises_input_error("stats.confounded", "adjust='cage'"):
        build_plan(columns, **GROUPS)
    assert build_plan(columns, **GROUPS, adjust=("cage",)).design.values["clusters"] == {"cage": 4}


def test_unstimulated_cultures_of_the_control_alone_are_background():
    columns = {
        "treatment": ["vehicle", "vehicle", "drug"] * 2,
        "stim": ["unstim", "aCD3", "aCD3"] * 2,
        "donor": [*"aaabbb"],
    }
    findings = index_findings(build_plan(columns, by="treatment", control="vehicle"))
    assert list(findings) == ["stats.design", "stats.background"]
    assert findings["stats.background"]["conditions"] == ["c0", "c3"]


def test_unknown_name_of_dose_0_is_settled_by_control():
    columns = {"dose": ["Kontrolle", "1", "10"]}
    with raises_input_error("doses.invalid", "control="):
        build_plan(columns, dose="dose")
    plan = build_plan(columns, dose="dose", control="Kontrolle")
    assert plan.contrasts[0].rows["position"].tolist() == [0, 1, 10]


def test_isotype_at_the_top_concentration_is_the_control():
    columns = {"antibody": ["isotype", "aPD1", "aPD1", "aPD1"], "dose": [10, 0.1, 1, 10]}
    plan = build_plan(columns, dose="dose")
    assert plan.design.values["control"] == "isotype"
    assert plan.contrasts[0].rows["position"].tolist() == [0, 0.1, 1, 10]


def test_question_offers_a_column_as_the_unit_in_place_of_dates():
    columns = GENOTYPES | {"Maus": [1047] * 3 + [2231] * 3, "day": [1, 2, 3] * 2}
    with raises_input_error("stats.confounded", "unit='Maus'"):
        build_plan(columns, **GROUPS)


def test_replicates_in_names_do_not_count_as_units():
    names = [f"{mouse} rep{number}" for mouse in ("WT1", "WT2", "KO1", "KO2") for number in (1, 2)]
    design = pd.DataFrame({"genotype": [name[:2] for name in names]}, names)
    with raises_input_error("stats.repeated_names", "'WT1 rep1'", "unit='condition'"):
        plan_contrasts(design, ContrastSettings(**GROUPS))
    plan = plan_contrasts(design, ContrastSettings(**GROUPS, unit="condition"))
    assert plan.design.values["unit_count"] == 8
