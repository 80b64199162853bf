"""The files of an assay's report."""

from collections.abc import Sequence

import pandas as pd

from lymphofit.analyses.assay.events import AssayEvents
from lymphofit.analyses.assay.report.strata import Stratum
from lymphofit.analyses.assay.report.workbook import iterate_prism_tables
from lymphofit.analyses.assay.result import AssayResult, join_populations
from lymphofit.analyses.count.report.page import collect_count_tables
from lymphofit.files.spreadsheets import encode_csv, encode_workbook
from lymphofit.labels import Labels
from lymphofit.report.page import encode_result_json

_ALWAYS_WRITTEN = ("indices", "responses", "estimates", "means")


def _collect_tables(result: AssayResult) -> dict[str, pd.DataFrame]:
    """Return the assay's own tables by name, less the optional ones that are empty."""
    names = (
        "effects",
        "doses",
        "responses",
        "titrations",
        "means",
        "estimates",
        "indices",
        "subsets",
    )
    tables = {name: getattr(result, name) for name in names}
    return {
        name: table
        for name, table in tables.items()
        if table is not None and (len(table) or name in _ALWAYS_WRITTEN)
    }


def encode_files(
    result: AssayResult, strata: Sequence[Stratum], labels: Labels
) -> dict[str, bytes]:
    """Return the files of `count` for all populations, and the assay's own."""
    tables = _collect_tables(result)
    content = {
        "kind": "assay",
        "question": result.contrast_settings._asdict(),
        "statistic": result.statistic,
        "responder_rule": vars(result.rule),
        "populations": list(result.populations),
        "verdict": result.verdict.relabel(labels).to_dict(),
    }
    return {
        **_encode_count_files(result, labels),
        **{f"{name}.csv": encode_csv(table) for name, table in tables.items()},
        "results.xlsx": encode_workbook(tables | dict(iterate_prism_tables(strata))),
        "result.json": encode_result_json(content, enc_hook=lambda number: number.item()),
    }


def _encode_count_files(result: AssayResult, labels: Labels) -> dict[str, bytes]:
    if not isinstance(events := result.source, AssayEvents):
        return {}
    by_file: dict[str, dict[str, pd.DataFrame]] = {}
    for population, counts in result.counts.items():
        for name, table in collect_count_tables(counts, labels).items():
            by_file.setdefault(name, {})[population] = table
    has_several = len(result.counts) > 1
    files = {
        name: encode_csv(join_populations(tables) if has_several else next(iter(tables.values())))
        for name, tables in by_file.items()
    }
    files["settings.toml"] = events.settings.toml()
    if events.suggestion:
        files["gates.toml"] = events.suggestion.gates.to_toml()
    return files
