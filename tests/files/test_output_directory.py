"""No user's file is lost, and no stale result remains."""

import errno
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.errors import InputError
from lymphofit.files.output_directory import write_directory, write_file
from lymphofit.labels import format_cli_label
from tests.assertions import raises_input_error

OLD_FILES = {"result.json": b"old", "report.html": b"old", "figures/a.svg": b"old"}
NEW_FILES = {"result.json": b"new", "report.html": b"new", "figures/b.svg": b"new"}
COUNTS = "time,replicate,0,1,2,3\n" + "".join(
    f"{time},{well},{','.join(str(cells + 17 * well) for cells in row)}\n"
    for time, row in {24: (900, 90, 0, 0), 48: (400, 600, 500, 90), 72: (90, 300, 800, 990)}.items()
    for well in (1, 2, 3)
)


def read_files(directory, include_manifests=False):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in files
        if include_manifests or not path.name.startswith(".lymphofit")
    }


def create_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def test_existing_results_are_replaced_only_with_overwrite(tmp_path):
    user_files = {"notes.txt": b"mine", "figures/mine.svg": b"mine"}
    create_files(tmp_path, user_files)
    write_directory(tmp_path, OLD_FILES)
    with raises_input_error("output.exists", "overwrite=True") as raised:
        write_directory(tmp_path, {"other.csv": b"new"})
    assert "another --out, or add --overwrite" in raised.value.render(format_cli_label)
    assert read_files(tmp_path) == OLD_FILES | user_files
    write_directory(tmp_path, NEW_FILES, overwrite=True)
    assert read_files(tmp_path) == NEW_FILES | user_files


def test_subdirectory_is_removed_with_its_last_file(tmp_path):
    write_directory(tmp_path, OLD_FILES)
    write_directory(tmp_path, {"result.json": b"new"}, overwrite=True)
    assert not (tmp_path / "figures").exists()


@pytest.mark.parametrize("overwrite", [False, True])
def test_modified_result_is_kept_and_overwrite_is_not_advised(tmp_path, overwrite):
    write_directory(tmp_path, OLD_FILES)
    create_files(tmp_path, {"report.html": b"edited"})
    with raises_input_error("output.foreign_file", "report.html") as raised:
        write_directory(tmp_path, NEW_FILES, overwrite)
    assert "--overwrite" not in raised.value.render(format_cli_label)
    assert read_files(tmp_path) == OLD_FILES | {"report.html": b"edited"}


def test_input_is_protected_under_any_path(tmp_path):
    out = tmp_path / "out"
    write_directory(out, OLD_FILES | {"counts.csv": b"old"})
    (tmp_path / "link.csv").symlink_to(out / "counts.csv")
    inputs = [out / ".." / "link.csv"]
    with raises_input_error("output.input"):
        write_directory(out, {"counts.csv": b"new"}, True, inputs)
    write_directory(out, {"counts.csv": b"old"}, True, inputs)  # nothing to replace
    write_directory(out, NEW_FILES, True, inputs)
    assert read_files(out) == NEW_FILES | {"counts.csv": b"old"}
    write_directory(out, NEW_FILES, True)
    assert read_files(out) == NEW_FILES


def test_symlink_and_its_target_are_protected(tmp_path):
    out = tmp_path / "out"
    write_directory(out, OLD_FILES)
    (out / "report.html").rename(tmp_path / "kept.html")
    (out / "report.html").symlink_to(tmp_path / "kept.html")
    with raises_input_error("output.foreign_file"):
        write_directory(out, NEW_FILES, overwrite=True)
    write_directory(out, {"result.json": b"new"}, overwrite=True)
    assert (out / "report.html").is_symlink() and (tmp_path / "kept.html").read_bytes() == b"old"


def test_manifest_matches_names_case_insensitively(tmp_path):
    write_directory(tmp_path, {"WT.svg": b"old"})
    if not (tmp_path / "wt.svg").exists():  # it does on Windows and macOS
        (tmp_path / "wt.svg").hardlink_to(tmp_path / "WT.svg")
    write_directory(tmp_path, {"wt.svg": b"new"}, overwrite=True)
    assert read_files(tmp_path) == {"wt.svg": b"new"}


def test_results_have_default_permissions(tmp_path):
    create_files(tmp_path, {"mine/a.svg": b""})
    write_directory(tmp_path, OLD_FILES)
    for output_name, user_name in (("figures", "mine"), ("figures/a.svg", "mine/a.svg")):
        modes = {
            stat.S_IMODE((tmp_path / name).stat().st_mode) for name in (output_name, user_name)
        }
        assert len(modes) == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
@pytest.mark.parametrize("fails_after_call", [False, True])
@pytest.mark.parametrize(
    ("method", "step"),
    [*(("write_bytes", n) for n in range(4)), *(("rename", n) for n in range(8))],
)
def test_error_at_any_step_rolls_back(tmp_path, monkeypatch, error, fails_after_call, method, step):
    write_directory(tmp_path, OLD_FILES)
    before = read_files(tmp_path, include_manifests=True)
    original, calls = getattr(Path, method), iter(range(100))

    def call_and_fail(*arguments):
        if next(calls) != step:
            return original(*arguments)
        if fails_after_call:
            original(*arguments)
        raise error

    monkeypatch.setattr(Path, method, call_and_fail)
    with pytest.raises((KeyboardInterrupt, InputError)) as raised:
        write_directory(tmp_path, NEW_FILES, overwrite=True)
    assert ".writing" not in str(raised.value)
    assert read_files(tmp_path, include_manifests=True) == before
    assert len(list(tmp_path.iterdir())) == 4


