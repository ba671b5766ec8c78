"""One erasure, from its order to the new log. If it is killed, the next run finishes it."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from omega.workspace.branches.project import remove
from reactor.erasure import swap
from reactor.erasure.copies import Copies
from reactor.erasure.derived import set_aside_copies
from reactor.erasure.draft import Draft, new_draft
from reactor.erasure.order import Order
from reactor.home import Home
from reactor.replica.replica import Progress
from reactor.tasks import patiently
from signalstream.entries import FORMAT_VERSION, MAX_DETAIL, Erasure
from signalstream.erasures import KNOWN_WITHIN_SECONDS
from signalstream.errors import BadInput, Halted, Unavailable
from signalstream.link import Denied
from signalstream.log import STREAM_PREFIX, Log
from signalstream.private_file import write_private

_ORDER, _SNAPSHOT, _REPLACEMENT = "order.json", "stream.tar.s2", "replacement.json"
_KEYS_AN_ENTRY = 10_000
_REPLICA_SECONDS, _COPYING_SECONDS = 10, 600


class Erased(msgspec.Struct, kw_only=True):
    """What went or, without `is_done`, what would."""

    is_done: bool
    reason: str
    finished_earlier: bool = False
    """It first finished an erasure that had been cut short."""
    entries: int = 0
    obligations: list[str] = []
    open: list[str] = []
    """Those of the obligations that have not ended."""
    files: list[str] = []
    in_names: int = 0
    """The entries that still match the pattern, in an id or a name."""
    left: list[str] = []
    """The user's own files that match it."""
    branches: list[str] = []
    """Git's branches with the obligations' work. No commit is changed."""


def _lock(home: Home) -> FileLock:
    return FileLock(home.path / "reactor.erasing.lock", thread_local=False, mode=0o600)


@asynccontextmanager
async def _one_at_a_time(home: Home) -> AsyncIterator[None]:
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = _lock(home)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            await asyncio.sleep(0.1)
    try:
        for scratch in home.path.glob("erasing-*.draft*"):
            remove(scratch)
        yield
    finally:
        lock.release()


def was_cut_short(home: Home, space: str) -> bool:
    with suppress(Timeout):
        if any(home.path.glob(f"{home.erasing_folder(space).name}*")):
            with _lock(home).acquire(blocking=False):
                folder = home.erasing_folder(space)
                return folder.exists() or any(home.path.glob(f"{folder.name}.draft*"))
    return False


def holds_the_log(home: Home, space: str) -> bool:
    """The server may have none, so nobody must create one."""
    return (home.erasing_folder(space) / _REPLACEMENT).exists()


async def finish_cut_short(home: Home, log: Log) -> Erased | None:
    """None if no erasure was under way."""
    if not any(home.path.glob("erasing-*")):
        return None
    async with _one_at_a_time(home):
        return await _carry_out(home, log, lambda *_: None)


async def preview(home: Home, log: Log, order: Order, progress: Progress) -> Erased:
    async with _one_at_a_time(home), new_draft(home, log, order) as draft:
        await draft.extend(await log.end(), progress)
        return _outcome(home, log.space, draft, for_real=False)


async def forget(home: Home, log: Log, order: Order, progress: Progress) -> Erased:
    """Erases the log and this machine's copies. Each reactor then drops what it has derived."""
    async with _one_at_a_time(home):
        await _carry_out(home, log, progress)
        write_private(home.erasing_folder(log.space) / _ORDER, msgspec.json.encode(order))
        erased = await _carry_out(home, log, progress)
        assert erased
        return erased


async def _carry_out(home: Home, log: Log, progress: Progress) -> Erased | None:
    folder = home.erasing_folder(log.space)
    if not (folder / _ORDER).exists():
        remove(folder)
        return None
    order = msgspec.json.decode((folder / _ORDER).read_bytes(), type=Order)
    erased = Erased(is_done=True, reason="")
    while not await _replace(log, folder):
        try:
            await swap.reopen(log)
            erased = await _prepare(home, log, order, progress)
        except BaseException as error:
            await swap.reopen(log)
            # An interruption keeps the order. A refusal ends it, since it would only come again.
            if isinstance(error, Exception) and not isinstance(error, Unavailable):
                remove(folder)
            raise
        if not (folder / _REPLACEMENT).exists():
            break
    (folder / _ORDER).unlink()
    remove(folder)
    return erased


