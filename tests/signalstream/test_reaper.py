import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from signalstream import reaper

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups"),
]

PARENT = """
import os, sys
from signalstream import reaper
from signalstream.reaper import tie, untie
exec(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def start():
    """Starts processes in sessions of their own, and ends what a test leaves."""
    started = []

    def start(*command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        root = Path(reaper.__file__).parents[1]
        started.append(subprocess.Popen(command, **pipes, cwd=root, start_new_session=True))
        assert started[-1].stdout.readline() == b"ready\n"
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def victim(start):
    return lambda setup=":": start("sh", "-c", f"{setup}\necho ready; exec sleep 60")


@pytest.fixture
def parent(start):
    return lambda code: start(sys.executable, "-c", PARENT, code)


@pytest.mark.parametrize(
    "end",
    [lambda p: p.kill(), lambda p: os.killpg(p.pid, signal.SIGKILL), lambda p: p.stdin.close()],
    ids=["killed", "group killed", "exits"],
)
def test_a_tied_group_ends_with_its_parent(victim, parent, end):
    child = victim("sleep 60 &")
    owner = parent(f"tie({child.pid})")
    assert child.poll() is None
    end(owner)
    child.communicate(timeout=20)  # Returns once the grandchild has closed its stdout too.
    assert child.returncode == -signal.SIGTERM


def test_stopped_and_stubborn_groups_end_and_untied_ones_live(victim, parent):
    stopped, stubborn, freed = victim(), victim("trap '' TERM"), victim()
    stopped.send_signal(signal.SIGSTOP)
    parent(
        f"tie({stopped.pid}); tie({stubborn.pid}); tie({freed.pid}); untie({freed.pid}); untie(9)"
    ).kill()
    assert stopped.wait(20) == -signal.SIGTERM
    assert stubborn.wait(20) == -signal.SIGKILL
    assert freed.poll() is None


def test_a_forked_child_does_not_hide_the_parents_death(victim, parent):
    child = victim()
    parent(f"tie({child.pid})\nif not os.fork(): sys.stdin.read(); os._exit(0)").kill()
    assert child.wait(20) == -signal.SIGTERM


def test_a_killed_helper_is_replaced_and_told_every_group(victim, parent):
    first, second = victim(), victim()
    kill_helper = "helper = reaper._reaper._helper; helper.kill(); helper.wait()"
    parent(f"tie({first.pid}); {kill_helper}; tie({second.pid})").kill()
    assert [first.wait(20), second.wait(20)] == [-signal.SIGTERM] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_helper_holds_only_its_pipe(victim):
    child = victim()
    reaper.tie(child.pid)
    reaper.untie(child.pid)
    folder = Path(f"/proc/{reaper._reaper._helper.pid}/fd")
    for _ in range(500):  # It opens a few files while it starts.
        if sorted(link.name for link in folder.iterdir()) == ["0", "1", "2"]:
            break
        time.sleep(0.01)
    else:
        pytest.fail("the helper keeps other descriptors")
    assert {str((folder / name).readlink()) for name in "12"} == {os.devnull}


@pytest.mark.parametrize("pgid", [-1, 0, 1])
def test_numbers_that_name_no_childs_group_are_refused(pgid, monkeypatch):
    monkeypatch.setattr(reaper, "_reaper", None)  # So that a broken guard harms nothing.
    with pytest.raises(ValueError, match="not the process group"):
        reaper.tie(pgid)


def test_without_process_groups_no_helper_starts(victim, monkeypatch):
    child = victim()
    monkeypatch.setattr(reaper, "_reaper", reaper._Reaper())
    monkeypatch.delattr(os, "killpg")
    reaper.tie(child.pid)
    reaper.untie(child.pid)
    assert reaper._reaper._helper is None
