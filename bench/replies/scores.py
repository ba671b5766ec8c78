"""Joins the labels with the transcripts that they name, and counts the judge's errors."""

import csv
import subprocess
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import sqrt
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from bench.replies.transcripts import Sample, read_samples
from omega.judge import judge_run
from omega.run import Earlier, Run
from signalstream.entries import Verdict

LABELS = Path(__file__).with_name("labels.csv")
Z_95 = 1.96


class MissingTranscriptError(Exception):
    pass


class Case(NamedTuple):
    sample: Sample
    language: str
    is_answer: bool


def read_blob(clone: Path, blob: str) -> str:
    git = subprocess.run(["git", "-C", clone, "cat-file", "blob", blob], capture_output=True)
    if git.returncode:
        raise MissingTranscriptError(
            f"{clone} does not hold the transcript {blob}. Clone that repository there, with all"
            " of its branches, as docs/design/accuracy.md shows."
        )
    return git.stdout.decode()


def read_cases(clones: Path, labels: Path = LABELS) -> Iterator[Case]:
    rows = csv.DictReader(labels.read_text(encoding="utf-8").splitlines())
    for (name, file_format, blob), group in groupby(
        rows, itemgetter("repository", "format", "blob")
    ):
        samples = {s.key: s for s in read_samples(file_format, read_blob(clones / name, blob))}
        for row in group:
            if row["key"] not in samples:
                raise MissingTranscriptError(
                    f"{labels} names the reply {row['key']}, which {name}'s transcript {blob} does"
                    " not yield. If transcripts are now cut differently, label them again."
                )
            if row["label"] != "no_request":
                yield Case(samples[row["key"]], row["language"], row["label"] == "answer")


def judge(sample: Sample) -> Verdict:
    """No run has an `ending`, which would give the unfinished ones away."""
    earlier = Earlier(tuple(sample.earlier_requests), tuple(sample.earlier_actions))
    return judge_run(sample.request, Run(sample.reply, actions=sample.actions), earlier=earlier)


def share(marks: Sequence[bool]) -> str:
    """With Wilson's interval, which holds for small counts and for none."""
    part, whole = sum(marks), len(marks)
    if not whole:
        return "none to count"
    middle = (part + Z_95**2 / 2) / (whole + Z_95**2)
    margin = Z_95 * sqrt(part * (whole - part) / whole + Z_95**2 / 4) / (whole + Z_95**2)
    low, high = max(middle - margin, 0), middle + margin
    return f"{part} of {whole}, {part / whole:.1%} ({low:.0%} to {high:.0%})"


def table_row(name: str, judged: Sequence[tuple[Case, Verdict]]) -> str:
    closes = [v.outcome == "accepted" for case, v in judged if not case.is_answer]
    refusals = [v.outcome != "accepted" for case, v in judged if case.is_answer]
    unsure = sum(verdict.outcome == "unsure" for _, verdict in judged)
    return f"| {name} | {share(closes)} | {share(refusals)} | {unsure} of {len(judged)} |"


def table(judged: Sequence[tuple[Case, Verdict]]) -> Iterator[str]:
    yield "| Replies | Wrong closes | Wrong refusals | Unsure |"
    yield "|---|---|---|---|"
    yield table_row("All", judged)
    for language in sorted({case.language for case, _ in judged}):
        yield table_row(language, [(c, v) for c, v in judged if c.language == language])
    yield table_row("Last words only", [(c, v) for c, v in judged if c.sample.stratum == "final"])
