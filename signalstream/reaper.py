"""Ends the process groups that this process started if it dies, even by `kill -9`.

One helper process reads `+PGID` and `-PGID` lines from a pipe. The kernel closes that pipe however
the parent ends, and the helper then ends every group that is still tied.
"""

import contextlib
import os
import subprocess
import sys
import threading

_GRACE_SECONDS = 2

# Passed as text, so that it needs no file and imports next to nothing. It ignores the signals that
# service managers send to all of a service's processes at once: only the pipe's end stops it.
_HELPER = f"""# signal-reactor reaper
import os, signal, sys, time
for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
    signal.signal(number, signal.SIG_IGN)

def send(group, number):
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True

groups = set()
for line in sys.stdin.buffer:
    (groups.add if line.startswith(b"+") else groups.discard)(int(line[1:]))
groups = [g for g in groups if send(g, signal.SIGTERM) and send(g, signal.SIGCONT)]
deadline = time.monotonic() + {_GRACE_SECONDS}
while groups and time.monotonic() < deadline:
    time.sleep(0.02)
    groups = [g for g in groups if send(g, 0)]
for group in groups:
    send(group, signal.SIGKILL)
"""


class _Reaper:
    """The parent's side: the tied groups, and the helper that knows them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._pipe: int | None = None
        self._helper: subprocess.Popen[bytes] | None = None

    def tie(self, pgid: int) -> None:
        with self._lock:
            self._groups.add(pgid)
            self._tell(b"+%d\n" % pgid)

    def untie(self, pgid: int) -> None:
        with self._lock:
            if pgid in self._groups:
                self._groups.remove(pgid)
                self._tell(b"-%d\n" % pgid)

    def disown(self) -> None:
        """Run in a forked child, whose copy of the pipe would hide the parent's death."""
        self._lock = threading.Lock()
        self._groups = set()
        self._close_pipe()

    def _tell(self, line: bytes) -> None:
        if self._pipe is not None:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._pipe, line)
                return
        self._start_helper()

    def _start_helper(self) -> None:
        """Start the first helper, or replace one that was killed, and tell it every group."""
        self._close_pipe()
        if self._helper is not None:
            self._helper.poll()
        reading, writing = os.pipe()
        try:
            self._helper = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _HELPER],
                stdin=reading,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        except BaseException:
            os.close(writing)
            raise
        finally:
            os.close(reading)
        self._pipe = writing
        for pgid in self._groups:
            os.write(writing, b"+%d\n" % pgid)

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None


_reaper = _Reaper()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reaper.disown)


def tie(pgid: int) -> None:
    """End process group `pgid` when this process ends: TERM, then KILL two seconds later.

    Start the group with `start_new_session=True` and pass its leader's pid. Does nothing on a
    system without process groups.
    """
    if not hasattr(os, "killpg"):
        return
    if pgid <= 1:
        # To the kernel these mean "my own group" and "every process".
        raise ValueError(f"{pgid} is not the process group of a child")
    _reaper.tie(pgid)


def untie(pgid: int) -> None:
    """Forget `pgid`. Call it once the group has ended, since the system reuses the number."""
    _reaper.untie(pgid)
