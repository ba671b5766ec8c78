"""The local server, run for real."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import nats
import pytest
from structlog.testing import capture_logs

from signalstream.errors import ReactorError
from signalstream.server import LocalServer, find_server, process, store_lock
from signalstream.server.local import render_config

pytestmark = pytest.mark.slow

OWNER = """
import asyncio, pathlib, signal, sys, time
from signalstream import reaper
from signalstream.server import LocalServer

async def main():
    signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
    async with LocalServer(pathlib.Path(sys.argv[1])) as server:
        print("pids", server.pid, reaper._reaper._helper.pid, flush=True)
        time.sleep(100)

asyncio.run(main())
"""


async def ignore(error):
    pass


@contextlib.asynccontextmanager
async def jetstream(server):
    async with await nats.connect(**server.endpoint.options(), error_cb=ignore) as client:
        yield client.jetstream()


async def append(server):
    async with jetstream(server) as js:
        await js.add_stream(name="s", subjects=["s"])
        return (await js.publish("s", b"x")).seq


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def running(pid):
    if sys.platform != "linux":
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        return state.strip()[:1] not in (b"", b"Z")
    with contextlib.suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def address(server):
    return "127.0.0.1", int(server.endpoint.shown.rpartition(":")[2])


@pytest.fixture
def owner(tmp_path):
    """Another process that runs a server in `tmp_path`, with its server's and reaper's pids."""
    command = [sys.executable, "-c", OWNER, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child:
        line = next(line for line in child.stdout if line.startswith(b"pids"))
        child.server, child.reaper = map(int, line.split()[1:])
        yield child
        child.kill()


async def test_data_port_and_token_outlast_a_stop_in_any_folder(tmp_path):
    folder = tmp_path / "a b'\"$HOME\\ é日本[*]"
    async with LocalServer(folder) as first:
        assert await append(first) == 1
    assert not running(first.pid)
    async with LocalServer(folder) as second:
        assert await append(second) == 2
    assert second.endpoint == first.endpoint
    assert (folder / "jetstream").is_dir()


async def test_the_token_is_required_and_kept_private(tmp_path):
    with capture_logs() as logs:
        async with LocalServer(tmp_path) as server:
            with pytest.raises(nats.errors.Error, match="Authorization Violation"):
                await nats.connect(server.endpoint.shown, allow_reconnect=False, error_cb=ignore)
            command = server._process._process.args
    token = server.endpoint.token
    assert logs and token not in f"{logs}{command}"
    files = [path for path in tmp_path.iterdir() if path.is_file() and token in path.read_text()]
    modes = {path.name: path.stat().st_mode & 0o777 for path in files}
    assert modes == {"server.conf": 0o600, "endpoint.json": 0o600}


async def test_a_taken_port_or_a_damaged_record_gives_way_to_new_ones(tmp_path):
    async with LocalServer(tmp_path) as first:
        await append(first)
    with socket.create_server(address(first)):
        async with LocalServer(tmp_path) as second:
            assert address(second) != address(first)
            assert await append(second) == 2
    (tmp_path / "endpoint.json").write_text("{")
    async with LocalServer(tmp_path) as third:
        assert await append(third) == 3


async def test_a_killed_server_returns_on_its_port_even_if_the_callback_fails(tmp_path):
    starts = []

    def on_start(endpoint):
        starts.append(endpoint)
        if len(starts) == 2:
            raise OSError("disk full")

    async with LocalServer(tmp_path, on_start=on_start) as server:
        for count in 1, 2, 3:
            assert await append(server) == count
            os.kill(server.pid, signal.SIGKILL)
            await until(lambda count=count: len(starts) > count)
        assert starts == [server.endpoint] * 4


async def test_a_failing_restart_is_retried_with_growing_pauses(tmp_path):
    link = tmp_path / "nats-server"
    link.symlink_to(find_server(print))
    starts = []
    with capture_logs() as logs:
        async with LocalServer(tmp_path, starts.append, binary=link) as server:
            link.rename(tmp_path / "away")
            os.kill(server.pid, signal.SIGKILL)
            await until(lambda: sum("retry_in_seconds" in entry for entry in logs) >= 2)
            (tmp_path / "away").rename(link)
            await until(lambda: len(starts) == 2)
    pauses = [entry["retry_in_seconds"] for entry in logs if "retry_in_seconds" in entry]
    assert pauses[1] == 2 * pauses[0]


async def test_a_failed_start_quotes_the_cause_and_frees_the_folder(tmp_path):
    (tmp_path / "jetstream").write_text("in the way")
    with pytest.raises(ReactorError, match=r"did not start: .*not a directory.*server\.log"):
        await LocalServer(tmp_path).__aenter__()
    with pytest.raises(ReactorError, match=r"Cannot start nats-server in .*jetstream"):
        await LocalServer(tmp_path / "jetstream").__aenter__()
    (tmp_path / "jetstream").unlink()
    async with LocalServer(tmp_path) as server:
        assert await append(server) == 1


async def test_a_living_owner_keeps_its_server_through_rivals_and_ctrl_c(tmp_path, owner):
    os.killpg(owner.pid, signal.SIGINT)
    assert owner.stdout.readline() == b"interrupted\n"
    with pytest.raises(ReactorError, match="Another process already runs"):
        await LocalServer(tmp_path).__aenter__()
    assert running(owner.server)


async def test_the_server_ends_when_its_owner_is_killed(tmp_path, owner):
    owner.kill()
    await until(lambda: not running(owner.server))
    async with LocalServer(tmp_path) as server:
        assert await append(server) == 1


@pytest.mark.parametrize("reaper_too", [False, True])
async def test_a_new_server_never_starts_beside_the_old(tmp_path, owner, reaper_too, monkeypatch):
    if reaper_too:
        monkeypatch.setattr(store_lock, "_PATIENCE_SECONDS", 0.5)
        os.kill(owner.reaper, signal.SIGKILL)
    os.kill(owner.server, signal.SIGSTOP)
    owner.kill()
    async with LocalServer(tmp_path):
        assert not running(owner.server)


async def test_the_log_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_LOG_LIMIT_BYTES", 300)
    async with LocalServer(tmp_path):
        pass
    sizes = [path.stat().st_size for path in tmp_path.glob("server.log*")]
    assert 1 <= len(sizes) <= 2
    assert max(sizes) < 800


async def test_the_store_limit_does_not_shrink_with_the_free_disk(tmp_path):
    disk = os.statvfs(tmp_path)
    async with LocalServer(tmp_path) as server, jetstream(server) as js:
        size = disk.f_blocks * disk.f_frsize
        assert (await js.add_stream(name="s", max_bytes=size)).config.max_bytes == size


def test_every_write_is_synced():
    assert "sync_interval: always" in render_config("t")
