"""Hands a command to the fork server, or starts one for the next command.

Each call pays for this module's imports, so it takes the C modules under `socket`, `signal` and
`hashlib`, and does without `pathlib`, `contextlib` and `typing`.
"""

import _blake2
import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys
import time

COMMANDS = (
    *("verify", "ask", "queue", "claim", "answer", "explain", "logs", "diff", "health", "sql"),
    *("reply", "block", "requeue", "delegate", "suppress", "reopen", "accept", "release"),
    *("pause", "resume", "goal", "memory", "policy", "report"),
)
SWITCH = "REACTOR_FORK_SERVER"
IDLE_SECONDS = 1800
_MOST_SERVERS = 6
_RETRY_SECONDS = 60
_PATIENCE_SECONDS = 1.0
# Python and its libraries read these as they load. The server gets no secret of its first caller.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "HOME", "REACTOR_HOME", "XDG_DATA_HOME")
_INHERITED = tuple(b"Umask Uid Gid Groups SigBlk SigIgn Cap Seccomp Cpus".split())
_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")


def address() -> str | None:
    """The socket of the one server that may run this command, if any may."""
    words = sys.argv[1:]
    if (
        sys.platform != "linux"
        or not (words and words[0] in COMMANDS)
        or os.environ.get(SWITCH, "").lower() in ("0", "false", "no", "off")
        or not {"-E", "-I", "-P", "-s"}.issuperset(_python_flags())
        or None in (sys.stdin, sys.stdout, sys.stderr)
        # Such as `<(…)`, which only this process can open.
        or any(own in word for word in words for own in ("/dev/fd/", "/dev/tty", "/proc/"))
    ):
        return None
    try:
        program = (sys.executable, _python_flags(), sys.path, __file__, _server_environment())
        key = (program, _read("/proc/sys/kernel/random/boot_id"), confinement(os.getpid()))
    except OSError:
        return None
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    name = _blake2.blake2b(ascii(key).encode(), digest_size=16).hexdigest()
    return f"{state}/signal-reactor/fork-servers/{name}" if os.path.isabs(state) else None


def confinement(pid: int) -> list[object]:
    """What a process may do, and passes on. A server that differed would be a way round it."""
    status = _read(f"/proc/{pid}/status")
    # A sandbox's rules cannot be compared, but each sets this flag. A tracer must see the work.
    if b"\nNoNewPrivs:\t0\n" not in status or b"\nTracerPid:\t0\n" not in status:
        raise PermissionError("The process is sandboxed or traced.")
    try:
        label = _read(f"/proc/{pid}/attr/current")
    except OSError:  # There is no security module.
        label = b""
    root = os.stat(f"/proc/{pid}/root")
    return [
        [line for line in status.split(b"\n") if line.startswith(_INHERITED)],
        [os.readlink(f"/proc/{pid}/ns/{name}") for name in _NAMESPACES],
        [_read(f"/proc/{pid}/{name}") for name in ("cgroup", "limits")],
        (label, root.st_dev, root.st_ino, os.getpriority(os.PRIO_PROCESS, pid)),
    ]


def peer_of(connection: _socket.socket) -> memoryview:
    """Its process, user and group."""
    return memoryview(connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("I")


def check_peer(connection: _socket.socket) -> None:
    """Each side makes sure of the other."""
    pid, user, _ = peer_of(connection)
    if user != os.geteuid() or confinement(pid) != confinement(os.getpid()):
        raise PermissionError("The other process has other rights.")


def hand_over(address: str) -> None:
    """Exits as the command does. It returns only if the command has not begun, and never will."""
    connection, opened = _socket.socket(_socket.AF_UNIX), []
    try:
        opened.append(here := os.open(".", os.O_PATH))
        opened.append(place := os.open(address, os.O_PATH))
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect(f"/proc/self/fd/{place}")  # A socket's path has at most 107 bytes.
        check_peer(connection)
        if not (worker := int.from_bytes(connection.recv(4))):
            return
        connection.settimeout(None)
        opened += (life := os.pipe())
        request = marshal.dumps((sys.argv, dict(os.environb)))
        files = b"".join(file.to_bytes(4, sys.byteorder) for file in (0, 1, 2, here, life[0]))
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
        connection.sendall(request)
    except OSError:
        return
    except KeyboardInterrupt:
        os._exit(130)
    else:
        _wait_for(worker, connection)
    finally:
        connection.close()
        for file in opened:
            os.close(file)


def _wait_for(worker: int, connection: _socket.socket) -> None:
    fatal = _signal.SIGKILL

    def pass_on(number: int, _: object) -> None:
        nonlocal fatal
        try:
            if number == _signal.SIGTSTP:
                os.kill(worker, _signal.SIGSTOP)
                _signal.signal(number, _signal.SIG_DFL)
                os.kill(os.getpid(), number)
                _signal.signal(number, pass_on)
                os.kill(worker, _signal.SIGCONT)
            else:
                os.kill(worker, fatal := number)
        except ProcessLookupError:
            pass

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"):
        if _signal.getsignal(number := getattr(_signal, name)) != _signal.SIG_IGN:
            _signal.signal(number, pass_on)
    try:
        code = connection.recv(1)
    except OSError:
        code = b""
    if not code:  # A signal has ended the worker.
        if fatal != _signal.SIGKILL:
            _signal.signal(fatal, _signal.SIG_DFL)
        os.kill(os.getpid(), fatal)
    os._exit(code[0] if code else 1)


def start_server(address: str) -> None:
    """An empty file holds the socket's place, so a server that cannot start is seldom tried."""
    import subprocess

    if os.environ.get("REACTOR_OBLIGATION"):  # An attempt leaves no process behind.
        return
    folder, own = os.path.split(address)
    above = folder
    while not os.path.exists(above):
        above = os.path.dirname(above)
    try:
        if os.stat(above).st_uid != os.geteuid():  # Under sudo, HOME may still be another's.
            return
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        if os.stat(folder).st_mode & 0o077:
            return
        for entry in os.scandir(folder):
            age = abs(time.time() - entry.stat().st_mtime)
            if age > (_RETRY_SECONDS if entry.name == own else IDLE_SECONDS):
                os.unlink(entry)
        if len(os.listdir(folder)) < _MOST_SERVERS:
            os.close(os.open(address, os.O_CREAT | os.O_EXCL, 0o600))
            server = subprocess.Popen(
                [sys.executable, *_python_flags(), "-Pm", f"{__package__}.server", address],
                env=_server_environment() | {"PATH": os.environ.get("PATH", os.defpath)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            server.returncode = 0  # Or Python warns that it still runs.
    except OSError:
        pass


def _python_flags() -> list[str]:
    return sys.orig_argv[1 : -len(sys.argv)]


def _server_environment() -> dict[str, str]:
    return {
        name: os.environ[name] for name in sorted(os.environ) if name.startswith(_READ_AT_START)
    }


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
