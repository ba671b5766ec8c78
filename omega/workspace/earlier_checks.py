"""How a check stood before the work, where it was not run then.

Its last result holds if the files were the same. Otherwise it is run on a copy of the files as
they were, which happens only once it has failed.
"""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from omega.checks import Check, CheckResult, importing_from, moved, run_check
from omega.workspace.baseline import WorkspaceBaseline
from omega.workspace.check_config.ties import file_naming
from omega.workspace.checksums import Checksum, digest
from omega.workspace.comparison import Texts, is_secret_file
from omega.workspace.paths import is_trace
from omega.workspace.store import Store
from signalstream.private_file import write_private

_MAX_COPIED_BYTES = 300 * 1024 * 1024
_LIBRARIES = ("node_modules", ".venv", "venv")
_KEPT = 20


def files_digest(store: Store) -> str:
    """Of the workspace as it was last scanned."""
    with store.memory() as memory:
        return _digest({path: seen.checksum for path, seen in (memory.index or {}).items()})


def remember(store: Store, check: Check, result: CheckResult) -> None:
    _remember(store, _key(check, files_digest(store)), result)


async def result_before(
    store: Store, baseline: WorkspaceBaseline, check: Check, now: CheckResult
) -> CheckResult | None:
    """None if it cannot be found out."""
    found = await asyncio.to_thread(_files_at, store, baseline)
    if found is None:
        return None
    files, changed = found
    key = _key(check, _digest(files))
    if (known := _results(store).get(key)) or now.timed_out:
        return known
    if file_naming(store.root, check, store.root):
        return None  # Run on a copy, it would still test the files as they are now.
    with suppress(OSError), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(os.path.realpath(folder), "files", store.root.name)
        if await asyncio.to_thread(_lay_out, store, files, changed, copy):
            there = importing_from(moved(check, store.root, copy), copy)
            result = await run_check(now.name, there, copy, Path(folder, "bytecode"))
            result = replace(result, output=result.output.replace(str(copy), str(store.root)))
            if result.ran and not result.timed_out:
                _remember(store, key, result)
                return result
    return None


def _files_at(
    store: Store, baseline: WorkspaceBaseline
) -> tuple[dict[str, Checksum], set[str]] | None:
    """The files as they were, and the paths that have changed since."""
    with store.memory() as memory:
        journal, names = memory.journal, set(baseline.names)
        history = journal.id == baseline.journal and journal.history(baseline.position, names)
        now = {path: seen.checksum for path, seen in (memory.index or {}).items()}
    if not history:
        return None
    # What someone else changed stays as it is now, so that its failures are not this work's.
    own = {
        p: steps for p, steps in history.steps.items() if {s.owner for s in steps} != {"foreign"}
    }
    then = now | {path: steps[0].before for path, steps in own.items()}
    files = {path: checksum for path, checksum in then.items() if checksum}
    return files, {path for path, checksum in files.items() if checksum != now.get(path)}


def _lay_out(store: Store, files: Mapping[str, Checksum], changed: set[str], copy: Path) -> bool:
    """A changed file whose text was not kept is left out, so the copy can only fail more."""
    root, same = store.root, files.keys() - changed
    if sum((root / path).lstat().st_size for path in same) > _MAX_COPIED_BYTES:
        return False
    for folder in sorted({Path(), *(Path(path).parent for path in files)}):
        (copy / folder).mkdir(parents=True, exist_ok=True)
        for name in _LIBRARIES:
            if (root / folder / name).is_dir() and (folder / name).as_posix() not in files:
                (copy / folder / name).symlink_to(root / folder / name)
    for path in same:
        if is_secret_file(path):
            (copy / path).symlink_to(root / path)
        elif (root / path).is_symlink() or (root / path).is_file():
            shutil.copy2(root / path, copy / path, follow_symlinks=False)
    with Texts(store.texts_file, create=False) as texts:
        for path in changed:
            if (text := texts.of(files[path])) is not None:
                (copy / path).write_bytes(text)
                with suppress(FileNotFoundError):
                    shutil.copymode(root / path, copy / path)
    return True


def _digest(files: Mapping[str, Checksum]) -> str:
    contents = sorted(
        (path, checksum.content) for path, checksum in files.items() if not is_trace(path)
    )
    return digest(msgspec.msgpack.encode(contents))


def _key(check: Check, files: str) -> str:
    return digest(msgspec.msgpack.encode([check.command, files]))


def _results(store: Store) -> dict[str, CheckResult]:
    try:
        data = (store.folder / "check-results").read_bytes()
        return msgspec.msgpack.decode(data, type=dict[str, CheckResult])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def _remember(store: Store, key: str, result: CheckResult) -> None:
    latest = [*(each for each in _results(store).items() if each[0] != key), (key, result)]
    write_private(store.folder / "check-results", msgspec.msgpack.encode(dict(latest[-_KEPT:])))
