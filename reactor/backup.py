"""Backups: the log and the policy file in one zip archive. The store is rebuilt from them."""

import contextlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from reactor.client.client import connect
from reactor.home import Home, given_endpoint
from reactor.rebuild import stopped_log
from reactor.service.run import open_log, rebuilt_file
from reactor.store.database import set_aside
from signalstream.errors import BadInput
from signalstream.log import Log
from signalstream.private_file import write_private
from signalstream.snapshot import load_snapshot, save_snapshot

BACKUP_FORMAT = 1
_MANIFEST, _SNAPSHOT, _POLICY = "manifest.json", "stream.tar.s2", "reactor.toml"


class Manifest(msgspec.Struct):
    format: int
    space: str
    taken_at: datetime
    server_version: str
    stream: dict[str, Any]

    @property
    def messages(self) -> int:
        return int(self.stream["state"]["messages"])


async def back_up(
    home: Home,
    file: Path,
    on_chunk: Callable[[int], None],
    *,
    nats: str | None = None,
    space: str | None = None,
) -> Manifest:
    """Works while the reactor runs. `file` appears only when it is whole."""
    if file.exists():
        raise BadInput(f"{file} exists, and a backup overwrites nothing. Choose another name.")
    async with _log_of(home, nats, home.space(space)) as log:
        if await log.extent() is None:
            raise BadInput(f"The space {log.space!r} has no log yet. Start it with `reactor up`.")
        with _new_archive(file) as archive:
            with archive.open(_SNAPSHOT, "w", force_zip64=True) as member:
                stream = await save_snapshot(log, member, on_chunk)
            now, version = datetime.now(UTC), log.link.server_version
            manifest = Manifest(BACKUP_FORMAT, log.space, now, version, stream)
            archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
            if home.policy_file.exists():
                archive.writestr(_POLICY, home.policy_file.read_bytes())
    return manifest


async def restore(
    home: Home,
    file: Path,
    on_chunk: Callable[[int], None],
    *,
    nats: str | None = None,
    replicas: int | None = None,
) -> Manifest:
    """Into a home whose reactor is stopped, and a server that has no such log."""
    archive, manifest = _open_archive(file)
    with archive, home.locked():
        async with open_log(home, given_endpoint(nats), manifest.space) as (log, _):
            if await log.extent() is not None:
                raise BadInput(
                    f"The log {log.stream} exists, and a restore overwrites nothing. "
                    "Set REACTOR_HOME to a new folder, or give a server that lacks it."
                )
            config = manifest.stream["config"]
            config["num_replicas"] = replicas or 1
            with archive.open(_SNAPSHOT) as member:
                await load_snapshot(log, manifest.stream, member, on_chunk)
        store_file = home.store_file(manifest.space)
        rebuilt_file(store_file).unlink(missing_ok=True)
        if store_file.exists():
            set_aside(store_file, "replaced")
        if _POLICY in archive.namelist() and not home.policy_file.exists():
            write_private(home.policy_file, archive.read(_POLICY))
    return manifest


@contextlib.asynccontextmanager
async def _log_of(home: Home, nats: str | None, space: str) -> AsyncIterator[Log]:
    if given_endpoint(nats) or home.is_occupied():
        async with connect(nats, home=home.path, space=space) as client:
            yield client._session.log
    else:
        async with stopped_log(home, None, space) as log:
            yield log


@contextlib.contextmanager
def _new_archive(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as folder:
            partial = Path(folder, file.name)
            partial.touch(mode=0o600)
            with partial.open("wb") as stream:
                with zipfile.ZipFile(stream, "w") as archive:
                    yield archive
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(file)
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}. Check its folder.") from None


def _open_archive(file: Path) -> tuple[zipfile.ZipFile, Manifest]:
    """Checked whole before anything is changed."""
    with contextlib.ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(file))
            fields = msgspec.json.decode(archive.read(_MANIFEST), type=dict[str, Any])
            if fields.get("format") != BACKUP_FORMAT:
                raise BadInput(
                    f"{file} has backup format {fields.get('format')}, and this release reads "
                    f"format {BACKUP_FORMAT}. Upgrade signal-reactor."
                )
            manifest = msgspec.convert(fields, Manifest)
            if archive.testzip() or _SNAPSHOT not in archive.namelist():
                raise zipfile.BadZipFile("its snapshot is missing or fails its checksum")
        except OSError as error:
            raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, msgspec.DecodeError) as error:
            raise BadInput(
                f"{file} is damaged, or is no backup: {error}. Give one made by `reactor backup`."
            ) from None
        stack.pop_all()
        return archive, manifest
