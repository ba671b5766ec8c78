import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from omega.learned.recent import Recent
from omega.replies import model
from reactor.fold import fold
from reactor.obligation import request_id
from reactor.policy.terms import Policy
from reactor.readback import from_files
from reactor.readback.batch import Batch
from signalstream.wire import read_signal
from tests.support.signals import asked, replied, tangled_history
from tests.support.sources import from_bytes

NOON = datetime(2026, 3, 17, 12, tzinfo=UTC)


def read_back(*inputs, as_of=NOON, **options):
    def batches():
        for number, lines in enumerate(inputs):
            for start in range(0, len(lines), 1 if len(lines) > 100 else 100):
                yield number, lines[start : start + (1 if len(lines) > 100 else 100)]

    def text(lines):
        return "\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines).encode()

    read = (b for n, lines in batches() for b in from_bytes(text(lines), f"f{n}"))
    return from_files.read_back_files(read, as_of=as_of, policy=Policy(), **options)


def at(minute):
    return (NOON + timedelta(minutes=minute)).isoformat()


@pytest.mark.slow
@pytest.mark.parametrize("order", ["sorted", "reversed", "shuffled"])
def test_spooling_and_forgetting_change_nothing(monkeypatch, order):
    signals = list(tangled_history(7, 800))
    for signal in signals[400:]:
        signal["thread"] += "-later"
    now = datetime.now(UTC) + timedelta(hours=3)
    whole = read_back(signals, as_of=now)
    monkeypatch.setattr(from_files, "_RUN", 37)
    monkeypatch.setattr(from_files, "_CHUNK", 11)
    if order != "sorted":
        signals.reverse() if order == "reversed" else random.Random(1).shuffle(signals)
    pieces = read_back(signals + signals[:50], as_of=now)
    # A revision counts steps, and an answer that precedes its request can add some.
    for work in (*pieces.obligations, *whole.obligations):
        work.revision = 0
    assert pieces.obligations == whole.obligations
    assert (pieces.summary.signals, pieces.summary.duplicates) == (800, 50)


@pytest.mark.slow
@pytest.mark.parametrize("twist", [None, "an id in two threads", "too many orphans"])
def test_a_readback_in_several_processes_is_the_same(monkeypatch, twist):
    signals = [*tangled_history(8, 900)]
    signals += [replied(f"o{n}", thread=f"o{n}", at=signals[0]["at"]) for n in range(30)]
    signals += [asked(f"s{n}", thread=f"s{n}", at=signals[0]["at"]) for n in range(12)]
    signals += [*signals[:40], signals[50] | {"text": "A conflict in its own thread"}]
    if twist == "an id in two threads":
        signals += [signals[0] | {"thread": f"other{n}"} for n in range(30)]
    if twist == "too many orphans":
        monkeypatch.setattr(from_files, "MAX_ORPHANS", 25)
        monkeypatch.setattr(fold, "MAX_ORPHANS", 25)
    now = datetime.now(UTC) + timedelta(hours=3)
    whole = read_back(signals, as_of=now)
    monkeypatch.setattr(from_files, "_WORTH_SPLITTING", 0)
    monkeypatch.setattr(from_files, "cores", lambda: 3)
    split = read_back(signals, as_of=now, summary=True)
    assert (split.summary, split.rejected) == (whole.summary, whole.rejected)
    assert split.evidence == whole.evidence
    listed = read_back(signals, as_of=now)
    assert (listed.obligations, listed.pasts) == (whole.obligations, whole.pasts)


FAILED_RUN = {"actions": [{"tool": "bash", "command": "pytest", "ok": False}]}


@pytest.mark.parametrize(("record", "completed"), [({}, 1), (FAILED_RUN, 0)])
def test_a_summary_weighs_a_claim_wherever_a_record_could_refuse_it(record, completed):
    request = asked("m", "Why does the import fail?", at=at(-2))
    text = "The parser dropped the last row. All the tests pass."
    signals = [request, replied("m", text, at=at(-1), **record)]
    summary = read_back(signals, summary=True).summary
    assert (summary, summary.completed) == (read_back(signals).summary, completed)


def test_sources_that_number_their_signals_alike_are_still_shared_out(monkeypatch):
    signals = [asked("1", thread=f"t{n}", source=f"app{n}", at=at(-5)) for n in range(40)]
    shared_out = []
    monkeypatch.setattr(from_files, "_WORTH_SPLITTING", 0)
    monkeypatch.setattr(from_files, "cores", lambda: 2)
    monkeypatch.setattr(from_files, "can_fork", lambda: True)
    monkeypatch.setattr(from_files, "_in_parts", lambda _, sorters: shared_out.append(len(sorters)))
    summary = read_back([*signals, signals[0]], summary=True).summary
    assert (shared_out, summary.signals, summary.duplicates) == ([2], 40, 1)


def test_requests_that_are_answered_much_later_are_read_together(monkeypatch):
    batches, read_requests = [], model.read_requests

    def read(texts):
        batches.append(len(texts))
        return read_requests(texts)

    monkeypatch.setattr(model, "read_requests", Recent(read))
    monkeypatch.setattr(from_files, "_CHUNK", 20)
    asks = [asked(f"m{n}", f"Which port has host {n}?", at=at(-9)) for n in range(20)]
    read_back([*asks, *(replied(f"m{n}", at=at(-1)) for n in range(20))], summary=True)
    assert batches == [20]


def test_ties_keep_the_input_order_across_files():
    question, answer = asked("m", at=at(-1)), replied(None, at=at(-1))
    assert read_back([question], [answer]).summary.completed == 1
    assert read_back([answer], [question]).summary.completed == 0


def test_a_line_with_no_time_takes_the_one_before():
    report = read_back([asked("m", at=at(-30)), replied("m", None, kind="ack_received")])
    assert report.obligations[0].acked_at == NOON - timedelta(minutes=30)


def test_later_lines_count_nowhere():
    report = read_back([asked("m", at=at(0)), asked("m", "Other", at=at(1)), replied("m")])
    assert (report.summary.signals, report.summary.rejected, report.summary.open) == (1, 0, 1)


def test_bad_lines_and_conflicts_are_listed_by_file_and_line():
    report = read_back([asked("m"), "", "{"], ["", asked("m", "Other"), "nope"], summary=True)
    assert [(bad.file, bad.line) for bad in report.rejected] == [("f0", 3), ("f1", 2), ("f1", 3)]
    assert report.rejected[1].reason.startswith("id_conflict")
    assert not report.obligations


def test_nothing_to_read_is_an_empty_report():
    assert read_back([]).obligations == []


@pytest.mark.parametrize("summary", [False, True])
def test_work_that_ended_long_before_is_still_known_to_what_waits_for_it(summary):
    def signal(number, kind="received", **more):
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number + (kind == "answered") / 2)
        route = {"from": "u", "to": "a"} if kind == "received" else {"from": "a", "to": "u"}
        text = "Which port?" if kind == "received" else "It is 8443."
        fields = {"kind": kind, "thread": f"t{number}", "message": "m", "at": at.isoformat()}
        return read_signal(json.dumps(fields | route | {"text": text} | more).encode())

    signals = [signal(n, kind) for n in range(600) for kind in ("received", "answered")]
    signals += [
        signal(600, after_obligations=[request_id("t0", "m", "a")]),
        signal(600, "answered"),
    ]
    batch = Batch("file", signals, list(range(len(signals))))
    found = from_files.read_back_files(
        [batch], as_of=datetime.now(UTC), policy=Policy(), summary=summary
    )
    assert (found.summary.completed, found.summary.open) == (601, 0)
