"""Reading of cell counts, from any supported layout, into an `Experiment`."""

from lymphofit.counts.design_table import DesignSource, draft_design, is_same_file, read_design
from lymphofit.counts.experiment import Experiment, Wells, label_pooled, mark_pooled
from lymphofit.counts.parameter_ranges import read_parameter_ranges
from lymphofit.counts.plausibility import validate_times_are_hours
from lymphofit.counts.reading import Source, read_counts, read_experiment
from lymphofit.counts.scaling import find_dilution_columns, read_dilution_factors

__all__ = [
    "DesignSource",
    "Experiment",
    "Source",
    "Wells",
    "draft_design",
    "find_dilution_columns",
    "is_same_file",
    "label_pooled",
    "mark_pooled",
    "read_counts",
    "read_design",
    "read_dilution_factors",
    "read_experiment",
    "read_parameter_ranges",
    "validate_times_are_hours",
]
