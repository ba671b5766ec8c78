"""pi. OpenClaw is built on it, and writes the same kinds of record."""

import re
from pathlib import Path

from adapters.hosts.host import HistoryFormat, Host, HostHome, lazy

# A search skips to a line break far more quickly than to a `^`.
_HEADER = re.compile(rb'\n\{(?=[^\n]*"cwd"\s*:)[^\n{]*"type"\s*:\s*"session"[^\n]*').search
_ENTRY = re.compile(rb'\n\{[^\n{]*"type": ?"message"').search
_ID = re.compile(rb'"id"\s*:\s*"([0-9a-f-]{36})"').search
# Inside a string each quote would be escaped, so a talk about either host matches neither.
_OPENCLAWS = re.compile(
    rb'"(?:__openclaw"|provenance": ?\{ *"kind"|idempotencyKey": ?"'
    rb'|customType": ?"(?:openclaw|model-snapshot)|model": ?"(?:delivery-mirror|gateway-injected)'
    rb'|toolName": ?"(?:exec|sessions_\w+)"|cwd": ?"[^"]*\.openclaw[/\\]+workspace'
    rb'|text": ?"\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d)'
).search
_PIS = re.compile(rb'"(?:toolName": ?"(?:bash|powershell)"|role": ?"bashExecution")').search
_PIS_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_").match


def _owns_file(path: Path, start: bytes) -> bool:
    """By its place, then by what only one of the two writes, and last by its name."""
    lines = b"\n" + start
    header = _HEADER(lines, 0, 4001)
    if not (header or _ENTRY(lines)):
        return False
    *above, folder, _ = path.absolute().parts
    if folder == "sessions" and above[-2:-1] == ["agents"]:
        return False
    if folder.startswith("--") and folder[2:].endswith("--"):
        return True
    if _OPENCLAWS(start):
        return False
    if _PIS(start) or _PIS_NAME(path.name):
        return True
    # OpenClaw names a file by its session alone.
    session = header and _ID(header[0])
    return bool(session and not path.name.startswith(session[1].decode()))


HOST = Host(
    name="pi",
    title="pi",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.pi.transcript:PiReader"), owns_file=_owns_file
    ),
    home=HostHome(
        variable="PI_CODING_AGENT_DIR",
        default=".pi/agent",
        history=("sessions",),
        signs=("models.json",),
    ),
    resume="pi --session {}".format,
)
