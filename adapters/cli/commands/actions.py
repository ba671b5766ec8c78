"""`reactor block`, `requeue`, `delegate`, `suppress`, `reopen`, `accept` and `release`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
from msgspec.structs import replace

from adapters.cli.arguments import (
    COMMAND,
    CommonArguments,
    Heading,
    option,
    positional,
    repeated,
    switch,
)
from adapters.cli.connection import connected
from adapters.cli.options import duration, os_user, revision_option, short_name, unicode_text
from adapters.cli.process import run_async
from adapters.present.obligations import print_obligations
from adapters.present.words import counted, line, short
from adapters.terminal.output import complain, note, print_json, say, warn
from adapters.terminal.progress import ProgressBar
from adapters.terminal.table import MAX_ROWS, note_rest
from reactor.client.client import Client
from reactor.corrections import CORRECTING_ACTIONS, Correction, add_corrections, read_corrections
from reactor.fold.indexes import is_ready
from reactor.fold.transitions import REFUSALS, Refused
from reactor.home import Home
from reactor.obligation import FINAL, WORK, Obligation
from reactor.policy.file import load_local_policy
from reactor.readback.batch import Batch
from signalstream.entries import ActionName
from signalstream.errors import BadInput, NotFound, ReactorError, Unavailable
from signalstream.signals import HOST_SOURCES

_IN_FLIGHT = 500

_DONE = {
    "block": "Blocked",
    "requeue": "Requeued",
    "delegate": "Delegated",
    "suppress": "Suppressed",
    "reopen": "Reopened",
    "accept": "Accepted",
    "release": "Released",
}
_IN_BULK = _DONE.keys() - {"accept"}
_MAX_LISTED = 10


class Acted(msgspec.Struct):
    id: str
    opened: str | None = None
    """The obligation that a delegation or a reopening opened."""
    refusal: str | None = None


def candidates(action: ActionName, among: Sequence[Obligation], to: str | None) -> list[Obligation]:
    """Those that the action would change. For `reopen`, give the open and the ended ones."""
    if action == "reopen":
        return _reopenable(among)
    suits: dict[ActionName, Callable[[Obligation], bool]] = {
        "release": lambda obligation: bool(obligation.awaits),
        "block": lambda o: o.state not in ("blocked", "delegated"),
        "requeue": lambda o: not (o.state in ("reviewing", "delegated") or is_ready(o) or o.awaits),
        "delegate": lambda o: o.state != "delegated" and o.agent != to,
        "suppress": lambda o: True,
    }
    return list(filter(suits[action], among))


def _reopenable(among: Sequence[Obligation]) -> list[Obligation]:
    """Each piece of work once: its latest round, and a delegator without its delegate."""
    latest = {
        (o.thread, o.message, o.agent): o
        for o in sorted(among, key=lambda o: (o.state not in FINAL, o.opened_at))
        if o.kind in WORK
    }
    agents = {o.id: o.agent for o in among}
    return [
        o
        for o in latest.values()
        if o.state in FINAL and agents.get(o.parent or "", o.agent) == o.agent
    ]


async def act_on_all(
    action: ActionName,
    obligations: Sequence[Obligation],
    act: Callable[[str], Awaitable[str]],
    progress: Callable[[int, int], None],
) -> list[Acted]:
    chosen = {obligation.id for obligation in obligations}
    # A suppression also ends the work's delegate and reviews, so those go last, and may be gone.
    led = {o.id for o in obligations if action == "suppress" and o.parent in chosen}
    ids = sorted((obligation.id for obligation in obligations), key=led.__contains__)

    async def act_on(one: str) -> Acted:
        try:
            result = await act(one)
        except Refused as refused:
            is_done = one in led and refused.name == "already_final"
            return Acted(one, refusal=None if is_done else refused.name)
        return Acted(one, opened=None if result == one else result)

    results: list[Acted] = []
    for start in range(0, len(ids), _IN_FLIGHT):
        results += await asyncio.gather(*map(act_on, ids[start : start + _IN_FLIGHT]))
        progress(len(results), len(ids))
    return results


class _Arguments(CommonArguments):
    action: ActionName = COMMAND
    ids: list[str] = positional("ID", short_name, "an id, or its first characters", nargs="*")
    reason: str = option("TEXT", unicode_text, "why; required, and kept on record", default="")
    revision: int | None = revision_option()
    to: str | None = option(
        "AGENT", short_name, "who takes it over", required=True, only=["delegate"]
    )
    sources: list[str] = repeated(
        "PATH",
        str,
        "the transcripts that the id is from; default: those of `readback --hosts`",
        "--from",
        only=CORRECTING_ACTIONS,
    )
    dry_run: bool = switch("list what is selected, and change nothing", only=_IN_BULK)
    _ = Heading("in bulk, in place of ids (all must match)")
    agent: str | None = option("NAME", short_name, "owed by this agent", only=_IN_BULK)
    source: str | None = option("NAME", short_name, "from this source", only=_IN_BULK)
    older_than: timedelta | None = option(
        "TIME", duration, "opened longer ago, like 7d", only=_IN_BULK
    )


def run(arguments: _Arguments) -> int:
    if arguments.action not in _IN_BULK and not arguments.ids:
        raise BadInput(f"Give the ID of the work to {arguments.action}.")
    filters = (arguments.agent, arguments.source, arguments.older_than)
    if bool(arguments.ids) == any(given is not None for given in filters):
        raise BadInput("Give either ids, or a selection by --agent, --source or --older-than.")
    if not arguments.dry_run and not arguments.reason.strip():
        raise BadInput(f"To {arguments.action} an obligation, give --reason TEXT for the record.")
    if arguments.sources and not arguments.ids:
        raise BadInput("--from goes with ids. `reactor readback PATH` lists them.")
    if arguments.revision is not None and (len(arguments.ids) != 1 or arguments.sources):
        raise BadInput("--revision goes with one id, of work that a running reactor holds.")
    began = datetime.now(UTC)
    selected, results = run_async(_act(arguments, began))
    if arguments.dry_run:
        _print_selection(selected, arguments)
        return 0
    done = [result for result in results if not result.refusal]
    works = {work.id: work for work in selected}
    if arguments.action in CORRECTING_ACTIONS:
        corrections = _corrections([works[result.id] for result in done], arguments, began)
        add_corrections(Home().corrections_file, corrections)
    if arguments.json:
        print_json(results)
    else:
        _print_done(done, len(results), arguments.action)
    for result in done if arguments.action == "accept" else ():
        note((f"{short(result.id)} “{line(works[result.id].answer or '', 200)}”", "dim"))
        _say_if_it_waits(result.id)
    _print_refusals(results)
    return 0 if len(done) == len(results) else 1


def _say_if_it_waits(obligation: str) -> None:
    # Imported here, as no other action has use for git.
    from omega.workspace.branches.branch import find_branch

    if (branch := find_branch(Home().path, obligation)) and branch.stage != "landed":
        warn(f"Its work waits on the branch {branch.name}: {line(branch.why, 300)}.")


async def _act(arguments: _Arguments, began: datetime) -> tuple[list[Obligation], list[Acted]]:
    """On the log. An id that no running reactor knows is looked for in the hosts' history."""
    may_correct = bool(arguments.ids) and arguments.action in CORRECTING_ACTIONS
    async with AsyncExitStack() as stack:
        try:
            client = await stack.enter_async_context(connected(arguments))
            selected = await _select(client, arguments)
        except (Unavailable, NotFound) as error:
            if not may_correct or arguments.revision is not None:
                raise
            return _act_on_history(arguments, began, error)
        if arguments.dry_run:
            return selected, []
        action, replies = arguments.action, {work.id: work.answer or "" for work in selected}
        if arguments.to and (doubt := await client.doubt_about(arguments.to)):
            warn(doubt)
        send = partial(client.act, action, reason=arguments.reason, to=arguments.to, by=os_user())

        async def act(one: str) -> str:
            seen = replies[one] if action == "accept" else None
            return await send(one, seen=seen, revision=arguments.revision)

        with ProgressBar() as bar:
            results = await act_on_all(action, selected, act, partial(bar.show, _DONE[action]))
        return selected, results


