"""Scores the judge on real replies from repositories that it was not developed on, and times it."""

import argparse
import re
import statistics
import sys
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.replies.scores import MissingTranscriptError, judge, read_cases, table
from bench.replies.transcripts import Sample
from omega.judge import judge_run
from omega.run import Run

WORD = re.compile(r"\w+")
HOSTILE = (
    "a.",
    '"',
    "«",
    "\n",
    "x, ",
    "to x, I'll y but ",
    "I fixed a.py. ",
    "x? ",
    "```\n",
    "修正",
)


def seconds(call: Callable[[], object]) -> float:
    return timeit.timeit(call, number=1)


def time_replies(samples: Sequence[Sample]) -> str:
    """Each is timed once, so that no cache helps. The peer is the least that a judge could do."""
    ours = [seconds(partial(judge, sample)) for sample in samples]
    peer = sum(seconds(partial(WORD.findall, f"{s.request} {s.reply}")) for s in samples)
    length = statistics.mean(len(sample.reply) for sample in samples)
    return (
        f"A reply of {length:.0f} characters on average takes {statistics.mean(ours) * 1e3:.2f} ms,"
        f" {sum(ours) / peer:.1f} times as long as re.findall takes to find its words and the"
        " request's."
    )


def time_hostile_text() -> str:
    """Eight times the text should take at most about eight times as long."""
    worst = (0.0, 0.0)
    for unit in HOSTILE:
        runs = (Run(unit * (size // len(unit)), actions=[]) for size in (2**16, 2**19))
        small, large = (seconds(partial(judge_run, "Fix it", run)) for run in runs)
        worst = max(worst, (large, large / small))
    return (
        f"Half a million hostile characters take at worst {worst[0]:.2f} s,"
        f" {worst[1]:.1f} times as long as an eighth of them."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.replies", description=__doc__)
    parser.add_argument(
        "clones", type=Path, help="the folder of clones; see docs/design/accuracy.md"
    )
    try:
        cases = list(read_cases(parser.parse_args().clones))
    except MissingTranscriptError as error:
        parser.error(str(error))
    # The misses are never shown, so that nobody tunes on them.
    print(*table([(case, judge(case.sample)) for case in cases]), "", sep="\n")
    print(time_replies([case.sample for case in cases]), time_hostile_text(), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
