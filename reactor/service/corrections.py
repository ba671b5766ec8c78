"""Logs the home's corrections as the work that they are about is imported."""

from collections.abc import Mapping
from pathlib import Path

import structlog

from reactor.corrections import Correction, entry_due, read_corrections
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from signalstream.entries import OperatorAction
from signalstream.errors import BadInput

logger = structlog.get_logger()


class PendingCorrections:
    def __init__(self, file: Path, ledger: Ledger) -> None:
        self._file, self._ledger = file, ledger
        self._stamp: tuple[int, int] | None = None
        self._by_thread: dict[str, list[Correction]] = {}
        self._changing: set[str] = set()
        self._changed: set[str] = set()

    def notice(self, changed: Mapping[str, Record]) -> None:
        if self._by_thread:
            self._changing |= {work.thread for work in changed.values()} & self._by_thread.keys()

    def take_due(self) -> list[OperatorAction]:
        """Call it once a beat. A thread must be still for one, so that its import is whole."""
        self._read_if_changed()
        still, due = self._changed - self._changing, []
        self._changed, self._changing = self._changing, set()
        for thread in sorted(still):
            corrections = self._by_thread.get(thread, [])
            for correction in list(corrections):
                if entry := entry_due(self._ledger, correction):
                    corrections.remove(correction)
                    due.append(entry)
        return due

    def _read_if_changed(self) -> None:
        try:
            status = self._file.stat()
            if self._stamp == (stamp := (status.st_mtime_ns, status.st_size)):
                return
            self._stamp, corrections = stamp, read_corrections(self._file)
        except FileNotFoundError:
            return
        except (BadInput, OSError) as error:
            logger.warning("corrections_unread", cause=str(error))
            return
        self._by_thread = {}
        for correction in corrections:
            self._by_thread.setdefault(correction.thread, []).append(correction)
        self._changed.update(self._by_thread)
