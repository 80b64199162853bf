"""The overrides on the Groups page reach the analysis and its command."""

from functools import partial

from lymphofit.app.state.selection import draft_study
from tests.analyses.multifit.simulation import simulate_cultures
from tests.app.editing import import_files, run_draft
from tests.assertions import raises_input_error


def test_overrides_settle_a_question(editor):
    sites = {"healthy": "Oslo", "patient": "Bergen"}
    counts = simulate_cultures(
        (f"{group} {index}", {}, {"arm": group, "site": site})
        for group, site in sites.items()
        for index in range(2)
    )
    import_files(editor, {"a.csv": counts.to_csv(index=False).encode()})

    def run_study(**choices):
        studying = editor.state.studying.replace(by="arm", control="healthy", **choices)
        editor.commit("the choices", editor.state.replace(studying=studying))
        return run_draft(editor, partial(draft_study, "groups"))

    with raises_input_error("stats.confounded", "site"):
        run_study()
    result = run_study(ignore=("site",), paired="no")
    assert result.value.verdict.select("stats.design")[0].values["pooled"] == ["site"]
    assert "--ignore site" in str(result.command) and "--no-paired" in str(result.command)
