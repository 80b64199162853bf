"""Each faulty design in `../shared/faults/designs` gives its right answer, or names its cause.

Expected values are those of that directory's README. Its rows on gates, disks and file sizes are
not about designs.
"""

import shlex
from pathlib import Path

import pandas as pd
import pytest

import lymphofit as lf

GROUPS = "--by group --control healthy"
GENOTYPES = "--by genotype --control WT"
DYE = "--dye CTV --gates count/gates.toml"
SIX = f"study six.csv {GROUPS} --design"
NO_DIFFERENCE = "No difference between patient and healthy"

QUESTIONS = [
    (f"{SIX} design_donor_once.csv", "only one donor"),
    (f"{SIX} design_date_once.csv", "--ignore date"),
    (f"{SIX} design_date_spellings.csv", "--ignore date"),
    (f"{SIX} design_pbmc_donor.csv", "only one PBMC donor"),
    (f"{SIX} design_stim.csv", "--ignore stim"),
    (f"{SIX} design_site.csv", "--ignore site"),
    (f"study known_day.csv {GROUPS}", "--ignore day"),
    (f"study donor_pasted_twice.csv {GROUPS}", "Copied cultures"),
    (f"count count/donors {DYE} --out OUT", "days of one culture or separate donors"),
    ("combine combine_medium.csv", "--ignore IL2"),
    ("sheet count/donors --cells count/cells_per_ml.csv --out OUT.csv", "'cells/mL'"),
]
ANSWERS = [
    (f"study condition_pooled.csv {GROUPS}", [NO_DIFFERENCE, "Each condition has its own"]),
    (f"{SIX} design_exclude.csv", ["5 cultures, unpaired", "Left out: 'S3'"]),
    (f"{SIX} design_plain.csv --config known_seed.toml", ["Cyton2+"]),
    (f"study mice_123.csv {GENOTYPES}", ["6 mice, unpaired", "dividing for longer"]),
    (f"study mice_per_experiment.csv {GENOTYPES}", ["12 mice, unpaired"]),
    (f"study mouse_1_10.csv {GENOTYPES}", ["6 mice, unpaired"]),
    (f"study copies/*.csv {GROUPS}", [NO_DIFFERENCE, "4 cultures, unpaired"]),
    (f"study study_hides_checks.csv {GROUPS}", ["p1x at 64 h"]),
    (f"study scale_cells.csv scale_thousands.csv {GROUPS}", [NO_DIFFERENCE]),
    ("study two_files_a.csv two_files_b.csv --dose 'dose (nM)'", ["No change with the dose"]),
    ("combine combine_plate_bound.csv", ["dex and plate-bound aCD3"]),
    ("combine known_drug_D.csv", ["combination of C and D"]),
    ("fit known_percent_low.csv", ["read as shares"]),
    ("convert known_convert_7plus.csv", [",7+,"]),
    ("design names.csv", ["ABT-199", "ABT-737", "2-DG", "1:4"]),
    ("sheet count/r848 --out OUT.csv", ["conditions R837, R848"]),
    ("sheet count/donors --cells count/cells_total_live.csv --out OUT.csv", ["from 'live cells'"]),
]
# The file, its ratios of the time to death at the top dose, and its EC50.
DOSE_SERIES = [
    ("condition_two_drugs", [0.60, 1.62], None),
    ("untreated_and_dmso", [1.0], None),
    ("dose_unit_column", [0.62], 80),
    ("dose_none", [0.62], 8),
    *[(name, [0.62], None) for name in ("dose_ratio", "dose_iu", "dose_dmso_percent")],
    *[(name, [0.62], None) for name in ("known_veh", "known_mock")],
]


@pytest.fixture
def run_line(run, shared, monkeypatch, tmp_path):
    """Run a command line in the directory of faults. `OUT` stands for `tmp_path / "out"`."""
    monkeypatch.chdir(shared / "faults/designs")

    def run_command_line(line, *extra_arguments):
        arguments = []
        for word in shlex.split(line):
            paths = sorted(Path().glob(word)) if "*" in word else [word]
            arguments += [tmp_path / word.lower()] if word.startswith("OUT") else paths
        if arguments[0] in ("study", "combine", "fit"):
            arguments += ["--starts", 2, "--jobs", 1]
        return run(*arguments, *extra_arguments)

    return run_command_line


@pytest.mark.parametrize(("line", "cause"), QUESTIONS)
def test_ambiguous_input_is_refused_with_its_cause(run_line, line, cause):
    outcome = run_line(line)
    assert outcome.code == 2
    assert cause in outcome.err


@pytest.mark.parametrize(("line", "phrases"), ANSWERS)
def test_unambiguous_input_gives_its_answer(run_line, line, phrases):
    outcome = run_line(line)
    assert outcome.code == 0, outcome.err
    text = " ".join((outcome.out + outcome.err).split())
    assert [phrase for phrase in phrases if phrase not in text] == [], text


@pytest.mark.parametrize(("name", "ratios", "ec50"), DOSE_SERIES)
def test_dose_series_gives_its_effect_on_death(shared, name, ratios, ec50):
    doses = lf.study(shared / f"faults/designs/{name}.csv", dose="dose", starts=2, jobs=1).doses
    death = doses[doses["parameter"] == "die_median"]
    assert death["ratio"].tolist() == pytest.approx(ratios, rel=0.08)
    assert ec50 is None or death["ec50_lower"].item() < ec50 < death["ec50_upper"].item()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("exclude.csv", [0.82]),
        *[(source, [0.18, 0.82]) for source in ("minus", "il2_column.csv", "no_time.csv")],
    ],
)
def test_count_keeps_tubes_apart(run_line, tmp_path, source, expected):
    outcome = run_line(f"count count/{source} {DYE} --out OUT")
    assert outcome.code == 0, outcome.err
    indices = pd.read_csv(tmp_path / "out/indices.csv")
    frequencies = indices.query("statistic == 'fraction_divided' and estimate > 0.01")["estimate"]
    assert sorted(frequencies) == pytest.approx(expected, abs=0.03)


def test_unstimulated_wells_stay_out_of_the_dose_control(run_line, tmp_path):
    run_line("count known_role/samples.csv --dye CTV --gates known_role/gates.toml --out OUT")
    outcome = run_line("study --dose dose", tmp_path / "out/counts.csv")
    assert outcome.out.startswith("No change with the dose")
