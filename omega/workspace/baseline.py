"""The baseline: what a contract's files were before the first attempt. It is logged as JSON."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from omega.checks import Check
from omega.workspace.check_config.seal import SealedConfig, seal_config
from omega.workspace.checksums import digest
from omega.workspace.git import is_in_repository
from omega.workspace.journal import JournalEntry
from omega.workspace.lost_commits import Refs, read_refs
from omega.workspace.paths import Glob, Unverifiable, anchored_glob, relative_name
from omega.workspace.protection import ProtectionSeal, fill_seal, read_protected, with_linked_places
from omega.workspace.refused import note_unjudged
from omega.workspace.repository import GitState, read_state, read_tips
from omega.workspace.store import Store
from omega.workspace.targets import (
    State,
    Target,
    refuse_impossible,
    state_for_baseline,
    targets_of,
)
from omega.workspace.uncommitted import looks_made, note_uncommitted, read_status, repositories
from signalstream.private_file import write_private
from signalstream.signals import Contract

VERSION = 2
VERSIONS = (1, 2)
"""Those that can be read. Version 2 hashes targets with a lexer, and records checks and git."""
CLAIMED_CHECK = "tests"
"""It may be run to test a claim, whether or not the contract names it."""
MAX_BYTES = 200_000
_MAX_OUTPUTS = 300
_MAX_LISTED_BYTES = 30_000
_KEPT_LISTS = 50
_MAX_REPOSITORIES = 50


class Addition(msgspec.Struct):
    """What a delegate's contract protects beyond the baseline that it inherited."""

    journal: str
    position: int
    protected: ProtectionSeal


class WorkspaceBaseline(msgspec.Struct, omit_defaults=True):
    version: int
    workspace: str
    """A hash of the workspace's real path."""
    names: list[str]
    """What the journal knows this work by: a random id, and the obligation's if it was given."""
    journal: str
    position: int
    targets: dict[str, State] = {}
    protected: ProtectionSeal = msgspec.field(default_factory=ProtectionSeal)
    check_config: dict[str, SealedConfig] = msgspec.field(default={}, name="deciders")
    """By the name of the check."""
    git: GitState | None = None
    """None if it is unknown."""
    uncommitted: list[str] = []
    """Files and folders with work that git does not hold."""
    uncommitted_file: str | None = None
    """Where they are too many: the name of their list, which is kept with the journal."""
    refs: dict[str, Refs] = {}
    """Of the repository, as ".", and of its submodules."""
    checks: list[str] = []
    additions: list[Addition] = []

    @property
    def seals(self) -> list[ProtectionSeal]:
        return [self.protected, *(addition.protected for addition in self.additions)]

    @property
    def outputs(self) -> frozenset[str]:
        return frozenset(path for seal in self.seals for path in seal.outputs)


def take_baseline(
    store: Store,
    contract: Contract,
    checks: Mapping[str, Check],
    names: set[str],
    lock_key: str | None,
) -> dict[str, Any]:
    targets = targets_of(store.root, contract)
    own_names = sorted({secrets.token_hex(8), *names})
    is_in_place = store.is_in_place and not store.is_home
    with store.memory() as memory, ThreadPoolExecutor() as beside_scan:
        has_git = is_in_place and is_in_repository(store.root)
        status = beside_scan.submit(read_status, store.root) if has_git else None
        journal = memory.journal
        by_checks = journal.last_by_checks() if contract.checks else []
        reader = store.observe(memory)
        baseline = WorkspaceBaseline(VERSION, store.id, own_names, journal.id, journal.position)
        for target in targets:
            baseline.targets[target.name] = state_for_baseline(reader, target)
            refuse_impossible(target, baseline.targets[target.name])
        seal = baseline.protected = _plan_seal(store.root, contract, checks, targets, baseline)
        seal.outputs = _outputs(by_checks, reader.index)
        fill_seal(seal, read_protected(reader, seal, store))
        for name in sorted(checks.keys() & {*contract.checks, CLAIMED_CHECK}):
            if sealed := seal_config(checks[name], store.root, reader.index):
                baseline.check_config[name] = sealed
        if lock_key in journal.attempts:
            journal.attempts[lock_key].names.update(own_names)
        tips = read_tips(store.root)
        if is_in_place:
            note_unjudged(store, memory, names)
        if status:
            _list_uncommitted(store, baseline, note_uncommitted(store, memory, status.result))
            for place in repositories(reader.index)[:_MAX_REPOSITORIES]:
                now = tips if place == "." else read_tips(store.root / place)
                if refs := read_refs(store.root / place, now, is_inner=place != "."):
                    baseline.refs[place] = refs
    baseline.git, baseline.checks = read_state(store.root, tips), sorted(contract.checks)
    return _logged(baseline)


def _list_uncommitted(store: Store, baseline: WorkspaceBaseline, paths: list[str]) -> None:
    encoded, folder = msgspec.json.encode(paths), store.folder / "lists"
    if len(encoded) <= _MAX_LISTED_BYTES:
        baseline.uncommitted = paths
        return
    baseline.uncommitted_file = digest(encoded)
    write_private(folder / baseline.uncommitted_file, encoded)
    latest_first = sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime)
    for file in latest_first[_KEPT_LISTS:]:
        file.unlink()


def uncommitted_at(store: Store, baseline: WorkspaceBaseline) -> set[str]:
    if name := baseline.uncommitted_file:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((store.folder / "lists" / name).read_bytes(), type=set[str])
    return set(baseline.uncommitted)


def _logged(baseline: WorkspaceBaseline) -> dict[str, Any]:
    encoded = msgspec.json.encode(baseline)
    if len(encoded) > MAX_BYTES:
        raise Unverifiable(
            f"The contract names too many paths ({len(baseline.targets)}) for one baseline. "
            "Name their folders instead, or split the request.",
            "impossible_contract",
        )
    return msgspec.json.decode(encoded, type=dict[str, Any])


def uncovered(store: Store, inherited: Mapping[str, Any], contract: Contract) -> Contract | None:
    """What a delegate's contract adds to the baseline that it inherits; None if nothing."""
    baseline, root = read_baseline(store, inherited), store.root
    globs = {glob for seal in baseline.seals for glob in seal.globs}

    def new(names: Iterable[str]) -> list[str]:
        return [name for name in names if relative_name(root, name) not in baseline.targets]

    added = Contract(
        paths=new(contract.paths),
        creates=new(contract.creates),
        deletes=new(contract.deletes),
        contains={name: contract.contains[name] for name in new(contract.contains)},
        protected=[glob for glob in contract.protected if anchored_glob(root, glob) not in globs],
        checks=[name for name in contract.checks if name not in baseline.checks],
    )
    return None if added == Contract() else added


def widened(store: Store, inherited: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    """The inherited baseline, with its credit and blame, and one taken for what was uncovered."""
    old, new = read_baseline(store, inherited), read_baseline(store, added)
    if old.version != new.version:  # A target's `code` must be of the baseline's version.
        for state in new.targets.values():
            state.checksum = state.checksum and msgspec.structs.replace(state.checksum, code=None)
    old.targets, old.check_config = new.targets | old.targets, new.check_config | old.check_config
    old.checks = sorted({*old.checks, *new.checks})
    old.additions.append(Addition(new.journal, new.position, new.protected))
    return _logged(old)


def _outputs(by_checks: list[JournalEntry], files: Collection[str]) -> list[str]:
    """What the checks made or rewrote, but no source that one merely reformatted.

    A folder that holds nothing else stands for its files, whose names may differ at each run.
    """
    made = {change.path for change in by_checks if change.before is None or looks_made(change.path)}
    if not made:
        return []
    folders = {path.rpartition("/")[0] for path in files if path not in made}
    mixed = {above.as_posix() for each in map(Path, folders) for above in (each, *each.parents)}
    outputs = set()
    for path in made:
        places = (above.as_posix() for above in reversed(Path(path).parents[:-1]))
        outputs.add(next((place for place in places if place not in mixed), path))
    return sorted(outputs)[:_MAX_OUTPUTS]


def _plan_seal(
    root: Path,
    contract: Contract,
    checks: Mapping[str, Check],
    targets: list[Target],
    baseline: WorkspaceBaseline,
) -> ProtectionSeal:
    """`protected: ["src"]` beside `paths: ["src/a.py"]` means all of src but a.py."""
    by_contract = with_linked_places(root, [anchored_glob(root, g) for g in contract.protected])
    given = [glob for name in contract.checks for glob in checks[name].protected]
    by_checks = with_linked_places(root, [anchored_glob(root, glob) for glob in given])
    soft, hard = [Glob(p) for p in by_contract], [Glob(p) for p in by_checks]
    exempt = []
    for target in targets:
        state = baseline.targets[target.name]
        if target.demands == {"contain"} and not state.missing:
            continue
        real = state.real or target.name
        covered = any(glob.matches(real) for glob in soft)
        contradicted = real in by_contract or (covered and state.kind == "folder")
        if contradicted or any(glob.matches(real) for glob in hard):
            raise Unverifiable(
                f"{target.name} must change, but the contract or one of its checks protects it. "
                "Drop it from the targets, or narrow what is protected.",
                "impossible_contract",
            )
        if covered:
            exempt.append(real)
    return ProtectionSeal(sorted({*by_contract, *by_checks}), exempt)


def read_baseline(store: Store, logged: Mapping[str, Any]) -> WorkspaceBaseline:
    if logged.get("version") not in VERSIONS:
        raise Unverifiable(
            f"The baseline has format version {logged.get('version')!r}, and this validator "
            f"reads up to {VERSION}. Upgrade Signal Reactor where the agent runs.",
            "bad_baseline",
        )
    try:
        baseline = msgspec.convert(logged, WorkspaceBaseline)
    except msgspec.ValidationError as error:
        detail = f"The baseline is damaged ({error}). Ask for the work again."
        raise Unverifiable(detail, "bad_baseline") from error
    if baseline.workspace != store.id:
        raise Unverifiable(
            "The baseline was taken in another workspace. Run the agent there, or ask again.",
            "bad_baseline",
        )
    return baseline
