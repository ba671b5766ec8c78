"""The gateway's subscription, as a wake-up only: its events are display views, never facts."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

import structlog

from adapters.hosts.openclaw.gateway.address import gateway_address
from adapters.hosts.openclaw.gateway.connection import READ, Declined, connected, refusal
from signalstream.errors import Unavailable

_NEWS = ("session.message", "session.tool", "sessions.changed", "task")
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 10.0

log = structlog.get_logger()


async def listen(url: str, token: str | None, wake: Callable[[], object]) -> NoReturn:
    """Calls `wake` once subscribed, after each reconnect, and whenever something has happened.

    A gateway that is down is waited for. A bad URL, a refused token or a missing scope raises
    BadInput.
    """
    token = (token or "").strip() or None
    address = gateway_address(url, token)
    pause = _FIRST_RETRY
    while True:
        try:
            async with connected(address, token, [READ]) as connection:
                await connection.call("sessions.subscribe", {})
                pause = _FIRST_RETRY
                wake()
                while True:
                    if (await connection.receive()).get("event") in _NEWS:
                        wake()
        except Declined as error:
            raise refusal(address, "the subscription", error) from None
        except Unavailable as error:
            if pause == _FIRST_RETRY:
                log.warning("waiting_for_gateway", cause=str(error))
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_RETRY)
