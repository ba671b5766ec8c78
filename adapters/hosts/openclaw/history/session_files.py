"""The 2026.3 layout: an index of session keys, and one JSON Lines transcript for each session."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path

import webencodings

from adapters.hosts.openclaw.events import SessionHeader, TranscriptEvent
from adapters.hosts.openclaw.history.conversations import Conversations
from adapters.hosts.openclaw.history.database import Stamp, is_fresh, stamp_of
from adapters.hosts.openclaw.history.lines import read_events, unpack
from adapters.hosts.openclaw.history.transcript import Transcript
from adapters.hosts.openclaw.layout import SESSION_INDEX, SESSIONS
from adapters.hosts.records import Damaged, bad_line, fields_of, read_fields, read_time, string
from adapters.terminal.output import shown
from reactor.readback.report import BadLine

_TRANSCRIPT = re.compile(
    r"(?!.*\.(?:trajectory|checkpoint|acp-stream)\.)(.+)\.jsonl(?:\.(?:reset|deleted)\..+)?"
)
_RESET = re.compile(r"\.reset\.(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-([\d.]+Z)")
_SUCCESSION = timedelta(seconds=5)
_when = itemgetter(0)


@dataclass(slots=True)
class _Cursor:
    stamp: Stamp = None
    inode: int = 0
    offset: int = 0
    tail: bytes = b""
    """The bytes before `offset`, which tell a file that grew from one that was rewritten."""
    line: int = 0
    transcript: Transcript | None = None
    is_unended: bool = False


class SessionFiles:
    def __init__(self, folder: Path, conversations: Conversations) -> None:
        self._folder, self._conversations = folder / SESSIONS, conversations
        self._agent = shown(Path(folder.name))
        self._index_stamp: Stamp = None
        self._keys: dict[str, tuple[str, str]] = {}
        """A session's key and its parent's, by the session's id and by its file's stem."""
        self._cursors: dict[str, _Cursor] = {}

    def read(self) -> list[BadLine]:
        bad: list[BadLine] = []
        try:
            # Listed before the index is read, so that the index knows each new file.
            paths = sorted(self._folder.iterdir())
        except FileNotFoundError:
            return bad
        except OSError as error:
            return [bad_line(shown(self._folder), None, error.strerror)]
        self._read_index(bad)
        resets = []
        for path in paths:
            if name := _TRANSCRIPT.fullmatch(shown(Path(path.name))):
                try:
                    transcript = self._read_file(path, name[1], bad)
                    if transcript and (reset := _RESET.search(path.name)):
                        resets.append((read_time(":".join(reset.groups())), transcript))
                except FileNotFoundError:
                    pass  # renamed by a reset just now
                except (Damaged, OSError) as damage:
                    bad.append(bad_line(shown(path), None, damage))
        if resets:
            self._name_after_successors(resets)
        return bad

    def _read_index(self, bad: list[BadLine]) -> None:
        path = self._folder / SESSION_INDEX
        stamp = stamp_of(path)
        if stamp is None or stamp == self._index_stamp:
            return
        try:
            index = read_fields(_as_utf8(path.read_bytes()))
        except (Damaged, OSError) as damage:
            bad.append(bad_line(shown(path), None, damage))
            return
        self._index_stamp = None if is_fresh(stamp) else stamp
        for key, value in index.items():
            entry = fields_of(value)
            # The path is the writer's own, and wrong in a copy of the folder.
            stem = re.split(r"[/\\]", string(entry, "sessionFile"))[-1].removesuffix(".jsonl")
            for name in (stem, string(entry, "sessionId")):
                self._keys.setdefault(name, (key, string(entry, "spawnedBy")))

    def _read_file(self, path: Path, stem: str, bad: list[BadLine]) -> Transcript | None:
        cursor, stamp = self._cursors.get(path.name, _Cursor()), stamp_of(path)
        if stamp is None or stamp == cursor.stamp:
            return None
        file, is_settled = shown(path), not is_fresh(stamp)
        cursor, lines = _new_lines(path, cursor, stamp[2], is_settled)
        events: list[TranscriptEvent] = list(
            read_events(enumerate(lines, cursor.line + 1), file, bad)
        )
        cursor.line += len(lines) - cursor.is_unended
        cursor.stamp = stamp if is_settled else None
        self._cursors[path.name] = cursor
        if events and cursor.transcript is None:
            session = events[0].id if isinstance(events[0], SessionHeader) else stem
            cursor.transcript = self._conversations.transcript(self._agent, session, file)
            key, parent = self._keys.get(session) or self._keys.get(stem) or ("", "")
            cursor.transcript.name(key)
            cursor.transcript.parent = cursor.transcript.parent or parent
        if cursor.transcript:
            for event in events:
                cursor.transcript.add(event)
        return cursor.transcript

    def _name_after_successors(self, resets: list[tuple[datetime, Transcript]]) -> None:
        """The index forgets a session on reset, but the next under its key begins just then."""
        transcripts = self._conversations.transcripts.values()
        starts = [(t.began, t) for t in transcripts if t.agent == self._agent and t.began]
        starts.sort(key=_when)
        for at, transcript in sorted(resets, key=_when, reverse=True):
            first, last = (bisect_left(starts, at + s * _SUCCESSION, key=_when) for s in (-1, 1))
            gaps = [(abs(began - at), t.thread) for began, t in starts[first:last] if t.is_named]
            if gaps:
                transcript.name(min(gaps)[1])


def _new_lines(path: Path, old: _Cursor, inode: int, settled: bool) -> tuple[_Cursor, list[bytes]]:
    with path.open("rb") as stream:
        stream.seek(old.offset - len(old.tail))
        if inode != old.inode or stream.read(len(old.tail)) != old.tail:
            old = _Cursor()
            stream.seek(0)
        raw = stream.read()
    if not old.offset and not raw.startswith(b"{"):
        # It is packed, or an editor saved it: the host no longer writes to it.
        return _Cursor(), _as_utf8(unpack(raw)).split(b"\n")
    end = raw.rfind(b"\n") + 1
    lines = raw[:end].split(b"\n")[:-1]
    cursor = _Cursor(None, inode, old.offset + end, (old.tail + raw[:end][-64:])[-64:], old.line)
    cursor.transcript = old.transcript
    # An unended line is read again next time. While it may still grow, it is not called damaged.
    if raw[end:] and (settled or _is_whole(raw[end:])):
        lines.append(raw[end:])
        cursor.is_unended = True
    return cursor, lines


def _is_whole(line: bytes) -> bool:
    try:
        return bool(read_fields(line))
    except Damaged:
        return False


def _as_utf8(data: bytes) -> bytes:
    text: str = webencodings.decode(data, webencodings.UTF8)[0]
    return text.encode()
