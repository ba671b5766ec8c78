"""`reactor up`."""

import asyncio
import socket
from argparse import ArgumentParser, Namespace
from pathlib import Path

from adapters.cli.options import add_common, whole_number
from adapters.cli.process import on_stop_signals, relax_garbage_collector, run_async
from adapters.models import second_judge
from adapters.terminal.output import note, print_json, say
from adapters.terminal.words import counted
from adapters.web.app import create_app
from adapters.web.server import DEFAULT_PORT, HOST, listen, serving
from reactor.client.client import connect
from reactor.home import Home, given_endpoint
from reactor.policy.file import load_policy_file
from reactor.service.run import Reactor, Started
from signalstream.errors import BadInput, ReactorError
from signalstream.server import find_server

_PROBE_SECONDS = 2


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "State lives in REACTOR_HOME. Without --nats, it starts a server of its own."
    parser.add_argument(
        "--port",
        type=whole_number(0, 65535),
        metavar="N",
        help=f"the web port, 0 for a free one (default: {DEFAULT_PORT}, or a free one if taken)",
    )
    parser.add_argument(
        "--policy", type=Path, metavar="FILE", help="default: reactor.toml in the home"
    )
    parser.add_argument(
        "--replicas",
        type=whole_number(1, 5),
        default=1,
        metavar="N",
        help="copies of a new log in your NATS cluster (default: 1)",
    )
    add_common(parser)


def run(arguments: Namespace) -> int:
    path = arguments.policy or Home().policy_file
    reactor = Reactor(
        home=Home(),
        endpoint=given_endpoint(arguments.nats),
        space=arguments.space,
        policy_file=arguments.policy,
        replicas=arguments.replicas,
        second_judge=second_judge(load_policy_file(path, required=bool(arguments.policy))),
    )
    if reactor.endpoint is None:
        if reactor.replicas > 1:
            raise BadInput("--replicas needs a NATS cluster. Name its servers with --nats.")
        find_server(note)
    with _listen(reactor.home, arguments.port) as listener:
        relax_garbage_collector()
        run_async(_serve(reactor, listener, arguments))
    return 0


def _listen(home: Home, port: int | None) -> socket.socket:
    try:
        return listen(port)
    except BadInput:
        # If this home's own reactor has the port, the lock gives the better message.
        with home.locked():
            return listen(port)


async def _serve(reactor: Reactor, listener: socket.socket, arguments: Namespace) -> None:
    stop, has_started = asyncio.Event(), asyncio.Event()
    on_stop_signals(stop.set)

    def on_start(started: Started) -> None:
        has_started.set()
        web = f"http://{HOST}:{listener.getsockname()[1]}"
        _announce(started, reactor.home, web, arguments.json)

    async def is_ready() -> bool:
        return has_started.is_set() and not stop.is_set() and await _answers(arguments)

    async with serving(create_app(is_ready), listener):
        await reactor.run(stop, on_start)


async def _answers(arguments: Namespace) -> bool:
    try:
        async with (
            asyncio.timeout(_PROBE_SECONDS),
            connect(arguments.nats, space=arguments.space) as client,
        ):
            await client.policy()
    except (ReactorError, TimeoutError):
        return False
    return True


def _announce(started: Started, home: Home, web: str, as_json: bool) -> None:
    if as_json:
        places = {"home": str(home.path), "store": str(started.store_file), "web": web}
        log = {"nats": started.endpoint.shown, "server_version": started.server_version}
        print_json(places | log | {"space": started.space, "open": started.open})
        return
    server = f"nats-server {started.server_version}, space {started.space}"
    say(("home  ", "dim"), str(home.path))
    say(("log   ", "dim"), f"{started.endpoint.shown} ({server})")
    say(("web   ", "dim"), f"{web}/healthz")
    owed = counted(started.open, "open obligation")
    say(("The reactor is ready", "green"), f", with {owed}. Ctrl-C stops it.")
