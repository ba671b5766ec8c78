"""What can be read, from a running reactor or from the store it left."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

from reactor.obligation import Obligation
from reactor.protocol import Table

if TYPE_CHECKING:
    from reactor.explain import Explanation
    from reactor.health import Health

T = TypeVar("T")


class Reading(ABC):
    """A read sees every write that was acknowledged before it. An id may be a unique prefix."""

    @abstractmethod
    async def _read(self, method: str, shape: type[T], **arguments: object) -> T: ...

    async def queue(
        self, agent: str | None = None, *, ended: bool = False, limit: int | None = None
    ) -> list[Obligation]:
        """Open obligations in the order they are served; with `ended`, the final ones too."""
        return await self._read("queue", list[Obligation], agent=agent, ended=ended, limit=limit)

    async def obligation(self, obligation_id: str) -> Obligation:
        return await self._read("obligation", Obligation, prefix=obligation_id)

    async def explain(self, obligation_id: str) -> "Explanation":
        from reactor.explain import Explanation

        return await self._read("explain", Explanation, prefix=obligation_id)

    async def health(self) -> "Health":
        from reactor.health import Health

        return await self._read("health", Health)

    async def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of one read-only statement, or of the health query with that name.

        Times come as ISO text, intervals as seconds.
        """
        return (await self._table(query)).as_objects()

    async def policy(self) -> dict[str, Any]:
        """The policy in force, in the shape of `reactor.toml`."""
        return await self._read("policy", dict[str, Any])

    async def _table(self, query: str) -> Table:
        return await self._read("sql", Table, query=query)
