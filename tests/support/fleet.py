"""Seeded histories with a pattern to find: urgent work is done, and the rest is often dropped."""

import random
from datetime import UTC, datetime, timedelta

from omega.forecast.cases import Case, CaseEvent, CaseHistory
from tests.support.signals import asked, replied

HOUR, DAY = 3600.0, 86_400.0
START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
PACE = {"ann": 1.0, "bob": 3.0, "cy": 1.0}


def tickets(count, seed=0, first=0, slow=None):
    """Low priority waits on a vendor for days. The agent `slow` takes twenty times as long."""
    chance, cases = random.Random(seed), []
    for number in range(first, first + count):
        agent, priority = chance.choice(list(PACE)), chance.choice(["high", "low"])
        waits = chance.random() < (0.9 if priority == "low" else 0.05)
        at, events = START + number * HOUR, []
        for activity in ["New", "Waiting" if waits else "Active", "Resolved"]:
            events.append(CaseEvent(activity, round(at), agent, "desk", priority))
            typical = 6 * DAY if activity == "Waiting" and priority == "low" else HOUR
            at += (
                typical * PACE[agent] * (20 if agent == slow else 1) * chance.lognormvariate(0, 0.4)
            )
        cases.append(Case(f"T{number}", events))
    return CaseHistory(cases, max(case.events[-1].at for case in cases), stale_after=3 * DAY)


def as_csv(history):
    rows = ["case_id,activity,timestamp,resource,group,priority"]
    for case in history.cases:
        for event in case.events:
            at = f"{datetime.fromtimestamp(event.at, UTC):%Y-%m-%dT%H:%M:%S}"
            rows.append(
                f"{case.id},{event.activity},{at},{event.agent},{event.group},{event.priority}"
            )
    return "\n".join(rows) + "\n"


def fleet_signals(count, seed=0, turns_bad=None):
    """A request each ten minutes, until two hours ago. `flaky` drops most that are not urgent.

    The agent `turns_bad` answers the last fifth of its requests with promises alone.
    """
    chance, signals = random.Random(seed), []
    start = datetime.now(UTC) - timedelta(minutes=10 * count + 120)
    for number in range(count):
        agent, priority = chance.choice(["steady", "flaky"]), chance.choice([0, 5])
        at, message = start + timedelta(minutes=10 * number), f"m{number}"
        acked_at = at + timedelta(seconds=chance.uniform(5, 60))
        answered_at = acked_at + timedelta(seconds=chance.uniform(60, 240))
        reply = {"thread": message, "from": agent}
        signals += [
            asked(message, to=agent, thread=message, priority=priority, at=at.isoformat()),
            replied(message, None, kind="ack_received", id=f"ack{number}", **reply)
            | {"at": acked_at.isoformat()},
        ]
        if agent == "steady" or priority or chance.random() < 0.1:
            text = "On it." if agent == turns_bad and number >= count * 0.8 else "8443"
            signals.append(replied(message, text, at=answered_at.isoformat(), **reply))
    return signals
