"""The subscription alone, since `reactor follow` would hide its failure behind its timer."""

import asyncio
from contextlib import aclosing

import pytest

from signalstream.errors import BadInput
from tests.support.gateway import wakeups


async def test_a_turn_wakes_the_subscriber(host, model):
    model.upon("Name a knot", "The bowline is one.")
    async with aclosing(wakeups(host.url, host.token)) as woken:
        await anext(woken)
        await asyncio.to_thread(host.tell, "agent:builder:knots", "Name a knot.")
        await asyncio.wait_for(anext(woken), 20)


@pytest.mark.parametrize("given", [None, "not-the-right-token"])
async def test_a_missing_or_wrong_token_is_refused(host, given):
    with pytest.raises(BadInput, match=r"refused the connection: unauthorized"):
        await anext(wakeups(host.url, given))
