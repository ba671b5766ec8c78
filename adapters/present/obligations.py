"""An obligation's standing in words and colour, and obligations as a table."""

from collections.abc import Mapping, Sequence

from adapters.present.forecast import risk_cell
from adapters.present.styles import STYLES, Tone
from adapters.present.words import age, short
from adapters.terminal.output import Part, Style, one_line, width
from adapters.terminal.table import natural_width, print_table
from omega.forecast.outlook import Forecast
from reactor.obligation import Obligation, State

STATE_TONES: dict[State, Tone] = {
    "queued": "idle",
    "reviewing": "info",
    "answered": "warn",
    "blocked": "bad",
    "delegated": "info",
    "completed": "good",
    "suppressed": "idle",
}
STATE_STYLES: dict[State, Style] = {
    state: "dim" if state == "suppressed" else STYLES.get(tone, "")
    for state, tone in STATE_TONES.items()
}
HEALTH_STYLES: dict[str, Style] = {"ok": "green", "needs attention": "yellow", "unhealthy": "red"}
_HEADERS = ("ID", "AGENT", "KIND", "STATE", "AGE", "WHY", "TEXT")
_ROOM_FOR_TEXT = 16
_LABELS = {
    "semantic_debt": "debt",
    "semantic_debt_reopened": "reopened",
    "ack_received": "acknowledged",
    "acked": "acknowledged",
    "ack_grace_passed": "silent",
    "ack_only": "no result given",
    "ack_without_answer": "promise, no answer",
}


def state_label(state: str) -> str:
    """To a person, `reviewing` would mean a review."""
    return "running" if state == "reviewing" else state


def plain_name(name: str) -> str:
    """Plain words for a kind, reason or rule whose stored name a newcomer could not guess."""
    return _LABELS.get(name, name)


def state_tone(obligation: Obligation) -> Tone:
    """A question or unsure work needs a person, and is no failure."""
    return "warn" if obligation.needs_a_look or obligation.asks else STATE_TONES[obligation.state]


def state_style(obligation: Obligation) -> Style:
    return "yellow" if state_tone(obligation) == "warn" else STATE_STYLES[obligation.state]


def why(obligation: Obligation) -> str:
    """Completed work always shows its grade, since a real reply is not a proven one."""
    if obligation.state == "completed":
        claims = len(obligation.verdict.unchecked) if obligation.verdict else 0
        return f"evidence: {obligation.evidence}" + (f", {claims:,} unchecked" if claims else "")
    if obligation.state == "delegated":
        return f"to {obligation.delegated_to}"
    if obligation.awaits and obligation.ended_at is None:
        causes = f"after {' '.join(map(short, obligation.awaits))}"
        return ", ".join(filter(None, [obligation.reason, causes]))
    is_watched = obligation.state == "queued" and not obligation.claimable
    is_a_note = obligation.was_requeued and obligation.ended_at is None
    reason = f"requeued: {obligation.note}" if is_a_note else plain_name(obligation.reason or "")
    return ", ".join(filter(None, [reason, "watched" if is_watched else None]))


def standing(obligation: Obligation) -> str:
    state, reason = state_label(obligation.state), why(obligation)
    return f"{state} ({one_line(reason)})" if reason else state


def why_no_log(work: Obligation) -> str:
    if not work.fence:
        return "No attempt has been made yet."
    return (
        "No log is kept here. A duty loop keeps one for a week in its own home, for a command, a "
        "host or a model."
    )


def print_obligations(
    obligations: Sequence[Obligation], forecasts: Mapping[str, Forecast] | None = None
) -> None:
    headers, rows = list(_HEADERS), [*map(_row, obligations)]
    if forecasts:
        headers.insert(place := headers.index("WHY"), "RISK")
        for row, obligation in zip(rows, obligations, strict=True):
            row.insert(place, risk_cell(forecasts.get(obligation.id)))
    room, whole = width(), ("ID", "KIND", "STATE", "AGE", "RISK")
    facts = [row[:-1] for row in rows]
    if room is None or room - natural_width(headers[:-1], facts) >= _ROOM_FOR_TEXT:
        print_table(headers, rows, whole=headers[:-1])
    else:
        below = [obligation.text or "" for obligation in obligations]
        print_table(headers[:-1], facts, whole=whole, below=below)


def _row(obligation: Obligation) -> list[Part]:
    return [
        short(obligation.id),
        (obligation.agent, "bold"),
        (plain_name(obligation.kind), "" if obligation.kind == "request" else "yellow"),
        (state_label(obligation.state), state_style(obligation)),
        age(obligation.opened_at),
        why(obligation),
        (obligation.text or "", "dim"),
    ]
