"""The verdict on a branch, as a summary for its pull request."""

from collections.abc import Sequence
from typing import Any

from adapters.present.blocks import Block, Document, Phrase, Section, Sheet, Verbatim
from signalstream.entries import Verdict

_HEADLINES = {"accepted": "Accepted", "rejected": "Refused", "unsure": "In doubt"}


def branch_summary(verdict: Verdict, lead: Sequence[str]) -> Document:
    receipt = verdict.receipt or {}
    grade = (verdict.evidence or verdict.error or verdict.rule or "").replace("_", " ")
    headline = Phrase(f"{_HEADLINES.get(verdict.outcome, 'Not verified')}: {grade}")
    checks = [(check["name"], _result(check)) for check in receipt.get("checks", ())]
    changed = [(item["path"], item["change"]) for item in receipt.get("changed", ())]
    flaws = [(item["path"], item["rule"].replace("_", " ")) for item in receipt.get("flaws", ())]
    parts: dict[str, list[Block]] = {
        "Why": [Verbatim("the author", verdict.detail)] if verdict.detail else [],
        "Checks": _sheet(("Check", "Result"), checks) or [Phrase("No check was run.")],
        "Flaws": _sheet(("File", "Flaw"), flaws),
        "Claims that nothing could check": [Phrase(claim) for claim in verdict.unchecked],
        "Changed files": _sheet(("File", "Change"), changed),
    }
    rest = {"Changed files": receipt.get("unlisted", {}).get("changed", 0)}
    sections = [
        Section(name, blocks, rest.get(name, 0)) for name, blocks in parts.items() if blocks
    ]
    return Document("Signal Reactor", headline, lead, sections, rest="")


def _result(check: dict[str, Any]) -> str:
    if check["timed_out"]:
        return "timed out"
    return {0: "passed", None: "could not start"}.get(check["exit_code"], "failed")


def _sheet(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    return [Sheet(headers, [[*map(Phrase, row)] for row in rows])] if rows else []
