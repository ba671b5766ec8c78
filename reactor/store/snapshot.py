"""Turns the fold's changes into one commit, and a store's rows back into a fold."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from reactor.fold.history import MemoryHistory
from reactor.fold.ledger import BEGINNING, Ledger
from reactor.fold.records import Changes, Counts, Fact
from reactor.obligation import FINAL
from reactor.policy.terms import read_policy
from reactor.store.database import Database, Statement
from reactor.store.history import read_record
from reactor.store.keys import entry_key, id_key, message_key
from signalstream.log import Position

_encoder = msgspec.json.Encoder()


class Checkpoint(msgspec.Struct):
    position: Position = Position()
    now: datetime = BEGINNING
    steps: int = 0
    counts: Counts = msgspec.field(default_factory=Counts)
    policy: dict[str, Any] = {}


class Commit(msgspec.Struct):
    statements: list[Statement] = []
    keys: list[int] = []


def read_checkpoint(database: Database) -> Checkpoint:
    return msgspec.json.decode(database.rows("checkpoint")[0][1], type=Checkpoint)


def restore(database: Database, checkpoint: Checkpoint, ledger: Ledger) -> None:
    ledger.now, ledger.counts = checkpoint.now, msgspec.structs.replace(checkpoint.counts)
    if checkpoint.counts.policies:
        ledger.policy = read_policy(checkpoint.policy)
    for (text,) in database.rows("open_records"):
        ledger.restore(read_record(text))
    read_fact = msgspec.json.Decoder(Fact).decode
    for why, text in database.rows("waiting_facts"):
        (ledger.waiting.add_orphan if why == "orphan" else ledger.waiting.hold)(read_fact(text))
    ledger.waiting.changes.clear()


def prepare_commit(
    changes: Changes, history: MemoryHistory, before: Checkpoint, after: Checkpoint
) -> Commit:
    """Encodes everything now: the fold goes on changing these objects while DuckDB writes."""
    commit = Commit()
    commit.statements += _entries(history, commit.keys)
    commit.statements += _obligations(changes, before.counts.opened, commit.keys)
    commit.statements += _waiting(changes, before.counts.entries)
    if changes.steps:
        names = ("obligation", "entry", "logged_at", "rule", "kind", "state", "reason")
        columns = dict(zip(names, map(_array, zip(*changes.steps, strict=True)), strict=True))
        numbering = {"first": before.steps + 1, "count": len(changes.steps)}
        commit.statements.append(("append_steps", columns | numbering))
    if changes.rejections:
        commit.statements.append(("append_quarantine", {"rejection": _lines(changes.rejections)}))
    commit.statements.append(("save_checkpoint", {"record": _encoder.encode(after).decode()}))
    return commit


def _entries(history: MemoryHistory, all_keys: list[int]) -> Iterator[Statement]:
    rows = history.entries.values()
    if not rows:
        return
    keys = [entry_key(lane, entry_id) for lane, entry_id in history.entries]
    all_keys += keys
    columns = {
        "number": _array([row.number for row in rows]),
        "sequence": _array([row.sequence for row in rows]),
        "lane": _array([row.lane for row in rows]),
        "logged_at": _array([row.logged_at for row in rows]),
        "key": _array(keys),
        "entry": _lines([row.entry for row in rows]),
        "result": _lines([row.result for row in rows]),
    }
    yield "append_entries", columns


def _obligations(changes: Changes, stored: int, all_keys: list[int]) -> Iterator[Statement]:
    records = changes.obligations.values()
    if replaced := [record.number for record in records if record.number <= stored]:
        yield "drop_open", {"number": _array(replaced)}
    if still_open := [record for record in records if record.state not in FINAL]:
        yield "append_open", {"record": _lines(still_open)}
    if finals := [record for record in records if record.state in FINAL]:
        ids = [id_key(record.id) for record in finals]
        messages = [message_key(record.thread, record.message) for record in finals]
        all_keys += ids + messages
        keys = {"id_key": _array(ids), "message_key": _array(messages)}
        yield "append_final", {"record": _lines(finals)} | keys


def _waiting(changes: Changes, stored: int) -> Iterator[Statement]:
    if replaced := [number for number in changes.waiting if number <= stored]:
        yield "drop_waiting", {"number": _array(replaced)}
    if waiting := [waiting for waiting in changes.waiting.values() if waiting]:
        columns = {
            "number": _array([fact.number for _, fact in waiting]),
            "why": _array([why for why, _ in waiting]),
            "fact": _lines([fact for _, fact in waiting]),
        }
        yield "append_waiting", columns


def _array(values: object) -> str:
    return _encoder.encode(values).decode()


def _lines(values: Iterable[object]) -> str:
    return str(memoryview(_encoder.encode_lines(values))[:-1], "utf-8")
