"""A readback on the terminal: problems first, then the agents, then the wake contexts."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from adapters.report import advice, outline, wording
from adapters.report.outline import Room
from adapters.terminal.output import Style, harmless, one_line, say, width
from adapters.terminal.words import age, short
from reactor.readback.digest import Digest
from reactor.readback.findings import Finding

ROOM = Room(findings=8, rows=8, ended=2, wakes=1, characters=200)

_PROMPT_LINES = 14
_WIDEST_NAME = 24
_LABEL = "    {:<9}"

Line = list[tuple[str, Style]]


def print_readback(digest: Digest, room: Room = ROOM) -> None:
    for line in _Layout(digest, room, width()).lines():
        say(*line)


def as_text(digest: Digest, room: Room = ROOM, columns: int | None = None) -> str:
    lines = _Layout(digest, room, columns).lines()
    return "".join(harmless("".join(text for text, _ in line)) + "\n" for line in lines)


class _Layout:
    """Lines are cut to the terminal, or wrapped where the room has no limit on characters."""

    def __init__(self, digest: Digest, room: Room, columns: int | None) -> None:
        self._digest, self._room, self._columns = digest, room, columns

    def lines(self) -> Iterator[Line]:
        for line in self._parts():
            is_cut = self._columns and self._room.characters
            yield _fitted(line, self._columns or 0) if is_cut else line

    def _parts(self) -> Iterator[Line]:
        digest = self._digest
        if digest.is_summary:
            yield [(wording.title(digest), "bold")]
        else:
            style: Style = "yellow" if digest.count("unsure") else "green"
            style = "red" if digest.count("problem") else style
            headline, title = wording.headline(digest), wording.title(digest)
            if self._columns and len(f"{headline} · {title}") > self._columns:
                yield [(headline, style)]
                yield [(title, "dim")]
            else:
                yield [(headline, style), (f" · {title}", "dim")]
        for total in wording.totals(digest):
            yield from self._wrapped("", one_line(total), "")
        yield from self._comparison()
        if digest.is_summary:
            return
        for section in outline.sections(digest, self._room):
            style = "yellow" if section.category == "unsure" else "cyan"
            yield from _heading(section.title, "red" if section.is_problem else style)
            for finding in section.shown:
                yield from self._finding(finding)
            yield from _rest(section.rest)
            yield from self._wrapped("  ", section.note, "dim") if section.note else ()
        yield from self._unchecked()
        yield from self._forecast()
        yield from self._agents()
        yield from self._wakes()

    def _finding(self, finding: Finding) -> Iterator[Line]:
        work, as_of = finding.obligation, self._digest.as_of
        owes = f" {one_line(wording.owes(work))} for {age(work.opened_at, as_of)}"
        yield [(f"  {one_line(work.agent)}", "bold"), (owes, ""), (f" · {short(work.id)}", "dim")]
        for label, text in wording.facts(finding, as_of):
            yield from self._fact(label, text)

    def _fact(self, label: str, text: str) -> Iterator[Line]:
        lead, limit = _LABEL.format(label), self._room.characters
        text = wording.line(text, limit)
        if wording.is_command(label):
            yield from self._wrapped(lead, text, "")
        elif not wording.is_quotation(label):
            yield from self._wrapped(lead, text, "dim" if label == "next" else "yellow")
        elif limit and self._columns:
            yield [(lead, "dim"), (f"“{_cut(text, self._columns - len(lead) - 2)}”", "")]
        else:
            yield from self._wrapped(lead, f"“{text}”", "")

    def _unchecked(self) -> Iterator[Line]:
        if (unchecked := outline.unchecked(self._digest, self._room)).shown:
            yield from _heading(f"Unchecked claims ({unchecked.total:,})", "bold")
            yield from self._wrapped("  ", wording.UNCHECKED, "dim")
            for cells, claims in self._aligned([*map(wording.unchecked_cells, unchecked.shown)]):
                text = f"“{wording.line(claims, self._room.characters)}”"
                yield from self._wrapped(cells, text, "", same=True)
            yield from _rest(unchecked.rest)

    def _comparison(self) -> Iterator[Line]:
        if not self._digest.comparison:
            return
        title, totals = wording.compared(self._digest.comparison)
        yield from _heading(one_line(title), "bold")
        yield from self._wrapped("  ", totals, "")
        changed = outline.differences(self._digest, self._room)
        for difference in changed.shown:
            text = wording.line(difference.text or "", self._room.characters)
            name = one_line(difference.agent)
            yield [(f"  {name}", "bold"), (f" · {short(difference.id)} · ", "dim"), (text, "")]
            for label, side in zip(("before", "after"), wording.change(difference), strict=True):
                yield from self._fact(label, side)
        yield from _rest(changed.rest)

    def _forecast(self) -> Iterator[Line]:
        if not (outlook := self._digest.forecast):
            return
        yield from _heading(f"Forecast: {advice.headline(outlook).lower()}", "bold")
        if (risky := outline.at_risk(outlook, self._room)).shown:
            rows = [advice.HEADERS, *([short(f.id), *advice.cells(f)] for f in risky.shown)]
            for place, (cells, left) in enumerate(self._aligned(rows)):
                yield [(cells + left, "" if place else "dim")]
        yield from _rest(risky.rest)
        for alert in outlook.alerts[: self._room.rows]:
            yield from self._wrapped("  ", one_line(advice.alert(alert, outlook)), "yellow")
        yield from self._wrapped("  ", outlook.why, "dim")

    def _agents(self) -> Iterator[Line]:
        if (scores := outline.scores(self._digest, self._room)).shown:
            yield from _heading("Agents", "bold")
            rows = [wording.SCORE_HEADERS, *map(wording.score_cells, scores.shown)]
            for place, (cells, evidence) in enumerate(self._aligned(rows)):
                if self._columns and cell_len(cells) + 16 > self._columns:
                    yield [(cells.rstrip(), "" if place else "dim")]
                    yield from self._wrapped("    evidence: ", evidence, "") if place else ()
                else:
                    yield from self._wrapped(cells, evidence, "" if place else "dim", same=True)
            yield from _rest(scores.rest)
        if (ended := outline.ended(self._digest, self._room)).shown:
            yield from _heading(f"Ended ({ended.total:,})", "bold")
            rows = [[short(o.id), o.agent, wording.ending(o), o.text or ""] for o in ended.shown]
            for cells, text in self._aligned(rows):
                yield [(cells, ""), (wording.line(text, self._room.characters), "dim")]
            yield from _rest(ended.rest)

    def _aligned(self, rows: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
        """Each row's columns, padded, and apart from them its last one."""
        cells = [[one_line(cell) for cell in row[:-1]] for row in rows]
        if self._columns and self._room.characters:
            cells = [[_cut(cell, _WIDEST_NAME) for cell in row] for row in cells]
        sizes = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for row, given in zip(cells, rows, strict=True):
            yield "  " + "".join(f"{cell}  " for cell in map(set_cell_size, row, sizes)), given[-1]

    def _wakes(self) -> Iterator[Line]:
        if not (wakes := outline.wakes(self._digest, self._room)).shown:
            return
        yield from _heading(f"Wake contexts ({wakes.total:,})", "bold")
        limit = self._room.characters
        for wake in wakes.shown:
            yield [(f"  {one_line(wording.wake_title(wake.obligation))}", "")]
            given = harmless(wake.prompt).expandtabs(4).splitlines()
            shown = [wording.clip(text, limit) for text in given if text or not limit]
            lines = [row for text in shown for row in self._wrapped("  │ ", text, "dim", "  │ ")]
            is_cut = limit and len(lines) > _PROMPT_LINES
            yield from lines[:_PROMPT_LINES] if is_cut else lines
            if is_cut:
                yield [("  │ …", "dim")]
        yield from _rest(wakes.rest)

    def _wrapped(
        self, lead: str, text: str, style: Style, again: str = "", *, same: bool = False
    ) -> Iterator[Line]:
        """With `same`, the lead takes the style of the text."""
        room = self._columns and max(self._columns - cell_len(lead), 16)
        pieces = textwrap.wrap(text, room, break_on_hyphens=False) if room else [text]
        for piece in pieces or [""]:
            yield [(lead if piece else lead.rstrip(), style if same else "dim"), (piece, style)]
            lead = again or " " * cell_len(lead)


def _heading(title: str, style: Style) -> Iterable[Line]:
    return [], [(title, style)]


def _rest(count: int) -> Iterable[Line]:
    return [[(f"  … and {count:,} more. {wording.REST}", "dim")]] if count else []


def _cut(text: str, cells: int) -> str:
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def _fitted(line: Line, cells: int) -> Line:
    fitted: Line = []
    for text, style in line:
        if cells > 0:
            fitted.append((_cut(text, cells), style))
        cells -= cell_len(text)
    return fitted
