"""`reactor diff`."""

import sys

from adapters.cli.arguments import CommonArguments, option
from adapters.cli.connection import read
from adapters.cli.options import id_argument, whole_number
from adapters.present.diffs import branch_in_words, checks_of, size_in_words, tone_of
from adapters.present.styles import STYLES
from adapters.present.words import counted, short
from adapters.terminal.output import is_terminal, note, one_line, print_bytes, print_json, say
from reactor.client.client import Client
from reactor.diffs import Attempted, attempts_of, latest_attempt
from reactor.explain import Explanation
from reactor.home import Home
from signalstream.errors import BadInput, NotFound


class _Arguments(CommonArguments):
    epilog = (
        "In a pipe or a file the diff is exact, and `git apply` takes it at the repository's top.\n"
        "It is kept on the machine where the attempt ran. Secrets in it are not masked."
    )

    id: str = id_argument()
    attempt: int | None = option(
        "N", whole_number(1, 1_000_000), "the work as that attempt left it (default: the latest)"
    )


def run(arguments: _Arguments) -> int:
    async def look_up(client: Client) -> Explanation:
        story = await client.explain(arguments.id)
        if not any(attempt.branch for attempt in attempts_of(story)):
            story = await client.explain((await client.at_work(arguments.id)).id)
        return story

    story = read(arguments, look_up)
    work, attempt = story.obligation, _chosen(story, arguments.attempt)
    patch, branch = attempt.patch(), attempt.branch
    assert branch is not None
    if arguments.json:
        diff = patch.decode(errors="replace")
        print_json({"id": work.id, "attempt": attempt.number, "branch": branch, "diff": diff})
    elif not patch:
        note(f"Attempt {attempt.number} at {short(work.id)} left no change.")
    elif not is_terminal(sys.stdout):
        print_bytes(patch)
    else:
        _print_in_colour(patch.decode(errors="backslashreplace"))
        note((f"\nAttempt {attempt.number}: {size_in_words(branch)}", "bold"))
        for check in checks_of(attempt):
            note(f"The check {one_line(check.name)} ", (f"{check.result}.", STYLES[check.tone]))
        if arguments.attempt is None:
            note(one_line(branch_in_words(branch, work, is_live=attempt.is_live)))
    return 0


def _chosen(story: Explanation, number: int | None) -> Attempted:
    attempts, latest = attempts_of(story), latest_attempt(story, Home().path)
    name = short(story.obligation.id)
    if latest is None:
        raise NotFound(f"No attempt has been made at {name}. `reactor explain {name}` says why.")
    if number in (None, latest.number):
        return latest
    if number and number <= len(attempts):
        return attempts[number - 1]
    raise BadInput(
        f"There is no attempt {number}: {name} has had {counted(len(attempts), 'attempt')}. "
        "Leave out --attempt for the latest."
    )


def _print_in_colour(patch: str) -> None:
    is_head = False
    for line in patch.removesuffix("\n").split("\n"):
        is_head = line.startswith("diff --git ") or (is_head and not line.startswith("@@"))
        say((line, "bold" if is_head else STYLES.get(tone_of(line) or "", "")))
