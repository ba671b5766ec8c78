"""History for a readback of files, which knows what is still to come and so can forget the rest."""

from datetime import datetime
from typing import Any

import numpy as np

from reactor.fold.history import MemoryHistory
from reactor.fold.records import Logged, Record
from signalstream.signal import Signal


class ForesightHistory(MemoryHistory):
    """Hashes only decide what to keep, so a collision costs memory, never a wrong result."""

    def __init__(self) -> None:
        super().__init__()
        self._seen_ids = [np.empty(0, np.int64)]
        self._seen_threads = [np.empty(0, np.int64)]
        self._seen_times = [np.empty(0, np.float64)]
        self._repeated: set[int] = set()

    def preview(self, times: list[datetime], signals: list[Signal]) -> None:
        """Shows it signals, in time order, before the fold begins."""
        self._seen_ids.append(np.array([hash(signal.id) for signal in signals], np.int64))
        latest = dict(zip([signal.thread for signal in signals], times, strict=True))
        self._seen_threads.append(np.fromiter(map(hash, latest), np.int64))
        self._seen_times.append(np.fromiter(map(datetime.timestamp, latest.values()), np.float64))

    def end_preview(self) -> None:
        ids = np.concatenate(self._seen_ids)
        ids.sort()
        self._repeated = set(ids[1:][ids[1:] == ids[:-1]].tolist())
        threads, times = np.concatenate(self._seen_threads), np.concatenate(self._seen_times)
        order = np.lexsort((times, threads))
        self._seen_ids, self._seen_threads, self._seen_times = [], [threads[order]], [times[order]]

    def remember(self, logged: Logged[Any]) -> Logged[Any] | None:
        return super().remember(logged) if hash(logged.entry.id) in self._repeated else None

    def forget_before(self, now: datetime) -> None:
        """Drops the final obligations of each thread whose last signal has been folded."""
        names = list(self.threads)
        hashes = np.fromiter(map(hash, names), np.int64)
        last = self._seen_times[0][self._seen_threads[0].searchsorted(hashes, side="right") - 1]
        live = np.flatnonzero(last >= now.timestamp()).tolist()
        self.threads = {names[index]: self.threads[names[index]] for index in live}

    def take_finals(self) -> list[Record]:
        """Those archived since the last call. No signal looks an obligation up by its id."""
        finals, self.finals = self.finals, {}
        return list(finals.values())
