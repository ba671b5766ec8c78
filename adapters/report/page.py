"""A readback as one HTML file, which needs no network and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from adapters.report import advice, charts, outline, wording
from adapters.report.charts import Slice
from adapters.report.markup import Child, Markup, tag
from adapters.report.outline import Room, Section
from adapters.report.overview import overview, tone
from adapters.terminal.words import age, short
from reactor.readback.digest import Digest
from reactor.readback.findings import Finding
from reactor.readback.scores import Score

ROOM = Room(findings=24, rows=25, ended=5, wakes=3, characters=600)

_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_FOOTER = "A dry run by Signal Reactor: it changed nothing. Known credential shapes are masked."


def stylesheet(*names: str) -> Markup:
    return Markup("".join((files("adapters.report") / n).read_text("utf-8") for n in names))


def as_html(digest: Digest, room: Room = ROOM) -> str:
    style = tag("style", stylesheet("tokens.css", "page.css"))
    head = tag("head", Markup(_HEAD), tag("title", wording.title(digest)), style)
    body = tag("body", tag("main", _parts(digest, room)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _parts(digest: Digest, room: Room) -> Iterator[Child]:
    yield _muted(f"Signal Reactor · {wording.title(digest)}")
    yield tag("h1", "Totals" if digest.is_summary else wording.headline(digest))
    yield map(_muted, wording.totals(digest))
    sections = [] if digest.is_summary else outline.sections(digest, room)
    yield overview(digest, sections)
    if digest.comparison:
        title, totals = wording.compared(digest.comparison)
        changed = outline.differences(digest, room)
        rows = [
            [_id(d.id), d.agent, wording.line(d.text or "", room.characters), *wording.change(d)]
            for d in changed.shown
        ]
        table = _table(("ID", "Agent", "Request", "Before", "After"), rows) if rows else None
        yield tag("section", tag("h2", title), _muted(totals), table, _rest(changed.rest))
    yield (_section(section, digest, room) for section in sections)
    if not digest.is_summary:
        yield from (part(digest, room) for part in (_unchecked, _forecast, _agents, _ended, _wakes))
    if (bad := outline.excerpt(digest.rejected, room.rows)).shown:
        rows = [[line.file, str(line.line or ""), line.reason] for line in bad.shown]
        table = _table(("File", "Line", "Why"), rows)
        yield tag("section", tag("h2", f"Rejected lines ({bad.total:,})"), table, _rest(bad.rest))
    yield tag("footer", _muted(_FOOTER))


def _section(section: Section, digest: Digest, room: Room) -> Markup:
    return tag(
        "section",
        tag("h2", section.title),
        _muted(f"{section.meaning} {section.note}".strip()),
        (_finding(finding, digest, room) for finding in section.shown),
        _rest(section.rest),
        id=section.category,
        class_=tone(section),
    )


def _finding(finding: Finding, digest: Digest, room: Room) -> Markup:
    work, facts = finding.obligation, []
    for label, text in wording.facts(finding, digest.as_of):
        kind = "command" if wording.is_command(label) else label
        kind = "quote" if wording.is_quotation(label) else kind
        shown = wording.clip(text.strip(), room.characters)
        facts += [tag("dt", label), tag("dd", shown, class_=kind)]
    waited = tag("b", age(work.opened_at, digest.as_of))
    owes = tag("p", tag("b", work.agent), f" {wording.owes(work)} for ", waited)
    header = tag("header", owes, tag("code", f"{work.thread} · {short(work.id)}"))
    return tag("article", header, tag("dl", facts), class_="card finding")


def _unchecked(digest: Digest, room: Room) -> Markup | None:
    unchecked = outline.unchecked(digest, room)
    if not unchecked.shown:
        return None
    rows = (
        [tag("code", name), agent, wording.line(claims, room.characters)]
        for name, agent, claims in map(wording.unchecked_cells, unchecked.shown)
    )
    title = tag("h2", f"Unchecked claims ({unchecked.total:,})")
    table = _table(wording.UNCHECKED_HEADERS, rows)
    return tag("section", title, _muted(wording.UNCHECKED), table, _rest(unchecked.rest))


def _forecast(digest: Digest, room: Room) -> Markup | None:
    if not (outlook := digest.forecast):
        return None
    risky = outline.at_risk(outlook, room)
    rows: list[list[Child]] = [[_id(f.id), *advice.cells(f)] for f in risky.shown]
    return tag(
        "section",
        tag("h2", "Forecast"),
        _muted(f"{advice.headline(outlook)}. {advice.MEANING} {outlook.why}"),
        (tag("p", tag("b", advice.alert(a, outlook))) for a in outlook.alerts[: room.rows]),
        _table(advice.HEADERS, rows) if rows else None,
        _rest(risky.rest),
    )


def _agents(digest: Digest, room: Room) -> Markup | None:
    scores = outline.scores(digest, room)
    if not scores.shown:
        return None
    agent, rate, *others = wording.SCORE_HEADERS
    table = _table((agent, rate, "", *others), map(_score, scores.shown))
    method = _muted(wording.SCORE_METHOD)
    return tag("section", tag("h2", "Agents"), table, method, _rest(scores.rest))


def _score(score: Score) -> list[Child]:
    agent, rate, *others = wording.score_cells(score)
    on_text = score.evidence.get("text", 0)
    slices = [
        Slice("completed on stronger evidence", score.completed - on_text, "good"),
        Slice("completed on text", on_text, "fair"),
        Slice("missed", score.missed, "bad"),
    ]
    return [tag("b", agent), rate, charts.bar(slices), *others]


def _ended(digest: Digest, room: Room) -> Markup | None:
    ended = outline.ended(digest, room)
    if not ended.shown:
        return None
    rows = (
        [_id(o.id), o.agent, wording.line(o.text or "", room.characters), wording.ending(o)]
        for o in ended.shown
    )
    table = _table(("ID", "Agent", "Request", "How"), rows)
    return tag("section", tag("h2", f"Ended ({ended.total:,})"), table, _rest(ended.rest))


def _wakes(digest: Digest, room: Room) -> Markup | None:
    wakes = outline.wakes(digest, room)
    if not wakes.shown:
        return None
    cards = (
        tag(
            "details",
            tag("summary", wording.wake_title(wake.obligation)),
            tag("pre", wording.clip(wake.prompt, room.characters and room.characters * 8)),
            class_="card",
            **({} if place else {"open": ""}),
        )
        for place, wake in enumerate(wakes.shown)
    )
    title = tag("h2", f"Wake contexts ({wakes.total:,})")
    meaning = _muted("What a duty loop would tell each agent. Nothing was sent.")
    return tag("section", title, meaning, cards, _rest(wakes.rest))


def _table(headers: Sequence[str], rows: Iterable[Sequence[Child]]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", header, scope="col") for header in headers)))
    body = tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="card sheet")


def _id(obligation_id: str) -> Markup:
    return tag("code", short(obligation_id))


def _muted(text: str) -> Markup:
    return tag("p", text, class_="muted")


def _rest(count: int) -> Markup | None:
    return tag("p", f"… and {count:,} more. {wording.REST}", class_="muted rest") if count else None
