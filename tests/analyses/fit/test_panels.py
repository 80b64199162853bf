"""In the rendered output, each panel's label belongs to its data."""

from dataclasses import replace
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.simulate.examples import EXAMPLE_TRUTH
from lymphofit.analyses.study.report import groups
from lymphofit.analyses.study.report.stratum import split_strata
from lymphofit.report.facets import FacetField, facet_grid, facet_wrap
from lymphofit.report.figure import Figure, build_data, build_layer
from tests.experiments import TIMES
from tests.scenegraph import find_header, render_scenegraph

FIT_OPTIONS = {"model": "cyton2", "jobs": 1}
ROW_LABELS, COLUMN_LABELS = ["none", "10 nM", "2 nM"], ["z", 'a "b"', "10"]  # not in sort order
TEXT_PLOT = build_layer("text", text={"field": "text"})


def simulate_counts(overrides):
    """`overrides` maps each condition to the parameters in which it differs from the control."""
    control = EXAMPLE_TRUTH["Control"]
    return pd.concat(
        lf.simulate("cyton2", control | values, TIMES, 7, condition=name, kappa=1, seed=seed)
        for seed, (name, values) in enumerate(overrides.items())
    )


def fit_conditions(names, **options):
    """Each condition has its own `n0`, so that its wells identify it in a figure."""
    counts = simulate_counts({name: {"n0": 3000 * 1.3**index} for index, name in enumerate(names)})
    return counts, lf.fit_report(lf.fit(counts, **FIT_OPTIONS, **options))


def render_figure(report, title):
    matches = (figure for figure in report.figures if figure.title.startswith(title))
    return render_scenegraph(next(matches))


def assert_proportional(heights, expected):
    """Both map panel labels to values. All panels share one linear scale that starts at 0."""
    assert heights.keys() == expected.keys()
    scale = max(map(max, expected.values())) / max(map(max, heights.values()))
    for label, values in expected.items():
        assert scale * np.sort(heights[label]) == pytest.approx(np.sort(values), rel=1e-3), label


def get_texts(items):
    return [item.properties["text"] for item in items]


def get_point_heights(cell):
    return [cell.y + cell.properties["height"] - point.y for point in cell.find_marks("symbol")]


def sum_wells(counts, condition):
    wells = counts[counts["condition"] == condition].groupby(["time", "replicate"])
    return wells["count"].sum().tolist()


@pytest.mark.parametrize(
    "missing", [*combinations(range(9), 1), (0, 4, 8), (3, 4, 5), (1, 2, 3, 6)]
)
def test_grid_cells_match_their_headers(missing):
    pairs = product(ROW_LABELS, COLUMN_LABELS)
    pairs = [pair for index, pair in enumerate(pairs) if index not in missing]
    row, column = zip(*reversed(pairs), strict=True)
    rows = build_data(row=row, column=column, text=["/".join(pair) for pair in reversed(pairs)])
    fields = {"row": FacetField("row", ROW_LABELS), "column": FacetField("column", COLUMN_LABELS)}
    scene = render_scenegraph(Figure("Grid", facet_grid(rows, TEXT_PLOT, **fields)))
    drawn = [
        (find_header(scene, cell, "row"), find_header(scene, cell, "column"), text)
        for cell in scene.find_cells()
        for text in get_texts(cell.find_marks("text"))
    ]
    assert drawn == [(*pair, "/".join(pair)) for pair in pairs]


def test_wrapped_cells_match_their_titles():
    labels = [f"{hour} h" for hour in range(0, 144, 12)]
    present = labels[:2] + labels[3:]
    rows = build_data(text=present[::-1])
    chart = facet_wrap(rows, TEXT_PLOT, FacetField("text", labels), 4)
    cells = render_scenegraph(Figure("Wrapped", chart)).find_cells()
    assert [cell.get_title() for cell in cells] == present
    assert [cell.find_marks("text")[0].properties["text"] for cell in cells] == present


@pytest.fixture(scope="module", params=[[(10, 5)], [(2, 0), (0, 20)]], ids=str)
def incomplete_grid(request):
    """Condition names by (Rapa label, MPA label), the counts, and the report."""
    names = {
        (f"Rapa {a}", f"MPA {b}"): f"Rapa {a} + MPA {b}"
        for a, b in product((0, 2, 10), (0, 5, 20))
        if (a, b) not in request.param
    }
    names["unstimulated", "unstimulated"] = "unstimulated"
    return names, *fit_conditions(names.values())


def test_fit_grid_draws_each_condition_under_its_levels(incomplete_grid):
    names, counts, report = incomplete_grid
    scene = render_figure(report, "Total cells by Rapa and MPA")
    heights = {
        (find_header(scene, cell, "column"), find_header(scene, cell, "row")): points
        for cell in scene.find_cells()
        if (points := get_point_heights(cell))
    }
    assert_proportional(heights, {key: sum_wells(counts, name) for key, name in names.items()})


def test_time_course_panels_hold_their_conditions(incomplete_grid):
    names, counts, report = incomplete_grid
    scene = render_figure(report, "All conditions over time")
    (totals,) = scene.find_items(name="concat_0_group")
    heights = {
        find_header(totals, cell, "column"): get_point_heights(cell) for cell in totals.find_cells()
    }
    expected = {}
    for (_, label), name in names.items():
        expected.setdefault(label, []).extend(sum_wells(counts, name))
    assert_proportional(heights, expected)


