"""`reactor explain`."""

from argparse import ArgumentParser, Namespace

from adapters.cli.connection import read
from adapters.cli.options import add_common, short_name
from adapters.present.explanation import explanation_document
from adapters.present.terminal import print_document
from adapters.terminal.output import print_json


def configure(parser: ArgumentParser, name: str) -> None:
    parser.add_argument("id", type=short_name, metavar="ID", help="an id, or its first characters")
    add_common(parser)


def run(arguments: Namespace) -> int:
    explanation = read(arguments, lambda client: client.explain(arguments.id))
    if arguments.json:
        print_json(explanation)
    else:
        print_document(explanation_document(explanation))
    return 0