def _act_on_history(
    arguments: _Arguments, began: datetime, cause: Unavailable | NotFound
) -> tuple[list[Obligation], list[Acted]]:
    # Imported here, so that an action on the log loads no reader of transcripts.
    from adapters.sources.files import found_hosts, open_sources
    from adapters.sources.options import SourceOptions
    from omega.judge.second_judge import is_close_call
    from reactor.readback.from_files import read_back_files

    try:
        paths = arguments.sources or [*map(str, found_hosts())]
    except BadInput:
        raise cause from None
    home, batches = Home(), []
    with ProgressBar() as bar:
        for file in open_sources(paths, SourceOptions()):
            for batch in file.batches():
                batches.append(batch)
                bar.show(f"Reading {file.label}", file.position, file.size)
    settings = load_local_policy()
    decide = partial(read_back_files, as_of=began, policy=settings.policy)
    earlier = [each for each in read_corrections(home.corrections_file) if each.at <= began]
    known = decide(batches, corrections=earlier).obligations or []
    known = [work for work in known if work.source in HOST_SOURCES]
    named = [_starting_with(prefix, known, cause) for prefix in arguments.ids]
    selected = list({work.id: work for work in named}.values())
    if arguments.dry_run:
        return selected, []
    threads = {work.thread for work in selected}
    own = [signal for batch in batches for signal in batch.signals if signal.thread in threads]
    corrections = [*earlier, *_corrections(selected, arguments, began)]
    tried = decide([Batch("", own, [0] * len(own))], corrections=corrections).corrected
    results = []
    for work, result in zip(selected, tried[-len(selected) :], strict=True):
        # `readback --judge` may have listed what completes here as a close call.
        is_moot = result.refusal == "already_final" and work.verdict and is_close_call(work.verdict)
        refusal = None if is_moot and work.state == "completed" else result.refusal
        results.append(Acted(work.id, result.obligation, refusal))
    return [replace(w, answer=settings.redactor.text(w.answer or "")) for w in selected], results


