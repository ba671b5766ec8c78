"""Scores the judge and the list of problems on the repositories that nothing was learned from.

It shows no miss, so that nobody tunes on them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from math import sqrt
from pathlib import Path
from typing import Any

from training.transcripts import Row, clone_of, kept_aside, lay_out, read_table

Key = tuple[str, str]
Mark = tuple[str, Row, bool]
"""A measure, the turn that it counts, and whether that is an error."""

MEASURES = ("Wrong closes", "Wrong refusals", "Sent back", "Not owed", "Not listed")
_STOPS = ("needs_input", "declined", "run_failed")
_AT, _LATER = "2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z"


def reactor(folder: Path, *words: object) -> str:
    command = [sys.executable, "-m", "adapters.cli", *map(str, words)]
    home = os.environ | {"REACTOR_HOME": str(folder.with_name("home"))}
    return subprocess.run(command, env=home, stdout=subprocess.PIPE, text=True, check=True).stdout


def by_turn(report: dict[str, Any]) -> dict[Key, Any]:
    return {(work["thread"], work["message"]): work for work in reversed(report["obligations"])}


def verdict_marks(folder: Path, labels: dict[Key, Row]) -> Iterator[Mark]:
    """Each turn stands alone here, so that no later turn can mend its verdict."""
    turns: dict[Key, dict[str, Any]] = defaultdict(dict)
    for line in filter(None, reactor(folder, "export", "--from", folder).split("\n")):
        signal = json.loads(line) | {"source": "alone", "at": _AT}
        turns[signal["thread"], signal.get("message")][signal["kind"]] = signal
    alone = folder.with_name("alone.jsonl")
    with alone.open("w") as file:
        for turn in (turn for turn in turns.values() if "received" in turn):
            asked = turn["received"] | {"continues": False, "expects_reply": True}
            print(
                *map(json.dumps, filter(None, (asked, turn.get("answered")))), sep="\n", file=file
            )
    works = by_turn(json.loads(reactor(folder, "readback", alone, "--json", "--at", _LATER)))
    for key, row in labels.items():
        answer, verdict = turns[key].get("answered", {}), works.get(key, {}).get("verdict")
        has_ended = answer.get("text") and answer.get("ending", "finished") == "finished"
        if not (verdict and has_ended) or row["reply"] == "silent":
            continue
        is_answer, is_accepted = row["reply"] == "answer", verdict["outcome"] == "accepted"
        if row["request"] != "none":
            yield "Wrong refusals" if is_answer else "Wrong closes", row, is_answer != is_accepted
        if row["reply"] in ("answer", "question", "failed"):
            yield "Sent back", row, verdict.get("error") not in (None, *_STOPS)


def list_marks(folder: Path, labels: dict[Key, Row]) -> Iterator[Mark]:
    """Turns that continue one another are one piece of work."""
    report = json.loads(reactor(folder, "readback", folder, "--json"))
    works = by_turn(report)
    first = {key: work["continues"] or work["id"] for key, work in works.items()}
    listed = {finding["obligation"] for finding in report["findings"] if finding["problem"]}
    owed = {first.get(key) for key, row in labels.items() if row["owed"]}
    for key, row in labels.items():
        if key in works and works[key]["id"] in listed:
            yield "Not owed", row, first[key] not in owed
        if row["owed"]:
            yield "Not listed", row, first.get(key) not in listed


def share(errors: list[bool]) -> str:
    """With Wilson's 95% interval."""
    if not errors:
        return "none to count"
    count, rate, z = len(errors), sum(errors) / len(errors), 1.96
    middle = (rate + z * z / 2 / count) / (1 + z * z / count)
    reach = z * sqrt(rate * (1 - rate) / count + (z / 2 / count) ** 2) / (1 + z * z / count)
    return f"{sum(errors)} of {count}, {rate:.1%} ({middle - reach:z.0%} to {middle + reach:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("clones", type=Path, help="where the repositories are, or will be cloned")
    clones, marks, labelled = parser.parse_args().clones, [], read_table("labels.tsv")
    for origin in sorted(kept_aside()):
        labels = {(r["thread"], r["message"]): r for r in labelled if r["origin"] == origin}
        files = {row["blob"]: row for row in labels.values()}
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "transcripts")).mkdir()
            lay_out(clone_of(origin, clones), list(files.values()), folder)
            marks += [*verdict_marks(folder, labels), *list_marks(folder, labels)]
    print("| | All | English | Other or mixed |\n|---|---|---|---|")
    for measure in MEASURES:
        own = [(row["language"] == "en", is_error) for m, row, is_error in marks if m == measure]
        parts = ([e for english, e in own if english in kept] for kept in ((0, 1), (1,), (0,)))
        print("|", measure, *(f"| {share(part)}" for part in parts), "|")


if __name__ == "__main__":
    main()
