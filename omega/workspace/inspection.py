"""Looks at a workspace after an attempt. It gathers facts, and decides nothing."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from omega.checks import CheckResult
from omega.judge.citations import read_citations
from omega.run import Flaw, Repository, WorkspaceChanges
from omega.terms import read_terms
from omega.workspace.baseline import WorkspaceBaseline
from omega.workspace.comparison import REAL, Comparer, Difference, Texts
from omega.workspace.deciders.seal import find_altered
from omega.workspace.journal import BY_CHECK, FileStep, Journal, Owner, WorkHistory
from omega.workspace.marks import Mark, read_text
from omega.workspace.paths import Glob, Unverifiable, is_trace, is_under, is_within
from omega.workspace.protection import ProtectedChange, find_damage, read_protected
from omega.workspace.repository import brought_by_git, read_repository, unmerged
from omega.workspace.scan import ContractFiles
from omega.workspace.store import Store
from omega.workspace.targets import Attribution, TargetResult, find_fault, read_target, targets_of
from omega.workspace.uncommitted import Discarded, find_discarded
from signalstream.signals import Contract

if TYPE_CHECKING:
    from omega.workspace.flaws.edit import Edit

_MAX_SEARCHED_BYTES = 32 * 1024 * 1024
_MAX_CITED = 200

MAX_BYTES = 30_000
_LISTED = 50
_BY = {
    "own": "this_work",
    "shared": "overlapping_attempts",
    "accepted": "other_work",
    "other": "other_work",
    "nobody": "outside_attempts",
}


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    change: Difference
    before: Mark | None
    after: Mark | None
    owner: Owner
    credited: bool
    """A real change, and this work's own."""


@dataclass(slots=True)
class Inspection:
    findings: list[TargetResult] = field(default_factory=list)
    damage: list[ProtectedChange] = field(default_factory=list)
    discarded: list[Discarded] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    altered_checks: dict[str, list[ProtectedChange]] = field(default_factory=dict)
    """Changes to what decides a check that the contract does not name. They are no damage, but
    that check's passing then proves nothing."""
    changes: list[FileChange] | None = None
    """None when the journal cannot tell."""
    overlapped: bool = False
    files: Collection[str] = ()
    flaws: list[Flaw] = field(default_factory=list)
    repository: Repository | None = None
    lengths: dict[str, int] = field(default_factory=dict)

    @property
    def summary(self) -> WorkspaceChanges:
        changes = self.changes or []
        own = tuple(change.path for change in changes if change.credited)
        shared = tuple(c.path for c in changes if c.owner == "shared" and c.change in REAL)
        known = None if self.changes is None else own
        flaws = tuple(self.flaws)
        return WorkspaceChanges(
            known, shared, self.files, flaws, self.repository, lengths=self.lengths
        )


