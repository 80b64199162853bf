"""Count tables and design tables as people type them: which wells are pooled, and on what scale."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.counts import read_design, read_experiment, summary
from lymphofit.metadata.covariates import add_condition_factor
from tests.assertions import assert_messages_render, raises_input_error

COUNTS_BY_TIME = {24: (900, 40, 0), 48: (300, 700, 200), 72: (90, 400, 1900)}
GENERATIONS = ["Gen 0", "Gen 1", "Gen 2"]
SIX_NAMES = [f"S{number}" for number in range(1, 7)]


def build_wells(times=(24, 48, 72), well_count=None, **columns):
    """Return the same wells at each of `times`. `columns` give a value for each of those wells."""
    wells = pd.DataFrame(columns, range(well_count or len(next(iter(columns.values())))))
    table = wells.merge(pd.DataFrame({"Time (h)": times}), how="cross")
    counts = np.array([COUNTS_BY_TIME[time] for time in table["Time (h)"]])
    return table.join(
        pd.DataFrame(counts + 7 * table.index.to_numpy()[:, None], columns=GENERATIONS)
    )


def read_typed_design(write_csv, **columns):
    table = pd.DataFrame({"condition": SIX_NAMES} | columns)
    return read_design(write_csv(table.to_csv(index=False)))


@pytest.mark.parametrize("times", [(72,), (24, 48, 72)])
@pytest.mark.parametrize(
    "levels",
    [
        ["0", "100"],
        ["0", "1:8", "1:4", "1:2", "1:1"],
        ["0", "0.3", "1", "3", "10", "30"],
        ["0", "10", "20", "30", "40", "50"],
        ["", "yes"],
        ["R848", "R837", "LPS"],
        ["D1", "D2", "D3", "D4"],
    ],
)
@pytest.mark.parametrize("heading", ["treg", "Behandlung", "day"])
def test_any_column_that_tells_wells_apart_is_a_factor(read_as_csv, heading, levels, times):
    experiment = read_as_csv(build_wells(times, **{heading: levels}))
    assert len(experiment.conditions) == len(levels)
    assert experiment.covariate(heading).nunique(dropna=False) == len(levels)
    assert experiment.pooled_columns == ()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.text("bjkqvwz ", min_size=4).filter(str.strip), st.randoms(), st.booleans())
def test_heading_and_row_order_do_not_change_the_cultures(heading, random, is_course):
    table = build_wells((24, 48, 72) if is_course else (72,), donor=[*"AABBCC"], dose=[0, 10] * 3)
    renamed = table.rename(columns={random.choice(["donor", "dose"]): heading})
    shuffled = renamed.iloc[random.sample(range(len(table)), len(table))]
    totals = read_experiment(shuffled).counts.groupby("condition")["count"].sum()
    assert sorted(totals) == sorted(table.groupby(["donor", "dose"])[GENERATIONS].sum().sum(axis=1))


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Vitalität", [91.2, 88.7, 93.4, 90.1]),
        ("viability", [90, 95, 80, 85]),
        ("Ort", ["A01", "A02", "B01", "B02"]),
        ("Acquired", ["10:01:22", "10:03:40", "10:05:00", "10:07:13"]),
        ("Tube no.", [1, 2, 3, 4]),
        ("comment", ["", "bubble", "", "late"]),
    ],
)
def test_replicates_measurements_and_comments_are_pooled(read_as_csv, heading, values):
    experiment = read_as_csv(build_wells((72,), **{heading: values}))
    assert len(experiment.conditions) == 1 and experiment.counts["replicate"].nunique() == 4


@pytest.mark.parametrize(
    ("names", "condition_count"),
    [
        (["Dex 1", "Dex 10", "Dex 100"], 3),
        (["R848_1.fcs", "R848_2.fcs", "R837_1.fcs", "R837_2.fcs"], 2),
        (["Specimen_001_A1_A01_004.fcs", "Specimen_001_B2_B02_015.fcs"], 1),
    ],
)
def test_only_serial_numbers_in_names_are_replicates(names, condition_count):
    assert len(read_experiment(build_wells((72,), file=names)).conditions) == condition_count


def test_serial_dilution_is_a_question():
    table = build_wells(dilution=["1:2", "1:4", "1:8"])
    with raises_input_error("counts.dilution_or_dose", "'dilution'", "factor="):
        read_experiment(table)
    doses = read_experiment(table, factor="dilution")
    assert (
        len(doses.conditions) == 3 and doses.counts["count"].sum() == table[GENERATIONS].sum().sum()
    )
    assert (
        len(read_experiment(table.rename(columns={"dilution": "dilution factor"})).conditions) == 1
    )


def test_dose_headings_in_different_units_are_one_column():
    tables = [build_wells(**{heading: [1, 10]}) for heading in ("Dex (nM)", "dex (µM)")]
    assert read_experiment(tables).covariate("dex").tolist() == ["1 nM", "10 nM", "1 µM", "10 µM"]
    assert read_experiment(tables[0]).covariate("dex").name == "Dex (nM)"


def test_design_row_of_1_1_does_not_serve_1_10():
    design = pd.DataFrame({"condition": ["1.1", "2.5"], "genotype": ["WT", "KO"]})
    counts = build_wells(condition=["1.1", "1.10", "2.50"])
    assert read_experiment(counts, design).conditions == ["1.1", "2.50"]


@pytest.mark.parametrize("times", [(72,), (24, 48, 72)])
def test_titrated_cells_are_no_measurement(read_as_csv, times):
    table = build_wells(times, **{"Treg cells": [0, 12500, 25000, 50000]})
    assert read_as_csv(table).covariate("Treg cells").tolist() == [0, 12500, 25000, 50000]


def test_level_at_one_harvest_is_a_factor_or_a_question(read_as_csv):
    def append_wells(level):
        return pd.concat([build_wells(extra=["", ""]), build_wells((72,), extra=[level] * 2)])

    assert len(read_as_csv(append_wells("unstim")).conditions) == 2
    with raises_input_error("columns.unclear_factor", "'extra'", "factor=", "ignore="):
        read_as_csv(table := append_wells("spun"))
    assert len(read_experiment(table, factor="extra").conditions) == 2
    assert read_experiment(table, ignore="EXTRA").pooled_columns == ("extra",)


def test_overrides_replace_the_inference(write_csv, run):
    table = build_wells(operator=[*"AABB"], replicate=[1, 2, 1, 2])
    pooled = read_experiment(table, ignore=["operator"])
    assert len(pooled.conditions) == 1 and pooled.counts["replicate"].nunique() == 4
    assert (
        read_experiment(table, factor=["replicate"]).covariate("replicate").tolist() == [1, 2] * 2
    )
    file = write_csv(table.to_csv(index=False))
    assert pd.read_csv(io.StringIO(run("convert", file, "--ignore", "operator").out)).shape[1] == 5
    with raises_input_error("unknown_name", "'operater'"):
        read_experiment(table, ignore=["operater"])
    with raises_input_error("columns.conflicting_overrides"):
        read_experiment(table, ignore=["operator"], factor=["Operator"])


def test_ignore_pools_a_converted_table():
    table = build_wells(condition=["WT", "WT", "KO", "KO"], cage=[1, 2, 1, 2])
    converted = read_experiment(table).table
    converted.attrs = {}
    pooled = read_experiment(converted, ignore="cage")
    assert pooled.conditions == ["WT", "KO"] and len(pooled.counts) == len(converted)


def test_overrides_apply_to_a_design_table():
    counts, design = build_wells(condition=["a", "b"]), {"condition": ["a", "b"]}
    design = pd.DataFrame(design | {"cage": [4, 5], "notes": ["Dex", "Rapa"]})
    experiment = read_experiment(counts, design, ignore="cage", factor="notes")
    assert list(experiment.covariates) == ["notes"] and experiment.pooled_columns == ("cage",)


def test_recurring_condition_names_are_a_factor():
    wells = build_wells(condition=["aCD3", "IL2"] * 2, donor=[*"AABB"])
    factors = add_condition_factor(read_experiment(wells).covariates)
    assert factors["condition"].tolist() == ["aCD3", "IL2"] * 2
    spelled = read_experiment(wells.rename(columns={"condition": "stimulus"})).covariates
    assert set(add_condition_factor(spelled)) == {"stimulus", "donor"}


@pytest.mark.parametrize(
    ("heading", "labels"),
    [
        ("mouse", ["1.1", "1.10", "1.2"]),
        ("Maus", ["1.1", "1.10", "1.2"]),
        ("mouse", ["1.10", "1.20"]),
        ("dose", ["none", "1", "10"]),
        ("IL2", ["-", "1", "10"]),
        ("role", ["sample", "unstimulated"]),
        ("day", ["Mon", "Tue"]),
    ],
)
def test_labels_survive_conversion(read_as_csv, write_csv, run, heading, labels):
    experiment = read_as_csv(build_wells(**{heading: labels}))
    converted = read_experiment(write_csv(run("convert", experiment.files[0]).out))
    assert experiment.covariate(heading).tolist() == converted.covariate(heading).tolist() == labels


@pytest.mark.parametrize("heading", ["unit", "Dose units", "Einheit"])
def test_unit_column_joins_its_dose(read_as_csv, write_csv, heading):
    columns = {"dose": [0, 1, 1], heading: ["nM", "nM", "µM"]}
    expected = {"dose": ["0 nM", "1 nM", "1 µM"]}
    assert read_as_csv(build_wells(**columns)).covariates.to_dict("list") == expected
    design = read_typed_design(write_csv, **{name: cells * 2 for name, cells in columns.items()})
    assert design.drop(columns="condition")[:3].to_dict("list") == expected


@pytest.mark.parametrize(
    "suffix",
    ["(x10^3)", "(×10³)", "x 10^3", "[x1000]", "(x1,000)", "(10^3)", "(thousands)", "(k)", "(1e3)",
     "(×10⁻³)", "(x103)", "(10^3 cells/well)", "(cells, x10e3)", "('000)"],
)  # fmt: skip
def test_scale_in_a_heading_multiplies_the_counts(read_as_csv, suffix):
    wells = build_wells(well_count=1)
    scaled = wells[["Time (h)"]].join((wells[GENERATIONS] / 1000).add_suffix(f" {suffix}"))
    assert read_as_csv(scaled).counts["count"].tolist() == [*wells[GENERATIONS].to_numpy().flat]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time,generation,cells (x10^4)|24,0,1.5|24,1,2", [15_000, 20_000]),
        ("time,Gen 0 (%),Gen 1 (%),Total cells (x10^6)|24,25,75,0.2", [50_000, 150_000]),
        ("time,Gen 0,Gen 1|h,x10^3,x10^3|24,1.5,2|48,1,3", [1500, 2000, 1000, 3000]),
        (",Cells (x10^3),|time,Gen 0,Gen 1|24,1.5,2", [1500, 2000]),
        (",10^5 cells,|time,Gen 0,Gen 1|24,150,200", [150, 200]),
        (",Seeded at 5 x 10^4,|time,Gen 0,Gen 1|24,150,200", [150, 200]),
    ],
)
def test_scale_applies_in_other_layouts(write_csv, text, expected):
    assert read_experiment(write_csv(text.replace("|", "\n"))).counts["count"].tolist() == expected


def build_small_counts(total_sd):
    """Return triplicates whose totals rise from 10 to 60, and differ by the relative `total_sd`."""
    table, random = build_wells(well_count=3), np.random.default_rng(1)
    counts = table[GENERATIONS] * random.lognormal(0, 0.1, (9, 3))
    totals = table["Time (h)"].map({24: 10, 48: 35, 72: 60}) * random.lognormal(0, total_sd, 9)
    return table.assign(**counts.mul(totals / counts.sum(axis=1), axis=0))


def test_low_percentages_are_recognised_or_queried(read_as_csv):
    assert read_as_csv(build_small_counts(0).round(1)).units == {"experiment": "percent"}
    table = build_small_counts(0.1)
    with raises_input_error("counts.ambiguous_unit", "count_unit"):
        read_as_csv(table.round(1))
    assert read_as_csv(table.round(1).assign(count_unit="percent")).shares
    assert not read_as_csv(table.round(1).assign(count_unit="cells")).notes
    (note,) = lf.cohort(table.round(3)).verdict.select("counts.reader_note")
    assert note.level == "warning"


@pytest.mark.parametrize(
    ("heading", "marks"),
    [
        ("exclude", ["", "", "", "yes"]),
        ("Exclude well?", ["no", "-", "0", "contaminated"]),
        ("Use", ["", "", "", "no"]),
        ("include", ["TRUE", "TRUE", "TRUE", "FALSE"]),
    ],
)
def test_exclusion_works_in_counts_and_designs(read_as_csv, heading, marks):
    columns = {"condition": [*"abcd"], heading: marks}
    counted = read_as_csv(build_wells(**columns))
    designed = read_experiment(build_wells(condition=[*"abcd"]), pd.DataFrame(columns))
    assert counted.conditions == designed.conditions == [*"abc"]
    assert counted.covariates.empty and designed.covariates.empty and designed.unmeasured.empty
    assert [omission[:2] for omission in counted.omissions] == [("excluded", 3)]
    assert [omission.conditions for omission in designed.omissions] == [("d",)]


def test_blank_beside_ticks_is_a_question(read_as_csv):
    with raises_input_error("table.ambiguous_exclusion", "'include'"):
        read_as_csv(build_wells(include=["x", "x", ""]))


def test_label_on_an_excluded_row_still_applies_below(write_csv):
    text = "donor,time,gen0,exclude|A,24,1,|,48,2,|,72,3,|B,24,4,x|,48,5,|,72,6,"
    counts = read_experiment(write_csv(text.replace("|", "\n"))).counts
    assert counts["condition"].tolist() == [*"AAABB"]


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("donor", "A||B||C|", "A|A|B|B|C|C"),
        ("PBMC", "A|||B||", "A|A|A|B|B|B"),
        ("Tag", "1/3/26||2/3/26|||", "1/3/26|1/3/26|2/3/26|2/3/26|2/3/26|2/3/26"),
        ("drug", "Dex|||||", "Dex|||||"),
        ("drug", "Dex||Dex||Dex|", "Dex||Dex||Dex|"),
        ("role", "unstimulated|||unlabelled||", "unstimulated|||unlabelled||"),
    ],
)
def test_labels_typed_once_are_filled_down(write_csv, heading, cells, expected):
    design = read_typed_design(write_csv, **{heading: cells.split("|")})
    assert design[heading].fillna("").tolist() == expected.split("|")


def test_blank_that_may_be_a_control_is_a_question(write_csv):
    with raises_input_error("table.ambiguous_blank", "'drug'"):
        read_typed_design(write_csv, drug=["Dex", "", "Rapa", "", "CsA", ""])


@pytest.mark.parametrize(
    "dates",
    [
        ["1/3/26", "01/03/2026", "1.3.2026", "2/3/26", "02/03/2026", "2-3-26"],
        ["2026-03-13", "13/3/26", "13 Mar 2026", "2026-03-02", "2/3/26", "March 2, 2026"],
        ["2026-03-01 00:00:00", "20260301", "46082", "2026-03-02", "2-Mar-26", "2026/3/2"],
    ],
)
def test_spellings_of_a_date_are_one_label(write_csv, dates):
    assert read_typed_design(write_csv, date=dates)["date"].factorize()[0].tolist() == [
        0,
        0,
        0,
        1,
        1,
        1,
    ]
    tables = [
        build_wells(condition=[name], date=[date])
        for name, date in zip(SIX_NAMES, dates, strict=True)
    ]
    assert read_experiment(tables).covariate("date").nunique() == 2


def test_order_of_day_and_month_is_never_guessed(write_csv):
    with raises_input_error("columns.ambiguous_date", "01/02/2024", "2024-02-01"):
        read_typed_design(write_csv, date=["01/02/2024", "2024-02-01"] * 3)
    assert (
        read_typed_design(write_csv, date=["01/02/2024", "02/01/2024"] * 3)["date"].nunique() == 2
    )


@pytest.mark.parametrize("analysis", [lf.cohort, lf.variance])
def test_design_line_states_what_was_pooled_and_left_out(analysis):
    table = build_wells(donor=[*"AAABBB"], operator=[*"xyxyxy"], exclude=[""] * 5 + ["x"])
    (design,) = analysis(table, ignore=["operator"]).verdict.select("counts.design")
    assert design.level == "design"
    assert design.values == {
        "dataset": "",
        "condition_count": 2,
        "factors": ["donor"],
        "harvest_count": 3,
        "replicate_counts": [2, 3],
        "pooled_columns": ["operator"],
        "omitted": {"excluded": 3},
    }


def test_exclusions_are_known_from_data_across_files_and_frames():
    kept = build_wells(condition=["left out", "LEFT OUT"])
    marked = lf.read_counts(build_wells(condition=["a", "b"], exclude=["", "x"]))
    findings = summary.convert_reader_notes(read_experiment([kept, marked]))
    assert [finding.values["is_exclusion"] for finding in findings] == [False, True]


def test_messages_render_every_code():
    design = {"dataset": "a.csv", "condition_count": 2, "factors": ["dose"], "harvest_count": 1}
    design |= {"replicate_counts": [2, 3], "pooled_columns": ["cage"], "omitted": {"missing": 1}}
    text = (
        "a.csv: 2 conditions (by dose) at 1 harvest, with 2–3 replicate wells each. "
        "Pooled across 'cage'. Left out: 1 missing count."
    )
    note = {"text": "A note.", "is_exclusion": False}
    examples = [("counts.design", design, text), ("counts.reader_note", note, "A note.")]
    assert_messages_render(summary.MESSAGES, ("counts.",), examples)


@pytest.mark.parametrize("times", [(72,), (24, 48, 72)])
@pytest.mark.parametrize(
    ("heading", "levels"),
    [
        ("cells seeded", [100_000, 150_000]),
        ("FCS percent", [7.5, 10]),
        ("supernatant volume", [0, 50, 100]),
        ("notes", ["+IL2", "no IL2"]),
        ("ID", [1047, 2231, 1893]),
        ("position", ["apical", "basal"]),
    ],
)
def test_values_crossed_with_conditions_override_the_heading(read_as_csv, heading, levels, times):
    treatments = np.repeat(["veh", "drug"], len(levels))
    experiment = read_as_csv(build_wells(times, treatment=treatments, **{heading: levels * 2}))
    assert len(experiment.conditions) == len(treatments)
    assert experiment.covariate(heading).nunique() == len(levels)


@pytest.mark.parametrize("times", [(72,), (24, 48, 72)])
@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("notes", ["well 1", "well 2"] * 2),
        ("ID", [1, 2] * 2),
        ("row", ["A", "B"] * 2),
        ("position", ["A1", "B7"] * 2),
    ],
)
def test_crossed_labels_of_wells_are_pooled(read_as_csv, heading, values, times):
    table = build_wells(times, treatment=["veh", "veh", "drug", "drug"], **{heading: values})
    is_followed = heading == "ID" and len(times) > 1  # each ID has its own time course
    assert len(read_as_csv(table).conditions) == (4 if is_followed else 2)


def test_times_of_acquisition_without_seconds_are_pooled(read_as_csv):
    table = build_wells((72,), Uhrzeit=["9:58", "10:02", "10:07"])
    assert len(read_as_csv(table).conditions) == 1
    times = ["9:58", "10:02", "10:07", "10:11", "9:58", "10:20"]  # one recurs by chance
    assert len(read_as_csv(build_wells(well_count=2).assign(Uhrzeit=times)).conditions) == 1


def test_seeding_densities_are_not_the_totals_of_wells(read_as_csv):
    table = build_wells(**{"cells per well": [25_000, 50_000, 75_000, 100_000]})
    assert len(read_as_csv(table).conditions) == 4


@pytest.mark.parametrize(("heading", "donor_count"), [("Donor ID", 2), ("patient", 4)])
def test_files_that_head_their_units_differently_have_one_column(heading, donor_count):
    tables = [build_wells(**{name: [1, 2]}) for name in ("donor", heading)]
    donors = read_experiment(tables).covariate("donor")
    assert (donors.count(), donors.nunique()) == (4, donor_count)


def test_file_without_the_donor_column_is_one_more_donor():
    tables = [build_wells(dose=[0, 10], **columns) for columns in ({"donor": "P1"}, {})]
    assert read_experiment(tables).covariate("donor").value_counts().tolist() == [2, 2]


@pytest.mark.parametrize("levels", [[6.5, 6.8, 7.0, 7.2, 7.4, 7.8], [33, 37, 39.5]])
def test_unevenly_spaced_settings_with_one_well_each_stay_apart(read_as_csv, levels):
    assert len(read_as_csv(build_wells((72,), xq=levels)).conditions) == len(levels)


def test_cells_seeded_under_a_heading_of_counts_are_a_covariate(read_as_csv):
    table = build_wells(condition=[*"aabb"], **{"cell count": [1e5, 1e5, 2e5, 2e5]})
    assert read_as_csv(table).covariate("cell count").tolist() == [1e5, 2e5]
