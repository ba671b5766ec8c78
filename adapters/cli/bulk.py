"""Which obligations an action in bulk applies to, and how it is carried out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import msgspec

from reactor.fold.queues import is_ready
from reactor.fold.refusals import Refused
from reactor.obligation import FINAL, WORK, Obligation
from signalstream.entries import ActionName

_IN_FLIGHT = 500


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
