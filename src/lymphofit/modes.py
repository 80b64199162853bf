"""Test whether a channel's peaks are real or artefacts of the log axis (Erez et al. 2018)."""

from lymphofit.analyses.modes.check import ModeCheck, check_modes
from lymphofit.analyses.modes.ratio import RatioCheck, check_ratio, rank_references
from lymphofit.analyses.modes.result import Scan
from lymphofit.analyses.modes.run import scan_modes
from lymphofit.mixtures.criteria import curves, equal_width_criterion, margin
from lymphofit.mixtures.mixture import Mixture

__all__ = [
    "Mixture",
    "ModeCheck",
    "RatioCheck",
    "Scan",
    "check_modes",
    "check_ratio",
    "curves",
    "equal_width_criterion",
    "margin",
    "rank_references",
    "scan_modes",
]
