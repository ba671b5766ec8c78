"""`reactor policy show` and `reactor policy apply`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from adapters.cli.arguments import CommonArguments, one_of, option, optional
from adapters.cli.connection import read, send
from adapters.present.words import counted
from adapters.terminal.output import print_json, say, warn
from reactor.client.client import Client
from reactor.home import Home
from reactor.policy.file import load_policy_file
from reactor.policy.proposal import toml_key, toml_value
from reactor.policy.terms import Policy
from signalstream.errors import BadInput


class _Arguments(CommonArguments):
    epilog = "A new policy leaves deadlines that are already set as they are."

    action: str = one_of(("show", "apply"), "print the policy in force, or log a file's")
    file: Path | None = optional("FILE", Path, "default: reactor.toml in the home")
    policy: Path | None = option("FILE", Path, "the same as FILE")


def run(arguments: _Arguments) -> int:
    path = arguments.file or arguments.policy
    if arguments.action == "apply":
        return _apply(arguments, path or Home().policy_file)
    if path:
        raise BadInput("`policy show` takes no file. To log one: reactor policy apply FILE")
    tables = read(arguments, lambda client: client.policy())
    if arguments.json:
        print_json(tables)
    else:
        sections = (
            "\n".join([f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in table.items())])
            for name, table in _sections(tables)
        )
        say("\n\n".join(sections))
    return 0


def _apply(arguments: _Arguments, path: Path) -> int:
    policy, home = load_policy_file(path).policy, Home()
    before, after = map(_settings, (send(arguments, partial(_replace, policy)), policy.as_tables()))
    changes = [
        {"setting": name, "before": before.get(name), "after": after.get(name)}
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    if arguments.json:
        print_json({"changes": changes, "policy": policy.as_tables()})
    else:
        say(f"The policy of {path} is in force, with {counted(len(changes), 'change')}.")
        for change in changes:
            say(f"  {change['setting']}: {_toml(change['before'])} → {_toml(change['after'])}")
    instance = home.instance()
    is_overridden = home.policy_file.exists() and not home.policy_file.samefile(path)
    if instance and instance.own_server and is_overridden:
        warn(f"The next `reactor up` applies {home.policy_file} again. Change that file too.")
    return 0


async def _replace(policy: Policy, client: Client) -> dict[str, Any]:
    before = await client.policy()
    if before != policy.as_tables():
        await client.control(policy.as_entry())
    return before


def _sections(tables: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "policy", tables["policy"]
    yield "health", tables["health"]
    for family in ("agents", "sources", "prices", "schedules"):
        for name, table in tables.get(family, {}).items():
            yield f"{family}.{toml_key(name)}", table


def _settings(tables: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}.{k}": v for name, table in _sections(tables) for k, v in table.items()}


def _toml(value: object) -> str:
    return "the default" if value is None else toml_value(value)
