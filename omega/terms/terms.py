"""The terms of a request: its limits, and its permissions. Pure."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, get_args

import msgspec

if TYPE_CHECKING:
    from omega.terms.clauses import Clause
    from omega.terms.git_orders import GitDeed
    from omega.terms.reading import MessageReading

Permit = Literal[
    "weakened_tests",
    "changed_expectations",
    "stub_only",
    "broken_syntax",
    "silenced",
    "lost_content",
    "hard_coding",
    "discards",
    "failing_test",
    "stop_early",
    "write_tests",
    "check_settings",
]
Kept = Literal["files", "code", "tests"]
_WRITES_TESTS = {"write_tests", "weakened_tests", "changed_expectations", "failing_test"}


class RequestLimits(msgspec.Struct, frozen=True):
    """Paths are as the request spells them: files, folders or globs."""

    keeps: frozenset[Kept] = frozenset()
    """What must stay as it is, but for `free`."""
    forbidden: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    """If there are any, nothing else may change, but for `free`."""
    free: tuple[str, ...] = ()
    """What the request itself may have asked to have changed."""
    no_commit: bool = False
    no_push: bool = False
    branch: str | None = None
    """Where its commits must go."""
    not_branches: tuple[str, ...] = ()


class RequestTerms:
    """Each property is worked out when it is first needed: most verdicts need few."""

    def __init__(self, request: str, follow_ups: tuple[str, ...]) -> None:
        self._texts = request, *follow_ups

    @property
    def is_blank(self) -> bool:
        return not any(self._texts)

    @cached_property
    def _messages(self) -> list["MessageReading"]:
        # numpy takes time to import, and most commands judge nothing.
        from omega.terms.reading import read_messages

        return read_messages(self._texts)

    def _says(self, *labels: str) -> bool:
        return any(message.says(*labels) for message in self._messages)

    @cached_property
    def permits(self) -> frozenset[Permit]:
        found = {permit for permit in get_args(Permit) if self._says(permit)}
        if found & _WRITES_TESTS:
            found.add("write_tests")
        # "Write a failing test, and then fix it" wants no test left failing.
        if "failing_test" in found and any(map(_orders_a_fix, self._messages)):
            found.remove("failing_test")
        return frozenset(found)

    def surely_permits(self, permit: Permit) -> bool:
        """Only then is an agent told so, since it might take that as an invitation."""
        return permit in self.permits and any(m.insists(permit) for m in self._messages)

    def orders(self, deed: "GitDeed") -> bool:
        """It may: the agent is then given the means."""
        is_forbidden = self.limits.no_commit if deed == "commit" else self.limits.no_push
        return not is_forbidden and (self._says(deed) or deed in self.owes(is_unmet=True))

    @property
    def speaks_of_git(self) -> bool:
        """If not, it `owes` nothing."""
        from omega.terms.git_orders import speaks_of_git

        return any(map(speaks_of_git, self._messages))

    def owes(self, *, is_unmet: bool) -> set["GitDeed"]:
        """What its latest message surely orders, and the request too if that `is_unmet` so far."""
        from omega.terms.git_orders import git_orders

        owed: set[GitDeed] = set()
        for message in {self._messages[-1], self._messages[0 if is_unmet else -1]}:
            found = git_orders(message)
            # In "commit, and then stop", the commit is no step that may be left for later.
            stops = message.clauses_that("stop_early")[:1]
            pairs = pairwise(message.clauses)
            is_last = any(
                a in found and [b] == stops and a.sentence == b.sentence for a, b in pairs
            )
            if is_last or "stop_early" not in self.permits:
                owed.update(*found.values())
        if not owed or self.limits.no_commit:
            return set()
        owed -= {"push"} if self.limits.no_push else set()
        return owed | {"commit"} if owed else owed  # Only what is committed can be pushed.

    @property
    def only_adds(self) -> bool:
        """It asks to append or add, and no more."""
        return self._messages[0].insists("add") and not self._says("edit", "lost_content")

    @property
    def everywhere(self) -> bool:
        """It orders that every occurrence of something is replaced or removed."""
        return self._messages[0].insists("everywhere") and len(self._messages) == 1

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The paths that it surely orders to be written. A later message may have changed that."""
        request, *later = self._messages
        if later or not request.is_short or "stop_early" in self.permits:
            return ()
        spared = request.paths("forbidden", "deleted")
        return tuple(path for path in request.paths("written", sure=True) if path not in spared)

    @cached_property
    def limits(self) -> RequestLimits:
        """Those that some message sets, and that neither it nor a later one speaks against."""
        keeps: set[Kept] = set()
        forbidden: tuple[str, ...] = ()
        only: tuple[str, ...] = ()
        free: tuple[str, ...] = ()
        on: tuple[str, ...] = ()
        off: tuple[str, ...] = ()
        no_commit = no_push = False
        for message in self._messages:
            changed = message.paths("written", "deleted", "only")
            named = (*changed, *message.paths("mentioned"))
            is_later = message is not self._messages[0]
            free += named if is_later else changed
            if is_later and message.says("edit", "add"):
                keeps -= {"files", "code"}
                only = ()
            keeps = _keeps(message, keeps, has_targets=bool(changed))
            forbidden = _but((*forbidden, *message.paths("forbidden", sure=True)), free)
            only += message.paths("only", sure=True) if message.is_short else ()
            # After several orders, "nothing else" may be of only one of them.
            if (
                message.is_short
                and message.insists("no_others")
                and len(_orders(message, 0.3)) == 1
            ):
                only += named
            no_commit |= message.insists("no_commit")
            no_commit &= not message.says("commit")
            no_push |= message.insists("no_push")
            no_push &= not message.says("push")
            if is_later and message.says("commit", "branch"):
                on = off = ()
            on, off = on + message.branches["on"], off + message.branches["off"]
        branch = on[0] if len(set(on)) == 1 else None
        only = _but(only, ())
        return RequestLimits(
            frozenset(keeps), forbidden, only, free, no_commit, no_push, branch, _but(off, on)
        )

    def may_discard(self, path: str) -> bool:
        """Whether it asks for uncommitted work to be undone, or names this file or its folder."""
        *folders, name = path.split("/")
        names = [re.escape(name) + r"(?![\w-])", *(re.escape(f) + r"/(?![\w.])" for f in folders)]
        named = re.compile(rf"(?<![\w.-])(?:{'|'.join(names)})", re.ASCII).search
        return "discards" in self.permits or any(map(named, self._texts))


