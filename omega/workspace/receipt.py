"""The receipt: what the validator saw, cut to a size that the log can hold."""

from collections.abc import Sequence
from typing import Any

import msgspec

from omega.checks import CheckResult
from omega.workspace.inspection import FileChange, Inspection
from omega.workspace.marks import Mark
from omega.workspace.targets import Finding

MAX_BYTES = 30_000
_LISTED = 50
_BY = {
    "own": "this_work",
    "shared": "overlapping_attempts",
    "accepted": "other_work",
    "other": "other_work",
    "nobody": "outside_attempts",
}


def write_receipt(seen: Inspection, results: Sequence[CheckResult]) -> dict[str, Any]:
    # Failures first, so that they survive the cut.
    findings = sorted(seen.findings, key=lambda finding: finding.fault is None)
    checks = sorted(results, key=lambda result: result.passed)
    lists: dict[str, list[Any]] = {
        "targets": [_target(finding) for finding in findings[:_LISTED]],
        "damage": msgspec.to_builtins(seen.damage[:_LISTED]),
        "excused": seen.excused[:_LISTED],
        "changed": [_change(change) for change in (seen.changes or [])[:_LISTED]],
        "checks": msgspec.to_builtins(checks[:_LISTED]),
    }
    while len(msgspec.json.encode(lists)) > MAX_BYTES:
        max(lists.values(), key=lambda items: len(msgspec.json.encode(items))).pop()
    totals = (
        len(findings),
        len(seen.damage),
        len(seen.excused),
        len(seen.changes or []),
        len(checks),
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
    return receipt


def _hashes(before: Mark | None, after: Mark | None) -> dict[str, str | None]:
    return {"before": before.content if before else None, "after": after.content if after else None}


def _target(finding: Finding) -> dict[str, Any]:
    hashes = _hashes(finding.before.mark, finding.after.mark)
    return {"path": finding.name, "result": finding.fault or "met", **hashes}


def _change(change: FileChange) -> dict[str, Any]:
    hashes = _hashes(change.before, change.after)
    return {"path": change.path, "change": change.change, "by": _BY[change.owner], **hashes}
