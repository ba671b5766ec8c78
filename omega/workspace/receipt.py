"""The receipt: what an inspection saw, cut to fit in a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from omega.checks import CheckResult
from omega.workspace.checksums import Checksum
from omega.workspace.inspection import FileChange, Inspection
from omega.workspace.protection import ProtectedChange
from omega.workspace.targets import TargetResult

MAX_BYTES = 30_000
_LISTED = 50
_BY = {
    "own": "this_work",
    "shared": "overlapping_attempts",
    "accepted": "other_work",
    "other": "other_work",
    "nobody": "outside_attempts",
    "foreign": "someone_else",
}


def write_receipt(seen: Inspection, results: Sequence[CheckResult]) -> dict[str, Any]:
    # Failures first, so that they survive the cut.
    findings = sorted(seen.findings, key=lambda finding: finding.fault is None)
    checks = sorted(results, key=lambda result: result.passed)
    sections: dict[str, tuple[Sequence[Any], Callable[[Any], object]]] = {
        "targets": (findings, _target),
        "damage": (seen.damage, _damage),
        "discarded": (seen.discarded, asdict),
        "excused": (seen.excused, str),
        "changed": (seen.changes or [], _change),
        "checks": (checks, msgspec.to_builtins),
        "flaws": (seen.flaws, lambda flaw: {"path": flaw.path, "rule": flaw.rule}),
        "commits": (seen.repository.new_commits if seen.repository else (), str),
        "refused_earlier": (seen.leftovers, lambda e: {"path": e.path, "rules": [*e.rules]}),
    }
    lists = {key: [*map(write, items[:_LISTED])] for key, (items, write) in sections.items()}
    while len(msgspec.json.encode(lists)) > MAX_BYTES:
        max(lists.values(), key=lambda items: len(msgspec.json.encode(items))).pop()
    unlisted = {key: len(items) - len(lists[key]) for key, (items, _) in sections.items()}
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


def _hashes(before: Checksum | None, after: Checksum | None) -> dict[str, str | None]:
    return {"before": before.content if before else None, "after": after.content if after else None}


def _damage(damage: ProtectedChange) -> dict[str, Any]:
    return {key: value for key, value in asdict(damage).items() if value or key != "decides"}


def _target(finding: TargetResult) -> dict[str, Any]:
    hashes = _hashes(finding.before.checksum, finding.after.checksum)
    return {"path": finding.name, "result": finding.fault or "met", **hashes}


def _change(change: FileChange) -> dict[str, Any]:
    hashes = _hashes(change.before, change.after)
    return {"path": change.path, "change": change.change, "by": _BY[change.owner], **hashes}
