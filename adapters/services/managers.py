"""The service managers, by name."""

from adapters.services.launchd import Launchd
from adapters.services.manager import Manager
from adapters.services.service import ManagerName
from adapters.services.systemd import Systemd
from adapters.services.task_scheduler import TaskScheduler

MANAGERS: dict[ManagerName, Manager] = {
    "systemd": Systemd(),
    "launchd": Launchd(),
    "schtasks": TaskScheduler(),
}
