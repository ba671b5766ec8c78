"""The reactor's health in Prometheus' text format."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from reactor.client.client import Client
from reactor.health import Health
from signalstream.entries import Evidence

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LOOP_STATES = ("idle", "working", "paused", "gone")
_FOLLOWER_STATES = ("following", "gone")


async def exposition(client: Client) -> bytes:
    health, counts = await client.health(), (await client.query("open_counts")).as_objects()
    snapshot: Any = SimpleNamespace(collect=lambda: _families(health, counts))
    return generate_latest(snapshot)


def _families(health: Health, open_counts: list[dict[str, Any]]) -> Iterator[Metric]:
    for name, meaning, value in (
        ("healthy", "1 if `reactor health` passes, else 0.", int(health.status == "ok")),
        ("signals_total", "Distinct valid signals.", health.signals),
        ("quarantined_total", "Log entries that the fold refused.", health.quarantined),
        ("lag_messages", "Log messages not yet folded.", health.lag),
        ("log_bytes", "The size of the log.", health.log_bytes),
        ("store_bytes", "The size of the store.", health.store_bytes),
        ("disk_free_bytes", "Free space on the store's disk.", health.free_disk_bytes),
    ):
        yield _family(name, meaning, (), {} if value is None else {(): value})
    grades = {(grade,): health.evidence.get(grade, 0) for grade in get_args(Evidence)}
    yield _family("completed_total", "Completed obligations.", ["evidence"], grades)
    owed = {(r["agent"], r["kind"], r["state"]): r["open"] for r in open_counts}
    yield _family("open_obligations", "Open obligations.", ["agent", "kind", "state"], owed)
    ages = {(queue.agent,): queue.oldest_age_seconds for queue in health.queues}
    yield _family("oldest_open_seconds", "The oldest open obligation's age.", ["agent"], ages)
    unserved = {(row.agent,): row.ready for row in health.unserved}
    yield _family("unserved_obligations", "Claimable, with no duty loop.", ["agent"], unserved)
    unsure = {(queue.agent,): queue.unsure for queue in health.queues}
    yield _family("unsure_obligations", "Blocked by an unsure verdict.", ["agent"], unsure)
    rejected = {(row.agent, row.error): row.rejections for row in health.rejections}
    yield _family("rejections_total", "Rejected answers.", ["agent", "error"], rejected)
    loops = Counter((loop.agent, loop.state) for loop in health.loops)
    zeros = {(agent, state): 0 for agent, _ in loops for state in _LOOP_STATES}
    yield _family("duty_loops", "Duty loops.", ["agent", "state"], zeros | loops)
    followers = {(state,): 0 for state in _FOLLOWER_STATES} | Counter(
        (follower.state,) for follower in health.followers
    )
    yield _family("followers", "`reactor follow` processes.", ["state"], followers)


def _family(name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"reactor_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
