"""A readback of the hosts' history. Each conversation is judged where it is read, and only once."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from adapters.hosts.history import HostHistory
from adapters.hosts.readback_cache import CacheEntry, ReadbackCache
from adapters.hosts.registry import hosts
from adapters.hosts.whole_history import ConversationWork, ReadFiles, Related, read_related
from reactor.corrections import Correction
from reactor.policy.terms import Policy
from reactor.readback.digest import with_masked_texts
from reactor.readback.dry_run import read_texts
from reactor.readback.from_files import load_judge, read_back_files
from reactor.readback.report import Readback, joined
from signalstream.masked_values import MaskedValues
from signalstream.redaction import Redactor
from signalstream.signals import Signal

_NEVER = datetime.max.replace(tzinfo=UTC)
_READING = "Reading transcripts"


class ReadbackTerms(NamedTuple):
    policies: list[Policy]
    """Each gets a readback."""
    patterns: tuple[str, ...] = ()
    """What to mask, beside the known shapes."""
    with_steps: bool = False
    is_brief: bool = False
    """The report quotes no reply to work that has ended."""


class Judged(msgspec.Struct):
    """What came of some conversations. It is kept on disk, so all of its text is masked."""

    readbacks: list[Readback]
    unknown: dict[str, int]
    signals: int
    """With those that are later than the readback."""
    names: frozenset[int] = frozenset()
    """The hashes of its threads and prompts."""
    corrections: int = 0
    """The hash of those that are about its threads."""
    holds_until: datetime = _NEVER
    """A readback as of any earlier time, back to its own, is the same."""


def read_back_history(
    history: HostHistory,
    terms: ReadbackTerms,
    as_of: datetime,
    corrections: Sequence[Correction] = (),
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> Judged:
    """Gives the readbacks of all its signals, with their texts masked."""
    job = _Job(terms, as_of, corrections)
    conversations = ConversationWork(job.judge_each, job.recall, load_judge)
    for done, total in conversations.read(history.hand_over()):
        progress(_READING, done, total)
    job.cache.trim()
    rest = ReadFiles([], Counter(), set())
    for batch in history.read():
        rest.batches.append(batch)
        progress(_READING, *history.progress)
    rest.unknown.update(history.unknown)
    names, sources, parts = _names_in(rest), list(hosts()), []
    for files in sorted(conversations.results, key=lambda each: sources.index(each[0][0].source)):
        if names.isdisjoint(conversations.results[files].names):
            parts.append(conversations.results[files])
        else:
            (shared,) = read_related([files])
            rest.batches.extend(shared.batches)
            rest.unknown.update(shared.unknown)
    return _together(
        [job.judge(rest, partial(progress, "Folding") if names else None), *parts], as_of
    )


@dataclass
class _Job:
    terms: ReadbackTerms
    as_of: datetime
    corrections: Sequence[Correction]

    def __post_init__(self) -> None:
        policies, patterns, with_steps, is_brief = self.terms
        settings = [each.as_tables() for each in policies], patterns, with_steps, time.tzname
        self.cache = ReadbackCache(Judged, (len(policies), is_brief), settings)

    def recall(self, files: Related) -> Judged | None:
        known = self._entry(files).read()
        if known and known.readbacks[0].as_of <= self.as_of < known.holds_until:
            return known if known.corrections == _hashed(self._about(known.names)) else None
        return None

    def judge_each(self, groups: Sequence[Related]) -> list[Judged]:
        entries = list(map(self._entry, groups))
        readings = read_related(groups)
        read_texts([signal for reading in readings for signal in _signals_in(reading)])
        results = list(map(self.judge, readings))
        for entry, reading, judged in zip(entries, readings, results, strict=True):
            if self._may_keep(reading, judged):
                entry.write(judged)
        return results

    def _may_keep(self, reading: ReadFiles, judged: Judged) -> bool:
        # A file that could not be read may be readable next time.
        if not all(line.line for batch in reading.batches for line in batch.bad):
            return False
        # A correction's reason becomes an obligation's, which only the report masks.
        reasons = (correction.reason for correction in self._about(judged.names))
        return all(self._redactor.text(reason) == reason for reason in reasons)

    def judge(
        self, reading: ReadFiles, progress: Callable[[int, int], None] | None = None
    ) -> Judged:
        """With `progress`, there may be any number of signals."""
        terms, redactor, names = self.terms, self._redactor, _names_in(reading)
        corrections, readbacks = self._about(names), []
        (in_calls := MaskedValues()).add_from_calls(_signals_in(reading), redactor)
        for policy in terms.policies:
            readback = read_back_files(
                reading.batches,
                as_of=self.as_of,
                policy=policy,
                with_steps=terms.with_steps,
                corrections=corrections,
                progress=progress or (lambda done, total: None),
                in_memory=progress is None,
            )
            readbacks.append(
                with_masked_texts(readback, redactor, in_calls, is_brief=terms.is_brief)
            )
        unknown = Counter[str]()
        for kind, count in reading.unknown.items():
            unknown[redactor.text(kind)] += count
        times = [signal.at or self.as_of for signal in _signals_in(reading)]
        until = self._next_change(times, corrections, readbacks)
        return Judged(readbacks, dict(unknown), len(times), names, _hashed(corrections), until)

    def _next_change(
        self, times: list[datetime], corrections: list[Correction], readbacks: list[Readback]
    ) -> datetime:
        as_of, policies = self.as_of, self.terms.policies
        # A default contract holds only for recent work, which will not stay so.
        spans = [t.claim_within for p in policies for t in p.overrides.values() if t.contract]
        if times and spans and as_of - max(times) <= max(spans):
            return as_of
        coming = [at for at in (*times, *(each.at for each in corrections)) if at >= as_of]
        return min([*coming, *(readback.next_deadline or as_of for readback in readbacks)])

    def _entry(self, files: Related) -> CacheEntry[Judged]:
        return self.cache.entry([path for _, path in files])

    def _about(self, names: frozenset[int]) -> list[Correction]:
        return [correction for name, correction in self._corrected if name in names]

    @property
    def _redactor(self) -> Redactor:
        return Redactor(self.terms.patterns)

    @cached_property
    def _corrected(self) -> list[tuple[int, Correction]]:
        return [(_hashed(correction.thread), correction) for correction in self.corrections]


def _together(parts: list[Judged], as_of: datetime) -> Judged:
    unknown = Counter[str]()
    for part in parts:
        unknown.update(part.unknown)
    readbacks = [
        joined([_placed(readback, place) for place, readback in enumerate(each)], as_of)
        for each in zip(*(part.readbacks for part in parts), strict=True)
    ]
    return Judged(readbacks, dict(unknown), sum(part.signals for part in parts))


def _placed(readback: Readback, place: int) -> Readback:
    """Of signals at the same time, those of the older conversation come first."""
    openings = [(at, place if own >= 0 else own) for at, own in readback.openings]
    return replace(readback, openings=openings)


def _signals_in(reading: ReadFiles) -> Iterable[Signal]:
    return (signal for batch in reading.batches for signal in batch.signals)


def _names_in(reading: ReadFiles) -> frozenset[int]:
    names: set[Hashable] = {*reading.names, *(signal.thread for signal in _signals_in(reading))}
    return frozenset(map(_hashed, names))


def _hashed(value: object) -> int:
    return xxh3_64_intdigest(ascii(value).encode())
