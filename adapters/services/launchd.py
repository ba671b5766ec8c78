"""Launch agents, on macOS."""

import os
import plistlib
import re
import sys
from pathlib import Path

from adapters.services.manager import RESTART_SECONDS, STOP_SECONDS, Manager, Status, wait_until
from adapters.services.service import InstalledService
from signalstream.errors import ReactorError
from signalstream.private_file import write_private


class Launchd(Manager):
    program = "launchctl"
    remedy = "A launch agent needs macOS, and its user logged in to the desktop."

    def unit(self, service: InstalledService) -> str:
        agent = {
            "Label": service.label,
            "ProgramArguments": [sys.executable, *service.launch_words()],
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECONDS,
            "ExitTimeOut": STOP_SECONDS,
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def unit_file(self, service: InstalledService) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{service.label}.plist"

    def install(self, service: InstalledService) -> None:
        write_private(self.unit_file(service), self.unit(service).encode())
        self._run("enable", _target(service))

    def uninstall(self, service: InstalledService) -> None:
        self.stop(service)
        self.unit_file(service).unlink(missing_ok=True)

    def start(self, service: InstalledService) -> None:
        if self._loaded(service) is None:
            self._run("bootstrap", _domain(), str(self.unit_file(service)))
        else:
            self._run("kickstart", _target(service))

    def stop(self, service: InstalledService) -> None:
        if self._loaded(service) is not None:
            # It can return, with an error, while the process is still ending.
            said = self._run("bootout", _target(service), check=False).stderr.strip()
            if not wait_until(lambda: self._loaded(service) is None):
                raise ReactorError(f"launchd did not stop {service.label}. {said}")

    def status(self, service: InstalledService) -> Status:
        loaded = self._loaded(service)
        if loaded is None:
            return Status("stopped" if self.unit_file(service).exists() else "missing")
        if pid := re.search(r"(?m)^\tpid = (\d+)$", loaded):
            return Status("running", int(pid[1]))
        return Status("stopped" if "\tlast exit code = 0\n" in loaded else "restarting")

    def _loaded(self, service: InstalledService) -> str | None:
        done = self._run("print", _target(service), check=False)
        return None if done.returncode else done.stdout


def _domain() -> str:
    if not hasattr(os, "getuid"):
        raise ReactorError(Launchd.remedy)
    return f"gui/{os.getuid()}"


def _target(service: InstalledService) -> str:
    return f"{_domain()}/{service.label}"
