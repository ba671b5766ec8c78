"""A service: one resident command of one home, and the private record of its installation."""

import hashlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from platformdirs import user_data_path

from signalstream.errors import BadInput
from signalstream.private_file import write_private

ManagerName = Literal["systemd", "launchd", "schtasks"]
REACTOR = "reactor"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


class ServiceRecord(msgspec.Struct, frozen=True):
    """What `install` saved. The environment holds secrets, and so is never put in a unit."""

    manager: ManagerName
    words: Annotated[list[str], msgspec.Meta(min_length=1)]
    folder: str
    environment: dict[str, str] = {}


@dataclass(frozen=True)
class InstalledService:
    home: Path
    name: str
    record: ServiceRecord

    @property
    def label(self) -> str:
        return label_of(self.home, self.name)

    def file(self, ending: str) -> Path:
        return file_of(self.home, self.name, ending)

    def launch_words(self) -> list[str]:
        """The interpreter's arguments. -P keeps the folder's modules from shadowing ours."""
        place = [str(self.home), self.name, self.record.folder]
        launcher = ["-P", "-m", "adapters.services.launch", self.record.manager]
        return [*launcher, *place, *self.record.words]

    def save(self) -> None:
        write_private(self.file("json"), msgspec.json.format(msgspec.json.encode(self.record)))


def native_manager() -> ManagerName:
    managers: dict[str, ManagerName] = {"darwin": "launchd", "win32": "schtasks"}
    return managers.get(sys.platform, "systemd")


def label_of(home: Path, name: str) -> str:
    """The manager's name for it, which must differ between one user's homes."""
    is_default = home == user_data_path("signal-reactor", appauthor=False)
    own_part = "" if name == REACTOR else f"-{name}"
    return f"signal-reactor{own_part}{'' if is_default else f'.{_digest(str(home))}'}"


def file_of(home: Path, name: str, ending: str) -> Path:
    return home / "services" / f"{name}.{ending}"


def name_for(command: str, subject: str, identity: str) -> str:
    """Plain enough for every manager and file system; a digest keeps look-alikes apart."""
    plain = re.sub(r"[^a-z0-9_]+", "-", subject.lower())[:40].strip("-")
    return "-".join(filter(None, (command, plain, "" if plain == identity else _digest(identity))))


def installed_names(home: Path) -> list[str]:
    """The reactor first, since the others need it."""
    names = (path.stem for path in (home / "services").glob("*.json"))
    return sorted(filter(NAME.fullmatch, names), key=lambda name: (name != REACTOR, name))


def load_service(home: Path, name: str) -> InstalledService:
    path = file_of(home, name, "json")
    try:
        return InstalledService(
            home, name, msgspec.json.decode(path.read_bytes(), type=ServiceRecord)
        )
    except (msgspec.DecodeError, UnicodeError):
        raise BadInput(f"{path} is damaged. Install that service again.") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
