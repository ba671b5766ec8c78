"""What the page of a backlog's run shows: its report, with the buttons that settle its tasks."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from adapters.present import backlog
from reactor.backlog.reading import RunReader, recent_runs
from reactor.backlog.report import open_review
from reactor.client.client import Client
from signalstream.errors import NotFound


async def run(client: Client, given: Mapping[str, str]) -> dict[str, Any]:
    """With no name, the run that started last."""
    runs, name = await recent_runs(client), given.get("name")
    record = next((each for each in runs if name in (None, each.name)), None)
    if record is None:
        if name:
            raise NotFound(f"There is no run called {name!r}.")
        return {"report": None}
    reader = RunReader(client, record.name)
    known = await reader.read()
    report, health = reader.report(record), await client.health()
    work = {task.number: known[task.obligation] for task in report.tasks if task.obligation}
    return {
        "report": report,
        "file": PurePath(record.backlog).name,
        "runs": runs,
        "stuck": {number: open_review(each, known) or each for number, each in work.items()},
        "health": health,
        "is_live": any(loop.agent == record.name and loop.state != "gone" for loop in health.loops),
        "backlog": backlog,
    }
