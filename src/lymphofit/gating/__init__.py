"""Definition, import, evaluation, plotting and suggestion of gates."""

from lymphofit.gating.checks import check_stored_count, check_ungated
from lymphofit.gating.evaluator import GateEvaluator
from lymphofit.gating.gates import Gates
from lymphofit.gating.importers.workspace import Workspace, read_workspace
from lymphofit.gating.plots import DensityPlot, plot_channels, plot_gate
from lymphofit.gating.reading import GatesSource, read_gates
from lymphofit.gating.scatter import list_scatter_detectors
from lymphofit.gating.shapes import Gate
from lymphofit.gating.tree import GateTree

__all__ = [
    "DensityPlot",
    "Gate",
    "GateEvaluator",
    "GateTree",
    "Gates",
    "GatesSource",
    "Workspace",
    "check_stored_count",
    "check_ungated",
    "list_scatter_detectors",
    "plot_channels",
    "plot_gate",
    "read_gates",
    "read_workspace",
]
