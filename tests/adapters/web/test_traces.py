"""`POST /v1/traces`, on a real port with a real reactor behind it."""

import gzip
import json
import zlib

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from adapters.hosts.otel import runs
from adapters.web import traces
from reactor import connect
from reactor.backup import back_up, restore
from reactor.client.bulk import logged_facts
from reactor.erasure.copies import Copies
from reactor.erasure.order import Order
from reactor.home import Home
from reactor.span_store import SpanRow, open_spans
from tests.frameworks_real.story import SECRET
from tests.support.cli import resident
from tests.support.otlp import (
    agent,
    assert_stories_are_judged,
    called,
    captured,
    export,
    judged,
    model,
    said,
    span,
    tool,
)
from tests.support.running import eventually

REQUEST, REPLY = "Refund order 1003.", "I've refunded order 1003."
PROTOBUF = {"content-type": "application/x-protobuf"}


@pytest.fixture
def send(http):
    async def send(*spans):
        response = await http.post("/v1/traces", json=export(*spans))
        assert (response.status_code, response.json()) == (200, {})

    return send


async def becomes(client, thread, *wanted):
    query = f"SELECT state, reason FROM obligations WHERE thread = '{thread}' ORDER BY opened_at"

    async def has_become():
        return [tuple(row.values()) for row in await client.sql(query)] == list(wanted)

    await eventually(has_become, 30)


async def test_a_real_export_is_judged_once_and_no_secret_is_stored(http, client, home):
    body, headers = gzip.compress(captured("pydantic_ai")), PROTOBUF | {"content-encoding": "gzip"}
    for _ in range(2):
        response = await http.post("/v1/traces", content=body, headers=headers)
        assert (response.status_code, response.content) == (200, b"")
        assert response.headers["content-type"] == PROTOBUF["content-type"]
    assert_stories_are_judged(await judged(client, 7))
    assert await client.sql("SELECT count(*) AS n FROM signals") == [{"n": 21}]
    stored = home.spans_file("main")
    assert b"Refunded 25.00 EUR" in stored.read_bytes() and stored.stat().st_mode & 0o077 == 0
    assert SECRET.encode() not in stored.read_bytes()


async def test_it_answers_as_the_specification_says(http, monkeypatch):
    async def refusal(body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"content-type": "application/json"} | headers
        response = await http.post("/v1/traces", content=body, headers=headers)
        if headers["content-type"] == PROTOBUF["content-type"]:
            return response.status_code, Status.FromString(response.content).message[:22]
        return response.status_code, response.json()["message"][:22]

    assert await refusal(b"{") == (400, "The body is not valid ")
    assert await refusal(b"\xff\xff", **PROTOBUF) == (400, "The body is not OTLP's")
    assert await refusal(b"{}", content_encoding="gzip") == (400, "The body is not whole ")
    cut = zlib.compress(b"{}")[:-4]
    assert await refusal(cut, content_encoding="deflate") == (400, "The body is not whole ")
    assert (await refusal(b"{}", content_type="text/plain"))[0] == 415
    assert (await refusal(b"{}", content_encoding="br"))[0] == 415
    assert await refusal(b"", authorization="", **PROTOBUF) == (401, "Send the token in REAC")
    assert (await http.post("/v1/traces", json={})).json() == {}

    partly = await http.post("/v1/traces", json=export(span(1, 0, "GET"), span(0, 0, "GET")))
    assert partly.json()["partialSuccess"]["rejectedSpans"] == "1"
    bare = captured("pydantic_ai_without_content")
    response = await http.post("/v1/traces", content=bare, headers=PROTOBUF)
    warning = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert warning.rejected_spans == 0 and "include_content=True" in warning.error_message

    monkeypatch.setattr(traces, "MAX_EXPORT_BYTES", 1000)
    assert (await refusal(gzip.compress(b" " * 2000), content_encoding="gzip"))[0] == 413


async def test_a_late_span_is_waited_for_and_a_later_one_revises_the_verdict(
    send, client, monkeypatch
):
    await send(agent(REQUEST, REPLY))
    assert await client.sql("FROM obligations") == []
    asks = model(2, 1, [said("user", REQUEST)], called("refund_order"))
    ends = model(4, 1, [said("user", REQUEST), called("refund_order")], said("assistant", REPLY))
    await send(tool(3, 1, "refund_order"), asks, ends)
    await becomes(client, "t1", ("completed", None))

    monkeypatch.setattr(runs, "_LATE_SECONDS", 0)
    await send(agent(REQUEST, REPLY, 10, thread="cleared"))
    await becomes(client, "cleared", ("queued", "unsupported_claim"))
    await send(tool(12, 11, "refund_order"))
    await send(span(11, 10, "a step between them"))
    await becomes(client, "cleared", ("completed", None))

    asks = model(21, 20, [said("user", REQUEST)], called("refund_order"))
    await send(agent(REQUEST, REPLY, 20, thread="caught"), asks)
    await becomes(client, "caught", ("completed", None))
    await send(tool(22, 20, "refund_order", error="Declined"))
    await becomes(client, "caught", ("completed", None), ("queued", "unsupported_claim"))


