"""What one run said and did, from the messages of a session that other runs share."""

from adapters.openclaw.connection import Json, table
from signalstream.signal import Action


def final_text_of(run: str, messages: list[Json]) -> str | None:
    """None unless the run's last message ended its turn."""
    said = [m for m in messages if m.get("role") == "assistant" and _run_of(m) == run]
    if not said or said[-1].get("stopReason") != "stop":
        return None
    blocks = said[-1].get("content") or []
    if isinstance(blocks, str):
        return blocks
    return "\n".join(str(b.get("text", "")) for b in map(table, blocks) if b.get("type") == "text")


def actions_of(run: str, messages: list[Json]) -> list[Action] | None:
    """None if the messages do not reach back to the run's start: a part is no record."""
    if not any(message.get("idempotencyKey") == f"{run}:user" for message in messages):
        return None
    own = [message for message in messages if _run_of(message) == run]
    return [
        {
            "tool": m.get("toolName"),
            "ok": not m.get("isError") and not table(m.get("details")).get("exitCode"),
        }
        for m in own
        if m.get("role") == "toolResult"
    ]


def _run_of(message: Json) -> object:
    wrapped = table(message.get("details")) if message.get("role") == "custom" else {}
    return table(message.get("__openclaw")).get("runId") or wrapped.get("runId")
