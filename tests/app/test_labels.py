"""The app names its own controls and pages where the library refers to a setting or a command."""

import ast
from pathlib import Path

import pytest

import lymphofit as lf
from lymphofit.app.jobs import format_error
from lymphofit.app.labels import format_app_label
from lymphofit.app.state.selection import draft_count
from lymphofit.errors import InputError
from lymphofit.labels import Command, Setting, format_cli_label
from tests.app.editing import import_files, run_draft

# The settings of operations that no page performs.
UNREACHABLE_SETTINGS = {"folder", "overwrite", "port", "times", "values", "workspace"}


def iterate_references():
    """Yield each `Setting` and `Command` with a literal name, outside the command line's code."""
    root, types = Path(lf.__file__).parent, {"Setting": Setting, "Command": Command}
    for path in set(root.rglob("*.py")) - set(root.glob("cli/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name(name), [ast.Constant(), *_] as arguments) if name in types:
                    yield types[name](*map(evaluate_argument, arguments))


def evaluate_argument(node):
    try:
        return ast.literal_eval(node)
    except ValueError:
        return "value"


def test_every_reachable_reference_has_an_app_label():
    references = iterate_references()
    unlabelled = {ref.name for ref in references if format_app_label(ref) == format_cli_label(ref)}
    assert unlabelled == UNREACHABLE_SETTINGS


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        (Command("compare"), "the Compare page"),
        (Setting("generation0", {"FILE": "INTENSITY"}), "the tab “Generation 0”"),
        (Setting("last_pooled", True), "Yes at “The last generation holds later ones”"),
        (Setting("last_pooled", False), "No at “The last generation holds later ones”"),
        (Setting("adjust", ()), "no tick at “Allow for days and batches”"),
        (Setting("model", "cyton2-plus"), "the model Cyton2+"),
        (Setting("within", "IL-2"), "“Separately within each” set to IL-2"),
    ],
)
def test_label_depends_on_the_recommended_value(reference, expected):
    assert format_app_label(reference) == expected


def test_error_is_relabelled_but_user_text_is_not():
    error = InputError("No channel is named '--dye'.", t"Check {Setting('dye')}.")
    assert format_error(error) == "No channel is named '--dye'. Check “Division dye”."


def test_report_uses_app_labels(editor, raw_files):
    import_files(editor, {name: raw_files[name] for name in raw_files if name != "gates.toml"})
    (message,) = run_draft(editor, draft_count).report.verdict.select("count.ungated")
    assert "“Suggest gates”" in message.text
