import json
from datetime import UTC, datetime

import pytest

from reactor.memory.journal import JournalWriter
from reactor.obligation import request_id
from reactor.replica.replica import Replica
from signalstream.log import Message, Position
from signalstream.redaction import Redactor
from tests.support.signals import asked


def suppressed_on(replica, day, text):
    stamp, message = datetime(2026, 3, day, 23, 59, tzinfo=UTC), f"m{day}"
    duty = {"v": 1, "agent": "coder", "obligation": request_id("t", message, "coder")}
    claim = duty | {"type": "claim", "id": f"c{day}", "holder": "loop"}
    report = duty | {"type": "report", "id": f"r{day}", "fence": 1, "ending": "suppressed"}
    lanes = {
        "fact.default": [asked(message, text)],
        "duty.coder": [claim, report | {"reason": "x"}],
    }
    for lane, entries in lanes.items():
        position = Position(replica.position.sequence + 1, stamp)
        replica.apply([Message(position=position, lane=lane, body=json.dumps(entries).encode())])


@pytest.mark.slow
async def test_each_missed_day_gets_its_digest_and_a_new_log_is_appended(tmp_path):
    folder = tmp_path / "memory"
    for store, days in (("old.duckdb", (1, 3)), ("new.duckdb", (5,))):
        replica = Replica(tmp_path / store)
        writer = JournalWriter(replica, folder, Redactor())
        for day in days:
            suppressed_on(replica, day, f"Day {day}\n# `x` <b>")
        await writer.write()
        assert not writer.is_due(is_idle=True)
        writer.close()
        await replica.close()
    digests = {file.name: file.read_text() for file in folder.glob("*.md")}
    assert sorted(digests) == ["2026-03-01.md", "2026-03-03.md", "2026-03-05.md"]
    assert "- `coder`: 1 suppressed\n" in digests["2026-03-03.md"]
    assert "suppressed: `` Day 3 # `x` <b> ``\n" in digests["2026-03-03.md"]
    lines = (folder / "journal" / "coder.jsonl").read_text().splitlines()
    assert [json.loads(line)["task"][:5] for line in lines] == ["Day 1", "Day 3", "Day 5"]
