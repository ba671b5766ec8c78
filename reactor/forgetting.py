"""`reactor forget`, with the home's reactor running or stopped."""

import asyncio
from contextlib import suppress

from reactor.client.client import Client, connect
from reactor.erasure.copies import Copies
from reactor.erasure.derived import drop_derived, unheeded
from reactor.erasure.forget import Erased, finish_cut_short, forget, preview
from reactor.erasure.order import Order
from reactor.home import Home, given_endpoint
from reactor.reads import Reach
from reactor.rebuild import stopped_log
from reactor.replica.replica import Progress, Replica, replay
from reactor.tasks import patiently
from signalstream.errors import Unavailable
from signalstream.log import Log


async def forget_in(
    home: Home,
    order: Order,
    progress: Progress,
    *,
    for_real: bool,
    nats: str | None = None,
    space: str | None = None,
) -> Erased:
    space, instance, given = home.space(space), home.instance(), given_endpoint(nats)
    if not (given or instance or home.server_folder.exists()) and order.pattern:
        # A hook keeps its state with no reactor at all.
        copies = Copies(home, order)
        files = copies.erase(for_real=for_real)
        return Erased(is_done=for_real, reason="", files=files, left=copies.left())
    # The home's store says nothing about a server that its reactor did not follow.
    follows_it = instance is None or not (given and instance.own_server)
    if home.is_occupied():
        async with connect(nats, home=home.path, space=space) as client:
            log = client.session.log
            erased = await _erase(home, log, order, progress, for_real)
            if instance and instance.space != space and follows_it:
                await drop_derived(home, log)
            elif follows_it:
                await _await_reactor(home, client)
            return erased
    async with stopped_log(home, nats, space) as log:
        erased = await _erase(home, log, order, progress, for_real)
        had_store = home.store_file(space).exists()
        if follows_it and await patiently(lambda: drop_derived(home, log)) and had_store:
            await _refold(home, log, progress)
        return erased


async def _erase(home: Home, log: Log, order: Order, progress: Progress, for_real: bool) -> Erased:
    earlier = await finish_cut_short(home, log)
    erased = await (forget if for_real else preview)(home, log, order, progress)
    erased.finished_earlier = earlier is not None
    return erased


async def _await_reactor(home: Home, client: Client) -> None:
    log = client.session.log
    while home.is_occupied() and (await patiently(lambda: unheeded(home, log)))[1].entries:
        await asyncio.sleep(0.05)
    with suppress(Unavailable):  # A long log may take it longer than a read waits.
        await client.read(Reach(await log.end()))


async def _refold(home: Home, log: Log, progress: Progress) -> None:
    """So that commands can read the store before the next start."""
    replica = Replica(home.store_file(log.space))
    try:
        await replay(log, replica, await log.end(), progress)
        await replica.commit()
    finally:
        await replica.close()
