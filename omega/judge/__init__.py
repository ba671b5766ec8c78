"""The judge. Every way of answering calls it, so a run gets the same verdict by each."""

from omega.judge.endings import Declared, declared_ending
from omega.judge.gates import CheckWanted, Submission, Work, decide, decide_on_words, judge_run
from omega.judge.second_judge import Decision, Opinion, SecondJudge, is_close_call, with_opinion
from omega.judge.unwrapping import unwrap

__all__ = [
    "CheckWanted",
    "Decision",
    "Declared",
    "Opinion",
    "SecondJudge",
    "Submission",
    "Work",
    "decide",
    "decide_on_words",
    "declared_ending",
    "is_close_call",
    "judge_run",
    "unwrap",
    "with_opinion",
]
