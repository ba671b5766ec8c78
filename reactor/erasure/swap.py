"""Puts a new log in the old one's place, on any server.

JetStream can change no message, and a cluster's Raft log keeps deleted ones. So the stream is
closed to writers, deleted, and restored from a snapshot that has the same sequences and times.
"""

import asyncio
import time
from pathlib import Path
from typing import Any

import msgspec

from reactor.tasks import patiently
from signalstream.erasures import CLOSING
from signalstream.errors import BadInput, Halted, ReactorError, Unavailable
from signalstream.log import Log, Position, load_snapshot
from signalstream.subjects import ERASURES

_PATIENCE_SECONDS = 60


class Replacement(msgspec.Struct):
    """Saved once the snapshot is whole. From then on, the old log is not needed."""

    description: dict[str, Any]
    closed_at: Position
    erasure: str
    """The id of the entry that follows `closed_at` in the new log."""


async def _settings(log: Log) -> dict[str, Any]:
    settings: dict[str, Any] = (await log.api(f"STREAM.INFO.{log.stream}"))["config"]
    return settings


def _open_settings(log: Log, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"subjects": [f"{log.prefix}>"]}


async def late_replicas(log: Log, seconds: float) -> str | None:
    """The servers whose copy is still not whole. One that missed the swap would keep the text."""
    deadline = time.monotonic() + seconds
    while True:
        info = await patiently(lambda: log.api(f"STREAM.INFO.{log.stream}"))
        others = info.get("cluster", {}).get("replicas", [])
        late = [r["name"] for r in others if r.get("offline") or not r.get("current")]
        if not late and len(others) + 1 >= info["config"]["num_replicas"]:
            return None
        if time.monotonic() > deadline:
            return ", ".join(late) or "a server"
        await asyncio.sleep(0.1)


async def close(log: Log) -> Position:
    """Returns the log's last message. Writers get no answer from now on, and so try again."""
    closed = await _settings(log) | {"subjects": [log.prefix + ERASURES]}
    await patiently(lambda: log.api(f"STREAM.UPDATE.{log.stream}", closed))
    sequence = await log.append(ERASURES, CLOSING)

    async def position() -> Position:
        if (stamp := await log.stamp_of(sequence)) is None:
            raise Unavailable("The log's server has not stored the last write yet. Try again.")
        return Position(sequence, stamp)

    return await patiently(position)


async def reopen(log: Log) -> None:
    async def update() -> None:
        info = await log.info()
        if info and _is_closed(log, info):
            await log.api(f"STREAM.UPDATE.{log.stream}", _open_settings(log, info["config"]))

    await patiently(update)


def _is_closed(log: Log, info: dict[str, Any]) -> bool:
    return bool(info["config"].get("subjects") == [log.prefix + ERASURES])


async def describe(log: Log, snapshot: dict[str, Any]) -> dict[str, Any]:
    """The new stream keeps the old one's settings."""
    return {"config": _open_settings(log, await _settings(log)), "state": snapshot["state"]}


async def replace_log(log: Log, replacement: Replacement, snapshot: Path) -> bool:
    """It can be run again at any point. False if the log has moved on, and was left alone."""
    return await patiently(lambda: _replace(log, replacement, snapshot))


async def _replace(log: Log, replacement: Replacement, snapshot: Path) -> bool:
    closed_at = replacement.closed_at
    if info := await log.info():
        await log.extent()  # It raises until the stream has a leader.
        following = await log.next_on(ERASURES, closed_at.sequence)
        if following and replacement.erasure.encode() in following.body:
            return True
        if await log.stamp_of(closed_at.sequence) != closed_at.stamp:
            # A restore that is under way looks the same for a while.
            raise Unavailable(
                f"The log {log.stream} was created anew while an erasure was replacing it. The "
                f"real one is in {snapshot.parent}. Stop the reactors, delete that stream, and "
                "run `reactor forget` again."
            )
        if not _is_closed(log, info) or info["state"]["last_seq"] != closed_at.sequence:
            return False
        await log.request(f"$JS.API.STREAM.DELETE.{log.stream}", b"", _PATIENCE_SECONDS)
    with snapshot.open("rb") as source:
        try:
            await load_snapshot(log, replacement.description, source, lambda _: None)
        except (BadInput, Halted):
            raise
        except ReactorError as error:
            raise Unavailable(
                f"The new log is safe in {snapshot.parent}, but the server has not taken it: "
                f"{error}. Mend the cause, and run `reactor forget` again."
            ) from None
    return True


async def is_closed(log: Log) -> bool:
    info = await patiently(log.info)
    return info is not None and _is_closed(log, info)
