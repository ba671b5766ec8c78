"""The SignalStream: one JetStream stream per space, in one total order."""

import asyncio
import base64
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import IO, Any

import msgspec
from nats.aio.msg import Msg

from signalstream.errors import Halted, ReactorError, Unavailable
from signalstream.link import Link, NoResponders
from signalstream.subjects import check_space

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STREAM_PREFIX = "SIGNALS_"
_CLUSTER_UNAVAILABLE = 10008
_STREAM_NOT_FOUND = 10059
_MESSAGE_NOT_FOUND = 10037
_REQUEST_SECONDS = 2.0

_ERASURE_SECONDS = 300
_CHUNK_BYTES = 128 * 1024
_SILENT_SECONDS = 30.0
# The last chunk is answered only when the server has unpacked and checked the whole stream.
_UNPACK_SECONDS = 600.0


class Position(msgspec.Struct, frozen=True):
    """A message's place in the log. Its timestamp tells this log from a recreated one."""

    sequence: int = 0
    stamp: datetime = EPOCH


class Message(msgspec.Struct, gc=False):
    position: Position
    lane: str
    body: bytes


class Extent(msgspec.Struct, frozen=True):
    last_seq: int
    bytes: int
    messages: int


class JetStreamError(Unavailable):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"JetStream refused: {error.get('description')}")
        self.code = error.get("err_code")
        self.is_passing = self.code in (_CLUSTER_UNAVAILABLE, _STREAM_NOT_FOUND)


def stream_settings(space: str, replicas: int) -> dict[str, Any]:
    return {
        "name": STREAM_PREFIX + space,
        "subjects": [f"signals.{space}.>"],
        "storage": "file",
        "retention": "limits",
        "discard": "new",
        "num_replicas": replicas,
        "deny_delete": True,
        "deny_purge": True,
    }


class Log:
    def __init__(self, link: Link, space: str) -> None:
        self.link = link
        self.space = check_space(space)
        self.stream = STREAM_PREFIX + space
        self.prefix = f"signals.{space}."
        self.is_being_replaced: Callable[[], bool] = lambda: False
        """By an erasure. That takes as long as the log is large, and writes wait for it."""

    async def api(self, call: str, body: object = None) -> dict[str, Any]:
        payload = b"" if body is None else msgspec.json.encode(body)
        return await self.request(f"$JS.API.{call}", payload)

    async def request(
        self, subject: str, payload: bytes, seconds: float = _REQUEST_SECONDS
    ) -> dict[str, Any]:
        try:
            reply = await self.link.request(subject, payload, seconds)
        except Unavailable:
            self.link.doubt()
            raise
        fields: dict[str, Any] = msgspec.json.decode(reply.data)
        if "error" in fields:
            if fields["error"].get("err_code") == _CLUSTER_UNAVAILABLE:
                self.link.doubt()
            raise JetStreamError(fields["error"])
        return fields

    async def info(self) -> dict[str, Any] | None:
        """The stream's settings and state; None if there is no stream."""
        return await self._find(f"STREAM.INFO.{self.stream}", _STREAM_NOT_FOUND)

    async def _find(self, call: str, absent: int, body: object = None) -> dict[str, Any] | None:
        try:
            return await self.api(call, body)
        except JetStreamError as error:
            if error.code == absent:
                return None
            raise

    async def ensure(self, replicas: int = 1) -> int:
        """Creates the stream if it is missing, and refuses one that would drop history.

        Returns how many replicas it has.
        """
        if info := await self.info():
            config = info["config"]
        else:
            config = stream_settings(self.space, replicas)
            await self.api(f"STREAM.CREATE.{self.stream}", config)
        capped = any(config.get(f"max_{of}", 0) > 0 for of in ("msgs", "bytes", "msgs_per_subject"))
        drops = config.get("max_age") or (capped and config["discard"] != "new")
        if drops or config["retention"] != "limits":
            raise Halted(
                f"The stream {self.stream} is set to drop old messages, and the log must keep "
                "them all. Give it limits retention, discard new and no max_age."
            )
        return int(config["num_replicas"])

    async def extent(self) -> Extent | None:
        """How far the log reaches now; None if there is no stream."""
        try:
            info = await self.info()
        except NoResponders:
            raise Unavailable("The NATS server has no JetStream. Start it with -js.") from None
        if info is None:
            return None
        if "cluster" in info and not info["cluster"].get("leader"):
            raise Unavailable(f"the stream {self.stream} has no leader")
        return msgspec.convert(info["state"], Extent)

    async def end(self) -> int:
        """The sequence of its last message."""
        extent = await self.extent()
        return extent.last_seq if extent else 0

    async def stamp_of(self, sequence: int) -> datetime | None:
        call, wanted = f"STREAM.MSG.GET.{self.stream}", {"seq": sequence}
        found = await self._find(call, _MESSAGE_NOT_FOUND, wanted)
        return datetime.fromisoformat(found["message"]["time"]) if found else None

    async def next_on(self, lane: str, after: int) -> Message | None:
        """The lane's first message after that sequence."""
        wanted = {"seq": after + 1, "next_by_subj": self.prefix + lane}
        reply = await self._find(f"STREAM.MSG.GET.{self.stream}", _MESSAGE_NOT_FOUND, wanted)
        if reply is None:
            return None
        found = reply["message"]
        position = Position(found["seq"], datetime.fromisoformat(found["time"]))
        return Message(position, lane, base64.b64decode(found.get("data", "")))

    async def append(self, lane: str, body: bytes, patience: float = 10.0) -> int:
        """Returns the message's sequence once JetStream has acknowledged it.

        A time-out may have been stored all the same. Sending again is safe: the fold dedupes.
        """
        # A cluster needs time to choose a leader, and a client to leave a server that froze.
        deadline = time.monotonic() + patience * (3 if self.link.is_clustered else 1)
        while True:
            try:
                return int((await self.request(self.prefix + lane, body))["seq"])
            except Unavailable as error:
                late = time.monotonic() - deadline
                may_wait = patience and 0 < late < _ERASURE_SECONDS and self.is_being_replaced()
                if (late > 0 and not may_wait) or self.link.closed:
                    raise Unavailable(
                        f"The log did not acknowledge a write: {error}. Check that `reactor up` "
                        "is running and that its disk has room, then send it again."
                    ) from None
                await asyncio.sleep(0.05)


