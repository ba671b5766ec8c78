"""Which attempts were under way when each file changed. Pure: the store reads and writes it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

import msgspec

from omega.workspace.checksums import Checksum

KEPT_CHANGES = 100_000
KEPT_ATTEMPTS = 5_000
BY_CHECK = "check"

Owner = Literal["own", "shared", "accepted", "other", "nobody", "foreign"]
"""Whose a change is: this work's alone; made while another attempt ran too; other work's, since
accepted or not; made outside every attempt; or beyond the reach of this work's calls.

owner     credit                                          blame, if the file is protected
own       yes                                             yes
shared    for a target, to the first work to be accepted  yes
accepted  no                                              only if built on this work's damage
other     no                                              yes
nobody    only if the agent can work between attempts     yes
foreign   no                                              no
"""
BLAMELESS: frozenset[Owner] = frozenset({"accepted", "foreign"})


class JournalAttempt(msgspec.Struct):
    names: set[str]
    """What its work is known by: the obligation's id, the baseline's id."""
    open: bool = True
    open_until: float = 0.0
    """Until then it stays open even though no process holds its lock."""
    accepted: bool = False
    judged_at: int | None = None
    """The journal's position when its edits were searched for flaws."""
    foreign: set[int] | None = None
    """The positions of changes that none of its calls could have made; None if they could any."""


class RefusedEdit(msgspec.Struct):
    names: set[str]
    """Of the work that made it."""
    before: Checksum | None
    after: Checksum | None
    flaws: dict[str, str] = {}
    """The kind of each, by its rule."""
    head: str | None = None
    """The commit that was checked out at the latest verdict."""


class JournalEntry(msgspec.Struct, array_like=True, gc=False):
    path: str
    before: Checksum | None
    after: Checksum | None
    attempts: tuple[str, ...]


@dataclass(slots=True)
class FileStep:
    """Successive changes to one file that have the same owner."""

    owner: Owner
    before: Checksum | None
    after: Checksum | None


@dataclass(slots=True)
class WorkHistory:
    """What happened since one baseline, from the side of the work that it belongs to."""

    steps: dict[str, list[FileStep]] = field(default_factory=dict)
    overlapped: bool = False


class Journal(msgspec.Struct):
    id: str
    dropped: int = 0
    changes: list[JournalEntry] = []
    attempts: dict[str, JournalAttempt] = {}
    overlaps: set[str] = set()
    """Attempts that were open at the same time as one for other work."""

    @property
    def position(self) -> int:
        return self.dropped + len(self.changes)

    def open_attempts(self) -> dict[str, JournalAttempt]:
        return {key: attempt for key, attempt in self.attempts.items() if attempt.open}

    def begin(self, key: str, names: Iterable[str]) -> None:
        attempt = JournalAttempt(set(names))
        for other_key, other in self.open_attempts().items():
            if not other.names & attempt.names:
                self.overlaps.update((key, other_key))
        self.attempts[key] = attempt

    def attempts_of(self, names: set[str]) -> set[str]:
        return {key for key, attempt in self.attempts.items() if attempt.names & names}

    def history(self, position: int, names: set[str]) -> WorkHistory | None:
        """None if the changes since `position` are no longer all here."""
        if not self.dropped <= position <= self.position:
            return None
        own = self.attempts_of(names)
        history = WorkHistory(overlapped=bool(own & self.overlaps))
        foreign = self._foreign(own)
        for at, change in enumerate(self.changes[position - self.dropped :], position):
            owner = "foreign" if at in foreign else self._owner(change, own)
            steps = history.steps.setdefault(change.path, [])
            if steps and steps[-1].owner == owner:
                steps[-1].after = change.after
            else:
                steps.append(FileStep(owner, change.before, change.after))
        return history

    def rule_out(
        self, key: str, position: int, could_make: Callable[[JournalEntry], bool], *, confined: bool
    ) -> None:
        """Notes which changes since the baseline's `position` the attempt `key` did not make."""
        attempt = self.attempts[key]
        earlier = [self.attempts[k] for k in self.attempts_of(attempt.names) - {key}]
        # What an earlier attempt started in the agent's own session may still be running.
        if not confined and any(other.foreign is None for other in earlier):
            return
        start = max(position, self.dropped, *(other.judged_at or 0 for other in earlier))
        attempt.foreign = {
            at
            for at, change in enumerate(self.changes[start - self.dropped :], start)
            if (key in change.attempts or not change.attempts) and not could_make(change)
            if change.attempts or not confined or all(e.foreign is not None for e in earlier)
        }

    def _foreign(self, own: set[str]) -> set[int]:
        return {at for key in own for at in self.attempts[key].foreign or ()}

    def last_by_checks(self) -> list[JournalEntry]:
        """What checks have changed since anything else did."""
        return list(takewhile(lambda change: change.attempts == (BY_CHECK,), self.changes[::-1]))

    def _owner(self, change: JournalEntry, own: set[str]) -> Owner:
        others = [self.attempts.get(key) for key in change.attempts if key not in own]
        if len(others) < len(change.attempts):
            return "shared" if others else "own"
        # An attempt that died before it learnt its work's name may have been this work's.
        if all(other is not None and not other.names for other in others):
            return "nobody"
        accepted = all(other is not None and other.accepted for other in others)
        return "accepted" if accepted else "other"

    def accept(self, position: int, names: set[str], used: set[str]) -> None:
        """Record acceptance. Changes that served as its evidence can serve no other work."""
        own = self.attempts_of(names)
        for key in own:
            self.attempts[key].accepted = True
        start, foreign = max(position, self.dropped), self._foreign(own)
        for at, change in enumerate(self.changes[start - self.dropped :], start):
            is_used = change.path in used and at not in foreign
            if is_used and self._owner(change, own) in ("shared", "nobody"):
                change.attempts = tuple(sorted(own))

    def trim(self) -> None:
        surplus = max(0, len(self.changes) - KEPT_CHANGES)
        del self.changes[:surplus]
        self.dropped += surplus
        if len(self.attempts) > KEPT_ATTEMPTS:
            needed = {key for change in self.changes for key in change.attempts}
            for key in list(self.attempts)[: -KEPT_ATTEMPTS // 2]:
                if key not in needed and not self.attempts[key].open:
                    del self.attempts[key]
                    self.overlaps.discard(key)
