"""OpenCode's databases and exports, as dialogues."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from adapters.hosts.decoding import records
from adapters.hosts.dialogue import Owners
from adapters.hosts.documents import read_document
from adapters.hosts.opencode import is_sqlite
from adapters.hosts.opencode.database import OpenCodeDatabase, StoredSession
from adapters.hosts.opencode.messages import SessionHead, SessionMessage, SessionTeller
from adapters.hosts.records import Damaged, bad_line, fields_of, string
from adapters.hosts.transcripts import TranscriptReader
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine

_DECODER = msgspec.json.Decoder(SessionMessage)
# The parts of a prompt are stored one by one.
_PROMPT_SETTLES_MS = 500
_MESSAGES_AT_A_TIME = 200


@dataclass(slots=True)
class _Store:
    database: OpenCodeDatabase
    since: dict[str, float] = field(default_factory=dict)
    """For each session, the time of the first message to read again."""
    finished: set[StoredSession] = field(default_factory=set)
    reported: set[tuple[int | None, str]] = field(default_factory=set)


class OpenCodeReader(TranscriptReader):
    source = "opencode"

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._tellers: dict[str, SessionTeller] = {}
        self._stores: dict[Path, _Store] = {}
        self._project: Path | None = None

    def keep_to(self, project: Path, store: Path) -> bool:
        self._project = project
        with suppress(Damaged):
            return any(map(self._is_wanted, OpenCodeDatabase(store).sessions_if_changed()))
        return False

    def read(self, path: Path, bad: list[BadLine]) -> None:
        if is_new := path not in self._stores and is_sqlite(path):
            self._stores[path] = _Store(OpenCodeDatabase(path))
        if (store := self._stores.get(path)) is None:
            self._read_export(path, bad)
            return
        found: list[BadLine] = []
        try:
            wanted = filter(self._is_wanted, store.database.sessions_if_changed())
            for sessions in _in_groups(each for each in wanted if each not in store.finished):
                self._read_stored(path, store, sessions, found)
            if is_new and (others := store.database.count_other_sessions()):
                self.unknown["session_message"] += others
        except Damaged as damage:
            found.append(bad_line(shown(path), None, damage))
        bad += [each for each in found if (each.line, each.reason) not in store.reported]
        store.reported |= {(each.line, each.reason) for each in found}

    def _is_own(self, path: Path, thread: str) -> bool:
        return path in self._stores

    def _is_wanted(self, session: StoredSession) -> bool:
        if self.only_thread:
            return session.head.thread == self.only_thread
        return not self._project or Path(session.head.project).is_relative_to(self._project)

    def _read_export(self, path: Path, bad: list[BadLine]) -> None:
        document, texts = read_document(path, bad)
        info = fields_of(document.get("info"))
        created = fields_of(info.get("time")).get("created")
        thread, parent = string(info, "id") or path.stem, string(info, "parentID")
        began = created if isinstance(created, int) else 0
        head = SessionHead(thread, parent, string(info, "directory"), began)
        if messages := list(records(_DECODER, path, texts, bad)):
            self._teller(path, head).tell(messages)

    def _read_stored(
        self, path: Path, store: _Store, sessions: list[StoredSession], bad: list[BadLine]
    ) -> None:
        now = time.time() * 1000
        since = {each.head.thread: store.since.get(each.head.thread, 0) for each in sessions}
        try:
            found = store.database.messages(since, bad)
        except Damaged:
            if len(sessions) == 1:
                raise
            for session in sessions:  # Those before the damage can still be read.
                self._read_stored(path, store, [session], bad)
            return
        for session in sessions:
            messages = found[session.head.thread]
            is_fresh = abs(now - session.latest) < _PROMPT_SETTLES_MS
            if not (is_fresh and messages and messages[-1][1].info.role == "user"):
                self._tell_stored(path, store, session, messages, bad)

    def _tell_stored(
        self,
        path: Path,
        store: _Store,
        session: StoredSession,
        messages: list[tuple[int, SessionMessage]],
        bad: list[BadLine],
    ) -> None:
        thread = session.head.thread
        try:
            unfinished = self._teller(path, session.head).tell(messages)
        except Damaged as damage:
            unfinished = None
            bad.append(bad_line(shown(path), None, f"session {thread} has {damage}"))
        store.since[thread] = unfinished or session.latest
        if unfinished is None:
            store.finished.add(session)

    def _teller(self, path: Path, head: SessionHead) -> SessionTeller:
        dialogue = self._dialogue(path, head.thread, head.project, head.parent)
        return self._tellers.setdefault(head.thread, SessionTeller(dialogue, head.created))


def _in_groups(sessions: Iterable[StoredSession]) -> Iterator[list[StoredSession]]:
    """A connection for each session would be slow, and all of them together may be gigabytes."""
    group, size = list[StoredSession](), 0
    for session in sessions:
        if group and size + session.messages > _MESSAGES_AT_A_TIME:
            yield group
            group, size = [], 0
        group.append(session)
        size += session.messages
    if group:
        yield group
