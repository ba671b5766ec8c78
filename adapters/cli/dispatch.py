"""Finds the command, imports only that one, and turns its errors into exit codes."""

import argparse
import os
import sys
import warnings
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from adapters.cli.arguments import Arguments
from adapters.terminal.output import complain, say, warn
from signalstream.errors import BadInput, ReactorError, Unavailable

# Section, then name: (module in `commands`, summary).
COMMANDS = {
    "Run": {
        "demo": ("demo", "Watch the whole story on a real server, in a temporary home"),
        "run": ("run", "Have a backlog done, and get one reviewed branch"),
        "up": ("up", "Run the reactor in the foreground"),
        "duty": ("duty", "Serve an agent's queue with a command, or a host such as Claude Code"),
        "hold": ("hold", "Run a command while a workspace's duty loops claim nothing"),
    },
    "Work, as an agent": {
        "mcp": ("mcp", "Serve an agent's queue as MCP tools, over stdio"),
        "claim": ("claim", "Take one obligation, and print what it asks"),
        "answer": ("answer", "Have claimed work validated, or end it with a reason"),
        "verify": ("verify", "Judge a command's work or a branch, with no server"),
        "hook": ("hook", "Have each turn of a coding agent judged as it ends"),
    },
    "Send": {
        "ask": ("ask", "Open one request"),
        "goal": ("goal", "Have an agent keep a check passing, within a budget"),
        "emit": ("emit", "Publish signals from a file or a pipe"),
        "follow": ("follow", "Publish signals as a file, a folder or a host gains them"),
    },
    "Look": {
        "tui": ("tui", "Watch queues, debts and signals live, and take an agent over"),
        "queue": ("queue", "List what is owed"),
        "explain": ("explain", "Show an obligation's history, and what would close it"),
        "diff": ("diff", "Print what the work has changed, as a diff that git can apply"),
        "logs": ("logs", "Show what an attempt printed and which tools it called, live too"),
        "watch": ("watch", "Print changes as they happen, for a person or a notifier"),
        "memory": ("memory", "Show what an agent did and has learned, or drop a rule"),
        "readback": ("readback", "Report what is still owed, from a history or the live log"),
        "report": ("report", "Show how a backlog's run went, and what needs you"),
        "health": ("health", "Show each agent's queue, and whether anything needs a person"),
        "forecast": ("forecast", "Learn which work will go stale, and which agent has changed"),
        "sql": ("sql", "Run one read-only query, or list the health queries"),
    },
    "Act, with a reason on record": {
        "reply": ("reply", "Answer an agent's question, so that its work goes on"),
        "block": ("actions", "Hold an obligation until it is requeued"),
        "requeue": ("actions", "Put an obligation back in its queue, with fresh attempts"),
        "delegate": ("actions", "Pass an obligation to another agent"),
        "suppress": ("actions", "End an obligation unmet"),
        "reopen": ("actions", "Open work again after it has ended"),
        "accept": ("actions", "Take a refused or unsure reply as done; it is graded as attested"),
        "release": ("actions", "Let work go on without the obligations that it waits for"),
        "pause": ("pause", "Stop an agent's duty loops from claiming"),
        "resume": ("pause", "Let a paused agent claim again"),
    },
    "Maintain": {
        "init": ("init", "Write a commented reactor.toml, and find a project's checks"),
        "approve": ("approve", "Look over a project's own commands, and let them run"),
        "home": ("home", "Print the folder that holds the policy file, the log and the store"),
        "completion": ("completion", "Print the script that completes commands, ids and agents"),
        "doctor": ("doctor", "Check the set-up, and say how to mend it"),
        "service": ("service", "Keep the reactor, a duty loop or a follower running"),
        "policy": ("policy", "Show the policy in force, or log a new one"),
        "export": ("export", "Write the signals of the live log or of files, and nothing else"),
        "labels": ("labels", "Print what you accepted, suppressed and reopened, as labels"),
        "forget": ("forget", "Erase text from the log and from every copy of it"),
        "rebuild": ("rebuild", "Fold the log again, and compare it with the store"),
        "repair": ("repair", "Mend a damaged log, and say what was lost"),
        "backup": ("backup", "Save the log and the policy file in one archive"),
        "restore": ("backup", "Start a home from a backup"),
    },
}
# What a newcomer needs. None of them wants a server to be started first.
_FIRST = {
    "readback": ("See what your agents have left undone, from their history", "--hosts"),
    "hook": ("Send an agent back when it only promises, or claims falsely", "install"),
    "run": ("Have a list of tasks done, and get one branch", "backlog.md --host claude-code"),
    "verify": ("Judge the work of a command or a branch, as in CI", "--base main"),
}
_BY_NAME = {name: found for section in COMMANDS.values() for name, found in section.items()}
# They start no agent, whose files would inherit the mode.
_KEEPERS_OF_THE_HOME = (
    "up",
    "forget",
    "rebuild",
    "repair",
    "backup",
    "restore",
    "forecast",
    "follow",
)
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def main() -> NoReturn:
    if "_ARGCOMPLETE" in os.environ:
        import_module("adapters.cli.commands.completion").complete(_BY_NAME)
    try:
        code = _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except ReactorError as error:
        complain(str(error))
        code = 2 if isinstance(error, BadInput) else 3 if isinstance(error, Unavailable) else 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        complain(f"{place}{error.strerror or error}.")
        code = 1
    except Exception as error:
        if os.environ.get("REACTOR_DEBUG"):
            raise
        complain(
            f"{type(error).__name__}: {error}\nThis is a fault in Signal Reactor. "
            "Please report it, with what REACTOR_DEBUG=1 prints."
        )
        code = 1
    # To a hook's host, 2 means "keep working", so a mistyped flag would never let an agent stop.
    is_hook = sys.argv[1:2] == ["verify"] and "--hook" in sys.argv
    sys.exit(1 if code == 2 and is_hook else code)


