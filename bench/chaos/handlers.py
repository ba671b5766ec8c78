"""A duty loop with a Python handler: `python -m bench.chaos.handlers AGENT MANNER JOURNAL`."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from duty_loop import DutyLoop, WakeContext
from reactor import Unavailable, connect

_SECONDS = {"honest": 0.05, "acker": 0.3, "slow": 1.5, "sleeper": 0.0}


async def serve(agent: str, manner: str, journal: Path) -> None:
    async def handle(context: WakeContext) -> str:
        job, fence = context.obligation.thread, context.obligation.fence
        did_work = manner != "acker"
        reply = json.dumps({"job": job, "by": os.getpid()}) if did_work else "On it!"
        with journal.open("a") as lines:
            run = {"job": job, "did_work": did_work, "fence": fence, "reply": reply}
            lines.write(json.dumps(run) + "\n")
        if manner == "sleeper":
            # Here, so that it wakes with a good answer in hand and no chance to notice its loss.
            os.kill(os.getpid(), signal.SIGSTOP)
        else:
            await asyncio.sleep(_SECONDS[manner])
        return reply

    async with connect() as client:
        print("{}", flush=True)
        await DutyLoop(client, agent, handle, concurrency=8 if manner == "honest" else 1).run()


if __name__ == "__main__":
    try:
        asyncio.run(serve(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Unavailable:
        sys.exit(3)
