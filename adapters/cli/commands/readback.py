"""`reactor readback`."""

from argparse import ArgumentTypeError
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from adapters.cli.arguments import Heading, choice, option, positional, repeated, switch
from adapters.cli.options import SOURCE_HELP, SourceArguments, duration, moment, short_name
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.demo import sample
from adapters.hosts.readback import ReadbackTerms, read_back_history
from adapters.present.output import FORMATS, choose_format, deliver, readback_as
from adapters.present.readback import ROOMS
from adapters.sources.files import HostFiles, found_hosts, note_unknown, open_sources
from adapters.sources.options import SourceOptions
from adapters.terminal.bad_lines import warn_of_bad_lines
from adapters.terminal.output import complain, note, warn
from adapters.terminal.progress import ProgressBar
from omega.forecast.outlook import Outlook
from reactor.corrections import read_corrections
from reactor.fold.fold import Judge
from reactor.forecast.cases import history_of
from reactor.forecast.storage import ForecastFiles
from reactor.home import Home
from reactor.models import judge_in_host
from reactor.policy.file import PolicyFile, load_local_policy, load_policy_file
from reactor.policy.terms import Policy
from reactor.readback.batch import Batch
from reactor.readback.digest import CONDITIONS, Digest, Selection, digest, select
from reactor.readback.from_files import read_back_files
from reactor.readback.report import Readback
from signalstream.errors import BadInput, ReactorError
from signalstream.masked_values import MaskedValues
from signalstream.redaction import Redactor
from signalstream.signals import JUDGING_HOSTS

_TRAINED_LATER = (
    "The model knows what came later, so a baseline of the history until then is served."
)


def _since(word: str) -> datetime | timedelta:
    """A bare date begins at midnight in UTC, the zone of every time in the report."""
    for read, text in ((moment, word), (moment, f"{word}T00:00Z"), (duration, word)):
        try:
            return read(text)
        except ArgumentTypeError:
            continue
    raise ArgumentTypeError(f"{word!r} is not like 7d, 2026-03-17 or 2026-03-17T10:30:00Z")


def _conditions(words: str) -> list[str]:
    conditions = [word.strip().replace("-", "_") for word in words.split(",")]
    for condition in conditions:
        if condition not in CONDITIONS:
            raise ArgumentTypeError(f"{condition!r} is not one of {', '.join(CONDITIONS)}")
    return conditions


class _Arguments(SourceArguments):
    epilog = "Files need no server. With no FILE, it reads the live log."

    files: list[str] = positional("FILE", str, SOURCE_HELP, nargs="*")
    hosts: bool = switch("read the history of every agent host that you use")
    sample: bool = switch("read the history of a fictional fleet")
    at: datetime | None = option("TIME", moment, "as of when, like 2026-03-17T10:30:00Z")
    policy: Path | None = option(
        "FILE", Path, "default: the home's reactor.toml for files, the logged policy for the log"
    )
    compare: Path | None = option("FILE", Path, "list what differs under this other policy")
    judge: str | None = choice(
        JUDGING_HOSTS,
        "ask this host's small model about replies in doubt, with the login that it has",
    )
    fail_on: list[str] = repeated(
        "WHAT",
        _conditions,
        f"exit with 1 on any of these, joined by commas: {', '.join(CONDITIONS)}",
        action="extend",
    )
    _ = Heading("the report")
    agent: list[str] = repeated("NAME", short_name, "only this agent's work")
    since: datetime | timedelta | None = option(
        "TIME", _since, "only work asked for since a time, or 7d ago"
    )
    all: bool = switch("leave nothing out, and cut no text")
    summary: bool = switch("only the totals")
    format: str | None = choice(FORMATS, "default: from --output's extension, or terminal")
    output: Path | None = option(
        "FILE", Path, "write it to a file, like report.html", "-o --output"
    )
    named: list[str]
    with_steps: bool
    is_brief: bool


def run(arguments: _Arguments) -> int:
    relax_garbage_collector()
    form = _settle(arguments)
    report, is_unreadable = _decide(arguments, form)
    warn_of_bad_lines(report.rejected)
    if not is_unreadable or (form == "json" and not arguments.output):
        deliver(readback_as(report, form, arguments.all), form, arguments.output)
    if is_unreadable:
        complain('No line could be read. Each must be one signal: {"kind": …, "thread": …}')
        return 2
    present = {name for o in report.obligations for name in (o.agent, o.about)}
    for agent in (agent for agent in report.selection.agents if agent not in present):
        warn(f"No work of {agent!r} was found. Without --agent, the report names the agents.")
    met = [f"{what} ({count:,})" for what in arguments.fail_on if (count := report.count(what))]
    if met:
        note(("Failed on ", "red"), ", ".join(met))
    return 1 if met else 0


def _settle(arguments: _Arguments) -> str:
    """Refuses options that contradict each other, and returns the format."""
    arguments.named = [] if arguments.hosts and not arguments.files else arguments.files
    if arguments.hosts:
        arguments.files += map(str, found_hosts())
    if arguments.sample:
        if arguments.files:
            raise BadInput("--sample reads its own history. Give either it or FILE.")
        arguments.files, arguments.at = [str(sample.PATH)], arguments.at or sample.AS_OF
    if arguments.judge and not arguments.files:
        raise BadInput("The log's verdicts stand, so --judge needs FILE or --hosts. Add one.")
    if "difference" in arguments.fail_on and not arguments.compare:
        raise BadInput("--fail-on difference needs another policy. Add --compare FILE.")
    read = [*arguments.files, arguments.policy, arguments.compare]
    return choose_format(arguments.format, arguments.json, arguments.output, read)


