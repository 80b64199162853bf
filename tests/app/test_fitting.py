"""From counts to fits, studies and combinations, in Chromium."""

import tomllib
from zipfile import ZipFile

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import lymphofit as lf

CURVE_SELECTOR = "#live .mark-line path"


def test_counts_page_shows_wells_cohorts_and_variance(user):
    user.open_page("Fit")
    user.click_button("Try a simulated example")
    user.wait_for_text("Conditions: 3. Wells: 81.")
    user.content.locator("#counts svg.marks .mark-symbol path").first.wait_for(state="attached")
    user.wait_for_text("Noise between replicate wells")
    cohorts = user.content.locator("#summaries[aria-busy=false] .verdict").first
    initial_verdict = cohorts.inner_text()
    for replicate in (1, 2, 3):
        user.set_checked(f"Use 144 h, replicate {replicate}", False)
    assert cohorts.inner_text() != initial_verdict
    user.click_button("Use every well again")
    assert cohorts.inner_text() == initial_verdict
    user.set_checked("Longer life", False)
    assert "Longer life" not in cohorts.inner_text()


def test_slider_updates_the_curve_to_the_model_prediction(user, counts_file):
    user.drop_files(counts_file)
    user.click_button("Next: fit a model")
    initial_path = user.content.locator(CURVE_SELECTOR).nth(4).get_attribute("d")
    user.move_slider("div_time", 1)
    assert user.get_field("Value of div_time").input_value() == "50"
    # The initial render may finish after the move, so wait for the update with the new value.
    user.page.wait_for_function(
        "decodeURIComponent(document.querySelector('#live vega-figure').query)"
        """.includes('"div_time":50')"""
    )
    expect(user.content.locator(CURVE_SELECTOR).nth(4)).not_to_have_attribute(
        "d", initial_path, timeout=60_000
    )

    model = lf.response.MODELS[user.get_field("Model").input_value()]
    values = {name: float(user.get_field(f"Value of {name}").input_value()) for name in model.names}
    figure = user.content.locator("#live vega-figure").first
    plotted = pd.DataFrame(figure.evaluate("figure => figure.embedded.view.data('live')[0]"))
    plotted["cells"] = figure.evaluate("figure => figure.embedded.view.signal('cells')")
    expected = lf.predict(model, values, [64], 7)
    cells = plotted.query("fit == 1 and harvest == '64 h'")["cells"]
    np.testing.assert_allclose(cells, expected["live"], rtol=1e-4, atol=1e-6)

    user.fill_field("Value of div_time", -3)
    assert "div_time cannot be -3" in user.get_text("#status")


def test_displayed_command_reproduces_a_fit_whose_result_reopens(
    user, counts_file, tmp_path, run_command
):
    user.drop_files(counts_file)
    user.set_checked("Use 96 h, replicate 3", False)
    user.set_checked("Longer life", False)
    user.open_page("Fit")
    user.select_option("Control condition", "Control")
    user.select_option("Rule for n0", "lock")
    user.fill_field("Value of n0", 8000)
    user.select_option("Rule for die_median here", "bound")
    user.fill_field("Upper bound of die_median here", 90)
    user.set_checked("Share div_time")
    user.click_button("Fit")
    verdict = user.get_text(".verdict")

    archive_path = user.download_file("everything.zip", tmp_path)
    assert archive_path.name == "my-counts-fit-everything.zip"
    with ZipFile(archive_path) as archive:
        archive.extractall(downloaded := tmp_path / "app")
    settings = tomllib.loads((downloaded / "my-counts-fit-settings.toml").read_text())
    assert settings["condition"] == ["Control", "Later destiny"]
    assert settings["exclude"] == [{"condition": "Control", "time": 96, "replicate": "3"}]
    assert (settings["control"], settings["lock"], settings["share"]) == (
        "Control",
        {"n0": 8000},
        ["div_time"],
    )
    assert settings["per_condition"]["Control"]["bounds"] == {"die_median": [3, 90]}
    command_output = run_command(user)
    for name in ("parameters.csv", "predictions.csv", "ratios.csv"):
        assert (downloaded / name).read_text() == (command_output / name).read_text()

    user.drop_files(command_output / "result.json")
    user.wait_for_text("Opened the fit in result.json")
    user.wait_for_text("die_median lies from 3 to 90 in Control")
    assert user.get_text(".verdict") == verdict
    assert user.is_text_absent("Out of date")
    user.select_option("Rule for n0", "fit")
    user.wait_for_text("You have changed the rules since")


