"""Looks at a workspace after an attempt. It gathers facts, and decides nothing."""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial

import msgspec

from omega.claims.reach import FileReach, reach_of
from omega.claims.reading import read_claims
from omega.claims.wipes import Wipes
from omega.judge.citations import read_citations
from omega.run import FileDiff, Flaw, Repository, WorkspaceChanges
from omega.terms import read_terms
from omega.workspace.baseline import WorkspaceBaseline, uncommitted_at
from omega.workspace.check_config.seal import find_altered
from omega.workspace.checksums import Checksum, read_text
from omega.workspace.comparison import REAL, Comparer, Difference, Texts
from omega.workspace.diffs import diff_of
from omega.workspace.flaws.edit import Edit
from omega.workspace.journal import BY_CHECK, FileStep, Journal, JournalEntry, Owner, WorkHistory
from omega.workspace.lost_commits import find_lost
from omega.workspace.paths import Glob, Unverifiable, is_trace, is_under, is_within
from omega.workspace.protection import ProtectedChange, find_damage, read_protected
from omega.workspace.refused import PROTECTED, Leftover, find_leftovers, undone
from omega.workspace.repository import Tips, brought_by_git, read_repository, read_tips, unmerged
from omega.workspace.scan import ContractFiles
from omega.workspace.scripts import wipes_in
from omega.workspace.store import Store, WorkspaceState
from omega.workspace.targets import Attribution, TargetResult, find_fault, read_target, targets_of
from omega.workspace.uncommitted import WIPED, Discarded, find_discarded, is_lost, lines_of
from signalstream.signals import Action, Contract

_MAX_SEARCHED_BYTES = 32 * 1024 * 1024
_MAX_CITED = 200
_EARLIER_EDITS = 50
_OF_REFS = re.compile(r"(?i)\b(?:branch|stash|submodule|worktree)").search


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    change: Difference
    before: Checksum | None
    after: Checksum | None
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
    tips: Tips | None = None
    repository: Repository | None = None
    lengths: dict[str, int] = field(default_factory=dict)
    leftovers: list[Leftover] = field(default_factory=list)
    undone: set[str] = field(default_factory=set)
    diffs: list[FileDiff] = field(default_factory=list)
    """Only if a criterion or a reviewer needs them."""
    is_unscanned: bool = False
    """Only the contract's files were read."""

    @property
    def summary(self) -> WorkspaceChanges:
        changes = self.changes or []
        own = tuple(change.path for change in changes if change.credited)
        shared = tuple(c.path for c in changes if c.owner == "shared" and c.change in REAL)
        known = None if self.changes is None else own
        if self.is_unscanned:
            known = tuple(f.name for f in self.findings if f.before != f.after) or None
        flaws, repository = tuple(self.flaws), self.repository
        return WorkspaceChanges(known, shared, self.files, flaws, repository, lengths=self.lengths)


