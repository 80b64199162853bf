"""Saved results of every format open with the numbers and the text that they hold."""

import json
from pathlib import Path

import pytest

import lymphofit as lf
from lymphofit.labels import format_cli_label
from lymphofit.storage.migrations import FORMAT_VERSION, migrate_result, migrate_settings
from tests.assertions import raises_input_error

FIXTURES = Path(__file__).parents[1] / "fixtures"
RESULT_FILES = sorted(path.relative_to(FIXTURES).as_posix() for path in FIXTURES.glob("v?/*.json"))
REPORTS = {"fit": lf.fit_report, "study": lf.study_report, "combination": lf.combination_report}


def load_fixture(name):
    return lf.load(FIXTURES / name), json.loads((FIXTURES / name).read_bytes())


def load_entries(entries, directory):
    (directory / "result.json").write_text(json.dumps(entries), encoding="utf-8")
    return lf.load(directory)


def test_current_format_has_a_fixture_of_each_kind():
    assert {f"v{FORMAT_VERSION}/{kind}.json" for kind in REPORTS} <= set(RESULT_FILES)


@pytest.mark.parametrize("name", RESULT_FILES)
def test_fixture_is_reported_and_saved_again_in_the_current_format(name, tmp_path):
    result, saved = load_fixture(name)
    report = REPORTS[saved["kind"]](result)
    assert report.figures and report.html()
    resaved = json.loads(report.files["result.json"])
    assert resaved["format_version"] == FORMAT_VERSION
    assert load_entries(resaved, tmp_path).verdict == result.verdict
    if saved["format_version"] > 1:
        tables = ["estimates", "results", "points", "cultures", "samples", "totals", "departures"]
        assert [resaved.get(key) for key in tables] == [saved.get(key) for key in tables]


# The headline of a dose series was reworded after v2/study.json was saved.
@pytest.mark.parametrize("name", sorted(set(RESULT_FILES) - {"v1/fit.json", "v2/study.json"}))
def test_fixture_has_its_stored_verdict(name):
    result, saved = load_fixture(name)
    actual, expected = str(result.verdict), saved["verdict"]
    if name == "v2/fit.json":  # the design line has replaced its last note, on excluded counts
        (design,) = result.verdict.select("fit.design")
        actual = actual.replace(f"\n\nDesign:\n  - {design.text}", "")
        expected = expected.rpartition("\n")[0]
    assert actual == expected


def test_fit_of_format_2_has_its_stored_limits():
    result, saved = load_fixture("v2/fit.json")
    rows = [row for estimate in saved["estimates"] for row in estimate["parameters"]]
    assert result.parameters["upper"].tolist() == [row["interval"]["upper"] for row in rows]


def test_settings_of_format_2_repeat_the_fit():
    result, _ = load_fixture("v2/fit.json")
    refit = lf.fit(result.experiment, config=FIXTURES / "v2/fit.toml")
    assert refit.settings == result.settings
    assert refit.values("Control") == pytest.approx(result.values("Control"), rel=0.02, abs=0.01)


def test_settings_files_keep_their_own_version():
    assert lf.Settings().toml().startswith("format_version = 2\n")
    with raises_input_error("storage.newer_version"):
        migrate_settings({"format_version": 3})


def test_study_of_format_2_has_the_current_columns():
    result, saved = load_fixture("v2/study.json")
    assert set(result.doses["p"].dropna()) <= set(saved["results"]["p"]["cells"])
    assert {"top_dose", "control_limit", "value_limit", "bump_dose"} <= set(result.doses)
    (headline,) = result.verdict.conclusions
    assert (headline.values["parameter"], headline.values["increases"]) == ("die_median", False)
    assert set(saved["verdict"].splitlines()[1:]) < set(str(result.verdict).splitlines())
    assert result.verdict.select("stats.design")[0].values["is_single"]


def test_combination_of_format_2_has_its_stored_predictions():
    result, saved = load_fixture("v2/combination.json")
    assert result.predictions["predicted"].tolist() == saved["samples"]["predicted"]["cells"]
    assert result.interactions["verdict"].tolist() == ["as expected"]


@pytest.mark.parametrize("kind", ["study", "combination"])
def test_findings_of_format_2_keep_their_text_and_their_exclusions(kind, tmp_path):
    exclusions = [
        "Left out, as no dose is given: 'a'.",
        "The design table has no row for 'b': left out.",
        "Not compared: Every culture has the same dose.",
        "Not predicted: combination 'c': There is no fitted control.",
        "Only conditions without rapa are used. --within rapa uses them all.",
        "These could not be fitted: 'd'.",
    ]
    _, saved = load_fixture(f"v2/{kind}.json")
    saved["findings"] += [["warning", text] for text in exclusions]
    result = load_entries(saved, tmp_path)
    messages = result.verdict.select("legacy.text")
    assert [[message.level, message.values["text"]] for message in messages] == saved["findings"]
    assert REPORTS[kind](result).provenance.facts["Left out"].splitlines() == exclusions


def test_findings_of_format_3_name_settings_as_the_interface_does():
    result, saved = load_fixture("v3/study.json")
    assert migrate_result(saved) == saved
    assert all(finding.keys() == {"code", "level", "values"} for finding in saved["findings"])
    (message,) = result.verdict.select("stats.single_unit")
    assert "control=" in message.text and "--control" in message.relabel(format_cli_label).text
    assert "'Het'" in lf.study_report(result).provenance.facts["Left out"]


@pytest.mark.parametrize("change", [{"code": "stats.misspelt"}, {"values": {"misspelt": 1}}])
def test_finding_that_cannot_be_rendered_is_rejected_on_loading(change, tmp_path):
    _, saved = load_fixture("v3/study.json")
    saved["findings"][0] |= change
    with raises_input_error("storage.invalid"):
        load_entries(saved, tmp_path)
