"""Where a command reads from: the running reactor or, failing that, the store it left."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import TypeVar

from adapters.cli.arguments import CommonArguments
from adapters.cli.process import run_async, start_logs_if_used
from adapters.present.words import age, clock
from adapters.terminal.output import warn
from reactor.client.client import Client, connect
from reactor.home import Home, given_endpoint
from signalstream.errors import Unavailable

T = TypeVar("T")


def connected(arguments: CommonArguments) -> AbstractAsyncContextManager[Client]:
    return connect(arguments.nats, space=arguments.space)


def send(arguments: CommonArguments, work: Callable[[Client], Awaitable[T]]) -> T:
    """For what only a running reactor can do."""
    return run_async(_send(arguments, work), is_brief=True)


async def _send(arguments: CommonArguments, work: Callable[[Client], Awaitable[T]]) -> T:
    async with connected(arguments) as client:
        return await work(client)


def read(
    arguments: CommonArguments, question: Callable[[Client], Awaitable[T]], *, can_age: bool = True
) -> T:
    """An answer that cannot age while no reactor runs needs no warning."""
    return run_async(_read(arguments, question, can_age), is_brief=True)


async def _read(
    arguments: CommonArguments, question: Callable[[Client], Awaitable[T]], can_age: bool
) -> T:
    try:
        return await _send(arguments, question)
    except Unavailable:
        home = Home()
        store_file = home.store_file(home.space(arguments.space))
        if not store_file.exists() or home.is_occupied() or _is_another_log(home, arguments):
            raise
    from reactor.client.offline import open_store

    start_logs_if_used()
    async with open_store(store_file, _warn_of_age if can_age else lambda _: None) as stored:
        return await question(stored)


def _warn_of_age(as_of: datetime | None) -> None:
    since = f"from {clock(as_of)}, {age(as_of)} ago" if as_of else "missing"
    warn(
        f"No reactor is running, so this is read from its store, whose last entry is {since}. "
        "For the present state, start one with `reactor up`."
    )


def _is_another_log(home: Home, arguments: CommonArguments) -> bool:
    """The home's store says nothing about a server that its reactor did not follow."""
    given = given_endpoint(arguments.nats)
    if given is None:
        return False
    return not (home.endpoint_file.exists() and set(given.urls) & set(home.endpoint().urls))