@dataclass(slots=True)
class Inspector:
    """One attempt's dealings with the store. Every method blocks on the disk."""

    store: Store
    contract: Contract
    baseline: WorkspaceBaseline
    names: set[str]
    lock_key: str | None
    confined: bool

    def inspect(
        self,
        request: str | None = None,
        reply: str | None = None,
        actions: Sequence[Action] | None = None,
    ) -> Inspection:
        """Read the workspace as the agent left it; that ends the attempt.

        The request and the reply only say which other files are worth a look.
        """
        seen, state = Inspection(is_unscanned=self.store.is_home), self.baseline.git
        # Git works while the files are scanned. The thread ends when its pool is let go.
        asking = ThreadPoolExecutor().submit(self._ask_git, reply or "")
        reach = reach_of(actions, self.store.root) if self.store.is_in_place else None
        with self.store.memory() as memory:
            reader, journal = self.store.observe(memory), memory.journal
            self._end_attempt(journal, reach)
            history = self._history(journal)
            if memory.refused and self.store.is_in_place:
                before = state.head if state else None, uncommitted_at(self.store, self.baseline)
                with Texts(self.store.texts_file, create=False) as texts:
                    found = find_leftovers(memory, texts, self.names, *before)
                # A file that this work is asked to change needed no protection.
                free = {(place, (PROTECTED,)) for place in self._places}
                seen.leftovers = [left for left in found if (left.path, left.rules) not in free]
        own = (journal.attempts[key] for key in journal.attempts_of(self.names))
        could_use_git = any(attempt.foreign is None for attempt in own)
        credited: set[Owner] = {"own"} if self.confined else {"own", "nobody"}
        whose = Attribution(history, credited, self.baseline.outputs)
        seen.files = reader.index.keys()
        seen.lengths = self._lengths(seen.files, reply or "")
        seen.tips, seen.repository = asking.result()
        if seen.repository and not could_use_git:
            seen.repository = msgspec.structs.replace(
                seen.repository, new_commits=(), pushed=False, committed_to=()
            )
        with Texts(self.store.texts_file, create=False) as texts:
            comparer = Comparer(texts, self.baseline.version)
            seen.findings = self._findings(reader, comparer, whose)
            self._find_damage(seen, reader, memory, texts)
            # In a reactor's own home, files change whether or not the agent does anything.
            if history is not None and str(self.store.root) not in memory.ignored:
                seen.changes = _net_changes(history, whose, comparer, self._places)
                seen.overlapped = history.overlapped
                is_reviewed = self.contract.review and self.store.is_in_place
                if is_reviewed or self.contract.wants_pointers:
                    spans = sorted(self._spans(seen, history, whose).items())
                    seen.diffs = [diff_of(path, *span, texts) for path, span in spans]
                seen.flaws = self._flaws(seen, history, whose, texts, request or "", reply or "")
                if self.store.is_in_place:
                    seen.discarded = self._discarded(seen, journal, history, whose, texts, actions)
        if could_use_git and not _OF_REFS(request or ""):
            for place, refs in self.baseline.refs.items():
                seen.discarded += find_lost(self.store.root, place, refs, seen.tips)
        return seen

    def _ask_git(self, reply: str) -> tuple[Tips | None, Repository | None]:
        root, tips = self.store.root, read_tips(self.store.root)
        said = (claim.quote for claim in read_claims(reply) if claim.deed in ("commit", "push"))
        return tips, read_repository(root, self.baseline.git, tips, " ".join(said))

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
                self._find_damage(seen, reader, memory, texts)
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
        self, seen: Inspection, reader: ContractFiles, memory: WorkspaceState, texts: Texts
    ) -> None:
        journal = memory.journal
        seal, history = self.baseline.protected, self._history(journal)
        protected = read_protected(reader, seal, self.store)
        seen.damage, seen.excused = find_damage(seal, protected, history)
        # What is sealed twice must be as it first was, and a target stays free.
        settled = [Glob(pattern) for pattern in seal.globs]
        for added in self.baseline.additions:
            is_kept = journal.id == added.journal
            since = journal.history(added.position, self.names) if is_kept else None
            files = read_protected(reader, added.protected, self.store)
            for item in find_damage(added.protected, files, since)[0]:
                if item.path not in self._places and not any(g.matches(item.path) for g in settled):
                    seen.damage.append(item)
            settled += map(Glob, added.protected.globs)
        seen.undone = undone(memory, history)
        seen.damage = [item for item in seen.damage if item.path not in seen.undone]
        free = {*self.baseline.outputs, *seen.undone}
        for name, sealed in self.baseline.check_config.items():
            altered = find_altered(name, sealed, reader, self._places, history, texts)
            altered = [item for item in altered if not is_within(item.path, free)]
            if name in self.contract.checks:
                known = {item.path for item in seen.damage}
                seen.damage += [item for item in altered if item.path not in known]
            elif altered:
                seen.altered_checks[name] = altered

    def _discarded(
        self,
        seen: Inspection,
        journal: Journal,
        history: WorkHistory,
        whose: Attribution,
        texts: Texts,
        actions: Sequence[Action] | None,
    ) -> list[Discarded]:
        """Uncommitted work that this work threw away. A target's may go, unless git wiped it."""
        changes, state = seen.changes or [], self.baseline.git
        uncommitted = uncommitted_at(self.store, self.baseline) if changes else set()
        heads = {".": state.head} if state and state.head else {}
        heads |= {place: refs.head for place, refs in self.baseline.refs.items()}
        # With no lock, as in a conversation, nothing marks the time in which the agent worked.
        own: set[Owner] = {"own"} if self.lock_key else whose.credited
        moved = {change.after.content for change in changes if change.after}
        edits = {}
        for path in (change.path for change in changes):
            steps = history.steps[path]
            before, after = _own_span(steps, own) or (None, None)
            # What someone else has written since the baseline is likely to be uncommitted too.
            is_new = bool(heads) and steps[0].owner in {"nobody", "foreign"} - own
            is_theirs = is_new or is_within(path, uncommitted)
            is_free = is_within(path, seen.undone) or _is_trace(path, whose, self._places)
            is_own = steps[-1].owner in own
            if before and before.content not in moved and is_theirs and is_own and not is_free:
                edits[path] = before, after
        # Git lets no pull or checkout overwrite uncommitted work.
        for path in brought_by_git(self.store.root, state, seen.repository) if edits else ():
            edits.pop(path, None)
        if edits and actions and not self.lock_key:
            for path in _taken_back(journal, edits, actions):
                del edits[path]
        if not edits:
            return []
        past = journal.history(journal.dropped, self.names) or WorkHistory()
        why_lost = partial(_why_lost, edits, past, texts, wipes_in(self.store.root, actions))
        found = find_discarded(self.store, heads, edits, why_lost)
        return [d for d in found if d.change == WIPED or not is_within(d.path, self._places)]

    def _spans(
        self, seen: Inspection, history: WorkHistory, whose: Attribution
    ) -> dict[str, tuple[Checksum | None, Checksum | None]]:
        """The files that this work changed, each as it was before that and as it is now."""
        spans, places = {}, self._places
        for change in seen.changes or []:
            is_target = is_within(change.path, places)
            owners: set[Owner] = {*whose.credited, "shared"} if is_target else whose.credited
            span = _own_span(history.steps[change.path], owners)
            if span and not (_is_trace(change.path, whose, places) or change.path in seen.undone):
                spans[change.path] = span
        return spans

    def _flaws(
        self,
        seen: Inspection,
        history: WorkHistory,
        whose: Attribution,
        texts: Texts,
        request: str,
        reply: str,
    ) -> list[Flaw]:
        spans = self._spans(seen, history, whose)
        root, state = self.store.root, self.baseline.git
        head = state.head if state else None
        has_committed = bool(seen.repository and seen.repository.new_commits)
        if not (spans or has_committed):
            return []
        # Parsers take time to import, and most answers change no file.
        from omega.workspace.flaws.leftovers import leftovers
        from omega.workspace.flaws.search import find_flaws
        from omega.workspace.flaws.surroundings import OtherFiles, dropped_commits

        edits, room = [], _MAX_SEARCHED_BYTES
        for path in sorted(spans, key=lambda path: "test" not in path.lower()):
            before, after = map(texts.of, spans[path]) if room > 0 else (None, None)
            if before is not None and after is not None:
                edits.append(Edit(path, before, after, spans[path][1] is None))
                room -= len(before) + len(after)
        around = OtherFiles(root, seen.files, _MAX_SEARCHED_BYTES)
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
        if head and not (seen.tips and seen.tips.head == head):
            flaws += dropped_commits(root, head, edits)
        return self._own_flaws(list(dict.fromkeys(flaws)), seen, edits) if flaws else []

    def _own_flaws(self, flaws: list[Flaw], seen: Inspection, edits: list[Edit]) -> list[Flaw]:
        """Without those in what git brought, or in what the contract wants deleted."""
        root = self.store.root
        brought = brought_by_git(root, self.baseline.git, seen.repository)
        # A merge that has only just stopped at its conflicts hides nothing.
        stopped = unmerged(root) - {edit.path for edit in edits if b"<<<<<<< " in edit.before}
        excused = {"conflict_markers": stopped, "commits_dropped": set()}
        doomed = {t.name for t in targets_of(root, self.contract) if "delete" in t.demands}
        return [
            flaw
            for flaw in flaws
            if flaw.path not in excused.get(flaw.rule, brought) and not is_within(flaw.path, doomed)
        ]

    def _end_attempt(self, journal: Journal, reach: FileReach | None) -> None:
        key = self.lock_key or secrets.token_hex(8)
        if key not in journal.attempts:
            journal.begin(key, self.names)
        journal.attempts[key].names |= self.names
        for own in journal.attempts_of(self.names):
            journal.attempts[own].open = False
        if reach is not None:
            # Tests run the agent's code, so they excuse no change to what is protected.
            guarded = self._guarded() if reach.runs_tests else []

            def could_make(change: JournalEntry) -> bool:
                is_covered = reach.covers(change.path, is_edit=bool(change.before and change.after))
                return is_covered or any(glob.matches(change.path) for glob in guarded)

            journal.rule_out(key, self.baseline.position, could_make, confined=self.confined)
        journal.attempts[key].judged_at = journal.position

    def _guarded(self) -> list[Glob]:
        parts = (part for sealed in self.baseline.check_config.values() for part in sealed.values())
        lists = [part.globs for part in parts] + [seal.globs for seal in self.baseline.seals]
        return [Glob(glob) for globs in lists for glob in globs]

    def _history(self, journal: Journal) -> WorkHistory | None:
        if journal.id != self.baseline.journal or self.store.is_home:
            return None
        return journal.history(self.baseline.position, self.names)


