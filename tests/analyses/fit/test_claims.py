"""Property tests: each claim in a fit's verdict agrees with itself and with the report's tables."""

import io
import re
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.fit import plan
from lymphofit.analyses.fit.report.tables import build_condition_tables, build_ratio_table
from lymphofit.analyses.fit.report.workbook import build_workbook
from lymphofit.inference.estimate import Interval
from tests.experiments import TIMES, TRUTH, get_parameter_row, simulate_condition, simulate_pair

OPTIONS = {"model": "cyton2", "jobs": 1, "starts": 3}
NON_RESPONDERS = {"die0_median": 50, "die0_sigma": 0.4}
NUMBER = r"\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
VALUE = rf"(?:at least |at most )?{NUMBER}"
NUMBERS = re.compile(
    rf"(?P<opening>[^:]+): .*?(?P<treated>{VALUE})(?: h| cells)?(?: (?:in|at) .+?)?, "
    rf"against (?P<control>{VALUE})[^(]+\((?P<size>.+?)\)"
)
PREFIXES = {"": "", "lower": "at least", "upper": "at most"}
INCREASE = re.compile(r"later\b(?! div)|longer|more slowly|[Mm]ore cells|is higher")
DECREASE = re.compile(r"earlier|sooner|faster|[Ff]ewer cells|is lower")


def parse_range(text):
    """Return the range of the values that round to the one number in `text`."""
    number = re.search(NUMBER, text).group().replace(",", "")
    value = float(number)
    step = 10.0 ** -len(number.partition(".")[2])
    if value >= 1000:  # three significant digits
        step = 10.0 ** (len(str(int(value))) - 3)
    return value - 0.501 * step, value + 0.501 * step


def is_rounded(text, value):
    lower, upper = parse_range(text)
    return lower <= value <= upper


def get_table_cells(result):
    """Return the displayed estimates, by condition and then by parameter."""
    tables = build_condition_tables(result).items()
    return {name: table.set_index("Name in options").iloc[:, 1] for name, table in tables}


def check_change_values(result, message):
    """Check the values of one finding against the tables, and return the kind of its claim."""
    change, cells = message.values, get_table_cells(result)
    name, increases = change["parameter"], change["increases"]
    treated, control = change["treated"], change["control"]
    assert control["condition"] == result.reference and treated["condition"] in change["conditions"]
    larger, smaller = (treated, control) if increases else (control, treated)
    assert larger["limit"] != "upper" and smaller["limit"] != "lower"
    for side in (treated, control):
        row = get_parameter_row(result, name, side["condition"])
        cell = cells[side["condition"]][name]
        assert side["value"] == row[side["limit"] or "estimate"]
        assert PREFIXES[side["limit"]] in cell
        assert side["limit"] or not cell.startswith(("at ", "not"))

    ratios = result.reference_ratios.set_index(["condition", "parameter"])
    ratio = ratios.loc[treated["condition"], name]
    assert all(change[key] == ratio[key] for key in ("ratio", "lower", "upper"))
    assert ratio["p"] < 0.05 and (ratio["p_adjusted"] < 0.05) == (message.code == "fit.change")
    nearer, farther = ratio[["lower", "upper"][:: 1 if increases else -1]]
    assert (nearer > 1) == increases
    is_limit = bool(treated["limit"] or control["limit"])
    assert is_limit == (farther in (0, np.inf))
    check_change_text(message, [nearer] if is_limit else [ratio["ratio"], nearer, farther])
    return "limit" if is_limit else "value"


def check_change_text(message, ratios):
    """Check that the direction and the rounded numbers in the text agree with the values."""
    change, match = message.values, NUMBERS.match(message.text)
    increases, size = change["increases"], match["size"]
    assert bool(INCREASE.search(match["opening"])) == increases
    assert bool(DECREASE.search(match["opening"])) != increases
    for side in ("treated", "control"):
        assert is_rounded(match[side], change[side]["value"])
        assert match[side].rpartition(" ")[0] == PREFIXES[change[side]["limit"]]
        assert change[side]["condition"] in message.text
    treated, control = (np.mean(parse_range(match[side])) for side in ("treated", "control"))
    assert treated != control and (treated > control) == increases
    assert size.startswith("at least") == (len(ratios) == 1)
    if "times that" not in size:
        assert ("more" in size) == increases
        ratios = [100 * abs(ratio - 1) for ratio in ratios]
    numbers = re.findall(NUMBER, re.sub(r"95% (interval|confidence)", "", size))
    assert all(map(is_rounded, numbers, ratios, strict=True))
    assert float(numbers[0].replace(",", "")) > 0


