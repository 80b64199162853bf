import itertools
import pickle

import pandas as pd
import pytest

from lymphofit.counts import Wells, read_counts, read_experiment
from tests.assertions import raises_input_error

COLUMNS = ["condition", "time", "replicate", "group", "count"]
GROUPS_BY_DONOR = {"P1": "patient", "H1": "healthy"}


def build_counts(conditions=("rest", "aCD3")):
    rows = itertools.product(conditions, [24, 48], [1, 2], [0, 1])
    return pd.DataFrame([(*row, 1000 + i) for i, row in enumerate(rows)], columns=COLUMNS)


@pytest.fixture
def donors_csv(tmp_path):
    table = pd.concat(build_counts().assign(donor=donor) for donor in GROUPS_BY_DONOR)
    table = table.rename(columns={"group": "generation"}).assign(
        group=table["donor"].map(GROUPS_BY_DONOR)
    )
    table.to_csv(tmp_path / "donors.csv", index=False)
    return tmp_path / "donors.csv"


@pytest.fixture
def paths(tmp_path):
    build_counts().to_csv(tmp_path / "monday.csv", index=False)
    build_counts(["aCD3", "IL-2"]).to_csv(tmp_path / "friday.csv", index=False)
    return [tmp_path / "monday.csv", tmp_path / "friday.csv"]


def test_donor_column_defines_conditions_and_covariates(donors_csv):
    experiment = read_experiment(donors_csv)
    assert experiment.conditions == ["rest / P1", "aCD3 / P1", "rest / H1", "aCD3 / H1"]
    assert experiment.covariate("Group").tolist() == ["patient"] * 2 + ["healthy"] * 2
    assert experiment.covariate("condition").tolist() == ["rest", "aCD3", "rest", "aCD3"]
    assert list(experiment.counts) == COLUMNS and set(experiment.counts["group"]) == {0, 1}
    with raises_input_error("unknown_name", "'donr'", "'donor'?"):
        experiment.covariate("donr")


def test_covariates_survive_filtering_and_convert(donors_csv, run, tmp_path):
    expected = read_experiment(donors_csv)
    counts = read_counts(donors_csv)
    assert list(counts) == COLUMNS
    is_stimulated = counts["condition"].str.startswith("aCD3")
    filtered = read_experiment(counts[is_stimulated].query("time > 24"))
    pd.testing.assert_frame_equal(filtered.covariates, expected.covariates.iloc[[1, 3]])

    (tmp_path / "tidy.csv").write_text(run("convert", donors_csv).out)
    converted = read_experiment(tmp_path / "tidy.csv")
    pd.testing.assert_frame_equal(converted.counts, expected.counts)
    pd.testing.assert_frame_equal(converted.covariates, expected.covariates)


def test_tables_with_a_covariate_named_self_can_be_joined():
    wells = {"time": [0, 24], "gen0": [9, 5], "gen1": [0, 4]}
    tables = [
        pd.DataFrame({"condition": name, "self": f"{name} antigen", **wells}) for name in "ab"
    ]
    assert read_experiment(tables).covariate("self").tolist() == ["a antigen", "b antigen"]


def test_condition_in_several_files_gets_a_file_suffix(paths):
    experiment = read_experiment(paths)
    assert experiment.conditions == ["rest", "aCD3 / monday", "aCD3 / friday", "IL-2"]
    assert experiment.covariate("file").tolist() == ["monday.csv"] * 2 + ["friday.csv"] * 2
    assert experiment.covariate("condition").tolist() == ["rest", "aCD3", "aCD3", "IL-2"]
    assert experiment.origins["aCD3 / friday"] == (1, "aCD3")
    with raises_input_error("counts.duplicate_file"):
        read_experiment([*paths, paths[0]])


def test_files_of_one_name_are_labelled_by_directory(tmp_path):
    paths = [tmp_path / donor / "counts.csv" for donor in GROUPS_BY_DONOR]
    for path in paths:
        path.parent.mkdir()
        build_counts(["aCD3"]).to_csv(path, index=False)
    design = pd.DataFrame({"file": ["H1\\counts.csv", "P1/counts"], "age": [30, 40]})
    ages = read_experiment(paths, design).covariate("age")
    assert ages.to_dict() == {"aCD3 / P1/counts": 40, "aCD3 / H1/counts": 30}
    assert len(read_experiment(map(read_counts, paths)).covariate("file").unique()) == 2


