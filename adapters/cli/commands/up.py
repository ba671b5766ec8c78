"""`reactor up`."""

import asyncio
import ipaddress
import socket
import sys
from argparse import ArgumentTypeError
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from adapters.cli.arguments import CommonArguments, option, repeated, switch
from adapters.cli.options import whole_number
from adapters.cli.process import on_stop_signals, relax_garbage_collector, run_async
from adapters.forecast.supervisor import supervise
from adapters.present.words import counted
from adapters.terminal.output import is_terminal, note, print_json, say, warn
from adapters.web.app import DEFAULT_PORT, HOST, create_app, listen, serving, url_of
from adapters.web.backend import Backend
from adapters.web.guard import TICKET_SECONDS, Access, host_name, load_token
from reactor.client.client import connect
from reactor.home import Home, given_endpoint
from reactor.models import second_judge
from reactor.policy.file import load_local_policy
from reactor.service.run import Reactor, Started
from signalstream.errors import BadInput
from signalstream.redaction import Redactor
from signalstream.server import find_server


def _address(given: str) -> str:
    try:
        return str(ipaddress.ip_address(HOST if given == "localhost" else given.strip("[]")))
    except ValueError:
        raise ArgumentTypeError(f"{given!r} is no IP address; write one like 0.0.0.0") from None


def _name(given: str) -> str:
    if name := host_name(given) or host_name(f"[{given}]"):
        return name
    raise ArgumentTypeError(f"{given!r} is no host name; write one like reactor.example.com")


class _Arguments(CommonArguments):
    epilog = "State lives in REACTOR_HOME. Without --nats, it starts a server of its own."

    port: int | None = option(
        "N",
        whole_number(0, 65535),
        f"the web port, 0 for a free one (default: {DEFAULT_PORT}, or a free one if taken)",
    )
    host: str = option(
        "ADDRESS",
        _address,
        f"the web port's IP address, such as 0.0.0.0 in a container (default: {HOST})",
        default=HOST,
    )
    allow_host: list[str] = repeated(
        "NAME", _name, "a further name by which the web port may be reached; can repeat"
    )
    policy: Path | None = option("FILE", Path, "default: reactor.toml in the home")
    replicas: int = option(
        "N", whole_number(1, 5), "copies of a new log in your NATS cluster (default: 1)", default=1
    )
    upgrade_server: bool = switch(
        "first fetch the makers' nats-server, if the one here is older than 2.14"
    )


def run(arguments: _Arguments) -> int:
    settings = load_local_policy(arguments.policy)
    reactor = Reactor(
        home=Home(),
        endpoint=given_endpoint(arguments.nats),
        space=arguments.space,
        policy_file=arguments.policy,
        replicas=arguments.replicas,
        second_judge=second_judge(settings),
    )
    if reactor.endpoint is None:
        if reactor.replicas > 1:
            raise BadInput("--replicas needs a NATS cluster. Name its servers with --nats.")
        find_server(note, upgrade=arguments.upgrade_server)
    elif arguments.upgrade_server:
        raise BadInput("--upgrade-server is for the home's own server. Upgrade yours yourself.")
    with _listen(reactor.home, arguments.port, arguments.host) as listener:
        token = load_token(reactor.home)
        if not ipaddress.ip_address(arguments.host).is_loopback:
            warn(
                "The web port is open beyond this machine, with no TLS. Keep that network private."
            )
        relax_garbage_collector()
        reactor = replace(reactor, web=url_of(listener))
        run_async(_serve(reactor, listener, token, settings.redactor, arguments))
    return 0


def _listen(home: Home, port: int | None, host: str) -> socket.socket:
    try:
        return listen(port, host)
    except BadInput:
        # If this home's own reactor has the port, the lock gives the better message.
        with home.locked():
            return listen(port, host)


async def _serve(
    reactor: Reactor, listener: socket.socket, token: str, redactor: Redactor, arguments: _Arguments
) -> None:
    stop, access, web = asyncio.Event(), Access(token), url_of(listener)
    backend = Backend(lambda: connect(arguments.nats, space=arguments.space))
    forecasting: list[asyncio.Task[None]] = []

    def on_stop() -> None:
        backend.is_running = False
        stop.set()

    def on_start(started: Started) -> None:
        backend.is_running = not stop.is_set()
        forecasting.append(asyncio.create_task(supervise(reactor.home, started.space)))
        if reactor.home.spans_file(started.space).exists():
            backend.traces()
        # Anything but a terminal may be a log, and the token stays out of those.
        key = token if is_terminal(sys.stdout) else access.new_ticket()
        link = f"{web}/?{urlencode({'token': key})}"
        _announce(started, reactor.home, web, link, arguments.json)

    on_stop_signals(on_stop)
    app = create_app(backend, access, redactor, [arguments.host, *arguments.allow_host])
    async with serving(app, listener):
        try:
            await reactor.run(stop, on_start)
        finally:
            for task in forecasting:
                task.cancel()
                await asyncio.wait([task])
            await backend.close()


def _announce(started: Started, home: Home, web: str, link: str, as_json: bool) -> None:
    if as_json:
        places = {"home": str(home.path), "store": str(started.store_file), "web": web}
        log = {"nats": started.endpoint.shown, "server_version": started.server_version}
        print_json(places | log | {"dashboard": link, "space": started.space, "open": started.open})
        return
    server = f"nats-server {started.server_version}, space {started.space}"
    once = (
        "" if is_terminal(sys.stdout) else f" (logs in once, within {TICKET_SECONDS // 60} minutes)"
    )
    say(("home       ", "dim"), str(home.path))
    say(("log        ", "dim"), f"{started.endpoint.shown} ({server})")
    say(("dashboard  ", "dim"), (link, "cyan"), (once, "dim"))
    owed = counted(started.open, "open obligation")
    say(("The reactor is ready", "green"), f", with {owed}. Ctrl-C stops it.")
