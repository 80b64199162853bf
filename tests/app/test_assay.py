"""The Assay page: its sources, its keywords, its command and its saved work."""

import shlex
import shutil
from functools import partial
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest

from lymphofit.analyses.simulate.assays import ASSAY_EXAMPLES
from lymphofit.app.state import archive, assays
from lymphofit.app.state.model import ProjectState
from lymphofit.app.state.selection import draft_assay, draft_count, draft_study
from tests.app.editing import import_files, run_draft

FORMAT_2 = Path(__file__).with_name("format-2.lymphofit")  # simulated; never to be edited
# Of 1,000 precursors, by dose. Half of them divide once and half twice.
DIVIDED_PRECURSORS = {"0": 400, "10": 200, "100": 100}
DONOR_FACTORS = {"D1": 1, "D2": 1.1, "D3": 1.3}


def build_table(**columns):
    rows = [
        {"donor": donor, "dose": dose, **columns}
        | {"Gen 0": 1000 - 2 * count, "Gen 1": 2 * count, "Gen 2": 4 * count}
        for donor, factor in DONOR_FACTORS.items()
        for dose, precursors in DIVIDED_PRECURSORS.items()
        for count in [round(precursors * factor / 2)]
    ]
    return pd.DataFrame(rows)


def encode_table(table):
    return table.to_csv(index=False).encode()


def set_choices(editor, section, **choices):
    for name, value in choices.items():
        editor.state = editor.state.set_choice(section, name, value)


def run_and_store(editor, build_draft=draft_assay):
    editor.results.append(result := run_draft(editor, build_draft))
    return result


def reopen_work(editor):
    content = archive.encode_archive(*editor.snapshot, editor.store)
    saved_state, editor.state, editor.results = editor.state, ProjectState(), []
    assert import_files(editor, {"saved.lymphofit": content}).errors == []
    assert editor.state == saved_state


@pytest.fixture(scope="module")
def switching_files():
    """Two mice of each genotype, and the undivided control."""
    files = ASSAY_EXAMPLES["switching"].simulate_files()
    sheet = pd.read_csv(BytesIO(files["samples.csv"])).iloc[[0, 1, 4, 5, 8]]
    kept = {name: files[name] for name in [*sheet["file"], "gates.toml"]}
    return kept | {"samples.csv": encode_table(sheet.assign(cage=list("abcde")))}


def test_example_is_analysed_repeated_and_reopened(user, tmp_path, run_command):
    user.click_button("suppression")
    user.content.get_by_text("Populations: automatic").click()
    user.content.get_by_role("group", name="Gate that holds").get_by_label("CD8").check()
    user.select_option("Column of groups", "donor")
    user.select_option("Column of doses or cell ratios", "Treg:Tresp")
    user.click_button("Analyse the assay")
    downloaded = user.download_file("responses.csv", tmp_path)
    assert set(pd.read_csv(downloaded)["population"]) == {"CD8"}
    shutil.unpack_archive(user.download_file("simulated.zip", tmp_path), tmp_path)
    assert downloaded.read_text() == (run_command(user) / "responses.csv").read_text()

    saved = user.download_file(".lymphofit", tmp_path)
    user.select_option("Column of groups", "donor")
    user.wait_for_text("You have changed the comparison since")
    user.open_page("Start")
    user.click_button("Start again")
    user.drop_files(saved)
    assert user.get_page_name() == "Assay"
    assert user.is_text_absent("Out of date")
    assert "--gate CD8" in user.get_text(".command")


@pytest.mark.parametrize("columns", [{}, {"time": 72}], ids=["untimed", "timed"])
def test_table_gives_its_indices_and_reopens_as_current(editor, columns):
    import_files(editor, {"flowjo.csv": encode_table(build_table(**columns))})
    set_choices(editor, "assaying", dose="dose", unit="donor")
    result = run_and_store(editor)
    estimates = result.value.estimates.query("parameter == 'mean_division' and unit == 'D1'")
    assert list(estimates["estimate"]) == pytest.approx([0.6, 0.3, 0.15], rel=0.02)
    assert shlex.split(result.command)[:3] == ["lymphofit", "assay", "flowjo.csv"]
    reopen_work(editor)
    reopened = editor.get_current_result(draft_assay(editor.state, editor.store))
    assert reopened.files["doses.csv"] == result.files["doses.csv"]


