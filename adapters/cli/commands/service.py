"""`reactor service`."""

import shlex
from pathlib import Path
from typing import Any

from adapters.cli.arguments import (
    UNPARSED,
    Arguments,
    Heading,
    choice,
    one_of,
    option,
    repeated,
    switch,
)
from adapters.cli.dispatch import parse_command
from adapters.cli.options import whole_number
from adapters.services import plan
from adapters.services.managers import MANAGERS
from adapters.services.service import (
    NAME,
    REACTOR,
    InstalledService,
    ManagerName,
    ServiceRecord,
    installed_names,
    load_service,
    native_manager,
)
from adapters.terminal.output import Style, note, print_json, print_text, say
from adapters.terminal.table import print_table
from reactor.home import Home
from signalstream.errors import BadInput, ReactorError

_ACTIONS = ("install", "start", "stop", "status", "logs", "uninstall")
_STYLES: dict[str, Style] = {"running": "green", "stopped": "yellow", "uninstalled": ""}


class _Arguments(Arguments):
    usage = "reactor service ACTION [up | duty AGENT | follow PATH | NAME] [OPTIONS]"
    epilog = (
        "`install` takes the command's own options, starts it, and starts it at each login.\n"
        "With no service named, `install` and `logs` mean the reactor, and the rest mean all.\n\n"
        "examples:\n  reactor service install\n"
        "  reactor service install duty coder --workspace ~/project -- ./my-agent\n"
        "  reactor service install follow ~/.openclaw\n"
        "  reactor service logs duty coder --follow"
    )

    action: str = one_of(_ACTIONS, ", ".join(_ACTIONS), metavar="ACTION")
    json: bool = switch("print JSON, whole and exact")
    _install = Heading("install")
    env: list[str] = repeated("NAME", str, "save this variable too")
    name: str | None = option(
        "NAME", str, "its name, to run two of a kind (default: from the command)"
    )
    no_start: bool = switch("leave it stopped until the next login")
    print: bool = switch("print the unit, and install nothing")
    manager: ManagerName | None = choice(list(MANAGERS), "default: this system's")
    _logs = Heading("logs")
    lines: int = option("N", whole_number(1, 10**6), "default: 50", "-n --lines", default=50)
    follow: bool = switch("go on as it grows", "-f --follow")
    rest: list[str] = UNPARSED


def run(arguments: _Arguments) -> int:
    home, action = Home(), arguments.action
    if action == "install":
        return _install(arguments, home)
    for flag in ("env", "name", "no_start", "print", "manager"):
        if getattr(arguments, flag):
            raise BadInput(f"--{flag.replace('_', '-')} goes with `install` only. Leave it out.")
    services = [load_service(home.path, name) for name in _select(arguments.rest, home)]
    if not services:
        note(f"No service is installed for {home.path}. Add one: reactor service install")
        _show([], arguments.json)
        return 0 if action in ("stop", "uninstall") else 1
    if action == "logs":
        return _print_logs(services[0], arguments)
    # Duty loops hand their work back while the reactor still runs.
    ordered = services[::-1] if action in ("stop", "uninstall") else services
    rows = [_act(action, service) for service in ordered]
    _show(rows, arguments.json)
    return int(action == "status" and any(row["state"] != "running" for row in rows))


def _install(arguments: _Arguments, home: Home) -> int:
    words = arguments.rest if _names_a_command(arguments.rest) else ["up", *arguments.rest]
    given = _parse(words)
    # A reactor with no path among its words should not depend on this folder's staying.
    folder = str(home.path if words[0] == "up" and not given.policy else Path.cwd())
    plan.check_words([*words, folder, str(home.path)], given)
    name = arguments.name or plan.default_name(words[0], given)
    if not NAME.fullmatch(name) or name in plan.RESIDENTS:
        raise BadInput(f"{name!r} cannot name a service. Use a-z, 0-9, - and _, like coder-2.")
    kind = arguments.manager or native_manager()
    manager = MANAGERS[kind]
    if arguments.print:
        unit = manager.unit(InstalledService(home.path, name, ServiceRecord(kind, words, folder)))
        print_json({"name": name, "unit": unit}) if arguments.json else print_text(unit)
        return 0
    needed = plan.needed_variables(words[0], given, home) + arguments.env
    service = InstalledService(
        home.path, name, ServiceRecord(kind, words, folder, plan.environment_for(needed))
    )
    manager.unit(service)  # Any refusal comes before a running service is stopped.
    manager.stop(service)
    if words[0] == "up" and not arguments.no_start and home.is_occupied():
        raise ReactorError(f"A reactor already runs in {home.path}. Stop it, or add --no-start.")
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    service.save()
    manager.install(service)
    _show([_act("status" if arguments.no_start else "start", service)], arguments.json)
    if not arguments.json:
        say(("\nunit       ", "dim"), str(manager.unit_file(service)))
        say(("variables  ", "dim"), ", ".join(service.record.environment))
        say(("output     ", "dim"), f"reactor service logs {name}")
        if kind == "systemd":
            say("To start at boot and outlive your session, run once: loginctl enable-linger")
    return 0


def _names_a_command(words: list[str]) -> bool:
    return bool(words) and not words[0].startswith("-")


def _parse(words: list[str]) -> Any:
    command = "up" if words[0] == REACTOR else words[0]
    if command not in plan.RESIDENTS:
        raise BadInput(f"{command!r} is not `up`, `duty AGENT` or `follow PATH`. Name one of them.")
    words[0] = command
    return parse_command(command, words[1:])[1]


def _select(words: list[str], home: Home) -> list[str]:
    installed = installed_names(home.path)
    if words and words[0] in plan.RESIDENTS:
        words = [plan.default_name(words[0], _parse(words))]
    for name in words:
        if name not in installed:
            known = ", ".join(installed) or "none; add one with `reactor service install`"
            raise BadInput(f"There is no service {name!r} for {home.path}. Installed: {known}.")
    return [name for name in installed if name in words or not words]


def _act(action: str, service: InstalledService) -> dict[str, Any]:
    manager = MANAGERS[service.record.manager]
    if action != "status":
        getattr(manager, action)(service)
    if action == "uninstall":
        service.file("json").unlink()
    state, pid = ("uninstalled", None) if action == "uninstall" else manager.status(service)
    return {
        "name": service.name,
        "state": state,
        "pid": pid,
        "command": service.record.words,
        "manager": service.record.manager,
        "unit_file": str(manager.unit_file(service)),
    }


def _show(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        cells = [
            [r["name"], (r["state"], _STYLES.get(r["state"], "red")), str(r["pid"] or "-")]
            for r in rows
        ]
        lines = [[*c, shlex.join(r["command"])] for c, r in zip(cells, rows, strict=True)]
        print_table(("SERVICE", "STATE", "PID", "COMMAND"), lines, whole=("SERVICE", "STATE"))


def _print_logs(service: InstalledService, arguments: _Arguments) -> int:
    line = None
    for line in MANAGERS[service.record.manager].logs(service, arguments.lines, arguments.follow):
        print_json({"name": service.name, "line": line}) if arguments.json else say(line)
    if line is None:
        note(f"No output of {service.name} is on record. See `reactor service status`.")
    return 0
