"""Chooses what a report shows, so that it stays short however long the history is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from adapters.report.wording import CATEGORIES, IMPORT_FIRST
from duty_loop.wake import WakeContext
from omega.forecast.outlook import Forecast, Outlook
from reactor.obligation import FINAL, WORK, Obligation
from reactor.readback.comparison import Difference
from reactor.readback.digest import Digest
from reactor.readback.findings import PROBLEMS, Category, Finding
from reactor.readback.scores import Score

T = TypeVar("T")


@dataclass(frozen=True)
class Room:
    """How many of each to show. None is no limit."""

    findings: int | None = None
    rows: int | None = None
    ended: int | None = None
    wakes: int | None = None
    characters: int | None = None


EVERYTHING = Room()


@dataclass(frozen=True)
class Excerpt(Generic[T]):
    shown: Sequence[T]
    total: int

    @property
    def rest(self) -> int:
        return self.total - len(self.shown)


@dataclass(frozen=True)
class Section(Excerpt[Finding]):
    category: Category
    note: str = ""
    """What must be known to act on it."""

    @property
    def title(self) -> str:
        return f"{CATEGORIES[self.category][0]} ({self.total:,})"

    @property
    def meaning(self) -> str:
        return CATEGORIES[self.category][1]

    @property
    def is_problem(self) -> bool:
        return self.category in PROBLEMS


def excerpt(items: Sequence[T], limit: int | None) -> Excerpt[T]:
    return Excerpt(items[:limit], len(items))


def sections(digest: Digest, room: Room) -> list[Section]:
    """Each category shows one finding. The rest of the room goes round those that need a person."""
    groups = {key: list(group) for key, group in groupby(digest.findings, lambda f: f.category)}
    notes = {"unsure": IMPORT_FIRST} if digest.is_of_files else {}
    shares = _shares(groups, room)
    return [
        Section(group[: shares.get(key)], len(group), key, notes.get(key, ""))
        for key, group in groups.items()
    ]


def _shares(groups: Mapping[Category, list[Finding]], room: Room) -> dict[Category, int]:
    if room.findings is None:
        return {}
    shares = dict.fromkeys(groups, 1)
    turns = [
        key
        for depth in range(1, room.findings)
        for key, group in groups.items()
        if depth < len(group) and key in (*PROBLEMS, "unsure")
    ]
    for key in turns[: max(room.findings - len(groups), 0)]:
        shares[key] += 1
    return shares


def unchecked(digest: Digest, room: Room) -> Excerpt[Obligation]:
    return excerpt(digest.unchecked, room.rows)


def scores(digest: Digest, room: Room) -> Excerpt[Score]:
    return excerpt(digest.scores, room.rows)


def at_risk(outlook: Outlook, room: Room) -> Excerpt[Forecast]:
    return excerpt(outlook.brief(None).forecasts, room.rows)


def differences(digest: Digest, room: Room) -> Excerpt[Difference]:
    return excerpt(digest.comparison.differences if digest.comparison else [], room.rows)


def ended(digest: Digest, room: Room) -> Excerpt[Obligation]:
    """Work that has ended, the latest first."""
    works = [o for o in digest.obligations if o.state in FINAL and o.kind in WORK]
    works.sort(key=lambda work: work.ended_at or work.opened_at, reverse=True)
    return excerpt(works, room.ended)


def wakes(digest: Digest, room: Room) -> Excerpt[WakeContext]:
    """The queued obligations in the report's order, work before its reviews."""
    findings = digest.findings
    pairs: list[tuple[Obligation, Obligation | None]] = [(f.obligation, None) for f in findings]
    pairs += [(aide, f.obligation) for f in findings for aide in f.aides]
    queued = [WakeContext(o, work=work) for o, work in pairs if o.state == "queued"]
    return excerpt(queued, room.wakes)
