"""The blocks of a page, other than figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from lymphofit.report.figure import Figure


@dataclass(frozen=True)
class Table:
    """A sortable table of `rows`. A long one scrolls, and gets a filter."""

    rows: pd.DataFrame
    caption: str = ""
    inline: bool = False  # whether it is narrow enough to share a row with figures


@dataclass(frozen=True)
class Facts:
    """A definition list: short texts by heading."""

    entries: Mapping[str, str]


@dataclass(frozen=True)
class Code:
    """Preformatted text."""

    text: str


@dataclass(frozen=True)
class Section:
    """Blocks in reading order; a string is a paragraph. A `collapsed` section opens on a click.

    Many sections within one, as for conditions or wells, get a search box.
    """

    title: str
    blocks: Sequence[Block]
    collapsed: bool = False
    remark: str = ""  # beside the title, so that it can be read while the section is collapsed

    @property
    def figures(self) -> Iterator[Figure]:
        for block in self.blocks:
            if isinstance(block, Section):
                yield from block.figures
            elif isinstance(block, Figure):
                yield block


Block = str | Table | Facts | Code | Figure | Section
