"""The settings of one channel's check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError, build_unknown_name_error
from lymphofit.mixtures.likelihood import MAX_COMPONENTS

Method = Literal["likelihood", "histogram"]
_MAX_RESAMPLES = 10_000


@dataclass(frozen=True)
class ModeSettings:
    """The validated keywords of `check_modes`, which documents them."""

    method: Method = "likelihood"
    components: int | None = None
    centres: Sequence[float] | Floats | None = None
    resamples: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise build_unknown_name_error("method", self.method, get_args(Method))
        valid_counts = [2] if self.method == "histogram" else range(1, MAX_COMPONENTS + 1)
        if self.components not in (None, *valid_counts):
            cause = f"The {self.method} fit cannot have {self.components} components."
            remedy = f"Choose at most {valid_counts[-1]}, or leave it to the data."
            raise InputError(cause, remedy, code="modes.invalid_components")
        if not 1 <= self.resamples <= _MAX_RESAMPLES:
            cause = f"There cannot be {self.resamples:,} resamples."
            remedy = f"Choose from 1 to {_MAX_RESAMPLES:,}."
            raise InputError(cause, remedy, code="modes.invalid_resamples")
        if self.centres is not None and not (
            8 <= len(self.centres) <= 2_000 and (np.diff([0, *self.centres, np.inf]) > 0).all()
        ):
            cause = "These bin centres cannot be used."
            remedy = "Give 8 to 2,000 rising intensities."
            raise InputError(cause, remedy, code="modes.invalid_centres")
