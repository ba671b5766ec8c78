import asyncio
import json
import os
import signal

import msgspec
import pytest

from signalstream.errors import BadInput, Halted, Unavailable
from signalstream.link import Denied, Link
from signalstream.log import Log, Position
from signalstream.reader import Reader
from signalstream.writer import Writer

pytestmark = pytest.mark.slow


async def read(log, count, after=None):
    messages = []
    async with asyncio.timeout(30), Reader(log, after or Position()) as reader:
        while len(messages) < count:
            messages += await reader.read()
    return messages


async def test_the_log_keeps_one_order_across_lanes(log):
    lanes = ["fact.a", "control", "duty.b"] * 800
    await Writer(log).write_all((lane, b"%d" % n) for n, lane in enumerate(lanes))
    messages = await read(log, len(lanes))
    assert [(m.lane, m.body) for m in messages] == [(x, b"[%d]" % n) for n, x in enumerate(lanes)]


async def test_concurrent_writes_share_a_message(log):
    writer = Writer(log)
    assert (
        await asyncio.gather(*(writer.write("control", b"%d" % n) for n in range(50))) == [1] * 50
    )
    assert json.loads((await read(log, 1))[0].body) == list(range(50))


async def test_large_writes_are_split_to_fit(log):
    writer, body = Writer(log), b'"' + b"x" * 400_000 + b'"'
    assert await asyncio.gather(*(writer.write("control", body) for _ in range(8))) == [
        *range(1, 9)
    ]
    assert len(await read(log, 8)) == 8


async def test_reading_resumes_after_a_position(log):
    for n in range(3):
        await log.append("control", b"%d" % n)
    first = (await read(log, 3))[0]
    assert [m.body for m in await read(log, 2, first.position)] == [b"1", b"2"]


async def test_reading_and_writing_outlast_a_killed_server(log, nats_server):
    reading = asyncio.create_task(read(log, 2))
    await log.append("control", b"1")
    os.kill(nats_server.pid, signal.SIGKILL)
    await log.append("control", b"2")
    assert [m.body for m in await reading] == [b"1", b"2"]


async def test_a_deleted_consumer_is_replaced(log):
    await log.append("control", b"1")
    async with asyncio.timeout(30), Reader(log, Position()) as reader:
        while not await reader.read():
            pass
        for name in (await log.api(f"CONSUMER.NAMES.{log.stream}"))["consumers"]:
            await log.api(f"CONSUMER.DELETE.{log.stream}.{name}")
        await log.append("control", b"2")
        while not (messages := await reader.read()):
            pass
    assert [m.body for m in messages] == [b"2"]


@pytest.mark.parametrize(
    ("again", "message"), [(None, "is gone"), (1, "shorter"), (3, "recreated")]
)
async def test_a_log_that_is_not_the_one_read_halts(log, again, message):
    for _ in range(2):
        await log.append("control", b"1")
    position = (await read(log, 2))[-1].position
    await log.api(f"STREAM.DELETE.{log.stream}")
    if again:
        await log.ensure()
        for _ in range(again):
            await log.append("control", b"1")
    with pytest.raises(Halted, match=message):
        await Reader(log, position).check()


async def test_the_log_cannot_be_purged(log):
    with pytest.raises(Unavailable, match="purge not permitted"):
        await log.api(f"STREAM.PURGE.{log.stream}")


async def test_a_stream_that_drops_history_is_refused(log):
    other = Log(log.link, "other")
    config = {"name": other.stream, "subjects": ["signals.other.>"], "max_msgs": 1}
    await other.api(f"STREAM.CREATE.{other.stream}", config)
    with pytest.raises(Halted, match="drop old messages"):
        await other.ensure()
    for _ in range(3):
        await other.append("control", b"1")
    with pytest.raises(Halted, match="lost message 1"):
        await Reader(other, Position()).check()


async def test_nothing_is_accepted_without_an_acknowledgement(log):
    with pytest.raises(Unavailable, match="did not acknowledge"):
        await Log(log.link, "absent").append("control", b"1", patience=0.1)


async def test_an_oversized_message_is_refused_and_the_link_lives(log):
    with pytest.raises(BadInput, match="max_payload"):
        await log.append("control", b"x" * (log.link.max_payload + 1))
    assert await log.append("control", b"1") == 1


async def test_a_wrong_credential_is_named_and_not_shown(nats_server):
    endpoint = msgspec.structs.replace(nats_server.endpoint, token="wrong-secret")
    with pytest.raises(Denied, match="refused these credentials") as refusal:
        await Link(lambda: endpoint).open()
    assert "wrong-secret" not in str(refusal.value)


def test_a_space_is_one_token():
    with pytest.raises(BadInput, match="cannot name a space"):
        Log(None, "a.>")
