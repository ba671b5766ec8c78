"""A readback as a report: the totals, then what needs attention first."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from adapters.terminal.obligations import print_obligations
from adapters.terminal.output import one_line, say, warn
from adapters.terminal.table import note_rest
from adapters.terminal.words import clock, counted
from reactor.obligation import FINAL, Obligation
from reactor.readback.report import BadLine, Readback
from signalstream.verdict import Evidence

MAX_BAD_LINES = 20
_MAX_OPEN, _MAX_ENDED = 50, 10
_REST = "--json lists them all."


def print_readback(readback: Readback) -> None:
    summary = readback.summary
    say((f"Readback as of {clock(readback.as_of)}", "bold"))
    say(
        f"{counted(summary.signals, 'signal')}, {counted(summary.duplicates, 'duplicate')}, ",
        (f"{summary.rejected:,} rejected", "red" if summary.rejected else ""),
        f", {counted(summary.orphans, 'orphan')}",
    )
    obligations = readback.obligations if isinstance(readback.obligations, list) else []
    say(f"{summary.open:,} open, {summary.completed:,} completed{_grades(obligations)}")
    sections: dict[str, list[Obligation]] = {
        title: [] for title in ("Needs attention", "Waiting", "Completed", "Suppressed")
    }
    for obligation in obligations:
        sections[_section(obligation)].append(obligation)
    for title, members in sections.items():
        if not members:
            continue
        if members[0].state in FINAL:
            shown = members[-_MAX_ENDED:]
        else:
            shown = heapq.nsmallest(_MAX_OPEN, members, key=lambda o: (-o.priority, o.opened_at))
        say((f"\n{title} ({len(members):,})", "bold"))
        print_obligations(shown, readback.as_of)
        note_rest(len(shown), len(members), _REST)


def warn_of_bad_line(bad: BadLine) -> None:
    place = bad.file if bad.line is None else f"{bad.file}:{bad.line}"
    warn(one_line(f"{place}: {bad.reason}"))


def warn_of_bad_lines(lines: Sequence[BadLine]) -> None:
    for bad in lines[:MAX_BAD_LINES]:
        warn_of_bad_line(bad)
    note_rest(MAX_BAD_LINES, len(lines), _REST)


def _section(obligation: Obligation) -> str:
    if obligation.state in FINAL:
        return obligation.state.capitalize()
    is_stuck = obligation.state == "blocked" or obligation.reason == "unverifiable"
    return "Needs attention" if is_stuck or obligation.kind != "request" else "Waiting"


def _grades(obligations: Sequence[Obligation]) -> str:
    counts = Counter(o.evidence for o in obligations if o.state == "completed")
    grades = ", ".join(f"{counts[g]:,} {g}" for g in get_args(Evidence) if counts[g])
    return f" (evidence: {grades})" if grades else ""
