"""Gemini CLI."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any

from adapters.hosts.host import HistoryFormat, HookFormat, Host, HostHome, Program, lazy

_OPENS = re.compile(
    rb'\{\s*"(?:sessionId|projectHash|startTime|lastUpdated|kind|messages|directories|summary)"'
).match
_IS_OURS = re.compile(rb'"projectHash"\s*:|"type"\s*:\s*"gemini"').search
_HAS_MESSAGES = re.compile(rb'"messages"\s*:\s*\[').search
_HASH = re.compile(rb'"projectHash": ?"([0-9a-f]{64})"').search
# Each begins with a fixed mark, to which a search skips quickly, and looks back from there.
_REST = rb'(?:[^\s"\\]++|\\\\)++'
_PATHS = (
    re.compile(rb'/(?<=[" ](/))(%b)' % _REST).finditer,
    re.compile(rb':(?<=[" ]([A-Za-z]:))(\\\\%b)' % _REST).finditer,
)
_LONGEST_PATH = 300
_MOST_PATHS = 50


def _owns_record(record: dict[str, Any]) -> bool:
    is_response = record.get("type") == "gemini" and {"id", "timestamp"} <= record.keys()
    return is_response or {"sessionId", "projectHash"} <= record.keys()


def _owns_file(path: Path, start: bytes) -> bool:
    """In the older form, a chat is one document."""
    return bool(_OPENS(start) and _IS_OURS(start) and _HAS_MESSAGES(start))


def project_of(path: Path, start: bytes) -> str:
    """A transcript has only a hash of it, which one of the paths that it names may match."""
    for above in path.absolute().parents[1:3]:
        with suppress(OSError, ValueError):
            return (above / ".project_root").read_text(encoding="utf-8").strip()
    if not (hashed := _HASH(start)):
        return ""
    wanted, tried = bytes.fromhex(hashed[1].decode()), {b""}
    for found in chain(*(islice(paths(start), _MOST_PATHS) for paths in _PATHS)):
        folder = (found[1] + found[2].replace(b"\\\\", b"\\"))[:_LONGEST_PATH]
        while folder not in tried:
            if sha256(folder).digest() == wanted:
                return folder.decode(errors="replace")
            tried.add(folder)
            folder = folder[: max(folder.rfind(b"/"), folder.rfind(b"\\"), 0)]
    return ""


HOST = Host(
    name="gemini",
    title="Gemini CLI",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.gemini.transcript:GeminiReader"),
        owns_record=_owns_record,
        owns_file=_owns_file,
        project_of=project_of,
    ),
    home=HostHome(
        variable="GEMINI_CLI_HOME",
        default=".gemini",
        below_variable=".gemini",
        history=("tmp",),
        signs=("google_accounts.json", "trustedFolders.json", "projects.json"),
    ),
    program=Program(
        name="gemini",
        package="@google/gemini-cli",
        login="gemini",
        variables=(
            r"GEMINI_(API_KEY\w*|MODEL|CLI_(HOME|SYSTEM_\w+|TRUST_WORKSPACE))|NODE_EXTRA_CA_CERTS"
            r"|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|CLOUD_\w+|GENAI_\w+|\w+_BASE_URL)"
        ),
        runner=lazy("adapters.hosts.gemini.runner:GeminiRunner", "gemini"),
    ),
    hook=HookFormat(
        settings=Path(".gemini/settings.json"),
        units_per_second=1000,
        prompt_event="BeforeAgent",
        stop_event="AfterAgent",
        project_variable="GEMINI_PROJECT_DIR",
        # Its `prompt_response` runs all of a turn's words together, and repeats pieces of them.
        gives_reply=False,
        prompts_mid_turn=False,
        send_back=lambda why: {"decision": "deny", "reason": why},
        after_install="Gemini CLI runs hooks only in a folder that you have told it to trust.",
    ),
    resume="gemini --resume {}".format,
)
