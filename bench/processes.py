"""Runs and measures the real commands. It reads /proc, so it needs Linux."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

REACTOR = Path(sys.executable).with_name("reactor")


@dataclass
class Run:
    seconds: float
    peak_mb: float
    """Of its largest process. Linux starts a child at its parent's peak, so keep that small."""
    output: str


def _environment(home: Path | None) -> dict[str, str]:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("REACTOR_")}
    return clean | ({"REACTOR_HOME": str(home)} if home else {})


def run(*command: object, home: Path | None = None) -> Run:
    words, began = list(map(str, command)), time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        streams = {"stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with subprocess.Popen(words, env=_environment(home), **streams) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(words)} exited with {child.returncode}:\n{errors.read()}")
    return Run(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


@contextlib.contextmanager
def resident(*arguments: object, home: Path) -> Iterator[subprocess.Popen[bytes]]:
    command, quiet = [REACTOR, *map(str, arguments)], subprocess.DEVNULL
    with subprocess.Popen(command, env=_environment(home), stdout=quiet, stderr=quiet) as child:
        try:
            yield child
        finally:
            child.terminate()


@contextlib.contextmanager
def reactor_up(home: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Entered once the reactor has caught up, which is when it writes its endpoint."""
    (home / "endpoint.json").unlink(missing_ok=True)
    with resident("up", "--port", 0, home=home) as child:
        while not (home / "endpoint.json").exists():
            if child.poll() is not None:
                raise SystemExit(f"reactor up exited with {child.returncode}")
            time.sleep(0.01)
        yield child


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
