"""OpenCode."""

import re
from contextlib import suppress
from pathlib import Path

from adapters.hosts.host import HistoryFormat, Host, HostHome, Program, lazy

_IS_EXPORT = re.compile(rb'(?:Exporting session[^{]{0,80})?\{\s*"(?:info|messages)"\s*:').match
_SESSION_ID = re.compile(rb'"(?:id|sessionID)"\s*:\s*"ses_|"projectID"\s*:').search


def _owns_file(path: Path, start: bytes) -> bool:
    return bool(_IS_EXPORT(start) and _SESSION_ID(start))


def _project_of(path: Path, start: bytes) -> str:
    from adapters.hosts.records import first_string

    return first_string(start, "directory") or ""


def is_sqlite(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"
    return False


def _owns_store(path: Path) -> bool:
    if not (path.is_file() and is_sqlite(path)):
        return False
    from adapters.hosts.opencode.database import has_sessions

    # Under its own name, one that is new or damaged is still the host's.
    return path.match("opencode*.db") or has_sessions(path)


HOST = Host(
    name="opencode",
    title="OpenCode",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.opencode.reader:OpenCodeReader"),
        owns_file=_owns_file,
        project_of=_project_of,
        owns_store=_owns_store,
    ),
    home=HostHome(
        variable="XDG_DATA_HOME",
        default=".local/share/opencode",
        below_variable="opencode",
        history=("opencode*.db",),
        signs=("snapshot", "auth.json"),
    ),
    program=Program(
        name="opencode",
        package="opencode-ai",
        login="opencode auth login",
        variables=(
            r"OPENCODE_\w+|XDG_(CONFIG|DATA)_HOME|NODE_EXTRA_CA_CERTS"
            r"|(ANTHROPIC|OPENAI|OPENROUTER|GEMINI|GOOGLE_GENERATIVE_AI)_API_KEY"
        ),
        runner=lazy("adapters.hosts.opencode.runner:OpenCodeRunner", "opencode"),
    ),
    resume="opencode --session {}".format,
)
