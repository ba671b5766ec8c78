"""`reactor home`."""

from adapters.cli.arguments import Arguments
from adapters.terminal.output import say, shown
from reactor.home import Home


class _Arguments(Arguments):
    epilog = "REACTOR_HOME moves it."


def run(arguments: _Arguments) -> int:
    say(shown(Home().path))
    return 0
