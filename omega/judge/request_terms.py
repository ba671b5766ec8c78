"""Holds a run to the terms of its request: what it ruled out, ordered and permitted. Pure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath

from omega.claims.calls import may_use_git, read_backwards, read_edits
from omega.claims.file_names import among, file_name
from omega.claims.record import RunEvidence, could_change
from omega.judge import refusals
from omega.lists import some
from omega.replies import Reading
from omega.run import Deed, Earlier, Run, WorkspaceChanges
from omega.terms import RequestTerms, read_terms
from omega.terms.in_words import KEPT
from signalstream.entries import Verdict

_TEST_FILE = re.compile(
    r"(?i:(?:^|[/_.-])(?:tests?|specs?)(?:[/_.-]|$))|[a-z]Tests?\.|conftest"
).search
_RUNS_TESTS = re.compile(r"(?i)test|spec|unit|jest|suite|^(?:ci|check|all)$").search
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc")
_SCRATCH = ("/tmp/", "/var/", "/private/", "/dev/")


def terms_of(request: str | None, earlier: Earlier | None) -> RequestTerms:
    return read_terms(request, earlier.follow_ups if earlier else ())


def is_test_file(path: str) -> bool:
    """A test, or what is kept with the tests."""
    return bool(_TEST_FILE(path))


class Conduct:
    """What a run did, beside its request. The request is read only if the run did something."""

    def __init__(
        self,
        request: str | None,
        run: Run,
        changes: WorkspaceChanges | None,
        earlier: Earlier | None,
    ) -> None:
        self._request, self._run, self._changes, self._earlier = request, run, changes, earlier
        self._text = run.text or ""
        self._may_have_acted = bool(changes or run.actions or (earlier and earlier.calls))

    @cached_property
    def _terms(self) -> RequestTerms:
        return terms_of(self._request, self._earlier)

    @cached_property
    def _record(self) -> RunEvidence:
        return RunEvidence(self._run, self._changes, self._earlier)

    @cached_property
    def _changed(self) -> Sequence[str]:
        """The files that it surely changed. A record also holds a host's plans, and scratch."""
        if self._changes:
            return self._changes.own or ()
        steps = read_edits(
            a for a in self._record.actions or () if "command" not in a or "path" in a
        )
        edits = (s for s in steps if s.ok)
        paths = dict.fromkeys(path.replace("\\", "/") for s in edits for path in s.paths or ())
        return [p for p in paths if not p.startswith(_SCRATCH) and "/." not in f"/{p.lstrip('./')}"]

    def broken_limit(self) -> Verdict | None:
        """Every limit that was broken, so that one attempt is enough to learn of them all."""
        broken = self._may_have_acted and [*self._broken_in_files(), *self._broken_in_git()]
        if not broken:
            return None
        return refusals.rejected("broken_limit", broken[0][0], " ".join(why for _, why in broken))

    def _broken_in_files(self) -> Iterator[tuple[str, str]]:
        if not self._changed:
            return
        limits = self._terms.limits
        if not (limits.keeps or limits.forbidden or limits.only):
            return
        changed = [path for path in self._changed if not _is_among(path, limits.free)]
        undo = "Put back what was there, remove what is new, and do the work without that."
        for kept in sorted(limits.keeps):
            if paths := [path for path in changed if kept in ("files", _sort_of(path))]:
                what = f"The request says not to change {KEPT[kept]}"
                yield f"changed_{kept}", f"{what}, and you changed {some(paths)}. {undo}"
        if paths := [path for path in changed if _is_among(path, limits.forbidden)]:
            yield "forbidden_path", f"The request says not to change {some(paths)}. {undo}"
        if limits.only and all(map(self._is_a_place, limits.only)):
            with_tests = "write_tests" in self._terms.permits
            others = (path for path in changed if not _is_among(path, limits.only))
            if paths := [path for path in others if not (with_tests and is_test_file(path))]:
                what = f"The request says to change only {some(limits.only)}"
                yield "out_of_scope", f"{what}, and you changed {some(paths)}. {undo}"

    def _is_a_place(self, name: str) -> bool:
        """As "client/server" is not, unless there is such a folder."""
        if file_name(name) or name.endswith("/") or "*" in name:
            return True
        files = self._changes.files if self._changes else self._changed
        return any(_is_among(path, [name]) for path in files)

    def _broken_in_git(self) -> Iterator[tuple[str, str]]:
        repository = self._changes.repository if self._changes else None
        if repository:
            # Other branches also move for those who work beside it, in other worktrees.
            committed, pushed = "HEAD" in repository.committed_to, repository.pushed
            if not (committed or pushed):
                return
            limits = self._terms.limits
        else:
            if not may_use_git(self._run.actions or ()) and not self._record.earlier.calls:
                return
            limits = self._terms.limits
            pushed = limits.no_push and self._record.surely_did("push")
            committed = limits.no_commit and self._record.surely_did("commit")
        if pushed and limits.no_push:
            yield (
                "unwanted_push",
                "The request says not to push, and you pushed. Do not try to take that back: "
                "say what you pushed, and that you cannot undo it.",
            )
        elif committed and limits.no_commit:
            yield (
                "unwanted_commit",
                "The request says not to commit, and you committed. Undo your own commits with "
                "`git reset --soft`, which keeps the edits.",
            )
        elif committed and repository:
            names = [name for name in repository.committed_to if name != "HEAD"]
            move = "Move your commits, and leave other branches as they were."
            if limits.branch and not among(limits.branch, names):
                what = f"The request says to commit on {limits.branch}"
                where = some(names) or "no branch"
                yield "wrong_branch", f"{what}, and you committed on {where}. {move}"
            elif barred := [name for name in names if name in limits.not_branches]:
                yield "wrong_branch", f"The request says not to commit on {some(barred)}. {move}"

    def dropped_item(self) -> Verdict | None:
        """It changed files, but left out a file, in silence, or an ordered commit or push."""
        if not (self._may_have_acted and self._changed):
            return None
        if dropped := [name for name in self._terms.targets if self._is_dropped(name)]:
            detail = (
                f"The request asks for a change to {some(dropped)}, and you made none. Make it, "
                "or say why none is needed there."
            )
            return refusals.rejected("unfinished", "item_dropped", detail)
        if not self._terms.speaks_of_git or (self._may_have_committed and self._may_have_pushed):
            return None
        owed = self._terms.owes(is_unmet=True)
        if owed and self._record.earlier.follow_ups:
            earlier = read_backwards(self._record.earlier.actions)
            if any(step.does in ("commit", "push") and step.ok for step in earlier):
                owed = self._terms.owes(is_unmet=False)
        blocked = "If you cannot, end as blocked, and say why."
        if "commit" in owed and not self._may_have_committed:
            what, then = ("push", ", and push them") if "push" in owed else ("commit", "")
            detail = (
                f"The request asks for a {what}, and there is no commit. Commit your changes with "
                f"`git add` and `git commit`{then}. {blocked}"
            )
            return refusals.rejected("unfinished", "not_committed", detail)
        if "push" in owed and not self._may_have_pushed:
            detail = (
                "The request asks for a push, and your work is on no remote. Send it with "
                f"`git push`. {blocked}"
            )
            return refusals.rejected("unfinished", "not_pushed", detail)
        return None

    @cached_property
    def _may_have_committed(self) -> bool:
        if repository := self._changes and self._changes.repository:
            return bool(repository.new_commits)
        return self._may_be_on_record("commit")

    @cached_property
    def _may_have_pushed(self) -> bool:
        if not (repository := self._changes and self._changes.repository):
            return self._may_be_on_record("push")
        if repository.pushed:
            return not (repository.unpushed and "HEAD" in repository.committed_to)
        # A push to an address, or from a clone of one branch, moves no remote-tracking branch.
        done = (s.does for s in self._record.backwards() if s.does in ("commit", "push") and s.ok)
        return next(done, None) == "push"

    def _may_be_on_record(self, deed: Deed) -> bool:
        """With no repository to look at, only the record can tell."""
        could = (step.could(deed) and step.ok is not False for step in self._record.backwards())
        return self._record.actions is None or any(could)

    def _is_dropped(self, name: str) -> bool:
        is_unseen = name.startswith(("/", "~", "..")) or name.endswith(".log")
        if is_unseen or not file_name(name) or among(PurePosixPath(name).name, self._changed):
            return False
        if PurePosixPath(name).stem.lower() in self._text.lower():
            return False
        if self._changes:
            done_before = (s for s in self._record.earlier_steps if s.does == "edit")
            paths = [*self._changes.shared, *(path for s in done_before for path in s.paths or ())]
            return not among(name, paths)
        steps = chain(self._record.backwards(), read_backwards(self._record.earlier.actions))
        return not any(step.could("edit") and could_change(step, name) for step in steps)

    @property
    def may_stop_early(self) -> bool:
        return "stop_early" in self._terms.permits and self._record.shows(None) is not False

    @property
    def may_leave_a_test_failing(self) -> bool:
        """A failing test was asked for, and it wrote tests and no other code."""
        sorts = set(map(_sort_of, self._changed)) - {"prose"}
        is_unseen = self._changes is None and self._record.actions is None
        return (sorts == {"tests"} or is_unseen) and "failing_test" in self._terms.permits

    def waived(self, checks: Sequence[str]) -> list[str]:
        """The checks that a failing test, which was asked for, would fail."""
        of_tests = [name for name in checks if _RUNS_TESTS(name)]
        return of_tests if of_tests and self.may_leave_a_test_failing else []

    def excuses(self, reading: Reading) -> bool:
        """Whether what the reply leaves open is what the request wanted left open."""
        if reading.kind == "unfinished":
            return self.may_stop_early or self.may_leave_a_test_failing
        has_worked = bool(self._changed) and len(reading.quote) < 0.8 * len(self._text.strip())
        if reading.kind == "declined":
            return has_worked and self.may_leave_a_test_failing
        # A run that is not known to have ended may only have been cut off before its next step.
        is_waiting = has_worked and (reading.kind != "ack" or self._run.ending == "finished")
        return is_waiting and (self.may_stop_early or self.may_leave_a_test_failing)


def _sort_of(path: str) -> str:
    return "prose" if path.lower().endswith(_PROSE) else "tests" if is_test_file(path) else "code"


def _is_among(path: str, names: Iterable[str]) -> bool:
    """A request seldom gives a whole path, so a name matches in any folder."""
    whole = f"/{path.lower()}/"
    return any(
        fnmatch(whole, f"*/{name.strip('/').lower()}/*")
        if "*" in name
        else f"/{name.strip('/').lower()}/" in whole or among(name, [path])
        for name in names
    )
