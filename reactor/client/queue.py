"""One holder's side of an agent's queue: hear of work, claim it, keep it, report on it."""

import asyncio
import os
import secrets
import socket
from collections.abc import Callable, Sequence

import msgspec
from nats.aio.msg import Msg

from reactor.client.session import Session
from reactor.protocol import EntryResult, Poll
from signalstream.entries import DutyEntry
from signalstream.errors import Unavailable
from signalstream.link import Denied
from signalstream.subjects import duty_lane


class QueueClient:
    def __init__(self, session: Session, agent: str, budget: int | None = None) -> None:
        self.agent, self.budget = agent, budget
        self.holder = f"{socket.gethostname()[:100]}:{os.getpid()}:{secrets.token_hex(3)}"
        self.ready = asyncio.Event()
        """Set when a reactor answers a poll: something can be claimed."""
        self.on_hold: Callable[[str, str], None] = lambda refusal, reason: None
        """Called when the answer is that the agent is paused, or over its budget."""
        self.leases: dict[tuple[str, int], Callable[[], None]] = {}
        """By obligation and fence, what to call as soon as a reactor says that one is over."""
        self.masking = session.masking
        self._session = session
        self._lane = duty_lane(agent)
        self._polls = session.subjects.poll(agent)
        self._inbox = f"{session.link.inbox}.ready.{secrets.token_hex(4)}"

    async def open(self) -> None:
        await self._session.link.subscribe(self._inbox, self._on_ready)

    async def fail_when_denied(self) -> None:
        """A refused poll gets no reply, so the holder would take its queue for empty."""
        denials: asyncio.Queue[Denied] = asyncio.Queue()
        with self._session.link.on_denied(self._polls, denials.put_nowait):
            raise await denials.get()

    async def close(self) -> None:
        await self._send(Poll(self.holder, leaving=True), "")
        await self._session.link.unsubscribe(self._inbox)

    async def poll(
        self, *, working: int, wants_work: bool, paused: str | None = None, via: str = "loop"
    ) -> None:
        """Shows that the holder is alive. It writes nothing to the log."""
        poll = Poll(self.holder, working, paused, self.budget, via=via)
        poll.leases, poll.wants_work = list(self.leases), wants_work
        await self._send(poll, self._inbox if wants_work or self.leases else "")

    async def submit(
        self, entry: DutyEntry, on_logged: Callable[[], None] | None = None
    ) -> EntryResult:
        return (await self.submit_all([entry], on_logged))[0]

    async def submit_all(
        self, entries: Sequence[DutyEntry], on_logged: Callable[[], None] | None = None
    ) -> list[EntryResult]:
        """Outlasts any outage: cancel it to give up."""
        while True:
            try:
                return await self._session.submit(self._lane, entries, on_logged)
            except Unavailable:
                if self._session.link.closed:
                    raise
                await asyncio.sleep(0.1)

    async def _send(self, poll: Poll, reply: str) -> None:
        await self._session.link.publish(self._polls, msgspec.json.encode(poll), reply)

    async def _on_ready(self, message: Msg) -> None:
        # With no reactor, the server itself replies, with an empty message.
        if message.data == b"ready":
            self.ready.set()
        elif message.data.startswith(b"lost "):
            _, obligation, fence = message.data.decode().split()
            if lose := self.leases.get((obligation, int(fence))):
                lose()
        elif message.data:
            refusal, _, reason = message.data.decode().partition(" ")
            self.on_hold(refusal, reason)
        else:
            self._session.link.doubt()