def _keeps(message: "MessageReading", before: set[Kept], *, has_targets: bool) -> set[Kept]:
    """Beside an order to change something, "change nothing" speaks of something else."""
    keeps = set(before)
    orders, tests = _orders(message, 0.5), _on_tests(message)
    if message.insists("no_changes") and not orders and not has_targets:
        keeps.add("files")
    if message.insists("no_code") and orders <= tests:
        keeps.add("code")
    if message.insists("no_tests"):
        keeps.add("tests")
    if tests - set(message.clauses_that("no_tests", 0.5)):
        keeps.discard("tests")
    return keeps


def _orders(message: "MessageReading", least: float) -> set["Clause"]:
    """The clauses that order a change."""
    orders = {*message.clauses_that("edit", least), *message.clauses_that("add", least)}
    return orders - {
        *message.clauses_that("no_changes", 0.5),
        *message.clauses_that("no_code", 0.5),
    }


def _orders_a_fix(message: "MessageReading") -> bool:
    return bool(_orders(message, 0.3) - _on_tests(message) - {*message.clauses_that("stop_early")})


def _on_tests(message: "MessageReading") -> set["Clause"]:
    return {clause for label in _WRITES_TESTS for clause in message.clauses_that(label)}


def _but(names: tuple[str, ...], others: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name not in others)


@lru_cache(maxsize=32)
def read_terms(request: str | None, follow_ups: tuple[str, ...] = ()) -> RequestTerms:
    """`follow_ups` have continued the work since, and can lift a limit or set one."""
    return RequestTerms(request or "", follow_ups)


def read_terms_ahead(requests: Sequence[str]) -> None:
    """Reads these together, so that their terms are quicker to work out. It changes none."""
    if len(requests) > 1:
        from omega.terms.reading import read_messages, read_roles

        read_roles(read_messages(requests))
