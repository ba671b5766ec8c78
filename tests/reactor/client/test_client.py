import asyncio

import pytest

from reactor import BadInput, Contract, NotFound, Refused, Unavailable, connect
from reactor.client.offline import open_store
from tests.support.signals import asked, replied


async def test_ask_gives_the_id_of_the_obligation(client):
    opened = await client.ask("cødér *.>", "Build it", contract=Contract(keys=["a"]), sender="lead")
    (found,) = await client.queue("cødér *.>")
    assert (found.id, found.sender, found.contract.keys) == (opened, "lead", ["a"])


async def test_a_queue_is_served_by_priority_and_then_age(client):
    for text, priority in [("old", 0), ("urgent", 5), ("new", 0), ("low", -1)]:
        await client.ask("coder", text, priority=priority)
    assert [o.text for o in await client.queue("coder")] == ["urgent", "old", "new", "low"]
    assert [o.text for o in await client.queue(ended=True, limit=2)] == ["urgent", "old"]


async def test_wait_times_out_and_can_be_tried_again(client):
    opened = await client.ask("coder", "Which port?", sender="lead", thread="t")
    with pytest.raises(TimeoutError):
        await client.wait(opened, timeout=0.05)
    waits = asyncio.gather(client.wait(opened, 30), client.wait(opened[:8], 30))
    await client.emit([replied(None)])
    assert [o.answer for o in await waits] == ["8443", "8443"]


async def test_a_wait_outlasts_a_restart(reactor, client):
    opened = await client.ask("coder", "Which port?")
    waiting = asyncio.create_task(client.wait(opened, 30))
    await reactor.stop()
    await reactor.start()
    await client.act("block", opened, reason="freeze")
    assert (await waiting).reason == "freeze"


async def test_an_unknown_id_is_said_to_be_unknown(client):
    for call in (client.wait, client.explain):
        for unknown in ("f" * 20, "abc"):
            with pytest.raises(NotFound, match=unknown):
                await call(unknown)


async def test_an_ambiguous_prefix_is_refused(client):
    ids = [await client.ask("coder", "x") for _ in range(17)]
    shared = next(i[0] for i in ids if sum(j[0] == i[0] for j in ids) > 1)
    with pytest.raises(BadInput, match="several ids"):
        await client.obligation(shared)


async def test_answers_larger_than_a_message_arrive_whole(client):
    texts = [f"{n}" + "é" * 250_000 for n in range(6)]
    ids = [await client.ask("coder", text) for text in texts]
    assert [o.text for o in await client.queue()] == texts
    await client.act("suppress", ids[0], reason="r" * 400_000)
    assert len((await client.wait(ids[0], 30)).reason) == 400_000


async def test_bad_input_is_refused_before_anything_is_sent(client):
    with pytest.raises(BadInput, match="too large"):
        await client.ask("coder", "x" * 600_000)
    with pytest.raises(BadInput, match="JSON"):
        await client.ask("coder", "\ud800")
    with pytest.raises(BadInput, match="Signal 2: unknown kind"):
        await client.emit([asked("m"), asked("n", kind="nope")])
    assert (await client.health()).signals == 0


async def test_a_refusal_has_its_name(client):
    opened = await client.ask("coder", "Which port?")
    with pytest.raises(Refused) as refusal:
        await client.act("accept", opened, reason="trust me")
    assert refusal.value.name == "nothing_to_overrule"
    child = await client.act("delegate", opened[:8], reason="theirs", to="tester")
    assert (await client.obligation(child)).parent == opened


async def test_explain_tells_the_story_in_order(client):
    promise, ack = replied("m", "On it."), replied("m", None, id="ack", kind="ack_received")
    await client.emit([asked("m", ticket=7), ack, promise])
    story = await client.explain((await client.queue())[0].id)
    assert [step.rule for step in story.steps] == ["received", "acked", "answered", "rejected"]
    assert story.steps[0].entry["ticket"] == 7
    assert story.steps[-1].entry["verdict"]["error"] == "ack_only"
    assert "coder gives an answer" in story.closes_when[0]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM store.open_obligations",
        "SELECT 1; DROP VIEW obligations",
        "COPY obligations TO 'out.csv'",
        "FROM read_text('/etc/hostname')",
        "ATTACH 'other.duckdb'",
        "SET enable_external_access = true",
        "SELECT nope",
        "",
    ],
)
async def test_sql_only_reads(client, query):
    await client.ask("coder", "x")
    with pytest.raises(BadInput):
        await client.sql(query)
    assert await client.sql("SELECT count(*) AS n FROM obligations") == [{"n": 1}]


async def test_sql_values_fit_json(client):
    rows = await client.sql(
        "SELECT 1.5 AS a, INTERVAL 2 MINUTE AS a, 0/0 AS b, [DATE '2026-03-17'] AS c"
    )
    assert rows == [{"a": 1.5, "a_1": 120.0, "b": None, "c": ["2026-03-17"]}]


async def test_a_stopped_reactors_store_can_be_read(reactor, client, home):
    opened = await client.ask("coder", "x")
    live = await client.explain(opened)
    await reactor.stop()
    async with open_store(home.store_file("main")) as stored:
        assert await stored.explain(opened[:6]) == live
        assert await stored.sql("SELECT agent FROM obligations") == [{"agent": "coder"}]


async def test_with_no_reactor_the_remedy_is_given():
    with pytest.raises(Unavailable, match="reactor up"):
        async with connect():
            pass
