"""The close loop on the systems that people would choose instead. Runs in the peers' own venv.

python -m bench.peers NAME COUNT [SERVER_PROGRAM | fsync | no-fsync]
"""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator
from datetime import timedelta

from bench.workload import WORKERS, Figures, checked_reply, measure, measure_each

_POLL_SECONDS = 0.001


@contextlib.asynccontextmanager
async def _serving(*command: str) -> AsyncIterator[str]:
    """Runs a server whose last argument is its port, and gives its loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, str(port)], stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                await asyncio.sleep(0.05)
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()


async def huey(folder: str, count: int, sync: str) -> Figures:
    from huey import SqliteHuey

    queue = SqliteHuey(filename=f"{folder}/huey.db", fsync=sync == "fsync")
    submit, finished = queue.task()(checked_reply), threading.Event()

    def work() -> None:
        while not finished.is_set():
            queue.execute(task) if (task := queue.dequeue()) else time.sleep(_POLL_SECONDS)

    async def burst(size: int) -> None:
        for pending in list(map(submit, range(size))):
            while not pending.get():
                time.sleep(_POLL_SECONDS)

    threading.Thread(target=work).start()
    try:
        return await measure(burst, count)
    finally:
        finished.set()


async def jetstream(folder: str, count: int, program: str) -> Figures:
    """No leases, history or queries: the ceiling for one NATS message a step from Python."""
    import nats

    results: dict[bytes, asyncio.Future[bytes]] = {}
    async with (
        _serving(program, "--jetstream", "--store_dir", folder, "-a", "127.0.0.1", "-p") as address,
        await nats.connect(address) as connection,
    ):
        stream = connection.jetstream()
        await stream.add_stream(name="QUEUE", subjects=["queue.>"])

        async def work(message) -> None:
            reply = checked_reply(int(message.data)).encode()
            await stream.publish_async(f"queue.result.{int(message.data)}", reply)

        async def collect(message) -> None:
            results.pop(message.subject.split(".")[-1].encode()).set_result(message.data)

        async def request(number: int) -> None:
            result = results[b"%d" % number] = asyncio.Future()
            await stream.publish("queue.work", b"%d" % number)
            await result

        await stream.subscribe("queue.work", cb=work)
        await stream.subscribe("queue.result.*", cb=collect, ordered_consumer=True)
        return await measure_each(request, count)


async def dbos(folder: str, count: int) -> Figures:
    def run() -> Figures:
        from dbos import DBOS

        database = f"sqlite:///{folder}/dbos.db"
        DBOS(config={"name": "bench", "system_database_url": database, "log_level": "ERROR"})
        workflow = DBOS.workflow()(checked_reply)
        DBOS.launch()
        queue = DBOS.register_queue("work", polling_interval_sec=0.01, worker_concurrency=WORKERS)

        def blocking_burst(size: int) -> None:
            for pending in [queue.enqueue(workflow, number) for number in range(size)]:
                pending.get_result(polling_interval_sec=0.005)

        try:
            return asyncio.run(measure(lambda n: asyncio.to_thread(blocking_burst, n), count))
        finally:
            DBOS.destroy()

    # Its blocking API refuses to run on an event loop's thread.
    return await asyncio.to_thread(run)


async def temporal(folder: str, count: int, program: str) -> Figures:
    from temporalio import activity, workflow
    from temporalio.client import Client
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker

    @activity.defn(name="reply")
    async def reply(number: int) -> str:
        return checked_reply(number)

    async def run(self, number: int) -> str:
        return await workflow.execute_activity(
            "reply", number, start_to_close_timeout=timedelta(minutes=1)
        )

    # Temporal takes no class that was defined in a function, and tells by this name.
    run.__qualname__ = "Close.run"
    close = workflow.defn(type("Close", (), {"run": workflow.run(run)}))
    options = ("--headless", "--db-filename", f"{folder}/temporal.db", "--ip", "127.0.0.1")
    async with _serving(program, "server", "start-dev", *options, "--port") as address:
        await asyncio.sleep(3)
        client = await Client.connect(address)
        parts = {"workflows": [close], "activities": [reply]}
        async with Worker(
            client, task_queue="q", workflow_runner=UnsandboxedWorkflowRunner(), **parts
        ):
            return await measure_each(
                lambda n: client.execute_workflow("Close", n, id=f"r{n}", task_queue="q"), count
            )


if __name__ == "__main__":
    name, size, *programs = sys.argv[1:]
    peer = {each.__name__: each for each in (huey, jetstream, dbos, temporal)}[name]
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(asyncio.run(peer(scratch, int(size), *programs))))
