"""`reactor memory`."""

import shlex

from adapters.cli.arguments import CommonArguments, option, positional
from adapters.cli.connection import read, send
from adapters.cli.options import os_user, short_name, unicode_text, whole_number
from adapters.present.memory import print_memory
from adapters.terminal.output import print_json, say
from omega.memory.rules import BY_NAME
from reactor.reads import GetMemory
from signalstream.entries import RuleChange
from signalstream.errors import BadInput
from signalstream.wire import suggestion


class _Arguments(CommonArguments):
    exclusive = ("drop", "restore")

    agent: str = positional("AGENT", short_name)
    thread: str | None = option("T", short_name, "the timeline and self-state of one thread")
    limit: int = option("N", whole_number(1, 10_000), "events (20)", default=20)
    recall: str | None = option("TEXT", unicode_text, "find refused work that is like this")
    drop: str | None = option("RULE", str, "keep a rule out of the agent's prompts")
    restore: str | None = option("RULE", str, "undo a drop")


def run(arguments: _Arguments) -> int:
    if arguments.drop is not None or arguments.restore is not None:
        _change_rule(arguments)
        return 0
    asked = arguments.agent, arguments.thread, arguments.limit, arguments.recall
    found = read(arguments, lambda client: client.read(GetMemory(*asked)))
    if arguments.json:
        print_json(found)
    else:
        print_memory(found, is_search=bool(arguments.recall))
    return 0


def _change_rule(arguments: _Arguments) -> None:
    agent, dropped = arguments.agent, arguments.drop is not None
    name = arguments.drop or arguments.restore or ""
    if name not in BY_NAME:
        raise BadInput(f"There is no rule {name!r}; {suggestion(name, list(BY_NAME))}")
    entry = RuleChange(agent=agent, constraint=name, dropped=dropped, by=os_user())
    send(arguments, lambda client: client.control(entry))
    if arguments.json:
        print_json({"agent": agent, "constraint": name, "dropped": dropped})
    elif dropped:
        say(f"Dropped {name}. To undo: reactor memory {shlex.quote(agent)} --restore {name}")
    else:
        say(f"Restored {name} for {agent}.")
