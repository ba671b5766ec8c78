"""The gateway's subscription, as a wake-up only: its events are display views, never facts."""

import asyncio
from collections.abc import AsyncIterator

import structlog

from adapters.hosts.openclaw.gateway.address import Address, gateway_address
from adapters.hosts.openclaw.gateway.connection import READ, Declined, connected, refusal
from signalstream.errors import Unavailable

_NEWS = ("session.message", "session.tool", "sessions.changed", "task")
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 10.0

log = structlog.get_logger()


async def wakeups(url: str, token: str | None) -> AsyncIterator[None]:
    """Yields once subscribed, after each reconnect, and whenever something has happened.

    Events that arrive while the caller is busy become one wake-up. A gateway that is down is
    waited for. A bad URL, a refused token or a missing scope raises BadInput.
    """
    token = (token or "").strip() or None
    woken = asyncio.Event()
    listener = asyncio.create_task(_listen(gateway_address(url, token), token, woken))
    listener.add_done_callback(lambda _: woken.set())
    try:
        while True:
            await woken.wait()
            woken.clear()
            if listener.done():
                listener.result()
            yield
    finally:
        listener.cancel()
        await asyncio.gather(listener, return_exceptions=True)


async def _listen(address: Address, token: str | None, woken: asyncio.Event) -> None:
    pause = _FIRST_RETRY
    while True:
        try:
            async with connected(address, token, [READ]) as connection:
                await connection.call("sessions.subscribe", {})
                pause = _FIRST_RETRY
                woken.set()
                while True:
                    if (await connection.receive()).get("event") in _NEWS:
                        woken.set()
        except Declined as error:
            raise refusal(address, "the subscription", error) from None
        except Unavailable as error:
            if pause == _FIRST_RETRY:
                log.warning("waiting_for_gateway", cause=str(error))
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_RETRY)
