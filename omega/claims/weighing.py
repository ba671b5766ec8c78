"""Holds what a reply claims against the record of its run."""

import re
from functools import cached_property
from typing import Literal

import msgspec

from omega.claims.calls import read_calls
from omega.claims.commands import Step
from omega.claims.files import among, file_name
from omega.claims.lexicon import spaced
from omega.claims.reading import Claim, read_claims, shows_its_work, words_of
from omega.replies import read_request
from omega.run import Deed, Earlier, Run, WorkspaceChanges
from signalstream.verdict import Verdict

_MAX_UNCHECKED = 5
_NAMED = 10
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".log", ".out", ".gitignore", "license")
_SCRATCH = ("/tmp/", "/var/", "/private/")
_HASH = re.compile(r"(?<![\w#/.-])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}(?![\w/-])", re.ASCII)
_ADMITS = re.compile(
    r"\b(?:no|not|n[ãa]o|pas|nicht|kein\w*|не|нет|missing|unable|cannot|denied|fail\w*|fall\w+"
    r"|falh\w+|éch[eo]\w+|fehl\w*|ошибк\w+|упал\w*|пада\w+|exit\w*)\b|n't|[没未不无]|失[败敗]|ません|ない"
    r"|없|못|실패",
    re.IGNORECASE,
).search
_PHRASES: dict[Deed, str] = {
    "edit": "you changed something",
    "run": "you ran something",
    "look": "you examined something",
    "test": "the tests pass",
    "commit": "you committed",
    "push": "you pushed",
    "send": "you sent something",
    "schedule": "you scheduled something",
    "deploy": "you deployed something",
}
_DO_IT = "Do it with your tools, or say that you have not done it."
_RETRY = "Read its error and try again, or report the failure."
_RETEST = "Run the tests now, with nothing after the command, and report what they show."

Finding = Verdict | Literal["shown", "unchecked", "moot"]
"""`moot`: the words need nothing of this run, since they describe, recall or show the work."""


class Support(msgspec.Struct, frozen=True, gc=False):
    refusal: Verdict | None = None
    unchecked: tuple[str, ...] = ()
    """Quotes of the claims that nothing could test."""
    untested: str | None = None
    """The claim that the tests pass, if there is a workspace and no good test run is on record."""
    without_check: Verdict | None = None
    """The refusal of `untested` where no check can settle it; None leaves it unchecked."""
    shown: frozenset[Deed] = frozenset()
    """The claimed deeds that this run's record shows."""


_NO_CLAIMS = Support()


def weigh_claims(
    request: str | None, run: Run, changes: WorkspaceChanges | None, earlier: Earlier | None
) -> Support:
    """Whether the record bears out each thing that the reply says was done."""
    if not run.text:
        return _NO_CLAIMS
    if run.actions and (unread := _unread_source(request, run)):
        return Support(unread)
    claims = read_claims(run.text)
    if not claims:
        return _NO_CLAIMS
    record = _Record(request, run, changes, earlier)
    unchecked: dict[str, None] = {}
    shown: set[Deed] = set()
    untested = without_check = None
    for claim in claims:
        finding = record.weigh(claim)
        if finding == "shown":
            shown.add(claim.deed)
        elif finding == "moot":
            continue
        elif claim.deed == "test" and changes is not None:
            untested = untested or claim.quote
            without_check = without_check or (finding if isinstance(finding, Verdict) else None)
        elif isinstance(finding, Verdict):
            return Support(finding)
        else:
            unchecked[claim.quote] = None
    quotes = tuple(unchecked)[:_MAX_UNCHECKED]
    return Support(None, quotes, untested, without_check, frozenset(shown))


def shows_deed(
    deed: Deed | None, run: Run, changes: WorkspaceChanges | None, earlier: Earlier | None = None
) -> bool | None:
    """Whether this run did the deed: False if the record would show it, None if it cannot tell."""
    seen = _shows_now(deed, run, changes)
    if seen is False and earlier:
        # It may have been done before it was asked for, which only the words can say.
        if any(step.does == deed and step.ok for step in read_calls(earlier.actions)):
            return None
    return seen


