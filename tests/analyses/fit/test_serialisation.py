"""Saved fits and settings files, and fits of a user's own models."""

import json
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import lymphofit as lf
from lymphofit.analyses.fit.settings import read_settings
from tests.assertions import raises_input_error
from tests.experiments import simulate_pair

FIXTURES = Path(__file__).parents[2] / "fixtures/v1"
RELEASED_RATIO = [
    1.2098377,
    1.26752917,
    1.2420298e-28,
]  # lower, upper and p_adjusted of one ratio, in 0.1.0


@lf.response_model(lf.Parameter("n0", (10, 1e5), "cells"), lf.Parameter("rate", (-0.1, 0.1), "1/h"))
def switching(times, n0, rate):
    return {"GFP-": n0 * np.exp(rate * times), "GFP+": n0 * (1 - np.exp(rate * times))}


class SquareRoot(lf.NoiseModel):
    """The root of a well's count is normal, with variance 1/4."""

    def residuals(self, samples, dispersion):
        observed, weight = np.nanmean(np.sqrt(samples.values), axis=1), 2 * np.sqrt(samples.n)

        def compute_residuals(expected):
            root = np.sqrt(expected.clip(1e-6))
            return weight * (root - observed), weight / (2 * root)

        return compute_residuals

    def log_likelihood(self, samples, expected, dispersion):
        return -2 * np.nansum((np.sqrt(samples.values) - np.sqrt(expected)[:, None]) ** 2, axis=1)


@pytest.mark.parametrize(
    "options",
    [
        {"intervals": "none"},
        {"noise": SquareRoot, "control": "a"},
        {"intervals": "profile", "control": "a", "share": "n0", "exclude": [{"time": 24}]},
    ],
)
def test_fit_round_trips_through_json(tmp_path, options):
    result = lf.fit(simulate_pair(), **options)
    result.save(tmp_path / "fit.json")
    loaded = lf.load(tmp_path / "fit.json")
    for table in ("parameters", "samples", "quantities"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    if result.ratios is not None:
        pd.testing.assert_frame_equal(loaded.ratios, result.ratios)
    pd.testing.assert_frame_equal(loaded.predict([200, 60]), result.predict([200, 60]))
    for name in ("verdict", "settings", "scores"):
        assert getattr(loaded, name) == getattr(result, name)


def test_user_noise_model_is_fitted_compared_and_reported():
    @lf.response_model(lf.Parameter("level", (1, 1e4)))
    def predict_level(times, level):
        return {"total": level + 0 * times}

    wells = np.array([81, 100, 144, 121, 64, 169.0])
    table = pd.DataFrame({"time": [1, 1, 2, 2, 3, 3], "total": wells})
    result = lf.fit(table, predict_level, SquareRoot)
    assert result.values()["level"] == pytest.approx(np.sqrt(wells).mean() ** 2, rel=1e-4)
    assert "SquareRoot" in lf.fit_report(result).html()
    assert set(lf.compare(table, predict_level, [SquareRoot, "ssr"]).table["noise"]) == {
        "SquareRoot",
        "ssr",
    }
    with raises_input_error("unknown_name", "lf.NoiseModel"):
        lf.fit(table, predict_level, np.sqrt)


def test_covariates_survive_saving_and_pickling(tmp_path):
    counts = simulate_pair()
    result = lf.fit(counts.assign(dose=10.0 * (counts["condition"] == "b"), donor="007"))
    result.save(tmp_path / "fit.json")
    for copy in (lf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(result))):
        assert copy.experiment.covariate("dose").tolist() == [0, 10]
        assert copy.experiment.covariate("donor").tolist() == ["007", "007"]
        pd.testing.assert_frame_equal(copy.parameters, result.parameters)


def test_saved_settings_state_every_default_and_repeat_the_fit(tmp_path):
    result = lf.fit(simulate_pair(), exclude=[{"time": 24}])
    (tmp_path / "fit.toml").write_text(result.settings.toml(), encoding="utf-8")
    unstated = set(lf.Settings.__struct_fields__) - set(tomllib.loads(result.settings.toml()))
    assert unstated == {"jobs", "control", "ignore", "factor"}
    refit = lf.fit(simulate_pair(), config=tmp_path / "fit.toml")
    pd.testing.assert_frame_equal(refit.parameters, result.parameters)


