import asyncio
import json
from functools import partial
from urllib.parse import quote

import jsonschema
import openapi_spec_validator
from prometheus_client.parser import text_string_to_metric_families

from adapters.web import backend as backend_module
from adapters.web.api import HttpApi
from adapters.web.intake import MAX_BODY_BYTES, MAX_ENTRIES
from duty_loop import DutyLoop
from duty_loop.runners import Command
from reactor.client.bulk import logged_facts
from tests.support.running import eventually


def request(name, **more):
    return {"id": name, "kind": "received", "thread": name, "from": "lead", "to": "coder"} | more


def answer(name, text):
    return {"kind": "answered", "thread": name, "from": "coder", "to": "lead", "text": text}


async def test_each_form_of_body_is_taken_and_each_bad_entry_named(http, client):
    async def post(body):
        response = await http.post("/api/signals", content=body)
        receipt = response.json()
        return (
            response.status_code,
            receipt["accepted"],
            [tuple(r.values()) for r in receipt["rejected"]],
        )

    assert await post("\ufeff" + json.dumps(request("a"), indent=2)) == (200, 1, [])
    assert await post(json.dumps([request("a"), request("b")])) == (200, 2, [])
    assert await post("[]") == (200, 0, [])
    status, accepted, bad = await post(json.dumps([7, request("c"), request("a", text="other")]))
    assert (status, accepted, [entry for entry, _ in bad]) == (422, 1, [1, 3])
    assert "not a JSON object" in bad[0][1] and "id_conflict" in bad[1][1]
    lines = ["", json.dumps(request("d")), "{cut", json.dumps(request("x", kind="recieved"))]
    lines += [json.dumps(request("e", text="x" * 3000 + end)) for end in "12"]
    status, accepted, bad = await post("\r\n".join(lines).encode() + b"\n\xff\n")
    assert (status, accepted, [entry for entry, _ in bad]) == (422, 2, [3, 4, 6, 7])
    assert "did you mean 'received'" in bad[1][1]
    for broken in ("", " \n", "[{", f"[\n{json.dumps(request('y'))}\n", '{\n"kind":'):
        assert (await http.post("/api/signals", content=broken)).status_code == 400
    assert [o.thread for o in await client.queue()] == list("abcde")


