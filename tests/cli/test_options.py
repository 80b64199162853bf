"""Options and settings files: each changes what it names, and no value is dropped."""

import pkgutil
from importlib import import_module
from inspect import signature

import pytest
import typer
from msgspec.structs import replace

import lymphofit as lf
from lymphofit.cli import commands
from lymphofit.cli.fit_options import parse_fit_options
from tests.analyses.multifit.simulation import simulate_cultures
from tests.experiments import simulate_pair

COMMAND_NAMES = [module.name for module in pkgutil.iter_modules(commands.__path__)]


def get_options(command_name):
    application = typer.Typer(add_completion=False)
    module = import_module(f"{commands.__name__}.{command_name}")
    application.command()(getattr(module, f"run_{command_name}"))
    return [
        option
        for option in typer.main.get_command(application).params
        if option.opts[0].startswith("--")
    ]


@pytest.mark.parametrize("command_name", COMMAND_NAMES)
def test_every_single_valued_option_is_refused_when_repeated(run, command_name):
    for option in get_options(command_name):
        name = option.opts[0]
        if option.multiple or (option.is_flag and not option.secondary_opts):
            continue
        arguments = [name, *option.secondary_opts] if option.is_flag else [name, 1, f"{name}=2"]
        outcome = run(command_name, *arguments)
        assert outcome.code == 2
        assert name in outcome.err and "takes one value, but is given 2 times" in outcome.err


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("fit a.csv --lock n0=1 --lock N0=2", "n0 is given twice in --lock"),
        ("study a.csv --bounds n0=1:2 --bounds n0=1:3", "n0 is given twice in --bounds"),
        ("predict --set n0=1 --set n0=2", "n0 is given twice in --set"),
        ("count a.csv --generation0 a.fcs=1 --generation0 a.fcs=2", "a.fcs is given twice"),
        ("count a.csv --generation0 1 --generation0 2", "more than once without a file"),
        ("count a.csv --generation0-alone a.fcs=1 --generation0-alone a.fcs=2", "given twice"),
        ("count a.csv --matrix m.csv --no-compensate", "conflicts with --no-compensate"),
        ("gate a.fcs --matrix m.csv --no-compensate", "conflicts with --no-compensate"),
        ("modes a.fcs --matrix m.csv --no-compensate", "conflicts with --no-compensate"),
    ],
)
def test_conflicting_values_are_refused(run, command_line, message):
    outcome = run(*command_line.split())
    assert outcome.code == 2 and message in outcome.err


def test_every_setting_has_a_command_option_or_is_documented_as_lacking_one():
    without_option = set(lf.Settings.__struct_fields__) - set(
        signature(parse_fit_options).parameters
    )
    assert without_option == {"control", "tests", "per_condition", "exclude"}


@pytest.mark.parametrize(
    ("command_line", "result_file"),
    [
        ("fit", "result.json"),
        ("compare --noise 3f", "best-fit.json"),
        ("study --dose A", "result.json"),
        ("combine", "result.json"),
    ],
)
def test_every_fitting_command_applies_the_fit_options(run, tmp_path, command_line, result_file):
    experiment = lf.read_experiment(lf.example_counts("drugs"))
    conditions = ["No drug", "A 1", "A 10"]
    if command_line == "combine":
        conditions = ["No drug", "A 1", "B 1", "A 1 + B 1"]
    experiment.table.to_csv(tmp_path / "counts.csv", index=False)
    options = "--model cyton2 --no-last-pooled --no-share-n0 --beta 1.5 --epsilon 60 --starts 2"
    outcome = run(
        *command_line.split(),
        tmp_path / "counts.csv",
        *options.split(),
        *(f"--condition={name}" for name in conditions),
        *("--jobs", 1, "--out", tmp_path / "out"),
    )
    assert outcome.code == 0, outcome.err
    result = lf.load(tmp_path / "out" / result_file)
    (fit,) = getattr(result, "fits", [result])
    assert set(fit.conditions) == set(conditions)
    assert (fit.scale.law.beta, fit.scale.epsilon, fit.settings.share_n0) == (1.5, 60, False)
    assert not any(samples.pooled for _, samples in fit.fitted_samples)


@pytest.mark.parametrize("function", [lf.fit, lf.compare, lf.combine, lf.LogLikelihood])
def test_a_misspelt_keyword_gets_a_suggestion(function):
    with pytest.raises(lf.InputError, match="Did you mean 'last_pooled'"):
        function(simulate_pair(), last_poled=True)


def test_a_settings_file_changes_only_what_it_names_in_a_study(tmp_path):
    counts = simulate_cultures(
        [(f"m{index}", {}, {"genotype": ["WT", "KO"][index % 2]}) for index in range(4)]
    )
    config = tmp_path / "settings.toml"
    config.write_text("seed = 1\nstarts = 2\n")
    design = {"by": "genotype", "control": "WT", "jobs": 1}
    study = lf.study(counts, config=config, **design)
    assert study.settings == lf.Settings(seed=1, starts=2, jobs=1)

    saved = lf.fit(counts, "cyton2", lock={"div_time": 10}, epsilon=60, starts=2, jobs=1)
    study = lf.study(saved, config=config, **design)
    assert study.settings == replace(saved.settings, seed=1)

    config.write_text(lf.Settings(model="cyton2", starts=2).toml())  # names every setting
    study = lf.study(saved, config=config, **design)
    assert study.settings == lf.Settings(model="cyton2", starts=2, jobs=1)
