"""A dropped settings file changes only what it names, and a dropped fit keeps its pooling."""

import lymphofit as lf
from lymphofit.analyses.count.settings import CountSettings
from lymphofit.app.state import selection
from tests.app.editing import import_files
from tests.experiments import simulate_condition, simulate_pair


def import_file(editor, name, content):
    assert import_files(editor, {name: content}).errors == []


def test_fit_settings_change_only_the_named_choices(editor):
    import_file(editor, "counts.csv", simulate_pair().to_csv(index=False).encode())
    import_file(
        editor, "first.toml", b'model = "cyton2"\ncontrol = "a"\nbeta = 1.5\nlock = {n0 = 9}'
    )
    import_file(editor, "second.toml", b"seed = 1")
    expected = lf.Settings(model="cyton2", control="a", beta=1.5, lock={"n0": 9}, seed=1)
    assert selection.draft_fit(editor.state, editor.store).config == expected
    import_file(editor, "complete.toml", lf.Settings().toml().encode())
    assert selection.draft_fit(editor.state, editor.store).config == lf.Settings()


def test_count_settings_change_only_the_named_choices(editor):
    import_file(editor, "first.toml", b'dye = "CTV"\nlast_generation = 5\ncompensate = false')
    import_file(editor, "second.toml", b'dye = "CFSE"')
    assert (editor.state.counting.dye, editor.state.counting.last_generation) == ("CFSE", 5)
    assert not editor.state.gating.compensate
    import_file(editor, "complete.toml", CountSettings(dye="CTV").toml())
    assert editor.state.counting.last_generation is None and editor.state.gating.compensate


def test_saved_fit_keeps_its_pooled_generation(editor):
    import_file(
        editor, "result.json", lf.fit(simulate_condition(), "cyton2", starts=2, jobs=1).to_json()
    )
    assert editor.state.read_experiment(editor.store).pooled == {"a"}
