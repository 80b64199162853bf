import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.counts.copies import drop_copies, tabulate_roles
from lymphofit.counts.well_matching import match_wells
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.planning import plan_contrasts
from tests.assertions import raises_input_error

GROUPS = ContrastSettings(by="group", control="healthy")
DOSES = ContrastSettings(dose="dose")


def draw_wells(seed, mean=2000, groups=range(5), times=(0, 48, 72, 96, 120), **columns):
    """Return duplicate wells with a CV of 10%. Equal seeds give equal counts."""
    index = pd.MultiIndex.from_product([times, [1, 2], groups])
    table = index.to_frame(index=False, name=["time", "replicate", "group"])
    counts = mean * np.random.default_rng(seed).lognormal(0, 0.1, len(table))
    return table.assign(count=counts, **columns)


def resolve(cultures, settings):
    """Return the remaining covariates and the findings, for `{name: (wells, covariates)}`."""
    counts = pd.concat(wells.assign(condition=name) for name, (wells, _) in cultures.items())
    covariates = pd.DataFrame({name: row for name, (_, row) in cultures.items()}).T.infer_objects()
    roles = tabulate_roles(plan_contrasts(covariates, settings))
    return drop_copies(counts.reset_index(drop=True), covariates, roles)


def build_donors():
    groups = {"h1": "healthy", "h2": "healthy", "p1": "patient", "p2": "patient"}
    return {
        name: (draw_wells(seed), {"group": group, "donor": name})
        for seed, (name, group) in enumerate(groups.items())
    }


def edit_last_harvest(wells):
    return wells.assign(count=wells["count"].mask(wells["time"] == 120, wells["count"] * 1.2))


@pytest.mark.parametrize(
    "transform",
    [
        lambda wells: wells,
        lambda wells: wells.sample(frac=1, random_state=0),
        lambda wells: wells.round(),
        lambda wells: wells.assign(count=[float(f"{count:.6g}") for count in wells["count"]]),
        lambda wells: wells.assign(replicate=wells["replicate"].map({1: "b", 2: "a"})),
        lambda wells: wells.assign(time=wells["time"] * 1.02),
        lambda wells: wells[wells["time"] < 96],
        edit_last_harvest,
    ],
)
def test_copy_of_a_donor_is_dropped(transform):
    copy = transform(draw_wells(2)), {"group": "patient", "donor": "p3"}
    covariates, (finding,) = resolve({"p3": copy} | build_donors(), GROUPS)
    assert list(covariates.index) == ["h1", "h2", "p1", "p2"]
    assert (finding.code, finding.level) == ("copies.left_out", "warning")
    assert (finding.values["conditions"], finding.values["originals"]) == (["p3"], ["p1"])


def test_copy_under_another_group_is_a_question():
    copy = draw_wells(0), {"group": "patient", "donor": "p3"}
    with raises_input_error("copies.ambiguous", "'p3'", "'h1'", "'group'"):
        resolve(build_donors() | {"p3": copy}, GROUPS)


@pytest.mark.parametrize(("last_time", "codes"), [(0, []), (48, ["copies.shared_wells"])])
def test_shared_early_wells_are_no_copy(last_time, codes):
    donors, source = build_donors(), draw_wells(0)
    wells = donors["p1"][0]
    wells["count"] = wells["count"].mask(wells["time"] <= last_time, source["count"])
    covariates, findings = resolve(donors, GROUPS)
    assert (len(covariates), [finding.code for finding in findings]) == (4, codes)


def build_series(column, seeds_by_label):
    return {
        f"{label} {dose}": (draw_wells(seed), {column: label, "dose": float(dose)})
        for label, seeds in seeds_by_label.items()
        for dose, seed in zip((0, 1, 10), seeds, strict=True)
    }


def test_control_may_be_pasted_beside_several_drugs():
    covariates, findings = resolve(build_series("drug", {"A": (0, 1, 2), "B": (0, 3, 4)}), DOSES)
    assert (len(covariates), findings) == (6, [])


def test_series_pasted_under_another_drug_is_a_question():
    with raises_input_error("copies.ambiguous", "'drug'"):
        resolve(build_series("drug", {"A": (0, 1, 2), "B": (0, 1, 2)}), DOSES)


@pytest.mark.parametrize("column", ["file", "donor"])
def test_copied_series_is_dropped_whole(column):
    covariates, _ = resolve(build_series(column, {"b": (0, 1, 2), "a": (0, 1, 2)}), DOSES)
    assert list(covariates.index) == ["a 0", "a 1", "a 10"]


def test_files_that_share_one_control_are_one_batch():
    rows = [("a", 0, 0), ("a", 1, 1), ("b", 0, 0), ("b", 10, 2), ("c", 0, 0), ("c", 99, 3)]
    cultures = {
        f"{file} {dose}": (draw_wells(seed), {"file": file, "dose": float(dose)})
        for file, dose, seed in rows
    }
    covariates, (finding,) = resolve(cultures, DOSES)
    assert covariates["file"].to_dict() == {"a 0": "a", "a 1": "a", "b 10": "a", "c 99": "a"}
    assert finding.level == "note"


@pytest.mark.parametrize(
    ("mean", "step", "groups", "times"),
    [
        (50_000, 2500, ["total"], (24, 48, 72)),  # a haemocytometer
        (300, 1, ["total"], (72,)),
        (20, 1, range(5), (48, 72)),  # whole percentages
    ],
)
def test_coarse_counts_that_coincide_are_no_copies(mean, step, groups, times):
    counts = pd.concat(
        draw_wells(seed, mean, groups, times, condition=f"c{seed}") for seed in range(200)
    )
    counts["count"] = (counts["count"] / step).round() * step
    assert match_wells(counts.reset_index(drop=True)).shared == {}


def test_real_cultures_are_no_copies(shared):
    paths = sorted((shared / "data/studies").glob("*.xlsx"))
    assert match_wells(lf.read_experiment(paths).counts).shared == {}
