"""A fit's figures, its record of what was done, and its workbook."""

from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import lymphofit as lf
from lymphofit.analyses.fit.report import forest
from lymphofit.analyses.fit.report.layout import build_layout
from lymphofit.analyses.simulate.examples import simulate_example
from tests.experiments import simulate_condition, simulate_pair

OPTIONS = {"model": "cyton2", "jobs": 1}


@pytest.fixture(scope="module")
def grid():
    return lf.fit(simulate_example("drugs"), **OPTIONS)


def find_figure(report, title):
    return next(figure for figure in report.figures if figure.title == title)


def read_rows(chart):
    return pd.concat(map(pd.DataFrame, chart["data"]["values"]), ignore_index=True)


def read_worksheet(result, name):
    book = openpyxl.load_workbook(BytesIO(lf.fit_report(result).files["results.xlsx"]))
    heading, *body = book[name].values
    return pd.DataFrame(body, columns=heading)


def test_two_factors_form_a_grid(grid):
    layout = build_layout(grid.conditions, grid.factors, grid.reference)
    assert list(layout.colours) == ["0", "1", "10"] and layout.legend_title == "A"
    assert layout.panels["B 1"] == ["B 1", "A 1 + B 1", "A 10 + B 1"]
    report = lf.fit_report(grid)
    for title in ("Total cells by A and B", "Estimates by A and B", "Timers of all conditions"):
        assert b">B 10<" in find_figure(report, title).render("svg")


def test_time_courses_match_cohort_statistics_of_wells(grid):
    wells = lf.cohort(grid.experiment.counts).wells.query("condition == 'A 10'")
    charts = find_figure(lf.fit_report(grid), "All conditions over time").chart["concat"]
    for chart, name in zip(charts, ["total_cells", "total_cohort", "mean_division"], strict=True):
        drawn = read_rows(chart).query("condition == 'A 10' and fit == 0")
        assert drawn["cells"].tolist() == pytest.approx(wells[name].tolist(), rel=1e-4)


def test_timers_are_densities_with_death_below_the_axis(grid):
    drawn = read_rows(find_figure(lf.fit_report(grid), "A 10: timers").chart)
    death, values = drawn[drawn["timer"].str.contains("death")], grid.values("A 10")
    truth = stats.lognorm.pdf(death["time"], values["die_sigma"], scale=values["die_median"])
    assert death["density"].tolist() == pytest.approx(-truth, abs=1e-5)
    first = drawn[drawn["timer"].str.contains("first")]
    assert np.trapezoid(first["density"], first["time"]) == pytest.approx(1, abs=0.01)
    assert (first["lower"] <= first["density"]).all() and (first["upper"] > first["lower"]).any()


def test_undetermined_estimate_does_not_stretch_the_axis(grid):
    table = grid.parameters.copy()
    mask = (table["condition"] == "A 1") & (table["parameter"] == "die_median")
    table.loc[mask, ["estimate", "upper", "status", "open"]] = 1900, 2000, "unidentified", "above"
    chart = forest.plot_estimates(grid.model, table).chart
    drawn = read_rows(chart).query("panel == 'Time to death (h)'")
    assert drawn["upper"].max() < 130
    assert drawn.loc[drawn["upper_cut"], "condition"].tolist() == ["A 1"]


def test_report_records_exclusions_locks_and_bounds():
    counts = pd.concat([simulate_pair(), simulate_condition(3, condition="unasked")])
    result = lf.fit(
        counts,
        condition=["a", "b"],
        exclude=[{"condition": "a", "time": 64, "replicate": 2}],
        per_condition={"b": {"lock": {"div_time": 11.5}}},
        bounds={"die_median": (21, 501)},
        **OPTIONS,
    )
    page = lf.fit_report(result).html()
    for fact in ("condition a, time 64, replicate 2", "excluded: unasked", "Locked at 11.5"):
        assert fact in page
    for fact in ("From 21 to 501", "Cheon et al. 2021", f"lymphofit {lf.__version__}"):
        assert fact in page


@pytest.mark.parametrize(
    "template",
    ["{replicate}", "mouse {replicate}", "{time:g}-{replicate}", "{condition}{time:g}-{replicate}"],
)
def test_workbook_keeps_each_well_under_its_name(template):
    counts = simulate_condition(condition="a")
    counts = pd.concat(
        [counts, simulate_condition(1, condition="b")] if "condition" in template else [counts]
    )
    counts["replicate"] = [template.format(**row) for row in counts.to_dict("records")]
    first, second, third = counts.query("time == 64 and condition == 'a'")["replicate"].unique()
    result = lf.fit(counts, exclude=[{"time": 64, "replicate": first}], intervals="none", **OPTIONS)
    by_well = counts.query("time == 64").set_index(["replicate", "group"])["count"]

    harvest = read_worksheet(result, "Prism wells").set_index("time (h)").loc[64]
    expected = {f"a total {well}": by_well[well].sum() for well in (second, third)}
    assert harvest.filter(like="a total").dropna().to_dict() == pytest.approx(expected)
    row = read_worksheet(result, "Generations").query("time == 64 and group == 3").iloc[0]
    if "wells" in row:
        assert row["wells"] == f"{second}, {third}"
        assert row["count 2"] == pytest.approx(by_well[third, 3])
    else:
        assert np.isnan(row.get(f"well {first}", np.nan))
        assert row[f"well {third}"] == pytest.approx(by_well[third, 3])


def test_named_groups_render_with_and_without_intervals():
    @lf.response_model(lf.Parameter("n0", (100, 1e5)), lf.Parameter("rate", (-0.1, 0.1), "1/h"))
    def predict_growth(times, n0, rate):
        return {"GFP+": n0 * np.exp(rate * times)}

    times = np.repeat([12.0, 24, 48, 72], 3)
    cells = 5000 * np.exp(0.02 * times) * np.random.default_rng(0).lognormal(0, 0.05, (2, 12))
    wells = pd.DataFrame({"condition": np.repeat(["a", "b"], 12), "time": np.tile(times, 2)})
    for method in ("none", "default"):
        result = lf.fit(
            wells.assign(**{"GFP+": cells.ravel()}), predict_growth, intervals=method, jobs=1
        )
        assert all(figure.render("svg") for figure in lf.fit_report(result).figures[:4])


@pytest.mark.parametrize("name", ["counts", "doses", "donors", "drugs"])
def test_example_round_trips_through_csv(run, tmp_path, name):
    assert "simulated" in run("example", name, "--out", tmp_path).out
    saved, expected = lf.read_counts(tmp_path / f"{name}.csv"), lf.example_counts(name)
    assert saved["count"].tolist() == expected["count"].tolist()
    assert saved.attrs.get("covariates") == expected.attrs.get("covariates")
