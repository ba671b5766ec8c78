"""Keeps one lease alive, and says when it is lost."""

import asyncio
from collections.abc import Callable

from reactor.client.queue import QueueClient
from reactor.protocol import Grant
from reactor.tasks import Tasks
from signalstream.entries import Renewal


class Lease:
    """Renews three times a term. It is lost if taken or refused, or if a term passes unlogged."""

    def __init__(
        self,
        queue_client: QueueClient,
        grant: Grant,
        tasks: Tasks,
        on_lost: Callable[[], None],
        granted_at: float | None = None,
    ) -> None:
        self._queue_client, self._grant, self._tasks, self._on_lost = (
            queue_client,
            grant,
            tasks,
            on_lost,
        )
        self._loop = asyncio.get_running_loop()
        self._logged_at = granted_at or self._loop.time()
        self._timer = self._loop.call_at(self._logged_at + grant.lease_seconds / 3, self._renew)
        self._renewal: asyncio.Task[None] | None = None
        self._key = grant.obligation.id, grant.obligation.fence
        queue_client.leases[self._key] = self._lose

    def end(self) -> None:
        self._queue_client.leases.pop(self._key, None)
        self._stop_renewing()

    def _lose(self) -> None:
        """Only once, though a refusal and the reactor's word may both come."""
        self._timer.cancel()
        if self._queue_client.leases.pop(self._key, None):
            self._on_lost()

    def _stop_renewing(self) -> None:
        self._timer.cancel()
        if self._renewal:
            self._renewal.cancel()

    def _renew(self) -> None:
        # A renewal counts once it is in the log, so a reactor that is down stops no agent.
        self._stop_renewing()
        if self._loop.time() - self._logged_at > self._grant.lease_seconds:
            self._lose()
            return
        self._timer = self._loop.call_later(self._grant.lease_seconds / 3, self._renew)
        self._renewal = self._tasks.spawn(self._submit())

    async def _submit(self) -> None:
        sent_at, obligation = self._loop.time(), self._grant.obligation

        def on_logged() -> None:
            self._logged_at = sent_at

        renewal = Renewal(agent=obligation.agent, obligation=obligation.id, fence=obligation.fence)
        if (await self._queue_client.submit(renewal, on_logged)).result.refusal:
            self._lose()
