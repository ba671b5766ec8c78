"""What a home has made from the log. After an erasure it is dropped, and made again."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from omega.workspace.branches.project import remove
from reactor.attempt_logs import drop_erased_logs
from reactor.home import Home, rebuilt_file
from reactor.memory.journal import drop_since
from signalstream.erasures import Erasures, erasures_after
from signalstream.log import Log, Position
from signalstream.private_file import write_private


def _heeded_file(home: Home, space: str) -> Path:
    return home.store_file(space).with_suffix(".erased.json")


async def unheeded(home: Home, log: Log) -> tuple[int, Erasures]:
    """The sequence up to which the home has dropped its copies, and the erasures after it."""
    heeded = Position()
    with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
        saved = msgspec.json.decode(_heeded_file(home, log.space).read_bytes(), type=Position)
        heeded = saved if await log.stamp_of(saved.sequence) == saved.stamp else heeded
    return heeded.sequence, await erasures_after(log, heeded.sequence)


def set_aside_copies(home: Home, space: str, before: datetime | None) -> list[Path]:
    """Old stores and damaged files cannot be searched, so they go whole."""
    name = home.store_file(space).name
    kept = [*home.path.glob(f"{name}.*-*"), *home.path.glob(f"rebuild-*/{name}*")]
    for folder in home.path.glob("damaged-log-*"):
        kept += [*folder.glob(f"SIGNALS_{space}"), *folder.glob("*.tail")]
    return sorted(p for p in kept if before is None or p.stat().st_mtime < before.timestamp())


async def drop_derived(home: Home, log: Log) -> bool:
    """Hold the home's lock, with its store closed. False if there was nothing to heed."""
    space, (_, erasures), began = log.space, await unheeded(home, log), await log.stamp_of(1)
    if not (erasures.entries and erasures.last and began):
        return False
    store_file = home.store_file(space)
    for path in (
        rebuilt_file(store_file),
        *(Path(f"{store_file}{e}") for e in (".wal", ".tmp", "")),
    ):
        remove(path)
    remove(home.path / "forecast" / f"{store_file.stem}.outlook.json")
    drop_since(home.memory_folder(space), began)
    for erasure in erasures.entries:
        drop_erased_logs(home, erasure)
        for path in set_aside_copies(home, space, erasure.before if erasure.is_by_age else None):
            remove(path)
    write_private(_heeded_file(home, space), msgspec.json.encode(erasures.last))
    return True