def test_study_of_a_single_harvest_is_an_assay_and_reopens(editor):
    import_files(editor, {"flowjo.csv": encode_table(build_table(time=72))})
    set_choices(editor, "studying", dose="dose")
    result = run_and_store(editor, partial(draft_study, "doses"))
    assert "responses.csv" in result.files
    reopen_work(editor)
    reopened = editor.get_current_result(draft_study("doses", editor.state, editor.store))
    assert reopened.files["doses.csv"] == result.files["doses.csv"]


def test_condition_excluded_on_counts_is_left_out_of_the_assay(editor):
    import_files(editor, {"flowjo.csv": encode_table(build_table(time=72))})
    donors = editor.state.read_experiment(editor.store).covariate("donor")
    file = editor.state.file.include_conditions(donors.index[donors == "D3"], False)
    editor.state = editor.state.set_file(file)
    assert set(run_draft(editor, draft_assay).value.estimates["unit"]) == {"D1", "D2"}


def test_design_table_applies_to_an_untimed_table(editor):
    table = build_table().assign(condition=list("abcdefghi"))
    design = table[["condition", "donor", "dose"]]
    files = {"flowjo.csv": table.drop(columns=["donor", "dose"]), "design.csv": design}
    import_files(editor, {name: encode_table(frame) for name, frame in files.items()})
    assert editor.state.design is None
    assert run_draft(editor, draft_assay).value.contrast_settings.dose == "dose"


def test_each_source_keeps_its_own_choices(editor, switching_files):
    import_files(editor, switching_files)
    set_choices(editor, "assaying", unit="mouse")
    import_files(editor, {"flowjo.csv": encode_table(build_table())})
    assert draft_assay(editor.state, editor.store).keywords == {}
    assert assays.list_overridable_columns(editor.state) == ["donor", "dose"]
    editor.state = editor.state.remove_table("flowjo.csv")
    assert draft_assay(editor.state, editor.store).keywords == {"unit": "mouse"}


def test_subsets_and_overrides_of_a_settings_file_reach_count_and_assay(editor, switching_files):
    settings = b'dye = "CTV"\nsubsets = ["IgG1"]\nignore = ["cage"]\nfactor = ["genotype"]\n'
    assert import_files(editor, switching_files | {"settings.toml": settings}).errors == []
    set_choices(editor, "gating", gate="B220")
    counts = run_draft(editor, draft_count).value
    assert (counts.settings.ignore, counts.settings.factor) == (("cage",), ("genotype",))
    assert set(counts.subsets["subset"]) == {"IgG1"}
    set_choices(editor, "assaying", by="genotype", control="WT", paired="no")
    assay = run_draft(editor, draft_assay).value
    assert set(assay.subsets["subset"]) == {"IgG1"}
    assert "cage" not in assay.indices


def test_format_2_reopens_completely(editor):
    assert import_files(editor, {"saved.lymphofit": FORMAT_2.read_bytes()}).errors == []
    state = editor.state
    assert (state.counting.subsets, state.counting.ignore) == (("IgG1",), ("cage",))
    assert (state.assaying.by, state.table.choices.dose) == ("genotype", "dose")
    for source, file_name in {"": "subsets.csv", "flowjo.csv": "doses.csv"}.items():
        draft = draft_assay(state.replace(active_table=source), editor.store)
        assert editor.get_current_result(draft).files[file_name]
    assert not editor.has_unsaved_changes


def test_every_choice_reaches_the_command(editor, switching_files):
    import_files(editor, switching_files)
    choices = {"populations": ["B220", "live"], "dyes": {"live": "B530-A"}, "paired": "no"}
    choices |= {"adjust": False, "statistic": "fraction_divided", "within": "cage"}
    set_choices(editor, "assaying", **choices, min_stimulation_index=3, min_dye_low_percent=0.7)
    command = " ".join(draft_assay(editor.state, editor.store).to_step().build_command())
    expected = [
        "--gate B220 --gate live",
        "--dye B220=V450-A --dye live=B530-A",
        "--no-paired",
        "--adjust none",
        "--statistic fraction_divided",
        "--within cage",
        "--min-stimulation-index 3",
        "--min-dye-low 0.007",
    ]
    assert [option for option in expected if option not in command] == []
