"""What every report shares: the verdict's layout, colours, labels, export and the page."""

import itertools
import re
import shutil
import struct
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.findings import Finding
from lymphofit.formatting import format_interval
from lymphofit.report.blocks import Section, Table
from lymphofit.report.figure import (
    Figure,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.page import Report
from lymphofit.report.palette import assign_colours
from lymphofit.report.provenance import Provenance
from lymphofit.report.result import Result
from lymphofit.report.shortening import shorten_labels
from lymphofit.report.verdict import build_verdict

# Machado, Oliveira and Fernandes (2009), at full severity, on linear sRGB.
VISION_MATRICES = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
VERDICT = build_verdict(
    [Finding("death", "answer", direction="<earlier>")],
    [Finding("converged", "good"), Finding("suspect", "warning"), Finding("extra", "answer")],
    {
        "death": lambda direction: f"Cells die {direction}.",
        "converged": lambda: "It went well.",
        "suspect": lambda: "Look.",
        "extra": lambda: "More.",
    },
)


def convert_to_cielab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
    xyz = np.array(to_xyz) @ np.clip(np.array(VISION_MATRICES[vision]) @ linear, 0, 1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 4 / 29)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION_MATRICES)
@pytest.mark.parametrize("ordered", [False, True])
def test_colours_are_distinguishable(vision, ordered):
    for count in range(2, 8):
        colours = assign_colours(list("abcdefg")[:count], ordered, control="a")
        lab = [convert_to_cielab(colour, vision) for colour in colours.values()]
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 10
        if ordered:
            assert (np.diff([lightness for lightness, *_ in lab[1:]]) < -5).all()


@given(st.lists(st.text("ab", max_size=6).map(lambda middle: f"{'x' * 30}{middle}{'y' * 30}")))
def test_shortened_labels_are_unique(names):
    labels = shorten_labels(names)
    assert len(set(labels.values())) == len(set(names))
    assert all(len(label) <= 40 for label in labels.values())


def test_a_result_gives_answers_then_checks_then_notes():
    class TableResult(Result):
        verdict = VERDICT

        def build_summary_table(self):
            return pd.DataFrame({"name": ["<a>"] * 70, "value": [1234.5] + [np.nan] * 69})

    text, html = repr(TableResult()), TableResult()._repr_html_()
    assert text.startswith("Cells die <earlier>.\n  - More.\n\nTo check:\n  - Look.\n\nNotes:\n")
    assert "1,234" in text and "NaN" not in text and text.endswith("first 60 of 70 rows.")
    assert "<earlier>" not in html and "<a>" not in html
    assert "&amp;lt;earlier" in Report("Title", VERDICT, [])._repr_html_()


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((57.3, 9.96, 1234.0), "57 h (10 to 1,230)"),
        ((0.2, 0.1234, np.inf), "0.20 h (at least 0.12)"),
        ((9.04, -np.inf, 12.0), "9.0 h (at most 12)"),
        ((57.3, np.nan, np.nan), "57 h"),
    ],
)
def test_interval_format(numbers, text):
    assert format_interval(*numbers, "h") == text


def build_figure(names, width=200):
    marks = build_layer(
        "point", x=encode_number("x"), color=encode_colour("name", assign_colours(names))
    )
    chart = {
        "facet": {"row": encode_category("name", sort=names)},
        "spec": {"width": width, **marks},
    }
    return Figure("WT: cells", build_data(name=names, x=range(len(names))) | chart)


@pytest.mark.parametrize(("width", "millimetres"), [(100, 89), (440, 120), (700, 183)])
def test_an_export_has_a_column_width_a_title_and_text(width, millimetres):
    figure = build_figure(["a", "b"], width)
    svg = ElementTree.fromstring(figure.render("svg"))
    assert float(svg.get("width").removesuffix("pt")) == pytest.approx(
        millimetres * 72 / 25.4, 1e-3
    )
    assert "WT: cells" in svg.itertext()
    page = re.search(rb"/MediaBox ?\[0 0 ([\d.]+)", pdf := figure.render("pdf"))
    assert float(page[1]) == pytest.approx(millimetres * 72 / 25.4, 1e-3) and b"/ToUnicode" in pdf
    pixels = struct.unpack(">I", figure.render("png")[16:20])[0]
    assert pixels == pytest.approx(millimetres / 25.4 * 300, abs=2)


@pytest.mark.parametrize(
    "name", ["constructor", "__proto__", "toString", 'a"b\\', "a\x01b", "a\nb"]
)
def test_reserved_and_control_characters_render(name):
    figure = build_figure([name, "other"])
    assert figure.render("pdf") and name[0] in "".join(
        ElementTree.fromstring(figure.render("svg")).itertext()
    )


def test_report_command_omits_absolute_paths(run, tmp_path):
    (tmp_path / "my counts.csv").write_text("time,0,1\n24,10,5\n48,5,20\n")
    run("cohort", tmp_path / "my counts.csv", f"--out={tmp_path}", "--overwrite")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "lymphofit cohort &#34;my counts.csv&#34; --out results" in page
    assert str(tmp_path) not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_page_filters_sorts_and_links_a_hundred_conditions(tmp_path):
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    names = [f"donor {number}" for number in range(100)]
    table = Table(pd.DataFrame({"name": names, "value": np.arange(100) * 37.0 % 100 * 20}))
    details = Section("Each", [Section(name, [f"About {name}"], collapsed=True) for name in names])
    Report("Title", VERDICT, [Section("All", [table]), details], {}, Provenance("So.")).save(
        tmp_path
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        page.get_by_label("Filter rows").fill("DONOR 99")
        assert page.locator("tbody tr:visible").count() == 1
        page.get_by_label("Filter rows").fill("")
        page.get_by_text("value", exact=True).dblclick()
        assert page.locator("tbody td").nth(1).inner_text() == "1,980"
        page.get_by_label("Find by name").fill("donor 42")
        assert page.locator(".section .section:visible").count() == 1
        page.locator("tbody td").first.click()
        assert page.get_by_text("About donor 27").is_visible()