async def test_a_turn_that_overtakes_the_one_before_may_rest_on_its_calls(send, client):
    def turn(number, thread):
        history = [said("user", REQUEST), called("refund_order"), said("user", "Is it refunded?")]
        ends = model(number + 1, number, history, said("assistant", REPLY))
        return agent(None, None, number, thread=thread), ends

    await send(agent(REQUEST, REPLY), *turn(5, "t1"))
    ends = model(11, 10, [said("user", "Which order is the latest?")], said("assistant", "1003."))
    await send(agent(None, None, 10, thread="seen"), ends)
    await send(*turn(15, "seen"))
    await judged(client, 3)
    logged = [signal async for batch in logged_facts(client) for signal in batch]
    records = {signal.thread: signal.actions for signal in logged if signal.text == REPLY}
    assert records == {"t1": [{"tool": "unknown"}], "seen": []}


async def test_erasure_reaches_the_spans_and_a_repeat_brings_nothing_back(
    send, client, home, monkeypatch
):
    monkeypatch.setattr(runs, "_LATE_SECONDS", 0)
    password, stored = "Xq9vLm-7hunter", home.spans_file("main")
    spans = [
        tool(2, 1, "refund_order", f"Signed in with {password} and paid Ada"),
        agent(f"{REQUEST} My password is: {password}", REPLY),
        agent("Where does Grace live?", "Grace lives in Arlington.", 5, thread="other"),
    ]
    for each in spans:
        await send(each)
    (work,) = (work for work in await judged(client, 2) if work.thread == "t1")
    assert password not in str(await client.sql("FROM signals"))
    assert password.encode() not in stored.read_bytes() and b"paid Ada" in stored.read_bytes()

    pattern = Copies(home, Order(reason="private", pattern="Arlington"))
    assert pattern.erase(for_real=False) == pattern.erase(for_real=True) == [str(stored)]
    Copies(home, Order(reason="private", ids=(work.id,)), [work.id]).erase(for_real=True)
    await send(*spans, tool(3, 1, "send_mail", "Wrote to Ada"))
    data = stored.read_bytes()
    assert b"Grace lives in [forgotten]" in data
    assert [text for text in (b"Arlington", b"Ada", b"order 1003") if text in data] == []
    assert await client.sql("SELECT count(*) AS n FROM signals") == [{"n": 6}]


def test_spans_expire_unless_their_run_is_yet_to_be_logged(tmp_path):
    def left(days):
        store.expire(days * 86_400)
        return sorted(text.trace for text in store.texts())

    roles = {"http": "", "tool": "tool", "waits": "agent"}
    with open_spans(tmp_path / "spans") as store:
        store.add([SpanRow(name, "1", "", r, "t", b"{}", b"{}") for name, r in roles.items()], 0)
        assert (left(0.5), left(2), left(8)) == (list(roles), ["tool", "waits"], ["waits"])


@pytest.mark.slow
async def test_what_was_acknowledged_survives_a_killed_reactor(token):
    def post(up, *spans):
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        body, url = json.dumps(export(*spans)), f"{up.started['web']}/v1/traces"
        assert httpx.post(
            url, content=body, headers=headers, trust_env=False, timeout=60
        ).is_success

    ends = model(3, 1, [said("user", REQUEST), called("refund_order")], said("assistant", REPLY))
    with resident("up", "--port", "0", cold=True) as up:
        post(up, tool(2, 1, "refund_order", error="Declined"), ends)
        up.kill()
    with resident("up", "--port", "0") as up:
        post(up, agent(REQUEST, REPLY))
        async with connect() as client:
            (work,) = await judged(client, 1)
    assert work.verdict.rule == "claimed_action_failed"


async def test_a_backup_holds_the_spans_that_wait_and_masks_on(send, home, tmp_path, monkeypatch):
    await send(tool(2, 1, "refund_order", error="Declined. The password is: Xq9vLm-7hunter"))
    assert b"Xq9vLm" not in home.spans_file("main").read_bytes()
    await back_up(home, tmp_path / "backup.zip", lambda _: None)
    await restore(new := Home(tmp_path / "new"), tmp_path / "backup.zip", lambda _: None)
    ends = model(5, 1, [said("user", REQUEST), called("refund_order")], said("assistant", REPLY))
    rest = export(ends, agent(REQUEST, f"{REPLY} I used Xq9vLm-7hunter."))
    monkeypatch.setenv("REACTOR_HOME", str(new.path))
    with resident("up", "--port", "0") as up:
        headers = {"authorization": f"Bearer {(new.path / 'token').read_text().strip()}"}
        url = f"{up.started['web']}/v1/traces"
        assert httpx.post(url, json=rest, headers=headers, trust_env=False, timeout=60).is_success
        async with connect(home=new.path) as client:
            (work,) = await judged(client, 1)
            assert "Xq9vLm" not in str(await client.sql("FROM entries"))
    assert work.verdict.rule == "claimed_action_failed"
