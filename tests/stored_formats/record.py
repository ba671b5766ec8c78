"""Records the stored formats of a release: `python -m tests.stored_formats.record FOLDER`.

Run it for a new format, into a new folder. A recorded folder is never changed.
"""

import asyncio
import lzma
import os
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from duty_loop import DutyLoop
from reactor import Contract, connect
from reactor.backup import back_up
from reactor.client.offline import open_store
from reactor.home import Home
from reactor.rebuild import stopped_log
from signalstream.log import Position
from signalstream.reader import Reader
from tests.support.running import RunningReactor, eventually
from tests.support.signals import asked, replied, tangled_history

POLICY = """
[policy]
retry_backoff = "1s"
agents = ["coder", "builder", "tester", "reviewer", "ops"]

[agents.builder]
lease = "600ms"
budget = 50
"""


async def live_through_everything(client, workspace):
    odd = asked("ñ", "Порт? \0", thread="a.b *", source="ci.eu", trace={"span": [1, 2.5]})
    await client.emit([*tangled_history(1, 120), odd, odd | {"text": "other"}, replied("orphan")])
    await client.emit([asked("typo", to="codr"), asked("watched", source="openclaw")])
    await client.session.log.append("fact.default", b"not json")

    async def edit(context):
        await asyncio.sleep(0.3)
        (workspace / "a.py").write_text("a = 2\n")
        return "Set a to 2."

    async def attempt(agent, handler):
        return await eventually(DutyLoop(client, agent, handler, workspace=workspace).run_once)

    (workspace / "a.py").write_text("a = 1\n")
    done = await client.ask("builder", "Fix a.py", contract=Contract(paths=["a.py"]))
    await attempt("builder", lambda context: "On it.")
    await attempt("builder", edit)
    await client.act("reopen", done, reason="still wrong", by="operator")
    await attempt("builder", lambda context: context.delegated("tester", "theirs"))
    child = await attempt("tester", lambda context: "I fixed a.py.")
    await client.act("accept", child.id, reason="checked by eye")
    await client.ask("builder", "Drop the table.")
    await attempt("builder", lambda context: context.suppressed("unsafe"))
    await client.pause("tester", reason="freeze")


async def record(folder, scratch):
    home = Home(scratch / "home")
    for made in (folder, home.path, scratch / "workspace"):
        made.mkdir()
    home.policy_file.write_text(POLICY)
    async with RunningReactor(home), connect(home=home.path) as client:
        await live_through_everything(client, scratch / "workspace")
        await client.health()
    await back_up(home, folder / "backup.zip", lambda size: None)
    async with stopped_log(home, None, "main") as log, Reader(log, Position()) as reader:
        messages, end = [], (await log.extent()).last_seq
        while len(messages) < end:
            messages += await reader.read()
    rows = [[m.position.sequence, m.position.stamp, m.lane, m.body.decode()] for m in messages]
    (folder / "log.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(rows))
    shutil.make_archive(folder / "server", "zip", home.server_folder, "jetstream")
    async with open_store(home.store_file("main")) as store:
        held = await store.queue(ended=True)
    (folder / "obligations.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(held))
    (folder / "reactor.duckdb.xz").write_bytes(lzma.compress(home.store_file("main").read_bytes()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_STATE_HOME"] = temporary
        asyncio.run(record(Path(sys.argv[1]), Path(temporary)))
