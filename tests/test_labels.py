import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.errors import InputError
from lymphofit.labels import Command, Setting, format_cli_label, join_text, render_text


@pytest.mark.parametrize(
    ("reference", "python_label", "cli_label"),
    [
        (Setting("dye"), "dye=", "--dye"),
        (Setting("model", "cyton"), "model='cyton'", "--model cyton"),
        (Setting("insist", True), "insist=True", "--insist"),
        (Setting("share_n0", False), "share_n0=False", "--no-share-n0"),
        (Setting("seed", 0), "seed=0", "--seed 0"),
        (Setting("lock", {"n0": 1}), "lock={'n0': 1}", "--lock n0=1"),
        (Setting("markers", ["a", "b"]), "markers=['a', 'b']", "--marker a --marker b"),
        (Setting("adjust", []), "adjust=[]", "--adjust none"),
        (Command("gate"), "`lf.suggest_gates`", "`lymphofit gate`"),
    ],
)
def test_reference_has_a_label_in_each_interface(reference, python_label, cli_label):
    text = join_text(["Try", "", t"{t'{reference}'}."])
    assert render_text(text) == f"Try {python_label}."
    assert render_text(text, format_cli_label) == f"Try {cli_label}."


@given(st.text(), st.floats())
def test_template_formats_values_as_an_f_string_does(name, number):
    assert render_text(t"{name} {name!r} {number:.3g}") == f"{name} {name!r} {number:.3g}"


def test_user_text_that_resembles_an_option_is_not_relabelled():
    name = "--dye"
    assert render_text(t"{name} is not {Setting('dye')}") == "--dye is not dye="


def test_error_keeps_its_code_and_references_across_processes():
    error = InputError("No dye.", t"Give {Setting('dye')}.", code="no_dye", file="a.csv")
    restored = pickle.loads(pickle.dumps(error))
    assert (restored.code, str(restored)) == ("no_dye", "a.csv: No dye. Give dye=.")
    assert restored.render(format_cli_label) == "a.csv: No dye. Give --dye."
