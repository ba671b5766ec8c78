"""Notices a server that is alive but whose streams no longer answer.

When a write meets a full disk, server 2.9.10 deadlocks without a word in its log, and stays so
after room is made. A restart clears it. Server 2.10 refuses the write and carries on.
"""

import asyncio
import contextlib

from nats.aio.client import Client
from nats.errors import Error as NatsError

from signalstream.endpoint import Endpoint

_PAUSE_SECONDS = 2.0
_ANSWER_SECONDS = 3.0
# One miss may only mean that this process was paused.
_MISSES = 3


async def wait_until_stuck(endpoint: Endpoint) -> None:
    """Return once the streams have ignored several questions in a row."""
    misses = 0
    while misses < _MISSES:
        if not misses:
            await asyncio.sleep(_PAUSE_SECONDS)
        # On a loop of its own, so that a busy reactor is not taken for a silent server.
        missed = await asyncio.to_thread(lambda: asyncio.run(_times_out(endpoint)))
        misses = misses + 1 if missed else 0


async def _times_out(endpoint: Endpoint) -> bool:
    client = Client()
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            await client.connect(**endpoint.options(), allow_reconnect=False, error_cb=_ignore)
            # Listing takes each stream's lock, and writes nothing.
            await client.request("$JS.API.STREAM.LIST", timeout=_ANSWER_SECONDS)
    except (OSError, NatsError) as error:
        return isinstance(error, TimeoutError)
    finally:
        with contextlib.suppress(OSError, NatsError):
            await client.close()
    return False


async def _ignore(error: Exception) -> None:
    """The client's default would print a traceback each time the server dies."""
