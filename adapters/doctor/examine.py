"""Runs every check. One that cannot finish is a fault, and the rest still run."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.doctor.agents import (
    Surroundings,
    check_agent,
    check_commands,
    check_default_contract,
    check_host_judge,
    check_model,
)
from adapters.doctor.diagnosis import Diagnosis, failed
from adapters.doctor.holdings import check_holdings
from adapters.doctor.machine import (
    Answers,
    ask,
    check_disk,
    check_home,
    check_reactor,
    check_server,
    check_store,
)
from adapters.services.managers import MANAGERS
from adapters.services.service import InstalledService, installed_names, load_service
from reactor.home import Home
from reactor.policy.file import PolicyFile, load_policy_file
from reactor.policy.runners import HostJudgeSetup
from signalstream.errors import ReactorError

Parse = Callable[[str, list[str]], tuple[object, Any]]


def examine(
    home: Home, policy: Path | None, nats: str | None, space: str | None, parse: Parse
) -> list[Diagnosis]:
    """`parse` reads the command line that a service runs."""
    answers = asyncio.run(ask(nats, space))
    services: list[InstalledService] = []
    findings = [
        *_guarded("home", lambda: check_home(home)),
        *_guarded("disk", lambda: check_disk(home, _least_disk(home, policy))),
        *_guarded("disk", lambda: check_holdings(home)),
        *_guarded("server", lambda: check_server(home, nats, answers)),
        *_guarded("reactor", lambda: check_reactor(home, answers)),
        *_guarded("store", lambda: asyncio.run(check_store(home, space))),
    ]
    for name in installed_names(home.path):
        findings += _guarded(
            f"service {name}", partial(_check_service, home, name, services, parse)
        )
    findings += _guarded("policy", lambda: _check_policy(home, policy, answers, services, parse))
    return list(dict.fromkeys(findings))


def _arguments_of(service: InstalledService, parse: Parse) -> Any:
    command, *words = service.record.words
    return parse(command, words)[1]


def _guarded(check: str, run: Callable[[], Iterable[Diagnosis]]) -> Iterator[Diagnosis]:
    try:
        yield from run()
    except (ReactorError, OSError) as error:
        yield failed(check, error)


def _least_disk(home: Home, policy: Path | None) -> int:
    try:
        return load_policy_file(policy or home.policy_file).policy.health.min_free_disk
    except ReactorError:  # The check of the policy reports it.
        return PolicyFile().policy.health.min_free_disk


def _check_service(
    home: Home, name: str, services: list[InstalledService], parse: Parse
) -> Iterator[Diagnosis]:
    service, check = load_service(home.path, name), f"service {name}"
    services.append(service)
    yield from _guarded(check, lambda: _check_as_installed(home, service, parse))
    manager = MANAGERS[service.record.manager]
    state = manager.status(service).state
    if state == "running":
        yield Diagnosis(check, "ok", f"It is running under {service.record.manager}.")
    elif state == "stopped":
        yield Diagnosis(check, "warning", "It is stopped.", f"reactor service start {name}")
    elif state == "missing":
        remedy = f"Install it again, or forget it: reactor service uninstall {name}"
        yield Diagnosis(check, "fault", f"{service.record.manager} does not know it.", remedy)
    else:
        yield Diagnosis(
            check, "fault", "It keeps failing.", f"See why: reactor service logs {name}"
        )


def _check_as_installed(home: Home, service: InstalledService, parse: Parse) -> Iterator[Diagnosis]:
    """With the service's own arguments, folder and variables, which need not be this shell's."""
    record, given = service.record, _arguments_of(service, parse)
    place = Surroundings(Path(record.folder), record.environment, service.name)
    if not place.folder.is_dir():
        detail = f"It starts in {place.folder}, which is gone."
        yield Diagnosis(f"service {service.name}", "fault", detail, "Install it again.")
    if record.words[0] == "follow":
        return
    path = place.folder / (given.policy or home.policy_file)
    file = load_policy_file(path, required=bool(given.policy))
    yield from _check_judge(file, place)
    if record.words[0] == "duty":
        setup = file.setup(given.agent).overridden(given.host, given.program)
        setup = replace(setup, workspace=given.workspace or setup.workspace)
        yield from check_agent(given.agent, setup, place)


def _check_policy(
    home: Home, given: Path | None, answers: Answers, services: list[InstalledService], parse: Parse
) -> Iterator[Diagnosis]:
    path = given or home.policy_file
    file = load_policy_file(path, required=bool(given))
    if not path.exists():
        yield Diagnosis("policy", "ok", "There is no policy file. `reactor init` writes one.")
    elif answers.policy and answers.policy != file.policy.as_tables():
        detail = f"{path} differs from the policy in force."
        yield Diagnosis("policy", "warning", detail, "Log it with `reactor policy apply`.")
    else:
        yield Diagnosis("policy", "ok", str(path))
    shell = Surroundings(Path.cwd(), os.environ)
    served = {_arguments_of(s, parse).agent for s in services if s.record.words[0] == "duty"}
    if not services:
        yield from _check_judge(file, shell)
    if not file.setups and not served:
        yield from check_commands("checks", file.checks, None, shell)
    for agent in file.setups:
        if not file.policy.knows(agent):
            detail = "`agents` under [policy] leaves it out, so its requests go to ops."
            yield Diagnosis(f"agent {agent}", "warning", detail, "Add it to that list.")
        yield from check_default_contract(agent, file)
        if agent not in served:
            yield from check_agent(agent, file.setup(agent), shell)


def _check_judge(file: PolicyFile, place: Surroundings) -> Iterator[Diagnosis]:
    if isinstance(file.judge, HostJudgeSetup):
        yield check_host_judge(file.judge.host, place)
    elif file.judge:
        findings = list(check_model("judge", file.judge, place))
        yield from findings or [Diagnosis("judge", "ok", f"It is the model {file.judge.model}.")]
