"""`reactor completion`, and the answers to a shell that asks."""

import asyncio
import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter

from adapters.cli.arguments import Arguments, one_of
from adapters.cli.dispatch import record_of
from adapters.terminal.output import one_line, print_text
from signalstream.errors import BadInput, ReactorError

_SHELLS = ("bash", "zsh", "fish", "powershell")
_PATIENCE_SECONDS = 1.5
_MOST = 200


class _Arguments(Arguments):
    epilog = (
        "Put this in your shell's start-up file:\n"
        '  eval "$(reactor completion bash)"    # or zsh\n'
        "  reactor completion fish | source"
    )

    shell: str | None = one_of(_SHELLS, "default: that of $SHELL", nargs="?")


def run(arguments: _Arguments) -> int:
    shell = arguments.shell or Path(os.environ.get("SHELL", "")).name
    if shell not in _SHELLS:
        raise BadInput(f"Name your shell: one of {', '.join(_SHELLS)}.")
    print_text(argcomplete.shellcode(["reactor"], shell=shell))
    return 0


def complete(commands: Mapping[str, tuple[str, str]]) -> None:
    """Ends the process. Only the command that has been typed is imported."""
    parser = ArgumentParser(prog="reactor", add_help=False)
    subparsers, typed = parser.add_subparsers(), os.environ.get("COMP_LINE", "").split()[1:2]
    for name, (module, summary) in commands.items():
        own = subparsers.add_parser(name, help=summary)
        if [name] == typed:
            record_of(import_module(f"adapters.cli.commands.{module}")).configure(own, name)
    completer: Any = _values
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=completer)


def _values(action: Action, parsed_args: Namespace, **given: Any) -> Iterable[str]:
    if action.metavar in ("ID", "AGENT") or action.dest == "agent":
        return _names(action, parsed_args)
    is_a_path = action.metavar in ("FILE", "DIR", "PATH", "GLOB", "LOG")
    files: Any = FilesCompleter()
    return list(files(**given)) if is_a_path else []


def _names(action: Action, parsed_args: Namespace) -> dict[str, str]:
    from reactor.client.client import connect
    from reactor.reads import GetAgents

    async def ask() -> dict[str, str]:
        given = vars(parsed_args)
        connection = connect(given.get("nats"), space=given.get("space"))
        async with asyncio.timeout(_PATIENCE_SECONDS), connection as client:
            if action.metavar != "ID":
                return {name: "" for name in await client.read(GetAgents()) if name.isprintable()}
            owed = await client.queue(limit=_MOST)
            return {o.id[:8]: one_line(f"{o.agent}: {o.text or o.kind}")[:60] for o in owed}

    try:
        return asyncio.run(ask())
    except (ReactorError, TimeoutError):
        return {}