def _dispatch(words: list[str]) -> int:
    name, *rest = words or ["--help"]
    if name == "help" and rest not in ([], ["--all"]):
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        _show_commands(in_full="--all" in rest)
        return 0
    if name == "--version":
        from importlib.metadata import version

        say(f"reactor {version('signal-reactor')}")
        return 0
    if name not in _BY_NAME:
        from signalstream.wire import suggestion

        raise BadInput(f"There is no command {name!r}; {suggestion(name, list(_BY_NAME))}")
    command, arguments = parse_command(name, rest)
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    if name in _KEEPERS_OF_THE_HOME:
        os.umask(0o077)
    code: int = command.run(arguments)
    return code


def parse_command(name: str, words: list[str]) -> tuple[ModuleType, Any]:
    command, parser = parser_of(name)
    return command, record_of(command)(vars(_parse(parser, words)))


def record_of(command: ModuleType) -> type[Arguments]:
    record: type[Arguments] = command.run.__annotations__["arguments"]
    return record


@cache
def parser_of(name: str) -> tuple[ModuleType, argparse.ArgumentParser]:
    """The fork server keeps it, so no default may come from the environment or the folder."""
    module, summary = _BY_NAME[name]
    command = import_module(f"adapters.cli.commands.{module}")
    # An abbreviation that works today would break when a flag is added.
    parser = _Parser(
        prog=f"reactor {name}",
        description=f"{summary}.",
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    record_of(command).configure(parser, name)
    return command, parser


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A command that has a default for `program` gets all that follows `--` there, untouched."""
    if parser.get_default("rest") is not None:  # It passes on every word that is not its own.
        cut = words.index("--") if "--" in words else len(words)
        arguments, rest = parser.parse_known_args(words[:cut])
        arguments.rest = rest + words[cut:]
        return arguments
    if "--" not in words:
        return parser.parse_intermixed_args(words)
    if parser.get_default("program") is None:
        return parser.parse_args(words)
    cut = words.index("--")
    arguments = parser.parse_args(words[:cut])
    arguments.program = words[cut + 1 :]
    return arguments


def _show_commands(*, in_full: bool) -> None:
    from textwrap import wrap

    say("usage: reactor COMMAND [OPTIONS]")
    say('Checks that an AI agent did what it was asked, and not only said "on it" or "done".')
    say(("\nStart here", "bold"))
    for name, (purpose, example) in _FIRST.items():
        say((f"  {name:11}", "cyan"), purpose)
        say((f"{'':13}reactor {name} {example}", "dim"))
    if not in_full:
        say(("\nThe other commands", "bold"), " (`reactor --help --all` says what each does)")
    for section, commands in COMMANDS.items():
        if in_full:
            say((f"\n{section}", "bold"))
            for name, (_, summary) in commands.items():
                say((f"  {name:11}", "cyan"), summary)
            continue
        others = " ".join(name for name in commands if name not in _FIRST)
        for number, names in enumerate(wrap(others, 67)):
            say(f"  {'' if number else section.partition(',')[0]:11}", (names, "cyan"))
    say("\nTo see it work: reactor demo. For a command's options: reactor COMMAND --help")
    say("Exit codes: 0 fine, 1 failed check or unfinished work, 2 bad input, 3 no reactor")
