"""Puts our hooks into a host's settings, or takes them out, and keeps all else. Pure."""

import json
import re
from collections.abc import Sequence
from typing import Any

from signalstream.errors import BadInput

_OURS = re.compile(r"""reactor(?:\.exe)?['"]? verify\b.* --hook\b""").search
_INDENT = re.compile(r'\n([ \t]+)"').search


def with_hooks(text: str, events: Sequence[str], command: str | None, seconds: int) -> str:
    """The settings with our hooks running `command`, or without them. Empty if nothing is left."""
    before = _read(text, events)
    hooks = dict(before.get("hooks") or {})
    for event in events:
        groups = [kept for group in hooks.get(event) or () if (kept := _without_ours(group))]
        if command:
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": seconds}]})
        if groups:
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    if hooks == (before.get("hooks") or {}):
        return text
    after = {name: v for name, v in (before | {"hooks": hooks}).items() if v or name != "hooks"}
    indent = _INDENT(text)
    written = json.dumps(after, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", "\r\n" if "\r\n" in text else "\n") if after else ""


def _read(text: str, events: Sequence[str]) -> dict[str, Any]:
    try:
        settings = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise BadInput(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    hooks = (settings.get("hooks") or {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(e) or [], list) for e in events):
        raise BadInput('it must be an object, whose "hooks" has a list for each event')
    return dict(settings)


def _without_ours(group: Any) -> Any:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    if not isinstance(hooks, list) or not hooks:
        return group
    kept = [h for h in hooks if not (isinstance(h, dict) and _OURS(str(h.get("command"))))]
    return group | {"hooks": kept} if kept else None
