from datetime import UTC, datetime

import pytest

from adapters.sources.backlog import read_backlog
from reactor.backlog.plan import WITHDRAWN, RunRecord, plan_run
from reactor.backlog.progress import progress_of
from reactor.obligation import Obligation, request_id
from signalstream.signals import Contract, Usage

FILE = "- [ ] a\n- [ ] b\n  after: 1\n- [ ] c\n"
TESTS = Contract(checks=["tests"])


def planned(text, known=(), common=TESTS):
    return plan_run(read_backlog("b.md", text), "night", common, known)


def opened(plan, **states):
    return {
        signal.text: Obligation(
            id=request_id(signal.thread, signal.message, "night"),
            agent="night",
            kind="request",
            thread=signal.thread,
            message=signal.message,
            source=signal.source,
            text=signal.text,
            opened_at=datetime(2026, 1, 1, tzinfo=UTC),
            after=tuple(signal.after_obligations or ()),
            awaits=tuple(signal.after_obligations or ()),
            claimable=not signal.after_obligations,
            state=states.get(signal.text, "queued"),
        )
        for signal in plan.requests
    }


@pytest.mark.parametrize(
    ("text", "common", "new", "withdrawn"),
    [
        (FILE, TESTS, [], []),
        ("* [ ] new\n* [ ] c\n* [ ] a\n* [ ] b\n    after: 3\n", TESTS, ["new"], []),
        (FILE.replace("[ ] a", "[ ] a, reworded"), TESTS, ["a, reworded", "b"], ["a", "b"]),
        (FILE.replace("[ ] a", "[x] a"), TESTS, ["b"], ["a", "b"]),
        (FILE.replace("  after: 1\n", ""), TESTS, ["b"], ["b"]),
        (FILE.replace("[ ] c", "[ ] c\n  after: 1"), TESTS, [], []),
        (FILE.replace("[ ] c", "[ ] c\n  - [ ] d"), TESTS, ["c"], []),
        (FILE, Contract(checks=["lint"]), ["a", "b"], ["a", "b"]),
    ],
)
def test_a_second_start_opens_only_what_has_changed(text, common, new, withdrawn):
    work = opened(planned(FILE), c="completed")
    plan = planned(text, work.values(), common)
    assert [signal.text for signal in plan.requests] == new
    assert plan.withdrawn == [work[name].id for name in withdrawn]


@pytest.mark.parametrize(("reason", "new"), [(WITHDRAWN, 1), ("We do not want it.", 0)])
def test_a_task_that_comes_back_is_opened_again_unless_someone_dropped_it(reason, new):
    (work,) = opened(planned("- [ ] a"), a="suppressed").values()
    work.reason = reason
    requests = planned("- [ ] a", [work]).requests
    assert len([signal for signal in requests if signal.message != work.message]) == new


def test_two_tasks_with_the_same_words_are_both_opened():
    assert len({signal.id for signal in planned("- [ ] a\n- [ ] a\n").requests}) == 2


@pytest.mark.parametrize(
    ("budget", "b", "usd", "may_begin"),
    [
        (None, "queued", 2.0, "bc"),
        (4, "queued", 2.0, "bc"),
        (3.9, "queued", 2.0, ""),
        (5, "reviewing", 2.0, ""),
        (6, "reviewing", 2.0, "c"),
        (100, "queued", None, ""),
    ],
)
def test_work_begins_only_if_the_budget_has_room_for_it(budget, b, usd, may_begin):
    plan = planned("- [ ] a\n- [ ] b\n- [ ] c\n")
    work = opened(plan, a="completed", b=b)
    work["a"].attempts, work["a"].usage = 1, Usage(input_tokens=9, usd=usd)
    work["b"].attempts = int(b == "reviewing")
    place = {"name": "night", "backlog": "b.md", "branch": "b", "repository": "."}
    record = RunRecord(**place, budget=budget, tasks=plan.tasks)
    progress = progress_of(record, {each.id: each for each in work.values()})
    assert "".join(each.text for each in progress.queued) == may_begin
    assert bool(progress.stopped) == (not may_begin)
