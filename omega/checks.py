"""Checks: commands from the policy that a contract may name as its proof."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from omega.process import MAX_STDERR_BYTES, STDERR_TAIL_BYTES, clean_environment, run_process
from signalstream.redaction import end_of, mask_output

OUTPUT_TAIL_CHARACTERS = 2000
_SHELL_CANNOT_RUN = (126, 127)
_TERMINAL_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Check(msgspec.Struct, forbid_unknown_fields=True):
    command: Annotated[list[str], Meta(min_length=1)]
    """Run in the workspace, with no shell. Exit code 0 passes."""
    protected: list[str] = []
    """Globs that work judged by this check may never change: its tests, its configuration."""
    timeout: Annotated[float, Meta(gt=0)] = 600.0
    """Seconds."""


def moved(check: Check, root: Path, copy: Path) -> Check:
    """For a copy of the files under `root`."""
    command = [word.replace(f"{root}{os.sep}", f"{copy}{os.sep}") for word in check.command]
    return msgspec.structs.replace(check, command=command)


class _CheckOnCopy(Check, kw_only=True):
    python_path: str


def importing_from(check: Check, copy: Path) -> Check:
    """An editable install would import the workspace's code, not the copy's."""
    folders = filter(None, (str(copy / "src"), str(copy), os.getenv("PYTHONPATH")))
    return _CheckOnCopy(*msgspec.structs.astuple(check), python_path=os.pathsep.join(folders))


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    exit_code: int | None
    """None if the command never started."""
    timed_out: bool
    output: str
    """The tail of stdout and stderr, with secrets masked."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def ran(self) -> bool:
        return self.exit_code is not None and self.exit_code not in _SHELL_CANNOT_RUN


async def run_check(name: str, check: Check, workspace: Path, bytecode: Path) -> CheckResult:
    """Run one check. Python keeps its bytecode in `bytecode`, and so reads none of the agent's."""
    env = clean_environment() | {"PYTHONPYCACHEPREFIX": str(bytecode), "PWD": str(workspace)}
    if isinstance(check, _CheckOnCopy):
        env["PYTHONPATH"] = check.python_path
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        result = await run_process(
            check.command,
            cwd=workspace,
            env=env,
            stdin=b"",
            timeout=check.timeout,
            max_output=0,
            merge_output=True,
        )
    except OSError as error:
        return CheckResult(name, None, False, mask_output(str(error), os.environ))
    text = _TERMINAL_CONTROL.sub("", result.stderr.decode(errors="replace"))
    text = mask_output(text, os.environ)
    if len(result.stderr) == STDERR_TAIL_BYTES:
        # The cut may have split a secret, and half of one is not recognised.
        text = re.sub(r"^\S{1,4096}", "", text)
    tail = end_of(text.strip(), OUTPUT_TAIL_CHARACTERS)
    if result.truncated:
        tail += f"\nIt was stopped, as it printed more than {MAX_STDERR_BYTES:,} bytes."
    return CheckResult(name, 1 if result.truncated else result.exit_code, result.timed_out, tail)
