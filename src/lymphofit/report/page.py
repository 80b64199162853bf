"""A report: a verdict, sections of text, tables and figures, and the files that go with it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import pandas as pd

from lymphofit.files.output_directory import write_directory
from lymphofit.files.paths import build_file_stem
from lymphofit.formatting import format_table_value
from lymphofit.parallel import run_tasks
from lymphofit.report.blocks import Section
from lymphofit.report.figure import Figure
from lymphofit.report.provenance import Provenance
from lymphofit.report.result import Result
from lymphofit.report.scripts import load_vega_script
from lymphofit.report.verdict import Verdict


@dataclass(frozen=True, repr=False)
class Report(Result):
    """A page, with `result.json` and the tables in `files`, where None marks an omitted one."""

    title: str
    verdict: Verdict
    sections: Sequence[Section]
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]

    def attach_command(self, command: Sequence[str], inputs: Iterable[Path] = ()) -> Report:
        """Return a copy that shows the arguments `command`, and never overwrites `inputs`."""
        paths = [*self.provenance.inputs, *inputs]
        return replace(self, provenance=replace(self.provenance, command=command, inputs=paths))

    def html(self) -> str:
        """Render the report.

        Returns
        -------
        str
            One HTML page that needs no other file and no internet connection.
        """
        sections = [*self.sections, self.provenance.build_section()]
        page = _load_templates().get_template("report.html")
        return page.render(report=self, sections=sections, vega=load_vega_script())

    def render_figures(self, formats: Iterable[str], jobs: int | None = None) -> dict[str, bytes]:
        formats = [format.lower() for format in formats]
        figures = self.figures if formats else []
        rendered = run_tasks(
            partial(Figure.render_formats, formats=formats), figures, jobs, portable=True
        )
        digits = max(2, len(str(len(figures))))
        return {
            f"{number:0{digits}}-{build_file_stem(figure.title)}.{format}": content
            for number, (figure, contents) in enumerate(
                zip(figures, rendered, strict=True), start=1
            )
            for format, content in contents.items()
        }

    def save(
        self,
        folder: str | PathLike[str],
        *,
        overwrite: bool = False,
        figures: Iterable[str] = (),
        jobs: int | None = None,
    ) -> None:
        """Write `report.html`, `result.json` and the tables, all or none.

        Parameters
        ----------
        folder
            The output directory.
        overwrite
            Whether to replace earlier results there. The user's own files are never replaced.
        figures
            Formats in which to export every figure: "svg", "pdf" or "png".
        jobs
            The number of cores that export figures. The default is all.
        """
        files = {name: content for name, content in self.files.items() if content is not None}
        files["report.html"] = self.html().encode()
        rendered = self.render_figures([figures] if isinstance(figures, str) else figures, jobs)
        files |= {f"report-figures/{name}": content for name, content in rendered.items()}
        write_directory(Path(folder), files, overwrite, self.provenance.inputs)

    def __repr__(self) -> str:
        return f"{self.title}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        """Embed the page in an iframe, to isolate its styles and scripts from the notebook's."""
        size = "width: 100%; height: 45rem; border: 0; background: white"
        return f'<iframe srcdoc="{escape(self.html())}" style="{size}"></iframe>'


def encode_result_json(
    content: Mapping[str, object], enc_hook: Callable[[Any], Any] | None = None
) -> bytes:
    """Encode the `result.json` of a result that `load` does not open."""
    encoded = msgspec.json.encode({"format_version": 1, **content}, enc_hook=enc_hook)
    return msgspec.json.format(encoded)


def render_sections(sections: Sequence[Section]) -> str:
    """Render `sections` for a page that has `report.css`, `report.js` and the Vega script."""
    return _load_templates().get_template("sections.html").render(sections=sections)


def _render_rows(rows: pd.DataFrame) -> str:
    """Render a table's body. A template would take seconds for a thousand conditions."""
    columns = []
    for _, column in rows.items():
        tag = '<td class="number">' if column.dtype.kind in "iuf" else "<td>"
        columns.append(
            [f"{tag}{escape(format_table_value(cell))}</td>" for cell in column.tolist()]
        )
    return "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))


@cache
def _load_templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lymphofit.report"), autoescape=True, trim_blocks=True
    )
    templates.filters["rows"] = _render_rows
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates
