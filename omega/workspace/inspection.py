"""Looks at a workspace after an attempt. It gathers facts, and decides nothing."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from omega.run import Flaw, Repository, WorkspaceChanges
from omega.workspace.baseline import Baseline
from omega.workspace.errors import Unverifiable
from omega.workspace.journal import BY_CHECK, History, Journal, Owner
from omega.workspace.marks import REAL, Difference, Mark, compare
from omega.workspace.paths import is_under
from omega.workspace.protection import Damage, find_damage, read_protected
from omega.workspace.store import Store
from omega.workspace.targets import Finding, exact_paths, find_fault, read_target, targets_of
from signalstream.contract import Contract

# What running an agent leaves behind, whether or not it does any work.
_TRACE_ENDINGS = (".log", ".pyc", ".swp", ".tmp", ".pid", "~", "nohup.out", ".DS_Store")
_TRACE_STARTS = (".aider", ".coverage")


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
    findings: list[Finding] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    changes: list[FileChange] | None = None
    """None when the journal cannot tell."""
    overlapped: bool = False
    files: Collection[str] = ()
    flaws: list[Flaw] = field(default_factory=list)
    repository: Repository | None = None

    @property
    def summary(self) -> WorkspaceChanges:
        changes = self.changes or []
        own = tuple(change.path for change in changes if change.credited)
        shared = tuple(c.path for c in changes if c.owner == "shared" and c.change in REAL)
        known = None if self.changes is None else own
        return WorkspaceChanges(known, shared, self.files, tuple(self.flaws), self.repository)


@dataclass(slots=True)
class Inspector:
    """One attempt's dealings with the store. Every method blocks on the disk."""

    store: Store
    contract: Contract
    baseline: Baseline
    names: set[str]
    turn: str | None
    confined: bool

    def inspect(self) -> Inspection:
        """Read the workspace as the agent left it; that ends the attempt."""
        root = self.store.root
        with self.store.memory() as memory:
            reader = self.store.observe(memory, exact_paths(root, self.contract, {}))
            self._end_attempt(memory.journal)
            history = self._history(memory.journal)
        credited: set[Owner] = {"own"} if self.confined else {"own", "nobody"}
        seen = Inspection(files=reader.index.keys())
        for target in targets_of(root, self.contract):
            before = self.baseline.targets.get(target.name)
            if before is None:
                detail = f"The baseline does not cover {target.name}. Ask for the work again."
                raise Unverifiable(detail, "bad_baseline")
            after, missing = read_target(reader, target)
            fault = find_fault(target, before, after, history, credited | {"shared"})
            seen.findings.append(Finding(target.name, before, after, fault, missing))
        seal = self.baseline.protected
        protected = read_protected(reader, seal, self.store.ignored)
        seen.damage, seen.excused = find_damage(seal, protected, history)
        # In a reactor's own home, files change whether or not the agent does anything.
        if history is not None and str(root) not in memory.ignored:
            seen.changes, seen.overlapped = _net_changes(history, credited), history.overlapped
        return seen

    def inspect_after_check(self) -> list[Damage]:
        """A check runs the agent's code, which may do harm; what it writes is nobody's work."""
        with self.store.memory() as memory:
            reader = self.store.observe(memory, by=BY_CHECK)
            protected = read_protected(reader, self.baseline.protected, self.store.ignored)
            history = self._history(memory.journal)
        return find_damage(self.baseline.protected, protected, history)[0]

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

    def _history(self, journal: Journal) -> History | None:
        if journal.id != self.baseline.journal:
            return None
        return journal.history(self.baseline.position, self.names)


def _net_changes(history: History, credited: set[Owner]) -> list[FileChange]:
    changes = []
    for path, steps in history.steps.items():
        before, after = steps[0].before, steps[-1].after
        difference = compare(before, after, comments_count=True)
        name = path.rpartition("/")[2]
        if difference == "unchanged":
            continue
        real = [s for s in steps if compare(s.before, s.after, comments_count=True) in REAL]
        own = [step for step in real if step.owner in credited]
        shared = [step for step in real if step.owner == "shared"]
        is_trace = name.endswith(_TRACE_ENDINGS) or name.startswith(_TRACE_STARTS)
        counts = bool(own) and difference in REAL and not is_trace
        owner = (own or shared or steps)[-1].owner
        changes.append(FileChange(path, difference, before, after, owner, counts))
    return sorted(changes, key=lambda change: (not change.credited, change.path))
