import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.counts import read_experiment
from lymphofit.counts.design_table import draft_design


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("0nM|2.5nM|1 µM", {"dose": [0, 2.5, 1000]}),
        ("1e-9 M|0", {"dose": [1e-9, 0]}),
        ("Dex0|dex1|DEX10", {"Dex": [0, 1, 10]}),
        ("no IL-2|IL-2 10 U/mL|IL2_100U/ml", {"IL-2": [0, 10, 100]}),
        (
            "ctrl|5 nM Dex|1 nM Rapa|5 nM Dex + 1 nM Rapa",
            {"Dex": [0, 5, 0, 5], "Rapa": [0, 0, 1, 1]},
        ),
        ("DMSO|ABT-199 (0,5 uM)", {"ABT-199": [0, 0.5]}),
        ("unstim|aCD3|aCD3+aCD28", {"aCD3": [0, 1, 1], "aCD28": [0, 0, 1]}),
        ("peptide|IL2|IL4|IL2 and IL4", {"IL2": [0, 1, 0, 1], "IL4": [0, 0, 1, 1]}),
        ("CpG|CpG + Dex 1|CpG + Dex 2", {"Dex": [0, 1, 2]}),
        (
            "ctrl|ABT-199 1uM|ABT-737 1uM|2-DG 5mM|Treg 1:4",
            {
                "ABT-199": [0, 1, 0, 0, 0],
                "ABT-737": [0, 0, 1, 0, 0],
                "2-DG": [0, 0, 0, 5, 0],
                "Treg": [0, 0, 0, 0, 0.25],
            },
        ),
        ("medium|R848|R837", {"R848": [0, 1, 0], "R837": [0, 0, 1]}),
        ("no Treg|Treg 1to4|Treg 1:2", {"Treg": [0, 0.25, 0.5]}),
        ("Tresp only|1:8|1:4", {"dose": [0, 0.125, 0.25]}),
        ("PBS|CpG 1826 1uM|CpG 2006 1uM", {"CpG 1826": [0, 1, 0], "CpG 2006": [0, 0, 1]}),
        ("0.1% DMSO|retinoic acid 0p5nM|retinoic acid 5nM", {"retinoic acid": [0, 0.5, 5]}),
        ("none|145-2C11 1ug/ml|145-2C11 10ug/ml", {"145-2C11": [0, 1, 10]}),
        ("WT-IL2|WT+IL2|KO-IL2|KO+IL2", {"group": ["WT", "WT", "KO", "KO"], "IL2": [0, 1, 0, 1]}),
        ("WT 0|WT 10|KO 0|KO 10", {"group": ["WT", "WT", "KO", "KO"], "dose": [0, 10, 0, 10]}),
        ("CD4+CD25-|CD4+CD25+", {"group": ["CD25-", "CD25+"]}),
        ("M0|M1|M2", {"group": ["M0", "M1", "M2"]}),
        ("Bim+/+|Bim-/-", {"group": ["Bim+/+", "Bim-/-"]}),
        (
            "WT -IL2|WT +IL2|Bim KO -IL2|Bim KO +IL2",
            {"group": ["WT", "WT", "Bim KO", "Bim KO"], "IL2": [0, 1, 0, 1]},
        ),
        (
            "WT vehicle|WT 10nM Dex|KO vehicle|KO 10nM Dex",
            {"group": ["WT", "WT", "KO", "KO"], "Dex": [0, 10, 0, 10]},
        ),
        (
            "Control 1|Control 2|CVID 1|CVID 2",
            {
                "donor": ["Control 1", "Control 2", "CVID 1", "CVID 2"],
                "group": ["Control", "Control", "CVID", "CVID"],
            },
        ),
        (
            "D1 young|D1 aged|D2 young|D2 aged",
            {"donor": ["D 1", "D 1", "D 2", "D 2"], "group": ["young", "aged"] * 2},
        ),
        (
            "HC0412 #1|HC0412 #2|HC0977|PT1203|PT1288",
            {
                "donor": ["HC0412", "HC0412", "HC0977", "PT1203", "PT1288"],
                "group": ["HC", "HC", "HC", "PT", "PT"],
            },
        ),
    ],
)
def test_naming_conventions_give_the_expected_columns(names, expected):
    draft = draft_design(names.split("|"))
    assert draft.to_dict("list") == {"condition": names.split("|"), **expected}


