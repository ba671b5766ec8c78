"""A turn's tool calls and to-dos, cut to what a signal can hold. Pure."""

import re

import msgspec

from adapters.hosts.records import Fields, fields_of, string
from signalstream.redaction import Redactor
from signalstream.signals import Action

PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_SETTLED = frozenset({"completed", "done", "cancelled", "canceled", "skipped"})
_MAX_ACTIONS = 150
_MAX_ACTION_BYTES = 200_000
MAX_PATH = 200
MAX_COMMAND = 2_000
_MAX_TODOS = 50
_MAX_TODO = 200
SHELLS = ("exec", "bash")


def open_items(plan: object) -> list[str]:
    """Each call replaces the whole plan, so one without steps clears it."""
    steps = map(fields_of, plan if isinstance(plan, list) else ())
    texts = (string(s, "step", "content") for s in steps if string(s, "status") not in _SETTLED)
    return [shortened(text, _MAX_TODO) for text in texts if text.strip()][:_MAX_TODOS]


def questions_in(arguments: Fields) -> str:
    """What a tool that waits for the person shows them: its questions, or a plan to approve."""
    asked = arguments.get("questions")
    texts = [string(fields_of(q), "question") for q in asked] if isinstance(asked, list) else []
    return "\n".join(texts) or string(arguments, "plan")


def shortened(text: str, limit: int) -> str:
    """Masked first and cut between words, as half of a secret would not be known for one later."""
    if len(text) <= limit:
        return text
    masked = Redactor().text(text)
    if len(masked) <= limit:
        return masked
    half = (limit - 3) // 2
    return f"{masked[:half].rpartition(' ')[0]} … {masked[-half:].partition(' ')[2]}"


def outline(actions: list[Action]) -> list[Action]:
    """Without commands, and if they are many, the last of each that repeats, then the latest.

    Ids of signals are hashed from this, so it must not change.
    """
    actions = [{k: v for k, v in action.items() if k != "command"} for action in actions]
    if len(actions) <= _MAX_ACTIONS:
        return actions
    distinct = {tuple(action.items()): action for action in reversed(actions)}
    return list(distinct.values())[:_MAX_ACTIONS][::-1]


def fit(actions: list[Action]) -> list[Action]:
    """As much as a signal can hold: the latest whole, after an outline of the others."""
    whole = _MAX_ACTIONS
    while whole:
        fitted = outline(actions[:-whole]) + actions[-whole:]
        if len(msgspec.json.encode(fitted)) <= _MAX_ACTION_BYTES:
            return fitted
        whole //= 2
    return outline(actions)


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
