"""The policy that the fold applies. It is logged whole, so history keeps its own rules."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, get_args

import msgspec

from reactor.policy.cron import parse_cron
from reactor.policy.durations import format_duration, parse_duration, positive_duration
from signalstream.entries import MAX_DETAIL, PolicyChange
from signalstream.errors import BadInput
from signalstream.signals import HOST_SOURCES, MAX_NAME_LENGTH, OPENCLAW_SOURCE, Contract, Usage
from signalstream.wire import suggestion

_MAX_SCHEDULE_NAME = 200  # It is part of a thread's name.
_UNITS = {"TB": 10**12, "GB": 10**9, "MB": 10**6, "KB": 10**3, "B": 1}

RULES_VERSION = 4
"""Version 2 lets a tick turn log time back, and lets an answer be dated just before its request.

Version 3 lets a message continue an open request, watches the history of every host, counts what
runs cost, and bounds requests that are made from inside an attempt. An ACK or the like that names
no message passes over work that has had one.

Version 4 lets a hook judge the work of any source that the logged policy names, and takes
what follows a reply in a watched conversation as evidence.
"""

RULES_3_HOSTS = (OPENCLAW_SOURCE, "claude-code", "codex", "specstory")
"""Watched even where a logged policy does not name them. A later host is named there."""

LOGGED_TABLES = ("policy", "agents", "sources", "health", "prices", "schedules")
ClaimMode = Literal["always", "on_debt", "never"]
Place = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Thresholds:
    debt_after: timedelta = timedelta(hours=1)
    unserved_after: timedelta = timedelta(minutes=5)
    gone_after: timedelta = timedelta(seconds=10)
    forget_after: timedelta = timedelta(hours=24)
    max_lag: timedelta = timedelta(seconds=5)
    min_free_disk: int = 500 * _UNITS["MB"]

    def as_table(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in THRESHOLDS}
        return {
            name: format_duration(value) if isinstance(value, timedelta) else _exact_size(value)
            for name, value in values.items()
        }


def readable_size(size: int) -> str:
    unit = next((unit for unit, length in _UNITS.items() if size >= length), "B")
    return f"{size / _UNITS[unit]:.1f}".removesuffix(".0") + f" {unit}"


def _exact_size(size: int) -> str:
    unit = next(unit for unit, length in _UNITS.items() if size % length == 0)
    return f"{size // _UNITS[unit]}{unit}" if size else "0B"


def _size(text: object) -> int:
    pattern = r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?([KMGT]?B)"
    if isinstance(text, str) and (found := re.fullmatch(pattern, text.upper())):
        size = round(float(found[1]) * _UNITS[found[2]])
        if size <= 1000 * _UNITS["TB"]:
            return size
    raise BadInput(f'{text!r} is not a size of up to 1000TB; write it like "500MB" or "2GB"')


def _silence(text: object) -> timedelta:
    if (duration := parse_duration(text)) < timedelta(seconds=2):
        raise BadInput('must be "2s" or more, since signs of life come once a second')
    return duration


THRESHOLDS = {
    "debt_after": parse_duration,
    "unserved_after": parse_duration,
    "gone_after": _silence,
    "forget_after": parse_duration,
    "max_lag": positive_duration,
    "min_free_disk": _size,
}


class BadSetting(BadInput):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{'.'.join(place)}: {problem}")
        self.place = place


@dataclass(frozen=True, slots=True)
class Terms:
    """What holds for one agent's obligations."""

    ack_grace: timedelta = timedelta(minutes=5)
    stale_after: timedelta = timedelta(hours=1)
    lease: timedelta = timedelta(seconds=60)
    attempt_timeout: timedelta = timedelta(minutes=30)
    retry_backoff: timedelta = timedelta(seconds=10)
    claim_within: timedelta = timedelta(hours=24)
    max_attempts: int = 3
    max_depth: int = 5
    reviewer: str = "reviewer"
    ops: str = "ops"
    budget: int | None = None
    """Attempts an hour. None leaves it to the kind of runner."""
    daily_usd: float | None = None
    daily_tokens: int | None = None
    contract: Contract | None = None
    """The agent's default contract, to which a request can only add."""


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached: float

    def of(self, usage: Usage) -> float:
        fresh = usage.input_tokens * self.input + usage.output_tokens * self.output
        return min(round((fresh + usage.cached_tokens * self.cached) / 1e6, 9), 1e9)


@dataclass(frozen=True, slots=True)
class Schedule:
    cron: str
    agent: str
    text: str
    timezone: str = "UTC"
    contract: Contract | None = None

    @property
    def times(self) -> tuple[str, str]:
        return self.cron, self.timezone

    def as_table(self) -> dict[str, Any]:
        table = {"cron": self.cron, "timezone": self.timezone, "agent": self.agent}
        contract = {"contract": msgspec.to_builtins(self.contract)} if self.contract else {}
        return table | {"text": self.text} | contract