def test_long_fit_shows_progress_and_can_be_cancelled(user, counts_file):
    user.drop_files(counts_file)
    for name in ("Later destiny", "Longer life"):
        user.set_checked(name, False)
    user.open_page("Fit")
    user.content.get_by_text("Noise model, intervals and search").click()
    user.fill_field("Random starts (optional)", 100_000)
    user.click_button("Fit", wait=False)
    user.wait_for_text("Searching: ")
    user.click_button("Cancel")
    user.wait_for_text("Cancelled.")
    user.fill_field("Random starts (optional)", 4)
    user.click_button("Fit")
    user.wait_for_text("Excel workbook")


def test_groups_page_compares_donors_across_workbooks(user, tmp_path, run_command):
    """Patients' cells die at 70 h and healthy ones at 100 h."""
    workbooks, times = [], [0, 24, 48, 64, 80, 96, 120, 144]
    values = {"n0": 8000, "div0_median": 38, "div0_sigma": 0.2, "destiny_median": 62}
    values |= {"destiny_sigma": 0.2, "die_sigma": 0.3, "div_time": 10}
    for donor, death in enumerate([100, 104, 96, 70, 73, 68]):
        counts = lf.simulate(
            "cyton2", values | {"die_median": death}, times, 6, condition="IL-2", seed=donor
        )
        counts.to_excel(
            workbook := tmp_path / f"{'coeliac' if death < 80 else 'donor'} {donor}.xlsx",
            index=False,
        )
        workbooks.append(workbook)
    user.click_button("Counts from several donors, mice or repeats")
    user.drop_files(*workbooks)
    user.fill_field("Add a column", "group")
    user.fill_field("group, row 2", "healthy")
    user.get_field("Fill the gaps in group from above").click()
    user.content.get_by_text("Set many rows at once").click()
    user.fill_field("contains", "coeliac")
    user.select_option("set", "group")
    user.fill_field("to", "patient")
    user.click_button("Set them")
    user.select_option("Column of groups", "group")
    user.select_option("Control group", "healthy")
    user.select_option("Column of donors, mice or experiments", "file")
    user.click_button("Compare the groups")

    downloaded = user.download_file("effects.csv", tmp_path)
    effect = pd.read_csv(downloaded).set_index("parameter").loc["die_median"]
    assert effect["lower"] < 0.703 < effect["upper"] < 1
    assert downloaded.read_text() == (run_command(user) / "effects.csv").read_text()
    user.click_button("Design table")
    user.fill_field("group, row 4", "unknown")
    user.click_button("Result")
    user.wait_for_text("You have changed the design table since")


def test_doses_and_combinations_match_their_commands(user, tmp_path, run_command):
    for page, run_label, table in [
        ("Doses", "Fit against dose", "doses.csv"),
        ("Combinations", "Predict the combinations", "interactions.csv"),
    ]:
        user.open_page("Start")
        user.page.locator(f"#example-{page}").click()
        user.wait_for_text("Opened simulated-")
        user.click_button("Change")
        user.select_option("Model", "cyton2")
        user.open_page(page)
        user.click_button(run_label)
        link = user.content.locator(f'.downloads a[download$="{table}"]').get_attribute("download")
        downloaded = user.download_file(link, tmp_path).read_text()
        assert downloaded == (run_command(user) / table).read_text()
