"""`reactor queue`."""

from argparse import ArgumentParser, Namespace

from adapters.cli.connection import read
from adapters.cli.options import add_common, short_name
from adapters.terminal.obligations import print_obligations
from adapters.terminal.output import note, print_json, say
from adapters.terminal.table import MAX_ROWS


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "Obligations are listed in the order they are served."
    parser.add_argument("agent", nargs="?", type=short_name, metavar="AGENT", help="default: all")
    parser.add_argument("--all", action="store_true", help="include those that have ended")
    add_common(parser)


def run(arguments: Namespace) -> int:
    agent, limit = arguments.agent, None if arguments.json else MAX_ROWS + 1
    found = read(arguments, lambda reading: reading.queue(agent, ended=arguments.all, limit=limit))
    if arguments.json:
        print_json(found)
    elif not found:
        whose = f" for {agent}" if agent else ""
        say(f"No obligations{whose}." if arguments.all else f"Nothing is open{whose}.")
    else:
        print_obligations(found[:MAX_ROWS])
        if found[MAX_ROWS:]:
            note((f"These are the first {MAX_ROWS}. --json lists them all.", "dim"))
    return 0
