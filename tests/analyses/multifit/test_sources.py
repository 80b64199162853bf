"""Copies add nothing to a study, names supply its design, and its wells are checked."""

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.multifit.drafts import supply_column, supply_treatments
from lymphofit.analyses.multifit.sources import read_sources
from lymphofit.metadata.doses import parse_doses
from tests.analyses.multifit.simulation import FAST_OPTIONS, simulate_cultures
from tests.assertions import raises_input_error

OPTIONS = FAST_OPTIONS | {"by": "genotype", "control": "WT", "intervals": "wald"}


def simulate_null_study(seed):
    """Return a table for each of four mice, which vary but have no effect of their genotype."""
    factors = np.random.default_rng(seed).lognormal(0, 0.1, 4)
    counts = simulate_cultures(
        (f"m{index}", {"die_median": factor}, {"genotype": ["WT", "KO"][index % 2]})
        for index, factor in enumerate(factors)
    )
    return [rows for _, rows in counts.groupby("condition")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_pasted", [False, True])
def test_duplicated_mice_leave_the_effects_unchanged(seed, is_pasted):
    tables, rng = simulate_null_study(seed), np.random.default_rng(seed)
    copies = [
        tables[index].assign(condition=f"copy {number}").sample(frac=1, random_state=seed)
        for number, index in enumerate(rng.integers(4, size=3))
    ]
    join = pd.concat if is_pasted else list
    expected, actual = (lf.study(join(data), **OPTIONS) for data in (tables, tables + copies))
    (finding,) = actual.verdict.select("copies.left_out")
    assert finding.values["conditions"] == ["copy 0", "copy 1", "copy 2"]
    pd.testing.assert_frame_equal(actual.effects, expected.effects)
    assert actual.verdict.headline == expected.verdict.headline


def test_study_names_an_outlying_well():
    counts = pd.concat(simulate_null_study(0))
    well = counts.eval("condition == 'm1' and time == 66 and replicate == 1")
    result = lf.study(counts.assign(count=counts["count"] * np.where(well, 12, 1)), **OPTIONS)
    assert ("m1", 66, 1) in result.verdict.select("variance.outlying_wells")[0].values["wells"]


def test_shared_fault_tables(shared):
    directory, options = shared / "faults/designs", {"by": "group", "control": "healthy"}
    result = lf.study(sorted(directory.glob("copies/*.csv")), **options, **FAST_OPTIONS)
    assert len(result.cultures) == 4
    with raises_input_error("stats.single_unit", "h2x' repeats 'healthy / h1x'"):
        lf.study(directory / "donor_pasted_twice.csv", **options)


@pytest.mark.parametrize(
    ("name", "dose"),
    [
        ("drug-sh1171-dex", "dex"),
        ("drug-dv23003-csa", "csa"),
        ("drug-dv23004-dex-csa", None),
        ("drug-dv23007-dex-rapa", None),
        ("drug-dv24003-rapa-mpa", None),
        ("ex127", None),
    ],
)
def test_draft_gives_the_amounts_of_the_published_design(shared, name, dose):
    sources = read_sources(next(shared.glob(f"data/*/{name}.xlsx")), None, None, None, {})
    sources = supply_column(sources, dose, is_dose=True) if dose else supply_treatments(sources)
    expected = pd.read_csv(shared / f"data/studies/{name}-design.csv", index_col="condition")
    for heading, column in expected.items():
        amounts = parse_doses(sources.experiment.covariate(heading)).amounts
        assert amounts.to_dict() == column.to_dict()


def test_ambiguous_names_are_a_question():
    counts = simulate_cultures((name, {}, {}) for name in ("unstim", "Dex 1", "Dex 10"))
    with raises_input_error("multifit.ambiguous_draft", "unstim", "design="):
        lf.study(counts, dose="dex")


def test_dose_column_named_without_its_unit_needs_no_draft():
    counts = simulate_cultures(
        (f"{donor} IL-2 {dose}", {}, {"donor": donor, "IL-2 (U/mL)": dose})
        for donor in ("Ann", "Bob")
        for dose in (0, 10)
    )
    sources = read_sources(counts, None, None, None, {})
    assert supply_column(sources, "IL-2", is_dose=True) is sources
