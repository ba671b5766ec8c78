"""The real turns that `transcripts.tsv` points to, read from clones of their repositories."""

import csv
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import msgspec

from adapters.hosts import turns
from adapters.hosts.history import HostHistory
from signalstream.run_fields import run_fields
from signalstream.signals import Action, RunEnding, Signal

HERE = Path(__file__).parent
Row = dict[str, str]


class RealTurn(msgspec.Struct):
    origin: str
    blob: str
    host: str
    language: str
    thread: str
    message: str
    request: str
    is_subagents: bool
    reply: str | None = None
    ending: RunEnding | None = None
    actions: list[Action] | None = None
    todos: list[str] | None = None
    notes: list[str] = []
    """What the agent said between its tool calls."""
    was_interrupted: bool = False


def read_table(name: str) -> list[Row]:
    with (HERE / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def kept_aside() -> set[str]:
    """The repositories that nothing is learned from, so that figures on them are honest."""
    return set((HERE / "aside.txt").read_text().split())


def real_turns(clones: Path, cache: Path, rows: list[Row] | None = None) -> Iterator[RealTurn]:
    """In the order of each conversation. `cache` keeps them: reading takes minutes."""
    by_origin = defaultdict(list)
    for row in rows or read_table("transcripts.tsv"):
        by_origin[row["origin"]].append(row)
    cache.mkdir(parents=True, exist_ok=True)
    for origin, own in by_origin.items():
        saved = cache / f"{origin.replace('/', '+')}.{len(own)}.json"
        if not saved.exists():
            saved.write_bytes(msgspec.json.encode(_read(clone_of(origin, clones), own)))
        yield from msgspec.json.decode(saved.read_bytes(), type=list[RealTurn])


def clone_of(origin: str, clones: Path) -> Path:
    clone = clones / origin.replace("/", "+") / "repo"
    if not clone.exists():
        address = f"https://github.com/{origin}"
        subprocess.run(["git", "clone", "--quiet", "--bare", address, clone], check=True)
    return clone


def lay_out(clone: Path, rows: list[Row], folder: Path) -> None:
    for row in rows:
        suffix = "md" if row["host"].lower() == "specstory" else "jsonl"
        with (folder / f"{row['blob']}.{suffix}").open("wb") as file:
            subprocess.run(
                ["git", "-C", clone, "cat-file", "blob", row["blob"]], stdout=file, check=True
            )


def _read(clone: Path, rows: list[Row]) -> list[RealTurn]:
    by_blob = {row["blob"]: row for row in rows}
    found: dict[tuple[str, str | None], RealTurn] = {}
    # A reader reports only a turn's first note, and training wants them all.
    never = property(lambda _: False, lambda _, __: None)
    with tempfile.TemporaryDirectory() as folder, patch.object(turns.Turn, "has_acked", never):
        lay_out(clone, rows, Path(folder))
        signals = [
            (signal, by_blob[Path(batch.file).stem])
            for batch in HostHistory([Path(folder)]).read()
            for signal in batch.signals
        ]
    for signal, row in sorted(signals, key=lambda pair: (pair[0].thread, pair[0].at)):
        if signal.kind == "received":
            found.setdefault((signal.thread, signal.message), _opened(signal, row))
        elif turn := found.get((signal.thread, signal.message)):
            _add(turn, signal)
    return list(found.values())


def _opened(signal: Signal, row: Row) -> RealTurn:
    place = row["origin"], row["blob"], signal.source, row["language"], signal.thread
    return RealTurn(*place, signal.message or "", signal.text or "", signal.sender != turns.PERSON)


def _add(turn: RealTurn, signal: Signal) -> None:
    if signal.kind == "ack_received":
        turn.notes.append(signal.text or "")
    elif signal.kind == "closed":
        turn.was_interrupted = True
    elif signal.kind == "answered":
        known = run_fields(signal)
        turn.reply, turn.actions = signal.text, signal.actions
        turn.ending, turn.todos = known.get("ending"), known.get("todos")
