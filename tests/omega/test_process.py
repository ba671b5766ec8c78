import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from omega import process
from omega.process import STDERR_TAIL_BYTES, clean_environment, run_process

STUBBORN = "trap '' TERM; sleep 60 & echo $! > pid.new; mv pid.new pid; "


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(process, "TERM_GRACE_SECONDS", 0.3)


def shell(script, cwd, stdin=b"", timeout=30):
    command = ["sh", "-c", script]
    return run_process(command, cwd=cwd, env=None, stdin=stdin, timeout=timeout, max_output=1000)


async def grandchild(folder):
    async with asyncio.timeout(20):
        while not (folder / "pid").exists():
            await asyncio.sleep(0.01)
    return int((folder / "pid").read_text())


async def ends(pid):
    for _ in range(500):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        with suppress(OSError):  # In a container, nothing may collect an orphan.
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
        await asyncio.sleep(0.02)
    return False


async def test_input_output_and_exit_code(tmp_path):
    result = await shell("cat; echo oops > /dev/stderr; exit 4", tmp_path, b"hello")
    assert result == process.ProcessResult(4, b"hello", b"oops\n", False, False)


async def test_output_is_bounded_and_input_may_be_ignored(tmp_path):
    result = await shell("seq 200000 >&2; yes", tmp_path, b"x" * 5_000_000)
    assert (result.timed_out, len(result.stdout), result.truncated) == (False, 1000, True)
    assert len(result.stderr) == STDERR_TAIL_BYTES
    assert result.stderr.endswith(b"200000\n")


async def test_a_normal_exit_ends_the_group(tmp_path):
    result = await shell(STUBBORN + "echo bye", tmp_path)
    assert (result.stdout, result.timed_out) == (b"bye\n", False)
    assert await ends(await grandchild(tmp_path))


@pytest.mark.slow
async def test_a_time_out_ends_the_group_and_keeps_the_output(tmp_path):
    result = await shell(STUBBORN + "echo so far; wait", tmp_path, timeout=1)
    assert (result.stdout, result.timed_out, result.exit_code) == (b"so far\n", True, -9)
    assert await ends(await grandchild(tmp_path))


@pytest.mark.parametrize("times", [1, 2])
async def test_cancelling_ends_the_group(tmp_path, times):
    task = asyncio.create_task(shell(STUBBORN + "wait", tmp_path))
    pid = await grandchild(tmp_path)
    for _ in range(times):
        task.cancel()
        await asyncio.sleep(0.02)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await ends(pid)


@pytest.mark.slow
async def test_a_process_that_left_the_group_cannot_hold_us_by_a_pipe(tmp_path):
    code = "import subprocess as s; print(s.Popen(['sleep', '200'], start_new_session=True).pid)"
    result = await shell(f'"{sys.executable}" -S -c "{code}"', tmp_path)
    os.kill(int(result.stdout), signal.SIGKILL)
    assert result.exit_code == 0


async def test_the_group_ends_when_its_runner_is_killed(tmp_path):
    code = (
        "import asyncio, sys; from omega.process import run_process as run; asyncio.run(run("
        "sys.argv[2:], cwd=sys.argv[1], env=None, stdin=b'', timeout=60, max_output=0))"
    )
    script = "cat; sleep 60 & echo $! > pid.new; mv pid.new pid; wait"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path, "sh", "-c", script]) as runner:
        pid = await grandchild(tmp_path)
        runner.kill()
    assert await ends(pid)


@pytest.mark.parametrize("command", [[], ["no-such-program"], ["echo", "a\0b"]])
async def test_a_command_that_cannot_start_raises(tmp_path, command):
    with pytest.raises(OSError):
        await run_process(command, cwd=tmp_path, env=None, stdin=b"", timeout=1, max_output=1)


def test_the_environment_holds_no_nats_credentials(monkeypatch):
    for name in ("NATS_TOKEN", "REACTOR_NATS_URL", "REACTOR_HOME"):
        monkeypatch.setenv(name, "x")
    assert {"NATS_TOKEN", "REACTOR_NATS_URL", "REACTOR_HOME"} & set(clean_environment()) == {
        "REACTOR_HOME"
    }
