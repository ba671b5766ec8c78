"""What the log does not hold. A query reads it, as JSON, from the session variable `live`."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from reactor.protocol import FollowerStatus, Loop


class Live(msgspec.Struct):
    """None stands for unknown, as when no reactor runs."""

    loops: list[Loop] = []
    followers: list[FollowerStatus] = []
    lag: int | None = None
    lag_seconds: float | None = None
    is_behind: bool = False
    """It had not caught up when the wait for it ended."""
    log_damage: list[str] = []
    log_bytes: int | None = None
    store_bytes: int = 0
    free_disk_bytes: int | None = None

    def measure(self, store_file: Path) -> None:
        for path in (store_file, Path(f"{store_file}.wal")):
            with suppress(OSError):
                self.store_bytes += path.stat().st_size
        with suppress(OSError):
            self.free_disk_bytes = shutil.disk_usage(store_file.parent).free

    def as_json(self) -> str:
        return msgspec.json.encode(self).decode()
