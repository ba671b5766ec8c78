"""`reactor reply`."""

from functools import partial

from adapters.cli.arguments import positional
from adapters.cli.connection import send
from adapters.cli.options import WaitArguments, id_argument, os_user, revision_option, unicode_text
from adapters.cli.waiting import wait_for_answer
from adapters.present.words import short
from adapters.terminal.output import print_json, say
from reactor.client.client import Client


class _Arguments(WaitArguments):
    epilog = (
        "The same obligation is queued again. Its next prompt has the request, the question and\n"
        'your reply.\n\nexample:\n  reactor reply 5bedbab7 "Semicolons." --wait'
    )

    id: str = id_argument()
    text: str = positional("TEXT", unicode_text, "what it needs to know")
    revision: int | None = revision_option()


def run(arguments: _Arguments) -> int:
    return send(arguments, partial(_reply, arguments))


async def _reply(arguments: _Arguments, client: Client) -> int:
    revision = arguments.revision
    resumed = await client.reply(arguments.id, arguments.text, by=os_user(), revision=revision)
    if arguments.wait or arguments.timeout is not None:
        return await wait_for_answer(client, resumed, arguments)
    work = await client.obligation(resumed)
    if arguments.json:
        print_json(work)
    else:
        say(f"Replied. {work.agent} goes on with {short(work.id)}.")
    return 0
