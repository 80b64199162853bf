"""Simulated single-harvest assays: ungated event files, with their sample sheet and gates.

Each precursor either stays undivided or founds a clone, so a rare response is made of few clones
and its replicate wells vary as real ones do.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lymphofit.analyses.simulate.events import (
    INITIAL_INTENSITY,
    Cytometer,
    encode_simulated_gates,
)
from lymphofit.arrays import Floats
from lymphofit.files.spreadsheets import encode_csv

_GENERATIONS = np.arange(8)
_DIVISION_SD = 1.1  # of the generation among the cells of responding clones
_PEAK_WIDTH, _AUTOFLUORESCENCE = 0.15, 0.0004
_NEGATIVE, _POSITIVE, _THRESHOLD = 120, 15_000, 2_000  # intensities of an antibody or of PI
_DEAD_FRACTION, _DEBRIS_FRACTION = 0.12, 0.08  # of the number of live cells
_MARKER_DETECTORS = "B530-A", "R670-A"

# The suppressor:responder ratio that halves each donor's responding precursors.
HALF_SUPPRESSING_RATIOS = {"D1": 0.12, "D2": 0.2, "D3": 0.3, "D4": 0.45}
# The precursor frequencies in CD4 and in CD8 cells. D4 responds to neither antigen.
RECALL_FREQUENCIES: dict[str, dict[str, tuple[float, float]]] = {
    "D1": {"CMV": (0.002, 0.005), "tetanus": (0.002, 0)},
    "D2": {"CMV": (0.001, 0.002), "tetanus": (0.004, 0)},
    "D3": {"CMV": (0.003, 0.008), "tetanus": (0.001, 0)},
    "D4": {"CMV": (0, 0), "tetanus": (0, 0)},
    "D5": {"CMV": (0.002, 0.003), "tetanus": (0.003, 0)},
}
# The probability of switching to IgG1 at each division after the second.
SWITCHING_RATES = {"WT": 0.12, "KO": 0.05}


class _Cells(NamedTuple):
    """Acquired live cells with the same markers."""

    counts: NDArray[Any]  # by generation
    markers: tuple[str, ...]  # those that they express
    is_labelled: bool = True


class _Well(NamedTuple):
    name: str
    covariates: Mapping[str, object]
    cells: list[_Cells]


def _draw_culture(
    rng: np.random.Generator, precursor_count: int, frequency: float, mean_division: float
) -> Floats:
    """Return the cells by generation, if `frequency` of the precursors found a clone."""
    clone_count = rng.binomial(precursor_count, frequency)
    weights = np.exp(-0.5 * ((_GENERATIONS - mean_division) / _DIVISION_SD) ** 2) * (
        _GENERATIONS > 0
    )
    precursors = rng.multinomial(clone_count, weights / weights.sum())
    precursors[0] = precursor_count - clone_count
    return precursors * 2.0**_GENERATIONS


def _sample_cells(rng: np.random.Generator, cells: list[_Cells], event_count: int) -> list[_Cells]:
    """Return a sample of about `event_count` of `cells`."""
    fraction = min(1, event_count / sum(group.counts.sum() for group in cells))
    return [
        group._replace(counts=rng.binomial(group.counts.astype(int), fraction)) for group in cells
    ]


def _generate_suppression(rng: np.random.Generator) -> Iterator[_Well]:
    precursor_counts = {"CD4": 30_000, "CD8": 20_000}

    def draw_responders(frequency: float, mean_division: float) -> list[_Cells]:
        return [
            _Cells(_draw_culture(rng, count, frequency, mean_division + 0.5 * index), (marker,))
            for index, (marker, count) in enumerate(precursor_counts.items())
        ]

    def draw_tregs(ratio: float) -> _Cells:
        return _Cells(np.array([ratio * sum(precursor_counts.values())]), ("CD4",), False)

    for donor, half_ratio in HALF_SUPPRESSING_RATIOS.items():
        frequency, mean_division = rng.uniform(0.55, 0.8), rng.uniform(2.4, 3.1)
        covariates = {"donor": donor, "Treg:Tresp": "0:1", "role": "unstimulated"}
        yield _Well(f"{donor}_unstimulated", covariates, draw_responders(0.002, 1))
        for tregs, responders in (0, 1), (1, 8), (1, 4), (1, 2), (1, 1):
            remaining = half_ratio / (half_ratio + tregs / responders)
            cells = draw_responders(
                frequency * remaining * rng.lognormal(0, 0.05),
                mean_division - 0.4 * (1 - remaining),
            )
            covariates = {"donor": donor, "Treg:Tresp": f"{tregs}:{responders}", "role": ""}
            cells.append(draw_tregs(tregs / responders))
            yield _Well(f"{donor}_{tregs}to{responders}", covariates, cells)
    yield _Well("Tregs_alone", {"role": "unlabelled"}, [draw_tregs(1)])


def _generate_recall(rng: np.random.Generator) -> Iterator[_Well]:
    precursor_counts = {"CD4": 20_000, "CD8": 10_000}
    for donor, frequencies_by_antigen in RECALL_FREQUENCIES.items():
        bystander_frequency = rng.uniform(0.0008, 0.0016)
        stimuli = {"medium": (0, 0)} | frequencies_by_antigen
        for (antigen, frequencies), replicate in product(stimuli.items(), (1, 2, 3)):
            cells = []
            for (marker, count), frequency in zip(
                precursor_counts.items(), frequencies, strict=True
            ):
                clones = _draw_culture(rng, count, frequency, 5)
                bystanders = _draw_culture(rng, count, bystander_frequency, 2)
                cells.append(_Cells(clones + bystanders * (_GENERATIONS > 0), (marker,)))
            role = "unstimulated" if antigen == "medium" else ""
            covariates = {"donor": donor, "antigen": antigen, "replicate": replicate, "role": role}
            yield _Well(f"{donor}_{antigen}_{replicate}", covariates, cells)


def _generate_switching(rng: np.random.Generator) -> Iterator[_Well]:
    for number, (genotype, _) in enumerate(product(SWITCHING_RATES, range(4)), start=1):
        rate = SWITCHING_RATES[genotype] * rng.lognormal(0, 0.1)
        counts = _draw_culture(rng, 20_000, rng.uniform(0.6, 0.75), rng.uniform(3.3, 3.8))
        switched = counts * (1 - (1 - rate) ** np.maximum(_GENERATIONS - 2, 0))
        cells = [_Cells(counts - switched, ("B220",)), _Cells(switched, ("B220", "IgG1"))]
        covariates = {"mouse": f"M{number}", "genotype": genotype, "role": ""}
        yield _Well(f"M{number}_{genotype}", covariates, cells)
    resting = _Cells(_draw_culture(rng, 20_000, 0, 1), ("B220",))
    yield _Well("unstimulated", {"role": "undivided"}, [resting])


@dataclass(frozen=True)
class AssayExample:
    """`marker_gates` gives each marker's parent gate; the marker's own gate has its name."""

    generate_wells: Callable[[np.random.Generator], Iterable[_Well]]
    marker_gates: Mapping[str, str]
    hours: int
    event_count: int  # of live cells in each file

    def simulate_files(self, seed: int = 0) -> dict[str, bytes]:
        """Return the content of each FCS file, of `samples.csv` and of `gates.toml`, by name."""
        rng = np.random.default_rng(seed)
        cytometer = Cytometer(rng, 1, _PEAK_WIDTH, _AUTOFLUORESCENCE)
        files, rows = {}, []
        for well in list(self.generate_wells(rng)):
            name = f"simulated_{well.name}.fcs"
            files[name] = self._encode_well(
                cytometer, _sample_cells(rng, well.cells, self.event_count)
            )
            rows.append({"file": name, "time": self.hours, **well.covariates})
        return files | {
            "samples.csv": encode_csv(pd.DataFrame(rows)),
            "gates.toml": self._encode_gates(),
        }

    def _encode_well(self, cytometer: Cytometer, cells: list[_Cells]) -> bytes:
        rng, draw = cytometer.rng, cytometer.draw_lognormal
        sizes = [int(group.counts.sum()) for group in cells]
        generations = np.concatenate(
            [np.repeat(np.arange(len(group.counts)), group.counts) for group in cells]
        )
        size = len(generations)
        is_labelled = np.repeat([group.is_labelled for group in cells], sizes)
        background = draw(_AUTOFLUORESCENCE * INITIAL_INTENSITY, 0.3, size) + rng.normal(
            0, 30, size
        )
        dye = np.where(is_labelled, cytometer.draw_dye(generations, self.hours), background)
        medians = np.where(generations > 0, 110e3, 80e3), np.full(size, 30e3)
        columns = [
            *(draw(median, 0.15, size) for median in medians),
            dye,
            draw(_NEGATIVE, 0.4, size),
        ]
        for marker in self.marker_gates:
            is_positive = np.repeat([marker in group.markers for group in cells], sizes)
            columns.append(draw(np.where(is_positive, _POSITIVE, _NEGATIVE), 0.4, size))
        live = np.column_stack(columns)
        # Dead cells shrink, lose dye and take up PI. Debris is dim in every channel.
        dead_factors = [0.6, 1.3, 0.5, _POSITIVE / _NEGATIVE, *[1] * len(self.marker_gates)]
        dead = rng.choice(live, round(_DEAD_FRACTION * size)) * dead_factors
        debris = rng.choice(live, round(_DEBRIS_FRACTION * size)) * 0.1
        markers = {"FSC-A": "", "SSC-A": "", "V450-A": "CTV", "B610-A": "PI"}
        markers |= dict(zip(_MARKER_DETECTORS, self.marker_gates, strict=True))
        return cytometer.encode_events(np.concatenate([live, dead, debris]), markers)

    def _encode_gates(self) -> bytes:
        cells = {"x": "FSC-A", "y": "SSC-A", "x_range": [30_000, 250_000], "y_range": [0, 1e5]}
        gates = {"cells": cells, "live": {"parent": "cells", "channel": "PI", "below": _THRESHOLD}}
        for marker, parent in self.marker_gates.items():
            gates[marker] = {"parent": parent, "channel": marker, "above": _THRESHOLD}
        return encode_simulated_gates(gates)


_T_CELL_GATES = {"CD4": "live", "CD8": "live"}
ASSAY_EXAMPLES = {
    "suppression": AssayExample(_generate_suppression, _T_CELL_GATES, 96, 10_000),
    "recall": AssayExample(_generate_recall, _T_CELL_GATES, 144, 12_000),
    "switching": AssayExample(_generate_switching, {"B220": "live", "IgG1": "B220"}, 96, 12_000),
}
