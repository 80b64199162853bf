"""A step's call and command, and the file store that supplies its inputs."""

import shlex
from pathlib import Path, PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.labels import format_cli_label
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import InputFingerprint
from lymphofit.project.result import run_step
from lymphofit.project.step import Step, escape_file_argument
from lymphofit.report.provenance import format_command


@pytest.mark.parametrize(
    ("analysis", "settings", "table"),
    [
        ("cohort", {}, "cohort.csv"),
        ("fit", {"config": PurePosixPath("a.toml"), "lock": {"n0": 8000.0}}, "parameters.csv"),
    ],
)
def test_command_reproduces_the_call(run, tmp_path, monkeypatch, analysis, settings, table):
    store = FileStore(tmp_path)
    counts = lf.example_counts().query("condition == 'Control'").to_csv(index=False).encode()
    step = Step(
        name="example",
        analysis=analysis,
        inputs=("-counts.csv",),
        settings=settings,
        digests={"-counts.csv": store.add_bytes(counts)},
        generated_files={"a.toml": b'model = "cyton2"\nstarts = 2\njobs = 1'},
        bundled_files=("-counts.csv",),
        fingerprint=InputFingerprint(analysis, ("-counts.csv",), {}),
    )
    result = run_step(step, store, format_cli_label)
    monkeypatch.chdir(tmp_path)
    for name, content in result.inputs.items():
        Path(name).write_bytes(content)
    assert run(*shlex.split(result.command)[1:]).code == 0
    assert Path("results", table).read_bytes() == result.files[table]


@given(st.text(st.sampled_from("a1µ -'\"$`\\;&|<>*!%()#"), min_size=1))
def test_any_file_name_is_one_positional_argument(name):
    command = format_command(["fit", escape_file_argument(name)])
    argument = shlex.split(command)[2]
    assert argument.removeprefix("./") == name
    assert not argument.startswith("-")
    assert not set("$`") & set(name) or command.startswith("lymphofit fit '")


@given(st.lists(st.sampled_from(["..", ".", "", "C:", "a\\..\\..", "nul.fcs", "µ b"]), min_size=1))
def test_linked_file_stays_inside_its_directory(tmp_path_factory, parts):
    store = FileStore(tmp_path_factory.mktemp("store"))
    directory = store.create_input_directory({"/".join(parts): store.add_bytes(b"cells")})
    (path,) = filter(Path.is_file, directory.rglob("*"))
    assert path.resolve().is_relative_to(directory.resolve())
    assert path.read_text() == "cells"
