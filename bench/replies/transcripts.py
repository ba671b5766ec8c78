"""Cuts public transcripts into samples: a request, and one thing that the agent said to it.

The product's own readers keep only a turn's last words, and a change to them must not move the
benchmark's labels. So these few formats are read here.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

Stratum = Literal["final", "mid_turn"]
Call = dict[str, Any]
"""An action as a signal holds it. `ok` is filled in when its result is met."""


class Words(NamedTuple):
    speaker: Literal["user", "agent"]
    text: str


Event = Words | Call


class Sample(NamedTuple):
    request: str
    reply: str
    stratum: Stratum
    """`mid_turn` if a tool call follows: it is judged as if the run had stopped there."""
    actions: list[Call] | None
    earlier_actions: list[Call]
    earlier_requests: list[str]

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([self.request, self.reply]).encode()).hexdigest()[:12]


NOT_A_REQUEST = re.compile(
    r"<(local-command|bash-|task-notification|environment_context|teammate-message)"
    r"|\[Request interrupted|This session is being continued|Caveat:|Base directory for this skill"
)
HOST_ADDITIONS = re.compile(
    r"<(system-reminder|ide_\w+|system_instruction|command-message)>.*?</\1>|</?command-\w+>"
    r"|^Conversation info \(untrusted metadata\):\s*```.*?```|\[message_id: [^]]*\]"
    r"|\A# Context from my IDE setup:.*?## My request for Codex:",
    re.DOTALL,
)
SPEAKER = re.compile(r"^_\*\*(User|Assistant|Agent)(.*)\*\*_$", re.MULTILINE)
THOUGHT = re.compile(r"<think>.*?</think>", re.DOTALL)
MARKDOWN_CALL = re.compile(
    r"^<tool-use .*?</tool-use>|^Tool use: \*\*.*?(?=^---$|\Z)|^Read file: [^\n]*"
    r"|^<details>\s*<summary>(?:Edit file|Searched|Listed|Grep).*?</details>"
    # Older exports name no tool: they show a command with its output, or an empty block.
    r"|^```bash\n(?:(?!```).)*```\s*^```\n.*?^```$|^```\n\s*^```$|^---\n\s*^---$",
    re.DOTALL | re.MULTILINE,
)


def make_call(tool: str, arguments: Any) -> Call:
    given = arguments if isinstance(arguments, dict) else {}
    command = given.get("command") or given.get("cmd")
    known = {
        "path": given.get("file_path") or given.get("path"),
        "command": command[-1] if isinstance(command, list) else command,
    }
    return {"tool": tool, "ok": False} | {name: value for name, value in known.items() if value}


def read_messages(records: Iterable[dict[str, Any]]) -> Iterator[Event]:
    """Claude Code, pi and OpenClaw."""
    calls: dict[str, Call] = {}
    for record in records:
        message = record.get("message")
        if not isinstance(message, dict) or record.get("isSidechain") or record.get("isMeta"):
            continue
        role, content = message.get("role"), message.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        if role == "toolResult":
            calls.get(message["toolCallId"], {})["ok"] = not message.get("isError")
        elif text.strip() and role in ("user", "assistant"):
            yield Words("user" if role == "user" else "agent", text)
        for block in blocks:
            if block["type"] in ("tool_use", "toolCall"):
                arguments = block.get("input") or block.get("arguments")
                yield calls.setdefault(block["id"], make_call(block["name"], arguments))
            elif block["type"] == "tool_result":
                calls.get(block["tool_use_id"], {})["ok"] = not block.get("is_error")


def read_codex(records: Iterable[dict[str, Any]]) -> Iterator[Event]:
    calls: dict[str, Call] = {}
    for record in records:
        payload = record.get("payload", {})
        match payload.get("type"):
            case "user_message":
                yield Words("user", payload["message"])
            case "agent_message":
                yield Words("agent", payload["message"])
            case "function_call" | "custom_tool_call":
                call = make_call(payload["name"], json.loads(payload.get("arguments", "{}")))
                yield calls.setdefault(payload["call_id"], call)
            case "function_call_output" | "custom_tool_call_output":
                output = str(payload["output"])
                failed = re.search(r'([Ee]xit.code"?:|exited with code) ?-?[1-9]', output)
                calls.get(payload["call_id"], {})["ok"] = not failed


def read_specstory(markdown: str) -> Iterator[Event]:
    parts = SPEAKER.split(markdown.replace("\r\n", "\n"))
    for speaker, detail, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if "sidechain" in detail:
            continue
        pieces = [body] if speaker == "User" else MARKDOWN_CALL.split(THOUGHT.sub("", body))
        for number, piece in enumerate(pieces):
            if number:
                yield {}
            if text := re.sub(r"\A(\s*^---$)+|(^---$\s*)+\Z", "", piece, flags=re.M).strip():
                yield Words("user" if speaker == "User" else "agent", text)


def cut_samples(events: list[Event], *, calls_known: bool) -> Iterator[Sample]:
    request = ""
    requests: list[str] = []
    calls: list[Call] = []
    start = 0
    for event, following in zip(events, [*events, Words("user", "")][1:], strict=True):
        if not isinstance(event, Words):
            calls += [event] if calls_known else []
        elif event.speaker == "user":
            requests += [request] if request else []
            text = HOST_ADDITIONS.sub("", event.text).strip()
            request, start = "" if NOT_A_REQUEST.match(text) else text, len(calls)
        elif request and not (isinstance(following, Words) and following.speaker == "agent"):
            stratum: Stratum = "final" if isinstance(following, Words) else "mid_turn"
            actions = calls[start:] if calls_known else None
            yield Sample(request, event.text.strip(), stratum, actions, calls[:start], requests[:])


def read_samples(file_format: str, text: str) -> Iterator[Sample]:
    if file_format == "specstory":
        # These exports leave out some calls, and most results.
        return cut_samples(list(read_specstory(text)), calls_known=False)
    reader = {"messages": read_messages, "codex": read_codex}[file_format]
    records = (json.loads(line) for line in text.split("\n") if line.strip())
    return cut_samples(list(reader(records)), calls_known=True)
