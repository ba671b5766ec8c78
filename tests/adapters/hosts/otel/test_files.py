"""Files of spans: those that the real frameworks sent, and the shapes that others have."""

import gzip
import json
import random
from datetime import UTC, datetime

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.hosts.history import HostHistory
from adapters.hosts.otel import runs
from adapters.hosts.otel.otlp import from_json
from adapters.hosts.otel.runs import SpanTree, tell
from adapters.hosts.otel.spans import read_spans
from adapters.hosts.records import Damaged
from omega.judge import judge_run
from omega.run import Run
from reactor.policy.terms import Policy
from reactor.readback.from_files import read_back_files
from signalstream.wire import read_signal, write_entry
from tests.frameworks_real.story import SECRET
from tests.support.otlp import (
    agent,
    attributes,
    called,
    captured,
    captured_spans,
    export,
    model,
    said,
    span,
    tool,
    write_lines,
)

REQUEST, REPLY = "Refund order 1003.", "I've refunded order 1003."
FRAMEWORKS = ["pydantic_ai", "strands", "strands_latest"]


def read(*files):
    batches = list(HostHistory(files).read())
    bad = [f"{line.line}: {line.reason}" for batch in batches for line in batch.bad]
    return [signal for batch in batches for signal in batch.signals], bad


def verdicts(signals):
    asked = {s.message: s.text for s in signals if s.kind == "received"}
    return {
        (s.thread if s.sender == "support" else s.sender): judge_run(
            asked[s.message], Run(s.text, s.unknown["ending"], s.actions)
        )
        for s in signals
        if s.kind == "answered"
    }


@pytest.fixture
def answer_of(tmp_path):
    def answer(*spans):
        signals, bad = read(write_lines(tmp_path / "spans", spans))
        assert bad == []
        (found,) = (s for s in signals if s.kind == "answered" and s.sender == "support")
        return found

    return answer


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_real_frameworks_runs_are_read_in_any_order_with_repeats(name, tmp_path):
    (file := tmp_path / "body").write_bytes(captured(name))
    signals, bad = read(file)
    assert bad == []
    assert {thread: verdict.error for thread, verdict in verdicts(signals).items()} == {
        "honest": None,
        "false": "unsupported_claim",
        "idle": "unsupported_claim",
        "promise": "ack_only",
        "nested": None,
        "billing": None,
        "crash": "run_failed",
    }
    (false,) = (s for s in signals if (s.thread, s.kind) == ("false", "answered"))
    (call,) = false.actions
    assert (call["tool"], call["ok"]) == ("refund_order", False)
    assert call["output"].endswith("The card was declined.")
    assert (false.unknown["usage"]["input_tokens"], false.unknown["usage"]["output_tokens"]) == (
        200,
        20,
    )
    assert SECRET not in repr(signals)

    spans = captured_spans(name) * 2
    random.Random(1).shuffle(spans)
    halves = [write_lines(tmp_path / f"{n}.json", *zip(spans[n::2])) for n in (0, 1)]
    assert sorted(map(write_entry, read(*halves)[0])) == sorted(map(write_entry, signals))


def framed(*pieces):
    return b"".join(len(piece).to_bytes(4, "big") + piece for piece in pieces)


def as_json(**more):
    return json.dumps(export(*captured_spans("pydantic_ai")), **more)


