"""`reactor forget`."""

from datetime import UTC, datetime, timedelta
from functools import partial

import structlog

from adapters.cli.arguments import CommonArguments, option, positional, switch
from adapters.cli.options import duration, os_user, piped_text, short_name, unicode_text
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.present.words import counted, short
from adapters.terminal.output import one_line, print_json, say
from adapters.terminal.progress import ProgressBar
from reactor.client.masking import redactor_of
from reactor.erasure.forget import Erased
from reactor.erasure.order import Order
from reactor.forgetting import forget_in
from reactor.home import Home
from reactor.replica.replica import Progress
from signalstream.errors import BadInput

_LISTED = 20


class _Arguments(CommonArguments):
    epilog = (
        "States, verdicts, names and figures stay. The reactor may be running or stopped. "
        "Exits 1 if the pattern still matches something."
    )

    ids: list[str] = positional("ID", str, "work whose text is to go; a prefix will do", nargs="*")
    thread: str | None = option("NAME", short_name, "all the text of this thread")
    sender: str | None = option("NAME", short_name, "all that it sent, with the answers")
    pattern: str | None = option(
        "TEXT",
        unicode_text,
        "only this text or regular expression, wherever it is; - reads it from stdin",
    )
    older_than: timedelta | None = option(
        "AGE", duration, "work that ended this long ago, like 90d"
    )
    reason: str = option("TEXT", unicode_text, "why, for the record", required=True)
    yes: bool = switch("erase it; without this, only show what would go")


def run(arguments: _Arguments) -> int:
    relax_garbage_collector()
    home = Home()
    order = _order(arguments, home)

    async def forget(progress: Progress) -> Erased:
        # The servers that it starts for itself are no news.
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
        where = {"nats": arguments.nats, "space": arguments.space}
        return await forget_in(home, order, progress, for_real=arguments.yes, **where)

    with ProgressBar() as bar:
        erased = run_async(forget(partial(bar.show, "Going through the log")))
    (print_json if arguments.json else _print_report)(erased)
    return int(erased.is_done and bool(erased.in_names or erased.left))


def _order(arguments: _Arguments, home: Home) -> Order:
    pattern, age = arguments.pattern, arguments.older_than
    ways = (arguments.ids or None, arguments.thread, arguments.sender, pattern, age)
    if sum(way is not None for way in ways) != 1:
        raise BadInput(
            "Say what to forget in one way: ids, --thread, --sender, --pattern or --older-than."
        )
    if not arguments.reason.strip():
        raise BadInput("The reason is empty. Say why, like --reason 'it holds a password'.")
    order = Order(
        reason=redactor_of(home).text(arguments.reason),
        by=os_user(),
        ids=tuple(arguments.ids),
        thread=arguments.thread,
        sender=arguments.sender,
        pattern=piped_text().strip("\r\n") if pattern == "-" else pattern,
        ended_before=None if age is None else datetime.now(UTC) - age,
    )
    if order.regex and order.regex.fullmatch(""):
        raise BadInput("The pattern matches empty text. Give one that needs a character.")
    return order


def _print_report(erased: Erased) -> None:
    verb = "Erased" if erased.is_done else "This would erase"
    if erased.finished_earlier:
        say("Finished an erasure that had been cut short.")
    if erased.entries:
        entries = "1 log entry" if erased.entries == 1 else f"{erased.entries:,} log entries"
        say(f"{verb} text from {entries}, of {counted(len(erased.obligations), 'obligation')}:")
        still_open = set(erased.open)
        _list([short(name) + " (open)" * (name in still_open) for name in erased.obligations])
    else:
        say("No such text is left in the log" + (", but in names." if erased.in_names else "."))
    if erased.files:
        say(f"{verb} text from {counted(len(erased.files), 'other file')}:")
        _list(erased.files)
    if erased.open and erased.entries:
        remedy = "To end it: reactor suppress ID --reason TEXT"
        say((f"Open work stays open, and its agent reads [forgotten]. {remedy}", "yellow"))
    if erased.in_names:
        where = f"The pattern also matches an id or a name in {erased.in_names:,} of the entries"
        say((f"{where}. Those stay, since the obligations are known by them.", "red"))
    for file in erased.left:
        say((f"It is also in {one_line(file)}. Edit that yourself.", "red"))
    if erased.branches:
        say(("Git keeps its commits. To drop one of these branches: git branch -D NAME", "yellow"))
        _list(erased.branches)
    if erased.entries:
        say(f"Reason, as the log keeps it: {one_line(erased.reason)}")
    if erased.is_done and erased.entries:
        say(
            "Earlier backups, sources and repositories still hold it. If it is a secret, change it."
        )
    elif not erased.is_done and (erased.entries or erased.files):
        say("Nothing was changed. To erase it for good, add --yes.")


def _list(names: list[str]) -> None:
    for name in names[:_LISTED]:
        say(f"  {one_line(name)}")
    if len(names) > _LISTED:
        say(f"  and {len(names) - _LISTED:,} more; --json lists them all")
