"""Tables of one line to a row, so that they can be read by eye and by grep."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from adapters.terminal.output import Part, Style, note, one_line, say, width

MAX_ROWS = 200
_WIDEST = 200
_GAP = "  "


def print_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[Part]],
    *,
    whole: Collection[str] = (),
    below: Sequence[str] = (),
) -> None:
    """To fit a terminal the widest columns are cut, but never those named in `whole`.

    `below` gives each row a second line, for a text that found no room beside it.
    """
    cells = [[_cell((header, "dim")) for header in headers], *([*map(_cell, row)] for row in rows)]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    if room := width():
        cuttable = [index for index, header in enumerate(headers) if header not in whole]
        widths = _fitted(widths, cuttable, room - len(_GAP) * (len(widths) - 1))
    for row, second in zip_longest(cells, ["", *below]):
        while row and not row[-1][0]:
            row.pop()
        parts: list[tuple[str, Style]] = [
            (_sized(text, size) + _GAP, style)
            for (text, style), size in zip(row, widths, strict=False)
        ]
        say(*parts[:-1], *((text.rstrip(), style) for text, style in parts[-1:]))
        if second:
            indent = " " * widths[0] + _GAP
            say(indent, (_sized(_cell(second)[0], (room or _WIDEST) - len(indent)).rstrip(), "dim"))


def natural_width(headers: Sequence[str], rows: Sequence[Sequence[Part]]) -> int:
    columns = zip(headers, *rows, strict=True)
    return sum(max(cell_len(_cell(c)[0]) for c in column) + len(_GAP) for column in columns)


def note_rest(shown: int, total: int, remedy: str) -> None:
    if total > shown:
        note((f"… and {total - shown:,} more. {remedy}", "dim"))


def _cell(part: Part) -> tuple[str, Style]:
    if isinstance(part, str):
        return _cell((part, ""))
    text, style = part
    return one_line(text[:_WIDEST]) + "…" * (len(text) > _WIDEST), style


def _fitted(widths: list[int], cuttable: list[int], room: int) -> list[int]:
    while cuttable and sum(widths) > room:
        widest = max(cuttable, key=widths.__getitem__)
        if widths[widest] <= 8:
            break
        widths[widest] -= 1
    return widths


def _sized(text: str, size: int) -> str:
    if cell_len(text) > size:
        return set_cell_size(text, size - 1) + "…"
    return set_cell_size(text, size)