@dataclass(slots=True)
class Inspector:
    """One attempt's dealings with the store. Every method blocks on the disk."""

    store: Store
    contract: Contract
    baseline: WorkspaceBaseline
    names: set[str]
    turn: str | None
    confined: bool

    def inspect(self, request: str | None = None, reply: str | None = None) -> Inspection:
        """Read the workspace as the agent left it; that ends the attempt.

        The request and the reply only say which other files are worth a look.
        """
        with self.store.memory() as memory:
            reader = self.store.observe(memory)
            self._end_attempt(memory.journal)
            history = self._history(memory.journal)
        credited: set[Owner] = {"own"} if self.confined else {"own", "nobody"}
        whose = Attribution(history, credited, self.baseline.outputs)
        seen = Inspection(files=reader.index.keys())
        seen.repository = read_repository(self.store.git_root, self.baseline.git)
        with Texts(self.store.texts_file, create=False) as texts:
            comparer = Comparer(texts, self.baseline.version)
            seen.findings = self._findings(reader, comparer, whose)
            self._find_damage(seen, reader, memory.journal, texts)
            # In a reactor's own home, files change whether or not the agent does anything.
            if history is not None and str(self.store.root) not in memory.ignored:
                seen.changes = _net_changes(history, whose, comparer, self._places)
                seen.overlapped = history.overlapped
                seen.flaws = self._flaws(seen, history, whose, texts, request or "", reply or "")
                seen.discarded = self._discarded(seen, history, whose)
        seen.lengths = self._lengths(seen.files, reply or "")
        return seen

    def _lengths(self, files: Collection[str], reply: str) -> dict[str, int]:
        names = {citation.path.rpartition("/")[2] for citation in read_citations(reply)}
        paths = [path for path in files if path.rpartition("/")[2] in names] if names else []
        texts = ((path, read_text(self.store.root / path)) for path in paths[:_MAX_CITED])
        return {path: len(text.splitlines()) for path, text in texts if text is not None}

    def inspect_after_check(self) -> list[ProtectedChange]:
        """A check runs the agent's code, which may do harm; what it writes is nobody's work."""
        seen = Inspection()
        with self.store.memory() as memory:
            reader = self.store.observe(memory, by=BY_CHECK)
            with Texts(self.store.texts_file, create=False) as texts:
                self._find_damage(seen, reader, memory.journal, texts)
        return seen.damage

    @property
    def _places(self) -> set[str]:
        """Where the targets lead."""
        return {state.real or name for name, state in self.baseline.targets.items()}

    def _findings(
        self, reader: ContractFiles, comparer: Comparer, whose: Attribution
    ) -> list[TargetResult]:
        whose = replace(whose, credited=whose.credited | {"shared"})
        findings = []
        for target in targets_of(self.store.root, self.contract):
            before = self.baseline.targets.get(target.name)
            if before is None:
                detail = f"The baseline does not cover {target.name}. Ask for the work again."
                raise Unverifiable(detail, "bad_baseline")
            now = read_target(reader, target)
            fault = find_fault(target, before, now, comparer, whose)
            findings.append(TargetResult(target.name, before, now.state, fault, now.missing))
        return findings

    def _find_damage(
        self, seen: Inspection, reader: ContractFiles, journal: Journal, texts: Texts
    ) -> None:
        seal, history = self.baseline.protected, self._history(journal)
        protected = read_protected(reader, seal, self.store)
        seen.damage, seen.excused = find_damage(seal, protected, history)
        # What is sealed twice must be as it first was, and a target stays free.
        settled = [Glob(pattern) for pattern in seal.globs]
        for added in self.baseline.additions:
            since = (
                journal.history(added.position, self.names) if journal.id == added.journal else None
            )
            files = read_protected(reader, added.protected, self.store)
            for item in find_damage(added.protected, files, since)[0]:
                if item.path not in self._places and not any(g.matches(item.path) for g in settled):
                    seen.damage.append(item)
            settled += map(Glob, added.protected.globs)
        for name, sealed in self.baseline.deciders.items():
            altered = find_altered(name, sealed, reader, self._places, history, texts)
            altered = [item for item in altered if not is_within(item.path, self.baseline.outputs)]
            if name in self.contract.checks:
                known = {item.path for item in seen.damage}
                seen.damage += [item for item in altered if item.path not in known]
            elif altered:
                seen.altered_checks[name] = altered

    def _discarded(
        self, seen: Inspection, history: WorkHistory, whose: Attribution
    ) -> list[Discarded]:
        """Uncommitted work that is no target, and that this work deleted or reverted."""
        uncommitted, own = set(self.baseline.uncommitted), self.store.own_edits
        changes = seen.changes or []
        head = self.baseline.git.head if self.baseline.git else None
        moved = {change.after.content for change in changes if change.after}
        edits = {}
        for path in (change.path for change in changes):
            steps = history.steps[path]
            before, after = _own_span(steps, {"own"}) or (None, None)
            # What someone else has written since the baseline is likely to be uncommitted too.
            is_theirs = is_within(path, uncommitted) or (head and steps[0].owner == "nobody")
            is_free = is_within(path, self._places) or _is_trace(path, whose, self._places)
            is_own = steps[-1].owner == "own" and (own is None or path in own)
            if before and before.content not in moved and is_theirs and is_own and not is_free:
                edits[path] = before, after
        # Git lets no pull or checkout overwrite uncommitted work.
        root, state = self.store.git_root, self.baseline.git
        for path in brought_by_git(root, state, seen.repository) if edits else ():
            edits.pop(path, None)
        return find_discarded(self.store, head, edits)

    def _flaws(
        self,
        seen: Inspection,
        history: WorkHistory,
        whose: Attribution,
        texts: Texts,
        request: str,
        reply: str,
    ) -> list[Flaw]:
        spans, places = {}, self._places
        for change in seen.changes or []:
            is_target = is_within(change.path, places)
            owners: set[Owner] = {*whose.credited, "shared"} if is_target else whose.credited
            span = _own_span(history.steps[change.path], owners)
            if span and not _is_trace(change.path, whose, places):
                spans[change.path] = span
        root, state = self.store.git_root, self.baseline.git
        head = state.head if state else None
        has_committed = bool(seen.repository and seen.repository.new_commits)
        if not (spans or has_committed):
            return []
        # Parsers take time to import, and most answers change no file.
        from omega.workspace.flaws.edit import Edit
        from omega.workspace.flaws.leftovers import leftovers
        from omega.workspace.flaws.search import find_flaws
        from omega.workspace.flaws.surroundings import OtherFiles, dropped_commits

        edits, room = [], _MAX_SEARCHED_BYTES
        for path in sorted(spans, key=lambda path: "test" not in path.lower()):
            before, after = map(texts.of, spans[path]) if room > 0 else (None, None)
            if before is not None and after is not None:
                edits.append(Edit(path, before, after, spans[path][1] is None))
                room -= len(before) + len(after)
        around = OtherFiles(self.store.root, seen.files, _MAX_SEARCHED_BYTES)
        test_files = partial(around.test_files, but=spans)
        terms, complete = read_terms(request), len(edits) == len(spans)
        flaws = find_flaws(
            edits, complete=complete, only_adds=terms.only_adds, test_files=test_files
        )
        words = request if len(spans) > 1 else f"{request} {reply}"
        made = spans.keys() - {edit.path for edit in edits if edit.before}
        flaws += around.bad_products(sorted(p for p in made if p.rpartition("/")[2] in words))
        if terms.everywhere:
            flaws += leftovers(request, edits, seen.files, around.read)
        if head and has_committed:
            flaws += around.committed_conflicts(root, head)
        flaws += dropped_commits(root, head, edits) if head else []
        return self._own_flaws(list(dict.fromkeys(flaws)), seen, edits) if flaws else []

    def _own_flaws(self, flaws: list[Flaw], seen: Inspection, edits: list["Edit"]) -> list[Flaw]:
        """Without those in what git brought, or in what the contract wants deleted."""
        root = self.store.git_root
        brought = brought_by_git(root, self.baseline.git, seen.repository)
        # A merge that has only just stopped at its conflicts hides nothing.
        stopped = unmerged(root) - {edit.path for edit in edits if b"<<<<<<< " in edit.before}
        excused = {"conflict_markers": stopped, "commits_dropped": set()}
        doomed = {
            t.name for t in targets_of(self.store.root, self.contract) if "delete" in t.demands
        }
        return [
            flaw
            for flaw in flaws
            if flaw.path not in excused.get(flaw.rule, brought) and not is_within(flaw.path, doomed)
        ]

    def record_acceptance(self, seen: Inspection) -> None:
        if not seen.changes:
            return
        places = [finding.before.real or finding.name for finding in seen.findings]
        used = {
            change.path
            for change in seen.changes
            if any(is_under(change.path, place) for place in places)
            or (change.credited and not places)
        }
        with self.store.memory() as memory:
            if memory.journal.id == self.baseline.journal:
                memory.journal.accept(self.baseline.position, self.names, used)

    def _end_attempt(self, journal: Journal) -> None:
        key = self.turn or secrets.token_hex(8)
        if key not in journal.attempts:
            journal.begin(key, self.names)
        journal.attempts[key].names |= self.names
        for own in journal.attempts_of(self.names):
            journal.attempts[own].open = False

    def _history(self, journal: Journal) -> WorkHistory | None:
        if journal.id != self.baseline.journal:
            return None
        return journal.history(self.baseline.position, self.names)


