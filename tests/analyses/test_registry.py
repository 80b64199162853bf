"""An analysis is one package, and every finding in the source has a message."""

import ast
import sys
from functools import partial
from importlib import import_module
from inspect import signature
from pathlib import Path

import pytest

import lymphofit as lf
from lymphofit import analyses
from lymphofit.analyses.registry import get_analysis, list_analyses
from lymphofit.cli.execution import Output, run_analysis
from tests.assertions import raises_input_error

TOY_ANALYSIS = """
from dataclasses import dataclass

from lymphofit.analyses.base import Analysis, SavedForm
from lymphofit.counts import read_counts
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.report.page import Report
from lymphofit.report.result import Result
from lymphofit.report.verdict import build_verdict
from lymphofit.storage import Document

MESSAGES = {"toy.total": lambda total: t"There are {total:g} cells. Try {Setting('scale')}."}


class SavedTotal(Document, kw_only=True):
    total: float


@dataclass(frozen=True, repr=False)
class Total(Result):
    total: float

    @property
    def verdict(self):
        return build_verdict([Finding("toy.total", "answer", total=self.total)], [], MESSAGES)


def compute_total(source, scale=1):
    return Total(scale * float(read_counts(source)["count"].sum()))


def build_report(result, labels):
    saved = SavedTotal(kind="total", verdict=str(result.verdict), total=result.total)
    return Report("Total", result.verdict.relabel(labels), [], {"result.json": saved.to_json()})


ANALYSIS = Analysis(
    compute_result=compute_total,
    build_report=build_report,
    reports_progress=False,
    saved_form=SavedForm("total", SavedTotal, lambda saved, model: Total(saved.total)),
)
"""


@pytest.fixture
def toy_package(tmp_path, monkeypatch):
    package = tmp_path / "packages" / "toy"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "analysis.py").write_text(TOY_ANALYSIS)
    monkeypatch.setattr(analyses, "__path__", [*analyses.__path__, str(package.parent)])
    yield
    for name in ("lymphofit.analyses.toy", "lymphofit.analyses.toy.analysis"):
        sys.modules.pop(name, None)


def test_new_package_is_found_run_reported_saved_and_loaded(toy_package, tmp_path, capsys):
    counts, output_directory = tmp_path / "counts.csv", tmp_path / "out"
    counts.write_text("time,0,1\n24,1000,500\n48,500,2000\n")
    assert "toy" in list_analyses()
    assert get_analysis("toy").compute_result(counts).total == 4000

    run_analysis("toy", counts, Output(out=output_directory), scale=2)
    headline = "There are 8000 cells. Try --scale."
    assert headline in capsys.readouterr().out
    assert headline in (output_directory / "report.html").read_text(encoding="utf-8")
    assert lf.load(output_directory).verdict.headline == "There are 8000 cells. Try scale=."


def test_shared_code_is_not_an_analysis():
    with raises_input_error("unknown_name", "multifit", "variance"):
        get_analysis("multifit")


def test_result_of_an_unloadable_kind_is_rejected(tmp_path):
    (tmp_path / "result.json").write_text('{"format_version": 1, "kind": "cohort"}')
    with raises_input_error("storage.other_kind"):
        lf.load(tmp_path)


def find_finding_calls():
    """Yield the code and keyword names of each `Finding` that the source builds from literals."""
    for path in Path(lf.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name("Finding"), [ast.Constant(code), *_], keywords):
                    yield code, [keyword.arg for keyword in keywords]


def test_every_finding_has_a_message_that_accepts_its_values():
    messages = {}
    for name in list_analyses():
        messages |= import_module(f"{analyses.__name__}.{name}.messages").MESSAGES
    calls = list(find_finding_calls())
    assert calls and {code for code, _ in calls} <= messages.keys()
    for code, names in calls:
        # None stands for `**values`. A partial takes values that are added later, such as the file.
        if None not in names and not isinstance(messages[code], partial):
            signature(messages[code]).bind(**dict.fromkeys(names))
