"""A spreadsheet-like editor for the sample sheet and the design table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any

from htmltools import HTML, Tag, TagChild, tags

from lymphofit.app import widgets
from lymphofit.app.controls import (
    LINK,
    SECONDARY,
    add_label,
    build_id,
    render_button,
    render_view_select,
)
from lymphofit.app.jobs import Handler
from lymphofit.app.session import Session
from lymphofit.app.state.grid import CellGrid
from lymphofit.files.tables import normalise_heading

_ROWS_PER_PAGE = 200  # browsers are slow with many more inputs
_FIRST_ROW_NUMBER = 2  # as in error messages, where the headings are row 1
_MIN_WIDTH, _MAX_WIDTH = 4, 48  # characters
_BLANK_ROW = CellGrid(("",), (("",),))
_HELP = "Type, or paste a block of cells from a spreadsheet. ↓ fills a column's gaps from above."


@dataclass(frozen=True)
class GridEditor:
    """`get_grid` is called again for each edit. `set_grid(None)` restores the drafted table."""

    session: Session
    id: str
    get_grid: Callable[[], CellGrid]
    set_grid: Handler
    choices_by_heading: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def render(self) -> Tag:
        session, grid = self.session, self.get_grid()
        rows, pager = self._paginate_rows(len(grid.rows))
        columns = zip(grid.headings, *grid.rows, strict=True)
        widths = [min(max(_MIN_WIDTH, *map(len, column)), _MAX_WIDTH) for column in columns]
        headings = [self._render_heading(index, name) for index, name in enumerate(grid.headings)]
        table = tags.table(
            session.bind(self.id, lambda cells: self._edit_grid(CellGrid.paste_block, **cells)),
            tags.thead(tags.tr(tags.th(), headings, tags.th())),
            tags.tbody([self._render_row(grid, row, widths) for row in rows]),
        )
        add = session.bind(build_id(self.id, "add"), partial(self._edit_grid, CellGrid.add_column))
        tools = widgets.render_button_row(
            tags.input(add, value="", placeholder="Add a column…", aria_label="Add a column"),
            self._render_button("Add a row", "", CellGrid.append_rows, _BLANK_ROW),
            pager,
            widgets.render_hint(_HELP),
        )
        bulk_edit = self._render_bulk_edit(grid)
        return tags.div(tools, bulk_edit, tags.div(table, class_="grid"), class_="editor")

    def render_origin(self, is_edited: bool, source: str) -> Tag:
        """Return a link that discards the edits, or a warning that `source` gave the draft."""
        if not is_edited:
            return widgets.render_warning(
                f"This is a draft from the names of the {source}. Check it."
            )
        label, reset = "Start again from the draft", partial(self.set_grid, None)
        return widgets.render_hint(render_button(self.session, label, reset, LINK))

    def _edit_grid(self, update: Callable[..., CellGrid], *args: Any, **kwargs: Any) -> None:
        self.set_grid(update(self.get_grid(), *args, **kwargs))

    def _render_button(
        self, title: str, icon: str, update: Callable[..., CellGrid], *args: Any
    ) -> Tag:
        """Return a button that applies `update(grid, *args)`, displayed as `icon` if any."""
        action, style = partial(self._edit_grid, update, *args), LINK if icon else SECONDARY
        id, labels = build_id(self.id, title), {"title": title, "aria_label": title}
        return render_button(self.session, icon or title, action, style, id, **labels)

    def _render_heading(self, index: int, name: str) -> Tag:
        rename = partial(self._edit_grid, CellGrid.rename_column, index)
        binding = self.session.bind(build_id(self.id, index), rename)
        width = max(_MIN_WIDTH, len(name) - 1)
        box = tags.input(binding, value=name, size=width, aria_label=f"Heading {index + 1}")
        fill = self._render_button(
            f"Fill the gaps in {name} from above", "↓", CellGrid.fill_down, index
        )
        remove = self._render_button(
            f"Remove the column {name}", "×", CellGrid.remove_column, index
        )
        return tags.th(tags.div(box, fill, remove))

    def _render_row(self, grid: CellGrid, row: int, widths: Sequence[int]) -> Tag:
        number = row + _FIRST_ROW_NUMBER
        cells = HTML("".join(self._format_cell(grid, row, *column) for column in enumerate(widths)))
        remove = self._render_button(f"Remove row {number}", "×", CellGrid.filter_rows, row.__ne__)
        return tags.tr(tags.th(number), cells, tags.td(remove))

    def _format_cell(self, grid: CellGrid, row: int, column: int, width: int) -> str:
        """Return HTML text, since thousands of `Tag` objects would be slow."""
        heading, value = grid.headings[column], grid.rows[row][column]
        label = f"{escape(heading)}, row {row + _FIRST_ROW_NUMBER}"
        attributes = f'data-cell="{row} {column}" aria-label="{label}"'
        if (choices := self.choices_by_heading.get(normalise_heading(heading))) is None:
            return f'<td><input {attributes} size="{width}" value="{escape(value)}"></td>'
        options = (
            f'<option value="{escape(text)}"{" selected" * (text == value)}>{escape(text)}</option>'
            for text in dict.fromkeys([*choices, value])
        )
        return f"<td><select {attributes}>{''.join(options)}</select></td>"

    def _render_bulk_edit(self, grid: CellGrid) -> Tag:
        """Return the form for `CellGrid.fill_where`, which merges groups or labels files."""
        session, id = self.session, self.id
        source, source_menu = render_view_select(session, "Where", f"{id} where", grid.headings)
        target, target_menu = render_view_select(session, "set", f"{id} set", grid.headings)

        def render_input(label: str) -> Tag:
            binding = session.bind(build_id(id, label), session.make_view_handler((id, label)))
            return add_label(
                label, tags.input(binding, value=session.view.get((id, label), ""), size=10)
            )

        def fill_rows(grid: CellGrid) -> CellGrid:
            substring, value = (
                session.view.get((id, key), "").strip() for key in ("contains", "to")
            )
            return grid.fill_where(source, substring, target, value)

        fields = source_menu, render_input("contains"), target_menu, render_input("to")
        form = tags.div(fields, self._render_button("Set them", "", fill_rows), class_="inline")
        return widgets.render_details(f"{id}-bulk-edit", "Set many rows at once", form)

    def _paginate_rows(self, row_count: int) -> tuple[range, TagChild]:
        """Return the indices of the displayed rows, and the menu of pages if there are several."""
        if row_count <= _ROWS_PER_PAGE:
            return range(row_count), None
        numbers = range(_FIRST_ROW_NUMBER, _FIRST_ROW_NUMBER + row_count)
        pages = {
            str(start): f"{numbers[start]} to {numbers[start:][:_ROWS_PER_PAGE][-1]}"
            for start in range(0, row_count, _ROWS_PER_PAGE)
        }
        start, menu = render_view_select(self.session, "Rows", self.id, pages)
        return range(int(start), row_count)[:_ROWS_PER_PAGE], tags.div(menu, class_="inline")