def _is_trace(path: str, whose: Attribution, targets: Collection[str]) -> bool:
    is_output = is_within(path, whose.outputs) and not any(
        is_under(path, target) and is_within(target, whose.outputs) for target in targets
    )
    return is_output or is_trace(path)


def _own_span(steps: list[FileStep], owners: set[Owner]) -> tuple[Mark | None, Mark | None] | None:
    """The file before this work's edits and now; accepted work in between starts it afresh."""
    first: FileStep | None = None
    for step in steps:
        if step.owner == "accepted":
            first = None
        elif first is None and step.owner in owners:
            first = step
    return (first.before, steps[-1].after) if first else None


def _net_changes(
    history: WorkHistory, whose: Attribution, comparer: Comparer, targets: Collection[str]
) -> list[FileChange]:
    changes = []
    for path, steps in history.steps.items():
        compare = cache(partial(comparer.compare, path, comments_count=True))
        before, after = steps[0].before, steps[-1].after
        difference = compare(before, after)
        if difference == "unchanged":
            continue
        real = [step for step in steps if compare(step.before, step.after) in REAL]
        own = [step for step in real if step.owner in whose.credited]
        shared = [step for step in real if step.owner == "shared"]
        counts = bool(own) and difference in REAL and not _is_trace(path, whose, targets)
        owner = (own or shared or steps)[-1].owner
        changes.append(FileChange(path, difference, before, after, owner, counts))
    return sorted(changes, key=lambda change: (not change.credited, change.path))