def _decide(arguments: _Arguments, form: str) -> tuple[Digest, bool]:
    """The report, and whether its files had lines of which none could be read."""
    home = PolicyFile() if arguments.sample else load_local_policy()
    given = load_policy_file(arguments.policy) if arguments.policy else None
    others = [load_policy_file(arguments.compare)] if arguments.compare else []
    # Trying another policy must never unmask what the home's own one hides.
    redactor = Redactor(
        p for file in (home, given, *others) if file for p in file.redactor.patterns
    )
    what_ifs, is_unreadable = [file.policy for file in others], False
    forecast_files = ForecastFiles(Home().store_file(Home().space(arguments.space)))
    arguments.with_steps = forecast_files.model_file.exists() and not (
        arguments.sample or arguments.summary
    )
    arguments.is_brief = arguments.summary or (form in ROOMS and not arguments.all)
    in_calls = MaskedValues()
    with ProgressBar() as bar:
        if arguments.files:
            policies = [(given or home).policy, *what_ifs]
            settings = replace(given or home, redactor=redactor)
            readbacks, is_unreadable = _of_files(arguments, policies, settings, in_calls, bar)
        else:
            readbacks = _of_log(arguments, [given.policy if given else None, *what_ifs], bar)
    report = digest(
        readbacks[0],
        selection=_selection(arguments, readbacks[0]),
        redactor=redactor,
        in_calls=in_calls,
        other=(arguments.compare.name, readbacks[1]) if arguments.compare else None,
        is_summary=arguments.summary,
        is_of_files=bool(arguments.files),
        paths=arguments.named,
        outlook=_outlook(forecast_files.model_file, readbacks[0]) if readbacks[0].works else None,
        quoted_endings=ROOMS[form].ended if form in ROOMS and not arguments.all else None,
    )
    return report, is_unreadable


def _selection(arguments: _Arguments, readback: Readback) -> Selection:
    since = arguments.since
    if isinstance(since, timedelta):
        since = readback.as_of - since
    return Selection(tuple(arguments.agent or ()), since)


def _outlook(model_file: Path, readback: Readback) -> Outlook | None:
    """Advice that cannot be had never costs the report."""
    from omega.forecast.advice import advise
    from omega.forecast.model import load_model
    from omega.forecast.training import fit

    history = history_of(readback.works, readback.as_of)
    try:
        if (model := load_model(model_file)).card.until > history.now:
            model = fit(history, baseline_because=_TRAINED_LATER)
        return advise(model, history)
    except ReactorError as error:
        warn(f"This report has no forecast. {error}")
        return None


def _totals_suffice(arguments: _Arguments) -> bool:
    needs = (arguments.compare, arguments.fail_on, arguments.agent, arguments.since is not None)
    return arguments.summary and not any(needs)


def _of_files(
    arguments: _Arguments,
    policies: list[Policy],
    settings: PolicyFile,
    in_calls: MaskedValues,
    bar: ProgressBar,
) -> tuple[list[Readback], bool]:
    files, readable = open_sources(arguments.files, SourceOptions.of(arguments)), 0
    as_of = arguments.at or datetime.now(UTC)
    corrections = [] if arguments.sample else read_corrections(Home().corrections_file)
    if len(files) == 1 and isinstance(files[0], HostFiles) and not arguments.judge:
        patterns = settings.redactor.patterns
        terms = ReadbackTerms(policies, patterns, arguments.with_steps, arguments.is_brief)
        found = read_back_history(files[0].history, terms, as_of, corrections, bar.show)
        note_unknown(Counter(found.unknown))
        return found.readbacks, bool(found.readbacks[0].rejected) and not found.signals

    def read() -> Iterator[Batch]:
        nonlocal readable
        for file in files:
            for batch in file.batches():
                readable += len(batch.signals)
                if not arguments.summary:
                    in_calls.add_from_calls(batch.signals, settings.redactor)
                bar.show(f"Reading {file.label}", file.position, file.size)
                yield batch

    # Read once: stdin cannot be read again, and a file may grow between two readings.
    batches: Iterable[Batch] = list(read()) if len(policies) > 1 or arguments.judge else read()
    decide = partial(
        read_back_files,
        as_of=as_of,
        summary=_totals_suffice(arguments),
        with_steps=arguments.with_steps,
        corrections=corrections,
        progress=partial(bar.show, "Folding"),
    )

    def fold(judge: Judge | None) -> list[Readback]:
        return [decide(batches, policy=policy, judge=judge) for policy in policies]

    def selected(readback: Readback) -> set[str | None] | None:
        if (selection := _selection(arguments, readback)) == Selection():
            return None
        return {work.text for work in select(readback, selection)[0]}

    if arguments.judge:
        from adapters.cli.judged_readback import with_second_judge

        readbacks = with_second_judge(judge_in_host(settings, arguments.judge), fold, selected, bar)
    else:
        readbacks = fold(None)
    return readbacks, bool(readbacks[0].rejected) and not readable


def _of_log(
    arguments: _Arguments, policies: list[Policy | None], bar: ProgressBar
) -> list[Readback]:
    # Imported here, so that a readback of files loads neither nats nor duckdb.
    from adapters.cli.connection import connected
    from reactor.readback.live import read_back_log

    async def fold() -> list[Readback]:
        async with connected(arguments) as client:
            decide = partial(
                read_back_log,
                client,
                summary=_totals_suffice(arguments),
                with_steps=arguments.with_steps,
                last=await client.session.log.end(),
                progress=partial(bar.show, "Folding the log"),
            )
            first = await decide(as_of=arguments.at, policy=policies[0])
            return [first, *[await decide(as_of=first.as_of, policy=p) for p in policies[1:]]]

    return run_async(fold())
