"""Gating and counting of 96 wells of 100,000 events, and moving a gate on a million events."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import lymphofit as lf
from benchmarks.count import write_plate
from benchmarks.timing import SHARED, Row, measure_best_time, measure_command
from lymphofit.gating import GateEvaluator, plot_gate
from tests.gating.cultures import SimulatedCulture


def measure_plate(directory):
    files = write_plate(directory, condition_count=4, live_events=70_000)
    yield Row("`gate --viability`, 96 wells", *measure_command("gate", *files, "--viability", "PI"))
    lf.suggest_gates(files, "PI").gates.save(gates_file := directory / "suggested.toml")
    arguments = directory / "samples.csv", "--dye", "CTV", "--gates", gates_file
    yield Row("`count` with those gates", *measure_command("count", *arguments))


def measure_gate_drag(directory):
    SimulatedCulture(0, event_count=1_000_000).write_well(file := directory / "large.fcs", 2)
    gates, events = lf.suggest_gates(file, "Zombie").gates, lf.read_events(file)
    evaluator, steps = GateEvaluator(events), count(1)
    plot = plot_gate(evaluator, gates.get_tree(events), "cells")

    def drag_gate():
        gate = plot.reshape_gate(gates["cells"], plot.outlines["cells"] + 1_000 * next(steps))
        return evaluator.count_events(gates.replace_gate("cells", gate, events).get_tree(events))

    yield Row("recount after moving a gate, 1,000,000 events", measure_best_time(drag_gate))


def run():
    with TemporaryDirectory() as directory:
        yield from measure_plate(Path(directory))
        yield from measure_gate_drag(Path(directory))
    source = SHARED / "data/workspaces/b-cells"
    yield Row("`gate`, two real files", *measure_command("gate", source))
    arguments = source, "--gates", source / "gating.wsp"
    yield Row("the same with their workspace", *measure_command("gate", *arguments))


if __name__ == "__main__":
    for row in run():
        print(row)
