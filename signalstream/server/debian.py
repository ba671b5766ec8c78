"""Unpacks `nats-server` from the distribution's package: no root, and no service installed.

apt does the download, so the system's mirrors, proxies and signature checks all apply.
"""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from signalstream.errors import ReactorError

_STEP_SECONDS = 300

# The hooks refresh system-wide caches, which private lists must not touch. The other indexes
# are large, and not needed to find a package.
_PRIVATE_SETTINGS = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb-src;
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons-small::DefaultEnabled "false";
Acquire::IndexTargets::deb::CNF::DefaultEnabled "false";
Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";
Acquire::Languages "none";
Acquire::Retries "0";
"""


def fetch_package(target: Path, notify: Callable[[str], None]) -> None:
    """Put the program at `target`, whole or not at all. Rival callers share one download."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name("fetch.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notify("Waiting for another process that is fetching nats-server.")
        lock.acquire()
    scratch = target.with_name("fetch")
    try:
        if os.access(target, os.X_OK):
            return
        notify("nats-server is not installed. Downloading your distribution's package with apt.")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        package = _download(scratch, notify)
        _unpack(package, scratch).replace(target)
        notify(f"Unpacked {package.name} to {target}. Nothing was installed on the system.")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()


def _download(scratch: Path, notify: Callable[[str], None]) -> Path:
    download = ["apt-get", "-q", "-o", "Acquire::http::Timeout=15", "download", "nats-server"]
    if _run(download, scratch).returncode != 0:
        notify("apt's package lists are empty or old. Reading fresh ones into a private folder.")
        private = _private_options(scratch)
        # One broken source fails the update, yet the others may still have the package.
        update = _run(["apt-get", "-o", "Acquire::http::Timeout=15", *private, "update"], scratch)
        retry = _run([*download, *private], scratch)
        if retry.returncode != 0:
            raise ReactorError(f"apt said:\n{_complaint(update)}{_complaint(retry)}".rstrip())
    for package in scratch.glob("nats-server_*.deb"):
        return package
    raise ReactorError("apt reported success but left no package.")


def _private_options(scratch: Path) -> list[str]:
    (scratch / "lists" / "partial").mkdir(parents=True)
    (scratch / "apt.conf").write_text(_PRIVATE_SETTINGS)
    settings = {
        "Dir::State::lists": scratch / "lists",
        "Dir::Cache": scratch,
        # Kept between the two commands, so that the lists are parsed once.
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Cache::srcpkgcache": "",
    }
    options = [word for name, value in settings.items() for word in ("-o", f"{name}={value}")]
    return ["-c", str(scratch / "apt.conf"), *options]


def _unpack(package: Path, scratch: Path) -> Path:
    run = _run(["dpkg-deb", "--extract", package.name, "files"], scratch)
    if run.returncode != 0:
        raise ReactorError(f"dpkg-deb said:\n{_complaint(run)}".rstrip())
    for program in scratch.glob("files/usr/*bin/nats-server"):
        with program.open("rb") as file:
            os.fsync(file.fileno())
        return program
    raise ReactorError(f"{package.name} holds no nats-server program.")


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_STEP_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ReactorError(f"{command[0]} did not finish in {_STEP_SECONDS} seconds.") from None


def _complaint(run: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in run.stderr.splitlines() if "unsandboxed" not in line]
    return "".join(f"  {line}\n" for line in lines[-4:])