def test_write_file_replaces_only_files_that_it_wrote(tmp_path):
    write_file(tmp_path / "fit.json", b"first")
    write_file(tmp_path / "fit.json", b"second")
    write_directory(tmp_path, OLD_FILES)
    write_directory(tmp_path, NEW_FILES, overwrite=True)
    assert (tmp_path / "fit.json").read_bytes() == b"second"
    create_files(tmp_path, {"fit.json": b"edited", "counts.csv": b"mine"})
    codes = {"fit.json": "foreign_file", "counts.csv": "foreign_file", "figures": "is_directory"}
    for name, code in codes.items():
        with raises_input_error(f"output.{code}", name):
            write_file(tmp_path / name, b"third")
    assert read_files(tmp_path) == NEW_FILES | {"fit.json": b"edited", "counts.csv": b"mine"}


def test_concurrent_saves_into_one_directory_succeed(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for content in (b"first", b"second"):
            list(pool.map(write_file, [tmp_path / f"{n}.json" for n in range(20)], [content] * 20))
    assert list(read_files(tmp_path).values()) == [b"second"] * 20


def test_output_without_manifest_is_never_overwritten(tmp_path):
    saved_fit = (Path(__file__).parents[1] / "fixtures/v1/fit.json").read_bytes()
    files = {"result.json": saved_fit, "report.html": b"<footer>Made by lymphofit 0.1.0</footer>"}
    create_files(tmp_path, files)
    with raises_input_error("output.foreign_file", "result.json", "report.html"):
        write_directory(tmp_path, NEW_FILES, overwrite=True)
    with raises_input_error("output.foreign_file"):
        write_file(tmp_path / "result.json", b"new")
    assert read_files(tmp_path, include_manifests=True) == files


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_command_rejects_replacing_its_input_before_reading_it(run, tmp_path, overwrite):
    create_files(tmp_path, {"results.xlsx": b"not even read"})
    outcome = run("fit", tmp_path / "results.xlsx", "--out", tmp_path, *overwrite)
    assert outcome.code == 2 and "is an input" in outcome.err and "--overwrite" not in outcome.err


def test_python_report_protects_its_input(tmp_path):
    write_directory(tmp_path, {"counts.csv": COUNTS.encode()})
    result = lf.fit(tmp_path / "counts.csv", model="cyton2", starts=2, intervals="none", jobs=1)
    lf.fit_report(result).save(tmp_path, overwrite=True)
    with raises_input_error("output.input"):
        result.save(tmp_path / "counts.csv")
    assert (tmp_path / "counts.csv").read_text() == COUNTS


COMMANDS = {
    "cohort": [],
    "variance": [],
    "fit": ["--model", "cyton2", "--starts", 2, "--intervals", "none", "--jobs", 1],
}
NAMES = ["counts.csv", "cohort.csv", "laws.csv", "parameters.csv", "result.json"]
NAMES += ["report-figures/01-mine.svg", "Results.XLSX"]
STEPS = st.one_of(
    st.tuples(st.sampled_from(list(COMMANDS)), st.sampled_from([True, True, True, False])),
    st.tuples(st.sampled_from(["put", "remove"]), st.sampled_from(NAMES)),
)


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=4, max_size=7), st.sampled_from(NAMES[:4]))
def test_any_command_sequence_preserves_user_files(
    run, tmp_path_factory, expected_names, steps, source
):
    directory = tmp_path_factory.mktemp("shared")
    user_files = {source: COUNTS.encode()}
    create_files(directory, user_files)
    for number, (action, argument) in enumerate(steps):
        if action in COMMANDS:
            before, flags = read_files(directory), ["--overwrite"] * argument
            outcome = run(action, directory / source, *COMMANDS[action], "--out", directory, *flags)
            has_conflict = any(
                (directory / name).exists() and name in user_files
                for name in expected_names[action]
            )
            if has_conflict or (before.keys() - user_files.keys() and not argument):
                assert outcome.code == 2 and read_files(directory) == before
            elif (
                outcome.code == 0 or not (directory / "results.XLSX").exists()
            ):  # case matters here
                assert read_files(directory).keys() == expected_names[action] | user_files.keys(), (
                    outcome.err
                )
        elif action == "put" and argument != source:
            user_files[argument] = f"mine {number}".encode()
            create_files(directory, {argument: user_files[argument]})
        elif argument != source:
            (directory / argument).unlink(missing_ok=True)
            user_files.pop(argument, None)
        assert read_files(directory).items() >= user_files.items()


@pytest.fixture
def expected_names(run, tmp_path):
    """The names of the files that each command writes into an empty directory."""
    create_files(tmp_path, {"in.csv": COUNTS.encode()})
    for name, options in COMMANDS.items():
        assert run(name, tmp_path / "in.csv", *options, "--out", tmp_path / name).code == 0
    return {name: read_files(tmp_path / name).keys() for name in COMMANDS}
