"""Waits for work until it has ended, or cannot go on without a person."""

from reactor.client.client import Client
from reactor.obligation import WORK, Obligation
from signalstream.errors import Unavailable

_LOOK_SECONDS = 0.5


async def until_it_rests(client: Client, asked: str) -> Obligation:
    """Unverifiable work and a blocked delegate do not end `wait`, yet both need a person."""
    while True:
        try:
            return await client.wait(asked, _LOOK_SECONDS)
        except TimeoutError:
            pass
        try:
            held = await _furthest_delegate(client, await client.obligation(asked))
        except Unavailable:
            continue
        if held.state == "blocked" or (held.state, held.reason) == ("answered", "unverifiable"):
            return held


async def _furthest_delegate(client: Client, obligation: Obligation) -> Obligation:
    if obligation.state == "delegated":
        for child in await client.queue(obligation.delegated_to):
            if child.parent == obligation.id and child.kind in WORK:
                return await _furthest_delegate(client, child)
    return obligation
