"""Labels whose meaning depends on the other file names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.metadata.file_names import find_ambiguous_days, infer_wells, strip_well_labels


@pytest.mark.parametrize(
    ("names", "conditions", "times"),
    [
        ("-IL2|IL2", "-IL2|IL2", [None, None]),
        ("48h-IL2|48h+IL2", "-IL2|+IL2", [48, 48]),
        ("CD25+_48h|CD25-_48h", "CD25+|CD25-", [48, 48]),
        ("R848_48h|R837_48h|R10_72h_r1", "R848|R837|R10", [48, 48, 72]),
        ("D1_0to1|D2_0to1|D1_1to8", "D1 0to1|D2 0to1|D1 1to8", [None] * 3),
        ("D1_48h|D2_48h|D1_72h", "D1|D2|D1", [48, 48, 72]),
        (
            "D1_PHA_A01|D2_PHA_A02|D1_unstim|D2_unstim",
            "D1 PHA|D2 PHA|D1 unstim|D2 unstim",
            [None] * 4,
        ),
        ("E1_WT_48h|E2_WT_48h|E1_KO_48h|E1_KO_72h", "E1 WT|E2 WT|E1 KO|E1 KO", [48, 48, 48, 72]),
        ("WT_48h_C1|WT_48h_C2|KO_48h_D1|KO_48h_D2|WT_72h_C1", "WT|WT|KO|KO|WT", [48] * 4 + [72]),
        ("WT_D0|WT_D2|WT_D3", "WT|WT|WT", [0, 48, 72]),
        ("WT_d2|WT_d3", "WT|WT", [48, 72]),
        ("d1_PHA|d2_PHA", "d1 PHA|d2 PHA", [None, None]),
        ("d1/WT_24h|d2/WT_48h", "WT|WT", [24, 48]),
        ("d1/WT_48h|d2/WT_48h|d1/WT_72h", "d1|d2|d1", [48, 48, 72]),
        ("48h_Dex_010|48h_Dex_050|72h_Dex_010", "Dex 010|Dex 050|Dex 010", [48, 48, 72]),
        ("WT-IL-2-48h-r1|2-DG-72h-r1", "WT-IL-2|2-DG", [48, 72]),
    ],
)
def test_labels_are_decided_from_all_names(names, conditions, times):
    wells = infer_wells(names.split("|"))
    assert [well.condition for well in wells] == conditions.split("|")
    assert [well.time for well in wells] == times


@pytest.mark.parametrize(
    ("names", "expected"),
    [("d1_PHA|d2_PHA", ["d1", "d2"]), ("d0|d1|d2", []), ("d1_48h|d2_48h", []), ("D1|D2", [])],
)
def test_only_untimed_labels_from_d1_are_ambiguous(names, expected):
    assert find_ambiguous_days(names.split("|")) == expected


def test_word_that_ends_like_unstimulated_is_no_control():
    wells = infer_wells(["immunostim", "run_stim", "WTunstim", "no_stim"])
    assert [well.control for well in wells] == [False, False, True, True]


@pytest.mark.parametrize(
    ("name", "expected"), [("KO_48h_2.fcs", "KO"), ("R848_d3_A01", "R848"), ("48h_IL-2_1", "IL-2")]
)
def test_well_labels_are_stripped(name, expected):
    assert strip_well_labels(name) == expected


CONDITIONS = ["IL2", "-IL2", "IL-4", "R848", "R837", "ABT-199 1uM", "2-DG", "Treg 1to4", "OKT3"]
CONDITIONS += ["145-2C11", "CD25+", "CD25-", "plate-bound aCD3", "D1 PHA", "D2 PHA", "Dex 0p1nM"]


@given(
    st.lists(st.sampled_from(CONDITIONS), min_size=2, unique=True),
    st.permutations(["{condition}", "{time}h", "r{replicate}"]),
    st.sampled_from(["_", " ", "/"]),
)
def test_formatted_names_give_back_their_wells(conditions, fields, separator):
    wells = [(name, time, number) for name in conditions for time in (48, 72) for number in (1, 2)]
    template = separator.join(fields)
    names = [template.format(condition=c, time=t, replicate=r) for c, t, r in wells]
    assert [well[:3] for well in infer_wells(names)] == wells


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Specimen_001_P1 flu_001|Specimen_001_P2 flu_002", "P1 flu|P2 flu"),
        ("Specimen_001_flu_001|Specimen_001_flu_002", "flu 001|flu 002"),
    ],
)
def test_one_harvest_keeps_serial_numbers_only_if_they_tell_wells_apart(names, expected):
    wells = infer_wells(names.split("|"), conservative=True)
    assert [well.condition for well in wells] == expected.split("|")
