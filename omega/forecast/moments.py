"""The moments at which a forecast is made: some silence after an event. And what came of each."""

from dataclasses import dataclass

import numpy as np

from omega.forecast.table import EventTable
from omega.forecast.vocabulary import Bools, Floats, Ints


@dataclass(frozen=True)
class Moments:
    table: EventTable
    rows: Ints
    silence: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Bools | Ints | slice) -> "Moments":
        return Moments(self.table, self.rows[which], self.silence[which])

    def __add__(self, other: "Moments") -> "Moments":
        rows = np.concatenate([self.rows, other.rows])
        return Moments(self.table, rows, np.concatenate([self.silence, other.silence]))

    @property
    def next(self) -> Ints:
        return self.table.next[self.rows]

    @property
    def gap(self) -> Floats:
        return self.table.gap[self.rows] - self.silence

    @property
    def left(self) -> Floats:
        return self.table.left[self.rows] - self.silence

    @property
    def has_ended(self) -> Bools:
        """Whether the end of its case is known."""
        return ~self.table.is_open[self.rows]

    @property
    def is_stale_by_gap(self) -> bool:
        return self.table.history.stale_after is not None

    @property
    def horizon(self) -> Floats:
        """The time until it would go stale. Not positive if it has."""
        stale_after = self.table.history.stale_after
        limit = self.table.until_due[self.rows] if stale_after is None else stale_after
        return limit - self.silence

    def went_stale(self) -> tuple[Bools, Bools]:
        """Whether it did, and whether that counts: it lay ahead, and its time has come since.

        Work that ended early is left out too while its time has not come. Its open peers are.
        """
        horizon, table = self.horizon, self.table
        span = self.gap if self.is_stale_by_gap else self.left
        is_decided = table.at[self.rows] + self.silence + horizon < table.history.now
        return span > horizon, (horizon > 0) & (is_decided | ~table.is_open.any())


def after_events(table: EventTable) -> Moments:
    """Right after each event that did not end its case."""
    rows = np.flatnonzero((table.next >= 0) | table.is_open)
    return Moments(table, rows, np.zeros(len(rows)))


def during_silences(table: EventTable, random: np.random.Generator) -> Moments:
    """Some way into the silences. A look is timed without regard to when the silence ends."""
    rows, vocabulary = after_events(table).rows, table.vocabulary
    longest = max(vocabulary.longest, float(table.gap.max(initial=0)))
    silence = np.exp(random.uniform(np.log(vocabulary.shortest), np.log(longest), len(rows)))
    return Moments(table, rows, silence)[silence < table.gap[rows]]


def at_present(table: EventTable) -> Moments:
    """Now, for each open case."""
    rows = np.flatnonzero(table.is_open & (table.next < 0))
    return Moments(table, rows, table.gap[rows])