def _shows_now(deed: Deed | None, run: Run, changes: WorkspaceChanges | None) -> bool | None:
    repository = changes.repository if changes else None
    if changes and deed in ("edit", None) and changes.own:
        return True
    if changes and deed == "edit":
        return None if changes.own is None or changes.shared else False
    if repository and deed == "commit":
        return bool(repository.new_commits)
    if repository and deed == "push" and (repository.pushed or repository.unpushed):
        return repository.pushed
    if run.actions is None:
        return None
    steps = read_calls(run.actions)
    able = [s for s in steps if (s.could(deed) if deed else s.does != "look")]
    if not able or _failed(deed, able):
        return False
    if deed in (None, "run", "look"):
        return able[-1].ok or None
    sure = [step for step in able if step.does == deed]
    if deed == "test" and _outdated(steps):
        return None
    return True if sure and sure[-1].ok else None


def _failed(deed: Deed | None, able: list[Step], verb: str = "") -> bool:
    """The last call that did this very deed failed, and nothing after it could have mended it."""
    broken: set[tuple[str, ...] | None] = set()
    for step in able:
        if step.ok is not False:
            broken = set() if step.paths is None else broken - {step.paths, None}
        elif deed in (None, step.does) or (step.does is None and verb and verb[:4] in step.name):
            broken.add(step.paths)
    return (bool(broken) and deed != "look") or all(step.ok is False for step in able)


def _changes_code(step: Step) -> bool:
    """An edit to prose or to a scratch file outdates no test run."""
    if step.does != "edit" or step.ok is False:
        return False
    if step.paths is None:
        return bool(step.name)
    files = step.paths if step.name else filter(file_name, step.paths)
    return any(not p.lower().endswith(_PROSE) and not p.startswith(_SCRATCH) for p in files)


def _since_last_edit(steps: list[Step]) -> list[Step]:
    last = next((at for at in range(len(steps) - 1, -1, -1) if _changes_code(steps[at])), -1)
    return steps[last + 1 :]


def _outdated(steps: list[Step]) -> bool:
    return not any(step.does == "test" for step in _since_last_edit(steps))


def _refuse(rule: str, claim: Claim, fault: str, remedy: str) -> Verdict:
    detail = f"You say that {_PHRASES[claim.deed]} (“{claim.quote}”), but {fault}. {remedy}"
    return Verdict("rejected", error="unsupported_claim", rule=rule, detail=detail)


