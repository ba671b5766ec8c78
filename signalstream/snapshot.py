"""JetStream's own snapshots. Republishing would not do: log time is the server's timestamps."""

import asyncio
import secrets
from collections.abc import Callable
from typing import IO, Any

from nats.aio.msg import Msg

from signalstream.errors import ReactorError, Unavailable
from signalstream.log import Log

_CHUNK_BYTES = 128 * 1024
_SILENT_SECONDS = 30.0
# The last chunk is answered only when the server has unpacked and checked the whole stream.
_UNPACK_SECONDS = 600.0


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
