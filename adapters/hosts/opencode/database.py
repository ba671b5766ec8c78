"""OpenCode's database, read beside the running host. It also holds keys, which are never read."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from adapters.hosts.database import DatabaseSnapshot, HostDatabase
from adapters.hosts.decoding import records
from adapters.hosts.opencode.messages import MessageInfo, MessagePart, SessionHead, SessionMessage
from adapters.hosts.records import Damaged
from reactor.readback.batch import BadLine

_LAYOUT = {
    "session": "id parent_id? directory time_created",
    "message": "id session_id time_created data",
    "part": "id message_id data",
}
_INFO, _PART = msgspec.json.Decoder(MessageInfo), msgspec.json.Decoder(MessagePart)
_Sessions = dict[str, list[tuple[int, SessionMessage]]]


class StoredSession(NamedTuple):
    head: SessionHead
    messages: int
    latest: float


def has_sessions(path: Path) -> bool:
    with suppress(Damaged):
        return OpenCodeDatabase(path).read(lambda snapshot: snapshot.tables >= _LAYOUT.keys())
    return False


class OpenCodeDatabase(HostDatabase):
    def __init__(self, path: Path) -> None:
        super().__init__(path.resolve(), __package__)
        self._named = path

    def sessions_if_changed(self) -> list[StoredSession]:
        return self.read_if_changed(_sessions) or []

    def count_other_sessions(self) -> int:
        def read(snapshot: DatabaseSnapshot) -> int:
            has_both = snapshot.tables >= {"session_message", *_LAYOUT}
            return int(snapshot.rows("other_sessions").fetchone()[0]) if has_both else 0

        return self.read(read)

    def messages(self, since: Mapping[str, float], bad: list[BadLine]) -> _Sessions:
        """Of each of these sessions from its time on, with the numbers of their rows."""

        def read(snapshot: DatabaseSnapshot) -> tuple[_Sessions, list[BadLine]]:
            own: list[BadLine] = []
            return {t: list(self._stored(snapshot, t, at, own)) for t, at in since.items()}, own

        found, unreadable = self.read(read)
        bad += unreadable
        return found

    def _stored(
        self, snapshot: DatabaseSnapshot, thread: str, since: float, bad: list[BadLine]
    ) -> Iterator[tuple[int, SessionMessage]]:
        for row, name, data in snapshot.rows("messages", thread, since):
            parts = records(_PART, self._named, snapshot.rows("parts", name), bad)
            own = [part for _, part in parts]
            for _, info in records(_INFO, self._named, [(row, data)], bad):
                info.id = name
                yield row, SessionMessage(info, own)


def _sessions(snapshot: DatabaseSnapshot) -> list[StoredSession]:
    if not snapshot.tables:
        return []  # The host is making it.
    snapshot.fit(_LAYOUT)
    return [
        StoredSession(SessionHead(str(name), str(parent or ""), str(folder), created), *rest)
        for name, parent, folder, created, *rest in snapshot.rows("sessions")
    ]