def test_design_is_matched_by_file_and_condition(paths, tmp_path):
    (tmp_path / "design.csv").write_text(
        "File;Condition;Dose;Donor\n"
        "data/Monday.csv;acd3 ;0,5;007\nfriday;aCD3;2;008\nfriday;IL-2;0;008\n"
        "friday;planned;4;008\nsunday.csv;aCD3;9;009\n"
    )
    experiment = read_experiment(paths, tmp_path / "design.csv")
    assert experiment.covariate("dose").to_dict() == {
        "aCD3 / monday": 0.5, "aCD3 / friday": 2, "IL-2": 0,
    }  # fmt: skip
    assert experiment.covariate("donor").tolist() == ["007", "008", "008"]
    assert experiment.unmeasured["Dose"].to_dict() == {"planned": 4}
    assert "no row for 'rest'" in experiment.notes[-1]


def test_design_row_applies_to_every_donor_of_a_condition(donors_csv):
    design = pd.DataFrame({"condition": ["rest", "aCD3"], "dose": [0, 10]})
    covariates = read_experiment(donors_csv, design).covariates
    assert covariates["dose"].tolist() == [0, 10, 0, 10] and "group" in covariates


@pytest.mark.parametrize(
    ("design", "code", "names"),
    [
        ({"condition": ["KO"], "dose": [1]}, "design.no_condition_matches", "'KO'|'rest', 'aCD3'"),
        ({"file": ["x.csv"], "condition": ["rest"]}, "design.no_file_matches", "'x.csv'|monday"),
        ({"condition": ["rest"] * 2, "dose": [1, 2]}, "design.ambiguous_rows", "'rest'|2|'dose'"),
        ({"name": ["rest"]}, "table.missing_column", "'condition'"),
    ],
)
def test_invalid_design_is_rejected(paths, design, code, names):
    with raises_input_error(code, *names.split("|")):
        read_experiment(paths[0], pd.DataFrame(design))


def test_without_removes_the_selected_wells(donors_csv):
    experiment = read_experiment(donors_csv)
    remaining = experiment.without([Wells("rest / p1"), Wells(time=48, replicate=2)])
    assert len(remaining.counts) == 3 * 3 * 2
    assert remaining.covariates.index.tolist() == remaining.conditions == experiment.conditions[1:]
    assert remaining.counts.attrs["source"] == "donors.csv"
    assert pickle.loads(pickle.dumps(remaining)).conditions == remaining.conditions
    with raises_input_error("counts.no_such_well", "time 30"):
        experiment.without([Wells(time=30)])
    with raises_input_error("counts.all_excluded"):
        experiment.without([Wells(time=24), Wells(time=48)])


def test_dataframe_from_read_counts_gives_the_same_experiment_as_its_file(donors_csv):
    expected, actual = read_experiment(donors_csv), read_experiment(read_counts(donors_csv))
    pd.testing.assert_frame_equal(actual.table, expected.table)
    assert actual.frame.attrs == expected.frame.attrs


def test_experiment_is_not_validated_again(donors_csv):
    experiment = read_experiment(donors_csv)
    assert read_experiment(experiment) is experiment


def test_documented_member_names_are_available(donors_csv):
    experiment = read_experiment(donors_csv)
    assert experiment.covariate("donor").tolist() == ["P1", "P1", "H1", "H1"]
    assert experiment.shares == frozenset()


def test_edited_dataframe_is_read_and_validated_again(donors_csv):
    counts = read_counts(donors_csv)
    counts.attrs["source"] = "renamed"
    assert read_experiment(counts).source == "renamed"

    counts = read_counts(donors_csv)
    counts.loc[0, "count"] = 7
    assert read_experiment(counts).counts.loc[0, "count"] == 7
    counts.loc[0, "count"] = -7
    with raises_input_error("counts.negative_count"):
        read_experiment(counts)
