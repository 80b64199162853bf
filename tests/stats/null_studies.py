"""Simulated designs and estimates in which every column but the compared one has an effect."""

from itertools import product

import numpy as np
import pandas as pd

from lymphofit.errors import InputError
from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.planning import plan_contrasts
from lymphofit.stats.sensitivity import validate_claims
from lymphofit.stats.table import EstimateTable, IntervalEstimate

GROUPS = ContrastSettings(by="group", control="healthy")
TREATMENTS = ContrastSettings(by="treatment", control="none")
DOSES = ContrastSettings(dose="dex")
HEADINGS = ["x7", "Spender", "Ort", "Feld 3", "lot", "PBMC source"]


def build_grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def build_groups(donor_count, culture_count=1, **columns):
    """Return two groups of donors. Each of `columns` is cycled over the rows."""
    design = build_grid(
        group=["healthy", "patient"], donor=range(donor_count), _=range(culture_count)
    )
    design["donor"] = design["group"].str[0] + "-" + design["donor"].astype(str) + "x"
    cycled = {name: np.resize(values, len(design)) for name, values in columns.items()}
    return design.drop(columns="_").assign(**cycled)


def build_treatments(**levels):
    return build_grid(**levels, treatment=["none", "dex"])


# In these, the values decide how each column is handled, or else a question is raised.
DESIGNS = {
    "one donor in each group": (build_groups(1, 3), GROUPS),
    "repeated donors": (build_groups(2, 3), GROUPS),
    "one day for each group": (build_groups(3, day=[1.0] * 3 + [2.0] * 3), GROUPS),
    "days within groups": (build_groups(4, day=np.repeat([1.0, 2, 3, 4], 2)), GROUPS),
    "unbalanced days": (build_groups(5, day=[1.0] * 4 + [2.0, 1] + [2.0] * 4), GROUPS),
    "sex": (build_groups(4, sex=["M", "F", "F"]), GROUPS),
    "media within donors": (build_groups(3, 2, medium=["RPMI", "IMDM"]), GROUPS),
    "paired donors": (build_treatments(donor=["Ann", "Bob", "Eve"]), TREATMENTS),
    "repeated pairs": (build_treatments(donor=["Ann"] * 3 + ["Bob"] * 3), TREATMENTS),
    "experiments": (build_treatments(experiment=[1.0, 2, 3]), TREATMENTS),
    "doses in donors": (build_grid(donor=["Ann", "Bob", "Eve"], dex=[0.0, 1, 10]), DOSES),
    "split series": (build_grid(dex=[0.0, 1, 3, 10]).assign(day=[1.0, 1, 2, 2]), DOSES),
    "control on its own day": (
        build_grid(donor=["Ann", "Bob", "Eve"], dex=[0.0, 1, 10]).assign(day=[1.0, 2, 2] * 3),
        DOSES,
    ),
}
# In these, the heading selects one of two tests, and an unknown heading gets both.
HEADING_DEPENDENT_DESIGNS = {
    "days within donors": (build_groups(4, 2, day=[1.0, 2]), GROUPS),
    "media between donors": (build_groups(6, medium=["RPMI", "IMDM"]), GROUPS),
}


def simulate_estimates(design, settings, rng):
    """Return one variable. Each donor also responds in its own way, with a mean of no response."""
    terms = [design[[name]] for name in design if name != settings.column]
    terms += [design[[name, settings.column]] for name in design.filter(["donor", "experiment"])]
    logs = rng.normal(0, 0.02, len(design))
    for term in terms:
        codes = term.groupby(list(term)).ngroup().to_numpy()
        logs += rng.normal(0, 0.15, codes.max() + 1)[codes]
    return tabulate_logs(logs)


def tabulate_logs(logs):
    rows = [
        (f"c{index}", "y", *IntervalEstimate(value, value / 1.04, value * 1.04, False, False, 30))
        for index, value in enumerate(np.exp(logs))
    ]
    table = pd.DataFrame(rows, columns=["condition", "variable", *IntervalEstimate._fields])
    return EstimateTable(table, {"y": "log"})


def plan_design(design, settings):
    """Return the plan of `design`, or None if it raises a question or a rejection."""
    try:
        return plan_contrasts(design.rename(index="c{}".format), settings)
    except InputError:
        return None


def compute_p_values(estimates, plan, design):
    """Return the adjusted p values in ascending order; none if a question was raised."""
    if not plan:
        return []
    results = compare_estimates(estimates, plan)[0]
    try:
        validate_claims(results, estimates, plan, design.rename(index="c{}".format))
    except InputError:
        return []
    return sorted(results["p_adjusted"])


def iterate_variants(design, settings, rng):
    """Yield the name of each change that adds no evidence, and the changed design."""
    for name in design.columns.drop(settings.column):
        yield "renamed", design.rename(columns={name: rng.choice(HEADINGS)})
    is_control = design[settings.column] == design[settings.column].iloc[0]
    for values in (["Oslo", "Bergen"], [3.0, 8.0]):
        yield "confounded", design.assign(**{rng.choice(HEADINGS): np.where(is_control, *values)})
    yield "reordered", design.sample(frac=1, random_state=rng).iloc[:, ::-1]
