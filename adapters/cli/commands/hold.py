"""`reactor hold`."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from adapters.cli.arguments import UNPARSED, Arguments, option
from adapters.cli.options import short_name
from adapters.terminal.output import warn
from duty_loop.interaction_lock import Holder
from omega.programs import to_start
from reactor.home import Home
from reactor.policy.file import load_policy_file
from signalstream.errors import BadInput

_FROM_KEYS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = (*_FROM_KEYS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


class _Arguments(Arguments):
    usage = "reactor hold [--agent NAME | --workspace DIR] -- COMMAND ..."
    epilog = (
        "While COMMAND runs, duty loops in that workspace claim nothing. It runs in this\n"
        "folder, and keeps its terminal, signals and exit code. No reactor is needed.\n\n"
        "example:\n  reactor hold --agent builder -- my-agent --interactive"
    )
    exclusive = ("agent", "workspace")

    agent: str | None = option("NAME", short_name, "hold its workspace in the policy file")
    workspace: Path | None = option("DIR", Path, "hold this one (default: this folder)")
    policy: Path | None = option("FILE", Path, "where to find the agent")
    program: list[str] = UNPARSED


def run(arguments: _Arguments) -> int:
    if not arguments.program:
        raise BadInput("No command was given. Write it after `--`, like: reactor hold -- bash")
    workspace = _workspace(arguments)
    if not workspace.is_dir():
        raise BadInput(f"The workspace {workspace} is not a folder. Check the path.")
    command = _Command()
    with Holder(workspace, warn):
        code = command.run(arguments.program)
    if code < 0:
        # A shell stops a script only if the command really died of the signal.
        with contextlib.suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    return code if code >= 0 else 128 - code


def _workspace(arguments: _Arguments) -> Path:
    if not arguments.agent:
        return Path(arguments.workspace or ".").absolute()
    path = arguments.policy or Home().policy_file
    setup = load_policy_file(path, required=bool(arguments.policy)).setup(arguments.agent)
    if setup.workspace is None:
        warn(
            f"{path} gives {arguments.agent} no workspace, so this folder is held. "
            "If its duty loop runs in another, name that with --workspace."
        )
    return setup.workspace or Path.cwd()


class _Command:
    """From its making on, signals are the command's, so none can leave the lock behind."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        for number in signal.Signals:
            # One that is ignored, as under nohup, stays so for the command.
            if number.name in _PASSED_ON and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)

    def run(self, program: list[str]) -> int:
        try:
            command = to_start(program, None, os.environ)
            self._process = subprocess.Popen(command, close_fds=False, env=os.environ)
        except OSError as error:
            raise BadInput(
                f"Cannot run {program[0]!r}: {error.strerror}. Check its name and your PATH."
            ) from None
        for number in self._early:
            self._process.send_signal(number)
        return self._process.wait()

    def _pass_on(self, number: int, _: object) -> None:
        if self._process is None:
            self._early.append(number)
        elif not (signal.Signals(number).name in _FROM_KEYS and _hears_the_keyboard()):
            self._process.send_signal(number)


def _hears_the_keyboard() -> bool:
    """If so the command has had that Ctrl-C too, and a second would make many programs quit."""
    if os.name == "nt":
        return True
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