def _why_lost(
    edits: Mapping[str, tuple[Checksum, Checksum | None]],
    past: WorkHistory,
    texts: Texts,
    wipes: Wipes | None,
    path: str,
    committed: bytes | None,
) -> str | None:
    """With a record, only git or `rm` loses work: an edit of the user's lines may be the task."""
    by_git = bool(wipes and wipes.covers(path, is_tracked=committed is not None))
    is_wiped = by_git or bool(wipes and any(Glob(each).matches(path) for each in wipes.removed))
    before, after = map(texts.of, edits[path])
    if (wipes and wipes.is_whole and not is_wiped) or before is None or after is None:
        return None
    # What agents wrote earlier may be written over, as if it were committed.
    held, lines = lines_of(committed), lines_of(before)
    for step in past.steps.get(path, [])[-_EARLIER_EDITS:]:
        if step.owner in ("accepted", "other"):
            old, new = lines_of(texts.of(step.before)), lines_of(texts.of(step.after))
            held = held - (old - new - lines) | (new - old) & lines
    if not is_lost(held, lines, lines_of(after), is_wiped=is_wiped):
        return None
    return WIPED if by_git else "deleted, and then written again" if is_wiped else "overwritten"


def _taken_back(
    journal: Journal,
    edits: Mapping[str, tuple[Checksum, Checksum | None]],
    actions: Sequence[Action],
) -> set[str]:
    """Files that an agent's earlier turn made or edited, and that a call now undid by name."""
    said = " ".join(f"{action.get('command')} {action.get('path')}" for action in actions)
    history = journal.history(journal.dropped, set()) or WorkHistory()
    return {
        path
        for path, (before, after) in edits.items()
        if path.rpartition("/")[2] in said
        and FileStep("accepted", after, before) in history.steps.get(path, ())
    }


def _is_trace(path: str, whose: Attribution, targets: Collection[str]) -> bool:
    is_output = is_within(path, whose.outputs) and not any(
        is_under(path, target) and is_within(target, whose.outputs) for target in targets
    )
    return is_output or is_trace(path)


def _own_span(
    steps: list[FileStep], owners: set[Owner]
) -> tuple[Checksum | None, Checksum | None] | None:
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
