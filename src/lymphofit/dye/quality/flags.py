"""The reasons for which a well's counts are withheld or qualified."""

from enum import Enum


class WellQualityFlag(Enum):
    """A finding's `code`, and the `status` of a well that has it. The most severe are first."""

    UNREADABLE = "count.unreadable", "unreadable"
    UNLABELLED_CONTROL = "count.unlabelled_control", "unlabelled"
    TOO_FEW_EVENTS = "count.too_few_events", "too few events"
    NO_SIGNAL = "count.no_signal", "unresolved"
    OFF_SCALE = "count.off_scale", "unresolved"
    WIDE_PEAKS = "count.wide_peaks", "unresolved"
    NO_SEPARATE_PEAKS = "count.no_separate_peaks", "unresolved"
    NO_DYE = "count.no_dye_in_well", "unlabelled"
    CONFLICTING_ANCHORS = "count.conflicting_anchors", "unnumbered"
    UNANCHORED = "count.unanchored", "unnumbered"
    MISALIGNED = "count.misaligned", "unnumbered"
    REPLICATE_OUTLIER = "count.replicate_outlier", "unnumbered"
    POOR_FIT = "count.poor_fit", "unresolved"
    TOO_EARLY = "count.too_early", "unnumbered"
    BROAD_SINGLE_PEAK = "count.broad_single_peak", "unresolved"
    LOST_IN_BACKGROUND = "count.lost_in_background", "unresolved"
    INSISTED = "count.insisted", "insisted"
    EARLY_DYE_LOSS = "count.early_dye_loss", "approximate"
    ASSUMED_GENERATION0 = "count.assumed_generation0", "approximate"
    DIVIDED_CONTROL = "count.divided_control", "approximate"
    UNLABELLED = "count.unlabelled", "approximate"
    UNCERTAIN_UNLABELLED = "count.uncertain_unlabelled", "approximate"
    OVERLAPPING_PEAKS = "count.overlapping_peaks", "approximate"
    NEAR_BACKGROUND = "count.near_background", "approximate"

    def __init__(self, code: str, status: str) -> None:
        self.code, self.status = code, status
        self.withholds_counts = status not in ("approximate", "insisted")

    @property
    def has_candidates(self) -> bool:
        """Whether an override of generation 0 would clear the flag."""
        return self.status == "unnumbered" and self is not WellQualityFlag.TOO_EARLY
