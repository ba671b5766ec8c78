import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from adapters.cli.dispatch import parser_of
from adapters.cli.fork_server import client
from tests.support.cli import until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]
PARENT = ("verify", "--", "sh", "-c", "echo It is process $PPID.")
NO_NEW_PRIVILEGES = "import ctypes; ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)"


class User:
    """Has the installed script, a module of their own, and folders that no socket's name fits."""

    def __init__(self, folder):
        self.script, self.module = folder / "reactor", folder / "own.py"
        self.script.write_text("import own\nfrom adapters.cli import main\nmain()")
        self.module.write_text("import os\nexec(os.environ.get('FIRST', ''))")
        self.source = folder / "path" / "sitecustomize.py"
        self.home, self.work, state = folder / "home", folder / "work", folder / ("state" * 30)
        for each in (self.home, self.work, self.source.parent):
            each.mkdir()
        self.source.touch()
        self.sockets = state / "signal-reactor/fork-servers"
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("REACTOR_")},
            "PYTHONPATH": f"{self.source.parent}:{Path(__file__).parents[3]}",
            "HOME": str(self.home),
            "REACTOR_HOME": str(self.home),
            "XDG_STATE_HOME": str(state),
        }

    def start(self, *words, umask=0o022, **variables):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [sys.executable, self.script, *words],
            env=self.environment | variables,
            cwd=self.work,
            umask=umask,
            process_group=0,
            text=True,
            **streams,
        )

    def run(self, *words, stdin="", **options):
        process = self.start(*words, **options)
        return *process.communicate(stdin), process.returncode

    def is_served(self, **options):
        process = self.start(*PARENT, **options)
        return int(process.communicate()[0].split()[-1].rstrip(".")) != process.pid

    def servers(self, *options):
        command = ["pgrep", *options, "-f", f"{self.sockets}/"]
        return [int(pid) for pid in subprocess.run(command, capture_output=True).stdout.split()]

    def server(self):
        """The oldest, since its spare and its workers have the same command line."""
        return self.servers("--oldest")[0]

    def spare(self):
        server = self.server()
        return until(lambda: len(found := self.servers("-P", str(server))) == 1 and found[0])

    def wait_for_server(self):
        until(lambda: any(map(Path.is_socket, self.sockets.iterdir())))

    def leave(self):
        shutil.rmtree(self.sockets, ignore_errors=True)
        until(lambda: not self.servers())


@pytest.fixture(scope="module", autouse=True)
def unconfined():
    try:
        client.confinement(os.getpid())
    except PermissionError:
        pytest.skip("No fork server runs in a sandbox.")


def with_server(folder):
    user = User(folder)
    try:
        assert not user.is_served(FIRST_CALLERS_KEY="k")
        user.wait_for_server()
        yield user
    finally:
        user.leave()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    yield from with_server(tmp_path_factory.mktemp("user"))


@pytest.fixture
def own_user(tmp_path):
    yield from with_server(tmp_path)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2]
    except OSError:
        return "Z"


def test_a_command_gives_what_it_gives_without_the_server(user):
    assert user.is_served()
    script = 'echo "It is $(pwd), $(umask), $OWN, $FIRST_CALLERS_KEY, $(cat), $(ls /dev/f?/)."'
    for words, code in (
        (("verify", "--request", "-", "--", "sh", "-c", script), 0),
        (("verify", "--json", "--", "echo", "On it!"), 1),
        (("ask", "--nonsense"), 2),
        (("queue",), 3),
        (("queue", "--help"), 0),
    ):
        given = {"stdin": "Where are we, señor?", "OWN": "ü"}
        served = user.run(*words, **given)
        assert served[2] == code
        alone = user.run(*words, **given, REACTOR_FORK_SERVER="0")
        if "--json" in words:
            served, alone = (json.loads(each[0])["detail"] for each in (served, alone))
        assert served == alone


def test_a_spare_takes_one_hook_as_its_caller_and_may_be_killed(user):
    (project := user.work / "project").mkdir()

    def hook(name, **fields):
        event = {"hook_event_name": name, "session_id": "spare", "cwd": "project"} | fields
        return user.run("verify", "--hook", stdin=json.dumps(event))[0]

    spare = user.spare()
    until(lambda: not hook("UserPromptSubmit", prompt="Fix a.py") and state_of(spare) == "Z")
    roots = user.sockets.parent.glob("workspaces/*-hooks/root")
    assert [root.read_text() for root in roots] == [str(project)]
    os.kill(spare := user.spare(), signal.SIGKILL)
    until(lambda: state_of(spare) == "Z")
    assert json.loads(hook("Stop", last_assistant_message="On it!"))["decision"] == "block"
    spare = user.spare()
    assert user.is_served()
    assert state_of(spare) != "Z"


