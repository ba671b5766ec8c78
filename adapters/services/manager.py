"""What every service manager does, and the running of its program."""

import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from adapters.services.log_file import read_log
from adapters.services.service import InstalledService
from signalstream.errors import ReactorError

STOP_SECONDS = 30
RESTART_SECONDS = 5

State = Literal["running", "restarting", "stopped", "failed", "missing"]


class Status(NamedTuple):
    state: State
    pid: int | None = None


class Manager(ABC):
    """Installing, starting, stopping and uninstalling can each be repeated."""

    program: str
    remedy: str
    """What to try when the program is missing or refuses."""

    @abstractmethod
    def unit(self, service: InstalledService) -> str: ...

    @abstractmethod
    def unit_file(self, service: InstalledService) -> Path: ...

    @abstractmethod
    def install(self, service: InstalledService) -> None:
        """Makes it start at each login."""

    @abstractmethod
    def uninstall(self, service: InstalledService) -> None: ...

    @abstractmethod
    def start(self, service: InstalledService) -> None: ...

    @abstractmethod
    def stop(self, service: InstalledService) -> None: ...

    @abstractmethod
    def status(self, service: InstalledService) -> Status: ...

    def logs(self, service: InstalledService, lines: int, follow: bool) -> Iterator[str]:
        return read_log(service.file("log"), lines, follow)

    def _run(self, *words: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
        command = [self.program, *words]
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=2 * STOP_SECONDS,
            )
        except FileNotFoundError:
            raise ReactorError(f"{self.program} is not on PATH. {self.remedy}") from None
        except subprocess.TimeoutExpired:
            raise ReactorError(f"`{' '.join(command)}` did not finish. {self.remedy}") from None
        if check and done.returncode:
            said = (done.stderr or done.stdout).strip() or f"exit status {done.returncode}"
            raise ReactorError(f"`{' '.join(command)}` failed: {said}\n{self.remedy}")
        return done


def wait_until(holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + STOP_SECONDS + 5
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