def watched(rules: int | None) -> dict[str, ClaimMode]:
    """A host runs its requests itself, so claiming them would run the work twice."""
    if rules is None:
        return dict.fromkeys(HOST_SOURCES, "never")
    return dict.fromkeys(RULES_3_HOSTS if rules > 2 else [OPENCLAW_SOURCE], "never")


@dataclass(frozen=True, slots=True)
class Policy:
    defaults: Terms = Terms()
    agents: frozenset[str] = frozenset()
    """Empty: any name is an agent."""
    overrides: Mapping[str, Terms] = field(default_factory=dict)
    sources: Mapping[str, ClaimMode] = field(default_factory=lambda: watched(None))
    health: Thresholds = field(default_factory=Thresholds)
    prices: Mapping[str, Price] = field(default_factory=dict)
    schedules: Mapping[str, Schedule] = field(default_factory=dict)

    def price_of(self, model: str | None) -> Price | None:
        """By the model's name, or by the longest pattern that matches it."""
        name = (model or "").lower()
        fitting = (key for key in self.prices if fnmatchcase(name, key.lower()))
        best = max(fitting, key=lambda key: (key.lower() == name, len(key), key), default=None)
        return None if best is None else self.prices[best]

    def terms(self, agent: str | None) -> Terms:
        return self.overrides.get(agent or "", self.defaults)

    def knows(self, agent: str) -> bool:
        return not self.agents or agent in self.agents

    def as_entry(self) -> PolicyChange:
        return PolicyChange(rules=RULES_VERSION, policy=self.as_tables())

    def as_tables(self) -> dict[str, Any]:
        """The shape of `reactor.toml`, with every default spelled out."""
        defaults = _as_table(self.defaults)
        optional = {
            "prices": {model: asdict(price) for model, price in sorted(self.prices.items())},
            "schedules": {name: each.as_table() for name, each in sorted(self.schedules.items())},
        }
        return {
            "policy": defaults | {"agents": sorted(self.agents)},
            "agents": {
                agent: {k: v for k, v in _as_table(terms).items() if v != defaults.get(k)}
                for agent, terms in sorted(self.overrides.items())
            },
            "sources": {source: {"claim": mode} for source, mode in sorted(self.sources.items())},
            "health": self.health.as_table(),
        } | {name: table for name, table in optional.items() if table}


def whole_number(least: int, most: int = 10**9) -> Callable[[object], int]:
    def read(value: object) -> int:
        if type(value) is not int or not least <= value <= most:
            raise BadInput(f"{value!r} is not a whole number of {least} or more")
        return value

    return read


def text_list(value: object, form: str = 'a list of texts, like ["tests/**"]') -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadInput(f"must be {form}")
    return value


