"""From event files to gates, generations and peaks, in a browser."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf


def test_ungated_files_are_gated_counted_and_fitted(user, events_directory, tmp_path, run_command):
    user.drop_files(events_directory)
    user.click_button("Suggest gates")
    assert 0 < user.get_event_count("live") < 4500
    user.click_button("Next: generations")
    beads = pd.read_csv(tmp_path / "samples.csv", index_col="file")["beads_added"]
    files = (user.get_field(f"file, row {row + 2}").input_value() for row in range(len(beads)))
    column = "\n".join(str(beads[file.removeprefix("run 1/")]) for file in files)
    user.paste_text("beads_added, row 2", column)
    user.click_button("Count the generations")
    user.click_button("Send the counts to Fit")
    user.click_button("Fit")
    result = user.download_file("result.json", tmp_path)
    assert result.name == "run-1-generations-fit-result.json"
    estimates = lf.load(result).parameters.set_index("parameter")
    for name, expected in {"div0_median": 38, "destiny_median": 62, "die_median": 95}.items():
        assert estimates["estimate"][name] == pytest.approx(expected, rel=0.15)

    user.select_option("Rule for n0", "lock")
    user.click_button("Fit")
    user.open_page("Generations")
    downloaded = user.download_file("counts.csv", tmp_path)
    assert downloaded.read_text() == (run_command(user) / "counts.csv").read_text()
    user.fill_field("Last generation (empty: automatic)", 3)
    user.wait_for_text("You have changed the settings since")
    assert user.content.get_by_text("Send the counts to Fit").is_disabled()
    user.open_page("Fit")
    user.wait_for_text("Send the new counts from Generations")
    user.open_page("Generations")
    user.click_button("Count the generations")
    user.click_button("Send the counts to Fit")
    user.wait_for_text("n0 is locked at")
    user.wait_for_text("You have changed the counts since")


def test_gates_can_be_drawn_and_dragged_for_all_files_or_one(
    user, events_directory, tmp_path, run_command
):
    first, second = (f"run 1/{path.name}" for path in sorted(events_directory.iterdir())[:2])
    user.drop_files(events_directory)
    user.content.get_by_text("Draw a gate yourself").first.click()
    user.fill_field("Name of the gate", "cells")
    user.click_button("Draw it")
    user.select_option("File", first)
    plot = user.get_plot("cells").locator("svg")
    for x, y in [(150, 120), (290, 120), (290, 250), (150, 250), (150, 120)]:
        plot.click(position={"x": x, "y": y})
    user.wait_for_text("cells is now the gate that holds the cells")
    drawn_count = user.get_event_count("cells")
    user.select_option("File", second)
    second_count = user.get_event_count("cells")

    user.select_option("File", first)
    user.select_option("A change applies to", "one")
    x, y = user.grab_handle("cells")
    user.measure_update("pointermove", lambda: user.page.mouse.move(x + 70, y))
    dragged_count = user.get_event_count("cells")
    user.page.mouse.up()
    user.wait_for_text("adjusted for this file")
    assert 0 < user.get_event_count("cells") == dragged_count < drawn_count
    user.select_option("File", second)
    assert user.get_event_count("cells") == second_count

    user.click_button("Every file")
    user.click_button("Check every file")
    downloaded = user.download_file("populations.csv", tmp_path)
    assert downloaded.read_text() == (run_command(user) / "populations.csv").read_text()
    gates = lf.read_gates(user.download_file("gates.toml", tmp_path))
    assert gates.mask(lf.read_events(tmp_path / first)).sum() == dragged_count


def test_workspace_gates_show_flowjo_counts(user, shared):
    user.drop_files(shared / "data" / "workspaces" / "b-cells")
    user.select_option("File", "b-cells/114h FW.fcs")
    assert user.get_event_count("Singlets") == pytest.approx(22_189, rel=0.02)
    user.wait_for_text("FlowJo: 22,189")
    assert user.get_field("Gate that holds the cells").input_value() == "Singlets"


def test_count_is_outdated_by_its_inputs_and_isolated_from_the_example(
    user, events_directory, tmp_path
):
    user.open_page("Generations")
    user.click_button("Try a simulated example")
    user.click_button("Count the generations")
    user.wait_for_text("Send the counts to Fit")
    sheet, gates = tmp_path / "samples.csv", tmp_path / "gates.toml"
    user.drop_files(events_directory, sheet, gates)
    user.wait_for_text("The earlier event files were put away")
    assert user.is_text_absent("Send the counts to Fit")

    user.click_button("Count the generations")
    sheet.write_text(sheet.read_text().replace(",96,", ",98,"))
    gates.write_text(gates.read_text() + '\n[bright]\nchannel = "CTV"\nabove = 10\n')
    for path, changed in [(sheet, "sample sheet"), (gates, "gates")]:
        user.drop_files(path)
        user.wait_for_text(f"You have changed the {changed} since")
        user.click_button("Undo")
        assert user.is_text_absent("Out of date")

    saved = user.download_file(".lymphofit", tmp_path)
    assert saved.stat().st_size < sum(path.stat().st_size for path in events_directory.iterdir())
    user.page.reload()
    user.wait_for_text("What do you have?")
    user.drop_files(saved)
    user.wait_for_text("Drop these again")
    user.click_button("Count the generations")
    user.wait_for_text("Saved work does not hold its event files")
    user.drop_files(events_directory.rename(tmp_path / "moved"))
    user.wait_for_text("14 event files")
    assert user.is_text_absent("Drop these again")
    user.click_button("Result")
    user.click_button("Send the counts to Fit")
    user.get_field("Sliders show").wait_for()


def test_generation_0_override_applies_only_after_its_preview(user, events_directory, tmp_path):
    user.open_page("Generations")
    user.drop_files(events_directory, tmp_path / "samples.csv", tmp_path / "gates.toml")
    user.click_button("Count the generations")
    original = user.download_file("fractions.csv", tmp_path).read_text()
    user.click_button("Generation 0")
    well = next(path.name for path in sorted(events_directory.iterdir()) if "40" in path.name)
    user.select_option("Well", f"run 1/{well}")
    user.content.locator(".candidates svg.marks").nth(1).wait_for()
    user.click_button("Choose this")
    user.wait_for_text("would change")
    user.click_button("Result")
    assert user.download_file("fractions.csv", tmp_path).read_text() == original

    user.click_button("Generation 0")
    user.click_button("Correct this well alone")
    user.click_button("Result")
    settings = tomllib.loads(user.download_file("settings.toml", tmp_path).read_text())
    assert list(settings["generation0_alone"]) == [f"run 1/{well}"]
    assert user.download_file("fractions.csv", tmp_path).read_text() != original
    user.click_button("Generation 0")
    user.click_button("Take back")
    user.click_button("Result")
    assert user.download_file("fractions.csv", tmp_path).read_text() == original
    assert "given: ." not in user.get_text(".verdict")


def test_single_harvest_reports_the_percentage_divided(user, tmp_path, counts):
    files = lf.raw_experiment(counts.query("time == 76 and replicate == 1"), most_events=4000)
    names = {"unstimulated": "tube 1.fcs", "Control": "tube 2.fcs", "gates": "gates.toml"}
    for word, name in names.items():
        (tmp_path / name).write_bytes(next(files[key] for key in files if word in key))
    user.open_page("Generations")
    user.drop_files(*tmp_path.iterdir())
    row = 2 + (user.get_field("file, row 2").input_value() != "tube 1.fcs")
    user.select_option(f"role, row {row}", "undivided")
    user.fill_field("time, row 2", 76)
    user.get_field("Fill the gaps in time from above").click()
    user.click_button("Count the generations")
    assert "divided" in user.get_text(".verdict p")
    assert user.is_text_absent("Send the counts to Fit")


def test_peaks_page_keeps_its_gate_and_lists_all_channels(
    user, events_directory, tmp_path, run_command
):
    first, second = sorted(events_directory.iterdir())[:2]
    first, second = (path.rename(tmp_path / path.name) for path in (first, second))
    user.open_page("Peaks")
    user.drop_files(first, tmp_path / "gates.toml")
    user.select_option("Gate that holds the cells", "live")
    user.select_option("Marker", "V450-A")
    user.drop_files(second)
    assert user.get_field("Gate that holds the cells").input_value() == "live"
    user.click_button("Check the peaks")
    downloaded = user.download_file("modes.csv", tmp_path)
    gates = lf.read_gates(tmp_path / "gates.toml")
    live = [gates.mask(lf.read_events(path), "live").sum() for path in (first, second)]
    assert pd.read_csv(downloaded)["events_used"].tolist() == pytest.approx(live, rel=0.01)
    assert downloaded.read_text() == (run_command(user) / "modes.csv").read_text()
    user.select_option("Reference to divide by", "FSC-A")
    user.wait_for_text("You have changed the reference since")

    values = np.random.default_rng(0).lognormal(6, 0.5, (3000, 2)).round(1)
    pd.DataFrame(values, columns=["pERK", "ERK"]).to_csv(
        export := tmp_path / "export.csv", index=False
    )
    user.drop_files(export)
    user.wait_for_text("These files lack that channel, and are skipped: export.csv")
    assert "pERK, in 1 of 3 files" in user.get_field("Marker").inner_text()


def test_grid_of_34_verdicts_has_legible_labels(user, tmp_path):
    values = np.random.default_rng(0).lognormal(6, 0.5, (400, 34)).round(1)
    table = pd.DataFrame(
        values, columns=[f"marker {number} with a long name" for number in range(34)]
    )
    table.to_csv(panel := tmp_path / "panel.csv", index=False)
    user.open_page("Peaks")
    user.drop_files(panel)
    user.click_button("Check the peaks")
    labels = user.content.locator("#report-modes figure").first.locator(".role-mark text")
    labels.nth(33).wait_for()
    assert min(label.bounding_box()["height"] for label in labels.all()) >= 11
