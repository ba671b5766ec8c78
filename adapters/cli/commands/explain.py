"""`reactor explain`."""

import msgspec

from adapters.cli.arguments import CommonArguments
from adapters.cli.connection import read
from adapters.cli.options import id_argument
from adapters.present.diffs import workplace_of
from adapters.present.explanation import explanation_document
from adapters.present.terminal import print_document
from adapters.terminal.output import print_json
from reactor.diffs import latest_attempt
from reactor.home import Home

_DIFF_LINES = 60


class _Arguments(CommonArguments):
    id: str = id_argument()


def run(arguments: _Arguments) -> int:
    explanation, home = read(arguments, lambda client: client.explain(arguments.id)), Home()
    if arguments.json:
        attempt = latest_attempt(explanation, home.path)
        print_json(msgspec.structs.asdict(explanation) | {"branch": attempt and attempt.branch})
    else:
        place = workplace_of(explanation, home, _DIFF_LINES)
        print_document(explanation_document(explanation, place))
    return 0
