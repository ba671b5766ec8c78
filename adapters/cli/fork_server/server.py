"""The fork server. It runs no caller's command itself, so it keeps nothing of one."""

import atexit
import fcntl
import gc
import marshal
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from select import select

from adapters.cli import tune_process
from adapters.cli.fork_server.client import IDLE_SECONDS, check_peer, peer_of

_PACKAGES = ("adapters", "duty_loop", "reactor", "omega", "signalstream")
_LOOK_SECONDS = 1.0
# Calls that follow each other faster than this would only be slowed by a spare's rehearsal.
_PAUSE_SECONDS = 0.05


def serve(address: Path) -> socket.socket | None:
    """In a worker it returns the caller's connection. In the server it returns None, at the end."""
    began = address.stat().st_ctime_ns
    from adapters.cli.fork_server.warm_up import rehearse, warm_up
    from reactor.home import Home

    home = Home().path
    has_had_home = home.exists()  # The hook needs none.
    os.chdir("/")
    warm_up()
    loaded = {path: _version(path) for path in _sources()}
    if any(changed >= began for _, changed in loaded.values()):
        return None  # It may have been read before it changed.
    gc.collect()
    gc.freeze()
    signal.signal(signal.SIGCHLD, _reap)
    with _listen(address) as listener:
        own, used, spare = address.stat().st_ino, time.monotonic(), None
        while time.monotonic() - used < IDLE_SECONDS:
            if has_had_home and not home.exists():
                break
            has_had_home = has_had_home or home.exists()
            if address.stat().st_ino != own:
                return None
            listener.settimeout(_LOOK_SECONDS if spare else _PAUSE_SECONDS)
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                if not spare:
                    spare, theirs = socket.socketpair()
                    if os.fork() == 0:
                        spare.close()
                        listener.close()
                        return _stand_by(theirs, rehearse)
                    theirs.close()
                continue
            if any(_version(path) != version for path, version in loaded.items()):
                break
            is_taken = False
            # A spare can be read from once it is ready, or dead.
            if spare and _is_a_hook(connection) and select([spare], [], [], 0)[0]:
                with spare, suppress(OSError):
                    is_taken = bool(socket.send_fds(spare, [b"."], [connection.fileno()]))
                spare = None
            if not is_taken and os.fork() == 0:
                return connection
            connection.close()
            used = time.monotonic()
            os.utime(address)
        address.unlink()
    return None


def _is_a_hook(connection: socket.socket) -> bool:
    """Other commands gain too little from a spare to pay for the next one."""
    with suppress(OSError):
        return b"\0--hook\0" in Path(f"/proc/{peer_of(connection)[0]}/cmdline").read_bytes()
    return False


def _stand_by(server: socket.socket, rehearse: Callable[[], None]) -> socket.socket:
    """A fork copies each page that it first writes to. A spare does that before its call comes."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    rehearse()
    with server:
        server.send(b".")
        [number] = socket.recv_fds(server, 1, 1)[1]  # It fails once the server has ended.
    os.set_inheritable(number, False)
    return socket.socket(fileno=number)


def _listen(address: Path) -> socket.socket:
    listener, draft = socket.socket(socket.AF_UNIX), address.with_suffix(".new")
    os.chdir(address.parent)  # A socket's path has at most 107 bytes.
    listener.bind(draft.name)
    os.chdir("/")
    draft.chmod(0o600)
    listener.listen()
    draft.replace(address)
    return listener


def _sources() -> list[str]:
    """Our modules and data, and any others that are not Python's own or in a package folder.

    Those are many, and change only with Python's program or with that folder.
    """
    ours = [str(Path(__file__).parents[3] / name) for name in _PACKAGES]
    folders = [str(Path(os.__file__).parent), *(p for p in sys.path if p.endswith("-packages"))]
    loaded = (getattr(module, "__file__", None) for module in sys.modules.copy().values())
    own, installed = tuple(f"{f}/" for f in ours), tuple(f"{f}/" for f in folders)
    files = {f for f in loaded if f and (f.startswith(own) or not f.startswith(installed))}
    found = (file for folder in ours for file in Path(folder).rglob("*.*"))
    data = (str(file) for file in found if file.suffix not in (".py", ".pyc"))
    return [sys.executable, *folders, *files, *data]


def _version(path: str) -> tuple[int, int]:
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, 0
    return found.st_ino, found.st_ctime_ns


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def become_caller(connection: socket.socket) -> None:
    """Takes its words, environment, streams and folder. All else was the same already."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    check_peer(connection)
    connection.sendall(os.getpid().to_bytes(4))
    _, (*streams, folder, life), _, _ = socket.recv_fds(connection, 1, 5)
    with connection.makefile("rb") as request:
        sys.argv, environment = marshal.load(request)
    # Nothing is written to this pipe. When the caller dies it closes, and the kernel kills us.
    fcntl.fcntl(life, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(life, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(life, fcntl.F_SETFL, os.O_ASYNC)
    os.set_inheritable(life, False)
    connection.send(b"")  # It fails if the caller has died, or given up, already.
    os.fchdir(folder)
    os.close(folder)
    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old = getattr(sys, name)
        new = os.fdopen(number, old.mode, 1, old.encoding, old.errors, "\n", closefd=False)
        setattr(sys, name, new)


def main() -> None:
    connection, code = None, 1

    @atexit.register
    def leave() -> None:
        """It runs after all other handlers, and spares the caller the wait for our teardown."""
        if connection:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError):
                    stream.flush()
            os.closerange(0, 3)
            with suppress(OSError):
                connection.send(bytes([code]))
            os._exit(code)

    tune_process()
    if accepted := serve(Path(sys.argv[1])):
        from adapters.cli import dispatch

        become_caller(accepted)
        connection = accepted
        try:
            dispatch.main()
        except SystemExit as ending:
            code = int(ending.code or 0)


if __name__ == "__main__":
    main()