def test_a_spare_ends_with_its_server(own_user):
    own_user.spare()
    os.kill(own_user.server(), signal.SIGKILL)
    until(lambda: not own_user.servers())


@pytest.mark.parametrize("name", client.COMMANDS)
def test_no_kept_parser_has_a_default_from_its_surroundings(name, tmp_path, monkeypatch):
    def defaults():
        parser = parser_of.__wrapped__(name)[1]
        return [each.default for each in parser._actions], parser._defaults

    before = defaults()
    monkeypatch.chdir(tmp_path)
    for variable in ("USER", "LOGNAME", "HOME", "REACTOR_HOME", "REACTOR_SPACE", "REACTOR_NATS"):
        monkeypatch.setenv(variable, "other")
    assert defaults() == before


def test_the_policy_is_read_at_each_call(user):
    (policy := user.home / "reactor.toml").write_text("[policy]\nmax_attempts = 'many'")
    _, said, code = user.run(*PARENT)
    policy.unlink()
    assert code == 2
    assert "max_attempts" in said


def test_the_socket_is_private_and_the_server_has_no_callers_secret(user):
    [address] = user.sockets.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (user.sockets, address)] == [0o700, 0o600]
    server = user.server()
    assert b"FIRST_CALLERS_KEY" not in Path(f"/proc/{server}/environ").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_reach_the_command_and_nothing_of_it_is_left(user, number):
    (said := user.home / "pids").unlink(missing_ok=True)
    with user.start(
        "verify", "--", "sh", "-c", f"cat; echo $PPID $$ > {said}; sleep 60"
    ) as process:
        worker, program = until(lambda: said.exists() and said.read_text().split())
        assert int(worker) != process.pid
        process.send_signal(signal.SIGTSTP)
        until(lambda: state_of(worker) == state_of(process.pid) == "T")
        process.send_signal(signal.SIGCONT)
        until(lambda: state_of(worker) != "T")
        process.send_signal(number)
        assert process.wait() == (130 if number == signal.SIGINT else -number)
    until(lambda: state_of(worker) == state_of(program) == "Z")


def test_a_command_whose_worker_dies_is_not_run_again(user):
    script = f"echo ran >> {user.home}/runs; kill -9 $PPID"
    assert user.run("verify", "--", "sh", "-c", script)[2] == -signal.SIGKILL
    assert (user.home / "runs").read_text() == "ran\n"


def test_a_command_runs_once_by_itself_if_the_server_hangs(user):
    server = user.server()
    script = f"echo ran >> {user.home}/hung; echo The port is 8443."
    os.kill(server, signal.SIGSTOP)
    try:
        assert user.run("verify", "--", "sh", "-c", script)[2] == 0
    finally:
        os.kill(server, signal.SIGCONT)
    assert user.is_served()
    assert (user.home / "hung").read_text() == "ran\n"


def test_a_caller_that_is_confined_otherwise_runs_by_itself(user):
    before = list(user.sockets.iterdir())
    assert not user.is_served(FIRST=NO_NEW_PRIVILEGES)
    assert not user.is_served(umask=0o077, REACTOR_OBLIGATION="starts-no-server")
    assert list(user.sockets.iterdir()) == before


def test_the_server_itself_refuses_a_sandboxed_caller(user):
    [address] = user.sockets.iterdir()
    knock = (
        f"import socket; s = socket.socket(1); s.connect({address.name!r}); print(len(s.recv(4)))"
    )
    for first, answered in (("", "4"), (NO_NEW_PRIVILEGES, "0")):
        command = [sys.executable, "-c", f"{first}\n{knock}"]
        assert subprocess.check_output(command, cwd=user.sockets, text=True).strip() == answered


def test_a_caller_refuses_a_server_with_other_rights(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(PermissionError):
        client.check_peer(ours)


def test_an_edit_replaces_the_server_and_it_ends_with_its_home(own_user):
    old = own_user.server()
    own_user.source.write_text("# edited")
    assert not own_user.is_served()
    own_user.wait_for_server()
    assert own_user.is_served()
    assert old not in own_user.servers()
    shutil.rmtree(own_user.home)
    until(lambda: not own_user.servers())


def test_an_idle_server_ends(tmp_path):
    user = User(tmp_path)
    user.source.write_text("from adapters.cli.fork_server import client\nclient.IDLE_SECONDS = 0")
    assert not user.is_served()
    until(lambda: not user.servers())
    assert list(user.sockets.iterdir()) == []


def test_it_says_nothing_where_no_server_can_be_kept(tmp_path):
    user = User(tmp_path)
    (tmp_path / "file").touch()
    out, said, code = user.run("queue", XDG_STATE_HOME=tmp_path / "file")
    assert (out, said.count("\n"), code) == ("", 1, 3)