async def _replace(log: Log, folder: Path) -> bool:
    """False if there is no new log yet, or if it is out of date."""
    if not (folder / _REPLACEMENT).exists():
        return False
    replacement = msgspec.json.decode((folder / _REPLACEMENT).read_bytes(), type=swap.Replacement)
    try:
        is_replaced = await swap.replace_log(log, replacement, folder / _SNAPSHOT)
    except Denied:
        if await swap.is_closed(log):
            await swap.reopen(log)
            remove(folder)
        raise
    if not is_replaced:
        (folder / _REPLACEMENT).unlink()
        return False
    if late := await swap.late_replicas(log, _COPYING_SECONDS):
        raise Unavailable(
            f"The log is replaced, but {late} has no copy of it yet. Bring that server back, and "
            "run `reactor forget` again."
        )
    await asyncio.to_thread(_settle, Home(folder.parent).server_folder)
    await asyncio.sleep(KNOWN_WITHIN_SECONDS)
    return True


def _settle(server_folder: Path) -> None:
    """The server deletes a stream at leisure, and does not sync one that it restores."""
    for streams in server_folder.glob("jetstream/*/streams"):
        for deleted in streams.glob(f".{STREAM_PREFIX}*"):
            shutil.rmtree(deleted, ignore_errors=True)
        for path in (*streams.rglob("*"), streams):
            with suppress(OSError):
                descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


async def _prepare(home: Home, log: Log, order: Order, progress: Progress) -> Erased:
    """Most of the work is done while the log is still open."""
    folder = home.erasing_folder(log.space)
    async with new_draft(home, log, order) as draft:
        await draft.extend(await patiently(log.end), progress)
        _refuse_harm(draft)
        if not draft.rewriter.entries:
            return _outcome(home, log.space, draft, for_real=True)
        if late := await swap.late_replicas(log, _REPLICA_SECONDS):
            raise Halted(
                f"An erasure needs every copy of the log, and {late} is down or behind. Nothing "
                "was changed. Bring it back, and try again."
            )
        closed_at = await swap.close(log)
        await draft.extend(closed_at.sequence, progress)
        _refuse_harm(draft)
        erasures = _erasures(draft)
        with (folder / _SNAPSHOT).open("wb") as snapshot:
            described = await swap.describe(log, await draft.snapshot(erasures, snapshot))
            snapshot.flush()
            os.fsync(snapshot.fileno())
        # Now, since only the old log can say which texts to look for.
        erased = _outcome(home, log.space, draft, for_real=True)
    replacement = swap.Replacement(described, closed_at, erasures[0].id)
    write_private(folder / _REPLACEMENT, msgspec.json.encode(replacement))
    return erased


def _refuse_harm(draft: Draft) -> None:
    now, still_open = datetime.now(UTC), draft.old.ledger.open
    for work in filter(None, map(still_open.get, draft.rewriter.obligations)):
        if work.lease_until and work.lease_until > now:
            raise BadInput(
                f"An attempt at {work.id[:8]} is running, and would log the text again. Nothing "
                f"was changed. Wait for it, or stop it: reactor block {work.id[:8]} --reason TEXT"
            )
        if work.state == "answered" and work.answers:
            raise BadInput(
                f"An answer to {work.id[:8]} has yet to be judged on its words. Nothing was "
                "changed. Let a reactor judge it, and try again."
            )
    if differing := draft.differing():
        raise Halted(
            f"Without that text, {', '.join(name[:8] for name in differing[:5])} would not end "
            "as before. Nothing was changed. Use a pattern that matches less."
        )


def _outcome(home: Home, space: str, draft: Draft, *, for_real: bool) -> Erased:
    rewriter, order = draft.rewriter, draft.rewriter.order
    obligations = rewriter.obligations
    threads = rewriter.selection.ended_threads
    copies = Copies(home, order, set(obligations), rewriter.commits, rewriter.has_erased, threads)
    aside = set_aside_copies(home, space, order.ended_before)
    for path in aside if for_real else ():
        remove(path)
    return Erased(
        is_done=for_real,
        reason=rewriter.reason,
        entries=rewriter.entries,
        obligations=obligations,
        open=[name for name in obligations if name in draft.old.ledger.open],
        files=[*copies.erase(for_real=for_real), *map(str, aside)],
        in_names=rewriter.in_names,
        left=copies.left(),
        branches=copies.branches(obligations),
    )


def _erasures(draft: Draft) -> list[Erasure]:
    """Age names no work: its lists would grow with the log, and each client would read them."""
    rewriter, order = draft.rewriter, draft.rewriter.order
    obligations = [] if order.ended_before else rewriter.obligations
    signals = [] if order.ended_before else sorted(rewriter.signals)
    return [
        Erasure(
            v=FORMAT_VERSION,
            id=secrets.token_hex(12),
            reason=rewriter.reason[:MAX_DETAIL],
            by=order.by,
            before=order.ended_before or datetime.now(UTC),
            is_by_age=order.ended_before is not None,
            obligations=obligations[start : start + _KEYS_AN_ENTRY],
            signals=signals[start : start + _KEYS_AN_ENTRY],
        )
        for start in range(0, max(len(obligations), len(signals), 1), _KEYS_AN_ENTRY)
    ]
