"""Units of the user's own systemd."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from adapters.services.manager import RESTART_SECONDS, STOP_SECONDS, Manager, State, Status
from adapters.services.service import REACTOR, InstalledService, label_of
from signalstream.errors import ReactorError
from signalstream.private_file import write_private

_STATES: dict[str, State] = {"active": "running", "activating": "restarting", "failed": "failed"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\t": r"\t", "%": "%%", "$": "$$"})
_UNIT = """\
# Written by `reactor service install`; edits are lost at the next one.
[Unit]
Description=Signal Reactor: {name}
{after}StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={command}
SyslogIdentifier={label}
Restart=on-failure
RestartSec={restart}
# It ends its own server and agents, in order, and outlives one that runs out of memory.
KillMode=mixed
OOMPolicy=continue
TimeoutStopSec={stop}

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    program = "systemctl"
    remedy = (
        "This needs your user's own systemd: log in directly, not through su or sudo. "
        "Without one, as in a container, run the command under your own supervisor."
    )

    def unit(self, service: InstalledService) -> str:
        command = [sys.executable, *service.launch_words()]
        if re.search(r"""["'\\$\n\t]""", sys.executable):
            # systemd takes these in an argument, but not in the program's own path.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        reactor = label_of(service.home, REACTOR)
        return _UNIT.format(
            name=service.name,
            label=service.label,
            after="" if service.name == REACTOR else f"After={reactor}.service\n",
            command=" ".join(map(_quoted, command)),
            restart=RESTART_SECONDS,
            stop=STOP_SECONDS,
        )

    def unit_file(self, service: InstalledService) -> Path:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return settings / "systemd" / "user" / _unit_name(service)

    def install(self, service: InstalledService) -> None:
        write_private(self.unit_file(service), self.unit(service).encode())
        self._run("--user", "daemon-reload")
        self._run("--user", "enable", _unit_name(service))

    def uninstall(self, service: InstalledService) -> None:
        self.stop(service)
        self._run("--user", "disable", _unit_name(service), check=False)
        self.unit_file(service).unlink(missing_ok=True)
        self._run("--user", "daemon-reload")

    def start(self, service: InstalledService) -> None:
        self._run("--user", "start", _unit_name(service))

    def stop(self, service: InstalledService) -> None:
        if self.status(service).state != "missing":
            self._run("--user", "stop", _unit_name(service))
            # One that was stopped between two tries would go on showing as failed.
            self._run("--user", "reset-failed", _unit_name(service), check=False)

    def status(self, service: InstalledService) -> Status:
        wanted = "--property=LoadState,ActiveState,MainPID"
        lines = self._run("--user", "show", wanted, _unit_name(service)).stdout
        values = dict(re.findall(r"(?m)^(\w+)=(.*)$", lines))
        at_rest: State = "stopped" if values.get("LoadState") == "loaded" else "missing"
        state = _STATES.get(values.get("ActiveState", ""), at_rest)
        return Status(state, int(values.get("MainPID", 0)) or None)

    def logs(self, service: InstalledService, lines: int, follow: bool) -> Iterator[str]:
        # Its own lines, or systemd's about it. --user-unit can miss a process's last words.
        command = ["journalctl", f"SYSLOG_IDENTIFIER={service.label}", "+"]
        command += [f"USER_UNIT={_unit_name(service)}", f"--lines={lines}"]
        command += ["--output=cat", "--all", "--no-pager", *["--follow"] * follow]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as journal:
            assert journal.stdout is not None
            try:
                yield from (line.decode(errors="replace").rstrip("\n") for line in journal.stdout)
                if journal.wait():
                    raise ReactorError("journalctl failed. Check that you may read the journal.")
            finally:
                journal.terminate()


def _unit_name(service: InstalledService) -> str:
    return f"{service.label}.service"


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w./=-]+", word, re.ASCII) else f'"{word.translate(_ESCAPES)}"'
