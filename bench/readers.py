"""The readers of Gemini CLI, OpenCode, Copilot CLI and pi, each against `json.loads` alone."""

import gc
import json
import sqlite3
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from adapters.cli import tune_process
from adapters.hosts.history import HostHistory
from adapters.hosts.registry import hosts
from bench.processes import run
from bench.report import show
from training.transcripts import clone_of, lay_out, read_table

REPEATS = 11
# The sessions that pi's author keeps for its tests, under the MIT licence.
PIS_OWN = [
    {"origin": "badlogic/pi-mono", "host": "pi", "blob": blob}
    for blob in ("5e744e3d4b69", "5a6fb54e6530")
]
TABLES = """
CREATE TABLE session (id PRIMARY KEY, parent_id, directory, time_created);
CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
CREATE TABLE part (id PRIMARY KEY, message_id, data);
CREATE INDEX by_session ON message (session_id, time_created, id);
CREATE INDEX by_message ON part (message_id, id);
"""


def lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from stream


def whole(path: Path) -> Iterator[bytes]:
    yield path.read_bytes()


def rows(path: Path) -> Iterator[bytes]:
    with closing(sqlite3.connect(path)) as database:
        for (data,) in database.execute("SELECT data FROM message UNION ALL SELECT data FROM part"):
            yield data


def as_database(exports: Path, folder: Path) -> Path:
    """Nobody publishes a database, since it holds keys. So the exports are put back into one."""
    folder.mkdir()
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.executescript(TABLES)
        for export in (json.loads(path.read_bytes()) for path in exports.iterdir()):
            head = export["info"]
            session = head["id"], head.get("parentID"), head["directory"], head["time"]["created"]
            database.execute("REPLACE INTO session VALUES (?, ?, ?, ?)", session)
            for number, message in enumerate(export["messages"]):
                name, info = f"msg_{head['id']}_{number:05}", message["info"]
                row = name, head["id"], info["time"]["created"], json.dumps(info)
                database.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", row)
                for place, part in enumerate(map(json.dumps, message["parts"])):
                    row = f"{name}_{place:05}", name, part
                    database.execute("REPLACE INTO part VALUES (?, ?, ?)", row)
    return folder


def measure(other: Path, folder: Path, form: str) -> tuple[float, float]:
    """The CPU seconds of the reader and of the loop.

    Another host's transcripts first load the learned reader and the patterns, which a command pays
    for once, whatever it reads.
    """
    as_plain_python = gc.get_threshold()
    tune_process()
    for host in hosts().values():
        host.history.reader({})
    list(HostHistory([other]).read())
    began = time.process_time()
    if bad := [line for batch in HostHistory([folder]).read() for line in batch.bad]:
        raise SystemExit(str(bad[0]))
    ours, texts = time.process_time() - began, {"lines": lines, "whole": whole, "rows": rows}[form]
    # As in a process of its own, where no collection of garbage walks our objects.
    gc.freeze()
    gc.set_threshold(*as_plain_python)
    began = time.process_time()
    for text in (text for path in folder.iterdir() for text in texts(path)):
        with suppress(ValueError):
            json.loads(text)
    return ours, time.process_time() - began


def compare(name: str, other: Path, folder: Path, form: str) -> None:
    """In a new process each time, so that no run profits from what an earlier one remembered."""
    # With one thread for numpy, as `reactor` has.
    command = (
        "env",
        "OPENBLAS_NUM_THREADS=1",
        sys.executable,
        "-m",
        "bench.readers",
        other,
        folder,
        form,
    )
    runs = [json.loads(run(*command).output) for _ in range(REPEATS)]
    # The machine's speed drifts, so each time is set against the loop's in the same process.
    took = statistics.median(ours for ours, _ in runs)
    ratio = statistics.median(ours / loop for ours, loop in runs)
    size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    measured = f"{took * 1000:.0f} ms of CPU for {size:.1f} MB, {ratio:.2f}x the loop"
    show(f"reader: {name}", measured, "at most 2x", ratio <= 2)


def laid_out(host: str, clones: Path, scratch: Path, most: int | None = None) -> Path:
    (folder := scratch / f"readers-{host}").mkdir()
    rows = [row for row in read_table("transcripts.tsv") + PIS_OWN if row["host"] == host]
    for row in rows[:most]:
        lay_out(clone_of(row["origin"], clones), [row], folder)
    return folder


def readers(clones: Path, scratch: Path) -> None:
    other = laid_out("Claude Code", clones, scratch, most=40)
    exports = laid_out("OpenCode", clones, scratch)
    compare("Gemini CLI", other, laid_out("Gemini CLI", clones, scratch), "whole")
    compare("OpenCode, exports", other, exports, "whole")
    compare("OpenCode, database", other, as_database(exports, scratch / "database"), "rows")
    compare("Copilot CLI", other, laid_out("Copilot CLI", clones, scratch), "lines")
    compare("pi", other, laid_out("pi", clones, scratch), "lines")


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])))