def _dollars(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1e9:
        raise BadInput(f"{value!r} is not an amount of US dollars; write it like 2.50, unquoted")
    return float(value)


def _spending_limit(value: object) -> float:
    if dollars := _dollars(value):
        return dollars
    raise BadInput("must be more than zero; `reactor pause` stops an agent altogether")


def _price(model: str, table: object) -> Price:
    place = "prices", model
    given = read_table(place, table, dict.fromkeys(("input", "output", "cached"), _dollars))
    if not {"input", "output"} <= given.keys():
        raise BadSetting(place, "needs `input` and `output`, in dollars for a million tokens")
    return Price(**{"cached": given["input"]} | given)


def _name(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_LENGTH:
        raise BadInput(
            f"{value!r} is not a name; write 1 to {MAX_NAME_LENGTH} characters in quotes"
        )
    return value


def _names(value: object) -> frozenset[str]:
    if not isinstance(value, list):
        raise BadInput('must be a list of names, like ["lead", "coder"]')
    return frozenset(map(_name, value))


def _claim_mode(value: object) -> object:
    if value not in get_args(ClaimMode):
        raise BadInput(f"{value!r} is unknown; {suggestion(str(value), get_args(ClaimMode))}")
    return value


TERMS: dict[str, Callable[[object], Any]] = {
    "ack_grace": parse_duration,
    "stale_after": positive_duration,
    "lease": positive_duration,
    "attempt_timeout": positive_duration,
    "retry_backoff": parse_duration,
    "claim_within": parse_duration,
    "max_attempts": whole_number(1),
    "max_depth": whole_number(0),
    "reviewer": _name,
    "ops": _name,
    "budget": whole_number(1),
    "daily_usd": _spending_limit,
    "daily_tokens": whole_number(1, 10**15),
}
_DEMANDS = {
    "checks": '["tests"]',
    "calls": '["issue_refund"]',
    "criteria": '["The docs describe it.", "Nothing breaks. `check: tests`"]',
    "review": '"critic"',
    "protected": '["tests/**"]',
    "paths": '["CHANGELOG.md"]',
    "creates": '["report.md"]',
    "deletes": '["draft.md"]',
    "contains": '{ "report.md" = ["Summary"] }',
    "keys": '["status"]',
    "values": '{ status = "ok" }',
    "schema": '{ type = "object" }',
}


def _contract(place: Place, table: object) -> Contract | None:
    if not isinstance(table, dict):
        raise BadInput('must be a table, like { checks = ["tests"] }')
    fields = read_table(place, table, {name: partial(_demand, name) for name in _DEMANDS})
    return None if (contract := Contract(**fields)) == Contract() else contract


def _demand(name: str, value: object) -> object:
    """As the log will hold it: TOML has dates, and JSON has not."""
    try:
        return getattr(msgspec.json.decode(msgspec.json.encode({name: value}), type=Contract), name)
    except msgspec.ValidationError:
        raise BadInput(f"must be written like {_DEMANDS[name]}") from None


def _agent_terms(defaults: Terms, agent: str, table: object) -> Terms:
    place = ("agents", agent)
    readers = TERMS | {"contract": partial(_contract, (*place, "contract"))}
    return replace(defaults, **read_table(place, table, readers))


def _cron(value: object) -> str:
    parse_cron(value)
    return " ".join(str(value).split())


def _request_text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_DETAIL:
        raise BadInput(f"must be what the agent is asked: 1 to {MAX_DETAIL:,} characters in quotes")
    return value


def _schedule(name: str, table: object, agents: frozenset[str]) -> Schedule:
    place = "schedules", name
    if not 0 < len(name) <= _MAX_SCHEDULE_NAME:
        raise BadSetting(place, f"give it a name of 1 to {_MAX_SCHEDULE_NAME} characters")
    if not isinstance(table, dict):
        raise BadSetting(place, "must be a table; put each schedule under [schedules.NAME]")
    readers: dict[str, Callable[[object], Any]] = {
        "cron": _cron,
        "timezone": _name,
        "agent": _name,
        "text": _request_text,
        "contract": partial(_contract, (*place, "contract")),
    }
    given = read_table(place, table, readers)
    for key, example in (("cron", "0 9 * * mon-fri"), ("agent", "coder"), ("text", "Do this.")):
        if key not in given:
            raise BadSetting(place, f'has no `{key}`; add a line like {key} = "{example}"')
    if agents and given["agent"] not in agents:
        remedy = suggestion(given["agent"], sorted(agents))
        raise BadSetting((*place, "agent"), f"is not among the policy's `agents`; {remedy}")
    return Schedule(**given)


def _as_table(terms: Terms) -> dict[str, Any]:
    values = {name: value for name in TERMS if (value := getattr(terms, name)) is not None}
    if terms.contract:
        values["contract"] = msgspec.to_builtins(terms.contract)
    return {k: format_duration(v) if isinstance(v, timedelta) else v for k, v in values.items()}


def table_at(place: Place, value: object, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """The value as a table that holds no key but these."""
    if not isinstance(value, dict):
        raise BadSetting(place, f"must be a table, like [{'.'.join(place)}]")
    known = list(value if keys is None else keys)
    for key in value:
        if key not in known:
            remedy = suggestion(key, known)
            if not place and key in TERMS:
                remedy = "put it under [policy]"
            elif key == "contract" and place in ((), ("policy",)):
                remedy = "put it under [agents.NAME]"
            raise BadSetting((*place, key), f"unknown key; {remedy}")
    return value


def read_table(
    place: Place, table: object, readers: Mapping[str, Callable[[object], Any]]
) -> dict[str, Any]:
    values = {}
    for key, value in table_at(place, table, readers).items():
        try:
            values[key] = readers[key](value)
        except BadSetting:
            raise
        except BadInput as error:
            raise BadSetting((*place, key), str(error)) from None
    return values


def read_policy(tables: Mapping[str, Any], rules: int | None = None) -> Policy:
    """With `rules`, as the fold reads a logged policy. Otherwise with this release's defaults."""
    table_at((), tables, LOGGED_TABLES)
    values = read_table(("policy",), tables.get("policy", {}), TERMS | {"agents": _names})
    agents = values.pop("agents", frozenset())
    defaults = Terms(**values)
    overrides = {
        agent: _agent_terms(defaults, agent, table)
        for agent, table in table_at(("agents",), tables.get("agents", {})).items()
    }
    sources = watched(rules)
    for source, table in table_at(("sources",), tables.get("sources", {})).items():
        if mode := read_table(("sources", source), table, {"claim": _claim_mode}).get("claim"):
            sources[source] = mode
    differing = {agent: terms for agent, terms in overrides.items() if terms != defaults}
    health = Thresholds(**read_table(("health",), tables.get("health", {}), THRESHOLDS))
    priced = table_at(("prices",), tables.get("prices", {}))
    prices = {model: _price(model, table) for model, table in priced.items()}
    scheduled = table_at(("schedules",), tables.get("schedules", {}))
    if "schedules" in tables and rules is not None and rules < 4:
        raise BadSetting(("schedules",), "needs version 4 of the fold's rules")
    schedules = {name: _schedule(name, table, agents) for name, table in scheduled.items()}
    return Policy(defaults, agents, differing, sources, health, prices, schedules)
