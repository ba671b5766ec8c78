"""The table of `reactor.toml` that makes an OpenClaw agent the runner. It is never logged."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from reactor.policy.terms import BadSetting, Place, read_table
from signalstream.errors import BadInput

TOKEN_ENV = "OPENCLAW_GATEWAY_TOKEN"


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
    here = (*place, "openclaw")
    for other in ("runner", "primary"):
        if other in table:
            raise BadSetting(here, f"the agent has a `{other}` too; keep only one")
    given = table.pop("openclaw")
    given = {"agent": place[-1]} | given if isinstance(given, dict) else given
    return OpenClawSetup(**read_table(here, given, _READERS))


def _matching(pattern: str, expected: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
            # The value is not repeated: the token may have been pasted here.
            raise BadInput(f"must be {expected}")
        return value

    return read


_READERS = {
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
