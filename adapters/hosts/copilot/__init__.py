"""GitHub Copilot CLI."""

from pathlib import Path
from typing import Any

from adapters.hosts.host import HistoryFormat, HookFormat, Host, HostHome, Program, lazy

_TELLING = ("session.start", "user.message", "assistant.message", "tool.execution_start")


def _owns_record(record: dict[str, Any]) -> bool:
    is_event = isinstance(record.get("data"), dict) and "timestamp" in record
    return is_event and record.get("type") in _TELLING and "specversion" not in record


HOST = Host(
    name="copilot",
    title="Copilot CLI",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.copilot.transcript:CopilotReader"), owns_record=_owns_record
    ),
    home=HostHome(
        variable="COPILOT_HOME",
        default=".copilot",
        history=("session-state",),
        signs=("config.json", "settings.json", "session-store.db"),
    ),
    program=Program(
        name="copilot",
        package="@github/copilot",
        login="copilot login",
        variables=(
            r"COPILOT_(HOME|MODEL|OFFLINE|GITHUB_TOKEN|GH_HOST|PROVIDER_\w+)"
            r"|GH_(HOST|TOKEN)|GITHUB_TOKEN|NODE_EXTRA_CA_CERTS"
        ),
        runner=lazy("adapters.hosts.copilot.runner:CopilotRunner", "copilot"),
    ),
    # Under Claude Code's names for its events, it sends them in nearly that host's form.
    hook=HookFormat(
        settings=Path(".github/hooks/signal-reactor.json"),
        own_fields=("timestamp",),
        plan_prefix="[[PLAN]] ",
        project_variable="COPILOT_PROJECT_DIR",
        own_variable="COPILOT_HOOK_DIR",
        gives_reply=False,
        transcript="session-state/{}/events.jsonl",
        warn=lambda text: {"type": "progress", "message": text},
        after_install="Copilot CLI runs a project's hooks only if you have told it to trust it.",
    ),
    resume="copilot --resume={}".format,
)
