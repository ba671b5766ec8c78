"""The home, who can read it, and the room on its disk."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from adapters.doctor.finding import Diagnosis
from reactor.home import Home
from reactor.policy.thresholds import readable_size

_SECRETS = (
    "token",
    "endpoint.json",
    "openclaw-device.key",
    "nats/endpoint.json",
    "nats/server.conf",
    "services/*.json",
)


def check_home(home: Home) -> Iterator[Diagnosis]:
    folder = _nearest(home.path)
    if not folder.is_dir() or not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        detail = f"{folder} is not a folder that you can write to."
        yield Diagnosis("home", "fault", detail, "Set REACTOR_HOME to one, or run as its owner.")
    elif folder != home.path:
        yield Diagnosis("home", "ok", f"{home.path} will be created at first use.")
    else:
        findings = list(_permissions(home))
        yield from findings or [Diagnosis("home", "ok", str(home.path))]


def check_disk(home: Home, least: int) -> Iterator[Diagnosis]:
    free = shutil.disk_usage(_nearest(home.path)).free
    detail = f"{readable_size(free)} is free."
    if free >= 2 * least:
        yield Diagnosis("disk", "ok", detail)
    else:
        remedy = "Make room: a full disk refuses every signal."
        yield Diagnosis("disk", "fault" if free < least else "warning", detail, remedy)


def _permissions(home: Home) -> Iterator[Diagnosis]:
    if sys.platform != "win32":  # Its access lists do not show in a file's mode.
        mode, mend = home.path.stat().st_mode, f"chmod 700 {shlex.quote(str(home.path))}"
        if mode & 0o002:
            yield Diagnosis("home", "fault", f"Anyone can change what runs from {home.path}.", mend)
        elif mode & 0o077:
            yield Diagnosis("home", "warning", f"Other users can look into {home.path}.", mend)
        for path in (path for pattern in _SECRETS for path in sorted(home.path.glob(pattern))):
            if path.stat().st_mode & 0o077:
                detail = f"{path} holds a secret, and its mode lets other users in."
                yield Diagnosis("home", "fault", detail, f"chmod 600 {shlex.quote(str(path))}")
    if locked := [p for p in sorted(home.path.iterdir()) if p.exists() and _is_foreign(p, home)]:
        remedy = f'sudo chown -R "$USER" {shlex.quote(str(home.path))}'
        yield Diagnosis("home", "fault", f"You cannot write to {locked[0]}.", remedy)


def _is_foreign(path: Path, home: Home) -> bool:
    return path != home.policy_file and not os.access(path, os.R_OK | os.W_OK)


def _nearest(path: Path) -> Path:
    return next(p for p in (path, *path.parents) if os.path.lexists(p))
