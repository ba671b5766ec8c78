"""Attempts that outlive the process that claimed them, as a shell-driven agent's do."""

import contextlib
import shutil
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from duty_loop.attempt import Attempt
from duty_loop.driven import DrivenQueue, EndedAttempt
from duty_loop.lease import Lease
from omega.judge import Declared, SecondJudge
from omega.run import Declaration
from reactor.client.client import Client
from reactor.fold.transitions import Refused
from reactor.obligation import FINAL, Obligation
from reactor.policy.file import load_policy_file
from reactor.reads import (
    GetGrant,
)
from reactor.tasks import Tasks
from signalstream.errors import BadInput
from signalstream.private_file import write_private

_AS_LONG_AS_ALLOWED = 10**9
_FORGET_SECONDS = 30 * 24 * 3600


class _Ticket(msgspec.Struct):
    """What one claim has won. Its file is named for the fence that the claim printed."""

    fence: int
    rejected: bool = False


async def claim_detached(
    client: Client, agent: str, obligation_id: str | None, lease_seconds: float | None
) -> Attempt | None:
    queue, lease_seconds = (
        _queue(client, agent),
        min(lease_seconds or _AS_LONG_AS_ALLOWED, _AS_LONG_AS_ALLOWED),
    )
    attempt = await queue.claim(obligation_id, lease_seconds)
    if attempt is None:
        return None
    await queue.begin(attempt)
    grant, folder = attempt.grant, _folder(client, attempt.obligation)
    await attempt.lock.detach(min(lease_seconds, max(grant.lease_seconds, grant.timeout_seconds)))
    for path, ticket in _tickets(folder).items():
        if ticket.rejected:
            path.unlink(missing_ok=True)
    _write(folder / str(grant.obligation.fence), _Ticket(grant.obligation.fence))
    _forget_abandoned(folder.parent)
    return attempt


async def end_detached(
    client: Client,
    obligation_id: str,
    ending: str | Declared,
    fence: int | None,
    judge: SecondJudge | None = None,
    declared: Declaration | None = None,
) -> EndedAttempt:
    """Ends the attempt with a reply or a reason. After a rejection, it makes the next attempt."""
    grant = await client.read(GetGrant(obligation_id))
    obligation, folder = grant.obligation, _folder(client, grant.obligation)
    if obligation.state in FINAL:
        shutil.rmtree(folder, ignore_errors=True)
        raise Refused("already_final")
    path, ticket = _own_ticket(folder, obligation, fence)
    if ticket.fence != obligation.fence:
        raise Refused("stale_fence")
    queue = _queue(client, obligation.agent, judge)
    attempt = queue.attempt(grant)
    if ticket.rejected:
        attempt = await queue.claim(obligation.id, _AS_LONG_AS_ALLOWED) or attempt
        ticket = _Ticket(attempt.obligation.fence)
        _write(path, ticket)
    if isinstance(ending, Declared):
        ended = await queue.end(attempt, ending)
    else:
        async with Tasks() as tasks:
            lease = Lease(queue.queue_client, attempt.grant, tasks, on_lost=lambda: None)
            try:
                ended = await queue.answer(attempt, ending, declared)
            finally:
                lease.end()
    if ended.verdict is None:
        await attempt.validator.end_detached(obligation.id)
    if ended.obligation.state in FINAL:
        shutil.rmtree(folder, ignore_errors=True)
    elif ended.can_mend:
        _write(path, replace(ticket, rejected=True))
    else:
        path.unlink(missing_ok=True)
    return ended


def _queue(client: Client, agent: str, judge: SecondJudge | None = None) -> DrivenQueue:
    setup = load_policy_file(client.home.policy_file, required=False).setup(agent)
    return DrivenQueue(client, agent, setup, judge)


def _folder(client: Client, obligation: Obligation) -> Path:
    return client.home.path / "claims" / f"{client.session.log.space}-{obligation.id}"


def _own_ticket(folder: Path, obligation: Obligation, fence: int | None) -> tuple[Path, _Ticket]:
    found = [(p, t) for p, t in _tickets(folder).items() if fence is None or p.name == str(fence)]
    if len(found) > 1:
        fences = ", ".join(sorted((path.name for path, _ in found), key=int))
        raise BadInput(
            f"{obligation.id} was claimed here more than once, with the fences {fences}. "
            "Add --fence with the one that your `reactor claim` printed."
        )
    if not found and fence is not None and fence < obligation.fence:
        raise Refused("stale_fence")
    if not found:
        raise BadInput(
            f"No claim from this home is open on {obligation.id}"
            f"{'' if fence is None else f' with the fence {fence}'}. "
            f"Claim work before doing it: reactor claim AGENT {obligation.id}"
        )
    return found[0]


def _tickets(folder: Path) -> dict[Path, _Ticket]:
    tickets = {}
    for path in folder.glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
            if path.name.isdigit():
                tickets[path] = msgspec.json.decode(path.read_bytes(), type=_Ticket)
    return tickets


def _write(path: Path, ticket: _Ticket) -> None:
    write_private(path, msgspec.json.encode(ticket))


def _forget_abandoned(claims: Path) -> None:
    for folder in claims.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _FORGET_SECONDS:
                shutil.rmtree(folder)
