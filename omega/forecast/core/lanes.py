"""Lays cases end to end in lanes of like length, so that every step works on a full batch."""

import numpy as np

from omega.forecast.table import EventTable
from omega.forecast.vocabulary import Ints


def lay_out(table: EventTable, lanes: int, random: np.random.Generator | None = None) -> Ints:
    """The table's rows by time, then lane, with -1 after a lane's end. No case is split."""
    lengths = np.bincount(table.case)
    order = random.permutation(len(lengths)) if random else np.arange(len(lengths))
    starts = np.cumsum(lengths[order]) - lengths[order]
    lane = starts * lanes // len(table)
    place = starts - starts[np.searchsorted(lane, lane)]
    rank = np.argsort(order)[table.case]
    times = place[rank] + table.step
    laid = np.full((times.max() + 1, lane[-1] + 1), -1)
    laid[times, lane[rank]] = np.arange(len(table))
    return laid
