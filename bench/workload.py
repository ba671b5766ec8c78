"""The close-loop workload, the same for every system. It imports nothing but the standard library.

One request is submitted durably on its own, handed to a worker, answered with JSON, checked for
two keys, and read back by its sender.
"""

import asyncio
import json
import statistics
import time
from collections.abc import Awaitable, Callable

KEYS = ["status", "summary"]
IN_FLIGHT = 64
WORKERS = 16
_WARM_UP, _ALONE = 5, 50

Figures = dict[str, float]


def reply_to(request: object) -> str:
    return json.dumps({"status": "ok", "summary": f"handled {request}"})


def checked_reply(request: int) -> str:
    reply = reply_to(request)
    if any(key not in json.loads(reply) for key in KEYS):
        raise ValueError(f"the reply to {request} lacks a key")
    return reply


async def measure(burst: Callable[[int], Awaitable[None]], count: int) -> Figures:
    """`burst(n)` makes n requests, and returns when all their results are back."""

    async def timed(size: int) -> float:
        began = time.perf_counter()
        await burst(size)
        return time.perf_counter() - began

    await burst(_WARM_UP)
    alone = [await timed(1) for _ in range(_ALONE)]
    return {"median_ms": statistics.median(alone) * 1000, "per_second": count / await timed(count)}


async def measure_each(request: Callable[[int], Awaitable[object]], count: int) -> Figures:
    """For an async client, which keeps IN_FLIGHT requests going."""
    made = 0

    async def burst(size: int) -> None:
        nonlocal made
        numbers = iter(range(made, made := made + size))

        async def keep_asking() -> None:
            for number in numbers:
                await request(number)

        await asyncio.gather(*(keep_asking() for _ in range(min(size, IN_FLIGHT))))

    return await measure(burst, count)