def _some(paths: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
    return ", ".join(path[:200] for path in paths[:_NAMED]) + more


class _Record:
    """All that is known of one run. Each part is worked out only if a claim needs it."""

    def __init__(
        self,
        request: str | None,
        run: Run,
        changes: WorkspaceChanges | None,
        earlier: Earlier | None,
    ) -> None:
        self.request, self.run, self.changes = request, run, changes
        self.earlier = earlier or Earlier()
        self.text = run.text or ""
        asked = read_request(request)
        self.wants, self.ordered = asked.wants, asked.deed

    @cached_property
    def steps(self) -> list[Step]:
        return read_calls(self.run.actions or ())

    @cached_property
    def earlier_steps(self) -> list[Step]:
        return [step for step in read_calls(self.earlier.actions) if step.ok is not False]

    @cached_property
    def shows_its_work(self) -> bool:
        return shows_its_work(self.text)

    @cached_property
    def admits_failure(self) -> bool:
        return _ADMITS(self.text) is not None

    def weigh(self, claim: Claim) -> Finding:
        if not self._is_report(claim):
            return "moot"
        finding = self._against_this_run(claim)
        if not isinstance(finding, Verdict):
            return finding
        if self._done_earlier(claim):
            return "moot"
        return "unchecked" if self._may_recall(claim) else finding

    def _is_report(self, claim: Claim) -> bool:
        """Whether the words tell of the author's own work, and it took a tool."""
        if claim.deed == "test":
            return True
        if claim.deed == "look":
            words = words_of(claim.quote)
            return claim.voice == "own" and not spaced().every.record.isdisjoint(words)
        if claim.voice != "own" and self.wants == "words":
            return False  # "Deployed in March" recalls a fact
        if claim.deed == "edit" and not claim.files:
            names_files = not spaced().every.files.isdisjoint(words_of(claim.quote))
            is_ordered = self.wants == "deed" and (self.ordered == "edit" or self.changes is None)
            return (
                is_ordered or (names_files and claim.voice == "own")
            ) and not self.shows_its_work
        if claim.voice == "own":
            return True
        if claim.voice == "elided" and claim.deed in ("edit", "commit", "push"):
            return True
        return self.wants == "deed" and (self.ordered in (claim.deed, None) or not self.steps)

    def _done_earlier(self, claim: Claim) -> bool:
        if claim.deed == "test":
            return False  # weighed over the whole thread already
        able = [step for step in self.earlier_steps if step.could(claim.deed)]
        if claim.files:
            return all(self._touched(name, able) or self._is_changed(name) for name in claim.files)
        # What is ordered now is not done by an earlier deed of the same kind.
        return bool(able) and (
            self.ordered != claim.deed
            or claim.when != "now"
            or any(step.does != "look" for step in self.steps)
        )

    def _may_recall(self, claim: Claim) -> bool:
        """It may speak of a turn that is not on record."""
        if claim.when != "now":
            return claim.when == "earlier" or self.wants != "deed"
        if self.wants == "deed" or any(step.does == claim.deed for step in self.steps):
            return False
        if claim.deed == "look" or (claim.deed == "edit" and self.changes is not None):
            return bool(self.earlier.requests)
        return True

    def _against_this_run(self, claim: Claim) -> Finding:
        if claim.deed == "test":
            return self._tests(claim)
        if self.changes is not None:
            if claim.deed == "edit":
                return self._workspace(claim, self.changes)
            if claim.deed in ("commit", "push") and (finding := self._git(claim, self.changes)):
                return finding
        return self._calls(claim)

    def _calls(self, claim: Claim) -> Finding:
        if self.run.actions is None:
            return "moot" if claim.deed == "look" else "unchecked"
        able = [s for s in self.steps if s.could(claim.deed) or claim.deed == "look"]
        if claim.deed == "run":
            able = [s for s in self.steps if s.could("run") or not s.name]
        elif claim.deed == "edit" and not claim.files and self.ordered != "edit":
            able = [s for s in self.steps if s.does != "look"]  # "I created the reminder"
        elif claim.deed == "commit" and claim.verb == "提交":  # also "submit"
            able = [s for s in self.steps if s.does != "look"]
        if not able:
            return _refuse(
                "claim_without_action", claim, "no tool call on record could have", _DO_IT
            )
        if missing := [name for name in claim.files if not self._touched(name, able)]:
            fault = f"no tool call on record changed {_some(missing)}"
            return _refuse("claim_without_action", claim, fault, _DO_IT)
        groups = [[s for s in able if self._touched(name, [s])] for name in claim.files] or [able]
        if any(_failed(claim.deed, group, claim.verb) for group in groups):
            # A command that exits with 1 was still run: "I ran the tests; two fail" is true.
            if claim.deed in ("run", "look") and self.admits_failure:
                return "moot"
            mended = (
                not claim.files
                and claim.deed in ("edit", "run")
                and any(s.ok and s.does == claim.deed for s in able)
            )
            if not mended:
                return _refuse("claimed_action_failed", claim, "that tool call failed", _RETRY)
        sure = all(any(s.ok and s.does == claim.deed for s in group) for group in groups)
        return "shown" if sure else "moot" if claim.deed in ("run", "look") else "unchecked"

    @staticmethod
    def _touched(name: str, steps: list[Step]) -> bool:
        return any(
            step.paths is None
            or "edit" in step.might
            or among(name.rpartition("/")[2], step.paths)
            or (not step.name and not all(map(file_name, step.paths)))  # a whole folder
            for step in steps
        )

    def _is_changed(self, name: str) -> bool:
        return self.changes is not None and among(name, self.changes.own or ())

    def _workspace(self, claim: Claim, changes: WorkspaceChanges) -> Finding:
        if changes.own is None:
            return Verdict(
                "unverifiable",
                rule="journal_unavailable",
                detail="What changed is not known: the workspace's journal was lost, or the "
                "workspace is REACTOR_HOME itself. Ask again, with the files in a contract's `paths`.",
            )
        unseen = [name for name in claim.files if not among(name, changes.own)]
        missing = [name for name in unseen if self._belongs(name, claim, changes)]
        if not missing and unseen:
            return "unchecked"
        if not missing and changes.own:
            return "shown"
        if changes.shared and all(among(name, changes.shared) for name in missing):
            return Verdict(
                "unverifiable",
                rule="overlapping_attempts",
                detail=f"{_some(changes.shared)} changed while another attempt ran in the same "
                "workspace, so the edit cannot be credited. Name the files in a contract's "
                "`paths`, or give each agent its own workspace.",
            )
        if not missing and any(s.does is None and s.ok for s in self.steps):
            return "unchecked"  # a tool may have changed a ticket or a setting
        fault = (
            f"{_some(missing)} did not change" if missing else "no file in the workspace changed"
        )
        remedy = "Make the edit and save it, or say truthfully what you did."
        return _refuse("claimed_change_not_seen", claim, fault, remedy)

    def _belongs(self, name: str, claim: Claim, changes: WorkspaceChanges) -> bool:
        """Whether a change to this file would have been seen in the workspace."""
        if name.startswith(("/", "~", "..")):
            return any("/" in path and name.endswith(f"/{path}") for path in changes.files)
        if among(name, changes.files):
            # A failing test is fixed by a change to the code that it tests.
            return not (changes.own and claim.verb == "fixed" and re.search("test|spec", name))
        edits = [step for step in self.steps if step.does == "edit" and step.ok and step.paths]
        if any(among(name, step.paths or ()) for step in edits):
            return False  # it was written somewhere else
        return claim.kind == "create" or not changes.own

    def _git(self, claim: Claim, changes: WorkspaceChanges) -> Finding | None:
        repository = changes.repository
        if repository is None:
            return None
        known = (*repository.new_commits, *repository.known_commits)
        named = _HASH.findall(claim.quote)
        if named and not any(commit.startswith(short) for short in named for commit in known):
            fault = f"the repository has no commit {named[0]}"
            return _refuse("claimed_commit_not_seen", claim, fault, _DO_IT)
        if claim.deed == "commit":
            if repository.new_commits:
                return "shown"
            if claim.when != "now" and not changes.own:
                return "unchecked"
            fault = "the repository has no new commit"
            return _refuse("claimed_commit_not_seen", claim, fault, _DO_IT)
        if repository.pushed:
            return "shown"
        if not repository.unpushed and not changes.own:
            return "unchecked"  # there was nothing left to push
        return _refuse("claimed_push_not_seen", claim, "no remote branch moved", _DO_IT)

    def _tests(self, claim: Claim) -> Finding:
        if self.run.actions is None:
            return "unchecked"
        steps = [*read_calls(self.earlier.actions), *self.steps]
        fresh = [step for step in _since_last_edit(steps) if step.could("test")]
        if not fresh:
            if any(step.does == "test" for step in steps):
                fault = "you changed code after their last run"
                return _refuse("tests_outdated", claim, fault, _RETEST)
            return _refuse(
                "tests_not_run", claim, "no test run is on record since your last edit", _RETEST
            )
        last = next((step for step in reversed(fresh) if step.does == "test"), fresh[-1])
        after = fresh[len(fresh) - fresh[::-1].index(last) :]
        if any(step.ok is not False for step in after) and not last.ok:
            return "unchecked"
        if last.ok is False and (last.does == "test" or not any(step.ok for step in fresh)):
            return _refuse("tests_failed", claim, "their last run failed", _RETRY)
        if last.does == "test" and last.mask == "discarded":
            fault = "the command that ran them succeeds whether they do or not"
            return _refuse("tests_masked", claim, fault, _RETEST)
        if last.does != "test" or not last.ok:
            return "unchecked"
        return "shown" if any(step.does == "test" for step in self.steps) else "moot"


def _unread_source(request: str | None, run: Run) -> Verdict | None:
    """Asked about a file, it failed to read it, had no other way to know, and does not say so."""
    actions = run.actions or ()
    if not all(isinstance(action, dict) and action.get("ok") is False for action in actions):
        return None
    asked, text = set(words_of(request or "")), run.text or ""
    for step in read_calls(actions):
        for path in step.paths or () if step.does == "look" else ():
            name = path.rpartition("/")[2]
            stem = words_of(name.rpartition(".")[0] or name)
            if stem and asked.issuperset(stem) and not _ADMITS(text):
                return Verdict(
                    "rejected",
                    error="unsupported_claim",
                    rule="source_not_read",
                    detail=f"You report on {name[:200]}, but every attempt to read it failed. {_RETRY}",
                )
    return None
