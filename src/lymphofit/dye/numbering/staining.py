"""The two fits of one staining: the first finds its peaks, and the second has them numbered."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import ndtr

from lymphofit.arrays import Bools, Floats
from lymphofit.dye.numbering import chain
from lymphofit.dye.numbering.dates import find_alternative_times
from lymphofit.dye.numbering.evidence import Generation0Evidence
from lymphofit.dye.peak_model import fitting
from lymphofit.dye.peak_model.histograms import Histograms
from lymphofit.dye.peak_model.model import BACKGROUND, LEVEL, PEAK_COUNT, STEP, WIDTH
from lymphofit.dye.wells import Well

MIN_CULTURE_HOURS = 12.0  # if no time is later, the times are probably days
_MAX_SATURATED_FRACTION = 0.5  # beyond this, even the centre of a peak is off scale
_UPPER_MARGIN = 0.6  # generations by which undivided cells may exceed their peak
_MIN_PULSE_COUNT = 8  # gives a median pulse width to within 5%


@dataclass(frozen=True, eq=False)
class StainingFit:
    """Wells that were stained together, with their fits. Arrays and lists are by well."""

    wells: Sequence[Well]
    histograms: Histograms
    unnumbered_fit: fitting.PeakFit
    numbered_fit: fitting.PeakFit
    estimates: list[chain.Generation0Estimate]
    levels: Floats  # the log of the dye in generation 0, according to the numbering
    times: Floats  # in hours, even if the sample sheet gave days
    is_anchor: Bools  # the well is undivided, or has an override
    is_on_scale: Bools
    is_informative: Bools  # other wells may follow it

    @cached_property
    def curves(self) -> Floats:
        """[well, generation, bin]: fitted events. Generation 0 includes its aggregates."""
        fit = self.numbered_fit
        peaks = fit.sizes[:, :PEAK_COUNT, None] * fit.model.shapes[:, :PEAK_COUNT]
        return np.add.reduceat(peaks, [0, *range(fitting.AGGREGATE_PEAK_COUNT + 1, PEAK_COUNT)], 1)

    @cached_property
    def fractions(self) -> Floats:
        """[well, generation]: the fraction of each well's cells."""
        return self.curves.sum(axis=2) / self.curves.sum(axis=(1, 2))[:, None]


def fit_staining(
    wells: Sequence[Well], overrides: Mapping[str, float], isolated: Collection[str], limit: float
) -> StainingFit:
    """Fit and number `wells`, given the intensity of generation 0 in the files of `overrides`.

    The files in `isolated` do not affect the numbering of other wells. Nor does a well whose
    peaks are less than `limit` standard deviations apart, unless it is an anchor.
    """
    histograms = Histograms.from_intensities([well.intensities for well in wells])
    unnumbered = fitting.fit_unnumbered(histograms)
    evidence = _collect_evidence(wells, overrides, unnumbered, histograms.unit)
    anchors = np.array([well.anchor for well in evidence], float)
    is_anchor = ~np.isnan(anchors)
    is_on_scale = np.array([well.saturated_fraction <= _MAX_SATURATED_FRACTION for well in wells])
    is_informative = np.array([well.file not in isolated for well in wells])
    is_used = is_informative & is_on_scale & (is_anchor | (unnumbered.min_separations >= limit))
    acquisitions = [chain.get_acquisition(well) for well in evidence]
    by_acquisition = chain.locate_generation0(list(compress(evidence, is_used)), set(acquisitions))
    estimates = [by_acquisition[acquisition] for acquisition in acquisitions]
    step = unnumbered.common_parameters[STEP]
    levels = np.where(is_anchor, anchors, [estimate.position for estimate in estimates]) * step
    numbered = fitting.fit_numbered(histograms, unnumbered, levels, chain.GENERATION0_SD * step)
    times = np.array([well.time for well in evidence])
    masks = is_anchor, is_on_scale, is_informative
    return StainingFit(wells, histograms, unnumbered, numbered, estimates, levels, times, *masks)


def _collect_evidence(
    wells: Sequence[Well], overrides: Mapping[str, float], fit: fitting.PeakFit, unit: float
) -> list[Generation0Evidence]:
    step = fit.common_parameters[STEP]
    tops, errors = fit.levels / step, fit.standard_errors[:, LEVEL] / step
    dye = np.exp(step * (tops[:, None] - np.arange(PEAK_COUNT) + _UPPER_MARGIN))
    upper_edges = (fit.model.parameters[:, BACKGROUND, None] + dye) * unit
    hours_per_unit = 24 if max(well.sample.time for well in wells) < MIN_CULTURE_HOURS else 1
    spill_fractions = ndtr(-_UPPER_MARGIN * step / np.exp(fit.model.parameters[:, WIDTH]))
    alternative_times = find_alternative_times(wells)
    positions = {file: np.log(intensity / unit) / step for file, intensity in overrides.items()}

    def build_evidence(index: int, well: Well) -> Generation0Evidence:
        ends, sizes = np.searchsorted(well.intensities, upper_edges[index]), fit.sizes[index]
        largest, following = np.pad(sizes[sizes.argmax() : PEAK_COUNT], (0, 2))[:2]
        return Generation0Evidence(
            condition=well.sample.condition,
            time=well.sample.time * hours_per_unit,
            top_position=tops[index],
            position_error=errors[index],
            sizes=-np.diff(ends, append=0).astype(float),
            pulse_ratios=_compute_pulse_ratios(well, upper_edges[index]),
            spill_fraction=spill_fractions[index],
            front_ratio=following / largest,
            voltage=well.voltage,
            is_undivided=well.sample.is_undivided,
            override=positions.get(well.file),
            alternative_time=alternative_times.get(well),
        )

    return [build_evidence(index, well) for index, well in enumerate(wells)]


def _compute_pulse_ratios(well: Well, upper_edges: Floats) -> Floats:
    """Return each peak's median pulse width, relative to that of the next dimmer peak."""
    if well.pulse_widths is None:
        return np.full(PEAK_COUNT, np.nan)
    dye, widths = well.pulse_widths
    peaks = np.split(widths, np.searchsorted(dye, upper_edges[::-1]))[-2::-1]
    medians = np.array([np.median(x) if len(x) >= _MIN_PULSE_COUNT else np.nan for x in peaks])
    with np.errstate(all="ignore"):
        return medians / np.append(medians[1:], np.nan)
