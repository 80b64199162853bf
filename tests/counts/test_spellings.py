"""One small experiment, in the many formats in which people and programs write it."""

import numpy as np
import pandas as pd
import pytest

from lymphofit.counts import read_counts, read_experiment, validate_times_are_hours
from tests.assertions import raises_input_error

COUNTS_BY_TIME = {24: (900, 40, 0), 48: (300, 700, 200), 72: (90, 400, 1900)}
GENERATIONS = ["Gen 0", "Gen 1", "Gen 2"]


def build_wells(levels=("WT",), replicates=(1, 2)):
    rows = [
        [level, time, replicate, *(count + 7 * replicate + 50 * step for count in counts)]
        for step, level in enumerate(levels)
        for time, counts in COUNTS_BY_TIME.items()
        for replicate in replicates
    ]
    return pd.DataFrame(rows, columns=["Condition", "Time", "Replicate", *GENERATIONS])


def list_counts(table):
    return table[GENERATIONS].to_numpy().ravel().tolist()


COUNTS = list_counts(build_wells())


def rename_generations(pattern, table=None):
    names = {name: pattern.format(number) for number, name in enumerate(GENERATIONS)}
    return (build_wells() if table is None else table).rename(columns=names)


@pytest.mark.parametrize(
    "pattern",
    [
        "Lymphocytes/Live/Gen {} | Count",
        "Cells/Single Cells/CD4+/ProliferationDivision{} | Count",
        "Lymphocytes/Generation {},Count",
        "Lymphocytes.Live.Gen.{}...Count",
        "Live/G{} | Count",
        "X{}",
        "gen_{}_cells",
        "Gen {} (cells/mL)",
        "Cells in generation {}",
        "# Div {}",
        "CTV gen {}",
        "{} divisions",
    ],
)
def test_generation_headings_are_parsed(read_as_csv, pattern):
    experiment = read_as_csv(rename_generations(pattern))
    assert experiment.counts["count"].tolist() == COUNTS
    assert experiment.counts["group"].tolist() == [0, 1, 2] * 6
    assert not experiment.shares and not experiment.pooled


@pytest.mark.parametrize("last", ["Later", "More", "Later generations", "X2.", ">1", "2+ div"])
def test_pooled_last_generation_is_recognised(read_as_csv, last):
    experiment = read_as_csv(build_wells().rename(columns={"Gen 2": last}))
    assert experiment.counts["count"].tolist() == COUNTS
    assert experiment.pooled == {"WT"}


def test_unknown_column_like_a_late_generation_is_rejected(read_as_csv):
    table = build_wells().rename(columns={"Gen 2": "Dim"})
    with raises_input_error("counts.unknown_heading", "'Dim'", "'Gen 2+'"):
        read_as_csv(table)
    assert "'Dim'" in read_as_csv(table.assign(Dim=range(500, 506))).notes[0]


def test_other_flowjo_statistics_are_ignored(read_as_csv):
    table = rename_generations("Live/Gen {} | Count")
    for number in range(3):
        table[f"Live/Gen {number} | Freq. of Parent (%)"] = np.arange(6) + 30.5
        table[f"Live/Gen {number} | Median (CTV)"] = np.arange(6) + 4000
    table["Live | Count"] = np.arange(6) + 2500
    assert read_as_csv(table).counts["count"].tolist() == COUNTS


@pytest.mark.parametrize(
    ("heading", "levels", "names"),
    [
        ("Genotype", ["WT", "KO"], ["x / WT", "x / KO"]),
        ("", ["WT", "KO"], ["x / WT", "x / KO"]),
        ("Bim status", ["+/+", "-/-"], ["x / +/+", "x / -/-"]),
        ("Dex (nM)", [0, 2.5], ["x / Dex (nM) 0", "x / Dex (nM) 2.5"]),
        ("Inhibitor", ["", "CsA"], ["x", "x / CsA"]),
        ("Mouse", [1, 2], ["x / Mouse 1", "x / Mouse 2"]),
        ("Donor ID", ["007", "7"], ["x / Donor ID 007", "x / Donor ID 7"]),
        ("Cells seeded", [500, 900], ["x / Cells seeded 500", "x / Cells seeded 900"]),
        ("Cells", ["CD4", "CD8"], ["x / CD4", "x / CD8"]),
        ("Notes", ["WT", "KO"], ["x / WT", "x / KO"]),
        ("G418", ["-", "+"], ["x / G418 -", "x / G418 +"]),
        ("Experiment", ["May", "June"], ["x / May", "x / June"]),
    ],
)
@pytest.mark.parametrize("numbering", ["repeated", "running", "none"])
def test_factor_splits_conditions(read_as_csv, heading, levels, names, numbering):
    table = build_wells(levels).rename(columns={"Condition": heading}).assign(Condition="x")
    if numbering == "running":
        table["Replicate"] += np.repeat([0, 2], 6)
    experiment = read_as_csv(table.drop(columns="Replicate") if numbering == "none" else table)
    assert experiment.conditions == names
    assert experiment.counts["count"].tolist() == list_counts(table)


