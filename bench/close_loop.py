"""The close loop on Signal Reactor, through its public API, against a running `reactor up`.

python -m bench.close_loop COUNT
"""

import asyncio
import json
import sys

from bench.workload import KEYS, WORKERS, Figures, measure_each, reply_to
from duty_loop import DutyLoop, WakeContext
from reactor import Contract, connect


async def close_loop(count: int) -> Figures:
    async def work(context: WakeContext) -> str:
        return reply_to(context.obligation.text)

    async with connect() as client:
        loop = asyncio.create_task(DutyLoop(client, "builder", work, concurrency=WORKERS).run())

        async def request(number: int) -> None:
            opened = await client.ask("builder", f"request {number}", contract=Contract(keys=KEYS))
            if (ended := await client.wait(opened, timeout=60)).evidence != "structure":
                raise RuntimeError(f"not completed: {ended}")

        figures = await measure_each(request, count)
    await loop
    return figures


if __name__ == "__main__":
    print(json.dumps(asyncio.run(close_loop(int(sys.argv[1])))))
