import asyncio
import inspect

from reactor.service.run import Reactor


class RunningReactor:
    def __init__(self, home, **options):
        self.reactor = Reactor(home=home, **options)
        self.task = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        self._stop = asyncio.Event()
        started = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self.reactor.run(self._stop, started.set_result))
        await asyncio.wait([self.task, started], return_when=asyncio.FIRST_COMPLETED)
        if not started.done():
            await self.stop()
        self.started = started.result()

    async def stop(self):
        task, self.task = self.task, None
        if task:
            self._stop.set()
            await task


async def eventually(probe, seconds=90):
    """The first true value that `probe` gives, sync or async."""
    async with asyncio.timeout(seconds):
        while True:
            value = probe()
            value = await value if inspect.isawaitable(value) else value
            if value:
                return value
            await asyncio.sleep(0.02)