def check_ratio_table(result):
    estimates = result.parameters.set_index(["condition", "parameter"])["estimate"]
    ratios, cells = result.reference_ratios, get_table_cells(result)
    displayed = build_ratio_table(result.model, ratios, result.reference).rows
    for index, row in ratios.dropna(subset="ratio").iterrows():
        name, conditions = row["parameter"], (row["condition"], result.reference)
        treated, control = (estimates[condition, name] for condition in conditions)
        assert row["ratio"] == pytest.approx(treated / control)
        assert row["lower"] <= row["ratio"] <= row["upper"] and row["p"] <= row["p_adjusted"]
        assert (row["p"] < 0.05) == (not row["lower"] <= 1 <= row["upper"])
        texts = [cells[condition][name] for condition in conditions]
        has_values = all(re.match(rf"{NUMBER} \({NUMBER} to", text) for text in texts)
        cell = displayed.loc[index].iloc[2]
        assert cell[0].isdigit() == has_values
        assert not has_values or is_rounded(cell, row["ratio"])


def check_claims(result):
    """Check every claim of a change, and count the claims by kind."""
    verdict = result.verdict
    check_ratio_table(result)
    msgspec.json.encode([message.values for message in (*verdict.conclusions, *verdict.findings)])
    if "fit.no_change" in verdict.codes:
        assert (result.reference_ratios.query("condition != 'resting'")["p_adjusted"] >= 0.05).all()
    messages = verdict.select("fit.change") + verdict.select("fit.possible_change")
    return Counter(check_change_values(result, message) for message in messages)


def simulate_fit(seed):
    """Fit a dose series of a random effect. `seed` adds bounds, sharing or non-dividing cells."""
    rng = np.random.default_rng(seed)
    name = ["die_median", "destiny_median", "div0_median", "div_time", "activated"][seed % 5]
    factor = rng.choice([0.6, 0.9, 1.05, 1.5, 8] if seed % 5 < 2 else [0.6, 0.8, 0.95])
    times = TIMES[: rng.choice([6, 7, 9])]
    base = TRUTH | ({"activated": 0.999} | NON_RESPONDERS if name == "activated" else {})
    doses = [0, 1, 10][: rng.integers(2, 4)]
    cultures = [
        simulate_condition(
            20 * seed + dose, times, 1.0, f"drug {dose}", **base | {name: base[name] * factor**step}
        )
        for dose, step in zip(doses, np.linspace(0, 1, len(doses)), strict=True)
    ]
    if seed % 4 == 0:
        cultures.append(
            simulate_condition(seed, times, 1.0, "resting", activated=0, **NON_RESPONDERS)
        )
    options = OPTIONS | ({"model": "cyton2-plus"} if name == "activated" else {})
    options |= {"bounds": {"die_median": (70, 110)}} if seed % 6 == 0 else {}
    options |= {"share": ["div0_sigma", "die_sigma"]} if seed % 4 == 1 else {}
    return lf.fit(pd.concat(cultures), control="drug 0", **options)


def test_claims_of_simulated_fits_agree_with_tables():
    kinds = sum((check_claims(simulate_fit(seed)) for seed in range(15)), Counter())
    assert kinds["value"] >= 8 and kinds["limit"] >= 1


@pytest.mark.parametrize("name", ["destiny-sample", "drug-dv23003-csa", "mr55-bcl2i", "mr70"])
def test_claims_of_public_workbooks_agree_with_tables(shared, name):
    assert check_claims(lf.fit(shared / "data" / "counts" / f"{name}.xlsx", jobs=1))


def replace_interval(result, estimate, name, value, interval, correlation=0.0):
    """Return `estimate` with a new `value`, `interval` and `correlation` with other conditions."""
    index, uncertainty = result.model.names.index(name), estimate.uncertainty
    values, status = estimate.values.copy(), list(estimate.status)
    intervals, covariance = list(uncertainty.intervals), uncertainty.covariance
    values[index], intervals[index] = value, interval
    status[index] = "unidentified" if interval.open_sides else "ok"
    loadings = np.zeros_like(uncertainty.factors.common_loadings)
    loadings[:, 0] = covariance[index] * np.sqrt(correlation / covariance[index, index])
    factors = uncertainty.factors._replace(common_loadings=loadings)
    uncertainty = replace(uncertainty, intervals=tuple(intervals), factors=factors)
    return replace(estimate, values=values, status=tuple(status), uncertainty=uncertainty)


