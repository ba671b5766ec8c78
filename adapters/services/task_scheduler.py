"""Tasks of the Windows Task Scheduler.

It keeps no output, words a task's state in the system's language, and ends only a task's first
process. So the launcher supervises the command, and is asked and told through files.
"""

import getpass
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from filelock import FileLock, Timeout

from adapters.services.launch import shield
from adapters.services.manager import Manager, Status, wait_until
from adapters.services.service import InstalledService
from signalstream.errors import BadInput
from signalstream.private_file import write_private

_TASK = """\
<?xml version="1.0"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Signal Reactor: {name}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Owner">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Owner">
    <Exec>
      <Command>"{program}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


class TaskScheduler(Manager):
    program = "schtasks"
    remedy = "A task needs Windows, and an account that may schedule tasks."

    def unit(self, service: InstalledService) -> str:
        windowless = Path(sys.executable).with_name("pythonw.exe")
        program = str(windowless) if windowless.exists() else sys.executable
        if re.search(r"%.*%", program):
            raise BadInput(
                f"Task Scheduler would read part of {program} as a variable. "
                "Install Signal Reactor in a folder with no % in its path."
            )
        user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
        return _TASK.format(
            name=service.name,
            user=escape(user),
            program=escape(program),
            arguments=escape(subprocess.list2cmdline(map(shield, service.launch_words()))),
        )

    def unit_file(self, service: InstalledService) -> Path:
        return service.file("xml")

    def install(self, service: InstalledService) -> None:
        # schtasks reads non-ASCII text correctly only as UTF-16.
        task = self.unit(service).replace("?>", ' encoding="UTF-16"?>', 1)
        write_private(self.unit_file(service), task.encode("utf-16"))
        self._run("/Create", "/TN", service.label, "/XML", str(self.unit_file(service)), "/F")

    def uninstall(self, service: InstalledService) -> None:
        self.stop(service)
        if self._exists(service):
            self._run("/Delete", "/TN", service.label, "/F")
        self.unit_file(service).unlink(missing_ok=True)

    def start(self, service: InstalledService) -> None:
        self._run("/Run", "/TN", service.label)

    def stop(self, service: InstalledService) -> None:
        if _is_supervised(service):
            service.file("stop").touch()
            if not wait_until(lambda: not _is_supervised(service)):
                self._run("/End", "/TN", service.label)

    def status(self, service: InstalledService) -> Status:
        if not _is_supervised(service):
            return Status("stopped" if self._exists(service) else "missing")
        with suppress(OSError, ValueError):
            return Status("running", int(service.file("pid").read_text()))
        return Status("restarting")

    def _exists(self, service: InstalledService) -> bool:
        return self._run("/Query", "/TN", service.label, check=False).returncode == 0


def _is_supervised(service: InstalledService) -> bool:
    if not service.file("lock").exists():
        return False
    try:
        with FileLock(service.file("lock"), timeout=0):
            return False
    except Timeout:
        return True
