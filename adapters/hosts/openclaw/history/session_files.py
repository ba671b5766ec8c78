"""The 2026.3 layout: an index of session keys, and one JSON Lines transcript for each session."""

import re
from bisect import bisect_left
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path

from adapters.hosts.decoding import Lines
from adapters.hosts.lines import GrowingFile, Stamp, is_fresh, stamp_of
from adapters.hosts.openclaw.events import SessionHeader, read_events
from adapters.hosts.openclaw.history.conversations import Conversations
from adapters.hosts.openclaw.history.transcript import Transcript
from adapters.hosts.openclaw.layout import SESSION_INDEX
from adapters.hosts.records import Damaged, bad_line, fields_of, read_fields, read_time, string
from adapters.hosts.unpacking import as_utf8
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine

_TRANSCRIPT = re.compile(
    r"(?!.*\.(?:trajectory|checkpoint|acp-stream)\.)(.+)\.jsonl(?:\.(?:reset|deleted)\..+)?"
)
_RESET = re.compile(r"\.reset\.(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-([\d.]+Z)")
_SUCCESSION = timedelta(seconds=5)
_when = itemgetter(0)


class SessionFiles:
    def __init__(self, folder: Path, agent: str, conversations: Conversations) -> None:
        self._folder, self._agent, self._conversations = folder, agent, conversations
        self._index_stamp: Stamp = None
        self._keys: dict[str, tuple[str, str]] = {}
        """A session's key and its parent's, by the session's id and by its file's stem."""
        self._files: dict[Path, GrowingFile] = {}
        self._transcripts: dict[Path, Transcript] = {}

    def read(self) -> list[BadLine]:
        bad: list[BadLine] = []
        try:
            # Listed before the index is read, so that the index knows each new file.
            paths = sorted(self._folder.iterdir())
        except FileNotFoundError:
            return bad
        except OSError as error:
            return [bad_line(shown(self._folder), None, error.strerror)]
        self.read_index(bad)
        resets = []
        for path in paths:
            file = self._files.setdefault(path, GrowingFile(path))
            if _TRANSCRIPT.fullmatch(path.name) and file.has_changed():
                try:
                    transcript = self.read_lines(path, file.new_lines(), bad)
                    if transcript and (reset := _RESET.search(path.name)):
                        resets.append((read_time(":".join(reset.groups())), transcript))
                except FileNotFoundError:
                    pass  # renamed by a reset just now
                except (Damaged, OSError) as damage:
                    bad.append(bad_line(shown(path), None, damage))
        if resets:
            self._name_after_successors(resets)
        return bad

    def read_index(self, bad: list[BadLine]) -> None:
        path = self._folder / SESSION_INDEX
        stamp = stamp_of(path)
        if stamp is None or stamp == self._index_stamp:
            return
        try:
            index = read_fields(as_utf8(path.read_bytes()))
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

    def read_lines(self, path: Path, lines: Lines, bad: list[BadLine]) -> Transcript | None:
        file, stem = shown(path), shown(Path(path.name)).partition(".jsonl")[0]
        transcript = self._transcripts.get(path)
        for event in read_events(lines, file, bad):
            if transcript is None or isinstance(event, SessionHeader):
                session = event.id if isinstance(event, SessionHeader) else stem
                transcript = self._conversations.transcript(self._agent, session, file)
                key, parent = self._keys.get(session) or self._keys.get(stem) or ("", "")
                transcript.name(key)
                transcript.parent = transcript.parent or parent
                self._transcripts[path] = transcript
            transcript.add(event)
        return transcript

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
