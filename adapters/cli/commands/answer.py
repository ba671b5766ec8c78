"""`reactor answer`."""

import sys

from adapters.cli.arguments import CommonArguments, choice, option, optional, positional, switch
from adapters.cli.connection import send
from adapters.cli.options import piped_text, short_name, unicode_text, whole_number
from adapters.present.obligations import standing, state_style
from adapters.present.words import short
from adapters.terminal.output import is_terminal, paragraph, print_json, say
from duty_loop.driven import RELEASED, loggable
from duty_loop.runners import MAX_OUTPUT_BYTES
from duty_loop.shell import end_detached
from omega.judge import Declared
from omega.judge.endings import MEANINGS
from omega.run import Declaration
from reactor.models import second_judge
from reactor.policy.file import load_local_policy
from signalstream.errors import BadInput


class _Arguments(CommonArguments):
    epilog = (
        "It exits with 0 only if the work is completed.\n\nexamples:\n"
        '  reactor answer 5bedbab7 --ending done "The port is 8443"\n'
        '  reactor answer 5bedbab7 --block "The database is down"'
    )
    exclusive = ("ending", "block", "delegate", "suppress", "release")

    id: str = positional("ID", short_name, "what `reactor claim` took")
    text: str | None = optional("TEXT", unicode_text, "the reply or reason; - is stdin")
    fence: int | None = option("N", whole_number(1, 2**53 - 1), "what your claim printed")
    ending: Declaration | None = choice(list(MEANINGS), "how the work that TEXT reports ended")
    block: bool = switch("end as blocked; TEXT says what it waits for")
    delegate: str | None = option("AGENT", short_name, "pass it on; TEXT says why")
    suppress: bool = switch("end it unmet, for review; TEXT says why")
    release: bool = switch("hand it back, at no cost in attempts")


def run(arguments: _Arguments) -> int:
    ending, judge = _ending(arguments), second_judge(load_local_policy())
    given = arguments.id, ending, arguments.fence, judge, arguments.ending
    ended = send(arguments, lambda client: end_detached(client, *given))
    obligation, verdict = ended.obligation, ended.verdict
    if arguments.json:
        print_json(obligation)
    else:
        say(f"{short(obligation.id)} ", (standing(obligation), state_style(obligation)))
        if verdict and verdict.outcome != "accepted":
            paragraph(f"{verdict.error or verdict.outcome}: {verdict.detail}", lead="  ")
        if obligation.is_in_review:
            say("It passed the gates. If its reviewer objects, it comes back to your queue.")
        if ended.can_mend:
            say("Mend that, and run `reactor answer` again. There is no need to claim or wait.")
    return 0 if obligation.state == "completed" else 1


def _ending(arguments: _Arguments) -> str | Declared:
    if arguments.release:
        return RELEASED
    text = arguments.text
    if text is None and (sys.stdin is None or is_terminal(sys.stdin)):
        raise BadInput("No TEXT was given. Write it after the ID, or pipe it in.")
    if text in (None, "-"):
        text = piped_text(MAX_OUTPUT_BYTES)
    text = loggable(text)
    if not (arguments.block or arguments.delegate or arguments.suppress):
        return text
    if not text:
        raise BadInput("Give the reason as TEXT: it goes on record.")
    if arguments.delegate:
        return Declared("delegated", text, arguments.delegate)
    return Declared("blocked" if arguments.block else "suppressed", text)