def test_known_factor_needs_no_common_harvest(read_as_csv):
    table = (
        build_wells(["WT", "KO"]).rename(columns={"Condition": "Genotype"}).assign(Condition="x")
    )
    table["Time"] += np.repeat([0, 100], 6)
    assert len(read_as_csv(table).conditions) == 2


@pytest.mark.parametrize("heading", ["", "Sample", "File"])
def test_conditions_are_extracted_from_file_names(read_as_csv, heading):
    table = build_wells(["IL-2 10U", "IL-4"])
    names = [f"{row.Condition}_{row.Time}h_{row.Replicate}.fcs" for row in table.itertuples()]
    table = table.assign(Condition=names).rename(columns={"Condition": heading})
    assert read_as_csv(table.drop(columns="Replicate")).conditions == ["IL-2 10U", "IL-4"]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Viability (%)", [95, 96] * 3),
        ("Plate", [1, 1, 2, 2, 3, 3]),
        ("Plate", [1, 1, 1, 2, 2, 2]),
        ("Well", ["B2", "B3"] * 3),
        ("QC", ["ok", "ok", "ok", "clog", "ok", "ok"]),
        ("Flow rate", [61, 58, 60, 63, 59, 62]),
        ("Mouse", [1, 2, 3, 4, 5, 6]),  # each gave one harvest
        ("File", [f"Specimen_001_A{i}_00{i}.fcs" for i in range(6)]),
        ("Notes", ["mean of two runs", "", "", "", "", ""]),
    ],
)
def test_well_attributes_do_not_split_conditions(read_as_csv, heading, cells):
    experiment = read_as_csv(build_wells().assign(**{heading: cells}))
    assert experiment.conditions == ["WT"]
    assert experiment.counts["count"].tolist() == COUNTS


def test_dose_missing_from_one_row_is_rejected(read_as_csv):
    table = build_wells().assign(Dose=[1, 10, 1, None, 1, 10])
    with raises_input_error("table.missing_value", "row 5, column 7", "'Dose'"):
        read_as_csv(table)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("Replicate", ["Mean", "SD"]),
        ("Replicate", ["avg.", "S.E.M.", "n"]),
        ("Replicate", ["Median"]),
        ("Condition", ["WT mean", "WT SD"]),
        ("Condition", ["Average (WT)", "St. dev."]),
        ("Time", ["Sum"]),
    ],
)
def test_summary_rows_are_dropped(read_as_csv, column, labels):
    means = build_wells().groupby(["Condition", "Time"], as_index=False).mean()
    table = pd.concat([build_wells(), *(means.assign(**{column: label}) for label in labels)])
    experiment = read_as_csv(table)
    assert experiment.counts["count"].tolist() == COUNTS
    assert repr(labels[0]) in experiment.notes[0]


def test_names_that_resemble_statistics_are_kept(read_as_csv):
    assert read_as_csv(build_wells(["SD", "Wistar", "Max"])).conditions == ["SD", "Wistar", "Max"]
    means = build_wells(replicates=[1])
    table = pd.concat(
        [means.assign(Replicate="Mean"), build_wells(replicates=[2]).assign(Replicate="SD")]
    )
    assert read_as_csv(table).counts["count"].tolist() == list_counts(means)


