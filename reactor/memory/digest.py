"""A day's digest, in Markdown."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from omega.memory.constraints import RULE_FOR_ERROR
from reactor.memory.events import EVERY_RULE, OUTCOMES, SETBACKS, SUCCESSES, read_events
from reactor.memory.shapes import MemoryEvent
from reactor.store.database import Database
from signalstream.redaction import Redactor

_LISTED = 40
_TAUGHT = {str(error): constraint.name for error, constraint in RULE_FOR_ERROR.items()}


def digest_of(database: Database, day: date, redactor: Redactor) -> str:
    start = datetime.combine(day, time(), UTC)
    span = {"start": start, "end": start + timedelta(days=1)}
    counts: dict[str, Counter[str]] = {}
    for agent, rule, count in database.rows("day_counts", rules=EVERY_RULE, **span):
        counts.setdefault(agent, Counter())[OUTCOMES[rule]] += count
    lines = [f"# {day} (UTC)", ""]
    for agent, outcomes in counts.items():
        told = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        lines.append(f"- {_literal(redactor.text(agent))}: {told}")
    for title, rules in (("Setbacks", SETBACKS), ("Accepted", SUCCESSES)):
        steps = database.rows("day_events", rules=rules, limit=_LISTED, **span)
        if steps:
            cut = f": the last {_LISTED}" if len(steps) == _LISTED else ""
            lines += ["", f"## {title}{cut}", ""]
        for event in read_events(database, steps[::-1], redactor):
            lines += _item(event, redactor)
    return "\n".join(lines) + "\n"


def _item(event: MemoryEvent, redactor: Redactor) -> Iterator[str]:
    agent, how = _literal(redactor.text(event.agent)), event.error or event.evidence
    outcome = f"{event.outcome} ({how})" if how else event.outcome
    yield f"- {event.at:%H:%M} {agent}, {event.obligation[:8]}, {outcome}: {_literal(event.task)}"
    if event.detail and event.outcome != "accepted":
        yield f"  - Why: {_literal(event.detail)}"
    if event.error and event.outcome == "rejected":
        yield f"  - Teaches: {_TAUGHT[event.error]}"
    if event.files:
        yield f"  - Changed: {', '.join(map(_literal, event.files))}"


def _literal(text: str) -> str:
    """A code span, in which nothing is a link, a tag or a terminal's control sequence."""
    text = "".join(c if c.isprintable() else " " for c in text).strip() or "(no text)"
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
