import asyncio
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from adapters.cli.commands.follow import _run_until
from adapters.sources.follow.follower import Follower, Since, resume
from adapters.sources.follow.position import PositionFile, SentStretch
from adapters.sources.options import SourceOptions
from reactor import connect
from signalstream.errors import BadInput
from tests.support.cli import cli, cli_json, resident
from tests.support.running import eventually
from tests.support.signals import asked, replied
from tests.support.sources import as_csv, as_lines

pytestmark = pytest.mark.slow

SECRET = "ghp_" + "a1B2" * 9


async def messages_are(*wanted):
    async with connect() as client:

        async def have_arrived():
            return {found.message for found in await client.queue()} == set(wanted)

        await eventually(have_arrived)


def ago(minutes):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()


async def test_it_outlasts_restarts_and_agrees_with_readback_and_emit(reactor, tmp_path):
    (tmp_path / "answers.csv").write_text(as_csv([replied(None, at=ago(2))]))
    requests = [asked("a", f"Use {SECRET}", at=ago(4)), asked("done", at=ago(3))]
    (tmp_path / "requests.jsonl").write_text(as_lines(requests))
    with resident("follow", tmp_path) as follower:
        await messages_are("a")
        assert "Stop it first" in (await asyncio.to_thread(cli, "follow", tmp_path, code=2)).stderr
        await reactor.stop()
        (tmp_path / "b.jsonl").write_text(as_lines([asked("b")]))
        await asyncio.sleep(0.7)
        await reactor.start()
        await messages_are("a", "b")
        follower.terminate()
        assert await asyncio.to_thread(follower.wait, 10) == 0
    (tmp_path / "c.jsonl").write_text(as_lines([asked("c")]))
    with resident("follow", tmp_path):
        await messages_are("a", "b", "c")

    def check():
        live, dry = cli_json("readback"), cli_json("readback", tmp_path)
        assert live["summary"]["open"] == dry["summary"]["open"] == 3
        assert live["summary"]["signals"] == 5
        assert cli_json("emit", tmp_path)["rejected"] == []
        assert SECRET not in cli("queue", "--json").stdout

    await asyncio.to_thread(check)
    assert len(list(tmp_path.iterdir())) == 4


async def test_since_leaves_out_what_is_older(reactor, tmp_path):
    (path := tmp_path / "s").write_text(as_lines([asked("a", at=ago(9)), asked("b", at=ago(1))]))
    with resident("follow", path, "--since", "5m"):
        await messages_are("b")


async def test_a_position_holds_only_while_it_hides_nothing(client):
    now, options, replace = datetime.now(UTC), SourceOptions(), msgspec.structs.replace
    saved = await resume(client, None, options, Since("1h", now))
    saved.marks = [SentStretch(1, 2, 3, has_signals=True, is_settled=False)]
    for since in (None, Since("1h", now + timedelta(days=1))):
        assert await resume(client, saved, options, since) == saved
    assert not (await resume(client, saved, options, Since("2h", now - timedelta(hours=1)))).marks
    assert not (await resume(client, saved, SourceOptions(date_order="dmy"), None)).marks
    assert not (await resume(client, replace(saved, log=now), options, None)).marks


async def test_a_gateway_wakes_it_and_a_refusal_ends_it(client, home, tmp_path, monkeypatch):
    async def listen(url, token, wake):
        assert (url, token) == ("the gateway", "a token")
        (tmp_path / "s").write_text(as_lines([asked("a")]))
        wake()
        await messages_are("a")
        raise BadInput("refused")

    monkeypatch.setattr("adapters.hosts.openclaw.gateway.probe.listen", listen)
    monkeypatch.setattr("adapters.sources.follow.follower.REST_SECONDS", 3600)
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", "a token")
    options, file = SourceOptions(), PositionFile(home, "main", tmp_path)
    position = await resume(client, None, options, None)
    follower = Follower(client, tmp_path, options, file, position)
    with pytest.raises(BadInput, match="refused"):
        await _run_until(asyncio.Event(), follower, "the gateway")
    assert file.load().marks
