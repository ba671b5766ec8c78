"""`reactor repair`."""

from functools import partial

from adapters.cli.arguments import Arguments, switch
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.present.words import counted
from adapters.terminal.output import print_json, say
from adapters.terminal.progress import ProgressBar
from reactor.home import Home
from reactor.rebuild import rebuild
from reactor.repair import Lost, Repair, repair


class _Arguments(Arguments):
    epilog = "It is for the log of the home's own server. The reactor must be stopped."

    json: bool = switch("print JSON")


def run(arguments: _Arguments) -> int:
    relax_garbage_collector()
    home = Home()
    repairs = run_async(repair(home))
    if arguments.json:
        print_json(repairs)
    else:
        for report in repairs:
            _print_report(report)
    with ProgressBar() as bar:
        progress = partial(bar.show, "Folding the mended log")
        for report in (report for report in repairs if report.files):
            folded = run_async(rebuild(home, progress, check=False, space=report.space))
            if folded.set_aside and not arguments.json:
                say(f"The store was made again. The old one is kept as {folded.set_aside}.")
    return 0


def _print_report(report: Repair) -> None:
    if not report.files:
        say((f"The log of the space {report.space} has no damage.", "green"))
        return
    say(f"Mended {counted(len(report.files), 'file')} of the space {report.space}.")
    if report.recovered:
        say(f"Recovered {counted(report.recovered, 'log message')} from the store.")
    for lost in report.lost:
        say((_describe(lost), "red"))
        if lost.remains:
            say(f"  What is left starts: {lost.remains}")
    if end := report.unknown_after:
        say((f"The store ends at {end:%Y-%m-%d %H:%M:%S} UTC. Anything later is lost.", "yellow"))
    if report.lost or report.unknown_after:
        say("Send again what was sent then. Whatever has the same `id` counts once.")
    if report.shortened:
        where = counted(len(report.shortened), "log message")
        say((f"In {where}, only the start of a long quarantined entry came back.", "yellow"))
    elif not (report.lost or report.unknown_after):
        say(("Nothing was lost.", "green"))
    if report.kept:
        say(f"The damaged files are kept in {report.kept}.")


def _describe(lost: Lost) -> str:
    one = lost.first == lost.last
    which = f"message {lost.first:,}" if one else f"messages {lost.first:,} to {lost.last:,}"
    bounds = (("after", lost.after), ("before", lost.before))
    when = " and ".join(f"{word} {at:%Y-%m-%d %H:%M:%S} UTC" for word, at in bounds if at)
    return f"Lost: log {which}{', logged ' if when else ''}{when}."
