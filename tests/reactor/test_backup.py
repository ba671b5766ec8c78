import json
import random
import stat
import zipfile
from datetime import UTC, datetime

import pytest

from reactor import BadInput, connect
from reactor.backup import back_up, restore
from reactor.corrections import Correction, add_corrections, read_corrections
from reactor.home import Home
from tests.support.running import RunningReactor
from tests.support.signals import asked, tangled_history

pytestmark = pytest.mark.slow


def quiet(_):
    pass


@pytest.fixture
async def backup(client, home, tmp_path):
    await client.emit(tangled_history(6, 300))
    await client.health()
    await back_up(home, tmp_path / "backup.zip", quiet)
    return tmp_path / "backup.zip"


async def test_a_restored_home_holds_the_same_history_and_goes_on(backup, client, home, tmp_path):
    new = Home(tmp_path / "new")
    await restore(new, backup, quiet)
    async with RunningReactor(new), connect(home=new.path) as restored:
        assert await restored.queue(ended=True) == await client.queue(ended=True)
        assert await restored.sql("FROM entries") == await client.sql("FROM entries")
        await restored.emit([asked("later", thread="later")])
        assert (await restored.health()).signals == 301
    assert new.policy_file.read_text() == home.policy_file.read_text()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


async def test_a_stopped_home_with_a_large_log_can_be_backed_up(reactor, client, home, tmp_path):
    await client.emit(asked(f"m{n}", random.Random(n).randbytes(200_000).hex()) for n in range(20))
    await reactor.stop()
    await back_up(home, tmp_path / "backup.zip", quiet)
    new = Home(tmp_path / "new")
    await restore(new, tmp_path / "backup.zip", quiet)
    async with RunningReactor(new) as running:
        assert running.started.open == 20


async def test_corrections_are_restored_beside_the_homes_own(reactor, home, tmp_path):
    saved, shared, own = (
        Correction(
            at=datetime(2026, 1, day, tzinfo=UTC),
            action="accept",
            obligation=f"o{day}",
            reason="It was done.",
            source="codex",
            thread="t",
        )
        for day in (1, 2, 3)
    )
    add_corrections(home.corrections_file, [saved, shared])
    await back_up(home, tmp_path / "backup.zip", quiet)
    new = Home(tmp_path / "new")
    add_corrections(new.corrections_file, [shared, own])
    await restore(new, tmp_path / "backup.zip", quiet)
    assert read_corrections(new.corrections_file) == [saved, shared, own]


async def test_nothing_is_overwritten(backup, reactor, home):
    with pytest.raises(BadInput, match="overwrites nothing"):
        await back_up(home, backup, quiet)
    with pytest.raises(BadInput, match="already running"):
        await restore(home, backup, quiet)
    await reactor.stop()
    with pytest.raises(BadInput, match="overwrites nothing"):
        await restore(home, backup, quiet)


@pytest.mark.parametrize("damage", [lambda d: d[:-200], lambda d: d[:500] + b"????" + d[504:]])
async def test_a_damaged_backup_changes_nothing(backup, tmp_path, damage):
    backup.write_bytes(damage(backup.read_bytes()))
    with pytest.raises(BadInput, match="damaged"):
        await restore(Home(tmp_path / "new"), backup, quiet)
    assert not (tmp_path / "new").exists()


async def test_a_newer_backup_is_refused_by_name(home, tmp_path):
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 2}))
    with pytest.raises(BadInput, match="backup format 2"):
        await restore(home, tmp_path / "newer.zip", quiet)
