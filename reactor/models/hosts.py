"""How each host is started as a second judge: on its small model, able only to read and reply."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omega.streams import claude_code, codex
from omega.streams.events import Stream, fields
from omega.streams.recording import parsed

Query = Callable[[list[str]], Awaitable[str]]
"""Runs the host's program with these arguments, and gives what it printed."""


class JudgeFailed(Exception):
    """Its text follows the judge's name in a sentence."""


@dataclass(frozen=True, kw_only=True)
class JudgeHost:
    program: str
    stream: Stream
    arguments: Callable[[str | None, Path, Query], Awaitable[list[str]]]
    """From the model, if one is named, and a file of instructions in a folder of its own."""
    variables: Mapping[str, str] = field(default_factory=dict)


async def _claude_code(model: str | None, instructions: Path, query: Query) -> list[str]:
    return [
        *("--print", "--output-format", "stream-json", "--verbose", f"--model={model or 'haiku'}"),
        *("--system-prompt-file", str(instructions), "--no-session-persistence"),
        *("--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", '{"disableAllHooks": true}'),
    ]


_IS_SMALL = re.compile(r"-(?:luna|mini)$").search
# Codex has no switch for all tools. Some come with a model's entry in its catalogue.
_BARE_MODEL: dict[str, Any] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "shell_type": "disabled",
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "multi_agent_version": None,
}
_FEATURES = (
    "hooks shell_tool unified_exec shell_snapshot multi_agent multi_agent_v2 goals apps plugins "
    "view_image image_generation browser_use computer_use sleep_tool tool_suggest memories "
    "code_mode code_mode_only"
)
_CODEX_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES.split()),
    "agents.enabled=false",
    "tools.update_plan.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "include_environment_context=false",
    'web_search="disabled"',
    'approval_policy="never"',
    'model_reasoning_effort="low"',
    "notify=[]",
    "project_doc_max_bytes=0",
)


async def _codex(model: str | None, instructions: Path, query: Query) -> list[str]:
    """The user's settings are kept, since they may name the provider that the login is for."""
    settings = _options(*_CODEX_SETTINGS)
    known = fields(parsed(await query(["debug", "models", *settings]))).get("models")
    servers = parsed(await query(["mcp", "list", "--json", *settings]))
    if not (known and isinstance(known, list) and isinstance(servers, list)):
        raise JudgeFailed("did not list its models and MCP servers. Upgrade it")
    entries = {str(entry.get("slug")): entry for entry in map(fields, known)}
    small = next(filter(_IS_SMALL, entries), None)
    if not (model := model or small):
        raise JudgeFailed("lists no small model. Name one with `model` under [judge]")
    entry = entries.get(model) or entries[small or next(iter(entries))] | {"slug": model}
    catalogue = instructions.with_name("models.json")
    catalogue.write_text(json.dumps({"models": [entry | _BARE_MODEL]}))
    off = ",".join(f"{_quoted(fields(server).get('name'))}={{enabled=false}}" for server in servers)
    settings += _options(
        f"mcp_servers={{{off}}}",
        f"model_catalog_json={_quoted(catalogue)}",
        f"model_instructions_file={_quoted(instructions)}",
    )
    run = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
    return [*run, f"--model={model}", *settings, "-"]


def _options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)


JUDGE_HOSTS = {
    "claude-code": JudgeHost(
        program="claude",
        stream=claude_code.STREAM,
        arguments=_claude_code,
        # Some versions refuse to start inside a conversation, which is where a hook runs.
        variables={"CLAUDE_CODE_SAFE_MODE": "1", "CLAUDECODE": ""},
    ),
    "codex": JudgeHost(program="codex", stream=codex.STREAM, arguments=_codex),
}
