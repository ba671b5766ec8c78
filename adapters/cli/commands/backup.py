"""`reactor backup` and `reactor restore`."""

from pathlib import Path

from adapters.cli.arguments import COMMAND, CommonArguments, option, positional
from adapters.cli.options import whole_number
from adapters.cli.process import run_async
from adapters.present.words import counted
from adapters.terminal.output import print_json, say
from adapters.terminal.progress import ProgressBar
from reactor.backup import back_up, restore
from reactor.home import Home
from signalstream.errors import BadInput


class _Arguments(CommonArguments):
    epilog = (
        "A backup holds the log, spans, policy and corrections, and the reactor may run.\n"
        "For a restore, the reactor must be stopped, and the server must not have this log."
    )

    command: str = COMMAND
    file: Path = positional("FILE", Path, "the backup, a zip archive")
    replicas: int | None = option("N", whole_number(1, 5), "copies on a cluster", only=["restore"])


def run(arguments: _Arguments) -> int:
    file, home, copied = arguments.file, Home(), 0
    with ProgressBar() as bar:

        def on_chunk(size: int) -> None:
            nonlocal copied
            copied += size
            bar.show(f"Copied {copied >> 20:,} MB", copied, None)

        if arguments.command == "backup":
            work = back_up(home, file, on_chunk, nats=arguments.nats, space=arguments.space)
        elif arguments.space:
            raise BadInput("A log is restored into the space it came from. Leave --space out.")
        else:
            work = restore(home, file, on_chunk, nats=arguments.nats, replicas=arguments.replicas)
        manifest = run_async(work)
    messages = f"{counted(manifest.messages, 'log message')} of the space {manifest.space}"
    if arguments.json:
        fields = {"file": str(file), "space": manifest.space, "taken_at": manifest.taken_at}
        print_json(fields | {"messages": manifest.messages})
    elif arguments.command == "restore":
        say(f"Restored {messages}. `reactor up --space {manifest.space}` folds them.")
    else:
        say(f"Saved {messages} to {file}.")
    return 0