def test_harvest_panels_hold_their_wells(incomplete_grid):
    _, counts, report = incomplete_grid
    wells = counts[counts["condition"] == "Rapa 0 + MPA 0"]
    cells = render_figure(report, "Rapa 0 + MPA 0: cells at each harvest").find_cells()
    assert [cell.get_title() for cell in cells] == [f"{time} h" for time in TIMES]
    for cell, time in zip(cells[2:], TIMES[2:], strict=True):
        heights, expected = get_point_heights(cell), wells.loc[wells["time"] == time, "count"]
        assert np.sort(heights) / max(heights) == pytest.approx(
            np.sort(expected) / expected.max(), abs=1e-3
        )


def test_estimates_are_dodged_around_their_ticks(incomplete_grid):
    cell = render_figure(incomplete_grid[2], "Estimates by Rapa and MPA").find_cells()[0]
    ticks = [tick.x for tick in cell.find_items(role="axis-tick") if tick.properties.get("y2")]
    offsets = {}
    for bar in cell.find_marks("rule"):
        offset = min((bar.x - tick for tick in ticks), key=abs)
        offsets.setdefault(bar.properties["stroke"], []).append(offset)
    by_colour = sorted(map(np.mean, offsets.values()))
    assert len(by_colour) == 4 and min(np.diff(by_colour)) > 3
    assert np.mean(by_colour) == pytest.approx(0, abs=1.5)


def test_three_factor_row_labels_do_not_overlap():
    parts = product(("", "aCD27"), ("", "aCD28"), ("", "IL-12"))
    names = [" + ".join(filter(None, part)) or "Control" for part in parts]
    scene = render_figure(fit_conditions(names, intervals="none")[1], "Total cells by")
    labels = [
        label
        for role in ("row-header", "row-footer")
        for header in scene.find_items(role=role)
        for label in header.find_items(role="title-text")
    ]
    assert len(labels) == 4
    for upper, lower in pairwise(sorted(labels, key=lambda label: label.y)):
        assert upper.properties.get("angle", 0) == 0
        assert (
            len(upper.properties["text"]) * (upper.properties["fontSize"] + 2) < lower.y - upper.y
        )


@pytest.mark.parametrize(
    "names",
    [
        list(EXAMPLE_TRUTH),
        ["Control", "Rapa 1 nM", "Rapa 10 nM", "MPA 5 nM"],
        ["Control", "Rapa", "MPA", "Dex", "CsA", "JAKi", "MEKi", "Taxol", "Statin"],
    ],
)
def test_treatments_that_are_not_crossed_are_named_in_the_legend(names):
    scene = render_figure(fit_conditions(names, intervals="none")[1], "All conditions over time")
    assert set(get_texts(scene.find_items(role="legend-label"))) == set(names)
    assert not scene.find_cells()


@pytest.fixture(scope="module")
def study():
    """The groups differ in `die_median` in one medium, and in `div0_median` in the other."""
    generator, overrides, design = np.random.default_rng(0), {}, []
    media = {"plain": "die_median", "rich": "div0_median"}
    for medium, group, index in product(media, ("healthy", "patient"), range(3)):
        factors = {name: generator.lognormal(0, 0.02) for name in media.values()}
        factors[media[medium]] *= 1.25 if group == "patient" else 1
        name = f"{medium} {group} {index}"
        overrides[name] = {key: EXAMPLE_TRUTH["Control"][key] * factors[key] for key in factors}
        design.append((name, medium, group, f"{group} {index}"))
    design = pd.DataFrame(design, columns=["condition", "medium", "group", "donor"])
    roles = {"by": "group", "control": "healthy", "unit": "donor", "within": "medium"}
    return lf.study(simulate_counts(overrides), design=design, **roles, **FIT_OPTIONS)


def test_study_panels_have_the_same_order_in_every_medium(study):
    plain, rich = (
        [cell.get_title() for cell in render_scenegraph(groups.plot_groups(stratum)).find_cells()]
        for stratum in split_strata(study)
    )
    assert plain == rich and len(plain) >= 4


def test_group_bar_lies_among_its_points_despite_an_adjusted_value(study):
    stratum = split_strata(study)[0]
    adjusted = replace(
        stratum, results=stratum.results.assign(value=stratum.results["value"] * 0.7)
    )
    for cell in render_scenegraph(groups.plot_groups(adjusted)).find_cells():
        points, bars = cell.find_marks("symbol"), cell.find_marks("rect")
        assert len(bars) == 2
        for bar in bars:
            ys = [dot.y for dot in points if dot.properties["stroke"] == bar.properties["fill"]]
            assert len(ys) == 3 and min(ys) <= bar.y + bar.properties["height"] / 2 <= max(ys)


def test_group_with_only_a_limit_has_no_bar(study):
    stratum = split_strata(study)[0]
    limited = replace(stratum, results=stratum.results.assign(value_is="at least"))
    for cell in render_scenegraph(groups.plot_groups(limited)).find_cells():
        (bar,) = cell.find_marks("rect")
        assert bar.x < cell.x + cell.properties["width"] / 2  # the control's
        assert any(text.startswith("p") for text in get_texts(cell.find_marks("text")))
