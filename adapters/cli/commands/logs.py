"""`reactor logs`."""

from adapters.cli.arguments import CommonArguments, switch
from adapters.cli.connection import read
from adapters.cli.options import id_argument
from adapters.present.obligations import standing, state_style, why_no_log
from adapters.present.words import short
from adapters.terminal.output import harmless, note, print_json, print_text
from reactor.client.client import Client


class _Arguments(CommonArguments):
    epilog = "A duty loop keeps them in its own home, masked, for a week."

    id: str = id_argument()
    follow: bool = switch("go on printing until the work rests", "-f --follow")


def run(arguments: _Arguments) -> int:
    async def show(client: Client) -> None:
        work, is_empty = await client.at_work(arguments.id), True
        async for text in client.logs(work.id, follow=arguments.follow):
            is_empty = False
            if arguments.json:
                print_json({"id": work.id, "text": text})
            else:
                print_text(harmless(text))
        work = await client.obligation(work.id)
        if is_empty:
            note(why_no_log(work))
        note(f"{short(work.id)} ", (standing(work), state_style(work)))

    read(arguments, show)
    return 0
