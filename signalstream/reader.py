"""Reads the log in order, with no gap and no repeat, however the connection behaves."""

import asyncio
import contextlib
import secrets
from datetime import timedelta
from typing import Self

import msgspec
from nats.aio.msg import Msg

from signalstream.errors import Halted, Unavailable
from signalstream.link import Denied
from signalstream.log import EPOCH, Log, Message, Position

_PULL_MESSAGES = 1000
_PULL_BYTES = 2 << 20
_PULL_SECONDS = 1.0
_NANOSECONDS = 10**9


class Reader:
    """Pulls bounded batches and checks each sequence; on any doubt it starts a new consumer."""

    def __init__(self, log: Log, after: Position) -> None:
        self._log = log
        self._position = after
        self._inbox = f"{log.link.inbox}.log.{secrets.token_hex(4)}"
        self._consumer: str | None = None
        self._unpulled = 0
        self._arrived: list[Message] = []
        self._news = asyncio.Event()
        self._silence: asyncio.TimerHandle | None = None
        self._gaps = 0
        self._pulls = f"$JS.API.CONSUMER.MSG.NEXT.{log.stream}."
        self._denials: list[Denied] = []

    async def __aenter__(self) -> Self:
        self._listening = self._log.link.on_denied(self._pulls, self._denials.append)
        await self._log.link.subscribe(self._inbox, self._on_message)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listening.close()
        if self._silence:
            self._silence.cancel()
        await self._log.link.unsubscribe(self._inbox)

    async def read(self) -> list[Message]:
        """The next messages. Empty after a second or so with none, or with no server."""
        if self._denials:
            raise self._denials[0]
        if not self._arrived:
            self._news.clear()
            try:
                await self._pull()
            except Unavailable:
                self._consumer = None
                await asyncio.sleep(0.1)
                return []
            await self._news.wait()
        arrived, self._arrived = self._arrived, []
        return arrived

    async def check(self) -> None:
        """Halts unless the log still holds the message last read, and all after it."""
        problem = await self._problem()
        # A cluster that is changing leaders can answer wrongly for a while.
        for _ in range(10 if self._log.link.is_clustered else 1):
            if problem:
                await asyncio.sleep(1)
                problem = await self._problem()
        if problem:
            raise Halted(
                f"The log {self._log.stream} {problem}. Nothing was changed. Restore the log from "
                "a backup or, to go on from the log as it is now, run `reactor rebuild`."
            )

    async def _problem(self) -> str | None:
        sequence = self._position.sequence
        extent = await self._log.extent()
        if extent is None:
            return f"is gone, and {sequence:,} messages were read from it" if sequence else None
        if extent.last_seq < sequence:
            return f"is shorter than the store: it ends at {extent.last_seq:,}, not {sequence:,}"
        if extent.first_seq > sequence + 1 or self._gaps > 5:
            return f"has lost message {sequence + 1:,}"
        if sequence and await self._log.stamp_of(sequence) != self._position.stamp:
            return f"was recreated: its message {sequence:,} is not the one that was read"
        return None

    async def _pull(self) -> None:
        log = self._log
        if self._consumer is None:
            await self.check()
            config = {
                "deliver_policy": "by_start_sequence",
                "opt_start_seq": self._position.sequence + 1,
                "ack_policy": "none",
                "inactive_threshold": 10 * _NANOSECONDS,
                "mem_storage": True,
                "num_replicas": 1,
            }
            body = {"stream_name": log.stream, "config": config}
            self._consumer = (await log.api(f"CONSUMER.CREATE.{log.stream}", body))["name"]
            self._unpulled = 0
        if self._unpulled:
            return
        self._unpulled = _PULL_MESSAGES
        pull = {
            "batch": _PULL_MESSAGES,
            "max_bytes": max(_PULL_BYTES, 2 * log.link.max_payload),
            "expires": int(_PULL_SECONDS * _NANOSECONDS),
        }
        subject = f"{self._pulls}{self._consumer}"
        if not await log.link.publish(subject, msgspec.json.encode(pull), self._inbox):
            raise Unavailable("the connection to the NATS server is down")
        if self._silence:
            self._silence.cancel()
        # A deleted consumer looks like an idle log; only the pull's missing end shows it.
        self._silence = asyncio.get_running_loop().call_later(_PULL_SECONDS + 0.5, self._doubt)

    def _doubt(self) -> None:
        if self._unpulled:
            self._consumer = None
            self._news.set()

    async def _on_message(self, message: Msg) -> None:
        self._news.set()
        if not message.reply:
            self._unpulled = 0
            if (message.headers or {}).get("Status") not in ("408", "409"):
                self._consumer = None
            return
        # $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.count.timestamp.pending[.x]
        parts = message.reply.split(".")
        with contextlib.suppress(ValueError):
            consumer, _, sequence, _, nanoseconds = parts[3:8] if len(parts) == 9 else parts[5:10]
            if consumer == self._consumer:
                self._accept(message, int(sequence), int(nanoseconds))

    def _accept(self, message: Msg, sequence: int, nanoseconds: int) -> None:
        self._unpulled = max(self._unpulled - 1, 0)
        if sequence <= self._position.sequence:
            # A consumer on a replica that lags starts at that replica's end, not where asked.
            return
        if sequence != self._position.sequence + 1:
            self._gaps += 1
            self._consumer = None
            return
        self._gaps = 0
        self._position = Position(sequence, EPOCH + timedelta(microseconds=nanoseconds // 1000))
        lane = message.subject[len(self._log.prefix) :]
        self._arrived.append(Message(self._position, lane, message.data))
