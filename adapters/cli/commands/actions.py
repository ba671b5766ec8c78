"""`reactor block`, `requeue`, `delegate`, `suppress`, `reopen`, `accept` and `release`."""

import asyncio
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial

import msgspec

from adapters.cli.connection import connected
from adapters.cli.options import add_common, duration, os_user, short_name, unicode_text
from adapters.cli.process import run_async
from adapters.present.obligations import print_obligations
from adapters.present.words import counted, line, short
from adapters.terminal.output import complain, note, print_json, say, warn
from adapters.terminal.progress import ProgressBar
from adapters.terminal.table import MAX_ROWS, note_rest
from reactor.client.client import Client
from reactor.fold.indexes import is_ready
from reactor.fold.transitions import REFUSALS, Refused
from reactor.obligation import FINAL, WORK, Obligation
from signalstream.entries import ActionName
from signalstream.errors import BadInput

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


def configure(parser: ArgumentParser, name: str) -> None:
    parser.set_defaults(
        action=name, to=None, agent=None, source=None, older_than=None, dry_run=False
    )
    add, ids = parser.add_argument, "+" if name == "accept" else "*"
    add("ids", nargs=ids, type=short_name, metavar="ID", help="an id, or its first characters")
    add("--reason", type=unicode_text, metavar="TEXT", help="why; required, and kept on record")
    if name == "delegate":
        add("--to", type=short_name, required=True, metavar="AGENT", help="who takes it over")
    if name != "accept":
        add("--dry-run", action="store_true", help="list what is selected, and change nothing")
        add = parser.add_argument_group("in bulk, in place of ids (all must match)").add_argument
        add("--agent", type=short_name, metavar="NAME", help="owed by this agent")
        add("--source", type=short_name, metavar="NAME", help="from this source")
        add("--older-than", type=duration, metavar="TIME", help="opened longer ago, like 7d")
    add_common(parser)


def run(arguments: Namespace) -> int:
    filters = (arguments.agent, arguments.source, arguments.older_than)
    if bool(arguments.ids) == any(given is not None for given in filters):
        raise BadInput("Give either ids, or a selection by --agent, --source or --older-than.")
    if not arguments.dry_run and not (arguments.reason or "").strip():
        raise BadInput(f"To {arguments.action} an obligation, give --reason TEXT for the record.")
    return run_async(_act(arguments))


async def _act(arguments: Namespace) -> int:
    action = arguments.action
    async with connected(arguments) as client:
        selected = await _select(client, arguments)
        if arguments.dry_run:
            _print_selection(selected, arguments)
            return 0
        act: Callable[..., Awaitable[str]]
        act = partial(client.act, action, reason=arguments.reason, to=arguments.to, by=os_user())
        if arguments.to and (doubt := await client.doubt_about(arguments.to)):
            warn(doubt)
        if action == "accept":
            act = partial(_accept, act, {work.id: work.answer or "" for work in selected})
        with ProgressBar() as bar:
            results = await act_on_all(action, selected, act, partial(bar.show, _DONE[action]))
    if arguments.json:
        print_json(results)
    else:
        _print_done([result for result in results if not result.refusal], len(results), action)
    _print_refusals(results)
    return 1 if any(result.refusal for result in results) else 0


async def _accept(act: Callable[..., Awaitable[str]], replies: dict[str, str], one: str) -> str:
    accepted = await act(one, seen=replies[one])
    note((f"{short(one)} “{line(replies[one], 200)}”", "dim"))
    return accepted


async def _select(client: Client, arguments: Namespace) -> list[Obligation]:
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


def _print_selection(selected: list[Obligation], arguments: Namespace) -> None:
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
    meanings = {str(name): meaning for name, meaning in REFUSALS.items()}
    for name, ids in refused.items():
        more = f" and {len(ids) - _MAX_LISTED:,} more" if ids[_MAX_LISTED:] else ""
        complain(
            f"{', '.join(ids[:_MAX_LISTED])}{more}: refused ({name}). {meanings.get(name, '')}"
        )
