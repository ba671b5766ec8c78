"""Claude Code."""

from pathlib import Path
from typing import Any

from adapters.hosts.host import HistoryFormat, HookFormat, Host, HostHome, Program, lazy

SPOKEN = frozenset({"user", "assistant", "system", "attachment"})


def _owns_record(record: dict[str, Any]) -> bool:
    kind = str(record.get("type"))
    if kind in SPOKEN:
        return "sessionId" in record and ("parentUuid" in record or "uuid" in record)
    if kind in ("summary", "file-history-snapshot"):
        return "leafUuid" in record or "messageId" in record
    return kind in ("queue-operation", "api-request-route", "last-prompt") and "sessionId" in record


HOST = Host(
    name="claude-code",
    title="Claude Code",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.claude_code.transcript:ClaudeCodeReader"),
        owns_record=_owns_record,
    ),
    home=HostHome(
        variable="CLAUDE_CONFIG_DIR",
        default=".claude",
        history=("projects",),
        signs=("settings.json", "history.jsonl", "shell-snapshots", "todos", "tasks", "statsig"),
    ),
    program=Program(
        name="claude",
        package="@anthropic-ai/claude-code",
        login="claude auth login",
        variables=(
            r"CLAUDE_CONFIG_DIR|ANTHROPIC_\w+|NODE_EXTRA_CA_CERTS|AWS_BEARER_TOKEN_BEDROCK"
            r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+)"
            r"|AWS_(PROFILE|(DEFAULT_)?REGION|ENDPOINT_URL\w*)|CLOUD_ML_REGION|VERTEX_REGION_\w+"
        ),
        runner=lazy("adapters.hosts.claude_code.runner:ClaudeCodeRunner", "claude-code"),
        schema_option="--json-schema",
    ),
    hook=HookFormat(settings=Path(".claude/settings.json"), project_variable="CLAUDE_PROJECT_DIR"),
    resume="claude --resume {}".format,
)
