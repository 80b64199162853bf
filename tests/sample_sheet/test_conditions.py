"""The conditions, covariates and design line of sample sheets."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.analyses.count.design import summarise_design
from lymphofit.sample_sheet.reading import read_sample_sheet
from tests.assertions import raises_input_error


@pytest.fixture
def read_sheet(tmp_path):
    def read_rows(text, **overrides):
        """Read the lines of `text`, which `|` separates, after a column of files 0.fcs, 1.fcs..."""
        header, *rows = text.split("|")
        lines = [f"file,{header}", *(f"{index}.fcs,{row}" for index, row in enumerate(rows))]
        for index in range(len(rows)):
            (tmp_path / f"{index}.fcs").touch()
        (tmp_path / "samples.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_sample_sheet(tmp_path / "samples.csv", **overrides)

    return read_rows


def get_partition(sheet):
    """Return for each well the index of its condition, in order of appearance."""
    return pd.factorize(pd.Series([sample.condition for sample in sheet.samples]))[0].tolist()


@pytest.mark.parametrize(
    ("text", "overrides", "expected"),
    [
        ("condition,IL2|aCD3,0|aCD3,100", {}, [0, 1]),
        ("condition,IL2|aCD3,0|aCD3,100", {"ignore": "il2"}, [0, 0]),
        ("condition,notes|aCD3,clog|aCD3,", {}, [0, 0]),
        ("condition,notes|aCD3,fresh|aCD3,thawed", {"factor": "notes"}, [0, 1]),
        ("mouse,drug|1,ctrl|2,ctrl|1,dex|2,dex", {}, [0, 1, 2, 3]),
        ("mouse,time|1,24|2,24|3,48|4,48", {}, [0, 0, 0, 0]),
        ("tube|IL2|IL4|PHA", {}, [0, 1, 2]),
        ("tube|tube1|tube2|Tube 3|A4", {}, [0, 0, 0, 0]),
        ("donor,replicate|D1,1|D1,2|D2,1|D2,2", {"ignore": "donor"}, [0, 0, 0, 0]),
        ("donor,replicate|D1,1|D1,2|D2,1|D2,2", {"factor": "replicate"}, [0, 1, 2, 3]),
        ("dose,unit|1,nM|1,uM|1,uM", {}, [0, 1, 1]),
        ("condition,donor,role|a,D1,|b,D2,|us,D1,unstim|us,D2,unstim", {}, [0, 1, 2, 3]),
    ],
)
def test_wells_are_pooled_only_across_known_or_ignored_columns(
    read_sheet, text, overrides, expected
):
    assert get_partition(read_sheet(text, **overrides)) == expected


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.from_regex("[xqz][a-z]{2,6}[0-9]?", fullmatch=True),
    st.permutations(
        [(donor, ratio) for donor in ("D1", "D2") for ratio in ("0:1", "1:4", "1:1")] * 2
    ),
)
def test_factor_is_kept_under_any_heading_and_order(read_sheet, heading, wells):
    sheet = read_sheet("|".join([f"donor,{heading}", *map(",".join, wells)]))
    covariates = sheet.covariates.loc[[sample.condition for sample in sheet.samples]]
    assert [*covariates[["donor", heading]].itertuples(index=False)] == wells


def test_labels_typed_once_fill_down_but_roles_do_not(read_sheet):
    header, block = "donor,time,stain,treg,role", "{0},96,{0},0:1,unstim|{1},0:1,|{1},1:4,"
    typed_once = read_sheet("|".join([header, *(block.format(d, ",,") for d in ("D1", "D2"))]))
    filled = read_sheet("|".join([header, *(block.format(d, f"{d},96,{d}") for d in ("D1", "D2"))]))
    assert typed_once.samples == filled.samples
    assert [sample.is_control for sample in filled.samples] == [True, False, False] * 2


def test_controls_keep_their_own_role_and_labels(read_sheet):
    sheet = read_sheet("antigen,role|PHA,|medium,Unstimulated|none,unlabelled")
    expected = [["PHA", ""], ["medium", "unstimulated"], ["none", "unlabelled"]]
    assert sheet.covariates.fillna("").to_numpy().tolist() == expected


def test_control_at_time0_gives_its_course_no_role(read_sheet):
    sheet = read_sheet("condition,time,role,IL2|aCD3,0,undivided,0|aCD3,48,,10")
    assert sheet.covariates.to_dict("list") == {"IL2": [10]}


def test_sheet_without_times_or_roles_is_one_harvest_with_its_named_control(read_sheet):
    samples = read_sheet("condition|low|unstimulated").samples
    assert [(sample.has_time, sample.is_control) for sample in samples] == [
        (False, False),
        (False, True),
    ]


def test_sheet_without_times_is_rejected_if_its_files_name_several(tmp_path):
    files = [tmp_path / name for name in ("WT_24h.fcs", "WT_48h.fcs")]
    for file in files:
        file.touch()
    with raises_input_error("sheet.missing_time", "24, 48"):
        read_sample_sheet(pd.DataFrame({"file": map(str, files)}))


def test_unknown_override_is_rejected(read_sheet):
    with raises_input_error("unknown_name", "'donor'"):
        read_sheet("donor|D1", ignore="donr")


def test_design_states_what_was_pooled_and_left_out(read_sheet):
    text = "IL2,lot,role,exclude|0,a,unstim,clog|0,a,,|0,b,,|10,a,,|0,a,unstim,"
    values = summarise_design(read_sheet(text, ignore="lot")).values
    assert (values["well_count"], values["level_counts"]) == (3, {"IL2": 2})
    assert (values["replicate_range"], values["pooled_columns"]) == ((1, 2), ["lot"])
    assert (values["controls"], values["excluded"]) == (["4.fcs"], ["0.fcs"])


def test_overrides_are_saved_and_roles_reach_the_counts(shared, tmp_path):
    directory = shared / "faults/designs/count"
    sheet, options = directory / "il2_column.csv", {"gates": directory / "gates.toml", "jobs": 1}
    pooled = lf.count(sheet, "CTV", ignore="IL2", whole_wells=True, **options)
    (tmp_path / "settings.toml").write_bytes(pooled.settings.toml())
    counts = lf.count(sheet, config=tmp_path / "settings.toml", jobs=1).counts
    roles = counts.fillna("").groupby("condition")["role"].first().to_dict()
    assert roles == {"aCD3": "", "unstim": "undivided"}
