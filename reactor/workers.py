"""The one way in which the reactor starts a process: a module of its own, spoken to over pipes."""

import os
import subprocess
import sys
from pathlib import Path

Worker = subprocess.Popen[bytes]


def core_count() -> int:
    """Of those that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def start_worker(module: str, *files: Path) -> Worker:
    """Run `reactor.MODULE`. No other program can be named, so this cannot wake an agent."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"reactor.{module}", *files],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A traceback might quote users' text.
        env={k: v for k, v in os.environ.items() if not k.startswith("REACTOR_")}
        | {"OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
