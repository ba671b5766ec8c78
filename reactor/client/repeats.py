"""Tells a bad signal from the repeat of one that the log took before its fault was one."""

from collections.abc import Iterable
from contextlib import suppress

from reactor.client.session import Session
from reactor.protocol import Told
from signalstream.errors import Unavailable
from signalstream.link import Denied
from signalstream.signal import Signal
from signalstream.subjects import fact_lane


async def logged_already(session: Session, signals: Iterable[Signal]) -> set[tuple[str, str]]:
    """The source and id of each that the fold knows. None is known if no reactor answers."""
    by_source: dict[str, list[str]] = {}
    for signal in signals:
        by_source.setdefault(signal.source, []).append(signal.id)
    known: set[tuple[str, str]] = set()
    with suppress(Unavailable, Denied):
        for source, ids in by_source.items():
            for start in range(0, len(ids), 500):
                asked = {"lane": fact_lane(source), "entry_ids": ids[start : start + 500]}
                found = await session.read(session.subjects.read("results"), list[Told], asked)
                known.update((source, told.id) for told in found)
    return known