def _starting_with(prefix: str, known: list[Obligation], cause: ReactorError) -> Obligation:
    found = [work for work in known if work.id.startswith(prefix.lower())]
    if not found:
        raise type(cause)(
            f"{cause} The hosts' history has no id that starts with {prefix!r}; if it is from "
            "other transcripts, add --from PATH."
        )
    if len(found) > 1:
        some = ", ".join(work.id[: len(prefix) + 6] for work in found[:5])
        raise BadInput(f"{prefix!r} starts several ids ({some}…). Type more of it.")
    return found[0]


def _corrections(works: list[Obligation], arguments: _Arguments, at: datetime) -> list[Correction]:
    """A host's work is also read without the log, so what is done to it is kept beside that."""
    action, works = arguments.action, [work for work in works if work.source in HOST_SOURCES]
    if not works or action not in CORRECTING_ACTIONS:
        return []
    reason = load_local_policy().redactor.text(arguments.reason)
    new = partial(Correction, at=at, action=action, reason=reason, by=os_user())
    return [
        new(obligation=w.id, source=w.source, thread=w.thread, message=w.last_message or w.message)
        for w in works
    ]


async def _select(client: Client, arguments: _Arguments) -> list[Obligation]:
    if arguments.ids:
        named = [await client.obligation(prefix) for prefix in arguments.ids]
        return list({obligation.id: obligation for obligation in named}.values())
    among = await client.queue(arguments.agent, ended=arguments.action == "reopen")
    now, older_than = datetime.now(UTC), arguments.older_than
    return [
        obligation
        for obligation in candidates(arguments.action, among, arguments.to)
        if arguments.source in (None, obligation.source)
        and (older_than is None or now - obligation.opened_at > older_than)
    ]


def _print_selection(selected: list[Obligation], arguments: _Arguments) -> None:
    if arguments.json:
        print_json(selected)
        return
    if selected:
        print_obligations(selected[:MAX_ROWS])
        note_rest(MAX_ROWS, len(selected), "--json lists them all.")
    say(f"Would {arguments.action} {counted(len(selected), 'obligation')}. Nothing was changed.")


def _print_done(done: list[Acted], selected: int, action: str) -> None:
    if not selected:
        say(f"Nothing to {action} matches.")
    elif len(done) > _MAX_LISTED:
        say(f"{_DONE[action]} {counted(len(done), 'obligation')}.")
    else:
        for result in done:
            opened = f", which opened {short(result.opened)}" if result.opened else ""
            say(f"{_DONE[action]} {short(result.id)}{opened}.")


def _print_refusals(results: list[Acted]) -> None:
    refused: dict[str, list[str]] = {}
    for result in results:
        if result.refusal:
            refused.setdefault(result.refusal, []).append(short(result.id))
    for name, ids in refused.items():
        more = f" and {len(ids) - _MAX_LISTED:,} more" if ids[_MAX_LISTED:] else ""
        complain(
            f"{', '.join(ids[:_MAX_LISTED])}{more}: refused ({name}). {REFUSALS.get(name, '')}"
        )