async def save_snapshot(
    log: Log, target: IO[bytes], on_chunk: Callable[[int], None]
) -> dict[str, Any]:
    """Writes the stream to `target` while it runs; returns the description that restores it."""
    link = log.link
    inbox = f"{link.inbox}.snapshot.{secrets.token_hex(4)}"
    chunks: asyncio.Queue[Msg] = asyncio.Queue()
    await link.subscribe(inbox, chunks.put)
    try:
        request = {"deliver_subject": inbox, "no_consumers": True, "chunk_size": _CHUNK_BYTES}
        described = await log.api(f"STREAM.SNAPSHOT.{log.stream}", request)
        while (chunk := await asyncio.wait_for(chunks.get(), _SILENT_SECONDS)).data:
            target.write(chunk.data)
            on_chunk(len(chunk.data))
            if chunk.reply:
                await link.publish(chunk.reply, b"")
    except TimeoutError:
        raise Unavailable("The NATS server stopped sending the snapshot. Try again.") from None
    finally:
        await link.unsubscribe(inbox)
    if (status := (chunk.headers or {}).get("Status", "204")) != "204":
        raise ReactorError(f"The NATS server gave up the snapshot (status {status}). Try again.")
    return {"config": described["config"], "state": described["state"]}


async def load_snapshot(
    log: Log, description: dict[str, Any], source: IO[bytes], on_chunk: Callable[[int], None]
) -> None:
    """Creates the stream from a snapshot. The server refuses if it exists."""
    subject = (await log.api(f"STREAM.RESTORE.{log.stream}", description))["deliver_subject"]
    while chunk := source.read(_CHUNK_BYTES):
        reply = await log.link.request(subject, chunk, _SILENT_SECONDS)
        if reply.data:
            raise ReactorError(f"The NATS server refused the snapshot: {reply.data[:300]!r}")
        on_chunk(len(chunk))
    await log.request(subject, b"", _UNPACK_SECONDS)
