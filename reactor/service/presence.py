"""Which duty loops and followers are alive. Signs of life are never logged.

It is saved beside the store when it changes, so that a restart hides no death.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from reactor.fold.ledger import Ledger
from reactor.fold.pauses import hold_on
from reactor.protocol import Beat, FollowerStatus, Loop, Poll
from signalstream.private_file import write_private

S = TypeVar("S", Poll, Beat)


class _Member(msgspec.Struct, Generic[S]):
    owner: str
    """A loop's agent, or a follower's host."""
    sign: S
    joined: float
    seen: float
    is_gone: bool = False


class _Members(msgspec.Struct):
    loops: dict[str, _Member[Poll]] = {}
    followers: dict[str, _Member[Beat]] = {}


class Presence:
    def __init__(self, ledger: Ledger, store_file: Path) -> None:
        self._ledger, self._file = ledger, store_file.with_suffix(".roster.json")
        self._members, self._is_changed = _Members(), False
        self._listening_since = self._last_review = time.time()
        with suppress(OSError, ValueError, msgspec.DecodeError):
            self._members = msgspec.json.decode(self._file.read_bytes(), type=_Members)

    def hear_loop(self, agent: str, poll: Poll) -> None:
        loops = self._members.loops
        if poll.leaving and poll.via == "loop" and (left := loops.get(f"{agent}\n{poll.holder}")):
            # It may end before the silence of a loop that it replaced has been noticed.
            for key in [k for k, x in loops.items() if x.owner == agent and x.seen < left.joined]:
                del loops[key]
        self._hear(loops, agent, poll.holder, poll)

    def hear_follower(self, beat: Beat) -> None:
        self._hear(self._members.followers, beat.host, beat.path, beat)

    def review(self, is_listening: bool = True) -> None:
        """Called each second. Silence counts only while this reactor could have heard."""
        now, limits = time.time(), self._ledger.policy.health
        silence = limits.gone_after.total_seconds()
        # After the clock was set back, too, it is not known how long anyone was silent.
        if not (is_listening and 0 <= now - self._last_review <= max(silence / 2, 2)):
            self._listening_since = now
        self._last_review = now
        for members in (self._members.loops, self._members.followers):
            for member in members.values():
                member.seen, member.joined = min(member.seen, now), min(member.joined, now)
                if not member.is_gone and now - max(member.seen, self._listening_since) > silence:
                    member.is_gone = self._is_changed = True
        self.forget_the_gone(now - limits.forget_after.total_seconds())
        if self._is_changed:
            self.save()

    def forget_the_gone(self, seen_before: float) -> None:
        """Also drops, however recent, those that were replaced, and MCP sessions.

        A host ends an MCP session by killing it, so its silence is no fault.
        """
        loops, followers = self._members.loops, self._members.followers
        newest: dict[str, float] = {}
        for loop in loops.values():
            if loop.sign.via == "loop":
                newest[loop.owner] = max(loop.joined, newest.get(loop.owner, 0))
        for key, loop in [(key, loop) for key, loop in loops.items() if loop.is_gone]:
            if loop.sign.via != "loop" or loop.seen < max(seen_before, newest[loop.owner]):
                del loops[key]
                self._is_changed = True
        for key in [k for k, f in followers.items() if f.is_gone and f.seen < seen_before]:
            del followers[key]
            self._is_changed = True

    def save(self) -> None:
        # A full disk must not stop the reactor for the sake of this file.
        with suppress(OSError):
            write_private(self._file, msgspec.json.encode(self._members))
        self._is_changed = False

    def loops(self) -> list[Loop]:
        loops, now = [], datetime.now(UTC)
        for _, member in sorted(self._members.loops.items()):
            agent, poll = member.owner, member.sign
            hold = hold_on(self._ledger, agent, poll.budget, now)
            reason = hold.reason if hold else poll.paused
            state = "paused" if reason is not None else "working" if poll.working else "idle"
            state = "gone" if member.is_gone else state
            seen_at = datetime.fromtimestamp(member.seen, UTC)
            loops.append(Loop(agent, poll.holder, state, poll.working, seen_at, reason, poll.via))
        return loops

    def followers(self) -> list[FollowerStatus]:
        return [
            FollowerStatus(
                member.owner,
                member.sign.path,
                "gone" if member.is_gone else "following",
                datetime.fromtimestamp(member.seen, UTC),
                member.sign.sent,
                member.sign.rejected,
            )
            for _, member in sorted(self._members.followers.items())
        ]

    def _hear(self, members: dict[str, _Member[S]], owner: str, name: str, sign: S) -> None:
        key, now = f"{owner}\n{name}", time.time()
        known = members.pop(key, None)
        if not sign.leaving:
            members[key] = _Member(owner, sign, known.joined if known else now, now)
        self._is_changed |= sign.leaving or known is None or known.is_gone
