"""Tells the reactors that a follower is alive. It writes nothing to the log."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from adapters.sources.follow.follower import Follower
from adapters.terminal.output import shown
from reactor.client.client import Client
from reactor.protocol import Beat


@asynccontextmanager
async def showing_life(client: Client, follower: Follower, path: Path) -> AsyncIterator[None]:
    """It takes its leave only if no error ends it: a follower that failed must show as gone."""
    link, subject = client.session.link, client.session.subjects.beat
    host = socket.gethostname()[:100]

    async def send(leaving: bool = False) -> None:
        beat = Beat(host, shown(path.absolute()), follower.sent, follower.rejected, leaving)
        await link.publish(subject, msgspec.json.encode(beat))

    async def go_on() -> None:
        while True:
            await asyncio.sleep(1)
            await send()

    await send()
    beating = asyncio.create_task(go_on())
    try:
        yield
    finally:
        beating.cancel()
    await send(leaving=True)
