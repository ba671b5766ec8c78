"""A readback in Markdown. Users' text stands in code spans, where nothing links or mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from adapters.report import advice, outline, wording
from adapters.report.outline import Room
from adapters.terminal.output import harmless
from adapters.terminal.words import age, short
from reactor.readback.digest import Digest

ROOM = Room(findings=12, rows=12, ended=3, wakes=1, characters=300)

# Escaping would not do: hosts turn addresses, @names and #numbers into links after parsing.
_ACTIVE = re.compile(r"""[^\w ,.;:'"()%?·–…-]|[.:][^\s\d]|(?<![^\W_])_|_(?![^\W_])""")
_BLOCK_START = re.compile(r"-|\d+[.)](?!\S)")


def as_markdown(digest: Digest, room: Room = ROOM) -> str:
    return "\n\n".join(filter(None, _blocks(digest, room))) + "\n"


def _blocks(digest: Digest, room: Room) -> Iterator[str]:
    yield f"# {wording.title(digest)}"
    if not digest.is_summary:
        yield f"**{wording.headline(digest)}**"
    yield "\n".join(f"- {_text(line)}" for line in wording.totals(digest))
    if digest.comparison:
        title, totals = wording.compared(digest.comparison)
        yield from (f"## {_text(title)}", totals)
        changed = outline.differences(digest, room)
        rows = ([short(d.id), d.agent, d.text or "", *wording.change(d)] for d in changed.shown)
        yield _table(("ID", "Agent", "Request", "Before", "After"), rows, room)
        yield _rest(changed.rest)
    if not digest.is_summary:
        yield from _findings(digest, room)
        yield from _forecast(digest, room)
        yield from _agents(digest, room)
        yield from _wakes(digest, room)


def _findings(digest: Digest, room: Room) -> Iterator[str]:
    for section in outline.sections(digest, room):
        yield from (f"## {section.title}", section.meaning, section.note)
        for finding in section.shown:
            work = finding.obligation
            lines = [
                f"- **{_code(work.agent)}** {_text(wording.owes(work))} "
                f"for {age(work.opened_at, digest.as_of)} · `{short(work.id)}`"
            ]
            for label, text in wording.facts(finding, digest.as_of):
                is_literal = wording.is_quotation(label) or wording.is_command(label)
                shown = _code if is_literal else _text
                lines.append(f"  - {label}: {shown(wording.line(text, room.characters))}")
            yield "\n".join(lines)
        yield _rest(section.rest)
    if (unchecked := outline.unchecked(digest, room)).shown:
        yield from (f"## Unchecked claims ({unchecked.total:,})", wording.UNCHECKED)
        yield _table(wording.UNCHECKED_HEADERS, map(wording.unchecked_cells, unchecked.shown), room)
        yield _rest(unchecked.rest)


def _forecast(digest: Digest, room: Room) -> Iterator[str]:
    if outlook := digest.forecast:
        risky = outline.at_risk(outlook, room)
        yield from ("## Forecast", f"{advice.headline(outlook)}. {advice.MEANING} {outlook.why}")
        yield _table(advice.HEADERS, ([short(f.id), *advice.cells(f)] for f in risky.shown), room)
        yield _rest(risky.rest)
        yield "\n".join(f"- {_text(advice.alert(a, outlook))}" for a in outlook.alerts[: room.rows])


def _agents(digest: Digest, room: Room) -> Iterator[str]:
    if (scores := outline.scores(digest, room)).shown:
        yield "## Agents"
        yield _table(wording.SCORE_HEADERS, map(wording.score_cells, scores.shown), room)
        yield from (_rest(scores.rest), wording.SCORE_METHOD)
    if (ended := outline.ended(digest, room)).shown:
        yield f"## Ended ({ended.total:,})"
        rows = ([short(o.id), o.agent, wording.ending(o), o.text or ""] for o in ended.shown)
        yield from (_table(("ID", "Agent", "How", "Request"), rows, room), _rest(ended.rest))


def _wakes(digest: Digest, room: Room) -> Iterator[str]:
    if (wakes := outline.wakes(digest, room)).shown:
        yield f"## Wake contexts ({wakes.total:,})"
        for wake in wakes.shown:
            prompt = harmless(wording.clip(wake.prompt, room.characters and room.characters * 8))
            fence = _ticks(prompt, least=3)
            yield f"For {_text(wording.wake_title(wake.obligation))}"
            yield f"{fence}text\n{prompt.rstrip()}\n{fence}"
        yield _rest(wakes.rest)


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], room: Room) -> str:
    # Parsers disagree on an escaped bar inside a code span, so a look-alike stands in.
    body = [
        [_text(wording.line(cell, room.characters).replace("|", "¦")) for cell in row]
        for row in rows
    ]
    lines = [headers, ["---"] * len(headers), *body] if body else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _rest(count: int) -> str:
    return f"… and {count:,} more. `--all` shows everything." if count else ""


def _text(text: str) -> str:
    text = wording.line(text, None)
    return _code(text) if _ACTIVE.search(text) or _BLOCK_START.match(text) else text


def _code(text: str) -> str:
    text = wording.line(text, None) or " "
    ticks, pad = _ticks(text, least=1), " " * ("`" in text)
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
