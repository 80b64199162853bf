"""Tables whose values must be scaled to cells, or whose wells are labelled in unusual columns."""

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.counts import read_experiment
from tests.assertions import raises_input_error

COUNTS_BY_TIME = {0: (8000, 0, 0, 0), 48: (3000, 7000, 2000, 0), 96: (400, 2000, 9000, 30000)}
GENERATIONS = ["Gen 0", "Gen 1", "Gen 2", "Gen 3"]
ACQUIRED = np.array([0.5, 0.25, 0.75, 0.75, 0.5, 0.25, 0.25, 0.5, 0.75])
WELLS = pd.DataFrame(
    [
        [time, replicate, *(count * (48 + replicate) // 50 for count in counts)]
        for time, counts in COUNTS_BY_TIME.items()
        for replicate in (1, 2, 3)
    ],
    columns=["Time", "Replicate", *GENERATIONS],
)
CELLS, TOTALS = WELLS[GENERATIONS].to_numpy().ravel(), WELLS[GENERATIONS].sum(axis=1)


def scale_wells(factors, pattern="{}"):
    table = WELLS.assign(**WELLS[GENERATIONS].mul(factors, axis=0).round(6))
    return table.rename(columns={name: pattern.format(name) for name in GENERATIONS})


def melt_wells(table):
    return table.melt(table.columns.drop(GENERATIONS), GENERATIONS, "generation", "count")


def approximate_counts(experiment):
    return pytest.approx(experiment.counts["count"].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("reshape", [pd.DataFrame, melt_wells])
@pytest.mark.parametrize(
    "added, counted", [("Beads per well", "Beads"), ("beads_in", "Bead count")]
)
def test_bead_correction_is_inferred_from_replicates(read_as_csv, reshape, added, counted):
    beads = {added: 10_000, counted: 10_000 * ACQUIRED}
    assert approximate_counts(read_as_csv(reshape(scale_wells(ACQUIRED).assign(**beads)))) == CELLS
    assert approximate_counts(read_as_csv(reshape(WELLS.assign(**beads)))) == CELLS


def test_beads_without_replicates_are_rejected(read_as_csv):
    table = scale_wells(ACQUIRED).assign(Beads=10_000 * ACQUIRED).iloc[::3]
    with raises_input_error("counts.ambiguous_beads", "'Beads'"):
        read_as_csv(table)


def test_innermost_bead_gate_is_used(read_as_csv):
    gates = {"Beads | Count": 9000, "Beads/Singlets | Count": 5000 * ACQUIRED, "beads added": 5000}
    assert (
        approximate_counts(
            read_as_csv(scale_wells(ACQUIRED, "Not beads/{} | Count").assign(**gates))
        )
        == CELLS
    )


def test_beads_can_be_a_factor(read_as_csv):
    table = pd.concat([WELLS.assign(Beads=5000), WELLS.assign(Beads=20_000)])
    assert len(read_as_csv(table).conditions) == 2


@pytest.mark.parametrize("pattern", ["{} events", "Live/{} | Count"])
def test_events_are_scaled_to_the_total(read_as_csv, pattern):
    assert (
        approximate_counts(
            read_as_csv(scale_wells(ACQUIRED, pattern).assign(**{"Total cells": TOTALS}))
        )
        == CELLS
    )


def test_events_are_not_scaled_to_the_cells_seeded(read_as_csv):
    assert (
        approximate_counts(read_as_csv(scale_wells(1, "{} events").assign(Cells=10_000))) == CELLS
    )


def test_stated_events_are_corrected_by_beads(read_as_csv):
    beads = {"beads added": 5000, "beads": 5000 * ACQUIRED, "count_unit": "events"}
    experiment = read_as_csv(scale_wells(ACQUIRED).assign(**beads))
    assert approximate_counts(experiment) == CELLS and not experiment.shares


def test_tidy_events_are_scaled_to_the_total(read_as_csv):
    table = melt_wells(scale_wells(ACQUIRED).assign(total=TOTALS, count_unit="events"))
    assert approximate_counts(read_as_csv(table)) == CELLS


def test_inconsistent_total_is_rejected(read_as_csv):
    with raises_input_error("counts.inconsistent_total", "50%", "'Total cells'"):
        read_as_csv(scale_wells(ACQUIRED).assign(**{"Total cells": TOTALS}))


def test_redundant_totals_are_dropped(read_as_csv):
    sums = WELLS[["Time", "Replicate"]].assign(generation="Total", count=TOTALS)
    assert approximate_counts(read_as_csv(pd.concat([melt_wells(WELLS), sums]))) == CELLS
    assert approximate_counts(read_as_csv(WELLS.assign(Total=TOTALS * 1.1))) == CELLS
    assert (
        approximate_counts(read_as_csv(WELLS.assign(**{"Total events": TOTALS * ACQUIRED})))
        == CELLS
    )


def test_fractions_are_scaled_only_by_the_parent_gate(read_as_csv):
    others = {"Cells/Live/CD4 | Median (CTV)": 4000 * ACQUIRED, "Cells/Dead | Count": TOTALS / 3}
    table = scale_wells(100 / TOTALS, "Cells/Live/{} | Freq. of Parent").assign(**others)
    assert read_as_csv(table).shares
    assert approximate_counts(read_as_csv(table.assign(**{"Cells/Live | Count": TOTALS}))) == CELLS


@pytest.mark.parametrize(
    "table, unit",
    [
        (scale_wells(10_000 / TOTALS).round(), "events"),
        (scale_wells(10_000 / TOTALS, "Live/{} | Count").round(), "events"),
        (
            scale_wells(np.minimum(1, 10_000 / TOTALS)).round(),
            "events",
        ),  # the first tubes ended below the limit
        (scale_wells(np.repeat([7, 4, 5.5], 3) * 1000 / TOTALS, "{} events").round(), "events"),
        (scale_wells(108 / TOTALS), "percent"),  # gates that overlap
        (scale_wells(112 / TOTALS, "{} (%)"), "percent"),
        (scale_wells(np.repeat([70, 40, 55], 3) / TOTALS), "percent"),  # of an ancestor gate
        (scale_wells(np.repeat([70, 40, 55], 3) / TOTALS, "{} (x10^3)"), "cells"),
    ],
)
def test_division_without_growth_implies_relative_unit(read_as_csv, run, write_csv, table, unit):
    experiment = read_as_csv(table)
    assert experiment.units == {"experiment": unit}
    converted = write_csv(run("convert", experiment.files[0]).out)
    assert read_experiment(converted).units == {"experiment": unit}


@pytest.mark.parametrize("heading, split", [("DF", 2), ("Multiplier", 2), ("Split", "01:02:00")])
def test_dilution_synonyms_are_applied(read_as_csv, heading, split):
    table = scale_wells(np.repeat([1, 1, 0.5], 3)).assign(**{heading: [1] * 6 + [split] * 3})
    assert approximate_counts(read_as_csv(table)) == CELLS


def test_split_missing_at_a_later_harvest_is_rejected(read_as_csv):
    with raises_input_error("counts.missing_split", "row 8, column 7"):
        read_as_csv(WELLS.assign(Split=np.repeat(["", "1:2", ""], 3)))


def test_logarithms_are_rejected(read_as_csv):
    with raises_input_error("counts.logarithms"):
        read_as_csv(scale_wells(1e-3, "log10 {}"))


def test_summary_table_gives_its_means(read_as_csv):
    summary = (
        melt_wells(WELLS).groupby(["Time", "generation"])["count"].agg(["mean", "std", "size"])
    )
    table = summary.rename(columns={"size": "n"}).reset_index()
    assert approximate_counts(read_as_csv(table)) == np.ravel(list(COUNTS_BY_TIME.values()))


@pytest.mark.parametrize("label", ["s.d.", "S.E.M.", "IQR", "Ø", "x̄", "Stabw"])
def test_statistic_synonyms_are_dropped(read_as_csv, label):
    assert (
        approximate_counts(read_as_csv(pd.concat([WELLS, WELLS[::3].assign(Replicate=label)])))
        == CELLS
    )


@pytest.mark.parametrize(
    "text",
    [
        "time,group,count|0,WT,1|0,WT,2|0,KO,3|0,KO,4|48,WT,5|48,WT,6|48,KO,7|48,KO,8",
        "Time,WT,WT,KO,KO|0,1,2,3,4|48,5,6,7,8",
        "Time (h),WT,,KO,|0,1,2,3,4|48,5,6,7,8",
        "Time,WT_1,WT_2,KO_1,KO_2|0,1,2,3,4|48,5,6,7,8",
        ",WT,,KO,|Time,Rep 1,Rep 2,Rep 1,Rep 2|0,1,2,3,4|48,5,6,7,8",
        "Time,WT,KO|0,1,3|0,2,4|48,5,7|48,6,8",
    ],
)
def test_growth_curves_give_totals_by_condition(write_csv, text):
    counts = read_experiment(write_csv(text.replace("|", "\n"))).counts
    assert set(counts["group"]) == {"total"}
    by_condition = counts.groupby("condition")["count"].agg(list).to_dict()
    assert by_condition == {"WT": [1, 2, 5, 6], "KO": [3, 4, 7, 8]}


@pytest.mark.parametrize("heading", ["Replicate", "Tube", "File"])
@pytest.mark.parametrize("pattern", ["{row:02}-{name}-{time}h", "{name}{time}h{row}.fcs"])
def test_conditions_are_extracted_from_well_names(read_as_csv, heading, pattern):
    table = pd.concat([WELLS.assign(name="WT"), WELLS.assign(name="KO")], ignore_index=True)
    names = [pattern.format(row=r.Index, name=r.name, time=r.Time) for r in table.itertuples()]
    table = table.drop(columns=["name", "Replicate"]).assign(**{heading: names})
    assert read_as_csv(table).conditions == ["WT", "KO"]


@pytest.mark.parametrize("heading, marks", [("Exclude", ("", "x")), ("use", (True, False))])
def test_marked_wells_are_excluded(read_as_csv, heading, marks):
    experiment = read_as_csv(WELLS.assign(**{heading: [marks[row == 8] for row in range(9)]}))
    assert approximate_counts(experiment) == CELLS[:-4] and repr(heading) in experiment.notes[0]


@pytest.mark.parametrize("header", [True, False])
def test_rows_under_a_summary_title_are_dropped(write_csv, header):
    wells = WELLS.drop(columns="Replicate")
    means = wells.groupby("Time").mean().to_csv(header=header)
    text = f"{wells.to_csv(index=False)}\nAverages\n{means}"
    assert approximate_counts(read_experiment(write_csv(text))) == CELLS


def test_statistic_without_values_is_not_a_title(write_csv):
    text = "well,time,g0,g1|a,0,9,0|Mean,,9,0|SD,,,|b,48,3,7|Mean,,3,7|SD,,,"
    assert approximate_counts(read_experiment(write_csv(text.replace("|", "\n")))) == [9, 0, 3, 7]


def test_title_above_only_the_second_table_names_its_condition(write_csv):
    first, second = (t.drop(columns="Replicate") for t in (WELLS, scale_wells(100 / TOTALS)))
    text = f"{first.to_csv(index=False)}\nPercent\n{second.to_csv(index=False)}"
    assert read_experiment(write_csv(text)).shares == {"Percent"}


def test_cohort_of_relative_counts_reports_no_survival(run, tmp_path):
    scale_wells(100 / TOTALS).to_csv(file := tmp_path / "shares.csv", index=False)
    outcome = run("cohort", file, "--out", tmp_path / "out")
    assert outcome.code == 0
    assert "total_cohort" not in lf.cohort(file).wells
    assert "cohort.survival" not in lf.cohort(file).verdict.codes
    assert "cohort.survival" in lf.cohort(WELLS).verdict.codes
