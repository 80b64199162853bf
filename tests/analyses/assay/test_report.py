"""The report of `assay`: each panel, point and worksheet belongs to its data."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit import assay, assay_report
from lymphofit.report.palette import BLUE, GREY, ORANGE, PALETTE
from tests.analyses.count.plates import PlateBuilder
from tests.scenegraph import find_header, render_scenegraph

# Dye-low fractions. Neither the donors nor the ratios are in alphabetical or sheet order.
DYE_LOW = {
    "D2": {"1:1": 0.3, "0:1": 0.9, "1:16": 0.7},
    "D10": {"1:1": 0.2, "0:1": 0.8},
    "D1": {"1:1": 0.4, "0:1": 0.95, "1:16": 0.6},
}
RATIOS = ["0:1", "1:8", "1:4", "1:2", "1:1"]
DIVIDED_FRACTIONS = np.array([0.2, 0.35, 0.3, 0.15])  # of generations 1 to 4


def add_well(plate, dye_low, unlabelled_count=0, **columns):
    dye = plate.draw_dye([1 - dye_low, *(dye_low * DIVIDED_FRACTIONS)], events=3000)
    plate.add_well(np.append(dye, plate.rng.normal(60, 40, unlabelled_count)), 96, **columns)
    del plate.rows[-1]["condition"]


def build_row(dye_low, **columns):
    """Return the cells of a well whose divided cells are all in generation 3."""
    divided = round(10_000 * dye_low)
    counts = [10_000 - divided, 0, 0, divided, 0]
    return columns | {f"gen {generation}": count for generation, count in enumerate(counts)}


def build_titration(labels, donor_count=3, column="treg"):
    """Return wells whose division index falls by about 30% at each of `labels`, and the indices."""
    rng, rows, indices = np.random.default_rng(2), [], {}
    for donor in range(donor_count):
        for step, label in enumerate(labels):
            index = indices[f"D{donor}", label] = 2.4 * 0.7**step * rng.lognormal(0, 0.06)
            dye_low = 8 * index / 3 / (1 + 7 * index / 3)
            rows.append(build_row(dye_low, donor=f"D{donor}", **{column: label}))
    return pd.DataFrame(rows), pd.Series(indices)


def get_figure(report, title):
    (figure,) = (figure for figure in report.figures if figure.title == title)
    return figure


def list_texts(item):
    return [text.properties["text"] for text in item.find_marks("text")]


def read_axis(scene, orient):
    """Return the pixel of each tick label of the first axis on the side `orient`."""
    axes = (axis for axis in scene.find_items(role="axis") if axis.properties["orient"] == orient)
    labels = next(axes).find_items(role="axis-label")
    ticks = next(iter(labels)).mark["items"] if labels else []
    return {tick["text"]: tick["x" if orient == "bottom" else "y"] for tick in ticks}


def read_workbook(report):
    return pd.read_excel(BytesIO(report.files["results.xlsx"]), sheet_name=None, index_col=0)


@pytest.fixture(scope="module")
def plate_report(tmp_path_factory):
    plate = PlateBuilder(tmp_path_factory.mktemp("suppression"))
    for donor, fractions in DYE_LOW.items():
        add_well(plate, 0, donor=donor, treg="0:1", role="unstimulated")
        for ratio, fraction in fractions.items():
            add_well(plate, fraction, 2000 * (ratio == "1:1"), donor=donor, treg=ratio, role="")
    return assay_report(assay(plate.write_sheet(), "CTV", dose="treg", jobs=1))


def test_each_histogram_and_percentage_is_under_its_own_donor_and_ratio(plate_report):
    scene, panels = render_scenegraph(get_figure(plate_report, "Dye dilution")), []
    for cell in scene.find_cells():
        ratio, donor = find_header(scene, cell, "row"), find_header(scene, cell, "column")
        notes = [text for text in list_texts(cell) if text.endswith("%")]
        expected = 0 if ratio == "unstimulated" else DYE_LOW[donor].get(ratio)
        panels.append((ratio, donor))
        if expected is None:
            assert not notes
            continue
        assert float(notes[0].removesuffix("%")) == pytest.approx(100 * expected, abs=2)
        areas = {}
        for point in cell.find_marks("area"):
            values = point.properties
            areas.setdefault(values["fill"], []).append((values["x"], values["height"]))
        colours = {GREY, *[BLUE] * bool(expected), *[ORANGE] * (ratio == "1:1")}
        assert set(areas) == colours
        (line,) = (rule for rule in cell.find_marks("rule") if "strokeDash" in rule.properties)
        x, heights = np.transpose(areas[BLUE if expected else GREY])
        drawn = heights[x < line.properties["x"]].sum() / heights.sum()
        assert drawn == pytest.approx(expected, abs=0.03)
    rows = list(dict.fromkeys(ratio for ratio, _ in panels))
    assert rows == ["unstimulated", "0:1", "1:16", "1:1"]
    assert len(panels) == 12


def test_files_include_those_of_count(plate_report):
    expected = {"fractions.csv", "wells.csv", "shares.csv", "settings.toml", "indices.csv"}
    assert expected | {"doses.csv", "responses.csv", "results.xlsx"} <= set(plate_report.files)


def test_unpaired_mice_are_named_in_their_histograms(tmp_path):
    plate, fractions = PlateBuilder(tmp_path), {"m1": 0.8, "m2": 0.7, "m3": 0.4, "m4": 0.3}
    add_well(plate, 0, mouse="", genotype="", role="unstimulated")
    for (mouse, fraction), genotype in zip(
        fractions.items(), ["WT", "WT", "KO", "KO"], strict=True
    ):
        add_well(plate, fraction, mouse=mouse, genotype=genotype, role="")
    result = assay(plate.write_sheet(), "CTV", by="genotype", control="WT", jobs=1)
    scene, actual = render_scenegraph(get_figure(assay_report(result), "Dye dilution")), {}
    for cell in scene.find_cells():
        (note,) = (text for text in list_texts(cell) if text.endswith("%"))
        mouse, percent = note.removesuffix("%").split(": ")
        actual[mouse] = float(percent) / 100
        assert find_header(scene, cell, "row") == ("WT" if mouse in ("m1", "m2") else "KO")
    assert actual == pytest.approx(fractions, abs=0.02)


@pytest.mark.parametrize(
    ("labels", "ticks", "title"),
    [
        (RATIOS, RATIOS, "Treg ratio"),
        (["1:0", "8:1", "4:1", "2:1", "1:1"], ["1:0", "8:1", "4:1", "2:1", "1:1"], "Treg ratio"),
        (
            ["DMSO", "1 nM", "10 nM", "100 nM", "1 uM"],
            ["DMSO", "1", "10", "100", "1000"],
            "Treg (nM)",
        ),
    ],
)
def test_titration_has_each_donors_suppression_at_its_dose(labels, ticks, title):
    table, indices = build_titration(labels)
    result = assay(table[::-1], dose="treg")
    scene = render_scenegraph(get_figure(assay_report(result), "Suppression"))
    x_ticks, y_ticks = read_axis(scene, "bottom"), read_axis(scene, "left")
    assert list(x_ticks) == ticks
    assert title in [item.properties["text"] for item in scene.find_items(role="axis-title")]
    donors = dict(zip(PALETTE, ["D2", "D1", "D0"], strict=False))
    points = [point.properties for point in scene.find_marks("symbol")]
    assert len(points) == len(table)
    for point in points:
        label = labels[np.abs(np.array([*x_ticks.values()]) - point["x"]).argmin()]
        donor = donors[point["fill"]]
        expected = 100 * (1 - indices[donor, label] / indices[donor, labels[0]])
        # A label's `y` is a few pixels from its tick, so only their distance is used.
        height = (
            min(item["y"] for item in points if item["x"] < x_ticks[ticks[1]] - 20) - point["y"]
        )
        assert 100 * height / (y_ticks["0"] - y_ticks["100"]) == pytest.approx(expected, abs=0.6)
    (note,) = (text for text in list_texts(scene) if "CI" in text)
    assert note.split(" at ", 1)[-1] in str(result.verdict)


def test_responders_are_filled_in_their_own_population():
    responders = {"CD8": {"P2"}, "CD4": {"P1", "P3"}}
    rows = [
        build_row(fraction, population=population, donor=donor, stimulus=stimulus, role=role)
        for population, names in responders.items()
        for index, donor in enumerate(["P1", "P2", "P3"])
        for stimulus, role, fraction in [
            ("medium", "unstimulated", 0.01 + index / 1000 + len(names) / 10_000),
            ("flu", "", (0.14 if donor in names else 0.012) + index / 2000),
        ]
    ]
    report = assay_report(assay(pd.DataFrame(rows), min_stimulation_index=3))
    for title in "Stimulation index", "Background-subtracted dye-low cells":
        scene, actual = render_scenegraph(get_figure(report, title)), {}
        for cell in scene.find_cells():
            points = [item.properties for item in cell.find_marks("symbol")]
            points = sorted(
                (item for item in points if "triangle" not in item.get("shape", "")),
                key=lambda item: item["x"],
            )
            names = {f"P{i}" for i, item in enumerate(points, start=1) if item["fill"] != "white"}
            actual[cell.get_title()] = names
            assert list_texts(cell) == [f"{len(names)}/3"]
            if title == "Stimulation index":
                (line,) = (r for r in cell.find_marks("rule") if "strokeDash" in r.properties)
                for point in points:
                    assert (point["y"] < line.properties["y"]) == (point["fill"] != "white")
        assert actual == responders
    assert "index of at least 3 " in report.provenance.methods
    sheet = read_workbook(report)["Dye-low cells (%)"]
    assert sheet.loc["P2"].filter(regex="^CD8 / ").tolist() == pytest.approx([1.11, 14.05])


def test_workbook_has_donors_by_level_and_doses_by_donor():
    table, indices = build_titration(RATIOS)
    sheets = read_workbook(assay_report(assay(table.drop(index=7), dose="treg")))
    expected = indices.unstack()[RATIOS]
    expected.loc["D1", "1:4"] = np.nan
    assert list(sheets["Division index"]) == RATIOS
    np.testing.assert_allclose(sheets["Division index"].loc[expected.index], expected, rtol=0.01)
    suppression = sheets["XY Suppression (%)"]
    assert suppression.index.tolist() == [0, 0.125, 0.25, 0.5, 1]
    np.testing.assert_allclose(suppression, 100 * (1 - expected.T / expected["0:1"]), atol=0.5)
    assert {"doses", "responses", "indices"} <= set(sheets)


def test_workbook_of_one_experiment_has_its_replicate_wells():
    fractions = {"vehicle": [0.8, 0.82, 0.78], "=drug": [0.4, 0.45, 0.42]}
    rows = [
        build_row(fraction, treatment=name, replicate=number)
        for name, values in fractions.items()
        for number, fraction in enumerate(values, start=1)
    ]
    report = assay_report(assay(pd.DataFrame(rows), by="treatment", control="vehicle"))
    sheet = read_workbook(report)["Dye-low cells (%)"]
    np.testing.assert_allclose(sheet[list(fractions)], 100 * pd.DataFrame(fractions))
    assert "wells of one experiment as the units" in report.provenance.methods
    assert len(render_scenegraph(get_figure(report, "Dye-low cells")).find_marks("symbol")) == 6


def test_methods_describe_only_what_the_run_did(plate_report):
    from_events = plate_report.provenance.methods
    table, _ = build_titration(["vehicle", "a"], column="drug")
    from_table = assay_report(assay(table, by="drug", control="vehicle")).provenance.methods
    for phrase in "dilution of CTV", "Unlabelled events", "ranks of the doses":
        assert phrase in from_events
        assert phrase not in from_table
    assert "donors as the independent units" in from_table
    assert "responder" not in from_events + from_table


def test_labels_stay_text():
    names = ["vehicle", "constructor", "a'b\"</script>\\"]
    table, _ = build_titration(names, column="drug")
    report = assay_report(assay(table, by="drug", control="vehicle"))
    ticks = read_axis(render_scenegraph(get_figure(report, "Division index")), "bottom")
    assert {label.strip() for label in ticks} == set(names)
    assert names[2] not in report.html()


def test_every_one_of_many_levels_has_its_label():
    names = [f"{first}{second}qx" for first in "BCDFGHJ" for second in "aeiouywlrn"]
    rows = [build_row(0.1 + index / 100, condition=name) for index, name in enumerate(names)]
    scene = render_scenegraph(get_figure(assay_report(assay(pd.DataFrame(rows))), "Dye-low cells"))
    labels = [label.properties for label in scene.find_items(role="axis-label")]
    assert set(names) <= {label["text"] for label in labels if label.get("opacity", 1)}


def test_single_dose_is_drawn_as_a_group():
    rows = [
        build_row(fraction + index / 100, donor=f"D{index}", dose=dose, role=role)
        for index in range(3)
        for dose, role, fraction in [("0", "unstimulated", 0.01), ("10", "", 0.5)]
    ]
    report = assay_report(assay(pd.DataFrame(rows), dose="dose"))
    assert len(render_scenegraph(get_figure(report, "Dye-low cells")).find_marks("symbol")) == 6


def test_suggested_gates_are_plotted_and_saved(tmp_path):
    rows = [("a", 0.0, 1, 0, 10_000.0), *(("a", 72.0, 1, index, 2500.0) for index in range(4))]
    counts = pd.DataFrame(rows, columns=["condition", "time", "replicate", "group", "count"])
    for name, content in lf.raw_experiment(counts).items():
        (tmp_path / name).write_bytes(content)
    report = assay_report(assay(tmp_path / "samples.csv", "CTV", jobs=1))
    (section,) = (section for section in report.sections if section.title == "Suggested gates")
    assert len(list(section.figures)) == 2
    assert "gates.toml" in report.files
    assert "Gates were set automatically" in report.provenance.methods


def test_subset_figures_name_each_well_by_its_level(shared):
    directory = shared / "faults/assays/switching"
    result = assay(directory / "samples.csv", "CTV", gates=directory / "gates.toml", jobs=1)
    (figure,) = (item for item in assay_report(result).figures if "against CTV" in item.title)
    titles = {
        panel["title"]["text"]: panel["title"]["subtitle"] for panel in figure.chart["concat"]
    }
    low, high = (float(titles[level].partition("%")[0]) for level in ("IL4 low", "IL4 high"))
    assert high > 2 * low > 0


def test_table_of_responses_is_in_percentages():
    table, indices = build_titration(RATIOS)
    sections = {item.title: item for item in assay_report(assay(table, dose="treg")).sections}
    rows = sections["Responses"].blocks[0].rows.set_index(["Donor", "Level"])
    actual = float(rows.loc[("D1", "1:2"), "Suppression"].partition("%")[0])
    assert actual == pytest.approx(100 * (1 - indices["D1", "1:2"] / indices["D1", "0:1"]), abs=0.6)