def test_only_format_version_1_selects_format_1_defaults(tmp_path):
    (tmp_path / "old.toml").write_text('format_version = 1\nshare = ["div_time"]\n')
    (tmp_path / "new.toml").write_text('share = ["div_time"]\n')
    old, new = (
        lf.fit(simulate_pair(), config=tmp_path / name) for name in ("old.toml", "new.toml")
    )
    assert (old.model.name, old.scale.epsilon) == ("cyton2", 50)
    assert "fit.format_1_defaults" in old.verdict.codes
    assert new.settings == lf.Settings(share=("div_time",))
    assert "fit.format_1_defaults" not in new.verdict.codes


def test_predict_accepts_times_as_second_argument():
    result = lf.fit(simulate_pair(), intervals="none")
    pd.testing.assert_frame_equal(
        lf.predict(result, [60, 200]), lf.predict(result, times=[60, 200])
    )


def test_save_rejects_a_directory(tmp_path):
    (tmp_path / "raw.xlsx").write_text("original")
    with raises_input_error("output.is_directory"):
        lf.fit(simulate_pair()).save(tmp_path)
    assert (tmp_path / "raw.xlsx").read_text() == "original"


def test_user_model_is_fitted_compared_saved_and_reported(tmp_path):
    times = np.arange(0, 100, 12.0)
    table = pd.DataFrame({"time": times, **switching.function(times, 5000, -0.02)})
    result = lf.fit(table, switching)
    assert result.values() == pytest.approx({"n0": 5000, "rate": -0.02}, rel=1e-4)
    assert lf.compare(table, [switching, "cyton2"], ["3f"]).table["model"].tolist() == ["switching"]

    lf.fit_report(result).save(tmp_path)
    assert "Cells: GFP+" in (tmp_path / "report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(lf.load(tmp_path).predictions, result.predictions)
    pd.testing.assert_frame_equal(lf.load(tmp_path, switching).predict([7]), result.predict([7]))
    with raises_input_error("fit.no_model_function", "switching"):
        lf.load(tmp_path).predict([7])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"format_version": 99}, "storage.newer_version"),
        ({"kind": "modes"}, "storage.other_kind"),
        ({"estimates": [{}]}, "storage.invalid"),
        ({"estimates": []}, "storage.invalid"),
    ],
)
def test_load_rejects_other_files(tmp_path, change, code):
    (tmp_path / "fit.json").write_text(
        json.dumps(json.loads(lf.fit(simulate_pair()).to_json()) | change)
    )
    with raises_input_error(code):
        lf.load(tmp_path / "fit.json")


def test_format_1_fit_and_settings_load(tmp_path):
    saved = json.loads((FIXTURES / "fit.json").read_text(encoding="utf-8"))
    result = lf.load(FIXTURES / "fit.json")
    assert result.scores.aicc == pytest.approx(saved["aicc"])
    lower, upper = saved["estimates"][1]["uncertainty"]["limits"]
    intervals = result.estimates[1].uncertainty.intervals
    assert [interval[:2] for interval in intervals] == list(zip(lower, upper, strict=True))
    destiny = result.ratios.set_index("parameter").loc["destiny_median"]
    assert destiny[["lower", "upper", "p_adjusted"]].tolist() == pytest.approx(
        RELEASED_RATIO, rel=1e-6
    )
    change = result.verdict.conclusions[0]
    assert (change.values["parameter"], change.values["increases"]) == ("destiny_median", True)
    assert change.text in lf.fit_report(result).html()

    current_defaults = {"share_n0": True, "tests": "timers", "last_pooled": None}
    assert read_settings(FIXTURES / "fit.toml") == replace(result.settings, **current_defaults)
    upgraded = tmp_path / "fit.toml"
    upgraded.write_bytes(b"format_version = 1\n" + (FIXTURES / "fit.toml").read_bytes())
    refit = lf.fit(result.experiment, config=upgraded)
    assert refit.settings == result.settings
    assert refit.values("Control") == pytest.approx(result.values("Control"), rel=1e-3)
