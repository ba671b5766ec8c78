"""Finds a `nats-server` that syncs each write, and fetches one if there is none."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from signalstream.errors import ReactorError
from signalstream.server.download import (
    RELEASES,
    VERSION,
    fetch_newer_package,
    fetch_package,
    fetch_release,
)

Notify = Callable[[str], None]

SYNCING = (2, 10, 0)
"""The first version that can sync each write."""
SAFE = (2, 14, 0)
"""The first that refuses a write whose sync has failed."""
# Debian installs it here, which is not on an ordinary user's PATH.
_SYSTEM_FOLDER = "/usr/sbin"


def find_server(notify: Notify, *, upgrade: bool = False) -> Path:
    """The path of `nats-server`: on PATH, in /usr/sbin, or fetched into the user's cache.

    `notify` is told of each step of a download, and is not called when none is needed. With
    `upgrade`, the makers' release is fetched unless a safe server is here already.
    """

    def good_enough() -> Path | None:
        found = installed_server()
        return None if found and upgrade and read_version(found) < SAFE else found

    if found := good_enough():
        return found
    target = _cached()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name("fetch.lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            notify("Waiting for another process that is fetching nats-server.")
            held = lock.acquire()
        with held:
            return good_enough() or _fetch(target, notify, only_release=upgrade)
    except (ReactorError, OSError) as error:
        raise ReactorError(
            f"nats-server {'2.14' if upgrade else '2.10'} or later is not installed, and fetching "
            f"it failed:\n{error}\n"
            f"Put one from {RELEASES} on PATH, or use a running server with `--nats URL`."
        ) from error


def installed_server() -> Path | None:
    """What `find_server` finds without a download: the first safe one, or the first that syncs."""
    on_system = (shutil.which("nats-server", path=path) for path in (None, _SYSTEM_FOLDER))
    older = None
    for found in (*(Path(name).absolute() for name in on_system if name), _cached()):
        with suppress(ReactorError):
            if read_version(found) >= SAFE:
                return found
            older = older or found
    return older


def weakness(version: tuple[int, ...], *, is_own: bool) -> tuple[str, str] | None:
    """What is wrong with a server of that version, and the remedy."""
    if version >= SAFE:
        return None
    name = f"nats-server {'.'.join(map(str, version))}"
    harm = "acknowledges a write even if syncing it fails, so a failing disk can lose signals"
    if version < SYNCING:
        harm = "cannot sync each write, so a power cut can lose its last 2 minutes of signals"
    if is_own:
        remedy = "Run `reactor up --upgrade-server`, or put 2.14 or later on PATH."
        return f"{name} {harm}.", remedy
    return f"{name} {harm}. It also lets users past their permissions.", "Upgrade to 2.14 or later."


def _fetch(target: Path, notify: Notify, *, only_release: bool) -> Path:
    """The program appears whole or not at all."""
    notify(f"No nats-server here will do, so {VERSION} is fetched.")
    has_apt = not only_release and {"debian", "ubuntu"}.intersection(_system_names())
    scratch, failures = target.with_name("fetch"), []
    for fetch in (fetch_release, *((fetch_package, fetch_newer_package) if has_apt else ())):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            program = fetch(scratch, notify)
            program = program.rename(scratch / target.name)
            version = ".".join(map(str, read_version(program)))
            with program.open("r+b") as file:
                os.fsync(file.fileno())
            program.replace(target)
        except (ReactorError, OSError) as error:
            failures.append(f"- {error}")
            if fetch is fetch_release and has_apt:
                notify(f"{error} Your distribution's package may be older.")
        else:
            notify(f"Unpacked nats-server {version} to {target}. The system is unchanged.")
            return target
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    raise ReactorError("\n".join(failures))


def _cached() -> Path:
    name = "nats-server.exe" if sys.platform == "win32" else "nats-server"
    return platformdirs.user_cache_path("signal-reactor").absolute() / name


def read_version(binary: Path) -> tuple[int, ...]:
    """Ask `binary` for its version, and refuse one that is too old."""
    try:
        status = binary.stat()
    except OSError as error:
        raise ReactorError(f"{binary} does not run as nats-server: {error.strerror}.") from None
    return _read_version(binary, status.st_ino, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=8)
def _read_version(binary: Path, *_identity: int) -> tuple[int, ...]:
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
            f"{binary} does not run as nats-server: {said[:300] or 'it printed no version'}."
        )
    version = tuple(map(int, match.groups()))
    if version < SYNCING:
        raise ReactorError(
            f"{binary} is version {'.'.join(match.groups())}, which cannot sync each write: "
            "that needs 2.10 or later."
        )
    return version


def version_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def _system_names() -> list[str]:
    """This system's name, then the names of those it derives from."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return [sys.platform]
    return [release["ID"], *release.get("ID_LIKE", "").split()]
