"""Holds the reactor's account against the producers', the agents' and the raw log.

It uses neither the fold nor the product's reader or decoder: the log is read as plain JSON.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import nats

from bench.chaos.load import Job
from bench.chaos.rig import Rig
from reactor import Client

Row = dict[str, Any]


@dataclass
class Records:
    jobs: dict[str, Job]
    runs: list[Row]
    """Each run of an agent, as the agent wrote it down."""
    written: set[str]
    """The jobs whose file is in the workspace."""
    log: list[Row]
    stored_signals: set[str]
    obligations: list[Row]
    closings: list[str]
    """An obligation's id for each time that the reactor's history has it complete."""


@dataclass
class Findings:
    """Each is a list of the signals or jobs at fault."""

    signals_lost: list[str] = field(default_factory=list)
    double_closes: list[str] = field(default_factory=list)
    wrong_closes: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)


async def gather(rig: Rig, client: Client, jobs: dict[str, Job]) -> Records:
    # The reactor's account comes first, so that the other records cover all that it rests on.
    work = [o for o in await client.queue(ended=True) if o.parent is None]
    names = ("id", "thread", "state", "fence", "answer")
    signals = await client.sql("SELECT id FROM signals")
    steps = await client.sql("SELECT obligation FROM steps WHERE rule = 'accepted'")
    return Records(
        jobs,
        [json.loads(line) for line in rig.journal.read_text().splitlines()],
        {path.stem for path in rig.workspace.glob("*.txt") if path.stat().st_size},
        await read_raw_log(rig),
        {row["id"] for row in signals},
        [{name: getattr(obligation, name) for name in names} for obligation in work],
        [row["obligation"] for row in steps],
    )


async def read_raw_log(rig: Rig) -> list[Row]:
    entries: list[Row] = []
    async with await nats.connect(**rig.home.endpoint().options()) as connection:
        stream = connection.jetstream()
        left = (await stream.stream_info("SIGNALS_main")).state.messages
        consumer = await stream.pull_subscribe("signals.main.>", stream="SIGNALS_main")
        while left:
            for message in await consumer.fetch(min(left, 500), timeout=20):
                entries += json.loads(message.data)
                left -= 1
                await message.ack()
    return entries


def audit(records: Records) -> Findings:
    findings, closings = Findings(), Counter(records.closings)
    logged = {entry["id"] for entry in records.log if "kind" in entry}
    works, runs = _grouped(records.obligations, "thread"), _grouped(records.runs, "job")
    entries = _grouped(records.log, "obligation")
    for name, job in records.jobs.items():
        kept = (i for i in job.acknowledged if i in logged and i in records.stored_signals)
        findings.signals_lost += sorted(set(job.acknowledged) - set(kept if works[name] else ()))
        closed = [work for work in works[name] if work["state"] in ("completed", "suppressed")]
        if job.is_good and not (closed and job.seen):
            findings.unfinished.append(name)
        if any(closings[w["id"]] > 1 for w in closed) or _is_double(job, closed, runs[name]):
            findings.double_closes.append(name)
        is_on_disk = name in records.written
        if not all(_is_earned(job, w, runs[name], entries[w["id"]], is_on_disk) for w in closed):
            findings.wrong_closes.append(name)
    return findings


def _is_double(job: Job, closed: list[Row], runs: list[Row]) -> bool:
    """Two endings, an ending other than the one the producer was told, or one lease run twice."""
    endings = [(work["fence"], work["answer"]) for work in closed]
    fences = [run["fence"] for run in runs if "fence" in run]
    was_undone = job.seen is not None and endings != [job.seen]
    return len(endings) > 1 or was_undone or len(set(fences)) < len(fences)


def _is_earned(job: Job, work: Row, runs: list[Row], entries: list[Row], is_on_disk: bool) -> bool:
    """The work was really done, and the log has an accepted verdict under the newest lease."""
    accepted = [e for e in entries if e.get("verdict", {}).get("outcome") == "accepted"]
    if not (job.is_good and work["state"] == "completed" and accepted):
        return False
    if job.agent == "outside":
        return True
    close = (work["fence"], work["answer"])
    newest = max(row.get("fence", 0) for row in (*runs, *entries))
    if work["fence"] != newest or close not in [(e.get("fence"), e.get("text")) for e in accepted]:
        return False
    done = [run for run in runs if run["did_work"]]
    if job.agent == "writer":
        # An attempt that was killed after its edit has still done the work, whoever reports it.
        return is_on_disk and bool(done)
    return close in [(run["fence"], run["reply"]) for run in done]


def _grouped(rows: list[Row], key: str) -> defaultdict[str, list[Row]]:
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.get(key, "")].append(row)
    return groups
