"""`reactor health`."""

from collections import Counter

from adapters.cli.arguments import CommonArguments, switch
from adapters.cli.connection import send
from adapters.present import forecast
from adapters.present.forecast import print_alerts
from adapters.present.obligations import HEALTH_STYLES, plain_name
from adapters.present.words import age, cost, counted, line, short
from adapters.terminal.output import Part, one_line, paragraph, print_json, say
from adapters.terminal.table import MAX_ROWS, note_rest, print_table
from reactor.client.client import Client
from reactor.fold.dependencies import PROBLEMS
from reactor.health.report import Health, Stuck, Tension
from reactor.policy.terms import readable_size

_QUEUES = ("AGENT", "OPEN", "READY", "DEBTS", "BLOCKED", "OLDEST", "DUTY LOOPS")
_STUCK = ("STUCK", "AGENT", "AGE", "WHY", "ON WHAT")
_STUCK_SHOWN = 8


class _Arguments(CommonArguments):
    epilog = "Exits 0 if healthy, 1 if not, and 3 if no reactor is running."

    forget_gone: bool = switch("first forget the duty loops and followers that are gone")


def run(arguments: _Arguments) -> int:
    async def ask(client: Client) -> Health:
        if arguments.forget_gone:
            await client.session.request(client.session.subjects.forget, type(None), {})
        return await client.health()

    health = send(arguments, ask)
    (print_json if arguments.json else _print_health)(health)
    return 0 if health.status == "ok" else 1


def _print_health(health: Health) -> None:
    grades = ", ".join(f"{count:,} {grade}" for grade, count in health.evidence.items())
    say(
        (health.standing, HEALTH_STYLES[health.standing]),
        f": {health.open:,} open, {health.stuck_count:,} stuck",
        f" ({health.unsure:,} unsure)" if health.unsure else "",
        f", {health.completed:,} completed",
        f" ({grades})" if grades else "",
    )
    for reason in health.reasons:
        paragraph(one_line(reason), lead="- ", style="red")
    if stuck := health.stuck[:_STUCK_SHOWN]:
        say()
        side_tasks = [
            f"└ {', '.join(work.side_tasks)}" if work.side_tasks else "" for work in stuck
        ]
        print_table(_STUCK, [*map(_stuck_row, stuck)], whole=("STUCK", "AGE"), below=side_tasks)
        note_rest(len(stuck), health.stuck_count, "See them all: reactor sql stuck")
    if rows := _queue_rows(health):
        say()
        print_table(_QUEUES, rows[:MAX_ROWS], whole=_QUEUES[1:-1])
        note_rest(MAX_ROWS, len(rows), "--json lists them all.")
    say()
    if health.today:
        spent = "; ".join(f"{agent} {cost(usage)}" for agent, usage in health.today.items())
        paragraph(line(spent, 1000), lead="today: ")
    if troubled := health.tension[:_STUCK_SHOWN]:
        paragraph(one_line("; ".join(map(_trouble, troubled))), lead="most trouble: ")
    if outlook := health.forecast:
        first = ", ".join(
            f"{short(f.id)} of {f.agent} ({forecast.risk(f)})" for f in outlook.forecasts[:3]
        )
        source = "" if "risk" in outlook.withheld else f", says the {outlook.served}"
        said = forecast.headline(outlook) + source
        more = f": {first}. See them all: reactor forecast show" if first else "."
        paragraph(one_line(said + more), lead="forecast: ")
        print_alerts(outlook)
    for hint in health.hints:
        paragraph(one_line(hint), lead="hint: ")
    paragraph(_vitals(health), style="dim")


def _trouble(row: Tension) -> str:
    counts = {
        "broken goal": row.broken_goals,
        "debt": row.debts,
        "failed attempt": row.failure_streak,
    }
    return f"{row.agent} ({', '.join(counted(n, noun) for noun, n in counts.items() if n)})"


def _stuck_row(work: Stuck) -> list[Part]:
    why = work.problem
    if work.reason and (reason := plain_name(work.reason)) not in (why, "debt"):
        why += f": {reason}"
    is_held = not (work.claimable or work.reason in PROBLEMS or work.problem == "unsure")
    return [
        short(work.id),
        work.agent,
        age(work.opened_at),
        (f"{why} (not claimable)", "dim") if is_held else (why, "yellow"),
        work.text or "",
    ]


def _queue_rows(health: Health) -> list[list[Part]]:
    """A reviewer or ops whom nobody serves has no row: its items are shown under their work."""
    looped = {loop.agent for loop in health.loops}
    queues = {q.agent: q for q in health.queues if q.side_tasks < q.open or q.agent in looped}
    loops: dict[str, Counter[str]] = {}
    for loop in health.loops:
        loops.setdefault(loop.agent, Counter())[loop.state] += 1
    rows: list[list[Part]] = []
    for agent in sorted({*queues, *loops}):
        queue, states = queues.get(agent), loops.get(agent, Counter())
        counts = (queue.open, queue.ready, queue.debts, queue.blocked) if queue else (0, 0, 0, 0)
        oldest = age(queue.oldest_opened_at) if queue else "-"
        said = ", ".join(f"{n} {state}" for state, n in states.items()) or "none"
        is_missed = not states and queue and queue.ready
        served: Part = (said, "red" if states["gone"] else "yellow" if is_missed else "")
        rows.append([agent, *(f"{n:,}" for n in counts), oldest, served])
    return rows


def _vitals(health: Health) -> str:
    following = sum(follower.state == "following" for follower in health.followers)
    parts = [
        counted(health.signals, "signal"),
        counted(health.orphans, "orphan"),
        f"{health.quarantined:,} quarantined",
        *([counted(following, "follower")] if health.followers else []),
        f"lag {health.lag or 0:,}",
    ]
    sizes = {"log": health.log_bytes, "store": health.store_bytes, "free": health.free_disk_bytes}
    parts += [f"{name} {readable_size(size)}" for name, size in sizes.items() if size is not None]
    return ", ".join(parts)
