"""What a unit runs: `python -m adapters.services.launch MANAGER HOME NAME FOLDER WORD...`.

It gives the command its private environment, and whatever else the manager cannot: a bounded log
under launchd, and restarts too under Task Scheduler. Installed units hold this command line, so it
may gain forms but never lose one.
"""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from adapters.services.log_file import append_to_log
from adapters.services.manager import RESTART_SECONDS
from adapters.services.service import file_of, load_service
from signalstream.errors import ReactorError

_POLL_SECONDS = 0.2


def shield(word: str) -> str:
    """Task Scheduler expands %NAME% and $(NAME) in arguments, and has no escape for either."""
    return re.sub(r"[%$^\t\n]", lambda found: f"^{ord(found[0]):02x}", word)


def unshield(word: str) -> str:
    return re.sub(r"\^([0-9a-f]{2})", lambda found: chr(int(found[1], 16)), word)


class _Launcher:
    def __init__(self, home: str, name: str, folder: str, *words: str) -> None:
        self._home, self._name, self._folder = Path(home), name, folder
        self._file: Callable[[str], Path] = partial(file_of, self._home, name)
        python = re.sub(r"(?i)pythonw\.exe$", "python.exe", sys.executable)
        self._command = [python, "-P", "-m", "adapters.cli", *words]
        self._is_signalled = False
        for private in (self._home, self._file("log").parent):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)

    def become(self) -> int:
        try:
            os.chdir(self._folder)
            os.execve(self._command[0], self._command, self._environment())
        except (OSError, ReactorError) as error:
            sys.exit(f"Cannot start: {error}")

    def run_once(self) -> int:
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_signalled", True))
        try:
            process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except (OSError, ReactorError) as error:
            self._log(f"Cannot start: {error}")
            return 1
        copier = threading.Thread(target=self._copy_output, args=[process], daemon=True)
        copier.start()
        self._outlive(process)
        copier.join(1)
        self._log(f"The process ended with status {process.returncode}.")
        return 0 if process.returncode == 0 or self._must_stop() else 1

    def supervise(self) -> int:
        with FileLock(self._file("lock"), timeout=5):
            self._file("stop").unlink(missing_ok=True)
            while not self._must_stop() and self.run_once():
                again = time.monotonic() + RESTART_SECONDS
                while time.monotonic() < again and not self._must_stop():
                    time.sleep(_POLL_SECONDS)
            self._file("stop").unlink(missing_ok=True)
        return 0

    def _outlive(self, process: "subprocess.Popen[bytes]") -> None:
        with suppress(OSError):
            self._file("pid").write_text(str(process.pid))
        while process.poll() is None and not self._must_stop():
            time.sleep(_POLL_SECONDS)
        if sys.platform == "win32" and process.poll() is None:
            tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(tree, creationflags=subprocess.CREATE_NO_WINDOW)
        process.terminate()
        process.wait()
        with suppress(OSError):
            self._file("pid").unlink()

    def _must_stop(self) -> bool:
        return self._is_signalled or self._file("stop").exists()

    def _environment(self) -> dict[str, str]:
        saved: dict[str, str] = {}
        # A unit that was printed, and put in place by hand, has no record.
        with suppress(FileNotFoundError):
            saved = load_service(self._home, self._name).record.environment
        return {**os.environ, **saved, "REACTOR_HOME": str(self._home)}

    def _copy_output(self, process: "subprocess.Popen[bytes]") -> None:
        for line in process.stdout or ():
            append_to_log(self._file("log"), line)

    def _log(self, line: str) -> None:
        append_to_log(self._file("log"), f"{line}\n".encode(errors="backslashreplace"))


def main(manager: str, *words: str) -> int:
    if manager == "schtasks":
        return _Launcher(*map(unshield, words)).supervise()
    launcher = _Launcher(*words)
    return launcher.become() if manager == "systemd" else launcher.run_once()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