async def test_a_large_body_is_refused_whole(http, client):
    async def chunks():
        for _ in range(5):
            yield b" " * (MAX_BODY_BYTES // 4)

    line = json.dumps(request("a")) + "\n"
    for body in (line + " " * MAX_BODY_BYTES, chunks(), line * (MAX_ENTRIES + 1)):
        assert (await http.post("/api/signals", content=body)).status_code == 413
    assert await client.queue() == []
    full = await http.post("/api/signals", content=line * MAX_ENTRIES)
    assert full.json() == {"accepted": MAX_ENTRIES, "rejected": []}


async def test_what_was_accepted_is_in_the_log_and_masked(http, client):
    secret = "ghp_" + "a1B2" * 9
    posts = [http.post("/api/signals", json=request(f"r{n}", text=secret)) for n in range(20)]
    assert {response.status_code for response in await asyncio.gather(*posts)} == {200}
    logged = [signal async for batch in logged_facts(client) for signal in batch]
    assert [signal.text for signal in logged] == ["[redacted]"] * 20


async def test_obligations_are_filtered_and_paged(http, client):
    async def threads(**filters):
        found, cursor = [], ""
        while cursor is not None:
            page = await http.get(
                "/api/obligations", params=filters | {"limit": 2, "cursor": cursor}
            )
            found += [obligation["thread"] for obligation in page.json()["obligations"]]
            cursor = page.json()["next"]
        return found

    names = ["o'neil", "' OR ''='", "$state\\", "no\u00a0break", "nul\0", "line\nbreak", "-- é"]
    await client.emit(request(f"t{n}", to=name) for n, name in enumerate(names))
    await client.act("suppress", (await client.queue())[1].id, reason="no need")
    assert await threads() == ["t0", "t2", "t3", "t4", "t5", "t6"]
    assert await threads(state="suppressed") == ["t1"]
    assert await threads(thread="t3", kind="request") == ["t3"]
    assert await threads(kind="review") == []
    for number, name in enumerate(names):
        assert await threads(agent=name, state="all") == [f"t{number}"]
    for query in ("limit=0", "limit=1001", "cursor=x", "cursor=²", "state=done", "agnet=a"):
        assert (await http.get(f"/api/obligations?{query}")).status_code == 400


async def test_the_description_is_valid_and_true(http, client, backend):
    description = (await http.get("/api/openapi.json")).json()
    openapi_spec_validator.validate(description)
    routes = {
        r.path: {m.lower() for m in r.methods} - {"head"} for r in HttpApi(backend, None).routes
    }
    assert routes == {path: set(methods) for path, methods in description["paths"].items()}

    def check(response, status, path=None):
        assert response.status_code == status
        operation = description["paths"][path or response.url.path][response.request.method.lower()]
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": description["components"]})
        return response.json()

    signals = [request("a", contract={"keys": ["n"]}), answer("a", '{"n": 1}'), request("b")]
    body = description["paths"]["/api/signals"]["post"]["requestBody"]["content"]
    schema = body["application/json"]["schema"] | {"components": description["components"]}
    jsonschema.validate([*signals, signals[1] | {"ending": "finished", "own": 1}], schema)
    check(await http.post("/api/signals", json=signals), 200)
    check(await http.post("/api/signals", json={}), 422)
    check(await http.post("/api/signals"), 400)
    await eventually(lambda: client.sql("FROM obligations WHERE state = 'completed'"))
    first, _ = check(await http.get("/api/obligations?state=all"), 200)["obligations"]
    one = "/api/obligations/{id}"
    assert check(await http.get(one.format(id=first["id"][:8])), 200, one) == first
    fields = description["components"]["schemas"]["Obligation"]["properties"]
    assert set(first) == set(fields) and fields["ended_at"]["format"] == "date-time"
    check(await http.get(one.format(id="zz")), 404, one)
    assert check(await http.get("/api/health"), 200)["open"] == 1
    check(await http.get("/api/health", headers={"authorization": ""}), 401)
    assert check(await http.get("/api/changes?after=0"), 200)["changes"]
    check(await http.get("/healthz"), 200)
    check(await http.get("/readyz"), 200)


async def test_metrics_count_what_happened(http, client):
    odd = 'a "b"\\\n'
    signals = [request("a"), answer("a", "It is 42."), request("b"), answer("b", "On it!")]
    await client.emit([*signals, request("c", to=odd)])
    await eventually(lambda: client.sql("FROM evidence, rejections"))
    families = list(text_string_to_metric_families((await http.get("/metrics")).text))
    samples = {
        (sample.name.removeprefix("reactor_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    expected = {
        ("healthy",): 1,
        ("signals_total",): 5,
        ("quarantined_total",): 0,
        ("completed_total", "text"): 1,
        ("completed_total", "checked"): 0,
        ("open_obligations", "coder", "semantic_debt", "queued"): 1,
        ("open_obligations", odd, "request", "queued"): 1,
        ("unserved_obligations", odd): 1,
        ("rejections_total", "coder", "ack_only"): 1,
        ("followers", "gone"): 0,
        ("lag_messages",): 0,
    }
    assert {key: samples.get(key) for key in expected} == expected
    sizes = [("log_bytes",), ("store_bytes",), ("disk_free_bytes",), ("oldest_open_seconds", odd)]
    assert all(samples[key] > 0 for key in sizes)
    assert "reactor_duty_loops" in [family.name for family in families]


async def test_an_idle_web_port_drops_its_connection(web, backend, monkeypatch):
    monkeypatch.setattr(backend_module, "_IDLE_SECONDS", 0.01)
    async with backend.client() as first, backend.client() as second:
        await asyncio.sleep(0.05)
        assert first is second and await first.queue() == []
    await eventually(lambda: first.session.link.closed)
    async with backend.client() as later:
        assert await later.queue() == []


EVENT = {"specversion": "1.0", "source": "ci", "type": "com.example.received", "subject": "t é"}


async def test_cloudevents_are_taken_in_all_three_modes(http, client):
    def event(name):
        return EVENT | {"id": name, "data": {"to": "coder", "text": f"Fix {name}"}}

    def binary(name, **more):
        attributes = EVENT | {"id": name} | more
        return {f"ce-{key}": quote(value) for key, value in attributes.items()}

    post = partial(http.post, "/api/signals")
    responses = [
        await post(json=event("a"), headers={"content-type": "application/cloudevents+json"}),
        await post(json=[event("b"), event("c")]),
        await post(json=event("d")["data"], headers=binary("d")),
        await post(
            content="Fix e", headers=binary("e", to="coder") | {"content-type": "text/plain"}
        ),
        await post(json=event("a")["data"], headers=binary("a")),
    ]
    assert [response.json()["accepted"] for response in responses] == [1, 2, 1, 1, 1]
    owed = [(work.source, work.thread, work.text) for work in await client.queue("coder")]
    assert owed == [("ci", "t é", f"Fix {name}") for name in "abcde"]
    unknown = await post(content=b"\xff", headers=binary("f"))
    assert (unknown.status_code, unknown.json()["accepted"]) == (422, 0)


async def test_the_media_type_chooses_a_cloudevents_mode_and_headers_are_unquoted(http, client):
    post = partial(http.post, "/api/signals")
    data = {"to": "coder", "text": "Fix it"}
    headers = {f"ce-{key}": quote(value) for key, value in EVENT.items()} | {"ce-id": "header"}
    for name, media in ("a", "Application/CloudEvents+json; charset=utf-8"), ("b", "batch"):
        event = EVENT | {"id": name, "subject": name, "data": data}
        if media == "batch":
            event, media = [event], "application/cloudevents-batch+json"
        await post(json=event, headers=headers | {"content-type": media})
    quoted = {"ce-specversion": '"1.0"', "ce-id": '"c"', "ce-subject": r'"say \"%C3%A9\" %2541"'}
    await post(json=data, headers=headers | quoted)
    await post(json=data, headers=headers | {"ce-id": "d", "ce-subject": "<é>".encode()})
    owed = [(work.message, work.thread, work.text) for work in await client.queue("coder")]
    threads = {"a": "a", "b": "b", "c": 'say "é" %41', "d": "<é>"}
    assert owed == [(name, thread, "Fix it") for name, thread in threads.items()]
    broken = await post(json=data, headers=headers | {"ce-subject": "%C0%A0"})
    assert broken.status_code == 400 and "ce-subject" in broken.text


async def test_a_program_hears_of_a_question_reads_the_log_and_replies(http, client):
    cursor = (await http.get("/api/changes")).json()["cursor"]
    asked = await client.ask("coder", "Export the table")
    await DutyLoop(client, "coder", Command(["echo", "Which table do you mean?"])).run_once()
    page = (await http.get("/api/changes", params={"after": cursor, "only": "questions"})).json()
    assert [(c["id"], c["detail"]) for c in page["changes"]] == [
        (asked, "Which table do you mean?")
    ]
    assert "\nWhich table do you mean?\n" in (await http.get(f"/api/obligations/{asked}/logs")).text
    reply = partial(http.post, f"/api/obligations/{asked[:8]}/reply")
    assert (await reply(json={"txt": "Orders."})).status_code == 400
    assert (await reply(json={"text": "Orders."})).json()["exchanges"][0]["reply"] == "Orders."
    assert (await reply(json={"text": "Orders."})).status_code == 409
    assert (await http.get("/api/changes?after=999")).status_code == 400