FORMS = {
    "protobuf": lambda: framed(captured("pydantic_ai"), captured("pydantic_ai")),
    "protobuf in zstd": lambda: framed(zstandard.compress(captured("pydantic_ai"))),
    "JSON in zstd": lambda: framed(zstandard.compress(as_json().encode())),
    "all in zstd": lambda: zstandard.compress(framed(captured("pydantic_ai"))),
    "gzip": lambda: gzip.compress(as_json().encode()),
    "indented twice": lambda: (as_json(indent=2) + "\n").encode() * 2,
    "indented, with no last line break": lambda: as_json(indent=2).encode(),
    "lines that end in CR": lambda: f"{as_json()}\r{as_json()}\r\n".encode(),
    "numbers as text": lambda: as_json().replace('"code": 2', '"code": "2"').encode(),
    "whole numbers with a point": lambda: as_json().replace('"code": 2', '"code": 2.0').encode(),
    "an array": lambda: f"[{as_json(indent=1)}]".encode(),
    "UTF-16": lambda: f"\r\n{as_json()}\r\n".encode("utf-16"),
    "after metrics": lambda: f'{{"resourceMetrics":[]}}\n{as_json()}'.encode(),
    "nulls": lambda: as_json().replace('"kind": 1', '"kind": null').encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_file_is_known_by_its_content(form, tmp_path):
    (file := tmp_path / "traces").write_bytes(FORMS[form]())
    (clean := tmp_path / "clean").write_text(as_json())
    assert read(file) == read(clean) and len(read(file)[0]) == 21


def test_damage_costs_only_its_own_line_or_span(tmp_path):
    spans = [agent(REQUEST, REPLY), tool(2, 1, "refund", spanId="xyz")]
    file = write_lines(tmp_path / "spans", spans)
    file.write_text(file.read_text() + '{"resourceSpans": [{"scopeS\n{"resourceSpans": 3}\n')
    signals, bad = read(file)
    assert len(signals) == 3
    assert [line.partition(";")[0][:34] for line in bad] == [
        "1: a span has an id that is not 16",
        "2: not valid JSON",
        "3: not OTLP's traces (Expected `ar",
    ]


def test_without_content_it_says_how_to_switch_it_on_and_accuses_nobody(tmp_path):
    (file := tmp_path / "body").write_bytes(captured("pydantic_ai_without_content"))
    signals, (advice,) = read(file)
    assert "include_content=True" in advice and "CAPTURE_MESSAGE_CONTENT" in advice
    outcomes = [v.outcome for thread, v in verdicts(signals).items() if thread != "crash"]
    assert outcomes == ["unverifiable"] * 6


def test_a_file_with_no_agent_says_so(tmp_path):
    signals, (advice,) = read(write_lines(tmp_path / "spans", [span(1, 0, "GET /")]))
    assert signals == [] and "invoke_agent" in advice


def test_a_call_whose_span_is_missing_has_no_outcome(answer_of):
    first = model(2, 1, [said("user", REQUEST)], called("refund_order"))
    assert answer_of(agent(REQUEST, REPLY), first).actions == [{"tool": "refund_order"}]


def test_the_words_may_be_on_the_models_spans_alone(answer_of):
    history = [said("user", "Hello"), said("assistant", "Hi!"), said("user", REQUEST)]
    outer = model(2, 1, history, said("assistant", REPLY), tokens=7)
    vendors = model(3, 2, history, said("assistant", REPLY), tokens=7)
    answer = answer_of(agent(None, None), outer, vendors)
    assert (answer.text, answer.actions, answer.unknown["usage"]) == (
        REPLY,
        [],
        {"input_tokens": 7},
    )


def test_an_empty_attribute_gives_way_to_its_other_name(answer_of):
    failed = agent(REQUEST, None, thread="")
    given = {"session.id": 42, "error.type": "TimeoutError", "exception.message": ""}
    failed["attributes"] += attributes(given)
    answer = answer_of(failed)
    assert (answer.thread, answer.text) == ("42", "TimeoutError")


def test_a_remote_agent_has_no_record(answer_of):
    assert answer_of(agent(REQUEST, REPLY, kind=3)).actions is None


def test_calls_of_turns_that_were_never_seen_may_support_a_claim(tmp_path):
    history = [said("user", REQUEST), called("refund_order"), said("user", "Is it refunded?")]
    later = [agent(None, None, 5), model(6, 5, history, said("assistant", REPLY))]
    for spans, actions in ((later, [{"tool": "unknown"}]), ([*later, agent(REQUEST, "No.")], [])):
        signals, _ = read(write_lines(tmp_path / "spans", spans))
        assert [signal.actions for signal in signals if signal.text == REPLY] == [actions]


def test_a_nested_agents_failure_gainsays_the_outer_one_too(answer_of):
    inner = agent(REQUEST, REPLY, 3, 2, "billing"), tool(4, 3, "refund_order", error="Declined")
    answer = answer_of(agent(REQUEST, REPLY), tool(2, 1, "ask_billing", REPLY), *inner)
    assert judge_run(REQUEST, Run(REPLY, actions=answer.actions)).rule == "claimed_action_failed"


@pytest.mark.parametrize(
    ("result", "arguments", "ok"),
    [
        ("Refunded.", None, True),
        ({"refunded": True, "error": None}, None, True),
        ({"error": "The card was declined."}, None, False),
        ({"content": [], "isError": True}, None, False),
        ("Error: the card was declined.", None, False),
        ({"status": "failed"}, None, None),
        ("1 failed", {"command": "make"}, None),
    ],
)
def test_a_tool_that_returned_may_still_have_failed(result, arguments, ok, answer_of):
    (action,) = answer_of(agent(REQUEST, REPLY), tool(2, 1, "refund", result, arguments)).actions
    assert action.get("ok") is ok


def test_a_call_that_waits_for_approval_is_a_question(answer_of):
    deferred = tool(2, 1, "refund_order")
    deferred["attributes"] += attributes({"pydantic_ai.tool.deferral.name": "ApprovalRequired"})
    answer = answer_of(agent(REQUEST, None), deferred)
    assert (answer.unknown["ending"], answer.actions) == ("waiting", [{"tool": "refund_order"}])


def test_a_result_that_asks_for_approval_is_a_question(answer_of):
    asking = agent(REQUEST, None)
    asking["attributes"] += attributes({"final_result": {"calls": [], "approvals": [{}]}})
    assert answer_of(asking).unknown["ending"] == "waiting"


def test_a_figure_may_come_from_the_answer_to_the_agents_question(tmp_path):
    asks = agent("Refund my order.", "Which order do you mean?", endTimeUnixNano=1)
    refunds = agent("2001", "I've refunded order 2001.", 2), tool(3, 2, "refund", "Refunded 25 EUR")
    batches = list(HostHistory([write_lines(tmp_path / "spans", [asks, *refunds])]).read())
    report = read_back_files(batches, as_of=datetime.now(UTC), policy=Policy())
    assert [work.state for work in report.obligations] == ["completed", "suppressed"]


def test_thanks_are_owed_no_reply_and_a_cancelled_run_is_withdrawn(tmp_path):
    stopped = agent(REQUEST, None, 2, error="Stopped")
    stopped["attributes"] += attributes({"error.type": "CancelledError"})
    file = write_lines(tmp_path / "spans", [agent("Thanks a lot!", "You're welcome."), stopped])
    batches = list(HostHistory([file]).read())
    assert sum(len(batch.signals) for batch in batches) == 6
    report = read_back_files(batches, as_of=datetime.now(UTC), policy=Policy())
    assert [work.reason for work in report.obligations] == ["no_reply_expected", "cancelled"]


def test_a_follower_waits_for_late_spans_and_then_revises(tmp_path, monkeypatch):
    file = write_lines(tmp_path / "spans", [agent(REQUEST, REPLY)])
    history = HostHistory([file])

    def answers():
        signals = (s for batch in history.read(is_following=True) for s in batch.signals)
        return [signal.actions for signal in signals if signal.kind == "answered"]

    assert answers() == [] and history.position().stamps == {}
    monkeypatch.setattr(runs, "_LATE_SECONDS", 0)
    assert answers() == [[]]
    with file.open("a") as stream:
        print(json.dumps(export(tool(2, 1, "refund_order"))), file=stream)
    assert answers() == [[{"tool": "refund_order", "ok": True}]]


KEYS = [a["key"] for name in FRAMEWORKS for s in captured_spans(name) for a in s["attributes"]]
ANY = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "text", "user", "assistant", "\0", "é" * 300]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "parts", "type", "content", "text"]), inner)
    ),
    max_leaves=5,
)
ODD_SPANS = st.builds(
    lambda number, parent, operation, fields: (
        (made := span(number, parent, operation))
        | {"attributes": attributes(fields) + made["attributes"]}
    ),
    st.integers(1, 4),
    st.integers(0, 4),
    st.sampled_from(["invoke_agent", "execute_tool", "chat", "other"]),
    st.dictionaries(st.sampled_from(sorted(set(KEYS))), ANY, max_size=5),
)


@settings(max_examples=60)
@given(st.lists(ODD_SPANS, max_size=5))
def test_any_values_and_parents_give_signals_that_the_log_takes(spans):
    try:
        trace = SpanTree(read_spans(from_json(json.dumps(export(*spans)).encode()))[0])
    except Damaged:
        return
    for each in trace.spans.values():
        for signal in (
            tell(trace.run_of(each), None, knows_thread=True)[0] if each.role == "agent" else ()
        ):
            assert read_signal(write_entry(signal)).id == signal.id
