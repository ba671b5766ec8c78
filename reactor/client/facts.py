"""The signals in the live log, as the fold counted them. It needs the server, and no reactor."""

import time
from collections.abc import AsyncIterator
from datetime import datetime

from xxhash import xxh3_128_intdigest

from reactor.client.client import Client
from signalstream.errors import Unavailable
from signalstream.log import EPOCH, Position
from signalstream.reader import Reader
from signalstream.signal import Signal
from signalstream.wire import read_message

_SILENT_SECONDS = 20.0


async def logged_facts(client: Client) -> AsyncIterator[list[Signal]]:
    """In log order. Repeats, conflicts and malformed entries are left out."""
    log = client._session.log
    extent = await log.extent()
    last, sequence, now, heard = extent.last_seq if extent else 0, 0, EPOCH, time.monotonic()
    seen: set[int] = set()
    async with Reader(log, Position()) as reader:
        while sequence < last:
            arrived = await reader.read()
            if not arrived and time.monotonic() - heard > _SILENT_SECONDS:
                raise Unavailable("The NATS server stopped answering. Start it, and try again.")
            for message in arrived:
                sequence, now = message.position.sequence, max(now, message.position.stamp)
                if sequence <= last and message.lane.startswith("fact."):
                    entries = read_message(message.lane, message.body)
                    signals = [entry for entry in entries if isinstance(entry, Signal)]
                    yield [_as_counted(s, now) for s in signals if _is_first(s, seen)]
                heard = time.monotonic()


def _is_first(signal: Signal, seen: set[int]) -> bool:
    count = len(seen)
    seen.add(xxh3_128_intdigest(f"{len(signal.source)} {signal.source}{signal.id}".encode()))
    return len(seen) > count


def _as_counted(signal: Signal, logged_at: datetime) -> Signal:
    """`implied_at` is not content, so the signal can go back into this log as a repeat."""
    if signal.at is None:
        signal.implied_at = min(signal.implied_at or logged_at, logged_at)
    elif signal.at > logged_at:
        signal.at = logged_at
    return signal
