"""Reads `reactor.toml`. Commands, models and workspaces in it stay local and are never logged."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import webencodings

from omega.checks import Check
from reactor.policy.durations import parse_duration
from reactor.policy.hook import HookSetup, read_hook, read_switch
from reactor.policy.runners import (
    HostJudgeSetup,
    ModelSetup,
    OpenClawSetup,
    read_agent_models,
    read_agent_openclaw,
    read_host,
    read_judge,
    refuse_bypass,
)
from reactor.policy.terms import (
    LOGGED_TABLES,
    TERMS,
    BadSetting,
    Place,
    Policy,
    read_policy,
    read_table,
    table_at,
)
from signalstream.errors import BadInput
from signalstream.redaction import Redactor
from signalstream.wire import suggestion

_AGENT_TABLES = ("contract", "checks", "primary", "fallback", "openclaw")


@dataclass(frozen=True)
class AgentSetup:
    """How one agent runs on this machine."""

    runner: list[str] | None = None
    workspace: Path | None = None
    checks: Mapping[str, Check] = field(default_factory=dict)
    models: tuple[ModelSetup, ...] = ()
    """The primary, then the fallback."""
    openclaw: OpenClawSetup | None = None
    host: str | None = None
    host_arguments: Sequence[str] = ()
    isolation: bool = True
    """Whether an attempt may have a worktree, and take the route `sessions_spawn`."""
    setup: list[str] | None = None
    """The command that installs the project's dependencies in a worktree."""
    redactor: Redactor = field(default_factory=Redactor)


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy = field(default_factory=Policy)
    checks: Mapping[str, Check] = field(default_factory=dict)
    setups: Mapping[str, AgentSetup] = field(default_factory=dict)
    judge: ModelSetup | HostJudgeSetup | None = None
    redactor: Redactor = field(default_factory=Redactor)
    hook: HookSetup = field(default_factory=HookSetup)

    def setup(self, agent: str) -> AgentSetup:
        setup = self.setups.get(agent) or AgentSetup(checks=self.checks)
        return replace(setup, redactor=self.redactor)


def load_policy_file(path: Path, *, required: bool = True) -> PolicyFile:
    """With `required` off, a missing file gives the defaults."""
    try:
        data = path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return PolicyFile()
        raise BadInput(
            f"Cannot read the policy {path}: {error.strerror}. Check the path."
        ) from None
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "strict")[0]
        return _read(tomllib.loads(text), path.absolute().parent)
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Mend that line.") from None
    except BadSetting as error:
        raise BadInput(f"{path}{_line_of(error.place, text)}: {error}") from None


def _read(tables: dict[str, Any], folder: Path) -> PolicyFile:
    table_at((), tables, (*LOGGED_TABLES, "judge", "checks", "hook", "redact"))
    checks = _checks(("checks",), tables.pop("checks", {}))
    judge = read_judge(tables.pop("judge")) if "judge" in tables else None
    hook = read_hook(tables.pop("hook", {}))
    redact = read_table(("redact",), tables.pop("redact", {}), {"patterns": _redactor})
    setups = {}
    for agent, table in table_at(("agents",), tables.get("agents", {})).items():
        place = ("agents", agent)
        readers: dict[str, Callable[[object], Any]] = {
            "runner": _command,
            "setup": _command,
            "host": read_host,
            "host_arguments": _host_arguments,
            "isolation": read_switch,
            "workspace": lambda value: folder / _path(value),
        }
        table_at(place, table, [*TERMS, *readers, *_AGENT_TABLES])
        if "host" in table and (others := {"runner", "primary", "openclaw"} & table.keys()):
            raise BadSetting(
                (*place, "host"), f"the agent has a `{min(others)}` too; keep only one"
            )
        openclaw = read_agent_openclaw(place, table)
        models = read_agent_models(place, table)
        own_checks = _checks((*place, "checks"), table.pop("checks", {}))
        local = {key: table.pop(key) for key in readers if key in table}
        setups[agent] = AgentSetup(
            **read_table(place, local, readers),
            checks=checks | own_checks,
            models=models,
            openclaw=openclaw,
        )
    policy = read_policy(tables)
    for agent, setup in setups.items():
        _refuse_unknown_checks(agent, policy, setup)
    return PolicyFile(policy, checks, setups, judge, redact.get("patterns", Redactor()), hook)


def _refuse_unknown_checks(agent: str, policy: Policy, setup: AgentSetup) -> None:
    contract = policy.terms(agent).contract
    for name in contract.checks if contract else ():
        if name not in setup.checks:
            known = list(setup.checks)
            remedy = suggestion(name, known) if known else "define it under [checks]"
            place = ("agents", agent, "contract", "checks")
            raise BadSetting(place, f"there is no check called {name[:60]!r}; {remedy}")


def _checks(place: Place, table: object) -> dict[str, Check]:
    readers: dict[str, Callable[[object], Any]] = {
        "command": _command,
        "protected": _texts,
        "timeout": lambda value: parse_duration(value).total_seconds(),
    }
    checks = {}
    for name, value in table_at(place, table).items():
        given = value if isinstance(value, dict) else {"command": value}
        checks[name] = Check(**read_table((*place, name), {"command": None} | given, readers))
    return checks


def _redactor(value: object) -> Redactor:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadInput("must be a list of regular expressions, like ['ACME-[0-9]+']")
    return Redactor(value)


def _texts(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadInput('must be a list of texts, like ["tests/**"]')
    return value


def _command(value: object) -> list[str]:
    if not value or not isinstance(value, list) or not all(isinstance(w, str) for w in value):
        raise BadInput('must be a program and its arguments as a list, like ["pytest", "-q"]')
    return value


def _host_arguments(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise BadInput('must be a list of words, like ["--model", "NAME"]')
    refuse_bypass(value)
    return value


def _path(value: object) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise BadInput("must be a folder's path in quotes")
    try:
        return Path(value).expanduser()
    except RuntimeError:
        raise BadInput(f"{value!r} names an unknown user's home; write the full path") from None


def _line_of(place: Place, text: str) -> str:
    """`:LINE` of the setting. tomllib keeps no places, so each key is sought after its parent."""
    start, found = 0, None
    for key in place:
        pattern = rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(key)}["']?[ \t]*[=.\]]"""
        if match := re.compile(pattern, re.MULTILINE).search(text, start):
            start = found = match.start()
    return "" if found is None else f":{text.count(chr(10), 0, found) + 1}"