def test_unstimulated_condition_is_omitted_beside_a_control():
    draft = draft_design(["US", "No drug", "Dex 1"])
    assert draft["condition"].tolist() == ["No drug", "Dex 1"]
    assert "'US'" in draft.attrs["notes"][0]


def test_untreated_condition_is_omitted_beside_a_vehicle():
    draft = draft_design(["WT untreated", "WT DMSO", "WT Dex 1 nM", "KO DMSO", "KO Dex 1 nM"])
    assert "WT untreated" not in draft["condition"].tolist() and not draft.attrs["doubts"]


@pytest.mark.parametrize(
    ("names", "fragment"),
    [
        ("clone 1|clone 2|clone 3", "may be labels"),
        ("ctrl|ABT 199|ABT 737", "may be labels"),
        ("d1 PHA|d2 PHA", "'d'"),
        ("HD1|HD2|SLE1|SLE2", "'SLE'"),
        ("HC0412|HC0977|PT1203|PT1288", "codes"),
        ("unstim|aCD3|aCD3+aCD28", "unstimulated"),
        ("aCD3|aCD3 -IL2", "apart"),
        ("ctrl|Dex|Dex 10 nM", "comparable"),
        ("ctrl|Dex 1 nM|Dex 5 ng/ml", "comparable"),
        ("Rapa|Dex 1|Dex 10", "'Rapa' was taken as the control"),
        ("DMSO rep1|DMSO rep2|Dex rep1|Dex rep2", "replicates"),
    ],
)
def test_ambiguous_names_give_a_doubt(names, fragment):
    assert fragment in " ".join(draft_design(names.split("|")).attrs["doubts"])


@pytest.mark.parametrize(
    "names", ["WT|KO", "0|1|10", "Dex0|Dex1|Dex10", "D1 0:1|D1 1:4|D2 0:1|D2 1:4"]
)
def test_unambiguous_names_give_no_doubt(names):
    assert draft_design(names.split("|")).attrs["doubts"] == ()


WORDS = ["WT", "KO", "Dex", "IL-2", "10", "0", "1,000", "nM", "U", "+", "no", "#1", "us"]
WORDS += ["condition", "1:4", "D1", "D2", "-IL2", "DMSO", "0.1%", "1e999"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join) | st.text(), max_size=6))
def test_arbitrary_names_give_a_table(names):
    draft = draft_design(names)
    assert set(draft["condition"]) <= set(names) and draft["condition"].is_unique


def test_design_command_output_reads_back(run, tmp_path):
    files = [tmp_path / "may.csv", tmp_path / "june.csv"]
    for file in files:
        file.write_text("condition,time,gen0\nvehicle,24,500\nDex 10nM,24,400\n")
    drafted = run("design", *files)
    assert "Dex is in nM" in drafted.err
    (tmp_path / "design.csv").write_text(drafted.out)
    experiment = read_experiment(files, tmp_path / "design.csv")
    assert experiment.covariate("dex").tolist() == [0, 10] * 2
    assert run("design", "EGF 0.fcs", "EGF 5.fcs").out == "file,EGF\nEGF 0.fcs,0\nEGF 5.fcs,5\n"


@pytest.mark.parametrize(
    "name",
    [
        "counts/drug-dv23003-csa",
        "counts/drug-dv24003-rapa-mpa",
        "counts/ex127",
        "studies/drug-dv23004-dex-csa",
        "studies/drug-dv23007-dex-rapa",
        "studies/drug-sh1171-dex",
    ],
)
def test_drafts_of_public_workbooks_equal_their_designs(shared, name):
    draft = draft_design(read_experiment(shared / f"data/{name}.xlsx"))
    published = pd.read_csv(shared / f"data/studies/{name.split('/')[1]}-design.csv")
    assert draft.to_numpy().tolist() == published.to_numpy().tolist()
    assert not draft.attrs["doubts"]


def test_donors_of_public_workbooks_equal_their_design(shared):
    published = pd.read_csv(shared / "data/studies/ced-cd4-design.csv")
    draft = draft_design(read_experiment(sorted(shared.glob("data/*/ced-cd4-*.xlsx"))))
    merged = published.merge(draft, on=["file", "condition"], suffixes=("", " drafted"))
    assert len(merged) == len(published) and merged["donor"].equals(merged["donor drafted"])
    assert (merged["group"] == "coeliac").equals(merged["group drafted"] == "COE")
