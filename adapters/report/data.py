"""A readback for programs and spreadsheets: whole, where the other formats are cut to fit."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime

import msgspec

from adapters.report import outline, wording
from adapters.terminal.output import harmless
from reactor.readback.digest import Digest, Selection

_FIELDS = ("id", "agent", "sender", "kind", "state", "reason", "evidence", "text", "answer")
_DETAILS = ("opened_at", "acked_at", "answered_at", "ended_at", "attempts", "thread", "message")
_LINKS = ("parent", "source", "claimable")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def as_json(digest: Digest) -> dict[str, object]:
    document: dict[str, object] = {"as_of": digest.as_of, "summary": digest.summary}
    if not digest.is_summary:
        document["obligations"] = digest.obligations
    document |= {"rejected": digest.rejected, "evidence": digest.evidence}
    if digest.selection != Selection():
        document["selection"] = digest.selection
    if digest.comparison:
        document["comparison"] = digest.comparison
    if digest.is_summary:
        return document
    if digest.forecast:
        document["forecast"] = digest.forecast
    findings = [
        {
            "category": finding.category,
            "problem": finding.is_problem,
            "obligation": finding.obligation.id,
            "aides": [aide.id for aide in finding.aides],
            "reply": finding.reply,
            "why": wording.why(finding, digest.as_of),
        }
        for finding in digest.findings
    ]
    wakes = [
        {"obligation": wake.obligation.id, "prompt": wake.prompt}
        for wake in outline.wakes(digest, outline.EVERYTHING).shown
    ]
    return document | {"findings": findings, "agents": digest.scores, "wake_contexts": wakes}


def as_csv(digest: Digest) -> str:
    if digest.comparison:
        rows = _differences(digest)
    else:
        rows = _totals(digest) if digest.is_summary else _obligations(digest)
    sheet = io.StringIO()
    csv.writer(sheet, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return sheet.getvalue()


def _obligations(digest: Digest) -> Iterator[list[object]]:
    fields = (*_FIELDS, *_DETAILS, *_LINKS)
    yield ["category", "why", *fields]
    for finding in digest.findings:
        work, why = finding.obligation, wording.why(finding, digest.as_of)
        yield [finding.category, why, *(getattr(work, field) for field in fields)]
        for aide in finding.aides:
            yield [aide.kind, None, *(getattr(aide, field) for field in fields)]
    for final in digest.obligations:
        if final.ended_at:
            yield [final.state, None, *(getattr(final, field) for field in fields)]


def _totals(digest: Digest) -> Iterator[list[object]]:
    totals = {"as_of": digest.as_of} | msgspec.structs.asdict(digest.summary)
    totals |= {f"evidence_{grade}": digest.evidence.get(grade, 0) for grade in wording.GRADES}
    yield [*totals]
    yield [*totals.values()]


def _differences(digest: Digest) -> Iterator[list[object]]:
    yield ["id", "agent", "text", "before", "after"]
    for difference in outline.differences(digest, outline.EVERYTHING).shown:
        yield [difference.id, difference.agent, difference.text, *wording.change(difference)]


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else harmless(str(value))
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\n"))
    return f"'{text}" if is_formula else text
