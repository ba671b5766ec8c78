"""Shapes of history whose cost once grew faster than their size, on a live reactor."""

import asyncio
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.processes import REACTOR, cpu_seconds, reactor_up, run
from bench.report import show
from reactor import connect
from reactor.obligation import request_id
from signalstream.entries import NewGoal

Signals = Iterator[dict]
MOST = 12


def asked(number: int, thread: str = "t", **more: object) -> dict:
    fields = {"kind": "received", "thread": thread, "message": f"m{number}", "from": "u", "to": "a"}
    return fields | {"text": "Which port is it on?"} | more


def said(kind: str = "answered", text: str = "The port is 8443.", **more: object) -> dict:
    return {"kind": kind, "thread": "t", "from": "a", "to": "u", "text": text} | more


def chat(size: int) -> Signals:
    """Nothing names its `message`, and one request in ten is left open."""
    for number in range(size):
        yield asked(number)
        yield {"kind": "delivered", "thread": "t", "from": "u", "to": "a"}
        yield said("ack_received", "On it.")
        if number % 10:
            yield said()
        yield {"kind": "closed", "thread": "t", "from": "u", "to": "a"}


def declined_chain(size: int) -> Signals:
    for number in range(size):
        before = [request_id(f"t{number - 1}", f"m{number - 1}", "a")] if number else None
        yield asked(number, f"t{number}", after_obligations=before)
    yield said(text="Sorry, I can't help with that.", thread="t0")


def reopenings(size: int, **named: str) -> Signals:
    yield asked(0)
    for _ in range(size):
        yield said(**named)
        yield {"kind": "semantic_debt_reopened", "thread": "t", "from": "u", "to": "a"} | named


def questions(size: int) -> Signals:
    """One request, whose agent asks back again and again."""
    for number in range(size):
        yield asked(number)
        yield said(text="Which service do you mean?", message=f"m{number}")


def fan_out(size: int) -> Signals:
    yield asked(0, "first")
    for number in range(1, size):
        yield asked(number, f"t{number}", after_obligations=[request_id("first", "m0", "a")])
    yield said(thread="first")


def failed_deliveries(size: int) -> Signals:
    """In one thread, beside answers that name no `message`."""
    for number in range(size):
        yield asked(2 * number, to="b")
        yield {"kind": "delivery_failed", "thread": "t", "message": f"m{2 * number}", "to": "b"}
        yield asked(2 * number + 1)
        yield said()


SHAPES: dict[str, tuple[Callable[[int], Signals], int]] = {
    "a long chat": (chat, 1000),
    "a chat too long for the cache of turns": (chat, 4000),
    "a chain behind a declined link": (declined_chain, 300),
    "reopenings of a thread": (reopenings, 60),
    "reopenings of a message": (lambda size: reopenings(size, message="m0"), 60),
    "questions back": (questions, 90),
    "many waiting for one": (fan_out, 500),
    "failed deliveries in a chat": (failed_deliveries, 300),
}


def folding(home: Path, signals: Signals) -> float:
    lines = (json.dumps({"id": f"e{n}"} | signal) for n, signal in enumerate(signals))
    with reactor_up(home) as reactor:
        (home / "signals.jsonl").write_text("\n".join(lines))
        before = cpu_seconds(reactor.pid)
        run(REACTOR, "emit", home / "signals.jsonl", home=home)
        run(REACTOR, "queue", "nobody", home=home)
        return cpu_seconds(reactor.pid) - before


def checking_goals(home: Path, size: int) -> float:
    """The reactor's time and the loop's, with the checks' own."""

    async def add() -> None:
        async with connect(home=home) as client:
            terms = {"agent": "a", "check": "ok", "every_seconds": 3600, "budget": 1}
            goals = (NewGoal(goal=f"g{number}", **terms) for number in range(size))
            await asyncio.gather(*map(client.control, goals))

    (home / "reactor.toml").write_text('[checks]\nok = ["true"]\n')
    (home / "work").mkdir()
    with reactor_up(home) as reactor:
        asyncio.run(add())
        before, once = cpu_seconds(reactor.pid), ("--once", "--workspace", home / "work")
        loop = run(REACTOR, "duty", "a", *once, "--", "true", home=home, code=1)
        goals = json.loads(run(REACTOR, "goal", "list", "--json", home=home).output)
        if {goal["state"] for goal in goals} != {"holding"}:
            raise SystemExit("not every goal was checked")
        return cpu_seconds(reactor.pid) - before + loop.cpu_seconds


def growth(scratch: Path) -> None:
    def compare(name: str, size: int, cost: Callable[[Path, int], float]) -> None:
        small, large = (cost(Path(tempfile.mkdtemp(dir=scratch)), n) for n in (size, 10 * size))
        measured = f"{size:,} to {10 * size:,}: {small:.2f} to {large:.2f} s, {large / small:.1f}x"
        show(f"growth: {name}", measured, f"at most {MOST}x", large <= MOST * small)

    for name, (shape, size) in SHAPES.items():
        compare(name, size, lambda home, n, shape=shape: folding(home, shape(n)))
    compare("a round of goals' checks", 100, checking_goals)