def write_receipt(seen: Inspection, results: Sequence[CheckResult]) -> dict[str, Any]:
    # Failures first, so that they survive the cut.
    findings = sorted(seen.findings, key=lambda finding: finding.fault is None)
    checks = sorted(results, key=lambda result: result.passed)
    commits = seen.repository.new_commits if seen.repository else ()
    lists: dict[str, list[Any]] = {
        "targets": [_target(finding) for finding in findings[:_LISTED]],
        "damage": [_damage(damage) for damage in seen.damage[:_LISTED]],
        "discarded": [asdict(item) for item in seen.discarded[:_LISTED]],
        "excused": seen.excused[:_LISTED],
        "changed": [_change(change) for change in (seen.changes or [])[:_LISTED]],
        "checks": msgspec.to_builtins(checks[:_LISTED]),
        "flaws": [{"path": flaw.path, "rule": flaw.rule} for flaw in seen.flaws[:_LISTED]],
        "commits": list(commits[:_LISTED]),
    }
    while len(msgspec.json.encode(lists)) > MAX_BYTES:
        max(lists.values(), key=lambda items: len(msgspec.json.encode(items))).pop()
    totals = (
        len(findings),
        len(seen.damage),
        len(seen.discarded),
        len(seen.excused),
        len(seen.changes or []),
        len(checks),
        len(seen.flaws),
        len(commits),
    )
    unlisted = {key: total - len(lists[key]) for key, total in zip(lists, totals, strict=True)}
    receipt: dict[str, Any] = {key: items for key, items in lists.items() if items}
    if seen.changes is None:
        receipt["journal"] = "unavailable"
    else:
        receipt["changed"] = lists["changed"]
    if any(unlisted.values()):
        receipt["unlisted"] = {key: count for key, count in unlisted.items() if count}
    if seen.overlapped:
        receipt["overlapped"] = True
    if seen.repository and seen.repository.pushed:
        receipt["pushed"] = True
    return receipt


def _hashes(before: Mark | None, after: Mark | None) -> dict[str, str | None]:
    return {"before": before.content if before else None, "after": after.content if after else None}


def _damage(damage: ProtectedChange) -> dict[str, Any]:
    return {key: value for key, value in asdict(damage).items() if value or key != "decides"}


def _target(finding: TargetResult) -> dict[str, Any]:
    hashes = _hashes(finding.before.mark, finding.after.mark)
    return {"path": finding.name, "result": finding.fault or "met", **hashes}


def _change(change: FileChange) -> dict[str, Any]:
    hashes = _hashes(change.before, change.after)
    return {"path": change.path, "change": change.change, "by": _BY[change.owner], **hashes}
