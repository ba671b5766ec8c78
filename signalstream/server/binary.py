"""Finds the `nats-server` program, or says how to install it."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from signalstream.errors import ReactorError
from signalstream.server.debian import fetch_package

# Debian installs it here, which is not on an ordinary user's PATH.
_SYSTEM_FOLDER = "/usr/sbin"
_OLDEST = (2, 9, 0)
_RELEASES = "https://github.com/nats-io/nats-server/releases"
_INSTALL_COMMANDS = {
    "debian": "sudo apt-get update && sudo apt-get install nats-server",
    "ubuntu": "sudo apt-get update && sudo apt-get install nats-server",
    "fedora": "sudo dnf install nats-server",
    "alpine": "sudo apk add nats-server",
    "arch": "sudo pacman -S nats-server",
    "nixos": "nix-env -iA nixos.nats-server",
    "darwin": "brew install nats-server",
    "win32": "scoop install main/nats-server",
}
_INSTALL_ANYWHERE = "conda install -c conda-forge nats-server"


def find_server(notify: Callable[[str], None]) -> Path:
    """The path of `nats-server`: on PATH, in /usr/sbin, or unpacked from the distribution.

    `notify` is told of each step of a download, and is not called when none is needed.
    """
    if found := installed_server():
        return found
    if not is_fetchable():
        raise ReactorError(f"nats-server is not on PATH or in {_SYSTEM_FOLDER}. {install_remedy()}")
    try:
        fetch_package(_cached(), notify)
    except (ReactorError, OSError) as error:
        raise ReactorError(
            f"nats-server is not installed, and fetching it failed: {error}\n{install_remedy()}"
        ) from error
    return _cached()


def installed_server() -> Path | None:
    """What `find_server` finds without a download."""
    found = shutil.which("nats-server") or shutil.which("nats-server", path=_SYSTEM_FOLDER)
    if found:
        return Path(found).absolute()
    return _cached() if os.access(_cached(), os.X_OK) else None


def is_fetchable() -> bool:
    return bool({"debian", "ubuntu"}.intersection(_system_names()))


def _cached() -> Path:
    return platformdirs.user_cache_path("signal-reactor").absolute() / "nats-server"


def read_version(binary: Path) -> tuple[int, ...]:
    """Ask `binary` for its version, and refuse one that is too old."""
    try:
        run = subprocess.run(
            [binary, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
        said = (run.stdout + run.stderr).decode(errors="replace").strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    match = re.search(r"nats-server: v?(\d+)\.(\d+)\.(\d+)", said)
    if not match:
        raise ReactorError(
            f"{binary} does not run as nats-server: {said[:300] or 'it printed no version'}. "
            "Remove or replace that file."
        )
    version = tuple(map(int, match.groups()))
    if version < _OLDEST:
        raise ReactorError(
            f"{binary} is version {'.'.join(match.groups())}, and 2.9 or later is needed. "
            f"Put a newer one from {_RELEASES} on PATH."
        )
    return version


def _system_names() -> list[str]:
    """This system's name, then the names of those it derives from."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return [sys.platform]
    return [release["ID"], *release.get("ID_LIKE", "").split()]


def install_remedy() -> str:
    known = (_INSTALL_COMMANDS[name] for name in _system_names() if name in _INSTALL_COMMANDS)
    return (
        f"Install it with `{next(known, _INSTALL_ANYWHERE)}`, put one from {_RELEASES} on PATH, "
        "or use a running server with `--nats URL`."
    )