@pytest.mark.parametrize(
    "text",
    [
        "Condition,Time,Generation,|,(h),0,1|WT,24,9,1|WT,24,8,2|WT,48,3,7|WT,48,4,6",
        "Condition,Time,Cells,|,,Gen 0,Gen 1|WT,24,9,1|WT,24,8,2|WT,48,3,7|WT,48,4,6",
        "Condition,Time,Gen 0,Gen 1|,days,cells,cells|WT,1,9,1|WT,1,8,2|WT,2,3,7|WT,2,4,6",
        "Condition,Time,Gen 0,,Gen 1,|WT,24,9,8,1,2|WT,48,3,4,7,6",
        "Condition,Time,Gen 0,,Gen 1,|,,1,2,1,2|WT,24,9,8,1,2|WT,48,3,4,7,6",
        ",,Rep 1,,Rep 2,|Condition,Time,G0,G1,G0,G1|WT,24,9,1,8,2|WT,48,3,7,4,6",
        '"condition" "time" "X0" "X1"|"4" "WT" 24 9 1|"5" "WT" 24 8 2|'
        '"7" "WT" 48 3 7|"8" "WT" 48 4 6',
        "condition\ttime\tX0\tX1|1\tWT\t24\t9\t1|2\tWT\t24\t8\t2|3\tWT\t48\t3\t7|4\tWT\t48\t4\t6",
    ],
)
def test_two_row_headers_and_r_exports_are_read(write_csv, text):
    counts = read_counts(write_csv(text.replace("|", "\n")))
    assert counts["count"].tolist() == [9, 1, 8, 2, 3, 7, 4, 6]
    assert counts["time"].tolist() == [24] * 4 + [48] * 4
    assert (set(counts["condition"]), set(counts["replicate"])) == ({"WT"}, {1, 2})


@pytest.mark.parametrize(
    "text",
    [
        ",WT,,KO,\nTime,G0,G1,G0,G1\n24,9,1,8,2\n48,3,7,4,6",
        "Time,WT,,KO,\n,G0,G1,G0,G1\n24,9,1,8,2\n48,3,7,4,6",
        "Time,Live/WT/Gen 0,Live/WT/Gen 1,Live/KO/Gen 0,Live/KO/Gen 1\n24,9,1,8,2\n48,3,7,4,6",
        "WT\nTime,G0,G1\n24,9,1\n48,3,7\n\nKO\nTime,G0,G1\n24,8,2\n48,4,6",
        ",Time,G0,G1\nWT\n,24,9,1\n,48,3,7\nKO\n,24,8,2\n,48,4,6",
        "Time,G0,G1,\n24,9,1,WT\n48,3,7,WT\n24,8,2,KO\n48,4,6,KO",
    ],
)
def test_conditions_side_by_side_or_under_titles_are_read(write_csv, text):
    counts = read_counts(write_csv(text)).groupby("condition")["count"].agg(list)
    assert counts.to_dict() == {"WT": [9, 1, 3, 7], "KO": [8, 2, 4, 6]}


@pytest.mark.parametrize("heading", ["count", "Cells", "Total cells", "Live cells (per mL)"])
def test_single_count_column_is_the_total(read_as_csv, heading):
    table = build_wells().drop(columns=GENERATIONS[1:]).rename(columns={"Gen 0": heading})
    counts = read_as_csv(table.assign(Beads=range(6), Viability=range(90, 96))).counts
    assert set(counts["group"]) == {"total"}
    assert counts["count"].tolist() == build_wells()["Gen 0"].tolist()


@pytest.mark.parametrize("split", [2, "1:2", "1/2", "2x", "1 in 2"])
@pytest.mark.parametrize("heading", ["Dilution", "split factor", "Dilution (1:x)"])
def test_counts_are_multiplied_by_their_dilution(read_as_csv, heading, split):
    counts = read_as_csv(build_wells().assign(**{heading: [1, 1, "", "", split, split]})).counts
    assert counts["count"].tolist() == (COUNTS * np.repeat([1, 1, 2], 6)).tolist()


def test_dilution_below_one_is_rejected(read_as_csv):
    with raises_input_error("counts.ambiguous_dilution", "row 2, column 7", "0.5"):
        read_as_csv(build_wells().assign(Dilution=0.5))


def test_events_are_corrected_by_beads(read_as_csv):
    table = rename_generations("Live/Gen {} | Count")
    table = table.assign(**{"Beads | Count": [5000, 2500] * 3, "beads_added": "10,000"})
    expected = COUNTS * np.tile(np.repeat([2, 4], 3), 3)
    assert read_as_csv(table).counts["count"].tolist() == expected.tolist()


def build_fractions(total):
    table = build_wells()
    table[GENERATIONS] = table[GENERATIONS].div(table[GENERATIONS].sum(axis=1), axis=0) * total
    return table


