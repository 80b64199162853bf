"""The app's temporary directory appears in no output, and running out of it corrupts nothing."""

import errno
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import lymphofit as lf
from lymphofit.app.state import selection
from lymphofit.app.state.archive import encode_archive
from tests.app.editing import import_files, run_draft
from tests.events.fcs_writing import encode_fcs

COUNTS = lf.example_counts().query("condition == 'Control' and replicate == 1")


def unpack_files(name, content):
    if content.startswith(b"PK\x03\x04"):
        with ZipFile(BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from unpack_files(f"{name}/{member}", archive.read(member))
    else:
        yield name, content


@pytest.fixture
def editor(editor):
    """An editor with counts and event files, of which one lacks the dye and one has 3 events."""
    files = dict(lf.raw_experiment(COUNTS, most_events=500))
    first, second, *_ = (name for name in files if name.endswith(".fcs"))
    values = np.random.default_rng(0).lognormal(8, 1, (300, 3))
    files[first] = encode_fcs(values, ["X", "Y", "Z"])
    files[second] = encode_fcs(values[:3], ["FSC-A", "SSC-A", "CTV"])
    files["counts.csv"] = COUNTS.to_csv(index=False).encode()
    assert not import_files(editor, files).errors
    return editor


@pytest.mark.parametrize(
    "build_draft",
    [selection.draft_modes, selection.draft_gate, selection.draft_count, selection.draft_fit],
)
def test_outputs_contain_no_temporary_path(editor, build_draft):
    editor.state = editor.state.set_choice("counting", "dye", "CTV")
    result = run_draft(editor, build_draft)
    downloads = {
        "everything.zip": result.downloads["everything.zip"](),
        "work": encode_archive(editor.state, [result], editor.store),
    }
    files = dict(file for item in downloads.items() for file in unpack_files(*item))
    assert "everything.zip/report.html" in files
    directory = editor.store.directory.name.encode()
    assert [name for name, content in files.items() if directory in content] == []


def test_full_disk_leaves_no_truncated_file_and_work_can_be_saved(editor, monkeypatch):
    result = run_draft(editor, selection.draft_gate)
    write_bytes = Path.write_bytes

    def write_partially(path, content):
        write_bytes(path, content[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_partially)
        with pytest.raises(OSError, match="No space"):
            editor.store.add_bytes(b"time,count")
        saved = dict(unpack_files("work", encode_archive(editor.state, [result], editor.store)))
    assert result.files["populations.csv"] in saved.values()
    assert editor.store.read_bytes(editor.store.add_bytes(b"time,count")) == b"time,count"
