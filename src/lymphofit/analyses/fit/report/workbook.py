"""`results.xlsx`: every table of a fit, some in the layouts that Prism takes."""

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.estimate_text import add_display_columns
from lymphofit.analyses.fit.report.time_courses import TOTAL, TimeCourses
from lymphofit.analyses.fit.result import FitResult
from lymphofit.files.spreadsheets import encode_workbook
from lymphofit.labels import Labels, format_python_label

_PRISM_LIMITS = ("upper", "lower")  # in the order of Prism's "Mean with upper/lower limits"
_WELL_KEYS, _SAMPLE_KEYS = ["condition", "time", "replicate"], ["condition", "time", "group"]
_MAX_REPLICATE_NAMES = 24  # more names than this identify single wells, and do not recur
_GUIDE = (
    "Parameters: one row per estimate, with its 95% interval.",
    "Prism parameters: paste into a grouped table of means with upper and lower limits. A value or "
    "a limit that the data do not set is blank.",
    "Prism wells: paste into an XY table with {} replicate subcolumns.",
    "Prism curves: paste into an XY table of means with upper and lower limits.",
    "Generations: the fit and the wells at each time and generation; filter one harvest to paste "
    "it.",
)


def build_workbook(
    result: FitResult, courses: TimeCourses, labels: Labels = format_python_label
) -> bytes:
    parameters = [*map(result.model.get_parameter, result.parameters["parameter"])]
    wells, verdict = _assign_subcolumns(result), str(result.verdict.relabel(labels))
    width = wells["subcolumn"].max() + 1
    guide = [*verdict.splitlines(), "", *(line.format(width) for line in _GUIDE)]
    worksheets = {
        "Parameters": result.parameters.assign(
            unit=[parameter.unit for parameter in parameters],
            meaning=[parameter.meaning for parameter in parameters],
        ),
        "Verdict": pd.DataFrame({"Verdict and guide": guide}),
        "Quantities": result.quantities,
        "Ratios": result.ratios,
        "Prism parameters": _build_prism_parameters(result),
        "Prism wells": _build_prism_wells(result, wells, width),
        "Prism curves": _build_prism_curves(courses),
        "Generations": _build_generations_table(result, wells),
    }
    tables = {name: table for name, table in worksheets.items() if table is not None}
    return encode_workbook(tables, {"Prism wells": width, "Prism curves": 3})


def _assign_subcolumns(result: FitResult) -> pd.DataFrame:
    """Return the fitted counts, each with its `subcolumn`. An excluded well leaves a gap."""
    wells = result.experiment.counts[_WELL_KEYS].drop_duplicates()
    wells = wells[wells["condition"].isin(result.conditions)]
    names = wells["replicate"].unique().tolist()
    if len(names) <= _MAX_REPLICATE_NAMES:
        names = sorted(names) if all(isinstance(name, int) for name in names) else names
        indices = wells["replicate"].map(names.index)
    else:
        pairs = wells.groupby(["condition", "replicate"], sort=False).ngroup()
        indices = pairs.groupby(wells["condition"]).rank(method="dense").astype(int) - 1
    counts = result.plan.observations.included.counts
    return counts.merge(wells.assign(subcolumn=indices), on=_WELL_KEYS)


def _build_prism_parameters(result: FitResult) -> pd.DataFrame:
    """Leave open limits and mere limits' estimates blank, because Prism would plot the bound."""
    rows = add_display_columns(result.model, result.parameters)
    rows = rows[["condition", "parameter"]].assign(
        estimate=rows["estimate"].where(rows["has_value"]),
        upper=rows["upper"].mask(rows["open"].isin(["above", "both"])),
        lower=rows["lower"].mask(rows["open"].isin(["below", "both"])),
    )
    wide = rows.pivot(index="condition", columns="parameter").loc[result.conditions]
    columns = {
        name if field == "estimate" else f"{name} {field}": wide[field, name]
        for name in result.parameters["parameter"].unique()
        for field in ("estimate", *_PRISM_LIMITS)
    }
    return pd.DataFrame(columns).reset_index()


def _build_prism_wells(result: FitResult, wells: pd.DataFrame, width: int) -> pd.DataFrame:
    """Return each well's total, unless it lacks a generation, and its count of each named group."""
    groups = wells["group"]
    is_named = groups.map({group: isinstance(group, str) for group in groups.unique()})
    wells = wells.assign(course=groups.where(is_named, TOTAL), is_named=is_named)
    sums = wells.groupby(["condition", "course", "is_named", "subcolumn", "time"], sort=False).agg(
        cells=("count", "sum"), group_count=("count", "size"), replicate=("replicate", "first")
    )
    sums = sums.reset_index()
    sizes = {samples.condition: len(samples.generations) for _, samples in result.fitted_samples}
    sums = sums[sums["is_named"] | (sums["group_count"] == sums["condition"].map(sizes))]

    data_sets, labels = pd.factorize(sums["condition"] + " " + sums["course"].astype(str))
    times, rows = np.unique(sums["time"], return_inverse=True)
    columns = data_sets * width + sums["subcolumn"].to_numpy()
    cells = np.full((times.size, len(labels) * width), np.nan)
    cells[rows, columns] = sums["cells"]
    headings = np.repeat(np.array(labels, object), width)
    headings[columns] += " " + sums["replicate"].astype(str).to_numpy(object)
    return pd.DataFrame(cells, times, headings).reset_index(names="time (h)")


def _build_prism_curves(courses: TimeCourses) -> pd.DataFrame | None:
    counts = {
        f"{condition} {name}": course
        for condition, by_name in courses.items()
        for name, course in by_name.items()
        if course.is_cell_count
    }
    if not counts:
        return None
    times = max((course.times for course in counts.values()), key=len)  # the others are prefixes
    columns = {"time (h)": times}
    for name, course in counts.items():
        padding = np.full(times.size - course.times.size, np.nan)
        columns[name] = np.append(course.curves["predicted"], padding)
        for side in _PRISM_LIMITS:
            columns[f"{name} {side}"] = np.append(course.curves[side], padding)
    return pd.DataFrame(columns)


def _build_generations_table(result: FitResult, wells: pd.DataFrame) -> pd.DataFrame:
    table = result.samples[[*_SAMPLE_KEYS, "residual", "offset", "predicted", *_PRISM_LIMITS]]
    names = wells.groupby("subcolumn")["replicate"].unique()
    if names.map(len).max() == 1:
        headings = {index: f"well {name}" for index, (name,) in names.items()}
    else:  # each row names its own wells
        named = wells.assign(wells=wells["replicate"].astype(str)).groupby(_SAMPLE_KEYS, sort=False)
        table = table.join(named["wells"].agg(", ".join), on=_SAMPLE_KEYS)
        wells = wells.assign(subcolumn=named.cumcount())
        headings = {index: f"count {index + 1}" for index in range(wells["subcolumn"].max() + 1)}
    wells = wells.merge(table[_SAMPLE_KEYS].reset_index(names="row"), on=_SAMPLE_KEYS)
    counts = np.full((len(table), max(headings) + 1), np.nan)
    counts[wells["row"], wells["subcolumn"]] = wells["count"]
    return table.assign(**{heading: counts[:, index] for index, heading in headings.items()})
