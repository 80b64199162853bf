"""The entry point of `assay`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from lymphofit.analyses.assay.comparison import adjust_results
from lymphofit.analyses.assay.events import AssayEvents, count_assay_events
from lymphofit.analyses.assay.harvest import Harvest, choose_primary, plan_harvests
from lymphofit.analyses.assay.result import TABLE_FIELDS, AssayResult
from lymphofit.analyses.assay.settings import ResponderRule, find_statistic
from lymphofit.analyses.assay.tables import is_count_source, read_harvest
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.analyses.count.run import load_sheet
from lymphofit.analyses.count.settings import ALL_EVENTS
from lymphofit.counts import Experiment
from lymphofit.counts.design_table import DesignSource
from lymphofit.counts.experiment import Name
from lymphofit.counts.reading import list_sources
from lymphofit.errors import InputError, format_name, normalise_name
from lymphofit.events import ChannelKey
from lymphofit.gating import GatesSource
from lymphofit.labels import Setting
from lymphofit.metadata.design_columns import is_unit_heading
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.sample_sheet.reading import SampleSheet
from lymphofit.stats.contrast import ContrastSettings

type _Source = str | PathLike[str] | pd.DataFrame | Experiment
type _Columns = str | Sequence[str] | None


def assay(
    data: _Source | Iterable[_Source] | GenerationCounts | Mapping[str, GenerationCounts],
    dye: ChannelKey | Mapping[str, ChannelKey] | None = None,
    *,
    gates: GatesSource | None = None,
    gate: _Columns = None,
    subsets: _Columns = None,
    by: str | None = None,
    control: Name | None = None,
    dose: str | None = None,
    unit: str | None = None,
    within: str | None = None,
    adjust: _Columns = None,
    paired: bool | None = None,
    ignore: _Columns = None,
    factor: _Columns = None,
    design: DesignSource | None = None,
    statistic: str | None = None,
    min_stimulation_index: float = ResponderRule.min_stimulation_index,
    min_dye_low: float = ResponderRule.min_dye_low,
    undivided: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> AssayResult:
    """Compare the conditions of a single harvest by their proliferation statistics.

    Parameters
    ----------
    data
        A sample sheet, event files or their directory; a table of cells or percentages per
        generation, which needs no times; or the result of `count`, or one for each population.
    dye
        The dye's channel, or one for each gate.
    gates
        A gates file, a FlowJo workspace or `Gates`. Without it, ungated events get suggested gates.
    gate
        The gate of each population. The default is every innermost gate.
    subsets
        Gates within a population, whose fraction of each generation is estimated.
    by, control
        The column of groups, and the group with which the others are compared. Unstimulated wells
        are the background, and are the control only if they are named here.
    dose
        Instead of `by`, the column of doses or cell ratios.
    unit, within, adjust, paired, ignore, factor
        The roles of the other columns, as in `study`.
    design
        For a table of counts without such columns, a table with a row for each condition.
    statistic
        The primary statistic. The default is the division index against a stimulated control, and
        otherwise the dye-low fraction.
    min_stimulation_index, min_dye_low
        The stimulation index and the background-subtracted dye-low fraction that a responder must
        reach. The 95% interval of its stimulation index must also lie above 1.
    undivided
        Without a sample sheet, the event files of unstimulated cells.
    jobs, progress, **options
        As in `count`, and `viability` as in `suggest_gates`.

    Returns
    -------
    AssayResult
        Each well's `indices`, each unit's `responses`, and `effects` or `doses`.
    """
    rule = ResponderRule(min_stimulation_index, min_dye_low)
    primary = None if statistic is None else find_statistic(statistic)
    control = None if control is None else format_name(control)
    batches = None if adjust is None else _list_columns(adjust)
    settings = ContrastSettings(by, control, dose, unit, within, batches, paired=paired)
    settings = settings._replace(ignore=_list_columns(ignore), factor=_list_columns(factor))
    if by and dose:
        settings.validate_roles()  # before any file is read
    subsets = options.pop("subset", subsets)  # the spelling of the command line
    options |= {"dye": dye, "gates": gates, "gate": gate, "subsets": subsets}
    options = {name: value for name, value in options.items() if value is not None}

    source: AssayEvents | Experiment
    if isinstance(data, GenerationCounts | Mapping):
        _reject_options(options | {"undivided": undivided, "design": design}, "counted wells")
        counts = data if isinstance(data, Mapping) else {data.settings.gate or ALL_EVENTS: data}
        source = AssayEvents(dict(counts), None, None, ())
    elif (sources := list_sources(data)) and is_count_source(sources[0]):
        options.pop("dye", None)  # the table has one dye, so naming it changes nothing
        _reject_options(options | {"undivided": undivided}, "a table of counts")
        source = _read_with_units(partial(read_harvest, sources, design), settings)
    else:
        _reject_options({"design": design}, "event files, whose sample sheet has the design")
        files = sources[0] if len(sources) == 1 else sources
        sheet = _read_with_units(partial(load_sheet, files, undivided), settings)
        options |= {"ignore": settings.ignore or None, "factor": settings.factor or None}
        source = count_assay_events(sheet, jobs=jobs, progress=progress, **options)
    return _analyse_wells(source, settings, primary, rule)


def _analyse_wells(
    source: AssayEvents | Experiment,
    settings: ContrastSettings,
    statistic: str | None,
    rule: ResponderRule,
) -> AssayResult:
    populations = _list_populations(source)
    harvests, planning_findings = plan_harvests(populations, settings)
    primary, primary_findings = choose_primary(harvests, statistic)
    return AssayResult(
        source=source,
        populations=populations,
        harvests=tuple(harvests),
        statistic=primary,
        rule=rule,
        findings=(*planning_findings, *primary_findings),
        **_compute_tables(harvests, primary, rule),
    )


def _list_columns(names: _Columns) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _read_with_units[T: (Experiment, SampleSheet)](
    read: Callable[..., T], settings: ContrastSettings
) -> T:
    """Call `read`, keeping apart the donors or mice that have one well each.

    In a time course such a column only labels the wells, and so the readers pool across it.
    """
    data = read(ignore=settings.ignore, factor=settings.factor)
    ignored, unit = set(map(normalise_name, settings.ignore)), normalise_name(settings.unit or "")
    units: list[str] = [
        heading
        for heading in data.pooled_columns
        if normalise_name(heading) == unit
        or (is_unit_heading(heading) and normalise_name(heading) not in ignored)
    ]
    return read(ignore=settings.ignore, factor=(*settings.factor, *units)) if units else data


def _reject_options(options: Mapping[str, object], data_description: str) -> None:
    if name := next((name for name, value in options.items() if value is not None), None):
        cause = t"{Setting(name)} does not apply to {data_description}."
        raise InputError(cause, "Leave it out.", code="assay.inapplicable_option")


def _list_populations(source: AssayEvents | Experiment) -> dict[str, AssayWells]:
    if isinstance(source, AssayEvents):
        return {name: AssayWells.from_counts(counts) for name, counts in source.populations.items()}
    wells = AssayWells.from_experiment(source)
    heading = next((name for name in wells.covariates if name.casefold() == "population"), None)
    if heading is None:
        return {ALL_EVENTS: wells}
    names = wells.table["condition"].map(wells.covariates[heading].fillna(ALL_EVENTS))
    wells = replace(wells, covariates=wells.covariates.drop(columns=heading))
    return {format_name(name): wells[(names == name).to_numpy()] for name in names.unique()}


def _compute_tables(
    harvests: Sequence[Harvest], primary: str, rule: ResponderRule
) -> dict[str, pd.DataFrame]:
    parts = [harvest.compute_tables(primary, rule) for harvest in harvests]
    tables = {}
    for name in TABLE_FIELDS:
        filled = [part[name] for part in parts if len(part[name])]
        tables[name] = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()
    if len(results := tables["results"]):
        keys = [
            "population",
            "time",
            "within",
            *([] if harvests[0].design.settings.dose else ["level"]),
        ]
        results["p_adjusted"] = adjust_results(results, primary, keys)
    return tables
