"""Choices and results persist, or a notice reports the change. Each test runs in Chromium."""

import tomllib

import pytest

import lymphofit as lf


@pytest.fixture
def fitted(user, counts_file):
    """A session with a Cyton2 fit, a locked parameter and an excluded well."""
    user.drop_files(counts_file)
    user.set_checked("Use 40 h, replicate 2", False)
    user.set_checked("Longer life", False)
    user.open_page("Fit")
    user.select_option("Model", "cyton2")
    user.select_option("Rule for n0", "lock")
    user.fill_field("Value of n0", 8000)
    user.click_button("Fit")
    return user


def assert_fit_is_current(user):
    user.open_page("Fit")
    user.wait_for_text("n0 is locked at 8000")
    assert user.get_text("main h1").startswith("my counts.csv")
    assert user.is_text_absent("Out of date")
    user.open_page("Counts")
    user.wait_for_text("Control, 40 h, replicate 2")


def fit_and_read_settings(user, directory):
    user.click_button("Fit")
    return tomllib.loads(user.download_file("settings.toml", directory).read_text())


def test_adding_a_workbook_or_an_example_keeps_the_existing_fit(fitted, counts, tmp_path):
    counts.to_csv(other := tmp_path / "other.csv", index=False)
    fitted.drop_files(other)
    fitted.wait_for_text("Your work on my counts.csv is kept")
    fitted.wait_for_text("Every well is used")
    fitted.open_page("Start")
    fitted.content.locator(".choice", has_text="A workbook").get_by_text("Try a simulated").click()
    fitted.wait_for_text("Opened simulated-counts.csv")
    fitted.select_option("File", "my counts.csv")
    assert_fit_is_current(fitted)


def test_settings_file_import_can_be_undone(fitted, tmp_path):
    (settings := tmp_path / "settings.toml").write_text("seed = 3\n[lock]\ndiv_time = 9")
    fitted.drop_files(settings)
    fitted.wait_for_text("Applied the settings in settings.toml")
    fitted.wait_for_text("div_time is locked at 9")
    fitted.wait_for_text("Out of date")
    fitted.click_button("Undo")
    assert_fit_is_current(fitted)


def test_changed_counts_outdate_the_fit_and_the_notice_stays_visible(fitted, counts, counts_file):
    counts.assign(count=counts["count"].mask(counts.index == 40, 1234)).to_csv(
        counts_file, index=False
    )
    fitted.drop_files(counts_file)
    fitted.wait_for_text("Control, 40 h, replicate 2")
    fitted.open_page("Fit")
    fitted.wait_for_text("You have changed the counts since")
    fitted.content.locator("#report-fit[aria-busy=false]").wait_for()
    fitted.content.locator(".command").scroll_into_view_if_needed()
    assert 0 < fitted.content.locator(".stale").bounding_box()["y"] < 200


def test_saved_work_reopens_with_its_results(fitted, browser, app, tmp_path):
    verdict = fitted.get_text(".verdict")
    fitted.open_page("Compare")
    for model in ("Cyton2+", "Cyton"):
        fitted.set_checked(model, False)
    fitted.click_button("Compare")
    ranking = fitted.download_file("comparison.csv", tmp_path).read_bytes()
    saved = fitted.download_file(".lymphofit", tmp_path)
    assert saved.name == "my-counts.lymphofit"

    fitted.page.reload()
    fitted.wait_for_text("What do you have?")
    fitted.drop_files(saved)
    assert fitted.get_text(".verdict") == verdict
    assert_fit_is_current(fitted)
    fitted.open_page("Compare")
    fitted.content.frame_locator("iframe").locator(".verdict").wait_for()
    assert fitted.download_file("comparison.csv", tmp_path).read_bytes() == ranking
    assert fitted.is_text_absent("Out of date")


