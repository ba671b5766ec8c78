"""Reads `reactor.toml`. Commands, models and workspaces in it stay local and are never logged."""

import os
import re
import tomllib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import webencodings

from omega.checks import Check
from reactor.home import Home
from reactor.policy.cron import is_timezone, timezone_remedy
from reactor.policy.durations import parse_duration
from reactor.policy.hook import HookSetup, read_hook, read_switch
from reactor.policy.project import PROJECT_FILE, ProjectCommands, approved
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
    text_list,
)
from signalstream.errors import BadInput
from signalstream.redaction import Redactor, quoted
from signalstream.signals import ANY_ACP_AGENT, Contract
from signalstream.wire import suggestion

_Read = TypeVar("_Read")
_WAYS_TO_RUN = ("host", "openclaw", "primary", "runner")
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

    def overridden(self, host: str | None, words: Sequence[str]) -> "AgentSetup":
        """By a command line. A host's `words` add to the policy's, unless they are a command."""
        if not (host or words):
            return self
        is_replaced = host != self.host or (host == ANY_ACP_AGENT and words)
        arguments = [*words] if is_replaced else [*self.host_arguments, *words]
        given = replace(self, host=host, host_arguments=arguments, models=(), openclaw=None)
        return replace(given, runner=None if host else [*words])


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy = field(default_factory=Policy)
    checks: Mapping[str, Check] = field(default_factory=dict)
    setups: Mapping[str, AgentSetup] = field(default_factory=dict)
    judge: ModelSetup | HostJudgeSetup | None = None
    redactor: Redactor = field(default_factory=Redactor)
    hook: HookSetup = field(default_factory=HookSetup)
    retention: timedelta | None = None
    """How long ended work keeps its text. None is for ever."""
    home: Path | None = None
    """The one that it is the policy of. Any other was named by the user, and outranks a project."""

    def setup(self, agent: str, workspace: Path | None = None) -> AgentSetup:
        """With the approved commands of the project that it works in."""
        own = self.setups.get(agent)
        workspace = workspace or (own and own.workspace) or Path()
        if self.awaits_approval(workspace):
            file = workspace.absolute() / PROJECT_FILE
            unused = f"What is new in {file} is not used until you run `reactor approve` there."
            warnings.warn(unused, stacklevel=1)
        return self.setup_with(agent, approved(self.home or Home().path, workspace))

    def setup_with(self, agent: str, project: ProjectCommands | None) -> AgentSetup:
        """The agent's own commands come first, then the project's, and then the home's."""
        setup, project = self.setups.get(agent), project or ProjectCommands()
        setup = setup or AgentSetup(checks=self.checks)
        first = {
            n: c for n, c in setup.checks.items() if not self.home or c is not self.checks.get(n)
        }
        checks = {**setup.checks, **project.checks, **first}
        return replace(
            setup, checks=checks, setup=setup.setup or project.setup, redactor=self.redactor
        )

    def awaits_approval(self, workspace: Path) -> bool:
        if not (workspace / PROJECT_FILE).is_file():
            return False
        try:
            proposed = load_project_file(workspace / PROJECT_FILE)
        except BadInput:
            return True
        return proposed != approved(self.home or Home().path, workspace)


def load_policy_file(path: Path, *, required: bool = True) -> PolicyFile:
    """With `required` off it is a home's, and a missing file gives the defaults."""
    home = None if required and path.absolute() != Home().policy_file else path.parent
    try:
        data = path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return PolicyFile(home=home)
        raise BadInput(
            f"Cannot read the policy {path}: {error.strerror}. Check the path."
        ) from None
    read = partial(_read, folder=path.absolute().parent)
    return replace(_parse(data, str(path), read), home=home)


def load_local_policy(given: Path | None = None) -> PolicyFile:
    """The file that the user named, or else the home's, which need not exist."""
    return load_policy_file(given or Home().policy_file, required=bool(given))


def load_project_file(path: Path, name: str | None = None) -> ProjectCommands:
    """What the file proposes, approved or not. `name` is what errors call it."""
    try:
        return _parse(path.read_bytes(), name or str(path), _read_project)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}. `reactor init` in the project writes one."
        ) from None


