"""Divide a marker by a reference channel, to remove the variation that is common to both."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.analyses.modes.check import ModeCheck, check_intensities, get_series_name
from lymphofit.analyses.modes.messages import MESSAGES
from lymphofit.analyses.modes.settings import ModeSettings
from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.events import ChannelKey, Events
from lymphofit.findings import Finding, Level
from lymphofit.mixtures.evaluation import KERNEL_CONFIRMED_Z
from lymphofit.mixtures.intensities import mask_unusable_values, validate_intensities
from lymphofit.mixtures.mixture import SCALES
from lymphofit.mixtures.smoothing import KernelEstimates
from lymphofit.mixtures.splits import GateSplit, RatioGating, compute_information, split_by_gates
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

SHARPENS, NO_GAIN = "sharpens", "no gain"
LOSES_EVENTS, IMPORTS_PEAKS = "loses events", "imports peaks"

_EFFECT_ORDER = [SHARPENS, NO_GAIN, LOSES_EVENTS, IMPORTS_PEAKS]  # best first
_LEVELS: dict[str, Level] = {SHARPENS: "good", NO_GAIN: "note"}  # the others are warnings
_MIN_DEPTH_GAIN = 0.1
_MIN_RETAINED_FRACTION = 0.8  # of the marker's usable events
_MAX_INFORMATION_RATIO = 0.5  # of a diagonal gate's on the reference to that on the marker
_RANKING_EVENT_COUNT = 30_000


@dataclass(frozen=True, repr=False, eq=False)
class RatioCheck(Result):
    """A marker before and after division by a reference, with a gate on each.

    Attributes
    ----------
    before, after
        The checks of the marker and of the ratio.
    reference
        The name of the reference.
    effect
        "sharpens", "no gain", "loses events" or "imports peaks".
    imports_peaks
        Whether the ratio's peaks may be those of the reference.
    splits
        The "vertical" and the "diagonal" gate, where there is a threshold for each.
    verdict
        The ratio's `headline` and `findings`.
    """

    before: ModeCheck
    after: ModeCheck
    reference: str
    imports_peaks: bool
    gating: RatioGating | None = None

    @property
    def effect(self) -> str:
        if self.imports_peaks:
            return IMPORTS_PEAKS
        if self.after.events_used < _MIN_RETAINED_FRACTION * self.before.events_used:
            return LOSES_EVENTS
        low, high = sorted(after - before for before, after in self.depths.values())
        return SHARPENS if high > _MIN_DEPTH_GAIN and low > -_MIN_DEPTH_GAIN else NO_GAIN

    @property
    def depths(self) -> dict[str, tuple[float, ...]]:
        """The main valley's depth before and after division, by scale."""
        checks = self.before, self.after
        return {scale: tuple(check.get_valley_depth(scale) for check in checks) for scale in SCALES}

    @property
    def splits(self) -> dict[str, GateSplit]:
        return self.gating.splits if self.gating else {}

    @property
    def verdict(self) -> Verdict:
        conclusion = self.after.conclusion
        level = conclusion.level if self.effect in _LEVELS else "warning"
        return build_verdict([conclusion], self._collect_findings(), MESSAGES, level)

    def apply_gates(
        self, marker: Floats, reference: Floats, vertical: float | None, diagonal: float | None
    ) -> RatioCheck:
        """Return a copy gated at `vertical` and `diagonal`, which default to the antimodes."""
        vertical = self.before.antimode if vertical is None else vertical
        diagonal = self.after.antimode if diagonal is None else diagonal
        return replace(self, gating=split_by_gates(marker, reference, vertical, diagonal))

    def to_dict(self) -> dict[str, Any]:
        gates = {gate: split.to_dict() for gate, split in self.splits.items()}
        return {"reference": self.reference, "effect": self.effect, "gates": gates}

    def _collect_findings(self) -> Iterator[Finding]:
        reference, retained = self.reference, self.after.events_used / self.before.events_used
        values: dict[str, Any] = {"effect": self.effect, "depths": self.depths}
        level = _LEVELS.get(self.effect, "warning")
        yield Finding("modes.ratio_effect", level, reference=reference, retained=retained, **values)
        yield from self.after.collect_findings()
        for gate, split in self.splits.items():
            values = {"gate": gate, "reference": reference, **split.to_dict()}
            yield Finding("modes.gate_split", "note", **values)


