"""The base of all results, which display as a verdict above one short table."""

import textwrap
from typing import TYPE_CHECKING

from lymphofit.formatting import format_table_value
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.verdict import Verdict

if TYPE_CHECKING:
    import pandas as pd

_MIN_WRAP_WIDTH = 12  # characters; a shorter heading stays on one line
_MAX_ROW_COUNT = 60  # about one terminal window; the result's tables hold the rest


class Result:
    """Displays itself in a terminal or a notebook. A subclass provides `verdict`."""

    @property
    def summary(self) -> Verdict:
        """The full verdict. Only a mode check's `verdict` differs from it, being one word."""
        return self.verdict  # type: ignore[attr-defined]  # a field or a property of each result

    def build_summary_table(self) -> pd.DataFrame | None:
        """Return the table to display under the verdict, if there is one."""
        return None

    def format_summary(self, labels: Labels = format_python_label) -> str:
        """Return the verdict and the table as plain text, naming settings with `labels`."""
        table, footer = self._truncate_summary_table()
        rows = "" if table is None else _format_table(table)
        return "\n\n".join(filter(None, [str(self.summary.relabel(labels)), rows, footer]))

    def __repr__(self) -> str:
        return self.format_summary()

    def _repr_html_(self) -> str:
        table, footer = self._truncate_summary_table()
        if table is None:
            return self.summary._repr_html_()
        rows = table.astype(object).map(format_table_value).to_html(index=False, border=0)
        return self.summary._repr_html_() + rows + footer

    def _truncate_summary_table(self) -> tuple[pd.DataFrame | None, str]:
        table = self.build_summary_table()
        if table is None or table.empty:
            return None, ""
        footer = f"These are the first {_MAX_ROW_COUNT} of {len(table):,} rows."
        return table.head(_MAX_ROW_COUNT), footer if len(table) > _MAX_ROW_COUNT else ""


def _format_table(table: pd.DataFrame) -> str:
    """Align `table` for a terminal, wrapping long headings to the width of their cells."""
    columns = []
    for heading, column in table.items():
        cells = [format_table_value(cell) for cell in column.tolist()]
        width = max(_MIN_WRAP_WIDTH, *map(len, [*cells, *str(heading).split()]))
        lines = textwrap.wrap(str(heading), width, break_on_hyphens=False)
        width = max(map(len, [*lines, *cells]))
        pad = str.rjust if column.dtype.kind in "iuf" else str.ljust
        columns.append([pad(text, width) for text in (*lines, "-" * width, *cells)])
    height = max(map(len, columns))
    columns = [[" " * len(lines[-1])] * (height - len(lines)) + lines for lines in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
