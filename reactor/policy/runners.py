"""The tables of `reactor.toml` that name a model or a host. They are never logged."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from reactor.policy.durations import positive_duration
from reactor.policy.terms import BadSetting, Place, read_table, whole_number
from signalstream.errors import BadInput
from signalstream.signals import HOST_CHOICES, JUDGING_HOSTS

Provider = Literal["ollama", "openai"]

_DEFAULTS: dict[str, dict[str, Any]] = {
    "ollama": {"url": "http://127.0.0.1:11434", "context": 4096},
    "openai": {"context": 32_768},
}
_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?(?:/[\w.~%:/-]*)?", re.A)

TOKEN_ENV = "OPENCLAW_GATEWAY_TOKEN"


@dataclass(frozen=True, kw_only=True)
class ModelSetup:
    table: str
    """Where it is set, such as `agents.helper.primary`."""
    provider: Provider
    url: str
    model: str
    context: int
    key_env: str | None = None
    timeout: float = 60.0
    temperature: float | None = None


def read_model(place: Place, table: object) -> ModelSetup:
    given = read_table(place, table, _READERS)
    values = _DEFAULTS.get(given.get("provider", ""), {}) | given
    for key, example in (("provider", "ollama"), ("model", "NAME"), ("url", "https://HOST/v1")):
        if key not in values:
            raise BadSetting(place, f'has no `{key}`; add a line like {key} = "{example}"')
    return ModelSetup(table=".".join(place), **values)


@dataclass(frozen=True, kw_only=True)
class HostJudgeSetup:
    host: str
    model: str | None = None
    """None is the host's small model."""
    timeout: float = 90.0


def read_judge(table: object) -> ModelSetup | HostJudgeSetup:
    place = ("judge",)
    if not isinstance(table, dict) or "host" not in table:
        return read_model(place, table)
    readers: dict[str, Callable[[object], Any]] = {
        "host": partial(read_host, hosts=JUDGING_HOSTS),
        "model": _model,
        "timeout": _timeout,
    }
    if others := table.keys() & _READERS.keys() - readers.keys():
        raise BadSetting((*place, min(others)), "has no use beside `host`; keep only one of them")
    return HostJudgeSetup(**read_table(place, table, readers))


def read_agent_models(place: Place, table: dict[str, Any]) -> tuple[ModelSetup, ...]:
    """Takes `primary` and `fallback` out of an agent's table, in the order they are tried."""
    if "fallback" in table and "primary" not in table:
        raise BadSetting((*place, "fallback"), "has no `primary` before it; add one, or rename it")
    roles = [role for role in ("primary", "fallback") if role in table]
    return tuple(read_model((*place, role), table.pop(role)) for role in roles)


# No error below repeats its value: a key may have been pasted in the wrong place.


def _matching(pattern: str, expected: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
            raise BadInput(f"must be {expected}")
        return value

    return read


def _url(value: object) -> str:
    match = _URL.fullmatch(value) if isinstance(value, str) else None
    if match is None or int(match[1] or 0) > 65535:
        raise BadInput(
            'must be like "https://HOST/v1" or "http://HOST:11434", with no password and no '
            "query; name a key's variable in `key_env`"
        )
    return match[0].rstrip("/")


def _model(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= 200 or not value.isprintable():
        raise BadInput("must be the model's name in quotes, as its server knows it")
    return value.strip()


def _timeout(value: object) -> float:
    return positive_duration(value).total_seconds()


def _temperature(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 2:
        raise BadInput("must be a number from 0 to 2")
    return float(value)


_READERS: dict[str, Callable[[object], Any]] = {
    "provider": _matching(
        "ollama|openai", '"ollama", or "openai" for any OpenAI-compatible server'
    ),
    "url": _url,
    "model": _model,
    "key_env": _matching(
        r"[A-Z_][A-Z0-9_]*",
        'the name of an environment variable, in capitals, like "OPENAI_API_KEY"; '
        "the key itself never goes in this file",
    ),
    "context": whole_number(512),
    "timeout": _timeout,
    "temperature": _temperature,
}


@dataclass(frozen=True, kw_only=True)
class OpenClawSetup:
    agent: str
    url: str = "ws://127.0.0.1:18789"
    token_env: str = TOKEN_ENV
    session: Literal["direct", "isolated"] = "direct"


def read_agent_openclaw(place: Place, table: dict[str, Any]) -> OpenClawSetup | None:
    """Takes `openclaw` out of an agent's table."""
    if "openclaw" not in table:
        return None
    given = table.pop("openclaw")
    given = {"agent": place[-1]} | given if isinstance(given, dict) else given
    return OpenClawSetup(**read_table((*place, "openclaw"), given, _OPENCLAW_READERS))


_OPENCLAW_READERS = {
    "agent": _matching(r"\w[\w-]{0,63}", 'the agent\'s id in OpenClaw, like "main"'),
    "url": _matching(
        r"(ws|http)s?://[^\s@?#]+",
        'like "ws://127.0.0.1:18789" or "wss://HOST", with no token, password or query',
    ),
    "token_env": _matching(
        r"[A-Z_][A-Z0-9_]*",
        f'the name of an environment variable, like "{TOKEN_ENV}"; '
        "the token itself never goes in this file",
    ),
    "session": _matching("direct|isolated", '"direct" or "isolated"'),
}


_BYPASS = re.compile(
    r"--(?:allow-)?dangerously|--yolo|bypassPermissions|danger-full-access"
    r"|--approval-mode[ =]yolo|--allow-all(?:-tools|-paths)?(?![\w-])"
)


def read_host(value: object, hosts: Sequence[str] = HOST_CHOICES) -> object:
    if value not in hosts:
        raise BadInput("must be " + " or ".join(f'"{name}"' for name in hosts))
    return value


def refuse_bypass(arguments: Sequence[str], host: str = "") -> None:
    spelled = ("--yolo" if (host, word) == ("gemini", "-y") else word for word in arguments)
    if found := _BYPASS.search(" ".join(spelled)):
        raise BadInput(
            f"{found[0]} would switch the host's guards off for unattended work. Allow what it "
            "needs instead, with its own options, such as --allowedTools=Bash or --add-dir DIR"
        )
