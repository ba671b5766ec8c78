"""Appends entries to the log, many to a message whenever many are waiting."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Iterable, Iterator

from signalstream.errors import ReactorError
from signalstream.log import Log

_MESSAGE_BYTES = 256 * 1024
_MESSAGES_IN_FLIGHT = 32


def _array(bodies: list[bytes]) -> bytes:
    return b"[" + b",".join(bodies) + b"]"


async def _last(sequences: list[asyncio.Future[int]]) -> int:
    return max(await asyncio.gather(*sequences))


class Writer:
    """Each lane has one message in flight. What arrives meanwhile goes out as the next one."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._waiting: dict[str, deque[tuple[bytes, asyncio.Future[int]]]] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}

    def write(self, lane: str, *bodies: bytes) -> Awaitable[int]:
        """Gives the sequence of the last message, once JetStream has acknowledged them all."""
        joined = b",".join(bodies)
        if len(bodies) == 1 or len(joined) <= self._room():
            return self._enqueue(lane, joined)
        return _last([self._enqueue(lane, body) for body in bodies])

    def _enqueue(self, lane: str, body: bytes) -> asyncio.Future[int]:
        future: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        if lane not in self._waiting:
            self._waiting[lane] = deque()
            self._senders[lane] = asyncio.create_task(self._send(lane))
        self._waiting[lane].append((body, future))
        return future

    async def write_all(self, entries: Iterable[tuple[str, bytes]]) -> list[int]:
        """Appends (lane, body) pairs in their order; returns the sequences of the messages."""
        messages = list(self._messages(entries))
        sequences: list[int] = []
        while len(sequences) < len(messages):
            window = messages[len(sequences) : len(sequences) + _MESSAGES_IN_FLIGHT]
            sends = (self._log.append(lane, body, patience=0) for lane, body in window)
            results = await asyncio.gather(*sends, return_exceptions=True)
            for message, result in zip(window, results, strict=True):
                if isinstance(result, BaseException):
                    # Retried alone, and the rest after it, so that the order holds.
                    sequences.append(await self._log.append(*message))
                    break
                sequences.append(result)
        return sequences

    async def close(self) -> None:
        senders = list(self._senders.values())
        for sender in senders:
            sender.cancel()
        await asyncio.gather(*senders, return_exceptions=True)

    def _room(self) -> int:
        return min(_MESSAGE_BYTES, self._log.link.max_payload - 2)

    def _messages(self, entries: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
        bodies: list[bytes] = []
        current, room = "", 0
        for lane, body in entries:
            if lane != current or len(body) > room:
                if bodies:
                    yield current, _array(bodies)
                bodies, current, room = [], lane, self._room()
            bodies.append(body)
            room -= len(body) + 1
        if bodies:
            yield current, _array(bodies)

    async def _send(self, lane: str) -> None:
        waiting = self._waiting[lane]
        taken: list[tuple[bytes, asyncio.Future[int]]] = []
        try:
            while waiting:
                taken, room = [], self._room()
                while waiting and (not taken or len(waiting[0][0]) <= room):
                    taken.append(waiting.popleft())
                    room -= len(taken[-1][0]) + 1
                await self._send_one(lane, taken)
        finally:
            del self._waiting[lane], self._senders[lane]
            for _, future in (*taken, *waiting):
                future.cancel()

    async def _send_one(self, lane: str, taken: list[tuple[bytes, asyncio.Future[int]]]) -> None:
        try:
            sequence = await self._log.append(lane, _array([body for body, _ in taken]))
        except ReactorError as error:
            for _, future in taken:
                if not future.done():
                    future.set_exception(error)
            return
        for _, future in taken:
            if not future.done():
                future.set_result(sequence)
