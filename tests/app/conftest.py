import shlex

import pytest

import lymphofit as lf
from lymphofit.app.state.editor import ProjectEditor
from lymphofit.project.file_store import FileStore

pytest.importorskip("shiny")
support = pytest.importorskip("tests.app.browser", reason="Playwright is not installed")


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    with support.run_app(tmp_path_factory.mktemp("server")) as app:
        yield app


@pytest.fixture(scope="package")
def driver():
    with support.sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(driver):
    if not support.CHROMIUM:
        pytest.skip("there is no Chromium on the PATH")
    with support.launch_chromium(driver) as browser:
        yield browser


@pytest.fixture
def user(browser, app):
    """A new tab. Teardown asserts that it had no error and sent no request to another host."""
    user = support.User(browser, app.url)
    yield user
    assert user.page.is_closed() or user.is_text_absent("lymphofit itself failed")
    user.page.close()
    assert user.errors == []
    assert [url for url in user.requests if not url.startswith((app.url, "blob:"))] == []


@pytest.fixture
def run_command(run, tmp_path, monkeypatch):
    """Return a function that downloads the inputs of the displayed command and runs it."""

    def run_displayed_command(user):
        for name in user.content.locator(".repetition a").all_inner_texts():
            user.download_file(name, tmp_path)
        program, *arguments = shlex.split(user.get_text(".command"))
        monkeypatch.chdir(tmp_path)
        outcome = run(*arguments, "--overwrite")
        assert (program, outcome.code) == ("lymphofit", 0), outcome.err
        return tmp_path / "results"

    return run_displayed_command


@pytest.fixture(scope="package")
def counts():
    return lf.example_counts()


@pytest.fixture
def counts_file(tmp_path, counts):
    path = tmp_path / "my counts.csv"
    counts.to_csv(path, index=False)
    return path


@pytest.fixture(scope="package")
def raw_files(counts):
    """Ungated files of one condition's time course, with their sample sheet and gates."""
    wells = counts.query("condition == 'Control' and replicate < 3 and time < 100")
    return lf.raw_experiment(wells, most_events=4000)


@pytest.fixture
def events_directory(tmp_path, raw_files):
    """A directory of the event files, whose sample sheet and gates are in its parent."""
    (directory := tmp_path / "run 1").mkdir()
    for name, content in raw_files.items():
        (directory if name.endswith(".fcs") else tmp_path).joinpath(name).write_bytes(content)
    return directory


@pytest.fixture
def editor(tmp_path_factory):
    return ProjectEditor(FileStore(tmp_path_factory.mktemp("file-store")))
