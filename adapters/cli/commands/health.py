"""`reactor health`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from adapters.cli.connection import connected
from adapters.cli.options import add_common
from adapters.cli.process import run_async
from adapters.terminal.output import Part, one_line, paragraph, print_json, say
from adapters.terminal.table import MAX_ROWS, note_rest, print_table
from adapters.terminal.words import age, counted
from reactor.health import Health

_HEADERS = ("AGENT", "OPEN", "READY", "DEBTS", "BLOCKED", "OLDEST", "DUTY LOOPS")


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "Exits 0 if healthy, 1 if not, and 3 if no reactor is running."
    add_common(parser)


def run(arguments: Namespace) -> int:
    async def ask() -> Health:
        async with connected(arguments) as client:
            return await client.health()

    health = run_async(ask())
    (print_json if arguments.json else _print_health)(health)
    return 0 if health.status == "ok" else 1


def _print_health(health: Health) -> None:
    say(
        (health.status, "green" if health.status == "ok" else "red"),
        f": {counted(health.signals, 'signal')}, {health.open:,} open, {health.completed:,} "
        f"completed, {counted(health.orphans, 'orphan')}, {health.quarantined:,} quarantined",
    )
    for reason in health.reasons:
        paragraph(one_line(reason), lead="- ", style="red")
    if rows := _rows(health):
        say()
        print_table(_HEADERS, rows[:MAX_ROWS], whole=_HEADERS[1:-1])
        note_rest(MAX_ROWS, len(rows), "--json lists them all.")
    if health.hints:
        say()
    for hint in health.hints:
        paragraph(one_line(hint), lead="hint: ")


def _rows(health: Health) -> list[list[Part]]:
    queues = {queue.agent: queue for queue in health.queues}
    loops: dict[str, Counter[str]] = {}
    for loop in health.loops:
        loops.setdefault(loop.agent, Counter())[loop.state] += 1
    rows: list[list[Part]] = []
    for agent in sorted({*queues, *loops}):
        queue = queues.get(agent)
        counts = (queue.open, queue.ready, queue.debts, queue.blocked) if queue else (0, 0, 0, 0)
        oldest = age(queue.oldest_opened_at) if queue else "-"
        served = ", ".join(f"{n} {state}" for state, n in loops.get(agent, {}).items())
        rows.append([agent, *(f"{n:,}" for n in counts), oldest, served or ("none", "yellow")])
    return rows
