"""A table that is refreshed under the cursor, fits its width, and says when it is empty."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.coordinate import Coordinate
from textual.widgets import DataTable, Static

from adapters.terminal.output import harmless, one_line
from adapters.tui.reads import PAGE_SIZE
from adapters.tui.rows import Columns, Rows

_LEAST_FOR_TEXT = 8


class Listing(Vertical):
    def __init__(self, name: str, columns: Columns, *, follows_top: bool = False) -> None:
        super().__init__(id=name)
        self.table: DataTable[Text] = DataTable(cursor_type="row", show_header=False)
        self.rows: Rows = {}
        self.page = self._total = 0
        self._columns, self._follows_top = columns, follows_top
        self._widths: list[int] = []
        self._empty = Static("Reading…", classes="empty", markup=False)

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.table

    @property
    def selected(self) -> str | None:
        keys = list(self.rows)
        return keys[min(self.table.cursor_row, len(keys) - 1)] if keys else None

    def fit_page(self, total: int) -> int:
        """The page to show, now that there are this many rows."""
        self._total = total
        self.page = max(0, min(self.page, (total - 1) // PAGE_SIZE))
        return self.page

    def turn(self, pages: int) -> None:
        before = self.page
        self.page += pages
        if self.fit_page(self._total) != before:
            self.table.move_cursor(row=0)

    def show(self, rows: Rows, title: str, if_empty: str) -> None:
        self.border_title = Content(one_line(title))
        first = self.page * PAGE_SIZE
        pages = f"{first + 1:,}–{first + len(rows):,} of {self._total:,} · < > turn the page"
        self.border_subtitle = Content(pages if self._total > PAGE_SIZE else "")
        self._empty.update(harmless(if_empty))
        self._empty.display, self.table.show_header = not rows, bool(rows)
        self._fill(rows)

    def on_resize(self) -> None:
        self._fill(self.rows)

    def _fill(self, rows: Rows) -> None:
        table, widths, before = self.table, self._fitted(rows), self.rows
        kept, index, scroll = self.selected, table.cursor_row, table.scroll_y
        self.rows = rows
        if list(rows) == list(before) and widths == self._widths:
            for y, (key, cells) in enumerate(rows.items()):
                for x, (new, old) in enumerate(zip(cells, before[key], strict=True)):
                    if (new.plain, new.style) != (old.plain, old.style):
                        table.update_cell_at(Coordinate(y, x), new)
            return
        self._widths = widths
        table.clear(columns=True)
        for label, width in zip(self._columns, widths, strict=True):
            table.add_column(label, width=width)
        for key, cells in rows.items():
            table.add_row(*cells, key=key)
        if kept in rows and (index or not self._follows_top):
            index = list(rows).index(kept)
        table.scroll_y = scroll
        table.move_cursor(row=index)

    def _fitted(self, rows: Rows) -> list[int]:
        room, widths = self.size.width, []
        stretch = max(1.0, room / 78)
        for x, (label, most) in enumerate(list(self._columns.items())[:-1]):
            widest = max((cells[x].cell_len for cells in rows.values()), default=0)
            widths.append(max(len(label), min(widest, int(most * stretch))))
        margins = 2 * len(self._columns) + 1
        return [*widths, max(room - sum(widths) - margins, _LEAST_FOR_TEXT)]
