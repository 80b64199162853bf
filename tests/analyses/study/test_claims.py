"""The printed numbers of every claim agree with its direction and with the tables."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.multifit.messages import format_ratio, format_value_pair
from tests.analyses.multifit.simulation import FAST_OPTIONS, remove_division, simulate_cultures

TIMERS = ["div0_median", "destiny_median", "die_median", "div_time"]
POOL_SIZE = 48
NUMBER = r"\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
VALUE = rf"(at least |at most |)({NUMBER})(%| h| cells| ?)"
RATIO = re.compile(
    rf"(?:{VALUE} against {VALUE}(?: at [^(]*| )?)?"
    rf"\(ratio (?:({NUMBER}), 95% limits ({NUMBER}) to ({NUMBER})"
    rf"|at least ({NUMBER})|at most ({NUMBER}))([^)]*)\)"
)


def parse_number(text, default=np.nan):
    return float(text.replace(",", "")) if text else default


def approx_printed(value):
    """Match `value` after rounding to two significant digits or two decimals."""
    return pytest.approx(value, rel=0.051)


def parse_claims(result):
    """Yield each quoted ratio, with the direction phrase that precedes it."""
    phrases = {
        phrase: (measure.name, increases)
        for measure in result.measures.values()
        for phrase, increases in ((measure.increase_phrase, True), (measure.decrease_phrase, False))
    }
    for message in (*result.verdict.conclusions, *result.verdict.findings):
        sentence = message.text
        matches = list(RATIO.finditer(sentence))
        assert len(matches) == sentence.count("(ratio"), sentence
        for match in matches:
            phrase = max(phrases, key=sentence[: match.start()].rfind)
            assert phrase in sentence
            value_is, value, unit, control_is, control = match.groups()[:5]
            ratio, lower, upper, at_least, at_most, test = match.groups()[6:]
            scale = 100 if unit == "%" else 1
            yield SimpleNamespace(
                sentence=sentence,
                is_tentative=".possible_" in message.code,
                parameter=phrases[phrase][0],
                increases=phrases[phrase][1],
                value=parse_number(value) / scale,
                control=parse_number(control) / scale,
                is_limit=bool(value_is or control_is),
                ratio=parse_number(ratio),
                lower=parse_number(lower or at_least, 0.0),
                upper=parse_number(upper or at_most, np.inf),
                p=[parse_number(p) for p in re.findall(rf"p [=<>] ({NUMBER})", test)],
                test=test,
            )


def assert_claim_is_consistent(claim, table):
    """Return the rows that match `claim` among `table`, which has every quotable ratio."""
    assert claim.lower > 1 if claim.increases else claim.upper < 1, claim.sentence
    assert np.isnan(claim.ratio) or claim.lower <= claim.ratio <= claim.upper, claim.sentence
    if not np.isnan(claim.value):
        assert claim.value != claim.control, claim.sentence
        assert (claim.value > claim.control) == claim.increases, claim.sentence
        if not (claim.is_limit or np.isnan(claim.ratio)):
            assert claim.value / claim.control == pytest.approx(claim.ratio, rel=0.1)
    if claim.p:
        assert claim.p[0] <= 0.05, claim.sentence
        assert claim.p[-1] >= 0.05 or not claim.is_tentative, claim.sentence
    rows = [
        row
        for row in table[table["parameter"] == claim.parameter].itertuples()
        if [claim.lower, claim.upper] == approx_printed([row.lower, row.upper])
        and (np.isnan(claim.ratio) or claim.ratio == approx_printed(row.ratio))
        and (not claim.p or claim.p[-1] == approx_printed(max(row.p_adjusted, 0.001)))
    ]
    assert rows, claim.sentence
    return rows


def assert_limits_agree_with_p(table):
    excludes_one = (table["lower"] > 1) | (table["upper"] < 1)
    assert list(excludes_one) == list(table["p"] < 0.05)
    assert (table["p_adjusted"] >= table["p"] * (1 - 1e-9)).all()


def assert_study_is_consistent(result):
    table = result.effects if result.contrast_settings.by else result.doses
    with_ratio = table.dropna(subset="ratio")
    assert with_ratio["ratio"].between(with_ratio["lower"], with_ratio["upper"]).all()
    with_values = with_ratio.dropna(subset=["control_value", "value"])
    assert list(with_values["value"] / with_values["control_value"]) == pytest.approx(
        list(with_values["ratio"])
    )
    assert list(table["value"].isna()) == list(table["value_is"] != "")
    assert list(table["control_value"].isna()) == list(table["control_is"] != "")

    quotable = table
    if result.contrast_settings.by:
        assert_limits_agree_with_p(table)
        ranges = result.estimates.groupby(["parameter", "level"])["estimate"].agg(["min", "max"])
        rows = table.dropna(subset="value").join(ranges, on=["parameter", "level"])
        assert rows["value"].between(0.999 * rows["min"], 1.001 * rows["max"]).all()
    else:
        bumps = {name: table[f"bump_{name}"] for name in ("ratio", "lower", "upper")}
        quotable = pd.concat([table, table.assign(**bumps, value=np.nan, value_limit=np.nan)])

    claims = list(parse_claims(result))
    for claim in claims:
        rows = assert_claim_is_consistent(claim, quotable)
        if not np.isnan(claim.value):
            values = [
                [np.fmax(row.value, row.value_limit), np.fmax(row.control_value, row.control_limit)]
                for row in rows
            ]
            assert [claim.value, claim.control] in map(approx_printed, values), claim.sentence
        if result.contrast_settings.dose and claim.p:
            assert "for the trend" in claim.test
            assert claim.increases in [row.trend > 1 for row in rows], claim.sentence
    if "study.no_change" in result.verdict.codes:
        for name in table.loc[table["p_adjusted"] < 0.05, "parameter"]:
            (message,) = result.verdict.select("study.unconfirmed_trends")
            assert result.measures[name].label in message.text
    return claims


@pytest.fixture(scope="module")
def pool():
    """One fit of many cultures, and their true factors. Early last harvests leave limits open."""
    rng = np.random.default_rng(0)
    names = [f"c{index}" for index in range(POOL_SIZE)]
    factors = pd.DataFrame(rng.lognormal(0, [0.1, 0.2, 0.4, 0.15], (POOL_SIZE, 4)), names, TIMERS)
    counts = simulate_cultures((name, dict(row), {}) for name, row in factors.iterrows())
    counts = counts[(counts["time"] <= 66) | counts["condition"].isin(names[::2])]
    for name in names[:2]:
        counts = remove_division(counts, name)
    return lf.fit(counts, starts=4, jobs=1), factors


def draw_design(factors, rng, level_count, unit_count):
    """Assign cultures to levels by one timer, with a random amount of noise."""
    size = level_count * unit_count
    logs = np.log(factors[rng.choice(TIMERS)].sample(size, random_state=rng))
    order = (rng.choice([-1, 1]) * logs + rng.normal(0, rng.choice([0, 0.1]), size)).sort_values()
    level, unit = np.divmod(np.arange(size), unit_count)
    return pd.DataFrame({"condition": order.index, "arm": level, "donor": [f"d{u}" for u in unit]})


@pytest.mark.parametrize("layout", ["unpaired", "paired", "partly paired", "batches"])
def test_group_claims_agree_with_their_numbers(pool, layout):
    fit, factors = pool
    claims = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        design = draw_design(factors, rng, rng.integers(2, 4), rng.integers(5, 8))
        paired_count = {"paired": 8, "partly paired": 3}.get(layout, 0)
        is_paired = design["donor"] < f"d{paired_count}"
        design["donor"] = design["donor"].where(is_paired, design["condition"])
        if layout == "batches":  # each arm has with_values dates, in unequal fractions
            index = design.groupby("arm").cumcount()
            design["date"] = np.where(index < 2 + (design["arm"] > 0), "x", "y")
        claims += assert_study_is_consistent(lf.study(fit, design, by="arm", control=0))
    assert len(claims) > 2


@pytest.mark.parametrize(("unit_count", "study_count"), [(1, 25), (4, 5)])
def test_dose_claims_agree_with_their_numbers(pool, unit_count, study_count):
    fit, factors = pool
    claims = []
    for seed in range(study_count):
        rng = np.random.default_rng(seed)
        design = draw_design(factors, rng, rng.integers(3, 7), unit_count)
        claims += assert_study_is_consistent(lf.study(fit, design, dose="arm"))
    assert len(claims) > 2
    assert unit_count > 1 or any(claim.is_limit for claim in claims)


@pytest.mark.parametrize("seed", range(4))
def test_combination_claims_agree_with_their_numbers(seed):
    rng = np.random.default_rng(seed)
    first, second = (pd.Series(rng.lognormal(0, 0.08, 4), TIMERS) for _ in range(2))
    interaction = pd.Series(1.0, TIMERS)
    interaction[TIMERS[seed]] = [0.75, 1.3, 10, 1.4][seed]  # tenfold is beyond the last harvest
    counts = simulate_cultures(
        (f"{a}{b}", dict(first**a * second**b * interaction ** (a * b)), {"dex": a, "rapa": b})
        for a in (0, 1)
        for b in (0, 1)
    )
    result = lf.combine(counts, bounds={"div_time": (0, 40)}, **FAST_OPTIONS)
    table = result.departures
    assert_limits_agree_with_p(table)
    fitted = result.fits[0].values("11")
    timers = table.set_index("parameter").loc[TIMERS]
    assert list(timers["measured"]) == pytest.approx([fitted[name] for name in TIMERS])
    claims = list(parse_claims(result))
    assert TIMERS[seed] in [claim.parameter for claim in claims]
    for claim in claims:
        (row,) = assert_claim_is_consistent(claim, table)
        if not np.isnan(claim.value):
            assert 0 < claim.lower < claim.upper < np.inf, claim.sentence
            assert [claim.value, claim.control] == approx_printed([row.measured, row.expected])


def test_group_value_is_unbiased_by_a_batch_of_only_controls():
    rows = [("a", "x", 0.6)] * 3 + [("a", "y", 1.0)] * 3 + [("b", "y", 1.2)] * 3
    counts = simulate_cultures(
        (f"c{index}", {"div_time": factor}, {"arm": arm, "date": date})
        for index, (arm, date, factor) in enumerate(rows)
    )
    result = lf.study(counts, by="arm", control="a", **FAST_OPTIONS)
    row = result.effects.set_index("parameter").loc["div_time"]
    assert list(row[["control_value", "value", "ratio"]]) == pytest.approx([10, 12, 1.2], rel=0.04)


def test_spurious_trend_in_two_files_is_not_the_headline(shared):
    files = [shared / f"faults/designs/two_files_{name}.csv" for name in "ab"]
    result = lf.study(files, dose="dose (nM)", jobs=1)
    assert result.verdict.conclusions[0].values.get("parameter") != "div0_median"
    assert_study_is_consistent(result)


def test_rounding_keeps_close_numbers_distinct():
    fraction = Measure("activated", "responding fraction", "", "more", "fewer", is_fraction=True)
    assert format_value_pair(fraction, 1.0, 0.998) == "100% against 99.8%"
    assert format_value_pair(fraction, 0.9004, 0.9001) == "90.04% against 90.01%"
    assert format_ratio(1.02, 1.002, 1.04) == "ratio 1.020, 95% limits 1.002 to 1.040"
