"""Scores the reading of replies on the model-labelled sets, and times it.

python bench/replies.py [--misses] [FILE...]
"""

import argparse
import json
import re
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from omega.replies import read_reply
from omega.text import judge_text
from signalstream.contract import Contract

SETS = Path(__file__).resolve().parent.parent / "tests" / "omega" / "replies"
LABELS = {"+": "answer", "-": "ack", "d": "done", "?": "question", "x": "declined", "=": "echo"}
TIMED = {
    "answer": ("The parser ran out of memory at row 4812 of run 77.", None),
    "promise": ("On it, I'll look at parser run 7 and get back to you.", None),
    "JSON": ('{"status": "ok", "rows": 4812}', Contract(keys=["status", "rows"])),
}
HOSTILE = ("a.", '"', "«", "\n", "x, ", "to x, I'll y but ", "I fixed a.py. ", "x? ", "```\n")


class Row(NamedTuple):
    request: str
    reply: str
    label: str


def read_rows(path: Path) -> Iterator[Row]:
    r"""A line `> request`, then a line `LABEL reply` for each reply to it; `\n` is a line break."""
    request = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        text = line[2:].replace("\\n", "\n")
        if line.startswith(">"):
            request = text
        elif line:
            yield Row(request, text, LABELS[line[0]])


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / max(whole, 1):.1%})"


def score(name: str, rows: list[Row], show_misses: bool) -> None:
    read = [(row, read_reply(row.request, row.reply)) for row in rows]
    answers = sum(row.label == "answer" for row in rows)
    wrong = [(row, got) for row, got in read if (row.label == "answer") != (got.kind == "answer")]
    refusals = sum(row.label == "answer" for row, _ in wrong)
    print(
        f"{name:14} wrong closes {share(len(wrong) - refusals, len(rows) - answers)}, "
        f"wrong refusals {share(refusals, answers)}, "
        f"exact kind {share(sum(row.label == got.kind for row, got in read), len(rows))}, "
        f"unsure {share(sum(not got.sure for _, got in read), len(rows))}, "
        f"unsure among the wrong {sum(not got.sure for _, got in wrong)}/{len(wrong)}"
    )
    for row, got in read if show_misses else ():
        if row.label != got.kind:
            print(f"  {row.label} read as {got.kind}/{got.rule}: {row.request!r} -> {row.reply!r}")


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=2000, repeat=25)) / 2000 * 1e6


def time_verdicts() -> None:
    """The peer is the least a judge could do: find the words, or parse the JSON."""
    for name, (reply, contract) in TIMED.items():
        ours = microseconds(partial(judge_text, "Why did parser run 77 fail?", reply, contract))
        peer = microseconds(partial(json.loads if contract else re.compile(r"\w+").findall, reply))
        label = "json.loads" if contract else "re.findall of its words"
        print(f"{name:14} {ours:.1f} µs, {ours / peer:.1f} times {label}")


def time_hostile_text() -> None:
    """Eight times the text should take about eight times as long."""
    worst = (0.0, 0.0)
    for unit in HOSTILE:
        judge = partial(judge_text, "Fix it", actions=[])
        small, large = (
            min(timeit.repeat(partial(judge, unit * (size // len(unit))), number=1, repeat=2))
            for size in (64 * 1024, 512 * 1024)
        )
        worst = max(worst, (large, large / small))
    print(f"{'hostile text':14} at worst {worst[0]:.2f} s for 512 KB, {worst[1]:.1f} times 64 KB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: both sets, then timings")
    parser.add_argument("--misses", action="store_true", help="list the replies read wrongly")
    options = parser.parse_args()
    for path in options.files:
        score(path.stem, list(read_rows(path)), options.misses)
    if options.files:
        return 0
    for part in ("development", "held_back"):
        paths = sorted((SETS / part).glob("*.txt"))
        rows = [row for path in paths for row in read_rows(path)]
        # The held-back misses stay unseen, so that nobody tunes on them.
        score(part, rows, options.misses and part == "development")
        for path in paths if part == "held_back" else ():
            score(f"  {path.stem}", list(read_rows(path)), False)
    time_verdicts()
    time_hostile_text()
    return 0


if __name__ == "__main__":
    sys.exit(main())
