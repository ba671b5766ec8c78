"""The producers. They keep their own record of what was asked, acknowledged and seen to end."""

import asyncio
import contextlib
import random
from dataclasses import dataclass, field
from typing import Any

from reactor import Client, Unavailable
from reactor.obligation import request_id

# Who is asked, and how often. Nobody honest serves `acker` or `liar`; `outside` answers by signals.
_MIX = {"solver": 60, "outside": 24, "writer": 10, "acker": 3, "liar": 3}
_BAD = ("acker", "liar")
_PRODUCERS = 4
_PAUSE_SECONDS = 0.1
_MAX_OPEN = 120


@dataclass
class Job:
    """One request. Its name is also its thread."""

    name: str
    agent: str
    is_good: bool
    """Whether someone will really do it."""
    acknowledged: list[str] = field(default_factory=list)
    """The ids of its signals that the client said were accepted."""
    seen: tuple[int, str | None] | None = None
    """The fence and answer with which its producer was told that it had completed."""


class Load:
    def __init__(self, client: Client, seed: int) -> None:
        self.jobs: dict[str, Job] = {}
        self.refusals = 0
        self._client, self._random = client, random.Random(seed)
        self._producers: list[asyncio.Task[None]] = []
        self._waits: set[asyncio.Task[None]] = set()
        self._is_on = False

    def start(self) -> None:
        self._is_on = True
        self._producers = [asyncio.create_task(self._produce()) for _ in range(_PRODUCERS)]

    async def finish(self, seconds: float) -> None:
        """Stops asking, and gives the good work `seconds` to end."""
        self._is_on = False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*self._producers)
                await asyncio.gather(*self._waits)

    def cancel(self) -> None:
        for task in (*self._producers, *self._waits):
            task.cancel()

    async def send(self, agent: str) -> Job:
        """Sends again under the same ids until they are acknowledged, as a real source would."""
        is_good = self._random.random() < 0.7 if agent == "outside" else agent not in _BAD
        job = Job(f"job-{len(self.jobs)}", agent, is_good)
        self.jobs[job.name] = job
        signals = _signals(job)
        while not job.acknowledged:
            try:
                await self._client.emit(signals)
                job.acknowledged = [signal["id"] for signal in signals]
            except Unavailable:
                self.refusals += 1
        if is_good:
            task = asyncio.create_task(self._wait(job))
            self._waits.add(task)
            task.add_done_callback(lambda _: self._forget(task))
        return job

    def _forget(self, task: asyncio.Task[None]) -> None:
        # One that failed stays, so that `finish` raises its error.
        if task.cancelled() or not task.exception():
            self._waits.discard(task)

    async def _produce(self) -> None:
        while self._is_on:
            if len(self._waits) < _MAX_OPEN:
                await self.send(self._random.choices(list(_MIX), list(_MIX.values()))[0])
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _wait(self, job: Job) -> None:
        ended = await self._client.wait(request_id(job.name, f"{job.name}-received", job.agent))
        if ended.state == "completed":
            job.seen = (ended.fence, ended.answer)


def _signals(job: Job) -> list[dict[str, Any]]:
    def signal(kind: str, **fields: object) -> dict[str, Any]:
        return {"id": f"{job.name}-{kind}", "kind": kind, "thread": job.name, **fields}

    on_disk = job.agent in ("writer", "liar")
    contract = {"paths": [f"{job.name}.txt"]} if on_disk else {"values": {"job": job.name}}
    asked = signal("received", to=job.agent, text=f"Do {job.name}", contract=contract)
    if job.agent == "acker":
        del asked["contract"]
    if job.agent != "outside":
        return [asked | {"from": "lead"}]
    reply = {"message": asked["id"], "from": job.agent, "to": "lead"}
    text = f'{{"job": "{job.name}"}}' if job.is_good else "On it!"
    answers = [signal("ack_received", **reply), signal("answered", text=text, **reply)]
    return [asked | {"from": "lead"}, *answers]
