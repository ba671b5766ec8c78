"""The server, the reactor and its store. Only the server that the user's settings name is asked."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from adapters.doctor.finding import Diagnosis, failed
from reactor.client.client import connect
from reactor.client.offline import open_store
from reactor.health import Health
from reactor.home import Home, given_endpoint
from reactor.policy.thresholds import readable_size
from signalstream.errors import ReactorError, Unavailable
from signalstream.server.binary import installed_server, read_version, version_of

_PATIENCE_SECONDS = 8


@dataclass
class Answers:
    """As much as could be learnt before `error`."""

    server_version: str | None = None
    health: Health | None = None
    policy: dict[str, Any] = field(default_factory=dict)
    error: ReactorError | None = None


async def ask(nats: str | None, space: str | None) -> Answers:
    answers = Answers()
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), connect(nats, space=space) as client:
            answers.server_version = client.session.link.server_version
            answers.policy = await client.policy()
            answers.health = await client.health()
    except TimeoutError:
        answers.error = Unavailable(
            f"There was no answer in {_PATIENCE_SECONDS} s. See what `reactor up` prints."
        )
    except ReactorError as error:
        answers.error = error
    return answers


def check_server(home: Home, nats: str | None, answers: Answers) -> Iterator[Diagnosis]:
    instance = home.instance()
    is_own = not given_endpoint(nats) and (instance is None or instance.own_server)
    if answers.server_version:
        yield _promise(version_of(answers.server_version), is_own)
    elif not is_own and answers.error:
        yield failed("server", answers.error)
    elif binary := installed_server():
        yield _promise(read_version(binary), is_own)
    else:
        detail = "No nats-server of version 2.10 or later is installed yet."
        yield Diagnosis("server", "warning", detail, "`reactor up` fetches one from the network.")


def check_reactor(home: Home, answers: Answers) -> Iterator[Diagnosis]:
    if health := answers.health:
        if health.status == "ok":
            yield Diagnosis(
                "reactor", "ok", f"It is running and healthy, with {health.open:,} open."
            )
        else:
            detail = f"It is running, but unhealthy. {' '.join(health.reasons[:3])}"
            yield Diagnosis("reactor", "warning", detail, "reactor health")
    elif answers.error and (home.is_occupied() or not isinstance(answers.error, Unavailable)):
        yield failed("reactor", answers.error)
    else:
        remedy = "Start one with `reactor up`, or for good with `reactor service install`."
        yield Diagnosis("reactor", "warning", "No reactor answers.", remedy)


async def check_store(home: Home, space: str | None) -> list[Diagnosis]:
    path = home.store_file(home.space(space))
    findings = [
        Diagnosis("store", "warning", f"{aside} was set aside as damaged.", "Delete it.")
        for aside in sorted(home.path.glob("*.duckdb.corrupt-*"))
        if aside.suffix != ".wal"
    ]
    if not path.exists():
        return [Diagnosis("store", "ok", "There is none yet; `reactor up` builds it."), *findings]
    try:
        if not home.is_occupied():
            async with open_store(path) as stored:
                await stored.queue(limit=1)
    except ReactorError as error:
        return [failed("store", error), *findings]
    return [Diagnosis("store", "ok", f"{path}, {readable_size(path.stat().st_size)}"), *findings]


def _promise(version: tuple[int, ...], is_own: bool) -> Diagnosis:
    name = f"nats-server {'.'.join(map(str, version))}"
    if version < (2, 9):
        return Diagnosis("server", "fault", f"{name} is too old.", "Upgrade it to 2.10 or later.")
    if version < (2, 10):
        detail = f"{name} works, but a power cut can lose its last 2 minutes of accepted signals."
        return Diagnosis(
            "server", "warning", detail, "Use 2.10.23 or later, which syncs each write."
        )
    condition = "" if is_own else ", if its settings have `sync_interval: always`"
    return Diagnosis("server", "ok", f"{name} syncs each write before it acknowledges{condition}.")