@pytest.mark.parametrize(
    ("pattern", "total", "unit"),
    [
        ("Gen {}", 100, "percent"),
        ("Gen {}", 1, "fraction"),
        ("Gen {}", 85, "percent"),
        ("Gen {} (%)", 40, "percent"),
        ("% in gen {}", 1, "fraction"),  # as Excel stores percentages
        ("Live/Gen {} | Freq. of Parent", 40, "percent"),
    ],
)
def test_relative_unit_is_inferred_and_kept(read_as_csv, run, write_csv, pattern, total, unit):
    table = rename_generations(pattern, build_fractions(total))
    experiment = read_as_csv(table)
    assert experiment.units == {"WT": unit} and experiment.shares == {"WT"}
    assert experiment.counts["count"].tolist() == pytest.approx(list_counts(build_fractions(total)))
    converted = write_csv(run("convert", experiment.files[0]).out)
    for source in (experiment.frame.query("time > 24"), converted):
        assert read_experiment(source).shares == {"WT"}
    rescaled = experiment.frame.eval("count = count * time * 50")
    assert not read_experiment(rescaled).shares


def test_tidy_fractions_and_percent_signs_are_relative(read_as_csv):
    tidy = read_as_csv(build_fractions(1)).counts.rename(columns={"count": "fraction"})
    assert read_as_csv(tidy).units == {"WT": "fraction"}
    signed = build_fractions(40).round(1).astype(str)
    signed[GENERATIONS] += " %"
    assert read_as_csv(signed).counts["count"].tolist() == list_counts(build_fractions(40).round(1))
    assert read_as_csv(signed).shares == {"WT"}


@pytest.mark.parametrize("scale", [1 / 24, 1e-3, 1 / 2450, 1e-6])
def test_cells_on_any_scale_are_not_relative(read_as_csv, scale):
    table = build_wells()
    table[GENERATIONS] *= scale
    assert not read_as_csv(table).shares


def test_stated_unit_overrides_inference(read_as_csv):
    assert not read_as_csv(build_fractions(85).assign(count_unit="cells")).shares


@pytest.mark.parametrize("total", ["Total cells", "Cell count", "Live | Count"])
def test_fractions_and_totals_give_cells(read_as_csv, total):
    table = rename_generations("Live/Gen {} | Freq. of Parent", build_fractions(100))
    experiment = read_as_csv(table.assign(**{total: build_wells()[GENERATIONS].sum(axis=1)}))
    assert experiment.counts["count"].tolist() == pytest.approx(COUNTS)
    assert not experiment.shares


def test_generations_numbered_from_one_are_rejected(read_as_csv):
    tidy = read_as_csv(build_wells()).frame
    with raises_input_error("counts.numbered_from_one"):
        read_as_csv(tidy.assign(group=tidy["group"] + 1))
    assert set(read_counts(tidy[tidy["group"] > 0])["group"]) == {1, 2}


@pytest.mark.parametrize("days", [[1, 2, 3], [0, 7, 21], [3, 10, 60]])
def test_days_without_a_unit_are_rejected(read_as_csv, days):
    table = build_wells()
    table["Gen 2"] += np.repeat([0, 600, 0], 2)
    validate_times_are_hours(read_as_csv(table).counts)
    with raises_input_error("counts.times_in_days"):
        validate_times_are_hours(read_as_csv(table.assign(Time=np.repeat(days, 2))).counts)


def test_thousands_separator_is_inferred_from_other_columns(write_csv):
    counts = read_counts(write_csv('time,g0,g1\n24,"7,248",15\n48,"1,530","2,417"'))
    assert counts["count"].tolist() == [7248, 15, 1530, 2417]


def test_rare_spelling_variants_are_unified(read_as_csv):
    table = build_wells(["WT", "AA", "aa", "ko", "KO"]).drop(index=range(12, 16))
    table.loc[[0, 3], "Condition"] = ["wt", "ＷＴ."]
    assert read_as_csv(table).conditions == ["WT", "AA", "aa", "ko", "KO"]


def test_melted_and_unstacked_dataframes_are_read():
    keys = ["Condition", "Time", "Replicate"]
    melted = build_wells().rename(columns={"Gen 2": "later"}).melt(keys)
    for frame in (melted, build_wells().set_index(keys).unstack()):
        pd.testing.assert_frame_equal(read_counts(frame), read_counts(build_wells()))
