"""A seeded history of signals, with its true totals.

Fifty agents make one request a second. 90% are answered, 5% only acknowledged, 3% answered with
a promise, and 2% fail delivery. One line in a hundred comes twice.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

AGENTS = [f"agent-{number}" for number in range(50)]
_FIRST_SECOND = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp())
_SYSTEMS = ["importer", "scheduler", "invoice job", "search index", "gateway", "renderer"]


@dataclass
class Totals:
    signals: int = 0
    completed: int = 0


def _request(number: int, chance: random.Random, totals: Totals) -> Iterator[tuple[int, str]]:
    """Seconds after the request, and the signal's own fields as JSON text."""
    sender, agent = chance.sample(AGENTS, 2)
    there, back = f'"from": "{sender}", "to": "{agent}"', f'"from": "{agent}", "to": "{sender}"'
    system, percent = chance.choice(_SYSTEMS), chance.randrange(100)
    yield 0, f'"kind": "received", {there}, "text": "Why did {system} job {number} stop?"'
    if percent < 2:
        yield 1, f'"kind": "delivery_failed", {there}, "reason": "timeout"'
        return
    yield 1, f'"kind": "delivered", {there}'
    yield 5, f'"kind": "ack_received", {back}'
    if percent < 7:
        return
    reply = f"Sure, I'll dig into {system} job {number} and report back to you."
    if percent >= 10:
        totals.completed += 1
        reply = (
            f"The {system} hit its disk quota at record {chance.randrange(10**6)} of job {number}."
        )
    yield chance.randrange(6, 240), f'"kind": "answered", {back}, "text": "{reply}"'


def write_history(path: Path, signals: int) -> Totals:
    chance, totals = random.Random(2026), Totals()
    coming: defaultdict[int, list[str]] = defaultdict(list)
    with path.open("w") as file:
        second = 0
        while totals.signals < signals or coming:
            if totals.signals < signals:
                for delay, fields in _request(second, chance, totals):
                    names = (
                        f'"id": "e{totals.signals}", "thread": "t{second}", "message": "m{second}"'
                    )
                    coming[second + delay].append(f"{names}, {fields}")
                    totals.signals += 1
            at = datetime.fromtimestamp(_FIRST_SECOND + second, UTC).isoformat()[:19]
            for fields in coming.pop(second, ()):
                file.write(f'{{{fields}, "at": "{at}Z"}}\n' * (2 if chance.random() < 0.01 else 1))
            second += 1
    return totals
