import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support.cli import REACTOR, cli

pytestmark = pytest.mark.slow

LOCK = ".interaction-lock"
COUNTS_INTERRUPTS = """
import os, signal, sys, time
heard = []
signal.signal(signal.SIGINT, lambda *_: (heard.append(1), os.write(1, b"heard")))
print("ready", sys.stdin.isatty(), flush=True)
while not heard:  # A signal just before `input` would wait for its end.
    time.sleep(0.01)
input()
sys.exit(40 + len(heard))
"""
ON_ITS_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


def test_it_holds_the_agents_workspace_and_keeps_the_streams_and_exit_code(home, tmp_path):
    home.policy_file.write_text(f'[agents.coder]\nworkspace = "{tmp_path}"\n')
    script = f"cat; test -f {tmp_path}/{LOCK} && exit 7"
    done = cli("hold", "--agent", "coder", "--", "sh", "-c", script, stdin="typed", code=7)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("typed", "", [])


def test_it_warns_and_goes_on_where_it_cannot_write(tmp_path):
    (tmp_path / LOCK).mkdir()
    done = cli("hold", "--", "echo", "ran", cwd=tmp_path)
    assert (done.stdout, "warning: Cannot write" in done.stderr) == ("ran\n", True)


def test_a_missing_program_leaves_no_lock(tmp_path):
    done = cli("hold", "--workspace", tmp_path, "--", "no-such-program", code=2)
    assert ("Cannot run 'no-such-program'" in done.stderr, list(tmp_path.iterdir())) == (True, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_ends_both_alike(tmp_path, number):
    words = [*REACTOR, "hold", "--", "sh", "-c", "echo; exec sleep 30"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=-1, start_new_session=True) as process:
        process.stdout.readline()
        assert (tmp_path / LOCK).exists()
        process.send_signal(number)
        assert process.wait(10) == -number
    assert not (tmp_path / LOCK).exists()


def test_the_command_keeps_its_terminal_and_hears_ctrl_c_once(tmp_path):
    def read_until(word):
        seen = b""
        while word not in seen:
            seen += os.read(ours, 1000)

    ours, theirs = pty.openpty()
    hold = [*REACTOR, "hold", "--", sys.executable, "-c", COUNTS_INTERRUPTS]
    words = [sys.executable, "-c", ON_ITS_TERMINAL, *hold]
    with subprocess.Popen(words, cwd=tmp_path, stdin=theirs) as process:
        os.close(theirs)
        read_until(b"ready True")
        os.write(ours, b"\x03")
        read_until(b"heard")
        assert (tmp_path / LOCK).exists()
        os.write(ours, b"\n")
        assert process.wait(10) == 41
    os.close(ours)
