"""An OpenClaw state folder, read as signals."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from pathlib import Path

from adapters.openclaw.agent_database import AgentDatabase
from adapters.openclaw.facts import Conversations, Fact
from adapters.openclaw.layout import agent_folders, locate
from adapters.openclaw.lines import shown
from adapters.openclaw.outbox import Outbox
from adapters.openclaw.session_files import SessionFiles
from reactor.readback.files import Batch
from reactor.readback.report import BadLine
from signalstream.errors import BadInput

_BATCH = 2_000
# A plugin can withdraw a reply just after it is stored.
_REPLY_SETTLES = timedelta(seconds=2)


class History:
    def __init__(self, path: Path) -> None:
        place = locate(path)
        if place is None:
            raise BadInput(
                f"{shown(path)} holds no OpenClaw history. "
                "Name OpenClaw's state folder, which is ~/.openclaw unless you moved it."
            )
        self._state, self._agent = place
        self._conversations = Conversations()
        self._outbox = Outbox(self._state, self._conversations)
        self._readers: dict[Path, tuple[AgentDatabase, SessionFiles]] = {}
        self._reported: set[tuple[str, int | None, str]] = set()
        self._is_following = False

    def read(self) -> Iterator[Batch]:
        """Everything on the first call; on each later one, only what is new."""
        now = datetime.now(UTC)
        bad = self._read_agents(now) + self._outbox.read()
        now, is_following = datetime.now(UTC), self._is_following
        self._is_following = True
        facts = self._conversations.take_facts(
            (now - _REPLY_SETTLES, now) if is_following else None
        )
        facts += self._outbox.take_facts(now if is_following else None)
        if self._agent is not None:
            facts = [fact for fact in facts if _concerns(fact, self._agent)]
        for line in bad:
            if (line.file, line.line, line.reason) not in self._reported:
                self._reported.add((line.file, line.line, line.reason))
                yield Batch(line.file, bad=[line])
        yield from _batches(facts)

    def _read_agents(self, now: datetime) -> list[BadLine]:
        """Even if only one is named: it takes the sender's transcript to tell a request."""
        try:
            folders = agent_folders(self._state)
        except OSError as error:
            raise BadInput(
                f"Cannot list the agents in {shown(self._state)}: {error.strerror}. "
                "Run this as the user who runs OpenClaw."
            ) from None
        bad: list[BadLine] = []
        conversations = self._conversations
        for folder in folders:
            if folder not in self._readers:
                conversations.agents.add(folder.name)
                readers = AgentDatabase(folder, conversations), SessionFiles(folder, conversations)
                self._readers[folder] = readers
            database, files = self._readers[folder]
            found = database.read(now) + files.read()
            if self._agent in (None, folder.name):
                bad += found
        return bad


def _concerns(fact: Fact, agent: str) -> bool:
    is_own_send = fact.is_about_sending and fact.signal.sender == agent
    return is_own_send or fact.signal.thread.startswith(f"agent:{agent}:")


def _batches(facts: list[Fact]) -> Iterator[Batch]:
    by_file: dict[str, list[Fact]] = defaultdict(list)
    for fact in facts:
        by_file[fact.file].append(fact)
    for file, found in by_file.items():
        found.sort(key=attrgetter("signal.at"))
        for start in range(0, len(found), _BATCH):
            part = found[start : start + _BATCH]
            yield Batch(file, [fact.signal for fact in part], [fact.line for fact in part])
