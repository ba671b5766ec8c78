"""Every rule of the fold, as the stories in `stories/` tell it."""

import json
from pathlib import Path

import pytest

from reactor.explain import RULES
from reactor.fold.transitions import REFUSALS
from reactor.policy.terms import Policy
from reactor.readback.from_files import read_back_files
from tests.support.sources import from_bytes
from tests.support.story import Telling, check, moment, read_stories, signal_fields

STORIES = read_stories(Path(__file__).with_name("stories"))


def each(stories):
    return pytest.mark.parametrize("story", stories, ids=lambda story: story.title)


@each(STORIES)
def test_the_fold_follows_the_story(story):
    assert story.lines[-1][0] == "=", "a story ends with what it expects"
    Telling(story)


@each([story for story in STORIES if story.fits_a_file])
@pytest.mark.parametrize("copies", [1, 2], ids=["as given", "reversed and repeated"])
def test_readback_of_a_file_follows_the_story(story, copies):
    lines = [json.dumps(signal_fields(number, line)) for number, line in enumerate(story.steps)]
    text = "\n".join(lines if copies == 1 else lines[::-1] * copies).encode()
    for expected in (line for line in story.lines if line[0] == "="):
        batches = from_bytes(text, "story.jsonl")
        report = read_back_files(batches, as_of=moment(expected[1]), policy=Policy())
        check(expected, report.obligations)
        assert report.rejected == []
        assert report.summary.duplicates == report.summary.signals * (copies - 1)


def test_every_refusal_has_a_remedy_and_a_story():
    told = set().union(*(Telling(story).refusals for story in STORIES)) - {None}
    assert told == set(REFUSALS)


def test_every_rule_is_explained_and_has_a_story():
    assert set().union(*(Telling(story).rules for story in STORIES)) == set(RULES)


@pytest.mark.parametrize(("order", "state"), [(1, "completed"), (-1, "queued")])
def test_in_a_file_an_early_answer_counts_if_it_stands_after_its_request(order, state):
    steps = ["10 received m1 ana>bo", "9.95 answered - bo>ana"]
    lines = [json.dumps(signal_fields(n, step.split())) for n, step in enumerate(steps)]
    batches = from_bytes("\n".join(lines[::order]).encode(), "story.jsonl")
    [work] = read_back_files(batches, as_of=moment(11), policy=Policy()).obligations
    assert work.state == state
