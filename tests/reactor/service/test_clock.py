"""A real reactor whose log was written under a wrong clock."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from duty_loop import DutyLoop
from reactor import connect
from reactor.rebuild import rebuild
from reactor.tasks import heartbeat
from signalstream.server.blocks import streams_in
from signalstream.server.damage import drop_indexes, seals_file
from tests.support.running import RunningReactor, eventually

pytestmark = pytest.mark.slow


def postdate_last_message(home):
    [stream] = streams_in(home.server_folder)
    data = stream.block_file(1).read_bytes()
    last = list(stream.candidates(data))[-1]
    ahead = last.nanoseconds + 86_400 * 10**9
    [record] = stream.encode(1, [(last.sequence + 1, ahead, "control", b"[]")])
    stream.block_file(1).write_bytes(data + record)
    drop_indexes(stream)
    seals_file(stream).unlink()


async def test_one_write_a_day_ahead_freezes_no_retry(home):
    home.policy_file.write_text('[policy]\nretry_backoff = "1s"\n')
    async with RunningReactor(home):
        pass
    postdate_last_message(home)
    async with RunningReactor(home), connect() as client:
        await client.ask("a", "Which port?")
        refused = await DutyLoop(client, "a", lambda _: "On it!").run_once()
        assert refused.retry_at - datetime.now(UTC) < timedelta(seconds=5)
        done = await eventually(DutyLoop(client, "a", lambda _: "It is 8443.").run_once)
        assert done.state == "completed"
    assert (await rebuild(home, lambda *_: None, check=True)).identical


async def test_the_heartbeat_ignores_the_systems_clock(monkeypatch):
    beats, now = asyncio.Queue(), time.time
    with heartbeat(lambda: beats.put_nowait(None)):
        await beats.get()
        monkeypatch.setattr(time, "time", lambda: now() - 86_400)
        await asyncio.wait_for(beats.get(), 30)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(beats.get(), 1.2)