def test_claims_agree_for_any_intervals_and_correlation():
    """Covers what fits rarely give: correlated open limits, and sure but tiny changes."""
    rng, kinds = np.random.default_rng(0), Counter()
    result = lf.fit(simulate_pair(), control="a", **OPTIONS)
    for _ in range(60):
        scale, correlation, estimates = rng.choice([0.003, 0.3]), rng.choice([0, 0.95]), []
        for estimate in result.estimates:
            centre = 60 * np.exp(scale * rng.normal())
            width = np.exp(scale * rng.uniform(0.05, 0.8))
            lower, upper = centre / width, centre * width
            value, interval = [
                (centre, Interval(lower, upper)),
                (rng.choice([centre, centre, 400]), Interval(lower, 500, upper_open=True)),
                (rng.choice([centre, centre, 6]), Interval(5, upper, lower_open=True)),
            ][rng.choice(3, p=[0.5, 0.25, 0.25])]
            arguments = "destiny_median", value, interval, correlation
            estimates.append(replace_interval(result, estimate, *arguments))
        kinds += check_claims(replace(result, estimates=tuple(estimates)))
    assert kinds["value"] >= 5 and kinds["limit"] >= 3


def build_open_result(lower):
    """Fit three conditions, of which `c` has only the limit `lower` to its time to death."""
    counts = pd.concat([simulate_pair(), simulate_condition(5, condition="c")])
    result = lf.fit(counts, **OPTIONS, lock={"div0_median": 40})
    interval = Interval(lower, 2000, upper_open=True)
    last = replace_interval(result, result.estimates[2], "die_median", 1900, interval)
    return replace(result, estimates=(*result.estimates[:2], last))


def get_range_counts(verdict):
    (message,) = verdict.select("fit.estimate_ranges")
    return {entry["parameter"]: entry["count"] for entry in message.values["parameters"]}


@pytest.mark.parametrize("lower", [50, 300])
def test_range_counts_only_conditions_with_a_value(lower, monkeypatch):
    monkeypatch.setattr(lf.FitResult, "reference", None)
    verdict = build_open_result(lower).verdict
    counts = get_range_counts(verdict)
    assert counts.pop("die_median") == 2 and set(counts.values()) == {3}
    outliers = [message.values["rows"] for message in verdict.select("fit.outside_range")]
    assert [rows["c"]["lower"] for rows in outliers] == ([300] if lower == 300 else [])


def test_range_omits_estimate_on_bound_without_intervals():
    counts = pd.concat([simulate_pair(), simulate_condition(5, condition="c", die_median=200)])
    result = lf.fit(counts, intervals="none", bounds={"die_median": (20, 120)}, **OPTIONS)
    assert result.build_summary_table()["Time to death (h)"].tolist()[2] == "120, on a bound"
    assert "120" not in result.verdict.headline
    assert get_range_counts(result.verdict)["die_median"] == 2


def test_prism_parameters_omit_open_limits():
    workbook = io.BytesIO(build_workbook(build_open_result(300), {}))
    worksheet = pd.read_excel(workbook, "Prism parameters", index_col="condition")
    worksheet = worksheet[["die_median", "die_median lower", "die_median upper"]]
    assert worksheet.loc["c"].tolist() == pytest.approx([np.nan, 300, np.nan], nan_ok=True)
    assert worksheet.loc[["a", "b"]].notna().all(axis=None)


def test_survival_beyond_last_harvest_is_a_lower_limit():
    counts = simulate_condition(times=TIMES[:5], activated=0, die0_median=1500, die0_sigma=0.3)
    headline = lf.fit(counts, jobs=1).verdict.conclusions[0]
    assert headline.code == "fit.survival" and headline.values["row"]["open"] == "above"
    assert headline.values["row"]["status"] != "ok"


@pytest.mark.parametrize("is_shared", [True, False])
def test_n0_is_reported_as_shared_only_if_shared(is_shared, monkeypatch):
    monkeypatch.setattr(plan, "_MAX_PRECURSOR_GROUPS", 2 if is_shared else 1)
    cultures = [simulate_condition(seed, condition=name) for seed, name in enumerate("abcd")]
    for source, copy in (cultures[:2], cultures[2:]):
        copy.loc[copy["time"] == 0, "count"] = source.loc[source["time"] == 0, "count"]
    result = lf.fit(pd.concat(cultures), control="a", share="div_time", **OPTIONS)
    assert (result.values("a")["n0"] == result.values("b")["n0"]) == is_shared
    assert ("fit.precursors_shared" in result.verdict.codes) == is_shared
    assert ("fit.precursors_not_shared" in result.verdict.codes) != is_shared
    assert result.ratios.query("condition == 'b' and parameter == 'n0'").empty == is_shared