def _parse(data: bytes, name: str, read: Callable[[dict[str, Any]], _Read]) -> _Read:
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "strict")[0]
        return read(tomllib.loads(text))
    except UnicodeError:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name} is not valid TOML: {error}. Mend that line.") from None
    except BadSetting as error:
        raise BadInput(f"{name}{_line_of(error.place, text)}: {error}") from None


def _read_project(tables: dict[str, Any]) -> ProjectCommands:
    table_at((), tables, ("checks", "setup"))
    checks = _checks(("checks",), tables.pop("checks", {}))
    return ProjectCommands(checks, **read_table((), tables, {"setup": _command}))


def _read(tables: dict[str, Any], folder: Path) -> PolicyFile:
    table_at((), tables, (*LOGGED_TABLES, "judge", "checks", "hook", "redact", "retention"))
    checks = _checks(("checks",), tables.pop("checks", {}))
    judge = read_judge(tables.pop("judge")) if "judge" in tables else None
    hook = read_hook(tables.pop("hook", {}))
    redact = read_table(("redact",), tables.pop("redact", {}), {"patterns": _redactor})
    retention = read_table(("retention",), tables.pop("retention", {}), {"text": _age})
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
        if table.get("host") == ANY_ACP_AGENT and not table.get("host_arguments"):
            remedy = 'needs the agent\'s command; add a line like host_arguments = ["agent", "acp"]'
            raise BadSetting((*place, "host"), remedy)
        if len(ways := [way for way in _WAYS_TO_RUN if way in table]) > 1:
            raise BadSetting((*place, ways[0]), f"the agent has a `{ways[1]}` too; keep only one")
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
    redactor = redact.get("patterns", Redactor())
    # The policy is logged, and with it what a schedule asks.
    masked = {name: replace(s, text=redactor.text(s.text)) for name, s in policy.schedules.items()}
    file = PolicyFile(replace(policy, schedules=masked), checks, setups, judge, redactor, hook)
    file = replace(file, retention=retention.get("text"))
    for agent, setup in setups.items():
        _refuse_unknown_checks(("agents", agent), policy.terms(agent).contract, setup)
    for name, schedule in policy.schedules.items():
        _refuse_unknown_checks(("schedules", name), schedule.contract, file.setup(schedule.agent))
        # Not in `read_policy`: how a log folds must not turn on the zones that a machine has.
        if not is_timezone(zone := schedule.timezone):
            problem = f"there is no time zone {quoted(zone)}; {timezone_remedy(zone)}"
            raise BadSetting(("schedules", name, "timezone"), problem)
    return file


def _refuse_unknown_checks(owner: Place, contract: Contract | None, setup: AgentSetup) -> None:
    if setup.workspace and os.path.lexists(setup.workspace / PROJECT_FILE):
        return
    for name in contract.checks if contract else ():
        if name not in setup.checks:
            known = list(setup.checks)
            remedy = suggestion(name, known) if known else "define it under [checks]"
            place = (*owner, "contract", "checks")
            raise BadSetting(place, f"there is no check called {quoted(name)}; {remedy}")


def _checks(place: Place, table: object) -> dict[str, Check]:
    readers: dict[str, Callable[[object], Any]] = {
        "command": _command,
        "protected": text_list,
        "timeout": lambda value: parse_duration(value).total_seconds(),
    }
    checks = {}
    for name, value in table_at(place, table).items():
        given = value if isinstance(value, dict) else {"command": value}
        checks[name] = Check(**read_table((*place, name), {"command": None} | given, readers))
    return checks


def _age(value: object) -> timedelta:
    if not (age := parse_duration(value)):
        raise BadInput("0 would erase each answer at once; to keep text for ever, delete the line")
    return age


def _redactor(value: object) -> Redactor:
    return Redactor(text_list(value, "a list of regular expressions, like ['ACME-[0-9]+']"))


def _command(value: object) -> list[str]:
    return text_list(value or None, 'a program and its arguments as a list, like ["pytest", "-q"]')


def _host_arguments(value: object) -> list[str]:
    refuse_bypass(words := text_list(value, 'a list of words, like ["--model", "NAME"]'))
    return words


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
