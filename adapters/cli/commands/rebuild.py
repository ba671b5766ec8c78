"""`reactor rebuild`."""

from functools import partial

from adapters.cli.arguments import CommonArguments, switch
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.present.words import counted
from adapters.terminal.output import print_json, say
from adapters.terminal.progress import ProgressBar
from reactor.home import Home
from reactor.rebuild import Rebuild, rebuild


class _Arguments(CommonArguments):
    epilog = "The new store replaces the old one. The reactor may be running or stopped."

    check: bool = switch("replace nothing, and exit 1 if the two differ")


def run(arguments: _Arguments) -> int:
    relax_garbage_collector()
    with ProgressBar() as bar:
        progress = partial(bar.show, "Folding the log")
        report = run_async(
            rebuild(
                Home(), progress, check=arguments.check, nats=arguments.nats, space=arguments.space
            )
        )
    (print_json if arguments.json else _print_report)(report)
    return 0 if (report.identical or report.replaced) and not report.causal_faults else 1


def _print_report(report: Rebuild) -> None:
    messages = counted(report.messages, "log message")
    say(f"Folded {messages} into {counted(report.obligations, 'obligation')}.")
    if report.identical:
        say(("The store matches the log.", "green"))
    if not report.causal_faults:
        say(("Each completion follows its causes.", "green"))
    for difference in [*report.differences, *report.causal_faults]:
        say((difference, "red"))
    if report.replaced:
        say("The new store replaces it.")
    elif not report.identical:
        say("To replace the store, run `reactor rebuild`.")
    if report.set_aside:
        say(f"The old one is kept as {report.set_aside}.")
