"""A pooled last generation stays marked from one command or function to the next."""

import io

import pandas as pd
import pytest

import lymphofit as lf
from tests.experiments import TRUTH, simulate_condition

TIDY = "condition,donor,time,group,count\n" + "".join(
    f"{condition},{donor},96,{group},{count}\n"
    for condition, last in (("a", "2+"), ("b", "2"))
    for donor in ("P1", "P2")
    for group, count in (("0", 1000), ("1", 2000), (last, 4000), ("dead", 500))
)
POOLED = {"a / P1", "a / P2"}


def test_convert_marks_only_the_pooled_conditions(run, write_csv):
    converted = run("convert", write_csv(TIDY)).out
    groups = pd.read_csv(io.StringIO(converted)).groupby("condition")["group"].agg(list)
    assert groups["a / P1"] == ["0", "1", "2+", "dead"]
    assert groups["b / P1"] == ["0", "1", "2", "dead"]
    assert run("convert", write_csv(converted)).out == converted


def test_dataframes_keep_numeric_generations_and_the_mark(write_csv):
    path = write_csv(TIDY)
    for table in (lf.read_counts(path), lf.read_experiment(path).table):
        assert set(table["group"]) == {0, 1, 2, "dead"}
        assert lf.read_experiment(table).pooled == POOLED
        assert lf.read_experiment(table.assign(count=table["count"] * 2)).pooled == POOLED


@pytest.mark.parametrize(
    ("query", "expected"), [("time > 0", {"a"}), ("group > -1", {"a"}), ("group < 5", set())]
)
def test_mark_lapses_if_the_pooled_generation_is_filtered_out(query, expected):
    for table in (simulate_condition(), lf.read_counts(simulate_condition())):
        assert lf.read_experiment(table.query(query)).pooled == expected


def test_simulate_writes_the_mark(run):
    values = [f"--set={name}={value}" for name, value in TRUTH.items()]
    outcome = run("simulate", "--model", "cyton2", *values, "--times", 96, "--last-generation", 2)
    assert set(pd.read_csv(io.StringIO(outcome.out))["group"]) == {"0", "1", "2+"}
