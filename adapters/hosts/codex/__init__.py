"""Codex."""

from pathlib import Path
from typing import Any

from adapters.hosts.host import HistoryFormat, HookFormat, Host, HostHome, Program, lazy

RECORDS = frozenset(
    {"session_meta", "event_msg", "response_item", "turn_context", "world_state", "compacted"}
    | {"token_usage_record", "inter_agent_communication_metadata"}
)


def _owns_record(record: dict[str, Any]) -> bool:
    is_current = str(record.get("type")) in RECORDS and "payload" in record
    return is_current or record.get("record_type") == "state"


HOST = Host(
    name="codex",
    title="Codex",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.codex.transcript:CodexReader"), owns_record=_owns_record
    ),
    home=HostHome(
        variable="CODEX_HOME",
        default=".codex",
        history=("sessions", "archived_sessions"),
        signs=("config.toml", "auth.json", "history.jsonl", "version.json"),
    ),
    program=Program(
        name="codex",
        package="@openai/codex",
        login="codex login",
        variables=r"CODEX_(HOME|API_KEY|CA_CERTIFICATE|OSS_\w+)|OPENAI_(BASE_URL|ORGANIZATION|PROJECT)",
        runner=lazy("adapters.hosts.codex.runner:CodexRunner", "codex"),
        schema_option="--output-schema",
        takes_schema_file=True,
    ),
    hook=HookFormat(
        settings=Path(".codex/hooks.json"),
        own_fields=("turn_id",),
        after_install="Codex skips a hook until you trust it: start `codex` here, and run /hooks.",
    ),
    resume="codex resume {}".format,
)
