"""`reactor explain`."""

from argparse import ArgumentParser, Namespace

from adapters.cli.connection import read
from adapters.cli.options import add_common, short_name
from adapters.terminal.explanation import print_explanation
from adapters.terminal.output import print_json


def configure(parser: ArgumentParser, name: str) -> None:
    parser.add_argument("id", type=short_name, metavar="ID", help="an id, or its first characters")
    add_common(parser)


def run(arguments: Namespace) -> int:
    explanation = read(arguments, lambda client: client.explain(arguments.id))
    (print_json if arguments.json else print_explanation)(explanation)
    return 0