def test_rules_survive_a_model_change_and_the_control_an_exclusion(user, counts_file):
    user.drop_files(counts_file)
    user.open_page("Fit")
    user.select_option("Control condition", "Control")
    user.select_option("Rule for die_median", "lock")
    user.fill_field("Value of die_median", 90)
    user.select_option("Model", "cyton")
    user.wait_for_text("The rules for die_median do not apply to this model")
    user.select_option("Model", "cyton2-plus")
    user.wait_for_text("die_median is locked at 90")

    user.open_page("Counts")
    user.set_checked("Control", False)
    user.open_page("Fit")
    user.wait_for_text("Nothing will be compared with Control")
    user.open_page("Counts")
    user.set_checked("Control")
    user.open_page("Fit")
    assert user.get_field("Control condition").input_value() == "Control"
    assert user.is_text_absent("Nothing will be compared")


def test_condition_and_global_rules_are_independent(user, counts_file, tmp_path):
    user.drop_files(counts_file)
    user.set_checked("Longer life", False)
    user.open_page("Fit")
    user.select_option("Model", "cyton2")
    user.select_option("Rule for div_time", "lock")
    user.fill_field("Value of div_time", 10)
    user.select_option("Rule for div_time here", "lock")
    user.fill_field("Value of div_time", 12)
    user.select_option("Rule for die_median here", "lock")
    user.fill_field("Value of die_median", 95)

    user.select_option("Sliders show", "Later destiny")
    user.select_option("Rule for die_median", "bound")
    user.fill_field("Upper bound of die_median", 300)
    for label in ("Rule for die_median", "Rule for die_median here"):
        for key in ("ArrowDown", "ArrowUp"):
            user.get_field(label).press(key)
            user.wait_until_idle()

    user.select_option("Rule for activated", "fit")
    user.select_option("Rule for die0_median", "bound")
    user.select_option("Rule for activated", "lock")
    user.fill_field("Value of activated", 1)
    assert not user.get_field("Rule for die0_median").is_visible()

    settings = fit_and_read_settings(user, tmp_path)
    assert settings["bounds"] == {"die_median": [3, 300]}
    fit = lf.load(user.download_file("result.json", tmp_path))
    assert [fit.values(name)["div_time"] for name in fit.conditions] == [12, 10]
    assert fit.values("Control")["die_median"] == 95


def test_condition_without_wells_is_skipped_and_focus_is_kept(user, counts, tmp_path):
    subset = counts.query("condition != 'Longer life' or (time == 40 and replicate < 3)")
    subset.to_csv(path := tmp_path / "subset.csv", index=False)
    user.drop_files(path)
    user.set_checked("Later destiny", False)
    user.select_option("Show", "Longer life")
    for replicate in (1, 2):
        checkbox = user.get_field(f"Use 40 h, replicate {replicate}")
        checkbox.press("Space")
        user.wait_for_text(f"Longer life, 40 h, replicate {replicate}")
        assert checkbox.evaluate("checkbox => checkbox === document.activeElement")
    user.wait_for_text("Not fitted, since every well is left out: Longer life")
    user.open_page("Fit")
    user.select_option("Model", "cyton2")
    assert fit_and_read_settings(user, tmp_path)["condition"] == ["Control"]


def test_comparison_is_outdated_by_a_mode_change_despite_cancellation(
    user, counts_file, tmp_path, run_command
):
    user.drop_files(counts_file)
    user.set_checked("Longer life", False)
    user.open_page("Compare")
    for model in ("Cyton2+", "Cyton"):
        user.set_checked(model, False)
    user.click_button("Compare")
    downloaded = user.download_file("comparison.csv", tmp_path)
    assert downloaded.name == "my-counts-comparison.csv"
    assert downloaded.read_text() == (run_command(user) / "comparison.csv").read_text()

    user.select_option("Question", "timers")
    user.wait_for_text("You have changed the question since")
    user.click_button("Compare", wait=False)
    user.click_button("Cancel")
    user.wait_for_text("Cancelled.")
    user.wait_for_text("Out of date")
    user.select_option("Question", "models")
    assert user.is_text_absent("Out of date")
    assert user.is_text_absent("Cancelled.")
