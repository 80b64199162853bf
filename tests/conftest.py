import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from lymphofit.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Public data and independently computed values, which the project may not redistribute."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the public data in ../shared are absent")
    return directory


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the `lymphofit` command; the outcome has `code`, `out` and `err`."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["lymphofit", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit_info.value.code or 0, out=out, err=err)

    return run_command
