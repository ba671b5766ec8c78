"""Times, counts and ids as people read them."""

from datetime import UTC, datetime

from adapters.terminal.output import one_line

_UNITS = ((86_400, "d"), (3_600, "h"), (60, "m"))


def age(since: datetime, now: datetime | None = None) -> str:
    seconds = max(int(((now or datetime.now(UTC)) - since).total_seconds()), 0)
    return next((f"{seconds // n}{unit}" for n, unit in _UNITS if seconds >= n), f"{seconds}s")


def span(seconds: float, digits: int = 1) -> str:
    size, unit = next((pair for pair in (*_UNITS, (1, "s")) if seconds >= pair[0]), (0.001, "ms"))
    return f"{round(seconds / size, digits):g}{unit}"


def clock(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short(obligation_id: str) -> str:
    return obligation_id[:8]


def settling(obligation_id: str) -> list[tuple[str, str]]:
    """The commands that settle unsure work, for someone who has read its reply."""
    return [
        ("if done", f"reactor accept {short(obligation_id)} --reason …"),
        ("if not", f"reactor requeue {short(obligation_id)} --reason …"),
    ]


def clip(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    return text[: limit - 1].rstrip() + "…"


def line(text: str, limit: int | None) -> str:
    return clip(one_line(text), limit)
