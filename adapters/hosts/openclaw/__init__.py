"""OpenClaw as a source of facts. Nothing here routes work or judges a reply."""

from typing import Any

from adapters.hosts.host import HistoryFormat, Host, HostHome, lazy
from adapters.hosts.openclaw.layout import is_openclaw
from signalstream.signals import OPENCLAW_SOURCE


def _owns_record(record: dict[str, Any]) -> bool:
    kind, message = record.get("type"), record.get("message")
    is_header = kind == "session" and {"id", "timestamp"} <= record.keys()
    return is_header or (kind == "message" and isinstance(message, dict) and "role" in message)


def _resume(thread: str) -> str | None:
    is_session_key = thread.startswith("agent:") and ":session:" not in thread
    return f"openclaw tui --session {thread}" if is_session_key else None


HOST = Host(
    name=OPENCLAW_SOURCE,
    title="OpenClaw",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.openclaw.history.reader:OpenClawReader"),
        owns_record=_owns_record,
        owns_store=is_openclaw,
        store_signs=("agents", "openclaw.json"),
    ),
    home=HostHome(variable="OPENCLAW_STATE_DIR", default=".openclaw"),
    resume=_resume,
    resumes_in_project=False,
)
