"""Saved work: format 1 stays readable, and an invalid archive leaves the state unchanged."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from lymphofit.app.state import selection
from lymphofit.app.state.model import ProjectState
from lymphofit.counts import Wells
from lymphofit.project.records import hash_values
from lymphofit.project.result import zip_files
from tests.app.editing import import_files

FORMAT_1 = Path(__file__).with_name("format-1.lymphofit")  # simulated; never to be edited
CORRUPT = "app.corrupt_archive"


def test_format_1_reopens_completely(editor):
    assert import_files(editor, {"saved.lymphofit": FORMAT_1.read_bytes()}).errors == []
    settings = selection.draft_fit(editor.state, editor.store).config
    assert (settings.model, settings.control, settings.lock) == ("cyton2", "Control", {"n0": 8000})
    assert settings.condition == ("Control", "Later destiny")
    assert settings.exclude == (Wells("Control", 40, "2"),)
    assert editor.state.design.get_column("group") == ["x", "y"]

    count = selection.draft_count(editor.state, editor.store)
    assert (count.settings["dye"], count.settings["gate"]) == ("V450-A", "live")
    assert count.sample_sheet.get_column("time") == ["0", "40"]
    assert not any(digest in editor.store for digest in count.digests.values())
    assert editor.get_current_result(count).files["counts.csv"].startswith(b"condition,")
    assert not editor.has_unsaved_changes


def test_fingerprints_equal_those_of_release_0_2(editor):
    """A different fingerprint would make a saved result of that kind reopen as out of date."""
    import_files(editor, {"saved.lymphofit": FORMAT_1.read_bytes()})
    drafts = selection.iterate_drafts(editor.state, editor.store)
    hashes = {draft.kind: hash_values(draft.fingerprint)[:8] for draft in drafts}
    del hashes["assay"]  # which that release lacked
    assert hashes == {
        "fit": "4a3408e6",
        "compare": "5073a4ad",
        "groups": "ecadc95e",
        "doses": "86f58a10",
        "combine": "a989151b",
        "gate": "f2d89b0f",
        "modes": "9ca204e2",
        "count": "9e1cdb1d",
    }


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda index: index.update(format_version=3), "app.newer_format"),
        (lambda index: index["work"].update(active_table="another.csv"), CORRUPT),
        (lambda index: index["work"].update(open="another.csv"), CORRUPT),
        (lambda index: index["work"]["counts"]["counts.csv"].update(digest="../x"), CORRUPT),
        (lambda index: index["work"]["counts"]["counts.csv"].update(digest="0" * 64), CORRUPT),
        (lambda index: index["work"]["events"]["a.fcs"].update(file="../a.fcs"), CORRUPT),
    ],
)
def test_invalid_archive_is_rejected(editor, edit, code):
    with ZipFile(FORMAT_1) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    edit(index := json.loads(entries["work.json"]))
    content = zip_files(entries | {"work.json": json.dumps(index).encode()})
    assert [error.code for error in import_files(editor, {"a.lymphofit": content}).errors] == [code]
    assert editor.state == ProjectState()
