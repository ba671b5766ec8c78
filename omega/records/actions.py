"""A tool call as an action: what was tried, how it ended, and how many of them fit."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from omega.outputs import CUT, RunnerCounts, counts_in, kept_output
from signalstream.redaction import Redactor
from signalstream.signals import Action

LEFT_OUT: Action = {"tool": "unknown"}
"""Stands for calls that are not on record. To the judge, they could have done anything."""
READS_LEFT_OUT: Action = {"tool": "read"}
OUTLINE_BYTES = 8 * 1024
_NAMING = ("tool", "path", "command", "description")
_MAX_TOOL = 100
_MAX_DESCRIPTION = 200
_SHORT_TEXT = 400
_READS = frozenset({"read", "read_file", "view", "grep", "glob", "ls", "list_directory"})
_SUBAGENTS = frozenset({"Agent", "Task", "task", "invoke_agent", "spawn_agent", "sessions_spawn"})
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[Action]).decode
_mask = Redactor().text


def action_of(tool: str, given: Mapping[str, Any]) -> Action:
    """From the arguments that most hosts' tools take."""
    action: Action = {"tool": tool[:_MAX_TOOL]}
    path = given.get("file_path") or given.get("notebook_path") or given.get("path")
    if path and isinstance(path, str):
        action["path"] = path
    if (command := given.get("command")) and isinstance(command, str):
        action["command"] = command
    if description := description_of(tool, given):
        action["description"] = description
    return action


def description_of(tool: str, given: Mapping[str, Any]) -> str:
    """What a subagent was started for."""
    if tool not in _SUBAGENTS:
        return ""
    texts = map(given.get, ("description", "label", "task_name", "task", "prompt", "message"))
    return shortened(next((t for t in texts if t and isinstance(t, str)), ""), _MAX_DESCRIPTION)


def settle(action: Action, ok: bool | None, output: str = "") -> None:
    """Adds what is now known of how the call ended. None and "" take nothing away."""
    if ok is not None:
        action["ok"] = ok
    if output:
        command, failed, path = action.get("command"), action.get("ok") is False, action.get("path")
        action |= kept_output(action["tool"], command, output, failed=failed, path=path or "")


def shortened(text: str, limit: int) -> str:
    """Masked first and cut between words, as half of a secret would not be known for one later."""
    if len(text) <= limit:
        return text
    masked = _mask(text)
    if len(masked) <= limit:
        return masked
    half = (limit - 3) // 2
    return f"{masked[:half].rpartition(' ')[0]} … {masked[-half:].partition(' ')[2]}"


def outline(actions: Iterable[object], mask: Callable[[str], str]) -> list[Action]:
    """What was called and how it ended, for people to read. Of an output, only its counts stay."""
    outlined: list[Action] = []
    for action in actions:
        if not isinstance(action, dict):
            continue
        texts = {name: action[name] for name in _NAMING if action.get(name)}
        if isinstance(command := texts.get("command"), list):
            texts["command"] = " ".join(map(str, command))
        facts: Action = {
            name: n
            for name in ("ok", *RunnerCounts.__annotations__)
            if isinstance(n := action.get(name), int) and abs(n) < 2**53
        }
        if command and isinstance(output := action.get("output"), str) and facts.keys() <= {"ok"}:
            facts |= counts_in(str(texts["command"]), output)
        for name, text in texts.items():
            facts[name] = mask(str(text)).encode(errors="replace").decode()
        outlined.append(facts)
    return fit(outlined, OUTLINE_BYTES)


def fit(actions: list[Action], most_bytes: int) -> list[Action]:
    """Gives up what matters least, from the oldest on, until their JSON is small enough.

    Whatever goes leaves a mark, except for a read that was repeated later.
    """
    marks: list[Action] = []
    for give_up, mark in _SACRIFICES:
        if (excess := len(_encode(marks + actions)) - most_bytes) <= 0:
            break
        excess += len(_encode(mark)) + 1 if mark else 0
        fewer = give_up(actions, excess)
        if mark and mark not in marks and fewer != actions:
            marks.append(mark)
        actions = fewer
    return marks + actions


def fit_turns(turns: list[bytes], most_bytes: int) -> list[Action]:
    """The actions of several turns, from the JSON of each.

    Every turn keeps its edits before any keeps its other deeds, and those before its outputs.
    """
    if sum(map(len, turns)) <= most_bytes:
        return [action for turn in turns for action in _decode(turn)]
    forms = list(map(_forms_of, turns))
    chosen = [edits for edits, _, _ in forms]
    room = most_bytes - sum(map(len, chosen))
    for fullness in (1, 2):
        for number, own in reversed(list(enumerate(forms))):
            if (more := len(own[fullness]) - len(chosen[number])) <= max(room, 0):
                chosen[number], room = own[fullness], room - more
    actions = [action for turn in chosen for action in _decode(turn)]
    return actions if room >= 0 else fit(actions, most_bytes)


@lru_cache(maxsize=128)
def _forms_of(turn: bytes) -> tuple[bytes, bytes, bytes]:
    """Its edits, its deeds, and all of it. Each answer in a thread asks for the same turns."""
    deeds = _without_repeats(list(map(_without_output, _decode(turn))), _is_read)
    edits = _without_repeats([a for a in deeds if "path" in a and not _is_read(a)], bool)
    return _encode(edits if edits == deeds else [LEFT_OUT, *edits]), _encode(deeds), turn


def _without_repeated_reads(actions: list[Action], excess: int) -> list[Action]:
    return _without_repeats(actions, _is_read)


def _without_repeats(actions: list[Action], may_go: Callable[[Action], bool]) -> list[Action]:
    keys = [_encode(action) if may_go(action) else n for n, action in enumerate(actions)]
    last = {key: n for n, key in enumerate(keys)}
    return [actions[n] for n in sorted(last.values())]


def _oldest_first(
    reduce: Callable[[Action], Action | None],
) -> Callable[[list[Action], int], list[Action]]:
    def give_up(actions: list[Action], excess: int) -> list[Action]:
        kept: list[Action] = []
        for number, action in enumerate(actions):
            if excess <= 0:
                return kept + actions[number:]
            if (less := reduce(action)) is not action:
                excess -= len(_encode(action)) - (-1 if less is None else len(_encode(less)))
            if less is not None:
                kept.append(less)
        return kept

    return give_up


def _is_read(action: Action) -> bool:
    return str(action.get("tool")).lower() in _READS


def _unless_a_mere_read(action: Action) -> Action | None:
    return None if _is_read(action) and "secrets" not in action else action


def _without_output(action: Action) -> Action:
    """Its counts stay."""
    output = action.get("output")
    is_small = output is None or (isinstance(output, str) and len(output) <= len(CUT))
    return action if is_small else action | {"output": CUT}


def _brief(action: Action) -> Action:
    return {
        name: shortened(value, _SHORT_TEXT) if isinstance(value, str) else value
        for name, value in action.items()
        if not isinstance(value, dict | list)
    }


_SACRIFICES: tuple[tuple[Callable[[list[Action], int], list[Action]], Action | None], ...] = (
    (_without_repeated_reads, None),
    (_oldest_first(_without_output), None),
    (_oldest_first(_unless_a_mere_read), READS_LEFT_OUT),
    (_oldest_first(_brief), LEFT_OUT),
    (lambda actions, excess: _without_repeats(actions, bool), LEFT_OUT),
    (_oldest_first(lambda action: action if "path" in action else None), LEFT_OUT),
    (_oldest_first(lambda action: None), LEFT_OUT),
)
