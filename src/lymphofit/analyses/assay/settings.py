"""The statistics of an assay, and the settings that decide its conclusions."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal, NamedTuple

from lymphofit.errors import InputError, find_name, normalise_name
from lymphofit.labels import Setting


class Statistic(NamedTuple):
    """A statistic's name in a sentence, and the scale on which it is compared."""

    label: str
    scale: Literal["log", "logit"]
    starts_at_zero: bool = False  # whether it is 0 in a well without division

    @property
    def is_fraction(self) -> bool:
        return self.scale == "logit"


DYE_LOW, DIVISION_INDEX = "fraction_dye_low", "mean_division"
RARE_DYE_LOW = 0.15  # a background, or a response to an antigen, has fewer divided cells
STATISTICS = {
    DYE_LOW: Statistic("dye-low cells", "logit", True),
    "fraction_divided": Statistic("precursor frequency", "logit", True),
    DIVISION_INDEX: Statistic("division index", "log", True),
    "mean_division_responders": Statistic("proliferation index", "log"),
    "fold_expansion": Statistic("expansion index", "log"),
    "fold_expansion_responders": Statistic("replication index", "log"),
}


@dataclass(frozen=True)
class ResponderRule:
    """The thresholds that a response must reach. It must also exceed the background's error."""

    min_stimulation_index: float = 2.0
    min_dye_low: float = 0.0  # the background-subtracted fraction

    def __post_init__(self) -> None:
        if not (isfinite(self.min_stimulation_index) and self.min_stimulation_index >= 1):
            cause = t"{Setting('min_stimulation_index')} is {self.min_stimulation_index:g}."
            raise InputError(cause, "Give a number of at least 1.", code="assay.invalid_rule")
        if not 0 <= self.min_dye_low < 1:
            cause = t"{Setting('min_dye_low')} is {self.min_dye_low:g}."
            remedy = "Give a fraction from 0 to below 1, such as 0.01 for 1%."
            raise InputError(cause, remedy, code="assay.invalid_rule")


def find_statistic(name: str) -> str:
    """Return the key of `STATISTICS` that `name` gives, or whose label it gives."""

    def get_key(text: str) -> str:
        return normalise_name(text.replace("-", " ").replace("_", " ")).removesuffix(" cells")

    keys_by_label = {get_key(statistic.label): key for key, statistic in STATISTICS.items()}
    return keys_by_label.get(get_key(name)) or find_name("statistic", name, STATISTICS)
