"""A turn's tool calls, cut to what a signal can hold. Pure."""

import re

from adapters.hosts.records import Fields, fields_of, string
from omega.records.actions import fit, shortened
from signalstream.signals import Action

PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
MAX_ACTION_BYTES = 200_000
MAX_PATH = 200
MAX_COMMAND = 2_000
_MAX_HASHED = 150
_HASHED = "$hashed"
_FLAGLESS_OUTLINE = frozenset({"tool", "path"})
_OUTLINE = _FLAGLESS_OUTLINE | {"ok"}
SHELLS = ("exec", "bash")


def questions_in(arguments: Fields) -> str:
    """What a tool that waits for the person shows them: its questions, or a plan to approve."""
    asked = arguments.get("questions")
    texts = [string(fields_of(q), "question") for q in asked] if isinstance(asked, list) else []
    return "\n".join(texts) or string(arguments, "plan", "question", "message", "summary")


def bound(action: Action) -> None:
    if "path" in action:
        action["path"] = action["path"][-MAX_PATH:]
    if "command" in action:
        action["command"] = shortened(action["command"], MAX_COMMAND)


def hash_as(action: Action, ok: bool | None) -> None:
    """A signal's id is hashed from the host's own flag, and stays when we come to know better."""
    if action.get(_HASHED, True) is not None:
        action[_HASHED] = {} if ok is None else {"ok": ok}


def hashed_ok(action: Action) -> bool | None:
    ok: bool | None = (action.get(_HASHED, action) or {}).get("ok")
    return ok


def unhashed(action: Action) -> Action:
    """A copy that is no part of any signal's id."""
    return action | {_HASHED: None}


def outline(actions: list[Action]) -> list[Action]:
    """Tools, paths and flags. If they are many, the last of each that repeats, then the latest.

    Ids of signals are hashed from this, so it must not change.
    """
    outlined = []
    for action in actions:
        if (flag := action.get(_HASHED, action)) is None:
            continue
        names, own = _OUTLINE if flag is action else _FLAGLESS_OUTLINE, {}
        for name in action:
            if name in names:
                own[name] = action[name]
        outlined.append(own if flag is action else own | flag)
    if len(outlined) <= _MAX_HASHED:
        return outlined
    distinct = {tuple(action.items()): action for action in reversed(outlined)}
    return list(distinct.values())[:_MAX_HASHED][::-1]


def for_signal(actions: list[Action]) -> list[Action]:
    """As much as a signal can hold."""
    plain = [
        {k: v for k, v in action.items() if k != _HASHED} if _HASHED in action else action
        for action in settled(actions)
    ]
    return fit(plain, MAX_ACTION_BYTES)


def settled(actions: list[Action]) -> list[Action]:
    """Without the start of a background command whose end is on record: it ran once."""
    kept, ended = [], set()
    for action in reversed(actions):
        if action["tool"] in SHELLS and "ok" in action:
            ended.add(action.get("command"))
        elif action["tool"] in SHELLS and action.get("command") in ended:
            continue
        kept.append(action)
    return kept[::-1]
