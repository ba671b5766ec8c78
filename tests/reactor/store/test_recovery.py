import shutil

import duckdb
import pytest

from reactor.rebuild import rebuild
from signalstream.errors import Halted
from tests.support.signals import asked, tangled_history

pytestmark = pytest.mark.slow


def no_progress(done, total):
    pass


@pytest.fixture
async def stopped(reactor, client):
    """What the reactor held when it stopped."""
    await client.emit(tangled_history(5, 200))
    held = await client.queue(ended=True)
    await reactor.stop()
    return held


def tamper(home, statement):
    with duckdb.connect(home.store_file("main")) as connection:
        connection.execute(statement)


def scramble(path):
    data = path.read_bytes()
    path.write_bytes(data[:20_000] + bytes(byte ^ 0x55 for byte in data[20_000:]))


@pytest.mark.parametrize(
    "damage",
    [lambda p: p.write_bytes(b"junk" * 9000), lambda p: p.write_bytes(b""), scramble],
    ids=["junk", "empty", "scrambled"],
)
async def test_a_damaged_store_is_set_aside_and_rebuilt(stopped, reactor, client, home, damage):
    damage(home.store_file("main"))
    await reactor.start()
    assert await client.queue(ended=True) == stopped
    assert len(list(home.path.glob("reactor.duckdb.corrupt-*"))) == 1


async def test_a_deleted_store_is_rebuilt(stopped, reactor, client, home):
    home.store_file("main").unlink()
    await reactor.start()
    assert await client.queue(ended=True) == stopped


async def test_a_newer_store_is_refused_by_name_and_left_alone(stopped, reactor, home):
    tamper(home, "UPDATE store.checkpoint SET format = 2")
    with pytest.raises(Halted, match=r"has format 2.*Upgrade"):
        await reactor.start()
    assert not list(home.path.glob("*.corrupt-*"))


async def test_a_lost_log_halts_until_the_operator_rebuilds(stopped, reactor, client, home):
    shutil.rmtree(home.server_folder / "jetstream")
    with pytest.raises(Halted, match="is gone"):
        await reactor.start()
    report = await rebuild(home, no_progress, check=False)
    assert (report.identical, report.obligations) == (False, 0)
    assert list(home.path.glob("reactor.duckdb.replaced-*"))
    await reactor.start()
    assert await client.queue() == []


@pytest.mark.parametrize("is_running", [True, False])
async def test_rebuild_finds_and_mends_a_difference(stopped, reactor, client, home, is_running):
    assert (await rebuild(home, no_progress, check=True)).identical
    tamper(home, "UPDATE store.final_obligations SET reason = 'forged' WHERE state = 'suppressed'")
    if is_running:
        await reactor.start()
    for _ in range(2):
        (difference,) = (await rebuild(home, no_progress, check=True)).differences
        assert difference.startswith("obligations")
    await rebuild(home, no_progress, check=False)
    assert (await rebuild(home, no_progress, check=True)).identical
    if not is_running:
        await reactor.start()
    await client.emit([asked("new", thread="new")])
    assert len(await client.queue(ended=True)) == len(stopped) + 1


async def test_the_store_refuses_a_completion_without_evidence(stopped, home):
    with pytest.raises(duckdb.ConstraintException):
        tamper(home, "UPDATE store.final_obligations SET evidence = NULL")