def check_ratio(
    marker: ArrayLike,
    reference: ArrayLike,
    *,
    threshold: float | None = None,
    ratio_threshold: float | None = None,
    **settings: Any,
) -> RatioCheck:
    """Check the modes of a marker, and of its ratio to a reference.

    Parameters
    ----------
    marker, reference
        Linear intensities of the same events.
    threshold, ratio_threshold
        The vertical gate on the marker, and the diagonal gate on the ratio. Each defaults to the
        antimode on the log axis.
    **settings
        `method`, `components`, `centres`, `resamples` and `seed`, as in `check_modes`.

    Returns
    -------
    RatioCheck
        The checks `before` and `after` the division, its `effect`, and the gates.
    """
    values = validate_intensities(marker)
    before = check_intensities(values, get_series_name(marker, "marker"), ModeSettings(**settings))
    divisor = validate_intensities(reference)
    check = check_quotient(before, values, divisor, get_series_name(reference, "reference"))
    return check.apply_gates(values, divisor, threshold, ratio_threshold)


def rank_references(events: Events, channel: ChannelKey, *, seed: int = 0) -> pd.DataFrame:
    """Rank the other channels by how well dividing by each sharpens a marker.

    Parameters
    ----------
    events
        As `read_events` returns them. At most 30,000 are used.
    channel
        The marker's detector, name or column number.
    seed
        The seed of the subsample and of the bootstrap.

    Returns
    -------
    pandas.DataFrame
        One row per `reference`, best first, with the ratio's `effect`, `log_depth`,
        `linear_depth` and `verdict`. The effect is "sharpens" only if the valley deepens and the
        peaks are not those of the reference.
    """
    marker = events.channel(channel)
    if len(events) > _RANKING_EVENT_COUNT:
        ranks = np.random.default_rng(seed).permutation(len(events))
        events = events.select_rows(ranks < _RANKING_EVENT_COUNT)
    values = events.get_censored_values(marker.detector)
    before = check_intensities(values, marker.label, ModeSettings(resamples=20, seed=seed))
    rows: list[list[Any]] = []
    for other in events.channels:
        if other.is_signal and other != marker:
            with suppress(InputError):  # a channel that cannot be checked is no candidate
                divisor = events.get_censored_values(other.detector)
                ratio = check_quotient(before, values, divisor, other.label)
                depths = map(ratio.after.get_valley_depth, SCALES)
                rows.append([other.label, ratio.effect, *depths, ratio.after.verdict])
    rows.sort(key=lambda row: (_EFFECT_ORDER.index(row[1]), -row[2] - row[3]))
    columns = ["reference", "effect", "log_depth", "linear_depth", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def check_quotient(before: ModeCheck, marker: Floats, reference: Floats, name: str) -> RatioCheck:
    """Return the ungated check of `marker / reference`. `before` is the check of `marker`."""
    if len(marker) != len(reference):
        cause = f"The marker has {len(marker):,} values and the reference {len(reference):,}."
        remedy = "Give two channels of the same events."
        raise InputError(cause, remedy, code="modes.unequal_lengths")
    if np.array_equal(marker, reference, equal_nan=True):
        raise InputError("The reference is the marker itself.", "Divide by another channel.")
    rng = np.random.default_rng(before.settings.seed)
    # Ties are spread first, or ratios of small integers would pile up at 1, 1/2, 2, …
    marker, reference = mask_unusable_values(marker, rng), mask_unusable_values(reference, rng)
    settings = replace(before.settings, centres=None)
    after = check_intensities(marker / reference, f"{before.name} / {name}", settings)
    return RatioCheck(before, after, name, _imports_peaks(before, after, marker, reference))


def _imports_peaks(before: ModeCheck, after: ModeCheck, marker: Floats, reference: Floats) -> bool:
    """Return whether the ratio's valley sorts cells by `reference`, or that adds extra peaks."""
    if (threshold := after.antimode) is None:
        return False
    is_usable = ~np.isnan(marker + reference)
    marker, reference = marker[is_usable], reference[is_usable]
    is_active = marker / reference > threshold
    max_information = _MAX_INFORMATION_RATIO * compute_information(is_active, marker)
    if compute_information(is_active, reference) > max_information:
        return True
    if after.log_modes <= max(2, before.log_modes):
        return False
    estimates = KernelEstimates.from_sorted(np.log(np.sort(reference)))
    return any(shapes["log"].valleys for shapes in estimates.find_shapes(KERNEL_CONFIRMED_Z))
